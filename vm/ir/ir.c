/* Building and editing graphs. */
#include "vm/ir/ir.h"

static tsvm_status *new_values(tsvm_graph *graph, size_t count, tsvm_node *node, tsvm_block *block,
                               tsvm_ssa **out) {
    if (count > INT32_MAX - graph->value_count)
        return tsvm_error(TSVM_ERR_LIMIT, "a function has more than %d values", INT32_MAX);
    TSVM_TRY(tsvm_arena_alloc(&graph->arena, count, sizeof **out, out));
    for (size_t i = 0; i < count; i++)
        (*out)[i] = (tsvm_ssa){.node = node, .block = block, .id = graph->value_count++};
    return NULL;
}

static tsvm_status *new_block(tsvm_graph *graph, tsvm_node *owner, size_t parameter_count,
                              tsvm_block **out) {
    tsvm_block *block;
    TSVM_TRY(tsvm_arena_alloc(&graph->arena, 1, sizeof *block, &block));
    TSVM_TRY(tsvm_arena_alloc(&graph->arena, 1, sizeof *block->yield, &block->yield));
    TSVM_TRY(new_values(graph, parameter_count, NULL, block, &block->parameters));
    block->owner = owner;
    block->parameter_count = (uint32_t)parameter_count;
    block->first = block->yield;
    block->yield->kind = TSVM_NODE_YIELD;
    block->yield->block = block;
    *out = block;
    return NULL;
}

tsvm_status *tsvm_graph_new(size_t parameter_count, tsvm_graph **out) {
    tsvm_graph *graph;
    TSVM_TRY(tsvm_alloc_zeroed(1, sizeof *graph, &graph));
    tsvm_status *status = new_block(graph, NULL, parameter_count, &graph->body);
    if (status)
        tsvm_graph_free(graph);
    else
        *out = graph;
    return status;
}

/* Lets go of what a node holds: its constant, and with `unlink` its uses. */
static void discard(tsvm_node *node, bool unlink) {
    for (size_t i = 0; unlink && i < node->input_count; i++)
        tsvm_use_set(&node->inputs[i], NULL);
    if (node->kind == TSVM_NODE_CONSTANT)
        tsvm_assign(&node->constant, tsvm_none());
    for (int b = 0; b < tsvm_block_count(node); b++)
        for (tsvm_node *inner = node->blocks[b]->first; inner; inner = inner->next)
            discard(inner, unlink);
    node->block = NULL;
}

void tsvm_graph_free(tsvm_graph *graph) {
    if (!graph)
        return;
    for (tsvm_node *node = graph->body ? graph->body->first : NULL; node; node = node->next)
        discard(node, false);
    tsvm_arena_free(&graph->arena);
    tsvm_free(graph);
}

void tsvm_use_set(tsvm_use *use, tsvm_ssa *value) {
    if (use->value) {
        *use->link = use->next;
        if (use->next)
            use->next->link = use->link;
    }
    use->value = value;
    if (!value)
        return;
    use->next = value->uses;
    use->link = &value->uses;
    if (use->next)
        use->next->link = &use->next;
    value->uses = use;
}

void tsvm_replace_uses(tsvm_ssa *old, tsvm_ssa *replacement) {
    while (old != replacement && old->uses)
        tsvm_use_set(old->uses, replacement);
}

tsvm_status *tsvm_node_set_inputs(tsvm_graph *graph, tsvm_node *node, tsvm_ssa *const *inputs,
                                  size_t count) {
    tsvm_use *uses = node->inputs;
    if (count > node->input_count)
        TSVM_TRY(tsvm_arena_alloc(&graph->arena, count, sizeof *uses, &uses));
    for (size_t i = 0; i < node->input_count; i++)
        tsvm_use_set(&node->inputs[i], NULL);
    node->inputs = uses;
    node->input_count = (uint32_t)count;
    for (size_t i = 0; i < count; i++) {
        uses[i].user = node;
        tsvm_use_set(&uses[i], inputs[i]);
    }
    return NULL;
}

tsvm_status *tsvm_node_set_outputs(tsvm_graph *graph, tsvm_node *node, size_t count) {
    TSVM_TRY(new_values(graph, count, node, NULL, &node->outputs));
    node->output_count = (uint32_t)count;
    return NULL;
}

static void insert(tsvm_node *node, tsvm_node *before) {
    node->block = before->block;
    node->previous = before->previous;
    node->next = before;
    *(node->previous ? &node->previous->next : &node->block->first) = node;
    before->previous = node;
}

static void detach(tsvm_node *node) {
    *(node->previous ? &node->previous->next : &node->block->first) = node->next;
    node->next->previous = node->previous;
}

void tsvm_node_move_before(tsvm_node *node, tsvm_node *before) {
    if (node == before)
        return;
    detach(node);
    insert(node, before);
}

