/* `run --each`: many inputs in one run, spread over threads and printed in order. */
#include <pthread.h>

#include "tools/runmodel/array.h"
#include "tools/runmodel/commands/answer.h"
#include "tools/runmodel/commands/overwrite.h"
#include "tools/runmodel/files.h"
#include "tools/runmodel/inputs/arguments.h"
#include "tools/runmodel/text.h"

typedef struct {
    const char *input;
    char *output;
    bool done;
    buffer printed;
    tsvm_status *status;
} job;

typedef struct {
    session *opened;
    const ranking *ranked;
    ARRAY(job) jobs;
    atomic_size_t next;
    atomic_bool misused;  /* a wrong flag is wrong for every input */
    pthread_mutex_t lock; /* guards the rest, the jobs' `done`, and the two streams */
    size_t finished, printed, failed;
} batch;

/* Puts the input's name, without its folder and extension, in place of the pattern's {}. */
static tsvm_status *name_output(const char *pattern, job *j) {
    const char *gap = strstr(pattern, "{}"), *name = basename(j->input), *dot = strrchr(name, '.');
    int length = (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name));
    if (!gap)
        return failure(ERR_USAGE,
                       "with --each, -o needs {} for each input's name, as in out/{}.npy");
    if (asprintf(&j->output, "%.*s%.*s%s", (int)(gap - pattern), pattern, length, name, gap + 2) >=
        0)
        return NULL;
    j->output = NULL;
    return out_of_memory();
}

static int by_output(const void *a, const void *b) {
    return strcmp(((const job *)a)->output, ((const job *)b)->output);
}

static tsvm_status *check_outputs_differ(const batch *b) {
    job *sorted = calloc(b->jobs.count, sizeof *sorted);
    if (!sorted)
        return out_of_memory();
    memcpy(sorted, b->jobs.items, b->jobs.count * sizeof *sorted);
    qsort(sorted, b->jobs.count, sizeof *sorted, by_output);
    tsvm_status *status = NULL;
    for (size_t i = 1; i < b->jobs.count && !status; i++)
        if (by_output(&sorted[i - 1], &sorted[i]) == 0)
            status = failure(ERR_USAGE, "%s and %s would both be saved as %s", sorted[i - 1].input,
                             sorted[i].input, sorted[i].output);
    free(sorted);
    return status;
}

static tsvm_status *check_nothing_is_lost(const batch *b) {
    TRY(check_outputs_differ(b));
    const char **outputs = calloc(b->jobs.count, sizeof *outputs);
    if (!outputs)
        return out_of_memory();
    for (size_t i = 0; i < b->jobs.count; i++)
        outputs[i] = b->jobs.items[i].output;
    const request *asked = b->opened->asked;
    tsvm_status *status = check_outputs(asked, asked->operand_count, outputs, b->jobs.count);
    free(outputs);
    return status;
}

static tsvm_status *list_jobs(batch *b) {
    const request *asked = b->opened->asked;
    const char *pattern = asked->flags[FLAG_OUTPUT];
    const tsvm_method *method;
    TRY(tsvm_module_method(b->opened->module, asked->flags[FLAG_METHOD], &method));
    for (size_t i = 1, parameter; i < asked->operand_count; i++) {
        if (named_value(method, asked->operands[i], &parameter))
            continue;
        TRY(APPEND(&b->jobs, (job){asked->operands[i]}));
        if (pattern)
            TRY(name_output(pattern, &b->jobs.items[b->jobs.count - 1]));
    }
    if (b->jobs.count == 0)
        return failure(ERR_USAGE, "--each needs at least one input that has no name");
    return pattern ? check_nothing_is_lost(b) : NULL;
}

static void draw_progress(const batch *b) {
    static const char bar[] = "##############################";
    int width = (int)sizeof bar - 1, filled = (int)(b->finished * (size_t)width / b->jobs.count);
    fprintf(stderr, "[%-*.*s] %zu of %zu", width, filled, bar, b->finished, b->jobs.count);
}

static void erase_progress(void) {
    if (is_terminal(stderr))
        fputs("\r\033[K", stderr);
}

static void print_job(batch *b, job *j) {
    const char *message = tsvm_status_message(j->status);
    if (j->status) {
        b->failed++;
        fputs("runmodel: ", stderr);
        if (strncmp(message, j->input, strlen(j->input)) != 0) {
            print_name(stderr, j->input, 0);
            fputs(": ", stderr);
        }
        fprintf(stderr, "%s\n", message);
    } else {
        fwrite(j->printed.bytes, 1, j->printed.size, stdout);
        fflush(stdout);
    }
    free(j->printed.bytes);
    j->printed = (buffer){0};
}

static void finish(batch *b, job *j) {
    pthread_mutex_lock(&b->lock);
    j->done = true;
    b->finished++;
    erase_progress();
    while (b->printed < b->jobs.count && b->jobs.items[b->printed].done)
        print_job(b, &b->jobs.items[b->printed++]);
    if (is_terminal(stderr))
        draw_progress(b);
    pthread_mutex_unlock(&b->lock);
}

static tsvm_status *print_answer(FILE *stream, const void *asked) {
    return answer(stream, asked);
}

static tsvm_status *work(void *shared, size_t index) {
    batch *b = shared;
    for (size_t at; !b->misused && (at = b->next++) < b->jobs.count;) {
        job *j = &b->jobs.items[at];
        question q = {b->opened, b->ranked, b->opened->contexts[index], j->input, j->output};
        tsvm_status *status = print_to_buffer(print_answer, &q, &j->printed);
        if (tsvm_status_code(status) == ERR_USAGE) {
            b->misused = true;
            return status;
        }
        j->status = status;
        TRY(check_interrupt());
        finish(b, j);
    }
    return NULL;
}

static tsvm_status *run_batch(batch *b) {
    size_t workers = 1;
    TRY(request_count(b->opened->asked, FLAG_WORKERS, MOST_THREADS, &workers));
    TRY(list_jobs(b));
    for (size_t i = 0; i < workers; i++)
        TRY(session_new_context(b->opened, &(tsvm_context *){NULL}));
    tsvm_status *status = run_on_threads(work, b, workers);
    erase_progress();
    return status || b->failed == 0 ? status
                                    : failure(TSVM_ERR_VALUE, "%zu of %zu input%s failed",
                                              b->failed, b->jobs.count, plural(b->jobs.count));
}

tsvm_status *answer_each(session *opened, const ranking *ranked) {
    batch b = {opened, ranked, .lock = PTHREAD_MUTEX_INITIALIZER};
    tsvm_status *status = run_batch(&b);
    for (size_t i = 0; i < b.jobs.count; i++) {
        free(b.jobs.items[i].output);
        free(b.jobs.items[i].printed.bytes);
        tsvm_status_free(b.jobs.items[i].status);
    }
    free(b.jobs.items);
    return status;
}
