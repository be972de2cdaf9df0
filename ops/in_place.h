/* The handler of the in-place forms, which have no rows. */
#pragma once

#include "vm/operator/call.h"

/* An in-place form: runs op->functional, and leaves its result in the first argument. */
tsvm_status *tsvm_op_in_place(tsvm_op_call *call);
