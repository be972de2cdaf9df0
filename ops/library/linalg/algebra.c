/* Linear algebra that is a few products. */
#include "ops/autograd/rules.h"
#include "ops/library/linalg/matrices.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/product/matmul.h"
#include "ops/tensor/reduce.h"

/* a[i + 1] b[i + 2] - a[i + 2] b[i + 1]. With no dimension given, the first of size 3 is used. */
static tsvm_status *op_cross(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *b = tsvm_arg_tensor(call, 1), *terms[2];
    int dim = 0;
    while (dim < a->rank - 1 && a->size[dim] != 3)
        dim++;
    TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int_or(call, 2, dim), a->rank, &dim));
    TSVM_TRY(tsvm_expect_dtype(b, "other", a->dtype));
    if (a->rank == 0 || a->rank != b->rank || a->size[dim] != 3 || b->size[dim] != 3)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected one rank and size 3 in dimension %d, but got %s and %s", dim,
                          tsvm_show_sizes(a).text, tsvm_show_sizes(b).text);
    for (int i = 0; i < 2; i++) {
        int64_t shifts[TSVM_MAX_RANK] = {0};
        tsvm_tensor *left, *right;
        shifts[dim] = -1 - i;
        TSVM_TRY(tsvm_roll(call, a, shifts, &left));
        shifts[dim] = -2 + i;
        TSVM_TRY(tsvm_roll(call, b, shifts, &right));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, left, right, &terms[i]));
    }
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, terms[0], terms[1], &a));
    TSVM_TRY(tsvm_contiguous(call, a, &a));
    return tsvm_return_tensor(call, a);
}

static tsvm_status *op_vecdot(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *y = tsvm_arg_tensor(call, 1);
    if (tsvm_dtype_category(x->dtype) <= 1)
        return tsvm_expect_floating(x, "x");
    int dim;
    TSVM_TRY(tsvm_expect_dtype(y, "y", x->dtype));
    TSVM_TRY(tsvm_conjugate(call, x, &x));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, x, y, &x));
    TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int(call, 2), x->rank, &dim));
    TSVM_TRY(tsvm_sum(call, x, 1U << dim, false, &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_matrix_power(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *power;
    int64_t exponent = tsvm_arg_int(call, 1);
    if (x->rank < 2 || x->size[x->rank - 2] != x->size[x->rank - 1])
        return tsvm_expect_matrices(x, true);
    if (exponent < 0)
        TSVM_TRY(tsvm_invert(call, x, &x));
    power = x;
    if (exponent == 0)
        TSVM_TRY(tsvm_identities(call, x, x->size[x->rank - 1], x->size[x->rank - 1], &power));
    uint64_t bits = exponent < 0 ? -(uint64_t)exponent : (uint64_t)exponent;
    for (int bit = 62 - __builtin_clzll(bits | 1); bit >= 0; bit--) {
        TSVM_TRY(tsvm_matmul(call, power, power, &power));
        if (bits >> bit & 1)
            TSVM_TRY(tsvm_matmul(call, power, x, &power));
    }
    TSVM_TRY(tsvm_contiguous_copy(call, power, &power));
    return tsvm_return_narrowed(call, power);
}

/* How often each matrix must be halved for its norm to be under 1, and the most of those. */
static tsvm_status *count_halvings(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out,
                                   tsvm_value *most) {
    tsvm_tensor *largest;
    TSVM_TRY(tsvm_vector_norm(call, x, 2, 3U << (x->rank - 2), true, out));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_EXPONENT, *out, out));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_RELU, *out, out));
    TSVM_TRY(tsvm_amax(call, *out, TSVM_ALL_DIMS, false, &largest));
    return tsvm_item(call, largest, most);
}

