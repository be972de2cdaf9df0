/* Norms of vectors and of matrices. */
#include "ops/library/linalg/matrices.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/map.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

/* The input in the dtype at `at`, if one is given. With `strict`, that may only widen it. */
static tsvm_status *arg_input(tsvm_op_call *call, int at, bool strict, tsvm_tensor **x) {
    tsvm_dtype own = tsvm_arg_tensor(call, 0)->dtype, dtype;
    TSVM_TRY(tsvm_arg_dtype(call, at, own, &dtype));
    if (tsvm_dtype_category(own) <= 1)
        return tsvm_error(TSVM_ERR_TYPE, "expected a floating-point or complex tensor, but got %s",
                          tsvm_dtype_name(own));
    if (strict && (tsvm_dtype_category(dtype) != tsvm_dtype_category(own) ||
                   tsvm_promote(own, dtype) != dtype))
        return tsvm_error(TSVM_ERR_TYPE,
                          "expected a dtype of the input's kind that holds %s, but got %s",
                          tsvm_dtype_name(own), tsvm_dtype_name(dtype));
    return tsvm_cast(call, tsvm_arg_tensor(call, 0), dtype, x);
}

static tsvm_status *return_vector_norm(tsvm_op_call *call, tsvm_tensor *x, double order,
                                       uint32_t dims, bool keep) {
    TSVM_TRY(tsvm_vector_norm(call, x, order, dims, keep, &x));
    return tsvm_return_tensor(call, x);
}

/* Reads (self, p), then perhaps (dim, keepdim), and then perhaps a dtype. */
static tsvm_status *op_norm(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    bool has_dims = call->arg_count > 3;
    uint32_t dims = TSVM_ALL_DIMS;
    if (call->arg_count % 2 == 1)
        TSVM_TRY(arg_input(call, (int)call->arg_count - 1, false, &x));
    if (has_dims)
        TSVM_TRY(tsvm_arg_dims(call, 2, x, &dims));
    return return_vector_norm(call, x, tsvm_arg_float_or(call, 1, 2), dims,
                              has_dims && tsvm_arg_bool(call, 3));
}

static tsvm_status *op_vector_norm(tsvm_op_call *call) {
    tsvm_tensor *x;
    uint32_t dims;
    double order = tsvm_arg_float_or(call, 1, 2);
    TSVM_TRY(arg_input(call, 4, true, &x));
    TSVM_TRY(tsvm_arg_dims(call, 2, x, &dims));
    if (order < 0 && tsvm_reduced_count(x, dims) == 0)
        return tsvm_error(TSVM_ERR_SHAPE, "an empty vector has no norm of order %g", order);
    return return_vector_norm(call, x, order, dims, tsvm_arg_bool(call, 3));
}

static tsvm_status *op_frobenius_norm(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    uint32_t dims;
    TSVM_TRY(tsvm_arg_dims(call, 1, x, &dims));
    if (tsvm_arg_list(call, 1)->count > 2)
        return tsvm_error(TSVM_ERR_VALUE, "expected at most 2 dimensions, but got %zu",
                          tsvm_arg_list(call, 1)->count);
    return return_vector_norm(call, x, 2, dims, tsvm_arg_bool(call, 2));
}

static tsvm_status *op_whole_norm(tsvm_op_call *call) {
    return return_vector_norm(call, tsvm_arg_tensor(call, 0), 2, TSVM_ALL_DIMS, false);
}

static tsvm_status *op_dist(tsvm_op_call *call) {
    tsvm_tensor *difference;
    TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_SUB, call->args, 2, &difference));
    return return_vector_norm(call, difference, tsvm_arg_float(call, 2), TSVM_ALL_DIMS, false);
}

typedef enum { FROBENIUS, NUCLEAR, BY_ORDER } matrix_norm_kind;

typedef struct {
    matrix_norm_kind kind;
    double order; /* for BY_ORDER */
} matrix_order;

static tsvm_status *arg_matrix_order(const tsvm_op_call *call, matrix_order *out) {
    int kind = BY_ORDER;
    if (call->args[1].kind == TSVM_STRING)
        TSVM_TRY(tsvm_arg_choice(call, 1, (const char *const[]){"fro", "nuc", NULL}, &kind));
    double order = kind == BY_ORDER ? tsvm_arg_float_or(call, 1, 2) : 0;
    *out = (matrix_order){kind, order};
    if (kind != BY_ORDER || fabs(order) == 1 || fabs(order) == 2 || isinf(order))
        return NULL;
    return tsvm_error(
        TSVM_ERR_VALUE,
        "expected a matrix norm of order 1, 2 or inf, or the negative of one, but got %g", order);
}

