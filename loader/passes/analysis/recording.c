/* Finds the code that a gradient may flow through: all that a method can reach, if that includes an
 * operator that differentiates. Any argument may come with requires_grad. */
#include "loader/passes/recording.h"

#include "vm/base/map.h"

typedef struct {
    TSVM_ARRAY(tsvm_function *) functions;
    tsvm_map seen;
    bool differentiates;
} call_graph;

static tsvm_status *reach(call_graph *graph, tsvm_function *function) {
    if (!function->graph || tsvm_map_get(&graph->seen, function, TSVM_BY_ADDRESS))
        return NULL;
    TSVM_TRY(tsvm_map_put(&graph->seen, function, TSVM_BY_ADDRESS, function));
    return TSVM_PUSH(&graph->functions, function);
}

static tsvm_status *search_block(call_graph *graph, const tsvm_block *block) {
    for (const tsvm_node *node = block->first; node; node = node->next) {
        if (node->kind == TSVM_NODE_OPERATOR && node->op->flags & TSVM_OP_DIFFERENTIATES)
            graph->differentiates = true;
        if (node->kind == TSVM_NODE_CALL || node->kind == TSVM_NODE_FORK ||
            node->kind == TSVM_NODE_AWAITABLE || node->kind == TSVM_NODE_GUARD)
            TSVM_TRY(reach(graph, node->callee));
        for (int b = 0; b < tsvm_block_count(node); b++)
            TSVM_TRY(search_block(graph, node->blocks[b]));
    }
    return NULL;
}

static tsvm_status *search_from(const tsvm_program *program, tsvm_function *method,
                                call_graph *graph) {
    TSVM_TRY(reach(graph, method));
    for (size_t i = 0; i < program->classes.count; i++) {
        const tsvm_class *class_of = program->classes.items[i];
        for (size_t m = 0; m < class_of->dynamic_methods.count; m++)
            TSVM_TRY(reach(graph, class_of->dynamic_methods.items[m]));
    }
    for (size_t i = 0; i < graph->functions.count; i++)
        TSVM_TRY(search_block(graph, graph->functions.items[i]->graph->body));
    method->differentiates = graph->differentiates;
    for (size_t i = 0; graph->differentiates && i < graph->functions.count; i++)
        graph->functions.items[i]->records = true;
    return NULL;
}

tsvm_status *tsvm_find_recording_code(tsvm_program *program) {
    uint32_t flags = 0;
    for (size_t i = 0; i < program->operators.count; i++)
        flags |= program->operators.items[i]->flags;
    if (!(flags & TSVM_OP_DIFFERENTIATES))
        return NULL;
    for (size_t i = 0; i < program->functions.count; i++)
        program->functions.items[i]->records = false;
    for (size_t i = 0; i < program->methods.count; i++) {
        call_graph graph = {.differentiates = program->host_grad != NULL};
        tsvm_status *status = search_from(program, program->methods.items[i], &graph);
        tsvm_free(graph.functions.items);
        tsvm_map_free(&graph.seen);
        TSVM_TRY(status);
    }
    return NULL;
}