void tsvm_node_remove(tsvm_node *node) {
    detach(node);
    discard(node, true);
}

tsvm_status *tsvm_node_add(const tsvm_cursor *at, tsvm_node_kind kind, tsvm_ssa *const *inputs,
                           size_t input_count, size_t output_count, tsvm_node **out) {
    tsvm_node *node;
    TSVM_TRY(tsvm_arena_alloc(&at->graph->arena, 1, sizeof *node, &node));
    node->kind = kind;
    node->site = at->site;
    for (int b = 0; b < tsvm_block_count(node); b++)
        TSVM_TRY(new_block(at->graph, node, kind == TSVM_NODE_LOOP ? 1 + output_count : 0,
                           &node->blocks[b]));
    TSVM_TRY(tsvm_node_set_outputs(at->graph, node, output_count));
    TSVM_TRY(tsvm_node_set_inputs(at->graph, node, inputs, input_count));
    insert(node, at->before);
    *out = node;
    return NULL;
}

tsvm_status *tsvm_add_constant(const tsvm_cursor *at, tsvm_value constant, const tsvm_type *type,
                               tsvm_ssa **out) {
    tsvm_node *node;
    tsvm_status *status = tsvm_node_add(at, TSVM_NODE_CONSTANT, NULL, 0, 1, &node);
    if (status) {
        tsvm_release(constant);
        return status;
    }
    node->constant = constant;
    node->outputs[0].type = type;
    *out = &node->outputs[0];
    return NULL;
}

tsvm_status *tsvm_add_plain_constant(const tsvm_cursor *at, tsvm_value constant, tsvm_ssa **out) {
    static const tsvm_type_kind types[] = {
        [TSVM_NONE] = TSVM_TYPE_NONE,     [TSVM_BOOL] = TSVM_TYPE_BOOL,
        [TSVM_INT] = TSVM_TYPE_INT,       [TSVM_FLOAT] = TSVM_TYPE_FLOAT,
        [TSVM_DEVICE] = TSVM_TYPE_DEVICE, [TSVM_COMPLEX] = TSVM_TYPE_COMPLEX,
        [TSVM_STRING] = TSVM_TYPE_STRING, [TSVM_TENSOR] = TSVM_TYPE_TENSOR,
        [TSVM_OPAQUE] = TSVM_TYPE_OPAQUE,
    };
    return tsvm_add_constant(at, constant, tsvm_type_of_kind(types[constant.kind]), out);
}

tsvm_status *tsvm_add_default(const tsvm_cursor *at, const tsvm_argument *argument,
                              tsvm_ssa **out) {
    if (!argument->has_default)
        return tsvm_error(TSVM_ERR_FORMAT, "the argument '%s' is missing", argument->name);
    tsvm_value value = tsvm_retain(argument->default_value);
    return value.kind == TSVM_LIST ? tsvm_add_constant(at, value, argument->type, out)
                                   : tsvm_add_plain_constant(at, value, out);
}

tsvm_status *tsvm_node_bind(const tsvm_node *node, tsvm_bindings *bindings) {
    const tsvm_schema *schema = &node->op->schema;
    if (node->input_count < schema->argument_count ||
        (node->input_count > schema->argument_count && !schema->variadic))
        return tsvm_error(TSVM_ERR_FORMAT, "%s takes %u arguments, but is given %u",
                          schema->full_name, schema->argument_count, node->input_count);
    for (size_t i = 0; i < schema->argument_count; i++) {
        const tsvm_type *formal = schema->arguments[i].type, *actual = tsvm_input(node, i)->type;
        if (!tsvm_type_match(formal, actual, bindings))
            return tsvm_error(TSVM_ERR_FORMAT, "%s expects %s for '%s', but is given %s",
                              schema->full_name, tsvm_show_type(formal).text,
                              schema->arguments[i].name, tsvm_show_type(actual).text);
    }
    return NULL;
}

tsvm_status *tsvm_add_operator(const tsvm_cursor *at, tsvm_arena *types, const tsvm_operator *op,
                               tsvm_ssa *const *inputs, size_t count, tsvm_node **out) {
    tsvm_node *node;
    TSVM_TRY(tsvm_node_add(at, TSVM_NODE_OPERATOR, inputs, count, op->schema.result_count, &node));
    node->op = op;
    tsvm_bindings bindings = {0};
    tsvm_status *status = tsvm_node_bind(node, &bindings);
    for (size_t i = 0; !status && i < node->output_count; i++)
        status = tsvm_type_substitute(types, op->schema.results[i].type, &bindings,
                                      &node->outputs[i].type);
    if (status)
        tsvm_node_remove(node);
    else
        *out = node;
    return status;
}
