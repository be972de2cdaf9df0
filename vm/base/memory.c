/* Heaps. Blocks are pooled by size class; a large one also serves somewhat smaller requests. */
#include "vm/base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* AddressSanitizer is told which parts of a pooled block are in use. */
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

/* Lies just before each block. */
typedef struct {
    tsvm_heap *heap;
    size_t capacity;
} header;

/* A block that is not in use starts with this. */
typedef struct spare {
    struct spare *next;
} spare;

/* A large one in the pool is in two lists: its bin's, and the whole pool's by age. */
enum { IN_BIN, BY_AGE };
typedef struct large_spare {
    struct {
        struct large_spare *next, **link;
    } lists[2];
} large_spare;

enum {
    CACHE_LINE = 64,
    ALIGNED_FROM = 256,
    SMALLEST = 32,
    LARGEST_CLASSED_BITS = 16,
    LARGEST_CLASSED = 1 << LARGEST_CLASSED_BITS,
    CLASS_COUNT = 45,
    /* No machine has this much, and refusing it keeps sums of sizes from overflowing. */
    TOO_LARGE_BITS = 40,
    /* Large blocks have 32 bins to each power of two, so rounding up to one adds at most 3%. */
    BIN_BITS = 5,
    BIN_COUNT = ((TOO_LARGE_BITS - LARGEST_CLASSED_BITS) << BIN_BITS) + 1,
    HUGE_PAGE = 2 << 20,
    /* A large block serves requests down to this fraction of it, so that a small result that the
     * host keeps never pins a far larger buffer. */
    LOOSEST_FIT = 4,
    /* A heap holds at most this multiple of its peak use, plus the slack. */
    PEAK_MULTIPLE = 3,
    SLACK = 4 << 20,
};

static const spare closed_mark;
#define CLOSED ((spare *)&closed_mark)

struct tsvm_heap {
    /* Written only by the thread that has the heap entered; atomic so that others may measure. */
    atomic_size_t in_use, pooled, peak, system_allocations;
    size_t blocks_in_use, limit;
    bool pools_large;
    spare *classes[CLASS_COUNT];
    large_spare *oldest, **after_newest;

    /* Blocks that other threads freed, or CLOSED. */
    _Atomic(spare *) returned;
    atomic_size_t returned_bytes;
    /* Blocks that outlive the heap's closing. Whoever frees the last one frees the heap. */
    atomic_long orphans;

    large_spare *bins[BIN_COUNT]; /* in each, the latest freed first */
};

/* tools/cmake/Library.cmake makes this quick to reach from a shared library. */
static _Thread_local tsvm_heap *entered;

static size_t get(const atomic_size_t *figure) {
    return atomic_load_explicit(figure, memory_order_relaxed);
}

static void set(atomic_size_t *figure, size_t value) {
    atomic_store_explicit(figure, value, memory_order_relaxed);
}

static header *header_of(void *block) {
    return (header *)block - 1;
}

static size_t prefix_for(size_t capacity) {
    return capacity >= ALIGNED_FROM ? CACHE_LINE : sizeof(header);
}

/* There are four classes to each power of two. Rounds `*bytes` up to its class's size. */
static size_t class_of(size_t *bytes) {
    if (*bytes <= SMALLEST) {
        *bytes = SMALLEST;
        return 0;
    }
    int shift = 61 - __builtin_clzll(*bytes - 1);
    size_t quarters = (*bytes - 1) >> shift;
    *bytes = (quarters + 1) << shift;
    return 4 * (size_t)shift + quarters - 15;
}

static int bin_width_bits(size_t bytes) {
    return 63 - BIN_BITS - __builtin_clzll(bytes);
}

static size_t bin_of(size_t bytes) {
    int shift = bin_width_bits(bytes);
    return (bytes >> shift) + ((size_t)(shift + BIN_BITS - LARGEST_CLASSED_BITS - 1) << BIN_BITS);
}

