/* Operators that describe a tensor, and never read its elements. */
#include "ops/library/views/forms.h"
#include "vm/value/sparse.h"

static tsvm_status *op_sizes(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    return tsvm_return_ints(call, x->size, x->rank);
}

static tsvm_status *op_size(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int dim;
    TSVM_TRY(tsvm_existing_dim(x, tsvm_arg_int(call, 1), &dim));
    return tsvm_return_int(call, x->size[dim]);
}

static tsvm_status *op_strides(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    return tsvm_return_ints(call, x->stride, x->rank);
}

static tsvm_status *op_stride(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int dim;
    TSVM_TRY(tsvm_existing_dim(x, tsvm_arg_int(call, 1), &dim));
    return tsvm_return_int(call, x->stride[dim]);
}

static tsvm_status *op_len(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    if (x->rank == 0)
        return tsvm_error(TSVM_ERR_SHAPE, "a tensor with no dimensions has no length");
    return tsvm_return_int(call, x->size[0]);
}

typedef enum { RANK, NUMEL, OFFSET, DTYPE, ITEM_BYTES, BYTES, DEVICE_INDEX, LAYOUT, ZERO } number;

static tsvm_status *op_number(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    switch ((number)call->op->variant) {
    case RANK:
        return tsvm_return_int(call, x->rank);
    case NUMEL:
        return tsvm_return_int(call, tsvm_numel(x));
    case OFFSET:
        return tsvm_return_int(call, x->offset);
    case DTYPE:
        return tsvm_return_int(call, x->dtype);
    case ITEM_BYTES:
        return tsvm_return_int(call, tsvm_element_size(x->dtype));
    case BYTES:
        return tsvm_return_int(call, tsvm_numel(x) * tsvm_element_size(x->dtype));
    case LAYOUT:
        return tsvm_return_int(call, x->sparse.layout);
    case DEVICE_INDEX:
        return tsvm_return_int(call,
                               tsvm_device_of(x).kind == TSVM_CPU ? -1 : tsvm_device_of(x).index);
    default:
        return tsvm_return_int(call, 0);
    }
}

typedef enum {
    FLOATING,
    COMPLEX,
    QUANTISED,
    IN_COO,
    IN_CSR,
    SIGNED,
    DENSE,
    ON_CPU,
    ON_CUDA,
    ALWAYS,
    NEVER
} property;

static bool has_property(const tsvm_tensor *x, property asked) {
    switch (asked) {
    case FLOATING:
        return tsvm_dtype_is_floating(x->dtype);
    case COMPLEX:
        return tsvm_dtype_is_complex(x->dtype);
    case QUANTISED:
        return x->kind == TSVM_QUANTISED;
    case IN_COO:
    case IN_CSR:
        return x->sparse.layout == (asked == IN_COO ? TSVM_COO : TSVM_CSR);
    case SIGNED:
        return !tsvm_dtype_is_unsigned(x->dtype) && x->dtype != TSVM_FLOAT8_E8M0FNU &&
               x->dtype != TSVM_BOOL8;
    case DENSE:
        return tsvm_is_dense(x);
    case ON_CPU:
        return tsvm_device_of(x).kind == TSVM_CPU;
    case ON_CUDA:
        return tsvm_device_of(x).kind == TSVM_CUDA;
    default:
        return asked == ALWAYS;
    }
}

static tsvm_status *op_property(tsvm_op_call *call) {
    return tsvm_return_bool(call, has_property(tsvm_arg_tensor(call, 0), call->op->variant));
}

static tsvm_status *op_is_contiguous(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int64_t format = call->arg_count > 1 ? tsvm_arg_int(call, 1) : 0;
    if (tsvm_channels_last_rank(format))
        return tsvm_return_bool(call, x->rank == tsvm_channels_last_rank(format) &&
                                          tsvm_is_channels_last(x));
    return tsvm_return_bool(call, tsvm_is_contiguous(x));
}

static tsvm_status *op_is_strides_like_format(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int64_t format = tsvm_arg_int(call, 1);
    return tsvm_return_bool(call, x->rank == tsvm_channels_last_rank(format) &&
                                      tsvm_suggests_channels_last(x));
}

