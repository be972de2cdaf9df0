/* A GPU gives the very levels that the CPU gives. No scale is a power of two, so every rounding
 * counts. */
#include "tests/cuda/rig.h"

static const char layers[] =
    "def fake(x: Tensor, scale: float, zero: int, dtype: int) -> Tensor:\n"
    "  low = torch.mul(dtype, -128)\n"
    "  at, high = torch.add(zero, low), torch.add(low, 255)\n"
    "  q = ops.quantized_decomposed.quantize_per_tensor(x, scale, at, low, high, dtype)\n"
    "  return ops.quantized_decomposed.dequantize_per_tensor(q, scale, at, low, high, dtype)\n"
    "def levels(sizes: List[int]) -> Tensor:\n"
    "  steps = torch.arange(torch.numel(torch.empty(sizes)))\n"
    "  bytes = torch.sub(torch.remainder(torch.mul(torch.mul(steps, steps), 37), 251), 128)\n"
    "  return torch.view(torch.to(bytes, 1), sizes)\n"
    "def weight(sizes: List[int], axis: int) -> Tensor:\n"
    "  steps = torch.arange(sizes[axis])\n"
    "  scales, zeros = torch.div(torch.add(steps, 40), 31007), torch.remainder(steps, 3)\n"
    "  return ops.quantized_decomposed.dequantize_per_channel(__torch__.levels(sizes), scales, zeros, axis, -128, 127, 1)\n"
    "def conv(x: Tensor, sizes: List[int], groups: int) -> Tensor:\n"
    "  bias = torch.div(torch.arange(sizes[0]), 77)\n"
    "  return torch.conv2d(x, __torch__.weight(sizes, 0), bias, [1], [1], [1], groups)\n";

static void expect_same(const char *body, tsvm_value *input) {
    tsvm_text forward = {0};
    tsvm_text_printf(&forward, "def forward(self, x: Tensor) -> Any:\n%s", body);
    script_model model = {.methods = tsvm_text_string(&forward), .definitions = layers};
    rig cpu = rig_open_script(NULL, model);
    model.options = OPTIONS(last_gpu(), "cuda.pool=off", "host_fallback=off");
    rig gpu = rig_open_script(NULL, model);
    tsvm_value *result;
    OK(rig_try(&cpu, "forward", ARGS(input), &result));
    tsvm_value_free(result);
    expect_same_call(&cpu, &gpu, ARGS(input), body);
    rig_free(&cpu);
    rig_close(&gpu);
    tsvm_text_free(&forward);
}

#define NETWORK(dtype)                                                                             \
    "  a = __torch__.fake(x, 0.0171, 131, " dtype ")\n"                                            \
    "  b = __torch__.fake(__torch__.conv(a, [70, 18, 3, 3], 1), 0.0713, 99, " dtype ")\n"          \
    "  c = __torch__.fake(__torch__.conv(b, [70, 1, 3, 3], 70), 0.0617, 140, " dtype ")\n"         \
    "  d = __torch__.fake(torch.relu(torch.add(c, b)), 0.0533, 3, " dtype ")\n"                    \
    "  e = __torch__.fake(torch.mul(d, torch.sigmoid(d)), 0.0411, 9, " dtype ")\n"                 \
    "  f = __torch__.fake(torch.mul(d, e), 0.31, 0, " dtype ")\n"                                  \
    "  up = torch.conv_transpose2d(a, __torch__.weight([18, 17, 2, 3], 1), None, [2])\n"           \
    "  return (f, __torch__.conv(e, [34, 35, 3, 3], 2), up)\n"

Test(quantised, static_layers_give_the_same_levels) {
    uint64_t seed = 1;
    expect_same(NETWORK("0"), NOISE(&seed, 2, 18, 7, 5));
    expect_same(NETWORK("1"), NOISE(&seed, 1, 18, 3, 4));
}

Test(quantised, dynamic_layers_choose_the_same_range) {
    static const char body[] =
        "  w = torch._make_per_tensor_quantized_tensor(__torch__.levels([20, 50]), 0.013, 0)\n"
        "  ramp = torch.view(torch.arange(torch.numel(x)), torch.size(x))\n"
        "  return ops.quantized.linear_dynamic(torch.mul(x, ramp), ops.quantized.linear_prepack(w, None), True)\n";
    uint64_t seed = 2;
    expect_same(body, NOISE(&seed, 3, 50));
    expect_same(body, NOISE(&seed, 100, 50));
}
