/* An open model and its contexts, whose work Ctrl-C ends. */
#include "tools/runmodel/session.h"

#include <signal.h>
#include <string.h>
#include <time.h>

#include "tools/runmodel/text.h"
#include "tsvm_image.h"

/* A signal handler can reach nothing but globals. */
static session *_Atomic current;
static atomic_bool interrupted;

static void interrupt(int number) {
    (void)number;
    interrupted = true;
    session *opened = current;
    if (!opened)
        return;
    tsvm_loader_interrupt(opened->loader);
    for (size_t i = 0; i < opened->context_count; i++)
        tsvm_context_interrupt(opened->contexts[i]);
}

/* A second Ctrl-C ends the process at once. A job that was started to ignore it still does. */
static void catch_interrupts(void) {
    struct sigaction old, action = {.sa_handler = interrupt, .sa_flags = (int)SA_RESETHAND};
    if (sigaction(SIGINT, NULL, &old) == 0 && old.sa_handler != SIG_IGN)
        sigaction(SIGINT, &action, NULL);
}

tsvm_status *check_interrupt(void) {
    return interrupted ? failure(TSVM_ERR_INTERRUPTED, "interrupted") : NULL;
}

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void print_message(void *user, tsvm_log_kind kind, const char *message) {
    (void)user;
    flockfile(stderr);
    if (kind == TSVM_LOG_WARNING)
        fputs("warning: ", stderr);
    print_safely(stderr, message, strlen(message));
    fputc('\n', stderr);
    funlockfile(stderr);
}

tsvm_status *session_open(const session *opened, const char *option, tsvm_module **out) {
    const char **options;
    TRY(request_options(opened->asked, TO_LOAD, option, &options));
    tsvm_status *status =
        tsvm_loader_open(opened->loader, opened->asked->operands[0], options, out);
    free(options);
    return blame_flags(status);
}

static tsvm_status *open_model(session *opened) {
    TRY(tsvm_loader_new(&opened->loader));
    TRY(tsvm_image_add_operators(opened->loader));
    tsvm_loader_set_log(opened->loader, print_message, NULL);
    current = opened;
    catch_interrupts();
    double start = now();
    TRY(session_open(opened, opened->asked->load_option, &opened->module));
    opened->load_seconds = now() - start;
    return check_interrupt();
}

tsvm_status *with_session(const request *asked, session_work *work) {
    session opened = {.asked = asked};
    tsvm_status *status = open_model(&opened);
    if (!status)
        status = work(&opened);
    current = NULL;
    for (size_t i = 0; i < opened.context_count; i++)
        tsvm_context_free(opened.contexts[i]);
    tsvm_module_free(opened.module);
    tsvm_loader_free(opened.loader);
    return status;
}

tsvm_status *session_new_context(session *opened, tsvm_context **out) {
    const char **options;
    TRY(request_options(opened->asked, TO_CONTEXT, NULL, &options));
    tsvm_status *status = tsvm_context_new(opened->module, options, out);
    free(options);
    TRY(blame_flags(status));
    opened->contexts[opened->context_count] = *out;
    opened->context_count++;
    return NULL;
}
