/* The vector forms of formulas against their scalar ones, and against the C library's long doubles.
 */
#include <float.h>

#include "ops/compute/portable/formulas.h"
#include "ops/tensor/map.h"
#include "tests/ops/elementwise/strided_cases.h"

static const double edges[] = {0,         -0.0, 1,      -1,    0.5,   -0.5, 2.5,
                               -1.5,      3,    1e-6f,  -7.25, 30.25, -110, INFINITY,
                               -INFINITY, NAN,  9000.5, 8,     63};
enum { KINDS = TSVM_COUNT_OF(edges), PAIRS = KINDS * KINDS };

/* Each operand runs through the edge cases at its own pace. */
static double edge_of(int operand, int64_t i) {
    return edges[(operand == 0 ? i : i / KINDS + (operand - 1) * i) % KINDS];
}

static tsvm_tensor *edge_operand(strided_case *c, tsvm_dtype dtype, int k, bool is_parameter) {
    tsvm_tensor *x;
    must(tsvm_empty(&c->call, dtype, 1, (int64_t[]){PAIRS}, &x));
    for (int64_t i = 0; i < PAIRS; i++) {
        double value = is_parameter ? 0.5 + k : edge_of(k, i);
        if (tsvm_dtype_is_complex(dtype))
            tsvm_store_c128(dtype, tsvm_data(x), i, tsvm_c128_of(value, edge_of(k + 1, i)));
        else if (tsvm_dtype_is_whole(dtype) && !isfinite(value))
            tsvm_store_i64(dtype, tsvm_data(x), i, value > 0 ? INT64_MAX : -0x7f7f7f80);
        else
            tsvm_store_f64(dtype, tsvm_data(x), i, value);
    }
    return x;
}

static tsvm_tensor *apply_to_edges(strided_case *c, tsvm_dtype dtype, const void **data) {
    tsvm_formula_facts facts = tsvm_formulas[c->seed];
    tsvm_value operands[TSVM_MAX_OPERANDS];
    for (int k = 0; k < TSVM_MAX_OPERANDS; k++) {
        operands[k] = tsvm_of_tensor(edge_operand(c, dtype, k, k >= facts.inputs));
        data[k] = tsvm_data(operands[k].tensor);
    }
    tsvm_tensor *out;
    must(tsvm_elementwise(&c->call, c->seed, operands, facts.inputs + facts.parameters, &out));
    return out;
}

/* The seed is the formula. */
static void check_reals(strided_case *c) {
    unsigned rules = tsvm_formulas[c->seed].rules;
    if (!(rules & TSVM_RULE_FLOATS) || rules & TSVM_RULE_GIVES_COMPLEX ||
        c->seed == TSVM_MAP_POLYNOMIAL)
        return;
    const float *f[TSVM_MAX_OPERANDS];
    const double *d[TSVM_MAX_OPERANDS];
    const tsvm_tensor *singles = apply_to_edges(c, TSVM_FLOAT32, (const void **)f);
    const tsvm_tensor *doubles = apply_to_edges(c, TSVM_FLOAT64, (const void **)d);
    for (int64_t i = 0; i < PAIRS; i++) {
        expect_near(c, element_within(singles, singles, i),
                    tsvm_formula_f32(c->seed, f[0][i], f[1][i], f[2][i], f[3][i]), 4e-6);
        expect_near(c, element_within(doubles, doubles, i),
                    tsvm_formula_f64(c->seed, d[0][i], d[1][i], d[2][i], d[3][i]), 2e-14);
    }
}

Test(vector_formulas, of_reals_agree_with_the_table) {
    for_strided_cases(TSVM_FORMULA_COUNT, check_reals);
}

