/* --grad: calls a method for the gradients of its result. */
#include "tools/runmodel/inputs/gradients.h"

#include <stdlib.h>
#include <string.h>

/* Marks the floating tensors at or below `wanted`, and counts them. With NULL it clears all marks,
 * since a file may have brought some. */
static tsvm_status *mark(const tsvm_value *value, const char *path, const char *wanted, int depth,
                         size_t *count) {
    TRY(check_depth(depth));
    if (is_tensor(value)) {
        size_t length = wanted ? strlen(wanted) : 0;
        tsvm_dtype dtype = tsvm_value_dtype(value);
        if (!wanted)
            return tsvm_value_set_requires_grad(value, false);
        bool is_within = strncmp(path, wanted, length) == 0 && path[length] == '.' &&
                         (dtype == TSVM_FLOAT32 || dtype == TSVM_FLOAT64);
        if (!is_within && strcmp(path, wanted) != 0)
            return NULL;
        ++*count;
        return about(path, tsvm_value_set_requires_grad(value, true));
    }
    for (size_t i = 0; is_container(value) && i < tsvm_value_count(value); i++) {
        char *inner;
        TRY(path_of_item(path, value, i, &inner));
        tsvm_status *status = mark(tsvm_value_item(value, i), inner, wanted, depth + 1, count);
        free(inner);
        TRY(status);
    }
    return NULL;
}

static tsvm_status *mark_inputs(const call *prepared, const char *wanted) {
    size_t count = 0;
    for (size_t i = 0; i < prepared->args.count; i++) {
        const char *name = tsvm_method_parameter_name(prepared->method, i);
        TRY(name ? mark(prepared->args.items[i], name, wanted, 0, &count) : NULL);
    }
    if (wanted && count == 0)
        return failure(TSVM_ERR_ARGUMENT, "--grad %s names no tensor among the inputs of %s",
                       wanted, tsvm_method_signature(prepared->method));
    return NULL;
}

tsvm_status *ask_for_gradients(const request *asked, call *prepared) {
    if (!asked->flags[FLAG_GRAD])
        return asked->flags[FLAG_GRAD_OF] ? failure(ERR_USAGE, "--grad-of needs --grad") : NULL;
    if (asked->flags[FLAG_CHUNK] || prepared->names.count > 0)
        return failure(ERR_USAGE, "--grad goes with neither --chunk nor a call that has kwargs");
    TRY(mark_inputs(prepared, NULL));
    for (size_t i = 0; i < asked->settings.count; i++)
        if (asked->settings.items[i].goes_to == TO_GRADIENTS)
            TRY(mark_inputs(prepared, asked->settings.items[i].text));
    prepared->takes_gradients = true;
    prepared->gradient_of = asked->flags[FLAG_GRAD_OF];
    return NULL;
}

static tsvm_status *name_parts(const tsvm_value *result, const tsvm_value *gradients, values *keys,
                               values *items) {
    TRY(values_add_text(keys, "result"));
    TRY(values_add_shared(items, result));
    TRY(values_add_text(keys, "gradients"));
    return values_add_shared(items, gradients);
}

tsvm_status *call_for_gradients(tsvm_context *context, const call *prepared, tsvm_value **out) {
    tsvm_value *result, *gradients;
    values keys = {0}, items = {0};
    TRY(tsvm_call_with_gradients(context, prepared->instance, prepared->method,
                                 prepared->args.items, prepared->args.count, prepared->gradient_of,
                                 NULL, &result, &gradients));
    tsvm_status *status =
        values_to_dict(name_parts(result, gradients, &keys, &items), &keys, &items, out);
    tsvm_value_free(result);
    tsvm_value_free(gradients);
    return status;
}
