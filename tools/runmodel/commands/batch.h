/* `run --batch`: one call for several inputs. */
#pragma once

#include "tools/runmodel/inputs/call.h"

/* Whether two calls of one method differ in nothing but the elements of their tensors. */
bool can_batch(const call *a, const call *b);
/* Stacks the arguments that have no name on the command line, makes one call from the saved state,
 * and gives each of the `count` calls its row of the result. Free the results whether this succeeds
 * or not. */
tsvm_status *call_as_batch(const session *opened, tsvm_context *context, const call *const *calls,
                           size_t count, values *results);
