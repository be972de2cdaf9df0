/* Matches the operands of the command line with a method's parameters. */
#pragma once

#include "tools/runmodel/inputs/call.h"

/* One of the inputs of --each. */
typedef struct {
    char *text;  /* an operand, or a line of JSON */
    size_t line; /* counted from 1; 0 for an operand */
} each_input;

void print_input_name(FILE *stream, const each_input *input);

/* The VALUE of an operand NAME=VALUE that names a parameter, or else NULL. */
const char *named_value(const tsvm_method *method, const char *operand, size_t *parameter);
/* Whether an operand gives this parameter by name. */
bool is_named(const request *asked, const tsvm_method *method, size_t parameter);
/* From --method and the operands that follow the model. `only`, unless NULL, takes the place of all
 * those that have no name. */
tsvm_status *call_from_operands(const session *opened, const each_input *only, call *out);
/* Consumes the call's `status`. Where an input's dtype or size is to blame, adds the flag that
 * changes it. */
tsvm_status *suggest_flag(const call *made, tsvm_status *status);
