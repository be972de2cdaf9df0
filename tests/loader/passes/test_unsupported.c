/* What a model is sure to fail on is listed before it runs, and nothing else is. */
#include <stdio.h>

#include "tests/support/check.h"
#include "tests/support/recorded.h"
#include "tests/support/script.h"
#include "vm/value/containers.h"

/* The messages of the findings, a line each, until the next call. `body` is that of forward(x). */
static const char *findings(const char *body) {
    static char listed[2000];
    tsvm_text methods = {0};
    tsvm_text_printf(&methods,
                     "def later(self, x: Tensor) -> Tensor:\n  return torch.absent_in_callee(x)\n"
                     "def forward(self, x: Tensor) -> Any:\n  ");
    for (; *body; body++)
        tsvm_text_printf(&methods, *body == '\n' ? "%c  " : "%c", *body);
    tsvm_module *module = script_open((script_model){
        "z : Tensor\np : float", "self.z = torch.ones([2, 2], dtype=9)\nself.p = 0.25",
        tsvm_text_string(&methods)});
    tsvm_value *rows;
    OK(tsvm_module_inspect(module, "unsupported", &rows));
    listed[0] = '\0';
    for (size_t i = 0; i < tsvm_value_count(rows); i++) {
        const char *message = tsvm_value_find(tsvm_value_item(rows, i), "message")->string->bytes;
        size_t length = strlen(listed);
        snprintf(listed + length, sizeof listed - length, "%s\n", message);
    }
    tsvm_value_free(rows);
    tsvm_module_free(module);
    tsvm_text_free(&methods);
    return listed;
}

