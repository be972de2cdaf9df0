/* QR, singular values and symmetric eigenvalues. QR has LAPACK's signs; the signs of singular
 * vectors and eigenvectors are arbitrary, here as in PyTorch. */
#include "ops/library/linalg/matrices.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/product/matmul.h"
#include "ops/tensor/reduce.h"

typedef tsvm_host_matrix matrix;

/* Applies 1 - scale v v' to the columns from `first`. v is 1 at row `k`, and then as `below`. */
static void reflect(matrix m, int64_t first, int64_t k, const double *below, double scale) {
    int64_t count = m.rows - k - 1;
    for (int64_t j = first; j < m.columns; j++) {
        double *x = tsvm_column(m, j) + k;
        double along = scale * (x[0] + tsvm_dot_doubles(below, x + 1, count));
        x[0] -= along;
        tsvm_add_scaled(x + 1, -along, below, count);
    }
}

/* Householder's method. `a` becomes R on and above its diagonal, and the identity `q` becomes Q.
 * `scales` has room for the shorter side of `a`. */
static tsvm_status *factor_qr(const tsvm_exec *exec, matrix a, matrix q, double *scales) {
    int64_t steps = tsvm_min(a.rows, a.columns);
    for (int64_t k = 0; k < steps; k++) {
        TSVM_TRY(tsvm_exec_poll(exec));
        double *x = tsvm_column(a, k) + k;
        double rest = tsvm_dot_doubles(x + 1, x + 1, a.rows - k - 1);
        scales[k] = 0;
        if (rest == 0)
            continue;
        double length = -copysign(sqrt(x[0] * x[0] + rest), x[0]);
        scales[k] = (length - x[0]) / length;
        for (int64_t i = 1; i < a.rows - k; i++)
            x[i] /= x[0] - length;
        x[0] = length;
        reflect(a, k + 1, k, x + 1, scales[k]);
    }
    for (int64_t k = steps - 1; k >= 0; k--) {
        TSVM_TRY(tsvm_exec_poll(exec));
        reflect(q, k, k, tsvm_column(a, k) + k + 1, scales[k]);
    }
    return NULL;
}

/* `a` is a working copy, as for factor_qr. */
static tsvm_status *factor_each_qr(tsvm_op_call *call, const tsvm_tensor *a, int64_t q_columns,
                                   tsvm_tensor **q) {
    int64_t rows = a->size[a->rank - 2];
    double *scales;
    TSVM_TRY(tsvm_identities(call, a, rows, q_columns, q));
    TSVM_TRY(
        tsvm_scratch(call->exec, tsvm_min(rows, a->size[a->rank - 1]), sizeof *scales, &scales));
    for (int64_t i = 0; tsvm_numel(a) > 0 && i < tsvm_matrix_count(a); i++)
        TSVM_TRY(factor_qr(call->exec, tsvm_matrix_of(a, i), tsvm_matrix_of(*q, i), scales));
    return NULL;
}

static tsvm_status *op_qr(tsvm_op_call *call) {
    enum { COMPLETE, REDUCED, ONLY_R };
    static const char *const modes[] = {"complete", "reduced", "r", NULL};
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *q;
    int mode = call->args[1].kind == TSVM_BOOL && tsvm_arg_bool(call, 1) ? REDUCED : COMPLETE;
    if (call->args[1].kind == TSVM_STRING)
        TSVM_TRY(tsvm_arg_choice(call, 1, modes, &mode));
    TSVM_TRY(tsvm_expect_matrices(a, false));
    TSVM_TRY(tsvm_host_matrices(call, a, &a));
    int64_t kept = a->size[a->rank - 2];
    if (mode != COMPLETE)
        kept = tsvm_min(kept, a->size[a->rank - 1]);
    TSVM_TRY(factor_each_qr(call, a, mode == ONLY_R ? 0 : kept, &q));
    if (mode == ONLY_R)
        TSVM_TRY(tsvm_reshape(call, q, 1, (int64_t[]){0}, &q));
    TSVM_TRY(tsvm_narrow(call, a, -2, 0, kept, &a));
    TSVM_TRY(tsvm_triangle(call, a, 0, true, &a));
    TSVM_TRY(tsvm_host_matrices(call, a, &a));
    TSVM_TRY(tsvm_return_narrowed(call, q));
    return tsvm_return_narrowed(call, a);
}

