/* Tensors made from numbers and from nested lists of numbers. They are built on the host. */
#include "ops/tensor/copy.h"
#include "vm/device/pace.h"
#include "vm/value/type.h"

static tsvm_status *empty_on_host(tsvm_op_call *call, tsvm_dtype dtype, const tsvm_ints *shape,
                                  tsvm_tensor **out) {
    call->device = (tsvm_device){0};
    return tsvm_empty(call, dtype, shape->count, shape->at, out);
}

/* The number stays on the host, as in PyTorch, since it mostly stands for a size. */
static tsvm_status *op_number_to_tensor(tsvm_op_call *call) {
    tsvm_dtype dtype = tsvm_dtype_of_number(call->args[0]);
    if (tsvm_dtype_category(dtype) > 1)
        dtype = tsvm_promote(dtype, TSVM_FLOAT64);
    tsvm_tensor *out;
    TSVM_TRY(empty_on_host(call, dtype, &(tsvm_ints){0}, &out));
    tsvm_element_store(dtype, tsvm_data(out), call->args[0]);
    return tsvm_return_tensor(call, out);
}

/* A list with no items has only its type to tell its dtype by. */
static tsvm_status *dtype_of_empty_list(const tsvm_list *list, tsvm_dtype *dtype) {
    tsvm_type_kind item = list->type ? list->type->items[0]->kind : TSVM_TYPE_ANY;
    if (item == TSVM_TYPE_BOOL)
        *dtype = TSVM_BOOL8;
    else if (item == TSVM_TYPE_INT)
        *dtype = TSVM_INT64;
    else if (item == TSVM_TYPE_COMPLEX)
        *dtype = TSVM_COMPLEX64;
    return NULL;
}

/* The shape and the default dtype, as the first item at each depth has them. */
static tsvm_status *measure(tsvm_value data, tsvm_ints *shape, tsvm_dtype *dtype) {
    for (shape->count = 0; data.kind == TSVM_LIST; data = data.list->items[0]) {
        if (shape->count == TSVM_MAX_RANK)
            return tsvm_error(TSVM_ERR_LIMIT, "lists are nested more than %d deep", TSVM_MAX_RANK);
        shape->at[shape->count++] = (int64_t)data.list->count;
        if (data.list->count == 0)
            return dtype_of_empty_list(data.list, dtype);
    }
    if (tsvm_is_number(data))
        *dtype = tsvm_dtype_of_number(data);
    return NULL;
}

static tsvm_status *store_items(tsvm_exec *exec, const tsvm_tensor *out, int depth, tsvm_value data,
                                char **next) {
    if (depth == out->rank ? !tsvm_is_number(data) : data.kind != TSVM_LIST)
        return tsvm_error(TSVM_ERR_TYPE, "expected a %s at depth %d, but got a %s",
                          depth == out->rank ? "number" : "list", depth, tsvm_kind_name(data.kind));
    if (depth == out->rank) {
        tsvm_element_store(out->dtype, *next, data);
        *next += tsvm_element_size(out->dtype);
        return NULL;
    }
    if ((int64_t)data.list->count != out->size[depth])
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected %" PRId64 " items in each list at depth %d, but got %zu",
                          out->size[depth], depth, data.list->count);
    TSVM_TRY(tsvm_exec_pace(exec, 8 + 8 * out->size[depth]));
    for (size_t i = 0; i < data.list->count; i++)
        TSVM_TRY(store_items(exec, out, depth + 1, data.list->items[i], next));
    return NULL;
}

static tsvm_device wanted_device(const tsvm_op_call *call, tsvm_device otherwise) {
    return tsvm_arg_is_none(call, 2) ? otherwise
                                     : tsvm_exec_device(call->exec, call->args[2].device);
}

static tsvm_status *op_tensor(tsvm_op_call *call) {
    tsvm_device device = wanted_device(call, call->device);
    tsvm_ints shape;
    tsvm_dtype dtype = TSVM_FLOAT32;
    tsvm_tensor *out;
    TSVM_TRY(measure(call->args[0], &shape, &dtype));
    TSVM_TRY(tsvm_arg_dtype(call, 1, dtype, &dtype));
    TSVM_TRY(empty_on_host(call, dtype, &shape, &out));
    TSVM_TRY(store_items(call->exec, out, 0, call->args[0], &(char *){tsvm_data(out)}));
    TSVM_TRY(tsvm_to_device(call, out, device, &out));
    out->requires_grad = call->exec->tape && call->arg_count > 3 && tsvm_arg_bool(call, 3);
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_as_tensor(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_dtype dtype;
    TSVM_TRY(tsvm_arg_dtype(call, 1, x->dtype, &dtype));
    call->device = wanted_device(call, tsvm_device_of(x));
    TSVM_TRY(tsvm_to_device(call, x, call->device, &x));
    TSVM_TRY(tsvm_cast(call, x, dtype, &x));
    return tsvm_return_tensor(call, x);
}

const tsvm_op_def tsvm_literal_ops[] = {
    /* Traces compute sizes with such tensors, and would wait for a GPU to read each one back. */
    {"prim::NumToTensor.Scalar(Scalar a) -> Tensor", op_number_to_tensor, TSVM_OP_GIVES_HOST_TENSOR,
     .role = TSVM_IS_NUMBER_TO_TENSOR},
    {"prim::NumToTensor.bool(bool a) -> Tensor", op_number_to_tensor, TSVM_OP_GIVES_HOST_TENSOR},
    {"aten::tensor.bool(bool t, *, ScalarType? dtype=None, Device? device=None, bool requires_grad=False) -> Tensor",
     op_tensor},
    {"aten::tensor.float(float t, *, ScalarType? dtype=None, Device? device=None, bool requires_grad=False) -> Tensor",
     op_tensor},
    {"aten::tensor.int(int t, *, ScalarType? dtype=None, Device? device=None, bool requires_grad=False) -> Tensor",
     op_tensor},
    {"aten::tensor.complex(complex t, *, ScalarType? dtype=None, Device? device=None, bool requires_grad=False) -> Tensor",
     op_tensor},
    {"aten::tensor(t[] data, *, ScalarType? dtype=None, Device? device=None, bool requires_grad=False) -> Tensor",
     op_tensor},
    {"aten::as_tensor.bool(bool t, *, ScalarType? dtype=None, Device? device=None) -> Tensor",
     op_tensor},
    {"aten::as_tensor.float(float t, *, ScalarType? dtype=None, Device? device=None) -> Tensor",
     op_tensor},
    {"aten::as_tensor.int(int t, *, ScalarType? dtype=None, Device? device=None) -> Tensor",
     op_tensor},
    {"aten::as_tensor.complex(complex t, *, ScalarType? dtype=None, Device? device=None) -> Tensor",
     op_tensor},
    {"aten::as_tensor(Tensor(a) data, *, ScalarType? dtype=None, Device? device=None) -> Tensor(b|a)",
     op_as_tensor, TSVM_OP_ANY_DEVICE},
    {"aten::as_tensor.list(t[] data, *, ScalarType? dtype=None, Device? device=None) -> Tensor",
     op_tensor},
    {0},
};
