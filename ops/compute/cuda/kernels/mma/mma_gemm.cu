/* Matrix products of half types on tensor cores. */
#define RESIDENT_BLOCKS 2

#include "ops/compute/cuda/kernels/epilogue.cuh"
#include "ops/compute/cuda/kernels/mma/mma_tile.cuh"

template <class T, int TILE = TSVM_TILE> DEVICE void mma_gemm(const tsvm_gemm_plan &plan) {
    const tsvm_gemm &job = plan.gemm;
    const tsvm_matrix &a = job.a, &b = job.b;
    mma_tile<T, TILE> tile;
    tile_place<TILE> place(plan.tiling);
    matrix_loader<T, TILE> rows(
        (const T *)a.data + batch_offset(job, a, place.product) + place.top * a.row_stride,
        a.row_stride, TILE == TSVM_TILE ? a.column_stride : 1, job.m - place.top);
    matrix_loader<T, TILE> columns((const T *)b.data + batch_offset(job, b, place.product) +
                                       place.left * b.column_stride,
                                   b.column_stride, b.row_stride, job.n - place.left);
    if (!tile.compute(plan.tiling, rows, columns, job.k))
        return;
    place = tile_place<TILE>(plan.tiling);
    int64_t corner = batch_offset(job, job.out, place.product) + place.top * job.out.row_stride;
    int height = tsvm_min(job.m - place.top, TILE), width = tsvm_min(job.n - place.left, TILE);
    tile.for_each(false, [&](int row, int column, const vec4<float> &sums) {
        if (row < height)
            finish<T>(job.epilogue, job.out.data,
                      corner + row * job.out.row_stride + place.left + column, 1,
                      place.left + column, width - column, sums);
    });
}
TYPED_KERNELS(mma_gemm, tsvm_gemm_plan, TSVM_MMA_TYPES)

/* Only where the left operand's rows are contiguous. */
template <class T> DEVICE void large_mma_gemm(const tsvm_gemm_plan &plan) {
    mma_gemm<T, TSVM_LARGE_TILE>(plan);
}
TYPED_KERNELS(large_mma_gemm, tsvm_gemm_plan, TSVM_LARGE_MMA_TYPES)
