/* Reading a request, and answering it. */
#include "tools/triton/request.h"

#include "tools/triton/memory.h"

#include <string.h>

static tsvm_status *describe(request_input *input) {
    TRY_TRITON(TRITONBACKEND_InputProperties(input->handle, NULL, NULL, &input->sizes, &input->rank,
                                             &input->size, &input->buffer_count));
    input->element_count = 1;
    for (uint32_t d = 0; d < input->rank; d++)
        if (input->sizes[d] < 0 ||
            __builtin_mul_overflow(input->element_count, input->sizes[d], &input->element_count))
            return failure(TSVM_ERR_SHAPE, "its shape is impossible");
    return NULL;
}

static tsvm_status *begin(request *r, bool is_batched) {
    TRY_TRITON(TRITONBACKEND_ResponseNew(&r->response, r->handle));
    TRY_TRITON(TRITONBACKEND_RequestFlags(r->handle, &r->flags));
    if (!succeeded(TRITONBACKEND_RequestCorrelationId(r->handle, &r->sequence_number)))
        TRY_TRITON(TRITONBACKEND_RequestCorrelationIdString(r->handle, &r->sequence_name));
    if (!is_batched)
        return NULL;
    request_input first;
    TRY_TRITON(TRITONBACKEND_RequestInputByIndex(r->handle, 0, &first.handle));
    TRY(describe(&first));
    r->rows = first.rank ? first.sizes[0] : 1;
    return NULL;
}

void request_begin(TRITONBACKEND_Request *handle, bool is_batched, request *out) {
    *out = (request){.handle = handle, .rows = 1, .sequence_name = ""};
    out->error = begin(out, is_batched);
}

void request_finish(request *r) {
    TRITONSERVER_Error *error = to_triton(r->error);
    if (r->response) {
        log_error(
            TRITONBACKEND_ResponseSend(r->response, TRITONSERVER_RESPONSE_COMPLETE_FINAL, error));
        succeeded(error);
    } else {
        log_error(error);
    }
    log_error(TRITONBACKEND_RequestRelease(r->handle, TRITONSERVER_REQUEST_RELEASE_ALL));
}

bool request_has_sequence(const request *r) {
    return r->sequence_number || *r->sequence_name;
}

static uint32_t output_count(const request *r) {
    uint32_t count = 0;
    log_error(TRITONBACKEND_RequestOutputCount(r->handle, &count));
    return count;
}

/* A client that names no output is taken by the server to want them all. */
bool request_is_padding(const request *r) {
    return !request_has_sequence(r) && output_count(r) == 0;
}

bool request_has_input(const request *r, const char *name) {
    TRITONBACKEND_Input *input;
    return succeeded(TRITONBACKEND_RequestInput(r->handle, name, &input));
}

bool request_wants_output(const request *r, const char *name) {
    for (uint32_t i = 0, count = output_count(r); i < count; i++) {
        const char *wanted;
        if (succeeded(TRITONBACKEND_RequestOutputName(r->handle, i, &wanted)) &&
            strcmp(wanted, name) == 0)
            return true;
    }
    return false;
}

tsvm_status *request_find_input(const request *r, const char *name, request_input *out) {
    TRY_TRITON(TRITONBACKEND_RequestInput(r->handle, name, &out->handle));
    return describe(out);
}

tsvm_status *request_read_input(const request_input *input, char *to) {
    uint64_t done = 0;
    for (uint32_t i = 0; i < input->buffer_count; i++) {
        const void *from;
        uint64_t size;
        memory_location location = {TRITONSERVER_MEMORY_CPU};
        TRY_TRITON(TRITONBACKEND_InputBuffer(input->handle, i, &from, &size, &location.type,
                                             &location.device));
        if (size > input->size - done)
            break;
        TRY(copy_from_buffer(to + done, from, size, location));
        done += size;
    }
    return done == input->size ? NULL
                               : failure(TSVM_ERR_INTERNAL, "its buffers don't add up to its size");
}
