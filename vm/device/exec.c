/* An exec's life, its limits, and its temporaries. */
#include "vm/device/exec.h"

#include <time.h>

#include "vm/base/stack.h"
#include "vm/device/workers.h"
#include "vm/value/containers.h"

tsvm_status *tsvm_exec_init(tsvm_exec *exec, const tsvm_settings *settings, int thread_count) {
    *exec = (tsvm_exec){.settings = settings, .thread_count = thread_count};
    return thread_count > 1 ? tsvm_workers_start(thread_count - 1, &exec->workers) : NULL;
}

void tsvm_exec_finish(tsvm_exec *exec) {
    tsvm_assign(&exec->generator, tsvm_none());
    tsvm_exec_release_to(exec, 0);
    if (exec->settings && exec->settings->backend)
        exec->settings->backend->finish(exec);
    tsvm_workers_stop(exec->workers);
    tsvm_free(exec->temporaries.items);
    *exec = (tsvm_exec){0};
}

int64_t tsvm_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool is_interrupted(const tsvm_exec *exec) {
    return exec->interrupts &&
           atomic_load_explicit(exec->interrupts, memory_order_relaxed) != exec->interrupts_seen;
}

bool tsvm_exec_must_stop(const tsvm_exec *exec) {
    return is_interrupted(exec) || (exec->deadline_ns && tsvm_now_ns() > exec->deadline_ns);
}

tsvm_status *tsvm_exec_poll(const tsvm_exec *exec) {
    if (!tsvm_exec_must_stop(exec))
        return NULL;
    if (is_interrupted(exec))
        return tsvm_error(TSVM_ERR_INTERRUPTED, "interrupted");
    return tsvm_error(TSVM_ERR_TIMEOUT, "the time limit of %g s is reached", exec->time_limit);
}

tsvm_status *tsvm_exec_hold(tsvm_exec *exec, tsvm_ref *ref) {
    tsvm_status *status = TSVM_PUSH(&exec->temporaries, ref);
    if (status)
        tsvm_ref_release(ref);
    return status;
}

tsvm_status *tsvm_scratch(tsvm_exec *exec, size_t count, size_t size, void *out) {
    enum { ALIGNMENT = 64 };
    static const tsvm_opaque_class scratch_class = {"scratch", NULL};
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return tsvm_out_of_memory();
    tsvm_opaque *block;
    TSVM_TRY(tsvm_ref_new(TSVM_OPAQUE, sizeof *block + ALIGNMENT + bytes, &block));
    block->class_of = &scratch_class;
    char *aligned = block->payload + -(uintptr_t)block->payload % ALIGNMENT;
    memcpy(out, &aligned, sizeof aligned);
    return tsvm_exec_hold(exec, &block->ref);
}

tsvm_status *tsvm_exec_allocate(tsvm_exec *exec, tsvm_device device, size_t bytes,
                                tsvm_storage **out) {
    if (device.kind == TSVM_CPU)
        return tsvm_storage_new(bytes, out);
    if (!exec->settings->backend)
        return tsvm_error(TSVM_ERR_DEVICE, "the module was opened for the CPU, and can't use %s",
                          tsvm_device_name(device));
    return exec->settings->backend->allocate(exec, device, bytes, out);
}

typedef struct {
    const tsvm_settings *settings;
    tsvm_log_kind kind;
    const char *message;
} log_entry;

static tsvm_status *deliver_log_entry(void *argument) {
    const log_entry *entry = argument;
    entry->settings->log(entry->settings->log_user, entry->kind, entry->message);
    return NULL;
}

void tsvm_log(const tsvm_exec *exec, tsvm_log_kind kind, const char *message) {
    if (!exec->settings->log)
        return;
    /* What the host allocates through our API is not the call's. */
    tsvm_heap *heap = tsvm_heap_enter(NULL);
    tsvm_with_host_stack(deliver_log_entry, &(log_entry){exec->settings, kind, message});
    tsvm_heap_enter(heap);
}
