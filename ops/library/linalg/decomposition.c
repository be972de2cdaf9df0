/* Singular values and symmetric eigenvalues, and what follows from them. The signs of the vectors
 * are arbitrary, here as in PyTorch. */
#include "ops/autograd/rules.h"
#include "ops/library/linalg/factor.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/product/matmul.h"
#include "ops/tensor/reduce.h"

static tsvm_status *op_svdvals(tsvm_op_call *call) {
    tsvm_svd f;
    TSVM_TRY(tsvm_factor_svd(call, tsvm_arg_tensor(call, 0), TSVM_NO_VECTORS, &f));
    return tsvm_return_narrowed(call, f.s);
}

static tsvm_status *return_factors(tsvm_op_call *call, tsvm_svd f) {
    TSVM_TRY(tsvm_return_narrowed(call, f.u));
    TSVM_TRY(tsvm_return_narrowed(call, f.s));
    return tsvm_return_narrowed(call, f.v);
}

/* The underscore forms of svd and eigh say third whether to find vectors, or give empty ones. */
static bool skips_vectors(const tsvm_op_call *call) {
    return call->arg_count > 2 && call->args[2].kind == TSVM_BOOL && !tsvm_arg_bool(call, 2);
}

static tsvm_status *op_linalg_svd(tsvm_op_call *call) {
    tsvm_svd f;
    if (skips_vectors(call)) {
        TSVM_TRY(tsvm_factor_svd(call, tsvm_arg_tensor(call, 0), TSVM_NO_VECTORS, &f));
        TSVM_TRY(tsvm_empty(call, tsvm_arg_tensor(call, 0)->dtype, 1, (int64_t[]){0}, &f.u));
        TSVM_TRY(tsvm_empty(call, f.u->dtype, 1, (int64_t[]){0}, &f.v));
        return return_factors(call, f);
    }
    tsvm_vectors wanted = tsvm_arg_bool(call, 1) ? TSVM_ALL_VECTORS : TSVM_SOME_VECTORS;
    TSVM_TRY(tsvm_factor_svd(call, tsvm_arg_tensor(call, 0), wanted, &f));
    TSVM_TRY(tsvm_adjoint(call, f.v, &f.v));
    TSVM_TRY(tsvm_host_matrices(call, f.v, &f.v));
    return return_factors(call, f);
}

/* The older form, which gives V itself, and zeros where the vectors are not asked for. */
static tsvm_status *op_svd(tsvm_op_call *call) {
    bool computes = tsvm_arg_bool(call, 2);
    tsvm_svd f;
    tsvm_vectors wanted = computes && tsvm_arg_bool(call, 1) ? TSVM_SOME_VECTORS : TSVM_ALL_VECTORS;
    TSVM_TRY(tsvm_factor_svd(call, tsvm_arg_tensor(call, 0), wanted, &f));
    if (!computes) {
        TSVM_TRY(tsvm_fill_with(call, f.u, tsvm_of_int(0)));
        TSVM_TRY(tsvm_fill_with(call, f.v, tsvm_of_int(0)));
    }
    return return_factors(call, f);
}

/* The Hermitian matrices whose lower triangles are given. Diagonals count as real. */
static tsvm_status *mirror_lower(tsvm_op_call *call, tsvm_tensor **a) {
    tsvm_tensor *below, *mirrored;
    TSVM_TRY(tsvm_expect_matrices(*a, true));
    TSVM_TRY(tsvm_triangle(call, *a, -1, false, &below));
    TSVM_TRY(tsvm_triangle(call, *a, 0, false, a));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, *a, below, a));
    TSVM_TRY(tsvm_adjoint(call, *a, &mirrored));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, *a, mirrored, a));
    return tsvm_binary_number(call, TSVM_MAP_DIV, *a, tsvm_of_int(2), a);
}

