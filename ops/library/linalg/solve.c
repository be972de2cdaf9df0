/* Determinants, inverses and linear systems. */
#include "ops/autograd/rules.h"
#include "ops/compute/primitives/linalg.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/library/linalg/factor.h"
#include "ops/tensor/map.h"
#include "ops/tensor/views.h"

typedef tsvm_triangle_part triangle;

typedef struct {
    tsvm_tensor *factors, *pivots, *failures;
} elimination;

static tsvm_status *eliminate(tsvm_op_call *call, const tsvm_tensor *x, elimination *out) {
    TSVM_TRY(tsvm_expect_matrices(x, true));
    TSVM_TRY(tsvm_host_matrices(call, x, &out->factors));
    return tsvm_factor_lu(call, out->factors, &out->pivots, &out->failures);
}

/* The underscore forms give these after their usual results. */
static tsvm_status *return_factors(tsvm_op_call *call, elimination done) {
    TSVM_TRY(tsvm_return_narrowed(call, done.factors));
    return tsvm_return_tensor(call, done.pivots);
}

/* Whether the first argument's matrices must leave their device, which takes small real ones. */
static bool needs_host(const tsvm_op_call *call) {
    const tsvm_tensor *a = tsvm_arg_tensor(call, 0);
    return call->device.kind != TSVM_CPU &&
           (tsvm_dtype_is_complex(a->dtype) ||
            (a->rank > 0 && a->size[a->rank - 1] > TSVM_MOST_DEVICE_ORDER));
}

static tsvm_status *op_determinant(tsvm_op_call *call) {
    if (needs_host(call))
        return tsvm_return_from_host(call);
    tsvm_determinant_form form = call->op->variant;
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *out, *logarithms = NULL;
    elimination done;
    TSVM_TRY(eliminate(call, a, &done));
    TSVM_TRY(tsvm_empty(call, a->dtype, a->rank - 2, a->size, &out));
    if (form == TSVM_SIGN_AND_LOGARITHM)
        TSVM_TRY(tsvm_empty(call, TSVM_FLOAT64, a->rank - 2, a->size, &logarithms));
    TSVM_TRY(tsvm_run_determinant(
        call,
        &(tsvm_determinant){form, done.factors->dtype, a->dtype, (int32_t)a->size[a->rank - 1],
                            tsvm_numel(out), tsvm_data(done.factors), tsvm_data(done.pivots),
                            tsvm_data(out), logarithms ? tsvm_data(logarithms) : NULL}));
    TSVM_TRY(tsvm_return_tensor(call, out));
    if (logarithms)
        TSVM_TRY(tsvm_return_narrowed(call, logarithms));
    return call->op->schema.result_count > 2 ? return_factors(call, done) : NULL;
}

static tsvm_status *expect_no_failure(tsvm_op_call *call, const tsvm_tensor *failures,
                                      const char *fault) {
    tsvm_tensor *on_host;
    TSVM_TRY(tsvm_read_on_host(call, failures, &on_host));
    return tsvm_expect_no_failure(on_host, fault);
}

/* An operator with a second result gives the failures there, and its last argument says whether
 * they are errors as well. */
static tsvm_status *return_checked(tsvm_op_call *call, const tsvm_tensor *result,
                                   const tsvm_tensor *failures, const char *fault) {
    bool gives_failures = call->op->schema.result_count > 1;
    if (!gives_failures || tsvm_arg_bool(call, call->arg_count - 1))
        TSVM_TRY(expect_no_failure(call, failures, fault));
    TSVM_TRY(tsvm_return_narrowed(call, result));
    return gives_failures ? tsvm_return_tensor(call, failures) : NULL;
}

/* `b` is a working copy, and becomes the solution. */
static tsvm_status *solve_factored(tsvm_op_call *call, elimination done, const tsvm_tensor *b) {
    TSVM_TRY(tsvm_solve_triangle(call, done.factors,
                                 (triangle){.unit_diagonal = true, .pivots = done.pivots}, b));
    return tsvm_solve_triangle(call, done.factors, (triangle){.upper = true}, b);
}

static tsvm_status *invert_each(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **inverse,
                                tsvm_tensor **failures) {
    elimination done;
    TSVM_TRY(eliminate(call, x, &done));
    *failures = done.failures;
    TSVM_TRY(
        tsvm_identities(call, done.factors, x->size[x->rank - 1], x->size[x->rank - 1], inverse));
    return solve_factored(call, done, *inverse);
}

tsvm_status *tsvm_invert(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    tsvm_tensor *failures;
    TSVM_TRY(invert_each(call, x, out, &failures));
    TSVM_TRY(expect_no_failure(call, failures, "singular"));
    return tsvm_cast(call, *out, x->dtype, out);
}

tsvm_status *tsvm_invert_unchecked(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    tsvm_tensor *failures;
    TSVM_TRY(invert_each(call, x, out, &failures));
    return tsvm_cast(call, *out, x->dtype, out);
}

