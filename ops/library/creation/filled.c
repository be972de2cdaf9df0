/* New tensors that hold one value. `empty` gives zeros, so that no stale memory can be read. */
#include "ops/tensor/options.h"
#include "ops/tensor/views.h"

/* A variant is the number to fill with, or this where an argument gives it. */
enum { GIVEN = -1 };

static tsvm_value filling(const tsvm_op_call *call, int at) {
    return call->op->variant == GIVEN ? call->args[at] : tsvm_of_int(call->op->variant);
}

static tsvm_status *return_filled(tsvm_op_call *call, const tsvm_tensor *out, tsvm_value number) {
    TSVM_TRY(tsvm_fill_with(call, out, number));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_full(tsvm_op_call *call) {
    tsvm_value number = filling(call, 1);
    tsvm_dtype dtype = call->op->variant == GIVEN ? tsvm_dtype_of_number(number) : TSVM_FLOAT32;
    tsvm_tensor *out;
    TSVM_TRY(tsvm_create_sized(call, 0, NULL, dtype, &out));
    return return_filled(call, out, number);
}

static tsvm_status *op_full_like(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_create_like(call, &out));
    return return_filled(call, out, filling(call, 1));
}

static tsvm_status *op_new_full(tsvm_op_call *call) {
    tsvm_tensor *like = tsvm_arg_tensor(call, 0), *out;
    TSVM_TRY(tsvm_create_sized(call, 1, like, like->dtype, &out));
    return return_filled(call, out, filling(call, 2));
}

static tsvm_status *op_empty(tsvm_op_call *call) {
    tsvm_tensor *out;
    int64_t format = tsvm_arg_int_or(call, 5, TSVM_FORMAT_CONTIGUOUS);
    TSVM_TRY(tsvm_create_sized(call, 0, NULL, TSVM_FLOAT32, &out));
    if (format != TSVM_FORMAT_CONTIGUOUS)
        TSVM_TRY(tsvm_empty_like_in(call, out, out->dtype, format, &out));
    return return_filled(call, out, tsvm_of_int(0));
}

/* The variant is the position of the sizes. Gaps between the elements are zeroed too. */
static tsvm_status *op_empty_strided(tsvm_op_call *call) {
    int at = call->op->variant;
    const tsvm_tensor *like = at > 0 ? tsvm_arg_tensor(call, 0) : NULL;
    tsvm_dtype dtype = like ? like->dtype : TSVM_FLOAT32;
    tsvm_ints size, stride;
    TSVM_TRY(tsvm_arg_options(call, like, &dtype));
    TSVM_TRY(tsvm_arg_ints(call, at, &size));
    TSVM_TRY(tsvm_arg_ints(call, at + 1, &stride));
    if (size.count != stride.count)
        return tsvm_error(TSVM_ERR_SHAPE, "expected %d strides, but got %d", size.count,
                          stride.count);
    int64_t extent;
    tsvm_tensor *out;
    TSVM_TRY(tsvm_layout_extent(size.count, size.at, stride.at, &extent));
    TSVM_TRY(tsvm_zeros(call, dtype, 1, &extent, &out));
    TSVM_TRY(tsvm_as_strided(call, out, size.count, size.at, stride.at, 0, &out));
    return tsvm_return_tensor(call, out);
}

