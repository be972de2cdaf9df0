/* Literals, layout, and source that does not parse. */
#include "tests/support/script.h"

Test(syntax, integers_reach_both_ends_of_64_bits) {
    expect_result("return (-9223372036854775808, 9223372036854775807)",
                  "(-9223372036854775808, 9223372036854775807)");
    expect_error("return 9223372036854775808", "does not fit in 64 bits");
    expect_error("return -9223372036854775809", "does not fit in 64 bits");
}

Test(syntax, floats_and_complex_numbers) {
    expect_result("return (3., torch.div(1., -0.), 1e+20, 2.5e-01, inf, -inf, nan)",
                  "(3., -inf, 1e+20, 0.25, inf, -inf, nan)");
    expect_result("return (0.+2.j, -1.5-2.j, 1.+infj)", "(0.+2.j, -1.5-2.j, 1.+infj)");
    expect_error("return 1.2.3", "expected a number");
    expect_error("return 1+2", "expected an imaginary number");
}

Test(syntax, escapes) {
    expect_result("return \"\\\\ \\' \\\" \\t\\r \\303\\251\"", "\\ ' \" \t\r \303\251");
    expect_result("return torch.len(\"a\\000b\")", "3");
    expect_error("return \"\\x41\"", "unknown escape");
    expect_error("return \"\\777\"", "unknown escape");
    expect_error("return \"open", "no closing quote");
}

Test(syntax, parentheses_make_a_tuple_only_with_a_comma) {
    expect_result("return ((), (1), (1,), (1, 2, ))", "((), 1, (1,), (1, 2))");
}

Test(syntax, lines_may_end_as_on_windows_and_continue_within_brackets) {
    script_model model = {.methods = "def forward(self,\r\n"
                                     "  x: int=-2) -> List[int]:\r\n"
                                     "\r\n"
                                     "  # a comment\r\n"
                                     "  return [x,\r\n"
                                     "    3]\r\n"};
    expect_model_result(model, "[-2, 3]");
}

Test(syntax, an_attribute_may_be_named_like_a_keyword) {
    script_model model = {.attributes = "if : int\ndef : int\ninf : int",
                          .setup = "self.if = 1\nself.def = 2\nself.inf = 3",
                          .forward = "return (self.if, self.def, self.inf)"};
    expect_model_result(model, "(1, 2, 3)");
}

Test(syntax, old_preambles_are_skipped) {
    const script_record records[] = {
        SCRIPT_RECORD("code/__torch__.py", "op_version_set = 1\n"
                                           "import __torch__.other\n"
                                           "class M(Module):\n"
                                           "  __annotations__ = []\n"
                                           "  def forward(self: __torch__.M) -> None:\n"
                                           "    return None"),
        {0},
    };
    expect_model_result(((script_model){.version = 1, .records = records}), "None");
}

Test(syntax, what_is_never_reached_is_never_read) {
    script_model model = {.forward = "return 1", .definitions = "def unused(:\n  ???"};
    expect_model_result(model, "1");
}

Test(syntax, errors_say_what_was_expected_and_where) {
    expect_error("x = 1\nreturn (x", "expected ',' in the source");
    expect_error("x = 1\ny = *", "found '*'\n  in the archive's code/__torch__.py, line 5");
    expect_error("if True:\nreturn 1", "expected an indented block");
    expect_error("x = 1\n  return x", "expected less indentation");
    expect_error("return torch.add(alpha=1, 2)", "expected a keyword argument");
    expect_error("return 1\nx = 2", "`return` must be the last statement");
}
