/* The kernels for half types agree with the CPU, with the tensor cores of compute capability 9.0
 * and with those of 7.5. The numbers are whole, so products are exact in any order. */
#include <stdlib.h>

#include "tests/cuda/compare.h"

static const tsvm_dtype halves[] = {TSVM_FLOAT16, TSVM_BFLOAT16};
static const char *const endings[] = {"y", "torch.relu(y)",
                                      "torch.hardtanh(torch.add(y, r), -9., 99.)", "torch.silu(y)"};

static void be_7_5(void) {
    setenv("CUDASIM_CAPABILITY", "75", 1);
}

static void compare_products(int rounds) {
    static const int extents[] = {5, 20, 64, 67, 136}, depths[] = {0, 7, 32, 72, 129, 520};
    static const char *const views[] = {"%s", "torch.t(%s)", "torch.slice(%s, 1, 1)"};
    char sizes[64], body[256], operands[2][64];
    for (int round = 0; round < rounds; round++) {
        int size[] = {PICK(extents), PICK(depths), PICK(extents)};
        compare_in(PICK(halves), FORMAT(sizes, "%d, %d", size[2], size[1] + !size[1]),
                   FORMAT(body, "  y = torch.linear(x, w, b)\n  return %s", PICK(endings)),
                   ARGS(NOISE(&seed, size[0], size[1] + !size[1]), NOISE(&seed, size[0], size[2])),
                   OWN_KERNELS);
        tsvm_value *args[3] = {0};
        for (int i = 0; i < 2; i++) {
            int view = BETWEEN(0, 2);
            snprintf(operands[i], sizeof operands[i], views[view], i ? "r" : "x");
            args[i] = NOISE(&seed, size[i + (view == 1)], size[i + (view != 1)] + view / 2);
        }
        compare_in(PICK(halves), "1",
                   FORMAT(body, "  return torch.matmul(%s, %s)", operands[0], operands[1]), args,
                   OWN_KERNELS);
    }
    /* Large enough for the large tile, with its right operand in both orders. */
    int side = on_simulator() ? 248 : 2040;
    for (int i = 0; i < 2; i++)
        compare_in(halves[i], "1", "  return (torch.matmul(x, r), torch.matmul(x, torch.t(x)))",
                   ARGS(NOISE(&seed, side, 136), NOISE(&seed, 136, side)), OWN_KERNELS);
}

Test(halves, products) {
    compare_products(60);
    expect_runs(
        OPTIONS("mma_gemm_f16", "mma_gemm_bf16", "large_mma_gemm_f16", "large_mma_gemm_bf16"));
}

Test(halves, products_on_7_5, .init = be_7_5) {
    NEEDS(on_simulator());
    compare_products(20);
    expect_runs(OPTIONS("mma_gemm_f16", "tiled_gemm_bf16"));
}

static void compare_convolutions(int rounds) {
    static const struct {
        int groups, channels, filters;
    } kinds[] = {{1, 3, 12}, {1, 8, 70}, {1, 12, 16}, {1, 64, 24},
                 {2, 8, 20}, {3, 4, 4},  {10, 1, 1},  {8, 1, 1}};
    static const char *const inputs[] = {
        "x", "torch.contiguous(x, memory_format=2)",
        "torch.relu(torch.batch_norm(torch.contiguous(x, memory_format=2), None, None, torch.slice(self.ones, 0, 0, c), torch.mul(torch.slice(self.ones, 0, 0, c), 0.25), False, 0., 0., False))"};
    static const char *const outputs[] = {
        "y",
        "torch.batch_norm(y, None, None, torch.slice(self.ones, 0, 0, f), torch.mul(torch.slice(self.ones, 0, 0, f), 4.), False, 0., 0., False)"};
    char sizes[64], body[768];
    for (int round = 0; round < rounds; round++) {
        __auto_type kind = &PICK(kinds);
        int channels = kind->groups * kind->channels, filters = kind->groups * kind->filters;
        int taps = BETWEEN(1, 3), stride = BETWEEN(1, 2), padding = BETWEEN(0, 1);
        int side = BETWEEN(4, 9), out = (side + 2 * padding - taps) / stride + 1;
        FORMAT(
            body,
            "  c = %d\n  f = %d\n  y = torch.conv2d(%s, w, b, [%d], [%d], [1], %d)\n  y = %s\n  return %s",
            channels, filters, PICK(inputs), stride, padding, kind->groups, PICK(outputs),
            PICK(endings));
        compare_in(PICK(halves),
                   FORMAT(sizes, "%d, %d, %d, %d", filters, kind->channels, taps, taps), body,
                   ARGS(NOISE(&seed, 2, channels, side, side), NOISE(&seed, 2, filters, out, out)),
                   OWN_KERNELS);
    }
    for (int i = 0; i < 2; i++)
        compare_in(
            halves[i], "124, 16, 3, 3",
            "  return torch.relu(torch.conv2d(torch.contiguous(x, memory_format=2), w, b, [1], [1]))",
            ARGS(NOISE(&seed, on_simulator() ? 2 : 300, 16, 11, 11), NOISE(&seed, 1)), OWN_KERNELS);
}

Test(halves, convolutions) {
    compare_convolutions(120);
    expect_runs(OPTIONS("mma_conv_f16", "mma_conv_bf16", "large_mma_conv_f16",
                        "large_mma_conv_bf16", "depthwise_conv_f16", "depthwise_conv_bf16",
                        "narrow_conv"));
}

