/* Classes that PyTorch implements in C++. Here their objects are tuples, or plain numbers. */
#pragma once

#include "loader/script/script.h"

bool tsvm_is_native_class(tsvm_name name);
tsvm_status *tsvm_native_class_type(tsvm_script *script, tsvm_name name, const tsvm_type **out);
/* Turns the state that such an object was saved with into the object, which the script holds. */
tsvm_status *tsvm_restore_native_state(tsvm_script *script, tsvm_name name, tsvm_value *state);
/* Before PyTorch 1.6, a packed layer was declared as a Tensor. This corrects the `type` of such an
 * attribute, by the operators that the `body` of its class calls. */
tsvm_status *tsvm_retype_packed(tsvm_script *script, tsvm_source_span body, tsvm_name attribute,
                                const tsvm_type **type);
