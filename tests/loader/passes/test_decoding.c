/* What a decoder's step needs: no copy of its cache or of its heads, and few small operators. */
#include "tests/loader/passes/twins.h"

#define BODY(text) ((twin_source){.body = (text)})

static const tsvm_dtype dtypes[] = {TSVM_FLOAT32, TSVM_FLOAT16, TSVM_BFLOAT16};

/* With the input in each dtype that has a fast path, and then with some that run the steps. */
static void expect_for_all(twin_source source, twin_input input, const char *counts) {
    static const twin_input others[] = {
        {4, {2, 6, 3, 8}, true},
        {4, {1, 6, 1, 8}},
        {4, {2, 6, 0, 8}},
        {3, {6, 3, 8}},
        {4, {1, 12, 2, 8}},
        {4, {1, 4, 2, 8}},
        {4, {2, 6, 3, 7}},
        {1, {8}},
        {4, {2, 6, 3, 8}, false, TSVM_FLOAT64},
        {4, {2, 6, 3, 8}, false, TSVM_INT64},
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(dtypes); i++) {
        input.dtype = dtypes[i];
        expect_operators(source, input, counts);
    }
    twins *both = twins_open(source);
    for (size_t i = 0; i < TSVM_COUNT_OF(others); i++)
        twins_call(both, others[i]);
    twins_close(both);
}

#define HEADS SIZES(2, 6, 3, 8)
#define WEIGHT "w = torch.type_as(__torch__.noise([8], 1), x)\n"
#define NORMALISED(x)                                                                              \
    "n = torch.mul(" x ", torch.rsqrt(torch.add(torch.mean(torch.pow(" x                           \
    ", 2), [-1], True), 0.01)))\n"
#define ONE_NORM "tsvm::rms_norm=1 aten::mean=0 aten::mul=0 aten::to=0 tsvm::chain=0"

Test(decoding, an_rms_norm_is_fused_in_each_spelling) {
    expect_for_all(BODY(WEIGHT "y = torch.to(x, 6)\n" NORMALISED(
                       "y") "return torch.mul(w, torch.to(n, ops.prim.dtype(x)))"),
                   HEADS, ONE_NORM);
    expect_for_all(BODY("y = torch.to(x, 6)\n" NORMALISED(
                       "y") "return torch.type_as(torch.mul(n, __torch__.noise([8], 1)), x)"),
                   HEADS, ONE_NORM);
    expect_for_all(BODY("mean = torch.mean(torch.mul(x, x), [3], True)\n"
                        "return torch.div(x, torch.sqrt(torch.add(mean, 0.5)))"),
                   HEADS, ONE_NORM);
}

Test(decoding, an_rms_norm_promotes_and_broadcasts_as_its_steps_do) {
    expect_for_all(BODY("y = torch.to(x, 6)\n" NORMALISED("y") "return torch.mul(n, x)"), HEADS,
                   "tsvm::rms_norm=1");
    expect_for_all(BODY("y = torch.to(x, 6)\n" NORMALISED("y") "return (y, n)"), HEADS,
                   "tsvm::rms_norm=1");
    expect_operators(
        BODY(NORMALISED("x") "return torch.mul(n, torch.to(__torch__.noise([8], 1), 7))"), HEADS,
        "tsvm::rms_norm=1");
    expect_operators(BODY("m = torch.mean(torch.pow(x, 2), [-1], True)\ntorch.add_(x, 1)\n"
                          "return torch.mul(x, torch.rsqrt(torch.add(m, 0.1)))"),
                     HEADS, "tsvm::rms_norm=0");
}

#define ROTATED(x)                                                                                 \
    "low, high, = torch.chunk(" x ", 2, -1)\n"                                                     \
    "turned = torch.mul(torch.cat([torch.neg(high), low], -1), torch.sin(w))\n"                    \
    "return torch.add(torch.mul(" x ", torch.cos(w)), turned)"

Test(decoding, a_rotary_embedding_is_fused) {
    const char *counts = "tsvm::rotary=1 aten::cat=0 aten::neg=0 tsvm::chain=0";
    expect_for_all(BODY(WEIGHT ROTATED("x")), HEADS, counts);
    expect_for_all(BODY("y = torch.transpose(x, 1, 2)\nw = torch.select(y, 0, 0)\n" ROTATED("y")),
                   HEADS, counts);
    expect_for_all(BODY("y = torch.select(x, 0, 0)\nw = x\n" ROTATED("y")), HEADS, counts);
}

#define CACHE                                                                                      \
    "k = torch.type_as(__torch__.noise([2, 2, 20, 8], 1), x)\n"                                    \
    "v = torch.type_as(__torch__.noise([2, 2, 20, 8], 2), x)\n"
#define INTERLEAVED                                                                                \
    CACHE "keys = torch.repeat_interleave(k, 3, 1)\nvalues = torch.repeat_interleave(v, 3, -3)\n"
#define EXPANDED                                                                                   \
    CACHE "sizes = [2, 2, 3, 20, 8]\n"                                                             \
          "keys = torch.reshape(torch.expand(torch.unsqueeze(k, 2), sizes), [2, 6, 20, 8])\n"      \
          "copy = torch.contiguous(torch.expand(torch.unsqueeze(v, 2), sizes))\n"                  \
          "values = torch.view(copy, [2, -1, 20, 8])\n"
#define ATTEND                                                                                                \
    "mask = torch.le(torch.arange(20), torch.add(torch.view(torch.arange(torch.size(x, -2)), [-1, 1]), 9))\n" \
    "return torch.scaled_dot_product_attention(torch.neg(x), keys, values, mask)"
