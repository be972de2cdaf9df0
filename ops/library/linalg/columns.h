/* Arithmetic on the columns of one float64 matrix, for our own factorisations. */
#pragma once

#include "vm/device/pace.h"

/* In column-major order. */
typedef struct {
    void *data;
    int64_t rows, columns;
} tsvm_host_matrix;

static inline double *tsvm_column(tsvm_host_matrix m, int64_t column) {
    return (double *)m.data + column * m.rows;
}

/* Comes before each pass over a matrix, so that long work can be stopped. */
static inline tsvm_status *tsvm_pace_matrix(tsvm_exec *exec, tsvm_host_matrix m) {
    return tsvm_exec_pace(exec, m.rows * m.columns);
}

/* y += scale * x. */
static inline void tsvm_add_scaled(double *y, double scale, const double *x, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        y[i] += scale * x[i];
}

static inline double tsvm_dot_doubles(const double *x, const double *y, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += x[i] * y[i];
    return sum;
}

static inline void tsvm_swap_doubles(double *x, double *y, int64_t count, int64_t stride) {
    for (int64_t i = 0; i < count * stride; i += stride) {
        double kept = x[i];
        x[i] = y[i];
        y[i] = kept;
    }
}

/* Finds Householder's reflector, 1 - scale v v', that turns `x` towards its first axis, and gives
 * the scale. x[0] becomes the signed length, and the rest becomes v, whose first element is 1. */
static inline double tsvm_make_reflector(double *x, int64_t count) {
    double rest = tsvm_dot_doubles(x + 1, x + 1, count - 1), first = x[0];
    if (rest == 0)
        return 0;
    x[0] = -copysign(sqrt(first * first + rest), first);
    for (int64_t i = 1; i < count; i++)
        x[i] /= first - x[0];
    return (x[0] - first) / x[0];
}

/* Applies 1 - scale v v' to the columns from `first`. v is 1 at row `k`, and then as `below`. */
static inline void tsvm_reflect(tsvm_host_matrix m, int64_t first, int64_t k, const double *below,
                                double scale) {
    int64_t count = m.rows - k - 1;
    for (int64_t j = first; j < m.columns; j++) {
        double *x = tsvm_column(m, j) + k;
        double along = scale * (x[0] + tsvm_dot_doubles(below, x + 1, count));
        x[0] -= along;
        tsvm_add_scaled(x + 1, -along, below, count);
    }
}

static inline void tsvm_rotate_columns(tsvm_host_matrix m, int64_t p, int64_t q, double cosine,
                                       double sine) {
    double *x = tsvm_column(m, p), *y = tsvm_column(m, q);
    for (int64_t i = 0; i < m.rows; i++) {
        double old = x[i];
        x[i] = cosine * old - sine * y[i];
        y[i] = sine * old + cosine * y[i];
    }
}
