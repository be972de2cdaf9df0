/* Views that slice, permute, broadcast or retype a tensor. */
#include "ops/tensor/views.h"

#include "ops/tensor/copy.h"
#include "ops/tensor/map.h"

tsvm_status *tsvm_insert_dim(tsvm_tensor *view, int dim, int64_t size, int64_t stride) {
    if (view->rank == TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_LIMIT, "a tensor may have at most %d dimensions", TSVM_MAX_RANK);
    for (int d = view->rank++; d > dim; d--) {
        view->size[d] = view->size[d - 1];
        view->stride[d] = view->stride[d - 1];
    }
    view->size[dim] = size;
    view->stride[dim] = stride;
    return NULL;
}

tsvm_status *tsvm_existing_dim(const tsvm_tensor *x, int64_t dim, int *out) {
    if (x->rank == 0)
        return tsvm_error(TSVM_ERR_INDEX,
                          "expected a tensor with dimension %" PRId64 ", but it has no dimensions",
                          dim);
    return tsvm_wrap_dim(dim, x->rank, out);
}

tsvm_status *tsvm_select(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, int64_t index,
                         tsvm_tensor **out) {
    int at;
    TSVM_TRY(tsvm_existing_dim(x, dim, &at));
    int64_t size = x->size[at];
    if (index < -size || index >= size)
        return tsvm_error(TSVM_ERR_INDEX,
                          "index %" PRId64 " is out of range for dimension %d of size %" PRId64,
                          index, at, size);
    TSVM_TRY(tsvm_alias(call, x, out));
    (*out)->offset += (index < 0 ? index + size : index) * x->stride[at];
    tsvm_remove_dim(*out, at);
    return NULL;
}

static int64_t clamp_bound(int64_t bound, int64_t size) {
    return bound < 0 ? tsvm_max(bound + size, 0) : tsvm_min(bound, size);
}

tsvm_status *tsvm_slice(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, int64_t start,
                        int64_t end, int64_t step, tsvm_tensor **out) {
    int at;
    TSVM_TRY(tsvm_existing_dim(x, dim, &at));
    if (step <= 0)
        return tsvm_error(TSVM_ERR_VALUE, "expected a positive step, but got %" PRId64, step);
    start = clamp_bound(start, x->size[at]);
    int64_t span = tsvm_max(clamp_bound(end, x->size[at]) - start, 0);
    TSVM_TRY(tsvm_alias(call, x, out));
    (*out)->offset += start * x->stride[at];
    (*out)->size[at] = step == 1 ? span : tsvm_ceil_div(span, step);
    (*out)->stride[at] = tsvm_stride_times(x->stride[at], step);
    return NULL;
}

tsvm_status *tsvm_narrow(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, int64_t start,
                         int64_t length, tsvm_tensor **out) {
    int at;
    TSVM_TRY(tsvm_existing_dim(x, dim, &at));
    int64_t size = x->size[at], first = start < 0 ? start + size : start;
    if (first < 0 || length < 0 || first > size - length)
        return tsvm_error(TSVM_ERR_INDEX,
                          "start %" PRId64 " and length %" PRId64
                          " are out of range for dimension %d of size %" PRId64,
                          start, length, at, size);
    return tsvm_slice(call, x, at, first, first + length, 1, out);
}

tsvm_status *tsvm_diagonal(tsvm_op_call *call, const tsvm_tensor *x, int64_t offset, int64_t a,
                           int64_t b, tsvm_tensor **out) {
    int down, across;
    TSVM_TRY(tsvm_wrap_dim(a, x->rank, &down));
    TSVM_TRY(tsvm_wrap_dim(b, x->rank, &across));
    if (down == across)
        return tsvm_error(TSVM_ERR_VALUE, "expected two different dimensions, but both are %d",
                          down);
    int64_t rows = x->size[down], columns = x->size[across];
    int64_t length =
        offset >= 0 ? tsvm_min(rows, columns - offset) : tsvm_min(rows + offset, columns);
    TSVM_TRY(tsvm_alias(call, x, out));
    if (length > 0)
        (*out)->offset += offset >= 0 ? offset * x->stride[across] : -offset * x->stride[down];
    tsvm_remove_dim(*out, tsvm_max(down, across));
    tsvm_remove_dim(*out, tsvm_min(down, across));
    return tsvm_insert_dim(*out, (*out)->rank, tsvm_max(length, 0),
                           tsvm_max(x->stride[down] + x->stride[across], 0));
}

