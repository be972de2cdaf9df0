/* A method and its arguments, from a file of recorded calls or from the command line. */
#pragma once

#include "tools/runmodel/session.h"
#include "tools/runmodel/values.h"

/* Start from all zeros, and free the arguments whether a function succeeds or not. */
typedef struct {
    const tsvm_method *method;
    values args;
} call;

/* Reads torch.save of a list of {"method": str, "args": tuple}, and checks that it is one. */
tsvm_status *load_recorded_calls(const char *path, tsvm_value **out);
/* `record` is an item of that list. The arguments are shared with it. */
tsvm_status *call_from_record(const session *opened, const tsvm_value *record, call *out);
/* From --method, and the operands that follow the model. */
tsvm_status *call_from_operands(const session *opened, call *out);
/* The first call of --calls, or else from the operands. */
tsvm_status *call_to_repeat(const session *opened, call *out);

/* On the context's own instance. */
tsvm_status *call_make(tsvm_context *context, const call *prepared, tsvm_value **out);
