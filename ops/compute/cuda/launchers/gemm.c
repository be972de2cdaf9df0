/* Launches matrix products. */
#include "ops/compute/cuda/kernels/mma/mma.h"
#include "ops/compute/cuda/launchers/dense.h"
#include "ops/compute/cuda/launchers/teams.h"
#include "ops/compute/cuda/vendors/vendor.h"

/* With no more rows or columns than this, the product is bound by reading the other operand. */
enum { THIN = 4 };

/* The chunks go along whichever of the two strides is 1. */
static bool has_whole_chunks(const tsvm_gemm *job, const tsvm_matrix *matrix, int64_t lines,
                             int64_t line_stride, int64_t depth_stride) {
    int64_t chunk = tsvm_chunk_length(job->dtypes.out);
    return tsvm_is_aligned(matrix->data, job->dtypes.out, chunk) &&
           (matrix->batch_stride[0] | matrix->batch_stride[1]) % chunk == 0 &&
           (depth_stride == 1 ? line_stride % chunk == 0
                              : line_stride == 1 && (lines | depth_stride) % chunk == 0);
}

static tsvm_status *launch_tiles(tsvm_queue *queue, const tsvm_gemm *job) {
    const tsvm_matrix *a = &job->a, *b = &job->b;
    bool on_tensor_cores = tsvm_has_tensor_cores(queue, job->dtypes.out);
    tsvm_product_sizes sizes = {
        job->dtypes.out,
        job->batch[0] * job->batch[1],
        job->m,
        job->n,
        job->k,
        (!on_tensor_cores || a->column_stride == 1) &&
            has_whole_chunks(job, a, job->m, a->row_stride, a->column_stride) &&
            has_whole_chunks(job, b, job->n, b->column_stride, b->row_stride)};
    tsvm_gemm_plan plan = {*job};
    tsvm_grid grid;
    TSVM_TRY(tsvm_plan_tiles(queue, &sizes, &plan.tiling, &grid));
    bool is_large = plan.tiling.tile == TSVM_LARGE_TILE;
    if (on_tensor_cores)
        return is_large ? tsvm_launch_large_mma_gemm(queue, sizes.dtype, grid, &plan)
                        : tsvm_launch_mma_gemm(queue, sizes.dtype, grid, &plan);
    return is_large ? tsvm_launch_large_tiled_gemm(queue, grid, &plan)
                    : tsvm_launch_tiled_gemm(queue, sizes.dtype, grid, &plan);
}

/* A lane takes about four vec4s, or fewer where the GPU has threads to spare. */
static tsvm_status *launch_dots(tsvm_queue *queue, const tsvm_gemm *job, int64_t count) {
    enum { LEAST_PART_DEPTH = 1024, ROUND_OF_WARP = 16 * TSVM_WARP_THREADS };
    int64_t spare = tsvm_filling_threads(queue) / tsvm_max(count, 1);
    int64_t team = tsvm_max(job->k / 16, tsvm_min(tsvm_ceil_div(job->k, 4), spare));
    tsvm_dot_plan plan = {*job, tsvm_team_of(team), 1, job->k};
    int64_t parts = tsvm_min(spare / TSVM_WARP_THREADS, job->k / LEAST_PART_DEPTH);
    if (parts > 1 && count > 0 && count <= TSVM_TICKETS) {
        plan.part_depth = tsvm_round_up(tsvm_ceil_div(job->k, parts), ROUND_OF_WARP);
        plan.parts = (int32_t)tsvm_ceil_div(job->k, plan.part_depth);
        TSVM_TRY(tsvm_find_tickets(queue, &plan.tickets));
        TSVM_TRY(tsvm_gpu_scratch(queue, count * plan.parts, sizeof(double), &plan.partials));
    }
    return tsvm_launch_dot_gemm(queue, job->dtypes.out,
                                tsvm_grid_of_threads(queue, count * plan.parts * plan.team), &plan);
}

tsvm_status *tsvm_cuda_gemm(tsvm_queue *queue, const tsvm_gemm *job) {
    tsvm_gemm tidy = *job;
    TSVM_CLEAR_PADDING_AFTER(tidy, epilogue.activation);
    job = &tidy;
    TSVM_TRY(tsvm_check_product_dtypes(job->dtypes));
    int64_t products = job->batch[0] * job->batch[1], count = products * job->m * job->n;
    bool thin = (job->m <= THIN && job->b.row_stride == 1) ||
                (job->n <= THIN && job->a.column_stride == 1) || job->m * job->n <= THIN * THIN;
    int64_t tiles = products * tsvm_ceil_div(job->m, TSVM_TILE) * tsvm_ceil_div(job->n, TSVM_TILE);
    if (thin || count == 0 || tsvm_max(tiles, job->k) > TSVM_MOST_EXTENT)
        return launch_dots(queue, job, count);
    bool done = false;
    if (!job->epilogue.scale)
        TSVM_TRY(tsvm_cublas_gemm(queue, job, &done));
    return done ? NULL : launch_tiles(queue, job);
}
