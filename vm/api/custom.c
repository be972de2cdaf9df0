/* The host's own operators. */
#include "vm/api/custom.h"

#include "vm/api/handles.h"
#include "vm/base/stack.h"
#include "vm/operator/tensors.h"
#include "vm/runtime/import.h"
#include "vm/runtime/machine.h"

static tsvm_status *return_checked(tsvm_op_call *call, tsvm_value given) {
    const tsvm_schema *schema = &call->op->schema;
    size_t count = schema->result_count;
    if (count > 1 && (given.kind != TSVM_TUPLE || given.list->count != count))
        return tsvm_error(TSVM_ERR_TYPE, "the custom operator must give a tuple of %zu results",
                          count);
    for (size_t i = 0; i < count; i++) {
        const tsvm_type *type = schema->results[i].type;
        tsvm_value result = count > 1 ? given.list->items[i] : given;
        if (type->has_variables || !tsvm_value_fits_type(result, type))
            return tsvm_error(TSVM_ERR_TYPE, "the custom operator must give %s, but gave %s",
                              tsvm_show_type(type).text, tsvm_kind_name(result.kind));
        TSVM_TRY(tsvm_status_prefix(
            tsvm_import(call->exec->machine->module, result, type, tsvm_next_result(call)),
            "the custom operator's result: "));
    }
    return NULL;
}

typedef struct {
    tsvm_op_call *call;
    const tsvm_value **args;
    tsvm_value **out;
} custom_use;

static tsvm_status *call_host(void *argument) {
    const custom_use *use = argument;
    const tsvm_operator *op = use->call->op;
    return op->custom(op->custom_user, (tsvm_custom_call *)use->call, use->args,
                      use->call->arg_count, use->out);
}

tsvm_status *tsvm_op_custom(tsvm_op_call *call) {
    const tsvm_value **args;
    TSVM_TRY(tsvm_scratch(call->exec, call->arg_count, sizeof *args, &args));
    for (size_t i = 0; i < call->arg_count; i++)
        args[i] = &call->args[i];
    tsvm_value *given = NULL;
    tsvm_status *status = tsvm_with_host_stack(call_host, &(custom_use){call, args, &given});
    if (!status)
        status = return_checked(call, given ? *given : tsvm_none());
    tsvm_value_free(given);
    for (size_t i = 0; !status && i < call->result_count; i++)
        status = tsvm_borrow_result(&call->exec->machine->loans, &call->results[i]);
    return status;
}

tsvm_status *tsvm_custom_call_new_tensor(tsvm_custom_call *call, tsvm_dtype dtype,
                                         const int64_t *sizes, size_t rank, tsvm_value **out) {
    *out = NULL;
    tsvm_tensor *tensor;
    TSVM_TRY(tsvm_check_host_layout(dtype, sizes, rank));
    const tsvm_op_call *running = (const tsvm_op_call *)call;
    size_t bytes;
    tsvm_storage *storage;
    TSVM_TRY(tsvm_layout_bytes(dtype, (int64_t)rank, sizes, NULL, &bytes));
    TSVM_TRY(tsvm_exec_allocate(running->exec, running->device, bytes, &storage));
    storage->owned_by_host = true;
    TSVM_TRY(tsvm_tensor_adopt(storage, dtype, (int)rank, sizes, NULL, &tensor));
    return tsvm_handle_new(tsvm_of_tensor(tensor), out);
}

tsvm_status *tsvm_custom_call_move(tsvm_custom_call *call, const tsvm_value *tensor,
                                   tsvm_value **out) {
    tsvm_op_call *running = (tsvm_op_call *)call;
    tsvm_tensor *moved;
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_kind(tensor, TSVM_TENSOR, out));
    TSVM_TRY(tsvm_to_device(running, tensor->tensor, running->device, &moved));
    return tsvm_handle_new(tsvm_retain(tsvm_of_tensor(moved)), out);
}
