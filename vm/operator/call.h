/* How a handler reads its arguments and gives its results. Types were checked at load. */
#pragma once

#include "vm/operator/operator.h"

static inline bool tsvm_arg_is_none(const tsvm_op_call *call, int at) {
    return call->args[at].kind == TSVM_NONE;
}
static inline bool tsvm_arg_bool(const tsvm_op_call *call, int at) {
    return call->args[at].i != 0;
}
static inline int64_t tsvm_arg_int(const tsvm_op_call *call, int at) {
    return call->args[at].i;
}
static inline int64_t tsvm_arg_int_or(const tsvm_op_call *call, int at, int64_t otherwise) {
    return tsvm_arg_is_none(call, at) ? otherwise : call->args[at].i;
}
/* A float, or a Scalar. */
static inline double tsvm_arg_float(const tsvm_op_call *call, int at) {
    return tsvm_number_to_float(call->args[at]);
}
static inline double tsvm_arg_float_or(const tsvm_op_call *call, int at, double otherwise) {
    return tsvm_arg_is_none(call, at) ? otherwise : tsvm_arg_float(call, at);
}
static inline tsvm_tensor *tsvm_arg_tensor(const tsvm_op_call *call, int at) {
    return call->args[at].tensor;
}
/* These three give NULL for None. */
static inline tsvm_tensor *tsvm_arg_optional_tensor(const tsvm_op_call *call, int at) {
    tsvm_value value = call->args[at];
    return value.kind == TSVM_TENSOR && !value.tensor->undefined ? value.tensor : NULL;
}
static inline const tsvm_string *tsvm_arg_string(const tsvm_op_call *call, int at) {
    return tsvm_arg_is_none(call, at) ? NULL : call->args[at].string;
}
static inline tsvm_list *tsvm_arg_list(const tsvm_op_call *call, int at) {
    return tsvm_arg_is_none(call, at) ? NULL : call->args[at].list;
}

/* Sizes, dimensions and the like. */
typedef struct {
    int count;
    int64_t at[2 * TSVM_MAX_RANK];
} tsvm_ints;

/* An int list; None gives an empty one, and a bare int a list of one. A list of more than
 * TSVM_MAX_RANK is an error, unless the argument is marked @pairs. */
tsvm_status *tsvm_arg_ints(const tsvm_op_call *call, int at, tsvm_ints *out);
/* A checked `ScalarType` or `ScalarType?`. */
tsvm_status *tsvm_arg_dtype(const tsvm_op_call *call, int at, tsvm_dtype otherwise,
                            tsvm_dtype *out);
/* The position of a string argument among NULL-terminated `choices`; None gives 0. */
tsvm_status *tsvm_arg_choice(const tsvm_op_call *call, int at, const char *const *choices,
                             int *out);

/* Each gives the next result. They never fail, so a handler can end with `return tsvm_return...`.
 * The first takes `value`; the others borrow, so they suit arguments and temporaries. */
static inline tsvm_status *tsvm_return_owned(tsvm_op_call *call, tsvm_value value) {
    call->results[call->result_count++] = value;
    return NULL;
}
static inline tsvm_status *tsvm_return(tsvm_op_call *call, tsvm_value value) {
    return tsvm_return_owned(call, tsvm_retain(value));
}
static inline tsvm_status *tsvm_return_tensor(tsvm_op_call *call, const tsvm_tensor *tensor) {
    return tsvm_return(call, tsvm_of_tensor(tensor));
}
static inline tsvm_status *tsvm_return_int(tsvm_op_call *call, int64_t number) {
    return tsvm_return_owned(call, tsvm_of_int(number));
}
static inline tsvm_status *tsvm_return_float(tsvm_op_call *call, double number) {
    return tsvm_return_owned(call, tsvm_of_float(number));
}
static inline tsvm_status *tsvm_return_bool(tsvm_op_call *call, bool flag) {
    return tsvm_return_owned(call, tsvm_of_bool(flag));
}
/* The next result's slot, which holds None, for a constructor's `out`. */
static inline tsvm_value *tsvm_next_result(tsvm_op_call *call) {
    call->results[call->result_count] = tsvm_none();
    return &call->results[call->result_count++];
}

tsvm_status *tsvm_return_ints(tsvm_op_call *call, const int64_t *numbers, size_t count);
tsvm_status *tsvm_return_string(tsvm_op_call *call, const char *bytes, size_t length);
/* A Tensor result that PyTorch leaves undefined. */
tsvm_status *tsvm_return_undefined(tsvm_op_call *call);
/* Gives a new list of `count` Nones as the next result, for the handler to fill with references. */
tsvm_status *tsvm_return_new_list(tsvm_op_call *call, size_t count, tsvm_list **out);

/* For an operator that the optimiser made: one of the model's own, which it stands for, has failed.
 * The error then names that one and its line. Consumes `status`. `site` is a tsvm_site. */
tsvm_status *tsvm_blame_step(tsvm_exec *exec, const tsvm_operator *op, const tsvm_value *args,
                             size_t count, uint32_t site, tsvm_status *status);

/* Runs a method of an object, which must be among its class's dynamic methods. */
tsvm_status *tsvm_call_dynamic_method(tsvm_op_call *call, const char *name, const tsvm_value *args,
                                      size_t count, tsvm_value *out);
