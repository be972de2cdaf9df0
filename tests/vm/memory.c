/* Heaps: reuse, bounds, limits, and blocks that cross threads or outlive their heap. */
#include "vm/base/memory.h"

#include <pthread.h>

#include "tests/support/check.h"
#include "vm/base/map.h"

static tsvm_heap *enter_new_heap(size_t limit) {
    tsvm_heap *heap;
    OK(tsvm_heap_new(true, limit, &heap));
    tsvm_heap_enter(heap);
    return heap;
}

static void leave_and_close(tsvm_heap *heap) {
    tsvm_heap_enter(NULL);
    tsvm_heap_close(heap);
}

Test(heap, random_blocks_are_aligned_and_never_overlap) {
    enum { SLOTS = 64 };
    tsvm_heap *heap = enter_new_heap(0);
    unsigned char *blocks[SLOTS] = {0};
    size_t sizes[SLOTS] = {0};
    for (uint64_t step = 1; step < 4000; step++) {
        uint64_t draw = tsvm_hash_word(step);
        size_t slot = draw % SLOTS;
        if (sizes[slot] > 0)
            cr_assert(blocks[slot][0] == slot && blocks[slot][sizes[slot] - 1] == slot);
        tsvm_free(blocks[slot]);
        sizes[slot] = (draw >> 8) % (2U << (draw >> 40) % 19);
        OK(tsvm_alloc(sizes[slot], &blocks[slot]));
        cr_assert_eq((uintptr_t)blocks[slot] % (sizes[slot] >= 256 ? 64 : 16), 0);
        memset(blocks[slot], (int)slot, sizes[slot]);
    }
    for (size_t slot = 0; slot < SLOTS; slot++)
        tsvm_free(blocks[slot]);
    cr_assert_eq(tsvm_heap_measure(heap).in_use, 0);
    leave_and_close(heap);
}

Test(heap, the_pool_stays_bounded_as_sizes_grow) {
    tsvm_heap *heap = enter_new_heap(0);
    for (size_t bytes = 100000; bytes < 3000000; bytes += 5000) {
        void *block;
        OK(tsvm_alloc(bytes, &block));
        tsvm_free(block);
    }
    tsvm_heap_figures figures = tsvm_heap_measure(heap);
    cr_assert_leq(figures.pooled, 3 * figures.peak + (4 << 20));
    tsvm_heap_trim(heap);
    cr_assert_eq(tsvm_heap_measure(heap).pooled, 0);
    leave_and_close(heap);
}

Test(heap, the_limit_counts_what_is_in_use_and_not_what_is_pooled) {
    tsvm_heap *heap = enter_new_heap(1000000);
    void *first, *second;
    OK(tsvm_alloc(600000, &first));
    FAILS(tsvm_alloc(700000, &second), TSVM_ERR_MEMORY, "memory limit of 1000000 bytes");
    tsvm_free(first);
    OK(tsvm_alloc(700000, &second));
    cr_assert_eq(tsvm_heap_measure(heap).pooled, 0);
    tsvm_free(second);
    FAILS(tsvm_alloc_zeroed(SIZE_MAX / 2, 4, &first), TSVM_ERR_MEMORY, "out of memory");
    leave_and_close(heap);
}

enum { CROSSING = 2000 };

static void *free_all(void *blocks) {
    for (size_t i = 0; i < CROSSING; i++)
        tsvm_free(((void **)blocks)[i]);
    return NULL;
}

Test(heap, other_threads_may_free_while_it_is_used_and_closed) {
    for (int closing = 0; closing < 2; closing++) {
        tsvm_heap *heap = enter_new_heap(0);
        void *blocks[CROSSING], *own;
        for (size_t i = 0; i < CROSSING; i++)
            OK(tsvm_alloc(i, &blocks[i]));
        pthread_t thread;
        cr_assert_eq(pthread_create(&thread, NULL, free_all, blocks), 0);
        for (size_t i = 0; i < CROSSING; i++) {
            OK(tsvm_alloc(40 * i, &own));
            tsvm_free(own);
        }
        if (closing)
            leave_and_close(heap);
        pthread_join(thread, NULL);
        if (closing)
            continue;
        cr_assert_eq(tsvm_heap_measure(heap).in_use, 0);
        leave_and_close(heap);
    }
}

/* Sizes in every bin and on the edges between bins, freed in a scattered order. */
Test(heap, a_pool_of_many_large_blocks_serves_them_all_again) {
    enum { COUNT = 600 };
    static void *blocks[COUNT];
    tsvm_heap *heap;
    OK(tsvm_heap_new(true, 0, &heap));
    tsvm_heap *before = tsvm_heap_enter(heap);
    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < COUNT; i++)
            OK(tsvm_alloc(65537 + i / 2 * 1024 + i % 2 * 1023, &blocks[i]));
        for (size_t i = 0; i < COUNT; i++)
            tsvm_free(blocks[i * 7 % COUNT]);
        cr_assert_eq(tsvm_heap_measure(heap).system_allocations, round < 2 ? COUNT : 2 * COUNT);
        if (round == 1)
            tsvm_heap_trim(heap);
    }
    tsvm_heap_trim(heap);
    cr_assert_eq(tsvm_heap_measure(heap).pooled, 0);
    tsvm_heap_enter(before);
    tsvm_heap_close(heap);
}
