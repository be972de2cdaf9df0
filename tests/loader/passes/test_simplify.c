/* Inlining, freezing, folding and pruning: that each happens, and not where it would show. */
#include "tests/loader/passes/twins.h"

#define BODY(text) ((twin_source){.body = (text)})
#define WITH_WEIGHT(text, ...)                                                                     \
    ((twin_source){"w : Tensor\nv : Tensor\non : bool",                                            \
                   "self.w = __torch__.noise([2, 3], 1)\n"                                         \
                   "self.v = torch.select(self.w, 0, 1)\n"                                         \
                   "self.on = False",                                                              \
                   (text), __VA_ARGS__})

Test(freeze, folds_what_is_computed_from_fixed_attributes) {
    expect_operators(WITH_WEIGHT("return torch.atan2(x, torch.exp(self.w))"), SIZES(2, 3),
                     "aten::exp=0 aten::atan2=1");
}

Test(freeze, leaves_an_attribute_that_is_written_through_another_view) {
    expect_operators(WITH_WEIGHT("torch.mul_(self.v, 2)\nreturn torch.atan2(x, torch.exp(self.w))"),
                     SIZES(2, 3), "aten::exp=1");
}

Test(freeze, follows_writes_through_containers_calls_and_loops) {
    static const char *const writes[] = {
        ("items = annotate(List[Tensor], [])\nsame = items\n"
         "for i in range(torch.dim(x)):\n  torch.append(same, self.w)\ntorch.add_(items[0], 1)"),
        "torch.add_({\"a\": self.w}[torch.slice(\"ab\", 0, torch.sub(torch.dim(x), 1))], 1)",
        "y = x\nfor i in range(2):\n  torch.add_(y, 1)\n  y = self.w",
        "torch.add_(torch.dropout(self.w, 0.5, torch.eq(torch.dim(x), 9)), 1)",
        "torch.add_(torch.chunk(self.w, torch.dim(x))[0], 1)",
        "torch.add_(torch.add([x], [self.w])[1], 1)",
        "torch.batch_norm(x, None, None, self.v, torch.ones([3]), True, 0.5, 0.1, False)",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(writes); i++) {
        tsvm_text body = {0};
        tsvm_text_printf(&body, "%s\nreturn torch.atan2(x, torch.exp(self.w))", writes[i]);
        expect_operators(WITH_WEIGHT(tsvm_text_string(&body)), SIZES(2, 3), "aten::exp=1");
        tsvm_text_free(&body);
    }
}

Test(freeze, ignores_a_write_that_pruning_removes) {
    expect_operators(WITH_WEIGHT("if self.on:\n  torch.add_(self.w, 1)\n  self.v = x\n"
                                 "return torch.atan2(x, torch.exp(self.w))"),
                     SIZES(2, 3), "aten::exp=0");
}

Test(freeze, sees_what_other_methods_do) {
    expect_operators(WITH_WEIGHT("return torch.atan2(x, torch.exp(self.w))",
                                 .methods = "def reset(self) -> NoneType:\n"
                                            "  torch.zero_(self.w)\n  return None\n"),
                     SIZES(2, 3), "aten::exp=1");
}

Test(freeze, leaves_what_the_host_may_set) {
    twins *both = twins_open(
        WITH_WEIGHT("if self.on:\n  x = torch.neg(x)\nreturn x", .option = "settable=on"));
    tsvm_instance *instance;
    tsvm_value *on, *x = twins_make_input(SIZES(2)), *result;
    const tsvm_method *forward;
    cr_assert_null(tsvm_instance_new(both->module[1], &instance));
    cr_assert_null(tsvm_value_new_bool(true, &on));
    cr_assert_null(tsvm_instance_set(instance, "on", on));
    cr_assert_null(tsvm_module_method(both->module[1], "forward", &forward));
    cr_assert_null(tsvm_call(both->context[1], instance, forward, &x, 1, &result));
    cr_expect_eq(twins_count(both, "aten::neg"), 1);
    tsvm_value_free(result);
    tsvm_value_free(x);
    tsvm_value_free(on);
    tsvm_instance_free(instance);
    twins_close(both);
}

