/* Work with too few results to fill a GPU is shared among its multiprocessors, and still agrees
 * with the CPU. */
#include <stdlib.h>

#include "tests/cuda/compare.h"

static void be_large(void) {
    setenv("CUDASIM_MULTIPROCESSORS", "132", 1);
}

TestSuite(spread, .init = be_large);

static const tsvm_dtype floating[] = {TSVM_FLOAT32, TSVM_FLOAT64, TSVM_FLOAT16, TSVM_BFLOAT16};

/* With no weights and one argument. */
static void compare_on(tsvm_dtype dtype, const char *body, tsvm_value *x) {
    compare_in(dtype, "1", body, ARGS(x, NOISE(&seed, 1)), OWN_KERNELS);
}

Test(spread, pools) {
    static const char *const formats[] = {"x", "torch.contiguous(x, memory_format=2)"};
    char body[768];
    for (int i = 0; i < 8; i++)
        compare_on(
            floating[i / 2],
            FORMAT(
                body,
                "  x = %s\n  n = torch.masked_fill(x, torch.gt(x, 1), float(\"nan\"))\n"
                "  return (torch.adaptive_avg_pool2d(x, [1, 1]), torch.max_pool2d(x, [9, 40]),\n"
                "    torch.avg_pool2d(x, [11, 42], [11, 42], [1, 1]), torch.adaptive_avg_pool2d(x, [2, 3]),\n"
                "    torch.adaptive_max_pool2d(x, [1, 1]), torch.adaptive_max_pool2d(n, [4, 2]),\n"
                "    torch.max_pool2d(n, [9, 40]), torch.adaptive_avg_pool2d(torch.slice(x, 3, 3), [1, 1]))",
                formats[i % 2]),
            NOISE(&seed, 2, 34, 9, 40));
    expect_runs(
        OPTIONS("tally_floats_f32", "tally_floats_f16", "merge_pieces", "pool_f32", "pool_bf16"));
}

Test(spread, long_rows) {
    for (int i = 0; i < 4; i++) {
        compare_on(
            floating[i],
            "  hidden = torch.masked_fill(x, torch.lt(torch.arange(33001), 9000), float(\"-inf\"))\n"
            "  return (torch.softmax(hidden, 1), torch.log_softmax(x, 1), torch.rms_norm(x, [33001]),\n"
            "    torch._safe_softmax(torch.full_like(x, float(\"-inf\")), 1),\n"
            "    torch.log_softmax(torch.view(torch.slice(x, 1, 1), [-1, 3]), 0))",
            NOISE(&seed, 1, 33001));
        compare_in(
            floating[i], "6",
            "  y = torch.add(torch.add(x, 50), torch.view(b, [6, 1, 1]))\n"
            "  level = torch.group_norm(torch.full_like(x, 1000.1), 2, None, None, 1e-12)\n"
            "  return (torch.group_norm(y, 2, w, b), torch.lt(torch.abs(level), 1e-3),\n"
            "    torch.native_group_norm(torch.contiguous(y, memory_format=2), w, b, 1, 6, 11025, 2, 1e-5))",
            ARGS(NOISE(&seed, 1, 6, 105, 105), NOISE(&seed, 1)), OWN_KERNELS);
    }
}

Test(spread, attention_with_few_queries) {
    static const char *const masks[] = {
        "None", "None, 0., True", "torch.gt(torch.transpose(torch.slice(r, 3, 0, 1), 2, 3), 1)"};
    static const int queries[] = {1, 1, 3, 40, 70}, keys[] = {5, 200, 333}, depths[] = {6, 64, 132};
    char body[512];
    for (int round = 0; round < 40; round++) {
        int depth = PICK(depths);
        compare_in(
            PICK(floating), "1",
            FORMAT(body,
                   "  return torch.scaled_dot_product_attention(x, r, torch.flip(r, [3]), %s)",
                   PICK(masks)),
            ARGS(NOISE(&seed, 1, 2, PICK(queries), depth), NOISE(&seed, 1, 1, PICK(keys), depth)),
            OWN_KERNELS);
    }
    expect_runs(
        OPTIONS("row_attention_f32", "row_attention_f64", "tiled_attention_f32", "mma_attention"));
}