/* The least size of the first bin whose blocks all hold `bytes`. */
static size_t round_up_to_bin(size_t bytes) {
    return ((bytes - 1) | (((size_t)1 << bin_width_bits(bytes)) - 1)) + 1;
}

static void link_at(large_spare **link, large_spare *block, int list) {
    block->lists[list].next = *link;
    block->lists[list].link = link;
    if (*link)
        (*link)->lists[list].link = &block->lists[list].next;
    *link = block;
}

static void pool_large(tsvm_heap *heap, large_spare *block) {
    ASAN_UNPOISON_MEMORY_REGION(block, sizeof *block);
    link_at(&heap->bins[bin_of(header_of(block)->capacity)], block, IN_BIN);
    link_at(heap->after_newest, block, BY_AGE);
    heap->after_newest = &block->lists[BY_AGE].next;
}

static void *unpool_large(tsvm_heap *heap, large_spare *block) {
    if (!block->lists[BY_AGE].next)
        heap->after_newest = block->lists[BY_AGE].link;
    for (int list = IN_BIN; list <= BY_AGE; list++) {
        large_spare *next = block->lists[list].next;
        *block->lists[list].link = next;
        if (next)
            next->lists[list].link = block->lists[list].link;
    }
    return block;
}

void tsvm_populate(void *start, size_t bytes) {
#ifdef MADV_POPULATE_WRITE
    enum { WORTH_A_SYSTEM_CALL = 16 << 10 };
    size_t before = (uintptr_t)start % (uintptr_t)sysconf(_SC_PAGESIZE);
    if (bytes >= WORTH_A_SYSTEM_CALL)
        madvise((char *)start - before, before + bytes, MADV_POPULATE_WRITE);
#else
    (void)start, (void)bytes;
#endif
}

