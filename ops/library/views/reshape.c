/* Views that keep the order of the elements and change the sizes. */
#include "ops/library/elementwise/copy.h"
#include "ops/library/views/forms.h"

/* Copies `wanted` to `size`, with its -1 replaced so that the product is `count`. */
static tsvm_status *infer_sizes(int rank, const int64_t *wanted, int64_t count, int64_t *size) {
    if (rank > TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_LIMIT, "a tensor may have at most %d dimensions, but got %d",
                          TSVM_MAX_RANK, rank);
    int open = -1;
    for (int d = 0; d < rank; d++) {
        size[d] = wanted[d];
        if (wanted[d] != -1)
            continue;
        if (open >= 0)
            return tsvm_error(TSVM_ERR_SHAPE, "expected at most one size of -1, but got %s",
                              tsvm_show_ints(wanted, rank).text);
        open = d;
        size[d] = 1;
    }
    int64_t known;
    TSVM_TRY(tsvm_check_sizes(rank, size, &known));
    if (open < 0 ? known != count : known == 0 || count % known != 0)
        return tsvm_error(TSVM_ERR_SHAPE, "shape %s does not fit %" PRId64 " elements",
                          tsvm_show_ints(wanted, rank).text, count);
    if (open >= 0)
        size[open] = count / known;
    return NULL;
}

/* Whether `x` can be viewed with other sizes. Its dimensions fall into runs that are each evenly
 * spaced in memory, and no new dimension may span two runs. */
static bool find_view_strides(const tsvm_tensor *x, int rank, const int64_t *size,
                              int64_t *stride) {
    if (x->rank == 0 || tsvm_numel(x) == 0) {
        if (rank == x->rank && !memcmp(size, x->size, rank * sizeof *size))
            memcpy(stride, x->stride, rank * sizeof *stride);
        else
            tsvm_contiguous_strides(rank, size, stride);
        return true;
    }
    int next = rank - 1;
    for (int d = x->rank - 1; d >= 0;) {
        int64_t spacing = x->stride[d], run = x->size[d];
        for (d--; d >= 0 && (x->size[d] == 1 || x->stride[d] == run * spacing); d--)
            run *= x->size[d];
        int64_t covered = 1;
        for (; next >= 0 && (covered < run || size[next] == 1); next--) {
            stride[next] = tsvm_stride_times(spacing, covered);
            covered *= size[next];
        }
        if (covered != run)
            return false;
    }
    return next < 0;
}

static tsvm_status *with_sizes(tsvm_op_call *call, const tsvm_tensor *x, int rank,
                               const int64_t *wanted, bool may_copy, tsvm_tensor **out) {
    int64_t size[TSVM_MAX_RANK], stride[TSVM_MAX_RANK];
    TSVM_TRY(infer_sizes(rank, wanted, tsvm_numel(x), size));
    tsvm_tensor *view;
    if (find_view_strides(x, rank, size, stride)) {
        TSVM_TRY(tsvm_alias(call, x, &view));
    } else if (may_copy) {
        TSVM_TRY(tsvm_contiguous_copy(call, x, &view));
        tsvm_contiguous_strides(rank, size, stride);
    } else {
        return tsvm_error(TSVM_ERR_SHAPE,
                          "sizes %s with strides %s can't be viewed as %s; reshape would copy",
                          tsvm_show_sizes(x).text, tsvm_show_ints(x->stride, x->rank).text,
                          tsvm_show_ints(size, rank).text);
    }
    view->rank = rank;
    for (int d = 0; d < rank; d++) {
        view->size[d] = size[d];
        view->stride[d] = stride[d];
    }
    *out = view;
    return NULL;
}

tsvm_status *tsvm_reshape(tsvm_op_call *call, const tsvm_tensor *x, int rank, const int64_t *size,
                          tsvm_tensor **out) {
    return with_sizes(call, x, rank, size, true, out);
}

/* The second argument is a list of sizes, or a tensor that has them. */
static tsvm_status *return_with_sizes(tsvm_op_call *call, bool may_copy) {
    tsvm_ints shape;
    tsvm_tensor *view;
    TSVM_TRY(tsvm_arg_shape(call, 1, &shape));
    TSVM_TRY(with_sizes(call, tsvm_arg_tensor(call, 0), shape.count, shape.at, may_copy, &view));
    return tsvm_return_view(call, view);
}

static tsvm_status *op_view(tsvm_op_call *call) {
    return return_with_sizes(call, false);
}

static tsvm_status *op_reshape(tsvm_op_call *call) {
    return return_with_sizes(call, true);
}

static tsvm_status *op_reshape_from_tensor(tsvm_op_call *call) {
    tsvm_tensor *shape = tsvm_arg_tensor(call, 1), *view;
    TSVM_TRY(tsvm_expect_rank(shape, "shape", 1, 1));
    TSVM_TRY(tsvm_expect_dtype(shape, "shape", TSVM_INT64));
    TSVM_TRY(tsvm_read_on_host(call, shape, &shape));
    int rank = tsvm_min(shape->size[0], INT32_MAX);
    TSVM_TRY(tsvm_reshape(call, tsvm_arg_tensor(call, 0), rank, tsvm_data(shape), &view));
    return tsvm_return_tensor(call, view);
}

