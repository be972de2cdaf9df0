/* Random strided tensors, for testing maps and reductions against plain loops. */
#pragma once

#include <criterion/criterion.h>

#include "ops/compute/cpu/isa.h"
#include "ops/compute/portable/generate.h"
#include "ops/compute/primitives/loop.h"
#include "ops/compute/primitives/primitives.h"

typedef struct {
    tsvm_settings settings;
    tsvm_exec exec;
    tsvm_op_call call;
    int seed;
    uint64_t drawn;
} strided_case;

static inline void must(tsvm_status *status) {
    if (status)
        cr_assert_fail("%s", tsvm_status_message(status));
}

static inline int64_t pick(strided_case *c, int64_t low, int64_t high) {
    return low + (int64_t)(tsvm_random_bits(c->seed, c->drawn++) % (uint64_t)(high - low + 1));
}

static inline tsvm_dtype pick_dtype(strided_case *c) {
#define LISTED(dtype) dtype,
    static const tsvm_dtype dtypes[] = {TSVM_EACH_REAL_DTYPE(LISTED)};
    tsvm_dtype any = dtypes[pick(c, 0, TSVM_COUNT_OF(dtypes) - 1)];
    /* Nothing computes in uint64. */
    return pick(c, 0, 1) || any == TSVM_UINT64 ? TSVM_FLOAT32 : any;
}

/* Mostly small, and now and then large enough for several blocks and threads. */
static inline tsvm_ints pick_shape(strided_case *c) {
    tsvm_ints shape = {(int)pick(c, 0, 4)};
    int64_t room = pick(c, 0, 19) == 0 ? 150000 : 2000;
    for (int d = 0; d < shape.count; d++) {
        bool rest = room > 2000 && d == shape.count - 1;
        shape.at[d] = rest ? room : pick(c, 1, tsvm_min(room, pick(c, 0, 1) ? 70 : 4));
        room /= shape.at[d];
    }
    return shape;
}

/* Dimensions lie in any order, some with gaps. Elements are from -4 to 4, in quarters where the
 * dtype has them, so that sums are exact. */
static inline tsvm_tensor *pick_tensor(strided_case *c, tsvm_dtype dtype, const tsvm_ints *shape) {
    int order[TSVM_MAX_RANK];
    bool shuffled = pick(c, 0, 1);
    for (int i = 0; i < shape->count; i++) {
        int at = shuffled ? (int)pick(c, 0, i) : i;
        order[i] = i;
        order[i] = order[at];
        order[at] = shape->count - 1 - i;
    }
    int64_t stride[TSVM_MAX_RANK] = {0}, extent = 1;
    for (int i = 0; i < shape->count; i++) {
        stride[order[i]] = pick(c, 0, 7) == 0 ? extent + 1 : extent;
        extent = stride[order[i]] * shape->at[order[i]];
    }
    tsvm_tensor *x;
    must(tsvm_empty(&c->call, dtype, 1, &extent, &x));
    for (int64_t i = 0; i < extent; i++)
        tsvm_store_f64(dtype, tsvm_data(x), i,
                       (double)pick(c, dtype == TSVM_UINT8 ? 0 : -16, 16) / 4);
    must(tsvm_as_strided(&c->call, x, shape->count, shape->at, stride, 0, &x));
    return x;
}

/* One that broadcasts to `shape`. */
static inline tsvm_tensor *pick_operand(strided_case *c, tsvm_dtype dtype, const tsvm_ints *shape) {
    tsvm_ints own = {pick(c, 0, 3) ? shape->count : (int)pick(c, 0, shape->count)};
    for (int d = 0; d < own.count; d++)
        own.at[d] = pick(c, 0, 4) ? shape->at[shape->count - own.count + d] : 1;
    return pick_tensor(c, dtype, &own);
}

/* The element of `x` at a row-major position of `whole`, to which it broadcasts. */
static inline double element_within(const tsvm_tensor *x, const tsvm_tensor *whole,
                                    int64_t position) {
    int64_t offset = 0;
    for (int d = x->rank - 1, outer = whole->rank - 1; d >= 0; d--, outer--) {
        offset += x->size[d] == 1 ? 0 : position % whole->size[outer] * x->stride[d];
        position /= whole->size[outer];
    }
    return tsvm_load_f64(x->dtype, tsvm_data(x), offset);
}

static inline double rounded_to(tsvm_dtype dtype, double x) {
    tsvm_constant element;
    tsvm_element_store(dtype, &element, tsvm_of_float(x));
    return tsvm_load_f64(dtype, &element, 0);
}

static inline void expect_near(const strided_case *c, double got, double wanted, double tolerance) {
    if (got != wanted && !(isnan(got) && isnan(wanted)) &&
        !(isfinite(wanted) && fabs(got - wanted) <= tolerance * (fabs(wanted) + 0.1)))
        cr_assert_fail("seed %d, %s: got %.9g, wanted %.9g", c->seed,
                       tsvm_isa_name(c->settings.isa), got, wanted);
}

/* Runs the seeds below `count` on each usable instruction set, with one thread or two. */
static inline void for_strided_cases(int count, void (*check)(strided_case *c)) {
    int threads = 1;
    for (int isa = 0; isa < TSVM_ISA_COUNT; isa++) {
        if (!tsvm_isa_is_usable(tsvm_isas[isa].features))
            continue;
        strided_case c = {.settings.isa = tsvm_isas[isa].features};
        must(tsvm_exec_init(&c.exec, &c.settings, threads));
        for (c.seed = 0; c.seed < count; c.seed++) {
            c.drawn = 0;
            c.call = (tsvm_op_call){&c.exec};
            check(&c);
            tsvm_exec_release_to(&c.exec, 0);
        }
        tsvm_exec_finish(&c.exec);
        threads = 3 - threads;
    }
}
