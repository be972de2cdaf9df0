/* A heap of free blocks for each of four sizes to a doubling. Each block is an allocation of its
 * own. cuMemFree waits for the whole device, so a warm call never reaches it. */
#include "ops/compute/cuda/runtime/pool.h"

enum {
    SMALLEST_BITS = 9,
    LARGEST_BITS = 46,
    CLASS_COUNT = 4 * (LARGEST_BITS - SMALLEST_BITS) + 1,
    /* A pool keeps no more than this, plus its peak in use times this factor. */
    SLACK_BYTES = 64 << 20,
    SLACK_FACTOR = 4,
};

struct tsvm_gpu_pool {
    tsvm_ref *ref; /* one for its owner, and one for each block in use */
    tsvm_gpu *gpu;
    bool reuse;
    size_t limit;
    uint64_t blocks_made;
    CUevent fence; /* made on first need */
    atomic_bool has_fence;

    pthread_mutex_t lock; /* over the rest */
    bool closed;
    size_t in_use, kept, peak;
    tsvm_gpu_block *free_blocks[CLASS_COUNT];
};

static int class_of(size_t bytes) {
    if (bytes <= (size_t)1 << SMALLEST_BITS)
        return 0;
    int bits = 63 - __builtin_clzll(bytes - 1);
    return 4 * (bits - SMALLEST_BITS) + (int)((bytes - 1) >> (bits - 2) & 3) + 1;
}

static size_t bytes_of(int size_class) {
    return (size_t)(4 + size_class % 4) << (size_class / 4 + SMALLEST_BITS - 2);
}

static void finish_pool(void *payload) {
    tsvm_gpu_pool *pool = payload;
    if (pool->fence) {
        tsvm_thread_state previous = tsvm_gpu_borrow_thread(pool->gpu);
        pool->gpu->driver.cuEventDestroy(pool->fence);
        tsvm_gpu_return_thread(pool->gpu, previous);
    }
    pthread_mutex_destroy(&pool->lock);
    tsvm_ref_release(pool->gpu->ref);
}

tsvm_status *tsvm_gpu_pool_new(tsvm_gpu *gpu, bool reuse, size_t limit, tsvm_gpu_pool **out) {
    static const tsvm_opaque_class pool_class = {"GPU pool", finish_pool};
    tsvm_value value;
    TSVM_TRY(tsvm_opaque_new(&pool_class, sizeof **out, &value));
    *out = tsvm_opaque_payload(value, &pool_class);
    **out = (tsvm_gpu_pool){value.ref, gpu, reuse, limit ? limit : (size_t)1 << LARGEST_BITS};
    pthread_mutex_init(&(*out)->lock, NULL);
    tsvm_ref_retain(gpu->ref);
    return NULL;
}

/* Of two skew heaps, which have their oldest block on top. */
static tsvm_gpu_block *merge(tsvm_gpu_block *a, tsvm_gpu_block *b) {
    tsvm_gpu_block *top, **place = &top;
    while (a && b) {
        tsvm_gpu_block *older = a->serial < b->serial ? a : b;
        b = older == a ? b : a;
        a = older->younger[1];
        older->younger[1] = older->younger[0];
        *place = older;
        place = &older->younger[0];
    }
    *place = a ? a : b;
    return top;
}

/* A wait for an idle stream would return at once, so the service stream is given work. */
static void wait_for_default_stream(const tsvm_gpu *gpu, const tsvm_gpu_block *block) {
    if (block->address)
        gpu->driver.cuMemsetD8Async(block->address, 0, 1, gpu->service_stream);
    gpu->driver.cuStreamSynchronize(gpu->service_stream);
}

static void free_blocks(const tsvm_gpu *gpu, tsvm_gpu_block *block) {
    if (!block)
        return;
    tsvm_thread_state previous = tsvm_gpu_borrow_thread(gpu);
    for (tsvm_gpu_block *rest; block; block = rest) {
        rest = merge(block->younger[0], block->younger[1]);
        if (block->is_shared)
            wait_for_default_stream(gpu, block);
        if (block->address)
            gpu->driver.cuMemFree(block->address);
        tsvm_free(block);
    }
    tsvm_gpu_return_thread(gpu, previous);
}

/* Takes out all that the pool keeps, as one heap. */
static tsvm_gpu_block *drain(tsvm_gpu_pool *pool, bool closing) {
    tsvm_gpu_block *all = NULL;
    pthread_mutex_lock(&pool->lock);
    for (int size_class = 0; size_class < CLASS_COUNT; size_class++) {
        all = merge(all, pool->free_blocks[size_class]);
        pool->free_blocks[size_class] = NULL;
    }
    pool->kept = 0;
    pool->closed = closing;
    pthread_mutex_unlock(&pool->lock);
    return all;
}

bool tsvm_gpu_pool_keeps_any(tsvm_gpu_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    bool keeps_any = pool->kept > 0;
    pthread_mutex_unlock(&pool->lock);
    return keeps_any;
}

void tsvm_gpu_pool_trim(tsvm_gpu_pool *pool) {
    free_blocks(pool->gpu, drain(pool, false));
}

void tsvm_gpu_pool_close(tsvm_gpu_pool *pool) {
    free_blocks(pool->gpu, drain(pool, true));
    tsvm_ref_release(pool->ref);
}

