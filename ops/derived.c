/* In-place forms, and the host's own operators. */
#include "ops/derived.h"

#include "ops/library/elementwise/copy.h"
#include "vm/api/handles.h"

tsvm_status *tsvm_op_in_place(tsvm_op_call *call) {
    const tsvm_operator *op = call->op;
    tsvm_tensor *self = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_expect_no_self_overlap(self));
    /* A second reference keeps the handler from taking `self` for a dying buffer to reshape. */
    tsvm_ref_retain(&self->ref);
    call->op = op->functional;
    call->destination = self;
    tsvm_status *status = op->functional->handler(call);
    call->op = op;
    call->destination = NULL;
    tsvm_ref_release(&self->ref);
    if (status || call->results[0].tensor == self)
        return status;

    const tsvm_tensor *result = call->results[0].tensor;
    if (!tsvm_same_sizes(result, self))
        return tsvm_error(TSVM_ERR_SHAPE, "a result of sizes %s can't be written in place to %s",
                          tsvm_show_sizes(result).text, tsvm_show_sizes(self).text);
    if (!tsvm_can_cast(result->dtype, self->dtype))
        return tsvm_error(TSVM_ERR_TYPE, "a %s result can't be written in place to %s",
                          tsvm_dtype_name(result->dtype), tsvm_dtype_name(self->dtype));
    TSVM_TRY(tsvm_copy_into(call, self, result));
    tsvm_assign(&call->results[0], tsvm_retain(call->args[0]));
    return NULL;
}

static tsvm_status *return_checked(tsvm_op_call *call, tsvm_value given) {
    const tsvm_schema *schema = &call->op->schema;
    size_t count = schema->result_count;
    if (count > 1 && (given.kind != TSVM_TUPLE || given.list->count != count))
        return tsvm_error(TSVM_ERR_TYPE, "the custom operator must give a tuple of %zu results",
                          count);
    for (size_t i = 0; i < count; i++) {
        const tsvm_type *type = schema->results[i].type;
        tsvm_value result = count > 1 ? given.list->items[i] : given;
        if (type->has_variables || !tsvm_value_has_type(result, type))
            return tsvm_error(TSVM_ERR_TYPE, "the custom operator must give %s, but gave %s",
                              tsvm_show_type(type).text, tsvm_kind_name(result.kind));
        TSVM_TRY(tsvm_return(call, result));
    }
    return NULL;
}

tsvm_status *tsvm_op_custom(tsvm_op_call *call) {
    const tsvm_value **args;
    TSVM_TRY(tsvm_scratch(call->exec, call->arg_count, sizeof *args, &args));
    for (size_t i = 0; i < call->arg_count; i++)
        args[i] = &call->args[i];
    tsvm_value *given = NULL;
    tsvm_status *status = call->op->custom(call->op->custom_user, (tsvm_custom_call *)call, args,
                                           call->arg_count, &given);
    if (!status)
        status = return_checked(call, given ? *given : tsvm_none());
    tsvm_value_free(given);
    return status;
}

tsvm_status *tsvm_custom_call_new_tensor(tsvm_custom_call *call, tsvm_dtype dtype,
                                         const int64_t *sizes, size_t rank, tsvm_value **out) {
    *out = NULL;
    tsvm_tensor *tensor;
    TSVM_TRY(tsvm_check_host_layout(dtype, sizes, rank));
    TSVM_TRY(tsvm_empty((tsvm_op_call *)call, dtype, (int64_t)rank, sizes, &tensor));
    return tsvm_handle_new(tsvm_retain(tsvm_of_tensor(tensor)), out);
}