static tsvm_status *op_inverse(tsvm_op_call *call) {
    if (needs_host(call))
        return tsvm_return_from_host(call);
    tsvm_tensor *inverse, *failures;
    TSVM_TRY(invert_each(call, tsvm_arg_tensor(call, 0), &inverse, &failures));
    return return_checked(call, inverse, failures, "singular");
}

/* Gives the factors of the first argument, their pivots and their failures. Its batch may be
 * smaller than that of a solution. */
static tsvm_status *return_lu(tsvm_op_call *call) {
    elimination done;
    TSVM_TRY(eliminate(call, tsvm_arg_tensor(call, 0), &done));
    if (tsvm_arg_bool(call, call->arg_count - 1))
        TSVM_TRY(expect_no_failure(call, done.failures, "singular"));
    TSVM_TRY(return_factors(call, done));
    return tsvm_return_tensor(call, done.failures);
}

static tsvm_status *op_solve(tsvm_op_call *call) {
    if (needs_host(call))
        return tsvm_return_from_host(call);
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *b = tsvm_arg_tensor(call, 1);
    bool left = tsvm_arg_bool(call, 2);
    bool vectors = b->rank == 1 ||
                   (b->rank == a->rank - 1 && !memcmp(a->size, b->size, b->rank * sizeof *b->size));
    if (vectors)
        TSVM_TRY(tsvm_unsqueeze(call, b, -1, &b));
    TSVM_TRY(tsvm_prepare_system(call, left, true, &a, &b));
    elimination done = {a};
    TSVM_TRY(tsvm_factor_lu(call, a, &done.pivots, &done.failures));
    TSVM_TRY(solve_factored(call, done, b));
    TSVM_TRY(vectors ? tsvm_squeeze(call, b, -1, &b)
                     : tsvm_transpose(call, b, left ? -1 : -2, -1, &b));
    if (call->op->schema.result_count <= 2)
        return return_checked(call, b, done.failures, "singular");
    TSVM_TRY(tsvm_return_narrowed(call, b));
    return return_lu(call);
}

/* Replaces `*b` by the solution. */
static tsvm_status *solve_triangular(tsvm_op_call *call, tsvm_tensor *a, triangle part, bool left,
                                     tsvm_tensor **b) {
    TSVM_TRY(tsvm_prepare_system(call, left, true, &a, b));
    part.upper ^= !left;
    TSVM_TRY(tsvm_solve_triangle(call, a, part, *b));
    return tsvm_transpose(call, *b, left ? -1 : -2, -1, b);
}

static tsvm_status *op_solve_triangular(tsvm_op_call *call) {
    if (needs_host(call))
        return tsvm_return_from_host(call);
    tsvm_tensor *b = tsvm_arg_tensor(call, 1);
    triangle part = {tsvm_arg_bool(call, 2), tsvm_arg_bool(call, 4)};
    TSVM_TRY(solve_triangular(call, tsvm_arg_tensor(call, 0), part, tsvm_arg_bool(call, 3), &b));
    return tsvm_return_narrowed(call, b);
}

/* The older form, which also gives a copy of the matrices. */
static tsvm_status *op_triangular_solve(tsvm_op_call *call) {
    tsvm_tensor *b = tsvm_arg_tensor(call, 0), *a = tsvm_arg_tensor(call, 1), *used;
    bool transposed = tsvm_arg_bool(call, 3);
    triangle part = {tsvm_arg_bool(call, 2) != transposed, tsvm_arg_bool(call, 4)};
    TSVM_TRY(tsvm_prepare_system(call, true, false, &a, &b));
    TSVM_TRY(tsvm_transpose(call, a, transposed ? -2 : -1, -1, &used));
    TSVM_TRY(solve_triangular(call, used, part, true, &b));
    TSVM_TRY(tsvm_return_narrowed(call, b));
    return tsvm_return_narrowed(call, a);
}

static tsvm_status *op_cholesky(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *failures;
    bool upper = tsvm_arg_bool(call, 1);
    TSVM_TRY(tsvm_expect_matrices(a, true));
    TSVM_TRY(tsvm_transpose(call, a, upper ? -2 : -1, -1, &a));
    TSVM_TRY(tsvm_host_matrices(call, a, &a));
    TSVM_TRY(tsvm_factor_cholesky(call, a, &failures));
    if (upper) {
        TSVM_TRY(tsvm_transpose(call, a, -2, -1, &a));
        TSVM_TRY(tsvm_host_matrices(call, a, &a));
    }
    return return_checked(call, a, failures, "not positive definite");
}

/* The last two arguments are a factor and whether it is the upper one. With no right side before
 * them, that is the identity. */
