/* The factorisations whose pivots a model sees, LU and LDL, and the systems that they solve. */
#include "ops/library/linalg/factor.h"
#include "ops/library/linalg/lapack.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/views.h"

/* The variant says that `check_errors` is ignored. */
static tsvm_status *return_factored(tsvm_op_call *call, const tsvm_tensor *factors,
                                    const tsvm_tensor *pivots, const tsvm_tensor *failures) {
    bool gives_failures = call->op->schema.result_count > 2;
    if (!gives_failures || (tsvm_arg_bool(call, 2) && !call->op->variant))
        TSVM_TRY(tsvm_expect_no_failure(failures, "singular"));
    TSVM_TRY(tsvm_return_narrowed(call, factors));
    TSVM_TRY(tsvm_return_tensor(call, pivots));
    return gives_failures ? tsvm_return_tensor(call, failures) : NULL;
}

static tsvm_status *factor_argument(tsvm_op_call *call, tsvm_tensor **factors, tsvm_tensor **pivots,
                                    tsvm_tensor **failures) {
    TSVM_TRY(tsvm_expect_matrices(tsvm_arg_tensor(call, 0), false));
    if (!tsvm_arg_bool(call, 1))
        return tsvm_error(TSVM_ERR_VALUE, "LU needs pivoting, as it does on PyTorch's CPU");
    TSVM_TRY(tsvm_host_matrices(call, tsvm_arg_tensor(call, 0), factors));
    return tsvm_factor_lu(call, *factors, pivots, failures);
}

static tsvm_status *op_lu_factor(tsvm_op_call *call) {
    tsvm_tensor *factors, *pivots, *failures;
    TSVM_TRY(factor_argument(call, &factors, &pivots, &failures));
    return return_factored(call, factors, pivots, failures);
}

/* Checks a model's pivots against the factors that they came with, and gives them contiguous, for
 * each matrix of `batch`. LDL marks a block of two rows by a pair of equal negative pivots. */
static tsvm_status *check_pivots(tsvm_op_call *call, const tsvm_tensor *factors,
                                 const tsvm_tensor *batch, bool has_blocks, tsvm_tensor **pivots) {
    const tsvm_tensor *given = *pivots;
    int64_t rows = factors->size[factors->rank - 2],
            steps = tsvm_min(rows, factors->size[factors->rank - 1]), size[TSVM_MAX_RANK];
    memcpy(size, factors->size, sizeof size);
    size[factors->rank - 2] = steps;
    TSVM_TRY(tsvm_expect_sizes(given, "the pivots", factors->rank - 1, size));
    if (!has_blocks || !tsvm_dtype_is_integer(given->dtype))
        TSVM_TRY(tsvm_expect_dtype(given, "the pivots", TSVM_INT32));
    TSVM_TRY(tsvm_vector_for_each(call, batch, TSVM_INT32, steps, pivots));
    TSVM_TRY(tsvm_copy_into(call, *pivots, given));
    const int32_t *swaps = tsvm_data(*pivots);
    for (int64_t i = 0, count = tsvm_numel(*pivots); i < count; i++) {
        bool is_block = has_blocks && swaps[i] < 0 && (i + 1) % steps && swaps[i + 1] == swaps[i];
        int64_t row = is_block ? -(int64_t)swaps[i++] : swaps[i];
        if (row < 1 || row > rows)
            return tsvm_error(TSVM_ERR_VALUE, "expected pivots from 1 to %" PRId64 ", but got %d",
                              rows, swaps[i]);
    }
    return NULL;
}

static tsvm_status *return_empty(tsvm_op_call *call, tsvm_dtype dtype) {
    tsvm_tensor *empty;
    TSVM_TRY(tsvm_empty(call, dtype, 1, (int64_t[]){0}, &empty));
    return tsvm_return_narrowed(call, empty);
}

static tsvm_status *return_permutation(tsvm_op_call *call, const tsvm_tensor *factors,
                                       const tsvm_tensor *pivots) {
    int64_t rows = factors->size[factors->rank - 2];
    tsvm_tensor *p;
    TSVM_TRY(tsvm_identities(call, factors, rows, rows, &p));
    tsvm_swap_rows(pivots, true, p);
    TSVM_TRY(tsvm_contiguous(call, p, &p));
    return tsvm_return_narrowed(call, p);
}

