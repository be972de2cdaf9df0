/* Operators that join a list of tensors into one. */
#include "ops/tensor/copy.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/movement.h"

static tsvm_status *op_cat(tsvm_op_call *call) {
    const tsvm_list *tensors = tsvm_arg_list(call, 0);
    tsvm_tensor *joined;
    TSVM_TRY(tsvm_cat(call, tensors->items, tensors->count, tsvm_arg_int(call, 1), &joined));
    return tsvm_return_tensor(call, joined);
}

static tsvm_status *op_stack(tsvm_op_call *call) {
    const tsvm_list *tensors = tsvm_arg_list(call, 0);
    tsvm_tensor *joined;
    TSVM_TRY(tsvm_stack(call, tensors->items, tensors->count, tsvm_arg_int(call, 1), &joined));
    return tsvm_return_tensor(call, joined);
}

/* The first argument's tensors, each with at least `rank` dimensions. */
static tsvm_status *each_at_least(tsvm_op_call *call, int rank, tsvm_value **parts, size_t *count) {
    const tsvm_list *tensors = tsvm_arg_list(call, 0);
    *count = tensors->count;
    TSVM_TRY(tsvm_expect_some_tensors(*count));
    TSVM_TRY(tsvm_scratch(call->exec, *count, sizeof **parts, parts));
    for (size_t i = 0; i < *count; i++) {
        (*parts)[i] = tensors->items[i];
        TSVM_TRY(tsvm_at_least(call, tensors->items[i].tensor, rank, &(*parts)[i].tensor));
    }
    return NULL;
}

/* The first three are also the least rank of a part. */
typedef enum { HORIZONTAL = 1, VERTICAL = 2, IN_DEPTH = 3, AS_COLUMNS } direction;

static tsvm_status *op_stack_towards(tsvm_op_call *call) {
    direction axis = call->op->variant;
    tsvm_value *parts;
    size_t count;
    TSVM_TRY(each_at_least(call, axis == AS_COLUMNS ? 1 : axis, &parts, &count));
    for (size_t i = 0; axis == AS_COLUMNS && i < count; i++)
        if (parts[i].tensor->rank == 1)
            TSVM_TRY(tsvm_unsqueeze(call, parts[i].tensor, 1, &parts[i].tensor));
    int dim = axis == VERTICAL ? 0 : axis == IN_DEPTH ? 2 : parts[0].tensor->rank > 1;
    tsvm_tensor *joined;
    TSVM_TRY(tsvm_cat(call, parts, count, dim, &joined));
    return tsvm_return_tensor(call, joined);
}

static tsvm_status *op_block_diag(tsvm_op_call *call) {
    tsvm_tensor *result, *block;
    if (tsvm_arg_list(call, 0)->count == 0) {
        TSVM_TRY(tsvm_empty(call, TSVM_FLOAT32, 2, (int64_t[]){1, 0}, &result));
        return tsvm_return_tensor(call, result);
    }
    tsvm_value *parts;
    size_t count;
    TSVM_TRY(each_at_least(call, 2, &parts, &count));
    int64_t size[2] = {0}, corner[2] = {0};
    tsvm_dtype dtype = parts[0].tensor->dtype;
    for (size_t i = 0; i < count; i++) {
        TSVM_TRY(tsvm_expect_rank(parts[i].tensor, "each tensor", 0, 2));
        dtype = tsvm_promote(dtype, parts[i].tensor->dtype);
        size[0] += parts[i].tensor->size[0];
        size[1] += parts[i].tensor->size[1];
    }
    TSVM_TRY(tsvm_zeros(call, dtype, 2, size, &result));
    for (size_t i = 0; i < count; i++) {
        block = result;
        for (int d = 0; d < 2; d++) {
            TSVM_TRY(tsvm_narrow(call, block, d, corner[d], parts[i].tensor->size[d], &block));
            corner[d] += block->size[d];
        }
        TSVM_TRY(tsvm_copy_into(call, block, parts[i].tensor));
    }
    return tsvm_return_tensor(call, result);
}

const tsvm_op_def tsvm_join_ops[] = {
    {"aten::cat(Tensor[] tensors, int dim=0) -> Tensor", op_cat, .role = TSVM_IS_CAT,
     .gives = TSVM_GIVES_JOINED, .layout = TSVM_LAYOUT_FOLLOWS, .dtypes = TSVM_ALL_DTYPES,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::concat(Tensor[] tensors, int dim=0) -> Tensor", op_cat, .dtypes = TSVM_ALL_DTYPES,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::concatenate(Tensor[] tensors, int dim=0) -> Tensor", op_cat, .dtypes = TSVM_ALL_DTYPES,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::stack(Tensor[] tensors, int dim=0) -> Tensor", op_stack, .gives = TSVM_GIVES_PROMOTED,
     .dtypes = TSVM_ALL_DTYPES, .quantised = TSVM_MOVES_LEVELS, .layout = TSVM_LAYOUT_PASSES_ON},
    {"aten::_stack(Tensor[] tensors, int dim=0) -> Tensor", op_stack, .dtypes = TSVM_ALL_DTYPES},
    {"aten::hstack(Tensor[] tensors) -> Tensor", op_stack_towards, 0, HORIZONTAL,
     .dtypes = TSVM_ALL_DTYPES, .quantised = TSVM_MOVES_LEVELS},
    {"aten::vstack(Tensor[] tensors) -> Tensor", op_stack_towards, 0, VERTICAL,
     .dtypes = TSVM_ALL_DTYPES, .quantised = TSVM_MOVES_LEVELS},
    {"aten::row_stack(Tensor[] tensors) -> Tensor", op_stack_towards, 0, VERTICAL,
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::dstack(Tensor[] tensors) -> Tensor", op_stack_towards, 0, IN_DEPTH,
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::column_stack(Tensor[] tensors) -> Tensor", op_stack_towards, 0, AS_COLUMNS,
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::block_diag(Tensor[] tensors) -> Tensor", op_block_diag, .dtypes = TSVM_ALL_DTYPES},
    {0},
};
