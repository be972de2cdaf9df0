/* The state of the simulated driver. One lock covers it all, and the running of kernels too. */
#pragma once

#include "tests/cudasim/cudasim.h"
#include "tests/cudasim/ptx/ptx.h"

enum { SIM_MAX_DEVICES = 8, SIM_MAX_STREAMS = 128 };

/* A vector clock: for each stream, how many of its works are known to come first. */
typedef struct {
    uint32_t ticks[SIM_MAX_STREAMS];
} sim_clock;

/* A device's primary context. There are no others. */
struct CUctx_st {
    int ordinal, retains;
    size_t allocated_bytes;
    CUstream default_stream;
};

/* Something queued on a stream. Each kind is a struct from malloc that starts with this. */
typedef struct sim_work sim_work;
struct sim_work {
    void (*run)(sim_work *work);
    size_t bytes;
    int *holds; /* may be NULL; it counts the works and the graph nodes that need a module */
    sim_work *next;
    CUcontext context;
    int stream; /* its place in a clock */
    sim_clock clock;
};

typedef struct {
    cudasim_counters counters;
    struct CUctx_st contexts[SIM_MAX_DEVICES];
    int device_count; /* 0 before cuInit */
    int multiprocessors, capability;
    bool is_dry_run;
    size_t capacity;
    CUresult sticky_error;
    bool is_forked; /* since cuInit */
} sim_state;

extern sim_state sim;

/* Reports a hazard and returns `result`. */
PRINTF(2) CUresult sim_refuse(CUresult result, const char *format, ...);
/* The same, and every later call fails with `result`. */
PRINTF(2) void sim_poison(CUresult result, const char *format, ...);

typedef enum {
    SIM_NEEDS_CONTEXT = 1,
    SIM_ALWAYS_ACTS = 2, /* see cudasim_fail_call */
    SIM_ALLOCATES = 4,
    SIM_BEFORE_INIT = 8,
    SIM_UNSAFE_IN_CAPTURE = 16,
    SIM_NOT_COUNTED = 32, /* it is no call of the driver's */
} sim_call_flags;

/* Between them they take the lock, count the call, and apply the rules that all calls share. */
CUresult sim_begin(const char *name, sim_call_flags flags);
CUresult sim_end(CUresult result);
/* Whether cudasim_fail_call has picked the running call. */
bool sim_call_will_fail(void);

/* The body of an entry point: `action` is evaluated only where the call may go ahead. */
#define SIM_CALL(flags, action)                                                                    \
    CUresult refusal = sim_begin(__func__, flags);                                                 \
    return sim_end(refusal ? refusal : (action))

#define SIM_TRY(expression)                                                                        \
    do {                                                                                           \
        CUresult tried = (expression);                                                             \
        if (tried)                                                                                 \
            return tried;                                                                          \
    } while (0)

/* The calling thread's. */
CUcontext sim_current_context(void);

/* Checks that a stream is live and of the current context. NULL becomes the default stream. */
CUresult sim_check_stream(CUstream *stream);
/* Takes `work`, and runs it only once something waits for it. A capture diverts it to its graph. */
CUresult sim_enqueue(CUstream stream, sim_work *work);
/* The same for a kernel, which is counted unless it is captured. */
CUresult sim_enqueue_launch(CUstream stream, sim_work *work);
void sim_free_work(sim_work *work);
/* Runs all that is queued, which the host then knows to have happened. */
void sim_finish(CUstream stream);

/* The work of a launch, after the checks on it. */
CUresult sim_kernel_work(const CUDA_KERNEL_NODE_PARAMS *kernel, sim_work **out);
bool sim_is_kernel_work(const sim_work *work);
/* What a dry run does in place of a kernel. */
void sim_describe_launch(sim_work *work, const ptx_program *program, ptx_launch launch);

/* A blocking stream of the current context that is in capture, or NULL. */
CUstream sim_blocking_stream_in_capture(void);
bool sim_is_capturing(CUstream stream);
CUresult sim_capture(CUstream stream, sim_work *work);
/* Each refuses where a capture forbids it, and spoils that capture. */
CUresult sim_check_unsafe_call(void);
CUresult sim_check_not_captured(CUstream stream, const char *what);

/* NULL, after poisoning the driver, where the running work may not touch those bytes. */
void *sim_reach(const sim_work *work, CUcontext owner, CUdeviceptr address, size_t bytes,
                bool write);
/* False where the address is in no live allocation. */
bool sim_region_around(uint64_t address, ptx_region *out);
/* A ptx_find_fn whose `user` is the running sim_work. */
const char *sim_find_memory(void *user, uint64_t address, bool write, ptx_region *out);
