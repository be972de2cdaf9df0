/* What the back end keeps for a context. A call ends only when its streams are idle, or else behind
 * a fence (see async.h), so between calls any thread may use or free any tensor. */
#pragma once

#include "ops/dispatch/async.h"
#include "ops/dispatch/replica.h"
#include "ops/dispatch/settings.h"

enum { TSVM_MAX_HELD = 256 };

struct tsvm_session {
    tsvm_exec *exec;
    tsvm_cuda_settings *settings;
    tsvm_queue *queues[TSVM_MAX_DEVICES]; /* made on first need */
    tsvm_async_calls async;

    /* The rest lasts for one call. */
    tsvm_thread_state callers_thread;
    tsvm_session *outer; /* where a custom operator makes a call of its own */
    bool is_async;
    bool writes_state; /* the running operator writes memory that may outlast the call */
    tsvm_replicator imports;
    /* Others' storages that queued work may use, held so that their owners can't reuse them. */
    tsvm_storage *held[TSVM_MAX_HELD];
    int held_count;
    tsvm_status *bad_index; /* the first that a GPU has reported */
};

#define FOR_QUEUES(queue, session)                                                                 \
    for (tsvm_queue *const *at_ = (session)->queues, *(queue);                                     \
         at_ < (session)->queues + TSVM_MAX_DEVICES; at_++)                                        \
        if (((queue) = *at_))

/* The back end's functions of the same names. */
tsvm_status *tsvm_session_enter(tsvm_exec *exec);
tsvm_status *tsvm_session_begin_call(tsvm_exec *exec, bool is_async);
tsvm_status *tsvm_session_leave(tsvm_exec *exec, tsvm_status *status);
void tsvm_session_trim(tsvm_exec *exec);
void tsvm_session_finish(tsvm_exec *exec);

/* The session that this thread has entered, or NULL. */
tsvm_session *tsvm_running_session(void);

tsvm_status *tsvm_session_queue(tsvm_session *session, tsvm_device device, tsvm_queue **out);
/* Waits for every queue. It fails where a GPU has found a bad index. */
tsvm_status *tsvm_session_wait(tsvm_session *session);
/* Comes before any work is queued on `storage`, which then follows the host's own. */
tsvm_status *tsvm_session_admit(tsvm_session *session, const tsvm_storage *storage);
/* Follows any work that is queued on `storage`. */
tsvm_status *tsvm_session_keep(tsvm_session *session, const tsvm_storage *storage, bool is_written);
