/* The tuned kernels and the vendors' paths agree with the CPU on seeded random shapes. Each test
 * also shows that its cases reached the kernels that it is about. */
#include "tests/cuda/compare.h"

static const char *const endings[] = {"y", "torch.relu(y)", "torch.relu(torch.add(y, r))",
                                      "torch.hardtanh(y, 0., 6.)", "torch.gelu(torch.add(y, r))"};

static int64_t compare_linear(const char *const *options) {
    static const int extents[] = {1, 3, 20, 64, 67, 128, 250}, depths[] = {1, 7, 24, 40, 300, 520};
    int m = PICK(extents), n = PICK(extents), k = m * n > 8000 ? 24 : PICK(depths);
    char sizes[64], body[256];
    return compare(FORMAT(sizes, "%d, %d", n, k),
                   FORMAT(body, "  y = torch.linear(x, w, b)\n  return %s", PICK(endings)),
                   ARGS(NOISE(&seed, m, k), NOISE(&seed, m, n)), options);
}

/* Of views that are transposed, or are cut so that they are not aligned. */
static int64_t compare_batched(const char *const *options) {
    static const char *const views[] = {"%s", "torch.transpose(%s, -1, -2)",
                                        "torch.slice(%s, -1, 1)"};
    static const int dtypes[] = {TSVM_FLOAT32, TSVM_FLOAT32,  TSVM_FLOAT64,
                                 TSVM_FLOAT16, TSVM_BFLOAT16, TSVM_INT64};
    int sizes[3] = {BETWEEN(1, 70), 4 * BETWEEN(1, 10), BETWEEN(1, 70)}, dtype = PICK(dtypes);
    char operands[2][64], body[512];
    tsvm_value *args[3] = {0};
    for (int i = 0; i < 2; i++) {
        int view = BETWEEN(0, 2), rows = sizes[i], columns = sizes[i + 1];
        snprintf(operands[i], sizeof operands[i], views[view],
                 i ? "torch.to(r, d)" : "torch.to(x, d)");
        args[i] = NOISE(&seed, BETWEEN(1, 2), i ? 2 : BETWEEN(1, 2), view == 1 ? columns : rows,
                        view == 1 ? rows : columns + view / 2);
    }
    return compare(
        "1",
        FORMAT(body, "  d = %d\n  return torch.matmul(%s, %s)", dtype, operands[0], operands[1]),
        args, options);
}

static int64_t compare_convolution(const char *const *options) {
    static const struct {
        int groups, channels, filters, side;
    } kinds[] = {{1, 3, 12, 9}, {1, 8, 70, 6}, {1, 32, 16, 4}, {1, 8, 128, 12},
                 {2, 4, 20, 5}, {3, 4, 4, 7},  {10, 1, 1, 7},  {1, 5, 3, 6}};
    static const char *const inputs[] = {
        "x", "torch.contiguous(x, memory_format=2)",
        "torch.relu(torch.batch_norm(torch.contiguous(x, memory_format=2), None, None, torch.slice(self.ones, 0, 0, c), torch.mul(torch.slice(self.ones, 0, 0, c), 0.25), False, 0., 0., False))"};
    __auto_type kind = &PICK(kinds);
    int channels = kind->groups * kind->channels, filters = kind->groups * kind->filters;
    int height = BETWEEN(1, 3), width = BETWEEN(1, 3), stride = kind->side > 10 ? 1 : BETWEEN(1, 2);
    int padding = BETWEEN(0, 1), dilation = kind->side > 4 ? BETWEEN(1, 2) : 1,
        batch = BETWEEN(1, 2);
    int64_t out[2];
    for (int axis = 0; axis < 2; axis++)
        out[axis] =
            (kind->side + 2 * padding - dilation * ((axis ? width : height) - 1) - 1) / stride + 1;
    char sizes[64], body[512];
    FORMAT(sizes, "%d, %d, %d, %d", filters, kind->channels, height, width);
    if (BETWEEN(0, 3) == 0)
        FORMAT(
            body,
            "  d = %d\n  return torch.conv2d(torch.to(%s, d), torch.to(w, d), torch.to(b, d), [%d], [%d], [%d], %d)",
            BETWEEN(0, 1) ? TSVM_FLOAT16 : TSVM_BFLOAT16, inputs[BETWEEN(0, 1)], stride, padding,
            dilation, kind->groups);
    else
        FORMAT(body, "  c = %d\n  y = torch.conv2d(%s, w, b, [%d], [%d], [%d], %d)\n  return %s",
               channels, PICK(inputs), stride, padding, dilation, kind->groups, PICK(endings));
    return compare(sizes, body,
                   ARGS(NOISE(&seed, batch, channels, kind->side, kind->side),
                        NOISE(&seed, batch, filters, out[0], out[1])),
                   options);
}

