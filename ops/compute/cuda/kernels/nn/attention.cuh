/* What the kernels of attention share. Each query carries the largest score so far and the sum of
 * the weights, so no matrix of scores is ever stored. */
#pragma once

#include "ops/compute/cuda/kernels/nn/attention.h"
#include "ops/compute/cuda/kernels/teams.cuh"
#include "ops/compute/cuda/kernels/vec4.cuh"

template <class real> struct running_softmax {
    real largest = -INFINITY, sum = 0;

    /* Gives the factor for all that was weighted before. */
    __device__ real raise_to(real peak) {
        real shrink = peak > largest ? exp(largest - peak) : 1;
        largest = fmax(largest, peak);
        sum *= shrink;
        return shrink;
    }

    __device__ real weight_of(real score) const {
        return score == -INFINITY ? 0 : exp(score - largest);
    }
};

/* Four columns of one query's output, before they are divided by the sum. */
template <class real> struct weighted_vec4 {
    vec4<real> total = {};
    running_softmax<real> softmax;

    __device__ void merge(const weighted_vec4 &other) {
        real shrink = softmax.raise_to(other.softmax.largest);
        real weight = softmax.weight_of(other.softmax.largest);
        softmax.sum += weight * other.softmax.sum;
        FOR_VEC4(i)
            total.at[i] = total.at[i] * shrink + weight * other.total.at[i];
    }
};

/* One block's part of a task. Rows and columns count from the tile's corner. */
template <class T> struct attention_task {
    using real = number<T>;
    const tsvm_attention_plan &plan;
    const tsvm_attention &job;
    int64_t serial, head, top, left, first_key, end_key;
    int rows, columns;

    /* The last queries go first, since under a causal mask they have the most to do. */
    __device__ attention_task(const tsvm_attention_plan &plan, int64_t serial)
        : plan(plan), job(plan.attention), serial(serial), head(serial / plan.across / plan.down),
          top((plan.down - 1 - serial / plan.across % plan.down) * plan.tile_rows),
          left(serial % plan.across * plan.tile_columns), first_key(blockIdx.y * plan.part_keys),
          end_key(tsvm_min(first_key + plan.part_keys, job.keys)),
          rows(tsvm_min(job.queries - top, plan.tile_rows)),
          columns(tsvm_min(job.value_depth - left, plan.tile_columns)) {
        if (job.causal)
            end_key = tsvm_min(end_key, top + rows);
    }

    __device__ int64_t offset_in(const tsvm_matrix &matrix, int64_t sharing, int64_t row) const {
        return tsvm_head_offset(&job, &matrix, head, sharing) + row * matrix.row_stride;
    }
    __device__ const T *queries() const {
        return (const T *)job.query.data + offset_in(job.query, 1, top);
    }
    __device__ const T *keys() const {
        return (const T *)job.key.data + offset_in(job.key, job.sharing[0], 0);
    }
    __device__ const T *values() const {
        return (const T *)job.value.data + offset_in(job.value, job.sharing[1], 0) + left;
    }
    __device__ int64_t mask_offset() const {
        return offset_in(job.mask, 1, top);
    }

    /* How many keys from `key` on a row may see, up to `most`. */
    __device__ int seen_from(int row, int64_t key, int most) const {
        int64_t end = job.causal ? tsvm_min(top + row + 1, end_key) : end_key;
        return row < rows ? tsvm_max(tsvm_min(end - key, most), 0) : 0;
    }

    /* The score of a product whose mask is at offset `at`. */
    __device__ real score(real product, bool is_seen, int64_t at) const {
        real added = 0;
        if (is_seen && job.mask.data)
            added = sizeof(T) == 2 && job.mask_dtype == TSVM_FLOAT32
                        ? ((const float *)job.mask.data)[at]
                        : (real)((const T *)job.mask.data)[at];
        return is_seen && !(job.mask_fills && added == -INFINITY)
                   ? product * (real)job.scale + added
                   : -INFINITY;
    }

    __device__ real *partial(int64_t part, int row) const {
        return (real *)plan.partials +
               ((serial * plan.parts + part) * plan.tile_rows + row) * (plan.tile_columns + 4);
    }

    __device__ void store(T *out, int row, int column, weighted_vec4<real> x) const {
        real sum = x.softmax.sum, scale = 1 / sum;
        FOR_VEC4(i)
            x.total.at[i] = sum != 0 || job.empty_rows_are_nan ? x.total.at[i] * scale : 0;
        store_vec4(out + row * job.out.row_stride + column, 1, columns - column, x.total);
    }

    /* Every thread of the block calls it. `list` calls its argument with the row, the column and
     * the sums of each vec4 that the thread holds. */
    template <class List> __device__ __forceinline__ void finish(List list) const {
        T *out = (T *)job.out.data + offset_in(job.out, 1, top) + left;
        list([&](int row, int column, const weighted_vec4<real> &x) {
            if (row >= rows || column >= columns)
                return;
            if (plan.parts == 1)
                return store(out, row, column, x);
            real *kept = partial(blockIdx.y, row);
            *(vec4<real> *)(kept + 4 + column) = x.total;
            if (column == 0)
                *(vec4<real> *)kept = {x.softmax.largest, x.softmax.sum};
        });
        if (plan.parts == 1 || !is_last_block(&plan.tickets[serial], plan.parts))
            return;
        int vec4s = (columns + 3) / 4;
#pragma unroll 1
        for (int item = threadIdx.x; item < rows * vec4s; item += blockDim.x) {
            int row = item / vec4s, column = item % vec4s * 4;
            weighted_vec4<real> whole;
#pragma unroll(sizeof(real) == sizeof(float) ? 4 : 1)
            for (int part = 0; part < plan.parts; part++) {
                vec4<real> softmax = load_fresh_vec4(partial(part, row));
                whole.merge({load_fresh_vec4(partial(part, row) + 4 + column),
                             {softmax.at[0], softmax.at[1]}});
            }
            store(out, row, column, whole);
        }
    }
};