tsvm_status *tsvm_flatten(tsvm_op_call *call, const tsvm_tensor *x, int64_t first, int64_t last,
                          tsvm_tensor **out) {
    int from, to;
    TSVM_TRY(tsvm_wrap_dim(first, x->rank, &from));
    TSVM_TRY(tsvm_wrap_dim(last, x->rank, &to));
    if (from > to)
        return tsvm_error(TSVM_ERR_VALUE, "start_dim %d comes after end_dim %d", from, to);
    int64_t size[TSVM_MAX_RANK] = {1};
    int rank = 0;
    for (int d = 0; d < x->rank; d++) {
        if (d > from && d <= to)
            size[rank - 1] *= x->size[d];
        else
            size[rank++] = x->size[d];
    }
    if (rank == x->rank && rank > 0)
        return tsvm_alias(call, x, out);
    return tsvm_reshape(call, x, tsvm_max(rank, 1), size, out);
}

static tsvm_status *op_flatten(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *flat;
    TSVM_TRY(tsvm_flatten(call, x, tsvm_arg_int(call, 1), tsvm_arg_int(call, 2), &flat));
    return tsvm_return_tensor(call, flat->rank == x->rank ? x : flat);
}

static tsvm_status *op_ravel(tsvm_op_call *call) {
    tsvm_tensor *x;
    TSVM_TRY(tsvm_contiguous(call, tsvm_arg_tensor(call, 0), &x));
    TSVM_TRY(tsvm_reshape(call, x, 1, (int64_t[]){-1}, &x));
    return tsvm_return_tensor(call, x);
}

tsvm_status *tsvm_unflatten(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, int count,
                            const int64_t *sizes, tsvm_tensor **out) {
    int at;
    TSVM_TRY(tsvm_existing_dim(x, dim, &at));
    if (count == 0)
        return tsvm_error(TSVM_ERR_VALUE, "expected at least one size");
    int64_t size[2 * TSVM_MAX_RANK];
    memcpy(size, x->size, at * sizeof *size);
    TSVM_TRY(infer_sizes(count, sizes, x->size[at], size + at));
    memcpy(size + at + count, x->size + at + 1, (x->rank - at - 1) * sizeof *size);
    return with_sizes(call, x, x->rank + count - 1, size, false, out);
}

