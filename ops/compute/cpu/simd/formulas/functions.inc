/* The functions that float32 and float64 build alike from exp, log and a few of their own.
 *
 * The includer defines `real`, its vector `rvec` and its mask `rmask`; V(exp) as vec_exp or
 * dvec_exp; MATH(exp) as expf or exp; and PER_DTYPE to choose between two things. */

#define SPLAT(x) V(splat)((real)(x))
#define WHOLE_FROM PER_DTYPE(0x1p23f, 0x1p52) /* every number from here on is whole */
#define LARGEST_EXPONENT PER_DTYPE(88, 709)
#define SMALLEST_NORMAL PER_DTYPE(0x1p-126f, 0x1p-1022)
#define SAFE_TO_SQUARE PER_DTYPE(0x1p50f, 0x1p480)

/* Lanes that a vector function can't serve get the scalar one, and only those, so that no result
 * depends on its neighbours. */
__attribute__((cold)) VEC_SHARED rvec patch_lanes(rvec y, rmask lanes, rvec a, rvec b,
                                                  real (*of_one)(real),
                                                  real (*of_two)(real, real)) {
    for (size_t i = 0; i < sizeof y / sizeof y[0]; i++)
        if (lanes[i])
            y[i] = of_one ? of_one(a[i]) : of_two(a[i], b[i]);
    return y;
}
VEC_INLINE rvec unless(rmask lanes, real (*function)(real), rvec x, rvec y) {
    return V(any)(lanes) ? patch_lanes(y, lanes, x, x, function, NULL) : y;
}
VEC_INLINE rvec unless_two(rmask lanes, real (*function)(real, real), rvec a, rvec b, rvec y) {
    return V(any)(lanes) ? patch_lanes(y, lanes, a, b, NULL, function) : y;
}

/* 1 where the mask holds, and else 0. */
VEC_INLINE rvec truth(rmask mask) {
    return (rvec)(mask & (rmask)SPLAT(1));
}
VEC_INLINE rmask has_sign_bit(rvec x) {
    return (rmask)x < 0;
}

