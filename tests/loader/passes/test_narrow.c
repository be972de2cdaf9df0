/* Weights that a model casts and scales stay narrow, and give what the steps would. */
#include <stdio.h>

#include "ops/compute/primitives/dense.h"
#include "tests/loader/passes/twins.h"
#include "tests/support/check.h"
#include "tests/support/packed.h"
#include "vm/value/eviction.h"

static const char weights[] =
    "def levels(sizes: List[int], most: int) -> Tensor:\n"
    "  return torch.to(torch.round(torch.mul(__torch__.noise(sizes, 1), most)), 1)\n"
    "def scales(sizes: List[int]) -> Tensor:\n"
    "  return torch.mul(torch.exp(__torch__.noise(sizes, 2)), 0.002)\n"
    "def grouped(sizes: List[int], depth: int, most: int, zero: int, dtype: int) -> Tensor:\n"
    "  each = [sizes[0], torch.floordiv(sizes[1], depth)]\n"
    "  return ops.torchao.dequantize_affine(__torch__.levels(sizes, most), [1, depth],\n"
    "    __torch__.scales(each), __torch__.levels(each, zero), 1, None, None, dtype)\n";

#define NET(text) ((twin_source){.body = (text), .definitions = weights})

/* The bits of each weight in the packed form that the model has, if nothing was widened. */
static int narrow_bits(const tsvm_module *module) {
    const tsvm_method *forward;
    OK(tsvm_module_method(module, "forward", &forward));
    const tsvm_bytecode *code = tsvm_code_of(forward->function);
    for (size_t i = 0; i < code->constants.count; i++) {
        const tsvm_tensor *weight = code->constants.items[i].tensor;
        if (code->constants.items[i].kind != TSVM_TENSOR || !weight->packed ||
            !tsvm_is_narrow(weight))
            continue;
        const tsvm_packed *packed = (const tsvm_packed *)weight->packed->payload;
        return packed->bits ? packed->bits : 8 * (int)tsvm_element_size(packed->dtypes.weight);
    }
    return 0;
}

/* For each count of rows that has kernels of its own, in the place of the input's first size. */
static void expect_narrow(const char *body, twin_input input, int bits, const char *counts) {
    static const char *const options[] = {NULL, "isa=portable"};
    expect_operators(NET(body), input, counts);
    for (size_t i = 0; i < TSVM_COUNT_OF(options); i++) {
        twin_source source = NET(body);
        source.option = options[i];
        twins *both = twins_open(source);
        cr_expect_eq(narrow_bits(both->module[1]), bits, "%s", body);
        for (input.size[0] = 0; input.size[0] < (input.rank == 2 ? 15 : 2); input.size[0]++)
            cr_expect(twins_call(both, input));
        twins_close(both);
    }
}

#define LAYER(weight)                                                                              \
    "return torch.gelu(torch.add(torch.linear(x, " weight                                          \
    ", __torch__.noise([45], 3)), torch.narrow(x, 1, 0, 45)))"
#define ROWS SIZES(2, 576)
#define ONE_LAYER "tsvm::linear=1 aten::to=0 aten::mul=0 torchao::dequantize_affine=0"

Test(narrow, a_scale_for_each_channel_is_taken_before_or_after_the_product) {
    expect_narrow(
        LAYER(
            "torch.mul(torch.to(__torch__.levels([45, 576], 127), 6), __torch__.scales([45, 1]))"),
        ROWS, 8, ONE_LAYER);
    expect_narrow("y = torch.mm(x, torch.to(torch.t(__torch__.levels([45, 576], 127)), 6))\n"
                  "return torch.mul(y, __torch__.scales([45]))",
                  ROWS, 8, ONE_LAYER);
    expect_narrow(
        "w = torch.mul(torch.to(__torch__.levels([576, 45], 127), 6), __torch__.scales([45]))\n"
        "return torch.mul(torch.matmul(x, w), __torch__.noise([45], 4))",
        ROWS, 8, ONE_LAYER);
    expect_narrow(LAYER("torch.to(torch.to(__torch__.noise([45, 576], 1), 15), 6)"), ROWS, 16,
                  ONE_LAYER);
}

Test(narrow, groups_have_four_or_eight_bits_and_may_have_zero_points) {
    expect_narrow(LAYER("__torch__.grouped([45, 576], 32, 7, 0, 6)"), ROWS, 4, ONE_LAYER);
    expect_narrow(LAYER("__torch__.grouped([45, 576], 192, 7, 5, 6)"), ROWS, 4, ONE_LAYER);
    expect_narrow(LAYER("__torch__.grouped([45, 576], 8, 8, 0, 6)"), ROWS, 8, ONE_LAYER);
    expect_narrow(LAYER("__torch__.grouped([45, 576], 576, 127, 90, 6)"), ROWS, 8, ONE_LAYER);
    expect_narrow(
        "q = torch.to(torch.view(__torch__.levels([45, 576], 7), [45, 9, 64]), 6)\n"
        "w = torch.mul(torch.sub(q, torch.to(__torch__.levels([45, 9, 1], 3), 6)), __torch__.scales([45, 9, 1]))\n"
        "return torch.mul(torch.linear(x, torch.view(w, [45, 576])), __torch__.noise([45], 4))",
        ROWS, 4, ONE_LAYER);
    expect_narrow("return torch.linear(x, __torch__.grouped([45, 576], 64, 7, 5, 15))",
                  (twin_input){2, {2, 576}, false, TSVM_BFLOAT16}, 4, ONE_LAYER);
}

