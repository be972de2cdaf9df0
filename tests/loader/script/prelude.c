/* Old operator meanings, helpers, and what optimize_for_mobile leaves. */
#include "tests/support/script.h"

#define AT_VERSION(number, body) ((script_model){.version = (number), .forward = (body)})

Test(versions, division_of_integers_truncates_up_to_3) {
    const char *body =
        "x = torch.tensor([-7])\nreturn (torch.div(x, 2), torch.div(x, torch.add(x, 9)))";
    expect_model_result(AT_VERSION(3, body), "(int64[1]{-3}, int64[1]{-3})");
    expect_model_result(AT_VERSION(4, body), "(float32[1]{-3.5}, float32[1]{-3.5})");
    expect_model_result(AT_VERSION(1, "return torch.div_(torch.tensor([7]), 2)"), "int64[1]{3}");
}

Test(versions, other_division_is_unchanged) {
    expect_model_result(AT_VERSION(3, "x = torch.tensor([-7])\n"
                                      "return (torch.div(x, 2.), torch.div(7, 2),\n"
                                      "  torch.div(x, 2, rounding_mode='floor'),\n"
                                      "  torch.div(x, torch.add(x, 9), out=torch.zeros([1])))"),
                        "(float32[1]{-3.5}, 3.5, int64[1]{-4}, float32[1]{-3.5})");
}

Test(versions, full_is_float_up_to_4) {
    const char *body = "return (torch.full([1], 2), torch.full([1], 2, dtype=3))";
    expect_model_result(AT_VERSION(4, body), "(float32[1]{2.}, int32[1]{2})");
    expect_model_result(AT_VERSION(5, body), "(int64[1]{2}, int32[1]{2})");
}

Test(versions, steps_may_be_left_out_up_to_7_and_8) {
    const char *linear = "return torch.size(torch.linspace(0, 1))";
    const char *logarithmic = "return torch.size(torch.logspace(0, 1, None, 2.))";
    expect_model_result(AT_VERSION(7, linear), "[100]");
    expect_model_error(AT_VERSION(8, linear), "aten::linspace is not supported with");
    expect_model_result(AT_VERSION(8, logarithmic), "[100]");
    expect_model_error(AT_VERSION(9, logarithmic), "aten::logspace is not supported with");
}

Test(versions, removed_fourier_transforms_use_pairs_of_reals) {
#define SIGNAL "x = torch.tensor([1., 2., 3., 6.])\n"
    expect_result(SIGNAL "return torch.to(torch.round(torch.rfft(x, 1)), 4)",
                  "int64[3, 2]{12, 0, -2, 4, -4, 0}");
    expect_result(SIGNAL "return torch.to(torch.round(torch.rfft(x, 1, True, False)), 4)",
                  "int64[4, 2]{6, 0, -1, 2, -2, 0, -1, -2}");
    expect_result(SIGNAL "half = torch.rfft(x, 1)\n"
                         "whole = torch.ifft(torch.fft(torch.rfft(x, 1, False, False), 1), 1)\n"
                         "return (torch.round(torch.irfft(half, 1, False, True, [4])),\n"
                         "  torch.round(torch.irfft(whole, 1, False, False)),\n"
                         "  torch.size(torch.irfft(half, 1)))",
                  "(float32[4]{1., 2., 3., 6.}, float32[4]{1., 2., 3., 6.}, [5])");
    expect_error(SIGNAL "return torch.rfft(x, 0)", "signal_ndim must be 1 to 3, but is 0");
}

Test(versions, stft_may_give_pairs_of_reals_and_istft_take_them) {
    expect_result(SIGNAL "pairs = torch.stft(x, 2, 2, 2, None, False, True)\n"
                         "again = torch.istft(pairs, 2, 2, 2, None, False, False, True, None)\n"
                         "return (torch.size(pairs), torch.round(again))",
                  "([2, 2, 2], float32[4]{1., 2., 3., 6.})");
}

