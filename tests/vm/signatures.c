/* What the API tells of a method, and calls with arguments by name. */
#include "tests/support/check.h"
#include "vm/base/memory.h"

static tsvm_module *module;
static tsvm_context *context;
static const tsvm_method *forward;

/* forward(a: int, b: int = 20, c: Tuple[int, int] = (300, 4000)) gives their sum in a Span. */
static void set_up(void) {
    OK(tsvm_module_open(TSVM_SOURCE_DIR "/tests/fixtures/runmodel/tied.pt", NULL, &module));
    OK(tsvm_module_method(module, NULL, &forward));
    OK(tsvm_context_new(module, NULL, &context));
}

static void tear_down(void) {
    tsvm_context_free(context);
    tsvm_module_free(module);
}

TestSuite(signatures, .init = set_up, .fini = tear_down);

/* The arguments are 1, 2 and so on. */
static tsvm_status *sum_of(const char *const *names, size_t count, int64_t *out) {
    tsvm_value *args[4], *result;
    for (size_t i = 0; i < count; i++)
        OK(tsvm_value_new_int((int64_t)i + 1, &args[i]));
    tsvm_status *status =
        tsvm_call_with_keywords(context, NULL, forward, args, names, count, &result);
    if (!status)
        OK(tsvm_value_get_int(tsvm_value_item(result, 0), out));
    tsvm_value_free(result);
    for (size_t i = 0; i < count; i++)
        tsvm_value_free(args[i]);
    return status;
}

Test(signatures, keywords_bind_as_in_python) {
    int64_t sum;
    OK(sum_of((const char *[]){"a"}, 1, &sum));
    cr_assert_eq(sum, 4321);
    OK(sum_of((const char *[]){NULL, "b"}, 2, &sum));
    cr_assert_eq(sum, 4303);
    FAILS(sum_of((const char *[]){"b"}, 1, &sum), TSVM_ERR_ARGUMENT, "'a' is missing");
    FAILS(sum_of((const char *[]){"d"}, 1, &sum), TSVM_ERR_ARGUMENT, "no parameter 'd'");
    FAILS(sum_of((const char *[]){NULL, "a"}, 2, &sum), TSVM_ERR_ARGUMENT, "'a' is given twice");
    FAILS(sum_of((const char *[]){"a", NULL}, 2, &sum), TSVM_ERR_ARGUMENT, "follows 'a'");
    FAILS(sum_of((const char *[4]){NULL}, 4, &sum), TSVM_ERR_ARGUMENT, "at most 3");
    FAILS(sum_of((const char *[]){"c", "a"}, 2, &sum), TSVM_ERR_TYPE, "argument 'c'");
}

Test(signatures, defaults_are_values) {
    tsvm_value *pair;
    int64_t second;
    FAILS(tsvm_method_parameter_default(forward, 0, &pair), TSVM_ERR_NOT_FOUND, "no default");
    FAILS(tsvm_method_parameter_default(forward, 3, &pair), TSVM_ERR_NOT_FOUND, "no default");
    OK(tsvm_method_parameter_default(forward, 2, &pair));
    OK(tsvm_value_get_int(tsvm_value_item(pair, 1), &second));
    cr_assert_eq(second, 4000);
    tsvm_value_free(pair);
}

Test(signatures, types_are_handles) {
    const tsvm_type *pair = tsvm_method_type_of_parameter(forward, 2);
    cr_assert(tsvm_type_kind_of(pair) == TSVM_TUPLE && tsvm_type_count(pair) == 2);
    cr_assert(!tsvm_type_field_name(pair, 0) && !tsvm_type_item(pair, 2));
    cr_assert_null(tsvm_method_type_of_parameter(forward, 3));
    const tsvm_type *span = tsvm_method_type_of_result(forward), *part = tsvm_type_item(span, 1);
    cr_assert(strstr(tsvm_type_class_name(span), "Span"));
    cr_assert_str_eq(tsvm_type_field_name(span, 1), "scores");
    const tsvm_kind kinds[] = {TSVM_OPTIONAL, TSVM_LIST, TSVM_FLOAT};
    for (size_t i = 0; i < TSVM_COUNT_OF(kinds); i++, part = tsvm_type_item(part, 0))
        cr_assert_eq(tsvm_type_kind_of(part), kinds[i]);
    cr_assert_null(part);
}
