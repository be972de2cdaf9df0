/* Fuses an RMS norm that a model spells out:
 *
 *     [to float32]  x * rsqrt(mean(x ** 2, -1, keepdim) + eps)  [a cast and * weight, in either
 * order]
 */
#include "loader/passes/fuse/fusion.h"

typedef struct {
    tsvm_fusion_group run;
    tsvm_ssa *inputs[TSVM_RMS_ARGUMENTS];
    int rank; /* that the mean's dimension implies, or 0 for any */
    double eps;
    bool widens, casts_last;
} rms_norm;

static bool is_square(const tsvm_node *node) {
    double exponent;
    if (tsvm_role_of(node) == TSVM_IS_POW)
        return !node->op->written && tsvm_is_tensor(tsvm_input(node, 0)) &&
               tsvm_constant_real(tsvm_input(node, 1), &exponent) && exponent == 2;
    return tsvm_applies_formula(node, TSVM_MAP_SQUARE) ||
           (tsvm_applies_formula(node, TSVM_MAP_MUL) && tsvm_input(node, 0) == tsvm_input(node, 1));
}

static bool averages_rows(const tsvm_node *mean, int *rank) {
    if (!tsvm_has_constants_from(mean, 1) || !tsvm_is_constant_int(tsvm_input(mean, 2), true) ||
        !tsvm_lacks_input(mean, 3))
        return false;
    const tsvm_value *dims = tsvm_constant_of(tsvm_input(mean, 1));
    if (dims->kind != TSVM_LIST || dims->list->count != 1)
        return false;
    int64_t dim = dims->list->items[0].i;
    *rank = dim >= 0 && dim < TSVM_MAX_RANK ? (int)dim + 1 : 0;
    return dim == -1 || *rank > 0;
}

/* A trace holds a number as a tensor. */
static bool read_eps(const tsvm_ssa *value, double *out) {
    const tsvm_tensor *tensor = tsvm_constant_weight(value);
    if (!tensor || tensor->rank > 0)
        return tsvm_constant_real(value, out);
    *out = tsvm_real_at(tensor, 0);
    return true;
}

/* What follows the mean, up to the normalised x. */
static bool take_scaling(rms_norm *n, const tsvm_ssa *x) {
    tsvm_node *sum = tsvm_next_in_run(&n->run);
    if (!tsvm_applies_formula(sum, TSVM_MAP_ADD) || sum->input_count != 3 ||
        !tsvm_is_constant_int(tsvm_input(sum, 2), 1) || !read_eps(tsvm_input(sum, 1), &n->eps))
        return false;
    n->run.nodes[n->run.count++] = sum;
    tsvm_node *root = tsvm_next_in_run(&n->run);
    bool divides = tsvm_applies_formula(root, TSVM_MAP_SQRT);
    if (!divides && !tsvm_applies_formula(root, TSVM_MAP_RSQRT))
        return false;
    n->run.nodes[n->run.count++] = root;
    tsvm_node *scaled = tsvm_next_in_run(&n->run);
    if (!tsvm_applies_formula(scaled, divides ? TSVM_MAP_DIV : TSVM_MAP_MUL) ||
        scaled->input_count != 2 ||
        !(tsvm_input(scaled, 0) == x || (!divides && tsvm_input(scaled, 1) == x)))
        return false;
    n->run.nodes[n->run.count++] = scaled;
    return true;
}

static bool is_plain_cast(const tsvm_node *node) {
    return tsvm_role_of(node) == TSVM_IS_TO_DTYPE && tsvm_has_constants_from(node, 2) &&
           tsvm_lacks_input(node, 4);
}

