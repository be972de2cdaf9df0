/* Quantised graphs become integer products and maps of levels. Every scale is a power of two, so
 * the unfused float32 steps are exact, and the levels must be the same. */
#include <stdio.h>

#include "tests/loader/passes/twins.h"
#include "tests/support/check.h"
#include "vm/runtime/module.h"
#include "vm/value/eviction.h"

/* It takes the dtype and the bounds of the activations. Zero points count from the lower bound. */
static const char layers[] =
    "def q(x: Tensor, scale: float, zero: int) -> Tensor:\n"
    "  return ops.quantized_decomposed.quantize_per_tensor(x, scale, torch.add(zero, %2$d), %2$d, %3$d, %1$d)\n"
    "def dq(x: Tensor, scale: float, zero: int) -> Tensor:\n"
    "  return ops.quantized_decomposed.dequantize_per_tensor(x, scale, torch.add(zero, %2$d), %2$d, %3$d, %1$d)\n"
    "def fake(x: Tensor, scale: float, zero: int) -> Tensor:\n"
    "  return __torch__.dq(__torch__.q(x, scale, zero), scale, zero)\n"
    "def levels(sizes: List[int]) -> Tensor:\n"
    "  return torch.to(torch.mul(__torch__.noise(sizes, 1), 127), 1)\n"
    "def weight(sizes: List[int], axis: int) -> Tensor:\n"
    "  steps = torch.arange(sizes[axis])\n"
    "  scales = torch.div(torch.add(torch.remainder(steps, 2), 1), 512)\n"
    "  zeros = torch.sub(torch.remainder(steps, 3), 1)\n"
    "  return ops.quantized_decomposed.dequantize_per_channel(__torch__.levels(sizes), scales, zeros, axis, -128, 127, 1)\n"
    "def bias(size: int) -> Tensor:\n"
    "  return torch.div(torch.round(torch.mul(__torch__.noise([size], 2), 64)), 64)\n"
    "def conv(x: Tensor, sizes: List[int], groups: int) -> Tensor:\n"
    "  padding = [torch.floordiv(sizes[2], 2)]\n"
    "  return torch.conv2d(x, __torch__.weight(sizes, 0), __torch__.bias(sizes[0]), [1], padding, [1], groups)\n"
    "def linear(x: Tensor, sizes: List[int]) -> Tensor:\n"
    "  return torch.linear(x, __torch__.weight(sizes, 0), __torch__.bias(sizes[0]))\n";

/* The body starts with `a`, which is x on levels. It also gets a channels-last input, and ones that
 * must fail. */
static void expect_on_levels(const char *body, twin_input input, const char *counts) {
    for (int is_signed = 0; is_signed < 2; is_signed++) {
        tsvm_text text = {0};
        char expanded[sizeof layers + 64];
        snprintf(expanded, sizeof expanded, layers, is_signed ? TSVM_INT8 : TSVM_UINT8,
                 is_signed ? -128 : 0, is_signed ? 127 : 255);
        tsvm_text_printf(&text, "a = __torch__.fake(x, 0.015625, 121)\n%s", body);
        twin_source source = {.body = tsvm_text_string(&text), .definitions = expanded};
        expect_operators(source, input, counts);
        twins *both = twins_open(source);
        twin_input other = input;
        other.channels_last = input.rank == 4;
        cr_expect(twins_call(both, other));
        other.size[1]++;
        twins_call(both, other);
        other.size[1]--, other.size[0] = 0;
        twins_call(both, other);
        twins_close(both);
        tsvm_text_free(&text);
    }
}

#define Q(x) "__torch__.q(" x ", 0.03125, 77)"
#define FAKE(x) "__torch__.fake(" x ", 0.03125, 77)"
#define DEQUANTISED(count) " quantized_decomposed::dequantize_per_tensor=" #count
#define ALL_BYTES " quantized_decomposed::quantize_per_tensor=1" DEQUANTISED(0)
#define IMAGE SIZES(2, 12, 9, 7)

Test(integer_fusion, every_convolution_takes_a_clamp_and_keeps_its_strides) {
    static const char *const bodies[] = {
        "return " Q("torch.relu(__torch__.conv(a, [20, 12, 1, 1], 1))"),
        "return " Q("torch.hardtanh_(__torch__.conv(a, [12, 1, 3, 3], 12), -0.3, 1.)"),
        "return " Q("torch.hardtanh(" FAKE("__torch__.conv(a, [6, 4, 3, 3], 3)") ", 0., 0.7)"),
        "return " Q("torch.conv_transpose2d(a, __torch__.weight([12, 5, 3, 2], 1), None, [2])"),
        "return " Q("torch.conv1d(torch.flatten(a, 2), __torch__.weight([5, 12, 4], 0))"),
        "return " Q("torch.conv2d(torch.select(a, 0, 0), __torch__.weight([5, 12, 2, 2], 0))"),
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(bodies); i++)
        expect_on_levels(bodies[i], IMAGE, "tsvm::integer_conv=1" ALL_BYTES);
}

