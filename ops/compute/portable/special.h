/* The special functions that the C library lacks, in double precision. */
#pragma once

#include "vm/base/portable.h"

/* exp(x^2) erfc(x) */
TSVM_PORTABLE double tsvm_erfcx(double x) {
    if (x < 25)
        return exp(x * x) * erfc(x);
    double sum = 1, term = 1;
    for (int k = 1; k < 8; k++) {
        term *= (0.5 - k) / (x * x);
        sum += term;
    }
    return sum * M_2_SQRTPI / (2 * x);
}

/* Newton's method on log(erfc(x)), which is concave, from a start above the root. */
TSVM_PORTABLE double tsvm_erfcinv(double y) {
    double log_tail = log(y > 1 ? 2 - y : y), x = sqrt(-log_tail);
    for (int round = 0; round < 6 && isfinite(x); round++) {
        double scaled = tsvm_erfcx(x);
        x += (log(scaled) - x * x - log_tail) * scaled / M_2_SQRTPI;
    }
    return y > 1 ? -x : x;
}

TSVM_PORTABLE double tsvm_erfinv(double y) {
    double size = fabs(y), x = tsvm_erfcinv(1 - size);
    if (size < 0.5) /* regains the digits that 1 - size lost */
        x -= (erf(x) - size) * exp(x * x) / M_2_SQRTPI;
    return copysign(x, y);
}

TSVM_PORTABLE double tsvm_log_ndtr(double x) {
    double t = x * M_SQRT1_2;
    return x < -1 ? log(tsvm_erfcx(-t) / 2) - t * t : log1p(-erfc(t) / 2);
}

TSVM_PORTABLE double tsvm_log_gamma(double x) {
#ifdef __CUDACC__
    return lgamma(x);
#else
    int sign; /* plain lgamma writes it to a global */
    return lgamma_r(x, &sign);
#endif
}

/* The Bernoulli number B(2k), for k from 1 to 7. */
TSVM_PORTABLE double tsvm_bernoulli_number(int k) {
    const double even[] = {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6};
    return even[k - 1];
}

TSVM_PORTABLE double tsvm_digamma(double x) {
    if (x == 0)
        return copysign((double)INFINITY, -x);
    double sum = 0;
    if (x < 0) {
        if (x == trunc(x))
            return NAN;
        sum = -M_PI / tan(M_PI * (x - trunc(x)));
        x = 1 - x;
    }
    while (x < 10)
        sum -= 1 / x++;
    double power = 1;
    for (int k = 1; k <= 7; k++) {
        power /= x * x;
        sum -= tsvm_bernoulli_number(k) * power / (2 * k);
    }
    return sum + log(x) - 0.5 / x;
}

/* Hurwitz's zeta function, by Euler-Maclaurin summation. It takes a term for each unit that q is
 * below zero, so it gives up at a million. */
TSVM_PORTABLE double tsvm_zeta(double s, double q) {
    if (s == 1 || (s > 1 && q <= 0 && q == floor(q)))
        return INFINITY;
    if (s < 1 || (q <= 0 && s != floor(s)) || q < -1e6)
        return NAN;
    double sum = 0;
    for (int k = 0; k < 12 || q < 12; k++)
        sum += pow(q++, -s);
    double power = pow(q, -s), term = power * s / (2 * q);
    if (power == 0)
        return sum;
    sum += power * (q / (s - 1) + 0.5);
    for (int k = 1; k <= 7; k++) {
        sum += tsvm_bernoulli_number(k) * term;
        term *= (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * q * q);
    }
    return sum;
}

TSVM_PORTABLE double tsvm_polygamma(double n, double x) {
    if (n == 0)
        return tsvm_digamma(x);
    return (fmod(n, 2.0) == 1 ? 1 : -1) * tgamma(n + 1) * tsvm_zeta(n + 1, x);
}

/* Regularised: a series for the lower part, or Lentz's continued fraction for the upper. */
TSVM_PORTABLE double tsvm_incomplete_gamma(double a, double x, bool upper) {
    const int most_terms = 100000;
    if (!(a >= 0 && x >= 0) || (a == 0 && x == 0) || (isinf(a) && isinf(x)))
        return NAN;
    if (x == 0 || isinf(a))
        return upper;
    if (a == 0 || isinf(x))
        return !upper;
    double scale = exp(a * log(x) - x - tsvm_log_gamma(a));
    if (x < a + 1) {
        double term = 1 / a, sum = term;
        for (int k = 1; k < most_terms && term > sum * 1e-17; k++) {
            term *= x / (a + k);
            sum += term;
        }
        return upper ? 1 - scale * sum : scale * sum;
    }
    double b = x + 1 - a, c = 1e300, d = 1 / b, fraction = d, change = 0;
    for (int k = 1; k < most_terms && fabs(change - 1) > 1e-15; k++) {
        b += 2;
        d = 1 / (b + k * (a - k) * d);
        c = b + k * (a - k) / c;
        change = c * d;
        fraction *= change;
    }
    return upper ? scale * fraction : 1 - scale * fraction;
}

