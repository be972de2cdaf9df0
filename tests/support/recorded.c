/* Recorded calls, and the comparison of their results. */
#include "tests/support/recorded.h"

#include <criterion/criterion.h>
#include <glob.h>
#include <stdio.h>

#include "tests/support/check.h"
#include "vm/value/containers.h"
#include "vm/value/sparse.h"

#define FOLDER TSVM_SOURCE_DIR "/tests/fixtures/recorded/"
#define CALLS ".calls.pt"

static _Thread_local char difference[600];

static const char *differs(const char *what, const char *got, const char *want) {
    snprintf(difference, sizeof difference, "%s %.250s, but PyTorch has %.250s", what, got, want);
    return difference;
}

static double tolerance_of(tsvm_dtype dtype) {
    switch (tsvm_dtype_to_real(dtype)) {
    case TSVM_FLOAT64:
        return 1e-12;
    case TSVM_FLOAT16:
        return 4e-3;
    case TSVM_BFLOAT16:
        return 3e-2;
    default:
        return 1e-4;
    }
}

/* A number that a float32 can hold may have been read from one. */
static double tolerance_of_number(double want) {
    return (float)want == want ? 1e-6 : tolerance_of(TSVM_FLOAT64);
}

static bool is_close(double got, double want, double allowed) {
    return got == want || (isnan(got) && isnan(want)) ||
           (isfinite(want) && fabs(got - want) <= allowed);
}

/* Integers as int64, and all else as pairs of doubles. */
static void *elements_of(const tsvm_value *tensor, bool exact) {
    void *elements = calloc(tsvm_value_count(tensor) + 1, 2 * sizeof(double));
    OK(tsvm_value_read(tensor, exact ? TSVM_INT64 : TSVM_COMPLEX128, elements,
                       tsvm_value_count(tensor)));
    return elements;
}

/* An element may be off by the tolerance, relative to itself plus a tenth of the tensor's peak.
 * Only float32's peak has a floor, for what its fast kernels lose in cancellation; with the wide
 * tolerances of the half types, one would let zeros pass. */
static const char *element_difference(const tsvm_value *got, const tsvm_value *want) {
    bool exact = tsvm_dtype_category(want->tensor->dtype) <= 1;
    size_t count = tsvm_value_count(want) * (exact ? 1 : 2);
    double *ours = elements_of(got, exact), *theirs = elements_of(want, exact);
    double peak = tsvm_dtype_to_real(want->tensor->dtype) == TSVM_FLOAT32 ? 1 : 0;
    const char *found =
        exact && memcmp(ours, theirs, count * sizeof(int64_t)) != 0 ? "elements differ" : NULL;
    for (size_t i = 0; !exact && i < count; i++)
        peak = isfinite(theirs[i]) ? fmax(peak, fabs(theirs[i])) : peak;
    for (size_t i = 0; !exact && !found && i < count; i++) {
        if (is_close(ours[i], theirs[i],
                     tolerance_of(want->tensor->dtype) * (fabs(theirs[i]) + peak / 10)))
            continue;
        snprintf(difference, sizeof difference, "element %zu is %.17g, but PyTorch has %.17g",
                 i / 2, ours[i], theirs[i]);
        found = difference;
    }
    free(ours);
    free(theirs);
    return found;
}

static const char *tensor_difference(const tsvm_value *got, const tsvm_value *want,
                                     bool any_strides) {
    const tsvm_tensor *ours = got->tensor, *theirs = want->tensor;
    if (ours->dtype != theirs->dtype || !tsvm_same_sizes(ours, theirs))
        return differs("the tensor is", tsvm_show_tensor(ours).text, tsvm_show_tensor(theirs).text);
    if (ours->sparse.layout != theirs->sparse.layout)
        return differs("the layout is", tsvm_layout_names[ours->sparse.layout],
                       tsvm_layout_names[theirs->sparse.layout]);
    for (int d = 0; !any_strides && tsvm_numel(ours) > 0 && d < ours->rank; d++)
        if (ours->size[d] > 1 && ours->stride[d] != theirs->stride[d])
            return differs("the strides are", tsvm_show_ints(ours->stride, (size_t)ours->rank).text,
                           tsvm_show_ints(theirs->stride, (size_t)ours->rank).text);
    return element_difference(got, want);
}

static bool looks_the_same(tsvm_value got, tsvm_value want, size_t got_count, size_t want_count) {
    if (got.kind != want.kind || got_count != want_count)
        return false;
    if (got.kind == TSVM_FLOAT)
        return is_close(got.f, want.f, tolerance_of_number(want.f) * fabs(want.f));
    if (got.kind == TSVM_COMPLEX)
        return hypot(got.z->real - want.z->real, got.z->imaginary - want.z->imaginary) <=
               tolerance_of(TSVM_FLOAT64) * hypot(want.z->real, want.z->imaginary);
    return got.kind >= TSVM_TUPLE || tsvm_key_equal(got, want);
}

