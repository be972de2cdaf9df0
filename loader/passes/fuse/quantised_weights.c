/* The quantised weights that no integer fusion has taken. */
#include "loader/passes/fuse/fusion.h"
#include "loader/passes/fuse/weight_uses.h"
#include "loader/passes/simplify/simplify.h"
#include "ops/library/quantised/quantised.h"

/* It becomes a float constant, which the other fusions may take. */
static tsvm_status *fold_weight(tsvm_optimiser *opt, tsvm_node *node, const tsvm_value *args) {
    const tsvm_use *use = node->outputs->uses;
    if (!use)
        return NULL;
    if (!tsvm_effects_on(opt, node->outputs))
        TSVM_TRY(tsvm_fold_narrow(opt, node));
    if (!node->block) {
        TSVM_TRY(tsvm_count_new_weight(opt, use->value));
        tsvm_retire_weight_use(opt, args[0].tensor);
        return NULL;
    }
    TSVM_TRY(tsvm_evaluate(opt, node, args));
    return node->block ? NULL : tsvm_count_new_weight(opt, use->value);
}

/* A convolution whose input's scale or dtype is known only when it runs. */
static tsvm_status *prepare_filter(tsvm_optimiser *opt, tsvm_node *node, tsvm_device device,
                                   const tsvm_value *args) {
    tsvm_convolution conv;
    tsvm_status *invalid = tsvm_read_static_convolution(args, &conv);
    if (invalid) {
        tsvm_status_free(invalid);
        return NULL;
    }
    if (conv.weight->dtype != TSVM_INT8 || conv.weight->kind != TSVM_PLAIN ||
        !tsvm_is_packable(conv.weight))
        return NULL;
    const tsvm_tensor *weight;
    tsvm_ssa *prepared;
    TSVM_TRY(tsvm_prepare_weight(
        opt, device, &(tsvm_weight_request){conv.weight, &conv.geometry, .meets_levels = true},
        &(tsvm_prepared_weight){0}, &weight));
    TSVM_TRY(tsvm_emit_constant(opt, node, tsvm_of_tensor(weight), &prepared));
    tsvm_use_set(&node->inputs[TSVM_STATIC_WEIGHT], prepared);
    return NULL;
}

static tsvm_status *visit(tsvm_optimiser *opt, tsvm_node *node, tsvm_device device) {
    bool is_convolution =
        tsvm_role_of(node) == TSVM_IS_STATIC_PRODUCT && node->input_count > TSVM_STATIC_GROUPS;
    uint32_t first = is_convolution ? TSVM_STATIC_WEIGHT : 0;
    if (is_convolution ? !tsvm_has_constants_from(node, first)
                       : node->output_count != 1 || !tsvm_levels_of_weight(node->outputs))
        return NULL;
    tsvm_value args[TSVM_STATIC_GROUPS + 1];
    for (uint32_t i = first; i < node->input_count; i++)
        args[i] = *tsvm_constant_of(tsvm_input(node, i));
    return is_convolution ? prepare_filter(opt, node, device, args) : fold_weight(opt, node, args);
}

tsvm_status *tsvm_fold_dequantised(tsvm_optimiser *opt) {
    return tsvm_visit_placed_operators(opt, visit);
}