Test(halves, convolutions_on_7_5, .init = be_7_5) {
    NEEDS(on_simulator());
    compare_convolutions(40);
    expect_runs(OPTIONS("mma_conv_f16", "tiled_conv_bf16"));
}

/* Folded into the weights, the first scale would leave them subnormal and the second infinite. */
Test(halves, a_scale_beyond_the_range_of_float16_stays_out_of_the_weights) {
    static const char *const factors[][2] = {{"1e-7", "1024."}, {"1e5", "0.0009765625"}};
    char body[512];
    for (int i = 0; i < 2; i++)
        compare_in(
            TSVM_FLOAT16, "8, 8, 3, 3",
            FORMAT(
                body,
                "  y = torch.conv2d(torch.mul(x, %s), w)\n"
                "  return torch.batch_norm(y, torch.mul(torch.slice(self.ones, 0, 0, 8), %s), None, torch.mul(torch.slice(self.ones, 0, 0, 8), 0), torch.slice(self.ones, 0, 0, 8), False, 0., 0., False)",
                factors[i][1], factors[i][0]),
            ARGS(NOISE(&seed, 1, 8, 5, 5), NOISE(&seed, 1)), OWN_KERNELS);
    cr_expect(!on_simulator() || cudasim_count_runs("norm") == 0);
}

static void compare_attention(int rounds) {
    static const char *const masks[] = {
        "None", "None, 0., True", "torch.narrow(m, 2, 0, q)",
        "torch.to(torch.narrow(m, 2, 0, q), 6)",
        /* Some queries see no key at all. */
        "torch.gt(torch.mul(torch.narrow(m, 2, 0, q), torch.relu(torch.slice(x, 3, 0, 1))), 0)"};
    static const int lengths[] = {1, 9, 64, 70, 140}, depths[] = {5, 64, 72, 136};
    char body[768];
    for (int round = 0; round < rounds; round++) {
        int depth = PICK(depths);
        FORMAT(body,
               "  q = torch.size(x, 2)\n  m = torch.narrow(w, 3, 0, torch.size(r, 2))\n"
               "  v = torch.slice(torch.flip(r, [3]), 3, %d)\n"
               "  return torch.scaled_dot_product_attention(x, r, v, %s)",
               BETWEEN(0, 1), PICK(masks));
        compare_in(PICK(halves), "1, 1, 140, 140", body,
                   ARGS(NOISE(&seed, 1, BETWEEN(1, 2), PICK(lengths), depth),
                        NOISE(&seed, 1, 1, PICK(lengths), depth)),
                   OWN_KERNELS);
    }
}

Test(halves, attention) {
    compare_attention(80);
    expect_runs(OPTIONS("mma_attention_f16", "mma_attention_bf16", "large_mma_attention_f16",
                        "large_mma_attention_bf16", "row_attention_f16", "row_attention_bf16",
                        "tiled_attention_f16"));
}

Test(halves, attention_on_7_5, .init = be_7_5) {
    NEEDS(on_simulator());
    compare_attention(40);
    expect_runs(OPTIONS("mma_attention_f16", "large_mma_attention_f16", "tiled_attention_bf16"));
}

Test(halves, norms_softmax_and_pools_take_one_launch_each) {
    static const char *const calls[] = {
        "torch.layer_norm(x, [12], b, b)",
        "torch.rms_norm(x, [12], b)",
        "torch.layer_norm(x, [12], torch.slice(self.ones, 0, 0, 12), torch.slice(self.ones, 0, 0, 12))",
        "torch.group_norm(x, 3, b, b)",
        "torch.batch_norm(x, b, b, b, torch.abs(w), False, 0., 1., False)",
        "torch.softmax(x, 3)",
        "torch.log_softmax(x, 1)",
        "torch.max_pool2d(x, [3], [2], [1])",
        "torch.avg_pool2d(x, [2])",
        "torch.adaptive_avg_pool2d(x, [1, 1])"};
    char body[256];
    for (size_t i = 0; i < 2 * TSVM_COUNT_OF(calls); i++) {
        int64_t before = on_simulator() ? cudasim_count_runs("") : 0;
        compare_in(halves[i % 2], "12", FORMAT(body, "  return %s", calls[i / 2]),
                   ARGS(NOISE(&seed, 2, 12, 5, 12), NOISE(&seed, 1)), OWN_KERNELS);
        /* The other makes the argument a half type. */
        cr_expect(!on_simulator() || cudasim_count_runs("") - before == 2, "%s", calls[i / 2]);
    }
}

Test(halves, a_copy_keeps_the_bits_of_nan) {
    compare_in(TSVM_FLOAT32, "1",
               "  bits = torch.to(torch.add(torch.mul(x, 50), 32300), 2)\n"
               "  half = torch.view(bits, 5)\n"
               "  return torch.view(torch.cat([half, torch.slice(half, 1, 1), half], 1), 2)",
               ARGS(NOISE(&seed, 3, 17), NOISE(&seed, 1)), OWN_KERNELS);
    compare_in(TSVM_FLOAT32, "1",
               "  half = torch.view(torch.to(torch.add(torch.mul(x, 20), 32700), 2), 15)\n"
               "  return torch.view(torch.cat([half, half], 1), 2)",
               ARGS(NOISE(&seed, 3, 16), NOISE(&seed, 1)), OWN_KERNELS);
}
