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
    /* Of the last context to write it in a call that did not wait, unless that is its own. */
    tsvm_gpu_pool *writer;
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

/* A pool's fence is an event behind its context's calls that did not wait. Any other stream follows
 * it before it touches a block that those calls may write. Only the context sets it, or clears it
 * once they have finished. To set or to follow one, the GPU must be bound. */
tsvm_status *tsvm_gpu_pool_set_fence(tsvm_gpu_pool *pool, CUstream stream);
void tsvm_gpu_pool_clear_fence(tsvm_gpu_pool *pool);
tsvm_status *tsvm_gpu_pool_follow_fence(const tsvm_gpu_pool *pool, CUstream stream);
tsvm_status *tsvm_gpu_pool_wait_for_fence(const tsvm_gpu_pool *pool);

/* `writer` may be NULL. */
void tsvm_gpu_block_set_writer(tsvm_gpu_block *block, tsvm_gpu_pool *writer);
/* These go by the fences of its pool and of its writer. */
bool tsvm_gpu_block_is_fenced(const tsvm_gpu_block *block, const tsvm_gpu_pool *except);
tsvm_status *tsvm_gpu_block_follow_fences(const tsvm_gpu_block *block, CUstream stream);
