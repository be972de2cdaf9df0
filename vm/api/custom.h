/* The handler of the host's own operators. */
#pragma once

#include "vm/operator/call.h"

/* A custom operator: runs op->custom, and checks what it gives against the schema. */
tsvm_status *tsvm_op_custom(tsvm_op_call *call);
