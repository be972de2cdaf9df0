/* See async.h. */
#include "ops/dispatch/async.h"

#include "ops/compute/cuda/runtime/checks.h"
#include "ops/dispatch/session.h"

static tsvm_status *mark_end(tsvm_queue *queue, int slot) {
    tsvm_call_end *end = &queue->call_ends[slot];
    TSVM_TRY(tsvm_checks_fetch(queue, &queue->pinned->late_bad_index[slot]));
    if (!end->event) {
        CUevent event;
        TSVM_TRY(tsvm_gpu_bind(queue->gpu));
        TSVM_TRY(TSVM_CU(queue->driver, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING));
        end->event = event;
    }
    TSVM_TRY(tsvm_queue_begin(queue));
    TSVM_TRY(TSVM_CU(queue->driver, cuEventRecord, end->event, queue->stream));
    return tsvm_gpu_pool_set_fence(queue->pool, queue->stream);
}

tsvm_status *tsvm_async_put_off(tsvm_session *session) {
    int slot = (int)(session->async.queued % TSVM_MOST_ASYNC_CALLS);
    tsvm_async_call *call = &session->async.calls[slot];
    TSVM_TRY(TSVM_RESERVE(&call->held, (size_t)session->held_count));
    FOR_QUEUES(queue, session) {
        TSVM_TRY(tsvm_queue_has_work(queue) ? mark_end(queue, slot) : NULL);
    }
    FOR_QUEUES(queue, session) {
        tsvm_call_end *end = &queue->call_ends[slot];
        tsvm_index_checks spare = end->checks;
        end->checks = queue->checks;
        end->is_pending = queue->busy;
        queue->checks = spare;
        queue->busy = false;
        queue->bad_index_is_clear &= end->checks.count == 0;
    }
    while (session->held_count > 0)
        call->held.items[call->held.count++] = session->held[--session->held_count];
    session->exec->unconfirmed = 0;
    call->number = session->async.asked;
    session->async.queued++;
    return NULL;
}

static bool is_running(const tsvm_session *session, int slot) {
    FOR_QUEUES(queue, session) {
        if (queue->call_ends[slot].is_pending &&
            queue->driver->cuEventQuery(queue->call_ends[slot].event) == CUDA_ERROR_NOT_READY)
            return true;
    }
    return false;
}

static void retire(tsvm_session *session, int slot) {
    tsvm_async_call *call = &session->async.calls[slot];
    tsvm_status *failure = NULL;
    uint64_t earliest = UINT64_MAX;
    FOR_QUEUES(queue, session) {
        tsvm_call_end *end = &queue->call_ends[slot];
        tsvm_status *status =
            end->is_pending ? TSVM_CU(queue->driver, cuEventSynchronize, end->event) : NULL;
        if (!status)
            tsvm_checks_read(queue->exec, &end->checks, &queue->pinned->late_bad_index[slot],
                             &earliest, &call->error, &(uint64_t){0});
        failure = tsvm_status_first(failure, status);
        tsvm_checks_clear(&end->checks);
        end->is_pending = false;
    }
    call->error = tsvm_status_first(call->error, failure);
    while (call->held.count > 0)
        tsvm_ref_release(&call->held.items[--call->held.count]->ref);
}

void tsvm_async_retire(tsvm_session *session, uint64_t most_left) {
    tsvm_async_calls *async = &session->async;
    while (async->retired < async->queued) {
        int slot = (int)(async->retired % TSVM_MOST_ASYNC_CALLS);
        if (async->queued - async->retired <= most_left && is_running(session, slot))
            return;
        retire(session, slot);
        async->retired++;
    }
    FOR_QUEUES(queue, session) {
        tsvm_gpu_pool_clear_fence(queue->pool);
        if (!queue->busy)
            queue->staged_bytes = 0;
    }
}

tsvm_status *tsvm_async_next_error(tsvm_session *session) {
    tsvm_async_calls *async = &session->async;
    while (async->reported < async->retired) {
        tsvm_async_call *call = &async->calls[async->reported++ % TSVM_MOST_ASYNC_CALLS];
        tsvm_status *error = call->error;
        call->error = NULL;
        if (error)
            return tsvm_status_note(error, "in the context's asynchronous call number %" PRIu64,
                                    call->number);
    }
    return NULL;
}

void tsvm_async_finish(tsvm_session *session) {
    for (tsvm_status *error; (error = tsvm_async_next_error(session)); tsvm_status_free(error))
        tsvm_log(session->exec, TSVM_LOG_WARNING, tsvm_status_message(error));
    for (int slot = 0; slot < TSVM_MOST_ASYNC_CALLS; slot++)
        tsvm_free(session->async.calls[slot].held.items);
}
