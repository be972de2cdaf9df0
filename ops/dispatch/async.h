/* Calls that return with their work still queued.
 *
 * What a waiting call does at its end is put off instead: an event follows the work, and once that
 * has passed the call is retired, which reads its checks and lets go of what it held. Its error, if
 * it has one, stays until the host has been told. Calls are retired and reported in order. */
#pragma once

#include "ops/compute/cuda/runtime/queue.h"

typedef struct tsvm_session tsvm_session;

typedef struct {
    TSVM_ARRAY(tsvm_storage *) held;
    tsvm_status *error;
    uint64_t number; /* among the context's uses of tsvm_call_async, from 1 */
} tsvm_async_call;

/* The Nth call to be put off has the slot N % TSVM_MOST_ASYNC_CALLS, here and in each queue. */
typedef struct {
    tsvm_async_call calls[TSVM_MOST_ASYNC_CALLS];
    uint64_t reported, retired, queued;
    uint64_t asked; /* some of which had to wait after all */
} tsvm_async_calls;

/* Ends the running call with no wait. After a failure the caller must wait instead. */
tsvm_status *tsvm_async_put_off(tsvm_session *session);
/* Retires the calls that have finished, and waits until at most `most_left` have not. */
void tsvm_async_retire(tsvm_session *session, uint64_t most_left);
/* The error of the earliest retired call that failed and has not been reported; or NULL. */
tsvm_status *tsvm_async_next_error(tsvm_session *session);
/* Once all are retired: gives the log the errors that the host never asked for. */
void tsvm_async_finish(tsvm_session *session);

/* The back end's `deliver`. */
tsvm_status *tsvm_cuda_deliver(tsvm_exec *exec, tsvm_value result, tsvm_value targets);
