/* Operators whose plain form would take far more memory than their arguments and results. */
#include "tests/support/check.h"
#include "tests/support/script.h"

static void expect_within(const char *limit, const char *body, const char *shown) {
    tsvm_module *module = script_open(
        (script_model){.forward = body, .options = (const char *[]){"optimise=false", NULL}});
    tsvm_context *context;
    OK(tsvm_context_new(module, (const char *[]){limit, NULL}, &context));
    cr_assert_str_eq(script_call(module, context, NULL, NULL, 0), shown);
    tsvm_context_free(context);
    tsvm_module_free(module);
}

/* The input has 1 MB. */
Test(scratch_memory, a_transform_of_prime_length) {
    expect_within("max_memory=24M", "return torch.numel(torch.fft_rfft(torch.rand([262147])))",
                  "131074");
}

/* Its rows together have 43 MB. The bags take rows 0 and 1 in turn, and row 1 is row 0 plus 300. */
Test(scratch_memory, bags_of_embeddings) {
#define BAGS(mode)                                                                                 \
    "table = torch.view(torch.arange(600, dtype=6), [2, 300])\n"                                   \
    "index = torch.remainder(torch.arange(36000), 2)\n"                                            \
    "y, _0, _1, _2 = torch.embedding_bag(table, index, torch.tensor([0, 2]), False, " mode ")\n"   \
    "return torch.slice(y, 1, 0, 300, 299)"
    expect_within("max_memory=24M", BAGS("1"), "float32[2, 2]{150., 449., 150., 449.}");
    expect_within("max_memory=24M", BAGS("2"), "float32[2, 2]{300., 599., 300., 599.}");
#undef BAGS
}

Test(scratch_memory, differences_of_a_high_order) {
    expect_within("max_memory=1M", "return torch.sum(torch.diff(torch.arange(10000), 100))",
                  "int64[]{0}");
}

Test(scratch_memory, a_batch_of_systems_with_one_matrix) {
    expect_within(
        "max_memory=2M",
        "a = torch.mul(torch.eye(100), 2)\n"
        "b = torch.expand(torch.view(torch.arange(200, dtype=6), [200, 1, 1]), [200, 100, 1])\n"
        "return (torch.sum(torch.linalg_solve(a, b)), "
        "torch.sum(torch.linalg_solve_triangular(a, b, upper=True)))",
        "(float32[]{995000.}, float32[]{995000.})");
}
