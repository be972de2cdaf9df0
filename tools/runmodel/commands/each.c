/* `run --each`: many inputs in one run, spread over threads and printed in order. */
#include <pthread.h>

#include "tools/runmodel/commands/answer.h"
#include "tools/runmodel/commands/batch.h"
#include "tools/runmodel/commands/jobs.h"
#include "tools/runmodel/text.h"

enum { LARGEST_BATCH = 1 << 16 };

typedef struct {
    session *opened;
    const ranking *ranked;
    size_t batch_size;   /* 0 without --batch */
    atomic_bool stopped; /* by what is wrong for every input, such as a flag */

    pthread_mutex_t taking; /* guards the source, and is held while a line is awaited */
    job_source source;

    pthread_mutex_t printing; /* guards the rest, the jobs' `done`, and the two streams */
    job *oldest, **end;       /* the jobs that are taken and not yet printed */
    size_t finished, failed;
} crew;

static void draw_progress(const crew *c) {
    static const char bar[] = "##############################";
    size_t total = c->source.listed.count;
    if (total == 0 || !is_terminal(stderr))
        return;
    int width = (int)sizeof bar - 1, filled = (int)(c->finished * (size_t)width / total);
    fprintf(stderr, "[%-*.*s] %zu of %zu", width, filled, bar, c->finished, total);
}

static void erase_progress(void) {
    if (is_terminal(stderr))
        fputs("\r\033[K", stderr);
}

/* A program that sends a line waits for one, so it gets a failure as JSON too. */
static void print_failure(const crew *c, const job *j) {
    const char *message = tsvm_status_message(j->status), *text = j->input.text;
    fputs("runmodel: ", stderr);
    if (j->input.line || strncmp(message, text, strlen(text)) != 0) {
        print_input_name(stderr, &j->input);
        fputs(": ", stderr);
    }
    fprintf(stderr, "%s\n", message);
    if (!j->input.line || !c->opened->asked->flags[FLAG_JSON])
        return;
    document d = document_new();
    add_int(&d, d.root, "line", (int64_t)j->input.line);
    add_text(&d, d.root, "error", message);
    add_text(&d, d.root, "kind", code_name(tsvm_status_code(j->status)));
    tsvm_status_free(document_print(&d, stdout));
}

static tsvm_status *finish(crew *c, job *const *jobs, size_t count) {
    pthread_mutex_lock(&c->printing);
    for (size_t i = 0; i < count; i++)
        jobs[i]->done = true;
    c->finished += count;
    erase_progress();
    bool written = true;
    for (job *j; (j = c->oldest) && j->done; job_free(j)) {
        c->failed += j->status != NULL;
        if (j->status)
            print_failure(c, j);
        else
            fwrite(j->printed.bytes, 1, j->printed.size, stdout);
        written &= fflush(stdout) == 0;
        c->oldest = j->next;
        c->end = j->next ? c->end : &c->oldest;
    }
    draw_progress(c);
    pthread_mutex_unlock(&c->printing);
    return written ? NULL : failure(TSVM_ERR_IO, "cannot write to standard output");
}

static tsvm_status *take(crew *c, job **jobs, size_t most, size_t *count) {
    tsvm_status *status = NULL;
    pthread_mutex_lock(&c->taking);
    for (*count = 0; *count < most && !c->stopped; ++*count) {
        job *j = NULL;
        status = check_interrupt();
        status = status ? status : jobs_take(&c->source, &j);
        if (status || !j) {
            c->stopped |= status != NULL;
            job_free(j);
            break;
        }
        pthread_mutex_lock(&c->printing);
        *c->end = jobs[*count] = j;
        c->end = &j->next;
        pthread_mutex_unlock(&c->printing);
    }
    pthread_mutex_unlock(&c->taking);
    return status;
}

typedef struct {
    question q;
    const call *made; /* NULL where the call is still to be made */
    const tsvm_value *result;
} reply;

static tsvm_status *print_reply(FILE *stream, const void *subject) {
    const reply *r = subject;
    return r->made ? present(stream, &r->q, r->made, r->result) : answer(stream, &r->q);
}

static void answer_job(const crew *c, tsvm_context *context, job *j, const call *made,
                       const tsvm_value *result) {
    reply r = {{c->opened, c->ranked, context, &j->input, j->output}, made, result};
    j->status = print_to_buffer(print_reply, &r, &j->printed);
}

