/* QR and singular values. */
#include "ops/autograd/rules.h"
#include "ops/library/linalg/factor.h"
#include "ops/library/linalg/lapack.h"
#include "ops/tensor/map.h"
#include "ops/tensor/record.h"
#include "ops/tensor/views.h"

typedef tsvm_host_matrix matrix;

static tsvm_status *triangulate(tsvm_exec *exec, matrix a, double *scales) {
    for (int64_t k = 0; k < tsvm_min(a.rows, a.columns); k++) {
        TSVM_TRY(tsvm_pace_matrix(exec, a));
        double *x = tsvm_column(a, k) + k;
        scales[k] = tsvm_make_reflector(x, a.rows - k);
        tsvm_reflect(a, k + 1, k, x + 1, scales[k]);
    }
    return NULL;
}

tsvm_status *tsvm_factor_qr(tsvm_op_call *call, const tsvm_tensor *a, tsvm_tensor **scales) {
    tsvm_batch all = tsvm_batch_of(a);
    bool by_lapack = tsvm_goes_to_lapack(a);
    TSVM_TRY(tsvm_vector_for_each(call, a, a->dtype, tsvm_min(all.first.rows, all.first.columns),
                                  scales));
    for (int64_t i = 0; i < all.count; i++) {
        matrix m = tsvm_matrix_at(all, i);
        void *own = tsvm_vector_at(*scales, i);
        TSVM_TRY(by_lapack ? tsvm_lapack(call->exec, TSVM_LAPACK_GEQRF, a->dtype,
                                         (int64_t[]){m.rows, m.columns, m.rows},
                                         (void *[]){m.data, own}, NULL)
                           : triangulate(call->exec, m, own));
    }
    return NULL;
}

tsvm_status *tsvm_multiply_reflectors(tsvm_op_call *call, const tsvm_tensor *a,
                                      const tsvm_tensor *scales, int64_t columns, tsvm_tensor **q) {
    int64_t rows = a->size[a->rank - 2], count = scales->size[scales->rank - 1];
    bool by_lapack = tsvm_goes_to_lapack(a);
    TSVM_TRY(tsvm_identities(call, a, rows, columns, q));
    tsvm_batch reflectors = tsvm_batch_of(a), products = tsvm_batch_of(*q);
    for (int64_t i = 0; i < reflectors.count; i++) {
        matrix v = tsvm_matrix_at(reflectors, i), m = tsvm_matrix_at(products, i);
        void *own = tsvm_vector_at(scales, i);
        if (by_lapack) {
            memcpy(m.data, v.data, rows * count * tsvm_element_size(a->dtype));
            TSVM_TRY(tsvm_lapack(call->exec, TSVM_LAPACK_ORGQR, a->dtype,
                                 (int64_t[]){rows, columns, count, rows}, (void *[]){m.data, own},
                                 NULL));
            continue;
        }
        for (int64_t k = count - 1; k >= 0; k--) {
            TSVM_TRY(tsvm_pace_matrix(call->exec, m));
            tsvm_reflect(m, k, k, tsvm_column(v, k) + k + 1, ((const double *)own)[k]);
        }
    }
    return NULL;
}

/* Rotates two columns until they are orthogonal, and those of `v` with them. False if they were. */
static bool separate(matrix a, matrix v, int64_t p, int64_t q) {
    const double *x = tsvm_column(a, p), *y = tsvm_column(a, q);
    double xx = tsvm_dot_doubles(x, x, a.rows), yy = tsvm_dot_doubles(y, y, a.rows);
    double xy = tsvm_dot_doubles(x, y, a.rows);
    if (!(fabs(xy) > 1e-15 * sqrt(xx) * sqrt(yy)))
        return false;
    double ratio = (yy - xx) / (2 * xy);
    double tangent = copysign(1, ratio) / (fabs(ratio) + hypot(1, ratio));
    double cosine = 1 / hypot(1, tangent);
    tsvm_rotate_columns(a, p, q, cosine, cosine * tangent);
    tsvm_rotate_columns(v, p, q, cosine, cosine * tangent);
    return true;
}

/* The one-sided Jacobi method: turns `a` into U S, and the identity `v` into V. The singular values
 * go to `lengths`, from the largest. */
static tsvm_status *orthogonalise(tsvm_exec *exec, matrix a, matrix v, double *lengths) {
    enum { MOST_SWEEPS = 60 }; /* convergence is quadratic, so only rounding noise lasts so long */
    bool moved = true;
    for (int sweep = 0; moved && sweep < MOST_SWEEPS; sweep++) {
        moved = false;
        for (int64_t p = 0; p < a.columns; p++) {
            TSVM_TRY(tsvm_pace_matrix(exec, a));
            for (int64_t q = p + 1; q < a.columns; q++)
                moved |= separate(a, v, p, q);
        }
    }
    for (int64_t p = 0; p < a.columns; p++) {
        lengths[p] = sqrt(tsvm_dot_doubles(tsvm_column(a, p), tsvm_column(a, p), a.rows));
        if (!isfinite(lengths[p]))
            return tsvm_error(TSVM_ERR_VALUE, "expected a matrix of finite numbers");
    }
    for (int64_t p = 0; p < a.columns; p++) {
        int64_t best = p;
        for (int64_t q = p + 1; q < a.columns; q++)
            best = lengths[q] > lengths[best] ? q : best;
        tsvm_swap_doubles(lengths + p, lengths + best, 1, 1);
        tsvm_swap_doubles(tsvm_column(a, p), tsvm_column(a, best), a.rows, 1);
        tsvm_swap_doubles(tsvm_column(v, p), tsvm_column(v, best), v.rows, 1);
    }
    return NULL;
}