static tsvm_status *op_is_same_size(tsvm_op_call *call) {
    return tsvm_return_bool(call,
                            tsvm_same_sizes(tsvm_arg_tensor(call, 0), tsvm_arg_tensor(call, 1)));
}

static tsvm_status *op_is_set_to(tsvm_op_call *call) {
    const tsvm_tensor *a = tsvm_arg_tensor(call, 0), *b = tsvm_arg_tensor(call, 1);
    return tsvm_return_bool(call, a->storage == b->storage && a->offset == b->offset &&
                                      tsvm_same_sizes(a, b) &&
                                      !memcmp(a->stride, b->stride, a->rank * sizeof *a->stride));
}

static tsvm_status *op_device(tsvm_op_call *call) {
    tsvm_device device = tsvm_device_of(tsvm_arg_tensor(call, 0));
    device.exact = true;
    return tsvm_return(call, tsvm_of_device(device));
}

static tsvm_status *op_name(tsvm_op_call *call) {
    return tsvm_return(call, tsvm_none());
}

/* The result is on the CPU wherever the argument is, as in PyTorch. */
static tsvm_status *op_shape_as_tensor(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_tensor *shape;
    TSVM_TRY(tsvm_tensor_new(TSVM_INT64, 1, (int64_t[]){x->rank}, NULL, &shape));
    memcpy(tsvm_data(shape), x->size, x->rank * sizeof *x->size);
    return tsvm_return_owned(call, tsvm_of_tensor(shape));
}

static tsvm_status *op_dim_arange(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int dim;
    tsvm_tensor *range;
    TSVM_TRY(tsvm_existing_dim(x, tsvm_arg_int(call, 1), &dim));
    TSVM_TRY(tsvm_arange(call, 0, 1, x->size[dim], &range));
    return tsvm_return_tensor(call, range);
}

enum { PLAIN = TSVM_OP_ANY_DEVICE | TSVM_OP_TAKES_ANY_KIND };

