/* One input's way through `run`: it is read, the model is called, and the result is shown and
 * saved. */
#pragma once

#include "tools/runmodel/commands/classes.h"
#include "tools/runmodel/inputs/arguments.h"

typedef struct {
    const session *opened;
    const ranking *ranked;
    tsvm_context *context;
    const each_input *input; /* with --each, what this call is for; else NULL */
    const char *output;      /* a path, or NULL */
} question;

/* The call starts from the state that the model was saved in. */
tsvm_status *answer(FILE *stream, const question *q);
/* The end of that: saves what the call `made` gave, and shows it unless `stream` is NULL. */
tsvm_status *present(FILE *stream, const question *q, const call *made, const tsvm_value *result);

/* Answers for each input that has no name, over --workers, and prints in their order. */
tsvm_status *answer_each(session *opened, const ranking *ranked);