static tsvm_status *op_eigh(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *values;
    bool gives_vectors = call->op->schema.result_count > 1;
    int triangle;
    TSVM_TRY(tsvm_arg_choice(call, 1, (const char *const[]){"L", "U", "l", "u", NULL}, &triangle));
    TSVM_TRY(tsvm_expect_matrices(a, true));
    if (triangle % 2)
        TSVM_TRY(tsvm_adjoint(call, a, &a));
    TSVM_TRY(tsvm_host_matrices(call, a, &a));
    TSVM_TRY(tsvm_factor_hermitian(call, a, gives_vectors && !skips_vectors(call), &values));
    if (skips_vectors(call))
        TSVM_TRY(tsvm_empty(call, a->dtype, 1, (int64_t[]){0}, &a));
    TSVM_TRY(tsvm_return_narrowed(call, values));
    return gives_vectors ? tsvm_return_narrowed(call, a) : NULL;
}

/* The positions of the arguments that give the tolerances, as bits of a variant. */
enum { ABSOLUTE_AT_1 = 1, RELATIVE_AT_1 = 2, RELATIVE_AT_2 = 4 };

/* An optional number or tensor, as a tensor that broadcasts against the singular values. */
static tsvm_status *read_tolerance(tsvm_op_call *call, int at, double otherwise,
                                   tsvm_tensor **out) {
    tsvm_value given = at > 0 ? call->args[at] : tsvm_none();
    if (given.kind == TSVM_TENSOR)
        return tsvm_unsqueeze(call, given.tensor, -1, out);
    return tsvm_one_number(call, TSVM_FLOAT64,
                           given.kind == TSVM_NONE ? tsvm_of_float(otherwise) : given, out);
}

/* Decomposes the first argument, and marks the singular values that are above the tolerances. The
 * last argument, if it is a bool, says that only the lower triangle is given. */
static tsvm_status *find_significant(tsvm_op_call *call, tsvm_vectors wanted, tsvm_svd *f,
                                     tsvm_tensor **significant) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *absolute, *relative, *largest, *unset;
    double epsilon = ldexp(1, 1 - tsvm_dtype_digits(a->dtype));
    tsvm_value hermitian = call->args[call->arg_count - 1];
    if (hermitian.kind == TSVM_BOOL && hermitian.i)
        TSVM_TRY(mirror_lower(call, &a));
    TSVM_TRY(tsvm_factor_svd(call, a, wanted, f));
    int given = call->op->variant, relative_at = given / RELATIVE_AT_1;
    double usual = epsilon * (double)tsvm_max(a->size[a->rank - 2], a->size[a->rank - 1]);
    TSVM_TRY(read_tolerance(call, given & ABSOLUTE_AT_1, 0, &absolute));
    TSVM_TRY(read_tolerance(call, relative_at, relative_at ? usual : 0, &relative));
    if (relative_at && tsvm_arg_is_none(call, relative_at)) {
        TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_LE, absolute, tsvm_of_int(0), &unset));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, relative, unset, &relative));
    }
    TSVM_TRY(tsvm_slice(call, f->s, -1, 0, 1, 1, &largest));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, largest, relative, &relative));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MAXIMUM, relative, absolute, &absolute));
    return tsvm_binary(call, TSVM_MAP_GT, f->s, absolute, significant);
}

static tsvm_status *op_matrix_rank(tsvm_op_call *call) {
    tsvm_svd f;
    tsvm_tensor *rank;
    TSVM_TRY(find_significant(call, TSVM_NO_VECTORS, &f, &rank));
    TSVM_TRY(tsvm_sum(call, rank, 1U << (rank->rank - 1), false, &rank));
    return tsvm_return_tensor(call, rank);
}

static tsvm_status *pseudo_invert(tsvm_op_call *call, tsvm_svd f, const tsvm_tensor *significant,
                                  tsvm_tensor **out) {
    TSVM_TRY(tsvm_where(call, significant, tsvm_of_tensor(f.s), tsvm_of_float(INFINITY), &f.s));
    TSVM_TRY(tsvm_unsqueeze(call, f.s, -2, &f.s));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, f.v, f.s, &f.v));
    TSVM_TRY(tsvm_adjoint(call, f.u, &f.u));
    return tsvm_matmul(call, f.v, f.u, out);
}

