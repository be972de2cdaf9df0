/* What one context has on one GPU: a stream, with the memory and the checks that go with it. */
#pragma once

#include "ops/compute/cuda/runtime/bad_index.h"
#include "ops/compute/cuda/runtime/graphs.h"
#include "ops/compute/cuda/runtime/options.h"
#include "ops/compute/cuda/runtime/pool.h"
#include "ops/compute/primitives/counters.h"
#include "vm/base/map.h"
#include "vm/device/exec.h"

enum { TSVM_MOST_ASYNC_CALLS = 16 };

/* Host memory that the GPU reads and writes without the driver's help. */
typedef struct {
    tsvm_bad_index_words bad_index, late_bad_index[TSVM_MOST_ASYNC_CALLS];
    char staging[2 << 20];
} tsvm_pinned;

enum { TSVM_TICKETS = 1024 };
typedef enum { TSVM_CUBLAS, TSVM_CUDNN, TSVM_VENDOR_COUNT } tsvm_vendor_name;

typedef TSVM_ARRAY(struct tsvm_index_check) tsvm_index_checks;

/* What a call that did not wait has left on a queue. */
typedef struct {
    CUevent event; /* made on first need */
    bool is_pending;
    tsvm_index_checks checks;
} tsvm_call_end;

struct tsvm_queue {
    tsvm_exec *exec;
    tsvm_gpu *gpu;
    const tsvm_driver *driver;
    tsvm_cuda_options options;
    CUstream stream; /* `own_stream`, or the host's */
    CUstream own_stream;
    CUevent event;
    tsvm_gpu_pool *pool;
    tsvm_map kernels;            /* CUfunctions by name */
    bool follows_default_stream; /* since this call began */
    bool busy; /* this call may have queued work; for others' see the pool's fence */

    /* What has yet to reach the stream. It stays empty with graphs off. */
    tsvm_launch_list launches;
    bool lost_work; /* in this call, so that it fails even where the error was swallowed */
    tsvm_graphs graphs;
    struct tsvm_shared_vendors *shared_vendors;     /* the module's */
    struct tsvm_vendor *vendors[TSVM_VENDOR_COUNT]; /* made on first need */

    /* Counters with which the blocks of a kernel find the last of them. Each leaves them at 0. */
    CUdeviceptr tickets;

    tsvm_pinned *pinned;
    size_t staged_bytes; /* which queued uploads have yet to read */

    CUdeviceptr bad_index; /* tsvm_bad_index_words */
    bool bad_index_is_clear;
    tsvm_index_checks checks;
    tsvm_call_end call_ends[TSVM_MOST_ASYNC_CALLS];
    bool writes_state; /* the running primitive may, so nothing may follow a check that failed */
};

/* Leaves the GPU bound. */
tsvm_status *tsvm_queue_new(tsvm_exec *exec, tsvm_gpu *gpu, tsvm_cuda_options options,
                            tsvm_queue **out);
/* For these two it must be idle, and to be freed it must have no vendors. */
void tsvm_queue_free(tsvm_queue *queue);
void tsvm_queue_trim(tsvm_queue *queue);

/* It waits where it must first free the memory that it keeps. */
tsvm_status *tsvm_queue_allocate(tsvm_queue *queue, size_t bytes, tsvm_gpu_block **out);

/* Every launch passes through here. It copies the job, and may hold it back until a flush. */
tsvm_status *tsvm_queue_submit(tsvm_queue *queue, const tsvm_command *command, const void *job);
tsvm_status *tsvm_queue_flush(tsvm_queue *queue);
static inline bool tsvm_queue_has_work(const tsvm_queue *queue) {
    return queue->busy || queue->launches.commands.count || queue->checks.count;
}
/* Comes before anything else is put on the stream: flushes, binds the GPU, and notes the work. */
tsvm_status *tsvm_queue_begin(tsvm_queue *queue);
/* Fills memory that nothing on the launch list touches, and so needs no flush. */
tsvm_status *tsvm_queue_preset(tsvm_queue *queue, CUdeviceptr target, uint8_t byte, size_t count);
/* Waits for all of the queue's work, and for nothing else. */
tsvm_status *tsvm_queue_wait(tsvm_queue *queue);
/* Makes what `queue` does from now on wait for what `other` holds so far. */
tsvm_status *tsvm_queue_follow(tsvm_queue *queue, tsvm_queue *other);
/* The same for what the host has put on the default stream. */
tsvm_status *tsvm_queue_follow_default_stream(tsvm_queue *queue);
/* The same for other contexts' calls that did not wait, and may still be writing the block. */
tsvm_status *tsvm_queue_follow_writers(tsvm_queue *queue, const tsvm_gpu_block *block);
/* `source` may be freed or changed on return. */
tsvm_status *tsvm_queue_upload(tsvm_queue *queue, CUdeviceptr target, const void *source,
                               size_t bytes);
