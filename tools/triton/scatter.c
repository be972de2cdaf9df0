/* Dividing a method's result among the responses of a batch. */
#include "tools/triton/scatter.h"

#include "tools/triton/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* One output of the whole batch, in row-major order in host memory. */
typedef struct {
    const bound_output *output;
    const char *bytes;
    char *copy;      /* `bytes`, unless those are the result's own */
    size_t *offsets; /* for strings: where each starts, and where the last ends */
    int64_t *sizes;
    size_t rank, element_count;
    size_t elements_done;
    TRITONBACKEND_State *next_state; /* of the request that is being answered */
} staged_output;

/* One request's share of it. */
typedef struct {
    const int64_t *sizes;
    uint32_t rank;
    const char *bytes;
    size_t size;
} output_slice;

bool is_list_of_strings(const tsvm_value *value) {
    if (tsvm_value_kind(value) != TSVM_LIST)
        return false;
    for (size_t i = 0; i < tsvm_value_count(value); i++)
        if (tsvm_value_kind(tsvm_value_item(value, i)) != TSVM_STRING)
            return false;
    return true;
}

const tsvm_value *result_part(const tsvm_value *result, size_t index) {
    if (tsvm_value_kind(result) == TSVM_TENSOR || is_list_of_strings(result))
        return index == 0 ? result : NULL;
    return tsvm_value_item(result, index);
}

/* ---- Staging ------------------------------------------------------------------------------- */

static bool is_contiguous_on_host(const tsvm_value *tensor) {
    if (strcmp(tsvm_value_device(tensor), "cpu") != 0 || !tsvm_value_data(tensor))
        return false;
    const int64_t *sizes = tsvm_value_sizes(tensor), *strides = tsvm_value_strides(tensor);
    int64_t step = 1;
    for (size_t d = tsvm_value_rank(tensor); d--; step *= sizes[d])
        if (sizes[d] != 1 && strides[d] != step)
            return false;
    return true;
}

static tsvm_status *set_sizes(staged_output *staged, const int64_t *sizes, size_t rank) {
    if (!(staged->sizes = malloc(rank * sizeof(*sizes))))
        return out_of_memory();
    memcpy(staged->sizes, sizes, rank * sizeof(*sizes));
    staged->rank = rank;
    return NULL;
}

static tsvm_status *stage_tensor(staged_output *staged, const tsvm_value *tensor) {
    const data_type *type = staged->output->type;
    if (tsvm_value_kind(tensor) != TSVM_TENSOR)
        return failure(TSVM_ERR_TYPE, "the configuration says %s, but the model gave no tensor",
                       type->name);
    if (tsvm_value_dtype(tensor) != type->dtype)
        return failure(TSVM_ERR_TYPE, "the configuration says %s, but the model gave %s",
                       type->name, tsvm_dtype_name(tsvm_value_dtype(tensor)));
    /* Triton has no tensors of rank 0. */
    size_t rank = tsvm_value_rank(tensor);
    TRY(rank ? set_sizes(staged, tsvm_value_sizes(tensor), rank)
             : set_sizes(staged, &(int64_t){1}, 1));
    staged->element_count = tsvm_value_count(tensor);
    if (is_contiguous_on_host(tensor)) {
        staged->bytes = tsvm_value_data(tensor);
        return NULL;
    }
    staged->copy = reallocarray(NULL, staged->element_count + 1, tsvm_dtype_size(type->dtype));
    staged->bytes = staged->copy;
    return staged->copy ? tsvm_value_read(tensor, type->dtype, staged->copy, staged->element_count)
                        : out_of_memory();
}

/* Each string is its length, in 32 bits, and then its bytes. */
static tsvm_status *stage_strings(staged_output *staged, const tsvm_value *list, int64_t rows) {
    if (!is_list_of_strings(list))
        return failure(TSVM_ERR_TYPE,
                       "the configuration says TYPE_STRING, but the model gave no List[str]");
    size_t count = staged->element_count = tsvm_value_count(list);
    if (rows && staged->output->rank && count % (size_t)rows == 0)
        TRY(set_sizes(staged, (int64_t[]){rows, (int64_t)count / rows}, 2));
    else
        TRY(set_sizes(staged, &(int64_t){(int64_t)count}, 1));

    size_t *offsets = staged->offsets = calloc(count + 1, sizeof(*offsets)), length;
    const char *text;
    for (size_t i = 0; offsets && i < count; i++) {
        TRY(tsvm_value_get_string(tsvm_value_item(list, i), &text, &length));
        if (length > UINT32_MAX)
            return failure(TSVM_ERR_LIMIT, "a string is over 4 GB");
        offsets[i + 1] = offsets[i] + sizeof(uint32_t) + length;
    }
    staged->bytes = staged->copy = offsets ? malloc(offsets[count] + 1) : NULL;
    if (!staged->copy)
        return out_of_memory();
    for (size_t i = 0; i < count; i++) {
        TRY(tsvm_value_get_string(tsvm_value_item(list, i), &text, &length));
        memcpy(staged->copy + offsets[i], &(uint32_t){(uint32_t)length}, sizeof(uint32_t));
        memcpy(staged->copy + offsets[i] + sizeof(uint32_t), text, length);
    }
    return NULL;
}