Test(tuned, products) {
    for (int round = 0; round < 80; round++)
        cr_expect_eq(compare_linear(OWN_KERNELS) + compare_batched(OWN_KERNELS), 0);
    /* One tile, whose depth several blocks share; the second finds the tickets as the first left
     * them. */
    compare("50, 1000", "  return (torch.linear(x, w, b), torch.linear(r, w, b))",
            ARGS(NOISE(&seed, 20, 1000), NOISE(&seed, 30, 1000)), OWN_KERNELS);
    /* Large enough for the large tile on any GPU that is not simulated. */
    int side = on_simulator() ? 256 : 2048;
    compare("1", "  return (torch.matmul(x, r), torch.matmul(torch.t(r), torch.t(x)))",
            ARGS(NOISE(&seed, side - 4, 16), NOISE(&seed, 16, side - 4)), OWN_KERNELS);
    expect_runs(OPTIONS("tiled_gemm_f32", "tiled_gemm_f64", "tiled_gemm_i64", "mma_gemm_f16",
                        "mma_gemm_bf16", "large_tiled_gemm", "dot_gemm_f32"));
}

Test(tuned, convolutions) {
    for (int round = 0; round < 200; round++)
        cr_expect_eq(compare_convolution(OWN_KERNELS), 0);
    int batch = on_simulator() ? 2 : 300;
    compare(
        "124, 8, 3, 3",
        "  return torch.relu(torch.conv2d(torch.contiguous(x, memory_format=2), w, b, [1], [1]))",
        ARGS(NOISE(&seed, batch, 8, 11, 11), NOISE(&seed, 1)), OWN_KERNELS);
    expect_runs(OPTIONS("tiled_conv_f32", "mma_conv_f16", "mma_conv_bf16", "large_tiled_conv",
                        "depthwise_conv", "narrow_conv", "direct_conv"));
}

Test(tuned, through_the_vendors_libraries) {
    int64_t calls = 0;
    for (int round = 0; round < 80; round++) {
        const char *const *options = OPTIONS(last_gpu(), "cuda.pool=off");
        calls += compare_linear(options) + compare_batched(options) + compare_convolution(options);
    }
    cr_expect(!on_simulator() || calls > 0);
    expect_runs(OPTIONS("late_epilogue"));
}

Test(tuned, rows) {
    static const int lengths[] = {8, 31, 64, 513, 1030, 4096, 4100};
    for (size_t i = 0; i < TSVM_COUNT_OF(lengths); i++)
        compare(
            "1",
            "  n = [torch.size(x, 1)]\n"
            "  hidden = torch.masked_fill(x, torch.gt(x, 1), float(\"-inf\"))\n"
            "  level = torch.layer_norm(torch.full_like(x, 1000.1), n, None, None, 1e-12)\n"
            "  return (torch.softmax(hidden, 1), torch.log_softmax(x, 1), torch.rms_norm(x, n, r),\n"
            "          torch.layer_norm(torch.add(x, 50), n, r, r), torch.lt(torch.abs(level), 1e-3))",
            ARGS(NOISE(&seed, 3, lengths[i]), NOISE(&seed, lengths[i])), OWN_KERNELS);
    expect_runs(OPTIONS("held_softmax", "held_layer_norm", "softmax_rows", "norm_rows"));
}

Test(tuned, attention) {
    static const char *const masks[] = {
        "None", "None, 0., True", "torch.matmul(x, torch.transpose(r, 2, 3))",
        /* Some queries see no key at all. */
        "torch.gt(torch.matmul(torch.relu(torch.slice(x, 3, 0, 1)), torch.transpose(torch.slice(r, 3, 0, 1), 2, 3)), 0)"};
    static const int lengths[] = {1, 9, 64, 70, 140}, depths[] = {3, 16, 72};
    for (int round = 0; round < 30; round++) {
        char body[512];
        int depth = PICK(depths);
        FORMAT(body, "  return torch.scaled_dot_product_attention(x, r, torch.flip(r, [3]), %s)",
               PICK(masks));
        compare("1", body,
                ARGS(NOISE(&seed, 1, 2, PICK(lengths), depth),
                     NOISE(&seed, 1, 2, PICK(lengths), depth)),
                OWN_KERNELS);
    }
    expect_runs(OPTIONS("tiled_attention", "row_attention_f32"));
}

/* Each step reads two of the inputs or of the steps before it. */
Test(tuned, chains) {
    static const char *const steps[] = {
        "torch.add(v%d, v%d, alpha=0.5)", "torch.mul(v%d, torch.sigmoid(v%d))",
        "torch.maximum(v%d, torch.tanh(v%d))", "torch.sub(torch.relu(v%d), torch.mul(v%d, 0.25))",
        "torch.add(v%d, torch.cos(v%d))"};
    for (int round = 0; round < 60; round++) {
        tsvm_text body = {0};
        tsvm_text_printf(&body, "  v0 = torch.slice(x, 2, %d)\n  v1 = torch.transpose(r, 0, %d)\n",
                         round % 2, round / 2 % 2);
        int last = BETWEEN(2, 7);
        for (int i = 2; i <= last; i++) {
            char step[128];
            int first = i - 1, second = BETWEEN(0, i - 1);
            tsvm_text_printf(&body, "  v%d = %s\n", i, FORMAT(step, PICK(steps), first, second));
        }
        tsvm_text_printf(&body, "  return v%d", last);
        int length = BETWEEN(1, 21);
        compare("1", tsvm_text_string(&body),
                ARGS(NOISE(&seed, 3, 3, length + round % 2),
                     NOISE(&seed, 3, 1, BETWEEN(0, 3) ? length : 1)),
                OWN_KERNELS);
        tsvm_text_free(&body);
    }
    expect_runs(OPTIONS("vec4_chain_f32", "chain"));
}