/* The modified Bessel function of the first kind and order 0 or 1, times exp(-|x|) if `scaled`. */
TSVM_PORTABLE double tsvm_bessel_i(int order, double x, bool scaled) {
    double size = fabs(x), term = 1, sum = 1;
    if (size < 30) {
        for (int k = 1; term > sum * 1e-17; k++) {
            term *= x * x / (4 * k * (k + order));
            sum += term;
        }
        sum *= (order ? size / 2 : 1) * (scaled ? exp(-size) : 1);
    } else {
        for (int k = 1; k < 16; k++) {
            term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size);
            sum += term;
        }
        sum *= (scaled ? 1 : exp(size)) / sqrt(2 * M_PI * size);
    }
    return order ? copysign(sum, x) : sum;
}

/* The second kind, times exp(x) if `scaled`: the trapezoid rule on the integral of
 * exp(-x cosh(t)) cosh(order t), where it converges geometrically. */
TSVM_PORTABLE double tsvm_bessel_k(double order, double x, bool scaled) {
    if (!(x > 0) || isinf(x))
        return x == 0 ? INFINITY : x > 0 ? 0 : NAN;
    double step = fmin(0.2, 0.5 / sqrt(x)), term = 1, sum = 0.5;
    for (int k = 1; term > sum * 1e-17; k++) {
        double half = sinh(k * step / 2);
        term = exp(-2 * x * half * half) * cosh(order * k * step);
        sum += term;
    }
    return sum * step * (scaled ? 1 : exp(-x));
}

/* Through K of order 1/3 on the right, the power series in the middle, and the asymptotic series on
 * the left. */
TSVM_PORTABLE double tsvm_airy_ai(double x) {
    double size = fabs(x), zeta = 2 * size * sqrt(size) / 3, sum = 0;
    if (x > 1)
        return sqrt(x / 3) / M_PI * tsvm_bessel_k(1. / 3, zeta, false);
    if (x > -7) {
        double even = 0.355028053887817239, odd = -0.258819403792806798 * x; /* Ai(0), Ai'(0) x */
        for (int k = 3; k < 120; k += 3) {
            sum += even + odd;
            even *= x * x * x / (k * (k - 1));
            odd *= x * x * x / (k * (k + 1));
        }
        return sum;
    }
    double term = 1;
    for (int k = 0; k < 20; k++) {
        sum += term * cos(zeta - M_PI_4 - k * M_PI_2);
        term *= (6. * k + 1) * (6 * k + 5) / (72 * (k + 1) * zeta);
    }
    return sum / sqrt(M_PI * sqrt(size));
}

typedef enum {
    TSVM_CHEBYSHEV_T,
    TSVM_CHEBYSHEV_U,
    TSVM_CHEBYSHEV_V,
    TSVM_CHEBYSHEV_W,
    TSVM_HERMITE_H,
    TSVM_HERMITE_HE,
    TSVM_LAGUERRE_L,
    TSVM_LEGENDRE_P,
    TSVM_SHIFTED, /* added to a family: of 2x - 1 */
} tsvm_polynomial_family;

/* By the three-term recurrence, which gives up at degree one million. */
TSVM_PORTABLE double tsvm_orthogonal_polynomial(int family, double degree, double x) {
    if (!(degree > -1 && degree <= 1e6))
        return degree > 0 ? NAN : 0;
    if (family >= TSVM_SHIFTED) {
        family -= TSVM_SHIFTED;
        x = 2 * x - 1;
    }
    /* Chebyshev's four kinds differ only in the polynomial of degree -1. */
    const double before_first[TSVM_SHIFTED] = {x, 0, 1, -1};
    double before = before_first[family], now = 1;
    for (int k = 0; k < (int)degree; k++) {
        double next = 2 * x * now - before;
        if (family == TSVM_HERMITE_H || family == TSVM_HERMITE_HE)
            next = (x * now - k * before) * (family == TSVM_HERMITE_H ? 2 : 1);
        else if (family == TSVM_LAGUERRE_L)
            next = ((2 * k + 1 - x) * now - k * before) / (k + 1);
        else if (family == TSVM_LEGENDRE_P)
            next = ((2 * k + 1) * x * now - k * before) / (k + 1);
        before = now;
        now = next;
    }
    return now;
}
