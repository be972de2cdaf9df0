/* What an exported method does to its arguments before its graph runs. .tsvm files name these
 * operators, so their schemas stay as they are. */
#include "ops/tensor/copy.h"

#define EXPORT_IT_AGAIN "; to allow others, export the model with dynamic_shapes"

static tsvm_status *expect_size(const tsvm_tensor *x, int d, int64_t least, int64_t most) {
    int64_t size = x->size[d];
    if (size >= least && size <= most)
        return NULL;
    bool is_fixed = least == most;
    return tsvm_error(TSVM_ERR_SHAPE,
                      "expected dimension %d to be %s%" PRId64 ", but it is %" PRId64 " in %s%s", d,
                      is_fixed       ? ""
                      : size < least ? "at least "
                                     : "at most ",
                      size < least ? least : most, size, tsvm_show_tensor(x).text,
                      is_fixed ? EXPORT_IT_AGAIN : "");
}

static tsvm_status *expect_tensor(const tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    const tsvm_list *least = tsvm_arg_list(call, 3), *most = tsvm_arg_list(call, 4);
    tsvm_dtype dtype;
    TSVM_TRY(tsvm_arg_dtype(call, 2, TSVM_NO_DTYPE, &dtype));
    if (x->dtype != dtype)
        return tsvm_error(TSVM_ERR_TYPE, "expected the dtype %s, but got %s",
                          tsvm_dtype_name(dtype), tsvm_show_tensor(x).text);
    if ((size_t)x->rank != least->count || (size_t)x->rank != most->count)
        return tsvm_error(TSVM_ERR_SHAPE, "expected %zu dimension%s, but got %s", least->count,
                          least->count == 1 ? "" : "s", tsvm_show_tensor(x).text);
    for (int d = 0; d < x->rank; d++)
        TSVM_TRY(expect_size(x, d, least->items[d].i, most->items[d].i));
    return NULL;
}

/* An error that shows a value between two texts. */
static tsvm_status *refuse(const char *before, tsvm_value value, const char *after) {
    tsvm_text shown = {0};
    tsvm_text_add_brief(&shown, value);
    tsvm_status *status =
        tsvm_error(TSVM_ERR_VALUE, "%s%s%s", before, tsvm_text_string(&shown), after);
    tsvm_text_free(&shown);
    return status;
}

static tsvm_status *expect_constant(const tsvm_op_call *call) {
    tsvm_value given = call->args[0], wanted = call->args[2];
    bool are_floats = given.kind == TSVM_FLOAT && wanted.kind == TSVM_FLOAT;
    if (are_floats ? given.f == wanted.f || (isnan(given.f) && isnan(wanted.f))
                   : given.kind == wanted.kind &&
                         (given.kind == TSVM_NONE || tsvm_key_equal(given, wanted)))
        return NULL;
    return refuse("expected ", wanted, ", the value that was built in when the model was exported");
}

static tsvm_status *expect_keys(const tsvm_op_call *call) {
    tsvm_dict *dict = call->args[0].dict;
    const tsvm_value *keys = call->args + 2;
    size_t count = call->arg_count - 2;
    for (size_t at = 0; at < count; at++)
        if (!tsvm_dict_find(dict, keys[at]))
            return refuse("the key ", keys[at], " is missing");
    for (size_t entry = 0; dict->count > count && entry < dict->count; entry++) {
        tsvm_value key = tsvm_dict_entries(dict)[entry].key;
        size_t at = 0;
        while (at < count && !tsvm_key_equal(keys[at], key))
            at++;
        if (at == count)
            return refuse("the key ", key, " is none that the model was exported with");
    }
    return NULL;
}

typedef enum { TENSOR, CONSTANT, KEYS } expectation;

static tsvm_status *op_expect_argument(tsvm_op_call *call) {
    expectation what = (expectation)call->op->variant;
    tsvm_status *status = what == TENSOR     ? expect_tensor(call)
                          : what == CONSTANT ? expect_constant(call)
                                             : expect_keys(call);
    return status ? tsvm_status_prefix(status, "argument '%s': ", tsvm_arg_string(call, 1)->bytes)
                  : NULL;
}

