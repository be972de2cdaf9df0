/* Padding, in each mode. A negative amount crops. */
#include "ops/tensor/copy.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/views.h"

static tsvm_status *return_padded(tsvm_op_call *call, tsvm_pad_mode mode, tsvm_value fill) {
    tsvm_ints pad;
    tsvm_tensor *padded;
    TSVM_TRY(tsvm_arg_ints(call, 1, &pad));
    int expected = call->op->schema.arguments[1].repeat;
    if (expected && pad.count != expected)
        return tsvm_error(TSVM_ERR_VALUE, "expected %d amounts of padding, but got %d", expected,
                          pad.count);
    TSVM_TRY(tsvm_pad(call, tsvm_arg_tensor(call, 0), &pad, mode, fill, &padded));
    return tsvm_return_tensor(call, padded);
}

static tsvm_status *op_pad(tsvm_op_call *call) {
    tsvm_pad_mode mode;
    TSVM_TRY(tsvm_arg_pad_mode(call, 2, &mode));
    double fill = tsvm_arg_float_or(call, 3, 0);
    if (mode != TSVM_PAD_CONSTANT && fill != 0)
        return tsvm_error(TSVM_ERR_VALUE, "only constant padding takes a value, but got %g", fill);
    return return_padded(call, mode, tsvm_of_float(fill));
}

static tsvm_status *op_pad_in_mode(tsvm_op_call *call) {
    return return_padded(call, call->op->variant, call->args[call->arg_count - 1]);
}

const tsvm_op_def tsvm_pad_ops[] = {
    {"aten::pad(Tensor self, SymInt[] pad @pairs, str mode=\"constant\", float? value=None) -> Tensor",
     op_pad, TSVM_BY_CHANNEL, .dtypes = TSVM_ALL_DTYPES, .quantised = TSVM_MAPS_VALUES},
    {"aten::constant_pad_nd(Tensor self, SymInt[] pad @pairs, Scalar value=0) -> Tensor",
     op_pad_in_mode, 0, TSVM_PAD_CONSTANT, TSVM_BY_CHANNEL, .dtypes = TSVM_ALL_DTYPES,
     .quantised = TSVM_MAPS_VALUES},
    {"aten::reflection_pad1d(Tensor self, SymInt[2] padding) -> Tensor", op_pad_in_mode, 0,
     TSVM_PAD_REFLECT, TSVM_BY_CHANNEL, .quantised = TSVM_MOVES_LEVELS},
    {"aten::reflection_pad2d(Tensor self, SymInt[4] padding) -> Tensor", op_pad_in_mode, 0,
     TSVM_PAD_REFLECT, TSVM_BY_CHANNEL, .quantised = TSVM_MOVES_LEVELS},
    {"aten::reflection_pad3d(Tensor self, SymInt[6] padding) -> Tensor", op_pad_in_mode, 0,
     TSVM_PAD_REFLECT},
    {"aten::replication_pad1d(Tensor self, SymInt[2] padding) -> Tensor", op_pad_in_mode, 0,
     TSVM_PAD_REPLICATE, TSVM_BY_CHANNEL},
    {"aten::replication_pad2d(Tensor self, SymInt[4] padding) -> Tensor", op_pad_in_mode, 0,
     TSVM_PAD_REPLICATE, TSVM_BY_CHANNEL},
    {"aten::replication_pad3d(Tensor self, SymInt[6] padding) -> Tensor", op_pad_in_mode, 0,
     TSVM_PAD_REPLICATE},
    {"aten::_pad_circular(Tensor self, SymInt[] pad @pairs) -> Tensor", op_pad_in_mode, 0,
     TSVM_PAD_CIRCULAR},
    {0},
};
