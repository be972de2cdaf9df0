/* Distributions whose numbers each take as many draws as they need, and so are made in order on the
 * host: gamma, Dirichlet, Poisson and binomial. */
#include <float.h>

#include "ops/compute/portable/special.h"
#include "ops/tensor/map.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/twister.h"

/* Marsaglia and Tsang's method. */
static double draw_gamma(tsvm_twister *twister, double shape) {
    if (shape == 0)
        return 0;
    if (shape > 0 && shape < 1) {
        double boost = pow(1 - tsvm_twister_unit(twister), 1 / shape);
        return boost * draw_gamma(twister, shape + 1);
    }
    /* The third is in float32, as PyTorch has it. */
    double d = shape - 1.0F / 3, c = 1 / sqrt(9 * d);
    while (shape > 0) {
        double x = tsvm_twister_normal(twister), root = 1 + c * x, cube = root * root * root;
        if (root <= 0)
            continue;
        double unit = 1 - tsvm_twister_unit(twister);
        if (unit < 1 - 0.0331 * x * x * x * x || log(unit) < x * x / 2 + d * (1 - cube + log(cube)))
            return d * cube;
    }
    return NAN;
}

/* Hörmann's transformed rejection bends a uniform number into a hat over the distribution. */
typedef struct {
    double a, b, centre;
} hat;

typedef struct {
    double count;
    double height; /* uniform in [0, 1), under the hat */
    double from_edge, slope;
} candidate;

static candidate draw_under(tsvm_twister *twister, hat h) {
    double u = tsvm_twister_unit(twister) - 0.5, from_edge = 0.5 - fabs(u);
    return (candidate){floor((2 * h.a / from_edge + h.b) * u + h.centre),
                       tsvm_twister_unit(twister), from_edge, h.a / (from_edge * from_edge) + h.b};
}

enum { LEAST_MEAN_FOR_HAT = 10 };

static double draw_poisson(tsvm_twister *twister, double rate) {
    if (rate < LEAST_MEAN_FOR_HAT) {
        double count = 0, product = rate > 0 ? tsvm_twister_unit(twister) : 0;
        for (double limit = exp(-rate); product > limit; count++)
            product *= tsvm_twister_unit(twister);
        return count;
    }
    double b = 0.931 + 2.53 * sqrt(rate), area = 1.1239 + 1.1328 / (b - 3.4);
    for (hat h = {0.02483 * b - 0.059, b, rate + 0.43};;) {
        candidate c = draw_under(twister, h);
        if (c.from_edge >= 0.07 && c.height <= 0.9277 - 3.6224 / (b - 2))
            return c.count;
        if (c.count >= 0 && (c.from_edge >= 0.013 || c.height <= c.from_edge) &&
            log(c.height * area / c.slope) <=
                c.count * log(rate) - rate - tsvm_log_gamma(c.count + 1))
            return c.count;
    }
}

/* The logarithm of the chance of `count` successes, but for a constant. */
static double binomial_weight(double count, double trials, double odds) {
    return count * log(odds) - tsvm_log_gamma(count + 1) - tsvm_log_gamma(trials - count + 1);
}

static double draw_binomial(tsvm_twister *twister, double trials, double chance) {
    if (trials <= 0 || chance <= 0 || chance >= 1)
        return trials > 0 && chance >= 1 ? trials : 0;
    if (chance > 0.5)
        return trials - draw_binomial(twister, trials, 1 - chance);
    if (!isfinite(trials * chance))
        return NAN;
    if (trials * chance < LEAST_MEAN_FOR_HAT) {
        double count = -1;
        for (double used = 0; used <= trials; count++)
            used += ceil(log(tsvm_twister_unit(twister)) / log1p(-chance));
        return count;
    }
    double spread = sqrt(trials * chance * (1 - chance)), odds = chance / (1 - chance);
    double b = 1.15 + 2.53 * spread, area = (2.83 + 5.1 / b) * spread;
    double peak = binomial_weight(floor((trials + 1) * chance), trials, odds);
    for (hat h = {0.0248 * b + 0.01 * chance - 0.0873, b, trials * chance + 0.5};;) {
        candidate c = draw_under(twister, h);
        if (c.count >= 0 && c.count <= trials &&
            ((c.from_edge >= 0.07 && c.height <= 0.92 - 4.2 / b) ||
             log(c.height * area / c.slope) <= binomial_weight(c.count, trials, odds) - peak))
            return c.count;
    }
}

