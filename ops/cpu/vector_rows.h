/* Sums and softmax over runs of floats, for the files of ops/cpu/simd/. */
#pragma once

#include "ops/cpu/vector_math.h"

/* Of x - centre, or of its squares. Long runs go in blocks, which keeps rounding errors small. */
VEC_INLINE double row_sum(const float *x, int64_t count, float centre, bool squared) {
    enum { CHAINS = 4, BLOCK = 4096 };
    double total = 0;
    for (; count > 0; count -= BLOCK, x += BLOCK) {
        int64_t i = 0, end = tsvm_min(count, BLOCK);
        vec sums[CHAINS] = {0};
        for (; i + CHAINS * VEC_LANES <= end; i += CHAINS * VEC_LANES) {
            VEC_FOR(int chain = 0; chain < CHAINS; chain++) {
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

/* The last floats of a row, fewer than a vector, and then -infinity. */
VEC_INLINE vec row_tail_or_lowest(const float *x, int64_t left) {
    return vec_select(vec_first_lanes(left), vec_load_part(x, left), vec_splat(-INFINITY));
}

/* NaNs are passed over. */
VEC_INLINE float row_largest(const float *x, int64_t count) {
    vec even = vec_splat(-INFINITY), odd = even;
    int64_t i = 0;
    for (; i + 2 * VEC_LANES <= count; i += 2 * VEC_LANES) {
        even = vec_max(vec_load(x + i), even);
        odd = vec_max(vec_load(x + i + VEC_LANES), odd);
    }
    if (i + VEC_LANES <= count) {
        even = vec_max(vec_load(x + i), even);
        i += VEC_LANES;
    }
    if (i < count)
        odd = vec_max(row_tail_or_lowest(x + i, count - i), odd);
    return vec_largest(vec_max(even, odd));
}

/* The sum of exp(x - largest), whose terms go to `terms` unless that is NULL. It may be `x`. */
VEC_INLINE float row_exponentials(const float *x, int64_t count, float largest, float *terms) {
    vec sum = vec_zero();
    int64_t i = 0;
    for (; i + VEC_LANES <= count; i += VEC_LANES) {
        vec term = vec_exp_quick(vec_load(x + i) - largest);
        sum += term;
        if (terms)
            vec_store(terms + i, term);
    }
    if (i < count) {
        vec term = vec_exp_quick(row_tail_or_lowest(x + i, count - i) - largest);
        sum += term;
        if (terms)
            vec_store_part(terms + i, term, count - i);
    }
    return vec_sum(sum);
}

/* out = (x - centre) * scale + shift, where `out` may be `x`. */
VEC_INLINE void row_affine(const float *x, int64_t count, float centre, float scale, float shift,
                           float *out) {
    int64_t i = 0;
    for (; i + VEC_LANES <= count; i += VEC_LANES)
        vec_store(out + i, (vec_load(x + i) - centre) * scale + shift);
    if (i < count)
        vec_store_part(out + i, (vec_load_part(x + i, count - i) - centre) * scale + shift,
                       count - i);
}