const tsvm_op_def tsvm_metadata_ops[] = {
    {"aten::size.int(Tensor self, int dim) -> int", op_size, PLAIN, .role = TSVM_IS_SIZE},
    {"aten::size(Tensor self) -> int[]", op_sizes, PLAIN, .role = TSVM_IS_SIZES},
    {"aten::sym_size.int(Tensor self, int dim) -> SymInt", op_size, PLAIN, .role = TSVM_IS_SIZE},
    {"aten::sym_size(Tensor self) -> SymInt[]", op_sizes, PLAIN, .role = TSVM_IS_SIZES},
    {"prim::shape(Tensor self) -> int[]", op_sizes, PLAIN, .role = TSVM_IS_SIZES},
    {"aten::stride.int(Tensor self, int dim) -> int", op_stride, PLAIN},
    {"aten::stride(Tensor self) -> int[]", op_strides, PLAIN},
    {"aten::sym_stride.int(Tensor self, int dim) -> SymInt", op_stride, PLAIN},
    {"aten::sym_stride(Tensor self) -> SymInt[]", op_strides, PLAIN},
    {"aten::len.Tensor(Tensor t) -> int", op_len, PLAIN, .role = TSVM_IS_QUESTION},
    {"aten::dim(Tensor self) -> int", op_number, PLAIN, RANK, .role = TSVM_IS_DIM},
    {"aten::numel(Tensor self) -> int", op_number, PLAIN, NUMEL, .role = TSVM_IS_QUESTION},
    {"aten::sym_numel(Tensor self) -> SymInt", op_number, PLAIN, NUMEL, .role = TSVM_IS_QUESTION},
    {"aten::storage_offset(Tensor self) -> int", op_number, PLAIN | TSVM_OP_SEES_STORAGE, OFFSET},
    {"aten::sym_storage_offset(Tensor self) -> SymInt", op_number, PLAIN | TSVM_OP_SEES_STORAGE,
     OFFSET},
    {"aten::element_size(Tensor self) -> int", op_number, PLAIN, ITEM_BYTES},
    {"aten::get_device(Tensor self) -> int", op_number, PLAIN | TSVM_OP_SEES_DEVICE, DEVICE_INDEX},
    {"prim::dtype(Tensor a) -> int", op_number, PLAIN, DTYPE, .role = TSVM_IS_DTYPE},
    {"prim::itemsize(Tensor a) -> int", op_number, PLAIN, ITEM_BYTES},
    {"prim::nbytes(Tensor a) -> int", op_number, PLAIN, BYTES},
    {"prim::layout(Tensor a) -> Layout", op_number, PLAIN, LAYOUT},
    {"prim::device(Tensor a) -> Device", op_device, PLAIN | TSVM_OP_SEES_DEVICE,
     .role = TSVM_IS_DEVICE},
    {"prim::name(Tensor a) -> str?", op_name, PLAIN},
    {"aten::is_contiguous(Tensor self) -> bool", op_is_contiguous, PLAIN},
    {"aten::sym_is_contiguous(Tensor self, MemoryFormat memory_format=0) -> SymBool",
     op_is_contiguous, PLAIN},
    {"aten::is_contiguous.memory_format(Tensor self, MemoryFormat memory_format) -> bool",
     op_is_contiguous, PLAIN},
    {"aten::is_strides_like_format(Tensor self, MemoryFormat memory_format) -> bool",
     op_is_strides_like_format, PLAIN},
    {"aten::is_non_overlapping_and_dense(Tensor self) -> bool", op_property, PLAIN, DENSE},
    {"aten::is_same_size(Tensor self, Tensor other) -> bool", op_is_same_size, PLAIN},
    {"aten::is_set_to(Tensor self, Tensor tensor) -> bool", op_is_set_to, PLAIN},
    {"aten::is_floating_point(Tensor self) -> bool", op_property, PLAIN, FLOATING,
     .role = TSVM_IS_QUESTION},
    {"aten::is_complex(Tensor self) -> bool", op_property, PLAIN, COMPLEX},
    {"aten::is_signed(Tensor self) -> bool", op_property, PLAIN, SIGNED},
    {"prim::is_cpu(Tensor a) -> bool", op_property, PLAIN | TSVM_OP_SEES_DEVICE, ON_CPU},
    {"prim::is_cuda(Tensor a) -> bool", op_property, PLAIN | TSVM_OP_SEES_DEVICE, ON_CUDA},
    /* tsvm has no lazy conjugates, and no other layouts or devices. */
    {"aten::is_conj(Tensor self) -> bool", op_property, PLAIN, NEVER},
    {"aten::is_neg(Tensor self) -> bool", op_property, PLAIN, NEVER},
    {"aten::is_inference(Tensor self) -> bool", op_property, PLAIN, NEVER},
    {"aten::is_pinned(Tensor self, Device? device=None) -> bool", op_property, PLAIN, NEVER},
    {"prim::is_ipu(Tensor a) -> bool", op_property, PLAIN, NEVER},
    {"prim::is_maia(Tensor a) -> bool", op_property, PLAIN, NEVER},
    {"prim::is_meta(Tensor a) -> bool", op_property, PLAIN, NEVER},
    {"prim::is_mkldnn(Tensor a) -> bool", op_property, PLAIN, NEVER, .role = TSVM_IS_SAME_FOR_ALL},
    {"prim::is_mps(Tensor a) -> bool", op_property, PLAIN, NEVER},
    {"prim::is_mtia(Tensor a) -> bool", op_property, PLAIN, NEVER},
    {"prim::is_nested(Tensor a) -> bool", op_property, PLAIN, NEVER, .role = TSVM_IS_SAME_FOR_ALL},
    {"prim::is_sparse(Tensor a) -> bool", op_property, PLAIN, IN_COO, .role = TSVM_IS_QUESTION},
    {"prim::is_sparse_csr(Tensor a) -> bool", op_property, PLAIN, IN_CSR},
    {"prim::is_quantized(Tensor a) -> bool", op_property, PLAIN, QUANTISED,
     .role = TSVM_IS_QUANTISED},
    {"prim::is_vulkan(Tensor a) -> bool", op_property, PLAIN, NEVER},
    {"prim::is_xla(Tensor a) -> bool", op_property, PLAIN, NEVER},
    {"prim::is_xpu(Tensor a) -> bool", op_property, PLAIN, NEVER},
    {"aten::_shape_as_tensor(Tensor self) -> Tensor", op_shape_as_tensor, PLAIN},
    {"aten::_dim_arange(Tensor like, int dim) -> Tensor", op_dim_arange},
    {0},
};
