/* Gives a tensor other sizes. */
#include "ops/tensor/copy.h"
#include "ops/tensor/views.h"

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

tsvm_status *tsvm_with_sizes(tsvm_op_call *call, const tsvm_tensor *x, int rank,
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
    return tsvm_with_sizes(call, x, rank, size, true, out);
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
    return tsvm_with_sizes(call, x, x->rank + count - 1, size, false, out);
}

tsvm_status *tsvm_squeeze_dims(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims,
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
    return tsvm_squeeze_dims(call, x, 1U << at, out);
}

tsvm_status *tsvm_unsqueeze(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim,
                            tsvm_tensor **out) {
    int at;
    TSVM_TRY(tsvm_wrap_dim(dim, x->rank + 1, &at));
    int64_t stride = at < x->rank ? tsvm_stride_times(x->stride[at], x->size[at]) : 1;
    TSVM_TRY(tsvm_alias(call, x, out));
    return tsvm_insert_dim(*out, at, 1, stride);
}

tsvm_status *tsvm_at_least(tsvm_op_call *call, const tsvm_tensor *x, int rank, tsvm_tensor **out) {
    *out = (tsvm_tensor *)x;
    while ((*out)->rank < rank)
        TSVM_TRY(tsvm_unsqueeze(call, *out, (*out)->rank == 2 ? 2 : 0, out));
    return NULL;
}

tsvm_status *tsvm_lay_out(tsvm_op_call *call, tsvm_tensor *x, const tsvm_tensor *over,
                          const tsvm_ints *size, const int64_t *stride, int64_t offset) {
    int64_t extent, bytes;
    if (stride)
        TSVM_TRY(tsvm_layout_extent(size->count, size->at, stride, &extent));
    else
        TSVM_TRY(tsvm_check_sizes(size->count, size->at, &extent));
    if (offset < 0 || __builtin_add_overflow(extent, offset, &bytes) ||
        __builtin_mul_overflow(bytes, tsvm_element_size(over->dtype), &bytes))
        return tsvm_error(TSVM_ERR_SHAPE, "sizes %s at offset %" PRId64 " can't be stored",
                          tsvm_show_ints(size->at, size->count).text, offset);
    if (extent > 0 && (size_t)bytes > over->storage->bytes) {
        if (over->storage->ref.sealed || over->storage->borrowers > 0)
            return tsvm_error(TSVM_ERR_VALUE, "%s can't grow from %zu to %" PRId64 " bytes",
                              over->storage->ref.sealed
                                  ? "a module's constant"
                                  : "memory that the host wrapped, or has borrowed through DLPack,",
                              over->storage->bytes, bytes);
        TSVM_TRY(tsvm_storage_reallocate(over->storage, bytes));
    }
    tsvm_tensor *view;
    TSVM_TRY(tsvm_as_strided(call, over, size->count, size->at, stride, offset, &view));
    tsvm_become(x, view);
    return NULL;
}

tsvm_status *tsvm_resize(tsvm_op_call *call, tsvm_tensor *x, const tsvm_ints *size) {
    if (size->count == x->rank && !memcmp(size->at, x->size, x->rank * sizeof *x->size))
        return NULL;
    return tsvm_lay_out(call, x, x, size, NULL, x->offset);
}
