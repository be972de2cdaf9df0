/* runmodel profile: repeats one call, and reports its time by operator and by source line. */
#include <inttypes.h>

#include "tools/runmodel/array.h"
#include "tools/runmodel/commands/commands.h"
#include "tools/runmodel/commands/overwrite.h"
#include "tools/runmodel/files.h"
#include "tools/runmodel/inputs/call.h"
#include "tools/runmodel/outputs/json_output.h"
#include "tools/runmodel/text.h"

enum { WARM_UP_CALLS = 2, MOST_EVENTS = 1 << 20 };

typedef struct {
    double runs, nanoseconds, flops;
} cost;

/* An operator on one line of source, or all the operators or all the lines of a row of a table. */
typedef struct {
    char *name, *file;
    int64_t line;
    cost spent;
} site;

typedef ARRAY(site) sites;

typedef struct {
    size_t site;
    int64_t start_ns, duration_ns;
} event;

typedef struct {
    sites all;
    size_t last;         /* the site of the operator before */
    ARRAY(event) events; /* of the latest call */
    double calls, nanoseconds;
    tsvm_status *status;
} recording;

/* Calls repeat themselves, so the search starts where the last one ended. */
static tsvm_status *find_site(recording *r, const char *name, const char *file, int64_t line) {
    for (size_t tried = 0; tried < r->all.count; tried++) {
        r->last = (r->last + 1) % r->all.count;
        const site *at = &r->all.items[r->last];
        if (at->line == line && strcmp(at->name, name) == 0 && strcmp(at->file, file) == 0)
            return NULL;
    }
    r->last = r->all.count;
    TRY(APPEND(&r->all, (site){strdup(name), strdup(file), line}));
    return r->all.items[r->last].name && r->all.items[r->last].file ? NULL : out_of_memory();
}

static void add_cost(cost *sum, cost more) {
    *sum =
        (cost){sum->runs + more.runs, sum->nanoseconds + more.nanoseconds, sum->flops + more.flops};
}

static void record(void *user, const char *name, const char *file, int64_t line, int64_t start_ns,
                   int64_t duration_ns, int64_t flops) {
    recording *r = user;
    if (r->status || (r->status = find_site(r, name, file ? file : "", line)))
        return;
    add_cost(&r->all.items[r->last].spent, (cost){1, (double)duration_ns, (double)flops});
    r->nanoseconds += (double)duration_ns;
    if (r->events.count < MOST_EVENTS)
        r->status = APPEND(&r->events, (event){r->last, start_ns, duration_ns});
}

static tsvm_status *measure(session *opened, call *prepared, recording *r) {
    double seconds = 1;
    tsvm_context *context;
    tsvm_value *result;
    TRY(request_number(opened->asked, FLAG_SECONDS, &seconds));
    TRY(session_new_context(opened, &context));
    TRY(call_to_repeat(opened, prepared));
    for (int i = 0; i < WARM_UP_CALLS; i++) {
        TRY(call_make(context, prepared, &result));
        tsvm_value_free(result);
    }
    TRY(tsvm_context_set_trace(context, record, r));
    for (double deadline = now() + seconds; r->calls == 0 || now() < deadline; r->calls++) {
        r->events.count = 0;
        TRY(call_make(context, prepared, &result));
        tsvm_value_free(result);
    }
    tsvm_status *status = r->status;
    r->status = NULL;
    return status;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const site *)a)->name, ((const site *)b)->name);
}

static int by_line(const void *a, const void *b) {
    const site *x = a, *y = b;
    return x->line != y->line ? (x->line > y->line) - (x->line < y->line)
                              : strcmp(x->file, y->file);
}

static int slowest_first(const void *a, const void *b) {
    double x = ((const site *)a)->spent.nanoseconds, y = ((const site *)b)->spent.nanoseconds;
    return (x < y) - (x > y);
}

/* Merges the sites that are equal in that order, and returns how many rows remain. */
static size_t merge(site *rows, size_t count, int (*order)(const void *, const void *)) {
    qsort(rows, count, sizeof *rows, order);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept > 0 && order(&rows[kept - 1], &rows[i]) == 0)
            add_cost(&rows[kept - 1].spent, rows[i].spent);
        else
            rows[kept++] = rows[i];
    }
    qsort(rows, kept, sizeof *rows, slowest_first);
    return kept;
}

