/* Matrix products, for any strides. */
#include "ops/cuda/kernels/tile.cuh"

DEVICE int64_t batch_offset(const tsvm_gemm &job, const tsvm_matrix &matrix, int64_t product) {
    return product / job.batch[1] * matrix.batch_stride[0] +
           product % job.batch[1] * matrix.batch_stride[1];
}

/* The rows of `a`, or the columns of `b`, from one on. */
template <class T> struct matrix_fetcher : fetcher {
    const T *data;
    int64_t line_stride, depth_stride, lines, depths;

    __device__ matrix_fetcher(const T *first, int64_t line_stride, int64_t depth_stride,
                              int64_t lines, int64_t depths)
        : fetcher(depth_stride == 1), data(first + line * line_stride), line_stride(line_stride),
          depth_stride(depth_stride), lines(lines - line), depths(depths) {
    }

    __device__ void fetch(int64_t k, T *out) const {
#pragma unroll
        for (int i = 0; i < PART; i++)
            out[i] = k < depths && i * SIDE < lines
                         ? data[i * SIDE * line_stride + k * depth_stride]
                         : 0;
    }
};

template <class T> DEVICE void tiled_gemm(const tsvm_gemm &job) {
    int64_t down = tsvm_ceil_div(job.m, TSVM_TILE), across = tsvm_ceil_div(job.n, TSVM_TILE);
    FOR_BLOCK(tile, job.batch[0] * job.batch[1] * down * across) {
        int64_t product = tile / across / down;
        int64_t top = tile / across % down * TSVM_TILE, left = tile % across * TSVM_TILE;
        const tsvm_matrix &a = job.a, &b = job.b;
        matrix_fetcher<T> rows((const T *)a.data + batch_offset(job, a, product) +
                                   top * a.row_stride,
                               a.row_stride, a.column_stride, job.m - top, job.k);
        matrix_fetcher<T> columns((const T *)b.data + batch_offset(job, b, product) +
                                      left * b.column_stride,
                                  b.column_stride, b.row_stride, job.n - left, job.k);
        T sums[PART][PART] = {};
        multiply_tile(rows, columns, job.k, sums);
        int64_t base = batch_offset(job, job.out, product);
#pragma unroll
        for (int i = 0; i < PART * PART; i++) {
            int64_t row = top + first_row() + i / PART, column = left + first_column() + i % PART;
            if (row < job.m && column < job.n)
                finish(job.epilogue, job.out.data, base + row * job.out.row_stride + column, column,
                       sums[i / PART][i % PART]);
        }
    }
}
NUMBER_KERNELS(tiled_gemm, tsvm_gemm)

/* A warp for each element, where a tile would be mostly empty. */
template <class T> DEVICE void dot_gemm(const tsvm_gemm &job) {
    FOR_WARP(element, job.batch[0] * job.batch[1] * job.m * job.n) {
        int64_t row = element % job.m, column = element / job.m % job.n;
        int64_t product = element / job.m / job.n;
        const T *a =
            (const T *)job.a.data + batch_offset(job, job.a, product) + row * job.a.row_stride;
        const T *b = (const T *)job.b.data + batch_offset(job, job.b, product) +
                     column * job.b.column_stride;
        T sum = 0;
        for (int64_t k = lane(); k < job.k; k += TSVM_WARP_THREADS)
            sum += a[k * job.a.column_stride] * b[k * job.b.row_stride];
        sum = over_warp(sum, add());
        int64_t at = batch_offset(job, job.out, product) + row * job.out.row_stride + column;
        if (lane() == 0)
            finish(job.epilogue, job.out.data, at, column, sum);
    }
}
NUMBER_KERNELS(dot_gemm, tsvm_gemm)
