/* Launches arithmetic on levels. */
#include "ops/compute/cuda/kernels/quantised.h"

#include "ops/compute/portable/ncdhw.h"

/* With fewer pixels or filters, most of a tile is empty. */
enum { LEAST_TILED = 16, VALUES_FOR_A_THREAD = 8 };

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
    int64_t count = tsvm_ncdhw_count(&conv->input);
    tsvm_grid grid =
        tsvm_grid_of_blocks(queue, tsvm_min(count / (VALUES_FOR_A_THREAD * TSVM_BLOCK_THREADS) + 1,
                                            TSVM_BLOCK_THREADS));
    tsvm_dynamic_plan dynamic = {conv->input.data, .count = count, .range_count = grid.blocks[0],
                                 .top = plan->product.levels.input.high};
    TSVM_TRY(tsvm_gpu_scratch(queue, 1, sizeof *dynamic.chosen, &dynamic.chosen));
    TSVM_TRY(tsvm_gpu_scratch(queue, 2 * dynamic.range_count, sizeof(float), &dynamic.ranges));
    TSVM_TRY(tsvm_gpu_scratch(queue, tsvm_max(count, 1), 1, &dynamic.out));
    conv->input.data = dynamic.out;
    conv->dtypes.input = TSVM_UINT8;
    plan->chosen = dynamic.chosen;
    TSVM_TRY(tsvm_launch_find_ranges(queue, grid, &dynamic));
    return tsvm_launch_quantise_dynamic(queue, grid, &dynamic);
}

tsvm_status *tsvm_cuda_quantised_conv(tsvm_queue *queue, const tsvm_quantised_conv *job) {
    tsvm_quantised_conv_plan plan = {*job};
    TSVM_CLEAR_PADDING_AFTER(plan, product.conv.geometry.transposed);
    TSVM_CLEAR_PADDING_AFTER(plan, product.conv.input_activation);
    TSVM_CLEAR_PADDING_AFTER(plan, product.conv.epilogue.activation);
    if (job->conv.dtypes.input == TSVM_FLOAT32)
        TSVM_TRY(quantise_input(queue, &plan));
    int64_t count = tsvm_ncdhw_count(&job->conv.out), groups = job->conv.geometry.groups;
    int64_t filters = job->conv.out.size[1] / groups, pixels = count / job->conv.out.size[1];
    if (filters < LEAST_TILED || pixels < LEAST_TILED)
        return tsvm_launch_quantised_conv(queue, tsvm_grid_of_threads(queue, count), &plan);
    int64_t tiles =
        tsvm_ceil_div(pixels, TSVM_LEVEL_TILE) * groups * tsvm_ceil_div(filters, TSVM_LEVEL_TILE);
    return tsvm_launch_tiled_quantised_conv(queue, tsvm_grid_of_blocks(queue, tiles), &plan);
}
