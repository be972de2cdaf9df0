/* The start and the end of a call: binding, waiting, and errors that the GPU reports late. */
#include "ops/dispatch/session.h"

#include "ops/compute/cuda/runtime/checks.h"
#include "ops/compute/cuda/vendors/vendor.h"
#include "ops/dispatch/storage.h"

static _Thread_local tsvm_session *running;

tsvm_session *tsvm_running_session(void) {
    return running;
}

tsvm_status *tsvm_session_queue(tsvm_session *session, tsvm_device device, tsvm_queue **out) {
    tsvm_queue **queue = &session->queues[device.index];
    if (!*queue) {
        tsvm_cuda_settings *settings = session->settings;
        /* A load's memory is for weights, which would only lose by being rounded up. */
        tsvm_cuda_options options =
            settings->phase == TSVM_CUDA_READY ? settings->options : (tsvm_cuda_options){0};
        tsvm_gpu *gpu;
        TSVM_TRY(tsvm_cuda_gpu(settings, device, &gpu));
        TSVM_TRY(tsvm_queue_new(session->exec, gpu, options, queue));
        (*queue)->shared_vendors = settings->vendors;
    }
    *out = *queue;
    return NULL;
}

/* Keeps the earliest over all the queues, which is the one that the CPU would have stopped at. */
static void read_bad_indices(tsvm_session *session) {
    uint64_t earliest = session->bad_index ? 0 : UINT64_MAX;
    FOR_QUEUES(queue, session) {
        if (tsvm_checks_read(session->exec, &queue->checks, &queue->pinned->bad_index, &earliest,
                             &session->bad_index, &session->exec->random_position))
            queue->bad_index_is_clear = false;
    }
}

tsvm_status *tsvm_session_wait(tsvm_session *session) {
    tsvm_status *status = NULL;
    FOR_QUEUES(queue, session) {
        status = tsvm_status_first(status, tsvm_queue_flush(queue));
        status = tsvm_status_first(status, tsvm_checks_fetch(queue, &queue->pinned->bad_index));
    }
    FOR_QUEUES(queue, session) {
        status = tsvm_status_first(status, tsvm_queue_wait(queue));
    }
    if (!status)
        read_bad_indices(session);
    FOR_QUEUES(queue, session) {
        tsvm_checks_clear(&queue->checks);
        queue->bad_index_is_clear &= !status;
    }
    session->exec->unconfirmed = 0;
    while (session->held_count > 0)
        tsvm_ref_release(&session->held[--session->held_count]->ref);
    return session->bad_index ? tsvm_status_first(tsvm_status_copy(session->bad_index), status)
                              : status;
}

tsvm_status *tsvm_session_admit(tsvm_session *session, const tsvm_storage *storage) {
    const tsvm_gpu_block *block = storage->backend ? tsvm_cuda_block_of(storage) : NULL;
    if (!block || !(block->is_shared || tsvm_gpu_block_is_fenced(block, NULL)))
        return NULL;
    tsvm_queue *queue;
    TSVM_TRY(tsvm_session_queue(session, storage->device, &queue));
    TSVM_TRY(tsvm_queue_follow_writers(queue, block));
    return block->is_shared && !queue->follows_default_stream
               ? tsvm_queue_follow_default_stream(queue)
               : NULL;
}

tsvm_status *tsvm_session_keep(tsvm_session *session, const tsvm_storage *storage,
                               bool is_written) {
    if (!storage->backend || storage->ref.sealed)
        return NULL;
    const tsvm_queue *queue = session->queues[storage->device.index];
    if (queue && tsvm_cuda_block_of(storage)->pool == queue->pool)
        return NULL;
    /* State counts as written even where it is read, since its next call may be on any context. */
    if (queue && session->is_async && !storage->copy_on_write &&
        (is_written || !storage->owned_by_host))
        tsvm_gpu_block_set_writer(tsvm_cuda_block_of(storage), queue->pool);
    for (int i = session->held_count; i-- > 0;)
        if (session->held[i] == storage)
            return NULL;
    /* Once the work is done, nothing needs holding. */
    if (session->held_count == TSVM_MAX_HELD)
        return tsvm_session_wait(session);
    tsvm_storage *held = session->held[session->held_count++] = (tsvm_storage *)storage;
    tsvm_ref_retain(&held->ref);
    return NULL;
}

