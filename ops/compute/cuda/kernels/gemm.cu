/* Matrix products, for any strides. */
#define RESIDENT_BLOCKS 2

#include "ops/compute/cuda/kernels/epilogue.cuh"
#include "ops/compute/cuda/kernels/tile.cuh"

DEVICE int64_t batch_offset(const tsvm_gemm &job, const tsvm_matrix &matrix, int64_t product) {
    return product / job.batch[1] * matrix.batch_stride[0] +
           product % job.batch[1] * matrix.batch_stride[1];
}

template <class T, int TILE = TSVM_TILE> DEVICE void tiled_gemm(const tsvm_gemm_plan &plan) {
    const tsvm_gemm &job = plan.gemm;
    const tsvm_matrix &a = job.a, &b = job.b;
    tile_task<number<T>, TILE> task(plan.tiling);
    tile_place<TILE> place(plan.tiling);
    matrix_fetcher<T, TILE> rows((const T *)a.data + batch_offset(job, a, place.product) +
                                     place.top * a.row_stride,
                                 a.row_stride, a.column_stride, job.m - place.top);
    matrix_fetcher<T, TILE> columns((const T *)b.data + batch_offset(job, b, place.product) +
                                        place.left * b.column_stride,
                                    b.column_stride, b.row_stride, job.n - place.left);
    if (!task.compute(rows, columns, job.k))
        return;
    place = tile_place<TILE>(plan.tiling);
    int64_t corner = batch_offset(job, job.out, place.product) + place.top * job.out.row_stride;
    int height = tsvm_min(job.m - place.top, TILE), width = tsvm_min(job.n - place.left, TILE);
    task.for_each([&](auto &sums, int i, int j) {
        int64_t column = place.left + task.column(j);
        if (task.row(i) < height)
            finish<T>(job.epilogue, job.out.data,
                      corner + task.row(i) * job.out.row_stride + column, 1, column,
                      width - task.column(j), sums);
    });
}
TYPED_KERNELS(tiled_gemm, tsvm_gemm_plan, TSVM_FACTORS)

KERNEL(large_tiled_gemm, tsvm_gemm_plan) {
    tiled_gemm<float, TSVM_LARGE_TILE>(job);
}

/* A warp for each element, where a tile would be mostly empty. */
template <class T> DEVICE void dot_gemm(const tsvm_gemm &job) {
    FOR_WARP(element, job.batch[0] * job.batch[1] * job.m * job.n) {
        int64_t row = element % job.m, column = element / job.m % job.n;
        int64_t product = element / job.m / job.n;
        const T *a =
            (const T *)job.a.data + batch_offset(job, job.a, product) + row * job.a.row_stride;
        const T *b = (const T *)job.b.data + batch_offset(job, job.b, product) +
                     column * job.b.column_stride;
        number<T> sum = 0;
#pragma unroll 2
        for (int64_t k = 4 * lane(); k < job.k; k += 4 * TSVM_WARP_THREADS)
            sum = dot(load_vec4(a + k * job.a.column_stride, job.a.column_stride, job.k - k),
                      load_vec4(b + k * job.b.row_stride, job.b.row_stride, job.k - k), sum);
        sum = over_warp(sum, add());
        int64_t at = batch_offset(job, job.out, product) + row * job.out.row_stride + column;
        if (lane() == 0)
            finish<T>(job.epilogue, job.out.data, at, 1, column, 1, {sum});
    }
}
TYPED_KERNELS(dot_gemm, tsvm_gemm, TSVM_FACTORS)