static void check_integers(strided_case *c) {
    static const tsvm_dtype dtypes[] = {TSVM_BOOL8, TSVM_UINT8, TSVM_INT8,
                                        TSVM_INT16, TSVM_INT32, TSVM_INT64};
    unsigned rules = tsvm_formulas[c->seed].rules;
    for (size_t kind = 0; kind < TSVM_COUNT_OF(dtypes); kind++) {
        tsvm_dtype dtype = dtypes[kind];
        if (!(rules >> tsvm_dtype_category(dtype) & 1) || rules & TSVM_RULE_DIVIDES ||
            (dtype == TSVM_BOOL8 && c->seed == TSVM_MAP_BITWISE_NOT))
            continue;
        const void *x[TSVM_MAX_OPERANDS];
        const tsvm_tensor *out = apply_to_edges(c, dtype, x);
        for (int64_t i = 0; i < PAIRS; i++) {
            int64_t at[TSVM_MAX_OPERANDS];
            tsvm_constant wanted;
            for (int k = 0; k < TSVM_MAX_OPERANDS; k++)
                at[k] = tsvm_load_i64(dtype, x[k], i);
            tsvm_store_i64(out->dtype, &wanted, 0,
                           tsvm_formula_i64(c->seed, at[0], at[1], at[2], at[3]));
            if (tsvm_load_i64(out->dtype, tsvm_data(out), i) !=
                tsvm_load_i64(out->dtype, &wanted, 0))
                cr_assert_fail("formula %d of %s, at %" PRId64 " and %" PRId64, c->seed,
                               tsvm_dtype_name(dtype), at[0], at[1]);
        }
    }
}

Test(vector_formulas, of_integers_agree_with_the_table) {
    for_strided_cases(TSVM_FORMULA_COUNT, check_integers);
}

static void check_halves(strided_case *c) {
    static const tsvm_formula formulas[] = {TSVM_MAP_ADD, TSVM_MAP_SUB, TSVM_MAP_MUL, TSVM_MAP_DIV};
    strided_case of_formula = *c;
    tsvm_formula formula = of_formula.seed = formulas[c->seed / 2];
    tsvm_dtype dtype = c->seed % 2 ? TSVM_FLOAT16 : TSVM_BFLOAT16;
    const void *x[TSVM_MAX_OPERANDS];
    const tsvm_tensor *out = apply_to_edges(&of_formula, dtype, x);
    for (int64_t i = 0; i < PAIRS; i++) {
        float wanted = tsvm_formula_f32(formula, tsvm_load_f32(dtype, x[0], i),
                                        tsvm_load_f32(dtype, x[1], i), 0, 0);
        expect_near(c, element_within(out, out, i), rounded_to(dtype, wanted), 0);
    }
}

Test(vector_formulas, of_half_types_round_once) {
    for_strided_cases(8, check_halves);
}

static void check_complex(strided_case *c) {
    static const tsvm_formula formulas[] = {TSVM_MAP_ADD,     TSVM_MAP_SUB,    TSVM_MAP_NEG,
                                            TSVM_MAP_MUL,     TSVM_MAP_SQUARE, TSVM_MAP_CONJ,
                                            TSVM_MAP_ABS,     TSVM_MAP_ANGLE,  TSVM_MAP_EXP,
                                            TSVM_MAP_COMPLEX, TSVM_MAP_POLAR};
    bool is_wide = c->seed % 2;
    strided_case of_formula = *c;
    tsvm_formula formula = of_formula.seed = formulas[c->seed / 2];
    tsvm_dtype dtype = is_wide ? TSVM_COMPLEX128 : TSVM_COMPLEX64;
    if (tsvm_formulas[formula].rules & TSVM_RULE_GIVES_COMPLEX)
        dtype = tsvm_dtype_to_real(dtype);
    const void *x[TSVM_MAX_OPERANDS];
    const tsvm_tensor *out = apply_to_edges(&of_formula, dtype, x);
    for (int64_t i = 0; i < PAIRS; i++) {
        tsvm_c128 a = tsvm_load_c128(dtype, x[0], i), b = tsvm_load_c128(dtype, x[1], i);
        tsvm_c128 got = tsvm_load_c128(out->dtype, tsvm_data(out), i);
        tsvm_constant wanted;
        tsvm_store_c128(out->dtype, &wanted, 0, tsvm_formula_c128(formula, a, b, a, a));
        expect_near(c, got.re, tsvm_load_c128(out->dtype, &wanted, 0).re, is_wide ? 1e-14 : 4e-6);
        expect_near(c, got.im, tsvm_load_c128(out->dtype, &wanted, 0).im, is_wide ? 1e-14 : 4e-6);
    }
}