#define SPELLED_OUT                                                                                \
    "scores = torch.mul(torch.matmul(x, torch.transpose(keys, 2, 3)), 0.3)\n"                      \
    "return torch.matmul(torch.softmax(scores, -1), values)"

Test(decoding, heads_are_shared_and_not_repeated) {
    static const char *const bodies[] = {INTERLEAVED ATTEND, EXPANDED ATTEND,
                                         INTERLEAVED SPELLED_OUT, EXPANDED SPELLED_OUT};
    for (size_t i = 0; i < TSVM_COUNT_OF(bodies); i++)
        for (int64_t queries = 1; queries < 9; queries += 3)
            expect_for_all(BODY(bodies[i]), SIZES(2, 6, queries, 8),
                           "tsvm::share_heads=2 aten::repeat_interleave=0 aten::contiguous=0");
}

Test(decoding, heads_are_copied_where_they_change_before_attention) {
    expect_operators(BODY(CACHE
                          "k = torch.add(k, torch.sum(x))\n"
                          "keys = torch.repeat_interleave(k, 3, 1)\n"
                          "values = torch.repeat_interleave(v, 3, 1)\ntorch.zero_(k)\n" ATTEND),
                     HEADS, "tsvm::share_heads=0");
}

Test(decoding, a_half_cache_is_not_widened_for_attention) {
    twin_source source = BODY(
        "q, k = torch.to(x, 15), torch.to(torch.neg(x), 15)\nv = torch.to(torch.abs(x), 15)\n"
        "y = torch.scaled_dot_product_attention(torch.to(q, 6), torch.to(k, 6), torch.to(v, 6))\n"
        "return torch.to(torch.silu(torch.to(torch.to(y, 15), 6)), 15)");
    expect_operators(source, HEADS, "aten::to=3");
}

#define GATED(columns, gate)                                                                       \
    BODY("w = torch.mul(__torch__.noise([" #columns ", 256], 1), 0.1)\n"                           \
         "a = torch.silu(torch.linear(x, w))\nb = torch.linear(x, torch.neg(w))\n"                 \
         "return torch.mul(" gate ", a)")

Test(decoding, a_gate_is_part_of_its_linear_layer) {
    const twin_input inputs[] = {SIZES(1, 256), SIZES(2, 7, 256), SIZES(131, 256)};
    for (size_t i = 0; i < TSVM_COUNT_OF(inputs); i++) {
        expect_operators(GATED(200, "b"), inputs[i], "tsvm::linear=2 aten::mul=0 aten::silu=0");
        expect_operators(GATED(256, "x"), inputs[i], "tsvm::linear=1 aten::mul=0");
        expect_operators(GATED(200, "torch.sum(b, [-1], True)"), inputs[i], "tsvm::linear=2");
        expect_operators(GATED(200, "torch.to(b, 7)"), inputs[i], "tsvm::linear=2");
    }
}

#define STATE(text)                                                                                \
    ((twin_source){.attributes = "cache : Tensor\n",                                               \
                   .setup = "self.cache = __torch__.noise([2, 5, 3], 1)\n",                        \
                   .body = "cache = self.cache\n" text})
#define ROW SIZES(2, 1, 3)
#define PUT(base)                                                                                  \
    "torch.index_put(" base ", [None, torch.tensor([2])], torch.add(x, torch.sum(" base ")))"

Test(decoding, a_functionalised_write_to_the_state_is_made_in_place) {
    expect_operators(STATE("new = " PUT(
                         "cache") "\nout = torch.sum(new, 1)\ntorch.copy_(cache, new)\nreturn out"),
                     ROW, "aten::index_put_=1 aten::index_put=0 aten::copy_=0");
    expect_operators(
        STATE(
            "row = torch.copy(torch.slice(cache, 1, 2, 3), x)\n"
            "first = torch.slice_scatter(cache, row, 1, 2, 3)\n"
            "new = " PUT("first") "\nout = torch.sum(new, 1)\ntorch.copy_(cache, new)\nreturn out"),
        ROW, "aten::slice_scatter=0 aten::copy=0 aten::index_put=0 aten::copy_=1");
    expect_operators(
        STATE(
            "layer = torch.index_copy(torch.select(cache, 0, 1), 0, torch.tensor([4]), torch.select(x, 0, 0))\n"
            "new = torch.select_scatter(cache, layer, 0, 1)\n"
            "out = torch.sum(new, 1)\ntorch.copy_(cache, new)\nreturn out"),
        ROW, "aten::index_copy_=1 aten::select_scatter=0 aten::copy_=0");
}

Test(decoding, a_write_waits_where_something_could_tell) {
    static const char *const bodies[] = {
        "cache = self.cache\nold = torch.select(cache, 0, 0)\nnew = " PUT(
            "cache") "\n"
                     "out = torch.sum(old, 1)\ntorch.copy_(cache, new)\nreturn out",
        "new = " PUT(
            "self.cache") "\nout = torch.sum(self.cache)\ntorch.copy_(self.cache, new)\nreturn out",
        "cache = self.cache\nnew = " PUT(
            "cache") "\ntorch.copy_(cache, new)\ntorch.neg_(cache)\nreturn torch.sum(new)",
        "cache = self.cache\nnew = " PUT("cache") "\ntorch.copy_(cache, new)\nreturn new",
        "cache = self.cache\nnew = " PUT(
            "cache") "\nfor i in range(torch.size(x, 0)):\n"
                     "  x = torch.add(x, torch.sum(cache))\ntorch.copy_(cache, new)\nreturn x",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(bodies); i++) {
        twin_source source = STATE("");
        source.body = bodies[i];
        expect_operators(source, ROW, "aten::index_put=1 aten::copy_=1");
    }
}