static void rotate(matrix m, int64_t p, int64_t q, double cosine, double sine) {
    double *x = tsvm_column(m, p), *y = tsvm_column(m, q);
    for (int64_t i = 0; i < m.rows; i++) {
        double old = x[i];
        x[i] = cosine * old - sine * y[i];
        y[i] = sine * old + cosine * y[i];
    }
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
    rotate(a, p, q, cosine, cosine * tangent);
    rotate(v, p, q, cosine, cosine * tangent);
    return true;
}

/* The one-sided Jacobi method: turns `a` into U S, and the identity `v` into V. The singular values
 * go to `lengths`, from the largest. */
static tsvm_status *orthogonalise(const tsvm_exec *exec, matrix a, matrix v, double *lengths) {
    enum { MOST_SWEEPS = 60 }; /* convergence is quadratic, so only rounding noise lasts so long */
    bool moved = true;
    for (int sweep = 0; moved && sweep < MOST_SWEEPS; sweep++) {
        moved = false;
        for (int64_t p = 0; p < a.columns; p++) {
            TSVM_TRY(tsvm_exec_poll(exec));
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

/* x = u s v', in float64. */
typedef struct {
    tsvm_tensor *u, *s, *v;
} factors;

typedef enum { NO_VECTORS, SOME_VECTORS, ALL_VECTORS } vectors;

static tsvm_status *decompose(tsvm_op_call *call, const tsvm_tensor *x, vectors wanted,
                              factors *f) {
    TSVM_TRY(tsvm_expect_matrices(x, false));
    bool wide = x->size[x->rank - 2] < x->size[x->rank - 1];
    tsvm_tensor *a, *signs;
    TSVM_TRY(tsvm_transpose(call, x, wide ? -2 : -1, -1, &a));
    TSVM_TRY(tsvm_host_matrices(call, a, &a));
    int64_t rows = a->size[a->rank - 2], columns = a->size[a->rank - 1], size[TSVM_MAX_RANK];
    memcpy(size, a->size, sizeof size);
    size[a->rank - 2] = columns;
    TSVM_TRY(tsvm_empty(call, TSVM_FLOAT64, a->rank - 1, size, &f->s));
    TSVM_TRY(tsvm_identities(call, a, wanted == NO_VECTORS ? 0 : columns, columns, &f->v));
    for (int64_t i = 0; columns > 0 && i < tsvm_matrix_count(a); i++)
        TSVM_TRY(orthogonalise(call->exec, tsvm_matrix_of(a, i), tsvm_matrix_of(f->v, i),
                               (double *)tsvm_data(f->s) + i * columns));
    if (wanted == NO_VECTORS)
        return NULL;
    /* QR normalises the columns, and supplies any that are zero or missing. Signs go into V. */
    TSVM_TRY(factor_each_qr(call, a, wanted == ALL_VECTORS ? rows : columns, &f->u));
    TSVM_TRY(tsvm_diagonal(call, a, 0, -2, -1, &signs));
    TSVM_TRY(tsvm_unsqueeze(call, signs, -2, &signs));
    tsvm_value operands[] = {tsvm_of_float(1), tsvm_of_tensor(signs)};
    TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_COPYSIGN, operands, 2, &signs));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, f->v, signs, &f->v));
    if (wide)
        *f = (factors){f->v, f->s, f->u};
    return NULL;
}

tsvm_status *tsvm_singular_values(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    tsvm_device device = call->device;
    tsvm_tensor *host;
    factors f;
    TSVM_TRY(tsvm_read_on_host(call, x, &host));
    call->device = (tsvm_device){0};
    tsvm_status *status = decompose(call, host, NO_VECTORS, &f);
    call->device = device;
    TSVM_TRY(status);
    TSVM_TRY(tsvm_to_device(call, f.s, device, out));
    return tsvm_cast(call, *out, x->dtype, out);
}

