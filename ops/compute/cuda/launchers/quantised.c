/* Launches arithmetic on levels. */
#include "ops/compute/cuda/kernels/quantised.h"

#include "ops/compute/portable/ncdhw.h"

tsvm_status *tsvm_cuda_level_map(tsvm_queue *queue, const tsvm_level_map *job) {
    tsvm_level_map tidy = *job;
    tsvm_tidy_loop(&tidy.loop);
    TSVM_CLEAR_PADDING_AFTER(tidy, program);
    return tsvm_launch_level_map(queue, tsvm_grid_of_threads(queue, tsvm_loop_length(&job->loop)),
                                 &tidy);
}

/* The range stays on the GPU, so that nothing waits for it. */
static tsvm_status *quantise_input(tsvm_queue *queue, tsvm_quantised_conv_plan *plan) {
    tsvm_conv *conv = &plan->product.conv;
    tsvm_dynamic_plan dynamic = {conv->input, conv->input, .top = plan->product.levels.input.high};
    static const int order[] = {1, 4, 3, 2, 0};
    int64_t count = 1;
    for (int i = 0; i < 5; count *= dynamic.out.size[order[i++]])
        dynamic.out.stride[order[i]] = count;
    TSVM_TRY(tsvm_gpu_scratch(queue, 1, sizeof *dynamic.chosen, &dynamic.chosen));
    TSVM_TRY(tsvm_gpu_scratch(queue, tsvm_max(count, 1), 1, &dynamic.out.data));
    TSVM_TRY(tsvm_launch_choose_levels(queue, tsvm_grid_of_blocks(queue, 1), &dynamic));
    conv->input = dynamic.out;
    conv->dtypes.input = TSVM_UINT8;
    plan->chosen = dynamic.chosen;
    return tsvm_launch_quantise_dynamic(queue, tsvm_grid_of_threads(queue, count), &dynamic);
}

tsvm_status *tsvm_cuda_quantised_conv(tsvm_queue *queue, const tsvm_quantised_conv *job) {
    tsvm_quantised_conv_plan plan = {*job};
    TSVM_CLEAR_PADDING_AFTER(plan, product.conv.geometry.transposed);
    TSVM_CLEAR_PADDING_AFTER(plan, product.conv.input_activation);
    TSVM_CLEAR_PADDING_AFTER(plan, product.conv.epilogue.activation);
    if (job->conv.dtypes.input == TSVM_FLOAT32)
        TSVM_TRY(quantise_input(queue, &plan));
    return tsvm_launch_quantised_conv(
        queue, tsvm_grid_of_threads(queue, tsvm_ncdhw_count(&job->conv.out)), &plan);
}
