/* One input's way through `run`: it is read, the model is called, and the result is shown and
 * saved. */
#pragma once

#include "tools/runmodel/commands/classes.h"

typedef struct {
    const session *opened;
    const ranking *ranked;
    tsvm_context *context;
    const char *input;  /* with --each, the operand that this call is for; else NULL */
    const char *output; /* a path, or NULL */
} question;

/* The call starts from the state that the model was saved in. */
tsvm_status *answer(FILE *stream, const question *q);

/* Answers for each operand that has no name, over --workers, and prints in their order. */
tsvm_status *answer_each(session *opened, const ranking *ranked);
