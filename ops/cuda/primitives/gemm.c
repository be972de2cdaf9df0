/* Launches matrix products. */
#include "ops/cuda/kernels/dense.h"

/* With no more rows or columns than this, the product is bound by reading the other operand. */
enum { THIN = 4 };

tsvm_status *tsvm_cuda_gemm(tsvm_queue *queue, const tsvm_gemm *job) {
    int64_t products = job->batch[0] * job->batch[1];
    bool thin = (job->m <= THIN && job->b.row_stride == 1) ||
                (job->n <= THIN && job->a.column_stride == 1) || job->m * job->n <= THIN * THIN;
    if (thin)
        return tsvm_launch_dot_gemm(queue, job->dtype,
                                    tsvm_grid_of_warps(queue, products * job->m * job->n), job);
    int64_t tiles = products * tsvm_ceil_div(job->m, TSVM_TILE) * tsvm_ceil_div(job->n, TSVM_TILE);
    return tsvm_launch_tiled_gemm(queue, job->dtype, tsvm_grid_of_blocks(queue, tiles), job);
}
