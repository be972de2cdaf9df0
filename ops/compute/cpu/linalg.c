/* Gaussian elimination, triangular systems and determinants. */
#include "ops/compute/primitives/linalg.h"

#include "ops/compute/portable/formulas_complex.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

static inline void subtract_scaled(double *y, double scale, const double *x, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        y[i] -= scale * x[i];
}

static tsvm_status *eliminate(tsvm_exec *exec, const tsvm_lu *job, int64_t at) {
    int64_t rows = job->rows, columns = job->columns, steps = tsvm_min(rows, columns);
    double *a = job->matrices + at * rows * columns;
    for (int64_t k = 0; k < steps; k++) {
        TSVM_TRY(tsvm_exec_pace(exec, rows * columns));
        double *column = a + k * rows;
        int64_t best = k;
        for (int64_t i = k + 1; i < rows; i++)
            best = fabs(column[i]) > fabs(column[best]) ? i : best;
        job->pivots[at * steps + k] = (int32_t)best + 1;
        for (int64_t j = 0; best != k && j < columns; j++)
            tsvm_swap_elements(a + j * rows, k, best);
        if (column[k] == 0) {
            job->failures[at] = job->failures[at] ? job->failures[at] : (int32_t)k + 1;
            continue;
        }
        for (int64_t i = k + 1; i < rows; i++)
            column[i] /= column[k];
        for (int64_t j = k + 1; j < columns; j++)
            subtract_scaled(a + j * rows + k + 1, a[j * rows + k], column + k + 1, rows - k - 1);
    }
    return NULL;
}

/* Square matrices up to this order get loops with constant bounds, and no branch on a pivot. */
enum { TINY = 4 };
#define UNROLLED_FOR(...) _Pragma("GCC unroll 4") for (__VA_ARGS__)
#define FOR_TINY_ORDER(order, function, job)                                                       \
    ((order) == 2 ? function(job, 2) : (order) == 3 ? function(job, 3) : function(job, TINY))

static inline __attribute__((always_inline)) void eliminate_tiny(tsvm_lu job, int n) {
    /* A step goes through several matrices, whose chains of divisions then overlap. */
    enum { TOGETHER = 32 };
    for (int64_t first = 0; first < job.count; first += TOGETHER) {
        UNROLLED_FOR (int k = 0; k < n; k++) {
            for (int64_t at = first; at < tsvm_min(first + TOGETHER, job.count); at++) {
                double *a = job.matrices + at * n * n, *column = a + k * n;
                double largest = fabs(column[k]);
                int best = k;
                UNROLLED_FOR (int i = k + 1; i < n; i++) {
                    best += (i - best) * (fabs(column[i]) > largest);
                    largest = fabs(column[i]) > largest ? fabs(column[i]) : largest;
                }
                job.pivots[at * n + k] = best + 1;
                UNROLLED_FOR (int j = 0; j < n; j++)
                    tsvm_swap_elements(a + j * n, k, best);
                if (largest == 0) {
                    job.failures[at] = job.failures[at] ? job.failures[at] : k + 1;
                    continue;
                }
                UNROLLED_FOR (int i = k + 1; i < n; i++) {
                    column[i] /= column[k];
                    UNROLLED_FOR (int j = k + 1; j < n; j++)
                        a[j * n + i] -= a[j * n + k] * column[i];
                }
            }
        }
    }
}

