/* The formulas that take or give complex numbers. A real or a bool result is in the real part. */
#pragma once

#include "ops/compute/portable/element.h"
#include "ops/compute/primitives/formulas.h"

TSVM_PORTABLE tsvm_c128 tsvm_c128_real(double x) {
    return tsvm_c128_of(x, 0);
}
TSVM_PORTABLE tsvm_c128 tsvm_c128_add(tsvm_c128 a, tsvm_c128 b) {
    return tsvm_c128_of(a.re + b.re, a.im + b.im);
}
TSVM_PORTABLE tsvm_c128 tsvm_c128_sub(tsvm_c128 a, tsvm_c128 b) {
    return tsvm_c128_of(a.re - b.re, a.im - b.im);
}
TSVM_PORTABLE tsvm_c128 tsvm_c128_mul(tsvm_c128 a, tsvm_c128 b) {
    return tsvm_c128_of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}
TSVM_PORTABLE tsvm_c128 tsvm_c128_scale(tsvm_c128 a, double factor) {
    return tsvm_c128_of(a.re * factor, a.im * factor);
}
TSVM_PORTABLE bool tsvm_c128_is_zero(tsvm_c128 a) {
    return a.re == 0 && a.im == 0;
}
TSVM_PORTABLE bool tsvm_c128_is_nan(tsvm_c128 a) {
    return isnan(a.re) || isnan(a.im);
}
TSVM_PORTABLE bool tsvm_c128_equal(tsvm_c128 a, tsvm_c128 b) {
    return a.re == b.re && a.im == b.im;
}

/* hypot is slow, and needed only where the squares leave the range. */
TSVM_PORTABLE double tsvm_c128_abs(tsvm_c128 a) {
    double squares = a.re * a.re + a.im * a.im;
    return squares > 1e-290 && squares < 1e290 ? sqrt(squares) : hypot(a.re, a.im);
}

/* Smith's method, which squares nothing. */
TSVM_PORTABLE tsvm_c128 tsvm_c128_div(tsvm_c128 a, tsvm_c128 b) {
    if (b.im == 0)
        return tsvm_c128_of(a.re / b.re, a.im / b.re);
    if (fabs(b.re) < fabs(b.im)) {
        a = tsvm_c128_of(a.im, -a.re);
        b = tsvm_c128_of(b.im, -b.re);
    }
    double ratio = b.im / b.re, divisor = b.re + b.im * ratio;
    return tsvm_c128_of((a.re + a.im * ratio) / divisor, (a.im - a.re * ratio) / divisor);
}

TSVM_PORTABLE tsvm_c128 tsvm_c128_polar(double size, double angle) {
    return tsvm_c128_of(size * cos(angle), angle == 0 ? 0 : size * sin(angle));
}
TSVM_PORTABLE tsvm_c128 tsvm_c128_exp(tsvm_c128 a) {
    return tsvm_c128_polar(exp(a.re), a.im);
}
TSVM_PORTABLE tsvm_c128 tsvm_c128_log(tsvm_c128 a) {
    return tsvm_c128_of(log(tsvm_c128_abs(a)), atan2(a.im, a.re));
}
TSVM_PORTABLE tsvm_c128 tsvm_c128_pow(tsvm_c128 a, tsvm_c128 b) {
    if (tsvm_c128_is_zero(b) || (tsvm_c128_is_zero(a) && b.re > 0))
        return tsvm_c128_real(tsvm_c128_is_zero(b));
    return tsvm_c128_exp(tsvm_c128_mul(tsvm_c128_log(a), b));
}

TSVM_PORTABLE tsvm_c128 tsvm_c128_sqrt(tsvm_c128 a) {
    double larger = sqrt(tsvm_c128_abs(a) / 2 + fabs(a.re) / 2);
    double smaller = larger == 0 ? 0 : fabs(a.im) / (2 * larger);
    return a.re >= 0 ? tsvm_c128_of(larger, copysign(smaller, a.im))
                     : tsvm_c128_of(smaller, copysign(larger, a.im));
}

TSVM_PORTABLE tsvm_c128 tsvm_c128_tanh(tsvm_c128 a) {
    double real_part = tanh(a.re), slope = tan(a.im);
    return tsvm_c128_div(tsvm_c128_of(real_part, slope), tsvm_c128_of(1, real_part * slope));
}

