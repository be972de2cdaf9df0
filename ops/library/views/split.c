/* Operators that cut a tensor into a list of views along one dimension. */
#include "ops/library/views/forms.h"

typedef struct {
    tsvm_op_call *call;
    const tsvm_tensor *x;
    int dim;
    int64_t size;
    tsvm_list *pieces;
} cutter;

static tsvm_status *cutter_init(cutter *cut, tsvm_op_call *call, int64_t dim) {
    *cut = (cutter){.call = call, .x = tsvm_arg_tensor(call, 0)};
    TSVM_TRY(tsvm_existing_dim(cut->x, dim, &cut->dim));
    cut->size = cut->x->size[cut->dim];
    return NULL;
}

static tsvm_status *expect_pieces(cutter *cut, int64_t count) {
    return tsvm_return_new_list(cut->call, count, &cut->pieces);
}

/* Makes elements [start, end) the piece at `at`, with the bounds that a slice has. */
static tsvm_status *cut_piece(const cutter *cut, int64_t at, int64_t start, int64_t end) {
    tsvm_op_call *call = cut->call;
    if (at % 4096 == 4095)
        TSVM_TRY(tsvm_exec_poll(call->exec));
    size_t mark = tsvm_exec_mark(call->exec);
    tsvm_tensor *piece;
    TSVM_TRY(tsvm_slice(call, cut->x, cut->dim, start, end, 1, &piece));
    if (call->op->variant == TSVM_FORM_COPY)
        TSVM_TRY(tsvm_contiguous_copy(call, piece, &piece));
    tsvm_set_tensor_item(cut->pieces, at, piece);
    tsvm_exec_release_to(call->exec, mark);
    return NULL;
}

static tsvm_status *cut_every(cutter *cut, int64_t length, int64_t count) {
    TSVM_TRY(expect_pieces(cut, count));
    for (int64_t i = 0, start = 0; i < count; i++) {
        int64_t end = start + tsvm_min(length, cut->size - start);
        TSVM_TRY(cut_piece(cut, i, start, end));
        start = end;
    }
    return NULL;
}

static tsvm_status *op_split(tsvm_op_call *call) {
    cutter cut;
    TSVM_TRY(cutter_init(&cut, call, tsvm_arg_int(call, 2)));
    int64_t length = tsvm_arg_int(call, 1);
    if (length < 0 || (length == 0 && cut.size != 0))
        return tsvm_error(TSVM_ERR_VALUE, "expected a positive split size, but got %" PRId64,
                          length);
    return cut_every(&cut, length, cut.size ? tsvm_ceil_div(cut.size, length) : 1);
}

static tsvm_status *expect_positive_count(int64_t count) {
    if (count <= 0)
        return tsvm_error(TSVM_ERR_VALUE, "expected a positive number of pieces, but got %" PRId64,
                          count);
    return NULL;
}

static tsvm_status *op_chunk(tsvm_op_call *call) {
    cutter cut;
    int64_t count = tsvm_arg_int(call, 1);
    TSVM_TRY(cutter_init(&cut, call, tsvm_arg_int(call, 2)));
    TSVM_TRY(expect_positive_count(count));
    int64_t length = tsvm_ceil_div(cut.size, count);
    return cut_every(&cut, length, cut.size ? tsvm_ceil_div(cut.size, length) : count);
}

static tsvm_status *op_unbind(tsvm_op_call *call) {
    cutter cut;
    TSVM_TRY(cutter_init(&cut, call, tsvm_arg_int(call, 1)));
    TSVM_TRY(cut_every(&cut, 1, cut.size));
    for (int64_t i = 0; i < cut.size; i++)
        tsvm_remove_dim(cut.pieces->items[i].tensor, cut.dim);
    return NULL;
}

