/* Fuses attention that a model spells out, so that its scores are never stored whole:
 *
 *     matmul  [* or / a number]  [+ mask, or masked_fill with -inf]  [to]  softmax  [to]  matmul */
#include "loader/passes/fuse/fusion.h"

enum { QUERY, TRANSPOSED_KEY, VALUE, MASK, SCALE, DIM, PLAN, ARGUMENT_COUNT };

typedef struct {
    tsvm_fusion_group run;
    tsvm_ssa *inputs[ARGUMENT_COUNT];
    double scale;
    tsvm_dtype dtype; /* of the softmax's result, where the steps name one */
    bool mask_hides, needs_rank_three;
} attention;

/* The next operator, if the run's result is its first argument. */
static tsvm_node *next_step(const attention *a) {
    tsvm_node *next = tsvm_next_in_run(&a->run);
    return next && tsvm_input(next, 0)->node == tsvm_last_of(&a->run) ? next : NULL;
}

static bool take_product(attention *a, tsvm_node *node) {
    if (!node || node->input_count != 2)
        return false;
    bool is_bmm = tsvm_role_of(node) == TSVM_IS_BMM;
    a->needs_rank_three |= is_bmm;
    a->run.nodes[a->run.count++] = node;
    return is_bmm || tsvm_role_of(node) == TSVM_IS_MATMUL;
}

static void take_scale(attention *a) {
    tsvm_node *next = next_step(a);
    tsvm_op_role role = tsvm_role_of(next);
    double number;
    if ((role != TSVM_IS_MUL && role != TSVM_IS_DIV) || next->input_count != 2 ||
        !tsvm_constant_real(tsvm_input(next, 1), &number) || !isnormal((float)number) || number < 0)
        return;
    a->scale = role == TSVM_IS_MUL ? number : 1 / number;
    a->run.nodes[a->run.count++] = next;
}

static void take_mask(attention *a) {
    tsvm_node *next = next_step(a);
    double number;
    if (!next || next->input_count != 3 || !tsvm_is_tensor(tsvm_input(next, 1)) ||
        !tsvm_constant_real(tsvm_input(next, 2), &number))
        return;
    a->mask_hides = tsvm_role_of(next) == TSVM_IS_MASKED_FILL && number == -INFINITY;
    if (!a->mask_hides && !(tsvm_role_of(next) == TSVM_IS_ADD && number == 1))
        return;
    a->inputs[MASK] = tsvm_input(next, 1);
    a->run.nodes[a->run.count++] = next;
}

static bool take_softmax(attention *a) {
    tsvm_node *next = next_step(a);
    if (tsvm_role_of(next) != TSVM_IS_SOFTMAX || !tsvm_has_constants_from(next, 1))
        return false;
    a->inputs[DIM] = tsvm_input(next, 1);
    a->run.nodes[a->run.count++] = next;
    const tsvm_ssa *dtype = tsvm_input(next, 2);
    if (tsvm_is_constant_int(dtype, TSVM_FLOAT32))
        a->dtype = TSVM_FLOAT32;
    return tsvm_constant_of(dtype)->kind == TSVM_NONE || a->dtype == TSVM_FLOAT32;
}

/* A half model takes its softmax in float32, between casts. */
static void take_cast(attention *a) {
    tsvm_node *next = next_step(a);
    if (tsvm_role_of(next) != TSVM_IS_TO_DTYPE || !tsvm_has_constants_from(next, 1) ||
        tsvm_constant_of(tsvm_input(next, 1))->kind != TSVM_INT)
        return;
    a->dtype = (tsvm_dtype)tsvm_constant_of(tsvm_input(next, 1))->i;
    a->run.nodes[a->run.count++] = next;
}

static tsvm_status *visit_matmul(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    (void)context;
    attention a = {.scale = 1, .dtype = TSVM_NO_DTYPE};
    if (!take_product(&a, node))
        return NULL;
    take_scale(&a);
    take_mask(&a);
    take_cast(&a);
    if ((a.dtype != TSVM_NO_DTYPE && a.dtype != TSVM_FLOAT32) || !take_softmax(&a))
        return NULL;
    take_cast(&a);
    if (!take_product(&a, next_step(&a)))
        return NULL;
    tsvm_node *last = tsvm_last_of(&a.run);
    tsvm_plan *plan;
    a.inputs[QUERY] = tsvm_input(node, 0);
    a.inputs[TRANSPOSED_KEY] = tsvm_input(node, 1);
    a.inputs[VALUE] = tsvm_input(last, 1);
    if (!a.inputs[MASK])
        TSVM_TRY(tsvm_emit_constant(opt, last, tsvm_none(), &a.inputs[MASK]));
    TSVM_TRY(tsvm_emit_constant(opt, last, tsvm_of_float(a.scale), &a.inputs[SCALE]));
    TSVM_TRY(tsvm_emit_plan(opt, last, &plan, &a.inputs[PLAN]));
    plan->input_rank = a.needs_rank_three ? 3 : 0;
    plan->mask_hides = a.mask_hides;
    plan->dtype = a.dtype;
    return tsvm_fuse_run(opt, &a.run, plan, "tsvm::attention", a.inputs, ARGUMENT_COUNT,
                         node->site);
}

tsvm_status *tsvm_fuse_attention(tsvm_optimiser *opt) {
    return tsvm_visit_nodes(opt, opt->unit->graph->body, visit_matmul, NULL);
}
