/* Operators that take subgraphs become branches and loops, with the subgraphs inlined. Their
 * arguments go by position. */
#include "loader/export/translator.h"

static const json_object *argument_at(const json_object *node, size_t at) {
    return tsvm_json_find(tsvm_json_item(tsvm_json_find(node, "inputs"), at), "arg");
}

/* The items of a list argument. Old releases leave out a last one that is empty. */
static tsvm_status *list_at(tsvm_translator *t, const json_object *node, size_t at,
                            tsvm_ssa_list *out) {
    tsvm_ssa *list;
    if (!argument_at(node, at))
        return tsvm_new_ssa_list(t, 0, out);
    TSVM_TRY(tsvm_translate_argument(t, argument_at(node, at), &list));
    TSVM_TRY(tsvm_build_items(t, list, out));
    if (!tsvm_argument_name(argument_at(node, at)))
        tsvm_node_remove(list->node);
    return NULL;
}

static tsvm_status *concatenate(tsvm_translator *t, tsvm_ssa_list a, tsvm_ssa_list b,
                                tsvm_ssa_list *out) {
    TSVM_TRY(tsvm_new_ssa_list(t, a.count + b.count, out));
    for (size_t at = 0; at < out->count; at++)
        out->items[at] = at < a.count ? a.items[at] : b.items[at - a.count];
    return NULL;
}

static tsvm_status *translate_in_scope(tsvm_translator *t, tsvm_ssa_list values,
                                       tsvm_ssa_list *results) {
    json_object *inputs;
    TSVM_TRY(tsvm_json_get(t->scope->graph, "inputs", json_type_array, &inputs));
    if (tsvm_json_count(inputs) != values.count)
        return tsvm_error(TSVM_ERR_FORMAT, "a subgraph takes %zu values, but is given %zu",
                          tsvm_json_count(inputs), values.count);
    for (size_t at = 0; at < values.count; at++)
        TSVM_TRY(tsvm_bind_names(t, tsvm_json_item(inputs, at), values.items[at]));
    return tsvm_translate_graph(t, results);
}

/* The JSON's own bound on nesting bounds this recursion. */
static tsvm_status *inline_subgraph(tsvm_translator *t, const json_object *node, size_t at,
                                    tsvm_ssa_list values, tsvm_ssa_list *results) {
    tsvm_graph_scope *outer = t->scope;
    tsvm_graph_scope scope = {
        tsvm_json_find(tsvm_json_find(argument_at(node, at), "as_graph"), "graph")};
    t->scope = &scope;
    tsvm_status *status = translate_in_scope(t, values, results);
    t->scope = outer;
    tsvm_map_free(&scope.names);
    return status;
}

/* cond(predicate, then, else, [operands]) */
static tsvm_status *translate_cond(tsvm_translator *t, const json_object *node,
                                   tsvm_ssa_list *results) {
    tsvm_ssa *predicate;
    tsvm_ssa_list operands;
    tsvm_node *choice;
    TSVM_TRY(tsvm_translate_argument(t, argument_at(node, 0), &predicate));
    TSVM_TRY(list_at(t, node, 3, &operands));
    TSVM_TRY(tsvm_begin_branches(t, predicate, &choice));
    for (size_t branch = 1; branch <= 2; branch++) {
        TSVM_TRY(inline_subgraph(t, node, branch, operands, results));
        TSVM_TRY(tsvm_end_branch(t, choice, *results));
    }
    return tsvm_outputs_of(t, choice, results);
}

/* ---- Loops --------------------------------------------------------------------------------- */

/* Moves the cursor into a new loop, and replaces `carried` with what its body sees. */
static tsvm_status *begin_loop(tsvm_translator *t, tsvm_ssa *rounds, tsvm_ssa_list carried,
                               tsvm_node **out) {
    tsvm_ssa *always;
    tsvm_ssa_list inputs;
    TSVM_TRY(tsvm_add_plain_constant(&t->at, tsvm_of_bool(true), &always));
    TSVM_TRY(concatenate(t, TSVM_VALUES(rounds, always), carried, &inputs));
    TSVM_TRY(tsvm_node_add(&t->at, TSVM_NODE_LOOP, inputs.items, inputs.count, carried.count, out));
    tsvm_block *body = (*out)->blocks[0];
    body->parameters[0].type = tsvm_type_of_kind(TSVM_TYPE_INT);
    for (size_t at = 0; at < carried.count; at++) {
        (*out)->outputs[at].type = body->parameters[1 + at].type = carried.items[at]->type;
        carried.items[at] = &body->parameters[1 + at];
    }
    t->at.before = body->yield;
    return NULL;
}

static tsvm_status *end_loop(tsvm_translator *t, tsvm_node *loop, tsvm_ssa *goes_on,
                             tsvm_ssa_list carried, tsvm_ssa_list *results) {
    TSVM_TRY(concatenate(t, TSVM_VALUES(goes_on), carried, &carried));
    TSVM_TRY(
        tsvm_node_set_inputs(t->at.graph, loop->blocks[0]->yield, carried.items, carried.count));
    t->at.before = loop->next;
    return tsvm_outputs_of(t, loop, results);
}

