/* One element of a sequence, or of a stream of random numbers. */
#pragma once

#include "ops/compute/portable/element.h"
#include "ops/compute/primitives/generate.h"

TSVM_PORTABLE void tsvm_sequence_element(const tsvm_sequence *job, int64_t i) {
    if (job->whole) {
        tsvm_store_i64(job->dtype, job->out, i, job->first + i * job->stride);
        return;
    }
    double x = i < job->backwards_from ? job->start + job->step * (double)i
                                       : job->end - job->step * (double)(job->count - 1 - i);
    tsvm_store_f64(job->dtype, job->out, i, x);
}

/* SplitMix64's output function. */
TSVM_PORTABLE uint64_t tsvm_mix_bits(uint64_t x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9U;
    x = (x ^ x >> 27) * 0x94D049BB133111EBU;
    return x ^ x >> 31;
}

/* The seed enters twice, so that one seed's stream is not another's from a later position. */
TSVM_PORTABLE uint64_t tsvm_random_bits(uint64_t seed, uint64_t position) {
    const uint64_t golden = 0x9E3779B97F4A7C15U;
    return tsvm_mix_bits(tsvm_mix_bits(tsvm_mix_bits(seed) + (position + 1) * golden) + seed);
}

/* Strictly between 0 and 1. */
TSVM_PORTABLE double tsvm_open_unit(uint64_t bits) {
    return ((double)(int64_t)(bits >> 12) + 0.5) * 0x1p-52;
}

/* Box and Muller's transform. */
TSVM_PORTABLE double tsvm_standard_normal(uint64_t bits) {
    return sqrt(-2 * log(tsvm_open_unit(bits))) *
           cos(2 * M_PI * tsvm_open_unit(tsvm_mix_bits(bits)));
}

TSVM_PORTABLE bool tsvm_is_normal(tsvm_distribution distribution) {
    return distribution == TSVM_RANDOM_NORMAL || distribution == TSVM_RANDOM_LOG_NORMAL;
}

/* `drawn` is a standard normal number for those distributions, and else a uniform one. */
TSVM_PORTABLE double tsvm_random_real(const tsvm_random *job, double drawn) {
    double a = job->a, b = job->b;
    switch (job->distribution) {
    case TSVM_RANDOM_UNIFORM:
        return a + drawn * (b - a);
    case TSVM_RANDOM_NORMAL:
        return a + b * drawn;
    case TSVM_RANDOM_LOG_NORMAL:
        return exp(a + b * drawn);
    case TSVM_RANDOM_EXPONENTIAL:
        return -log1p(-drawn) / a;
    case TSVM_RANDOM_CAUCHY:
        return a + b * tan(M_PI * (drawn - 0.5));
    case TSVM_RANDOM_GEOMETRIC:
        return ceil(log(drawn) / log1p(-a));
    default:
        return drawn < a ? b : 0;
    }
}

TSVM_PORTABLE void tsvm_store_random_real(const tsvm_random *job, int64_t i, double drawn) {
    tsvm_store_f64(job->dtype, job->out, i, tsvm_random_real(job, drawn));
    /* Rounding to the dtype may reach the open end. */
    if (job->distribution == TSVM_RANDOM_UNIFORM &&
        tsvm_load_f64(job->dtype, job->out, i) >= job->b)
        tsvm_store_f64(job->dtype, job->out, i, job->a);
}

TSVM_PORTABLE void tsvm_store_random_integer(const tsvm_random *job, int64_t i, uint64_t bits) {
    uint64_t above = job->range ? bits % job->range : bits;
    tsvm_store_i64(job->dtype, job->out, i, (int64_t)((uint64_t)job->low + above));
}

TSVM_PORTABLE void tsvm_random_element(const tsvm_random *job, int64_t i) {
    uint64_t bits = tsvm_random_bits(job->seed, job->position + (uint64_t)i);
    if (job->distribution == TSVM_RANDOM_INTEGER)
        tsvm_store_random_integer(job, i, bits);
    else
        tsvm_store_random_real(job, i,
                               tsvm_is_normal(job->distribution) ? tsvm_standard_normal(bits)
                                                                 : tsvm_open_unit(bits));
}
