/* Keeps a command from writing over a file that it reads. */
#pragma once

#include "tools/runmodel/request.h"

/* Refuses an output that is, by any name or link, a file that the first `inputs` operands or the
 * flags name for reading, or another of the outputs. An output may be NULL. */
tsvm_status *check_outputs(const request *asked, size_t inputs, const char *const *outputs,
                           size_t count);