/* Each `{}` of the format is the next of the further arguments. */
static tsvm_status *op_expect(tsvm_op_call *call) {
    if (tsvm_arg_bool(call, 0))
        return NULL;
    tsvm_text message = {0};
    const char *format = tsvm_arg_string(call, 2)->bytes;
    for (uint32_t at = 3; at < call->arg_count && strstr(format, "{}"); at++) {
        const char *hole = strstr(format, "{}");
        tsvm_text_add(&message, format, (size_t)(hole - format));
        if (call->args[at].kind == TSVM_STRING)
            tsvm_text_add(&message, call->args[at].string->bytes, call->args[at].string->length);
        else
            tsvm_text_add_brief(&message, call->args[at]);
        format = hole + 2;
    }
    int64_t code = tsvm_arg_int(call, 1);
    tsvm_status *status = tsvm_error(
        code == TSVM_ERR_TYPE || code == TSVM_ERR_SHAPE ? (tsvm_code)code : TSVM_ERR_VALUE, "%s%s",
        tsvm_text_string(&message), format);
    tsvm_text_free(&message);
    return status;
}

/* The example's own strides where the sizes are the example's, and else their order. */
static void strides_like_example(const tsvm_tensor *x, const tsvm_ints *size, tsvm_ints *stride,
                                 int64_t *offset) {
    if (memcmp(x->size, size->at, (size_t)x->rank * sizeof *x->size) == 0)
        return;
    tsvm_tensor example = {.rank = x->rank};
    int order[TSVM_MAX_RANK];
    memcpy(example.size, size->at, sizeof example.size);
    memcpy(example.stride, stride->at, sizeof example.stride);
    tsvm_order_by_stride(&example, order);
    int64_t step = 1;
    for (int at = 0; at < x->rank; at++) {
        stride->at[order[at]] = step;
        step *= tsvm_max(x->size[order[at]], 1);
    }
    *offset = 0;
}

static tsvm_status *op_with_strides(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_ints size = {0}, stride = {0};
    int64_t offset = tsvm_arg_int(call, 3), extent;
    TSVM_TRY(tsvm_arg_ints(call, 1, &size));
    TSVM_TRY(tsvm_arg_ints(call, 2, &stride));
    if (size.count != x->rank || stride.count != x->rank || tsvm_numel(x) == 0)
        return tsvm_return_tensor(call, x);
    strides_like_example(x, &size, &stride, &offset);
    bool fits = x->offset == offset;
    for (int d = 0; d < x->rank; d++)
        fits &= x->size[d] == 1 || x->stride[d] == stride.at[d];
    if (fits)
        return tsvm_return_tensor(call, x);
    tsvm_tensor *copy;
    TSVM_TRY(tsvm_layout_extent(x->rank, x->size, stride.at, &extent));
    TSVM_TRY(tsvm_zeros(call, x->dtype, 1, (int64_t[]){offset + extent}, &copy));
    TSVM_TRY(tsvm_as_strided(call, copy, x->rank, x->size, stride.at, offset, &copy));
    TSVM_TRY(tsvm_expect_no_self_overlap(copy));
    TSVM_TRY(tsvm_copy_into(call, copy, x));
    return tsvm_return_tensor(call, copy);
}

enum { CHECK = TSVM_OP_EFFECT | TSVM_OP_ANY_DEVICE | TSVM_OP_CHECKS_INPUT };

const tsvm_op_def tsvm_input_check_ops[] = {
    {"tsvm::expect_tensor(Tensor self, str name, ScalarType dtype, int[] least, int[] most) -> ()",
     op_expect_argument, CHECK, TENSOR},
    {"tsvm::expect_constant(Any self, str name, Any wanted) -> ()", op_expect_argument, CHECK,
     CONSTANT},
    {"tsvm::expect_keys(Dict(tKey, t) self, str name, ...) -> ()", op_expect_argument, CHECK, KEYS},
    {"tsvm::expect(bool holds, int code, str format, ...) -> ()", op_expect, CHECK},
    {"tsvm::with_strides(Tensor(a) self, int[] size, int[] stride, int offset) -> Tensor(a)",
     op_with_strides, TSVM_OP_SEES_STORAGE, .shown_name = "aten::as_strided"},
    {0},
};
