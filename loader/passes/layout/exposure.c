/* One walk backwards, so that all of a value's users come before it. */
#include "loader/passes/layout/exposure.h"

#include "ops/library/fused/plan.h"

static tsvm_exposure exposure_of_outputs(const tsvm_exposures *all, const tsvm_node *node) {
    tsvm_exposure most = TSVM_EXPOSES_ELEMENTS;
    for (uint32_t i = 0; i < node->output_count; i++)
        most = (tsvm_exposure)tsvm_max(most, tsvm_exposure_of(all, &node->outputs[i]));
    return most;
}

/* Whether the result is contiguous, whatever the strides of that argument. */
static bool ends_strides(const tsvm_use *use) {
    tsvm_op_role role = tsvm_role_of(use->user);
    if (role == TSVM_IS_FUSED_LINEAR)
        return use == &use->user->inputs[TSVM_PRODUCT_INPUT];
    return role == TSVM_IS_LINEAR || role == TSVM_IS_LAYER_NORM || role == TSVM_IS_SOFTMAX ||
           role == TSVM_IS_FUSED_ATTENTION;
}

/* Whether strides matter to nothing but the results' own. */
static bool passes_strides_on(const tsvm_node *node) {
    const tsvm_op_def *row = tsvm_row_of(node);
    switch (row->role) {
    case TSVM_IS_PERMUTE:
    case TSVM_IS_TRANSPOSE:
    case TSVM_IS_RESHAPE:
    case TSVM_IS_EXPAND:
    case TSVM_IS_SELECT:
    case TSVM_IS_MATMUL:
    case TSVM_IS_BMM:
    case TSVM_IS_ATTENTION:
    case TSVM_IS_FUSED_CONV:
    case TSVM_IS_FUSED_LINEAR:
        return true;
    default:
        return row->layout == TSVM_LAYOUT_FOLLOWS ? tsvm_gives_fresh_results(node)
                                                  : row->layout != TSVM_LAYOUT_MATTERS;
    }
}

/* An elementwise operator in place, whose other operands can't overlap its first. */
static bool updates_elements(tsvm_optimiser *opt, const tsvm_node *node) {
    if (tsvm_row_of(node)->layout != TSVM_LAYOUT_FOLLOWS || node->op->written != 1 ||
        tsvm_active_flags(node) & (TSVM_OP_HIDDEN_WRITES | TSVM_OP_RANDOM | TSVM_OP_EFFECT))
        return false;
    for (uint32_t i = 1; i < node->input_count; i++)
        if (tsvm_is_tensor(tsvm_input(node, i)) && tsvm_alias_set_of(opt, tsvm_input(node, i)) ==
                                                       tsvm_alias_set_of(opt, tsvm_input(node, 0)))
            return false;
    return true;
}

/* Whether strides may decide if the result is a view or a copy, which a write would show. */
static bool may_copy(const tsvm_node *node) {
    const tsvm_op_def *row = tsvm_row_of(node);
    return row->role == TSVM_IS_RESHAPE || row->role == TSVM_IS_CONTIGUOUS ||
           (row->layout == TSVM_LAYOUT_PASSES_ON && !tsvm_gives_fresh_results(node));
}

tsvm_exposure tsvm_exposure_by(const tsvm_exposures *all, const tsvm_use *use) {
    const tsvm_node *user = use->user;
    tsvm_op_role role = tsvm_role_of(user);
    tsvm_exposure later = exposure_of_outputs(all, user);
    unsigned effects = tsvm_effects_on(all->opt, use->value);
    if (effects & (TSVM_RESHAPED | TSVM_EDITED | TSVM_OBSERVED) ||
        (effects & TSVM_WRITTEN && may_copy(user)))
        return TSVM_EXPOSES_STORAGE;
    if (updates_elements(all->opt, user))
        return use == user->inputs ? later : TSVM_EXPOSES_ELEMENTS;
    if (user->kind == TSVM_NODE_LIST || user->kind == TSVM_NODE_UNPACK)
        return later;
    if (user->kind != TSVM_NODE_OPERATOR || !tsvm_is_pure(user))
        return TSVM_EXPOSES_STORAGE;
    if (tsvm_role_is_question(role) || ends_strides(use))
        return TSVM_EXPOSES_ELEMENTS;
    if (role == TSVM_IS_CONTIGUOUS) /* which may be its argument */
        return later == TSVM_EXPOSES_STORAGE ? later : TSVM_EXPOSES_ELEMENTS;
    /* A view fails for some strides, and a shuffle starts with one. */
    if (role == TSVM_IS_VIEW || (role == TSVM_TAKES_LAYOUT_FLAG && !passes_strides_on(user)))
        return (tsvm_exposure)tsvm_max(later, TSVM_EXPOSES_STRIDES);
    if (!passes_strides_on(user))
        return TSVM_EXPOSES_STORAGE;
    return tsvm_gives_fresh_results(user) ? (tsvm_exposure)tsvm_min(later, TSVM_EXPOSES_STRIDES)
                                          : later;
}

static void settle(tsvm_exposures *all, const tsvm_ssa *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const tsvm_ssa *value = &values[i];
        if (tsvm_constant_of(value) || !tsvm_type_is_mutable(value->type))
            continue;
        tsvm_exposure most = TSVM_EXPOSES_ELEMENTS;
        for (const tsvm_use *use = value->uses; use && most != TSVM_EXPOSES_STORAGE;
             use = use->next)
            most = (tsvm_exposure)tsvm_max(most, tsvm_exposure_by(all, use));
        all->by_value[value->id] = (uint8_t)most;
    }
}

static void walk_block(tsvm_exposures *all, const tsvm_block *block) {
    for (const tsvm_node *node = block->yield; node; node = node->previous) {
        settle(all, node->outputs, node->output_count);
        for (int b = 0; b < tsvm_block_count(node); b++)
            walk_block(all, node->blocks[b]);
    }
    settle(all, block->parameters, block->parameter_count);
}

tsvm_status *tsvm_find_exposures(tsvm_optimiser *opt, tsvm_exposures *out) {
    out->opt = opt;
    out->count = opt->unit->graph->value_count;
    TSVM_TRY(tsvm_alloc_zeroed(out->count, 1, &out->by_value));
    walk_block(out, opt->unit->graph->body);
    return NULL;
}
