/* Dividing a method's result among the responses of a batch. */
#pragma once

#include "tools/triton/binding.h"
#include "tools/triton/request.h"

/* Fills each response, and hands the server each sequence's next state. A result that does not fit
 * the configuration or the batch is returned as an error, before any response is touched. What
 * fails for one request alone is left in its `error`. */
tsvm_status *scatter_result(const binding *bound, const batch *requests, const tsvm_value *result);

/* The part of a result that can be output `index`, or NULL. A lone tensor is part 0. */
const tsvm_value *result_part(const tsvm_value *result, size_t index);
bool is_list_of_strings(const tsvm_value *value);
