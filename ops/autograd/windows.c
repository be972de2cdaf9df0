/* Pooling and resampling. */
#include "ops/autograd/windows.h"

#include "ops/autograd/nodes.h"
#include "ops/tensor/gather.h"

/* Each axis saves two matrices with a row for each result: its sources, and their weights. */
enum { SOURCES, WEIGHTS, SLOTS_OF_AXIS };

static tsvm_status *filter_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                    tsvm_tensor *gradient) {
    const tsvm_tensor *input = &node->inputs[0]->layout;
    int rank = (int)node->saved_count / SLOTS_OF_AXIS;
    for (int axis = 0; axis < rank; axis++) {
        int dim = input->rank - rank + axis;
        int64_t size[TSVM_MAX_RANK];
        tsvm_tensor *sources, *weights, *sums;
        tsvm_pairs selection;
        TSVM_TRY(tsvm_load_tensor(call, node, axis * SLOTS_OF_AXIS + SOURCES, &sources));
        TSVM_TRY(tsvm_load_tensor(call, node, axis * SLOTS_OF_AXIS + WEIGHTS, &weights));
        memcpy(size, gradient->size, gradient->rank * sizeof *size);
        size[dim] = input->size[dim];
        TSVM_TRY(tsvm_zeros(call, gradient->dtype, gradient->rank, size, &sums));
        TSVM_TRY(tsvm_unsqueeze(call, gradient, dim + 1, &gradient));
        while (weights->rank < gradient->rank - dim)
            TSVM_TRY(tsvm_unsqueeze(call, weights, -1, &weights));
        TSVM_TRY(tsvm_times(call, gradient, weights, &gradient));
        TSVM_TRY(tsvm_select_slices(call, sums, dim, sources, TSVM_FROM_START, &selection));
        TSVM_TRY(tsvm_scatter_from(call, &selection, gradient, TSVM_COMBINE_ADD));
        gradient = sums;
    }
    return tsvm_pass(call, node, 0, gradient);
}

static tsvm_status *save_axis(tsvm_op_call *call, tsvm_tape_node *node, int slot,
                              const tsvm_taps *taps, int64_t count, tsvm_dtype dtype) {
    int64_t size[] = {count, taps->most}, width = (int64_t)tsvm_element_size(dtype);
    tsvm_tensor *tables[SLOTS_OF_AXIS];
    TSVM_TRY(tsvm_empty_on_host(call, TSVM_INT64, 2, size, &tables[SOURCES]));
    TSVM_TRY(tsvm_empty_on_host(call, dtype, 2, size, &tables[WEIGHTS]));
    int64_t *sources = tsvm_data(tables[SOURCES]);
    for (int64_t at = 0; at < count * taps->most; at++) {
        tsvm_span span = taps->spans[at / taps->most];
        int64_t tap = at % taps->most;
        char *weight = (char *)tsvm_data(tables[WEIGHTS]) + at * width;
        sources[at] = tap < span.count ? span.first + tap : span.first;
        if (tap < span.count && taps->weights)
            memcpy(weight, (const char *)taps->weights + at * width, width);
        else
            tsvm_element_store(dtype, weight, tsvm_of_int(tap < span.count));
    }
    for (int k = 0; k < SLOTS_OF_AXIS; k++) {
        TSVM_TRY(tsvm_to_device(call, tables[k], call->device, &tables[k]));
        TSVM_TRY(tsvm_save_tensor(call, node, slot + k, tables[k]));
    }
    return NULL;
}

static tsvm_status *attach_filter(tsvm_op_call *call, const tsvm_taps *axes, int rank,
                                  const tsvm_tensor *input, tsvm_tensor *result) {
    tsvm_tape_node *node;
    TSVM_TRY(
        tsvm_new_node(call, filter_backward, &input, 1, (size_t)rank * SLOTS_OF_AXIS, 0, &node));
    for (int axis = 0; axis < rank; axis++)
        TSVM_TRY(save_axis(call, node, axis * SLOTS_OF_AXIS, &axes[3 - rank + axis],
                           result->size[result->rank - rank + axis], result->dtype));
    return tsvm_attach(call, node, result);
}

tsvm_status *tsvm_record_filtering(tsvm_op_call *call, const tsvm_taps *axes, int rank,
                                   const tsvm_tensor *input, tsvm_tensor *result) {
    if (tsvm_numel(result) == 0)
        return NULL;
    tsvm_taps plain[3] = {axes[0], axes[1], axes[2]};
    for (int axis = 0; axis < 3; axis++)
        plain[axis].weights = axes[axis].most > 1 ? axes[axis].weights : NULL;
    return attach_filter(call, plain, rank, input, result);
}

/* An average along one axis, as a filter. A fixed divisor falls to the last axis. */
static tsvm_status *averaging_taps(tsvm_op_call *call, const tsvm_pool *job, int axis,
                                   tsvm_taps *out) {
    int64_t count = job->out.size[2 + axis], most = 1;
    size_t width = tsvm_element_size(job->dtype);
    tsvm_span *spans;
    char *weights;
    for (int64_t at = 0; at < count; at++)
        most = tsvm_max(most, tsvm_pool_window(job, axis, at).count);
    TSVM_TRY(tsvm_scratch(call->exec, count, sizeof *spans, &spans));
    TSVM_TRY(tsvm_scratch(call->exec, count, most * width, &weights));
    for (int64_t at = 0; at < count; at++) {
        tsvm_window window = tsvm_pool_window(job, axis, at);
        int64_t divisor = !job->divisor ? window.weight : axis == 2 ? job->divisor : 1;
        spans[at] = (tsvm_span){window.count ? window.first : 0, window.count};
        for (int64_t tap = 0; tap < window.count; tap++)
            tsvm_element_store(job->dtype, weights + (at * most + tap) * width,
                               tsvm_of_float(1 / (double)divisor));
    }
    *out = (tsvm_taps){most, spans, weights};
    return NULL;
}

/* The details are the first pooled dimension. */
static tsvm_status *maximum_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                     tsvm_tensor *gradient) {
    const tsvm_tensor *input = &node->inputs[0]->layout;
    int first = *(int *)node->details;
    tsvm_tensor *indices, *sums, *planes;
    TSVM_TRY(tsvm_load_tensor(call, node, 0, &indices));
    TSVM_TRY(tsvm_flatten(call, indices, first, -1, &indices));
    TSVM_TRY(tsvm_flatten(call, gradient, first, -1, &gradient));
    TSVM_TRY(tsvm_zeros(call, input->dtype, input->rank, input->size, &sums));
    TSVM_TRY(tsvm_flatten(call, sums, first, -1, &planes));
    TSVM_TRY(tsvm_scatter_along(call, planes, first, indices, gradient, true));
    return tsvm_pass(call, node, 0, sums);
}

tsvm_status *tsvm_record_pooling(tsvm_op_call *call, const tsvm_pool *job, int rank,
                                 const tsvm_tensor *input, const tsvm_tensor *indices,
                                 tsvm_tensor *result) {
    if (tsvm_numel(result) == 0)
        return NULL;
    if (job->average) {
        tsvm_taps axes[3];
        for (int axis = 3 - rank; axis < 3; axis++)
            TSVM_TRY(averaging_taps(call, job, axis, &axes[axis]));
        return attach_filter(call, axes, rank, input, result);
    }
    tsvm_tape_node *node;
    TSVM_TRY(tsvm_new_node(call, maximum_backward, &input, 1, 1, sizeof(int), &node));
    *(int *)node->details = input->rank - rank;
    TSVM_TRY(tsvm_save_tensor(call, node, 0, indices));
    return tsvm_attach(call, node, result);
}