TSVM_PORTABLE tsvm_c128 tsvm_c128_swap(tsvm_c128 a) {
    return tsvm_c128_of(a.im, a.re);
}
TSVM_PORTABLE tsvm_c128 tsvm_c128_sin(tsvm_c128 a) {
    return tsvm_c128_of(sin(a.re) * cosh(a.im), cos(a.re) * sinh(a.im));
}
TSVM_PORTABLE tsvm_c128 tsvm_c128_log1p(tsvm_c128 a) {
    if (tsvm_c128_abs(a) < 0.5)
        return tsvm_c128_of(log1p(a.re * (2 + a.re) + a.im * a.im) / 2, atan2(a.im, 1 + a.re));
    return tsvm_c128_log(tsvm_c128_of(1 + a.re, a.im));
}
TSVM_PORTABLE tsvm_c128 tsvm_c128_logistic(tsvm_c128 a) {
    tsvm_c128 one = tsvm_c128_real(1), power = tsvm_c128_exp(tsvm_c128_scale(a, a.re < 0 ? 1 : -1));
    return tsvm_c128_div(a.re < 0 ? power : one, tsvm_c128_add(one, power));
}
TSVM_PORTABLE tsvm_c128 tsvm_c128_log_add_exp(tsvm_c128 a, tsvm_c128 b) {
    tsvm_c128 larger = a.re < b.re ? b : a, smaller = a.re < b.re ? a : b;
    if (smaller.re == -INFINITY)
        return larger;
    return tsvm_c128_add(larger, tsvm_c128_log1p(tsvm_c128_exp(tsvm_c128_sub(smaller, larger))));
}

/* The inverse functions, from the square roots of 1 - z and 1 + z as Kahan has them. The sign of a
 * zero chooses the side of a branch cut. */
TSVM_PORTABLE tsvm_c128 tsvm_c128_inverse(tsvm_formula formula, tsvm_c128 a) {
    bool turned = formula == TSVM_MAP_ASINH || formula == TSVM_MAP_ATAN;
    a = turned ? tsvm_c128_swap(a) : a;
    tsvm_c128 below = tsvm_c128_sqrt(tsvm_c128_of(1 - a.re, -a.im)),
              above = tsvm_c128_sqrt(tsvm_c128_of(1 + a.re, a.im));
    double height = asinh(below.re * above.im - below.im * above.re);
    if (formula == TSVM_MAP_ASIN || formula == TSVM_MAP_ASINH) {
        a = tsvm_c128_of(atan2(a.re, below.re * above.re - below.im * above.im), height);
    } else if (formula == TSVM_MAP_ACOS || formula == TSVM_MAP_ACOSH) {
        double angle = 2 * atan2(below.re, above.re);
        a = formula == TSVM_MAP_ACOS ? tsvm_c128_of(angle, -height)
                                     : tsvm_c128_of(fabs(height), copysign(angle, a.im));
    } else {
        a = tsvm_c128_scale(
            tsvm_c128_sub(tsvm_c128_log1p(a), tsvm_c128_log1p(tsvm_c128_scale(a, -1))), 0.5);
    }
    return turned ? tsvm_c128_swap(a) : a;
}

TSVM_PORTABLE bool tsvm_c128_is_close(tsvm_c128 a, tsvm_c128 b, double relative, double absolute) {
    double distance = tsvm_c128_abs(tsvm_c128_sub(a, b));
    return tsvm_c128_equal(a, b) ||
           (isfinite(distance) && distance <= absolute + relative * tsvm_c128_abs(b));
}

TSVM_PORTABLE bool tsvm_c128_test(tsvm_formula formula, tsvm_c128 a, tsvm_c128 b, double c,
                                  double d) {
    switch (formula) {
    case TSVM_MAP_EQ:
        return tsvm_c128_equal(a, b);
    case TSVM_MAP_NE:
        return !tsvm_c128_equal(a, b);
    case TSVM_MAP_LOGICAL_NOT:
        return tsvm_c128_is_zero(a);
    case TSVM_MAP_LOGICAL_AND:
        return !tsvm_c128_is_zero(a) && !tsvm_c128_is_zero(b);
    case TSVM_MAP_LOGICAL_OR:
        return !tsvm_c128_is_zero(a) || !tsvm_c128_is_zero(b);
    case TSVM_MAP_LOGICAL_XOR:
        return tsvm_c128_is_zero(a) != tsvm_c128_is_zero(b);
    case TSVM_MAP_ISNAN:
        return tsvm_c128_is_nan(a);
    case TSVM_MAP_ISINF:
        return isinf(a.re) || isinf(a.im);
    case TSVM_MAP_ISFINITE:
        return isfinite(a.re) && isfinite(a.im);
    case TSVM_MAP_ISREAL:
        return a.im == 0;
    case TSVM_MAP_ISCLOSE:
        return tsvm_c128_is_close(a, b, c, d);
    default:
        return tsvm_c128_is_close(a, b, c, d) || (tsvm_c128_is_nan(a) && tsvm_c128_is_nan(b));
    }
}

