/* Adds nodes to the graph that is being lowered, with their sites and their types. */
#include "loader/script/lower.h"

tsvm_status *tsvm_lowering_begin(tsvm_lowering *l, tsvm_script *script, tsvm_function *function) {
    *l = (tsvm_lowering){.script = script, .function = function};
    TSVM_TRY(tsvm_graph_new(function->parameter_count, &function->graph));
    tsvm_block *body = function->graph->body;
    l->at = (tsvm_cursor){.graph = function->graph, .before = body->yield};
    for (uint32_t at = 0; at < function->parameter_count; at++) {
        body->parameters[at].type = function->parameters[at].type;
        TSVM_TRY(tsvm_scope_bind(l, tsvm_name_of(function->parameters[at].name),
                                 (tsvm_meaning){.value = &body->parameters[at]}));
    }
    return NULL;
}

tsvm_status *tsvm_lowering_return(tsvm_lowering *l, tsvm_ssa *result) {
    if (l->function->result)
        TSVM_TRY(tsvm_lower_coerce(l, result, l->function->result, &result));
    else
        l->function->result = result->type;
    return tsvm_node_set_inputs(l->at.graph, l->at.graph->body->yield, &result, 1);
}

void tsvm_lowering_end(tsvm_lowering *l) {
    tsvm_map_free(&l->variables);
    tsvm_free(l->history.items);
    tsvm_arena_free(&l->scratch);
}

tsvm_status *tsvm_lower_scratch(tsvm_lowering *l, size_t count, tsvm_ssa ***out) {
    TSVM_TRY(tsvm_script_spend(l->script, count));
    return tsvm_arena_alloc(&l->scratch, count, sizeof **out, out);
}

/* The prelude has no sites, so that an error in it shows the line that called it. */
static tsvm_status *update_site(tsvm_lowering *l) {
    tsvm_source_location location = l->script->location;
    if (!location.source || !location.source->record_name ||
        (l->at.site && l->site_offset == location.offset))
        return NULL;
    l->site_offset = location.offset;
    tsvm_site_entry entry = {.file = location.source->record, .offset = location.offset};
    return tsvm_program_add_site(l->script->program, entry, &l->at.site);
}

tsvm_status *tsvm_lower_node(tsvm_lowering *l, tsvm_node_kind kind, tsvm_ssa *const *inputs,
                             size_t input_count, size_t output_count, tsvm_node **out) {
    TSVM_TRY(tsvm_script_spend(l->script, 1 + output_count));
    TSVM_TRY(update_site(l));
    return tsvm_node_add(&l->at, kind, inputs, input_count, output_count, out);
}

tsvm_status *tsvm_lower_value(tsvm_lowering *l, tsvm_node_kind kind, tsvm_ssa *const *inputs,
                              size_t count, const tsvm_type *type, tsvm_ssa **out) {
    tsvm_node *node;
    TSVM_TRY(tsvm_lower_node(l, kind, inputs, count, 1, &node));
    node->outputs[0].type = type;
    *out = node->outputs;
    return NULL;
}

tsvm_status *tsvm_lower_constant(tsvm_lowering *l, tsvm_value value, const tsvm_type *type,
                                 tsvm_ssa **out) {
    return tsvm_add_constant(&l->at, value, type, out);
}

tsvm_status *tsvm_lower_plain(tsvm_lowering *l, tsvm_value value, tsvm_ssa **out) {
    const tsvm_type *type;
    TSVM_TRY(tsvm_script_type_of(l->script, value, &type));
    return tsvm_lower_constant(l, value, type, out);
}

tsvm_status *tsvm_lower_operator_node(tsvm_lowering *l, const tsvm_operator *op,
                                      tsvm_ssa *const *inputs, size_t count, tsvm_ssa **out) {
    tsvm_node *node;
    TSVM_TRY(update_site(l));
    TSVM_TRY(tsvm_add_operator(&l->at, &l->script->program->arena, op, inputs, count, &node));
    if (node->output_count == 0)
        return tsvm_lower_plain(l, tsvm_none(), out);
    *out = node->outputs;
    if (node->output_count == 1)
        return NULL;
    tsvm_ssa **results;
    TSVM_TRY(tsvm_lower_scratch(l, node->output_count, &results));
    for (uint32_t at = 0; at < node->output_count; at++)
        results[at] = &node->outputs[at];
    return tsvm_lower_tuple(l, results, node->output_count, out);
}