Test(integer_fusion, a_convolution_that_is_made_channels_last_needs_no_flag) {
    expect_on_levels(
        "return torch.contiguous(" Q("__torch__.conv(a, [20, 12, 3, 3], 1)") ", memory_format=2)",
        IMAGE, "tsvm::integer_product=1 aten::contiguous=0 tsvm::is_row_major=0" ALL_BYTES);
}

Test(integer_fusion, every_spelling_of_a_linear_layer) {
    static const char *const bodies[] = {
        "return " Q("__torch__.linear(a, [21, 24])"),
        "return " Q("torch.matmul(a, __torch__.weight([24, 21], 1))"),
        "return " Q("torch.mm(torch.view(a, [-1, 24]), torch.t(__torch__.weight([21, 24], 0)))"),
        "w = torch.permute(__torch__.weight([21, 24], 0), [1, 0])\n"
        "return " Q("torch.addmm(__torch__.bias(21), torch.reshape(a, [-1, 24]), w)"),
        "w = ops.quantized_decomposed.dequantize_per_tensor(__torch__.levels([21, 24]), 0.00390625, 3, -128, 127, 1)\n"
        "b = ops.quantized_decomposed.dequantize_per_tensor(torch.arange(21, dtype=3), 0.0625, 0, -1000, 1000, 3)\n"
        "return " Q("torch.linear(a, w, b)"),
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(bodies); i++)
        expect_on_levels(bodies[i], SIZES(3, 5, 24), "tsvm::integer_product=1" ALL_BYTES);
}

Test(integer_fusion, scales_along_the_depth_stay_in_float32) {
    expect_on_levels("return " Q("torch.linear(a, __torch__.weight([24, 24], 1))"), SIZES(3, 24),
                     "tsvm::integer_product=0");
}

Test(integer_fusion, a_residual_rounds_twice_and_may_broadcast) {
    static const char *const sums[] = {
        "torch.add(y, a)",
        "torch.add(a, y)",
        "torch.add_(y, a)",
        "torch.add(y, torch.slice(a, 2, 0, 1))",
        "torch.add(torch.slice(a, 3, 1, 2), y)",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(sums); i++) {
        char body[400];
        snprintf(
            body, sizeof body,
            "y = " FAKE(
                "__torch__.conv(a, [12, 12, 3, 3], 1)") "\n"
                                                        "return __torch__.q(torch.relu(%s), 0.0625, 9)",
            sums[i]);
        expect_on_levels(body, IMAGE, "tsvm::integer_conv=1 tsvm::map_levels=0" ALL_BYTES);
    }
}

Test(integer_fusion, a_float_result_takes_a_residual_and_an_activation) {
    static const char *const bodies[] = {
        "return torch.silu(torch.add(__torch__.conv(a, [12, 12, 3, 3], 1), x))",
        "return torch.gelu(torch.add(torch.slice(x, 3, 0, 1), __torch__.linear(a, [7, 7])))",
        "return torch.relu_(torch.add(__torch__.linear(a, [7, 7]), torch.to(x, 7)))",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(bodies); i++)
        expect_on_levels(bodies[i], IMAGE, "aten::add=0 tsvm::chain=0" ALL_BYTES);
}

Test(integer_fusion, the_inputs_levels_may_be_chosen_at_each_call) {
    expect_on_levels(
        "scale = torch.div(float(torch.size(x, 0)), 128)\n"
        "return __torch__.linear(__torch__.fake(x, torch.add(scale, 0.015625), torch.size(x, 1)), [9, 24])",
        SIZES(2, 24), "tsvm::integer_product=1" DEQUANTISED(0));
}

Test(integer_fusion, a_network_stays_in_channels_last_bytes) {
    expect_on_levels(
        "b = " FAKE(
            "torch.relu(__torch__.conv(a, [8, 12, 3, 3], 1))") "\n"
                                                               "b = " FAKE(
                                                                   "torch.max_pool2d(b, [3], [1], [1])") "\n"
                                                                                                         "c = __torch__.fake(torch.mul(b, torch.sigmoid(b)), 0.015625, 20)\n"
                                                                                                         "d = " FAKE(
                                                                                                             "torch.mul(b, c)") "\n"
                                                                                                                                "e = " FAKE("torch.cat([d, c, " FAKE(
                                                                                                                                    "torch.add(d, c)") "], 1)") "\n"
                                                                                                                                                                "return " Q(
                                                                                                                                                                    "__torch__.conv(e, [5, 24, 1, 1], 1)"),
        IMAGE, "tsvm::integer_conv=2 tsvm::map_levels=4 tsvm::restore=1" ALL_BYTES);
}

