/* Calls through the public API: arguments, results, instances and limits. */
#include "tests/support/check.h"
#include "tests/support/script.h"

static const script_model counter = {
    .attributes = "total : Tensor\nweight : Tensor\nstep : int\nseen : List[int]",
    .setup = "self.total = torch.zeros([2])\nself.weight = torch.ones([2])\nself.step = 1\n"
             "self.seen = annotate(List[int], [])",
    .methods =
        "def forward(self) -> Tensor:\n"
        "  _0 = torch.append(self.seen, self.step)\n"
        "  return torch.add_(self.total, self.weight, alpha=self.step)\n"
        "def parts(self) -> Tuple[Tensor, List[int], str]:\n"
        "  return (torch.select(self.weight, 0, 1), self.seen, \"text\")\n"
        "def scale(self, sizes: List[float], by: float=2., name: Optional[str]=None) -> float:\n"
        "  return torch.mul(torch.sum(sizes), by)\n"
        "def spin(self) -> int:\n"
        "  n = 0\n"
        "  go = True\n"
        "  while go:\n"
        "    n = torch.add(n, 1)\n"
        "  return n",
    .options = (const char *const[]){"settable=step", NULL},
};

static tsvm_module *module;
static tsvm_context *context;

static void open_counter(void) {
    module = script_open(counter);
    OK(tsvm_context_new(module, (const char *[]){"timeout=0.2", NULL}, &context));
}

static void close_counter(void) {
    tsvm_module_free(module);
    tsvm_context_free(context);
    module = NULL;
    context = NULL;
}

static tsvm_status *call(tsvm_instance *instance, const char *name, tsvm_value *const *args,
                         size_t count, tsvm_value **out) {
    const tsvm_method *method;
    OK(tsvm_module_method(module, name, &method));
    return tsvm_call(context, instance, method, args, count, out);
}

static float advance(tsvm_instance *instance) {
    tsvm_value *result;
    OK(call(instance, "forward", NULL, 0, &result));
    float total = *(float *)tsvm_value_data(result);
    tsvm_value_free(result);
    return total;
}

TestSuite(calls, .init = open_counter, .fini = close_counter);

Test(calls, methods_are_listed_with_their_signatures) {
    const tsvm_method *method;
    cr_assert_eq(tsvm_module_method_count(module), 4);
    OK(tsvm_module_method(module, "scale", &method));
    cr_assert_str_eq(
        tsvm_method_signature(method),
        "scale(sizes: List[float], by: float = 2., name: Optional[str] = None) -> float");
    cr_assert_str_eq(tsvm_method_parameter_name(method, 1), "by");
    cr_assert(!tsvm_method_parameter_has_default(method, 0) &&
              !tsvm_method_parameter_type(method, 3));
    FAILS(tsvm_module_method(module, "other", &method), TSVM_ERR_NOT_FOUND,
          "it has forward, parts");
}

Test(calls, arguments_are_converted_defaulted_and_checked) {
    tsvm_value *three, *word, *tuple, *words, *result;
    OK(tsvm_value_new_int(3, &three));
    OK(tsvm_value_new_string("x", 1, &word));
    OK(tsvm_value_new_tuple((tsvm_value *[]){three, three}, 2, &tuple));
    OK(tsvm_value_new_list((tsvm_value *[]){three, word}, 2, &words));
    cr_assert_str_eq(script_call(module, context, "scale", (tsvm_value *[]){tuple, three}, 2),
                     "18.");
    cr_assert_str_eq(script_call(module, context, "scale", (tsvm_value *[]){tuple, NULL, word}, 3),
                     "12.");
    FAILS(call(NULL, "scale", NULL, 0, &result), TSVM_ERR_ARGUMENT, "'sizes' is missing");
    FAILS(call(NULL, "scale", &words, 1, &result), TSVM_ERR_TYPE,
          "argument 'sizes': item 1: expected float, got str");
    FAILS(call(NULL, "forward", &three, 1, &result), TSVM_ERR_ARGUMENT,
          "at most 0 arguments, got 1");
    cr_assert_null(result);
    tsvm_value_free(three);
    tsvm_value_free(word);
    tsvm_value_free(tuple);
    tsvm_value_free(words);
}