Test(vector_formulas, of_complex_numbers_agree_with_the_table) {
    for_strided_cases(22, check_complex);
}

static long double logistic(long double x) {
    return 1 / (1 + expl(-x));
}

static long double log_logistic(long double x) {
    return x < 0 ? x - log1pl(expl(x)) : 0 - log1pl(expl(-x));
}

static const struct {
    tsvm_formula formula;
    long double (*of_one)(long double), (*of_two)(long double, long double);
    double ulps[2]; /* in float32 and in float64 */
} bounds[] = {
    {TSVM_MAP_EXP, expl, NULL, {1.5, 1.5}},     {TSVM_MAP_EXP2, exp2l, NULL, {1.5, 1.5}},
    {TSVM_MAP_EXPM1, expm1l, NULL, {2, 2}},     {TSVM_MAP_LOG, logl, NULL, {1.5, 1.5}},
    {TSVM_MAP_LOG1P, log1pl, NULL, {3, 3}},     {TSVM_MAP_LOG2, log2l, NULL, {4, 4}},
    {TSVM_MAP_SIN, sinl, NULL, {3, 3}},         {TSVM_MAP_COS, cosl, NULL, {3, 3}},
    {TSVM_MAP_TAN, tanl, NULL, {4, 4}},         {TSVM_MAP_ASIN, asinl, NULL, {4, 4}},
    {TSVM_MAP_ACOS, acosl, NULL, {4, 4}},       {TSVM_MAP_ATAN, atanl, NULL, {3, 3}},
    {TSVM_MAP_ATAN2, NULL, atan2l, {3, 3}},     {TSVM_MAP_SINH, sinhl, NULL, {3, 3}},
    {TSVM_MAP_COSH, coshl, NULL, {3, 3}},       {TSVM_MAP_TANH, tanhl, NULL, {3, 3}},
    {TSVM_MAP_ASINH, asinhl, NULL, {4, 4}},     {TSVM_MAP_ACOSH, acoshl, NULL, {4, 4}},
    {TSVM_MAP_ATANH, atanhl, NULL, {4, 4}},     {TSVM_MAP_ERF, erfl, NULL, {2, 2}},
    {TSVM_MAP_ERFC, erfcl, NULL, {6, 6}},       {TSVM_MAP_HYPOT, NULL, hypotl, {1.5, 1.5}},
    {TSVM_MAP_FMOD, NULL, fmodl, {0, 0}},       {TSVM_MAP_POW, NULL, powl, {1, 12}},
    {TSVM_MAP_SIGMOID, logistic, NULL, {4, 4}}, {TSVM_MAP_LOG_SIGMOID, log_logistic, NULL, {4, 4}},
};

/* Any bit pattern; numbers of every moderate size; and whole numbers. */
static double pick_argument(strided_case *c, tsvm_dtype dtype) {
    uint64_t bits = tsvm_random_bits(c->seed, c->drawn++);
    tsvm_constant number = {.i64 = (int64_t)bits};
    switch (pick(c, 0, 3)) {
    case 0:
        return tsvm_load_f64(dtype, &number, 0);
    case 1:
        return (double)pick(c, -20, 20);
    default:
        return rounded_to(dtype, ldexp((double)number.i64, (int)pick(c, -68, -53)));
    }
}

