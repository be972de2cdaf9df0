/* What the devices count, with tsvm_exec_tally, for tsvm_context_statistic. */
#pragma once

#include "vm/device/exec.h"

typedef enum {
    TSVM_GPU_LAUNCHES,
    TSVM_GPU_GRAPH_LAUNCHES,
    TSVM_CUBLAS_CALLS,
    TSVM_CUDNN_CALLS,
    TSVM_EVENT_KINDS,
} tsvm_event_kind;
_Static_assert((int)TSVM_EVENT_KINDS <= TSVM_MAX_COUNTERS, "an exec holds every counter");

/* Ends with NULL. Every build has them all, so that a host may ask whatever the device. */
static const char *const tsvm_counter_names[TSVM_EVENT_KINDS + 1] = {
    [TSVM_GPU_LAUNCHES] = "gpu_launches",
    [TSVM_GPU_GRAPH_LAUNCHES] = "gpu_graph_launches",
    [TSVM_CUBLAS_CALLS] = "cublas_calls",
    [TSVM_CUDNN_CALLS] = "cudnn_calls",
};