/* For matrices that are no wider than tall. */
static tsvm_status *svd_by_rotations(tsvm_op_call *call, tsvm_tensor *a, tsvm_vectors wanted,
                                     tsvm_svd *f) {
    tsvm_batch all = tsvm_batch_of(a);
    int64_t columns = all.first.columns;
    tsvm_tensor *scales, *signs;
    TSVM_TRY(tsvm_identities(call, a, wanted == TSVM_NO_VECTORS ? 0 : columns, columns, &f->v));
    tsvm_batch turns = tsvm_batch_of(f->v);
    for (int64_t i = 0; i < all.count; i++)
        TSVM_TRY(orthogonalise(call->exec, tsvm_matrix_at(all, i), tsvm_matrix_at(turns, i),
                               tsvm_vector_at(f->s, i)));
    if (wanted == TSVM_NO_VECTORS)
        return NULL;
    /* QR normalises the columns, and supplies any that are zero or missing. Signs go into V. */
    TSVM_TRY(tsvm_factor_qr(call, a, &scales));
    TSVM_TRY(tsvm_multiply_reflectors(
        call, a, scales, wanted == TSVM_ALL_VECTORS ? all.first.rows : columns, &f->u));
    TSVM_TRY(tsvm_diagonal(call, a, 0, -2, -1, &signs));
    TSVM_TRY(tsvm_unsqueeze(call, signs, -2, &signs));
    tsvm_value operands[] = {tsvm_of_float(1), tsvm_of_tensor(signs)};
    TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_COPYSIGN, operands, 2, &signs));
    return tsvm_binary(call, TSVM_MAP_MUL, f->v, signs, &f->v);
}

static tsvm_status *svd_by_lapack(tsvm_op_call *call, tsvm_tensor *a, tsvm_vectors wanted,
                                  tsvm_svd *f) {
    tsvm_batch all = tsvm_batch_of(a);
    int64_t rows = all.first.rows, columns = all.first.columns;
    int64_t shorter = tsvm_min(rows, columns), kept = wanted == TSVM_NO_VECTORS ? 0 : shorter;
    TSVM_TRY(tsvm_identities(call, a, rows, wanted == TSVM_ALL_VECTORS ? rows : kept, &f->u));
    TSVM_TRY(tsvm_identities(call, a, wanted == TSVM_ALL_VECTORS ? columns : kept, columns, &f->v));
    tsvm_batch u = tsvm_batch_of(f->u), vh = tsvm_batch_of(f->v);
    /* The sizes that zgesdd's manual asks for. */
    bool is_complex = tsvm_dtype_is_complex(a->dtype);
    int64_t reals = shorter * (kept ? tsvm_max(5 * shorter + 7, 2 * (rows + columns) + 1) : 7);
    void *real_work, *integer_work;
    TSVM_TRY(tsvm_scratch(call->exec, is_complex ? reals : 0, sizeof(double), &real_work));
    TSVM_TRY(tsvm_scratch(call->exec, 8 * shorter, sizeof(int32_t), &integer_work));
    for (int64_t i = 0; i < all.count; i++) {
        void *arrays[] = {tsvm_matrix_at(all, i).data,
                          tsvm_vector_at(f->s, i),
                          tsvm_matrix_at(u, i).data,
                          tsvm_matrix_at(vh, i).data,
                          is_complex ? real_work : integer_work,
                          integer_work};
        int32_t failure;
        TSVM_TRY(tsvm_lapack(call->exec, TSVM_LAPACK_GESDD, a->dtype,
                             (int64_t[]){"NSA"[wanted], rows, columns, rows, rows, vh.first.rows},
                             arrays, &failure));
        TSVM_TRY(tsvm_expect_convergence(failure == 0, i));
    }
    return tsvm_adjoint(call, f->v, &f->v);
}

tsvm_status *tsvm_factor_svd(tsvm_op_call *call, const tsvm_tensor *x, tsvm_vectors wanted,
                             tsvm_svd *out) {
    TSVM_TRY(tsvm_expect_matrices(x, false));
    int64_t rows = x->size[x->rank - 2], columns = x->size[x->rank - 1];
    bool by_lapack = tsvm_goes_to_lapack(x), turned = !by_lapack && rows < columns;
    tsvm_tensor *a;
    *out = (tsvm_svd){0};
    TSVM_TRY(tsvm_transpose(call, x, turned ? -2 : -1, -1, &a));
    TSVM_TRY(tsvm_host_matrices(call, a, &a));
    TSVM_TRY(tsvm_vector_for_each(call, a, tsvm_dtype_to_real(a->dtype), tsvm_min(rows, columns),
                                  &out->s));
    TSVM_TRY((by_lapack ? svd_by_lapack : svd_by_rotations)(call, a, wanted, out));
    if (turned)
        *out = (tsvm_svd){out->v, out->s, out->u};
    return NULL;
}

tsvm_status *tsvm_singular_values(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    if (tsvm_is_recording(call))
        return tsvm_record_singular_values(call, x, out);
    tsvm_device device = call->device;
    tsvm_tensor *host;
    tsvm_svd f;
    TSVM_TRY(tsvm_read_on_host(call, x, &host));
    call->device = (tsvm_device){0};
    tsvm_status *status = tsvm_factor_svd(call, host, TSVM_NO_VECTORS, &f);
    call->device = device;
    TSVM_TRY(status);
    TSVM_TRY(tsvm_to_device(call, f.s, device, out));
    return tsvm_cast(call, *out, tsvm_dtype_to_real(x->dtype), out);
}
