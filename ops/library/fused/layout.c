/* The operators that make, use and undo a layout of our own. */
#include "ops/library/fused/layout.h"

#include "ops/library/fused/plan.h"
#include "ops/tensor/copy.h"
#include "ops/tensor/movement.h"

bool tsvm_is_row_major(const tsvm_tensor *tensor) {
    int64_t inner = 0;
    for (int d = tensor->rank - 1; d >= 0; d--) {
        if (tensor->size[d] == 1 || tensor->stride[d] == 0)
            continue;
        if (tensor->stride[d] <= inner)
            return false;
        inner = tensor->stride[d];
    }
    return !tsvm_suggests_channels_last(tensor);
}

static tsvm_status *op_is_row_major(tsvm_op_call *call) {
    return tsvm_return_bool(call, tsvm_is_row_major(tsvm_arg_tensor(call, 0)));
}

tsvm_status *tsvm_make_row_major(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_tensor **out) {
    /* With spare channels, a tensor may share its storage with a later concatenation. */
    size_t bytes = (size_t)tsvm_numel(tensor) * tsvm_element_size(tensor->dtype);
    if (tsvm_is_contiguous(tensor) && tensor->storage->bytes == bytes)
        return tsvm_as_strided(call, tensor, tensor->rank, tensor->size, NULL, tensor->offset, out);
    TSVM_TRY(tsvm_empty(call, tensor->dtype, tensor->rank, tensor->size, out));
    return tsvm_copy_into(call, *out, tensor);
}

static tsvm_status *op_restore(tsvm_op_call *call) {
    tsvm_tensor *tensor = tsvm_arg_tensor(call, 0);
    if (tsvm_arg_bool(call, 1) && !tsvm_arg_bool(call, 2))
        TSVM_TRY(tsvm_make_row_major(call, tensor, &tensor));
    return tsvm_return_tensor(call, tensor);
}

bool tsvm_can_join_channels(const tsvm_tensor *first, tsvm_dtype dtype, int rank,
                            const int64_t *size) {
    if (rank < 3 || first->rank != rank || first->dtype != dtype || tsvm_numel(first) == 0 ||
        first->size[1] > INT32_MAX || size[1] > INT32_MAX)
        return false;
    for (int d = 0; d < rank; d++)
        if (d != 1 && first->size[d] != size[d])
            return false;
    return true;
}

tsvm_status *tsvm_empty_with_spare_channels(tsvm_op_call *call, tsvm_dtype dtype, int rank,
                                            const int64_t *size, int64_t spare, tsvm_tensor **out) {
    int64_t wider[TSVM_MAX_RANK];
    memcpy(wider, size, rank * sizeof *size);
    wider[1] += spare;
    TSVM_TRY(tsvm_empty_in_format(call, dtype, rank, wider, true, out));
    (*out)->size[1] = size[1];
    return NULL;
}

static bool has_capacity(const tsvm_tensor *first, int64_t channels) {
    const tsvm_storage *storage = first->storage;
    return first->stride[1] == 1 && first->stride[first->rank - 1] >= channels &&
           !storage->copy_on_write && !storage->owned_by_host && !storage->ref.sealed;
}

tsvm_status *tsvm_add_channels(tsvm_op_call *call, const tsvm_tensor *first, int64_t added,
                               tsvm_spare_channels capacity, tsvm_tensor **out) {
    int64_t size[TSVM_MAX_RANK];
    memcpy(size, first->size, sizeof size);
    size[1] += added;
    if (capacity.extends && has_capacity(first, size[1]))
        return tsvm_as_strided(call, first, first->rank, size, first->stride, first->offset, out);
    tsvm_tensor *part;
    TSVM_TRY(
        tsvm_empty_with_spare_channels(call, first->dtype, first->rank, size, capacity.spare, out));
    TSVM_TRY(tsvm_narrow(call, *out, 1, 0, first->size[1], &part));
    return tsvm_copy_into(call, part, first);
}

