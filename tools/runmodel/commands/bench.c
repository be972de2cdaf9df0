/* runmodel bench: repeats one call from one thread or several, and reports its latency. */
#include <stdlib.h>
#include <string.h>

#include "tools/runmodel/array.h"
#include "tools/runmodel/commands/commands.h"
#include "tools/runmodel/inputs/call.h"
#include "tools/runmodel/outputs/json_output.h"
#include "tools/runmodel/threads.h"

/* On a GPU, the third call captures the graph that the others replay. */
enum { WARM_UP_CALLS = 3 };
/* A warm-up also lasts this share of the measurement, for the caches and the clock speed. */
static const double warm_up_share = 0.1;

typedef ARRAY(float) timings; /* seconds */

typedef struct {
    tsvm_context *context;
    call prepared; /* its own, since the model may write to its arguments */
    double deadline;
    timings times;
    char apart[64]; /* keeps neighbours out of each other's cache lines */
} worker;

/* Makes at least `least` calls, and goes on until the deadline. A call includes its freeing. */
static tsvm_status *repeat(worker *self, size_t least) {
    self->times.count = 0;
    for (double start = now(), end; self->times.count < least || start < self->deadline;
         start = end) {
        tsvm_value *result;
        TRY(call_make(self->context, &self->prepared, &result));
        tsvm_value_free(result);
        end = now();
        TRY(APPEND(&self->times, (float)(end - start)));
    }
    return NULL;
}

static tsvm_status *work(void *workers, size_t index) {
    return repeat((worker *)workers + index, 1);
}

/* The arguments go to the module's device once, so that the calls do not time their copies. */
static tsvm_status *prepare(session *opened, worker *self) {
    const char *device;
    TRY(session_new_context(opened, &self->context));
    TRY(call_to_repeat(opened, &self->prepared));
    TRY(tsvm_module_device(opened->module, NULL, &device));
    values *args = &self->prepared.args;
    for (size_t i = 0; i < args->count && strcmp(device, "cpu") != 0; i++) {
        tsvm_value *moved = NULL;
        TRY(args->items[i] ? tsvm_context_move(self->context, args->items[i], device, &moved)
                           : NULL);
        tsvm_value_free(args->items[i]);
        args->items[i] = moved;
    }
    return NULL;
}

static int by_time(const void *a, const void *b) {
    float x = *(const float *)a, y = *(const float *)b;
    return (x > y) - (x < y);
}

static tsvm_status *report(const session *opened, timings *all, double first, double elapsed) {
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
    if (opened->asked->flags[FLAG_JSON]) {
        document d = document_new();
        for (size_t i = 0; i < COUNT_OF(figures); i++)
            add_float(&d, d.root, figures[i].name, figures[i].figure);
        add_int(&d, d.root, "calls", (int64_t)all->count);
        return document_print(&d, stdout);
    }
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        printf("%-18s%.6g\n", figures[i].name, figures[i].figure);
    printf("calls             %zu\n", all->count);
    return NULL;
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
    for (size_t i = 0; i < count; i++)
        workers[i].deadline = start + seconds;
    TRY(run_on_threads(work, workers, count));
    double elapsed = now() - start;
    for (size_t i = 1; i < count; i++)
        for (size_t at = 0; at < workers[i].times.count; at++)
            TRY(APPEND(&workers[0].times, workers[i].times.items[at]));
    return report(opened, &workers[0].times, first, elapsed);
}

static tsvm_status *bench(session *opened) {
    size_t count = 1;
    double seconds = 1;
    TRY(request_count(opened->asked, FLAG_WORKERS, MOST_THREADS, &count));
    TRY(request_number(opened->asked, FLAG_SECONDS, &seconds));
    worker *workers = calloc(count, sizeof *workers);
    if (!workers)
        return out_of_memory();
    tsvm_status *status = measure(opened, workers, count, seconds);
    for (size_t i = 0; i < count; i++) {
        call_free(&workers[i].prepared);
        free(workers[i].times.items);
    }
    free(workers);
    return status;
}

tsvm_status *command_bench(const request *asked) {
    return with_session(asked, bench);
}
