/* An open model and its contexts, whose work Ctrl-C ends. There is one session at a time. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "tools/runmodel/request.h"
#include "tools/runmodel/threads.h"

typedef struct {
    const request *asked;
    tsvm_loader *loader;
    tsvm_module *module;
    double load_seconds;
    tsvm_context *contexts[MOST_THREADS];
    atomic_size_t context_count;
} session;

typedef tsvm_status *session_work(session *opened);

/* Opens the model that the first operand names, does the work, and frees everything. */
tsvm_status *with_session(const request *asked, session_work *work);
/* Opens the model once more, with `option` in front of the user's own unless it is NULL. */
tsvm_status *session_open(const session *opened, const char *option, tsvm_module **out);
/* The context belongs to the session. */
tsvm_status *session_new_context(session *opened, tsvm_context **out);
/* An error once Ctrl-C has been pressed. A loop asks between its calls. */
tsvm_status *check_interrupt(void);

/* Seconds on a clock that never goes back. */
double now(void);