Test(calls, instances_are_separate_and_can_be_cloned_and_reset) {
    tsvm_instance *first, *second;
    OK(tsvm_instance_new(module, &first));
    cr_assert(advance(first) == 1 && advance(first) == 2 && advance(NULL) == 1);
    OK(tsvm_instance_clone(first, &second));
    cr_assert(advance(second) == 3 && advance(second) == 4 && advance(first) == 3);
    OK(tsvm_instance_reset(second));
    cr_assert(advance(second) == 1 && advance(first) == 4);
    tsvm_instance_free(first);
    tsvm_instance_free(second);
}

Test(calls, only_attributes_named_at_load_can_be_set) {
    tsvm_instance *instance;
    tsvm_value *five, *seen;
    OK(tsvm_instance_new(module, &instance));
    OK(tsvm_value_new_int(5, &five));
    OK(tsvm_instance_set(instance, "step", five));
    cr_assert_eq(advance(instance), 5);
    OK(tsvm_instance_get(instance, "seen", &seen));
    cr_assert_str_eq(script_show(seen), "[5]");
    FAILS(tsvm_instance_set(instance, "step", seen), TSVM_ERR_TYPE, "expected int");
    FAILS(tsvm_instance_set(instance, "seen", seen), TSVM_ERR_ARGUMENT, "settable=seen");
    FAILS(tsvm_instance_set(instance, "step.x", five), TSVM_ERR_NOT_FOUND, "'step.x'");
    tsvm_value_free(seen);
    OK(tsvm_module_attribute(module, "total", &seen));
    cr_assert_str_eq(script_show(seen), "float32[2]{0., 0.}");
    tsvm_value_free(seen);
    tsvm_value_free(five);
    tsvm_instance_free(instance);
}

Test(calls, a_result_shares_nothing_with_the_module_and_outlives_it) {
    tsvm_value *parts;
    OK(call(NULL, "parts", NULL, 0, &parts));
    *(float *)tsvm_value_data(tsvm_value_item(parts, 0)) = 7;
    cr_assert_str_eq(script_call(module, context, "forward", NULL, 0), "float32[2]{1., 1.}");
    close_counter();
    cr_assert_str_eq(script_show(parts), "(float32[]{7.}, [], text)");
    tsvm_value_free(parts);
}

Test(calls, handles_of_another_module_are_refused) {
    tsvm_module *other = script_open(counter);
    tsvm_instance *instance;
    tsvm_value *result;
    OK(tsvm_instance_new(other, &instance));
    FAILS(call(instance, "forward", NULL, 0, &result), TSVM_ERR_ARGUMENT, "another module");
    FAILS(tsvm_call(context, NULL, tsvm_module_method_at(other, 0), NULL, 0, &result),
          TSVM_ERR_ARGUMENT, "another module");
    tsvm_instance_free(instance);
    tsvm_module_free(other);
}

Test(calls, the_context_works_after_a_time_limit_and_ignores_an_earlier_interrupt) {
    tsvm_value *result;
    FAILS(call(NULL, "spin", NULL, 0, &result), TSVM_ERR_TIMEOUT, "time limit of 0.2 s");
    tsvm_context_interrupt(context);
    cr_assert_eq(advance(NULL), 1);
}

Test(calls, errors_show_the_operator_and_its_arguments) {
    expect_error("return torch.dot(torch.ones([2]), torch.ones([4]))",
                 "\n  in aten::dot(float32[2], float32[4])");
    expect_error("return torch.remainder(7, 0)", "by zero");
    expect_result("return torch.floordiv(-9223372036854775808, -1)", "-9223372036854775808");
}

Test(calls, a_list_can_not_be_cast_to_another_type) {
    expect_error("parts = torch.chunk(torch.rand([2]), 2)\n"
                 "loose = unchecked_cast(List[Any], annotate(Any, parts))\n"
                 "_0 = torch.append(loose, 1)\n"
                 "return torch.cat(parts)",
                 "List[Any]");
}
