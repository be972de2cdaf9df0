/* Assignments, branches, loops, `with` and nested functions. */
#include "tests/support/script.h"

Test(statements, assignment_is_simultaneous) {
    expect_result("a, b = 1, 2\na, b = b, a\nreturn (a, b)", "(2, 1)");
}

Test(statements, unpacking_checks_the_length) {
    expect_result("a, = (1,)\nb, c, = [2, 3]\nreturn (a, b, c)", "(1, 2, 3)");
    expect_error("a, b = (1, 2, 3)\nreturn a", "expected 2 values, but found Tuple[int, int, int]");
    expect_error("a, b = [1, 2, 3]\nreturn a", "3");
}

Test(statements, a_variable_outlives_an_if_only_with_a_value_from_both_branches) {
    expect_result("if False:\n  x = 1\nelse:\n  x = None\nreturn x", "None");
    expect_result("x, y = 1, 1\nif False:\n  x = 2\nelse:\n  y = 3\nreturn (x, y)", "(1, 3)");
    expect_error("if True:\n  x = 1\nreturn x", "x, which has no value there");
}

Test(statements, an_annotation_widens_the_type) {
    expect_result("x : Optional[int] = 1\nxs = [x]\ntorch.append(xs, None)\nreturn xs",
                  "[1, None]");
    expect_error("x : str = 1", "expected str in the source, but found int");
}

Test(statements, range_is_read_once) {
    expect_result("xs = [5, 6]\n"
                  "for i in range(torch.len(xs)):\n"
                  "  torch.append(xs, i)\n"
                  "return xs",
                  "[5, 6, 0, 1]");
}

Test(statements, loops_carry_what_their_inner_blocks_assign) {
    expect_result("odd, n, go = 0, 0, True\n"
                  "while go:\n"
                  "  for i in range(n):\n"
                  "    if bool(torch.remainder(i, 2)):\n"
                  "      odd = torch.add(odd, i)\n"
                  "  go, n = torch.lt(n, 4), torch.add(n, 1)\n"
                  "return (odd, n)",
                  "(6, 5)");
    expect_result("x = 7\nfor i in range(-1):\n  x = i\nreturn x", "7");
}

Test(statements, a_carried_variable_keeps_its_type) {
    expect_result("x : Optional[int] = None\nfor i in range(3):\n  x = i\nreturn x", "2");
    expect_error("x = 1\nfor i in range(3):\n  x = 'a'", "expected int in the source");
    expect_error("for i in range(3):\n  x = i\nreturn x", "x, which has no value there");
}

Test(statements, a_placeholder_may_be_moved_about) {
    expect_result("x = uninitialized(List[Tensor])\n"
                  "for i in range(2):\n"
                  "  y = x\n"
                  "  x = annotate(List[Tensor], [])\n"
                  "return x",
                  "[]");
}

static const char *const logger = "class Logger:\n"
                                  "  log : List[str]\n"
                                  "  def __enter__(self) -> int:\n"
                                  "    torch.append(self.log, 'enter')\n"
                                  "    return 5\n"
                                  "  def __exit__(self, a: Any, b: Any, c: Any) -> NoneType:\n"
                                  "    torch.append(self.log, 'exit')";

Test(statements, with_exits_even_after_an_error) {
    tsvm_module *module = script_open((script_model){
        .attributes = "log : List[str]",
        .setup = "self.log = annotate(List[str], [])",
        .methods = "def logged(self) -> List[str]:\n  return self.log",
        .forward = "logger = __torch__.Logger.__new__(__torch__.Logger)\n"
                   "logger.log = self.log\n"
                   "with logger as v:\n"
                   "  with logger:\n"
                   "    shown = str(v)\n"
                   "  ops.prim.RaiseException(shown)",
        .definitions = logger,
    });
    tsvm_context *context;
    cr_assert_null(tsvm_context_new(module, NULL, &context));
    cr_expect(strstr(script_call(module, context, "forward", NULL, 0), "error: 5"));
    cr_expect_str_eq(script_call(module, context, "logged", NULL, 0), "[enter, enter, exit, exit]");
    tsvm_context_free(context);
    tsvm_module_free(module);
}

