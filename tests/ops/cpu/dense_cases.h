/* Random operands for the tests of gemm and conv. Elements are small whole numbers, so that direct
 * sums are exact in every dtype. */
#pragma once

#include <criterion/criterion.h>

#include "ops/compute/cpu/isa.h"
#include "ops/compute/cpu/product/services.h"
#include "ops/compute/portable/activation.h"
#include "ops/compute/primitives/primitives.h"

/* An emulator is slow, so a build for one skips the portable kernels. */
#ifndef NEEDED_ISA
#define NEEDED_ISA TSVM_ISA_PORTABLE
#endif

/* What an output holds where nothing may be written. */
enum { UNTOUCHED = -77777 };

typedef struct {
    tsvm_settings settings;
    tsvm_exec exec;
    uint64_t random;
    tsvm_dtype dtype;
    int seed;
} dense_case;

static inline void expect_ok(tsvm_status *status) {
    if (status)
        cr_assert_fail("%s", tsvm_status_message(status));
}

static inline int64_t between(dense_case *c, int64_t low, int64_t high) {
    c->random = c->random * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)((c->random >> 33) % (uint64_t)(high - low + 1));
}
static inline bool one_in(dense_case *c, int64_t chances) {
    return between(c, 1, chances) == 1;
}

static inline double element(const dense_case *c, const void *data, int64_t at) {
    if (c->dtype == TSVM_FLOAT32)
        return ((const float *)data)[at];
    return c->dtype == TSVM_FLOAT64 ? ((const double *)data)[at]
                                    : (double)((const int64_t *)data)[at];
}
static inline void set_element(const dense_case *c, void *data, int64_t at, double value) {
    if (c->dtype == TSVM_FLOAT32)
        ((float *)data)[at] = (float)value;
    else if (c->dtype == TSVM_FLOAT64)
        ((double *)data)[at] = value;
    else
        ((int64_t *)data)[at] = (int64_t)value;
}

/* It lasts until the case ends. */
static __attribute__((noinline)) void *elements(dense_case *c, int64_t count) {
    char *data = NULL;
    expect_ok(tsvm_scratch(&c->exec, (size_t)count, tsvm_element_size(c->dtype), &data));
    return data;
}
static inline void *filled(dense_case *c, int64_t count, int64_t low, int64_t high) {
    void *data = elements(c, count);
    for (int64_t i = 0; i < count; i++)
        set_element(c, data, i, (double)between(c, low, high));
    return data;
}
static inline void *random_elements(dense_case *c, int64_t count) {
    return filled(c, count, -3, 3);
}

static inline tsvm_activation random_activation(dense_case *c) {
    if (c->dtype != TSVM_FLOAT32 || one_in(c, 3))
        return (tsvm_activation){TSVM_ACT_NONE};
    if (one_in(c, 2))
        return (tsvm_activation){TSVM_ACT_CLAMP, -20, 30};
    return (tsvm_activation){between(c, TSVM_ACT_LEAKY_RELU, TSVM_ACT_HARDSIGMOID), 0.5f};
}

/* Chooses an epilogue for an output of `count` elements, which it returns. *residual is a copy. */
static inline void *random_epilogue(dense_case *c, int64_t count, int64_t channels,
                                    tsvm_epilogue *epilogue, const void **residual) {
    void *out = filled(c, count, UNTOUCHED, UNTOUCHED);
    *residual = one_in(c, 2) ? random_elements(c, count) : NULL;
    *epilogue = (tsvm_epilogue){NULL, one_in(c, 3) ? NULL : random_elements(c, channels), *residual,
                                random_activation(c)};
    if (*residual && one_in(c, 2))
        epilogue->residual = memcpy(out, *residual, (size_t)count * tsvm_element_size(c->dtype));
    return out;
}

static inline double after_epilogue(const dense_case *c, const tsvm_epilogue *epilogue, double sum,
                                    int64_t channel, const void *residual, int64_t at) {
    sum += epilogue->bias ? element(c, epilogue->bias, channel) : 0;
    sum += residual ? element(c, residual, at) : 0;
    return tsvm_activate((float)sum, epilogue->activation);
}

/* Compares all of an output's memory, gaps included. */
static inline void expect_elements(const dense_case *c, const void *got, const void *want,
                                   int64_t count, double tolerance) {
    for (int64_t i = 0; i < count; i++) {
        double a = element(c, got, i), b = element(c, want, i);
        if (!(fabs(a - b) <= tolerance + 1e-6 * fabs(b)))
            cr_assert_fail("%s, seed %d: element %lld is %g, not %g",
                           tsvm_isa_name(c->settings.isa), c->seed, (long long)i, a, b);
    }
}

static inline void *copy_of(dense_case *c, const void *data, int64_t count) {
    return memcpy(elements(c, count), data, (size_t)count * tsvm_element_size(c->dtype));
}

/* Runs `check` with each seed on each instruction set, half of them with three threads. */
static inline void for_each_case(int seeds, bool winograd, void (*check)(dense_case *c)) {
    static const tsvm_dtype dtypes[] = {TSVM_FLOAT32, TSVM_FLOAT64, TSVM_FLOAT32, TSVM_INT64,
                                        TSVM_FLOAT32};
    for (int run = 0; run < 2 * TSVM_ISA_COUNT; run++) {
        dense_case c = {.settings = {.isa = tsvm_isas[run / 2].features, .winograd = winograd}};
        if (!tsvm_isa_is_usable(c.settings.isa) || (NEEDED_ISA & ~c.settings.isa))
            continue;
        expect_ok(tsvm_exec_init(&c.exec, &c.settings, run % 2 ? 3 : 1));
        for (c.seed = run % 2; c.seed < seeds; c.seed += 2) {
            c.random = (uint64_t)c.seed * 0x9e3779b97f4a7c15U;
            c.dtype = dtypes[c.seed % 5];
            check(&c);
            tsvm_exec_release_to(&c.exec, 0);
        }
        tsvm_exec_finish(&c.exec);
    }
}
