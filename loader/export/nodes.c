/* Translates the nodes of a graph in order. */
#include "loader/export/translator.h"

static const char operator_prefix[] = "torch.ops.";

/* The `kind` of an input that Python passed by name. Before PyTorch 2.7 no input has one. */
enum { KEYWORD = 2 };

static bool was_keyword(const json_object *input) {
    return json_object_get_int64(tsvm_json_find(input, "kind")) == KEYWORD;
}

/* "torch.ops.aten.add.Tensor" is "aten::add.Tensor", and the overload "default" has no name. */
static tsvm_status *operator_name(tsvm_translator *t, const char *target, const char **out) {
    tsvm_name name = tsvm_name_of(target);
    if (!tsvm_name_starts(name, operator_prefix))
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "%.200s is not supported", target);
    name = tsvm_name_after(name, strlen(operator_prefix));
    tsvm_name overload = tsvm_name_split_last(&name), op = tsvm_name_split_last(&name);
    if (tsvm_name_is(overload, "default"))
        overload.length = 0;
    return tsvm_scratch_text(t, out, "%.*s::%.*s%s%.*s", TSVM_SHOW_NAME(name), TSVM_SHOW_NAME(op),
                             overload.length ? "." : "", TSVM_SHOW_NAME(overload));
}

/* The one of that name, or else the first; NULL where the registry has none. */
static tsvm_status *find_likely_overload(tsvm_translator *t, const char *name,
                                         const tsvm_operator **out) {
    TSVM_TRY(tsvm_registry_overloads(t->package->registry, name, strcspn(name, "."), out));
    for (const tsvm_operator *op = *out; op; op = op->next_overload)
        if (strcmp(op->schema.full_name, name) == 0)
            *out = op;
    return NULL;
}

/* A host may name the arguments of its own operator as it likes, so those go by position. */
static tsvm_status *translate_operands(tsvm_translator *t, const json_object *inputs, size_t first,
                                       bool is_custom, tsvm_operands *out) {
    *out = (tsvm_operands){.count = tsvm_json_count(inputs) - first};
    TSVM_TRY(tsvm_arena_alloc(&t->scratch, out->count, sizeof *out->items, &out->items));
    for (size_t at = 0; at < out->count; at++) {
        const json_object *input = tsvm_json_item(inputs, first + at);
        tsvm_call_operand *operand = &out->items[at];
        const char *name;
        TSVM_TRY(tsvm_json_get_text(input, "name", &name));
        TSVM_TRY(tsvm_translate_argument(t, tsvm_json_find(input, "arg"), &operand->value));
        operand->keyword = tsvm_name_of(name);
        operand->type = operand->value->type;
        if (out->positional == at && (!*name || (is_custom && !was_keyword(input))))
            out->positional++;
    }
    return NULL;
}

/* The graph asserts a dtype in front of nearly every cast. Checked inputs fix every dtype, and the
 * assertion would only stand in the optimiser's way. */
static bool asserts_the_known(const char *name, const tsvm_operands *operands) {
    bool is_known = strcmp(name, "aten::_assert_tensor_metadata") == 0;
    for (size_t at = 1; is_known && at < operands->count; at++) {
        const tsvm_call_operand *operand = &operands->items[at];
        const tsvm_value *constant = tsvm_constant_of(operand->value);
        is_known = constant && constant->kind != TSVM_LIST;
        if (is_known && constant->kind == TSVM_INT && tsvm_name_is(operand->keyword, "dtype"))
            is_known = constant->i == operands->items[0].value->dtype_plus_one - 1;
    }
    return is_known;
}

/* How many of the last operands receive the results of an `out=` form, which has no row. */
static size_t count_destinations(const json_object *node, const tsvm_operands *operands) {
    const json_object *inputs = tsvm_json_find(node, "inputs");
    size_t count = tsvm_json_count(tsvm_json_find(node, "outputs"));
    if (count == 0 || count >= operands->count ||
        (count == 1 && !tsvm_name_is(operands->items[operands->count - 1].keyword, "out")))
        return 0;
    for (size_t back = 1; back <= count; back++)
        if (operands->items[operands->count - back].type->kind != TSVM_TYPE_TENSOR ||
            !was_keyword(tsvm_json_item(inputs, tsvm_json_count(inputs) - back)))
            return 0;
    return count;
}

tsvm_status *tsvm_translate_operator(tsvm_translator *t, const char *target,
                                     const json_object *node, size_t first,
                                     tsvm_ssa_list *results) {
    const char *name = "";
    const tsvm_operator *op;
    tsvm_operands operands;
    TSVM_TRY(operator_name(t, target, &name));
    TSVM_TRY(find_likely_overload(t, name, &op));
    TSVM_TRY(
        translate_operands(t, tsvm_json_find(node, "inputs"), first, op && op->custom, &operands));
    *results = (tsvm_ssa_list){0};
    if (asserts_the_known(name, &operands))
        return NULL;
    size_t destinations =
        op && !op->custom && !op->written ? count_destinations(node, &operands) : 0;
    operands.count -= destinations;
    operands.positional = (size_t)tsvm_min((int64_t)operands.positional, (int64_t)operands.count);
    if (op && !destinations)
        TSVM_TRY(tsvm_autocast_operands(t, node, op, &operands));
    TSVM_TRY(tsvm_build_call(t, name, &operands, results));
    for (size_t at = 0; at < destinations && at < results->count; at++)
        TSVM_TRY(tsvm_build_apply(
            t, "tsvm::assign_out",
            TSVM_VALUES(operands.items[operands.count + at].value, results->items[at]),
            &results->items[at]));
    return NULL;
}