/* torch.cat along the channels. */
static tsvm_status *op_cat_channels(tsvm_op_call *call) {
    const tsvm_list *tensors = tsvm_arg_list(call, TSVM_CAT_TENSORS);
    tsvm_spare_channels capacity = {tsvm_arg_int(call, TSVM_CAT_SPARE),
                                    tsvm_arg_bool(call, TSVM_CAT_EXTENDS)};
    bool can_join = tsvm_arg_bool(call, TSVM_CAT_CHANNELS_LAST) && tensors->count > 0 &&
                    capacity.spare >= 0 && capacity.spare <= INT32_MAX;
    int64_t channels = 0;
    for (size_t i = 0; can_join && i < tensors->count; i++) {
        const tsvm_tensor *x = tensors->items[i].tensor;
        can_join = tsvm_can_join_channels(tensors->items[0].tensor, x->dtype, x->rank, x->size);
        channels += x->size[1];
    }
    tsvm_tensor *out, *part;
    if (!can_join) {
        TSVM_TRY(tsvm_cat(call, tensors->items, tensors->count, 1, &out));
        return tsvm_return_tensor(call, out);
    }
    int64_t done = tensors->items[0].tensor->size[1];
    TSVM_TRY(tsvm_add_channels(call, tensors->items[0].tensor, channels - done, capacity, &out));
    for (size_t i = 1; i < tensors->count; done += part->size[1], i++) {
        const tsvm_tensor *x = tensors->items[i].tensor;
        TSVM_TRY(tsvm_narrow(call, out, 1, done, x->size[1], &part));
        TSVM_TRY(tsvm_copy_into(call, part, x));
    }
    return tsvm_return_tensor(call, out);
}

bool tsvm_lists_sizes(const tsvm_list *list, const int64_t *size, size_t count) {
    int inferred = 0;
    for (size_t i = 0; i < count && list->count == count; i++)
        if (list->items[i].i != size[i] && (list->items[i].i != -1 || inferred++ > 0))
            return false;
    return list->count == count;
}

static bool is_shuffle(const tsvm_tensor *input, const tsvm_list *split, const tsvm_list *merged) {
    const int64_t *size = input->size;
    int64_t groups = split->count == 5 ? split->items[1].i : 0;
    return input->rank == 4 && groups >= 1 && size[1] % groups == 0 && tsvm_numel(input) > 0 &&
           tsvm_lists_sizes(merged, size, 4) &&
           tsvm_lists_sizes(split, (int64_t[]){size[0], groups, size[1] / groups, size[2], size[3]},
                            5);
}

/* input.view(split).transpose(1, 2).contiguous().view(merged). */
static tsvm_status *op_shuffle_channels(tsvm_op_call *call) {
    tsvm_tensor *input = tsvm_arg_tensor(call, 0), *out, *from, *to;
    const tsvm_plan *plan = tsvm_plan_of(call->args[3]);
    if (!tsvm_arg_bool(call, 4))
        return tsvm_return_replay(call, plan);
    if (!is_shuffle(input, tsvm_arg_list(call, 1), tsvm_arg_list(call, 2))) {
        TSVM_TRY(tsvm_make_row_major(call, input, &input));
        TSVM_TRY(tsvm_replay(call, plan, 0, input, &out));
        return tsvm_return_tensor(call, out);
    }
    const int64_t *size = input->size;
    int64_t groups = tsvm_arg_list(call, 1)->items[1].i, each = size[1] / groups;
    TSVM_TRY(tsvm_empty_in_format(call, input->dtype, 4, size, true, &out));
    TSVM_TRY(
        tsvm_reshape(call, input, 5, (int64_t[]){size[0], groups, each, size[2], size[3]}, &from));
    TSVM_TRY(tsvm_transpose(call, from, 1, 2, &from));
    TSVM_TRY(tsvm_reshape(call, out, 5, from->size, &to));
    TSVM_TRY(tsvm_copy_into(call, to, from));
    return tsvm_return_tensor(call, out);
}

// clang-format off
const tsvm_op_def tsvm_fused_layout_ops[] = {
    {"tsvm::is_row_major(Tensor self) -> bool", op_is_row_major, TSVM_OP_ANY_DEVICE | TSVM_OP_INTERNAL | TSVM_OP_TAKES_ANY_KIND},
    {"tsvm::restore(Tensor(a) self, bool channels_last, bool may_stay) -> Tensor(a)", op_restore, TSVM_OP_INTERNAL, .quantised = TSVM_COPIES_LEVELS},
    {"tsvm::cat_channels(Tensor[] tensors, int spare, bool extends, bool channels_last) -> Tensor", op_cat_channels, TSVM_OP_MAY_ALIAS_ANY | TSVM_OP_INTERNAL, .role = TSVM_IS_FUSED_CAT, .quantised = TSVM_MOVES_LEVELS},
    {"tsvm::shuffle_channels(Tensor input, int[] split, int[] merged, Opaque plan, bool channels_last) -> Tensor", op_shuffle_channels, TSVM_OP_MAY_ALIAS_SELF | TSVM_OP_INTERNAL, .role = TSVM_TAKES_LAYOUT_FLAG, .layout = TSVM_LAYOUT_FOLLOWS, .quantised = TSVM_MOVES_LEVELS},
    {0},
};
// clang-format on