static void take_cast(rms_norm *n) {
    tsvm_node *next = tsvm_next_in_run(&n->run);
    if (n->inputs[TSVM_RMS_DTYPE] ||
        !(is_plain_cast(next) || tsvm_role_of(next) == TSVM_IS_TYPE_AS) ||
        tsvm_input(next, 0)->node != tsvm_last_of(&n->run))
        return;
    n->inputs[TSVM_RMS_DTYPE] = tsvm_input(next, 1);
    n->casts_last = n->inputs[TSVM_RMS_WEIGHT] != NULL;
    n->run.nodes[n->run.count++] = next;
}

static void take_weight(rms_norm *n) {
    tsvm_node *next = tsvm_next_in_run(&n->run);
    if (!tsvm_applies_formula(next, TSVM_MAP_MUL))
        return;
    tsvm_ssa *weight = tsvm_input(next, tsvm_input(next, 0)->node == tsvm_last_of(&n->run));
    const tsvm_value *constant = tsvm_constant_of(weight);
    if (!tsvm_is_tensor(weight) || (constant && constant->tensor->rank != 1))
        return;
    n->inputs[TSVM_RMS_WEIGHT] = weight;
    n->run.nodes[n->run.count++] = next;
}

/* The cast in front, where only the norm reads its result. */
static void take_widening(rms_norm *n) {
    const tsvm_ssa *x = n->inputs[TSVM_RMS_INPUT];
    tsvm_node *cast = x->node;
    if (!is_plain_cast(cast) || !tsvm_is_constant_int(tsvm_input(cast, 1), TSVM_FLOAT32) ||
        x == n->inputs[TSVM_RMS_WEIGHT] || x == n->inputs[TSVM_RMS_DTYPE] ||
        !tsvm_can_delay(cast, n->run.nodes[0]))
        return;
    for (const tsvm_use *use = x->uses; use; use = use->next)
        if (!tsvm_is_in_run(&n->run, use->user))
            return;
    memmove(n->run.nodes + 1, n->run.nodes, n->run.count++ * sizeof *n->run.nodes);
    n->run.nodes[0] = cast;
    n->inputs[TSVM_RMS_INPUT] = tsvm_input(cast, 0);
    n->widens = true;
}

static tsvm_status *visit_mean(tsvm_optimiser *opt, tsvm_node *mean, void *context) {
    (void)context;
    rms_norm n = {0};
    if (tsvm_role_of(mean) != TSVM_IS_MEAN || !averages_rows(mean, &n.rank))
        return NULL;
    tsvm_node *square = tsvm_input(mean, 0)->node;
    if (!is_square(square))
        return NULL;
    n.inputs[TSVM_RMS_INPUT] = tsvm_input(square, 0);
    n.run.nodes[n.run.count++] = square;
    if (tsvm_next_in_run(&n.run) != mean)
        return NULL;
    n.run.nodes[n.run.count++] = mean;
    if (!take_scaling(&n, n.inputs[TSVM_RMS_INPUT]))
        return NULL;
    take_cast(&n);
    take_weight(&n);
    take_cast(&n);
    take_widening(&n);
    tsvm_node *last = tsvm_last_of(&n.run);
    tsvm_plan *plan;
    TSVM_TRY(tsvm_emit_plan(opt, last, &plan, &n.inputs[TSVM_RMS_PLAN]));
    plan->input_rank = n.rank;
    plan->dtype = n.widens ? TSVM_FLOAT32 : TSVM_NO_DTYPE;
    plan->eps = n.eps;
    plan->casts_last = n.casts_last;
    for (size_t i = 0; i < TSVM_RMS_ARGUMENTS; i++)
        if (!n.inputs[i])
            TSVM_TRY(tsvm_emit_constant(opt, last, tsvm_none(), &n.inputs[i]));
    return tsvm_fuse_run(opt, &n.run, plan, "tsvm::rms_norm", n.inputs, TSVM_RMS_ARGUMENTS,
                         mean->site);
}

tsvm_status *tsvm_fuse_rms_norms(tsvm_optimiser *opt) {
    return tsvm_visit_nodes(opt, opt->unit->graph->body, visit_mean, NULL);
}