static tsvm_status *op_svdvals(tsvm_op_call *call) {
    factors f;
    TSVM_TRY(decompose(call, tsvm_arg_tensor(call, 0), NO_VECTORS, &f));
    return tsvm_return_narrowed(call, f.s);
}

static tsvm_status *return_factors(tsvm_op_call *call, factors f) {
    TSVM_TRY(tsvm_return_narrowed(call, f.u));
    TSVM_TRY(tsvm_return_narrowed(call, f.s));
    return tsvm_return_narrowed(call, f.v);
}

/* The underscore forms of svd and eigh say third whether to find vectors, or give empty ones. */
static bool skips_vectors(const tsvm_op_call *call) {
    return call->arg_count > 2 && call->args[2].kind == TSVM_BOOL && !tsvm_arg_bool(call, 2);
}

static tsvm_status *op_linalg_svd(tsvm_op_call *call) {
    factors f;
    if (skips_vectors(call)) {
        TSVM_TRY(decompose(call, tsvm_arg_tensor(call, 0), NO_VECTORS, &f));
        TSVM_TRY(tsvm_empty(call, TSVM_FLOAT64, 1, (int64_t[]){0}, &f.u));
        TSVM_TRY(tsvm_empty(call, TSVM_FLOAT64, 1, (int64_t[]){0}, &f.v));
        return return_factors(call, f);
    }
    vectors wanted = tsvm_arg_bool(call, 1) ? ALL_VECTORS : SOME_VECTORS;
    TSVM_TRY(decompose(call, tsvm_arg_tensor(call, 0), wanted, &f));
    TSVM_TRY(tsvm_transpose(call, f.v, -2, -1, &f.v));
    TSVM_TRY(tsvm_host_matrices(call, f.v, &f.v));
    return return_factors(call, f);
}

/* The older form, which gives V itself, and zeros where the vectors are not asked for. */
static tsvm_status *op_svd(tsvm_op_call *call) {
    bool computes = tsvm_arg_bool(call, 2);
    factors f;
    vectors wanted = computes && tsvm_arg_bool(call, 1) ? SOME_VECTORS : ALL_VECTORS;
    TSVM_TRY(decompose(call, tsvm_arg_tensor(call, 0), wanted, &f));
    if (!computes) {
        TSVM_TRY(tsvm_fill_with(call, f.u, tsvm_of_int(0)));
        TSVM_TRY(tsvm_fill_with(call, f.v, tsvm_of_int(0)));
    }
    return return_factors(call, f);
}

/* A working copy in which one triangle is mirrored over the other. */
static tsvm_status *symmetrise(tsvm_op_call *call, bool from_upper, tsvm_tensor **a) {
    TSVM_TRY(tsvm_expect_matrices(*a, true));
    TSVM_TRY(tsvm_transpose(call, *a, from_upper ? -2 : -1, -1, a));
    TSVM_TRY(tsvm_host_matrices(call, *a, a));
    for (int64_t i = 0; tsvm_numel(*a) > 0 && i < tsvm_matrix_count(*a); i++) {
        matrix m = tsvm_matrix_of(*a, i);
        for (int64_t column = 0; column < m.columns; column++)
            for (int64_t row = 0; row < column; row++)
                tsvm_column(m, column)[row] = tsvm_column(m, row)[column];
    }
    return NULL;
}

/* With c above every eigenvalue of A, the singular vectors of c - A are the eigenvectors of A, in
 * rising order of their eigenvalues. */
