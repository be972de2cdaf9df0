/* Containers, subscripts, constants and the bare built-ins. */
#include "tests/support/script.h"

Test(expressions, containers_take_their_types_from_their_items_or_their_context) {
    expect_result("return (isinstance([], List[Tensor]), isinstance({}, Dict[str, Tensor]))",
                  "(True, True)");
    expect_result("xs = annotate(List[List[int]], [[]])\ntorch.append(xs[0], 1)\nreturn xs",
                  "[[1]]");
    expect_result("return {'a': 1, 'b': 2}['b']", "2");
    expect_error("return annotate(List[int], [1.5])",
                 "expected int in the source, but found float");
}

Test(expressions, a_list_literal_is_fresh_each_time) {
    expect_result("all = annotate(List[List[int]], [])\n"
                  "for i in range(2):\n"
                  "  torch.append(all, torch.append([7], i))\n"
                  "return all",
                  "[[7, 0], [7, 1]]");
}

Test(expressions, tuples_are_indexed_and_sliced) {
    expect_result("t = (1, 'a', 2.5)\nreturn (t[-1], t[1:], t[:-1], t[2:1], t[-9:9])",
                  "(2.5, (a, 2.5), (1, a), (), (1, a, 2.5))");
    expect_result("return (4, 5, 6)[torch.neg(2)]", "5");
    expect_error("return (4, 5, 6)[3]", "3");
}

Test(expressions, annotate_extracts_a_tensors_number) {
    expect_result("t = torch.tensor(3)\nreturn (annotate(int, t), annotate(number, t))", "(3, 3)");
    expect_result("return annotate(float, torch.tensor(2.5))", "2.5");
}

Test(expressions, tolist_takes_its_depth_from_the_annotation) {
    expect_result("return annotate(List[List[float]], torch.ones([1, 2]).tolist())", "[[1., 1.]]");
    expect_result("return annotate(bool, torch.tensor(True).tolist())", "True");
    expect_error("return torch.ones([2]).tolist()", "needs an annotation");
}

Test(expressions, isinstance_tells_containers_apart) {
    script_model model = {
        .forward = "f = __torch__.kinds\nreturn (f([1]), f([1.]), f((1, 2)), f(1))",
        .definitions = "def kinds(x: Any) -> List[bool]:\n"
                       "  return [isinstance(x, List[int]), isinstance(x, list),\n"
                       "    isinstance(x, (tuple, int))]",
    };
    expect_model_result(model, "([True, True, False], [False, True, False], [False, False, True], "
                               "[False, False, True])");
}

Test(expressions, a_false_unchecked_cast_is_an_error_and_not_a_crash) {
    expect_error(
        "x = annotate(Optional[Tensor], None)\nreturn torch.neg(unchecked_cast(Tensor, x))",
        "Tensor");
    expect_result("x : Optional[int] = 2\nreturn torch.neg(ops.prim.unchecked_unwrap_optional(x))",
                  "-2");
}

Test(expressions, a_variable_may_share_a_builtins_name) {
    expect_result("str = 5\nreturn (str(str), int(2.9), float(1), bool(0), sorted([2, 1]))",
                  "(5, 2, 1., False, [1, 2])");
}

Test(expressions, constants_get_types_from_their_values) {
    /* ("é", {"é": [], "b": [1]}, []) */
    const script_record records[] = {
        SCRIPT_RECORD("constants.pkl", "\x80\x02(X\x02\0\0\0\303\251q\0}(h\0]X\x01\0\0\0b](K\x01"
                                       "eu]t."),
        {0},
    };
    script_model model = {
        .forward = "empty : List[str] = CONSTANTS.c2\n"
                   "return (torch.neg(CONSTANTS.c1['b'][0]), CONSTANTS.c1[CONSTANTS.c0], empty)",
        .records = records,
    };
    expect_model_result(model, "(-1, [], [])");
    model.forward = "return CONSTANTS.c3";
    expect_model_error(model, "CONSTANTS.c3, but there are 3 constants");
}

Test(expressions, defaults_are_literals) {
    script_model model = {
        .methods = "def forward(self, a: float=1, b: Tuple[int, List[int]]=(-1, [2]),\n"
                   "    c: Device=torch.device('cpu'), d: Dict[str, int]={'k': 1},\n"
                   "    e: Optional[List[int]]=annotate(List[int], [])) -> Any:\n"
                   "  return (a, b, c, d, e, __torch__.f())",
        .definitions = "def f(x: int=3) -> int:\n  return x",
    };
    expect_model_result(model, "(1., (-1, [2]), cpu, {k: 1}, [], 3)");
}

Test(expressions, calls_are_checked) {
    script_model model = {.definitions = "def f(x: int) -> int:\n  return x"};
    model.forward = "return __torch__.f()";
    expect_model_error(model, "lacks the argument x");
    model.forward = "return __torch__.f(1, 2)";
    expect_model_error(model, "takes 1 arguments, but is given 2");
    model.forward = "return __torch__.f('a')";
    expect_model_error(model, "expected int in the source, but found str");
    model.forward = "return __torch__.g(1)";
    expect_model_error(model, "defines no function __torch__.g");
    model.forward = "return self.g(1)";
    expect_model_error(model, "has no method g");
}
