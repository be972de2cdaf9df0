/* Pooling, normalisation, softmax, recurrent cells and attention. */
#include "ops/compute/cuda/kernels/nn.h"

#include "ops/compute/cuda/kernels/ncdhw.cuh"
#include "ops/compute/portable/norm.h"
#include "ops/compute/portable/pool.h"
#include "ops/compute/portable/rnn_cell.h"
#include "ops/compute/portable/softmax.h"

#define POOL_KERNEL(suffix)                                                                        \
    KERNEL(pool_##suffix, tsvm_pool) {                                                             \
        FOR_THREAD(index, tsvm_ncdhw_count(&job.out)) {                                            \
            int64_t position[5];                                                                   \
            position_in(job.out, index, position);                                                 \
            tsvm_pool_element_##suffix(&job, position);                                            \
        }                                                                                          \
    }
POOL_KERNEL(f32)
POOL_KERNEL(f64)
POOL_KERNEL(i64)

/* With given statistics. */
template <class real> DEVICE void norm_elements(const tsvm_norm &job) {
    FOR_THREAD(at, job.batch * job.channels * job.inner) {
        int64_t channel = (job.channels_last ? at : at / job.inner) % job.channels;
        real variance = ((const real *)job.given_variance)[channel];
        FOR_REAL(tsvm_norm_element)
        (&job, at, channel, ((const real *)job.given_mean)[channel],
         1 / sqrt(variance + (real)job.eps));
    }
    FOR_THREAD(row, job.means || job.scales ? job.batch * job.channels : 0) {
        real mean;
        FOR_REAL(tsvm_norm_statistics)(&job, row, &mean);
    }
}
TYPED_KERNELS(norm_elements, tsvm_norm, TSVM_REALS)

/* A block for each row. */
template <class real> DEVICE void norm_rows(const tsvm_norm &job) {
    const real *input = (const real *)job.input;
    int64_t width = job.channels / job.groups, count = width * job.inner;
    FOR_BLOCK(row, job.batch * job.groups) {
        int64_t sample = row / job.groups, first = row % job.groups * width;
        auto channel_of = [&](int64_t i) {
            return first + (job.inner == 1 ? i : job.channels_last ? i % width : i / job.inner);
        };
        auto offset_of = [&](int64_t i) {
            return job.channels_last && job.groups > 1
                       ? FOR_REAL(tsvm_norm_offset)(&job, sample, first + i % width, i / width)
                       : row * count + i;
        };
        double sum = 0, squares = 0, mean = 0;
        if (job.kind == TSVM_NORM_STANDARD) {
            FOR_MEMBER(i, count)
                sum += input[offset_of(i)];
            mean = over_block(sum, add()) / (double)count;
        }
        FOR_MEMBER(i, count) {
            double deviation = input[offset_of(i)] - mean;
            squares += deviation * deviation;
        }
        real variance = (real)(over_block(squares, add()) / (double)count);
        if (threadIdx.x == 0)
            FOR_REAL(tsvm_norm_record)(&job, row, (real)mean, variance);
        real scale = 1 / sqrt(variance + (real)job.eps);
        FOR_MEMBER(i, count)
            FOR_REAL(tsvm_norm_element)(&job, offset_of(i), channel_of(i), (real)mean, scale);
    }
}
TYPED_KERNELS(norm_rows, tsvm_norm, TSVM_REALS)

template <class real> DEVICE void softmax_columns(const tsvm_softmax &job) {
    FOR_THREAD(row, job.outer * job.inner)
        FOR_REAL(tsvm_softmax_row)(&job, row);
}
TYPED_KERNELS(softmax_columns, tsvm_softmax, TSVM_REALS)

