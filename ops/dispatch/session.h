/* What the back end keeps for a context. A call ends only when its streams are idle, so between
 * calls any thread may use or free any tensor with no event. */
#pragma once

#include "ops/compute/cuda/runtime/queue.h"
#include "ops/dispatch/replica.h"
#include "ops/dispatch/settings.h"

enum { TSVM_MAX_HELD = 256 };

typedef struct tsvm_session tsvm_session;
struct tsvm_session {
    tsvm_exec *exec;
    tsvm_cuda_settings *settings;
    tsvm_queue *queues[TSVM_MAX_DEVICES]; /* made on first need */

    /* The rest lasts for one call. */
    tsvm_thread_state callers_thread;
    tsvm_session *outer; /* where a custom operator makes a call of its own */
    bool writes_state;   /* the running operator writes memory that may outlast the call */
    tsvm_replicator imports;
    /* Others' storages that queued work may use, held so that their owners can't reuse them. */
    tsvm_storage *held[TSVM_MAX_HELD];
    int held_count;
    tsvm_status *bad_index; /* the first that a GPU has reported */
};

/* The back end's enter, leave, trim and finish. */
tsvm_status *tsvm_session_enter(tsvm_exec *exec);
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
tsvm_status *tsvm_session_keep(tsvm_session *session, const tsvm_storage *storage);