static tsvm_status *op_cholesky_solve(tsvm_op_call *call) {
    tsvm_tensor *b = tsvm_arg_tensor(call, 0), *a = tsvm_arg_tensor(call, call->arg_count - 2);
    TSVM_TRY(tsvm_expect_matrices(a, true));
    if (call->arg_count == 2)
        TSVM_TRY(tsvm_identities(call, a, a->size[a->rank - 1], a->size[a->rank - 1], &b));
    if (tsvm_arg_bool(call, call->arg_count - 1))
        TSVM_TRY(tsvm_adjoint(call, a, &a));
    TSVM_TRY(tsvm_prepare_system(call, true, true, &a, &b));
    TSVM_TRY(tsvm_solve_triangle(call, a, (triangle){0}, b));
    TSVM_TRY(tsvm_adjoint(call, a, &a));
    TSVM_TRY(tsvm_host_matrices(call, a, &a));
    TSVM_TRY(tsvm_solve_triangle(call, a, (triangle){.upper = true}, b));
    return tsvm_return_narrowed(call, b);
}

const tsvm_op_def tsvm_solve_ops[] = {
    {"aten::det(Tensor self) -> Tensor", op_determinant, 0, TSVM_DETERMINANT,
     .backward = tsvm_det_backward},
    {"aten::linalg_det(Tensor A) -> Tensor", op_determinant, 0, TSVM_DETERMINANT,
     .backward = tsvm_det_backward},
    {"aten::_linalg_det(Tensor A) -> (Tensor result, Tensor LU, Tensor pivots)", op_determinant, 0,
     TSVM_DETERMINANT, .backward = tsvm_det_backward},
    {"aten::logdet(Tensor self) -> Tensor", op_determinant, 0, TSVM_LOG_DETERMINANT,
     .backward = tsvm_logdet_backward},
    {"aten::slogdet(Tensor self) -> (Tensor sign, Tensor logabsdet)", op_determinant, 0,
     TSVM_SIGN_AND_LOGARITHM, .backward = tsvm_slogdet_backward},
    {"aten::linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet)", op_determinant, 0,
     TSVM_SIGN_AND_LOGARITHM, .backward = tsvm_slogdet_backward},
    {"aten::_linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet, Tensor LU, Tensor pivots)",
     op_determinant, 0, TSVM_SIGN_AND_LOGARITHM, .backward = tsvm_slogdet_backward},
    {"aten::inverse(Tensor self) -> Tensor", op_inverse, TSVM_OP_SYNCHRONISES,
     .backward = tsvm_inverse_backward},
    {"aten::linalg_inv(Tensor A) -> Tensor", op_inverse, TSVM_OP_SYNCHRONISES,
     .backward = tsvm_inverse_backward},
    {"aten::linalg_inv_ex(Tensor A, *, bool check_errors=False) -> (Tensor inverse, Tensor info)",
     op_inverse, .backward = tsvm_inverse_backward},
    {"aten::linalg_solve(Tensor A, Tensor B, *, bool left=True) -> Tensor", op_solve,
     TSVM_OP_SYNCHRONISES, .backward = tsvm_solve_backward},
    {"aten::linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False) -> (Tensor result, Tensor info)",
     op_solve, .backward = tsvm_solve_backward},
    {"aten::_linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False) -> (Tensor result, Tensor LU, Tensor pivots, Tensor info)",
     op_solve, .backward = tsvm_solve_backward},
    {"aten::linalg_solve_triangular(Tensor self, Tensor B, *, bool upper, bool left=True, bool unitriangular=False) -> Tensor",
     op_solve_triangular, .backward = tsvm_solve_triangular_backward},
    {"aten::triangular_solve(Tensor self, Tensor A, bool upper=True, bool transpose=False, bool unitriangular=False) -> (Tensor solution, Tensor cloned_coefficient)",
     op_triangular_solve, TSVM_OP_HOST_ONLY},
    {"aten::cholesky(Tensor self, bool upper=False) -> Tensor", op_cholesky, TSVM_OP_HOST_ONLY,
     .backward = tsvm_cholesky_backward},
    {"aten::linalg_cholesky(Tensor self, *, bool upper=False) -> Tensor", op_cholesky,
     TSVM_OP_HOST_ONLY, .backward = tsvm_cholesky_backward},
    {"aten::linalg_cholesky_ex(Tensor self, *, bool upper=False, bool check_errors=False) -> (Tensor L, Tensor info)",
     op_cholesky, TSVM_OP_HOST_ONLY, .backward = tsvm_cholesky_backward},
    {"aten::cholesky_solve(Tensor self, Tensor input2, bool upper=False) -> Tensor",
     op_cholesky_solve, TSVM_OP_HOST_ONLY},
    {"aten::_cholesky_solve_helper(Tensor self, Tensor A, bool upper) -> Tensor", op_cholesky_solve,
     TSVM_OP_HOST_ONLY},
    {"aten::cholesky_inverse(Tensor self, bool upper=False) -> Tensor", op_cholesky_solve,
     TSVM_OP_HOST_ONLY},
    {0},
};
