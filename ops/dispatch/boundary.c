/* The operators that stand at the boundaries of placed submodules: see placement.c. */
#include "ops/dispatch/mirror.h"
#include "ops/dispatch/placement.h"
#include "ops/dispatch/settings.h"
#include "vm/operator/call.h"

static tsvm_status *op_enter_device(tsvm_op_call *call) {
    call->exec->device = tsvm_exec_device(call->exec, call->args[0].device);
    return NULL;
}

static tsvm_status *op_move(tsvm_op_call *call) {
    /* A constant that is folded through here gets its device with the weights. */
    if (tsvm_cuda_settings_of(call->exec->settings)->phase != TSVM_CUDA_READY)
        return tsvm_return(call, call->args[0]);
    return tsvm_cuda_move(call->exec, call->args[0],
                          tsvm_exec_device(call->exec, call->args[1].device), TSVM_FOR_BOUNDARY,
                          tsvm_next_result(call));
}

const tsvm_op_def tsvm_boundary_ops[] = {
    {TSVM_ENTER_DEVICE "(Device device) -> ()", op_enter_device, TSVM_OP_EFFECT | TSVM_OP_INTERNAL,
     .role = TSVM_IS_ENTER_DEVICE},
    {TSVM_MOVE "(t value, Device device) -> t", op_move,
     TSVM_OP_ANY_DEVICE | TSVM_OP_MAY_ALIAS_ANY | TSVM_OP_INTERNAL, .role = TSVM_IS_TRANSFER},
    {0},
};
