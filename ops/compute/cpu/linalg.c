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

tsvm_status *tsvm_cpu_lu(tsvm_exec *exec, const tsvm_lu *job) {
    for (int64_t at = 0; at < job->count; at++)
        TSVM_TRY(eliminate(exec, job, at));
    return NULL;
}

tsvm_status *tsvm_cpu_substitution(tsvm_exec *exec, const tsvm_substitution *job) {
    int64_t n = job->order;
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