static tsvm_status *op_split_with_sizes(tsvm_op_call *call) {
    const tsvm_list *lengths = tsvm_arg_list(call, 1);
    cutter cut;
    TSVM_TRY(cutter_init(&cut, call, tsvm_arg_int(call, 2)));
    TSVM_TRY(expect_pieces(&cut, lengths->count));
    int64_t start = 0;
    for (size_t i = 0; i < lengths->count; i++) {
        int64_t length = lengths->items[i].i;
        if (length < 0 || length > cut.size - start)
            return tsvm_error(TSVM_ERR_SHAPE,
                              "expected split size %zu to be 0 to %" PRId64 ", but got %" PRId64, i,
                              cut.size - start, length);
        TSVM_TRY(cut_piece(&cut, i, start, start + length));
        start += length;
    }
    if (start != cut.size)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected split sizes that sum to %" PRId64 ", but they sum to %" PRId64,
                          cut.size, start);
    return NULL;
}

/* The first pieces are one longer where the size does not divide. */
static tsvm_status *cut_into_sections(cutter *cut, int64_t count) {
    TSVM_TRY(expect_positive_count(count));
    TSVM_TRY(expect_pieces(cut, count));
    for (int64_t i = 0, start = 0; i < count; i++) {
        int64_t end = start + cut->size / count + (i < cut->size % count);
        TSVM_TRY(cut_piece(cut, i, start, end));
        start = end;
    }
    return NULL;
}

/* `points` is a list of ints, or a contiguous int64 vector on the host. */
static tsvm_status *cut_at_points(cutter *cut, tsvm_value points) {
    bool listed = points.kind == TSVM_LIST;
    int64_t count = listed ? (int64_t)points.list->count : points.tensor->size[0], start = 0;
    TSVM_TRY(expect_pieces(cut, count + 1));
    for (int64_t i = 0; i < count; i++) {
        int64_t end = listed ? points.list->items[i].i : ((int64_t *)tsvm_data(points.tensor))[i];
        TSVM_TRY(cut_piece(cut, i, start, end));
        start = end;
    }
    return cut_piece(cut, count, start, cut->size);
}

static tsvm_status *op_tensor_split(tsvm_op_call *call) {
    cutter cut;
    TSVM_TRY(cutter_init(&cut, call, tsvm_arg_int(call, 2)));
    tsvm_value how = call->args[1];
    if (how.kind == TSVM_TENSOR) {
        TSVM_TRY(tsvm_expect_rank(how.tensor, "indices", 0, 1));
        TSVM_TRY(tsvm_expect_dtype(how.tensor, "indices", TSVM_INT64));
        TSVM_TRY(tsvm_read_on_host(call, how.tensor, &how.tensor));
        if (how.tensor->rank == 0)
            how = tsvm_of_int(*(int64_t *)tsvm_data(how.tensor));
    }
    return how.kind == TSVM_INT ? cut_into_sections(&cut, how.i) : cut_at_points(&cut, how);
}

static tsvm_status *split_evenly(tsvm_op_call *call, int least_rank, int dim) {
    cutter cut;
    TSVM_TRY(tsvm_expect_rank(tsvm_arg_tensor(call, 0), "input", least_rank, TSVM_MAX_RANK));
    TSVM_TRY(cutter_init(&cut, call, dim));
    tsvm_value how = call->args[1];
    if (how.kind == TSVM_LIST)
        return cut_at_points(&cut, how);
    if (how.i > 0 && cut.size % how.i != 0)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "dimension %d of size %" PRId64 " does not divide into %" PRId64
                          " equal pieces",
                          dim, cut.size, how.i);
    return cut_into_sections(&cut, how.i);
}

static tsvm_status *op_hsplit(tsvm_op_call *call) {
    return split_evenly(call, 1, tsvm_arg_tensor(call, 0)->rank > 1);
}

static tsvm_status *op_vsplit(tsvm_op_call *call) {
    return split_evenly(call, 2, 0);
}

static tsvm_status *op_dsplit(tsvm_op_call *call) {
    return split_evenly(call, 3, 2);
}

