/* The start and the end of a call: binding, waiting, and errors that the GPU reports late. */
#include "ops/dispatch/session.h"

#include "ops/compute/cuda/vendors/vendor.h"
#include "ops/dispatch/storage.h"

static _Thread_local tsvm_session *running;

#define FOR_QUEUES(queue, session)                                                                 \
    for (tsvm_queue **at_ = (session)->queues, *(queue);                                           \
         at_ < (session)->queues + TSVM_MAX_DEVICES; at_++)                                        \
        if (((queue) = *at_))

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
    }
    *out = *queue;
    return NULL;
}

tsvm_status *tsvm_session_add_check(tsvm_queue *queue, tsvm_fault_fn *fault,
                                    const tsvm_index_range *range, tsvm_check_slot *out) {
    tsvm_session *session = queue->exec->backend_state;
    if (queue->checks.count == TSVM_MAX_CHECKS)
        TSVM_TRY(tsvm_session_wait(session));
    if (!queue->bad_index_is_clear) {
        TSVM_TRY(tsvm_queue_preset(queue, queue->bad_index, 0xFF, sizeof(tsvm_bad_index_words)));
        queue->bad_index_is_clear = true;
    }
    *out = (tsvm_check_slot){(tsvm_bad_index_words *)queue->bad_index, queue->checks.count};
    TSVM_TRY(TSVM_RESERVE(&queue->checks, queue->checks.count + 1));
    tsvm_index_check *check = &queue->checks.items[queue->checks.count++];
    *check = (tsvm_index_check){
        fault, *range, tsvm_exec_backtrace(queue->exec), {0}, session->check_serial++};
    const tsvm_op_call *call = session->outermost;
    for (uint32_t i = 0; call && i < call->arg_count; i++) {
        tsvm_text_add(&check->arguments, ", ", i ? 2 : 0);
        tsvm_text_add_brief(&check->arguments, call->args[i]);
    }
    return tsvm_text_check(&check->arguments);
}

/* Word for word what the interpreter makes of the CPU's error. */
static tsvm_status *describe(const tsvm_exec *exec, const tsvm_index_check *check, int64_t position,
                             int64_t value) {
    tsvm_backtrace origin = check->origin;
    tsvm_status *status = check->fault(&check->range, position, value);
    if (origin.op)
        status = tsvm_status_note(status, "in %s(%s)", origin.op->schema.name,
                                  tsvm_text_string(&check->arguments));
    origin.op = NULL;
    return tsvm_backtrace_note(exec, &origin, status);
}

static tsvm_status *either(tsvm_status *first, tsvm_status *second) {
    if (!first)
        return second;
    tsvm_status_free(second);
    return first;
}

static tsvm_status *fetch_bad_index(tsvm_queue *queue) {
    TSVM_TRY(tsvm_queue_begin(queue));
    return TSVM_CU(queue->driver, cuMemcpyDtoHAsync, &queue->pinned->bad_index, queue->bad_index,
                   sizeof(tsvm_bad_index_words), queue->stream);
}

/* Keeps the earliest over all the queues, which is the one that the CPU would have stopped at. */
static void read_bad_indices(tsvm_session *session) {
    uint64_t earliest = session->bad_index ? 0 : UINT64_MAX;
    FOR_QUEUES(queue, session) {
        size_t number;
        int64_t position, value;
        if (!queue->checks.count ||
            !tsvm_bad_index_decode(&queue->pinned->bad_index, &number, &position, &value))
            continue;
        queue->bad_index_is_clear = false;
        const tsvm_index_check *check = &queue->checks.items[number];
        if (check->serial >= earliest)
            continue;
        earliest = check->serial;
        tsvm_status_free(session->bad_index);
        session->bad_index = describe(session->exec, check, position, value);
    }
}

tsvm_status *tsvm_session_wait(tsvm_session *session) {
    tsvm_status *status = NULL;
    FOR_QUEUES(queue, session) {
        status = either(status, tsvm_queue_flush(queue));
        if (queue->checks.count)
            status = either(status, fetch_bad_index(queue));
    }
    FOR_QUEUES(queue, session) {
        status = either(status, tsvm_queue_wait(queue));
    }
    if (!status)
        read_bad_indices(session);
    FOR_QUEUES(queue, session) {
        while (queue->checks.count > 0)
            tsvm_text_free(&queue->checks.items[--queue->checks.count].arguments);
        queue->bad_index_is_clear &= !status;
    }
    while (session->guest_count > 0)
        tsvm_ref_release(&session->guests[--session->guest_count]->ref);
    return session->bad_index ? either(tsvm_status_copy(session->bad_index), status) : status;
}

tsvm_status *tsvm_session_admit(tsvm_session *session, const tsvm_storage *storage) {
    if (!storage->backend || !tsvm_cuda_block_of(storage)->is_shared)
        return NULL;
    tsvm_queue *queue;
    TSVM_TRY(tsvm_session_queue(session, storage->device, &queue));
    return queue->follows_default_stream ? NULL : tsvm_queue_follow_default_stream(queue);
}

tsvm_status *tsvm_session_keep(tsvm_session *session, const tsvm_storage *storage) {
    if (!storage->backend || storage->ref.sealed)
        return NULL;
    const tsvm_queue *queue = session->queues[storage->device.index];
    if (queue && tsvm_cuda_block_of(storage)->pool == queue->pool)
        return NULL;
    for (int i = session->guest_count; i-- > 0;)
        if (session->guests[i] == storage)
            return NULL;
    /* Once the work is done, nothing needs holding. */
    if (session->guest_count == TSVM_MAX_GUESTS)
        return tsvm_session_wait(session);
    tsvm_storage *guest = session->guests[session->guest_count++] = (tsvm_storage *)storage;
    tsvm_ref_retain(&guest->ref);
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
    session->outer = running;
    running = session;
    if (session->settings->phase == TSVM_CUDA_READY)
        exec->device = exec->settings->device;
    return NULL;
}

tsvm_status *tsvm_session_leave(tsvm_exec *exec, tsvm_status *status) {
    tsvm_session *session = exec->backend_state;
    status = either(status, tsvm_session_wait(session));
    if (!session->bad_index)
        status = either(status, tsvm_mirror_write_back(&session->imports));
    tsvm_mirror_clear(&session->imports);
    status = either(status, tsvm_session_wait(session));
    /* A bad index came before whatever else went wrong, and may have caused it. */
    status = either(session->bad_index, status);
    session->bad_index = NULL;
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

void tsvm_session_trim(tsvm_exec *exec) {
    tsvm_session *session = exec->backend_state;
    if (!session)
        return;
    FOR_QUEUES(queue, session) {
        tsvm_queue_trim(queue);
    }
}

void tsvm_session_finish(tsvm_exec *exec) {
    tsvm_session *session = exec->backend_state;
    if (!session)
        return;
    FOR_QUEUES(queue, session) {
        tsvm_vendors_close(queue);
        tsvm_queue_free(queue);
    }
    tsvm_free(session);
    exec->backend_state = NULL;
}