TSVM_PORTABLE tsvm_c128 tsvm_c128_function(tsvm_formula formula, tsvm_c128 a) {
    switch (formula) {
    case TSVM_MAP_SQRT:
        return tsvm_c128_sqrt(a);
    case TSVM_MAP_RSQRT:
        return tsvm_c128_div(tsvm_c128_real(1), tsvm_c128_sqrt(a));
    case TSVM_MAP_EXP:
        return tsvm_c128_exp(a);
    case TSVM_MAP_EXP2:
        return tsvm_c128_exp(tsvm_c128_scale(a, M_LN2));
    case TSVM_MAP_EXPM1:
        return tsvm_c128_of(expm1(a.re) * cos(a.im) - 2 * sin(a.im / 2) * sin(a.im / 2),
                            tsvm_c128_exp(a).im);
    case TSVM_MAP_LOG:
        return tsvm_c128_log(a);
    case TSVM_MAP_LOG2:
        return tsvm_c128_scale(tsvm_c128_log(a), M_LOG2E);
    case TSVM_MAP_LOG10:
        return tsvm_c128_scale(tsvm_c128_log(a), M_LOG10E);
    case TSVM_MAP_LOG1P:
        return tsvm_c128_log1p(a);
    case TSVM_MAP_SIN:
        return tsvm_c128_sin(a);
    case TSVM_MAP_SINC:
        a = tsvm_c128_scale(a, M_PI);
        return tsvm_c128_is_zero(a) ? tsvm_c128_real(1) : tsvm_c128_div(tsvm_c128_sin(a), a);
    case TSVM_MAP_SIGMOID:
    case TSVM_MAP_SILU:
        return tsvm_c128_mul(formula == TSVM_MAP_SILU ? a : tsvm_c128_real(1),
                             tsvm_c128_logistic(a));
    case TSVM_MAP_COS:
        return tsvm_c128_of(cos(a.re) * cosh(a.im), -sin(a.re) * sinh(a.im));
    case TSVM_MAP_TAN:
        return tsvm_c128_swap(tsvm_c128_tanh(tsvm_c128_swap(a)));
    case TSVM_MAP_SINH:
        return tsvm_c128_of(sinh(a.re) * cos(a.im), cosh(a.re) * sin(a.im));
    case TSVM_MAP_COSH:
        return tsvm_c128_of(cosh(a.re) * cos(a.im), sinh(a.re) * sin(a.im));
    case TSVM_MAP_TANH:
        return tsvm_c128_tanh(a);
    default:
        return tsvm_c128_inverse(formula, a);
    }
}

TSVM_PORTABLE tsvm_c128 tsvm_formula_c128(tsvm_formula formula, tsvm_c128 a, tsvm_c128 b,
                                          tsvm_c128 c, tsvm_c128 d) {
    switch (formula) {
    case TSVM_MAP_IDENTITY:
        return a;
    case TSVM_MAP_ADD:
        return tsvm_c128_add(a, b);
    case TSVM_MAP_ADD_SCALED:
        return tsvm_c128_add(a, tsvm_c128_mul(c, b));
    case TSVM_MAP_SUB:
        return tsvm_c128_sub(a, b);
    case TSVM_MAP_SUB_SCALED:
        return tsvm_c128_sub(a, tsvm_c128_mul(c, b));
    case TSVM_MAP_MUL:
        return tsvm_c128_mul(a, b);
    case TSVM_MAP_DIV:
        return tsvm_c128_div(a, b);
    case TSVM_MAP_POW:
        return tsvm_c128_pow(a, b);
    case TSVM_MAP_SQUARE:
        return tsvm_c128_mul(a, a);
    case TSVM_MAP_NEG:
        return tsvm_c128_scale(a, -1);
    case TSVM_MAP_ABS:
        return tsvm_c128_real(tsvm_c128_abs(a));
    case TSVM_MAP_SGN:
        return tsvm_c128_is_zero(a) ? a : tsvm_c128_scale(a, 1 / tsvm_c128_abs(a));
    case TSVM_MAP_RECIPROCAL:
        return tsvm_c128_div(tsvm_c128_real(1), a);
    case TSVM_MAP_ADDCMUL:
        return tsvm_c128_add(a, tsvm_c128_mul(tsvm_c128_mul(d, b), c));
    case TSVM_MAP_ADDCDIV:
        return tsvm_c128_add(a, tsvm_c128_div(tsvm_c128_mul(d, b), c));
    case TSVM_MAP_LERP:
        return tsvm_c128_add(a, tsvm_c128_mul(c, tsvm_c128_sub(b, a)));
    case TSVM_MAP_LDEXP:
        return tsvm_c128_mul(a, tsvm_c128_exp(tsvm_c128_scale(b, M_LN2)));
    case TSVM_MAP_LOGADDEXP:
        return tsvm_c128_log_add_exp(a, b);
    case TSVM_MAP_WHERE:
        return tsvm_c128_is_zero(a) ? c : b;
    case TSVM_MAP_CONJ:
        return tsvm_c128_of(a.re, -a.im);
    case TSVM_MAP_ANGLE:
        return tsvm_c128_real(atan2(a.im, a.re));
    case TSVM_MAP_COMPLEX:
        return tsvm_c128_of(a.re, b.re);
    case TSVM_MAP_POLAR:
        return tsvm_c128_polar(a.re, b.re);
    default:
        if (formula >= TSVM_MAP_EQ && formula <= TSVM_MAP_ISCLOSE_OR_NAN)
            return tsvm_c128_real(tsvm_c128_test(formula, a, b, c.re, d.re));
        return tsvm_c128_function(formula, a);
    }
}