tsvm_status *tsvm_session_enter(tsvm_exec *exec) {
    if (!exec->backend_state)
        TSVM_TRY(tsvm_alloc_zeroed(1, sizeof(tsvm_session), &exec->backend_state));
    tsvm_session *session = exec->backend_state;
    session->exec = exec;
    session->settings = tsvm_cuda_settings_of(exec->settings);
    TSVM_TRY(tsvm_gpu_check_process(session->settings->first_gpu));
    if (running)
        TSVM_TRY(tsvm_session_wait(running));
    session->callers_thread = tsvm_gpu_borrow_thread(session->settings->first_gpu);
    exec->generation++;
    session->outer = running;
    running = session;
    if (session->settings->phase == TSVM_CUDA_READY)
        exec->device = exec->settings->device;
    return NULL;
}

tsvm_status *tsvm_session_begin_call(tsvm_exec *exec, bool is_async) {
    tsvm_session *session = exec->backend_state;
    tsvm_async_retire(session, is_async ? TSVM_MOST_ASYNC_CALLS - 1 : 0);
    TSVM_TRY(tsvm_async_next_error(session));
    session->is_async = is_async;
    session->async.asked += is_async;
    return NULL;
}

/* Whoever has queued nothing does not wait for the calls before it. */
static tsvm_status *wait_for_own_work(tsvm_session *session) {
    bool has_work = session->held_count > 0;
    FOR_QUEUES(queue, session) {
        has_work |= tsvm_queue_has_work(queue);
    }
    return has_work ? tsvm_session_wait(session) : NULL;
}

/* An argument on the host must have its new elements on return, and with no pool memory is freed.
 */
static bool can_put_off(const tsvm_session *session) {
    bool can = session->is_async && !session->bad_index && session->settings->options.pool;
    for (size_t i = 0; i < session->imports.storages.count; i++)
        can &= !session->imports.storages.items[i].is_written;
    FOR_QUEUES(queue, session) {
        can &= !queue->lost_work;
    }
    return can;
}

tsvm_status *tsvm_session_leave(tsvm_exec *exec, tsvm_status *status) {
    tsvm_session *session = exec->backend_state;
    if (!status && can_put_off(session))
        status = tsvm_async_put_off(session);
    session->is_async = false;
    status = tsvm_status_first(status, wait_for_own_work(session));
    /* A bad index came before whatever else went wrong, and may have caused it. */
    status = tsvm_status_first(session->bad_index, status);
    session->bad_index = NULL;
    status = tsvm_status_first(status, tsvm_replicator_write_back(&session->imports));
    tsvm_replicator_clear(&session->imports);
    status = tsvm_status_first(status, wait_for_own_work(session));
    FOR_QUEUES(queue, session) {
        if (!status && queue->lost_work)
            status = tsvm_error(TSVM_ERR_DEVICE, "%s refused some of the call's work",
                                tsvm_device_name(queue->gpu->device));
        queue->lost_work = queue->follows_default_stream = false;
    }
    if (!session->settings->options.pool)
        tsvm_session_trim(exec);
    running = session->outer;
    tsvm_gpu_return_thread(session->settings->first_gpu, session->callers_thread);
    return status;
}

/* Outside a call, waits for those that did not. */
static void settle(tsvm_session *session, bool is_last) {
    if (!session->async.asked)
        return;
    tsvm_thread_state previous = tsvm_gpu_borrow_thread(session->settings->first_gpu);
    tsvm_async_retire(session, 0);
    if (is_last)
        tsvm_async_finish(session);
    tsvm_gpu_return_thread(session->settings->first_gpu, previous);
}

void tsvm_session_trim(tsvm_exec *exec) {
    tsvm_session *session = exec->backend_state;
    if (!session)
        return;
    settle(session, false);
    FOR_QUEUES(queue, session) {
        tsvm_queue_trim(queue);
    }
}

void tsvm_session_finish(tsvm_exec *exec) {
    tsvm_session *session = exec->backend_state;
    if (!session)
        return;
    settle(session, true);
    FOR_QUEUES(queue, session) {
        tsvm_vendors_close(queue);
        tsvm_queue_free(queue);
    }
    tsvm_free(session);
    exec->backend_state = NULL;
}
