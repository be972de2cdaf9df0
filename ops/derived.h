/* The handlers of operators that have no row of their own. */
#pragma once

#include "vm/operator/call.h"

/* An in-place form: runs op->functional, and leaves its result in the first argument. */
tsvm_status *tsvm_op_in_place(tsvm_op_call *call);
/* A custom operator: runs op->custom, and checks what it gives against the schema. */
tsvm_status *tsvm_op_custom(tsvm_op_call *call);
