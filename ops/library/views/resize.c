/* Operators that give an existing tensor other sizes or another storage. */
#include "ops/library/views/forms.h"
#include "ops/tensor/record.h"
#include "vm/device/tape.h"

static tsvm_status *op_resize(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_ints size;
    TSVM_TRY(tsvm_arg_shape(call, 1, &size));
    if (tsvm_is_recording(call) && tsvm_history_of(call->exec->tape, x) &&
        (size.count != x->rank || memcmp(size.at, x->size, x->rank * sizeof *x->size) != 0))
        return tsvm_error(TSVM_ERR_VALUE, "cannot resize variables that require grad");
    if (tsvm_arg_is_none(call, 2)) {
        TSVM_TRY(tsvm_resize(call, x, &size));
        return tsvm_return_tensor(call, x);
    }
    int64_t format = tsvm_arg_int(call, 2), stride[TSVM_MAX_RANK];
    bool channels_last = size.count > 0 && size.count == tsvm_channels_last_rank(format);
    if (format == TSVM_FORMAT_PRESERVE && call->args[1].kind == TSVM_TENSOR)
        channels_last = tsvm_suggests_channels_last(tsvm_arg_tensor(call, 1));
    else if (format != TSVM_FORMAT_CONTIGUOUS && !channels_last)
        return tsvm_error(TSVM_ERR_VALUE, "memory format %" PRId64 " does not suit sizes %s",
                          format, tsvm_show_ints(size.at, size.count).text);
    if (channels_last)
        tsvm_channels_last_strides(size.count, size.at, stride);
    TSVM_TRY(tsvm_lay_out(call, x, x, &size, channels_last ? stride : NULL, x->offset));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_set_empty(tsvm_op_call *call) {
    tsvm_tensor *empty;
    TSVM_TRY(tsvm_empty(call, tsvm_arg_tensor(call, 0)->dtype, 1, (int64_t[]){0}, &empty));
    return tsvm_return_view(call, empty);
}

static tsvm_status *op_set(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *source = tsvm_arg_tensor(call, 1);
    TSVM_TRY(tsvm_expect_dtype(source, "source", x->dtype));
    if (call->arg_count == 2)
        return tsvm_return_view(call, source);
    tsvm_ints size, stride;
    TSVM_TRY(tsvm_arg_ints(call, 3, &size));
    TSVM_TRY(tsvm_arg_ints(call, 4, &stride));
    if (stride.count != 0 && stride.count != size.count)
        return tsvm_error(TSVM_ERR_SHAPE, "expected %d strides, but got %d", size.count,
                          stride.count);
    TSVM_TRY(tsvm_lay_out(call, x, source, &size, stride.count ? stride.at : NULL,
                          source->offset + tsvm_arg_int(call, 2)));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_set_data(tsvm_op_call *call) {
    tsvm_become(tsvm_arg_tensor(call, 0), tsvm_arg_tensor(call, 1));
    return NULL;
}

enum {
    RESIZES = TSVM_OP_RESHAPES | TSVM_OP_SEES_STORAGE,
    ADOPTS = RESIZES | TSVM_OP_MAY_ALIAS_ANY
};

const tsvm_op_def tsvm_resize_ops[] = {
    {"aten::resize_(Tensor(a!) self, SymInt[] size, *, MemoryFormat? memory_format=None) -> Tensor(a!)",
     op_resize, RESIZES},
    {"aten::resize_as_(Tensor(a!) self, Tensor the_template, *, MemoryFormat? memory_format=None) -> Tensor(a!)",
     op_resize, RESIZES},
    {"aten::set_.source_Tensor(Tensor(a!) self, Tensor source) -> Tensor(a!)", op_set, ADOPTS,
     TSVM_FORM_IN_PLACE},
    {"aten::set_(Tensor(a!) self) -> Tensor(a!)", op_set_empty, RESIZES, TSVM_FORM_IN_PLACE},
    {"aten::set_.source_Tensor_storage_offset(Tensor(a!) self, Tensor source, SymInt storage_offset, SymInt[] size, SymInt[] stride=[]) -> Tensor(a!)",
     op_set, ADOPTS},
    {"aten::set_data(Tensor(a!) self, Tensor new_data) -> ()", op_set_data,
     ADOPTS | TSVM_OP_ANY_DEVICE},
    {0},
};
