/* Sort and search on the CPU. */
#include "ops/compute/portable/indexing.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

typedef struct {
    uint64_t key;
    int64_t position;
} item;

/* Each item goes to the place that the count of those before it gives, which takes no branch. */
static void counting_sort(item *items, item *spare, int64_t count) {
    uint64_t taken = 0; /* a bit for each place; equal keys take the next free one */
    for (int64_t i = 0; i < count; i++) {
        int place = 0;
#pragma GCC unroll 4
        for (int64_t j = 0; j < count; j++)
            place += items[j].key < items[i].key;
        place += __builtin_ctzll(~taken >> place);
        taken |= (uint64_t)1 << place;
        spare[place] = items[i];
    }
    memcpy(items, spare, count * sizeof *items);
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
    enum { FEW = 56 };
    if (count <= FEW)
        counting_sort(items, spare, count);
    else
        radix_sort(items, spare, count, pace);
}

enum { VERY_FEW = 64 };

typedef struct {
    const tsvm_sort *job;
    const tsvm_exec *exec;
    item *scratch; /* twice `capacity` for each worker */
    int64_t capacity;
    bool selects; /* finds only the last that is kept */
} sorting;

/* The first position from `at` whose value may come before values[last]. */
static inline int64_t next_candidate(const float *values, int64_t at, int64_t length, int64_t last,
                                     bool descending) {
    typedef float four __attribute__((vector_size(16), aligned(4), may_alias));
    typedef int64_t two __attribute__((vector_size(16)));
    float sign = descending ? -1 : 1, bound = sign * values[last];
    for (; at + 8 <= length; at += 8) {
        const four *next = (const four *)(values + at);
        two passed = (two)((sign * next[0] >= bound) & (sign * next[1] >= bound));
        if ((passed[0] & passed[1]) != -1)
            break;
    }
    while (at < length && sign * values[at] >= bound)
        at++;
    return at;
}

/* `items` has `count` in order, and room for one more. */
static inline void insert(item *items, int64_t count, item next) {
    for (; count > 0 && items[count - 1].key > next.key; count--)
        items[count] = items[count - 1];
    items[count] = next;
}

/* Where few are kept, candidates gather until there is no more room. The best of them then stay,
 * and the last of those turns most later values away with one comparison. Very few are kept in
 * order all along. */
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
            if (job.kept > VERY_FEW) {
                count += items[count].key < last.key;
                continue;
            }
            insert(items, count, items[count]);
            last = items[count - 1];
            if (tsvm_pace_stops(&pace, count))
                break;
        }
        if (count > job.kept)
            sort_items(items, items + capacity, count, &pace);
    }
    for (int64_t i = 0; i < job.kept; i++)
        job.order[row * job.kept + i] = items[i].position;
}

static uint64_t median_of_three(uint64_t a, uint64_t b, uint64_t c) {
    uint64_t low = a < b ? a : b, high = a < b ? b : a;
    return c < low ? low : c > high ? high : c;
}

static uint64_t middle_of_range(const uint64_t *keys, int64_t count) {
    uint64_t low = keys[0], high = keys[0];
    for (int64_t i = 1; i < count; i++) {
        low = keys[i] < low ? keys[i] : low;
        high = keys[i] > high ? keys[i] : high;
    }
    return low + (high - low) / 2;
}

/* Writes the key at both ends of what is free, and keeps it at the one where it belongs, if any. */
static inline void set_aside(uint64_t key, uint64_t pivot, uint64_t *to, int64_t *below,
                             int64_t *last) {
    to[*below] = to[*last] = key;
    *below += key < pivot;
    *last -= key > pivot;
}

/* Quickselect, through `spare`, which has twice the room. `*rank` becomes the rank among the keys
 * that equal the result. After too many bad pivots it halves the keys' range instead, so no order
 * takes quadratic time. */
static uint64_t select_key(const uint64_t *keys, uint64_t *spare, int64_t count, int64_t *rank,
                           tsvm_pace *pace) {
    const int64_t length = count;
    int64_t work = 0;
    for (int side = 0;; side = !side, work += count) {
        uint64_t pivot = work > 8 * length ? middle_of_range(keys, count)
                                           : median_of_three(keys[count / 4], keys[count / 2],
                                                             keys[count - 1 - count / 4]);
        uint64_t *to = spare + side * length;
        int64_t below = 0, last = count - 1;
        /* Some processors make a load wait for the addresses of earlier stores, so loads go first.
         */
        int64_t i = 0;
        for (; i + 4 <= count; i += 4) {
            const uint64_t next[] = {keys[i], keys[i + 1], keys[i + 2], keys[i + 3]};
#pragma GCC unroll 4
            for (int j = 0; j < 4; j++)
                set_aside(next[j], pivot, to, &below, &last);
        }
        for (; i < count; i++)
            set_aside(keys[i], pivot, to, &below, &last);
        bool is_below = *rank < below;
        if ((!is_below && *rank <= last) || tsvm_pace_stops(pace, count)) {
            *rank -= below;
            return pivot;
        }
        keys = is_below ? to : to + last + 1;
        count = is_below ? below : count - last - 1;
        *rank -= is_below ? 0 : last + 1;
    }
}