const tsvm_op_def tsvm_split_ops[] = {
    {"aten::split.Tensor(Tensor(a -> *) self, SymInt split_size, int dim=0) -> Tensor(a)[]",
     op_split, TSVM_VIEW_ROW, .layout = TSVM_LAYOUT_NARROWS, .quantised = TSVM_MOVES_LEVELS},
    {"aten::split.sizes(Tensor(a -> *) self, SymInt[] split_size, int dim=0) -> Tensor(a)[]",
     op_split_with_sizes, TSVM_VIEW_ROW, .layout = TSVM_LAYOUT_NARROWS,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::split(Tensor(a -> *) self, int[] split_sizes, int dim=0) -> Tensor(a)[]",
     op_split_with_sizes, TSVM_VIEW_ROW, .layout = TSVM_LAYOUT_NARROWS,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::split_copy.Tensor(Tensor self, SymInt split_size, int dim=0) -> Tensor[]", op_split,
     TSVM_COPY_ROW, .dtypes = TSVM_ALL_DTYPES},
    {"aten::unsafe_split.Tensor(Tensor self, SymInt split_size, int dim=0) -> Tensor[]", op_split,
     TSVM_OP_MAY_ALIAS_ANY | TSVM_VIEW_ROW},
    {"aten::split_with_sizes(Tensor(a -> *) self, SymInt[] split_sizes, int dim=0) -> Tensor(a)[]",
     op_split_with_sizes, TSVM_VIEW_ROW, .layout = TSVM_LAYOUT_NARROWS,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::split_with_sizes_copy(Tensor self, SymInt[] split_sizes, int dim=0) -> Tensor[]",
     op_split_with_sizes, TSVM_COPY_ROW, .dtypes = TSVM_ALL_DTYPES},
    {"aten::unsafe_split_with_sizes(Tensor self, SymInt[] split_sizes, int dim=0) -> Tensor[]",
     op_split_with_sizes, TSVM_OP_MAY_ALIAS_ANY | TSVM_VIEW_ROW},
    {"aten::chunk(Tensor(a -> *) self, int chunks, int dim=0) -> Tensor(a)[]", op_chunk,
     TSVM_VIEW_ROW, .layout = TSVM_LAYOUT_NARROWS, .quantised = TSVM_MOVES_LEVELS},
    {"aten::unsafe_chunk(Tensor self, int chunks, int dim=0) -> Tensor[]", op_chunk,
     TSVM_OP_MAY_ALIAS_ANY | TSVM_VIEW_ROW, .quantised = TSVM_MOVES_LEVELS},
    {"aten::unbind.int(Tensor(a -> *) self, int dim=0) -> Tensor(a)[]", op_unbind, TSVM_VIEW_ROW,
     .quantised = TSVM_MOVES_LEVELS, .layout = TSVM_LAYOUT_PASSES_ON},
    {"aten::unbind_copy.int(Tensor self, int dim=0) -> Tensor[]", op_unbind, TSVM_COPY_ROW,
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::tensor_split.sections(Tensor(a -> *) self, SymInt sections, int dim=0) -> Tensor(a)[]",
     op_tensor_split, TSVM_VIEW_ROW, .quantised = TSVM_MOVES_LEVELS},
    {"aten::tensor_split.indices(Tensor(a -> *) self, SymInt[] indices, int dim=0) -> Tensor(a)[]",
     op_tensor_split, TSVM_VIEW_ROW, .quantised = TSVM_MOVES_LEVELS},
    {"aten::tensor_split.tensor_indices_or_sections(Tensor(a -> *) self, Tensor tensor_indices_or_sections @host, int dim=0) -> Tensor(a)[]",
     op_tensor_split, TSVM_OP_SYNCHRONISES | TSVM_VIEW_ROW},
    {"aten::hsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]", op_hsplit,
     TSVM_VIEW_ROW},
    {"aten::hsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]", op_hsplit,
     TSVM_VIEW_ROW},
    {"aten::vsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]", op_vsplit,
     TSVM_VIEW_ROW},
    {"aten::vsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]", op_vsplit,
     TSVM_VIEW_ROW},
    {"aten::dsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]", op_dsplit,
     TSVM_VIEW_ROW},
    {"aten::dsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]", op_dsplit,
     TSVM_VIEW_ROW},
    {0},
};