Test(statements, a_fork_captures_values_and_function_aliases) {
    script_model model = {
        .forward = "twice = __torch__.twice\n"
                   "x = 4\n"
                   "def __forked_function():\n"
                   "  y = twice(x, )\n"
                   "  return (x, y)\n"
                   "future = fork(__forked_function)\n"
                   "x = 5\n"
                   "return torch.wait(future)",
        .definitions = "def twice(n: int) -> int:\n  return torch.mul(n, 2)",
    };
    expect_model_result(model, "(4, 8)");
}

Test(statements, a_forks_error_waits_for_the_wait) {
#define FAILING_FORK "def f():\n  ops.prim.RaiseException('late')\n  return 1\nfuture = fork(f)\n"
    expect_result(FAILING_FORK "return 2", "2");
    expect_error(FAILING_FORK "return torch.wait(future)", "late");
}

Test(statements, an_awaitable_is_put_off_and_runs_once) {
    expect_result("xs = [1]\n"
                  "def f():\n"
                  "  return torch.len(torch.append(xs, 3))\n"
                  "later = awaitable(f)\n"
                  "torch.append(xs, 2)\n"
                  "return (ops.prim.awaitable_wait(later), ops.prim.awaitable_wait(later), xs)",
                  "(3, 3, [1, 2, 3])");
    expect_result("return ops.prim.awaitable_wait(ops.prim.awaitable_nowait([1]))", "[1]");
}

Test(statements, a_carried_number_is_read_before_it_is_replaced) {
    expect_result("a, b = 0, 1\n"
                  "for i in range(10):\n"
                  "  a, b = b, torch.add(a, b)\n"
                  "return (a, b)",
                  "(55, 89)");
    expect_result("a, b = 1, 0\n"
                  "for i in range(4):\n"
                  "  c = torch.mul(a, 2)\n"
                  "  b = torch.add(b, a)\n"
                  "  a = c\n"
                  "return (a, b)",
                  "(16, 15)");
    expect_result("a, b = 1, 10\n"
                  "for i in range(5):\n"
                  "  if torch.lt(a, b):\n"
                  "    a, b = b, torch.add(a, 1)\n"
                  "  else:\n"
                  "    b = torch.mul(a, 2)\n"
                  "return (a, b)",
                  "(40, 21)");
    expect_result("go, n = True, 0\n"
                  "while go:\n"
                  "  n = torch.add(n, 1)\n"
                  "  go = torch.lt(n, 3000)\n"
                  "return (go, n)",
                  "(False, 3000)");
}

Test(statements, a_range_counts_in_its_own_steps) {
    expect_result("xs = annotate(List[int], [])\n"
                  "for k in range(2):\n"
                  "  for i in range(torch.__range_length(7, k, -3)):\n"
                  "    torch.append(xs, torch.__derive_index(i, 7, -3))\n"
                  "for i in range(3):\n"
                  "  torch.append(xs, torch.add(torch.__derive_index(i, 5, 2), i))\n"
                  "for i in range(3):\n"
                  "  torch.append(xs, torch.__derive_index(i, torch.len(xs), 10))\n"
                  "return xs",
                  "[7, 4, 1, 7, 4, 5, 8, 11, 8, 19, 30]");
}

Test(statements, each_comparison_picks_its_branch) {
    expect_result("xs = annotate(List[int], [])\n"
                  "for i in range(3):\n"
                  "  n = 0\n"
                  "  if torch.eq(i, 1):\n    n = torch.add(n, 1)\n"
                  "  if torch.ne(i, 1):\n    n = torch.add(n, 10)\n"
                  "  if torch.lt(i, 1):\n    n = torch.add(n, 100)\n"
                  "  if torch.ge(i, 1):\n    n = torch.add(n, 1000)\n"
                  "  if torch.__not__(torch.__contains__([0, 1], i)):\n    n = torch.neg(n)\n"
                  "  torch.append(xs, n)\n"
                  "return xs",
                  "[110, 1001, -1010]");
}