/* Adds it to the document's `list` where there is a document, and else prints it. */
static void show_row(const recording *r, const site *row, bool lines, document *d,
                     json_object *list) {
    double nanoseconds = row->spent.nanoseconds, runs = row->spent.runs / r->calls;
    double ms = nanoseconds / r->calls / 1e6,
           share = nanoseconds ? nanoseconds / r->nanoseconds : 0;
    double gflops = nanoseconds ? row->spent.flops / nanoseconds : 0;
    if (d) {
        json_object *object = add_object(d, list, NULL);
        add_text(d, object, lines ? "file" : "operator", lines ? row->file : row->name);
        if (lines)
            add_int(d, object, "line", row->line);
        add_float(d, object, "ms", ms);
        add_float(d, object, "share", share);
        add_float(d, object, "runs", runs);
        add_float(d, object, "gflops", gflops);
        return;
    }
    printf("%10.4f %6.1f%% %8.6g ", ms, 100 * share, runs);
    printf(gflops > 0 ? "%8.1f  " : "          ", gflops);
    print_name(stdout, !lines ? row->name : row->line ? row->file : "(no source line)", 0);
    printf(lines && row->line ? ":%" PRId64 "\n" : "\n", row->line);
}

/* `rows` has space for every site. `d` may be NULL. */
static void show_table(const recording *r, site *rows, size_t most, bool lines, document *d) {
    for (size_t i = 0; i < r->all.count; i++)
        rows[i] = r->all.items[i];
    size_t count = merge(rows, r->all.count, lines ? by_line : by_name);
    json_object *list = d ? add_array(d, d->root, lines ? "lines" : "operators") : NULL;
    if (!d)
        print_heading(BOLD, "\n        ms   share     runs  GFLOP/s  %s",
                      lines ? "line" : "operator");
    for (size_t i = 0; i < count && i < most; i++)
        show_row(r, &rows[i], lines, d, list);
    if (!d && count > most)
        printf("%37s... and %zu more\n", "", count - most);
}

static tsvm_status *print_tables(const recording *r, site *rows, size_t most, bool json) {
    double ms = r->nanoseconds / r->calls / 1e6;
    document d = json ? document_new() : (document){0};
    if (json) {
        add_int(&d, d.root, "calls", (int64_t)r->calls);
        add_float(&d, d.root, "operators_ms", ms);
    } else {
        printf("Calls: %.0f. In each, operators took %.6g ms.\n", r->calls, ms);
    }
    show_table(r, rows, most, false, json ? &d : NULL);
    show_table(r, rows, most, true, json ? &d : NULL);
    return json ? document_print(&d, stdout) : NULL;
}

/* In the Trace Event Format, whose times are in microseconds. Each event is a document of its own,
 * since there may be a million. */
static tsvm_status *print_trace(FILE *stream, const void *recorded) {
    const recording *r = recorded;
    fputs("{\"traceEvents\":[\n", stream);
    for (size_t i = 0; i < r->events.count; i++) {
        const event *each = &r->events.items[i];
        const site *at = &r->all.items[each->site];
        document d = document_new();
        add_text(&d, d.root, "name", at->name);
        add_text(&d, d.root, "ph", "X");
        add_int(&d, d.root, "pid", 1);
        add_int(&d, d.root, "tid", 1);
        add_double(&d, d.root, "ts", (double)(each->start_ns - r->events.items[0].start_ns) / 1e3);
        add_double(&d, d.root, "dur", (double)each->duration_ns / 1e3);
        json_object *args = add_object(&d, d.root, "args");
        add_text(&d, args, "file", at->file);
        add_int(&d, args, "line", at->line);
        fputs(i > 0 ? "," : "", stream);
        TRY(document_print(&d, stream));
    }
    fputs("]}\n", stream);
    return NULL;
}

static tsvm_status *report(const recording *r, const request *asked) {
    size_t most = asked->flags[FLAG_JSON] ? SIZE_MAX : 20;
    TRY(request_count(asked, FLAG_TOP, INT32_MAX, &most));
    site *rows = calloc(r->all.count + 1, sizeof *rows);
    tsvm_status *status =
        rows ? print_tables(r, rows, most, asked->flags[FLAG_JSON]) : out_of_memory();
    free(rows);
    const char *path = asked->flags[FLAG_TRACE];
    if (status || !path)
        return status;
    buffer trace;
    status = print_to_buffer(print_trace, r, &trace);
    return write_and_free(status, path, trace);
}

static tsvm_status *profile(session *opened) {
    call prepared = {0};
    recording r = {0};
    tsvm_status *status = measure(opened, &prepared, &r);
    if (!status)
        status = report(&r, opened->asked);
    for (size_t i = 0; i < r.all.count; i++) {
        free(r.all.items[i].name);
        free(r.all.items[i].file);
    }
    free(r.all.items);
    free(r.events.items);
    tsvm_status_free(r.status);
    call_free(&prepared);
    return status;
}

tsvm_status *command_profile(const request *asked) {
    TRY(check_outputs(asked, asked->operand_count, &asked->flags[FLAG_TRACE], 1));
    return with_session(asked, profile);
}
