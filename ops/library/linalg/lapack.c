/* Opens LAPACK, and calls its routines as Fortran expects. */
#include "ops/library/linalg/lapack.h"

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "vm/base/portable.h"
#include "vm/base/stack.h"

enum {
    MOST_ARGUMENTS = 20,
    /* OpenBLAS has buffers for 50 callers or more, and prints a warning when they run out. */
    MOST_CALLERS = 24,
    /* A workspace takes up to seven times the square of the shorter side. */
    LONGEST_SHORTER_SIDE = 16384,
};

static const struct {
    const char *name, *signature;
} routines[TSVM_LAPACK_ROUTINE_COUNT][2] = {
#define ROUTINE(id, real, of_reals, complex, of_complex) {{real, of_reals}, {complex, of_complex}},
#include "ops/library/linalg/lapack.def"
#undef ROUTINE
};

/* Written once, and then it stays for the life of the process. */
static struct {
    void *functions[TSVM_LAPACK_ROUTINE_COUNT][4]; /* s, d, c and z */
    bool is_open;
    char why_not[200];
    unsigned most_callers;
    sem_t turns;
} library;

/* The callers that a forked child's parent had will never finish there. */
static void reset_turns(void) {
    sem_init(&library.turns, 0, library.most_callers);
}

/* The host says how many threads tsvm may use, so OpenBLAS gets none of its own, unless the host
 * had loaded it and so owns its settings. Its build without threads may have no locks either. */
static void settle_threads(void *handle, bool is_ours) {
    enum { SERIAL, PTHREADS };
    int (*threading)(void) = dlsym(handle, "openblas_get_parallel");
    void (*set_threads)(int) = dlsym(handle, "openblas_set_num_threads");
    if (threading && threading() == PTHREADS && set_threads && is_ours)
        set_threads(1);
    library.most_callers = threading && threading() == SERIAL ? 1 : MOST_CALLERS;
    reset_turns();
    pthread_atfork(NULL, NULL, reset_turns);
}

static void open_library(void) {
    void *earlier = dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_NOLOAD);
    /* Threads that it starts as it loads must take none of the host's signals. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    void *handle = dlopen("liblapack.so.3", RTLD_NOW | RTLD_NODELETE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!handle)
        snprintf(library.why_not, sizeof library.why_not, "%s", dlerror());
    if (earlier)
        dlclose(earlier);
    if (!handle)
        return;
    for (int routine = 0; routine < TSVM_LAPACK_ROUTINE_COUNT; routine++)
        for (int kind = 0; kind < 4; kind++) {
            char name[16];
            snprintf(name, sizeof name, "%c%s_", "sdcz"[kind], routines[routine][kind / 2].name);
            library.functions[routine][kind] = dlsym(handle, name);
        }
    settle_threads(handle, !earlier);
    library.is_open = true;
}

static atomic_bool has_tried;

static tsvm_status *open_once(void *unused) {
    (void)unused;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_library);
    has_tried = true;
    return NULL;
}

tsvm_status *tsvm_lapack_open(void) {
    if (!has_tried)
        TSVM_TRY(tsvm_with_stack(TSVM_STACK_FOR_CODE, NULL, open_once, NULL));
    if (library.is_open)
        return NULL;
    return tsvm_error(TSVM_ERR_UNSUPPORTED,
                      "this needs LAPACK: on Debian or Ubuntu, install libopenblas0 (%s)",
                      library.why_not);
}

bool tsvm_lapack_is_present(void) {
    if (has_tried)
        return library.is_open;
    tsvm_status *status = tsvm_lapack_open();
    bool opened = !status;
    tsvm_status_free(status);
    return opened;
}

bool tsvm_lapack_can_count(int64_t rows, int64_t columns) {
    int64_t shorter = tsvm_min(rows, columns);
    return shorter <= LONGEST_SHORTER_SIDE &&
           tsvm_max(rows, columns) <= INT32_MAX / tsvm_max(shorter, 1);
}

/* Fortran takes every argument by its address, and then the length of each string. */
typedef struct {
    tsvm_exec *exec;
    tsvm_dtype dtype;
    void *function;
    const char *signature;
    void *arguments[MOST_ARGUMENTS];
    union {
        int32_t count;
        char letter;
    } values[MOST_ARGUMENTS];
    /* Where a routine says what it wants of each workspace. */
    union {
        float f32;
        double f64[2];
        int32_t i32;
    } wanted[3];
    int32_t info;
    bool has_workspace, is_empty;
} invocation;

static bool all_finite(tsvm_dtype dtype, const void *data, int64_t count) {
    bool finite = true, is_single = tsvm_dtype_to_real(dtype) == TSVM_FLOAT32;
    for (int64_t i = 0; i < count << tsvm_dtype_is_complex(dtype); i++)
        finite &= is_single ? isfinite(((const float *)data)[i]) != 0
                            : isfinite(((const double *)data)[i]) != 0;
    return finite;
}

