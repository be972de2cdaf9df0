/* Gives a value from a file or a literal the type that its parameter has. */
#pragma once

#include "tools/runmodel/errors.h"

enum { NO_CAST = -1 };

/* Each looks through an Optional. */
bool is_type(const tsvm_type *type, tsvm_kind kind);
bool is_list_of_tensors(const tsvm_type *type);

tsvm_status *parse_dtype_name(const char *name, tsvm_dtype *out);

/* Numbers in lists become tensors, lists tuples, and JSON's keys numbers, wherever the type has
 * those; and each tensor gets the dtype `cast`. What does not fit is left for the call to refuse.
 */
tsvm_status *conform(const tsvm_value *value, const tsvm_method *method, size_t parameter,
                     tsvm_dtype cast, tsvm_value **out);
/* The same where a tensor is wanted. */
tsvm_status *conform_tensor(const tsvm_value *value, tsvm_dtype cast, tsvm_value **out);
