/* Gaussian elimination, and what follows from it, for batches of matrices that are contiguous in
 * column-major order. Pivots and failures count from 1, as LAPACK's do. Any size may be 0. */
#pragma once

#include "ops/compute/primitives/descriptor.h"

/* A GPU gives a matrix one warp at most, and so takes none with more rows than this. */
enum { TSVM_MOST_DEVICE_ORDER = 64 };

/* Replaces each matrix by L and U, with partial pivoting. */
typedef struct tsvm_lu {
    int64_t count, rows, columns;
    double *matrices;
    int32_t *pivots;   /* [count, min(rows, columns)]: the row that each was swapped with */
    int32_t *failures; /* zeros, of which each becomes its matrix's first pivot that was zero */
} tsvm_lu;

/* Replaces each right side b by the solution of a x = b, and reads only a triangle of a. */
typedef struct tsvm_substitution {
    int64_t count, order, columns;
    const double *matrices;
    double *sides;         /* [count, columns, order] */
    const int32_t *pivots; /* NULL, or the swaps to make in each b first */
    int32_t upper, unit_diagonal;
} tsvm_substitution;

TSVM_PORTABLE void tsvm_swap_elements(double *x, int64_t i, int64_t j) {
    double kept = x[i];
    x[i] = x[j];
    x[j] = kept;
}

/* Solves for one column of one system. */
TSVM_PORTABLE void tsvm_substitute(const tsvm_substitution *job, int64_t at, int64_t column) {
    int64_t n = job->order;
    double *x = job->sides + (at * job->columns + column) * n;
    for (int64_t k = 0; job->pivots && k < n; k++)
        tsvm_swap_elements(x, k, job->pivots[at * n + k] - 1);
    for (int64_t step = 0; step < n; step++) {
        int64_t k = job->upper ? n - 1 - step : step, first = job->upper ? 0 : k + 1;
        const double *a = job->matrices + (at * n + k) * n;
        double known = x[k] = job->unit_diagonal ? x[k] : x[k] / a[k];
        for (int64_t i = first; i < first + n - 1 - step; i++)
            x[i] -= known * a[i];
    }
}

typedef enum {
    TSVM_DETERMINANT,
    TSVM_LOG_DETERMINANT,
    TSVM_SIGN_AND_LOGARITHM,
} tsvm_determinant_form;

/* Of square matrices, from their factors. */
typedef struct tsvm_determinant {
    tsvm_determinant_form form;
    tsvm_dtype dtype, out_dtype; /* a GPU takes float64 factors only */
    int32_t order;
    int64_t count;
    const void *factors;
    const int32_t *pivots;
    void *out;          /* the determinants, their logarithms or their signs */
    double *logarithms; /* of their magnitudes, in the last form */
} tsvm_determinant;