static void *system_alloc(tsvm_heap *heap, size_t capacity) {
    size_t prefix = prefix_for(capacity), total = prefix + capacity;
    bool huge = total >= HUGE_PAGE;
    void *base;
    if (posix_memalign(&base, huge ? HUGE_PAGE : prefix, total) != 0)
        return NULL;
#ifdef MADV_HUGEPAGE
    /* Fewer faults when weights are packed, and fewer TLB misses when they stream past. */
    if (huge)
        madvise(base, total / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
    /* A heap's blocks are filled at once. Huge pages are better cleared as they are reached. */
    if (heap)
        tsvm_populate((char *)base + total / HUGE_PAGE * HUGE_PAGE, total % HUGE_PAGE);
    void *block = (char *)base + prefix;
    *header_of(block) = (header){heap, capacity};
    return block;
}

static void system_free(void *block) {
    free((char *)block - prefix_for(header_of(block)->capacity));
}

static void discard(tsvm_heap *heap, void *block) {
    set(&heap->pooled, get(&heap->pooled) - header_of(block)->capacity);
    system_free(block);
}

static void *pop(spare **list) {
    spare *block = *list;
    if (block)
        *list = block->next;
    return block;
}

/* Keeps the latest large blocks that fit in `allowed` bytes, and the small ones if they do. */
static void shrink_pool(tsvm_heap *heap, size_t allowed) {
    while (get(&heap->pooled) > allowed && heap->oldest)
        discard(heap, unpool_large(heap, heap->oldest));
    for (size_t i = CLASS_COUNT; i-- > 0 && get(&heap->pooled) > allowed;)
        while (heap->classes[i])
            discard(heap, pop(&heap->classes[i]));
}

static void take_back(tsvm_heap *heap, spare *block) {
    size_t capacity = header_of(block)->capacity;
    heap->blocks_in_use--;
    set(&heap->in_use, get(&heap->in_use) - capacity);
    if (capacity > LARGEST_CLASSED && !heap->pools_large) {
        system_free(block);
        return;
    }
    set(&heap->pooled, get(&heap->pooled) + capacity);
    ASAN_POISON_MEMORY_REGION(block + 1, capacity - sizeof *block);
    if (capacity > LARGEST_CLASSED) {
        pool_large(heap, (large_spare *)block);
        return;
    }
    spare **list = &heap->classes[class_of(&capacity)];
    block->next = *list;
    *list = block;
}

static void collect_returned(tsvm_heap *heap, spare *replacement) {
    size_t bytes = 0;
    for (spare *block = atomic_exchange(&heap->returned, replacement), *next; block; block = next) {
        next = block->next;
        bytes += header_of(block)->capacity;
        take_back(heap, block);
    }
    atomic_fetch_sub(&heap->returned_bytes, bytes);
}

/* NULL where the pool has none, and then `*bytes` becomes the size to ask the system for. */
static void *take_best_fit(tsvm_heap *heap, size_t *bytes) {
    if (!heap->pools_large)
        return NULL;
    size_t rounded = round_up_to_bin(*bytes), last = bin_of(LOOSEST_FIT * *bytes);
    for (size_t bin = bin_of(rounded); bin <= last && bin < BIN_COUNT; bin++)
        if (heap->bins[bin])
            return unpool_large(heap, heap->bins[bin]);
    if (!heap->limit || get(&heap->in_use) + rounded <= heap->limit)
        *bytes = rounded;
    return NULL;
}

static tsvm_status *no_memory_for(size_t bytes) {
    return tsvm_error(TSVM_ERR_MEMORY, "out of memory: the system has no room for %zu more bytes",
                      bytes);
}

static tsvm_status *grow_heap(tsvm_heap *heap, size_t capacity, void **out) {
    collect_returned(heap, NULL);
    size_t needed = get(&heap->in_use) + capacity;
    if (heap->limit && needed > heap->limit)
        return tsvm_error(TSVM_ERR_MEMORY,
                          "the memory limit of %zu bytes is reached: %zu are in use, and %zu more "
                          "are needed",
                          heap->limit, get(&heap->in_use), capacity);
    size_t budget = PEAK_MULTIPLE * (needed > get(&heap->peak) ? needed : get(&heap->peak)) + SLACK;
    shrink_pool(heap, (heap->limit && heap->limit < budget ? heap->limit : budget) - needed);
    *out = system_alloc(heap, capacity);
    if (!*out)
        return no_memory_for(capacity);
    set(&heap->system_allocations, get(&heap->system_allocations) + 1);
    return NULL;
}

static inline void count_in_use(tsvm_heap *heap, size_t capacity) {
    heap->blocks_in_use++;
    size_t in_use = get(&heap->in_use) + capacity;
    set(&heap->in_use, in_use);
    if (in_use > get(&heap->peak))
        set(&heap->peak, in_use);
}

static inline void reuse(tsvm_heap *heap, size_t capacity) {
    set(&heap->pooled, get(&heap->pooled) - capacity);
    count_in_use(heap, capacity);
}

static inline void give(void *block, size_t bytes, void *out) {
    ASAN_POISON_MEMORY_REGION(block, header_of(block)->capacity);
    ASAN_UNPOISON_MEMORY_REGION(block, bytes < sizeof(spare) ? sizeof(spare) : bytes);
    memcpy(out, &block, sizeof block);
}

/* Apart, so that the usual path saves no registers. */
__attribute__((noinline)) static tsvm_status *alloc_slowly(tsvm_heap *heap, size_t bytes,
                                                           void *out) {
    void *block = NULL;
    memcpy(out, &block, sizeof block);
    if (bytes >> TOO_LARGE_BITS)
        return no_memory_for(bytes);
    size_t capacity = bytes < sizeof(spare) ? sizeof(spare) : bytes;
    if (!heap) {
        if (!(block = system_alloc(NULL, capacity)))
            return no_memory_for(bytes);
    } else if (capacity > LARGEST_CLASSED && (block = take_best_fit(heap, &capacity))) {
        reuse(heap, header_of(block)->capacity);
    } else {
        if (capacity <= LARGEST_CLASSED)
            class_of(&capacity);
        TSVM_TRY(grow_heap(heap, capacity, &block));
        count_in_use(heap, capacity);
    }
    give(block, bytes, out);
    return NULL;
}

tsvm_status *tsvm_alloc(size_t bytes, void *out) {
    tsvm_heap *heap = entered;
    size_t capacity = bytes;
    void *block =
        heap && bytes <= LARGEST_CLASSED ? pop(&heap->classes[class_of(&capacity)]) : NULL;
    if (!block)
        return alloc_slowly(heap, bytes, out);
    reuse(heap, capacity);
    give(block, bytes, out);
    return NULL;
}

tsvm_status *tsvm_alloc_zeroed(size_t count, size_t size, void *out) {
    size_t bytes;
    void *block;
    tsvm_status *status =
        tsvm_alloc(__builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes, &block);
    if (!status)
        memset(block, 0, bytes);
    memcpy(out, &block, sizeof block);
    return status;
}

static void return_to(tsvm_heap *heap, spare *block) {
    atomic_fetch_add(&heap->returned_bytes, header_of(block)->capacity);
    block->next = atomic_load(&heap->returned);
    while (block->next != CLOSED) {
        spare *expected = block->next;
        if (atomic_compare_exchange_weak(&heap->returned, &expected, block))
            return;
        block->next = expected;
    }
    system_free(block);
    if (atomic_fetch_sub(&heap->orphans, 1) == 1)
        free(heap);
}

void tsvm_free(void *block) {
    if (!block)
        return;
    tsvm_heap *heap = header_of(block)->heap;
    if (!heap)
        system_free(block);
    else if (heap == entered)
        take_back(heap, block);
    else
        return_to(heap, block);
}

tsvm_status *tsvm_grow(void *items, size_t *capacity, size_t wanted, size_t item_size) {
    size_t grown = wanted > 2 * *capacity ? wanted : 2 * *capacity, bytes;
    if (grown < 4)
        grown = 4;
    void *old, *block;
    memcpy(&old, items, sizeof old);
    TSVM_TRY(
        tsvm_alloc(__builtin_mul_overflow(grown, item_size, &bytes) ? SIZE_MAX : bytes, &block));
    if (old)
        memcpy(block, old, *capacity * item_size);
    tsvm_free(old);
    memcpy(items, &block, sizeof block);
    *capacity = grown;
    return NULL;
}

tsvm_status *tsvm_heap_new(bool pools_large, size_t limit, tsvm_heap **out) {
    *out = calloc(1, sizeof **out);
    if (!*out)
        return tsvm_out_of_memory();
    (*out)->pools_large = pools_large;
    (*out)->limit = limit;
    (*out)->after_newest = &(*out)->oldest;
    return NULL;
}

void tsvm_heap_close(tsvm_heap *heap) {
    if (!heap)
        return;
    collect_returned(heap, CLOSED);
    shrink_pool(heap, 0);
    long outstanding = (long)heap->blocks_in_use;
    if (atomic_fetch_add(&heap->orphans, outstanding) + outstanding == 0)
        free(heap);
}

tsvm_heap *tsvm_heap_enter(tsvm_heap *heap) {
    tsvm_heap *before = entered;
    entered = heap;
    if (heap && atomic_load_explicit(&heap->returned, memory_order_relaxed))
        collect_returned(heap, NULL);
    return before;
}

void tsvm_heap_trim(tsvm_heap *heap) {
    collect_returned(heap, NULL);
    shrink_pool(heap, 0);
}

tsvm_heap_figures tsvm_heap_measure(const tsvm_heap *heap) {
    size_t in_use = get(&heap->in_use), returned = get(&heap->returned_bytes);
    if (returned > in_use)
        returned = in_use;
    return (tsvm_heap_figures){in_use - returned, get(&heap->pooled) + returned, get(&heap->peak),
                               get(&heap->system_allocations)};
}
