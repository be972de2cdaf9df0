/* Operators that make several copies of each element. */
#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"

/* Repeats `x` as a whole, or each element in turn, with a count for each of `rank` dimensions. */
static tsvm_status *repeat(tsvm_op_call *call, const tsvm_tensor *x, int rank, const int64_t *times,
                           bool whole, tsvm_tensor **out) {
    int64_t size[TSVM_MAX_RANK];
    tsvm_pairs selection;
    tsvm_start_selection(&selection, x, NULL);
    for (int d = 0; d < rank; d++) {
        int64_t had = d < rank - x->rank ? 1 : x->size[d - (rank - x->rank)];
        if (times[d] < 0 || __builtin_mul_overflow(had, times[d], &size[d]))
            return tsvm_error(TSVM_ERR_VALUE, "sizes %s can't be repeated %s times",
                              tsvm_show_sizes(x).text, tsvm_show_ints(times, rank).text);
        if (whole && times[d] != 1)
            TSVM_TRY(tsvm_add_selection_dim(&selection, times[d], 0, 0));
        if (had != 1)
            TSVM_TRY(tsvm_add_selection_dim(&selection, had, tsvm_broadcast_stride(x, rank, d), 0));
        if (!whole && times[d] != 1)
            TSVM_TRY(tsvm_add_selection_dim(&selection, times[d], 0, 0));
    }
    TSVM_TRY(tsvm_gather_new(call, &selection, out));
    return tsvm_reshape(call, *out, rank, size, out);
}

/* The variant says whether there may be fewer counts than dimensions. */
static tsvm_status *op_repeat(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_ints given;
    TSVM_TRY(tsvm_arg_ints(call, 1, &given));
    int missing = tsvm_max(x->rank - given.count, 0), rank = missing + given.count;
    if (missing > 0 && !call->op->variant)
        return tsvm_error(TSVM_ERR_SHAPE, "expected at least %d repeats, but got %d", x->rank,
                          given.count);
    int64_t times[TSVM_MAX_RANK];
    for (int d = 0; d < rank; d++)
        times[d] = d < missing ? 1 : given.at[d - missing];
    TSVM_TRY(repeat(call, x, rank, times, true, &x));
    return tsvm_return_tensor(call, x);
}

/* The last argument, unless it is None, says what the length will be. */
static tsvm_status *expect_output_size(const tsvm_op_call *call, int64_t length) {
    int64_t promised = tsvm_arg_int_or(call, call->arg_count - 1, length);
    if (promised != length)
        return tsvm_error(TSVM_ERR_VALUE,
                          "output_size is %" PRId64 ", but the repeats give %" PRId64, promised,
                          length);
    return NULL;
}

/* Each position of `counts`, as many times as it says. */
static tsvm_status *repeated_positions(tsvm_op_call *call, const tsvm_tensor *counts,
                                       tsvm_tensor **out) {
    TSVM_TRY(tsvm_expect_rank(counts, "repeats", 1, 1));
    TSVM_TRY(tsvm_expect_index_dtype(counts));
    if (counts->size[0] == 0)
        return tsvm_empty(call, TSVM_INT64, 1, counts->size, out);
    tsvm_tensor *ends, *least, *last;
    tsvm_value smallest, total;
    TSVM_TRY(tsvm_amin(call, counts, TSVM_ALL_DIMS, false, &least));
    TSVM_TRY(tsvm_item(call, least, &smallest));
    if (smallest.i < 0)
        return tsvm_error(TSVM_ERR_VALUE, "expected no negative repeats, but got %" PRId64,
                          smallest.i);
    TSVM_TRY(tsvm_cumsum(call, counts, 0, &ends));
    TSVM_TRY(tsvm_select(call, ends, 0, -1, &last));
    TSVM_TRY(tsvm_item(call, last, &total));
    TSVM_TRY(expect_output_size(call, total.i));
    if (total.i < 0 || total.i == INT64_MAX)
        return tsvm_error(TSVM_ERR_LIMIT, "the repeats add up to more than a tensor can hold");
    /* The position rises by one for each run that has ended. */
    TSVM_TRY(tsvm_zeros(call, TSVM_INT64, 1, (int64_t[]){total.i + 1}, out));
    TSVM_TRY(tsvm_tally(call, *out, ends, NULL));
    TSVM_TRY(tsvm_narrow(call, *out, 0, 0, total.i, out));
    return tsvm_cumsum(call, *out, 0, out);
}

static tsvm_status *op_repeated_positions(tsvm_op_call *call) {
    tsvm_tensor *counts = tsvm_arg_tensor(call, 0), *positions;
    TSVM_TRY(repeated_positions(call, counts, &positions));
    TSVM_TRY(tsvm_cast(call, positions, counts->dtype, &positions));
    return tsvm_return_tensor(call, positions);
}

