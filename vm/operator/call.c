/* Arguments that need checking, and results that need memory. */
#include "vm/operator/call.h"

static const char *name_of(const tsvm_op_call *call, int at) {
    return call->op->schema.arguments[at].name;
}

tsvm_status *tsvm_arg_ints(const tsvm_op_call *call, int at, tsvm_ints *out) {
    tsvm_value value = call->args[at];
    if (value.kind != TSVM_LIST) {
        out->count = value.kind != TSVM_NONE;
        out->at[0] = value.i;
        return NULL;
    }
    size_t count = value.list->count;
    bool has_pairs = call->op->schema.arguments[at].marks & TSVM_ARG_PAIRS;
    if (count > (has_pairs ? TSVM_COUNT_OF(out->at) : TSVM_MAX_RANK))
        return tsvm_error(TSVM_ERR_LIMIT,
                          "%s has %zu items, but a tensor has at most %d dimensions",
                          name_of(call, at), count, TSVM_MAX_RANK);
    out->count = (int)count;
    for (size_t i = 0; i < count; i++)
        out->at[i] = value.list->items[i].i;
    return NULL;
}

tsvm_status *tsvm_arg_dtype(const tsvm_op_call *call, int at, tsvm_dtype otherwise,
                            tsvm_dtype *out) {
    if (!tsvm_arg_is_none(call, at))
        TSVM_TRY(tsvm_dtype_check(tsvm_arg_int(call, at)));
    *out = (tsvm_dtype)tsvm_arg_int_or(call, at, otherwise);
    return NULL;
}

tsvm_status *tsvm_arg_choice(const tsvm_op_call *call, int at, const char *const *choices,
                             int *out) {
    const tsvm_string *given = tsvm_arg_string(call, at);
    for (*out = 0; choices[*out]; ++*out)
        if (!given || tsvm_string_is(given, choices[*out]))
            return NULL;
    tsvm_text known = {0};
    for (int i = 0; choices[i]; i++)
        tsvm_text_printf(&known, "%s'%s'", i ? ", " : "", choices[i]);
    tsvm_status *status = tsvm_error(TSVM_ERR_VALUE, "%s must be one of %s, not '%s'",
                                     name_of(call, at), tsvm_text_string(&known), given->bytes);
    tsvm_text_free(&known);
    return status;
}

tsvm_status *tsvm_return_ints(tsvm_op_call *call, const int64_t *numbers, size_t count) {
    return tsvm_list_of_ints(numbers, count, tsvm_next_result(call));
}

tsvm_status *tsvm_return_string(tsvm_op_call *call, const char *bytes, size_t length) {
    return tsvm_string_new(bytes, length, tsvm_next_result(call));
}

tsvm_status *tsvm_return_undefined(tsvm_op_call *call) {
    return tsvm_undefined_tensor(tsvm_next_result(call));
}

tsvm_status *tsvm_return_new_list(tsvm_op_call *call, size_t count, tsvm_list **out) {
    tsvm_value *result = tsvm_next_result(call);
    TSVM_TRY(tsvm_list_new(count, result));
    *out = result->list;
    return NULL;
}
