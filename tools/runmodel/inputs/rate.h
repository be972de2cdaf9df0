/* Keeps a method's own parameter for the sample rate in step with its audio. */
#pragma once

#include "tools/runmodel/inputs/call.h"

/* The index of the parameter, or SIZE_MAX where the method has none. */
size_t rate_parameter(const tsvm_method *method);
/* Before any input is read: sets the rate that audio must have, from --sample-rate, from `operand`,
 * which is the parameter's or NULL, or from what the archive has fixed it at. */
tsvm_status *choose_rate(const request *asked, const char *operand, call *prepared);
/* After all are: fills the parameter, or checks that it tells the truth. */
tsvm_status *settle_rate(call *prepared);
