/* Determinants, inverses and linear systems, by elimination and by Cholesky's method. */
#include "ops/library/linalg/matrices.h"
#include "ops/tensor/map.h"
#include "ops/tensor/views.h"

typedef tsvm_host_matrix matrix;

typedef struct {
    bool upper, unit_diagonal;
} triangle;

/* Replaces `b` by the solution of a x = b, and reads only a triangle of `a`. */
static tsvm_status *substitute(const tsvm_exec *exec, matrix a, triangle part, matrix b) {
    int64_t n = a.rows;
    for (int64_t c = 0; c < b.columns; c++) {
        TSVM_TRY(tsvm_exec_poll(exec));
        double *x = tsvm_column(b, c);
        for (int64_t step = 0; step < n; step++) {
            int64_t k = part.upper ? n - 1 - step : step, first = part.upper ? 0 : k + 1;
            if (!part.unit_diagonal)
                x[k] /= tsvm_column(a, k)[k];
            tsvm_add_scaled(x + first, -x[k], tsvm_column(a, k) + first, n - 1 - step);
        }
    }
    return NULL;
}

typedef struct {
    bool odd;        /* whether the rows were swapped an odd number of times */
    int32_t failure; /* the first pivot that was zero, counted from 1; or 0 */
} elimination;

/* Replaces `a` by its factors L and U, with partial pivoting. The rows of `b` move with those of
 * `a`. `pivots` is NULL, or gets the row that each was swapped with, counted from 1. */
static tsvm_status *eliminate(const tsvm_exec *exec, matrix a, matrix b, int32_t *pivots,
                              elimination *out) {
    int64_t n = a.rows;
    *out = (elimination){0};
    for (int64_t k = 0; k < n; k++) {
        TSVM_TRY(tsvm_exec_poll(exec));
        double *column = tsvm_column(a, k);
        int64_t best = k;
        for (int64_t i = k + 1; i < n; i++)
            best = fabs(column[i]) > fabs(column[best]) ? i : best;
        if (pivots)
            pivots[k] = (int32_t)best + 1;
        if (best != k) {
            tsvm_swap_doubles(a.data + k, a.data + best, n, n);
            tsvm_swap_doubles(b.data + k, b.data + best, b.columns, n);
            out->odd = !out->odd;
        }
        if (column[k] == 0) {
            out->failure = out->failure ? out->failure : k + 1;
            continue;
        }
        for (int64_t i = k + 1; i < n; i++)
            column[i] /= column[k];
        for (int64_t j = k + 1; j < n; j++)
            tsvm_add_scaled(tsvm_column(a, j) + k + 1, -tsvm_column(a, j)[k], column + k + 1,
                            n - k - 1);
    }
    return NULL;
}

/* The underscore forms give the factors and the pivots after their `usual` results. For a working
 * copy of square matrices, this makes those pivots; else NULL. */
static tsvm_status *new_pivots(tsvm_op_call *call, uint32_t usual, const tsvm_tensor *a,
                               tsvm_tensor **out) {
    *out = NULL;
    return call->op->schema.result_count > usual
               ? tsvm_empty(call, TSVM_INT32, a->rank - 1, a->size, out)
               : NULL;
}

static int32_t *pivots_of(const tsvm_tensor *pivots, int64_t at) {
    return pivots ? (int32_t *)tsvm_data(pivots) + at * pivots->size[pivots->rank - 1] : NULL;
}

static tsvm_status *return_factored(tsvm_op_call *call, const tsvm_tensor *factors,
                                    const tsvm_tensor *pivots) {
    if (!pivots)
        return NULL;
    TSVM_TRY(tsvm_return_narrowed(call, factors));
    return tsvm_return_tensor(call, pivots);
}

typedef enum { DETERMINANT, LOGARITHM, SIGN_AND_LOGARITHM } determinant_form;

