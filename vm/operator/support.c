/* Refuses the arguments that an operator's row rules out. */
#include "vm/operator/operator.h"
#include "vm/value/containers.h"
#include "vm/value/quantised.h"

tsvm_status *tsvm_op_check_dtypes(const tsvm_operator *op, uint32_t at, tsvm_dtype_set dtypes) {
    if (dtypes & op->dtypes)
        return NULL;
    const char *shown = dtypes == TSVM_COMPLEX_DTYPES
                            ? "complex"
                            : tsvm_dtype_name((tsvm_dtype)__builtin_ctzll(dtypes));
    return tsvm_error(TSVM_ERR_UNSUPPORTED, "%s is not supported where '%s' is %s", op->schema.name,
                      op->schema.arguments[at].name, shown);
}

static tsvm_status *check_tensor(const tsvm_operator *op, uint32_t at, const tsvm_tensor *tensor) {
    if (!(op->kinds >> tensor->kind & 1))
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "%s is not supported where '%s' is a %s tensor",
                          op->schema.name, op->schema.arguments[at].name,
                          tsvm_tensor_kind_names[tensor->kind]);
    return tensor->undefined ? NULL : tsvm_op_check_dtypes(op, at, TSVM_ONLY(tensor->dtype));
}

static tsvm_status *check_default(const tsvm_operator *op, const tsvm_argument *formal,
                                  tsvm_value value) {
    if (tsvm_key_equal(value, formal->default_value))
        return NULL;
    tsvm_text given = {0}, usual = {0};
    tsvm_text_add_brief(&given, value);
    tsvm_text_add_brief(&usual, formal->default_value);
    tsvm_status *status = tsvm_error(
        TSVM_ERR_UNSUPPORTED, "%s is not supported where '%s' is %s, but only %s", op->schema.name,
        formal->name, tsvm_text_string(&given), tsvm_text_string(&usual));
    tsvm_text_free(&given);
    tsvm_text_free(&usual);
    return status;
}

tsvm_status *tsvm_op_check_argument(const tsvm_operator *op, uint32_t at, tsvm_value value) {
    const tsvm_argument *formal = &op->schema.arguments[at];
    if (formal->marks & TSVM_ARG_ONLY_DEFAULT)
        return check_default(op, formal, value);
    if (value.kind == TSVM_TENSOR)
        return check_tensor(op, at, value.tensor);
    for (size_t i = 0; value.kind == TSVM_LIST && i < value.list->count; i++)
        if (value.list->items[i].kind == TSVM_TENSOR)
            TSVM_TRY(check_tensor(op, at, value.list->items[i].tensor));
    if (value.kind == TSVM_INT && formal->marks & TSVM_ARG_DTYPE) {
        TSVM_TRY(tsvm_dtype_check(op->kinds >> TSVM_QUANTISED & 1 ? tsvm_level_dtype(value.i)
                                                                  : value.i));
        return tsvm_op_check_dtypes(op, at, TSVM_ONLY(value.i));
    }
    if (value.kind == TSVM_INT && formal->marks & TSVM_ARG_LAYOUT && value.i != 0 &&
        !(op->kinds >> TSVM_SPARSE & 1))
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "only the strided layout is supported, but got layout %" PRId64, value.i);
    return NULL;
}
