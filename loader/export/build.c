/* Small steps in building a graph. */
#include "loader/export/translator.h"

tsvm_status *tsvm_new_ssa_list(tsvm_translator *t, size_t count, tsvm_ssa_list *out) {
    out->count = count;
    return tsvm_arena_alloc(&t->scratch, count, sizeof *out->items, &out->items);
}

tsvm_status *tsvm_scratch_text(tsvm_translator *t, const char **out, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t size = (size_t)tsvm_vformat(NULL, 0, format, args) + 1;
    va_end(args);
    char *text;
    TSVM_TRY(tsvm_arena_alloc(&t->scratch, size, 1, &text));
    va_start(args, format);
    tsvm_vformat(text, size, format, args);
    va_end(args);
    *out = text;
    return NULL;
}

tsvm_status *tsvm_build_class(tsvm_package *package, tsvm_name name, tsvm_class_kind kind,
                              tsvm_class **out) {
    tsvm_text unique = {0};
    if (tsvm_map_get(&package->class_names, name.bytes, name.length)) {
        tsvm_name last = tsvm_name_split_last(&name);
        tsvm_text_printf(&unique, "%.*s%s___torch_mangle_%zu.%.*s", TSVM_SHOW_NAME(name),
                         name.length ? "." : "", package->class_names.count, TSVM_SHOW_NAME(last));
        name = (tsvm_name){unique.bytes, unique.length};
    }
    tsvm_status *status = tsvm_text_check(&unique);
    if (!status)
        status = tsvm_program_add_class(package->program, name.bytes, name.length, kind, out);
    tsvm_text_free(&unique);
    return status ? status : tsvm_map_put(&package->class_names, (*out)->name, name.length, *out);
}

tsvm_status *tsvm_list_type(tsvm_translator *t, const tsvm_type *item, const tsvm_type **out) {
    const tsvm_type *unkept = NULL;
    const tsvm_type **kept =
        item->kind < TSVM_TYPE_OPTIONAL ? &t->package->list_types[item->kind] : &unkept;
    if (!*kept)
        TSVM_TRY(tsvm_type_new(&t->program->arena, TSVM_TYPE_LIST, &item, 1, kept));
    *out = *kept;
    return NULL;
}

tsvm_status *tsvm_build_int(tsvm_translator *t, int64_t number, tsvm_ssa **out) {
    return tsvm_add_plain_constant(&t->at, tsvm_of_int(number), out);
}

tsvm_status *tsvm_build_ints(tsvm_translator *t, const int64_t *numbers, size_t count,
                             tsvm_ssa **out) {
    const tsvm_type *type;
    tsvm_value list;
    TSVM_TRY(tsvm_list_type(t, tsvm_type_of_kind(TSVM_TYPE_INT), &type));
    TSVM_TRY(tsvm_list_of_ints(numbers, count, &list));
    return tsvm_add_constant(&t->at, list, type, out);
}

tsvm_status *tsvm_build_string(tsvm_translator *t, const char *text, tsvm_ssa **out) {
    tsvm_value string;
    TSVM_TRY(tsvm_string_new(text, strlen(text), &string));
    return tsvm_add_plain_constant(&t->at, string, out);
}

tsvm_status *tsvm_build_value(tsvm_translator *t, tsvm_node_kind kind, tsvm_ssa_list inputs,
                              const tsvm_type *type, tsvm_ssa **out) {
    tsvm_node *node;
    TSVM_TRY(tsvm_node_add(&t->at, kind, inputs.items, inputs.count, 1, &node));
    node->outputs->type = type;
    *out = node->outputs;
    return NULL;
}

tsvm_status *tsvm_outputs_of(tsvm_translator *t, tsvm_node *node, tsvm_ssa_list *out) {
    TSVM_TRY(tsvm_new_ssa_list(t, node->output_count, out));
    for (size_t at = 0; at < out->count; at++)
        out->items[at] = &node->outputs[at];
    return NULL;
}

