/* Operators that join a list of tensors into one. */
#include "ops/library/elementwise/copy.h"
#include "ops/library/indexing/places.h"
#include "ops/library/views/forms.h"

/* A vector of no elements may be joined to anything. */
static bool is_skipped(const tsvm_tensor *x) {
    return x->rank == 1 && x->size[0] == 0;
}

static tsvm_status *expect_some(size_t count) {
    return count ? NULL : tsvm_error(TSVM_ERR_VALUE, "expected at least one tensor");
}

/* Allocates the result. It is channels-last only if all the parts are. */
static tsvm_status *make_room(tsvm_op_call *call, const tsvm_value *tensors, size_t count,
                              const tsvm_tensor *first, int dim, tsvm_tensor **out) {
    int64_t size[TSVM_MAX_RANK];
    memcpy(size, first->size, sizeof size);
    size[dim] = 0;
    tsvm_dtype dtype = first->dtype;
    bool channels_last = first->rank >= 4;
    for (size_t i = 0; i < count; i++) {
        const tsvm_tensor *x = tensors[i].tensor;
        if (x->dtype != dtype)
            dtype = tsvm_promote(dtype, x->dtype);
        channels_last = channels_last && tsvm_suggests_channels_last(x);
        if (is_skipped(x))
            continue;
        bool fits = x->rank == first->rank;
        for (int d = 0; fits && d < x->rank; d++)
            fits = d == dim ? !__builtin_add_overflow(size[d], x->size[d], &size[d])
                            : x->size[d] == size[d];
        if (!fits)
            return tsvm_error(TSVM_ERR_SHAPE,
                              "expected sizes that match %s outside dimension %d, but tensor %zu "
                              "has %s",
                              tsvm_show_sizes(first).text, dim, i, tsvm_show_sizes(x).text);
    }
    return tsvm_empty_in_format(call, dtype, first->rank, size, channels_last, out);
}

/* Copies `x` into `joined`, from position `at` of `dim`. */
static tsvm_status *place_part(tsvm_op_call *call, const tsvm_tensor *joined, int dim, int64_t at,
                               const tsvm_tensor *x) {
    if (x->dtype != joined->dtype || !tsvm_is_contiguous(x) != !tsvm_is_contiguous(joined)) {
        tsvm_tensor *part;
        TSVM_TRY(tsvm_narrow(call, joined, dim, at, x->size[dim], &part));
        return tsvm_copy_into(call, part, x);
    }
    tsvm_gather job;
    tsvm_all_places(&job.pairs, x);
    job.pairs.plain =
        (char *)tsvm_data(joined) + at * joined->stride[dim] * tsvm_element_size(x->dtype);
    for (int d = 0; d < x->rank; d++)
        job.pairs.dim[d].plain = joined->stride[d];
    return tsvm_run_gather(call, &job);
}

tsvm_status *tsvm_cat(tsvm_op_call *call, const tsvm_value *tensors, size_t count, int64_t dim,
                      tsvm_tensor **out) {
    TSVM_TRY(expect_some(count));
    const tsvm_tensor *first = tensors[0].tensor;
    for (size_t i = 1; i < count && is_skipped(first); i++)
        first = tensors[i].tensor;
    int along = 0;
    if (!is_skipped(first))
        TSVM_TRY(tsvm_existing_dim(first, dim, &along));
    tsvm_tensor *joined;
    TSVM_TRY(make_room(call, tensors, count, first, along, &joined));
    int64_t at = 0;
    for (size_t i = 0; i < count; i++) {
        const tsvm_tensor *x = tensors[i].tensor;
        if (tsvm_numel(x) == 0)
            continue;
        TSVM_TRY(place_part(call, joined, along, at, x));
        at += x->size[along];
    }
    *out = joined;
    return NULL;
}

static tsvm_status *op_cat(tsvm_op_call *call) {
    const tsvm_list *tensors = tsvm_arg_list(call, 0);
    tsvm_tensor *joined;
    TSVM_TRY(tsvm_cat(call, tensors->items, tensors->count, tsvm_arg_int(call, 1), &joined));
    return tsvm_return_tensor(call, joined);
}

tsvm_status *tsvm_stack(tsvm_op_call *call, const tsvm_value *tensors, size_t count, int64_t dim,
                        tsvm_tensor **out) {
    TSVM_TRY(expect_some(count));
    const tsvm_tensor *first = tensors[0].tensor;
    int along;
    TSVM_TRY(tsvm_wrap_dim(dim, first->rank + 1, &along));
    for (size_t i = 1; i < count; i++)
        if (!tsvm_same_sizes(first, tensors[i].tensor))
            return tsvm_error(TSVM_ERR_SHAPE, "expected each tensor to be %s, but tensor %zu is %s",
                              tsvm_show_sizes(first).text, i,
                              tsvm_show_sizes(tensors[i].tensor).text);
    if (along < first->rank) {
        TSVM_TRY(tsvm_cat(call, tensors, count, along, out));
        return tsvm_unflatten(call, *out, along, 2, (int64_t[]){count, first->size[along]}, out);
    }
    tsvm_value *columns;
    TSVM_TRY(tsvm_scratch(call->exec, count, sizeof *columns, &columns));
    for (size_t i = 0; i < count; i++) {
        columns[i] = tensors[i];
        TSVM_TRY(tsvm_unsqueeze(call, tensors[i].tensor, along, &columns[i].tensor));
    }
    return tsvm_cat(call, columns, count, along, out);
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
    TSVM_TRY(expect_some(*count));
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
    direction way = call->op->variant;
    tsvm_value *parts;
    size_t count;
    TSVM_TRY(each_at_least(call, way == AS_COLUMNS ? 1 : way, &parts, &count));
    for (size_t i = 0; way == AS_COLUMNS && i < count; i++)
        if (parts[i].tensor->rank == 1)
            TSVM_TRY(tsvm_unsqueeze(call, parts[i].tensor, 1, &parts[i].tensor));
    int dim = way == VERTICAL ? 0 : way == IN_DEPTH ? 2 : parts[0].tensor->rank > 1;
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
    {"aten::cat(Tensor[] tensors, int dim=0) -> Tensor", op_cat},
    {"aten::concat(Tensor[] tensors, int dim=0) -> Tensor", op_cat},
    {"aten::concatenate(Tensor[] tensors, int dim=0) -> Tensor", op_cat},
    {"aten::stack(Tensor[] tensors, int dim=0) -> Tensor", op_stack},
    {"aten::_stack(Tensor[] tensors, int dim=0) -> Tensor", op_stack},
    {"aten::hstack(Tensor[] tensors) -> Tensor", op_stack_towards, 0, HORIZONTAL},
    {"aten::vstack(Tensor[] tensors) -> Tensor", op_stack_towards, 0, VERTICAL},
    {"aten::row_stack(Tensor[] tensors) -> Tensor", op_stack_towards, 0, VERTICAL},
    {"aten::dstack(Tensor[] tensors) -> Tensor", op_stack_towards, 0, IN_DEPTH},
    {"aten::column_stack(Tensor[] tensors) -> Tensor", op_stack_towards, 0, AS_COLUMNS},
    {"aten::block_diag(Tensor[] tensors) -> Tensor", op_block_diag},
    {0},
};