tsvm_status *tsvm_unfold(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, int64_t size,
                         int64_t step, tsvm_tensor **out) {
    int at;
    TSVM_TRY(tsvm_wrap_dim(dim, x->rank, &at));
    int64_t length = x->rank ? x->size[at] : 1, stride = x->rank ? x->stride[at] : 1;
    if (size < 0 || size > length || step <= 0)
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected a window of 0 to %" PRId64
                          " and a positive step, but got %" PRId64 " and %" PRId64,
                          length, size, step);
    TSVM_TRY(tsvm_alias(call, x, out));
    (*out)->size[at] = (length - size) / step + 1;
    (*out)->stride[at] = tsvm_stride_times(stride, step);
    TSVM_TRY(tsvm_insert_dim(*out, x->rank, size, stride));
    int64_t count;
    return tsvm_check_sizes((*out)->rank, (*out)->size, &count);
}

tsvm_status *tsvm_permute(tsvm_op_call *call, const tsvm_tensor *x, const int64_t *order,
                          tsvm_tensor **out) {
    tsvm_tensor *view;
    TSVM_TRY(tsvm_alias(call, x, &view));
    uint32_t seen = 0;
    for (int d = 0; d < x->rank; d++) {
        int from;
        TSVM_TRY(tsvm_wrap_dim(order[d], x->rank, &from));
        if (seen >> from & 1)
            return tsvm_error(TSVM_ERR_VALUE, "expected each dimension once, but got %s",
                              tsvm_show_ints(order, x->rank).text);
        seen |= 1U << from;
        view->size[d] = x->size[from];
        view->stride[d] = x->stride[from];
    }
    *out = view;
    return NULL;
}

tsvm_status *tsvm_transpose(tsvm_op_call *call, const tsvm_tensor *x, int64_t a, int64_t b,
                            tsvm_tensor **out) {
    int first, second;
    TSVM_TRY(tsvm_wrap_dim(a, x->rank, &first));
    TSVM_TRY(tsvm_wrap_dim(b, x->rank, &second));
    TSVM_TRY(tsvm_alias(call, x, out));
    if (first != second) {
        (*out)->size[first] = x->size[second];
        (*out)->size[second] = x->size[first];
        (*out)->stride[first] = x->stride[second];
        (*out)->stride[second] = x->stride[first];
    }
    return NULL;
}

tsvm_status *tsvm_move_dims(tsvm_op_call *call, const tsvm_tensor *x, int count,
                            const int64_t *from, const int64_t *to, tsvm_tensor **out) {
    int64_t order[TSVM_MAX_RANK];
    uint32_t moved = 0, filled = 0;
    for (int i = 0; i < count; i++) {
        int source, target;
        TSVM_TRY(tsvm_wrap_dim(from[i], x->rank, &source));
        TSVM_TRY(tsvm_wrap_dim(to[i], x->rank, &target));
        if ((moved >> source | filled >> target) & 1)
            return tsvm_error(TSVM_ERR_VALUE, "expected no repeated dimension, but got %s to %s",
                              tsvm_show_ints(from, count).text, tsvm_show_ints(to, count).text);
        moved |= 1U << source;
        filled |= 1U << target;
        order[target] = source;
    }
    for (int target = 0, source = 0; target < x->rank; target++) {
        if (filled >> target & 1)
            continue;
        while (moved >> source & 1)
            source++;
        order[target] = source++;
    }
    return tsvm_permute(call, x, order, out);
}

tsvm_status *tsvm_movedim(tsvm_op_call *call, const tsvm_tensor *x, int64_t from, int64_t to,
                          tsvm_tensor **out) {
    return tsvm_move_dims(call, x, 1, &from, &to, out);
}

static tsvm_status *cannot_expand(const tsvm_tensor *x, int rank, const int64_t *size) {
    return tsvm_error(TSVM_ERR_SHAPE, "sizes %s can't be expanded to %s", tsvm_show_sizes(x).text,
                      tsvm_show_ints(size, rank).text);
}

tsvm_status *tsvm_expand(tsvm_op_call *call, const tsvm_tensor *x, int rank, const int64_t *size,
                         tsvm_tensor **out) {
    int added = rank - x->rank;
    if (added < 0 || rank > TSVM_MAX_RANK)
        return cannot_expand(x, rank, size);
    tsvm_tensor *view;
    TSVM_TRY(tsvm_alias(call, x, &view));
    view->rank = rank;
    for (int d = rank - 1; d >= 0; d--) {
        int64_t had = 1, stride = 0;
        if (d >= added) {
            had = x->size[d - added];
            stride = x->stride[d - added];
        } else if (x->rank > 0) {
            stride = tsvm_stride_times(view->stride[d + 1], view->size[d + 1]);
        }
        view->size[d] = size[d] == -1 && d >= added ? had : size[d];
        if (view->size[d] != had && had != 1)
            return cannot_expand(x, rank, size);
        view->stride[d] = view->size[d] == had ? stride : 0;
    }
    int64_t count;
    TSVM_TRY(tsvm_check_sizes(rank, view->size, &count));
    *out = view;
    return NULL;
}