/* Workspaces are set up for a query. */
static tsvm_status *bind_arguments(invocation *call, const int64_t *numbers, void *const *arrays) {
    int at = 0, strings = 0, workspaces = 0;
    int64_t rows = 0, columns = 0;
    for (const char *kind = call->signature; *kind; kind++, at++) {
        call->arguments[at] = &call->values[at];
        if (*kind == 'c') {
            call->values[at].letter = (char)*numbers++;
            strings++;
        } else if (*kind == 'p' || *kind == 'F') {
            call->arguments[at] = *arrays++;
            if (*kind == 'F' && !call->is_empty &&
                !all_finite(call->dtype, call->arguments[at], *numbers * columns))
                return tsvm_error(TSVM_ERR_VALUE, "expected a matrix of finite numbers");
        } else if (*kind == 'e') {
            call->arguments[at] = &call->info;
        } else if (strchr("WRI", *kind)) {
            call->arguments[at++] = &call->wanted[workspaces++];
            call->arguments[at] = &call->values[at];
            call->values[at].count = -1;
            call->has_workspace = true;
        } else {
            int64_t number = *numbers++;
            columns = *kind == 'n' ? number : columns;
            rows = *kind == 'm' || *kind == 'l' ? tsvm_max(rows, number) : rows;
            if (number > INT32_MAX || !tsvm_lapack_can_count(rows, columns))
                return tsvm_error(TSVM_ERR_UNSUPPORTED,
                                  "a matrix of %" PRId64 " by %" PRId64
                                  " is too large for LAPACK's 32-bit sizes",
                                  rows, columns);
            call->is_empty |= number == 0 && (*kind == 'm' || *kind == 'n');
            call->values[at].count = (int32_t)tsvm_max(number, *kind == 'l');
        }
    }
    assert(at + strings <= MOST_ARGUMENTS);
    while (strings--)
        call->arguments[at++] = (void *)1; /* NOLINT(performance-no-int-to-ptr): a size_t */
    return NULL;
}

static tsvm_status *allocate_workspaces(invocation *call) {
    tsvm_dtype real = tsvm_dtype_to_real(call->dtype);
    int at = 0, workspace = 0;
    for (const char *kind = call->signature; *kind; kind++, at++) {
        if (!strchr("WRI", *kind))
            continue;
        /* A float may have rounded the count down. */
        double count = *kind == 'I'           ? (double)call->wanted[workspace].i32
                       : real == TSVM_FLOAT32 ? call->wanted[workspace].f32 * (1 + 0x1p-22)
                                              : call->wanted[workspace].f64[0];
        if (!(count >= 0 && count < INT32_MAX))
            return tsvm_error(TSVM_ERR_UNSUPPORTED,
                              "the workspace is too large for LAPACK's 32-bit sizes");
        size_t size = tsvm_element_size(*kind == 'W'   ? call->dtype
                                        : *kind == 'R' ? real
                                                       : TSVM_INT32);
        call->values[at + 1].count = (int32_t)count + 1;
        TSVM_TRY(tsvm_scratch(call->exec, (size_t)count + 1, size, &call->arguments[at++]));
        workspace++;
    }
    return NULL;
}

/* A routine ignores the arguments after its own. */
static void invoke(const invocation *call) {
    typedef void *p;
    typedef void routine_fn(p, p, p, p, p, p, p, p, p, p, p, p, p, p, p, p, p, p, p, p);
    const p *a = call->arguments;
    ((routine_fn *)call->function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9],
                                   a[10], a[11], a[12], a[13], a[14], a[15], a[16], a[17], a[18],
                                   a[19]);
}

static tsvm_status *wait_for_turn(const tsvm_exec *exec) {
    enum { PAUSE_NS = 2000000, SECOND_NS = 1000000000 };
    for (;;) {
        TSVM_TRY(tsvm_exec_poll(exec));
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + PAUSE_NS) / SECOND_NS;
        until.tv_nsec = (until.tv_nsec + PAUSE_NS) % SECOND_NS;
        if (sem_timedwait(&library.turns, &until) == 0)
            return NULL;
    }
}

static tsvm_status *query_and_run(void *argument) {
    invocation *call = argument;
    if (call->has_workspace) {
        invoke(call);
        TSVM_TRY(allocate_workspaces(call));
    }
    TSVM_TRY(wait_for_turn(call->exec));
    invoke(call);
    sem_post(&library.turns);
    return NULL;
}

tsvm_status *tsvm_lapack(tsvm_exec *exec, tsvm_lapack_routine routine, tsvm_dtype dtype,
                         const int64_t *numbers, void *const *arrays, int32_t *info) {
    TSVM_TRY(tsvm_lapack_open());
    bool is_complex = tsvm_dtype_is_complex(dtype);
    int kind = 2 * is_complex + (tsvm_dtype_to_real(dtype) == TSVM_FLOAT64);
    invocation call = {exec, dtype, library.functions[routine][kind],
                       routines[routine][is_complex].signature};
    const char *name = routines[routine][is_complex].name;
    if (!call.function)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "the system's LAPACK lacks %c%s", "sdcz"[kind],
                          name);
    TSVM_TRY(bind_arguments(&call, numbers, arrays));
    size_t mark = tsvm_exec_mark(exec);
    /* OpenBLAS and Fortran both keep large arrays on the stack. */
    if (!call.is_empty)
        TSVM_TRY(tsvm_with_stack(TSVM_STACK_FOR_CODE, NULL, query_and_run, &call));
    tsvm_exec_release_to(exec, mark);
    if (call.info < 0)
        return tsvm_error(TSVM_ERR_VALUE, "LAPACK's %s refused argument %d", name, -call.info);
    if (info)
        *info = call.info;
    return NULL;
}
