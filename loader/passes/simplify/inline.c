/* Inlining. Each call site gets its own copy, in which `self` and the arguments are known. */
#include "loader/passes/simplify/simplify.h"

enum {
    /* For the whole program. Calls past this stay calls. */
    MOST_NODES_INLINED = 1 << 19,
    /* Of blocks and calls together, which also ends recursion. */
    DEEPEST_INLINING = TSVM_MAX_NESTING / 2,
    /* A callee may hold inlined calls itself; an error then names this many of them. */
    MOST_SITES_COPIED = 64,
};

typedef struct {
    tsvm_simplifier *s;
    tsvm_site call_site;
    tsvm_site last_site, last_copy; /* neighbours often share a site */
} inliner;

/* Counts the nodes, and gives how deep the blocks nest. */
static int measure(const tsvm_block *block, size_t *count) {
    int depth = 0;
    for (const tsvm_node *node = block->first; node; node = node->next) {
        *count += 1 + (node->input_count + node->output_count) / 8;
        for (int b = 0; b < tsvm_block_count(node); b++) {
            int inner = 1 + measure(node->blocks[b], count);
            depth = inner > depth ? inner : depth;
        }
    }
    return depth;
}

static tsvm_status *copy_site(const inliner *in, tsvm_site site, int depth, tsvm_site *out) {
    tsvm_program *program = in->s->opt->program;
    *out = in->call_site;
    if (site == 0 || depth == MOST_SITES_COPIED)
        return NULL;
    tsvm_site_entry entry = program->sites.items[site - 1];
    TSVM_TRY(copy_site(in, entry.caller, depth + 1, &entry.caller));
    return tsvm_program_add_site(program, entry, out);
}

static tsvm_ssa *copy_of(const inliner *in, const tsvm_ssa *value) {
    return in->s->copies.items[value->id];
}

static tsvm_status *gather_inputs(const inliner *in, const tsvm_node *node) {
    TSVM_TRY(TSVM_RESERVE(&in->s->inputs, node->input_count));
    for (uint32_t i = 0; i < node->input_count; i++)
        in->s->inputs.items[i] = copy_of(in, tsvm_input(node, i));
    return NULL;
}

static void pair_values(const inliner *in, const tsvm_ssa *values, tsvm_ssa *copies, size_t count) {
    for (size_t i = 0; i < count; i++) {
        tsvm_ssa_copy_type(&copies[i], &values[i]);
        in->s->copies.items[values[i].id] = &copies[i];
    }
}

static tsvm_status *copy_nodes(inliner *in, const tsvm_block *block, tsvm_node *before);

static tsvm_status *copy_block(inliner *in, const tsvm_block *block, tsvm_block *copy) {
    pair_values(in, block->parameters, copy->parameters, block->parameter_count);
    TSVM_TRY(copy_nodes(in, block, copy->yield));
    TSVM_TRY(gather_inputs(in, block->yield));
    return tsvm_node_set_inputs(in->s->opt->unit->graph, copy->yield, in->s->inputs.items,
                                block->yield->input_count);
}

static tsvm_status *copy_node(inliner *in, const tsvm_node *node, tsvm_node *before) {
    tsvm_node *copy;
    if (node->kind != TSVM_NODE_CONSTANT && node->site != in->last_site) {
        in->last_site = node->site;
        TSVM_TRY(copy_site(in, node->site, 0, &in->last_copy));
    }
    tsvm_cursor at = {in->s->opt->unit->graph, before, in->last_copy};
    TSVM_TRY(gather_inputs(in, node));
    TSVM_TRY(tsvm_node_add(&at, node->kind, in->s->inputs.items, node->input_count,
                           node->output_count, &copy));
    for (int b = 0; b < tsvm_block_count(node); b++)
        TSVM_TRY(copy_block(in, node->blocks[b], copy->blocks[b]));
    /* The constant is the widest member of the union, so it carries any of the others. */
    if (tsvm_block_count(node) == 0)
        copy->constant = node->constant;
    if (node->kind == TSVM_NODE_CONSTANT)
        tsvm_retain(copy->constant);
    pair_values(in, node->outputs, copy->outputs, node->output_count);
    return NULL;
}

static tsvm_status *copy_nodes(inliner *in, const tsvm_block *block, tsvm_node *before) {
    for (const tsvm_node *node = block->first; node != block->yield; node = node->next)
        TSVM_TRY(copy_node(in, node, before));
    return NULL;
}

tsvm_status *tsvm_inline_call(tsvm_simplifier *s, tsvm_node *call, bool *inlined) {
    tsvm_optimiser *opt = s->opt;
    const tsvm_graph *callee = call->callee->graph;
    *inlined = false;
    if (callee == opt->unit->graph || opt->nodes_inlined > MOST_NODES_INLINED)
        return NULL;
    if (s->depth + measure(callee->body, &opt->nodes_inlined) >= DEEPEST_INLINING)
        return NULL;
    TSVM_TRY(TSVM_RESERVE(&s->copies, callee->value_count));
    for (uint32_t i = 0; i < call->input_count; i++)
        s->copies.items[callee->body->parameters[i].id] = tsvm_input(call, i);
    inliner in = {s, call->site, 0, call->site};
    TSVM_TRY(copy_nodes(&in, callee->body, call));
    *inlined = true;
    return tsvm_substitute(opt, call, call->outputs,
                           copy_of(&in, tsvm_input(callee->body->yield, 0)));
}