Test(integer_fusion, writes_to_levels_and_values_are_seen) {
    expect_on_levels("levels = " Q("x") "\n"
                                        "b = __torch__.dq(levels, 0.03125, 77)\n"
                                        "_0 = torch.zero_(levels)\n"
                                        "return " Q("__torch__.conv(b, [4, 12, 1, 1], 1)"),
                     IMAGE, "tsvm::integer_conv=0");
    expect_on_levels(
        "_0 = torch.relu_(torch.select(a, 1, 0))\n"
        "return (" Q("__torch__.conv(a, [4, 12, 1, 1], 1)") ", " Q("torch.tanh(a)") ")",
        IMAGE, "tsvm::integer_conv=0 tsvm::map_levels=0");
    expect_on_levels(
        "levels = " Q(
            "x") "\n"
                 "copy = " Q(
                     "__torch__.dq(levels, 0.03125, 77)") "\n"
                                                          "return (torch.zero_(copy), levels)",
        IMAGE, "tsvm::map_levels=1");
}

Test(integer_fusion, a_dynamic_layer_takes_a_residual_and_an_activation) {
    expect_on_levels(
        "w = torch._make_per_tensor_quantized_tensor(__torch__.levels([24, 24]), 0.013, 0)\n"
        "packed = ops.quantized.linear_prepack(w, __torch__.bias(24))\n"
        "return torch.gelu(torch.add(ops.quantized.linear_dynamic(x, packed, True), x))",
        SIZES(5, 24), "tsvm::integer_product=1 aten::add=0 aten::gelu=0 tsvm::chain=0");
}

/* Its patch would hold a million pixels. */
Test(integer_fusion, a_depthwise_layer_may_have_any_dilation) {
    expect_on_levels("w = __torch__.weight([12, 1, 3, 3], 0)\n"
                     "return " Q("torch.conv2d(a, w, None, [1], [500], [500], 12)"),
                     SIZES(1, 12, 3, 2), "tsvm::integer_conv=1" ALL_BYTES);
}

static const tsvm_tensor *levels_in(const tsvm_module *module) {
    tsvm_value *slot;
    const tsvm_type *type;
    OK(tsvm_find_attribute(module->program.root, "q", &slot, &type));
    return slot->tensor;
}

/* Memory that has been let go is poisoned. */
__attribute__((no_sanitize("address"))) static bool differ(const volatile char *a, const char *b,
                                                           size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        if (a[i] != b[i])
            return true;
    return false;
}

Test(integer_fusion, weights_are_let_go_and_come_back_from_their_panels) {
    static const struct {
        const char *levels, *result;
        bool is_let_go;
    } cases[] = {
        {"__torch__.levels([2001, 27])", "torch.linear(a, w)", true},
        {"__torch__.levels([27, 2001])", "torch.matmul(a, w)", true},
        {"__torch__.levels([402, 9, 3, 5])", "torch.conv2d(a, w, None, [1], [0], [1], 3)", true},
        {"torch.contiguous(__torch__.levels([131, 27, 3, 5]), memory_format=2)",
         "torch.conv2d(a, w)", true},
        {"__torch__.levels([27, 131, 3, 5])",
         "torch.conv_transpose2d(a, w, None, [1], [0], [0], 3)", true},
        {"__torch__.levels([2001, 27])", "(torch.linear(a, w), torch.mul(w, torch.sum(x)))", false},
    };
    char definitions[sizeof layers + 64], setup[100], body[300];
    snprintf(definitions, sizeof definitions, layers, TSVM_UINT8, 0, 255);
    for (size_t i = 0; i < TSVM_COUNT_OF(cases); i++) {
        snprintf(setup, sizeof setup, "self.q = %s", cases[i].levels);
        snprintf(
            body, sizeof body,
            "a = __torch__.fake(x, 0.015625, 121)\n"
            "w = ops.quantized_decomposed.dequantize_per_tensor(self.q, 0.25, 0, -128, 127, 1)\n"
            "return %s",
            cases[i].result);
        twins *both =
            twins_open((twin_source){"q : Tensor", setup, body, .definitions = definitions});
        cr_expect(twins_call(both, SIZES(1, 27, 3, 27)));
        const tsvm_tensor *kept = levels_in(both->module[0]), *packed = levels_in(both->module[1]);
        size_t bytes = kept->storage->bytes;
        cr_expect_eq(differ(tsvm_data(packed), tsvm_data(kept), bytes), cases[i].is_let_go, "%s",
                     body);
        tsvm_storage_pin(packed->storage);
        cr_expect_arr_eq(tsvm_data(kept), tsvm_data(packed), bytes);
        tsvm_storage_unpin(packed->storage);
        twins_close(both);
    }
}