static tsvm_status *return_triangles(tsvm_op_call *call, const tsvm_tensor *factors) {
    int64_t steps = tsvm_min(factors->size[factors->rank - 2], factors->size[factors->rank - 1]);
    tsvm_tensor *lower, *upper, *diagonal;
    TSVM_TRY(tsvm_narrow(call, factors, -1, 0, steps, &lower));
    TSVM_TRY(tsvm_triangle(call, lower, 0, false, &lower));
    TSVM_TRY(tsvm_diagonal(call, lower, 0, -2, -1, &diagonal));
    TSVM_TRY(tsvm_fill_with(call, diagonal, tsvm_of_int(1)));
    TSVM_TRY(tsvm_narrow(call, factors, -2, 0, steps, &upper));
    TSVM_TRY(tsvm_triangle(call, upper, 0, true, &upper));
    TSVM_TRY(tsvm_return_narrowed(call, lower));
    return tsvm_return_narrowed(call, upper);
}

static tsvm_status *op_lu(tsvm_op_call *call) {
    tsvm_tensor *factors, *pivots, *failures;
    TSVM_TRY(factor_argument(call, &factors, &pivots, &failures));
    TSVM_TRY(return_permutation(call, factors, pivots));
    return return_triangles(call, factors);
}

static tsvm_status *op_lu_unpack(tsvm_op_call *call) {
    tsvm_tensor *factors = tsvm_arg_tensor(call, 0), *pivots = tsvm_arg_tensor(call, 1);
    TSVM_TRY(tsvm_expect_matrices(factors, false));
    if (tsvm_arg_bool(call, 3))
        TSVM_TRY(check_pivots(call, factors, factors, false, &pivots));
    TSVM_TRY(tsvm_arg_bool(call, 3) ? return_permutation(call, factors, pivots)
                                    : return_empty(call, factors->dtype));
    if (tsvm_arg_bool(call, 2))
        return return_triangles(call, factors);
    TSVM_TRY(return_empty(call, factors->dtype));
    return return_empty(call, factors->dtype);
}

/* The older form has the right side first. A system x a = b is solved as a* x* = b*. */
static tsvm_status *op_lu_solve(tsvm_op_call *call) {
    bool is_older = call->arg_count == 3, left = is_older || tsvm_arg_bool(call, 3);
    bool adjoint = (!is_older && tsvm_arg_bool(call, 4)) == left;
    tsvm_tensor *given = tsvm_arg_tensor(call, is_older), *a = given;
    tsvm_tensor *pivots = tsvm_arg_tensor(call, 1 + is_older),
                *b = tsvm_arg_tensor(call, is_older ? 0 : 2);
    TSVM_TRY(tsvm_expect_matrices(a, true));
    TSVM_TRY(tsvm_expect_matrices(b, false));
    TSVM_TRY(adjoint ? tsvm_adjoint(call, a, &a) : NULL);
    TSVM_TRY(left ? NULL : tsvm_adjoint(call, b, &b));
    TSVM_TRY(tsvm_prepare_system(call, true, true, &a, &b));
    TSVM_TRY(check_pivots(call, given, a, false, &pivots));
    if (!adjoint)
        tsvm_swap_rows(pivots, false, b);
    TSVM_TRY(tsvm_solve_triangle(call, a, (tsvm_triangle_part){false, !adjoint}, b));
    TSVM_TRY(tsvm_solve_triangle(call, a, (tsvm_triangle_part){true, adjoint}, b));
    if (adjoint)
        tsvm_swap_rows(pivots, true, b);
    TSVM_TRY(left ? NULL : tsvm_adjoint(call, b, &b));
    return tsvm_return_narrowed(call, b);
}