static tsvm_status *op_determinant(tsvm_op_call *call) {
    determinant_form form = call->op->variant;
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *signs, *values, *pivots;
    TSVM_TRY(tsvm_expect_matrices(a, true));
    TSVM_TRY(tsvm_host_matrices(call, a, &a));
    TSVM_TRY(tsvm_empty(call, TSVM_FLOAT64, a->rank - 2, a->size, &signs));
    TSVM_TRY(tsvm_empty(call, TSVM_FLOAT64, a->rank - 2, a->size, &values));
    TSVM_TRY(new_pivots(call, 2, a, &pivots));
    for (int64_t i = 0; i < tsvm_numel(values); i++) {
        matrix m = tsvm_matrix_of(a, i);
        elimination done;
        TSVM_TRY(eliminate(call->exec, m, (matrix){.data = m.data}, pivots_of(pivots, i), &done));
        double sign = done.odd ? -1 : 1, product = sign, logarithm = 0;
        for (int64_t k = 0; k < m.rows; k++) {
            double pivot = tsvm_column(m, k)[k];
            sign *= (pivot > 0) - (pivot < 0);
            product *= pivot;
            logarithm += log(fabs(pivot));
        }
        if (form == LOGARITHM && sign < 0)
            logarithm = NAN;
        ((double *)tsvm_data(signs))[i] = sign;
        ((double *)tsvm_data(values))[i] = form == DETERMINANT ? product : logarithm;
    }
    if (form == SIGN_AND_LOGARITHM)
        TSVM_TRY(tsvm_return_narrowed(call, signs));
    TSVM_TRY(tsvm_return_narrowed(call, values));
    return return_factored(call, a, pivots);
}

/* Each matrix's failure, as `info` gives it in the operators that end with _ex. */
static tsvm_status *new_failures(tsvm_op_call *call, const tsvm_tensor *a, tsvm_tensor **out) {
    return tsvm_zeros(call, TSVM_INT32, a->rank - 2, a->size, out);
}

static tsvm_status *expect_no_failure(const tsvm_tensor *failures, const char *fault) {
    const int32_t *pivots = tsvm_data(failures);
    for (int64_t i = 0; i < tsvm_numel(failures); i++)
        if (pivots[i])
            return tsvm_error(TSVM_ERR_VALUE, "matrix %" PRId64 " is %s, as pivot %d shows", i,
                              fault, pivots[i] - 1);
    return NULL;
}

/* An operator with a second result gives the failures there, and its last argument says whether
 * they are errors as well. */
static tsvm_status *return_checked(tsvm_op_call *call, const tsvm_tensor *result,
                                   const tsvm_tensor *failures, const char *fault) {
    bool gives_failures = call->op->schema.result_count > 1;
    if (!gives_failures || tsvm_arg_bool(call, call->arg_count - 1))
        TSVM_TRY(expect_no_failure(failures, fault));
    TSVM_TRY(tsvm_return_narrowed(call, result));
    return gives_failures ? tsvm_return_tensor(call, failures) : NULL;
}

/* Where a whole batch shares one matrix, its right sides are the columns of one system. */
static matrix right_side(const tsvm_tensor *a, const tsvm_tensor *b, int64_t at) {
    matrix side = tsvm_matrix_of(b, at);
    side.columns *= tsvm_matrix_count(b) / tsvm_matrix_count(a);
    return side;
}

/* Both are working copies as prepare_system makes them, and `b` becomes the solution. */
static tsvm_status *solve_each(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_tensor *b,
                               tsvm_tensor **failures) {
    TSVM_TRY(new_failures(call, a, failures));
    for (int64_t i = 0; i < tsvm_matrix_count(a); i++) {
        matrix factors = tsvm_matrix_of(a, i), x = right_side(a, b, i);
        elimination done;
        TSVM_TRY(eliminate(call->exec, factors, x, NULL, &done));
        TSVM_TRY(substitute(call->exec, factors, (triangle){.unit_diagonal = true}, x));
        TSVM_TRY(substitute(call->exec, factors, (triangle){.upper = true}, x));
        ((int32_t *)tsvm_data(*failures))[i] = done.failure;
    }
    return NULL;
}

