/* For the files that implement the public API. */
#pragma once

#include "vm/runtime/export.h"

/* Takes `value`, which is exported or holds no tensor, and gives the host a handle to it. */
tsvm_status *tsvm_handle_new(tsvm_value value, tsvm_value **out);
/* An error that names the parameter, where `pointer` is NULL. */
tsvm_status *tsvm_check_given(const void *pointer, const char *name);
tsvm_status *tsvm_check_host_layout(tsvm_dtype dtype, const int64_t *sizes, size_t rank);

/* How each function that gives a handle starts: there must be an `out`, and it is cleared. */
tsvm_status *tsvm_clear_out(void *out);
/* tsvm_handle_new, after tsvm_export. */
tsvm_status *tsvm_handle_export(tsvm_value value, tsvm_export_mode mode, tsvm_ref *keeper,
                                tsvm_value **out);
/* A handle to a deep copy of a borrowed value. */
tsvm_status *tsvm_handle_copy(tsvm_value value, tsvm_ref *keeper, tsvm_value **out);
/* For a function that reads a value of one kind into `out`. */
tsvm_status *tsvm_check_kind(const tsvm_value *value, tsvm_kind kind, const void *out);