static tsvm_status *op_pinv(tsvm_op_call *call) {
    tsvm_svd f;
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *significant, *inverse;
    TSVM_TRY(tsvm_expect_matrices(x, false));
    if (tsvm_numel(x) == 0) {
        TSVM_TRY(tsvm_transpose(call, x, -2, -1, &x));
        TSVM_TRY(tsvm_contiguous_copy(call, x, &inverse));
        return tsvm_return_tensor(call, inverse);
    }
    TSVM_TRY(find_significant(call, TSVM_SOME_VECTORS, &f, &significant));
    TSVM_TRY(pseudo_invert(call, f, significant, &inverse));
    return tsvm_return_narrowed(call, inverse);
}

/* The squared length of each column of a x - b. */
static tsvm_status *find_residuals(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_tensor *b,
                                   tsvm_tensor **out) {
    TSVM_TRY(tsvm_cast(call, tsvm_arg_tensor(call, 0), x->dtype, out));
    TSVM_TRY(tsvm_matmul(call, *out, x, out));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, *out, b, out));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_ABS, *out, out));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_SQUARE, *out, out));
    return tsvm_sum(call, *out, 1U << ((*out)->rank - 2), false, out);
}

/* The driver only decides which of the further results are left empty. */
static tsvm_status *op_lstsq(tsvm_op_call *call) {
    enum { GELSY, GELS, GELSD, GELSS };
    static const char *const drivers[] = {"gelsy", "gels", "gelsd", "gelss", NULL};
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *b = tsvm_arg_tensor(call, 1);
    tsvm_tensor *significant, *x, *rank, *none;
    int driver;
    tsvm_svd f;
    TSVM_TRY(tsvm_arg_choice(call, 3, drivers, &driver));
    TSVM_TRY(find_significant(call, TSVM_SOME_VECTORS, &f, &significant));
    TSVM_TRY(tsvm_expect_rank(b, "b", a->rank - 1, a->rank));
    TSVM_TRY(tsvm_expect_dtype(b, "b", a->dtype));
    bool of_vectors = b->rank < a->rank;
    if (of_vectors)
        TSVM_TRY(tsvm_unsqueeze(call, b, -1, &b));
    TSVM_TRY(tsvm_cast(call, b, f.u->dtype, &b));
    TSVM_TRY(pseudo_invert(call, f, significant, &x));
    TSVM_TRY(tsvm_matmul(call, x, b, &x));
    TSVM_TRY(tsvm_sum(call, significant, 1U << (significant->rank - 1), false, &rank));

    bool overdetermined = driver != GELSY && a->size[a->rank - 2] > a->size[a->rank - 1];
    for (int64_t i = 0; driver != GELS && i < tsvm_numel(rank); i++)
        overdetermined &= ((int64_t *)tsvm_data(rank))[i] == a->size[a->rank - 1];
    TSVM_TRY(tsvm_empty(call, TSVM_FLOAT64, 1, (int64_t[]){0}, &none));
    tsvm_tensor *residuals = none;
    if (overdetermined)
        TSVM_TRY(find_residuals(call, x, b, &residuals));
    if (driver == GELS)
        TSVM_TRY(tsvm_cast(call, none, TSVM_INT64, &rank));
    TSVM_TRY(of_vectors ? tsvm_squeeze(call, x, -1, &x) : tsvm_host_matrices(call, x, &x));
    TSVM_TRY(tsvm_return_narrowed(call, x));
    TSVM_TRY(tsvm_return_narrowed(call, residuals));
    TSVM_TRY(tsvm_return_tensor(call, rank));
    return tsvm_return_narrowed(call, driver >= GELSD ? f.s : none);
}

enum { BOTH_GIVEN = ABSOLUTE_AT_1 | RELATIVE_AT_2 };