static tsvm_status *invert_each(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **inverse,
                                tsvm_tensor **failures) {
    tsvm_tensor *a;
    TSVM_TRY(tsvm_expect_matrices(x, true));
    TSVM_TRY(tsvm_host_matrices(call, x, &a));
    TSVM_TRY(tsvm_identities(call, a, a->size[a->rank - 1], a->size[a->rank - 1], inverse));
    return solve_each(call, a, *inverse, failures);
}

tsvm_status *tsvm_invert(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    tsvm_tensor *failures;
    TSVM_TRY(invert_each(call, x, out, &failures));
    TSVM_TRY(expect_no_failure(failures, "singular"));
    return tsvm_cast(call, *out, x->dtype, out);
}

tsvm_status *tsvm_invert_unchecked(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    tsvm_tensor *failures;
    TSVM_TRY(invert_each(call, x, out, &failures));
    return tsvm_cast(call, *out, x->dtype, out);
}

static tsvm_status *op_inverse(tsvm_op_call *call) {
    tsvm_tensor *inverse, *failures;
    TSVM_TRY(invert_each(call, tsvm_arg_tensor(call, 0), &inverse, &failures));
    return return_checked(call, inverse, failures, "singular");
}

/* Replaces both sides of a x = b by working copies whose batches are broadcast together. A system
 * x a = b is transposed into that form. With `shares`, a lone matrix `a` is not repeated. */
static tsvm_status *prepare_system(tsvm_op_call *call, bool left, bool shares, tsvm_tensor **a,
                                   tsvm_tensor **b) {
    TSVM_TRY(tsvm_expect_matrices(*a, true));
    TSVM_TRY(tsvm_expect_matrices(*b, false));
    TSVM_TRY(tsvm_expect_dtype(*b, "the right side", (*a)->dtype));
    if ((*b)->size[(*b)->rank - 1 - left] != (*a)->size[(*a)->rank - 1])
        return tsvm_error(TSVM_ERR_SHAPE, "a right side of %s does not suit matrices of %s",
                          tsvm_show_sizes(*b).text, tsvm_show_sizes(*a).text);
    tsvm_tensor **sides[] = {a, b};
    tsvm_ints shape = {0};
    for (int i = 0; i < 2; i++) {
        tsvm_tensor batch = {.rank = (*sides[i])->rank - 2};
        memcpy(batch.size, (*sides[i])->size, sizeof batch.size);
        TSVM_TRY(tsvm_broadcast_with(&shape, &batch));
    }
    shape.at[shape.count] = shape.at[shape.count + 1] = -1;
    for (int i = 0; i < 2; i++) {
        if (sides[i] == b || !shares || tsvm_matrix_count(*a) != 1)
            TSVM_TRY(tsvm_expand(call, *sides[i], shape.count + 2, shape.at, sides[i]));
        TSVM_TRY(tsvm_transpose(call, *sides[i], left ? -1 : -2, -1, sides[i]));
        TSVM_TRY(tsvm_host_matrices(call, *sides[i], sides[i]));
    }
    return NULL;
}

/* Gives the factors of the first argument, their pivots and their failures. Its batch may be
 * smaller than that of a solution. */
static tsvm_status *return_lu(tsvm_op_call *call) {
    tsvm_tensor *a, *pivots, *failures;
    TSVM_TRY(tsvm_host_matrices(call, tsvm_arg_tensor(call, 0), &a));
    TSVM_TRY(new_pivots(call, 0, a, &pivots));
    TSVM_TRY(new_failures(call, a, &failures));
    for (int64_t i = 0; i < tsvm_numel(failures); i++) {
        matrix m = tsvm_matrix_of(a, i);
        elimination done;
        TSVM_TRY(eliminate(call->exec, m, (matrix){.data = m.data}, pivots_of(pivots, i), &done));
        ((int32_t *)tsvm_data(failures))[i] = done.failure;
    }
    if (tsvm_arg_bool(call, call->arg_count - 1))
        TSVM_TRY(expect_no_failure(failures, "singular"));
    TSVM_TRY(return_factored(call, a, pivots));
    return tsvm_return_tensor(call, failures);
}

