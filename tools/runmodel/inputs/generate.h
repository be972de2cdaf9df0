/* Inputs that come from no file. */
#pragma once

#include "tools/runmodel/request.h"

typedef enum { ZEROS, ONES, RANDOM } filling;

/* Random floats are from 0 to 1, and integers 0 or 1, which any index or mask can take. */
tsvm_status *generate_tensor(const request *asked, filling fill, tsvm_dtype dtype,
                             const int64_t *sizes, size_t rank, tsvm_value **out);
/* An argument like the one that `spec`, from tsvm_method_parameter_spec, describes. Its tensors are
 * random. */
tsvm_status *generate_argument(const request *asked, const tsvm_value *spec, tsvm_value **out);
