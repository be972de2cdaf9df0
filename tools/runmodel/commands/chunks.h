/* Feeds a long input to a model that keeps state, a chunk at a time. */
#pragma once

#include "tools/runmodel/inputs/call.h"

/* Makes the call for each `length` elements of its first argument's last dimension; zeros fill the
 * last chunk. The results are stacked where they are tensors alike, and else listed. */
tsvm_status *call_in_chunks(tsvm_context *context, call *prepared, size_t length, tsvm_value **out);
