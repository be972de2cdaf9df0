/* Operators that give an existing tensor other sizes or another storage. */
#include "ops/library/views/forms.h"

/* Grows the storage where the layout reaches past it. NULL `stride` means contiguous. */
static tsvm_status *lay_out(tsvm_op_call *call, tsvm_tensor *x, const tsvm_tensor *over,
                            const tsvm_ints *size, const int64_t *stride, int64_t offset) {
    int64_t extent, bytes;
    if (stride)
        TSVM_TRY(tsvm_layout_extent(size->count, size->at, stride, &extent));
    else
        TSVM_TRY(tsvm_check_sizes(size->count, size->at, &extent));
    if (offset < 0 || __builtin_add_overflow(extent, offset, &bytes) ||
        __builtin_mul_overflow(bytes, tsvm_element_size(over->dtype), &bytes))
        return tsvm_error(TSVM_ERR_SHAPE, "sizes %s at offset %" PRId64 " can't be stored",
                          tsvm_show_ints(size->at, size->count).text, offset);
    if (extent > 0 && (size_t)bytes > over->storage->bytes) {
        if (over->storage->ref.sealed || over->storage->seen_by_host)
            return tsvm_error(TSVM_ERR_VALUE,
                              "a storage that a module or the host shares can't grow from %zu to "
                              "%" PRId64 " bytes",
                              over->storage->bytes, bytes);
        TSVM_TRY(tsvm_storage_reallocate(over->storage, bytes));
    }
    tsvm_tensor *view;
    TSVM_TRY(tsvm_as_strided(call, over, size->count, size->at, stride, offset, &view));
    tsvm_become(x, view);
    return NULL;
}

tsvm_status *tsvm_resize(tsvm_op_call *call, tsvm_tensor *x, const tsvm_ints *size) {
    if (size->count == x->rank && !memcmp(size->at, x->size, x->rank * sizeof *x->size))
        return NULL;
    return lay_out(call, x, x, size, NULL, x->offset);
}

static tsvm_status *op_resize(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_ints size;
    TSVM_TRY(tsvm_arg_shape(call, 1, &size));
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
    TSVM_TRY(lay_out(call, x, x, &size, channels_last ? stride : NULL, x->offset));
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
    TSVM_TRY(lay_out(call, x, source, &size, stride.count ? stride.at : NULL,
                     source->offset + tsvm_arg_int(call, 2)));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_set_data(tsvm_op_call *call) {
    tsvm_become(tsvm_arg_tensor(call, 0), tsvm_arg_tensor(call, 1));
    return NULL;
}

enum { RESIZES = TSVM_OP_RESHAPES | TSVM_OP_SEES_LAYOUT, ADOPTS = RESIZES | TSVM_OP_MAY_ALIAS_ANY };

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