/* while_loop(test, body, [carried], [extra]). The test stands once, at the top of each round. */
static tsvm_status *translate_while_loop(tsvm_translator *t, const json_object *node,
                                         tsvm_ssa_list *results) {
    tsvm_ssa_list carried, operands, test = {0};
    tsvm_ssa *endless;
    tsvm_node *loop, *choice;
    TSVM_TRY(list_at(t, node, 2, &carried));
    TSVM_TRY(list_at(t, node, 3, &operands));
    /* The results are new tensors even after no round. */
    for (size_t at = 0; at < carried.count; at++)
        if (carried.items[at]->type->kind == TSVM_TYPE_TENSOR)
            TSVM_TRY(tsvm_build_apply(t, "aten::clone", TSVM_VALUES(carried.items[at]),
                                      &carried.items[at]));
    TSVM_TRY(tsvm_build_int(t, INT64_MAX, &endless));
    TSVM_TRY(begin_loop(t, endless, carried, &loop));
    TSVM_TRY(concatenate(t, carried, operands, &operands));
    TSVM_TRY(inline_subgraph(t, node, 0, operands, &test));
    if (test.count != 1)
        return tsvm_error(TSVM_ERR_FORMAT, "its test gives %zu values", test.count);
    TSVM_TRY(tsvm_begin_branches(t, test.items[0], &choice));
    TSVM_TRY(inline_subgraph(t, node, 1, operands, results));
    TSVM_TRY(tsvm_end_branch(t, choice, *results));
    TSVM_TRY(tsvm_end_branch(t, choice, carried));
    TSVM_TRY(tsvm_outputs_of(t, choice, &carried));
    return end_loop(t, loop, tsvm_input(choice, 0), carried, results);
}

/* Appends a result of the loop's body to a new list, which is stacked behind the loop. */
static tsvm_status *collect(tsvm_translator *t, tsvm_node *loop, tsvm_ssa **value) {
    if ((*value)->type->kind != TSVM_TYPE_TENSOR)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "map and scan are supported only for results that are tensors");
    const tsvm_type *type;
    tsvm_ssa *list;
    TSVM_TRY(tsvm_list_type(t, (*value)->type, &type));
    TSVM_TRY(tsvm_build_value(t, TSVM_NODE_LIST, (tsvm_ssa_list){0}, type, &list));
    tsvm_node_move_before(list->node, loop);
    TSVM_TRY(tsvm_build_apply(t, "aten::append.t", TSVM_VALUES(list, *value), NULL));
    *value = list;
    return NULL;
}

/* Runs the subgraph on the carried values, a row of each of the list at `at`, and the next list.
 * It gives the carried values, and then those that are stacked. */
static tsvm_status *loop_over_rows(tsvm_translator *t, const json_object *node,
                                   tsvm_ssa_list carried, size_t at, tsvm_ssa_list *results) {
    tsvm_ssa_list rows, operands, given = {0};
    tsvm_ssa *zero, *count;
    tsvm_node *loop;
    TSVM_TRY(list_at(t, node, at, &rows));
    TSVM_TRY(list_at(t, node, at + 1, &operands));
    if (rows.count == 0)
        return tsvm_error(TSVM_ERR_FORMAT, "it has no tensor to take rows of");
    TSVM_TRY(tsvm_build_int(t, 0, &zero));
    TSVM_TRY(tsvm_build_apply(t, "aten::size.int", TSVM_VALUES(rows.items[0], zero), &count));
    TSVM_TRY(begin_loop(t, count, carried, &loop));
    for (tsvm_ssa **row = rows.items; row < rows.items + rows.count; row++)
        TSVM_TRY(tsvm_build_apply(t, "aten::select.int",
                                  TSVM_VALUES(*row, zero, loop->blocks[0]->parameters), row));
    TSVM_TRY(concatenate(t, rows, operands, &operands));
    TSVM_TRY(concatenate(t, carried, operands, &operands));
    TSVM_TRY(inline_subgraph(t, node, 0, operands, &given));
    if (given.count < carried.count)
        return tsvm_error(TSVM_ERR_FORMAT, "its body gives too few values");
    tsvm_ssa_list stacked = {given.items + carried.count, given.count - carried.count};
    for (size_t i = 0; i < stacked.count; i++)
        TSVM_TRY(collect(t, loop, &stacked.items[i]));
    TSVM_TRY(end_loop(t, loop, tsvm_input(loop, 1), (tsvm_ssa_list){given.items, carried.count},
                      results));
    for (size_t i = 0; i < stacked.count; i++)
        TSVM_TRY(
            tsvm_build_apply(t, "aten::stack", TSVM_VALUES(stacked.items[i]), &stacked.items[i]));
    return concatenate(t, *results, stacked, results);
}

/* map_impl(body, [xs], [extra]) */
static tsvm_status *translate_map(tsvm_translator *t, const json_object *node,
                                  tsvm_ssa_list *results) {
    return loop_over_rows(t, node, (tsvm_ssa_list){0}, 1, results);
}