const char *value_difference(const tsvm_value *got, const tsvm_value *want, bool any_strides) {
    if (got->kind == TSVM_TENSOR && want->kind == TSVM_TENSOR)
        return tensor_difference(got, want, any_strides);
    size_t count, want_count;
    const tsvm_value *ours = tsvm_children(*got, &count),
                     *theirs = tsvm_children(*want, &want_count);
    const char *found = NULL;
    if (!looks_the_same(*got, *want, count, want_count)) {
        tsvm_text shown[2] = {0};
        tsvm_text_add_brief(&shown[0], *got);
        tsvm_text_add_brief(&shown[1], *want);
        found = differs("a value is", tsvm_text_string(&shown[0]), tsvm_text_string(&shown[1]));
        tsvm_text_free(&shown[0]);
        tsvm_text_free(&shown[1]);
    }
    for (size_t i = 0; !found && i < count; i++)
        found = value_difference(&ours[i], &theirs[i], any_strides);
    return found;
}

static const char *error_difference(const tsvm_status *status, const char *theirs) {
    tsvm_code wanted = code_of_pytorch_error(theirs);
    if (wanted == TSVM_OK)
        return differs("tests/support/error_codes.c has", "no code for this error", theirs);
    if (tsvm_status_code(status) == wanted)
        return NULL;
    snprintf(difference, sizeof difference, "the code is %d (%.200s), but should be %d for: %.250s",
             tsvm_status_code(status), status ? tsvm_status_message(status) : "no error", wanted,
             theirs);
    return difference;
}

static void replay_call(tsvm_module *module, tsvm_context *context, const tsvm_value *call,
                        const char *name, size_t number) {
    const char *method_name = tsvm_value_find(call, "method")->string->bytes;
    const tsvm_value *expected = tsvm_value_find(call, "expected");
    const tsvm_method *method;
    OK(tsvm_module_method(module, method_name, &method));
    tsvm_value *given, *args[32], *result;
    OK(tsvm_value_clone(tsvm_value_find(call, "args"), &given));
    cr_assert_leq(given->list->count, TSVM_COUNT_OF(args));
    for (size_t i = 0; i < given->list->count; i++)
        args[i] = &given->list->items[i];

    tsvm_status *status = tsvm_call(context, NULL, method, args, given->list->count, &result);
    const char *fault;
    if (!expected)
        fault = error_difference(status, tsvm_value_find(call, "error")->string->bytes);
    else if (status)
        fault = tsvm_status_message(status);
    else
        fault = value_difference(result, expected, tsvm_value_find(call, "any_strides"));
    if (fault)
        cr_expect_fail("%s, call %zu (%s): %s", name, number, method_name, fault);
    tsvm_status_free(status);
    tsvm_value_free(result);
    tsvm_value_free(given);
}

tsvm_module *recorded_open(const char *name, const char *const *options) {
    char path[4096];
    tsvm_module *module;
    snprintf(path, sizeof path, FOLDER "%s.pt", name);
    OK(tsvm_module_open(path, options, &module));
    return module;
}

void recorded_replay_on(tsvm_module *module, const char *name) {
    char path[4096];
    tsvm_context *context;
    tsvm_value *calls;
    snprintf(path, sizeof path, FOLDER "%s" CALLS, name);
    OK(tsvm_value_load(path, &calls));
    OK(tsvm_context_new(module, NULL, &context));
    cr_assert_gt(tsvm_value_count(calls), 0);
    for (size_t i = 0; i < tsvm_value_count(calls); i++)
        replay_call(module, context, tsvm_value_item(calls, i), name, i);
    tsvm_context_free(context);
    tsvm_value_free(calls);
}

void recorded_replay(const char *name, const char *const *options) {
    tsvm_module *module = recorded_open(name, options);
    recorded_replay_on(module, name);
    tsvm_module_free(module);
}

size_t recorded_for_each(void (*visit)(const char *name, const char *const *options),
                         const char *const *options) {
    glob_t found;
    cr_assert_eq(glob(FOLDER "*" CALLS, 0, NULL, &found), 0);
    size_t count = found.gl_pathc;
    for (size_t i = 0; i < count; i++) {
        char *name = found.gl_pathv[i] + strlen(FOLDER);
        name[strlen(name) - strlen(CALLS)] = '\0';
        visit(name, options);
    }
    globfree(&found);
    return count;
}
