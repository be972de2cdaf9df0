/* Sort and search on the CPU. */
#include "ops/compute/portable/indexing.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

typedef struct {
    uint64_t key;
    int64_t position;
} item;

static void insertion_sort(item *items, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        item next = items[i];
        int64_t at = i;
        for (; at > 0 && items[at - 1].key > next.key; at--)
            items[at] = items[at - 1];
        items[at] = next;
    }
}

/* A byte at a time from the lowest, passing over those in which all keys agree. If it is stopped,
 * each of the items is still one of those that were given. */
static void radix_sort(item *items, item *spare, int64_t count, tsvm_pace *pace) {
    enum { STRETCH = 1 << 16 };
    uint64_t differing = 0;
    for (int64_t i = 1; i < count; i++)
        differing |= items[i].key ^ items[0].key;
    item *from = items, *to = spare;
    for (int shift = 0; shift < 64; shift += 8) {
        if (!(differing >> shift & 255))
            continue;
        int64_t starts[257] = {0};
        for (int64_t i = 0; i < count; i++)
            starts[(from[i].key >> shift & 255) + 1]++;
        for (int digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (int64_t first = 0; first < count; first += STRETCH) {
            int64_t end = tsvm_min(first + STRETCH, count);
            if (tsvm_pace_stops(pace, 4 * (end - first)))
                return;
            for (int64_t i = first; i < end; i++)
                to[starts[from[i].key >> shift & 255]++] = from[i];
        }
        item *emptied = from;
        from = to;
        to = emptied;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}

static void sort_items(item *items, item *spare, int64_t count, tsvm_pace *pace) {
    enum { FEW = 48 };
    if (count <= FEW)
        insertion_sort(items, count);
    else
        radix_sort(items, spare, count, pace);
}

typedef struct {
    const tsvm_sort *job;
    const tsvm_exec *exec;
    item *scratch; /* twice `capacity` for each worker */
    int64_t capacity;
} sorting;

/* The first position from `at` whose value may come before values[last]. */
static inline int64_t next_candidate(const float *values, int64_t at, int64_t length, int64_t last,
                                     bool descending) {
    float bound = values[last];
    if (descending)
        while (at < length && values[at] <= bound)
            at++;
    else
        while (at < length && values[at] >= bound)
            at++;
    return at;
}

/* Where few are kept, candidates gather until there is no more room. The best of them then stay,
 * and the last of those turns most later values away with one comparison. */
static inline __attribute__((always_inline)) void sort_row(const sorting *s, tsvm_dtype dtype,
                                                           int64_t row, item *items) {
    const tsvm_sort job = *s->job;
    const void *values = (const char *)job.values + row * job.length * tsvm_element_size(dtype);
    uint64_t flip = job.descending ? UINT64_MAX : 0;
    int64_t at = 0, count = 0, capacity = s->capacity;
    for (; at < capacity; at++)
        items[count++] = (item){tsvm_sort_key(dtype, values, at) ^ flip, at};
    tsvm_pace pace = {s->exec};
    sort_items(items, items + capacity, count, &pace);
    while (at < job.length && !tsvm_pace_stops(&pace, 16 * capacity)) {
        item last = items[job.kept - 1];
        for (count = job.kept; at < job.length && count < capacity; at++) {
            if (dtype == TSVM_FLOAT32)
                at = next_candidate(values, at, job.length, last.position, job.descending);
            if (at == job.length)
                break;
            items[count] = (item){tsvm_sort_key(dtype, values, at) ^ flip, at};
            count += items[count].key < last.key;
        }
        sort_items(items, items + capacity, count, &pace);
    }
    for (int64_t i = 0; i < job.kept; i++)
        job.order[row * job.kept + i] = items[i].position;
}

static void sort_rows(const void *job, int64_t begin, int64_t end, int worker) {
    const sorting *s = job;
    item *items = s->scratch + 2 * s->capacity * worker;
    for (int64_t row = begin; row < end; row++) {
        if (s->job->dtype == TSVM_FLOAT32)
            sort_row(s, TSVM_FLOAT32, row, items);
        else
            sort_row(s, s->job->dtype, row, items);
    }
}

tsvm_status *tsvm_cpu_sort(tsvm_exec *exec, const tsvm_sort *job) {
    enum { GRAIN = 4096 };
    sorting s = {job, exec, .capacity = tsvm_min(job->length, 2 * job->kept + 1)};
    int64_t grain = tsvm_ceil_div(GRAIN, job->length);
    if (job->rows == 1) {
        TSVM_TRY(tsvm_scratch(exec, s.capacity, 2 * sizeof(item), &s.scratch));
        sort_rows(&s, 0, 1, 0);
        return NULL;
    }
    TSVM_TRY(tsvm_scratch(exec, s.capacity, 2 * sizeof(item) * exec->thread_count, &s.scratch));
    tsvm_stoppable_for(exec, job->rows, grain, sort_rows, &s);
    return NULL;
}

static void search_range(const void *data, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const tsvm_search job = *(const tsvm_search *)data;
    if (job.dtype == TSVM_FLOAT32)
        for (int64_t i = begin; i < end; i++)
            tsvm_search_element(&job, TSVM_FLOAT32, i);
    else
        for (int64_t i = begin; i < end; i++)
            tsvm_search_element(&job, job.dtype, i);
}

tsvm_status *tsvm_cpu_search(tsvm_exec *exec, const tsvm_search *job) {
    enum { GRAIN = 1024 };
    tsvm_stoppable_for(exec, job->rows * job->count, GRAIN, search_range, job);
    return NULL;
}
