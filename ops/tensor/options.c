/* Reads the arguments that every creating operator shares. */
#include "ops/tensor/options.h"

tsvm_status *tsvm_arg_options(tsvm_op_call *call, const tsvm_tensor *like, tsvm_dtype *dtype) {
    int at = (int)call->arg_count - 4;
    while (!(call->op->schema.arguments[at + 1].marks & TSVM_ARG_LAYOUT))
        at--;
    TSVM_TRY(tsvm_arg_dtype(call, at, *dtype, dtype));
    if (!tsvm_arg_is_none(call, at + 2))
        call->device = tsvm_exec_device(call->exec, call->args[at + 2].device);
    else if (like)
        call->device = tsvm_device_of(like);
    return NULL;
}

tsvm_status *tsvm_create_sized(tsvm_op_call *call, int at, const tsvm_tensor *like,
                               tsvm_dtype otherwise, tsvm_tensor **out) {
    tsvm_ints size;
    TSVM_TRY(tsvm_arg_ints(call, at, &size));
    TSVM_TRY(tsvm_arg_options(call, like, &otherwise));
    return tsvm_empty(call, otherwise, size.count, size.at, out);
}

tsvm_status *tsvm_create_like(tsvm_op_call *call, tsvm_tensor **out) {
    const tsvm_tensor *like = tsvm_arg_tensor(call, 0);
    tsvm_dtype dtype = like->dtype;
    TSVM_TRY(tsvm_arg_options(call, like, &dtype));
    int64_t format = tsvm_arg_int_or(call, (int)call->arg_count - 1, TSVM_FORMAT_PRESERVE);
    return tsvm_empty_like_in(call, like, dtype, format, out);
}
