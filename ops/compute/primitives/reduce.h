/* Reductions and running reductions of real numbers. Results are gathered in float64, or in int64
 * where the input is integers or bools. */
#pragma once

#include "ops/compute/primitives/loop.h"

/* The largest and the smallest of numbers that include a NaN is NaN. */
typedef enum {
    TSVM_REDUCE_SUM,
    TSVM_REDUCE_SQUARES, /* the sum of (x - centre)^2; not for integers */
    TSVM_REDUCE_PRODUCT,
    TSVM_REDUCE_MAX,
    TSVM_REDUCE_MIN,
    TSVM_REDUCE_LOG_SUM_EXP, /* only in a scan, and not for integers */
} tsvm_reduction;

typedef struct tsvm_reduce {
    tsvm_reduction kind;
    /* One step for each result: operand 0 is the input, and operand 1 the output. */
    tsvm_loop kept;
    /* The elements that make one result. Only the strides of its one operand matter. */
    tsvm_loop reduced;
    /* These two may be NULL, and are laid out as the output is. An index is the first step of
     * `reduced` that holds the largest or smallest element. */
    const double *centre;
    int64_t *indices;
    /* A float64 result is divided by `divisor`, and then replaced by its square root if asked. */
    double divisor;
    bool root;
} tsvm_reduce;

/* Along the middle dimension of contiguous [outer, length, inner] arrays; no size is 0. */
typedef struct tsvm_scan {
    tsvm_reduction kind;
    tsvm_dtype input_dtype, out_dtype;
    const void *input;
    void *out;
    int64_t *indices; /* may be NULL; the last place so far of the largest or smallest element */
    int64_t outer, length, inner;
} tsvm_scan;
