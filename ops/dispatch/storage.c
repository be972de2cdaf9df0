/* Makes storages on a GPU, and copies bytes to, from and between them. */
#include "ops/dispatch/storage.h"

#include "ops/dispatch/backend.h"
#include "ops/dispatch/session.h"
#include "vm/runtime/machine.h"

tsvm_gpu_block *tsvm_cuda_block_of(const tsvm_storage *storage) {
    while (tsvm_storage_keeper(storage))
        storage = (const tsvm_storage *)tsvm_storage_keeper(storage);
    return storage->owner;
}

void tsvm_cuda_share(const tsvm_storage *storage) {
    tsvm_cuda_block_of(storage)->is_shared = true;
}

static CUdeviceptr address_of(const tsvm_storage *storage, size_t at) {
    return (CUdeviceptr)storage->data + at;
}

/* On failure the caller still has the block. */
static tsvm_status *storage_over(tsvm_gpu_block *block, size_t bytes, tsvm_release_fn *release,
                                 tsvm_storage **out) {
    TSVM_TRY(tsvm_storage_wrap((void *)block->address, bytes, release, block, out));
    (*out)->device = block->gpu->device;
    (*out)->backend = &tsvm_cuda.backend.memory;
    return NULL;
}

static tsvm_status *storage_over_pooled(tsvm_gpu_block *block, size_t bytes, tsvm_storage **out) {
    tsvm_status *status = storage_over(block, bytes, tsvm_gpu_pool_give_back, out);
    if (status)
        tsvm_gpu_pool_give_back(block);
    return status;
}

tsvm_status *tsvm_cuda_allocate(tsvm_exec *exec, tsvm_device device, size_t bytes,
                                tsvm_storage **out) {
    tsvm_queue *queue;
    TSVM_TRY(tsvm_session_queue(exec->backend_state, device, &queue));
    tsvm_gpu_block *block;
    TSVM_TRY(tsvm_queue_allocate(queue, bytes, &block));
    block->generation = exec->generation;
    return storage_over_pooled(block, bytes, out);
}

typedef struct {
    tsvm_gpu_block block;
    tsvm_release_fn *release;
    void *user;
} hosts_block;

static void release_hosts_block(void *owner) {
    hosts_block *wrapped = owner;
    if (wrapped->release) {
        tsvm_thread_state previous = tsvm_gpu_borrow_thread(wrapped->block.gpu);
        wrapped->release(wrapped->user);
        tsvm_gpu_return_thread(wrapped->block.gpu, previous);
    }
    tsvm_gpu_block_set_writer(&wrapped->block, NULL);
    tsvm_ref_release(wrapped->block.gpu->ref);
    tsvm_free(wrapped);
}

static tsvm_status *expect_on(const tsvm_gpu *gpu, CUdeviceptr address) {
    int ordinal;
    TSVM_TRY(tsvm_gpu_bind(gpu));
    CUresult result =
        gpu->driver.cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
    if (result == CUDA_ERROR_INVALID_VALUE)
        return tsvm_error(TSVM_ERR_DEVICE, "expected memory on %s, got an address on no GPU",
                          tsvm_device_name(gpu->device));
    TSVM_TRY(tsvm_driver_check(&gpu->driver, "cuPointerGetAttribute", result));
    if (ordinal != gpu->device.index)
        return tsvm_error(TSVM_ERR_DEVICE, "expected memory on %s, got memory on cuda:%d",
                          tsvm_device_name(gpu->device), ordinal);
    return NULL;
}

tsvm_status *tsvm_cuda_wrap(tsvm_exec *exec, tsvm_device device, void *data, size_t bytes,
                            tsvm_release_fn *release, void *user, tsvm_storage **out) {
    tsvm_gpu *gpu;
    TSVM_TRY(tsvm_cuda_gpu(tsvm_cuda_settings_of(exec->settings), device, &gpu));
    if (bytes > 0) {
        TSVM_TRY(expect_on(gpu, (CUdeviceptr)data));
        TSVM_TRY(expect_on(gpu, (CUdeviceptr)data + bytes - 1));
    }
    hosts_block *wrapped;
    TSVM_TRY(tsvm_alloc(sizeof *wrapped, &wrapped));
    *wrapped =
        (hosts_block){{gpu, NULL, (CUdeviceptr)data, bytes, .is_shared = true}, release, user};
    tsvm_status *status = storage_over(&wrapped->block, bytes, release_hosts_block, out);
    if (status)
        tsvm_free(wrapped);
    else
        tsvm_ref_retain(gpu->ref);
    return status;
}