static tsvm_status *op_ldl_factor(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *pivots, *failures;
    TSVM_TRY(tsvm_expect_matrices(a, true));
    TSVM_TRY(tsvm_host_matrices_as(call, a, a->dtype, &a));
    tsvm_batch all = tsvm_batch_of(a);
    TSVM_TRY(tsvm_vector_for_each(call, a, TSVM_INT32, all.first.rows, &pivots));
    TSVM_TRY(tsvm_new_failures(call, a, &failures));
    for (int64_t i = 0; i < all.count; i++) {
        tsvm_host_matrix m = tsvm_matrix_at(all, i);
        tsvm_clear_upper(m, a->dtype);
        TSVM_TRY(tsvm_lapack(
            call->exec, tsvm_arg_bool(call, 1) ? TSVM_LAPACK_HETRF : TSVM_LAPACK_SYTRF, a->dtype,
            (int64_t[]){'L', m.rows, m.rows}, (void *[]){m.data, tsvm_vector_at(pivots, i)},
            (int32_t *)tsvm_data(failures) + i));
    }
    return return_factored(call, a, pivots, failures);
}

static tsvm_status *op_ldl_solve(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *pivots = tsvm_arg_tensor(call, 1),
                *b = tsvm_arg_tensor(call, 2);
    TSVM_TRY(tsvm_prepare_system(call, true, false, &a, &b));
    TSVM_TRY(check_pivots(call, tsvm_arg_tensor(call, 0), a, true, &pivots));
    tsvm_batch factors = tsvm_batch_of(a), all = tsvm_batch_of(b);
    int64_t n = all.first.rows;
    for (int64_t i = 0; i < all.count; i++)
        TSVM_TRY(tsvm_lapack(call->exec,
                             tsvm_arg_bool(call, 3) ? TSVM_LAPACK_HETRS : TSVM_LAPACK_SYTRS,
                             a->dtype, (int64_t[]){'L', n, all.first.columns, n, n},
                             (void *[]){tsvm_matrix_at(factors, i).data, tsvm_vector_at(pivots, i),
                                        tsvm_matrix_at(all, i).data},
                             NULL));
    return tsvm_return_narrowed(call, b);
}

const tsvm_op_def tsvm_pivoted_ops[] = {
    {"aten::linalg_lu_factor(Tensor A, *, bool pivot=True) -> (Tensor LU, Tensor pivots)",
     op_lu_factor, TSVM_OP_HOST_ONLY},
    {"aten::linalg_lu_factor_ex(Tensor A, *, bool pivot=True, bool check_errors=False) -> (Tensor LU, Tensor pivots, Tensor info)",
     op_lu_factor, TSVM_OP_HOST_ONLY},
    {"aten::_lu_with_info(Tensor self, bool pivot=True, bool check_errors=True) -> (Tensor LU, Tensor pivots, Tensor info)",
     op_lu_factor, TSVM_OP_HOST_ONLY, true},
    {"aten::linalg_lu(Tensor A, *, bool pivot=True) -> (Tensor P, Tensor L, Tensor U)", op_lu,
     TSVM_OP_HOST_ONLY},
    {"aten::lu_unpack(Tensor LU_data, Tensor LU_pivots, bool unpack_data=True, bool unpack_pivots=True) -> (Tensor P, Tensor L, Tensor U)",
     op_lu_unpack, TSVM_OP_HOST_ONLY},
    {"aten::linalg_lu_solve(Tensor LU, Tensor pivots, Tensor B, *, bool left=True, bool adjoint=False) -> Tensor",
     op_lu_solve, TSVM_OP_HOST_ONLY},
    {"aten::lu_solve(Tensor self, Tensor LU_data, Tensor LU_pivots) -> Tensor", op_lu_solve,
     TSVM_OP_HOST_ONLY},
    {"aten::linalg_ldl_factor(Tensor self, *, bool hermitian=False) -> (Tensor LD, Tensor pivots)",
     op_ldl_factor, TSVM_OP_HOST_ONLY},
    {"aten::linalg_ldl_factor_ex(Tensor self, *, bool hermitian=False, bool check_errors=False) -> (Tensor LD, Tensor pivots, Tensor info)",
     op_ldl_factor, TSVM_OP_HOST_ONLY},
    {"aten::linalg_ldl_solve(Tensor LD, Tensor pivots, Tensor B, *, bool hermitian=False) -> Tensor",
     op_ldl_solve, TSVM_OP_HOST_ONLY},
    {0},
};