static tsvm_status *op_eigh(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *bound, *shifted, *values;
    int triangle;
    TSVM_TRY(tsvm_arg_choice(call, 1, (const char *const[]){"L", "U", "l", "u", NULL}, &triangle));
    TSVM_TRY(symmetrise(call, triangle % 2, &a));
    TSVM_TRY(tsvm_vector_norm(call, a, 2, 3U << (a->rank - 2), true, &bound));
    TSVM_TRY(tsvm_identities(call, a, a->size[a->rank - 1], a->size[a->rank - 1], &shifted));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, shifted, bound, &shifted));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, shifted, a, &shifted));
    bool gives_vectors = call->op->schema.result_count > 1;
    factors f;
    TSVM_TRY(decompose(call, shifted,
                       gives_vectors && !skips_vectors(call) ? SOME_VECTORS : NO_VECTORS, &f));
    if (skips_vectors(call))
        TSVM_TRY(tsvm_empty(call, TSVM_FLOAT64, 1, (int64_t[]){0}, &f.v));
    TSVM_TRY(tsvm_squeeze(call, bound, -1, &bound));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, bound, f.s, &values));
    TSVM_TRY(tsvm_return_narrowed(call, values));
    return gives_vectors ? tsvm_return_narrowed(call, f.v) : NULL;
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
static tsvm_status *find_significant(tsvm_op_call *call, vectors wanted, factors *f,
                                     tsvm_tensor **significant) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *absolute, *relative, *largest, *unset;
    double epsilon = a->dtype == TSVM_FLOAT32 ? 0x1p-23 : 0x1p-52;
    tsvm_value hermitian = call->args[call->arg_count - 1];
    if (hermitian.kind == TSVM_BOOL && hermitian.i)
        TSVM_TRY(symmetrise(call, false, &a));
    TSVM_TRY(decompose(call, a, wanted, f));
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
    factors f;
    tsvm_tensor *rank;
    TSVM_TRY(find_significant(call, NO_VECTORS, &f, &rank));
    TSVM_TRY(tsvm_sum(call, rank, 1U << (rank->rank - 1), false, &rank));
    return tsvm_return_tensor(call, rank);
}

static tsvm_status *pseudo_invert(tsvm_op_call *call, factors f, const tsvm_tensor *significant,
                                  tsvm_tensor **out) {
    TSVM_TRY(tsvm_where(call, significant, tsvm_of_tensor(f.s), tsvm_of_float(INFINITY), &f.s));
    TSVM_TRY(tsvm_unsqueeze(call, f.s, -2, &f.s));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, f.v, f.s, &f.v));
    TSVM_TRY(tsvm_transpose(call, f.u, -2, -1, &f.u));
    return tsvm_matmul(call, f.v, f.u, out);
}

static tsvm_status *op_pinv(tsvm_op_call *call) {
    factors f;
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *significant, *inverse;
    TSVM_TRY(tsvm_expect_matrices(x, false));
    if (tsvm_numel(x) == 0) {
        TSVM_TRY(tsvm_transpose(call, x, -2, -1, &x));
        TSVM_TRY(tsvm_contiguous_copy(call, x, &inverse));
        return tsvm_return_tensor(call, inverse);
    }
    TSVM_TRY(find_significant(call, SOME_VECTORS, &f, &significant));
    TSVM_TRY(pseudo_invert(call, f, significant, &inverse));
    return tsvm_return_narrowed(call, inverse);
}