/* A block for each contiguous row. */
template <class real> DEVICE void softmax_rows(const tsvm_softmax &job) {
    FOR_BLOCK(row, job.outer) {
        const real *x = (const real *)job.input + row * job.length;
        real *out = (real *)job.out + row * job.length;
        real largest = -INFINITY, sum = 0;
        FOR_MEMBER(i, job.length)
            largest = fmax(largest, x[i]);
        largest = over_block(largest, larger());
        if (job.kind == TSVM_SOFTMAX_SAFE && largest == -INFINITY)
            largest = 0;
        FOR_MEMBER(i, job.length)
            sum += exp(x[i] - largest);
        sum = over_block(sum, add());
        real log_sum = log(sum), scale = sum == 0 ? 0 : 1 / sum;
        FOR_MEMBER(i, job.length)
            out[i] = job.kind == TSVM_SOFTMAX_LOG ? x[i] - largest - log_sum
                                                  : exp(x[i] - largest) * scale;
    }
}
TYPED_KERNELS(softmax_rows, tsvm_softmax, TSVM_REALS)

template <class real> DEVICE void rnn_cell(const tsvm_rnn_cell &job) {
    FOR_THREAD(at, job.batch * job.width)
        FOR_REAL(tsvm_rnn_cell_element)(&job, at / job.width, at % job.width);
}
TYPED_KERNELS(rnn_cell, tsvm_rnn_cell, TSVM_REALS)

template <class real>
DEVICE real *row_of(const tsvm_attention &job, const tsvm_matrix &matrix, int64_t head,
                    int64_t sharing, int64_t row) {
    return (real *)matrix.data + tsvm_head_offset(&job, &matrix, head, sharing) +
           row * matrix.row_stride;
}

/* A warp for each query, and no matrix of scores. Each lane scores one key of a round, and then
 * adds that round's values into its own columns of the output. */
template <class real> DEVICE void attention(const tsvm_attention &job) {
    FOR_WARP(task, job.batch * job.heads * job.queries) {
        int64_t head = task / job.queries, row = task % job.queries;
        const real *query = row_of<real>(job, job.query, head, 1, row);
        const real *mask = row_of<real>(job, job.mask, head, 1, row);
        const real *keys = row_of<real>(job, job.key, head, job.sharing[0], 0);
        const real *values = row_of<real>(job, job.value, head, job.sharing[1], 0);
        real *out = row_of<real>(job, job.out, head, 1, row), largest = -INFINITY, sum = 0;
        int64_t seen = job.causal ? tsvm_min(row + 1, job.keys) : job.keys;
        for (int64_t first = 0; first < seen; first += TSVM_WARP_THREADS) {
            int64_t key = first + lane();
            real score = -INFINITY;
            if (key < seen) {
                score = 0;
                for (int64_t d = 0; d < job.depth; d++)
                    score += query[d] * keys[key * job.key.row_stride + d];
                score = score * (real)job.scale + (job.mask.data ? mask[key] : 0);
            }
            real peak = fmax(largest, over_warp(score, larger()));
            real shrink = peak > largest ? exp(largest - peak) : 1;
            real weight = score == -INFINITY ? 0 : exp(score - peak);
            unsigned visible = __ballot_sync(WHOLE_WARP, score != -INFINITY);
            sum = sum * shrink + over_warp(weight, add());
            largest = peak;
            bool divides =
                first + TSVM_WARP_THREADS >= seen && (sum != 0 || job.empty_rows_are_nan);
            for (int64_t d = lane(); d - lane() < job.value_depth; d += TSVM_WARP_THREADS) {
                bool inside = d < job.value_depth;
                real total = inside && first > 0 ? out[d] * shrink : 0;
                for (unsigned left = visible; left; left &= left - 1) {
                    int k = __ffs(left) - 1;
                    real value = inside ? values[(first + k) * job.value.row_stride + d] : 0;
                    total += __shfl_sync(WHOLE_WARP, weight, k) * value;
                }
                if (inside)
                    out[d] = divides ? total / sum : total;
            }
        }
    }
}
TYPED_KERNELS(attention, tsvm_attention, TSVM_REALS)
