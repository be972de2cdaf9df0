/* Device memory for one stream. A block that is given back is reused at once, with no event, since
 * the stream runs in order. Only a block that the host has had a pointer to may still be in
 * use elsewhere.
 *
 * Of the blocks of a size it gives the oldest, so a call that repeats gets the addresses that it
 * had before, and its graph still fits.
 *
 * Only its context takes from a pool, but any thread may give back, even after it is closed. */
#pragma once

#include "ops/compute/cuda/runtime/gpu.h"

typedef struct tsvm_gpu_pool tsvm_gpu_pool;

typedef struct tsvm_gpu_block tsvm_gpu_block;
struct tsvm_gpu_block {
    tsvm_gpu *gpu;
    tsvm_gpu_pool *pool;
    CUdeviceptr address;
    size_t bytes;
    uint64_t serial;
    /* The host has had a pointer to it, and so may have work on it in the default stream. */
    atomic_bool is_shared;
    uint64_t generation;        /* the exec's, when it was last taken */
    tsvm_gpu_block *younger[2]; /* while it lies in the pool */
};

/* Without `reuse`, each block has the very size asked for, so that a checking tool sees overruns.
 * `limit` bounds the bytes that the pool holds; 0 is no limit. */
tsvm_status *tsvm_gpu_pool_new(tsvm_gpu *gpu, bool reuse, size_t limit, tsvm_gpu_pool **out);
/* The stream must be idle. */
void tsvm_gpu_pool_close(tsvm_gpu_pool *pool);

/* After TSVM_ERR_MEMORY, a trim may make room. */
tsvm_status *tsvm_gpu_pool_take(tsvm_gpu_pool *pool, size_t bytes, tsvm_gpu_block **out);
bool tsvm_gpu_pool_keeps_any(tsvm_gpu_pool *pool);
/* A tsvm_release_fn for a block. */
void tsvm_gpu_pool_give_back(void *given);
/* Frees the blocks that it keeps. The stream must be idle. */
void tsvm_gpu_pool_trim(tsvm_gpu_pool *pool);
