/* Source that is deep, that expands, or that is damaged gets a status, and soon. */
#include "vm/base/limits.h"
#include "tests/support/scratch.h"
#include "tests/support/script.h"

static void repeat(tsvm_text *text, const char *piece, int count) {
    for (int at = 0; at < count; at++)
        tsvm_text_printf(text, "%s", piece);
}

static void expect_too_deep(const char *start, const char *open, const char *middle,
                            const char *close) {
    tsvm_text body = {0};
    repeat(&body, start, 1);
    repeat(&body, open, 20000);
    repeat(&body, middle, 1);
    repeat(&body, close, 20000);
    expect_error(body.bytes, "nested more than 200 deep");
    tsvm_text_free(&body);
}

Test(source_limits, expressions_and_types) {
    expect_too_deep("return ", "(", "1", ")");
    expect_too_deep("return ", "torch.neg(", "1", ")");
    expect_too_deep("return self", "", "", ".a");
    expect_too_deep("return self", "", "", "()");
    expect_too_deep("x : ", "List[", "int", "]");
    expect_too_deep("x = 1\n", "x = [x]\n", "", "");
}

static void nest_blocks(tsvm_text *body, int depth) {
    tsvm_text_printf(body, "x = 0\n");
    for (int at = 0; at < depth; at++)
        tsvm_text_printf(body, "%*sfor i in range(1):\n", at, "");
    tsvm_text_printf(body, "%*sx = 7\nreturn x", depth, "");
}

Test(source_limits, blocks) {
    tsvm_text allowed = {0}, too_deep = {0};
    nest_blocks(&allowed, 190);
    nest_blocks(&too_deep, 300);
    expect_result(allowed.bytes, "7");
    expect_error(too_deep.bytes, "nested more than 200 deep");
    tsvm_text_free(&allowed);
    tsvm_text_free(&too_deep);
}

/* An `elif` chain, as PyTorch prints one. Only the innermost `else` is taken. */
static void chain_branches(tsvm_text *body, int count) {
    tsvm_text_printf(body, "x = torch.rand([1])\nn = int(torch.sub(torch.floor(x), 1))\n");
    for (int at = 0; at < count; at++)
        tsvm_text_printf(body, "%*sif torch.eq(n, %d):\n%*s y = %d\n%*selse:\n", at, "", at, at, "",
                         at, at, "");
    tsvm_text_printf(body, "%*sy = torch.mul(n, 7)\nreturn y", count, "");
}

Test(source_limits, chains_of_branches, .init = scratch_enter, .fini = scratch_leave) {
    tsvm_text allowed = {0}, too_long = {0};
    chain_branches(&allowed, TSVM_MAX_BRANCH_NESTING);
    chain_branches(&too_long, TSVM_MAX_BRANCH_NESTING + 1);
    expect_result(allowed.bytes, "-7");
    tsvm_module *module = script_open((script_model){.forward = allowed.bytes}), *converted;
    OK(tsvm_module_save(module, "chain.tsvm", NULL));
    OK(tsvm_module_open("chain.tsvm", NULL, &converted));
    tsvm_module_free(converted);
    tsvm_module_free(module);
    expect_error(too_long.bytes, "branches are nested more than 4096 deep");
    tsvm_text_free(&allowed);
    tsvm_text_free(&too_long);
}

Test(source_limits, classes_within_classes) {
    tsvm_text classes = {0};
    for (int at = 0; at < 1000; at++)
        tsvm_text_printf(&classes, "class C%d:\n  next : __torch__.C%d\n", at, at + 1);
    script_model model = {.attributes = "c : __torch__.C0", .definitions = classes.bytes};
    expect_model_error(model, "nested more than 200 deep");
    tsvm_text_free(&classes);
}

Test(source_limits, a_long_chain_of_functions_needs_no_stack) {
    tsvm_text functions = {0};
    for (int at = 0; at < 5000; at++)
        tsvm_text_printf(&functions, "def f%d() -> int:\n  return __torch__.f%d()\n", at, at + 1);
    tsvm_text_printf(&functions, "def f5000() -> int:\n  return 1");
    script_model model = {.methods = "def other(self) -> int:\n  return __torch__.f0()",
                          .forward = "return 2",
                          .definitions = functions.bytes};
    expect_model_result(model, "2");
    tsvm_text_free(&functions);
}

Test(source_limits, short_lines_that_stand_for_many_nodes) {
    tsvm_text body = {0};
    repeat(&body, "t = (", 1);
    repeat(&body, "1, ", 2000);
    repeat(&body, ")\n", 1);
    repeat(&body, "t[1:]\n", 2000);
    expect_error(body.bytes, "far more code than its size");
    tsvm_text_free(&body);
}

Test(source_limits, a_pickle_that_names_one_list_many_times) {
    tsvm_text pickle = {0};
    repeat(&pickle, "\x80\x02]q\x01", 1);
    repeat(&pickle, "](h\x01h\x01\x65q\x01", 60);
    repeat(&pickle, "\x86.", 1);
    const script_record records[] = {{"constants.pkl", pickle.bytes, pickle.length}, {0}};
    script_model model = {.forward = "return torch.len(CONSTANTS.c1)", .records = records};
    expect_model_error(model, "load error: ");
    tsvm_text_free(&pickle);
}

Test(source_limits, no_damage_to_one_byte_is_a_fault_in_tsvm) {
    char body[] = "xs = annotate(List[Optional[int]], [None, -1])\n"
                  "a, b, = (xs[0], {\"k\\n\": 1.5e+01})\n"
                  "for i in range(2):\n"
                  "  if isinstance(a, (int, list)):\n"
                  "    a : Optional[int] = unchecked_cast(int, a)\n"
                  "def f():\n"
                  "  return torch.sum(torch.ones([2]), dtype=None)\n"
                  "return (torch.wait(fork(f)), a, b)[1:]";
    expect_result(body, "(None, {k\n: 15.})");
    static const char damage[] = "\n (,):[]\"=.0x";
    for (size_t at = 0; at < sizeof body - 1; at++) {
        char sound = body[at];
        for (size_t which = at % 3; which < sizeof damage - 1; which += 3) {
            body[at] = damage[which];
            tsvm_module *module;
            tsvm_status *status = script_try_open((script_model){.forward = body}, &module);
            const char *message = tsvm_status_message(status);
            cr_assert(tsvm_status_code(status) != TSVM_ERR_INTERNAL &&
                          !strstr(message, "not valid"),
                      "%s\n%s", message, body);
            tsvm_status_free(status);
            tsvm_module_free(module);
        }
        body[at] = sound;
    }
}
