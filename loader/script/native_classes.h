/* Classes that PyTorch implements in C++. Here their objects are just their saved state. */
#pragma once

#include "loader/script/script.h"

bool tsvm_is_native_class(tsvm_name name);
tsvm_status *tsvm_native_class_type(tsvm_script *script, tsvm_name name, const tsvm_type **out);
