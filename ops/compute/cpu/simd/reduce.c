/* Reductions of float32 along rows and across them. */
#include "ops/compute/cpu/reduce.h"

#include "ops/compute/cpu/simd/vector.h"

enum { WAYS = 4 }; /* independent chains, which hide the latency of an addition */

VEC_INLINE vec nothing(tsvm_reduction kind) {
    return vec_splat(kind == TSVM_REDUCE_MAX ? -INFINITY : kind == TSVM_REDUCE_MIN ? INFINITY : 0);
}

VEC_INLINE vec merge(tsvm_reduction kind, vec a, vec b) {
    if (kind == TSVM_REDUCE_MAX)
        return vec_maximum(a, b);
    return kind == TSVM_REDUCE_MIN ? vec_minimum(a, b) : a + b;
}

VEC_INLINE vec term(tsvm_reduction kind, vec x, vec centre) {
    return kind == TSVM_REDUCE_SQUARES ? (x - centre) * (x - centre) : x;
}

VEC_INLINE float along_as(tsvm_reduction kind, const float *x, int64_t count, vec centre) {
    vec total[WAYS] = {nothing(kind), nothing(kind), nothing(kind), nothing(kind)};
    int64_t i = 0;
    for (; i + WAYS * VEC_LANES <= count; i += WAYS * VEC_LANES) {
        VEC_FOR (int w = 0; w < WAYS; w++) {
            total[w] = merge(kind, term(kind, vec_load(x + i + w * VEC_LANES), centre), total[w]);
        }
    }
    vec all = merge(kind, merge(kind, total[0], total[1]), merge(kind, total[2], total[3]));
    for (; i + VEC_LANES <= count; i += VEC_LANES)
        all = merge(kind, term(kind, vec_load(x + i), centre), all);
    if (i < count) {
        vec last = term(kind, vec_load_part(x + i, count - i), centre);
        all = merge(kind, vec_select(vec_first_lanes(count - i), last, nothing(kind)), all);
    }
    if (kind == TSVM_REDUCE_MAX)
        return vec_largest(all);
    return kind == TSVM_REDUCE_MIN ? vec_smallest(all) : vec_sum(all);
}

static float along(tsvm_reduction kind, const float *x, int64_t count, float centre) {
    switch (kind) {
    case TSVM_REDUCE_SUM:
        return along_as(TSVM_REDUCE_SUM, x, count, vec_zero());
    case TSVM_REDUCE_SQUARES:
        return along_as(TSVM_REDUCE_SQUARES, x, count, vec_splat(centre));
    case TSVM_REDUCE_MAX:
        return along_as(TSVM_REDUCE_MAX, x, count, vec_zero());
    default:
        return along_as(TSVM_REDUCE_MIN, x, count, vec_zero());
    }
}

/* Up to `ways` vectors of columns. With one way, the vector may be partial. */
VEC_INLINE void strip(tsvm_reduction kind, int ways, const float *x, int64_t row_stride,
                      int64_t rows, int64_t columns, const float *centres, float *results) {
    vec total[WAYS], centre[WAYS];
    VEC_FOR (int w = 0; w < ways; w++) {
        total[w] = nothing(kind);
        centre[w] = kind == TSVM_REDUCE_SQUARES ? vec_load(centres + w * VEC_LANES) : vec_zero();
    }
    for (int64_t row = 0; row < rows; row++) {
        VEC_FOR (int w = 0; w < ways; w++) {
            const float *from = x + row * row_stride + w * VEC_LANES;
            vec next = ways == 1 ? vec_load_up_to(from, columns) : vec_load(from);
            total[w] = merge(kind, term(kind, next, centre[w]), total[w]);
        }
    }
    VEC_FOR (int w = 0; w < ways; w++)
        vec_store(results + w * VEC_LANES, total[w]);
}

VEC_INLINE void across_as(tsvm_reduction kind, const float *x, int64_t row_stride, int64_t rows,
                          int64_t columns, const float *centres, float *results) {
    int64_t c = 0;
    for (; c + WAYS * VEC_LANES <= columns; c += WAYS * VEC_LANES)
        strip(kind, WAYS, x + c, row_stride, rows, columns - c, centres + c, results + c);
    for (; c < columns; c += VEC_LANES)
        strip(kind, 1, x + c, row_stride, rows, columns - c, centres + c, results + c);
}

static void across(tsvm_reduction kind, const float *x, int64_t row_stride, int64_t rows,
                   int64_t columns, const float *centres, float *results) {
    if (kind == TSVM_REDUCE_SUM)
        across_as(TSVM_REDUCE_SUM, x, row_stride, rows, columns, centres, results);
    else if (kind == TSVM_REDUCE_SQUARES)
        across_as(TSVM_REDUCE_SQUARES, x, row_stride, rows, columns, centres, results);
    else if (kind == TSVM_REDUCE_MAX)
        across_as(TSVM_REDUCE_MAX, x, row_stride, rows, columns, centres, results);
    else
        across_as(TSVM_REDUCE_MIN, x, row_stride, rows, columns, centres, results);
}

static int64_t find(const float *x, int64_t count, float wanted) {
    int64_t i = 0;
    for (; i + VEC_LANES <= count; i += VEC_LANES) {
        vec next = vec_load(x + i);
        if (vec_any((next == wanted) | vec_is_nan(next)))
            break;
    }
    while (i < count - 1 && x[i] != wanted && !isnan(x[i]))
        i++;
    return i;
}

static void find_across(const float *x, int64_t row_stride, int64_t rows, int64_t columns,
                        const float *wanted, int32_t *indices) {
    for (int64_t c = 0; c < columns; c += VEC_LANES) {
        ivec first = {0};
        for (int64_t row = rows - 1; row >= 0; row--) {
            vec next = vec_load_up_to(x + row * row_stride + c, columns - c);
            ivec found = (next == vec_load(wanted + c)) | vec_is_nan(next);
            first = (found & (int32_t)row) | (~found & first);
        }
        memcpy(indices + c, &first, sizeof first);
    }
}

const tsvm_reduce_kernels TSVM_SIMD(tsvm_reduce_kernels_for) = {along, across, find, find_across};
