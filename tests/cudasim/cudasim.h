/* What tests can ask of the simulated CUDA driver, beside the calls of cuda.h.
 *
 * A hazard is anything that a real driver would refuse, or that would work on a GPU only by luck.
 * Each is printed on standard error, and appended to the file that CUDASIM_LOG names.
 *
 * These are read at the first cuInit:
 *
 *     CUDASIM_DEVICES          2 by default
 *     CUDASIM_MULTIPROCESSORS  2 by default, so that small tensors take several rounds of a grid
 *     CUDASIM_CAPABILITY       90 by default, for compute capability 9.0
 *     CUDASIM_DRY_RUN          launches are described and not run; "print" also prints each
 *
 * In a dry run new memory is zeros and costs the host nothing, and copies of more than
 * CUDASIM_MANY_BYTES move nothing, so networks can have their real shapes. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t calls, hazards;
    /* A library's product is one launch. What is captured, or is in a graph, is none. */
    int64_t launches, allocations, frees;
    int64_t graph_launches, graph_instantiations, graph_updates;
    int64_t uploads, downloads, device_copies, peer_copies;
    int64_t uploaded_bytes, peer_bytes;
    int64_t stream_synchronisations, device_synchronisations, event_synchronisations, event_waits;
    int64_t streams_launched_on;
    /* Memory, streams, events, modules and retained contexts that have not been given back. */
    int64_t live_objects;
    int64_t live_bytes;
    int64_t library_handles, captures;
} cudasim_counters;

/* These are NULL in a test that runs on a real driver. */
#define CUDASIM_CONTROL __attribute__((weak))

CUDASIM_CONTROL cudasim_counters cudasim_count(void);
/* How often a kernel has run, by any way of launching it. `name` may be the start of several. */
CUDASIM_CONTROL int64_t cudasim_count_runs(const char *name);
/* The text of the first hazard, or "". */
CUDASIM_CONTROL const char *cudasim_first_hazard(void);
/* Stops the printing, for a test that plants a fault. */
CUDASIM_CONTROL void cudasim_expect_hazards(void);

/* Makes the `nth` call from now fail, counting from 1; 0 cancels. A call that binds, waits or gives
 * something back still has its effect, since on a real driver only a dead context fails it. */
CUDASIM_CONTROL void cudasim_fail_call(int64_t nth);
/* Whether that call has yet to come. */
CUDASIM_CONTROL bool cudasim_failure_pending(void);
/* The bytes of each device. */
CUDASIM_CONTROL void cudasim_set_capacity(size_t bytes);

enum { CUDASIM_FEW_BLOCKS = 64, CUDASIM_MANY_BYTES = 1000000 };

typedef struct {
    char name[64];
    int64_t blocks, threads; /* 0 for the call of a library */
    /* At most: it is the size of the allocations that the parameters point into. Where that is over
     * CUDASIM_MANY_BYTES on under CUDASIM_FEW_BLOCKS, the kernel is interpreted with its writes
     * discarded, and this counts the distinct bytes that it did read. */
    int64_t bytes_read;
} cudasim_launch;

/* The launches of a dry run that have been waited for since the last call. They last until the
 * next. */
CUDASIM_CONTROL const cudasim_launch *cudasim_take_launches(size_t *count);

/* Decodes each kernel of a module, and not only those that have been asked for. */
CUDASIM_CONTROL CUresult cudasim_decode_all(CUmodule module);

static inline bool on_simulator(void) {
    return cudasim_count != NULL;
}

static inline const char *first_hazard(void) {
    return on_simulator() ? cudasim_first_hazard() : "";
}

static inline int count_gpus(void) {
    int count;
    return cuInit(0) || cuDeviceGetCount(&count) ? 0 : count;
}

/* At the start of a Criterion test. */
#define NEEDS(condition)                                                                           \
    do {                                                                                           \
        if (!(condition))                                                                          \
            cr_skip_test("it needs %s", #condition);                                               \
    } while (0)
