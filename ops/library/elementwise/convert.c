/* Operators that copy, fill, or change a tensor's dtype, device or memory format. */
#include "ops/library/elementwise/handlers.h"
#include "ops/tensor/record.h"
#include "ops/tensor/views.h"

static tsvm_status *write_from(tsvm_op_call *call, const tsvm_tensor *target, tsvm_value source) {
    if (source.kind != TSVM_TENSOR)
        return tsvm_fill_with(call, target, source);
    TSVM_TRY(tsvm_expect_no_self_overlap(target));
    return tsvm_copy_into(call, target, source.tensor);
}

/* Writes the first argument where the schema says so, and else a new tensor like it. */
static tsvm_status *return_written(tsvm_op_call *call, tsvm_value source) {
    tsvm_tensor *target = tsvm_arg_tensor(call, 0);
    call->device = tsvm_device_of(target);
    /* As in PyTorch, what is written over has the gradient 0. */
    if (!call->op->written)
        TSVM_TRY(tsvm_is_recording(call) ? tsvm_clone(call, target, &target)
                                         : tsvm_empty_like(call, target, target->dtype, &target));
    TSVM_TRY(write_from(call, target, source));
    return tsvm_return_tensor(call, target);
}

/* Arguments 1 and 2 say whether autocast is on for CUDA and for the CPU, and any after them give
 * the lower dtype for each. */
