/* Sums, softmax and transposition over runs of floats, for the files of ops/compute/cpu/simd/. */
#pragma once

#include "ops/compute/cpu/simd/vector_math.h"

/* Of x - centre, or of its squares. Long runs go in blocks, which keeps rounding errors small. */
VEC_INLINE double row_sum(const float *x, int64_t count, float centre, bool squared) {
    enum { CHAINS = 4, BLOCK = 4096 };
    double total = 0;
    for (; count > 0; count -= BLOCK, x += BLOCK) {
        int64_t i = 0, end = tsvm_min(count, BLOCK);
        vec sums[CHAINS] = {0};
        for (; i + CHAINS * VEC_LANES <= end; i += CHAINS * VEC_LANES) {
            VEC_FOR (int chain = 0; chain < CHAINS; chain++) {
                vec v = vec_load(x + i + chain * VEC_LANES) - centre;
                sums[chain] += squared ? v * v : v;
            }
        }
        for (; i < end; i += VEC_LANES) {
            vec v = vec_load_up_to(x + i, end - i) - centre;
            v = (vec)((ivec)v & vec_first_lanes(end - i));
            sums[0] += squared ? v * v : v;
        }
        total += vec_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
        if (count <= BLOCK)
            break;
    }
    return total;
}

/* A row ends with one vector that overlaps the others, which costs less than a masked one. It is
 * loaded first, so that a row can be changed in place. Only a short row is padded. */
VEC_INLINE vec row_load_last(const float *x, int64_t count, float padding) {
    if (count >= VEC_LANES)
        return vec_load(x + count - VEC_LANES);
    return vec_select(vec_first_lanes(count), vec_load_part(x, count), vec_splat(padding));
}

VEC_INLINE void row_store_last(float *out, int64_t count, vec last) {
    vec_store_up_to(out + tsvm_max(count - VEC_LANES, 0), last, count);
}

/* NaNs are passed over. */
VEC_INLINE float row_largest(const float *x, int64_t count) {
    vec even = vec_splat(-INFINITY), odd = vec_max(row_load_last(x, count, -INFINITY), even);
    int64_t i = 0;
    for (; i + 2 * VEC_LANES < count; i += 2 * VEC_LANES) {
        even = vec_max(vec_load(x + i), even);
        odd = vec_max(vec_load(x + i + VEC_LANES), odd);
    }
    if (i + VEC_LANES < count)
        even = vec_max(vec_load(x + i), even);
    return vec_largest(vec_max(even, odd));
}

/* A mask that `fills` hides even a NaN. */
VEC_INLINE vec masked_score(vec score, vec mask, bool fills) {
    return fills ? vec_select(mask == -INFINITY, mask, score + mask) : score + mask;
}

/* exp(x) for x <= 0. Its error grows with -x, where the terms of a softmax count least. */
VEC_INLINE vec softmax_term(vec x) {
    return vec_exp2_in_range(vec_max(vec_splat(-127), x * 1.44269504f));
}

/* The sum of exp(x - largest), whose terms go to `terms` unless that is NULL. It may be `x`. */
VEC_INLINE float row_exponentials(const float *x, int64_t count, float largest, float *terms) {
    vec last = softmax_term(row_load_last(x, count, -INFINITY) - largest), sum = vec_zero();
    int64_t i = 0;
    for (; i + VEC_LANES < count; i += VEC_LANES) {
        vec term = softmax_term(vec_load(x + i) - largest);
        sum += term;
        if (terms)
            vec_store(terms + i, term);
    }
    if (terms)
        row_store_last(terms, count, last);
    ivec counted = vec_first_lanes(i > 0 ? i + VEC_LANES - count : 0);
    return vec_sum(sum + (vec)((ivec)last & ~counted));
}

/* out = (x - centre) * scale + shift, where `out` may be `x`. */
VEC_INLINE void row_affine(const float *x, int64_t count, float centre, float scale, float shift,
                           float *out) {
    vec last = row_load_last(x, count, 0);
    for (int64_t i = 0; i + VEC_LANES < count; i += VEC_LANES)
        vec_store(out + i, (vec_load(x + i) - centre) * scale + shift);
    row_store_last(out, count, (last - centre) * scale + shift);
}

/* Loads `count` runs of `length` floats, each at most a vector, and transposes them. */
VEC_INLINE void vec_load_transposed(vec square[VEC_LANES], const float *from, int64_t stride,
                                    int64_t count, int64_t length) {
    if (count >= VEC_LANES && length >= VEC_LANES)
        VEC_FOR (int i = 0; i < VEC_LANES; i++)
            square[i] = vec_load(from + i * stride);
    else
        VEC_FOR (int i = 0; i < VEC_LANES; i++)
            square[i] = i < count ? vec_load_up_to(from + i * stride, length) : vec_zero();
    vec_transpose(square);
}