static tsvm_status *op_solve(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *b = tsvm_arg_tensor(call, 1), *failures;
    bool left = tsvm_arg_bool(call, 2);
    bool vectors = b->rank == 1 ||
                   (b->rank == a->rank - 1 && !memcmp(a->size, b->size, b->rank * sizeof *b->size));
    if (vectors)
        TSVM_TRY(tsvm_unsqueeze(call, b, -1, &b));
    TSVM_TRY(prepare_system(call, left, true, &a, &b));
    TSVM_TRY(solve_each(call, a, b, &failures));
    TSVM_TRY(vectors ? tsvm_squeeze(call, b, -1, &b)
                     : tsvm_transpose(call, b, left ? -1 : -2, -1, &b));
    if (call->op->schema.result_count <= 2)
        return return_checked(call, b, failures, "singular");
    TSVM_TRY(tsvm_return_narrowed(call, b));
    return return_lu(call);
}

/* Replaces `*b` by the solution, in float64. */
static tsvm_status *solve_triangular(tsvm_op_call *call, tsvm_tensor *a, triangle part, bool left,
                                     tsvm_tensor **b) {
    TSVM_TRY(prepare_system(call, left, true, &a, b));
    part.upper ^= !left;
    for (int64_t i = 0; tsvm_numel(*b) > 0 && i < tsvm_matrix_count(a); i++)
        TSVM_TRY(substitute(call->exec, tsvm_matrix_of(a, i), part, right_side(a, *b, i)));
    return tsvm_transpose(call, *b, left ? -1 : -2, -1, b);
}

static tsvm_status *op_solve_triangular(tsvm_op_call *call) {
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
    TSVM_TRY(prepare_system(call, true, false, &a, &b));
    TSVM_TRY(tsvm_transpose(call, a, transposed ? -2 : -1, -1, &used));
    TSVM_TRY(solve_triangular(call, used, part, true, &b));
    TSVM_TRY(tsvm_return_narrowed(call, b));
    return tsvm_return_narrowed(call, a);
}

/* Replaces `a`, of which the lower triangle is read, by its lower factor. */
static tsvm_status *factor_cholesky(const tsvm_exec *exec, matrix a, int32_t *failure) {
    for (int64_t k = 0; k < a.rows; k++) {
        TSVM_TRY(tsvm_exec_poll(exec));
        double *column = tsvm_column(a, k);
        memset(column, 0, k * sizeof *column);
        for (int64_t j = 0; j < k && !*failure; j++)
            tsvm_add_scaled(column + k, -tsvm_column(a, j)[k], tsvm_column(a, j) + k, a.rows - k);
        if (!*failure && !(column[k] > 0))
            *failure = k + 1;
        double root = *failure ? 1 : sqrt(column[k]);
        for (int64_t i = k; i < a.rows; i++)
            column[i] /= root;
    }
    return NULL;
}