/* Halves each matrix until its Taylor series converges fast, and squares the sum as many times. */
static tsvm_status *exponentiate(tsvm_op_call *call, const tsvm_tensor *x) {
    enum { TERMS = 18 };
    tsvm_tensor *halvings, *small, *identity, *sum, *goes_on;
    tsvm_value most;
    int64_t side = x->size[x->rank - 1];
    TSVM_TRY(count_halvings(call, x, &halvings, &most));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_EXP2, halvings, &small));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, x, small, &small));
    TSVM_TRY(tsvm_contiguous(call, small, &small));
    TSVM_TRY(
        tsvm_identities(call, &(tsvm_tensor){.dtype = x->dtype, .rank = 2}, side, side, &identity));
    TSVM_TRY(tsvm_transpose(call, identity, 0, 1, &identity));
    TSVM_TRY(tsvm_copy_into(call, x, identity));
    size_t mark = tsvm_exec_mark(call->exec);
    for (int step = TERMS; step > -(int)most.f; step--) {
        TSVM_TRY(tsvm_exec_poll(call->exec));
        TSVM_TRY(tsvm_matmul(call, step > 0 ? small : x, x, &sum));
        if (step > 0) {
            tsvm_value terms[] = {tsvm_of_tensor(identity), tsvm_of_tensor(sum),
                                  tsvm_of_float(1.0 / step)};
            TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_ADD_SCALED, terms, 3, &sum));
        } else {
            TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_GT, halvings, tsvm_of_int(-step), &goes_on));
            TSVM_TRY(tsvm_where(call, goes_on, tsvm_of_tensor(sum), tsvm_of_tensor(x), &sum));
        }
        TSVM_TRY(tsvm_copy_into(call, x, sum));
        tsvm_exec_release_to(call->exec, mark);
    }
    return NULL;
}

static tsvm_status *op_matrix_exp(tsvm_op_call *call) {
    enum { ELEMENTS_AT_ONCE = 1 << 13 };
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *all, *some;
    if (tsvm_dtype_is_half(x->dtype))
        TSVM_TRY(tsvm_cast(call, x, TSVM_FLOAT32, &x));
    TSVM_TRY(tsvm_expect_matrices(x, true));
    int64_t side = x->size[x->rank - 1], count = side ? tsvm_matrix_count(x) : 0;
    TSVM_TRY(tsvm_empty(call, tsvm_promote(x->dtype, TSVM_FLOAT64), x->rank, x->size, &all));
    TSVM_TRY(tsvm_copy_into(call, all, x));
    size_t mark = tsvm_exec_mark(call->exec);
    for (int64_t i = 0, step; i < count; i += step) {
        step = tsvm_min(1 + ELEMENTS_AT_ONCE / side / side, count - i);
        TSVM_TRY(tsvm_as_strided(call, all, 3, (int64_t[]){step, side, side}, NULL, i * side * side,
                                 &some));
        TSVM_TRY(exponentiate(call, some));
        tsvm_exec_release_to(call->exec, mark);
    }
    return tsvm_return_narrowed(call, all);
}

/* Views `x` as a square matrix, whose rows are its first `split` dimensions, and inverts that. */
static tsvm_status *invert_as_matrix(tsvm_op_call *call, const tsvm_tensor *x, int64_t split,
                                     tsvm_tensor **out) {
    if (split < 0 || split > x->rank)
        return tsvm_error(TSVM_ERR_VALUE, "sizes %s can't be split after %" PRId64 " dimensions",
                          tsvm_show_sizes(x).text, split);
    int64_t size[] = {1, 1};
    for (int d = 0; d < x->rank; d++)
        size[d >= split] *= x->size[d];
    TSVM_TRY(tsvm_reshape(call, x, 2, size, out));
    return tsvm_invert(call, *out, out);
}

static tsvm_status *op_tensorinv(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *inverse;
    int64_t split = tsvm_arg_int(call, 1), size[TSVM_MAX_RANK];
    TSVM_TRY(invert_as_matrix(call, x, split ? split : -1, &inverse));
    for (int d = 0; d < x->rank; d++)
        size[d] = x->size[(d + split) % x->rank];
    TSVM_TRY(tsvm_reshape(call, inverse, x->rank, size, &inverse));
    return tsvm_return_tensor(call, inverse);
}

