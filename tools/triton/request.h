/* A request that the server has handed over, until it is answered. */
#pragma once

#include "tools/triton/convert.h"

typedef struct {
    TRITONBACKEND_Request *handle;
    TRITONBACKEND_Response *response;
    tsvm_status *error;
    int64_t rows; /* its part of the batch, and 1 for a model that takes no batches */
    uint32_t flags;
    /* Its sequence has a number or a name. With neither, they are 0 and "". */
    uint64_t sequence_number;
    const char *sequence_name;
} request;

/* Requests that are answered by one call. */
typedef struct {
    request *requests;
    size_t count;
    int64_t rows;
} batch;

typedef struct {
    TRITONBACKEND_Input *handle;
    const int64_t *sizes;
    uint32_t rank, buffer_count;
    uint64_t size;
    size_t element_count;
} request_input;

/* A failure is left in `out->error`, and the request must be finished all the same. */
void request_begin(TRITONBACKEND_Request *handle, bool is_batched, request *out);
/* Sends the response, or the error, and gives the request back to the server. */
void request_finish(request *r);

bool request_has_sequence(const request *r);
/* Whether the sequence batcher made it up, to fill an idle slot. */
bool request_is_padding(const request *r);
bool request_has_input(const request *r, const char *name);
bool request_wants_output(const request *r, const char *name);

tsvm_status *request_find_input(const request *r, const char *name, request_input *out);
/* Copies the input's `size` bytes. */
tsvm_status *request_read_input(const request_input *input, char *to);
