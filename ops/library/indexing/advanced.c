/* NumPy's advanced indexing: x[indices], and x[indices] = values. */
#include "ops/compute/primitives/iterator.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/views.h"

static bool is_mask(const tsvm_tensor *index) {
    return index->dtype == TSVM_BOOL8 || index->dtype == TSVM_UINT8;
}

/* The index that starts at each dimension of the tensor, or NULL. */
typedef struct {
    tsvm_tensor *at[TSVM_MAX_RANK];
    int count;
} index_list;

/* The arguments may be on the CPU when the tensor is not. */
static tsvm_status *read_indices(tsvm_op_call *call, index_list *indices) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    const tsvm_list *given = tsvm_arg_list(call, 1);
    *indices = (index_list){0};
    int dim = 0;
    for (size_t i = 0; i < given->count; i++) {
        tsvm_value item = given->items[i];
        bool absent = item.kind != TSVM_TENSOR || item.tensor->undefined;
        int span = !absent && is_mask(item.tensor) ? item.tensor->rank : 1;
        if (span > x->rank - dim)
            return tsvm_error(TSVM_ERR_INDEX, "too many indices for a tensor of sizes %s",
                              tsvm_show_sizes(x).text);
        if (!absent && span > 0) {
            if (is_mask(item.tensor))
                TSVM_TRY(tsvm_expect_sizes(item.tensor, "the mask", span, x->size + dim));
            TSVM_TRY(tsvm_to_device(call, item.tensor, call->device, &indices->at[dim]));
            indices->count++;
        }
        dim += span;
    }
    if (indices->count == 0)
        return tsvm_error(TSVM_ERR_INDEX, "expected at least one index");
    return NULL;
}

/* Replaces each mask by an index for each dimension that it covers. */
static tsvm_status *expand_masks(tsvm_op_call *call, index_list *indices) {
    for (int dim = 0; dim < TSVM_MAX_RANK; dim++) {
        if (!indices->at[dim] || !is_mask(indices->at[dim]))
            continue;
        tsvm_tensor *coordinates;
        TSVM_TRY(tsvm_nonzero_columns(call, indices->at[dim], &coordinates));
        for (int d = 0; d < coordinates->size[0]; d++)
            TSVM_TRY(tsvm_select(call, coordinates, 0, d, &indices->at[dim + d]));
        indices->count += coordinates->size[0] - 1;
    }
    return NULL;
}

/* The indices broadcast together. Their dimensions stand where the indexed ones did if those are
 * side by side, and else in front. */
static tsvm_status *find_selection(tsvm_op_call *call, const tsvm_tensor *x, index_list *indices,
                                   tsvm_pairs *selection) {
    TSVM_TRY(expand_masks(call, indices));
    tsvm_ints shape = {0};
    int first = -1, last = -1;
    for (int d = 0; d < x->rank; d++) {
        if (!indices->at[d])
            continue;
        TSVM_TRY(tsvm_expect_index_dtype(indices->at[d]));
        TSVM_TRY(tsvm_broadcast_with(&shape, indices->at[d]));
        first = first < 0 ? d : first;
        last = d;
    }
    int64_t count;
    TSVM_TRY(tsvm_check_sizes(shape.count, shape.at, &count));
    tsvm_tensor *sum = NULL, *offsets;
    for (int d = first; count > 0 && d <= last; d++) {
        if (!indices->at[d] || tsvm_has_empty_slices(x, d))
            continue;
        TSVM_TRY(tsvm_offsets_along(call, x, d, indices->at[d], TSVM_FROM_EITHER_END, &offsets));
        if (sum)
            TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, sum, offsets, &offsets));
        sum = offsets;
    }
    int where = last - first + 1 == indices->count ? first : 0;
    tsvm_start_selection(selection, x, sum);
    for (int d = 0; d < x->rank; d++) {
        for (int i = 0; d == where && i < shape.count; i++)
            TSVM_TRY(tsvm_add_selection_dim(selection, shape.at[i], 0,
                                            sum ? tsvm_broadcast_stride(sum, shape.count, i) : 0));
        if (!indices->at[d])
            TSVM_TRY(tsvm_add_selection_dim(selection, x->size[d], x->stride[d], 0));
    }
    return NULL;
}

/* The result keeps the order in memory of the dimensions that are not indexed, as a map would. */
static tsvm_status *empty_in_order(tsvm_op_call *call, const tsvm_tensor *x,
                                   const tsvm_pairs *selection, tsvm_tensor **out) {
    tsvm_tensor *first_slice;
    TSVM_TRY(tsvm_alias(call, x, &first_slice));
    first_slice->rank = selection->rank;
    tsvm_selection_sizes(selection, first_slice->size);
    for (int d = 0; d < selection->rank; d++)
        first_slice->stride[d] = selection->dim[d].table;
    tsvm_loop loop;
    return tsvm_loop_for_map(call, &loop, (const tsvm_tensor *[]){first_slice}, 1, x->dtype, false,
                             out);
}