static tsvm_status *op_tensorsolve(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *b = tsvm_arg_tensor(call, 1), *inverse;
    tsvm_ints last;
    uint32_t moved;
    TSVM_TRY(tsvm_arg_ints(call, 2, &last));
    TSVM_TRY(tsvm_dim_mask(&last, a->rank, &moved));
    int64_t order[TSVM_MAX_RANK];
    int count = 0, split = b->rank;
    for (int d = 0; d < a->rank; d++)
        if (!(moved >> d & 1))
            order[count++] = d;
    memcpy(order + count, last.at, last.count * sizeof *order);
    TSVM_TRY(tsvm_permute(call, a, order, &a));
    TSVM_TRY(invert_as_matrix(call, a, split, &inverse));
    TSVM_TRY(tsvm_flatten(call, b, 0, -1, &b));
    TSVM_TRY(tsvm_matmul(call, inverse, b, &b));
    TSVM_TRY(tsvm_reshape(call, b, a->rank - split, a->size + split, &b));
    return tsvm_return_tensor(call, b);
}

/* The powers rise, unless a third argument says that they don't. */
static tsvm_status *op_vander(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *exponents;
    bool is_older = call->arg_count > 2, falls = is_older && !tsvm_arg_bool(call, 2);
    TSVM_TRY(tsvm_expect_rank(x, "x", is_older, is_older ? 1 : TSVM_MAX_RANK));
    if (x->rank == 0)
        TSVM_TRY(tsvm_unsqueeze(call, x, 0, &x));
    int64_t count = tsvm_arg_int_or(call, 1, x->size[x->rank - 1]);
    if (!is_older && count < 2)
        return tsvm_error(TSVM_ERR_VALUE, "expected N to be at least 2, but got %" PRId64, count);
    TSVM_TRY(tsvm_arange(call, falls ? count - 1 : 0, falls ? -1 : 1, count, &exponents));
    TSVM_TRY(tsvm_unsqueeze(call, x, -1, &x));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_POW, x, exponents, &x));
    return tsvm_return_tensor(call, x);
}

const tsvm_op_def tsvm_algebra_ops[] = {
    {"aten::cross(Tensor self, Tensor other, int? dim=None) -> Tensor", op_cross,
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::linalg_cross(Tensor self, Tensor other, *, int dim=-1) -> Tensor", op_cross},
    {"aten::linalg_vecdot(Tensor x, Tensor y, *, int dim=-1) -> Tensor", op_vecdot,
     .autocast = TSVM_AUTOCAST_LOWER_IN_EAGER},
    {"aten::vander(Tensor x, int? N=None, bool increasing=False) -> Tensor", op_vander},
    {"aten::linalg_vander(Tensor x, *, SymInt? N=None) -> Tensor", op_vander},
    {"aten::matrix_power(Tensor self, int n) -> Tensor", op_matrix_power, TSVM_OP_HOST_ONLY},
    {"aten::linalg_matrix_power(Tensor self, int n) -> Tensor", op_matrix_power, TSVM_OP_HOST_ONLY},
    {"aten::matrix_exp(Tensor self) -> Tensor", op_matrix_exp, TSVM_OP_HOST_ONLY,
     .backward = tsvm_matrix_exp_backward},
    {"aten::linalg_matrix_exp(Tensor self) -> Tensor", op_matrix_exp, TSVM_OP_HOST_ONLY,
     .backward = tsvm_matrix_exp_backward},
    {"aten::linalg_tensorinv(Tensor self, int ind=2) -> Tensor", op_tensorinv, TSVM_OP_HOST_ONLY},
    {"aten::linalg_tensorsolve(Tensor self, Tensor other, int[]? dims=None) -> Tensor",
     op_tensorsolve, TSVM_OP_HOST_ONLY},
    {0},
};
