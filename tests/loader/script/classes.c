/* Classes, named tuples, enums, interfaces, hooks, and the objects that a pickle holds. */
#include "tests/support/script.h"

/* A data.pkl for the root, from the keys and values of its state. */
#define ROOT_STATE(entries)                                                                        \
    SCRIPT_RECORD("data.pkl", "\x80\x02\x63__torch__\nM\n)\x81}(" entries "ub.")
#define KEY(letter) "X\x01\0\0\0" letter
#define GLOBAL(name) "\x63__torch__" name "\n"

Test(classes, objects_are_shared_by_reference) {
    script_model model = {
        .forward = "a = __torch__.Box.__new__(__torch__.Box)\n"
                   "(a).__init__(1, )\n"
                   "b = [a][0]\n"
                   "b.n = 5\n"
                   "return (a.n, a.limit)",
        .definitions = "class Box:\n"
                       "  n : int\n"
                       "  limit : Final[Tuple[int, int]] = (1, -2)\n"
                       "  def __init__(this: __torch__.Box, n: int) -> NoneType:\n"
                       "    this.n = n",
    };
    expect_model_result(model, "(5, (1, -2))");
}

Test(classes, objects_are_sorted_by_their_own_order) {
    script_model model = {
        .forward = "xs = annotate(List[__torch__.Box], [])\n"
                   "for i in range(3):\n"
                   "  box = __torch__.Box.__new__(__torch__.Box)\n"
                   "  box.n = i\n"
                   "  torch.append(xs, box)\n"
                   "return sorted(xs)[0].n",
        .definitions = "class Box:\n"
                       "  n : int\n"
                       "  def __lt__(self, other: __torch__.Box) -> bool:\n"
                       "    return torch.gt(self.n, other.n)",
    };
    expect_model_result(model, "2");
}

Test(classes, named_tuples) {
    script_model model = {
        .forward = "p = __torch__.Point(1, None)\nreturn (p, (p)[0], p.y)",
        .definitions = "class Point(NamedTuple):\n  x : int\n  y : Optional[float]",
    };
    expect_model_result(model, "((1, None), 1, None)");
}

Test(classes, enums_are_saved_by_value) {
    script_model model = {
        .attributes = "c : __torch__.Color",
        .forward = "return (self.c.name, (__torch__.Color.RED).value,\n"
                   "  torch.eq(self.c, __torch__.Color.BLUE))",
        .definitions = "class Color(Enum):\n  RED = 1\n  BLUE = 2",
        .records = (script_record[]){ROOT_STATE(KEY("c") GLOBAL("\nColor") "K\x02R"), {0}},
    };
    expect_model_result(model, "(BLUE, 1, True)");
    model.records = (script_record[]){ROOT_STATE(KEY("c") GLOBAL("\nColor") "K\x03R"), {0}};
    expect_model_error(model, "has no member with the saved value");
}

Test(classes, an_interface_dispatches_on_the_object) {
    script_model model = {
        .attributes = "training : Optional[bool]\n"
                      "__annotations__[\"0\"] = __torch__.Double\n"
                      "__annotations__[\"1\"] = __torch__.more.___torch_mangle_0.Double",
        .forward = "x = 3\n"
                   "for i in range(2):\n"
                   "  stage : __torch__.Stage = self[i]\n"
                   "  x = (stage).run(x, )\n"
                   "named : __torch__.Stage = self['0']\n"
                   "return (named).run(x, )",
        .definitions = "class Stage(ModuleInterface):\n"
                       "  def run(self, x: int) -> int:\n"
                       "    pass\n"
                       "class Double(Module):\n"
                       "  def run(self, x: int) -> int:\n"
                       "    return torch.mul(x, 2)",
        .records = (script_record[]){ROOT_STATE(KEY("0") GLOBAL("\nDouble") ")\x81}b" KEY(
                                         "1") GLOBAL(".more.___torch_mangle_0\nDouble") ")\x81}b"),
                                     SCRIPT_RECORD("code/__torch__/more/___torch_mangle_0.py",
                                                   "class Double(Module):\n"
                                                   "  def run(self, x: int) -> int:\n"
                                                   "    return torch.add(x, 1)\n"),
                                     {0}},
    };
    expect_model_result(model, "14");
}

Test(classes, a_file_is_found_in_another_case_where_none_matches_exactly) {
    const script_record records[] = {
        SCRIPT_RECORD("code/__torch__/Net.py", "def f() -> int:\n  return 1"),
        SCRIPT_RECORD("code/__torch__/net.py", "def f() -> int:\n  return 2"),
        SCRIPT_RECORD("code/__torch__/Models/a.py", "def f() -> int:\n  return 3"),
        {0},
    };
    script_model model = {
        .forward = "return (__torch__.Net.f(), __torch__.net.f(), __torch__.models.A.f())",
        .records = records,
    };
    expect_model_result(model, "(1, 2, 3)");
}