tsvm_status *tsvm_meshgrid(tsvm_op_call *call, const tsvm_value *vectors, size_t count,
                           tsvm_value *grids) {
    if (count == 0 || count > TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_VALUE, "expected 1 to %d tensors, but got %zu", TSVM_MAX_RANK,
                          count);
    int64_t size[TSVM_MAX_RANK], alone[TSVM_MAX_RANK];
    for (size_t i = 0; i < count; i++) {
        TSVM_TRY(tsvm_expect_rank(vectors[i].tensor, "each tensor", 0, 1));
        TSVM_TRY(tsvm_expect_dtype(vectors[i].tensor, "each tensor", vectors[0].tensor->dtype));
        size[i] = tsvm_numel(vectors[i].tensor);
        alone[i] = 1;
    }
    for (size_t i = 0; i < count; i++) {
        tsvm_tensor *grid;
        alone[i] = size[i];
        TSVM_TRY(tsvm_reshape(call, vectors[i].tensor, count, alone, &grid));
        TSVM_TRY(tsvm_expand(call, grid, count, size, &grid));
        grids[i] = tsvm_of_tensor(grid);
        alone[i] = 1;
    }
    return NULL;
}

tsvm_status *tsvm_reinterpret(tsvm_op_call *call, const tsvm_tensor *x, tsvm_dtype dtype,
                              tsvm_tensor **out) {
    int64_t from = tsvm_element_size(x->dtype), to = tsvm_element_size(dtype);
    tsvm_tensor *view;
    TSVM_TRY(tsvm_alias(call, x, &view));
    view->dtype = dtype;
    *out = view;
    if (from == to)
        return NULL;
    bool fits = x->rank > 0 && x->stride[x->rank - 1] == 1 && x->offset * from % to == 0;
    for (int d = 0; d < x->rank; d++) {
        int64_t *scaled = d == x->rank - 1 ? &view->size[d] : &view->stride[d];
        fits &= !__builtin_mul_overflow(*scaled, from, scaled) && *scaled % to == 0;
        *scaled /= to;
    }
    if (!fits)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "%s with strides %s and offset %" PRId64
                          " can't be viewed as elements of %" PRId64 " bytes",
                          tsvm_show_tensor(x).text, tsvm_show_ints(x->stride, x->rank).text,
                          x->offset, to);
    view->offset = x->offset * from / to;
    int64_t count;
    return tsvm_check_sizes(view->rank, view->size, &count);
}

tsvm_status *tsvm_view_as_real(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    if (!tsvm_dtype_is_complex(x->dtype))
        return tsvm_error(TSVM_ERR_TYPE, "expected a complex tensor, but got %s",
                          tsvm_show_tensor(x).text);
    tsvm_tensor *view;
    TSVM_TRY(tsvm_unsqueeze(call, x, -1, &view));
    return tsvm_reinterpret(call, view, tsvm_dtype_to_real(x->dtype), out);
}

tsvm_status *tsvm_view_as_complex(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    if (tsvm_dtype_is_half(x->dtype))
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "there is no complex dtype of half precision");
    TSVM_TRY(tsvm_expect_floating(x, "input"));
    if (x->rank == 0 || x->size[x->rank - 1] != 2)
        return tsvm_error(TSVM_ERR_SHAPE, "expected a last dimension of size 2, but got %s",
                          tsvm_show_sizes(x).text);
    tsvm_tensor *pairs;
    TSVM_TRY(tsvm_alias(call, x, &pairs));
    for (int d = 0; d < x->rank - 1; d++)
        if (x->size[d] == 1)
            pairs->stride[d] &= ~(int64_t)1;
    TSVM_TRY(tsvm_reinterpret(call, pairs, tsvm_dtype_to_complex(x->dtype), out));
    (*out)->rank--;
    return NULL;
}

tsvm_status *tsvm_complex_part(tsvm_op_call *call, const tsvm_tensor *x, bool imaginary,
                               tsvm_tensor **out) {
    if (!imaginary && !tsvm_dtype_is_complex(x->dtype)) {
        *out = (tsvm_tensor *)x;
        return NULL;
    }
    TSVM_TRY(tsvm_view_as_real(call, x, out));
    return tsvm_select(call, *out, -1, imaginary, out);
}

tsvm_status *tsvm_conjugate(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    if (tsvm_dtype_is_complex(x->dtype))
        return tsvm_unary(call, TSVM_MAP_CONJ, x, out);
    *out = (tsvm_tensor *)x;
    return NULL;
}