const tsvm_op_def tsvm_decomposition_ops[] = {
    {"aten::linalg_svd(Tensor A, bool full_matrices=True, *, str? driver=None) -> (Tensor U, Tensor S, Tensor Vh)",
     op_linalg_svd, TSVM_OP_HOST_ONLY, .backward = tsvm_svd_backward},
    {"aten::_linalg_svd(Tensor A, bool full_matrices=False, bool compute_uv=True, *, str? driver=None) -> (Tensor U, Tensor S, Tensor Vh)",
     op_linalg_svd, TSVM_OP_HOST_ONLY, .backward = tsvm_svd_backward},
    {"aten::svd(Tensor self, bool some=True, bool compute_uv=True) -> (Tensor U, Tensor S, Tensor V)",
     op_svd, TSVM_OP_HOST_ONLY},
    {"aten::linalg_svdvals(Tensor A, *, str? driver=None) -> Tensor", op_svdvals, TSVM_OP_HOST_ONLY,
     .backward = tsvm_svd_backward},
    {"aten::linalg_eigh(Tensor self, str UPLO=\"L\") -> (Tensor eigenvalues, Tensor eigenvectors)",
     op_eigh, TSVM_OP_HOST_ONLY, .backward = tsvm_eigh_backward},
    {"aten::_linalg_eigh(Tensor A, str UPLO=\"L\", bool compute_v=True) -> (Tensor eigenvalues, Tensor eigenvectors)",
     op_eigh, TSVM_OP_HOST_ONLY, .backward = tsvm_eigh_backward},
    {"aten::linalg_eigvalsh(Tensor self, str UPLO=\"L\") -> Tensor", op_eigh, TSVM_OP_HOST_ONLY,
     .backward = tsvm_eigh_backward},
    {"aten::linalg_matrix_rank(Tensor self, float tol, bool hermitian=False) -> Tensor",
     op_matrix_rank, TSVM_OP_HOST_ONLY, ABSOLUTE_AT_1},
    {"aten::linalg_matrix_rank.tol_tensor(Tensor input, Tensor tol, bool hermitian=False) -> Tensor",
     op_matrix_rank, TSVM_OP_HOST_ONLY, ABSOLUTE_AT_1},
    {"aten::linalg_matrix_rank.atol_rtol_tensor(Tensor input, *, Tensor? atol=None, Tensor? rtol=None, bool hermitian=False) -> Tensor",
     op_matrix_rank, TSVM_OP_HOST_ONLY, BOTH_GIVEN},
    {"aten::linalg_matrix_rank.atol_rtol_float(Tensor self, *, float? atol=None, float? rtol=None, bool hermitian=False) -> Tensor",
     op_matrix_rank, TSVM_OP_HOST_ONLY, BOTH_GIVEN},
    {"aten::linalg_pinv(Tensor self, float rcond, bool hermitian=False) -> Tensor", op_pinv,
     TSVM_OP_HOST_ONLY, RELATIVE_AT_1},
    {"aten::linalg_pinv.atol_rtol_float(Tensor self, *, float? atol=None, float? rtol=None, bool hermitian=False) -> Tensor",
     op_pinv, TSVM_OP_HOST_ONLY, BOTH_GIVEN},
    {"aten::linalg_pinv.atol_rtol_tensor(Tensor self, *, Tensor? atol=None, Tensor? rtol=None, bool hermitian=False) -> Tensor",
     op_pinv, TSVM_OP_HOST_ONLY, BOTH_GIVEN},
    {"aten::linalg_pinv.rcond_tensor(Tensor self, Tensor rcond, bool hermitian=False) -> Tensor",
     op_pinv, TSVM_OP_HOST_ONLY, RELATIVE_AT_1},
    {"aten::pinverse(Tensor self, float rcond=1.0000000000000001e-15) -> Tensor", op_pinv,
     TSVM_OP_HOST_ONLY, RELATIVE_AT_1},
    {"aten::linalg_lstsq(Tensor self, Tensor b, float? rcond=None, *, str? driver=None) -> (Tensor solution, Tensor residuals, Tensor rank, Tensor singular_values)",
     op_lstsq, TSVM_OP_HOST_ONLY, RELATIVE_AT_2},
    {0},
};