static tsvm_status *op_unflatten(tsvm_op_call *call) {
    tsvm_ints sizes;
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_arg_ints(call, 2, &sizes));
    TSVM_TRY(tsvm_unflatten(call, x, tsvm_arg_int(call, 1), sizes.count, sizes.at, &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *squeeze_dims(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims,
                                 tsvm_tensor **out) {
    TSVM_TRY(tsvm_alias(call, x, out));
    for (int d = x->rank - 1; d >= 0; d--)
        if (dims >> d & 1 && x->size[d] == 1)
            tsvm_remove_dim(*out, d);
    return NULL;
}

tsvm_status *tsvm_squeeze(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim,
                          tsvm_tensor **out) {
    int at;
    TSVM_TRY(tsvm_wrap_dim(dim, x->rank, &at));
    return squeeze_dims(call, x, 1U << at, out);
}

static tsvm_status *op_squeeze(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    uint32_t mask = UINT32_MAX;
    if (call->arg_count > 1) {
        tsvm_ints dims;
        TSVM_TRY(tsvm_arg_ints(call, 1, &dims));
        TSVM_TRY(tsvm_dim_mask(&dims, x->rank, &mask));
    }
    TSVM_TRY(squeeze_dims(call, x, mask, &x));
    return tsvm_return_view(call, x);
}

tsvm_status *tsvm_unsqueeze(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim,
                            tsvm_tensor **out) {
    int at;
    TSVM_TRY(tsvm_wrap_dim(dim, x->rank + 1, &at));
    int64_t stride = at < x->rank ? tsvm_stride_times(x->stride[at], x->size[at]) : 1;
    TSVM_TRY(tsvm_alias(call, x, out));
    return tsvm_insert_dim(*out, at, 1, stride);
}

static tsvm_status *op_unsqueeze(tsvm_op_call *call) {
    tsvm_tensor *view;
    TSVM_TRY(tsvm_unsqueeze(call, tsvm_arg_tensor(call, 0), tsvm_arg_int(call, 1), &view));
    return tsvm_return_view(call, view);
}

tsvm_status *tsvm_at_least(tsvm_op_call *call, const tsvm_tensor *x, int rank, tsvm_tensor **out) {
    *out = (tsvm_tensor *)x;
    while ((*out)->rank < rank)
        TSVM_TRY(tsvm_unsqueeze(call, *out, (*out)->rank == 2 ? 2 : 0, out));
    return NULL;
}

static tsvm_status *op_at_least(tsvm_op_call *call) {
    tsvm_tensor *view;
    TSVM_TRY(tsvm_at_least(call, tsvm_arg_tensor(call, 0), call->op->variant, &view));
    return tsvm_return_tensor(call, view);
}

static tsvm_status *op_each_at_least(tsvm_op_call *call) {
    tsvm_list *tensors = tsvm_arg_list(call, 0), *views;
    TSVM_TRY(tsvm_return_new_list(call, tensors->count, &views));
    for (size_t i = 0; i < tensors->count; i++) {
        tsvm_tensor *view;
        TSVM_TRY(tsvm_at_least(call, tensors->items[i].tensor, call->op->variant, &view));
        tsvm_set_tensor_item(views, i, view);
    }
    return NULL;
}

enum {
    ALIAS_SELF = TSVM_OP_ANY_DEVICE | TSVM_OP_MAY_ALIAS_SELF,
    ALIAS_ANY = TSVM_OP_ANY_DEVICE | TSVM_OP_MAY_ALIAS_ANY,
};

const tsvm_op_def tsvm_reshape_ops[] = {
    {"aten::view(Tensor(a) self, SymInt[] size) -> Tensor(a)", op_view, TSVM_VIEW_ROW},
    {"aten::view_as(Tensor(a) self, Tensor other) -> Tensor(a)", op_view, TSVM_VIEW_ROW},
    {"aten::view_copy(Tensor self, SymInt[] size) -> Tensor", op_reshape, TSVM_COPY_ROW},
    {"aten::_unsafe_view(Tensor self, SymInt[] size) -> Tensor", op_view,
     ALIAS_SELF | TSVM_OP_SEES_LAYOUT},
    {"aten::reshape(Tensor(a) self, SymInt[] shape) -> Tensor(a)", op_reshape},
    {"aten::reshape_as(Tensor(a) self, Tensor other) -> Tensor(a)", op_reshape},
    {"aten::_reshape_copy(Tensor self, SymInt[] size) -> Tensor", op_reshape, TSVM_COPY_ROW},
    {"aten::_reshape_from_tensor(Tensor self, Tensor shape) -> Tensor", op_reshape_from_tensor,
     ALIAS_SELF},
    {"aten::flatten.using_ints(Tensor(a) self, int start_dim=0, int end_dim=-1) -> Tensor(a)",
     op_flatten},
    {"aten::ravel(Tensor(a) self) -> Tensor(a)", op_ravel},
    {"aten::unflatten.int(Tensor(a) self, int dim, SymInt[] sizes) -> Tensor(a)", op_unflatten,
     TSVM_VIEW_ROW},
    {"aten::squeeze(Tensor(a) self) -> Tensor(a)", op_squeeze, TSVM_VIEW_ROW},
    {"aten::squeeze.dim(Tensor(a) self, int dim) -> Tensor(a)", op_squeeze, TSVM_VIEW_ROW},
    {"aten::squeeze.dims(Tensor(a) self, int[] dim) -> Tensor(a)", op_squeeze, TSVM_VIEW_ROW},
    {"aten::squeeze_(Tensor(a!) self) -> Tensor(a!)", op_squeeze, TSVM_IN_PLACE_ROW},
    {"aten::squeeze_.dim(Tensor(a!) self, int dim) -> Tensor(a!)", op_squeeze, TSVM_IN_PLACE_ROW},
    {"aten::squeeze_.dims(Tensor(a!) self, int[] dim) -> Tensor(a!)", op_squeeze,
     TSVM_IN_PLACE_ROW},
    {"aten::squeeze_copy(Tensor self) -> Tensor", op_squeeze, TSVM_COPY_ROW},
    {"aten::squeeze_copy.dim(Tensor self, int dim) -> Tensor", op_squeeze, TSVM_COPY_ROW},
    {"aten::squeeze_copy.dims(Tensor self, int[] dim) -> Tensor", op_squeeze, TSVM_COPY_ROW},
    {"aten::unsqueeze(Tensor(a) self, int dim) -> Tensor(a)", op_unsqueeze, TSVM_VIEW_ROW},
    {"aten::unsqueeze_(Tensor(a!) self, int dim) -> Tensor(a!)", op_unsqueeze, TSVM_IN_PLACE_ROW},
    {"aten::unsqueeze_copy(Tensor self, int dim) -> Tensor", op_unsqueeze, TSVM_COPY_ROW},
    {"aten::atleast_1d(Tensor self) -> Tensor", op_at_least, ALIAS_SELF, 1},
    {"aten::atleast_1d.Sequence(Tensor[] tensors) -> Tensor[]", op_each_at_least, ALIAS_ANY, 1},
    {"aten::atleast_2d(Tensor self) -> Tensor", op_at_least, ALIAS_SELF, 2},
    {"aten::atleast_2d.Sequence(Tensor[] tensors) -> Tensor[]", op_each_at_least, ALIAS_ANY, 2},
    {"aten::atleast_3d(Tensor self) -> Tensor", op_at_least, ALIAS_SELF, 3},
    {"aten::atleast_3d.Sequence(Tensor[] tensors) -> Tensor[]", op_each_at_least, ALIAS_ANY, 3},
    {0},
};
