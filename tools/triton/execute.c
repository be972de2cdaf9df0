/* Running the requests that the server hands to a model instance. */
#include "tools/triton/gather.h"
#include "tools/triton/runner.h"
#include "tools/triton/scatter.h"

#include <stdlib.h>
#include <time.h>

typedef struct {
    uint64_t start, call_start, call_end, end;
} timestamps;

/* The clock that the server's statistics use. */
static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static tsvm_status *call(runner *self, tsvm_instance *state, const batch *requests,
                         timestamps *times) {
    value_array args = {0};
    tsvm_value *result = NULL;
    tsvm_status *status = gather_arguments(&self->bound, requests, &args);
    times->call_start = now_ns();
    if (!status)
        status =
            tsvm_call(self->context, state, self->bound.method, args.items, args.count, &result);
    times->call_end = now_ns();
    if (!status)
        status = scatter_result(&self->bound, requests, result);
    tsvm_value_free(result);
    values_free(&args);
    return status;
}

/* State that all callers share must keep no trace of a call that failed. */
static tsvm_status *call_with_common_state(runner *self, const batch *requests, timestamps *times) {
    tsvm_instance *before;
    TRY(tsvm_instance_clone(self->common_state, &before));
    tsvm_status *status = call(self, self->common_state, requests, times);
    tsvm_instance_free(status ? self->common_state : before);
    if (status)
        self->common_state = before;
    return status;
}

static tsvm_status *call_in_sequence(runner *self, const batch *one, timestamps *times) {
    tsvm_instance *state;
    TRY(sequences_enter(&self->sequences, self->shared->module, one->requests, times->start,
                        &state));
    tsvm_status *status = call(self, state, one, times);
    sequences_leave(&self->sequences, one->requests);
    return status;
}

static bool has_state_for_each_sequence(const runner *self) {
    return self->shared->keeps_state && self->has_sequences;
}

static void finish(runner *self, request *r, const timestamps *times) {
    log_error(TRITONBACKEND_ModelInstanceReportStatistics(self->handle, r->handle, !r->error,
                                                          times->start, times->call_start,
                                                          times->call_end, times->end));
    request_finish(r);
}

/* Answers all the requests by one call, or fails and answers none. */
static tsvm_status *serve(runner *self, request *requests, size_t count) {
    batch joined = {requests, count};
    for (size_t i = 0; i < count; i++)
        joined.rows += requests[i].rows;
    timestamps times = {.start = now_ns()};
    TRY(has_state_for_each_sequence(self) ? call_in_sequence(self, &joined, &times)
        : self->common_state              ? call_with_common_state(self, &joined, &times)
                                          : call(self, NULL, &joined, &times));
    times.end = now_ns();
    log_error(TRITONBACKEND_ModelInstanceReportBatchStatistics(self->handle, (uint64_t)joined.rows,
                                                               times.start, times.call_start,
                                                               times.call_end, times.end));
    for (size_t i = 0; i < count; i++)
        finish(self, &requests[i], &times);
    return NULL;
}

static bool served_together(runner *self, request *requests, size_t count) {
    if (count < 2 || !self->bound.is_batched || has_state_for_each_sequence(self))
        return false;
    tsvm_status *status = serve(self, requests, count);
    bool is_served = !status;
    tsvm_status_free(status);
    return is_served;
}

static void serve_alone(runner *self, request *r) {
    tsvm_status *status = serve(self, r, 1);
    if (!status)
        return;
    r->error = status;
    finish(self, r, &(timestamps){0});
}

tsvm_status *runner_execute(runner *self, TRITONBACKEND_Request **handles, size_t count) {
    request *requests = calloc(count, sizeof(*requests));
    if (!requests)
        return out_of_memory();
    /* Padding keeps each sequence in its row for a model with state for each row. No model has that
     * here, since state belongs to a sequence, so it is left out. */
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        request *r = &requests[kept];
        request_begin(handles[i], self->bound.is_batched, r);
        if (r->error)
            finish(self, r, &(timestamps){0});
        else if (self->has_sequences && request_is_padding(r))
            request_finish(r);
        else
            kept++;
    }
    /* Where a batch fails, only running each request alone tells whose fault it was. */
    if (!served_together(self, requests, kept))
        for (size_t i = 0; i < kept; i++)
            serve_alone(self, &requests[i]);
    free(requests);
    if (self->trims)
        log_error(to_triton(tsvm_context_trim(self->context)));
    return NULL;
}
