/* Eigenvalues of symmetric and Hermitian matrices. */
#include <float.h>

#include "ops/library/linalg/factor.h"
#include "ops/library/linalg/lapack.h"

typedef tsvm_host_matrix matrix;

/* A tridiagonal matrix, with beside[k] between k and k + 1. */
typedef struct {
    double *diagonal, *beside;
} band;

/* Reflects `a` on both sides, and leaves the reflectors below the band. Their scales go above the
 * diagonal, which is not read. `work` has room for a column. */
static tsvm_status *make_tridiagonal(tsvm_exec *exec, matrix a, band t, double *work) {
    for (int64_t k = 0; k + 1 < a.rows; k++) {
        TSVM_TRY(tsvm_pace_matrix(exec, a));
        int64_t n = a.rows - k - 1;
        double *v = tsvm_column(a, k) + k + 1, scale = tsvm_make_reflector(v, n);
        t.beside[k] = v[0];
        tsvm_column(a, k + 1)[k] = scale;
        v[0] = 1;
        memset(work, 0, n * sizeof *work);
        for (int64_t j = 0; j < n; j++) {
            const double *lower = tsvm_column(a, k + 1 + j) + k + 1 + j;
            work[j] += scale * tsvm_dot_doubles(lower, v + j, n - j);
            tsvm_add_scaled(work + j + 1, scale * v[j], lower + 1, n - j - 1);
        }
        tsvm_add_scaled(work, -scale / 2 * tsvm_dot_doubles(work, v, n), v, n);
        for (int64_t j = 0; j < n; j++) {
            double *lower = tsvm_column(a, k + 1 + j) + k + 1 + j;
            tsvm_add_scaled(lower, -work[j], v + j, n - j);
            tsvm_add_scaled(lower, -v[j], work + j, n - j);
        }
    }
    for (int64_t k = 0; k < a.rows; k++)
        t.diagonal[k] = tsvm_column(a, k)[k];
    return NULL;
}

/* One implicit QR step with Wilkinson's shift: rotations chase a bulge from `first` to `last`. */
static void chase_bulge(band t, int64_t first, int64_t last, matrix q) {
    double *d = t.diagonal, *e = t.beside, gap = (d[last - 1] - d[last]) / 2;
    double shift =
        d[last] - e[last - 1] * (e[last - 1] / (gap + copysign(hypot(gap, e[last - 1]), gap)));
    double lead = d[first] - shift, bulge = e[first];
    for (int64_t k = first; k < last; k++) {
        double length = hypot(lead, bulge), c = length ? lead / length : 1,
               s = length ? bulge / length : 0;
        double mixed = s * (d[k + 1] - d[k]) + 2 * c * e[k];
        if (k > first)
            e[k - 1] = length;
        d[k] += s * mixed;
        d[k + 1] -= s * mixed;
        lead = e[k] = c * mixed - e[k];
        if (k + 1 < last) {
            bulge = s * e[k + 1];
            e[k + 1] *= c;
        }
        tsvm_rotate_columns(q, k, k + 1, c, -s);
    }
}

static bool is_negligible(band t, int64_t k) {
    return fabs(t.beside[k]) <=
           DBL_EPSILON * (fabs(t.diagonal[k]) + fabs(t.diagonal[k + 1])) + DBL_MIN;
}

/* `q` starts as the identity, or has no rows. */
static tsvm_status *diagonalise(tsvm_exec *exec, matrix a, band t, matrix q, int64_t at) {
    enum { STEPS_PER_VALUE = 30 }; /* it takes two or three, unless a number is not finite */
    TSVM_TRY(make_tridiagonal(exec, a, t, t.beside + a.rows));
    for (int64_t k = q.rows - 2; k >= 0; k--) {
        TSVM_TRY(tsvm_pace_matrix(exec, q));
        tsvm_reflect(q, k + 1, k + 1, tsvm_column(a, k) + k + 2, tsvm_column(a, k + 1)[k]);
    }
    for (int64_t last = a.rows - 1, steps = 0; last > 0;) {
        int64_t first = last;
        while (first > 0 && !is_negligible(t, first - 1))
            first--;
        if (first == last) {
            last--;
            continue;
        }
        TSVM_TRY(tsvm_expect_convergence(++steps <= STEPS_PER_VALUE * a.rows, at));
        TSVM_TRY(tsvm_pace_matrix(exec, a));
        chase_bulge(t, first, last, q);
    }
    for (int64_t p = 0; p < a.rows; p++) {
        int64_t least = p;
        for (int64_t k = p + 1; k < a.rows; k++)
            least = t.diagonal[k] < t.diagonal[least] ? k : least;
        tsvm_swap_doubles(t.diagonal + p, t.diagonal + least, 1, 1);
        tsvm_swap_doubles(tsvm_column(q, p), tsvm_column(q, least), q.rows, 1);
    }
    return NULL;
}

static tsvm_status *by_reflections(tsvm_op_call *call, tsvm_batch all, bool with_vectors,
                                   const tsvm_tensor *values) {
    int64_t n = all.first.rows;
    matrix q = {NULL, with_vectors ? n : 0, n};
    double *work;
    TSVM_TRY(tsvm_scratch(call->exec, 2 * n + q.rows * n, sizeof *work, &work));
    q.data = work + 2 * n;
    for (int64_t i = 0; i < all.count; i++) {
        matrix m = tsvm_matrix_at(all, i);
        for (int64_t k = 0; k < q.rows * n; k++)
            ((double *)q.data)[k] = k % (n + 1) == 0;
        TSVM_TRY(diagonalise(call->exec, m, (band){tsvm_vector_at(values, i), work}, q, i));
        memcpy(m.data, q.data, q.rows * n * sizeof *work);
    }
    return NULL;
}

tsvm_status *tsvm_factor_hermitian(tsvm_op_call *call, const tsvm_tensor *a, bool with_vectors,
                                   tsvm_tensor **values) {
    tsvm_batch all = tsvm_batch_of(a);
    int64_t n = all.first.rows;
    TSVM_TRY(tsvm_vector_for_each(call, a, tsvm_dtype_to_real(a->dtype), n, values));
    if (!tsvm_goes_to_lapack(a))
        return by_reflections(call, all, with_vectors, *values);
    for (int64_t i = 0; i < all.count; i++) {
        matrix m = tsvm_matrix_at(all, i);
        int32_t failure;
        tsvm_clear_upper(m, a->dtype);
        TSVM_TRY(tsvm_lapack(call->exec, TSVM_LAPACK_SYEVD, a->dtype,
                             (int64_t[]){with_vectors ? 'V' : 'N', 'L', n, n},
                             (void *[]){m.data, tsvm_vector_at(*values, i)}, &failure));
        TSVM_TRY(tsvm_expect_convergence(failure == 0, i));
    }
    return NULL;
}
