/* runmodel bench: repeats one call from one thread or several, and reports its latency. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tools/runmodel/call.h"
#include "tools/runmodel/commands.h"

enum { WARM_UP_CALLS = 2 };
/* A warm-up also lasts this share of the measurement, for the caches and the clock speed. */
static const double warm_up_share = 0.1;

typedef struct {
    float *items; /* seconds */
    size_t count, capacity;
} timings;

typedef struct {
    tsvm_context *context;
    call prepared; /* its own, since the model may write to its arguments */
    double deadline;
    timings times;
    tsvm_status *status;
    pthread_t thread;
    char apart[64]; /* keeps neighbours out of each other's cache lines */
} worker;

static tsvm_status *timings_add(timings *times, float seconds) {
    if (times->count == times->capacity) {
        size_t capacity = 2 * times->capacity + 1024;
        float *items = realloc(times->items, capacity * sizeof *items);
        if (!items)
            return out_of_memory();
        times->items = items;
        times->capacity = capacity;
    }
    times->items[times->count++] = seconds;
    return NULL;
}

/* Makes at least `least` calls, and goes on until the deadline. Each includes freeing its result.
 */
static tsvm_status *repeat(worker *self, size_t least) {
    self->times.count = 0;
    for (double start = now(), end; self->times.count < least || start < self->deadline;
         start = end) {
        tsvm_value *result;
        TRY(call_make(self->context, &self->prepared, &result));
        tsvm_value_free(result);
        end = now();
        TRY(timings_add(&self->times, (float)(end - start)));
    }
    return NULL;
}

static void *work(void *argument) {
    worker *self = argument;
    self->status = repeat(self, 1);
    return NULL;
}

static tsvm_status *prepare(session *opened, worker *self) {
    TRY(session_new_context(opened, &self->context));
    const char *path = opened->asked->flags[FLAG_CALLS];
    if (!path)
        return call_from_operands(opened, &self->prepared);
    tsvm_value *records;
    TRY(load_recorded_calls(path, &records));
    const tsvm_value *first = tsvm_value_item(records, 0);
    tsvm_status *status = first ? call_from_record(opened, first, &self->prepared)
                                : failure(TSVM_ERR_FORMAT, "%s holds no call", path);
    tsvm_value_free(records);
    return status;
}

/* The first worker runs on this thread. */
static tsvm_status *run_together(worker *workers, size_t count, double seconds) {
    double deadline = now() + seconds;
    for (size_t i = 0; i < count; i++)
        workers[i].deadline = deadline;
    size_t started = 1;
    int error = 0;
    while (started < count && !error) {
        error = pthread_create(&workers[started].thread, NULL, work, &workers[started]);
        started += !error;
    }
    tsvm_status *status =
        error ? failure(TSVM_ERR_MEMORY, "cannot start a thread: %s", strerror(error))
              : repeat(&workers[0], 1);
    for (size_t i = 1; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
        if (status)
            tsvm_status_free(workers[i].status);
        else
            status = workers[i].status;
    }
    return status;
}

static int by_time(const void *a, const void *b) {
    float x = *(const float *)a, y = *(const float *)b;
    return (x > y) - (x < y);
}

static void report(const session *opened, timings *all, double first, double elapsed) {
    qsort(all->items, all->count, sizeof *all->items, by_time);
    const struct {
        const char *name;
        double figure;
    } figures[] = {
        {"load_ms", 1e3 * opened->load_seconds},
        {"first_ms", 1e3 * first},
        {"min_ms", 1e3 * all->items[0]},
        {"median_ms", 1e3 * all->items[all->count / 2]},
        {"p99_ms", 1e3 * all->items[all->count * 99 / 100]},
        {"calls_per_second", (double)all->count / elapsed},
    };
    bool json = opened->asked->flags[FLAG_JSON];
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        if (json)
            printf("%s\"%s\": %.6g", i == 0 ? "{" : ", ", figures[i].name, figures[i].figure);
        else
            printf("%-18s%.6g\n", figures[i].name, figures[i].figure);
    }
    printf(json ? ", \"calls\": %zu}\n" : "calls             %zu\n", all->count);
}

static tsvm_status *measure(session *opened, worker *workers, size_t count, double seconds) {
    for (size_t i = 0; i < count; i++)
        TRY(prepare(opened, &workers[i]));
    TRY(repeat(&workers[0], 1));
    double first = workers[0].times.items[0];
    for (size_t i = 0; i < count; i++) {
        workers[i].deadline = now() + warm_up_share * seconds / (double)count;
        TRY(repeat(&workers[i], WARM_UP_CALLS));
    }
    double start = now();
    TRY(run_together(workers, count, seconds));
    double elapsed = now() - start;
    for (size_t i = 1; i < count; i++)
        for (size_t at = 0; at < workers[i].times.count; at++)
            TRY(timings_add(&workers[0].times, workers[i].times.items[at]));
    report(opened, &workers[0].times, first, elapsed);
    return NULL;
}

static tsvm_status *bench(session *opened) {
    size_t count = 1;
    double seconds = 1;
    TRY(request_count(opened->asked, FLAG_WORKERS, MOST_CONTEXTS, &count));
    TRY(request_seconds(opened->asked, FLAG_SECONDS, &seconds));
    worker *workers = calloc(count, sizeof *workers);
    if (!workers)
        return out_of_memory();
    tsvm_status *status = measure(opened, workers, count, seconds);
    for (size_t i = 0; i < count; i++) {
        values_free(&workers[i].prepared.args);
        free(workers[i].times.items);
    }
    free(workers);
    return status;
}

tsvm_status *command_bench(const request *asked) {
    if (asked->flags[FLAG_CALLS] && (asked->operand_count > 1 || asked->flags[FLAG_METHOD]))
        return failure(ERR_USAGE, "--calls names the method and the inputs, so give no others");
    return with_session(asked, bench);
}
