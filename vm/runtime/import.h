/* Values on their way from the host into a model. */
#pragma once

#include "vm/runtime/module.h"

/* Gives `value` as a `type`, converted as Python's values would be: an int for a float, a tuple for
 * a list or the reverse, a name for a device. Containers are copied, and tensors are shared. */
tsvm_status *tsvm_import(const tsvm_module *module, tsvm_value value, const tsvm_type *type,
                         tsvm_value *out);
/* A tuple with a value for each of the method's parameters, in which `self` is still None. */
tsvm_status *tsvm_import_arguments(const tsvm_method *method, tsvm_value *const *args, size_t count,
                                   tsvm_value *out);
