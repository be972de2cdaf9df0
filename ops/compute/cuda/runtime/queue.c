/* A context's stream on one GPU. */
#include "ops/compute/cuda/runtime/queue.h"

/* Bounds the launch list's memory, and how long the GPU idles while the interpreter fills it. */
enum { MOST_COMMANDS = 2048 };

/* The driver may leave anything in a handle that it failed to make, so each goes through a local.
 */
static tsvm_status *start(tsvm_queue *queue) {
    CUstream stream;
    CUevent event;
    void *pinned;
    CUdeviceptr words;
    TSVM_TRY(tsvm_gpu_bind(queue->gpu));
    TSVM_TRY(TSVM_CU(queue->driver, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
    queue->stream = queue->own_stream = stream;
    TSVM_TRY(TSVM_CU(queue->driver, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING));
    queue->event = event;
    TSVM_TRY(TSVM_CU(queue->driver, cuMemHostAlloc, &pinned, sizeof(tsvm_pinned), 0));
    queue->pinned = pinned;
    TSVM_TRY(TSVM_CU(queue->driver, cuMemAlloc, &words, sizeof(tsvm_bad_index_words)));
    queue->bad_index = words;
    return tsvm_gpu_pool_new(queue->gpu, queue->options.pool, queue->options.memory_limit,
                             &queue->pool);
}

tsvm_status *tsvm_queue_new(tsvm_exec *exec, tsvm_gpu *gpu, tsvm_cuda_options options,
                            tsvm_queue **out) {
    tsvm_queue *queue;
    TSVM_TRY(tsvm_alloc(sizeof *queue, &queue));
    *queue = (tsvm_queue){exec, gpu, &gpu->driver, options};
    tsvm_ref_retain(gpu->ref);
    tsvm_status *status = start(queue);
    if (status)
        tsvm_queue_free(queue);
    else
        *out = queue;
    return status;
}

void tsvm_queue_free(tsvm_queue *queue) {
    tsvm_thread_state previous = tsvm_gpu_borrow_thread(queue->gpu);
    tsvm_graphs_clear(queue);
    if (queue->tickets)
        queue->driver->cuMemFree(queue->tickets);
    if (queue->pool)
        tsvm_gpu_pool_close(queue->pool);
    if (queue->bad_index)
        queue->driver->cuMemFree(queue->bad_index);
    if (queue->pinned)
        queue->driver->cuMemFreeHost(queue->pinned);
    if (queue->event)
        queue->driver->cuEventDestroy(queue->event);
    for (int slot = 0; slot < TSVM_MOST_ASYNC_CALLS; slot++) {
        if (queue->call_ends[slot].event)
            queue->driver->cuEventDestroy(queue->call_ends[slot].event);
        tsvm_free(queue->call_ends[slot].checks.items);
    }
    if (queue->own_stream)
        queue->driver->cuStreamDestroy(queue->own_stream);
    tsvm_gpu_return_thread(queue->gpu, previous);
    tsvm_ref_release(queue->gpu->ref);
    tsvm_map_free(&queue->kernels);
    tsvm_launch_list_free(&queue->launches);
    tsvm_free(queue->checks.items);
    tsvm_free(queue);
}

/* A graph holds the addresses of the pool's blocks, so they go together. */
void tsvm_queue_trim(tsvm_queue *queue) {
    tsvm_thread_state previous = tsvm_gpu_borrow_thread(queue->gpu);
    tsvm_graphs_clear(queue);
    tsvm_gpu_pool_trim(queue->pool);
    tsvm_gpu_return_thread(queue->gpu, previous);
}

static tsvm_status *take_block(tsvm_queue *queue, size_t bytes, tsvm_gpu_block **out) {
    tsvm_status *status = tsvm_gpu_pool_take(queue->pool, bytes, out);
    if (tsvm_status_code(status) != TSVM_ERR_MEMORY || !tsvm_gpu_pool_keeps_any(queue->pool))
        return status;
    tsvm_status_free(status);
    TSVM_TRY(tsvm_queue_wait(queue));
    tsvm_queue_trim(queue);
    return tsvm_gpu_pool_take(queue->pool, bytes, out);
}

tsvm_status *tsvm_queue_allocate(tsvm_queue *queue, size_t bytes, tsvm_gpu_block **out) {
    TSVM_TRY(take_block(queue, bytes, out));
    tsvm_gpu_block *block = *out;
    if (!block->is_shared)
        return NULL;
    tsvm_status *status = tsvm_queue_follow_default_stream(queue);
    block->is_shared = status != NULL;
    if (status)
        tsvm_gpu_pool_give_back(block);
    return status;
}

/* A call may wait for its stream, which would spoil the capture, and none of its work would run. */
static tsvm_status *expect_no_capture(const tsvm_queue *queue) {
    CUstreamCaptureStatus state;
    CUresult result = queue->driver->cuStreamIsCapturing(queue->stream, &state);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
        (result == CUDA_SUCCESS && state != CU_STREAM_CAPTURE_STATUS_NONE))
        return tsvm_error(TSVM_ERR_DEVICE,
                          "the host's capture covers the context's stream on %s, and a call can't "
                          "be captured; give the context another stream",
                          tsvm_device_name(queue->gpu->device));
    return tsvm_driver_check(queue->driver, "cuStreamIsCapturing", result);
}

static tsvm_status *use_stream(tsvm_queue *queue) {
    TSVM_TRY(tsvm_gpu_bind(queue->gpu));
    if (!queue->busy && queue->stream != queue->own_stream)
        TSVM_TRY(expect_no_capture(queue));
    /* The host may have changed the stream since the calls that are still running. */
    if (!queue->busy)
        TSVM_TRY(tsvm_gpu_pool_follow_fence(queue->pool, queue->stream));
    queue->busy = true;
    return NULL;
}

tsvm_status *tsvm_queue_submit(tsvm_queue *queue, const tsvm_command *command, const void *job) {
    if (!queue->options.graphs) {
        TSVM_TRY(use_stream(queue));
        tsvm_exec_tally(queue->exec, TSVM_GPU_LAUNCHES);
        return tsvm_command_issue(queue, command, job, queue->stream);
    }
    TSVM_TRY(tsvm_launch_list_add(&queue->launches, command, job));
    return queue->launches.commands.count < MOST_COMMANDS ? NULL : tsvm_queue_flush(queue);
}

tsvm_status *tsvm_queue_flush(tsvm_queue *queue) {
    if (!queue->launches.commands.count)
        return NULL;
    tsvm_status *status = use_stream(queue);
    if (!status)
        status = tsvm_graphs_play(queue);
    tsvm_launch_list_clear(&queue->launches);
    queue->lost_work |= status != NULL;
    return status;
}

tsvm_status *tsvm_queue_begin(tsvm_queue *queue) {
    TSVM_TRY(tsvm_queue_flush(queue));
    return use_stream(queue);
}

tsvm_status *tsvm_queue_preset(tsvm_queue *queue, CUdeviceptr target, uint8_t byte, size_t count) {
    TSVM_TRY(use_stream(queue));
    return TSVM_CU(queue->driver, cuMemsetD8Async, target, byte, count, queue->stream);
}

tsvm_status *tsvm_queue_wait(tsvm_queue *queue) {
    tsvm_status *status = tsvm_queue_flush(queue);
    queue->staged_bytes = 0;
    if (!queue->busy)
        return tsvm_status_first(status, tsvm_gpu_pool_wait_for_fence(queue->pool));
    /* Callers free memory after this, whatever its outcome, so nothing may skip the wait. */
    queue->driver->cuCtxSetCurrent(queue->gpu->context);
    queue->busy = false;
    CUresult result = queue->driver->cuStreamSynchronize(queue->stream);
    return status ? status : tsvm_driver_check(queue->driver, "cuStreamSynchronize", result);
}

tsvm_status *tsvm_queue_follow(tsvm_queue *queue, tsvm_queue *other) {
    TSVM_TRY(tsvm_queue_begin(other));
    TSVM_TRY(TSVM_CU(other->driver, cuEventRecord, other->event, other->stream));
    TSVM_TRY(tsvm_queue_begin(queue));
    return TSVM_CU(queue->driver, cuStreamWaitEvent, queue->stream, other->event, 0);
}

/* Launches that are held back may wait too, so it needs no flush. */
tsvm_status *tsvm_queue_follow_default_stream(tsvm_queue *queue) {
    TSVM_TRY(use_stream(queue));
    TSVM_TRY(TSVM_CU(queue->driver, cuEventRecord, queue->event, queue->gpu->service_stream));
    TSVM_TRY(TSVM_CU(queue->driver, cuStreamWaitEvent, queue->stream, queue->event, 0));
    queue->follows_default_stream = true;
    return NULL;
}

tsvm_status *tsvm_queue_follow_writers(tsvm_queue *queue, const tsvm_gpu_block *block) {
    if (!tsvm_gpu_block_is_fenced(block, queue->pool))
        return NULL;
    TSVM_TRY(use_stream(queue));
    return tsvm_gpu_block_follow_fences(block, queue->stream);
}

/* The host's memory may be pinned, and then the driver would read it only when the copy runs. */
tsvm_status *tsvm_queue_upload(tsvm_queue *queue, CUdeviceptr target, const void *source,
                               size_t bytes) {
    const size_t capacity = sizeof queue->pinned->staging;
    bool staged = bytes <= capacity;
    if (staged) {
        if (bytes > capacity - queue->staged_bytes)
            TSVM_TRY(tsvm_queue_wait(queue));
        source = memcpy(queue->pinned->staging + queue->staged_bytes, source, bytes);
        queue->staged_bytes += tsvm_round_up((int64_t)bytes, 64);
    }
    TSVM_TRY(tsvm_queue_begin(queue));
    TSVM_TRY(TSVM_CU(queue->driver, cuMemcpyHtoDAsync, target, source, bytes, queue->stream));
    return staged ? NULL : tsvm_queue_wait(queue);
}
