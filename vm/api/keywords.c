/* The public API: a call with arguments by name. */
#include "vm/api/handles.h"
#include "vm/runtime/module.h"

static tsvm_status *find_parameter(const tsvm_method *method, const char *name, size_t *out) {
    for (*out = 0; *out < tsvm_method_parameter_count(method); ++*out)
        if (strcmp(tsvm_method_parameter_name(method, *out), name) == 0)
            return NULL;
    return tsvm_error(TSVM_ERR_ARGUMENT, "there is no parameter '%s'", name);
}

/* `slots` has one for each parameter, and starts as NULLs. */
static tsvm_status *bind(const tsvm_method *method, tsvm_value *const *args,
                         const char *const *names, size_t count, tsvm_value **slots) {
    size_t most = tsvm_method_parameter_count(method);
    for (size_t i = 0; i < count; i++) {
        size_t slot = i;
        if (names[i])
            TSVM_TRY(find_parameter(method, names[i], &slot));
        else if (i > 0 && names[i - 1])
            return tsvm_error(TSVM_ERR_ARGUMENT, "an argument by position follows '%s'",
                              names[i - 1]);
        else if (i >= most)
            return tsvm_error(TSVM_ERR_ARGUMENT,
                              "expected at most %zu argument%s by position, got more", most,
                              most == 1 ? "" : "s");
        else if (tsvm_method_parameter_is_keyword_only(method, i))
            return tsvm_error(TSVM_ERR_ARGUMENT, "the argument '%s' must be given by name",
                              tsvm_method_parameter_name(method, i));
        if (slots[slot])
            return tsvm_error(TSVM_ERR_ARGUMENT, "the argument '%s' is given twice",
                              tsvm_method_parameter_name(method, slot));
        slots[slot] = args[i];
    }
    return NULL;
}

tsvm_status *tsvm_call_with_keywords(tsvm_context *context, tsvm_instance *instance,
                                     const tsvm_method *method, tsvm_value *const *args,
                                     const char *const *names, size_t count, tsvm_value **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(method, "method"));
    TSVM_TRY(count ? tsvm_check_given(args, "args") : NULL);
    TSVM_TRY(count ? tsvm_check_given(names, "names") : NULL);
    /* A warm call allocates nothing from the system, unless it has more parameters than these. */
    tsvm_value *few[32] = {0}, **slots = few;
    size_t most = tsvm_method_parameter_count(method);
    if (most > TSVM_COUNT_OF(few))
        TSVM_TRY(tsvm_alloc_zeroed(most, sizeof(tsvm_value *), &slots));
    tsvm_status *status = bind(method, args, names, count, slots);
    status = status ? tsvm_status_note(status, "in a call of %s", method->signature)
                    : tsvm_call(context, instance, method, slots, most, out);
    if (slots != few)
        tsvm_free(slots);
    return status;
}
