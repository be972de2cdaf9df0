/* The part of a context that handlers and primitives see. Only its own thread touches it. */
#pragma once

#include "vm/device/backend.h"

/* What the CPU's kernels adapt to. None of it changes which instructions they may use. */
typedef struct {
    int64_t level1_bytes, level2_bytes; /* of a core's data caches, or 0 where they are not known */
    bool has_spare_adders;              /* which stand idle during fused multiply-adds */
} tsvm_processor;

/* What the VM needs of ops/autograd, in a call that has a tape. */
typedef struct {
    /* Stands in for running the handler, or the back end. */
    tsvm_status *(*run)(tsvm_op_call *call);
    /* While recording: `moved` is a copy of `original` on another device. */
    tsvm_status *(*note_move)(tsvm_op_call *call, const tsvm_tensor *original, tsvm_tensor *moved);
} tsvm_autograd;

/* What was decided when the module was opened. All zeros is the portable kernels on the CPU. */
struct tsvm_settings {
    uint32_t isa; /* the processor features that kernels may use, as bits that ops/ defines */
    tsvm_processor processor;
    bool winograd;
    /* Where weights go, and tensors that are made with no device. */
    tsvm_device device;
    /* Devices that the model's source names stand as they are, instead of meaning `device`. */
    bool keep_device_literals;
    /* NULL when everything stays on the CPU. */
    const tsvm_backend *backend;
    /* An opaque value that holds the back end's own settings and its state for the module. */
    tsvm_value backend_settings;
    const tsvm_autograd *autograd;
    /* What tsvm_context_statistic calls each of an exec's `events`; NULL ends the list. */
    const char *const *counter_names;
    tsvm_log_fn *log;
    void *log_user;
};

typedef enum { TSVM_COPIES_ALLOW, TSVM_COPIES_TRACE, TSVM_COPIES_FORBID } tsvm_copy_policy;

enum { TSVM_MAX_COUNTERS = 8 };

struct tsvm_exec {
    const tsvm_settings *settings;
    /* Where tensors go that are made with no device. It is the CPU until a back end sets it. */
    tsvm_device device;
    tsvm_copy_policy copies;      /* for copies between devices */
    struct tsvm_machine *machine; /* the interpreter that runs on it, or NULL */
    void *backend_state;
    /* The operator that the model called, and not one that it runs in turn. A back end sets it. */
    const tsvm_op_call *running;
    /* Checks, as of indices, that a device has yet to make. The call may have failed at one. */
    size_t unconfirmed;
    uint64_t generation;          /* changes whenever a value may have been stored in state */
    struct tsvm_workers *workers; /* NULL with one thread */
    int thread_count;

    /* Released when the running operator returns. */
    TSVM_ARRAY(tsvm_ref *) temporaries;

    /* Until the host or the model gives a seed, random numbers are a function of a seed and a
     * position, so that any device can make them. From then on they come from `generator`, in
     * PyTorch's sequence; it is None until it is needed. */
    uint64_t random_seed, random_position;
    bool is_seeded;
    tsvm_value generator;
    struct tsvm_tape *tape; /* NULL unless the running method may differentiate */
    bool grad_enabled;
    bool recording;                          /* see ops/tensor/record.h */
    int64_t flops;                           /* heavy handlers add to it, for the profile */
    atomic_size_t events[TSVM_MAX_COUNTERS]; /* see counter_names; any thread may read them */

    /* The work is interrupted once *interrupts differs from interrupts_seen. */
    const atomic_uint *interrupts;
    unsigned interrupts_seen;
    double time_limit; /* seconds, or 0 */
    int64_t deadline_ns;
    int64_t unpolled_work; /* see vm/device/pace.h */
};

/* `settings` must outlive the exec. */
tsvm_status *tsvm_exec_init(tsvm_exec *exec, const tsvm_settings *settings, int thread_count);
void tsvm_exec_finish(tsvm_exec *exec);

/* Whether the work must stop. The VM asks between operators; a loop that may run long asks too. */
tsvm_status *tsvm_exec_poll(const tsvm_exec *exec);
/* The same answer with no status, so that a task on any worker may ask. Once true, it stays so. */
bool tsvm_exec_must_stop(const tsvm_exec *exec);
int64_t tsvm_now_ns(void);

static inline void tsvm_exec_tally(tsvm_exec *exec, int counter) {
    atomic_fetch_add_explicit(&exec->events[counter], 1, memory_order_relaxed);
}

static inline tsvm_status *tsvm_exec_confirm(tsvm_exec *exec) {
    return exec->unconfirmed ? exec->settings->backend->confirm(exec) : NULL;
}
/* Comes before an object or a container is changed, which must not happen after a failure. */
static inline tsvm_status *tsvm_exec_prepare_edit(tsvm_exec *exec) {
    exec->generation++;
    return tsvm_exec_confirm(exec);
}

/* Takes a reference, and holds it until the running operator returns. */
tsvm_status *tsvm_exec_hold(tsvm_exec *exec, tsvm_ref *ref);
/* A loop that makes temporaries notes a mark, and releases back to it on each round. */
static inline size_t tsvm_exec_mark(const tsvm_exec *exec) {
    return exec->temporaries.count;
}
static inline void tsvm_exec_release_to(tsvm_exec *exec, size_t mark) {
    while (exec->temporaries.count > mark)
        tsvm_ref_release(exec->temporaries.items[--exec->temporaries.count]);
}

/* Pooled host memory that is held like a temporary: `count` items, not initialised, aligned to 64
 * bytes. `out` is the address of any pointer. */
tsvm_status *tsvm_scratch(tsvm_exec *exec, size_t count, size_t size, void *out);

/* Where a Device argument puts a tensor. One that the model spells out means the module's device,
 * since tracing bakes in wherever the trace ran. With no back end everything is on the CPU. */
static inline tsvm_device tsvm_exec_device(const tsvm_exec *exec, tsvm_device device) {
    if (!exec->settings->backend || !(device.exact || exec->settings->keep_device_literals))
        return exec->device;
    return (tsvm_device){device.kind,
                         (int8_t)(device.index < 0 ? exec->device.index : device.index)};
}

tsvm_status *tsvm_exec_allocate(tsvm_exec *exec, tsvm_device device, size_t bytes,
                                tsvm_storage **out);
void tsvm_log(const tsvm_exec *exec, tsvm_log_kind kind, const char *message);

/* Does items [begin, end). `worker` is below exec->thread_count, and no two that run at once have
 * the same, so it can pick a part of the scratch. A task can't fail, allocate or nest. */
typedef void tsvm_task_fn(const void *job, int64_t begin, int64_t end, int worker);

/* Splits [0, count) into pieces of at least `grain` items, for the caller and the workers. A grain
 * should be some 10 microseconds of work. With one thread there is one piece. */
void tsvm_parallel_for(tsvm_exec *exec, int64_t count, int64_t grain, tsvm_task_fn *task,
                       const void *job);