static tsvm_status *op_cholesky(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *failures;
    bool upper = tsvm_arg_bool(call, 1);
    TSVM_TRY(tsvm_expect_matrices(a, true));
    TSVM_TRY(tsvm_transpose(call, a, upper ? -2 : -1, -1, &a));
    TSVM_TRY(tsvm_host_matrices(call, a, &a));
    TSVM_TRY(new_failures(call, a, &failures));
    for (int64_t i = 0; i < tsvm_matrix_count(a); i++)
        TSVM_TRY(
            factor_cholesky(call->exec, tsvm_matrix_of(a, i), (int32_t *)tsvm_data(failures) + i));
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
    TSVM_TRY(tsvm_expect_dtype(b, "the right side", a->dtype));
    if (call->arg_count == 2)
        TSVM_TRY(tsvm_identities(call, a, a->size[a->rank - 1], a->size[a->rank - 1], &b));
    TSVM_TRY(tsvm_cast(call, b, TSVM_FLOAT64, &b));
    TSVM_TRY(tsvm_cast(call, a, TSVM_FLOAT64, &a));
    TSVM_TRY(tsvm_transpose(call, a, tsvm_arg_bool(call, call->arg_count - 1) ? -2 : -1, -1, &a));
    TSVM_TRY(solve_triangular(call, a, (triangle){0}, true, &b));
    TSVM_TRY(tsvm_transpose(call, a, -2, -1, &a));
    TSVM_TRY(solve_triangular(call, a, (triangle){.upper = true}, true, &b));
    return tsvm_return_narrowed(call, b);
}

const tsvm_op_def tsvm_solve_ops[] = {
    {"aten::det(Tensor self) -> Tensor", op_determinant, TSVM_OP_HOST_ONLY, DETERMINANT,
     .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_det(Tensor A) -> Tensor", op_determinant, TSVM_OP_HOST_ONLY, DETERMINANT,
     .dtypes = TSVM_REAL_DTYPES},
    {"aten::_linalg_det(Tensor A) -> (Tensor result, Tensor LU, Tensor pivots)", op_determinant,
     TSVM_OP_HOST_ONLY, DETERMINANT, .dtypes = TSVM_REAL_DTYPES},
    {"aten::logdet(Tensor self) -> Tensor", op_determinant, TSVM_OP_HOST_ONLY, LOGARITHM,
     .dtypes = TSVM_REAL_DTYPES},
    {"aten::slogdet(Tensor self) -> (Tensor sign, Tensor logabsdet)", op_determinant,
     TSVM_OP_HOST_ONLY, SIGN_AND_LOGARITHM, .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet)", op_determinant,
     TSVM_OP_HOST_ONLY, SIGN_AND_LOGARITHM, .dtypes = TSVM_REAL_DTYPES},
    {"aten::_linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet, Tensor LU, Tensor pivots)",
     op_determinant, TSVM_OP_HOST_ONLY, SIGN_AND_LOGARITHM, .dtypes = TSVM_REAL_DTYPES},
    {"aten::inverse(Tensor self) -> Tensor", op_inverse, TSVM_OP_HOST_ONLY,
     .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_inv(Tensor A) -> Tensor", op_inverse, TSVM_OP_HOST_ONLY,
     .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_inv_ex(Tensor A, *, bool check_errors=False) -> (Tensor inverse, Tensor info)",
     op_inverse, TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_solve(Tensor A, Tensor B, *, bool left=True) -> Tensor", op_solve,
     TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False) -> (Tensor result, Tensor info)",
     op_solve, TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {"aten::_linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False) -> (Tensor result, Tensor LU, Tensor pivots, Tensor info)",
     op_solve, TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_solve_triangular(Tensor self, Tensor B, *, bool upper, bool left=True, bool unitriangular=False) -> Tensor",
     op_solve_triangular, TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {"aten::triangular_solve(Tensor self, Tensor A, bool upper=True, bool transpose=False, bool unitriangular=False) -> (Tensor solution, Tensor cloned_coefficient)",
     op_triangular_solve, TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {"aten::cholesky(Tensor self, bool upper=False) -> Tensor", op_cholesky, TSVM_OP_HOST_ONLY,
     .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_cholesky(Tensor self, *, bool upper=False) -> Tensor", op_cholesky,
     TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_cholesky_ex(Tensor self, *, bool upper=False, bool check_errors=False) -> (Tensor L, Tensor info)",
     op_cholesky, TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {"aten::cholesky_solve(Tensor self, Tensor input2, bool upper=False) -> Tensor",
     op_cholesky_solve, TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {"aten::cholesky_inverse(Tensor self, bool upper=False) -> Tensor", op_cholesky_solve,
     TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {0},
};
