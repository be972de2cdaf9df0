/* cat and stack. */
#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/record.h"

/* A vector of no elements may be joined to anything. */
static bool is_skipped(const tsvm_tensor *x) {
    return x->rank == 1 && x->size[0] == 0;
}

tsvm_status *tsvm_expect_some_tensors(size_t count) {
    return count ? NULL : tsvm_error(TSVM_ERR_VALUE, "expected at least one tensor");
}

/* Allocates the result. It is channels-last only if all the parts are. */
static tsvm_status *empty_joined(tsvm_op_call *call, const tsvm_value *tensors, size_t count,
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
static tsvm_status *copy_part(tsvm_op_call *call, const tsvm_tensor *joined, int dim, int64_t at,
                              const tsvm_tensor *x) {
    if (x->dtype != joined->dtype || !tsvm_is_contiguous(x) != !tsvm_is_contiguous(joined)) {
        tsvm_tensor *part;
        TSVM_TRY(tsvm_narrow(call, joined, dim, at, x->size[dim], &part));
        return tsvm_copy_into(call, part, x);
    }
    tsvm_gather job;
    tsvm_select_all(&job.pairs, x);
    job.pairs.plain =
        (char *)tsvm_data(joined) + at * joined->stride[dim] * tsvm_element_size(x->dtype);
    for (int d = 0; d < x->rank; d++)
        job.pairs.dim[d].plain = joined->stride[d];
    return tsvm_run_gather(call, &job);
}

tsvm_status *tsvm_cat(tsvm_op_call *call, const tsvm_value *tensors, size_t count, int64_t dim,
                      tsvm_tensor **out) {
    if (tsvm_is_recording(call))
        return tsvm_record_cat(call, tensors, count, dim, out);
    TSVM_TRY(tsvm_expect_some_tensors(count));
    const tsvm_tensor *first = tensors[0].tensor;
    for (size_t i = 1; i < count && is_skipped(first); i++)
        first = tensors[i].tensor;
    int along = 0;
    if (!is_skipped(first))
        TSVM_TRY(tsvm_existing_dim(first, dim, &along));
    tsvm_tensor *joined;
    TSVM_TRY(empty_joined(call, tensors, count, first, along, &joined));
    int64_t at = 0;
    for (size_t i = 0; i < count; i++) {
        const tsvm_tensor *x = tensors[i].tensor;
        if (tsvm_numel(x) == 0)
            continue;
        TSVM_TRY(copy_part(call, joined, along, at, x));
        at += x->size[along];
    }
    *out = joined;
    return NULL;
}

tsvm_status *tsvm_stack(tsvm_op_call *call, const tsvm_value *tensors, size_t count, int64_t dim,
                        tsvm_tensor **out) {
    TSVM_TRY(tsvm_expect_some_tensors(count));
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
