/* What the back end keeps for a context. A call ends only when its streams are idle, so between
 * calls any thread may use or free any tensor with no event. */
#pragma once

#include "ops/compute/cuda/runtime/queue.h"
#include "ops/dispatch/mirror.h"
#include "ops/dispatch/settings.h"

enum { TSVM_MAX_GUESTS = 256 };

typedef struct tsvm_session tsvm_session;
struct tsvm_session {
    tsvm_exec *exec;
    tsvm_cuda_settings *settings;
    tsvm_queue *queues[TSVM_MAX_DEVICES]; /* made on first need */

    /* The rest lasts for one call. */
    tsvm_thread_state callers_thread;
    tsvm_session *outer;           /* where a custom operator makes a call of its own */
    const tsvm_op_call *outermost; /* the running operator, and not one that it runs in turn */
    tsvm_mirror imports;
    /* Storages from elsewhere that queued work may use, held so that their owner can't reuse them.
     */
    tsvm_storage *guests[TSVM_MAX_GUESTS];
    int guest_count;
    uint64_t check_serial;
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
/* Gives a kernel a place to report to. */
tsvm_status *tsvm_session_add_check(tsvm_queue *queue, tsvm_fault_fn *fault,
                                    const tsvm_index_range *range, tsvm_check_slot *out);