/* Where the call fails, each input is tried alone, so that a bad one spoils no other. */
static void answer_together(const crew *c, tsvm_context *context, job *const *jobs,
                            const call *const *calls, size_t count) {
    values results = {0};
    tsvm_status *status = call_as_batch(c->opened, context, calls, count, &results);
    if (status && (count == 1 || tsvm_status_code(status) == ERR_USAGE)) {
        jobs[0]->status = status;
    } else {
        for (size_t i = 0; i < count; i++) {
            if (status)
                answer_together(c, context, jobs + i, calls + i, 1);
            else
                answer_job(c, context, jobs[i], calls[i], results.items[i]);
        }
        tsvm_status_free(status);
    }
    values_free(&results);
}

/* Inputs that are alike, one after another, share a call. */
static tsvm_status *answer_batch(const crew *c, tsvm_context *context, job *const *jobs,
                                 size_t count) {
    call *calls = calloc(count, sizeof *calls);
    const call **run_calls = calloc(count, sizeof *run_calls);
    job **run_jobs = calloc(count, sizeof *run_jobs);
    bool has_memory = calls && run_calls && run_jobs;
    size_t length = 0;
    for (size_t i = 0; has_memory && i < count; i++) {
        if (jobs[i]->status ||
            (jobs[i]->status = call_from_operands(c->opened, &jobs[i]->input, &calls[i])))
            continue;
        if (length > 0 && !can_batch(run_calls[0], &calls[i])) {
            answer_together(c, context, run_jobs, run_calls, length);
            length = 0;
        }
        run_jobs[length] = jobs[i];
        run_calls[length++] = &calls[i];
    }
    if (length > 0)
        answer_together(c, context, run_jobs, run_calls, length);
    for (size_t i = 0; calls && i < count; i++)
        call_free(&calls[i]);
    free(run_jobs);
    free(run_calls);
    free(calls);
    return has_memory ? NULL : out_of_memory();
}

static tsvm_status *work_through(crew *c, tsvm_context *context, job **jobs, size_t most) {
    for (;;) {
        size_t count;
        TRY(take(c, jobs, most, &count));
        if (count == 0)
            return NULL;
        if (c->batch_size)
            TRY(answer_batch(c, context, jobs, count));
        else if (!jobs[0]->status)
            answer_job(c, context, jobs[0], NULL, NULL);
        for (size_t i = 0; i < count; i++)
            if (tsvm_status_code(jobs[i]->status) == ERR_USAGE)
                return failure(ERR_USAGE, "%s", tsvm_status_message(jobs[i]->status));
        TRY(check_interrupt());
        TRY(finish(c, jobs, count));
    }
}

static tsvm_status *work(void *shared, size_t index) {
    crew *c = shared;
    size_t most = c->batch_size ? c->batch_size : 1;
    job **jobs = calloc(most, sizeof *jobs);
    tsvm_status *status =
        jobs ? work_through(c, c->opened->contexts[index], jobs, most) : out_of_memory();
    c->stopped |= status != NULL;
    free(jobs);
    return status;
}

static tsvm_status *run_crew(crew *c) {
    size_t workers = 1;
    TRY(request_count(c->opened->asked, FLAG_WORKERS, MOST_THREADS, &workers));
    TRY(request_count(c->opened->asked, FLAG_BATCH, LARGEST_BATCH, &c->batch_size));
    TRY(jobs_open(c->opened, &c->source));
    for (size_t i = 0; i < workers; i++)
        TRY(session_new_context(c->opened, &(tsvm_context *){NULL}));
    tsvm_status *status = run_on_threads(work, c, workers);
    erase_progress();
    return status || c->failed == 0 ? status
                                    : failure(TSVM_ERR_VALUE, "%zu of %zu input%s failed",
                                              c->failed, c->finished, plural(c->finished));
}

tsvm_status *answer_each(session *opened, const ranking *ranked) {
    crew c = {opened, ranked, .taking = PTHREAD_MUTEX_INITIALIZER,
              .printing = PTHREAD_MUTEX_INITIALIZER, .end = &c.oldest};
    tsvm_status *status = run_crew(&c);
    for (job *j; (j = c.oldest); job_free(j))
        c.oldest = j->next;
    jobs_close(&c.source);
    return status;
}