static size_t count_of(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

/* Without the optimiser, each fails in its handler or on the way there. */
Test(unsupported, dtypes_and_arguments_are_listed_and_do_fail) {
    static const char *const cases[][2] = {
        {"torch._scaled_dot_product_attention_math(x, x, x, None, self.p, False, self.z)",
         "'dropout_mask'"},
        {"torch.rms_norm(torch.fft_fft(x), [2])",
         "aten::rms_norm is not supported where 'input' is complex"},
        {"torch.rms_norm(torch.mul(torch.t(torch.fft_rfft(x)), x), [2])", "aten::rms_norm"},
        {"torch.rms_norm(torch.add(x, self.z), [2])", "aten::rms_norm"},
        {"torch.rms_norm(torch.cat([x, torch.complex(x, x)]), [2])", "aten::rms_norm"},
        {"torch.exp(torch.to(x, 24))", "'self' is float8_e4m3fn"},
        {"torch.prod(x, dtype=29)", "'dtype' is uint64"},
        {"torch.view_as_complex(torch.to(x, 5))", "'self' is float16"},
        {"torch.zeros_like(x, layout=1)", "only the strided layout"},
        {"torch.to(x, 8)", "dtype number 8"},
        {"torch.scatter(torch.fft_fft(x), 0, torch.zeros([1, 1], dtype=4), 2, reduce=\"multiply\")",
         "products of complex numbers"},
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(cases); i++) {
        char body[300];
        snprintf(body, sizeof body, "return %s", cases[i][0]);
        const char *listed = findings(body);
        cr_expect(strstr(listed, cases[i][1]), "%s gives: %s", cases[i][0], listed);

        snprintf(body, sizeof body, "x = torch.eye(2)\nreturn %s", cases[i][0]);
        tsvm_module *module = script_open((script_model){
            "z : Tensor\np : float", "self.z = torch.ones([2, 2], dtype=9)\nself.p = 0.25",
            .forward = body, .options = (const char *const[]){"optimise=false", NULL}});
        const tsvm_method *forward;
        tsvm_context *context;
        tsvm_value *result;
        OK(tsvm_module_method(module, "forward", &forward));
        OK(tsvm_context_new(module, NULL, &context));
        FAILS(tsvm_call(context, NULL, forward, NULL, 0, &result), TSVM_ERR_UNSUPPORTED, "");
        tsvm_context_free(context);
        tsvm_module_free(module);
    }
}

Test(unsupported, what_may_run_is_not_listed) {
    static const char *const bodies[] = {
        "return torch.rms_norm(x, [2])",
        "return torch.rms_norm(torch.abs(torch.fft_fft(x)), [2])",
        "return torch.rms_norm(torch.to(torch.fft_fft(x), torch.dim(x)), [2])",
        "return torch.scaled_dot_product_attention(x, x, x, None, torch.mul(self.p, 0.))",
        "unused = torch.rms_norm(torch.fft_fft(x), [2])\nreturn x",
        "if torch.gt(self.p, 1):\n  x = torch.rms_norm(torch.fft_fft(x), [2])\nreturn x",
        "if bool(x):\n  x = torch.fft_fft(x)\nreturn torch.rms_norm(x, [2])",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(bodies); i++) {
        const char *listed = findings(bodies[i]);
        cr_expect_eq(count_of(listed, "\n"), count_of(listed, "absent_in_callee"), "%s gives: %s",
                     bodies[i], listed);
    }
}

Test(unsupported, a_traced_model_is_judged_by_its_examples_but_still_takes_other_dtypes) {
    tsvm_module *module = recorded_open("traced_on_complex", NULL);
    tsvm_value *rows;
    OK(tsvm_module_inspect(module, "unsupported", &rows));
    cr_assert_eq(tsvm_value_count(rows), 1);
    cr_expect(strstr(tsvm_value_find(tsvm_value_item(rows, 0), "message")->string->bytes,
                     "aten::rms_norm"));
    tsvm_value_free(rows);
    recorded_replay_on(module, "traced_on_complex");
    tsvm_module_free(module);
}

Test(unsupported, a_missing_operator_hides_nothing_around_it) {
    const char *listed =
        findings("y = torch.absent(torch.rms_norm(torch.fft_fft(x), [2]))\n"
                 "if bool(y):\n  y = torch.absent_in_branch(x)\n"
                 "for i in range(torch.dim(torch.absent(x))):\n  y = torch.absent_in_loop(x)\n"
                 "z = torch.absent(x)\n"
                 "a = torch.relu(z, 1, 2)\n"
                 "b = torch.prod(z, dtype=29)\n"
                 "c = torch.add(z, 1, out=x)\n"
                 "return (y, a, b, c, (self).later(z))");
    static const char *const parts[] = {"absent_in_branch", "absent_in_loop", "aten::relu",
                                        "aten::rms_norm", "'dtype' is uint64"};
    for (size_t i = 0; i < TSVM_COUNT_OF(parts); i++)
        cr_expect(strstr(listed, parts[i]), "%s is not among: %s", parts[i], listed);
    cr_expect_null(strstr(listed, "aten::add"), "%s", listed);
    /* Once in the method itself, and once where it is inlined. */
    cr_expect_eq(count_of(listed, "absent_in_callee"), 2, "%s", listed);
}

Test(unsupported, a_missing_operator_hides_no_transfer_or_training) {
    tsvm_module *module = script_open((script_model){
        .forward =
            "y = torch.relu(torch.absent(1))\nreturn torch.nonzero(torch.dropout(y, 0.5, True))"});
    static const char *const topics[][2] = {{"training", "aten::dropout"},
                                            {"transfers", "aten::nonzero"}};
    for (size_t i = 0; i < TSVM_COUNT_OF(topics); i++) {
        tsvm_value *rows;
        OK(tsvm_module_inspect(module, topics[i][0], &rows));
        cr_assert_eq(tsvm_value_count(rows), 1, "%s", topics[i][0]);
        cr_expect_str_eq(tsvm_value_find(tsvm_value_item(rows, 0), "operator")->string->bytes,
                         topics[i][1]);
        tsvm_value_free(rows);
    }
    tsvm_module_free(module);
}

Test(unsupported, nested_tensors_reach_only_the_rows_that_take_them) {
#define NESTED                                                                                     \
    "n = torch._nested_tensor_from_mask(torch.ones([1, 2, 3]), torch.ones([1, 2], dtype=11))\n"
    expect_result(NESTED "return torch.dim(n)", "3");
    expect_error(NESTED "return torch.sum(n)",
                 "aten::sum is not supported where 'self' is a nested tensor");
    expect_error(NESTED "return torch.cat([n, n])", "'tensors' is a nested tensor");
}
