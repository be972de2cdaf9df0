/* The operators that make, use and undo a layout of our own. */
#include "ops/fused/layout.h"

#include "ops/elementwise/copy.h"
#include "ops/fused/plan.h"
#include "ops/views/views.h"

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
    TSVM_TRY(tsvm_contiguous(call, tensor, out));
    /* A dimension of size 1 may still have a stride that suggests another format. */
    if (*out != tensor)
        return NULL;
    return tsvm_as_strided(call, tensor, tensor->rank, tensor->size, NULL, tensor->offset, out);
}

static tsvm_status *op_restore(tsvm_op_call *call) {
    tsvm_tensor *tensor = tsvm_arg_tensor(call, 0);
    if (tsvm_arg_bool(call, 1) && !tsvm_arg_bool(call, 2))
        TSVM_TRY(tsvm_make_row_major(call, tensor, &tensor));
    return tsvm_return_tensor(call, tensor);
}

/* The channels of all the tensors, or -1 unless they differ in nothing else and none is empty. */
static int64_t count_channels(const tsvm_list *tensors) {
    int64_t total = 0;
    for (size_t i = 0; i < tensors->count; i++) {
        const tsvm_tensor *first = tensors->items[0].tensor, *tensor = tensors->items[i].tensor;
        if (tensor->rank < 3 || tensor->rank != first->rank || tensor->dtype != first->dtype ||
            tsvm_numel(tensor) == 0 || tensor->size[1] > INT32_MAX)
            return -1;
        for (int d = 0; d < tensor->rank; d++)
            if (d != 1 && tensor->size[d] != first->size[d])
                return -1;
        total += tensor->size[1];
    }
    return total > 0 ? total : -1;
}

static bool has_room(const tsvm_tensor *joined, int64_t channels) {
    const tsvm_storage *storage = joined->storage;
    return joined->stride[1] == 1 && joined->stride[joined->rank - 1] >= channels &&
           !storage->copy_on_write && !storage->seen_by_host && !storage->ref.sealed;
}

/* torch.cat along the channels. A relaid result leaves room behind each pixel for `spare` more.
 * With `extends`, the first tensor is such a result, and the others go into its room. */
static tsvm_status *op_cat_channels(tsvm_op_call *call) {
    const tsvm_list *tensors = tsvm_arg_list(call, 0);
    int64_t channels = count_channels(tensors), spare = tsvm_arg_int(call, 1), done = 0;
    tsvm_tensor *out, *part;
    if (!tsvm_arg_bool(call, 3) || channels < 0 || spare < 0 || spare > INT32_MAX) {
        TSVM_TRY(tsvm_cat(call, tensors->items, tensors->count, 1, &out));
        return tsvm_return_tensor(call, out);
    }
    const tsvm_tensor *first = tensors->items[0].tensor, *buffer = first;
    int64_t size[TSVM_MAX_RANK];
    memcpy(size, first->size, sizeof size);
    bool is_in_place = tsvm_arg_bool(call, 2) && has_room(first, channels);
    if (!is_in_place) {
        size[1] = channels + spare;
        TSVM_TRY(tsvm_empty_in_format(call, first->dtype, first->rank, size, true, &out));
        buffer = out;
    }
    size[1] = channels;
    TSVM_TRY(
        tsvm_as_strided(call, buffer, first->rank, size, buffer->stride, buffer->offset, &out));
    for (size_t i = 0; i < tensors->count; i++) {
        const tsvm_tensor *tensor = tensors->items[i].tensor;
        if (i > 0 || !is_in_place) {
            TSVM_TRY(tsvm_narrow(call, out, 1, done, tensor->size[1], &part));
            TSVM_TRY(tsvm_copy_into(call, part, tensor));
        }
        done += tensor->size[1];
    }
    return tsvm_return_tensor(call, out);
}

static bool lists_sizes(const tsvm_list *list, const int64_t *size, size_t count) {
    int inferred = 0;
    for (size_t i = 0; i < count && list->count == count; i++)
        if (list->items[i].i != size[i] && (list->items[i].i != -1 || inferred++ > 0))
            return false;
    return list->count == count;
}

/* input.view(split).transpose(1, 2).contiguous().view(merged). */
static tsvm_status *op_shuffle_channels(tsvm_op_call *call) {
    enum { MOST_GROUPS = 16 };
    tsvm_tensor *input = tsvm_arg_tensor(call, 0), *out, *from, *to;
    const tsvm_list *split = tsvm_arg_list(call, 1);
    const tsvm_plan *plan;
    TSVM_TRY(tsvm_arg_plan(call, 3, &plan));
    if (!tsvm_arg_bool(call, 4))
        return tsvm_replay(call, plan, 0, input);
    const int64_t *size = input->size;
    int64_t groups = split->count == 5 ? split->items[1].i : 0;
    if (input->rank != 4 || groups < 1 || groups > MOST_GROUPS || size[1] % groups != 0 ||
        tsvm_numel(input) == 0 || !lists_sizes(tsvm_arg_list(call, 2), size, 4) ||
        !lists_sizes(split, (int64_t[]){size[0], groups, size[1] / groups, size[2], size[3]}, 5)) {
        TSVM_TRY(tsvm_make_row_major(call, input, &input));
        return tsvm_replay(call, plan, 0, input);
    }
    TSVM_TRY(tsvm_empty_in_format(call, input->dtype, 4, size, true, &out));
    for (int64_t group = 0, each = size[1] / groups; group < groups; group++) {
        TSVM_TRY(tsvm_narrow(call, input, 1, group * each, each, &from));
        TSVM_TRY(tsvm_slice(call, out, 1, group, size[1], groups, &to));
        TSVM_TRY(tsvm_copy_into(call, to, from));
    }
    return tsvm_return_tensor(call, out);
}

// clang-format off
const tsvm_op_def tsvm_fused_layout_ops[] = {
    {"tsvm::is_row_major(Tensor self) -> bool", op_is_row_major, TSVM_OP_SEES_LAYOUT | TSVM_OP_ANY_DEVICE},
    {"tsvm::restore(Tensor(a) self, bool relaid, bool may_stay) -> Tensor(a)", op_restore},
    {"tsvm::cat_channels(Tensor[] tensors, int spare, bool extends, bool relaid) -> Tensor", op_cat_channels, TSVM_OP_MAY_ALIAS_ANY},
    {"tsvm::shuffle_channels(Tensor input, int[] split, int[] merged, Opaque plan, bool relaid) -> Tensor", op_shuffle_channels, TSVM_OP_MAY_ALIAS_SELF},
    {0},
};
// clang-format on
