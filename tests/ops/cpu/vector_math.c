/* The vector functions against the C library's, over every range of float32. */
#include "ops/compute/cpu/simd/vector_math.h"

#include <criterion/criterion.h>
#include <float.h>

#include "ops/compute/cpu/product/activation.h"
#include "ops/compute/portable/activation.h"

enum { SPREAD = 1 << 16, COUNT = SPREAD + 19 };

/* Special values first, and then bit patterns that are evenly spread. */
static float sample(int i) {
    static const float special[COUNT - SPREAD] = {
        0,      -0.0f,  INFINITY, -INFINITY, NAN,     FLT_MAX, -FLT_MAX, FLT_MIN, 0x1p-149f, 1,
        -1.00f, 88.37f, 88.72f,   88.73f,    -87.33f, -103.9f, -104.0f,  3,       -3};
    return i < COUNT - SPREAD ? special[i] : tsvm_bits_float((uint32_t)i * 65537U + 0x5a5aU);
}

/* Errors up to `slack` count as none. */
static double ulps(float got, double want, double slack) {
    float rounded = (float)want;
    if (isnan(want) || isnan(got))
        return isnan(want) && isnan(got) ? 0 : INFINITY;
    if (got == rounded)
        return !signbit(got) == !signbit(rounded) ? 0 : INFINITY;
    if (isinf(rounded))
        return INFINITY;
    double unit = fmax(ldexp(1, ilogbf(fmaxf(fabsf(rounded), FLT_MIN)) - 23), 0x1p-149);
    return fmax(fabs(got - want) - slack, 0) / unit;
}

#define ULP_TEST(name, limit)                                                                      \
    Test(vector_math, name##_is_close_to_the_c_library) {                                          \
        for (int i = 0; i < COUNT; i++) {                                                          \
            float x = sample(i), got = vec_##name(vec_splat(x))[i % VEC_LANES];                    \
            if (ulps(got, name((double)x), 0) > (limit))                                           \
                cr_assert_fail("%.9g gives %.9g, not %.9g", x, got, name((double)x));              \
        }                                                                                          \
    }
ULP_TEST(exp, 1.5)
ULP_TEST(expm1, 2)
ULP_TEST(log, 1.5)
ULP_TEST(tanh, 3)
ULP_TEST(erf, 2)

static void check_activation(tsvm_isa isa, tsvm_activation activation) {
    static float values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = sample(i);
    TSVM_SIMD_FOR(isa, tsvm_activations)->apply(&activation, values, 1, 0, COUNT);
    bool is_gelu = activation.kind == TSVM_ACT_GELU || activation.kind == TSVM_ACT_GELU_TANH;
    for (int i = 0; i < COUNT; i++) {
        float x = sample(i), want = tsvm_activate(x, activation);
        /* The tails of the sigmoid may flush to zero, and GELU's has an absolute error. */
        double slack = is_gelu && isfinite(x) ? 2e-7 * fminf(fabsf(x), 8) + FLT_MIN : 1e-36;
        if (ulps(values[i], want, slack) > 4)
            cr_assert_fail("%s, kind %d: %.9g gives %.9g, not %.9g", tsvm_isa_name(isa),
                           activation.kind, x, values[i], want);
    }
}

Test(vector_math, activations_match_their_formulas) {
    for (int isa = 0; isa < TSVM_ISA_COUNT; isa++)
        for (int kind = 0;
             tsvm_isa_is_usable(tsvm_isas[isa].features) && kind <= TSVM_ACT_HARDSIGMOID; kind++)
            check_activation(tsvm_isas[isa].features, (tsvm_activation){kind, 0.25f, 6});
}

Test(vector_math, folds_let_any_nan_through) {
    vec counting = vec_from_ints(vec_lane_numbers());
    cr_expect_eq(vec_sum(counting), VEC_LANES * (VEC_LANES - 1) / 2.0f);
    cr_expect_eq(vec_largest(counting), VEC_LANES - 1);
    cr_expect_eq(vec_smallest(counting - 2), -2);
    for (int lane = 0; lane < VEC_LANES; lane++) {
        vec spoiled = vec_select(vec_lane_numbers() == lane, vec_splat(NAN), counting);
        cr_expect(isnan(vec_largest(spoiled)) && isnan(vec_smallest(spoiled)));
    }
}