/* Traces or forbids a copy between devices, as the context's options say. */
static tsvm_status *report(const tsvm_exec *exec, tsvm_copy_reason reason, tsvm_device to,
                           tsvm_device from, size_t bytes) {
    static const char *const purposes[] = {
        [TSVM_FOR_MODEL] = "",
        [TSVM_FOR_FALLBACK] = " for an operator that runs on the host",
        [TSVM_FOR_ARGUMENT] = " for an argument",
        [TSVM_FOR_BOUNDARY] = " at the boundary of a placed submodule",
    };
    if (exec->copies == TSVM_COPIES_ALLOW || reason == TSVM_FOR_HOST || tsvm_same_device(to, from))
        return NULL;
    bool forbidding = exec->copies == TSVM_COPIES_FORBID;
    if (forbidding && reason != TSVM_FOR_MODEL && reason != TSVM_FOR_FALLBACK)
        return NULL;
    tsvm_status *status = tsvm_error(TSVM_ERR_DEVICE, "%scopy of %zu bytes from %s to %s%s%s",
                                     forbidding ? "the option copies=forbid stops a " : "", bytes,
                                     tsvm_device_name(from), tsvm_device_name(to), purposes[reason],
                                     to.kind == TSVM_CPU ? ", which forces a synchronisation" : "");
    if (forbidding)
        return status;
    tsvm_backtrace origin = tsvm_exec_backtrace(exec);
    status = tsvm_backtrace_note(exec, &origin, status);
    tsvm_log(exec, TSVM_LOG_TRACE, tsvm_status_message(status));
    tsvm_status_free(status);
    return NULL;
}

/* The target's stream makes the copy. The source's waits for it, as it may reuse the memory next.
 */
static tsvm_status *copy_across(tsvm_queue *to, CUdeviceptr target, tsvm_queue *from,
                                CUdeviceptr source, size_t bytes) {
    TSVM_TRY(tsvm_queue_follow(to, from));
    TSVM_TRY(TSVM_CU(to->driver, cuMemcpyPeerAsync, target, to->gpu->context, source,
                     from->gpu->context, bytes, to->stream));
    tsvm_status *status = tsvm_queue_follow(from, to);
    if (status)
        tsvm_status_free(tsvm_queue_wait(to));
    return status;
}

static tsvm_status *enqueue_copy(tsvm_session *session, tsvm_storage *target, size_t target_at,
                                 const tsvm_storage *source, size_t source_at, size_t bytes) {
    tsvm_queue *to = NULL, *from = NULL;
    if (target->backend)
        TSVM_TRY(tsvm_session_queue(session, target->device, &to));
    if (source->backend)
        TSVM_TRY(tsvm_session_queue(session, source->device, &from));
    CUdeviceptr target_address = address_of(target, target_at);
    CUdeviceptr source_address = address_of(source, source_at);
    if (!from)
        return tsvm_queue_upload(to, target_address, (const char *)source->data + source_at, bytes);
    if (to && to != from)
        return copy_across(to, target_address, from, source_address, bytes);
    TSVM_TRY(tsvm_queue_begin(from));
    if (to)
        return TSVM_CU(from->driver, cuMemcpyDtoDAsync, target_address, source_address, bytes,
                       from->stream);
    TSVM_TRY(TSVM_CU(from->driver, cuMemcpyDtoHAsync, (char *)target->data + target_at,
                     source_address, bytes, from->stream));
    return tsvm_session_wait(session);
}

tsvm_status *tsvm_cuda_copy_bytes(tsvm_exec *exec, tsvm_copy_reason reason, tsvm_storage *target,
                                  size_t target_at, const tsvm_storage *source, size_t source_at,
                                  size_t bytes) {
    if (bytes == 0)
        return NULL;
    tsvm_session *session = exec->backend_state;
    TSVM_TRY(report(exec, reason, target->device, source->device, bytes));
    if (session->writes_state)
        TSVM_TRY(tsvm_exec_confirm(exec));
    TSVM_TRY(tsvm_session_admit(session, source));
    TSVM_TRY(tsvm_session_admit(session, target));
    TSVM_TRY(enqueue_copy(session, target, target_at, source, source_at, bytes));
    if (!target->backend)
        return NULL;
    TSVM_TRY(tsvm_session_keep(session, source, false));
    return tsvm_session_keep(session, target, true);
}

