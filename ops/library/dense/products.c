/* The operators that are one matrix product, or a chain of them. */
#include "ops/tensor/map.h"
#include "ops/tensor/product/matmul.h"
#include "ops/tensor/views.h"
#include "vm/value/containers.h"

/* A variant gives the ranks of the two factors. */
#define RANKS(left, right) ((left)*4 + (right))

static tsvm_status *expect_factors(const tsvm_op_call *call, int first) {
    const tsvm_tensor *a = tsvm_arg_tensor(call, first), *b = tsvm_arg_tensor(call, first + 1);
    int left = call->op->variant / 4, right = call->op->variant % 4;
    TSVM_TRY(tsvm_expect_rank(a, "the left factor", left, left));
    TSVM_TRY(tsvm_expect_rank(b, "the right factor", right, right));
    if (left == 3 && a->size[0] != b->size[0])
        return tsvm_error(TSVM_ERR_SHAPE, "expected batches of one size, but got %s and %s",
                          tsvm_show_sizes(a).text, tsvm_show_sizes(b).text);
    return NULL;
}

static tsvm_status *op_matmul(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_matmul(call, tsvm_arg_tensor(call, 0), tsvm_arg_tensor(call, 1), &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_product(tsvm_op_call *call) {
    TSVM_TRY(expect_factors(call, 0));
    return op_matmul(call);
}

static tsvm_status *op_int_mm(tsvm_op_call *call) {
    tsvm_tensor *factors[2], *out;
    TSVM_TRY(expect_factors(call, 0));
    for (int i = 0; i < 2; i++) {
        TSVM_TRY(tsvm_expect_dtype(tsvm_arg_tensor(call, i), "each factor", TSVM_INT8));
        TSVM_TRY(tsvm_cast(call, tsvm_arg_tensor(call, i), TSVM_INT32, &factors[i]));
    }
    TSVM_TRY(tsvm_matmul(call, factors[0], factors[1], &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_vdot(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *out;
    TSVM_TRY(expect_factors(call, 0));
    if (tsvm_dtype_is_complex(a->dtype))
        TSVM_TRY(tsvm_unary(call, TSVM_MAP_CONJ, a, &a));
    TSVM_TRY(tsvm_matmul(call, a, tsvm_arg_tensor(call, 1), &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_linear(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_linear(call, tsvm_arg_tensor(call, 0), tsvm_arg_tensor(call, 1),
                         tsvm_arg_optional_tensor(call, 2), &out));
    return tsvm_return_tensor(call, out);
}

static bool is_exactly(tsvm_value number, double wanted) {
    return tsvm_number_to_float(number) == wanted &&
           (number.kind != TSVM_COMPLEX || number.z->imaginary == 0);
}

/* The factor is first made a number of the tensor's kind, as BLAS would take it. */
static tsvm_status *scale(tsvm_op_call *call, tsvm_value factor, tsvm_tensor **x) {
    if (is_exactly(factor, 1))
        return NULL;
    if (factor.kind == TSVM_COMPLEX && !tsvm_dtype_is_complex((*x)->dtype))
        return tsvm_error(TSVM_ERR_TYPE, "expected a real factor for %s, but got a complex one",
                          tsvm_show_tensor(*x).text);
    if (factor.kind == TSVM_FLOAT && tsvm_dtype_category((*x)->dtype) <= 1)
        factor = tsvm_of_int(tsvm_float_to_int(factor.f));
    return tsvm_binary_number(call, TSVM_MAP_MUL, *x, factor, x);
}

/* Returns beta * self + alpha * product. Where beta is 0, self's NaNs are ignored. */
static tsvm_status *return_sum(tsvm_op_call *call, tsvm_tensor *product, tsvm_dtype dtype) {
    tsvm_tensor *self;
    TSVM_TRY(tsvm_cast(call, tsvm_arg_tensor(call, 0), product->dtype, &self));
    TSVM_TRY(tsvm_expand(call, self, product->rank, product->size, &self));
    TSVM_TRY(scale(call, call->args[4], &product));
    if (!is_exactly(call->args[3], 0)) {
        TSVM_TRY(scale(call, call->args[3], &self));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, product, self, &product));
    }
    TSVM_TRY(tsvm_cast(call, product, dtype, &product));
    return tsvm_return_tensor(call, product);
}

/* Half-precision factors are widened first, so that the result is rounded once. */
static tsvm_status *add_product(tsvm_op_call *call, tsvm_tensor *a, tsvm_tensor *b) {
    tsvm_dtype dtype = tsvm_arg_tensor(call, 0)->dtype;
    TSVM_TRY(tsvm_expect_dtype(a, "the left factor", dtype));
    TSVM_TRY(tsvm_expect_dtype(b, "the right factor", dtype));
    if (tsvm_dtype_is_half(dtype)) {
        TSVM_TRY(tsvm_cast(call, a, TSVM_FLOAT32, &a));
        TSVM_TRY(tsvm_cast(call, b, TSVM_FLOAT32, &b));
    }
    tsvm_tensor *product;
    TSVM_TRY(tsvm_matmul(call, a, b, &product));
    return return_sum(call, product, dtype);
}

static tsvm_status *op_add_product(tsvm_op_call *call) {
    tsvm_tensor *self = tsvm_arg_tensor(call, 0), *a = tsvm_arg_tensor(call, 1);
    tsvm_tensor *b = tsvm_arg_tensor(call, 2), *out;
    TSVM_TRY(expect_factors(call, 1));
    if (b->rank != 2 || self->rank != 1 || !is_exactly(call->args[3], 1) ||
        !is_exactly(call->args[4], 1))
        return add_product(call, a, b);
    TSVM_TRY(tsvm_transpose(call, b, 0, 1, &b));
    TSVM_TRY(tsvm_linear(call, a, b, self, &out));
    return tsvm_return_tensor(call, out);
}

/* The sum over the batch is one product with a longer inner dimension. */
static tsvm_status *op_addbmm(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 1), *b = tsvm_arg_tensor(call, 2);
    TSVM_TRY(expect_factors(call, 1));
    TSVM_TRY(tsvm_expect_sizes(b, "batch2", 3, (int64_t[]){a->size[0], a->size[2], b->size[2]}));
    TSVM_TRY(tsvm_transpose(call, a, 0, 1, &a));
    TSVM_TRY(tsvm_flatten(call, a, 1, 2, &a));
    TSVM_TRY(tsvm_flatten(call, b, 0, 1, &b));
    return add_product(call, a, b);
}

static tsvm_status *outer(tsvm_op_call *call, int first, tsvm_tensor **out) {
    tsvm_tensor *column;
    TSVM_TRY(expect_factors(call, first));
    TSVM_TRY(tsvm_unsqueeze(call, tsvm_arg_tensor(call, first), 1, &column));
    return tsvm_binary(call, TSVM_MAP_MUL, column, tsvm_arg_tensor(call, first + 1), out);
}

static tsvm_status *op_outer(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(outer(call, 0, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_addr(tsvm_op_call *call) {
    tsvm_tensor *product;
    tsvm_dtype dtype = tsvm_result_dtype(call->args, 3);
    for (int at = 3; at <= 4; at++) {
        tsvm_kind kind = call->args[at].kind;
        if (kind == TSVM_BOOL ? dtype != TSVM_BOOL8
                              : kind != TSVM_INT && tsvm_dtype_category(dtype) <= 1)
            return tsvm_error(TSVM_ERR_TYPE, "expected factors that suit %s, but got a %s",
                              tsvm_dtype_name(dtype), tsvm_kind_name(kind));
    }
    TSVM_TRY(outer(call, 1, &product));
    TSVM_TRY(tsvm_cast(call, product, dtype, &product));
    return return_sum(call, product, dtype);
}

/* Always multiplies the neighbours with the largest inner size next, which shrinks the most. */
static tsvm_status *op_multi_dot(tsvm_op_call *call) {
    const tsvm_list *list = tsvm_arg_list(call, 0);
    size_t count = list->count, least = (size_t)call->op->variant;
    if (count < least)
        return tsvm_error(TSVM_ERR_VALUE, "expected at least %zu tensors, but got %zu", least,
                          count);
    tsvm_tensor **chain;
    TSVM_TRY(tsvm_scratch(call->exec, count, sizeof *chain, &chain));
    for (size_t i = 0; i < count; i++) {
        chain[i] = list->items[i].tensor;
        bool may_be_vector = least == 2 && (i == 0 || i == count - 1);
        TSVM_TRY(tsvm_expect_rank(chain[i], "each factor", may_be_vector ? 1 : 2, 2));
    }
    if (count == 1)
        TSVM_TRY(tsvm_clone(call, chain[0], &chain[0]));
    for (; count > 1; count--) {
        TSVM_TRY(tsvm_exec_poll(call->exec));
        size_t best = 1;
        for (size_t i = 2; i < count; i++)
            if (chain[i]->size[0] > chain[best]->size[0])
                best = i;
        TSVM_TRY(tsvm_matmul(call, chain[best - 1], chain[best], &chain[best - 1]));
        memmove(chain + best, chain + best + 1, (count - best - 1) * sizeof *chain);
    }
    return tsvm_return_tensor(call, chain[0]);
}

const tsvm_op_def tsvm_product_ops[] = {
    {"aten::matmul(Tensor self, Tensor other) -> Tensor", op_matmul, .role = TSVM_IS_MATMUL,
     .gives = TSVM_GIVES_SAME_DTYPE, .autocast = TSVM_AUTOCAST_LOWER,
     .sparse = TSVM_SPARSE_PRODUCT},
    {"aten::linalg_matmul(Tensor self, Tensor other) -> Tensor", op_matmul},
    {"aten::linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor", op_linear,
     .role = TSVM_IS_LINEAR, .gives = TSVM_GIVES_WEIGHTED, .autocast = TSVM_AUTOCAST_LOWER,
     .sparse = TSVM_SPARSE_PRODUCT},
    {"aten::mm(Tensor self, Tensor mat2) -> Tensor", op_product, 0, RANKS(2, 2), .role = TSVM_IS_MM,
     .gives = TSVM_GIVES_SAME, .autocast = TSVM_AUTOCAST_LOWER, .sparse = TSVM_SPARSE_PRODUCT},
    {"aten::bmm(Tensor self, Tensor mat2) -> Tensor", op_product, 0, RANKS(3, 3),
     .role = TSVM_IS_BMM, .gives = TSVM_GIVES_SAME, .autocast = TSVM_AUTOCAST_LOWER,
     .sparse = TSVM_SPARSE_PRODUCT},
    {"aten::mv(Tensor self, Tensor vec) -> Tensor", op_product, 0, RANKS(2, 1),
     .autocast = TSVM_AUTOCAST_LOWER, .sparse = TSVM_SPARSE_PRODUCT},
    {"aten::dot(Tensor self, Tensor tensor) -> Tensor", op_product, 0, RANKS(1, 1),
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::vdot(Tensor self, Tensor other) -> Tensor", op_vdot, 0, RANKS(1, 1)},
    {"aten::_int_mm(Tensor self, Tensor mat2) -> Tensor", op_int_mm, 0, RANKS(2, 2)},
    {"aten::addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
     op_add_product, 0, RANKS(2, 2), .role = TSVM_IS_ADDMM, .autocast = TSVM_AUTOCAST_LOWER,
     .gives = TSVM_GIVES_PROMOTED, .sparse = TSVM_SPARSE_PRODUCT},
    {"aten::addmv(Tensor self, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
     op_add_product, 0, RANKS(2, 1), .autocast = TSVM_AUTOCAST_LOWER,
     .sparse = TSVM_SPARSE_PRODUCT},
    {"aten::baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
     op_add_product, 0, RANKS(3, 3), .autocast = TSVM_AUTOCAST_LOWER, .gives = TSVM_GIVES_PROMOTED},
    {"aten::addbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
     op_addbmm, 0, RANKS(3, 3), .autocast = TSVM_AUTOCAST_LOWER},
    {"aten::outer(Tensor self, Tensor vec2) -> Tensor", op_outer, 0, RANKS(1, 1),
     .gives = TSVM_GIVES_PROMOTED},
    {"aten::ger(Tensor self, Tensor vec2) -> Tensor", op_outer, 0, RANKS(1, 1)},
    {"aten::addr(Tensor self, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
     op_addr, 0, RANKS(1, 1), .autocast = TSVM_AUTOCAST_LOWER},
    {"aten::linalg_multi_dot(Tensor[] tensors) -> Tensor", op_multi_dot, 0, 2,
     .autocast = TSVM_AUTOCAST_LOWER_IN_EAGER},
    {"aten::chain_matmul(Tensor[] matrices) -> Tensor", op_multi_dot, 0, 1,
     .autocast = TSVM_AUTOCAST_LOWER},
    {0},
};
