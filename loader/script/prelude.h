/* What archives may call that is written in TorchScript itself: the meanings that operators had in
 * old archives, PyTorch's helpers, and its built-in classes. */
#pragma once

#include "loader/script/script.h"

/* One overload. Its function is made when it is first called. */
typedef struct tsvm_helper tsvm_helper;
struct tsvm_helper {
    tsvm_schema schema;
    const char *body;
    /* An old meaning is tried before the operator's overloads, and any other helper after them. */
    bool old_meaning;
    tsvm_function *function;
    tsvm_helper *next;
};

/* The helpers of a name such as "aten::div" that apply to the script's version, or NULL. */
tsvm_status *tsvm_prelude_helpers(tsvm_script *script, tsvm_name name, tsvm_helper **out);
tsvm_status *tsvm_prelude_function(tsvm_script *script, tsvm_helper *helper, tsvm_function **out);

/* A class that PyTorch implements in C++. Here its objects are just their saved state. */
bool tsvm_is_native_class(tsvm_name name);
tsvm_status *tsvm_native_class_type(tsvm_script *script, tsvm_name name, const tsvm_type **out);

/* Why there is no operator of this name, starting with the name. */
tsvm_status *tsvm_missing_operator(tsvm_name name);
