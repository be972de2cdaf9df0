/* The steps of a reduction: start a tally, add elements, merge tallies, and store the result. */
#pragma once

#include "ops/compute/portable/formulas.h"
#include "ops/compute/primitives/reduce.h"

typedef struct {
    union {
        double f64;
        int64_t i64; /* where the input's dtype is whole */
    };
    int64_t index;
} tsvm_tally;

TSVM_PORTABLE tsvm_tally tsvm_tally_start(tsvm_reduction kind, bool whole) {
    tsvm_tally tally;
    tally.index = 0;
    if (kind == TSVM_REDUCE_SUM || kind == TSVM_REDUCE_SQUARES)
        tally.i64 = 0; /* zero as a double too */
    else if (whole)
        tally.i64 = kind == TSVM_REDUCE_PRODUCT ? 1
                    : kind == TSVM_REDUCE_MIN   ? INT64_MAX
                                                : INT64_MIN;
    else
        tally.f64 = kind == TSVM_REDUCE_PRODUCT ? 1
                    : kind == TSVM_REDUCE_MIN   ? INFINITY
                                                : -INFINITY;
    return tally;
}

/* `x` is an element, a square for SQUARES, or the value of a tally over later elements. */
TSVM_PORTABLE void tsvm_tally_add_f64(tsvm_reduction kind, tsvm_tally *tally, double x,
                                      int64_t index) {
    if (kind == TSVM_REDUCE_SUM || kind == TSVM_REDUCE_SQUARES) {
        tally->f64 += x;
    } else if (kind == TSVM_REDUCE_PRODUCT) {
        tally->f64 *= x;
    } else if (kind == TSVM_REDUCE_LOG_SUM_EXP) {
        tally->f64 = tsvm_log_add_exp_f64(tally->f64, x, 1);
    } else if (!(kind == TSVM_REDUCE_MAX ? x <= tally->f64 : x >= tally->f64) &&
               !isnan(tally->f64)) {
        tally->f64 = x;
        tally->index = index;
    }
}

TSVM_PORTABLE void tsvm_tally_add_i64(tsvm_reduction kind, tsvm_tally *tally, int64_t x,
                                      int64_t index) {
    if (kind == TSVM_REDUCE_SUM) {
        tally->i64 += x;
    } else if (kind == TSVM_REDUCE_PRODUCT) {
        tally->i64 *= x;
    } else if (kind == TSVM_REDUCE_MAX ? x > tally->i64 : x < tally->i64) {
        tally->i64 = x;
        tally->index = index;
    }
}

TSVM_PORTABLE void tsvm_tally_merge(tsvm_reduction kind, bool whole, tsvm_tally *tally,
                                    tsvm_tally later) {
    if (whole)
        tsvm_tally_add_i64(kind, tally, later.i64, later.index);
    else
        tsvm_tally_add_f64(kind, tally, later.f64, later.index);
}

/* For an input of real numbers. */
TSVM_PORTABLE double tsvm_reduce_result(const tsvm_reduce *job, tsvm_tally tally) {
    double result = job->divisor == 1 ? tally.f64 : tally.f64 / job->divisor;
    return job->root ? sqrt(result) : result;
}

/* `at` counts elements from the start of the output. */
TSVM_PORTABLE void tsvm_reduce_store(const tsvm_reduce *job, int64_t at, tsvm_tally tally) {
    const tsvm_operand *out = &job->kept.operand[1];
    if (job->indices)
        job->indices[at] = tally.index;
    if (tsvm_dtype_is_whole(job->kept.operand[0].dtype)) {
        tsvm_store_i64(out->dtype, out->data, at, tally.i64);
        return;
    }
    tsvm_store_f64(out->dtype, out->data, at, tsvm_reduce_result(job, tally));
}

/* Scans one of the outer * inner lines. */
TSVM_PORTABLE void tsvm_scan_line(const tsvm_scan *job, int64_t line) {
    bool whole = tsvm_dtype_is_whole(job->input_dtype), repeats;
    tsvm_tally tally = tsvm_tally_start(job->kind, whole);
    int64_t at = line / job->inner * job->length * job->inner + line % job->inner;
    for (int64_t i = 0; i < job->length; i++, at += job->inner) {
        if (whole) {
            int64_t x = tsvm_load_i64(job->input_dtype, job->input, at);
            tsvm_tally_add_i64(job->kind, &tally, x, i);
            tsvm_store_i64(job->out_dtype, job->out, at, tally.i64);
            repeats = x == tally.i64;
        } else {
            double x = tsvm_load_f64(job->input_dtype, job->input, at);
            tsvm_tally_add_f64(job->kind, &tally, x, i);
            tsvm_store_f64(job->out_dtype, job->out, at, tally.f64);
            repeats = x == tally.f64 || isnan(x);
        }
        if (job->indices)
            job->indices[at] = tally.index = repeats ? i : tally.index;
    }
}