static tsvm_status *op_repeat_interleave(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *index;
    if (tsvm_arg_is_none(call, 2))
        TSVM_TRY(tsvm_flatten(call, x, 0, -1, &x));
    int dim;
    TSVM_TRY(tsvm_existing_dim(x, tsvm_arg_int_or(call, 2, 0), &dim));
    if (call->args[1].kind == TSVM_TENSOR) {
        TSVM_TRY(tsvm_expand(call, tsvm_arg_tensor(call, 1), 1, &x->size[dim], &index));
        TSVM_TRY(repeated_positions(call, index, &index));
        TSVM_TRY(tsvm_index_select(call, x, dim, index, &x));
        return tsvm_return_tensor(call, x);
    }
    int64_t times[TSVM_MAX_RANK];
    for (int d = 0; d < x->rank; d++)
        times[d] = d == dim ? tsvm_arg_int(call, 1) : 1;
    TSVM_TRY(repeat(call, x, x->rank, times, false, &x));
    TSVM_TRY(expect_output_size(call, x->size[dim]));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_kron(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *b = tsvm_arg_tensor(call, 1), *wide_a, *wide_b;
    int rank = tsvm_max(a->rank, b->rank);
    while (a->rank < rank)
        TSVM_TRY(tsvm_unsqueeze(call, a, 0, &a));
    while (b->rank < rank)
        TSVM_TRY(tsvm_unsqueeze(call, b, 0, &b));
    TSVM_TRY(repeat(call, a, rank, b->size, false, &wide_a));
    TSVM_TRY(repeat(call, b, rank, a->size, true, &wide_b));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, wide_a, wide_b, &a));
    return tsvm_return_tensor(call, a);
}

/* A row for each way of taking one element from each vector. */
static tsvm_status *all_tuples(tsvm_op_call *call, const tsvm_value *vectors, size_t count,
                               tsvm_tensor **out) {
    tsvm_value grids[TSVM_MAX_RANK];
    TSVM_TRY(tsvm_meshgrid(call, vectors, count, grids));
    for (size_t i = 0; i < count; i++) {
        TSVM_TRY(tsvm_expect_rank(vectors[i].tensor, "each tensor", 1, 1));
        TSVM_TRY(tsvm_flatten(call, grids[i].tensor, 0, -1, &grids[i].tensor));
    }
    return tsvm_stack(call, grids, count, 1, out);
}

static tsvm_status *op_cartesian_prod(tsvm_op_call *call) {
    const tsvm_list *vectors = tsvm_arg_list(call, 0);
    tsvm_tensor *tuples;
    TSVM_TRY(all_tuples(call, vectors->items, vectors->count, &tuples));
    return vectors->count == 1 ? tsvm_return(call, vectors->items[0])
                               : tsvm_return_tensor(call, tuples);
}

/* Keeps the tuples of positions that never fall, or that always rise. */
static tsvm_status *op_combinations(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *tuples, *earlier, *later, *kept;
    int64_t count = tsvm_arg_int(call, 1);
    TSVM_TRY(tsvm_expect_rank(x, "input", 1, 1));
    if (count < 0 || count > TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_VALUE, "expected r from 0 to %d, but got %" PRId64,
                          TSVM_MAX_RANK, count);
    TSVM_TRY(tsvm_arange(call, 0, 1, count ? x->size[0] : 0, &tuples));
    if (count > 0) {
        tsvm_value positions[TSVM_MAX_RANK];
        for (int i = 0; i < count; i++)
            positions[i] = tsvm_of_tensor(tuples);
        TSVM_TRY(all_tuples(call, positions, count, &tuples));
        TSVM_TRY(tsvm_narrow(call, tuples, 1, 0, count - 1, &earlier));
        TSVM_TRY(tsvm_narrow(call, tuples, 1, 1, count - 1, &later));
        TSVM_TRY(tsvm_binary(call, tsvm_arg_bool(call, 2) ? TSVM_MAP_GT : TSVM_MAP_GE, earlier,
                             later, &kept));
        TSVM_TRY(tsvm_any(call, kept, 1U << 1, false, &kept));
        TSVM_TRY(tsvm_unary(call, TSVM_MAP_LOGICAL_NOT, kept, &kept));
        TSVM_TRY(tsvm_nonzero_positions(call, kept, &kept));
        TSVM_TRY(tsvm_index_select(call, tuples, 0, kept, &tuples));
    }
    TSVM_TRY(tsvm_take(call, x, tuples, &tuples));
    return tsvm_return_tensor(call, tuples);
}

const tsvm_op_def tsvm_repeat_ops[] = {
    {"aten::repeat(Tensor self, SymInt[] repeats) -> Tensor", op_repeat, 0, false,
     .gives = TSVM_GIVES_SAME_DTYPE, .dtypes = TSVM_ALL_DTYPES, .quantised = TSVM_MOVES_LEVELS},
    {"aten::tile(Tensor self, SymInt[] dims) -> Tensor", op_repeat, 0, true,
     .dtypes = TSVM_ALL_DTYPES, .quantised = TSVM_MOVES_LEVELS},
    {"aten::repeat_interleave.Tensor(Tensor repeats, *, SymInt? output_size=None) -> Tensor",
     op_repeated_positions, TSVM_OP_SYNCHRONISES},
    {"aten::repeat_interleave.self_Tensor(Tensor self, Tensor repeats, int? dim=None, *, SymInt? output_size=None) -> Tensor",
     op_repeat_interleave, TSVM_OP_SYNCHRONISES},
    {"aten::repeat_interleave.self_int(Tensor self, SymInt repeats, int? dim=None, *, SymInt? output_size=None) -> Tensor",
     op_repeat_interleave, .role = TSVM_IS_REPEAT_INTERLEAVE, .quantised = TSVM_MOVES_LEVELS},
    {"aten::kron(Tensor self, Tensor other) -> Tensor", op_kron},
    {"aten::cartesian_prod(Tensor[] tensors) -> Tensor", op_cartesian_prod, TSVM_OP_MAY_ALIAS_ANY},
    {"aten::combinations(Tensor self, int r=2, bool with_replacement=False) -> Tensor",
     op_combinations, TSVM_OP_SYNCHRONISES},
    {0},
};
