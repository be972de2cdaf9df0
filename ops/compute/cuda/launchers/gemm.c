/* Launches matrix products. */
#include "ops/compute/cuda/launchers/dense.h"
#include "ops/compute/cuda/vendors/vendor.h"

/* With no more rows or columns than this, the product is bound by reading the other operand. */
enum { THIN = 4 };

/* The vec4s go along whichever of the two strides is 1. */
static bool has_whole_vec4s(const tsvm_gemm *job, const tsvm_matrix *matrix, int64_t lines,
                            int64_t line_stride, int64_t depth_stride) {
    return tsvm_is_vec4_aligned(matrix->data, job->dtypes.out) &&
           (matrix->batch_stride[0] | matrix->batch_stride[1]) % 4 == 0 &&
           (depth_stride == 1 ? line_stride % 4 == 0
                              : line_stride == 1 && (lines | depth_stride) % 4 == 0);
}

static tsvm_status *launch_tiles(tsvm_queue *queue, const tsvm_gemm *job) {
    const tsvm_matrix *a = &job->a, *b = &job->b;
    tsvm_product_sizes sizes = {
        job->dtypes.out,
        job->batch[0] * job->batch[1],
        job->m,
        job->n,
        job->k,
        has_whole_vec4s(job, a, job->m, a->row_stride, a->column_stride) &&
            has_whole_vec4s(job, b, job->n, b->column_stride, b->row_stride)};
    tsvm_gemm_plan plan = {*job};
    tsvm_grid grid;
    TSVM_TRY(tsvm_plan_tiles(queue, &sizes, &plan.tiling, &grid));
    if (plan.tiling.tile == TSVM_LARGE_TILE)
        return tsvm_launch_large_tiled_gemm(queue, grid, &plan);
    return tsvm_launch_tiled_gemm(queue, job->dtypes.out, grid, &plan);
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
        return tsvm_launch_dot_gemm(queue, job->dtypes.out, tsvm_grid_of_warps(queue, count), job);
    bool done = false;
    if (!job->epilogue.scale)
        TSVM_TRY(tsvm_cublas_gemm(queue, job, &done));
    return done ? NULL : launch_tiles(queue, job);
}
