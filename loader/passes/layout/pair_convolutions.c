/* Pairs a 1x1 convolution with the depthwise one that follows it, as in MobileNet. A device can
 * then keep the tensor between them, which is the largest in such a network, in cache. */
#include "loader/passes/fuse/fusion.h"

static bool is_plain_conv(const tsvm_node *node) {
    return tsvm_is_fused_conv(node) && tsvm_weight_of_conv(node)->rank == 4 &&
           tsvm_sums_in_float32(tsvm_weight_of_conv(node)) &&
           tsvm_lacks_input(node, TSVM_PRODUCT_RESIDUAL) &&
           tsvm_lacks_input(node, TSVM_PRODUCT_INPUT_NORM) &&
           tsvm_lacks_input(node, TSVM_PRODUCT_BESIDE) &&
           tsvm_plan_of_conv(node)->capacity.spare == 0 &&
           !tsvm_plan_of_conv(node)->convolution.geometry.transposed;
}

static bool is_pointwise(const tsvm_node *conv) {
    const int64_t *size = tsvm_weight_of_conv(conv)->size;
    return size[2] == 1 && size[3] == 1 &&
           tsvm_plan_of_conv(conv)->convolution.geometry.groups == 1;
}

static bool is_depthwise(const tsvm_node *conv) {
    const int64_t *size = tsvm_weight_of_conv(conv)->size;
    return size[1] == 1 && tsvm_plan_of_conv(conv)->convolution.geometry.groups == size[0];
}

static tsvm_status *visit_conv(tsvm_optimiser *opt, tsvm_node *first, tsvm_device device) {
    if (!tsvm_product_services_of(opt->exec, device)->convolve_pair || !is_plain_conv(first) ||
        !is_pointwise(first))
        return NULL;
    tsvm_fusion_group run = {{first}, 1};
    tsvm_node *second = tsvm_next_in_run(&run);
    tsvm_ssa *inputs[] = {tsvm_input(first, TSVM_PRODUCT_INPUT), NULL,
                          tsvm_input(first, TSVM_PRODUCT_CHANNELS_LAST)};
    if (!is_plain_conv(second) || !is_depthwise(second) ||
        tsvm_input(second, TSVM_PRODUCT_CHANNELS_LAST) != inputs[2])
        return NULL;
    tsvm_plan *plan;
    run.nodes[run.count++] = second;
    TSVM_TRY(tsvm_emit_plan(opt, second, &plan, &inputs[1]));
    return tsvm_fuse_run(opt, &run, plan, "tsvm::conv_pair", inputs, 3, first->site);
}

tsvm_status *tsvm_pair_convolutions(tsvm_optimiser *opt) {
    return tsvm_visit_placed_operators(opt, visit_conv);
}
