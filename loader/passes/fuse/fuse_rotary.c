/* Fuses a rotary embedding, where `high` and `low` are as a rule the halves of x:
 *
 *     x * cos + cat([-high, low], -1) * sin */
#include "loader/passes/fuse/fusion.h"

static tsvm_node *private_step(const tsvm_ssa *value, tsvm_formula formula, const tsvm_node *last) {
    tsvm_node *node = value->node;
    bool fits = tsvm_only_user(value) && tsvm_applies_formula(node, formula) &&
                tsvm_is_tensor(tsvm_input(node, node->input_count - 1)) &&
                tsvm_can_delay(node, last);
    return fits ? node : NULL;
}

/* The list of two tensors that a private `cat` joins along the last dimension; else NULL. */
static tsvm_node *joined_pair(const tsvm_ssa *value) {
    const tsvm_node *cat = value->node;
    if (!tsvm_only_user(value) || tsvm_role_of(cat) != TSVM_IS_CAT)
        return NULL;
    const tsvm_ssa *dim = tsvm_input(cat, 1);
    tsvm_node *list = tsvm_input(cat, 0)->node;
    bool fits = tsvm_is_constant_int(dim, -1) && list && list->kind == TSVM_NODE_LIST &&
                list->input_count == 2 && tsvm_only_user(list->outputs);
    return fits ? list : NULL;
}

static tsvm_status *visit_sum(tsvm_optimiser *opt, tsvm_node *sum, void *context) {
    (void)context;
    if (!tsvm_applies_formula(sum, TSVM_MAP_ADD) || sum->input_count != 3 ||
        !tsvm_is_constant_int(tsvm_input(sum, 2), 1))
        return NULL;
    tsvm_node *turned = private_step(tsvm_input(sum, 1), TSVM_MAP_MUL, sum);
    tsvm_node *list = turned ? joined_pair(tsvm_input(turned, 0)) : NULL;
    if (!list)
        return NULL;
    tsvm_node *negation = private_step(tsvm_input(list, 0), TSVM_MAP_NEG, sum);
    tsvm_node *straight = private_step(tsvm_input(sum, 0), TSVM_MAP_MUL, sum);
    if (!negation || !straight)
        return NULL;
    /* A list is no step, so the steps start after the `cat`, and the handler does what is before.
     */
    tsvm_ssa *inputs[TSVM_ROTARY_ARGUMENTS] = {
        [TSVM_ROTARY_HIGH] = tsvm_input(turned, 0),    [TSVM_ROTARY_LOW] = tsvm_input(list, 1),
        [TSVM_ROTARY_INPUT] = tsvm_input(straight, 0), [TSVM_ROTARY_COS] = tsvm_input(straight, 1),
        [TSVM_ROTARY_SIN] = tsvm_input(turned, 1),
    };
    tsvm_plan *plan;
    TSVM_TRY(tsvm_emit_plan(opt, sum, &plan, &inputs[TSVM_ROTARY_PLAN]));
    TSVM_TRY(tsvm_fuse_run(opt, &(tsvm_fusion_group){{straight, turned, sum}, 3}, plan,
                           "tsvm::rotary", inputs, TSVM_ROTARY_ARGUMENTS, sum->site));
    tsvm_node *fused = tsvm_only_user(inputs[TSVM_ROTARY_PLAN]);
    tsvm_use_set(&fused->inputs[TSVM_ROTARY_HIGH], tsvm_input(negation, 0));
    return tsvm_rename_node(opt, fused, "", "aten::neg+cat+mul+mul+add");
}

tsvm_status *tsvm_fuse_rotary_embeddings(tsvm_optimiser *opt) {
    return tsvm_visit_nodes(opt, opt->unit->graph->body, visit_sum, NULL);
}