Test(versions, others_are_refused) {
    expect_model_error(AT_VERSION(11, "pass"), "version '11', but tsvm reads versions 1 to 10");
    const script_record records[] = {SCRIPT_RECORD(".data/version", "ten"), {0}};
    expect_model_error(((script_model){.records = records}), "'ten', is not a number");
}

Test(helpers, a_number_may_come_before_a_tensor) {
    expect_result(
        "x = torch.tensor([4.])\nreturn (torch.sub(1, x), torch.div(2, x), torch.lt(3, x))",
        "(float32[1]{-3.}, float32[1]{0.5}, bool[1]{True})");
}

Test(helpers, pair_repeats_a_number) {
    expect_result("return (torch._pair(3), torch._triple(0.5), torch._pair((1, 2)))",
                  "([3, 3], [0.5, 0.5, 0.5], [1, 2])");
}

Test(helpers, grouped_mm_gives_each_run_of_rows_its_matrix) {
#define EXPERTS "x, w = torch.ones([4, 1]), torch.tensor([[[2.]], [[3.]], [[5.]]])\n"
    expect_result(EXPERTS "return torch._grouped_mm(x, w, torch.tensor([1, 1, 3], dtype=3))",
                  "float32[4, 1]{2., 5., 5., 0.}");
    expect_error(EXPERTS "return torch._grouped_mm(x, w, torch.tensor([4]))",
                 "one offset for each");
    expect_result(EXPERTS
                  "return ops.transformers.grouped_mm_fallback(x, w, torch.tensor([1, 1, 3]))",
                  "float32[4, 1]{2., 5., 5., 0.}");
}

/* All scores are equal, so each query averages the values that it sees. */
Test(helpers, the_attention_of_a_gpu_runs_on_any_device) {
#define ATTEND(call)                                                                               \
    "q, bias = torch.zeros([1, 1, 2, 1]), torch.tensor([float('-inf'), 0.])\n"                     \
    "v = torch.tensor([[[[2.], [4.]]]])\n"                                                         \
    "return torch.flatten((ops.aten._scaled_dot_product_" call ")[0])"
    expect_result(ATTEND("flash_attention(q, q, v, 0., True)"), "float32[2]{2., 3.}");
    expect_result(ATTEND("efficient_attention(q, q, v, bias, False)"), "float32[2]{4., 4.}");
    expect_result(ATTEND("cudnn_attention(q, q, v, None, False)"), "float32[2]{3., 3.}");
}

Test(helpers, functional_rrelu_gives_its_slopes) {
#define RRELU "x = torch.tensor([-4., 2.])\nreturn ops.aten.rrelu_with_noise_functional(x, x, "
    expect_result(RRELU "0.25, 0.75)", "(float32[2]{-2., 2.}, float32[2]{-4., 2.})");
    expect_result(RRELU "0.25, 0.25, True)", "(float32[2]{-1., 2.}, float32[2]{0.25, 1.})");
}

Test(mobile, a_context_runs_its_layer_within_its_bounds) {
    script_model model = {
        .attributes = "conv : __torch__.torch.classes.xnnpack.Conv2dOpContext\n"
                      "linear : __torch__.torch.classes.xnnpack.LinearOpContext",
        .setup =
            "self.conv = ops.prepacked.conv2d_clamp_prepack(\n"
            "  torch.ones([1, 1, 2, 2]), None, 1, 1, 1, 1, 1.5, 3.)\n"
            "self.linear = ops.prepacked.linear_clamp_prepack(torch.ones([1, 3]), torch.ones([1]))",
        .forward = "y = ops.prepacked.conv2d_clamp_run(torch.ones([1, 1, 2, 2]), self.conv)\n"
                   "return ops.prepacked.linear_clamp_run(y, self.linear)",
    };
    expect_model_result(model, "float32[1, 1, 3, 1]{6., 8., 6.}");
}
