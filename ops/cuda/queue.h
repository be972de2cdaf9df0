/* What one context has on one GPU: a stream, with the memory and the checks that go with it. */
#pragma once

#include "ops/cuda/kernels/bad_index.h"
#include "ops/cuda/pool.h"
#include "ops/primitives/indexing.h"
#include "vm/runtime/machine.h"

/* Makes the error for what a kernel has reported. */
typedef tsvm_status *tsvm_fault_fn(const tsvm_index_range *range, int64_t position, int64_t value);

/* A check of indices, or of divisors, whose outcome has not been read yet. */
typedef struct {
    tsvm_fault_fn *fault;
    tsvm_index_range range;
    tsvm_origin origin;
    tsvm_text arguments; /* the operator's, as an error shows them */
    uint64_t serial;     /* orders the checks of all of a context's queues */
} tsvm_index_check;

/* Host memory that the GPU reads and writes without the driver's help. */
typedef struct {
    tsvm_bad_index_words bad_index;
    char staging[2 << 20];
} tsvm_pinned;

typedef struct {
    tsvm_exec *exec;
    tsvm_gpu *gpu;
    const tsvm_driver *driver;
    CUstream stream; /* `own_stream`, or the host's */
    CUstream own_stream;
    CUevent event;
    tsvm_gpu_pool *pool;
    tsvm_map kernels; /* CUfunctions by name */
    bool busy;        /* work may be queued */

    tsvm_pinned *pinned;
    size_t staged_bytes; /* which queued uploads have yet to read */

    CUdeviceptr bad_index; /* tsvm_bad_index_words */
    bool bad_index_is_clear;
    TSVM_ARRAY(tsvm_index_check) checks;
} tsvm_queue;

/* Leaves the GPU bound. */
tsvm_status *tsvm_queue_new(tsvm_exec *exec, tsvm_gpu *gpu, bool reuse, size_t memory_limit,
                            tsvm_queue **out);
/* It must be idle. */
void tsvm_queue_free(tsvm_queue *queue);

/* Comes before anything is put on the stream: binds the GPU, and notes that there is work. */
tsvm_status *tsvm_queue_begin(tsvm_queue *queue);
/* Waits for the stream, and for nothing else. */
tsvm_status *tsvm_queue_wait(tsvm_queue *queue);
/* Makes what `queue` does from now on wait for what `other` holds so far. */
tsvm_status *tsvm_queue_follow(tsvm_queue *queue, tsvm_queue *other);
/* `source` may be freed or changed on return. */
tsvm_status *tsvm_queue_upload(tsvm_queue *queue, CUdeviceptr target, const void *source,
                               size_t bytes);