/* The second list names the dimensions from the outermost in memory to the innermost. */
static tsvm_status *op_empty_permuted(tsvm_op_call *call) {
    tsvm_dtype dtype = TSVM_FLOAT32;
    tsvm_ints size, order;
    uint32_t named;
    TSVM_TRY(tsvm_arg_options(call, NULL, &dtype));
    TSVM_TRY(tsvm_arg_ints(call, 0, &size));
    TSVM_TRY(tsvm_arg_ints(call, 1, &order));
    int64_t stored[TSVM_MAX_RANK], back[TSVM_MAX_RANK];
    for (int d = 0; d < order.count || d < size.count; d++) {
        if (order.count != size.count || order.at[d] < 0 || order.at[d] >= size.count)
            return tsvm_error(TSVM_ERR_SHAPE, "expected an order of %d dimensions, but got %s",
                              size.count, tsvm_show_ints(order.at, order.count).text);
        stored[d] = size.at[order.at[d]];
        back[order.at[d]] = d;
    }
    tsvm_tensor *out;
    TSVM_TRY(tsvm_dim_mask(&order, size.count, &named));
    TSVM_TRY(tsvm_zeros(call, dtype, size.count, stored, &out));
    TSVM_TRY(tsvm_permute(call, out, back, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_scalar_tensor(tsvm_op_call *call) {
    tsvm_dtype dtype = TSVM_FLOAT32;
    tsvm_tensor *out;
    TSVM_TRY(tsvm_arg_options(call, NULL, &dtype));
    TSVM_TRY(tsvm_empty(call, dtype, 0, NULL, &out));
    return return_filled(call, out, call->args[0]);
}

/* The variant is the position of the number of columns. */
static tsvm_status *op_eye(tsvm_op_call *call) {
    int64_t size[] = {tsvm_arg_int(call, 0), tsvm_arg_int(call, call->op->variant)};
    tsvm_dtype dtype = TSVM_FLOAT32;
    tsvm_tensor *out, *diagonal;
    TSVM_TRY(tsvm_arg_options(call, NULL, &dtype));
    TSVM_TRY(tsvm_zeros(call, dtype, 2, size, &out));
    TSVM_TRY(tsvm_diagonal(call, out, 0, 0, 1, &diagonal));
    TSVM_TRY(tsvm_fill_with(call, diagonal, tsvm_of_int(1)));
    return tsvm_return_tensor(call, out);
}

const tsvm_op_def tsvm_filled_ops[] = {
    {"aten::empty.memory_format(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     op_empty, .dtypes = TSVM_ALL_DTYPES},
    {"aten::zeros(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_full, .dtypes = TSVM_ALL_DTYPES},
    {"aten::ones(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_full, 0, 1, .dtypes = TSVM_ALL_DTYPES},
    {"aten::full(SymInt[] size, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_full, 0, GIVEN, .dtypes = TSVM_ALL_DTYPES},
    {"aten::empty_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     op_full_like, TSVM_OP_ANY_DEVICE, .quantised = TSVM_COPIES_LEVELS},
    {"aten::zeros_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     op_full_like, TSVM_OP_ANY_DEVICE},
    {"aten::ones_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     op_full_like, TSVM_OP_ANY_DEVICE, 1},
    {"aten::full_like(Tensor self, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     op_full_like, TSVM_OP_ANY_DEVICE, GIVEN, .role = TSVM_IS_FULL_LIKE},
    {"aten::new_empty(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_new_full, TSVM_OP_ANY_DEVICE},
    {"aten::new_zeros(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_new_full, TSVM_OP_ANY_DEVICE},
    {"aten::new_ones(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_new_full, TSVM_OP_ANY_DEVICE, 1},
    {"aten::new_full(Tensor self, SymInt[] size, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_new_full, TSVM_OP_ANY_DEVICE, GIVEN},
    {"aten::empty_permuted(SymInt[] size, int[] physical_layout, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_empty_permuted, .dtypes = TSVM_ALL_DTYPES},
    {"aten::empty_strided(SymInt[] size, SymInt[] stride, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_empty_strided, .dtypes = TSVM_ALL_DTYPES},
    {"aten::new_empty_strided(Tensor self, SymInt[] size, SymInt[] stride, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_empty_strided, TSVM_OP_ANY_DEVICE, 1},
    {"aten::scalar_tensor(Scalar s, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_scalar_tensor, .dtypes = TSVM_ALL_DTYPES},
    {"aten::eye(SymInt n, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_eye},
    {"aten::eye.m(SymInt n, SymInt m, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_eye, 0, 1},
    {0},
};