enum { GAMMA, DIRICHLET, POISSON, BINOMIAL };

/* Gives float64. */
static tsvm_status *draw_each(tsvm_op_call *call, tsvm_tensor **out) {
    tsvm_tensor *first = tsvm_arg_tensor(call, 0), *chances = NULL;
    tsvm_twister *twister;
    int kind = call->op->variant;
    TSVM_TRY(tsvm_expect_floating(first, "the parameters"));
    TSVM_TRY(tsvm_any_twister(call, &twister));
    TSVM_TRY(tsvm_empty(call, TSVM_FLOAT64, first->rank, first->size, out));
    TSVM_TRY(tsvm_copy_into(call, *out, first));
    if (kind == BINOMIAL) {
        TSVM_TRY(tsvm_expect_dtype(tsvm_arg_tensor(call, 1), "the probabilities", first->dtype));
        TSVM_TRY(tsvm_empty(call, TSVM_FLOAT64, first->rank, first->size, &chances));
        TSVM_TRY(tsvm_copy_into(call, chances, tsvm_arg_tensor(call, 1)));
    }
    double *x = tsvm_data(*out);
    for (int64_t i = 0, count = tsvm_numel(first); i < count; i++) {
        TSVM_TRY(i % 4096 ? NULL : tsvm_exec_poll(call->exec));
        if (kind == POISSON && !(x[i] >= 0))
            return tsvm_error(TSVM_ERR_VALUE, "expected rates of at least 0, but got %g", x[i]);
        x[i] = kind == POISSON ? draw_poisson(twister, x[i])
               : chances       ? draw_binomial(twister, x[i], ((double *)tsvm_data(chances))[i])
                               : draw_gamma(twister, x[i]);
    }
    return NULL;
}

/* A gamma number is never 0, and a share is never 0 or 1. */
static tsvm_status *op_draw(tsvm_op_call *call) {
    tsvm_dtype dtype = tsvm_arg_tensor(call, 0)->dtype;
    tsvm_value least = tsvm_of_float(dtype == TSVM_FLOAT64 ? DBL_MIN : FLT_MIN);
    tsvm_tensor *out, *sums;
    TSVM_TRY(draw_each(call, &out));
    if (call->op->variant == DIRICHLET) {
        tsvm_value most = tsvm_of_float(1 - ldexp(1, -tsvm_dtype_digits(dtype)));
        TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MAXIMUM, out, tsvm_of_float(DBL_MIN), &out));
        TSVM_TRY(tsvm_sum(call, out, 1U << tsvm_max(out->rank - 1, 0), true, &sums));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, out, sums, &out));
        TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MINIMUM, out, most, &out));
    }
    if (call->op->variant <= DIRICHLET)
        TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MAXIMUM, out, least, &out));
    TSVM_TRY(tsvm_cast(call, out, dtype, &out));
    return tsvm_return_tensor(call, out);
}

enum { ON_HOST = TSVM_OP_RANDOM | TSVM_OP_HOST_ONLY };

const tsvm_op_def tsvm_rejection_ops[] = {
    {"aten::_standard_gamma(Tensor self, Generator? generator=None) -> Tensor", op_draw, ON_HOST,
     GAMMA},
    {"aten::_sample_dirichlet(Tensor self, Generator? generator=None) -> Tensor", op_draw, ON_HOST,
     DIRICHLET},
    {"aten::poisson(Tensor self, Generator? generator=None) -> Tensor", op_draw, ON_HOST, POISSON},
    {"aten::binomial(Tensor count, Tensor prob, Generator? generator=None) -> Tensor", op_draw,
     ON_HOST, BINOMIAL},
    {0},
};