/* The squared length of each column of a x - b. */
static tsvm_status *find_residuals(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_tensor *b,
                                   tsvm_tensor **out) {
    TSVM_TRY(tsvm_cast(call, tsvm_arg_tensor(call, 0), TSVM_FLOAT64, out));
    TSVM_TRY(tsvm_matmul(call, *out, x, out));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, *out, b, out));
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
    factors f;
    TSVM_TRY(tsvm_arg_choice(call, 3, drivers, &driver));
    TSVM_TRY(find_significant(call, SOME_VECTORS, &f, &significant));
    TSVM_TRY(tsvm_expect_rank(b, "b", a->rank - 1, a->rank));
    TSVM_TRY(tsvm_expect_dtype(b, "b", a->dtype));
    bool of_vectors = b->rank < a->rank;
    if (of_vectors)
        TSVM_TRY(tsvm_unsqueeze(call, b, -1, &b));
    TSVM_TRY(tsvm_cast(call, b, TSVM_FLOAT64, &b));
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
    {"aten::linalg_qr(Tensor A, str mode=\"reduced\") -> (Tensor Q, Tensor R)", op_qr,
     TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {"aten::qr(Tensor self, bool some=True) -> (Tensor Q, Tensor R)", op_qr, TSVM_OP_HOST_ONLY,
     .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_svd(Tensor A, bool full_matrices=True, *, str? driver=None) -> (Tensor U, Tensor S, Tensor Vh)",
     op_linalg_svd, TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {"aten::_linalg_svd(Tensor A, bool full_matrices=False, bool compute_uv=True, *, str? driver=None) -> (Tensor U, Tensor S, Tensor Vh)",
     op_linalg_svd, TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {"aten::svd(Tensor self, bool some=True, bool compute_uv=True) -> (Tensor U, Tensor S, Tensor V)",
     op_svd, TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_svdvals(Tensor A, *, str? driver=None) -> Tensor", op_svdvals, TSVM_OP_HOST_ONLY,
     .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_eigh(Tensor self, str UPLO=\"L\") -> (Tensor eigenvalues, Tensor eigenvectors)",
     op_eigh, TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {"aten::_linalg_eigh(Tensor A, str UPLO=\"L\", bool compute_v=True) -> (Tensor eigenvalues, Tensor eigenvectors)",
     op_eigh, TSVM_OP_HOST_ONLY, .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_eigvalsh(Tensor self, str UPLO=\"L\") -> Tensor", op_eigh, TSVM_OP_HOST_ONLY,
     .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_matrix_rank(Tensor self, float tol, bool hermitian=False) -> Tensor",
     op_matrix_rank, TSVM_OP_HOST_ONLY, ABSOLUTE_AT_1, .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_matrix_rank.tol_tensor(Tensor input, Tensor tol, bool hermitian=False) -> Tensor",
     op_matrix_rank, TSVM_OP_HOST_ONLY, ABSOLUTE_AT_1, .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_matrix_rank.atol_rtol_tensor(Tensor input, *, Tensor? atol=None, Tensor? rtol=None, bool hermitian=False) -> Tensor",
     op_matrix_rank, TSVM_OP_HOST_ONLY, BOTH_GIVEN, .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_matrix_rank.atol_rtol_float(Tensor self, *, float? atol=None, float? rtol=None, bool hermitian=False) -> Tensor",
     op_matrix_rank, TSVM_OP_HOST_ONLY, BOTH_GIVEN, .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_pinv(Tensor self, float rcond, bool hermitian=False) -> Tensor", op_pinv,
     TSVM_OP_HOST_ONLY, RELATIVE_AT_1, .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_pinv.atol_rtol_float(Tensor self, *, float? atol=None, float? rtol=None, bool hermitian=False) -> Tensor",
     op_pinv, TSVM_OP_HOST_ONLY, BOTH_GIVEN, .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_pinv.atol_rtol_tensor(Tensor self, *, Tensor? atol=None, Tensor? rtol=None, bool hermitian=False) -> Tensor",
     op_pinv, TSVM_OP_HOST_ONLY, BOTH_GIVEN, .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_pinv.rcond_tensor(Tensor self, Tensor rcond, bool hermitian=False) -> Tensor",
     op_pinv, TSVM_OP_HOST_ONLY, RELATIVE_AT_1, .dtypes = TSVM_REAL_DTYPES},
    {"aten::pinverse(Tensor self, float rcond=1.0000000000000001e-15) -> Tensor", op_pinv,
     TSVM_OP_HOST_ONLY, RELATIVE_AT_1, .dtypes = TSVM_REAL_DTYPES},
    {"aten::linalg_lstsq(Tensor self, Tensor b, float? rcond=None, *, str? driver=None) -> (Tensor solution, Tensor residuals, Tensor rank, Tensor singular_values)",
     op_lstsq, TSVM_OP_HOST_ONLY, RELATIVE_AT_2, .dtypes = TSVM_REAL_DTYPES},
    {0},
};
