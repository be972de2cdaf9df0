/* Grouped-query attention repeats each head of its keys and values, which copies the whole cache:
 *
 *     repeat_interleave(x, repeats, 1)    or    reshape([clone](expand(unsqueeze(x, 2))))
 *
 * Attention can read a shared head where it lies, so the copy becomes a view. */
#include "loader/passes/fuse/fusion.h"

enum { QUERY, KEY, VALUE, MOST_BETWEEN = 4 };

typedef struct {
    tsvm_fusion_group run; /* makes the copy */
    tsvm_ssa *inputs[TSVM_HEADS_ARGUMENTS];
    tsvm_node *between[MOST_BETWEEN]; /* that and attention, from the last one back */
    size_t between_count;
} repetition;

static tsvm_node *private_producer(const tsvm_ssa *value) {
    return tsvm_only_user(value) ? value->node : NULL;
}

static bool is_matrix_dim(const tsvm_ssa *dim) {
    const tsvm_value *constant = tsvm_constant_of(dim);
    return constant && constant->i >= -2 && constant->i != 0 && constant->i != 1;
}

/* At rank 4, which is the only one at which heads are left shared. */
static bool treats_heads_alike(const tsvm_node *node) {
    if (tsvm_role_of(node) == TSVM_IS_TRANSPOSE)
        return !node->op->written && is_matrix_dim(tsvm_input(node, 1)) &&
               is_matrix_dim(tsvm_input(node, 2));
    return tsvm_role_of(node) == TSVM_IS_TO_DTYPE && tsvm_has_constants_from(node, 1) &&
           tsvm_lacks_input(node, 4);
}

static void prepend(repetition *r, tsvm_node *node) {
    memmove(r->run.nodes + 1, r->run.nodes, r->run.count++ * sizeof *r->run.nodes);
    r->run.nodes[0] = node;
    r->inputs[TSVM_HEADS_INPUT] = tsvm_input(node, 0);
}

/* Gives what is in front of a copy that `node` may be. */
static tsvm_node *take_copy(repetition *r, tsvm_node *node) {
    tsvm_op_role role = tsvm_role_of(node);
    if ((role != TSVM_IS_CLONE && role != TSVM_IS_CONTIGUOUS) || !tsvm_has_constants_from(node, 1))
        return node;
    prepend(r, node);
    return private_producer(tsvm_input(node, 0));
}

static bool find_repetition(const tsvm_node *attention, int operand, repetition *r) {
    tsvm_node *node = private_producer(tsvm_input(attention, operand));
    for (; r->between_count < MOST_BETWEEN && treats_heads_alike(node);
         node = private_producer(tsvm_input(node, 0)))
        r->between[r->between_count++] = node;
    node = take_copy(r, node);
    if (tsvm_role_of(node) == TSVM_IS_REPEAT_INTERLEAVE) {
        const tsvm_ssa *dim = tsvm_input(node, 2);
        if (!(tsvm_is_constant_int(dim, 1) || tsvm_is_constant_int(dim, -3)) ||
            !tsvm_lacks_input(node, 3))
            return false;
        prepend(r, node);
    } else if (tsvm_role_is_reshape(tsvm_role_of(node))) {
        prepend(r, node);
        take_copy(r, private_producer(tsvm_input(node, 0)));
        if (tsvm_role_of(r->inputs[TSVM_HEADS_INPUT]->node) != TSVM_IS_EXPAND)
            return false;
    } else {
        return false;
    }
    r->inputs[TSVM_HEADS_REPEATS] = tsvm_input(node, 1);
    return tsvm_can_delay(r->run.nodes[0], attention);
}

/* The query may come later than the copy did, so the steps first move down to the attention. */
static tsvm_status *share(tsvm_optimiser *opt, repetition *r, tsvm_node *attention) {
    for (size_t i = 0; i < r->run.count; i++)
        tsvm_node_move_before(r->run.nodes[i], attention);
    for (size_t i = r->between_count; i > 0; i--)
        tsvm_node_move_before(r->between[i - 1], attention);
    tsvm_plan *plan;
    r->inputs[TSVM_HEADS_QUERY] = tsvm_input(attention, QUERY);
    TSVM_TRY(tsvm_emit_plan(opt, tsvm_last_of(&r->run), &plan, &r->inputs[TSVM_HEADS_PLAN]));
    return tsvm_fuse_run(opt, &r->run, plan, "tsvm::share_heads", r->inputs, TSVM_HEADS_ARGUMENTS,
                         r->run.nodes[0]->site);
}

static tsvm_status *visit_attention(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    (void)context;
    bool is_spelled_out = tsvm_role_of(node) == TSVM_IS_FUSED_ATTENTION;
    if (!is_spelled_out && tsvm_role_of(node) != TSVM_IS_ATTENTION)
        return NULL;
    /* The plan, or enable_gqa. */
    tsvm_use *last = &node->inputs[node->input_count - 1];
    repetition keys = {0}, values = {0};
    if (!(is_spelled_out || tsvm_is_constant_int(last->value, false)) ||
        !find_repetition(node, KEY, &keys) || !find_repetition(node, VALUE, &values))
        return NULL;
    TSVM_TRY(share(opt, &keys, node));
    TSVM_TRY(share(opt, &values, node));
    if (is_spelled_out) {
        tsvm_plan_of(*tsvm_constant_of(last->value))->shares_heads = true;
        return NULL;
    }
    tsvm_ssa *enabled;
    TSVM_TRY(tsvm_emit_constant(opt, node, tsvm_of_bool(true), &enabled));
    tsvm_use_set(last, enabled);
    return NULL;
}

tsvm_status *tsvm_share_heads(tsvm_optimiser *opt) {
    return tsvm_visit_nodes(opt, opt->unit->graph->body, visit_attention, NULL);
}
