/* Shows values to a program, as JSON. */
#pragma once

#include <stdio.h>

#include "tools/runmodel/errors.h"

/* On one line, with no newline. A tensor is {"dtype", "shape", "data"}, a complex number is a pair,
 * and the numbers that JSON lacks are the strings "NaN", "Infinity" and "-Infinity". */
tsvm_status *print_json(FILE *stream, const tsvm_value *value);
void print_json_number(FILE *stream, double number, bool single);
