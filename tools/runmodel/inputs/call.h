/* A method and its arguments, from a file of recorded calls or from the command line. */
#pragma once

#include "tools/runmodel/formats/formats.h"
#include "tools/runmodel/session.h"
#include "tools/runmodel/values.h"

/* Start from all zeros, and free it whether a function succeeds or not. */
typedef struct {
    const tsvm_method *method;
    values args;             /* NULL for a default */
    values names;            /* of the last arguments, which go by name */
    tsvm_instance *instance; /* borrowed; NULL is the context's own */
    bool from_operands;
    bool takes_gradients;
    const char *gradient_of; /* may be NULL */
    audio_state audio;
} call;

void call_free(call *prepared);

/* Reads torch.save of a list of {"method": str, "args": tuple}, each perhaps with "kwargs": dict,
 * and checks that it is one. */
tsvm_status *load_recorded_calls(const char *path, tsvm_value **out);
/* `record` is an item of that list. The arguments are shared with it. */
tsvm_status *call_from_record(const session *opened, const tsvm_value *record, call *out);
/* The first call of --calls, or else from the operands and what the archive knows of its inputs. */
tsvm_status *call_to_repeat(const session *opened, call *out);

tsvm_status *call_make(tsvm_context *context, const call *prepared, tsvm_value **out);
/* Gives a copy, since a later call may write to what this one returned. */
tsvm_status *call_and_copy(tsvm_context *context, const call *prepared, tsvm_value **out);