tsvm_status *tsvm_cuda_transfer(tsvm_exec *exec, tsvm_storage *target, size_t target_at,
                                const tsvm_storage *source, size_t source_at, size_t bytes) {
    return tsvm_cuda_copy_bytes(exec, TSVM_FOR_MODEL, target, target_at, source, source_at, bytes);
}

/* Waits for the stream even after `status` has failed, since part of the work may be queued. */
static tsvm_status *finish_service(const tsvm_gpu *gpu, tsvm_thread_state previous,
                                   tsvm_status *status) {
    CUresult result = gpu->driver.cuStreamSynchronize(gpu->service_stream);
    tsvm_gpu_return_thread(gpu, previous);
    return status ? status : tsvm_driver_check(&gpu->driver, "cuStreamSynchronize", result);
}

/* These two may come within a call, whose work on `source` must then finish first. */
static tsvm_status *wait_for_running_call(void) {
    return tsvm_running_session() ? tsvm_session_wait(tsvm_running_session()) : NULL;
}

/* On the host, since whatever holds up the service stream holds up the default stream too. */
static tsvm_status *wait_for_writers(const tsvm_storage *storage) {
    const tsvm_gpu_block *block = tsvm_cuda_block_of(storage);
    TSVM_TRY(tsvm_gpu_pool_wait_for_fence(block->pool));
    return tsvm_gpu_pool_wait_for_fence(block->writer);
}

tsvm_status *tsvm_cuda_download(const tsvm_storage *source, size_t at, size_t bytes, void *target) {
    if (bytes == 0)
        return NULL;
    TSVM_TRY(wait_for_running_call());
    const tsvm_gpu *gpu = tsvm_cuda_block_of(source)->gpu;
    TSVM_TRY(tsvm_gpu_check_process(gpu));
    tsvm_thread_state previous = tsvm_gpu_borrow_thread(gpu);
    tsvm_status *status = wait_for_writers(source);
    if (!status)
        status = TSVM_CU(&gpu->driver, cuMemcpyDtoHAsync, target, address_of(source, at), bytes,
                         gpu->service_stream);
    return finish_service(gpu, previous, status);
}

static tsvm_status *fill_duplicate(const tsvm_gpu *gpu, const tsvm_storage *copy,
                                   const tsvm_storage *source) {
    size_t kept = source->bytes < copy->bytes ? source->bytes : copy->bytes;
    TSVM_TRY(wait_for_writers(source));
    if (kept > 0)
        TSVM_TRY(TSVM_CU(&gpu->driver, cuMemcpyDtoDAsync, address_of(copy, 0),
                         address_of(source, 0), kept, gpu->service_stream));
    if (kept < copy->bytes)
        TSVM_TRY(TSVM_CU(&gpu->driver, cuMemsetD8Async, address_of(copy, kept), 0,
                         copy->bytes - kept, gpu->service_stream));
    return NULL;
}

/* From the running call's pool, or else from one that is closed at once. */
static tsvm_status *allocate_anywhere(tsvm_gpu *gpu, size_t bytes, tsvm_storage **out) {
    if (tsvm_running_session())
        return tsvm_cuda_allocate(tsvm_running_session()->exec, gpu->device, bytes, out);
    tsvm_gpu_pool *pool;
    TSVM_TRY(tsvm_gpu_pool_new(gpu, false, 0, &pool));
    tsvm_gpu_block *block;
    tsvm_status *status = tsvm_gpu_pool_take(pool, bytes, &block);
    tsvm_gpu_pool_close(pool);
    return status ? status : storage_over_pooled(block, bytes, out);
}

tsvm_status *tsvm_cuda_duplicate(const tsvm_storage *source, size_t bytes, tsvm_storage **out) {
    TSVM_TRY(wait_for_running_call());
    tsvm_gpu *gpu = tsvm_cuda_block_of(source)->gpu;
    TSVM_TRY(tsvm_gpu_check_process(gpu));
    tsvm_thread_state previous = tsvm_gpu_borrow_thread(gpu);
    tsvm_storage *copy = NULL;
    tsvm_status *status = allocate_anywhere(gpu, bytes, &copy);
    status = finish_service(gpu, previous, status ? status : fill_duplicate(gpu, copy, source));
    if (!status)
        *out = copy;
    else if (copy)
        tsvm_ref_release(&copy->ref);
    return status;
}
