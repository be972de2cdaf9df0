/* Half models get the fusions and the layouts that float32 ones get. */
#include "tests/loader/passes/twins.h"

static const char layers[] =
    "def weight(sizes: List[int], seed: int) -> Tensor:\n"
    "  return torch.to(torch.mul(__torch__.noise(sizes, seed), 0.3), %d)\n"
    "def conv(x: Tensor, sizes: List[int], groups: int) -> Tensor:\n"
    "  padding = [torch.floordiv(sizes[2], 2)]\n"
    "  bias = __torch__.weight([sizes[0]], 2)\n"
    "  return torch.conv2d(x, __torch__.weight(sizes, 1), bias, [1], padding, [1], groups)\n"
    "def norm(x: Tensor, channels: int) -> Tensor:\n"
    "  scale, bias = __torch__.weight([channels], 3), __torch__.weight([channels], 4)\n"
    "  mean, variance = __torch__.weight([channels], 5), torch.exp(scale)\n"
    "  return torch.batch_norm(x, scale, bias, mean, variance, False, 0.1, 0.001, True)\n";

/* Also with inputs of other dtypes, which fail or promote as they do unfused. */
static void expect_in_half_types(const char *body, twin_input input, const char *counts) {
    static const tsvm_dtype dtypes[] = {TSVM_FLOAT16, TSVM_BFLOAT16};
    for (size_t i = 0; i < TSVM_COUNT_OF(dtypes); i++) {
        tsvm_text definitions = {0};
        tsvm_text_printf(&definitions, layers, dtypes[i]);
        twin_source source = {.body = body, .definitions = tsvm_text_string(&definitions)};
        input.dtype = dtypes[i];
        expect_operators(source, input, counts);
        twins *both = twins_open(source);
        twin_input other = input;
        other.channels_last = input.rank == 4;
        cr_expect(twins_call(both, other));
        other.dtype = TSVM_FLOAT32;
        twins_call(both, other);
        twins_close(both);
        tsvm_text_free(&definitions);
    }
}

#define BLOCK(convolution)                                                                         \
    "y = __torch__.norm(" convolution ", 36)\nreturn torch.silu(torch.add(y, x))"
#define FUSED "tsvm::conv=1 aten::batch_norm=0 aten::add=0 aten::silu=0"

Test(half, every_algorithm_takes_a_norm_a_residual_and_an_activation) {
    static const char *const bodies[] = {
        BLOCK("__torch__.conv(x, [36, 36, 1, 1], 1)"),
        BLOCK("__torch__.conv(x, [36, 36, 3, 3], 1)"),
        BLOCK("__torch__.conv(x, [36, 12, 3, 3], 3)"),
        BLOCK("__torch__.conv(x, [36, 1, 3, 3], 36)"),
        BLOCK(
            "torch.conv_transpose2d(x, __torch__.weight([36, 18, 3, 3], 1), None, [1], [1], [0], 2)"),
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(bodies); i++) {
        expect_in_half_types(bodies[i], SIZES(2, 36, 14, 13), FUSED);
        expect_in_half_types(bodies[i], SIZES(1, 36, 1, 2), FUSED);
    }
}

Test(half, a_linear_layer_takes_its_gate) {
    expect_in_half_types("y = torch.relu(torch.linear(x, __torch__.weight([40, 40], 1)))\n"
                         "return torch.mul(y, x)",
                         SIZES(3, 9, 40), "tsvm::linear=1 aten::mul=0 tsvm::chain=0");
}

Test(half, convolutions_pair_up_and_write_into_cats) {
    expect_in_half_types("y = torch.relu(__torch__.norm(__torch__.conv(x, [40, 4, 1, 1], 1), 40))\n"
                         "return __torch__.norm(__torch__.conv(y, [40, 1, 3, 3], 40), 40)",
                         SIZES(2, 4, 9, 8), "tsvm::conv_pair=1 tsvm::conv=0");
    expect_in_half_types("a = __torch__.conv(torch.relu(__torch__.norm(x, 4)), [5, 4, 1, 1], 1)\n"
                         "b = __torch__.conv(x, [3, 4, 3, 3], 1)\n"
                         "return torch.max_pool2d(torch.cat([a, b], 1), [2, 2])",
                         SIZES(2, 4, 6, 6),
                         "tsvm::conv=2 aten::batch_norm=0 aten::cat=0 tsvm::cat_channels=0");
}

Test(half, linear_layers_take_their_neighbours) {
    for (int64_t rows = 1; rows < 30; rows += 13)
        expect_in_half_types(
            "y = torch.linear(x, __torch__.weight([1100, 1100], 1), __torch__.weight([1100], 2))\n"
            "return torch.gelu(torch.add(torch.mul(y, __torch__.weight([1100], 3)), x))",
            SIZES(rows, 1100), "tsvm::linear=1 aten::mul=0 aten::add=0 aten::gelu=0");
}

Test(half, chains_and_attention_are_fused) {
    expect_in_half_types("return torch.mul(torch.sigmoid(torch.add(x, 1)), x)", SIZES(3, 50),
                         "tsvm::chain=1 aten::add=0");
    expect_in_half_types("scores = torch.mul(torch.matmul(x, torch.transpose(x, -1, -2)), 0.1)\n"
                         "hidden = torch.triu(torch.ones([7, 7], dtype=11), 1)\n"
                         "weights = torch.softmax(torch.masked_fill(scores, hidden, -inf), -1)\n"
                         "return torch.matmul(weights, x)",
                         SIZES(2, 7, 16), "tsvm::attention=1 aten::softmax=0");
}
