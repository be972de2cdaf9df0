/* Quantised tensors become plain levels wherever nothing could tell. */
#include "tests/loader/passes/twins.h"

static const char layers[] =
    "def enter(x: Tensor) -> Tensor:\n"
    "  return torch.quantize_per_tensor(x, 0.015625, 64, 13)\n"
    "def weight(sizes: List[int]) -> Tensor:\n"
    "  return torch.quantize_per_tensor(__torch__.noise(sizes, 1), 0.0078125, 0, 12)\n"
    "def conv(x: Tensor) -> Tensor:\n"
    "  w = __torch__.weight([4, 4, 1, 1])\n"
    "  packed = ops.quantized.conv2d_prepack(w, None, [1, 1], [0, 0], [1, 1], 1)\n"
    "  return ops.quantized.conv2d(x, packed, 0.03125, 100)\n";

#define NET(text) ((twin_source){.body = "q = __torch__.enter(x)\n" text, .definitions = layers})
#define IMAGE SIZES(2, 4, 5, 6)
#define ALL_LOWERED                                                                                \
    "tsvm::lowered=0 tsvm::with_qparams=0 aten::dequantize=0 tsvm::convolve_levels=0"

Test(lowering, passes_through_layers_views_and_lists) {
    expect_operators(NET("a, b = torch.chunk(__torch__.conv(q), 2, 1)\n"
                         "y = torch.cat([torch.sigmoid(b), torch.max_pool2d(a, [1, 1])], 1)\n"
                         "return torch.dequantize(torch.transpose(__torch__.conv(y), 1, 2))"),
                     IMAGE, ALL_LOWERED);
}

Test(lowering, turns_private_writes_into_functions) {
    expect_operators(NET("y = __torch__.conv(q)\ntorch.hardsigmoid_(y)\ntorch.relu_(y)\n"
                         "return torch.dequantize(__torch__.conv(y))"),
                     IMAGE, ALL_LOWERED " aten::hardsigmoid_=0");
}

Test(lowering, leaves_a_write_that_a_view_can_see) {
    expect_operators(NET("view = torch.select(q, 0, 0)\ntorch.relu_(q)\n"
                         "return torch.dequantize(view)"),
                     IMAGE, "aten::relu_=1 aten::dequantize=1");
}

Test(lowering, leaves_a_write_that_changes_the_scale_in_a_loop) {
    expect_operators(NET("for _ in range(torch.size(x, 0)):\n  torch.hardsigmoid_(q)\n"
                         "return (torch.q_scale(q), torch.dequantize(q))"),
                     IMAGE, "aten::hardsigmoid_=2 aten::q_scale=1");
}

Test(lowering, resumes_after_a_layer_whose_input_has_an_unknown_scale) {
    expect_operators(NET("if torch.gt(torch.size(x, 0), 1):\n  q = torch.tanh(q)\n"
                         "return torch.dequantize(__torch__.conv(__torch__.conv(q)))"),
                     IMAGE, "tsvm::convolve_levels=1 tsvm::integer_product=1 aten::dequantize=0");
}

#define DEQUANTISED                                                                                \
    "levels = torch.to(torch.mul(__torch__.noise([3, 6], 1), 100), 1)\n"                           \
    "w = ops.quantized_decomposed.dequantize_per_channel(\n"                                       \
    "  levels, torch.tensor([0.25, 0.5, 1.]), None, 0, -128, 127, 1)\n"

Test(lowering, finds_the_channels_of_a_weight_behind_views) {
    expect_operators(NET(DEQUANTISED "w = torch.select(torch.permute(torch.view(w, [3, 1, 6]), "
                                     "[1, 2, 0]), 0, 0)\n"
                                     "return torch.matmul(torch.dequantize(q), w)"),
                     IMAGE, "tsvm::integer_product=1 aten::permute=0");
    expect_operators(NET(DEQUANTISED "return torch.matmul(x, torch.view(w, [6, 3]))"), IMAGE,
                     "tsvm::integer_product=0 quantized_decomposed::dequantize_per_channel=0");
}