static double ulps_from(double got, long double exact, tsvm_dtype dtype) {
    double rounded = dtype == TSVM_FLOAT32 ? (float)exact : (double)exact;
    if (isnan(rounded) || isnan(got))
        return isnan(rounded) && isnan(got) ? 0 : INFINITY;
    if (got == rounded)
        return !signbit(got) == !signbit(rounded) ? 0 : INFINITY;
    int exponent = ilogb(fmax(fabs(rounded), dtype == TSVM_FLOAT32 ? FLT_MIN : DBL_MIN));
    return isinf(rounded)
               ? INFINITY
               : (double)ldexpl(fabsl(got - exact), tsvm_dtype_digits(dtype) - 1 - exponent);
}

static void check_bound(strided_case *c) {
    enum { SAMPLES = 1 << 14 };
    __auto_type bound = &bounds[c->seed / 2];
    tsvm_dtype dtype = c->seed % 2 ? TSVM_FLOAT64 : TSVM_FLOAT32;
    tsvm_tensor *x[2], *out;
    for (int k = 0; k < 2; k++) {
        must(tsvm_empty(&c->call, dtype, 1, (int64_t[]){SAMPLES}, &x[k]));
        for (int64_t i = 0; i < SAMPLES; i++)
            tsvm_store_f64(dtype, tsvm_data(x[k]), i,
                           i < PAIRS ? edge_of(k, i) : pick_argument(c, dtype));
    }
    must(bound->of_one ? tsvm_unary(&c->call, bound->formula, x[0], &out)
                       : tsvm_binary(&c->call, bound->formula, x[0], x[1], &out));
    for (int64_t i = 0; i < SAMPLES; i++) {
        double a = element_within(x[0], out, i), b = element_within(x[1], out, i);
        double got = element_within(out, out, i);
        long double exact = bound->of_one ? bound->of_one(a) : bound->of_two(a, b);
        bool may_vanish = (bound->of_one == logistic || bound->of_one == log_logistic) &&
                          fabsl(exact) < (c->seed % 2 ? 1e-306 : 1e-36);
        double ulps = may_vanish ? 0 : ulps_from(got, exact, dtype);
        if (ulps > bound->ulps[c->seed % 2]) {
            cr_expect_fail("seed %d, %s: %.17g and %.17g give %.17g, off by %.2f ULP", c->seed,
                           tsvm_isa_name(c->settings.isa), a, b, got, ulps);
            return;
        }
    }
}

Test(vector_formulas, keep_their_bounds_of_error) {
    for_strided_cases(2 * TSVM_COUNT_OF(bounds), check_bound);
}

static void check_inverse_erf(strided_case *c) {
    tsvm_dtype dtype = c->seed ? TSVM_FLOAT64 : TSVM_FLOAT32;
    tsvm_tensor *x, *out;
    must(tsvm_empty(&c->call, dtype, 1, (int64_t[]){1000}, &x));
    for (int i = 0; i < 1000; i++)
        tsvm_store_f64(dtype, tsvm_data(x), i, erf((i - 500) / 100.0));
    must(tsvm_unary(&c->call, TSVM_MAP_ERFINV, x, &out));
    for (int i = 0; i < 1000; i++)
        expect_near(c, element_within(out, out, i), tsvm_erfinv(element_within(x, x, i)),
                    c->seed ? 4e-15 : 6e-7);
    for (int i = 0; i < 1000; i++)
        tsvm_store_f64(dtype, tsvm_data(x), i, erfc((i - 300) / 100.0) / 2);
    must(tsvm_unary(&c->call, TSVM_MAP_NDTRI, x, &out));
    for (int i = 0; i < 1000; i++)
        expect_near(c, element_within(out, out, i),
                    tsvm_formula_f64(TSVM_MAP_NDTRI, element_within(x, x, i), 0, 0, 0),
                    c->seed ? 1e-14 : 6e-7);
}

Test(vector_formulas, invert_erf_into_its_tails) {
    for_strided_cases(2, check_inverse_erf);
}