static tsvm_status *op_autocast(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    bool lowers = call->arg_count > 3, on_cpu = tsvm_device_of(x).kind == TSVM_CPU;
    tsvm_dtype dtype = TSVM_FLOAT32;
    if (x->undefined || !tsvm_arg_bool(call, 1 + on_cpu) ||
        !(lowers ? x->dtype == TSVM_FLOAT32 : tsvm_dtype_is_half(x->dtype)))
        return tsvm_return_tensor(call, x);
    if (lowers)
        TSVM_TRY(tsvm_arg_dtype(call, 3 + on_cpu, dtype, &dtype));
    TSVM_TRY(tsvm_cast(call, x, dtype, &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_copy(tsvm_op_call *call) {
    if (call->op->written && call->args[1].kind == TSVM_TENSOR)
        TSVM_TRY(
            tsvm_expect_no_partial_overlap(tsvm_arg_tensor(call, 0), tsvm_arg_tensor(call, 1)));
    return return_written(call, call->args[1]);
}

static tsvm_status *op_fill(tsvm_op_call *call) {
    if (call->args[1].kind == TSVM_TENSOR)
        TSVM_TRY(tsvm_expect_rank(tsvm_arg_tensor(call, 1), "the value", 0, 0));
    return return_written(call, call->args[1]);
}

static tsvm_status *op_zero(tsvm_op_call *call) {
    return return_written(call, tsvm_of_int(0));
}

static tsvm_status *op_assign_out(tsvm_op_call *call) {
    tsvm_tensor *out = tsvm_arg_tensor(call, 0), *result = tsvm_arg_tensor(call, 1);
    tsvm_ints size = {0};
    TSVM_TRY(tsvm_broadcast_with(&size, result));
    /* The row's flag says that it may resize, which leaves it to ready the elements. */
    TSVM_TRY(tsvm_prepare_write(call->args[0]));
    if (tsvm_can_cast(result->dtype, out->dtype))
        TSVM_TRY(tsvm_resize(call, out, &size));
    return tsvm_return_in_self(call, result);
}

typedef struct {
    tsvm_dtype dtype;
    tsvm_device device;
    int64_t format;
    bool copy; /* even where nothing changes */
} conversion;

static conversion like(const tsvm_tensor *tensor) {
    return (conversion){tensor->dtype, tsvm_device_of(tensor), TSVM_FORMAT_PRESERVE};
}

static int64_t channels_last_format(const tsvm_tensor *x) {
    return x->rank == 4   ? TSVM_FORMAT_CHANNELS_LAST
           : x->rank == 5 ? TSVM_FORMAT_CHANNELS_LAST_3D
                          : -1;
}

static tsvm_status *return_converted(tsvm_op_call *call, conversion to) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *out;
    call->device = to.device;
    if (!tsvm_same_device(to.device, tsvm_device_of(x))) {
        TSVM_TRY(tsvm_to_device(call, x, to.device, &x));
        to.copy = to.format != TSVM_FORMAT_PRESERVE || !tsvm_is_dense(x);
    }
    bool in_format = to.format == TSVM_FORMAT_PRESERVE ||
                     to.format == (tsvm_suggests_channels_last(x) ? channels_last_format(x)
                                                                  : TSVM_FORMAT_CONTIGUOUS);
    if (!to.copy && to.dtype == x->dtype && in_format)
        return tsvm_return_tensor(call, x);
    TSVM_TRY(tsvm_empty_like_in(call, x, to.dtype, to.format, &out));
    TSVM_TRY(tsvm_copy_into(call, out, x));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_clone(tsvm_op_call *call) {
    conversion to = like(tsvm_arg_tensor(call, 0));
    to.format = tsvm_arg_int_or(call, 1, TSVM_FORMAT_PRESERVE);
    to.copy = true;
    return return_converted(call, to);
}

static tsvm_status *op_contiguous(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int64_t format = tsvm_arg_int(call, 1);
    if (format == TSVM_FORMAT_CONTIGUOUS || format == TSVM_FORMAT_PRESERVE
            ? tsvm_is_contiguous(x)
            : format > 0 && format == channels_last_format(x) && tsvm_is_channels_last(x))
        return tsvm_return_tensor(call, x);
    if (format == TSVM_FORMAT_PRESERVE)
        return tsvm_error(TSVM_ERR_VALUE, "expected a memory format other than preserve_format");
    return op_clone(call);
}

/* Where each overload of `to` has its arguments; 0 for one that it lacks. */
typedef struct {
    uint8_t other, device, dtype, copy, format;
} to_positions;

enum {
    TO_DEVICE,
    TO_DTYPE,
    TO_OTHER,
    TO_ANYTHING,
    TO_PRIM_DEVICE,
    TO_PRIM_DTYPE,
    TO_PRIM,
    TO_COPY,
    TYPE_AS
};

static const to_positions positions_of[] = {
    [TO_DEVICE] = {.device = 1, .dtype = 2, .copy = 4, .format = 5},
    [TO_DTYPE] = {.dtype = 1, .copy = 3, .format = 4},
    [TO_OTHER] = {.other = 1, .copy = 3, .format = 4},
    [TO_ANYTHING] = {.dtype = 1, .device = 3, .copy = 6, .format = 7},
    [TO_PRIM_DEVICE] = {.device = 1, .dtype = 2, .copy = 4},
    [TO_PRIM_DTYPE] = {.dtype = 1, .copy = 3},
    [TO_PRIM] = {.copy = 2},
    [TO_COPY] = {.dtype = 1, .device = 3, .format = 6},
    [TYPE_AS] = {.other = 1},
};

static tsvm_status *op_to(tsvm_op_call *call) {
    to_positions at = positions_of[call->op->variant];
    conversion to = like(tsvm_arg_tensor(call, at.other));
    if (at.device && !tsvm_arg_is_none(call, at.device))
        to.device = tsvm_exec_device(call->exec, call->args[at.device].device);
    if (at.dtype)
        TSVM_TRY(tsvm_arg_dtype(call, at.dtype, to.dtype, &to.dtype));
    if (at.format)
        to.format = tsvm_arg_int_or(call, at.format, TSVM_FORMAT_PRESERVE);
    to.copy = at.copy ? tsvm_arg_bool(call, at.copy) : call->op->variant == TO_COPY;
    return return_converted(call, to);
}

/* The variant is the kind of device. */
static tsvm_status *op_move(tsvm_op_call *call) {
    conversion to = like(tsvm_arg_tensor(call, 0));
    if (call->op->variant == TSVM_CPU)
        to.device = (tsvm_device){0};
    else if (to.device.kind != call->op->variant)
        to.device = tsvm_exec_device(call->exec, (tsvm_device){(uint8_t)call->op->variant, -1});
    return return_converted(call, to);
}

/* The variant is the dtype, if it changes. */
static tsvm_status *op_cast(tsvm_op_call *call) {
    conversion to = like(tsvm_arg_tensor(call, 0));
    if (call->op->variant != TSVM_NO_DTYPE)
        to.dtype = call->op->variant;
    return return_converted(call, to);
}

static tsvm_status *op_result_type(tsvm_op_call *call) {
    return tsvm_return_int(call, tsvm_result_dtype(call->args, 2));
}

static tsvm_status *op_promote_types(tsvm_op_call *call) {
    tsvm_dtype a, b;
    TSVM_TRY(tsvm_arg_dtype(call, 0, TSVM_NO_DTYPE, &a));
    TSVM_TRY(tsvm_arg_dtype(call, 1, TSVM_NO_DTYPE, &b));
    return tsvm_return_int(call, tsvm_promote(a, b));
}

static tsvm_status *op_can_cast(tsvm_op_call *call) {
    tsvm_dtype from, to;
    TSVM_TRY(tsvm_arg_dtype(call, 0, TSVM_NO_DTYPE, &from));
    TSVM_TRY(tsvm_arg_dtype(call, 1, TSVM_NO_DTYPE, &to));
    return tsvm_return_bool(call, tsvm_can_cast(from, to));
}

const tsvm_op_def tsvm_convert_ops[] = {
    {"aten::copy(Tensor self, Tensor src, bool non_blocking=False) -> Tensor", op_copy,
     TSVM_OP_ANY_DEVICE, .role = TSVM_IS_COPY},
    {"aten::copy_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)", op_copy,
     TSVM_OP_ANY_DEVICE, .role = TSVM_IS_COPY, .quantised = TSVM_ASSIGNS_VALUES},
    {"aten::copy_.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)", op_copy, TSVM_OP_ANY_DEVICE,
     .quantised = TSVM_ASSIGNS_VALUES},
    {"aten::copy_.int(Tensor(a!) self, int other) -> Tensor(a!)", op_copy, TSVM_OP_ANY_DEVICE},
    {"aten::copy_.float(Tensor(a!) self, float other) -> Tensor(a!)", op_copy, TSVM_OP_ANY_DEVICE},
    {"aten::fill.Scalar(Tensor self, Scalar value) -> Tensor", op_fill, TSVM_OP_ANY_DEVICE},
    {"aten::fill.Tensor(Tensor self, Tensor value) -> Tensor", op_fill, TSVM_OP_ANY_DEVICE},
    {"aten::fill_.Scalar(Tensor(a!) self, Scalar value) -> Tensor(a!)", op_fill, TSVM_OP_ANY_DEVICE,
     .quantised = TSVM_MAPS_VALUES},
    {"aten::fill_.Tensor(Tensor(a!) self, Tensor value) -> Tensor(a!)", op_fill, TSVM_OP_ANY_DEVICE,
     .quantised = TSVM_MAPS_VALUES},
    {"aten::zero(Tensor self) -> Tensor", op_zero, .dtypes = TSVM_ALL_DTYPES},
    {"aten::zero_(Tensor(a!) self) -> Tensor(a!)", op_zero, .dtypes = TSVM_ALL_DTYPES},
    {"tsvm::assign_out(Tensor(a!) out, Tensor result) -> Tensor(a!)", op_assign_out,
     TSVM_OP_RESHAPES, .shown_name = "out="},
    {"aten::clone(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor", op_clone,
     .gives = TSVM_GIVES_SAME, .role = TSVM_IS_CLONE, .dtypes = TSVM_ALL_DTYPES,
     .quantised = TSVM_COPIES_LEVELS, .sparse = TSVM_SPARSE_LINEAR},
    {"aten::contiguous(Tensor(a) self, *, MemoryFormat memory_format=0) -> Tensor(a)",
     op_contiguous, .role = TSVM_IS_CONTIGUOUS, .gives = TSVM_GIVES_SAME,
     .quantised = TSVM_COPIES_LEVELS},
    {"aten::to.device(Tensor(a) self, Device device, ScalarType dtype, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)",
     op_to, TSVM_OP_ANY_DEVICE, TO_DEVICE, .gives = TSVM_GIVES_SAME_RANK,
     .canonical = "aten::to.dtype($0, $2, $3, $4, $5)", .quantised = TSVM_COPIES_LEVELS,
     .sparse = TSVM_SPARSE_LINEAR},
    {"aten::to.dtype(Tensor(a) self, ScalarType dtype, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)",
     op_to, TSVM_OP_ANY_DEVICE, TO_DTYPE, .role = TSVM_IS_TO_DTYPE, .gives = TSVM_GIVES_SAME_RANK,
     .quantised = TSVM_COPIES_LEVELS, .sparse = TSVM_SPARSE_LINEAR},
    {"aten::to.other(Tensor(a) self, Tensor other, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)",
     op_to, TSVM_OP_ANY_DEVICE, TO_OTHER, .gives = TSVM_GIVES_SAME_RANK,
     .quantised = TSVM_COPIES_LEVELS, .sparse = TSVM_SPARSE_LINEAR},
    {"aten::to.dtype_layout(Tensor(a) self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)",
     op_to, TSVM_OP_ANY_DEVICE, TO_ANYTHING, .gives = TSVM_GIVES_SAME_RANK,
     .canonical = "aten::to.dtype($0, $1!, $5, $6, $7)", .quantised = TSVM_COPIES_LEVELS,
     .sparse = TSVM_SPARSE_LINEAR},
    {"aten::to.prim_Device(Tensor(a) self, Device? device, int? dtype=None, bool non_blocking=False, bool copy=False) -> Tensor(b|a)",
     op_to, TSVM_OP_ANY_DEVICE, TO_PRIM_DEVICE, .gives = TSVM_GIVES_SAME_RANK,
     .quantised = TSVM_COPIES_LEVELS, .sparse = TSVM_SPARSE_LINEAR},
    {"aten::to.prim_dtype(Tensor(a) self, int? dtype=None, bool non_blocking=False, bool copy=False) -> Tensor(b|a)",
     op_to, TSVM_OP_ANY_DEVICE, TO_PRIM_DTYPE, .gives = TSVM_GIVES_SAME_RANK,
     .quantised = TSVM_COPIES_LEVELS, .sparse = TSVM_SPARSE_LINEAR},
    {"aten::to.prim_other(Tensor(a) self, bool non_blocking=False, bool copy=False) -> Tensor(b|a)",
     op_to, TSVM_OP_ANY_DEVICE, TO_PRIM, .quantised = TSVM_COPIES_LEVELS,
     .sparse = TSVM_SPARSE_LINEAR},
    {"aten::_to_copy(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, bool non_blocking=False, MemoryFormat? memory_format=None) -> Tensor",
     op_to, TSVM_OP_ANY_DEVICE, TO_COPY, .canonical = "aten::to.dtype($0, $1!, $5, True, $6)",
     .quantised = TSVM_COPIES_LEVELS, .sparse = TSVM_SPARSE_LINEAR},
    {"aten::type_as(Tensor self, Tensor other) -> Tensor", op_to,
     TSVM_OP_ANY_DEVICE | TSVM_OP_MAY_ALIAS_SELF, TYPE_AS, .gives = TSVM_GIVES_SAME_RANK,
     .role = TSVM_IS_TYPE_AS, .sparse = TSVM_SPARSE_LINEAR},
    {"aten::cpu(Tensor(a) self) -> Tensor(b|a)", op_move, TSVM_OP_ANY_DEVICE | TSVM_OP_SEES_DEVICE,
     TSVM_CPU, .role = TSVM_IS_TRANSFER, .gives = TSVM_GIVES_SAME, .quantised = TSVM_COPIES_LEVELS,
     .sparse = TSVM_SPARSE_LINEAR},
    {"aten::cuda(Tensor(a) self) -> Tensor(b|a)", op_move, TSVM_OP_ANY_DEVICE | TSVM_OP_SEES_DEVICE,
     TSVM_CUDA, .role = TSVM_IS_TRANSFER, .quantised = TSVM_COPIES_LEVELS,
     .sparse = TSVM_SPARSE_LINEAR},
    {"aten::pin_memory(Tensor(a) self, Device? device=None) -> Tensor(a)", op_cast, 0,
     TSVM_NO_DTYPE},
    {"aten::_cast_Byte(Tensor self, bool non_blocking=False) -> Tensor", op_cast,
     TSVM_OP_MAY_ALIAS_SELF, TSVM_UINT8},
    {"aten::_cast_Char(Tensor self, bool non_blocking=False) -> Tensor", op_cast,
     TSVM_OP_MAY_ALIAS_SELF, TSVM_INT8},
    {"aten::_cast_Short(Tensor self, bool non_blocking=False) -> Tensor", op_cast,
     TSVM_OP_MAY_ALIAS_SELF, TSVM_INT16},
    {"aten::_cast_Int(Tensor self, bool non_blocking=False) -> Tensor", op_cast,
     TSVM_OP_MAY_ALIAS_SELF, TSVM_INT32},
    {"aten::_cast_Long(Tensor self, bool non_blocking=False) -> Tensor", op_cast,
     TSVM_OP_MAY_ALIAS_SELF, TSVM_INT64},
    {"aten::_cast_Half(Tensor self, bool non_blocking=False) -> Tensor", op_cast,
     TSVM_OP_MAY_ALIAS_SELF, TSVM_FLOAT16},
    {"aten::_cast_Float(Tensor self, bool non_blocking=False) -> Tensor", op_cast,
     TSVM_OP_MAY_ALIAS_SELF, TSVM_FLOAT32},
    {"aten::_cast_Double(Tensor self, bool non_blocking=False) -> Tensor", op_cast,
     TSVM_OP_MAY_ALIAS_SELF, TSVM_FLOAT64},
    {"aten::result_type.Tensor(Tensor tensor, Tensor other) -> ScalarType", op_result_type,
     TSVM_OP_ANY_DEVICE},
    {"aten::result_type.Scalar(Tensor tensor, Scalar other) -> ScalarType", op_result_type,
     TSVM_OP_ANY_DEVICE},
    {"aten::result_type.Scalar_Tensor(Scalar scalar, Tensor tensor) -> ScalarType", op_result_type,
     TSVM_OP_ANY_DEVICE},
    {"aten::result_type.Scalar_Scalar(Scalar scalar1, Scalar scalar2) -> ScalarType",
     op_result_type, TSVM_OP_ANY_DEVICE},
    {"aten::promote_types(ScalarType type1, ScalarType type2) -> ScalarType", op_promote_types,
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::can_cast(ScalarType from_, ScalarType to) -> bool", op_can_cast,
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::_autocast_to_reduced_precision(Tensor(a) self, bool cuda_enabled, bool cpu_enabled, ScalarType cuda_dtype @operand, ScalarType cpu_dtype @operand) -> Tensor(a)",
     op_autocast, TSVM_OP_ANY_DEVICE | TSVM_OP_SEES_DEVICE, .role = TSVM_IS_AUTOCAST},
    {"aten::_autocast_to_full_precision(Tensor(a) self, bool cuda_enabled, bool cpu_enabled) -> Tensor(a)",
     op_autocast, TSVM_OP_ANY_DEVICE | TSVM_OP_SEES_DEVICE, .role = TSVM_IS_AUTOCAST,
     .gives = TSVM_GIVES_SAME_RANK},
    {0},
};
