/* Feeds a long input to a model that keeps state, a chunk at a time. */
#pragma once

#include "tools/runmodel/inputs/call.h"

/* Gets each chunk's result as soon as there is one. The last `padding` elements of that chunk were
 * zeros that filled it. */
typedef tsvm_status *chunk_visitor(void *user, const tsvm_value *result, size_t padding);

/* Makes the call for each `length` elements of its first argument's last dimension, or of the audio
 * that is still to come from a pipe. */
tsvm_status *call_in_chunks(tsvm_context *context, call *prepared, size_t length,
                            chunk_visitor *visit, void *user);
/* Results are stacked where they are tensors alike, and else listed. */
tsvm_status *gather_chunks(const values *results, tsvm_value **out);