/* Keeps the rank: the values lie along the later of the two dimensions. */
static tsvm_status *singular_values(tsvm_op_call *call, const tsvm_tensor *x, int rows, int columns,
                                    tsvm_tensor **out) {
    int64_t earlier = tsvm_min(rows, columns), later = tsvm_max(rows, columns);
    TSVM_TRY(tsvm_movedim(call, x, later, -1, out));
    TSVM_TRY(tsvm_movedim(call, *out, earlier, -1, out));
    TSVM_TRY(tsvm_singular_values(call, *out, out));
    TSVM_TRY(tsvm_unsqueeze(call, *out, earlier, out));
    return tsvm_movedim(call, *out, -1, later, out);
}

static tsvm_status *matrix_norm(tsvm_op_call *call, tsvm_tensor *x, matrix_order by,
                                const tsvm_ints *listed, bool keep, tsvm_tensor **out) {
    uint32_t dims;
    int rows, columns;
    TSVM_TRY(tsvm_expect_rank(x, "the input", 2, TSVM_MAX_RANK));
    if (listed->count != 2)
        return tsvm_error(TSVM_ERR_VALUE, "a matrix norm needs 2 dimensions, but got %d",
                          listed->count);
    TSVM_TRY(tsvm_dim_mask(listed, x->rank, &dims));
    TSVM_TRY(tsvm_wrap_dim(listed->at[0], x->rank, &rows));
    TSVM_TRY(tsvm_wrap_dim(listed->at[1], x->rank, &columns));
    if (by.kind == FROBENIUS)
        return tsvm_vector_norm(call, x, 2, dims, keep, out);
    if (by.kind == NUCLEAR || fabs(by.order) == 2)
        TSVM_TRY(singular_values(call, x, rows, columns, &x));
    else
        TSVM_TRY(tsvm_vector_norm(call, x, 1, 1U << (isinf(by.order) ? columns : rows), true, &x));
    bool summed = by.kind == NUCLEAR || (by.order > 0 && tsvm_reduced_count(x, dims) == 0);
    return (summed ? tsvm_sum : by.order > 0 ? tsvm_amax : tsvm_amin)(call, x, dims, keep, out);
}

static tsvm_status *op_matrix_norm(tsvm_op_call *call) {
    tsvm_tensor *x;
    tsvm_ints listed = {2, {0, 1}};
    matrix_order by;
    TSVM_TRY(arg_input(call, 4, true, &x));
    TSVM_TRY(arg_matrix_order(call, &by));
    TSVM_TRY(tsvm_arg_is_none(call, 2) ? tsvm_expect_rank(x, "the input", 2, 2)
                                       : tsvm_arg_ints(call, 2, &listed));
    TSVM_TRY(matrix_norm(call, x, by, &listed, tsvm_arg_bool(call, 3), &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_cond(tsvm_op_call *call) {
    static const tsvm_ints last_two = {2, {-2, -1}};
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *norm, *other, *singular;
    matrix_order by;
    TSVM_TRY(arg_matrix_order(call, &by));
    if (tsvm_numel(x) == 0) {
        TSVM_TRY(matrix_norm(call, x, (matrix_order){FROBENIUS}, &last_two, false, &norm));
        return tsvm_return_tensor(call, norm);
    }
    TSVM_TRY(matrix_norm(call, x, by, &last_two, false, &norm));
    if (fabs(by.order) == 2) {
        by.order = -by.order;
        TSVM_TRY(matrix_norm(call, x, by, &last_two, false, &other));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, norm, other, &norm));
        return tsvm_return_tensor(call, norm);
    }
    if (by.kind == NUCLEAR) {
        TSVM_TRY(tsvm_expect_matrices(x, true));
        TSVM_TRY(tsvm_singular_values(call, x, &other));
        TSVM_TRY(tsvm_unary(call, TSVM_MAP_RECIPROCAL, other, &other));
        TSVM_TRY(tsvm_sum(call, other, 1U << (other->rank - 1), false, &other));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, norm, other, &norm));
        return tsvm_return_tensor(call, norm);
    }
    TSVM_TRY(tsvm_invert_unchecked(call, x, &x));
    TSVM_TRY(matrix_norm(call, x, by, &last_two, false, &other));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, norm, other, &norm));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_ISNAN, norm, &singular));
    TSVM_TRY(tsvm_where(call, singular, tsvm_of_float(INFINITY), tsvm_of_tensor(norm), &norm));
    return tsvm_return_tensor(call, norm);
}