static inline __attribute__((always_inline)) void select_in_row(const sorting *s, tsvm_dtype dtype,
                                                                int64_t row, uint64_t *keys) {
    const tsvm_sort job = *s->job;
    for (int64_t i = 0; i < job.length; i++)
        keys[i] =
            tsvm_sort_key(dtype, job.values, row * job.length + i) ^ -(uint64_t)job.descending;
    int64_t rank = job.kept - 1, at = 0;
    uint64_t key = select_key(keys, keys + job.length, job.length, &rank, &(tsvm_pace){s->exec});
    while (at < job.length - 1 && (keys[at] != key || rank-- > 0))
        at++;
    job.order[(row + 1) * job.kept - 1] = at;
}

static void sort_rows(const void *job, int64_t begin, int64_t end, int worker) {
    const sorting *s = job;
    item *items = s->scratch + 2 * s->capacity * worker;
    bool is_float32 = s->job->dtype == TSVM_FLOAT32;
    for (int64_t row = begin; row < end; row++) {
        if (s->selects && is_float32)
            select_in_row(s, TSVM_FLOAT32, row, (uint64_t *)items);
        else if (s->selects)
            select_in_row(s, s->job->dtype, row, (uint64_t *)items);
        else if (is_float32)
            sort_row(s, TSVM_FLOAT32, row, items);
        else
            sort_row(s, s->job->dtype, row, items);
    }
}

tsvm_status *tsvm_cpu_sort(tsvm_exec *exec, const tsvm_sort *job) {
    enum { GRAIN = 4096, SHORT_ROW = 16, FEW_KEPT = 128 /* of the row */ };
    sorting s = {job, exec,
                 .capacity = tsvm_min(job->length, (job->kept > VERY_FEW ? 2 : 1) * job->kept + 1)};
    s.selects = job->only_last && job->length > SHORT_ROW && job->kept > job->length / FEW_KEPT;
    if (s.selects)
        s.capacity = job->length;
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

enum { SEARCHES_AT_ONCE = 8 };

/* Takes no branch on the values, and overlaps the loads of several searches in one row. */
#define DEFINE_SEARCHES(type)                                                                      \
    static void search_##type(const type *sorted, int64_t length, const type *values, bool right,  \
                              int64_t *out) {                                                      \
        int64_t low[SEARCHES_AT_ONCE] = {0};                                                       \
        for (int64_t left = length + 1, half; left > 1; left -= half) {                            \
            half = left / 2;                                                                       \
            _Pragma("GCC unroll 8") for (int i = 0; i < SEARCHES_AT_ONCE; i++) {                   \
                type other = sorted[low[i] + half - 1];                                            \
                low[i] += half & -(int64_t)(right ? other <= values[i] : other < values[i]);       \
            }                                                                                      \
        }                                                                                          \
        memcpy(out, low, sizeof low);                                                              \
    }
DEFINE_SEARCHES(float)
DEFINE_SEARCHES(double)
DEFINE_SEARCHES(int64_t)

/* Plain comparisons can't place a NaN, so this says whether there was none among the values. */
static bool search_several(const tsvm_search *job, int64_t row, int64_t first) {
    int64_t start = row * job->length, *out = job->out + first;
    bool has_nan = false;
    if (job->dtype == TSVM_INT64) {
        search_int64_t((const int64_t *)job->sorted + start, job->length,
                       (const int64_t *)job->values + first, job->right, out);
    } else if (job->dtype == TSVM_FLOAT32) {
        const float *values = (const float *)job->values + first;
        search_float((const float *)job->sorted + start, job->length, values, job->right, out);
        for (int i = 0; i < SEARCHES_AT_ONCE; i++)
            has_nan |= isnan(values[i]) != 0;
    } else {
        const double *values = (const double *)job->values + first;
        search_double((const double *)job->sorted + start, job->length, values, job->right, out);
        for (int i = 0; i < SEARCHES_AT_ONCE; i++)
            has_nan |= isnan(values[i]) != 0;
    }
    return !has_nan;
}

static void search_range(const void *data, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const tsvm_search job = *(const tsvm_search *)data;
    for (int64_t row = begin / job.count; begin < end; row++) {
        for (int64_t past = tsvm_min(end, (row + 1) * job.count); begin < past;) {
            if (past - begin >= SEARCHES_AT_ONCE && search_several(&job, row, begin))
                begin += SEARCHES_AT_ONCE;
            else
                tsvm_search_element(&job, job.dtype, begin++);
        }
    }
}

tsvm_status *tsvm_cpu_search(tsvm_exec *exec, const tsvm_search *job) {
    enum { GRAIN = 1024 };
    tsvm_stoppable_for(exec, job->rows * job->count, GRAIN, search_range, job);
    return NULL;
}
