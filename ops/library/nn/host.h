/* Small tables that a handler fills in itself, whatever its device. */
#pragma once

#include "vm/operator/tensors.h"

/* A temporary on the host, not initialised. tsvm_to_device takes it to the call's device. */
static inline tsvm_status *tsvm_empty_on_host(tsvm_op_call *call, tsvm_dtype dtype, int rank,
                                              const int64_t *size, tsvm_tensor **out) {
    TSVM_TRY(tsvm_tensor_new(dtype, rank, size, NULL, out));
    return tsvm_exec_hold(call->exec, &(*out)->ref);
}