Test(classes, a_class_may_not_contain_itself) {
    script_model model = {.attributes = "a : Optional[__torch__.A]",
                          .definitions = "class A:\n  b : List[__torch__.A]"};
    expect_model_error(model, "the class __torch__.A contains itself");
}

Test(objects, attributes_are_matched_by_name_and_checked) {
    script_model model = {
        .attributes = "a : int\nb : List[int]\nc : Optional[str]",
        .forward = "return (self.a, self.b, self.c)",
        .records = (script_record[]){ROOT_STATE(KEY("b") "](K\x01\x65" KEY("a") "K\x02"), {0}},
    };
    expect_model_result(model, "(2, [1], None)");
    model.attributes = "a : int\nb : List[str]";
    expect_model_error(model, "declares b as List[str], but List[int] was saved");
    model.attributes = "d : int";
    expect_model_error(model, "the saved state of __torch__.M lacks d");
}

Test(objects, one_list_may_not_have_two_types) {
    script_model model = {
        .attributes = "a : Tuple[List[int], List[Tensor]]",
        .records = (script_record[]){ROOT_STATE(KEY("a") "]q\x01h\x01\x86"), {0}},
    };
    expect_model_error(model, "declares a as Tuple[List[int], List[Tensor]]");
    model.attributes = "a : List[int]\nb : List[Optional[int]]";
    model.records =
        (script_record[]){ROOT_STATE(KEY("a") "]q\x01(K\x01\x65" KEY("b") "h\x01"), {0}};
    expect_model_error(model, "declares b as List[Optional[int]]");
}

Test(objects, setstate_runs_at_load_and_only_then) {
    script_model model = {.attributes = "a : int\nb : int", .setup = "self.a = 1"};
    expect_model_error(model, "lacks b");
    model.setup = "ops.prim.RaiseException('no')";
    expect_model_error(model, "while __torch__.M.__setstate__ ran at load");
    model.setup = "self.a = 1\nself.b = 2";
    model.forward = "pass";
    tsvm_module *module = script_open(model);
    cr_assert_eq(tsvm_module_method_count(module), 1);
    cr_expect_str_eq(tsvm_method_name(tsvm_module_method_at(module, 0)), "forward");
    tsvm_module_free(module);
}

Test(objects, setstate_is_held_to_the_loads_limits) {
    script_model model = {.setup = "while True:\n  pass",
                          .options = (const char *[]){"timeout=0.01", NULL}};
    expect_model_error(model, "time limit");
    expect_model_error((script_model){.setup = "torch.save(1, 'written.pt')"}, "aten::save");
}

Test(objects, extra_files_are_kept) {
    const script_record records[] = {SCRIPT_RECORD("extra/labels.txt", "cat\0dog"), {0}};
    tsvm_module *module = script_open((script_model){.records = records});
    const char *bytes;
    size_t size;
    cr_assert_null(tsvm_module_extra_file(module, "labels.txt", &bytes, &size));
    cr_assert_eq(size, 7);
    cr_expect_arr_eq(bytes, "cat\0dog", 8);
    tsvm_module_free(module);
}

Test(hooks, calling_the_model_runs_them_and_forward_does_not) {
    tsvm_module *module = script_open((script_model){
        .attributes = "__forward_pre_hooks__ = [\"bare\", \"silent\", ]\n"
                      "__forward_hooks__ = [\"after\", ]",
        .methods = "def forward(self, x: int=1) -> int:\n"
                   "  return torch.mul(x, 10)\n"
                   "def bare(m, input: Tuple[int]) -> int:\n"
                   "  return torch.add(input[0], 1)\n"
                   "def silent(m, input: Tuple[int]) -> NoneType:\n"
                   "  return None\n"
                   "def after(m, input: Tuple[int], output: int) -> Tuple[int, int]:\n"
                   "  return (input[0], output)",
    });
    tsvm_context *context;
    cr_assert_null(tsvm_context_new(module, NULL, &context));
    cr_expect_eq(tsvm_module_method_count(module), 2);
    cr_expect_str_eq(script_call(module, context, NULL, NULL, 0), "(2, 20)");
    cr_expect_str_eq(script_call(module, context, "forward", NULL, 0), "10");
    tsvm_context_free(context);
    tsvm_module_free(module);
}