static tsvm_status *op_index(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    index_list indices;
    tsvm_pairs selection;
    TSVM_TRY(read_indices(call, &indices));
    TSVM_TRY(find_selection(call, x, &indices, &selection));
    if (tsvm_is_contiguous(x)) {
        TSVM_TRY(tsvm_gather_new(call, &selection, &x));
    } else {
        TSVM_TRY(empty_in_order(call, x, &selection, &x));
        TSVM_TRY(tsvm_gather_into(call, &selection, x));
    }
    return tsvm_return_tensor(call, x);
}

/* One value under one mask needs no positions, and so no wait for a device. */
static tsvm_status *fill_under_mask(tsvm_op_call *call, tsvm_tensor *mask, int dim,
                                    tsvm_tensor *value) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *filled;
    TSVM_TRY(tsvm_cast(call, mask, TSVM_BOOL8, &mask));
    while (dim + mask->rank < x->rank)
        TSVM_TRY(tsvm_unsqueeze(call, mask, -1, &mask));
    TSVM_TRY(tsvm_cast(call, value, x->dtype, &value));
    TSVM_TRY(tsvm_reshape(call, value, 0, value->size, &value));
    TSVM_TRY(tsvm_where(call, mask, tsvm_of_tensor(value), tsvm_of_tensor(x), &filled));
    if (!call->destination)
        TSVM_TRY(tsvm_laid_out_like(call, filled, x, &filled));
    return tsvm_return_tensor(call, filled);
}

static tsvm_status *op_index_put(tsvm_op_call *call) {
    tsvm_combine combine = tsvm_arg_bool(call, 3) ? TSVM_COMBINE_ADD : TSVM_COMBINE_ASSIGN;
    tsvm_tensor *values, *target;
    index_list indices;
    TSVM_TRY(read_indices(call, &indices));
    TSVM_TRY(tsvm_to_device(call, tsvm_arg_tensor(call, 2), call->device, &values));
    if (combine == TSVM_COMBINE_ASSIGN && indices.count == 1 && tsvm_numel(values) == 1)
        for (int d = 0; d < TSVM_MAX_RANK; d++)
            if (indices.at[d] && is_mask(indices.at[d]))
                return fill_under_mask(call, indices.at[d], d, values);
    tsvm_pairs selection;
    TSVM_TRY(tsvm_begin_writing(call, combine, &values, &target));
    TSVM_TRY(find_selection(call, target, &indices, &selection));
    int64_t size[TSVM_MAX_RANK];
    tsvm_selection_sizes(&selection, size);
    TSVM_TRY(tsvm_expand(call, values, selection.rank, size, &values));
    TSVM_TRY(tsvm_scatter_from(call, &selection, values, combine));
    return tsvm_return_written(call, target);
}

const tsvm_op_def tsvm_advanced_index_ops[] = {
    {"aten::index.Tensor(Tensor self, Tensor?[] indices) -> Tensor", op_index, TSVM_OP_ANY_DEVICE,
     .gives = TSVM_GIVES_PROMOTED, .quantised = TSVM_MOVES_LEVELS},
    {"aten::index.Tensor_hacked_twin(Tensor self, Tensor[] indices) -> Tensor", op_index,
     TSVM_OP_ANY_DEVICE, .gives = TSVM_GIVES_PROMOTED, .quantised = TSVM_MOVES_LEVELS},
    {"aten::_unsafe_index.Tensor(Tensor self, Tensor?[] indices) -> Tensor", op_index,
     TSVM_OP_ANY_DEVICE},
    {"aten::_unsafe_index.Tensor_hacked_twin(Tensor self, Tensor[] indices) -> Tensor", op_index,
     TSVM_OP_ANY_DEVICE},
    {"aten::index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor",
     op_index_put, TSVM_OP_ANY_DEVICE, .autocast = TSVM_AUTOCAST_FLOAT32,
     .role = TSVM_IS_INDEXED_UPDATE, .quantised = TSVM_MAPS_VALUES},
    {"aten::index_put.hacked_twin(Tensor self, Tensor[] indices, Tensor values, bool accumulate=False) -> Tensor",
     op_index_put, TSVM_OP_ANY_DEVICE, .autocast = TSVM_AUTOCAST_FLOAT32,
     .role = TSVM_IS_INDEXED_UPDATE, .quantised = TSVM_MAPS_VALUES},
    {"aten::_index_put_impl(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False, bool unsafe=False) -> Tensor",
     op_index_put, TSVM_OP_ANY_DEVICE, .quantised = TSVM_MAPS_VALUES},
    {"aten::_unsafe_index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor",
     op_index_put, TSVM_OP_ANY_DEVICE},
    {"aten::_unsafe_index_put.hacked_twin(Tensor self, Tensor[] indices, Tensor values, bool accumulate=False) -> Tensor",
     op_index_put, TSVM_OP_ANY_DEVICE},
    {0},
};
