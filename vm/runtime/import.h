/* Values on their way from the host into a model. */
#pragma once

#include "vm/runtime/module.h"

/* Gives `value` as a `type`, converted as Python's values would be: an int for a float, a tuple for
 * a list or the reverse, a name for a device. Tuples, lists and dicts are copied; tensors and
 * objects are shared, until they are borrowed: see vm/runtime/loans.h. */
tsvm_status *tsvm_import(const tsvm_module *module, tsvm_value value, const tsvm_type *type,
                         tsvm_value *out);
/* A tuple with a value for each of the method's parameters, in which `self` is still None. */
tsvm_status *tsvm_import_arguments(const tsvm_method *method, tsvm_value *const *args, size_t count,
                                   tsvm_value *out);
/* Whether a call with that tuple could keep a tensor after it returns. */
bool tsvm_call_can_keep(const tsvm_method *method, tsvm_value arguments);
