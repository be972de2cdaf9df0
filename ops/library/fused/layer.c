/* Recurrent and transformer layers whose weights were packed at load. */
#include "ops/library/fused/plan.h"
#include "ops/library/nn/attention.h"
#include "ops/library/nn/recurrent.h"
#include "vm/value/eviction.h"

enum { RECURRENT, MULTI_HEAD, ENCODER };
enum { QKV_WEIGHT = 5 };

/* The layer's own arguments follow the plan. */
static tsvm_status *op_layer(tsvm_op_call *call) {
    const tsvm_plan *plan;
    TSVM_TRY(tsvm_arg_plan(call, 0, &plan));
    const tsvm_operator *fused = call->op;
    call->op = plan->layer;
    call->args++;
    call->arg_count--;
    /* Attention to other keys multiplies by thirds of the first matrix, which are not packed. */
    if (fused->variant == MULTI_HEAD && (tsvm_arg_tensor(call, 0) != tsvm_arg_tensor(call, 1) ||
                                         tsvm_arg_tensor(call, 0) != tsvm_arg_tensor(call, 2)))
        tsvm_storage_restore(tsvm_arg_tensor(call, QKV_WEIGHT)->storage);
    const tsvm_packed *const *packed = plan->packed.items;
    tsvm_status *status = fused->variant == RECURRENT ? tsvm_recur(call, call->op->variant, packed)
                          : fused->variant == MULTI_HEAD ? tsvm_multi_head_attention(call, packed)
                                                         : tsvm_encoder_layer(call, packed);
    call->op = fused;
    call->args--;
    call->arg_count++;
    return status;
}

// clang-format off
const tsvm_op_def tsvm_fused_layer_ops[] = {
    {"tsvm::recurrent.one(Opaque plan, ...) -> Tensor", op_layer, TSVM_OP_INTERNAL, RECURRENT},
    {"tsvm::recurrent.two(Opaque plan, ...) -> (Tensor, Tensor)", op_layer, TSVM_OP_INTERNAL, RECURRENT},
    {"tsvm::recurrent.three(Opaque plan, ...) -> (Tensor, Tensor, Tensor)", op_layer, TSVM_OP_INTERNAL, RECURRENT},
    {"tsvm::multi_head_attention(Opaque plan, ...) -> (Tensor, Tensor)", op_layer, TSVM_OP_INTERNAL, MULTI_HEAD},
    {"tsvm::encoder_layer(Opaque plan, ...) -> Tensor", op_layer, TSVM_OP_INTERNAL, ENCODER},
    {0},
};
// clang-format on