tsvm_status *tsvm_build_unpack(tsvm_translator *t, tsvm_ssa *sequence, size_t count,
                               tsvm_ssa_list *out) {
    const tsvm_type *type = sequence->type;
    bool is_tuple = type->kind == TSVM_TYPE_TUPLE;
    if (is_tuple ? type->count != count : type->kind != TSVM_TYPE_LIST)
        return tsvm_error(TSVM_ERR_FORMAT, "expected %zu values, but found %s", count,
                          tsvm_show_type(type).text);
    tsvm_node *node;
    TSVM_TRY(tsvm_node_add(&t->at, TSVM_NODE_UNPACK, &sequence, 1, count, &node));
    for (size_t at = 0; at < count; at++)
        node->outputs[at].type = type->items[is_tuple ? at : 0];
    return tsvm_outputs_of(t, node, out);
}

tsvm_status *tsvm_build_items(tsvm_translator *t, tsvm_ssa *list, tsvm_ssa_list *out) {
    const tsvm_value *constant = tsvm_constant_of(list);
    if (list->type->kind != TSVM_TYPE_LIST ||
        !(constant || (list->node && list->node->kind == TSVM_NODE_LIST)))
        return tsvm_error(TSVM_ERR_FORMAT, "expected a list of values, but found %s",
                          tsvm_show_type(list->type).text);
    TSVM_TRY(tsvm_new_ssa_list(t, constant ? constant->list->count : list->node->input_count, out));
    for (size_t at = 0; at < out->count; at++) {
        if (constant)
            TSVM_TRY(tsvm_add_constant(&t->at, tsvm_retain(constant->list->items[at]),
                                       list->type->items[0], &out->items[at]));
        else
            out->items[at] = tsvm_input(list->node, at);
    }
    return NULL;
}

void tsvm_undo_since(tsvm_translator *t, const tsvm_node *last, tsvm_node *end) {
    while (end->previous != last)
        tsvm_node_remove(end->previous);
    t->at.before = end;
}

tsvm_status *tsvm_build_gap(tsvm_translator *t, tsvm_status *reason) {
    if (tsvm_status_code(reason) != TSVM_ERR_UNSUPPORTED)
        return reason;
    const char *message = tsvm_status_message(reason);
    tsvm_status *status = tsvm_arena_string(&t->program->arena, message, strlen(message), &message);
    tsvm_status_free(reason);
    TSVM_TRY(status);
    tsvm_node *node;
    TSVM_TRY(tsvm_node_add(&t->at, TSVM_NODE_UNSUPPORTED, NULL, 0, 0, &node));
    node->name = message;
    return NULL;
}

tsvm_status *tsvm_begin_branches(tsvm_translator *t, tsvm_ssa *condition, tsvm_node **out) {
    TSVM_TRY(tsvm_build_number(t, condition, TSVM_TYPE_BOOL, &condition));
    TSVM_TRY(tsvm_node_add(&t->at, TSVM_NODE_IF, &condition, 1, 0, out));
    t->at.before = (*out)->blocks[0]->yield;
    return NULL;
}

tsvm_status *tsvm_end_branch(tsvm_translator *t, tsvm_node *choice, tsvm_ssa_list results) {
    const tsvm_node *first = choice->blocks[0]->yield;
    TSVM_TRY(tsvm_node_set_inputs(t->at.graph, t->at.before, results.items, results.count));
    if (t->at.before == first) {
        t->at.before = choice->blocks[1]->yield;
        return NULL;
    }
    t->at.before = choice->next;
    if (first->input_count != results.count)
        return tsvm_error(TSVM_ERR_FORMAT, "two branches give %" PRIu32 " and %zu values",
                          first->input_count, results.count);
    TSVM_TRY(tsvm_node_set_outputs(t->at.graph, choice, results.count));
    for (size_t at = 0; at < results.count; at++)
        TSVM_TRY(tsvm_type_join(&t->program->arena, tsvm_input(first, at)->type,
                                results.items[at]->type, &choice->outputs[at].type));
    return NULL;
}
