/* Special functions that float32 and float64 both work out in float64. */
#pragma once

#include "ops/compute/cpu/simd/vector_math_f64.h"

enum { GAMMA_SHIFT = 10 }; /* from where the asymptotic series have converged */

/* For x from 0 to 1e25. Its error is absolute near the root. */
VEC_SHARED dvec dvec_digamma(dvec x) {
    dvec slope = dvec_splat(1), product = x;
    VEC_FOR (int k = 1; k < GAMMA_SHIFT; k++) {
        slope = slope * (x + (double)k) + product;
        product *= x + (double)k;
    }
    dvec inverse = 1 / (x + GAMMA_SHIFT), z = inverse * inverse;
    dvec series = DVEC_POLYNOMIAL(z, 1. / 12, -691. / 32760, 1. / 132, -1. / 240, 1. / 252,
                                  -1. / 120, 1. / 12);
    return dvec_log(x + GAMMA_SHIFT) - (inverse / 2 + z * series) - slope / product;
}

/* For the same range, with an absolute error under 1e-13 near the roots. */
VEC_INLINE dvec dvec_log_gamma(dvec x) {
    dvec product = x, shifted = x + GAMMA_SHIFT, inverse = 1 / shifted;
    VEC_FOR (int k = 1; k < GAMMA_SHIFT; k++)
        product *= x + (double)k;
    dvec series = inverse * DVEC_POLYNOMIAL(inverse * inverse, 1. / 1188, -1. / 1680, 1. / 1260,
                                            -1. / 360, 1. / 12);
    dvec y = (shifted - 0.5) * dvec_log(shifted) - shifted + 0.9189385332046728 + series -
             dvec_log(product);
    return dvec_select((x == 1) | (x == 2), dvec_splat(0), y);
}