Test(spread, narrow_products) {
    static const int sizes[][3] = {
        {1, 9001, 1}, {3, 4096, 2}, {3000, 3, 3}, {2, 40, 500}, {9, 1152, 130}};
    for (size_t i = 0; i < 4 * TSVM_COUNT_OF(sizes); i++) {
        const int *size = sizes[i / 4];
        /* The second finds the tickets as the first left them. */
        compare_in(floating[i % 4], "1", "  return (torch.linear(x, r), torch.linear(r, x))",
                   ARGS(NOISE(&seed, size[0], size[1]), NOISE(&seed, size[2], size[1])),
                   OWN_KERNELS);
    }
}

Test(spread, scans) {
    static const int sizes[][3] = {{1, 5000, 1}, {2, 2100, 3}, {1, 300, 9}, {3, 45, 1}, {2, 7, 2}};
    for (size_t i = 0; i < TSVM_COUNT_OF(sizes); i++)
        compare_on(
            TSVM_FLOAT32,
            "  walk = torch.cumsum(x, 1)\n"
            "  holed = torch.masked_fill(walk, torch.gt(torch.abs(walk), 30), float(\"nan\"))\n"
            "  return (walk, torch.cumsum(torch.to(x, 4), 1), torch.cummax(walk, 1),\n"
            "    torch.cummin(torch.to(walk, 4), 1), torch.cummin(holed, 1), torch.logcumsumexp(x, 1),\n"
            "    torch.cumprod(torch.add(torch.mul(x, 0.01), 1), 1))",
            NOISE(&seed, sizes[i][0], sizes[i][1], sizes[i][2]));
}

/* Each scale takes the sums or the squares out of float32's range on their way. The CPU works in
 * float64. */
Test(spread, reductions_lose_no_range) {
    static const char *const scales[] = {"1.", "1e-25", "1e25", "1.5e38"};
    char body[512];
    for (size_t i = 0; i < TSVM_COUNT_OF(scales); i++)
        compare_on(
            TSVM_FLOAT32,
            FORMAT(
                body,
                "  s = %s\n  y = torch.mul(x, s)\n"
                "  if ops.prim.is_cuda(y):\n    z = y\n  else:\n    z = torch.to(y, 7)\n"
                "  sums = torch.cat([torch.mean(z, [1]), torch.std(z, [1]), torch.std(z, [0])])\n"
                "  return (torch.to(torch.div(sums, s), 6), torch.max(y, 1), torch.argmin(y),\n"
                "    torch.argmax(y, 0))",
                scales[i]),
            NOISE(&seed, 40, 203));
}

Test(spread, boxes_of_several_bands) {
    static const int counts[] = {1, 33, 1024, 2100};
    for (size_t i = 0; i < TSVM_COUNT_OF(counts); i++)
        compare_in(
            floating[i % 2], "1",
            "  corner = torch.add(torch.mul(torch.slice(x, 1, 0, 2), 5), torch.slice(x, 1, 2, 4))\n"
            "  boxes = torch.cat([corner, torch.add(torch.add(corner, torch.slice(x, 1, 4, 6)), 5)], 1)\n"
            "  return ops.torchvision.nms(boxes, r, 0.45)",
            ARGS(NOISE(&seed, counts[i], 6), NOISE(&seed, counts[i])), OWN_KERNELS);
    expect_runs(OPTIONS("nms_sweep"));
}

Test(spread, transposed_convolutions_take_the_tiles) {
    static const char *const inputs[] = {"x", "torch.contiguous(x, memory_format=2)"};
    char sizes[64], body[512];
    for (int round = 0; round < 40; round++) {
        int stride = BETWEEN(1, 3), channels = BETWEEN(0, 1) ? 8 : 11, padding = BETWEEN(0, 1);
        int height = BETWEEN(stride, 4), width = BETWEEN(stride, 4), extra = BETWEEN(0, stride - 1);
        FORMAT(
            body,
            "  y = torch.conv_transpose2d(%s, w, b, [%d], [%d], [%d])\n  return torch.relu(torch.add(y, r))",
            PICK(inputs), stride, padding, extra);
        compare_in(round % 2 ? TSVM_FLOAT32 : TSVM_FLOAT16,
                   FORMAT(sizes, "%d, %d, %d, %d", channels, channels, height, width), body,
                   ARGS(NOISE(&seed, 2, channels, 4, 5),
                        NOISE(&seed, 2, channels, 3 * stride - 2 * padding + height + extra,
                              4 * stride - 2 * padding + width + extra)),
                   OWN_KERNELS);
    }
    cr_expect(!on_simulator() || cudasim_count_runs("direct_conv") == 0);
}
