/* Errors, logging, devices, and what a model may ask of its runtime. */
#include "ops/library/scalar/str.h"
#include "vm/operator/tensors.h"

static tsvm_status *op_raise(tsvm_op_call *call) {
    const tsvm_string *class_name = tsvm_arg_string(call, 1);
    const char *name = class_name ? class_name->bytes : "", *dot = strrchr(name, '.');
    tsvm_status *status = tsvm_status_new(TSVM_ERR_RAISED, tsvm_arg_string(call, 0)->bytes);
    return *name ? tsvm_status_prefix(status, "%s: ", dot ? dot + 1 : name) : status;
}

static tsvm_status *op_assert(tsvm_op_call *call) {
    tsvm_value condition = call->args[0];
    if (condition.kind == TSVM_TENSOR)
        TSVM_TRY(tsvm_item(call, condition.tensor, &condition));
    else
        tsvm_retain(condition);
    bool holds = tsvm_number_to_float(condition) != 0;
    tsvm_release(condition);
    return holds ? NULL
                 : tsvm_error(TSVM_ERR_RAISED, "AssertionError: %s",
                              call->arg_count > 1 ? tsvm_arg_string(call, 1)->bytes
                                                  : "the tensor is zero");
}

static tsvm_status *op_print(tsvm_op_call *call) {
    tsvm_text text = {0};
    for (size_t i = 0; call->exec->settings->log && i < call->arg_count; i++) {
        tsvm_text_add(&text, " ", i > 0);
        tsvm_text_add_str(call, &text, call->args[i]);
    }
    tsvm_status *status = tsvm_text_check(&text);
    if (!status)
        tsvm_log(call->exec, TSVM_LOG_PRINT, tsvm_text_string(&text));
    tsvm_text_free(&text);
    return status;
}

static tsvm_status *op_warn(tsvm_op_call *call) {
    tsvm_log(call->exec, TSVM_LOG_WARNING, tsvm_arg_string(call, 0)->bytes);
    return NULL;
}

/* A model saved on another kind of accelerator means by it what others mean by "cuda". */
static tsvm_status *op_device(tsvm_op_call *call) {
    const char *name = tsvm_arg_string(call, 0)->bytes;
    tsvm_device device;
    bool foreign = strncmp(name, "mps", 3) == 0 || strncmp(name, "xpu", 3) == 0;
    TSVM_TRY(tsvm_device_parse(foreign ? "cuda" : name, &device));
    int64_t index = call->arg_count > 1 ? tsvm_arg_int(call, 1) : device.index;
    if (index < -1 || index >= TSVM_MAX_DEVICES)
        return tsvm_error(TSVM_ERR_DEVICE, "there is no device number %" PRId64, index);
    if (device.kind != TSVM_CPU)
        device.index = (int8_t)index;
    return tsvm_return(call, tsvm_of_device(device));
}

static tsvm_status *op_device_type(tsvm_op_call *call) {
    const char *name = tsvm_device_name(call->args[0].device);
    return tsvm_return_string(call, name, strcspn(name, ":"));
}

static tsvm_status *op_device_index(tsvm_op_call *call) {
    tsvm_device device = call->args[0].device;
    bool numbered = device.kind != TSVM_CPU && device.index >= 0;
    return tsvm_return(call, numbered ? tsvm_of_int(device.index) : tsvm_none());
}

/* For a question whose answer never changes here. */
static tsvm_status *op_fixed_answer(tsvm_op_call *call) {
    return tsvm_return_bool(call, call->op->variant);
}

static tsvm_status *op_autocast_dtype(tsvm_op_call *call) {
    return tsvm_return_int(call, tsvm_string_is(tsvm_arg_string(call, 0), "cpu") ? TSVM_BFLOAT16
                                                                                 : TSVM_FLOAT16);
}

static tsvm_status *op_has_kind(tsvm_op_call *call) {
    return tsvm_return_bool(call, call->args[0].kind == tsvm_arg_int(call, 1));
}

static tsvm_status *op_unwrap(tsvm_op_call *call) {
    if (tsvm_arg_is_none(call, 0))
        return tsvm_error(TSVM_ERR_VALUE, "unwrapping an optional that is None");
    return tsvm_return(call, call->args[0]);
}

static tsvm_status *op_broadcast_shapes(tsvm_op_call *call) {
    tsvm_ints shape, other;
    TSVM_TRY(tsvm_arg_ints(call, 0, &shape));
    TSVM_TRY(tsvm_arg_ints(call, 1, &other));
    tsvm_tensor sized = {.rank = (int16_t)other.count};
    memcpy(sized.size, other.at, (size_t)other.count * sizeof *other.at);
    TSVM_TRY(tsvm_broadcast_with(&shape, &sized));
    return tsvm_return_ints(call, shape.at, (size_t)shape.count);
}

const tsvm_op_def tsvm_runtime_ops[] = {
    {"prim::RaiseException(str msg, str? cls=None) -> ()", op_raise,
     TSVM_OP_EFFECT | TSVM_OP_NO_RETURN},
    {"aten::_assert_async(Tensor self) -> ()", op_assert, TSVM_OP_EFFECT | TSVM_OP_SYNCHRONISES},
    {"aten::_assert_async.msg(Tensor self, str assert_msg) -> ()", op_assert,
     TSVM_OP_EFFECT | TSVM_OP_SYNCHRONISES},
    {"aten::_assert_scalar(Scalar self, str assert_msg) -> ()", op_assert, TSVM_OP_EFFECT},
    {"prim::Print(...) -> ()", op_print, TSVM_OP_EFFECT | TSVM_OP_ANY_DEVICE},
    {"aten::_print(str s) -> ()", op_print, TSVM_OP_EFFECT},
    {"aten::warn(str message, int stacklevel=2) -> ()", op_warn, TSVM_OP_EFFECT},
    {"aten::device(str a) -> Device", op_device},
    {"aten::device.with_index(str type, int index) -> Device", op_device},
    {"prim::type(Device self) -> str", op_device_type},
    {"prim::index(Device self) -> int?", op_device_index},
    {"aten::is_scripting() -> bool", op_fixed_answer, 0, true},
    {"aten::_get_tracing_state() -> bool", op_fixed_answer, 0, false},
    {"aten::has_torch_function(...) -> bool", op_fixed_answer, TSVM_OP_ANY_DEVICE, false},
    {"aten::is_autocast_enabled() -> bool", op_fixed_answer, 0, false, TSVM_IS_CUDA_AUTOCAST_ON},
    {"aten::is_autocast_cpu_enabled() -> bool", op_fixed_answer, 0, false, TSVM_IS_CPU_AUTOCAST_ON},
    {"aten::is_vulkan_available() -> bool", op_fixed_answer, 0, false},
    {"aten::_nnpack_available() -> bool", op_fixed_answer, 0, false},
    {"aten::_use_cudnn_rnn_flatten_weight() -> bool", op_fixed_answer, 0, false},
    {"aten::get_autocast_dtype(str device_type) -> ScalarType", op_autocast_dtype},
    {"tsvm::has_kind(Any value, int kind) -> bool", op_has_kind, TSVM_OP_ANY_DEVICE},
    {"aten::_unwrap_optional(t(a)? optional) -> t(a)", op_unwrap, TSVM_OP_ANY_DEVICE},
    {"aten::_infer_size(int[] a, int[] b) -> int[]", op_broadcast_shapes},
    {"aten::broadcast_shapes(int[] a, int[] b) -> int[]", op_broadcast_shapes},
    {0},
};
