/* Turns an operand of the command line into an argument. */
#pragma once

#include "tools/runmodel/errors.h"

/* `text` names a .npy or .pt file, or is a literal: None, a bool, a number, quoted text, or a list
 * or tuple of any of these. `type` is the parameter's, and decides what is open: text for a str
 * needs no quotes, 2 may be a float, and numbers may make a tensor. */
tsvm_status *read_input(const char *text, const char *type, tsvm_value **out);