/* scan(body, [initial], [xs], [extra]) */
static tsvm_status *translate_scan(tsvm_translator *t, const json_object *node,
                                   tsvm_ssa_list *results) {
    tsvm_ssa_list carried;
    TSVM_TRY(list_at(t, node, 1, &carried));
    return loop_over_rows(t, node, carried, 2, results);
}

/* ---- Wrappers ------------------------------------------------------------------------------ */

/* The subgraph at `at` takes all the arguments from `first` on. */
static tsvm_status *inline_wrapped(tsvm_translator *t, const json_object *node, size_t at,
                                   size_t first, tsvm_ssa_list *results) {
    size_t count = tsvm_json_count(tsvm_json_find(node, "inputs"));
    tsvm_ssa_list operands;
    TSVM_TRY(tsvm_new_ssa_list(t, count > first ? count - first : 0, &operands));
    for (size_t i = 0; i < operands.count; i++)
        TSVM_TRY(tsvm_translate_argument(t, argument_at(node, first + i), &operands.items[i]));
    return inline_subgraph(t, node, at, operands, results);
}

/* wrap_with_set_grad_enabled(enabled, body, operands...) */
static tsvm_status *translate_grad_mode(tsvm_translator *t, const json_object *node,
                                        tsvm_ssa_list *results) {
    bool is_on;
    TSVM_TRY(tsvm_json_bool(tsvm_json_find(argument_at(node, 0), "as_bool"), "enabled", &is_on));
    TSVM_TRY(inline_wrapped(t, node, 1, 2, results));
    for (size_t i = 0; !is_on && i < results->count; i++)
        if (results->items[i]->type->kind == TSVM_TYPE_TENSOR)
            TSVM_TRY(tsvm_build_apply(t, "aten::detach", (tsvm_ssa_list){&results->items[i], 1},
                                      &results->items[i]));
    return NULL;
}

/* invoke_subgraph(body, identifier, operands...), from torch.compiler.nested_compile_region */
static tsvm_status *translate_region(tsvm_translator *t, const json_object *node,
                                     tsvm_ssa_list *results) {
    return inline_wrapped(t, node, 0, 2, results);
}

/* wrap_with_autocast(device, dtype, enabled, caches, body, operands...) */
static tsvm_status *translate_autocast(tsvm_translator *t, const json_object *node,
                                       tsvm_ssa_list *results) {
    tsvm_autocast_state outer = t->autocast;
    tsvm_status *status =
        tsvm_enter_autocast(t, argument_at(node, 0), argument_at(node, 1), argument_at(node, 2));
    if (!status)
        status = inline_wrapped(t, node, 4, 5, results);
    t->autocast = outer;
    return status;
}

/* with_effects(token, operator, arguments...). Nodes keep their order anyway, so a token is None.
 */
static tsvm_status *translate_with_effects(tsvm_translator *t, const json_object *node,
                                           tsvm_ssa_list *results) {
    const char *target;
    tsvm_ssa *token;
    TSVM_TRY(tsvm_json_get_text(argument_at(node, 1), "as_operator", &target));
    TSVM_TRY(tsvm_translate_operator(t, target, node, 2, results));
    TSVM_TRY(tsvm_add_plain_constant(&t->at, tsvm_none(), &token));
    return concatenate(t, TSVM_VALUES(token), *results, results);
}

/* auto_functionalized(operator, arguments...) */
static tsvm_status *refuse_functionalized(tsvm_translator *t, const json_object *node,
                                          tsvm_ssa_list *results) {
    (void)t, (void)results;
    const char *target;
    TSVM_TRY(tsvm_json_get_text(argument_at(node, 0), "as_operator", &target));
    return tsvm_error(
        TSVM_ERR_UNSUPPORTED,
        "%.200s is not supported after run_decompositions(), since it is a custom operator that writes to its arguments",
        target);
}

tsvm_status *tsvm_translate_higher_order(tsvm_translator *t, const char *name,
                                         const json_object *node, tsvm_ssa_list *results) {
    static const struct {
        const char *name;
        tsvm_status *(*translate)(tsvm_translator *t, const json_object *node,
                                  tsvm_ssa_list *results);
    } operators[] = {
        {"cond", translate_cond},
        {"while_loop", translate_while_loop},
        {"map_impl", translate_map},
        {"scan", translate_scan},
        {"wrap_with_set_grad_enabled", translate_grad_mode},
        {"wrap_with_autocast", translate_autocast},
        {"invoke_subgraph", translate_region},
        {"with_effects", translate_with_effects},
        {"auto_functionalized", refuse_functionalized},
        {"auto_functionalized_v2", refuse_functionalized},
    };
    for (size_t at = 0; at < TSVM_COUNT_OF(operators); at++)
        if (strcmp(name, operators[at].name) == 0)
            return operators[at].translate(t, node, results);
    return tsvm_error(TSVM_ERR_UNSUPPORTED, "higher_order::%.200s is not supported", name);
}
