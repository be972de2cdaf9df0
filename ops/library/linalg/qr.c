/* QR, and Householder's reflectors as LAPACK keeps them. */
#include "ops/library/linalg/factor.h"
#include "ops/library/linalg/lapack.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/views.h"

static tsvm_status *op_qr(tsvm_op_call *call) {
    enum { COMPLETE, REDUCED, ONLY_R };
    static const char *const modes[] = {"complete", "reduced", "r", NULL};
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *q, *scales;
    int mode = call->args[1].kind == TSVM_BOOL && tsvm_arg_bool(call, 1) ? REDUCED : COMPLETE;
    if (call->args[1].kind == TSVM_STRING)
        TSVM_TRY(tsvm_arg_choice(call, 1, modes, &mode));
    TSVM_TRY(tsvm_expect_matrices(a, false));
    TSVM_TRY(tsvm_host_matrices(call, a, &a));
    int64_t kept = a->size[a->rank - 2];
    if (mode != COMPLETE)
        kept = tsvm_min(kept, a->size[a->rank - 1]);
    TSVM_TRY(tsvm_factor_qr(call, a, &scales));
    TSVM_TRY(mode == ONLY_R ? tsvm_empty(call, a->dtype, 1, (int64_t[]){0}, &q)
                            : tsvm_multiply_reflectors(call, a, scales, kept, &q));
    TSVM_TRY(tsvm_narrow(call, a, -2, 0, kept, &a));
    TSVM_TRY(tsvm_triangle(call, a, 0, true, &a));
    TSVM_TRY(tsvm_host_matrices(call, a, &a));
    TSVM_TRY(tsvm_return_narrowed(call, q));
    return tsvm_return_narrowed(call, a);
}

static tsvm_status *op_geqrf(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *scales;
    TSVM_TRY(tsvm_expect_matrices(a, false));
    TSVM_TRY(tsvm_host_matrices(call, a, &a));
    TSVM_TRY(tsvm_factor_qr(call, a, &scales));
    TSVM_TRY(tsvm_return_narrowed(call, a));
    return tsvm_return_narrowed(call, scales);
}

/* Working copies of the first two arguments. */
static tsvm_status *arg_reflectors(tsvm_op_call *call, tsvm_tensor **a, tsvm_tensor **scales) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0), *tau = tsvm_arg_tensor(call, 1);
    TSVM_TRY(tsvm_expect_matrices(x, false));
    TSVM_TRY(tsvm_expect_dtype(tau, "tau", x->dtype));
    if (tau->rank != x->rank - 1 ||
        memcmp(tau->size, x->size, (x->rank - 2) * sizeof *x->size) != 0 ||
        tau->size[tau->rank - 1] > tsvm_min(x->size[x->rank - 2], x->size[x->rank - 1]))
        return tsvm_error(TSVM_ERR_SHAPE, "a tau of %s does not suit reflectors of %s",
                          tsvm_show_sizes(tau).text, tsvm_show_sizes(x).text);
    TSVM_TRY(tsvm_host_matrices(call, x, a));
    return tsvm_contiguous_as(call, tau, (*a)->dtype, scales);
}

static tsvm_status *op_householder_product(tsvm_op_call *call) {
    tsvm_tensor *a, *scales, *q;
    TSVM_TRY(arg_reflectors(call, &a, &scales));
    if (a->size[a->rank - 2] < a->size[a->rank - 1])
        return tsvm_error(TSVM_ERR_SHAPE, "expected no more columns than rows, but got %s",
                          tsvm_show_sizes(a).text);
    TSVM_TRY(tsvm_multiply_reflectors(call, a, scales, a->size[a->rank - 1], &q));
    return tsvm_return_narrowed(call, q);
}

static tsvm_status *op_ormqr(tsvm_op_call *call) {
    tsvm_tensor *a, *scales, *other = tsvm_arg_tensor(call, 2);
    bool left = tsvm_arg_bool(call, 3);
    TSVM_TRY(arg_reflectors(call, &a, &scales));
    TSVM_TRY(tsvm_expect_dtype(other, "other", tsvm_arg_tensor(call, 0)->dtype));
    int64_t side = a->size[a->rank - 2];
    if (other->rank != a->rank ||
        memcmp(other->size, a->size, (a->rank - 2) * sizeof *a->size) != 0 ||
        other->size[a->rank - 1 - left] != side)
        return tsvm_error(TSVM_ERR_SHAPE, "reflectors of %s can't multiply %s",
                          tsvm_show_sizes(a).text, tsvm_show_sizes(other).text);
    TSVM_TRY(tsvm_host_matrices_as(call, other, a->dtype, &other));
    tsvm_batch reflectors = tsvm_batch_of(a), all = tsvm_batch_of(other);
    int form = !tsvm_arg_bool(call, 4) ? 'N' : tsvm_dtype_is_complex(a->dtype) ? 'C' : 'T';
    int64_t numbers[] = {left ? 'L' : 'R',
                         form,
                         all.first.rows,
                         all.first.columns,
                         scales->size[scales->rank - 1],
                         side,
                         all.first.rows};
    for (int64_t i = 0; i < tsvm_min(all.count, reflectors.count); i++)
        TSVM_TRY(tsvm_lapack(call->exec, TSVM_LAPACK_ORMQR, a->dtype, numbers,
                             (void *[]){tsvm_matrix_at(reflectors, i).data,
                                        tsvm_vector_at(scales, i), tsvm_matrix_at(all, i).data},
                             NULL));
    return tsvm_return_narrowed(call, other);
}

const tsvm_op_def tsvm_qr_ops[] = {
    {"aten::linalg_qr(Tensor A, str mode=\"reduced\") -> (Tensor Q, Tensor R)", op_qr,
     TSVM_OP_HOST_ONLY},
    {"aten::qr(Tensor self, bool some=True) -> (Tensor Q, Tensor R)", op_qr, TSVM_OP_HOST_ONLY},
    {"aten::geqrf(Tensor self) -> (Tensor a, Tensor tau)", op_geqrf, TSVM_OP_HOST_ONLY},
    {"aten::linalg_householder_product(Tensor input, Tensor tau) -> Tensor", op_householder_product,
     TSVM_OP_HOST_ONLY},
    {"aten::orgqr(Tensor self, Tensor input2) -> Tensor", op_householder_product,
     TSVM_OP_HOST_ONLY},
    {"aten::ormqr(Tensor self, Tensor input2, Tensor input3, bool left=True, bool transpose=False) -> Tensor",
     op_ormqr, TSVM_OP_HOST_ONLY},
    {0},
};