static tsvm_status *op_linalg_norm(tsvm_op_call *call) {
    const tsvm_list *listed = tsvm_arg_list(call, 2);
    size_t count = listed ? listed->count : (size_t)tsvm_arg_tensor(call, 0)->rank;
    bool has_order = !tsvm_arg_is_none(call, 1);
    if ((listed || has_order) && count != 1 && count != 2)
        return tsvm_error(TSVM_ERR_SHAPE, "expected a norm over 1 or 2 dimensions, but got %zu",
                          count);
    return has_order && count == 2 ? op_matrix_norm(call) : op_vector_norm(call);
}

static tsvm_status *op_nuclear_norm(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_ints listed = {2, {0, 1}};
    TSVM_TRY(call->arg_count > 2 ? tsvm_arg_ints(call, 1, &listed)
                                 : tsvm_expect_rank(x, "the input", 2, 2));
    bool keep = tsvm_arg_bool(call, (int)call->arg_count - 1);
    TSVM_TRY(matrix_norm(call, x, (matrix_order){NUCLEAR}, &listed, keep, &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_renorm(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *norms, *over, *factors;
    double order = tsvm_arg_float(call, 1), limit = tsvm_arg_float(call, 3);
    int dim;
    if (!(order > 0 && limit >= 0))
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected p above 0 and maxnorm of at least 0, but got %g and %g", order,
                          limit);
    TSVM_TRY(tsvm_expect_rank(x, "the input", 2, TSVM_MAX_RANK));
    TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int(call, 2), x->rank, &dim));
    TSVM_TRY(tsvm_vector_norm(call, x, order, ~(1U << dim), true, &norms));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_GT, norms, tsvm_of_float(limit), &over));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_ADD, norms, tsvm_of_float(1e-7), &norms));
    TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_DIV,
                              (tsvm_value[]){tsvm_of_float(limit), tsvm_of_tensor(norms)}, 2,
                              &factors));
    tsvm_value choices[] = {tsvm_of_tensor(over), tsvm_of_tensor(factors), tsvm_of_int(1)};
    TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_WHERE, choices, 3, &factors));
    tsvm_value operands[] = {call->args[0], tsvm_of_tensor(factors)};
    return tsvm_return_contiguous_formula(call, TSVM_MAP_MUL, operands, TSVM_NO_DTYPE);
}

const tsvm_op_def tsvm_vector_norm_ops[] = {
    {"aten::norm.Scalar(Tensor self, Scalar p=2) -> Tensor", op_norm},
    {"aten::norm.ScalarOpt_dim(Tensor self, Scalar? p, int[1] dim, bool keepdim=False) -> Tensor",
     op_norm},
    {"aten::norm.ScalarOpt_dim_dtype(Tensor self, Scalar? p, int[1] dim, bool keepdim, *, ScalarType dtype @operand) -> Tensor",
     op_norm},
    {"aten::norm.ScalarOpt_dtype(Tensor self, Scalar? p, *, ScalarType dtype @operand) -> Tensor",
     op_norm},
    {"aten::linalg_vector_norm(Tensor self, Scalar ord=2, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None @operand) -> Tensor",
     op_vector_norm},
    {"aten::linalg_matrix_norm(Tensor self, Scalar ord, int[] dim=[-2, -1], bool keepdim=False, *, ScalarType? dtype=None @operand) -> Tensor",
     op_matrix_norm},
    {"aten::linalg_matrix_norm.str_ord(Tensor self, str ord=\"fro\", int[] dim=[-2, -1], bool keepdim=False, *, ScalarType? dtype=None @operand) -> Tensor",
     op_matrix_norm},
    {"aten::linalg_norm(Tensor self, Scalar? ord=None, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None @operand) -> Tensor",
     op_linalg_norm},
    {"aten::linalg_norm.ord_str(Tensor self, str ord, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None @operand) -> Tensor",
     op_matrix_norm},
    {"aten::frobenius_norm.dim(Tensor self, int[1] dim, bool keepdim=False) -> Tensor",
     op_frobenius_norm, .autocast = TSVM_AUTOCAST_FLOAT32},
    /* Old files have this form, which PyTorch has dropped. */
    {"aten::frobenius_norm(Tensor self) -> Tensor", op_whole_norm,
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::nuclear_norm(Tensor self, bool keepdim=False) -> Tensor", op_nuclear_norm,
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::nuclear_norm.dim(Tensor self, int[2] dim, bool keepdim=False) -> Tensor",
     op_nuclear_norm, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::dist(Tensor self, Tensor other, Scalar p=2) -> Tensor", op_dist,
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::renorm(Tensor self, Scalar p, int dim, Scalar maxnorm) -> Tensor", op_renorm,
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::linalg_cond(Tensor self, Scalar? p=None) -> Tensor", op_cond, TSVM_OP_HOST_ONLY},
    {"aten::linalg_cond.p_str(Tensor self, str p) -> Tensor", op_cond, TSVM_OP_HOST_ONLY},
    {0},
};