Test(narrow, groups_that_the_kernels_lack_are_packed_wide) {
    expect_narrow(LAYER("__torch__.grouped([45, 576], 12, 7, 5, 6)"), ROWS, 32, ONE_LAYER);
    expect_narrow("return torch.mm(x, __torch__.grouped([576, 48], 16, 7, 0, 6))", ROWS, 32,
                  ONE_LAYER);
}

Test(narrow, pytorchs_own_packed_products_are_taken) {
    expect_narrow(
        "return torch._weight_int8pack_mm(x, __torch__.levels([45, 576], 127), __torch__.scales([45]))",
        ROWS, 8, "tsvm::linear=1");
    expect_narrow(
        "bytes = torch.to(__torch__.levels([112, 288], 127), 0)\n"
        "return torch._weight_int4pack_mm_for_cpu(x, bytes, 64, __torch__.scales([9, 112, 2]))",
        ROWS, 4, "tsvm::linear=1");
}

#define FILTERS(sizes, each)                                                                       \
    "w = torch.mul(torch.to(__torch__.levels(" sizes ", 127), 6), __torch__.scales(" each "))\n"

Test(narrow, convolutions_stay_narrow_with_each_algorithm) {
    static const char *const bodies[] = {
        FILTERS("[36, 36, 3, 3]", "[36, 1, 1, 1]") "return torch.conv2d(x, w, None, [1], [1])",
        FILTERS("[36, 12, 3, 3]",
                "[36, 1, 1, 1]") "return torch.conv2d(x, w, None, [2], [1], [1], 3)",
        FILTERS("[36, 10, 2, 2]",
                "[10, 1, 1]") "return torch.conv_transpose2d(x, w, None, [2], [0], [0], 2)",
        FILTERS(
            "[40, 36, 1, 1]",
            "[40, 1, 1, 1]") "y = torch.relu(torch.conv2d(x, w))\n"
                             "return torch.conv2d(y, __torch__.noise([40, 1, 3, 3], 5), None, [1], [1], [1], 40)",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(bodies) - 1; i++)
        expect_narrow(bodies[i], SIZES(1, 36, 14, 13), 8, "tsvm::conv=1 aten::mul=0");
    expect_operators(NET(bodies[3]), SIZES(1, 36, 14, 13), "tsvm::conv_pair=1");
}

#define TOKENS "ids = torch.to(torch.mul(torch.abs(torch.narrow(x, 1, 0, 3)), 22), 4)\n"

Test(narrow, an_embedding_reads_the_packed_table) {
    expect_narrow(TOKENS "return torch.embedding(__torch__.grouped([45, 64], 16, 7, 5, 6), ids)",
                  ROWS, 4, "aten::embedding=1");
    expect_narrow(
        TOKENS FILTERS("[45, 64]", "[45, 1]") "return torch.linear(torch.embedding(w, ids), w)",
        ROWS, 8, "tsvm::linear=1 aten::embedding=1 aten::mul=0");
    twins *both =
        twins_open(NET(TOKENS FILTERS("[30, 64]", "[30, 1]") "return torch.embedding(w, ids)"));
    both->compares_errors = true;
    cr_expect(!twins_call(both, SIZES(9, 3)));
    twins_close(both);
}

Test(narrow, a_weight_that_something_else_reads_is_widened) {
    static const char *const bodies[] = {
        "w = __torch__.grouped([45, 576], 32, 7, 0, 6)\nreturn (torch.linear(x, w), torch.add(w, torch.sum(x)))",
        "w = __torch__.grouped([45, 576], 32, 7, 0, 6)\nreturn torch.linear(x, torch.tanh(w))",
        "w = __torch__.grouped([45, 576], 32, 7, 0, 6)\nreturn (torch.linear(x, w), w)",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(bodies); i++)
        expect_narrow(bodies[i], ROWS, 0, i < 2 ? "tsvm::linear=1" : "aten::linear=1");
}

/* Levels that were evicted are rebuilt for the steps, and for a saved copy. The first two are large
 * enough to be given back in slabs. */
Test(narrow, levels_come_back_from_their_packed_form) {
    static const char *const setups[][2] = {
        {"self.q = __torch__.levels([4100, 1024], 127)\nself.s = __torch__.scales([4100, 1])\n",
         "1024"},
        {"self.q = __torch__.levels([4100, 1024], 7)\nself.s = __torch__.scales([4100, 32])\n",
         "32"},
        {"self.q = __torch__.levels([45, 1024], 127)\nself.s = __torch__.scales([45, 32])\n", "32"},
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(setups); i++) {
        char body[200];
        snprintf(
            body, sizeof body,
            "return torch.linear(x, ops.torchao.dequantize_affine(self.q, [1, %s], self.s, None, 1))",
            setups[i][1]);
        twins *both = twins_open(
            (twin_source){"q : Tensor\ns : Tensor\n", setups[i][0], body, .definitions = weights});
        cr_expect(twins_call(both, SIZES(1, 1024)));
        const tsvm_tensor *levels[2];
        for (int side = 0; side < 2; side++) {
            tsvm_value *slot;
            const tsvm_type *type;
            OK(tsvm_find_attribute(both->module[side]->program.root, "q", &slot, &type));
            levels[side] = slot->tensor;
        }
        tsvm_storage_pin(levels[1]->storage);
        cr_expect_arr_eq(tsvm_data(levels[0]), tsvm_data(levels[1]), levels[0]->storage->bytes);
        tsvm_storage_unpin(levels[1]->storage);
        twins_close(both);
    }
}
