/* Gives a value from a file or a literal the type that its parameter has. */
#pragma once

#include "tools/runmodel/errors.h"

enum { NO_CAST = -1 };

/* `type` is in Python's notation. Whether it is `name`, `name`[...] or an Optional of either. */
bool is_type(const char *type, const char *name);
tsvm_status *parse_dtype_name(const char *name, tsvm_dtype *out);

/* Numbers in lists become tensors, lists tuples, and JSON's keys numbers, wherever the type has
 * those; and each tensor gets the dtype `cast`. What does not fit is left for the call to refuse.
 */
tsvm_status *conform(const tsvm_value *value, const char *type, tsvm_dtype cast, tsvm_value **out);