static tsvm_status *translate_scalar(tsvm_translator *t, const char *target,
                                     const json_object *node, tsvm_ssa_list *results) {
    const json_object *inputs = tsvm_json_find(node, "inputs");
    tsvm_ssa_list values;
    TSVM_TRY(tsvm_new_ssa_list(t, tsvm_json_count(inputs), &values));
    for (size_t at = 0; at < values.count; at++)
        TSVM_TRY(tsvm_translate_argument(t, tsvm_json_find(tsvm_json_item(inputs, at), "arg"),
                                         &values.items[at]));
    TSVM_TRY(tsvm_new_ssa_list(t, 1, results));
    return tsvm_build_scalar(t, tsvm_name_of(target), values, results->items);
}

static tsvm_status *bind_results(tsvm_translator *t, const json_object *outputs,
                                 tsvm_ssa_list results) {
    size_t count = tsvm_json_count(outputs);
    for (size_t at = 0; at < count; at++) {
        const json_object *output = tsvm_json_item(outputs, at);
        if (at < results.count)
            TSVM_TRY(tsvm_bind_names(t, output, results.items[at]));
        else if (!tsvm_json_find(output, "as_none"))
            return tsvm_error(TSVM_ERR_FORMAT, "it has %zu outputs, but gives %zu", count,
                              results.count);
    }
    return NULL;
}

/* Reads an attribute of a tensor subclass: a tensor, or a subclass in its turn. */
static tsvm_status *translate_unwrapping(tsvm_translator *t, const json_object *node,
                                         const json_object *outputs) {
    const json_object *inputs = tsvm_json_find(node, "inputs"),
                      *output = tsvm_json_item(outputs, 0);
    const char *source = tsvm_argument_name(tsvm_json_find(tsvm_json_item(inputs, 0), "arg"));
    const char *path = source ? tsvm_map_get(&t->subclasses, source, strlen(source)) : NULL;
    const char *attribute, *result = tsvm_argument_name(output);
    if (!path || !result)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "a tensor subclass is supported only as a weight");
    TSVM_TRY(tsvm_json_get_text(tsvm_json_find(tsvm_json_item(inputs, 1), "arg"), "as_string",
                                &attribute));
    TSVM_TRY(tsvm_scratch_text(t, &path, "%.1000s.%.200s", path, attribute));
    tsvm_ssa *tensor = tsvm_map_get(&t->scope->names, path, strlen(path));
    return tensor ? tsvm_bind_names(t, output, tensor)
                  : tsvm_map_put(&t->subclasses, result, strlen(result), (void *)path);
}

static tsvm_status *translate_node(tsvm_translator *t, const json_object *node, const char *target,
                                   const json_object *outputs) {
    tsvm_name name = tsvm_name_of(target);
    tsvm_ssa_list results = {0};
    if (strcmp(target, "torch.ops.export.access_subclass_inner_tensor.default") == 0)
        return translate_unwrapping(t, node, outputs);
    /* PyTorch 2.4 names some by the Python module that defines them. */
    if (tsvm_name_starts(name, "torch.ops.higher_order.") ||
        tsvm_name_starts(name, "torch._higher_order_ops."))
        TSVM_TRY(tsvm_translate_higher_order(t, strrchr(target, '.') + 1, node, &results));
    else if (tsvm_name_starts(name, operator_prefix))
        TSVM_TRY(tsvm_translate_operator(t, target, node, 0, &results));
    else
        TSVM_TRY(translate_scalar(t, target, node, &results));
    return bind_results(t, outputs, results);
}

static tsvm_status *translate_or_leave_gap(tsvm_translator *t, const json_object *node,
                                           const char *target) {
    json_object *inputs, *outputs;
    tsvm_site site;
    TSVM_TRY(tsvm_json_get(node, "inputs", json_type_array, &inputs));
    TSVM_TRY(tsvm_json_get(node, "outputs", json_type_array, &outputs));
    TSVM_TRY(tsvm_translate_site(t, node, &site));
    tsvm_cursor outer = t->at;
    const tsvm_node *last = outer.before->previous;
    t->at.site = site ? site : outer.site;
    tsvm_status *status = translate_node(t, node, target, outputs);
    if (status) {
        tsvm_undo_since(t, last, outer.before);
        TSVM_TRY(tsvm_build_gap(t, status));
        for (size_t at = 0; at < tsvm_json_count(outputs); at++)
            if (!tsvm_json_find(tsvm_json_item(outputs, at), "as_custom_obj"))
                TSVM_TRY(tsvm_bind_names(t, tsvm_json_item(outputs, at), NULL));
    }
    t->at = outer;
    return NULL;
}

tsvm_status *tsvm_translate_graph(tsvm_translator *t, tsvm_ssa_list *outputs) {
    json_object *nodes, *results;
    TSVM_TRY(tsvm_json_get(t->scope->graph, "nodes", json_type_array, &nodes));
    TSVM_TRY(tsvm_json_get(t->scope->graph, "outputs", json_type_array, &results));
    for (size_t at = 0; at < tsvm_json_count(nodes); at++) {
        const json_object *node = tsvm_json_item(nodes, at);
        const char *target;
        TSVM_TRY(tsvm_exec_poll(t->package->exec));
        TSVM_TRY(tsvm_json_get_text(node, "target", &target));
        tsvm_status *status = translate_or_leave_gap(t, node, target);
        if (status)
            return tsvm_status_is_fatal(status)
                       ? status
                       : tsvm_status_prefix(status, "node %zu, %.200s: ", at, target);
    }
    TSVM_TRY(tsvm_new_ssa_list(t, tsvm_json_count(results), outputs));
    for (size_t at = 0; at < outputs->count; at++)
        TSVM_TRY(tsvm_translate_argument(t, tsvm_json_item(results, at), &outputs->items[at]));
    return NULL;
}