void tsvm_gpu_pool_give_back(void *given) {
    tsvm_gpu_block *block = given;
    tsvm_gpu_pool *pool = block->pool;
    tsvm_gpu_block_set_writer(block, NULL);
    pthread_mutex_lock(&pool->lock);
    bool closed = pool->closed;
    pool->in_use -= block->bytes;
    block->younger[0] = block->younger[1] = NULL;
    if (!closed) {
        tsvm_gpu_block **heap = &pool->free_blocks[class_of(block->bytes)];
        *heap = merge(*heap, block);
        pool->kept += block->bytes;
    }
    pthread_mutex_unlock(&pool->lock);
    if (closed)
        free_blocks(pool->gpu, block);
    tsvm_ref_release(pool->ref);
}

static tsvm_status *out_of_memory(const tsvm_gpu_pool *pool, size_t bytes, size_t in_use) {
    return tsvm_error(TSVM_ERR_MEMORY, "%s is out of memory: wanted %zu bytes, with %zu in use",
                      tsvm_device_name(pool->gpu->device), bytes, in_use);
}

static tsvm_status *allocate(tsvm_gpu_pool *pool, size_t bytes, CUdeviceptr *out) {
    const tsvm_driver *driver = &pool->gpu->driver;
    pthread_mutex_lock(&pool->lock);
    size_t in_use = pool->in_use, kept = pool->kept, peak = pool->peak;
    pthread_mutex_unlock(&pool->lock);
    if (in_use + kept + bytes > pool->limit || kept > SLACK_BYTES + SLACK_FACTOR * peak)
        return out_of_memory(pool, bytes, in_use);
    TSVM_TRY(tsvm_gpu_bind(pool->gpu));
    CUresult result = driver->cuMemAlloc(out, bytes);
    return result == CUDA_ERROR_OUT_OF_MEMORY ? out_of_memory(pool, bytes, in_use)
                                              : tsvm_driver_check(driver, "cuMemAlloc", result);
}

static tsvm_gpu_block *take_kept(tsvm_gpu_pool *pool, int size_class) {
    pthread_mutex_lock(&pool->lock);
    tsvm_gpu_block *block = pool->free_blocks[size_class];
    if (block) {
        pool->free_blocks[size_class] = merge(block->younger[0], block->younger[1]);
        pool->kept -= block->bytes;
    }
    pthread_mutex_unlock(&pool->lock);
    return block;
}

tsvm_status *tsvm_gpu_pool_take(tsvm_gpu_pool *pool, size_t bytes, tsvm_gpu_block **out) {
    if (bytes > (size_t)1 << LARGEST_BITS)
        return out_of_memory(pool, bytes, 0);
    tsvm_gpu_block *block = pool->reuse ? take_kept(pool, class_of(bytes)) : NULL;
    if (!block) {
        TSVM_TRY(tsvm_alloc(sizeof *block, &block));
        size_t rounded = pool->reuse ? bytes_of(class_of(bytes)) : bytes;
        *block = (tsvm_gpu_block){pool->gpu, pool, 0, rounded, pool->blocks_made++};
        tsvm_status *status = rounded ? allocate(pool, rounded, &block->address) : NULL;
        if (status) {
            tsvm_free(block);
            return status;
        }
    }
    pthread_mutex_lock(&pool->lock);
    pool->in_use += block->bytes;
    if (pool->peak < pool->in_use)
        pool->peak = pool->in_use;
    pthread_mutex_unlock(&pool->lock);
    tsvm_ref_retain(pool->ref);
    *out = block;
    return NULL;
}

tsvm_status *tsvm_gpu_pool_set_fence(tsvm_gpu_pool *pool, CUstream stream) {
    if (!pool->fence) {
        CUevent event;
        TSVM_TRY(TSVM_CU(&pool->gpu->driver, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING));
        pool->fence = event;
    }
    TSVM_TRY(TSVM_CU(&pool->gpu->driver, cuEventRecord, pool->fence, stream));
    pool->has_fence = true;
    return NULL;
}

void tsvm_gpu_pool_clear_fence(tsvm_gpu_pool *pool) {
    pool->has_fence = false;
}

static bool is_fenced(const tsvm_gpu_pool *pool) {
    return pool && pool->has_fence;
}

tsvm_status *tsvm_gpu_pool_follow_fence(const tsvm_gpu_pool *pool, CUstream stream) {
    return is_fenced(pool) ? TSVM_CU(&pool->gpu->driver, cuStreamWaitEvent, stream, pool->fence, 0)
                           : NULL;
}

tsvm_status *tsvm_gpu_pool_wait_for_fence(const tsvm_gpu_pool *pool) {
    return is_fenced(pool) ? TSVM_CU(&pool->gpu->driver, cuEventSynchronize, pool->fence) : NULL;
}

void tsvm_gpu_block_set_writer(tsvm_gpu_block *block, tsvm_gpu_pool *writer) {
    if (writer)
        tsvm_ref_retain(writer->ref);
    if (block->writer)
        tsvm_ref_release(block->writer->ref);
    block->writer = writer;
}

bool tsvm_gpu_block_is_fenced(const tsvm_gpu_block *block, const tsvm_gpu_pool *except) {
    return (block->pool != except && is_fenced(block->pool)) ||
           (block->writer != except && is_fenced(block->writer));
}

tsvm_status *tsvm_gpu_block_follow_fences(const tsvm_gpu_block *block, CUstream stream) {
    TSVM_TRY(tsvm_gpu_pool_follow_fence(block->pool, stream));
    return tsvm_gpu_pool_follow_fence(block->writer, stream);
}