Test(fold, keeps_allocations_that_are_written_or_returned) {
    expect_operators(BODY("return torch.add_(torch.zeros([3]), x)"), SIZES(3), "aten::zeros=1");
    expect_operators(BODY("return (x, torch.zeros([3]))"), SIZES(3), "aten::zeros=1");
    expect_operators(BODY("return torch.atan2(torch.zeros([3]), x)"), SIZES(3), "aten::zeros=0");
}

Test(fold, keeps_random_numbers_random) {
    expect_operators(BODY("return torch.mul(torch.floor(torch.rand([3])), x)"), SIZES(3),
                     "aten::rand=1");
}

Test(fold, leaves_failures_and_huge_results_for_when_they_are_reached) {
    twins *both = twins_open(BODY("if torch.eq(torch.dim(x), 2):\n"
                                  "  x = torch.add(x, torch.floordiv(1, 0))\n"
                                  "if torch.eq(torch.dim(x), 3):\n"
                                  "  x = torch.add(x, torch.sum(torch.ones([1000000, 1000000])))\n"
                                  "return x"));
    cr_expect(twins_call(both, SIZES(2)));
    cr_expect_not(twins_call(both, SIZES(2, 2)));
    twins_close(both);
}

Test(lists, appends_become_longer_lists) {
    expect_operators(BODY("items = [x]\na = torch.cat(items)\ntorch.append(items, a)\n"
                          "return (torch.cat(items), torch.len(items), items[-1])"),
                     SIZES(2), "aten::append=0 aten::cat=2");
}

Test(lists, an_edit_shows_through_aliases_and_in_later_rounds) {
    expect_operators(BODY("items = [x]\npair = (items, 1)\nheld = [items]\n"
                          "torch.append(items, x)\nreturn (pair, torch.len(held[0]))"),
                     SIZES(2), "");
    expect_operators(BODY("items = [1]\ntotal = 0\nfor i in range(3):\n"
                          "  total = torch.add(total, torch.len(items))\n"
                          "  torch.append(items, i)\nreturn (total, items)"),
                     SIZES(2), "");
    expect_operators(BODY("sizes = torch.size(x)\ntorch._set_item(sizes, 0, 7)\nreturn sizes[0]"),
                     SIZES(2), "");
}

Test(ranks, one_check_serves_for_all_that_follows) {
    twins *both =
        twins_open((twin_source){.body = "y = torch.cos(__torch__.checked(torch.sin(x)))\n"
                                         "return __torch__.checked(torch.softmax(y, 0))",
                                 .definitions = "def checked(x: Tensor) -> Tensor:\n"
                                                "  if torch.ne(torch.dim(x), 2):\n"
                                                "    ops.prim.RaiseException(\"rank\")\n"
                                                "  return x\n"});
    cr_expect(twins_call(both, SIZES(2, 3)));
    cr_expect_eq(twins_count(both, "aten::dim"), 1);
    cr_expect_not(twins_call(both, SIZES(3)));
    twins_close(both);
}

Test(ranks, a_check_holds_only_in_its_own_branch) {
    expect_operators(BODY("if torch.gt(torch.numel(x), 99):\n"
                          "  if torch.ne(torch.dim(x), 2):\n    ops.prim.RaiseException(\"rank\")\n"
                          "return torch.dim(torch.sin(x))"),
                     SIZES(3), "");
}

Test(ranks, are_forgotten_where_a_tensor_is_reshaped_in_place) {
    expect_operators(BODY("y = torch.view(torch.sin(x), [2, 3])\nsizes = torch.size(y)\n"
                          "before = torch.dim(y)\ntorch.unsqueeze_(y, 0)\n"
                          "return (before, torch.dim(y), sizes[0], torch.size(y, 0))"),
                     SIZES(6), "");
}

