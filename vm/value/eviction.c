/* A storage with evicted ranges has an `eviction` for its owner, in front of the real one. */
#include "vm/value/eviction.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

/* AddressSanitizer then catches a reader with no pin, which would otherwise see zeros. */
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

typedef struct {
    void *start;
    size_t bytes;
    tsvm_rebuild_fn *rebuild;
    tsvm_value recipe;
} evicted_range;

typedef struct {
    tsvm_release_fn *release;
    void *owner;
    TSVM_ARRAY(evicted_range) ranges;
    pthread_mutex_t lock;
    size_t pins;
    atomic_bool is_restored;
} eviction;

void tsvm_discard_pages(const void *start, size_t bytes) {
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t first = ((uintptr_t)start + page - 1) / page * page;
    uintptr_t end = ((uintptr_t)start + bytes) / page * page;
    if (first >= end)
        return;
#ifdef MADV_COLD
    /* This splits a huge page that the range ends in. Otherwise all of that page stays allocated
     * until the system runs short. */
    madvise((void *)first, page, MADV_COLD);
    madvise((void *)(end - page), page, MADV_COLD);
#endif
    madvise((void *)first, end - first, MADV_DONTNEED);
}

static void discard_range(const evicted_range *range) {
    tsvm_discard_pages(range->start, range->bytes);
    ASAN_POISON_MEMORY_REGION(range->start, range->bytes);
}

static void release_eviction(void *owner) {
    eviction *state = owner;
    for (size_t i = 0; i < state->ranges.count; i++) {
        ASAN_UNPOISON_MEMORY_REGION(state->ranges.items[i].start, state->ranges.items[i].bytes);
        tsvm_release(state->ranges.items[i].recipe);
    }
    if (state->release)
        state->release(state->owner);
    pthread_mutex_destroy(&state->lock);
    tsvm_free(state->ranges.items);
    tsvm_free(state);
}

static eviction *eviction_of(const tsvm_storage *storage) {
    return storage->release == release_eviction ? storage->owner : NULL;
}

tsvm_status *tsvm_storage_evict(tsvm_storage *storage, void *start, size_t bytes,
                                tsvm_rebuild_fn *rebuild, tsvm_value recipe) {
    eviction *state = eviction_of(storage);
    if (!state) {
        TSVM_TRY(tsvm_alloc_zeroed(1, sizeof *state, &state));
        state->release = storage->release;
        state->owner = storage->owner;
        pthread_mutex_init(&state->lock, NULL);
        storage->release = release_eviction;
        storage->owner = state;
    }
    evicted_range range = {start, bytes, rebuild, recipe};
    TSVM_TRY(TSVM_PUSH(&state->ranges, range));
    tsvm_retain(recipe);
    discard_range(&range);
    return NULL;
}

const void *tsvm_first_recipe(const tsvm_storage *storage, const tsvm_opaque_class *class_of) {
    const eviction *state = eviction_of(storage);
    const tsvm_opaque *recipe =
        state && state->ranges.count > 0 ? state->ranges.items[0].recipe.opaque : NULL;
    return recipe && recipe->class_of == class_of ? recipe->payload : NULL;
}

void tsvm_storage_pin(const tsvm_storage *storage) {
    eviction *state = eviction_of(storage);
    if (!state)
        return;
    pthread_mutex_lock(&state->lock);
    for (size_t i = 0; state->pins == 0 && i < state->ranges.count; i++) {
        const evicted_range *range = &state->ranges.items[i];
        ASAN_UNPOISON_MEMORY_REGION(range->start, range->bytes);
        range->rebuild(range->recipe.opaque->payload);
    }
    state->pins++;
    pthread_mutex_unlock(&state->lock);
}

void tsvm_storage_unpin(const tsvm_storage *storage) {
    eviction *state = eviction_of(storage);
    if (!state)
        return;
    pthread_mutex_lock(&state->lock);
    state->pins--;
    for (size_t i = 0; state->pins == 0 && i < state->ranges.count; i++)
        discard_range(&state->ranges.items[i]);
    pthread_mutex_unlock(&state->lock);
}

void tsvm_storage_restore(const tsvm_storage *storage) {
    eviction *state = eviction_of(storage);
    if (!state || atomic_load(&state->is_restored))
        return;
    tsvm_storage_pin(storage);
    atomic_store(&state->is_restored, true);
}