static inline __attribute__((always_inline)) void substitute_tiny(tsvm_substitution job, int n) {
    for (int64_t at = 0; at < job.count; at++) {
        const double *a = job.matrices + at * n * n;
        int64_t source[TINY] = {0, 1, 2, 3};
        for (int k = 0; job.pivots && k < n; k++) {
            int64_t *other = &source[job.pivots[at * n + k] - 1], kept = *other;
            *other = source[k];
            source[k] = kept;
        }
        for (int64_t column = 0; column < job.columns; column++) {
            double *side = job.sides + (at * job.columns + column) * n, x[TINY];
            UNROLLED_FOR (int i = 0; i < n; i++)
                x[i] = side[source[i]];
            if (job.upper) {
                UNROLLED_FOR (int k = n - 1; k >= 0; k--) {
                    x[k] = job.unit_diagonal ? x[k] : x[k] / a[k * n + k];
                    UNROLLED_FOR (int i = 0; i < k; i++)
                        x[i] -= x[k] * a[k * n + i];
                }
            } else {
                UNROLLED_FOR (int k = 0; k < n; k++) {
                    x[k] = job.unit_diagonal ? x[k] : x[k] / a[k * n + k];
                    UNROLLED_FOR (int i = k + 1; i < n; i++)
                        x[i] -= x[k] * a[k * n + i];
                }
            }
            UNROLLED_FOR (int i = 0; i < n; i++)
                side[i] = x[i];
        }
    }
}

tsvm_status *tsvm_cpu_lu(tsvm_exec *exec, const tsvm_lu *job) {
    if (job->rows == job->columns && job->rows >= 2 && job->rows <= TINY) {
        FOR_TINY_ORDER(job->rows, eliminate_tiny, *job);
        return NULL;
    }
    for (int64_t at = 0; at < job->count; at++)
        TSVM_TRY(eliminate(exec, job, at));
    return NULL;
}

tsvm_status *tsvm_cpu_substitution(tsvm_exec *exec, const tsvm_substitution *job) {
    int64_t n = job->order;
    if (n >= 2 && n <= TINY) {
        FOR_TINY_ORDER(n, substitute_tiny, *job);
        return NULL;
    }
    for (int64_t at = 0; at < job->count; at++) {
        for (int64_t column = 0; column < job->columns; column++) {
            TSVM_TRY(tsvm_exec_pace(exec, n * n));
            tsvm_substitute(job, at, column);
        }
    }
    return NULL;
}

/* The product of a matrix's pivots, or with `logarithm` that of their signs. */
static tsvm_c128 multiply_pivots(const tsvm_determinant *job, int64_t at, double *logarithm) {
    int64_t n = job->order;
    const int32_t *swaps = job->pivots + at * n;
    tsvm_c128 product = tsvm_c128_real(1);
    if (!logarithm && job->dtype == TSVM_FLOAT64) {
        for (int64_t k = 0; k < n; k++)
            product.re *= ((const double *)job->factors)[(at * n + k) * n + k] *
                          (2 * (swaps[k] == k + 1) - 1);
        return product;
    }
    for (int64_t k = 0; k < n; k++) {
        tsvm_c128 pivot = tsvm_load_c128(job->dtype, job->factors, (at * n + k) * n + k);
        double size = logarithm ? tsvm_c128_abs(pivot) : 1;
        if (logarithm)
            *logarithm += log(size);
        pivot = tsvm_c128_div(
            pivot, tsvm_c128_real(copysign(size ? size : 1, swaps[k] == k + 1 ? 1 : -1)));
        product = tsvm_dtype_is_complex(job->dtype) ? tsvm_c128_mul(product, pivot)
                                                    : tsvm_c128_real(product.re * pivot.re);
    }
    return product;
}

tsvm_status *tsvm_cpu_determinant(tsvm_exec *exec, const tsvm_determinant *job) {
    (void)exec;
    for (int64_t at = 0; at < job->count; at++) {
        double logarithm = 0;
        tsvm_c128 product =
            multiply_pivots(job, at, job->form == TSVM_DETERMINANT ? NULL : &logarithm);
        if (job->form == TSVM_SIGN_AND_LOGARITHM)
            job->logarithms[at] = logarithm;
        else if (job->form == TSVM_LOG_DETERMINANT && tsvm_dtype_is_complex(job->dtype))
            product = tsvm_c128_of(logarithm, atan2(product.im, product.re));
        else if (job->form == TSVM_LOG_DETERMINANT)
            product.re = product.re < 0 ? NAN : logarithm;
        tsvm_store_c128(job->out_dtype, job->out, at, product);
    }
    return NULL;
}