Test(tensors, traced_sizes_need_no_tensors) {
    expect_operators(BODY("n = ops.prim.NumToTensor(torch.size(x, 0))\n"
                          "return torch.view(x, [int(torch.floor_divide(n, 2)), -1])"),
                     SIZES(6), "prim::NumToTensor=0 aten::floor_divide=0");
}

Test(repeats, merge_unless_a_write_or_the_host_could_tell) {
    expect_operators(BODY("return torch.atan2(torch.cos(x), torch.cos(x))"), SIZES(3),
                     "aten::cos=1");
    expect_operators(
        BODY("a = torch.cos(x)\ntorch.add_(x, 1)\nreturn torch.atan2(a, torch.cos(x))"), SIZES(3),
        "aten::cos=2");
    expect_operators(BODY("return (torch.cos(x), torch.cos(x))"), SIZES(3), "aten::cos=2");
    expect_operators(BODY("return torch.__is__(torch.cos(x), torch.cos(x))"), SIZES(3),
                     "aten::cos=2");
}

Test(dead_code, drops_unused_results_but_no_effect) {
    expect_operators(BODY("torch.cos(x)\ntorch.sin_(x)\nunused = x\nn = 0\n"
                          "for i in range(3):\n  unused = torch.exp(x)\n  n = torch.add(n, i)\n"
                          "return n"),
                     SIZES(3), "aten::cos=0 aten::exp=0 aten::sin_=1");
}

Test(inlining, stops_short_of_exponential_growth) {
    tsvm_text functions = {0};
    for (int i = 0; i < 40; i++)
        tsvm_text_printf(&functions,
                         "def f%d(x: Tensor) -> Tensor:\n"
                         "  return __torch__.f%d(__torch__.f%d(x))\n",
                         i, i + 1, i + 1);
    tsvm_text_printf(&functions, "def f40(x: Tensor) -> Tensor:\n  return x\n");
    expect_operators(((twin_source){.body = "if torch.eq(torch.dim(x), 9):\n"
                                            "  x = __torch__.f0(x)\nreturn x",
                                    .definitions = tsvm_text_string(&functions)}),
                     SIZES(3), "");
    tsvm_text_free(&functions);
}

Test(containers, that_come_to_hold_themselves_stay_whole) {
    static const char *const edits[] = {
        "torch.append(items, items)",
        "torch.append(items, items)\ntorch.append(items, items)",
        "torch.append(torch.append(items, 1), items)",
        "torch.append(items, torch.append(items, 1))",
        "torch.append(items, (items, 1))",
        "torch.append(items, annotate(List[Any], [items]))",
        "torch.append(items, annotate(Dict[str, Any], {\"a\": items}))",
        "torch.append(items, unchecked_cast(Any, items))",
        "torch.insert(items, 1, items)",
        "torch.append(items, 1)\ntorch._set_item(items, 1, items)",
        "torch.extend(items, items)\ntorch.append(items, items)",
        "if torch.eq(torch.dim(x), 1):\n  torch.append(items, items)",
        "for i in range(2):\n  torch.append(items, items)",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(edits); i++) {
        tsvm_text body = {0};
        tsvm_text_printf(
            &body,
            "items = annotate(List[Any], [])\ntorch.append(items, torch.mul(x, 2))\n%s\n"
            "last = items[-1]\ntorch.append(items, 5)\ninner = -1\n"
            "if isinstance(last, List[Any]):\n"
            "  inner = torch.len(unchecked_cast(List[Any], last))\n"
            "result = (torch.len(items), inner, torch.__is__(last, items))\n"
            "torch.clear(items)\nreturn result",
            edits[i]);
        expect_operators(BODY(tsvm_text_string(&body)), SIZES(2), "aten::clear=1");
        tsvm_text_free(&body);
    }
}