tsvm_status *tsvm_lower_tuple(tsvm_lowering *l, tsvm_ssa *const *items, size_t count,
                              tsvm_ssa **out) {
    const tsvm_type **types, *type;
    TSVM_TRY(tsvm_arena_alloc(&l->scratch, count, sizeof *types, &types));
    for (size_t at = 0; at < count; at++) {
        types[at] = items[at]->type;
        if (tsvm_is_never(items[at])) {
            *out = items[at];
            return NULL;
        }
    }
    TSVM_TRY(tsvm_type_new(&l->script->program->arena, TSVM_TYPE_TUPLE, types, count, &type));
    return tsvm_lower_value(l, TSVM_NODE_TUPLE, items, count, type, out);
}

tsvm_status *tsvm_lower_unpack(tsvm_lowering *l, tsvm_ssa *value, size_t count, tsvm_ssa ***out) {
    const tsvm_type *type = value->type;
    bool is_tuple = type->kind == TSVM_TYPE_TUPLE;
    if (!tsvm_is_never(value) && (is_tuple ? type->count != count : type->kind != TSVM_TYPE_LIST)) {
        tsvm_status *reason = tsvm_error(TSVM_ERR_FORMAT, "expected %zu values, but found %s",
                                         count, tsvm_show_type(type).text);
        TSVM_TRY(tsvm_lower_mismatch(l, reason, &value));
    }
    tsvm_ssa **items;
    TSVM_TRY(tsvm_lower_scratch(l, count, &items));
    *out = items;
    if (tsvm_is_never(value)) {
        for (size_t at = 0; at < count; at++)
            items[at] = value;
        return NULL;
    }

    /* The results of one operator need not go through their tuple. */
    bool at_hand = value->node && value->node->kind == TSVM_NODE_TUPLE;
    for (size_t at = 0; at < count && at_hand; at++) {
        items[at] = tsvm_input(value->node, at);
        at_hand = items[at]->type == type->items[at];
    }
    if (at_hand)
        return NULL;

    tsvm_node *node;
    TSVM_TRY(tsvm_lower_node(l, TSVM_NODE_UNPACK, &value, 1, count, &node));
    for (size_t at = 0; at < count; at++) {
        items[at] = &node->outputs[at];
        items[at]->type = type->items[is_tuple ? at : 0];
    }
    return NULL;
}

tsvm_status *tsvm_lower_cast(tsvm_lowering *l, tsvm_ssa *value, const tsvm_type *type,
                             tsvm_ssa **out) {
    *out = value;
    /* A named tuple equals a plain one, but only it has names for its items. */
    if (tsvm_type_equal(value->type, type) && value->type->class_of == type->class_of)
        return NULL;
    const tsvm_value *constant = tsvm_constant_of(value);
    if (constant && tsvm_is_subtype(value->type, type))
        return tsvm_lower_constant(l, tsvm_retain(*constant), type, out);
    return tsvm_lower_value(l, TSVM_NODE_CAST, &value, 1, type, out);
}

tsvm_status *tsvm_lower_join(tsvm_lowering *l, const tsvm_type *a, const tsvm_type *b,
                             const tsvm_type **out) {
    TSVM_TRY(tsvm_script_spend(l->script, a == b ? 0 : a->weight));
    return tsvm_type_join(&l->script->program->arena, a, b, out);
}

tsvm_status *tsvm_lower_get(tsvm_lowering *l, tsvm_ssa *object, size_t slot, tsvm_ssa **out) {
    const tsvm_type *type = object->type->class_of->attributes.items[slot].type;
    bool of_tuple = object->type->kind == TSVM_TYPE_TUPLE;
    TSVM_TRY(tsvm_lower_value(l, of_tuple ? TSVM_NODE_TUPLE_ITEM : TSVM_NODE_GET_ATTR, &object, 1,
                              type, out));
    (*out)->node->index = (uint32_t)slot;
    return NULL;
}

static tsvm_status *add_gap(tsvm_lowering *l, const char *message, tsvm_ssa **out) {
    TSVM_TRY(tsvm_lower_value(l, TSVM_NODE_UNSUPPORTED, NULL, 0, tsvm_type_of_kind(TSVM_TYPE_NEVER),
                              out));
    (*out)->node->name = message;
    l->gap = l->gap ? l->gap : message;
    return NULL;
}

tsvm_status *tsvm_lower_gap(tsvm_lowering *l, tsvm_status *reason, tsvm_ssa **out) {
    if (tsvm_status_is_fatal(reason))
        return reason;
    const char *message = tsvm_status_message(reason);
    tsvm_status *status =
        tsvm_arena_string(&l->script->program->arena, message, strlen(message), &message);
    tsvm_status_free(reason);
    return status ? status : add_gap(l, message, out);
}

tsvm_status *tsvm_lower_mismatch(tsvm_lowering *l, tsvm_status *reason, tsvm_ssa **out) {
    if (!l->gap || tsvm_status_is_fatal(reason))
        return reason;
    tsvm_status_free(reason);
    return add_gap(l, l->gap, out);
}