/* The first rounds ties to even. */
#if defined(TSVM_FOR_AVX512) || defined(TSVM_FOR_AVX2)
#ifdef TSVM_FOR_AVX512
#define ROUND PER_DTYPE(_mm512_roundscale_ps, _mm512_roundscale_pd)
#else
#define ROUND PER_DTYPE(_mm256_round_ps, _mm256_round_pd)
#endif
VEC_INLINE rvec rounded(rvec x) {
    return ROUND(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
VEC_INLINE rvec rounded_down(rvec x) {
    return ROUND(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}
#else
VEC_INLINE rvec rounded(rvec x) {
    rvec size = V(abs)(x);
    return V(select)(size < WHOLE_FROM, V(copy_sign)(size + WHOLE_FROM - WHOLE_FROM, x), x);
}
VEC_INLINE rvec rounded_down(rvec x) {
    rvec nearest = rounded(x);
    return nearest - truth(nearest > x);
}
#endif
VEC_INLINE rvec truncated(rvec x) {
    return V(copy_sign)(rounded_down(V(abs)(x)), x);
}

/* c - a b, rounded once. */
VEC_INLINE rvec less_product(rvec c, rvec a, rvec b) {
#if defined(TSVM_FOR_AVX512)
    return PER_DTYPE(_mm512_fnmadd_ps, _mm512_fnmadd_pd)(a, b, c);
#elif defined(TSVM_FOR_AVX2)
    return PER_DTYPE(_mm256_fnmadd_ps, _mm256_fnmadd_pd)(a, b, c);
#else
    for (size_t i = 0; i < sizeof c / sizeof c[0]; i++)
        c[i] = MATH(fma)(-a[i], b[i], c[i]);
    return c;
#endif
}

/* Exact, as fmod is. The rounded quotient is at most one too large. */
VEC_SHARED rvec left_over(rvec a, rvec b) {
    rvec size = V(abs)(a), divisor = V(abs)(b), quotient = rounded_down(size / divisor);
    quotient -= truth(less_product(size, quotient, divisor) < 0);
    return unless_two(~((quotient < WHOLE_FROM) & (divisor < (real)INFINITY)), MATH(fmod), a, b,
                      V(copy_sign)(less_product(size, quotient, divisor), a));
}
VEC_INLINE rmask wraps(rvec rest, rvec b) {
    return (rest != 0) & ((b < 0) ^ (rest < 0));
}
VEC_INLINE rvec python_remainder(rvec a, rvec b) {
    rvec rest = left_over(a, b);
    return V(select)(wraps(rest, b), rest + b, rest);
}
VEC_INLINE rvec floor_quotient(rvec a, rvec b) {
    rvec rest = left_over(a, b), quotient = (a - rest) / b - truth(wraps(rest, b));
    return V(select)(b == 0, a / b, V(copy_sign)(rounded(quotient), a / b));
}

VEC_SHARED rvec hypotenuse(rvec a, rvec b) {
    rvec y = V(sqrt)(a * a + b * b);
    rmask in_range = (y < SAFE_TO_SQUARE) & ((y > 1 / SAFE_TO_SQUARE) | ((a == 0) & (b == 0)));
    return unless_two(~in_range, MATH(hypot), a, b, y);
}

/* The quotient corrects for the rounding of 1 + x. */
VEC_SHARED rvec log_one_plus(rvec x) {
    rvec sum = 1 + x, logarithm = V(log)(sum);
    rvec corrected = V(select)(x < 2 * WHOLE_FROM, logarithm * (x / (sum - 1)), logarithm);
    return V(select)(sum == 1, x, corrected);
}

/* A result within 2 ULP of a whole number becomes it, so that powers of the base are exact. */
VEC_INLINE rvec log_in_base(rvec x, real log_of_e) {
    rvec y = V(log)(x) * log_of_e, whole = rounded(y);
    return V(select)(V(abs)(y - whole) <= V(abs)(whole) * (1 / WHOLE_FROM), whole, y);
}

VEC_INLINE rvec two_to_the(rvec x) {
    const real limit = PER_DTYPE(160, 1100), rounder = PER_DTYPE(VEC_ROUNDER, DVEC_ROUNDER);
    x = V(clamp)(x, -limit, limit);
    rvec n = x + rounder - rounder, half = n / 2 + rounder;
    return V(exp)((x - n) * (real)M_LN2) * V(power_of_two)(half) *
           V(power_of_two)(n - (half - rounder) + rounder);
}

/* log(1 + exp(-|x|)), where the argument's range allows a short way. float32 may give 0 for a
 * subnormal result. */
VEC_INLINE rvec soft_excess(rvec x) {
#if PER_DTYPE(1, 0)
    rvec e = vec_exp_in_range(vec_max(vec_splat(-88), -vec_abs(x)));
    return e + e * e *
                   VEC_POLYNOMIAL(e, -0.0044662116f, 0.0252240543f, -0.0667577251f, 0.115618454f,
                                  -0.158475657f, 0.198541062f, -0.249865262f, 0.333328419f,
                                  -0.49999997f);
#else
    rvec e = dvec_exp(-dvec_abs(x)), s = e / (2 + e), z = s * s;
    return e +
           s * (z * DVEC_POLYNOMIAL(z, 0.1617297376516487, 0.08796527026674059, 0.1200189752070377,
                                    0.13314057480122862, 0.15385575355515838, 0.18181789247591537,
                                    0.22222222721178223, 0.28571428567071666, 0.40000000000014724,
                                    0.6666666666666666) -
                e);
#endif
}

VEC_INLINE rvec log_add_exp(rvec a, rvec b) {
    rvec y = V(maximum)(a, b) + soft_excess(a - b);
    return V(select)((a == b) & (V(abs)(a) == (real)INFINITY), a, y);
}

VEC_INLINE rvec logit(rvec x, rvec margin) {
    rvec held = V(select)(x < margin, margin, V(select)(x > 1 - margin, 1 - margin, x));
    x = V(select)(margin >= 0, held, x);
    return V(log)(x / (1 - x));
}

/* tanh(log(1 + e)) is n / (n + 2), with n = e (e + 2). */
VEC_INLINE rvec mish(rvec x) {
    rvec e = V(exp)(V(min)(SPLAT(20), x)), n = e * (e + 2);
    return x * (n / (n + 2));
}

VEC_INLINE rvec hyperbolic_sine(rvec x) {
    rvec size = V(abs)(x), grown = V(expm1)(size);
    rvec y = V(select)(size < 1 / WHOLE_FROM, size, (grown + grown / (grown + 1)) / 2);
    return unless(size > LARGEST_EXPONENT, MATH(sinh), x, V(copy_sign)(y, x));
}
VEC_INLINE rvec hyperbolic_cosine(rvec x) {
    rvec e = V(exp)(V(abs)(x));
    return unless(V(abs)(x) > LARGEST_EXPONENT, MATH(cosh), x, (e + 1 / e) / 2);
}
VEC_INLINE rvec area_sine(rvec x) {
    rvec size = V(abs)(x), y = log_one_plus(size + x * x / (1 + V(sqrt)(1 + x * x)));
    return unless(size > SAFE_TO_SQUARE, MATH(asinh), x, V(copy_sign)(y, x));
}
VEC_INLINE rvec area_cosine(rvec x) {
    rvec past = x - 1, y = log_one_plus(past + V(sqrt)(past * (past + 2)));
    return unless((x < 1) | (x > SAFE_TO_SQUARE), MATH(acosh), x, y);
}
VEC_INLINE rvec area_tangent(rvec x) {
    rvec size = V(abs)(x);
    return V(copy_sign)(log_one_plus(2 * size / (1 - size)) / 2, x);
}

/* The sine and the cosine of x less the nearest multiple of pi / 2, and the low bits of that
 * multiple. They hold where `is_far` doesn't. */
typedef struct {
    rvec sine, cosine;
    rmask quadrant, is_far;
} reduced_angle;

VEC_INLINE reduced_angle reduce_angle(rvec x) {
    const real rounder = WHOLE_FROM + WHOLE_FROM / 2;
    rvec biased = x * (real)M_2_PI + rounder, n = biased - rounder;
    /* pi / 2 comes in parts, of which all but the last give exact products. */
#if PER_DTYPE(1, 0)
    rvec r = x - n * 0x1.92p0f - n * 0x1.fb4p-12f - n * 0x1.444p-24f - n * 0x1.68c234p-39f;
    rvec s = r * r;
    rvec sine = r + r * s * VEC_POLYNOMIAL(s, 1.f / 362880, -1.f / 5040, 1.f / 120, -1.f / 6);
    rvec cosine = VEC_POLYNOMIAL(s, 1.f / 40320, -1.f / 720, 1.f / 24, -1.f / 2, 1);
#else
    rvec r = x - n * 0x1.921fb544p0 - n * 0x1.0b4611a6p-34 - n * 0x1.3198a2e037073p-69, s = r * r;
    rvec sine = r + r * s *
                        DVEC_POLYNOMIAL(s, -7.586576588171073e-13, 1.6058529572267877e-10,
                                        -2.5052106219521895e-08, 2.755731921930192e-06,
                                        -0.00019841269841265017, 0.008333333333333331,
                                        -0.16666666666666666);
    rvec cosine = 1 + s * (s * DVEC_POLYNOMIAL(s, -1.1382456778061164e-11, 2.087614382799313e-09,
                                               -2.7557317260008837e-07, 2.480158729874307e-05,
                                               -0.0013888888888887382, 0.041666666666666664) -
                           0.5);
#endif
    return (reduced_angle){V(select)(x == 0, x, sine), cosine, (rmask)biased,
                           V(abs)(x) > PER_DTYPE(8192, 1e6)};
}

VEC_INLINE rvec in_quadrant(reduced_angle angle, rmask quadrant) {
    rvec y = V(select)((quadrant & 1) == 0, angle.sine, angle.cosine);
    return (rvec)((rmask)y ^ (quadrant & 2) << PER_DTYPE(30, 62));
}
VEC_INLINE rvec sine(rvec x) {
    reduced_angle angle = reduce_angle(x);
    return unless(angle.is_far, MATH(sin), x, in_quadrant(angle, angle.quadrant));
}
VEC_INLINE rvec cosine(rvec x) {
    reduced_angle angle = reduce_angle(x);
    return unless(angle.is_far, MATH(cos), x, in_quadrant(angle, angle.quadrant + 1));
}
VEC_INLINE rvec tangent(rvec x) {
    reduced_angle angle = reduce_angle(x);
    return unless(angle.is_far, MATH(tan), x,
                  in_quadrant(angle, angle.quadrant) / in_quadrant(angle, angle.quadrant + 1));
}

/* atan2. */
VEC_SHARED rvec direction(rvec y, rvec x) {
    rvec rise = V(abs)(y), run = V(abs)(x), low = V(min)(rise, run), high = V(max)(run, rise);
    rvec t = V(select)(low == high, truth(high != 0), low / high);
#if PER_DTYPE(1, 0)
    rvec angle = t + t * (t * t) *
                         VEC_POLYNOMIAL(t * t, -0.00238699732f, 0.0135077714f, -0.035871539f,
                                        0.0625016944f, -0.0865688043f, 0.110337641f, -0.142785687f,
                                        0.199997393f, -0.333333317f);
#else
    rmask is_steep = t > M_SQRT2 - 1;
    t = V(select)(is_steep, (t - 1) / (t + 1), t);
    rvec angle =
        t + t * (t * t) *
                DVEC_POLYNOMIAL(t * t, -0.019162068915902577, 0.03921955253255129,
                                -0.05085030492810941, 0.058580687568615106, -0.06664502215671447,
                                0.07692182535116648, -0.09090904549884611, 0.11111111014561013,
                                -0.14285714284657894, 0.1999999999999548, -1. / 3);
    angle = V(select)(is_steep, angle + M_PI_4, angle);
#endif
    angle = V(select)(rise > run, (real)M_PI_2 - angle, angle);
    angle = V(select)(has_sign_bit(x), (real)M_PI - angle, angle);
    return (rvec)((rmask)V(copy_sign)(angle, y) | V(is_nan)(x) | V(is_nan)(y));
}
/* The other side of a right triangle whose hypotenuse is 1. */
VEC_INLINE rvec other_leg(rvec x) {
    return V(sqrt)((1 - x) * (1 + x));
}

#define THINNEST_TAIL ((real)0x1p-24)

/* erfinv to the precision of float32, where `gap` is 1 - |x| and at least THINNEST_TAIL. It is a
 * function of -log(1 - x^2) near the centre, and of the root of that beyond. */
VEC_INLINE rvec rough_inverse_erf(rvec x, rvec gap) {
    rvec tail = -V(log)(gap * (2 - gap));
#define POLYNOMIAL PER_DTYPE(VEC_POLYNOMIAL, DVEC_POLYNOMIAL)
    rvec near = POLYNOMIAL(tail - (real)2.5, -8.93192597e-09f, 2.33359672e-08f, 4.68131348e-07f,
                           -3.46398527e-06f, -4.97241969e-06f, 0.000218349386f, -0.00125272639f,
                           -0.00417739288f, 0.246640279f, 1.50140936f);
    rvec far = POLYNOMIAL(V(sqrt)(tail) - 3, -0.000171212394f, 7.67749884e-05f, 0.00131370653f,
                          -0.0036477574f, 0.00575394959f, -0.00763017325f, 0.00943685145f,
                          1.00167466f, 2.83297697f);
#undef POLYNOMIAL
    return x * V(select)(tail < 5, near, far);
}
