/* The operators that stand at the boundaries of placed submodules: see loader/passes/place/. */
#include "ops/dispatch/replica.h"
#include "ops/dispatch/settings.h"
#include "vm/operator/call.h"

static tsvm_status *op_enter_device(tsvm_op_call *call) {
    call->exec->device = tsvm_exec_device(call->exec, call->args[0].device);
    return NULL;
}

/* A copy would hide a later write from whatever else refers to the value. So of one that may
 * change, only the parts that nothing else refers to are moved, and operators then go to the rest.
 */
static tsvm_status *op_move(tsvm_op_call *call) {
    /* A constant that is folded through here gets its device with the weights. */
    if (tsvm_cuda_settings_of(call->exec->settings)->phase != TSVM_CUDA_READY)
        return tsvm_return(call, call->args[0]);
    tsvm_replicator replicator = {call->exec, tsvm_exec_device(call->exec, call->args[1].device),
                                  TSVM_FOR_BOUNDARY,
                                  call->args[2].i ? TSVM_REPLICATE_UNSHARED : TSVM_REPLICATE_ALL};
    tsvm_value moved;
    TSVM_TRY(tsvm_replicate_once(replicator, call->args[0], &moved));
    *tsvm_next_result(call) = moved;
    return NULL;
}

const tsvm_op_def tsvm_boundary_ops[] = {
    {"tsvm::enter_device(Device device) -> ()", op_enter_device, TSVM_OP_EFFECT | TSVM_OP_INTERNAL,
     .role = TSVM_IS_ENTER_DEVICE},
    {"tsvm::move(t value, Device device, bool may_change) -> t", op_move,
     TSVM_OP_ANY_DEVICE | TSVM_OP_MAY_ALIAS_ANY | TSVM_OP_INTERNAL, .role = TSVM_IS_TRANSFER,
     .shown_name = "a move to or from a placed submodule"},
    {0},
};