static tsvm_status *check_ragged(const staged_output *staged, const batch *requests) {
    size_t count = 0;
    for (size_t i = 0; i < requests->count; i++) {
        request_input input;
        TRY(request_find_input(&requests->requests[i], staged->output->shape_like, &input));
        count += input.element_count;
    }
    if (count != staged->element_count)
        return failure(TSVM_ERR_SHAPE, "the model gave %zu elements, and '%s' has %zu",
                       staged->element_count, staged->output->shape_like, count);
    return NULL;
}

static tsvm_status *stage(staged_output *staged, const tsvm_value *result, const batch *requests,
                          bool is_batched) {
    const bound_output *output = staged->output;
    const tsvm_value *value = tsvm_value_find(result, output->name);
    bool is_indexed = tsvm_value_kind(result) != TSVM_DICT || strstr(output->name, "__");
    if (!value && is_indexed)
        value = result_part(result, output->index);
    if (!value)
        return failure(TSVM_ERR_INDEX, "the model's result has no such part");
    TRY(is_string(output->type) ? stage_strings(staged, value, is_batched ? requests->rows : 0)
                                : stage_tensor(staged, value));
    if (output->shape_like)
        return check_ragged(staged, requests);
    if (is_batched && staged->sizes[0] != requests->rows)
        return failure(TSVM_ERR_SHAPE, "the model gave %" PRId64 " rows for a batch of %" PRId64,
                       staged->sizes[0], requests->rows);
    return NULL;
}

/* ---- Responses ----------------------------------------------------------------------------- */

static size_t offset_of(const staged_output *staged, size_t element) {
    return staged->offsets ? staged->offsets[element]
                           : element * tsvm_dtype_size(staged->output->type->dtype);
}

/* Takes the next request's share, which lasts until the one after. */
static output_slice next_slice(staged_output *staged, const request *r, bool is_batched) {
    if (is_batched)
        staged->sizes[0] = r->rows;
    output_slice slice = {staged->sizes, (uint32_t)staged->rank};
    if (staged->output->shape_like) {
        request_input input;
        /* check_ragged has found it before. */
        tsvm_status_free(request_find_input(r, staged->output->shape_like, &input));
        slice = (output_slice){input.sizes, input.rank};
    }
    size_t count = 1, start = offset_of(staged, staged->elements_done);
    for (uint32_t d = 0; d < slice.rank; d++)
        count *= (size_t)slice.sizes[d];
    staged->elements_done += count;
    slice.bytes = staged->bytes + start;
    slice.size = offset_of(staged, staged->elements_done) - start;
    return slice;
}

static tsvm_status *write_slice(staged_output *staged, const request *r, output_slice slice) {
    const bound_output *output = staged->output;
    memory_location location = {TRITONSERVER_MEMORY_CPU};
    void *to;
    if (output->is_state) {
        /* A request that warms the model up has no sequence. */
        if (!request_has_sequence(r))
            return NULL;
        TRY_TRITON(TRITONBACKEND_StateNew(&staged->next_state, r->handle, output->name,
                                          output->type->code, slice.sizes, slice.rank));
        TRY_TRITON(TRITONBACKEND_StateBuffer(staged->next_state, &to, slice.size, &location.type,
                                             &location.device));
    } else {
        if (!request_wants_output(r, output->name))
            return NULL;
        TRITONBACKEND_Output *handle;
        TRY_TRITON(TRITONBACKEND_ResponseOutput(r->response, &handle, output->name,
                                                output->type->code, slice.sizes, slice.rank));
        TRY_TRITON(
            TRITONBACKEND_OutputBuffer(handle, &to, slice.size, &location.type, &location.device));
    }
    return copy_to_buffer(to, slice.bytes, slice.size, location);
}

/* A request that fails leaves its sequence's state as it was. */
static void answer(const binding *bound, staged_output *outputs, request *r) {
    for (size_t i = 0; i < bound->output_count; i++) {
        output_slice slice = next_slice(&outputs[i], r, bound->is_batched);
        outputs[i].next_state = NULL;
        if (!r->error)
            r->error = about(bound->outputs[i].name, write_slice(&outputs[i], r, slice));
    }
    for (size_t i = 0; i < bound->output_count && !r->error; i++)
        if (outputs[i].next_state)
            r->error = from_triton(TRITONBACKEND_StateUpdate(outputs[i].next_state));
}

tsvm_status *scatter_result(const binding *bound, const batch *requests, const tsvm_value *result) {
    staged_output *outputs = calloc(bound->output_count, sizeof(*outputs));
    if (!outputs)
        return out_of_memory();
    tsvm_status *status = NULL;
    for (size_t i = 0; i < bound->output_count && !status; i++) {
        outputs[i].output = &bound->outputs[i];
        status =
            about(bound->outputs[i].name, stage(&outputs[i], result, requests, bound->is_batched));
    }
    for (size_t i = 0; i < requests->count && !status; i++)
        answer(bound, outputs, &requests->requests[i]);
    for (size_t i = 0; i < bound->output_count; i++) {
        free(outputs[i].copy);
        free(outputs[i].offsets);
        free(outputs[i].sizes);
    }
    free(outputs);
    return status;
}
