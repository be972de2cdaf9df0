/* Canonical forms: that each rule fires, and leaves alone what only resembles its pattern. */
#include "tests/loader/passes/twins.h"

/* The steps of PyTorch's decompositions. `floats` tells the optimiser a tensor's dtype. */
static const char steps[] =
    "def floats(x: Tensor, sizes: List[int]) -> Tensor:\n"
    "  return torch.reshape(torch.to(x, 6), sizes)\n"
    "def conv(x: Tensor) -> Tensor:\n"
    "  return torch.conv2d(x, __torch__.noise([4, 4, 3, 3], 1), None, [1, 1], [1, 1])\n"
    "def gate(x: Tensor, shift: int) -> Tensor:\n"
    "  return torch.clamp(torch.clamp(torch.add(x, shift), 0), None, 6)\n"
    "def addmm(x: Tensor, sizes: List[int]) -> Tensor:\n"
    "  weight = torch.permute(__torch__.noise([4, 4], 1), [1, 0])\n"
    "  rows = torch.reshape(x, [-1, 4])\n"
    "  return torch.reshape(torch.addmm(__torch__.noise([4], 2), rows, weight), sizes)\n"
    "def bmm(a: Tensor, b: Tensor, batch: int, m: int, k: int, n: int) -> Tensor:\n"
    "  left = torch.clone(torch.expand(a, [batch, 4, m, k]), memory_format=0)\n"
    "  right = torch.expand(b, [batch, 4, k, n])\n"
    "  flat = torch.mul(batch, 4)\n"
    "  product = torch.bmm(torch.reshape(left, [flat, m, k]), torch.reshape(right, [flat, k, n]))\n"
    "  return torch.reshape(product, [batch, 4, m, n])\n"
    "def safe_softmax(x: Tensor, dim: int) -> Tensor:\n"
    "  y = torch._softmax(x, -1, False)\n"
    "  seen = torch.any(torch.logical_not(torch.eq(x, float('-inf'))), dim, True)\n"
    "  return torch.where(torch.logical_not(seen), torch.full_like(y, 0), y)\n"
    "def heads(x: Tensor) -> Tensor:\n"
    "  return torch.permute(__torch__.floats(x, [torch.size(x, 0), 5, 4, 6]), [0, 2, 1, 3])\n"
    "def scores(x: Tensor) -> Tensor:\n"
    "  key = torch.permute(__torch__.heads(torch.cos(x)), [0, 1, 3, 2])\n"
    "  query = torch.mul(__torch__.heads(x), 0.5)\n"
    "  return __torch__.bmm(query, torch.mul(key, 0.7), torch.size(x, 0), 5, 6, 5)\n"
    "def weigh(weights: Tensor, x: Tensor) -> Tensor:\n"
    "  return __torch__.bmm(weights, __torch__.heads(x), torch.size(x, 0), 5, 5, 6)\n"
    /* The first query sees no key, and the last has a NaN. */
    "def mask() -> Tensor:\n"
    "  hidden = torch.triu(torch.full([5, 5], float('-inf')))\n"
    "  torch.fill_(torch.select(torch.select(hidden, 0, 4), 0, 0), float('nan'))\n"
    "  return torch.to(hidden, 6)\n";

#define NET(text) ((twin_source){.body = (text), .definitions = steps})
#define IMAGE SIZES(2, 4, 5, 6)

/* With other strides and dtypes, and with sizes that fail. */
static void expect_for_all_inputs(twin_source source, const char *counts) {
    static const twin_input others[] = {
        {4, {2, 4, 5, 6}, true},
        {4, {1, 4, 5, 6}},
        {4, {0, 4, 5, 6}},
        {4, {2, 4, 5, 7}},
        {3, {4, 5, 6}},
        {4, {2, 4, 5, 6}, false, TSVM_FLOAT64},
        {4, {2, 4, 5, 6}, false, TSVM_INT64},
    };
    expect_operators(source, IMAGE, counts);
    twins *both = twins_open(source);
    for (size_t i = 0; i < TSVM_COUNT_OF(others); i++)
        twins_call(both, others[i]);
    twins_close(both);
}

Test(spellings, let_a_decomposed_block_fuse) {
    expect_for_all_inputs(
        NET("w = __torch__.noise([4], 3)\n"
            "y, _0, _1 = torch._native_batch_norm_legit_no_training(\n"
            "  __torch__.conv(x), w, None, w, torch.exp(w), 0.1, 0.01)\n"
            "z, _2 = torch.max_pool2d_with_indices(torch.relu(y), [2, 2])\n"
            "return torch._adaptive_avg_pool2d(z, [1, 2])"),
        "tsvm::conv=1 aten::batch_norm=0 aten::_native_batch_norm_legit_no_training=0 aten::relu=0 "
        "aten::max_pool2d=1 aten::adaptive_avg_pool2d=1");
}

Test(spellings, give_what_their_rows_give) {
#define FIRST(call) "return (torch." call ")[0]"
#define STATISTICS "torch.ones([4]), None, __torch__.noise([4], 1), torch.ones([4])"
    static const char *const cases[][2] = {
        {FIRST("native_batch_norm(x, " STATISTICS ", False, 0.1, 0.2)"), "aten::batch_norm=1"},
        {FIRST("_batch_norm_no_update(x, " STATISTICS ", 0.1, 0.2)"), "aten::batch_norm=1"},
        {FIRST("native_layer_norm(x, [6], None, __torch__.noise([6], 1), 0.2)"),
         "aten::layer_norm=1"},
        {FIRST("native_group_norm(x, torch.ones([4]), None, 2, 4, 30, 2, 0.2)"),
         "aten::group_norm=1"},
        {FIRST("max_pool1d_with_indices(torch.flatten(x, 2), [2], [1], [1], [2], True)"),
         "aten::max_pool1d=1"},
        {FIRST("max_pool3d_with_indices(x, [2, 2, 2], [1, 2, 1])"), "aten::max_pool3d=1"},
        {"return torch._adaptive_avg_pool3d(x, [2, 2, 3])", "aten::adaptive_avg_pool3d=1"},
        {"return torch._softmax(x, 1, False)", "aten::softmax=1"},
        {"return torch.special_softmax(x, 1, 7)", "aten::softmax=1"},
        {"return torch._log_softmax(x, 1, False)", "aten::log_softmax=1"},
        {"return torch._to_copy(x, dtype=7, memory_format=2)", "aten::to=1"},
        {"return torch.to(x, torch.device('cpu'), 7, False, True, 2)", "aten::to=1"},
        {"return torch.to(x, dtype=7, layout=0, memory_format=2)", "aten::to=1"},
        {"return torch._unsafe_view(x, [8, -1])", "aten::view=1"},
        {"return torch.view_copy(x, [8, -1])", "aten::reshape=1 aten::clone=1"},
        {"return torch._reshape_copy(x, [8, -1])", "aten::reshape=1 aten::clone=1"},
        {"return torch.expand_copy(x, [3, -1, 4, 5, 6])", "aten::expand=1 aten::clone=1"},
        {"return torch.permute_copy(x, [3, 0, 1, 2])", "aten::permute=1 aten::clone=1"},
        {"return torch.transpose_copy(x, 1, 2)", "aten::transpose=1 aten::clone=1"},
        {"return torch.t_copy(torch.flatten(x, 1))", "aten::t=1 aten::clone=1"},
        {"return torch.select_copy(x, 1, 2)", "aten::select=1 aten::clone=1"},
        {"return torch.slice_copy(x, 3, 1, 5, 2)", "aten::slice=1 aten::clone=1"},
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(cases); i++)
        expect_operators(NET(cases[i][0]), IMAGE, cases[i][1]);
}

Test(spellings, stay_where_more_is_asked_of_them) {
    expect_operators(NET("return torch.max_pool2d_with_indices(x, [2, 2])"), IMAGE,
                     "aten::max_pool2d_with_indices=1");
    expect_operators(NET("return torch._softmax(torch.to(x, 5), 1, True)"), IMAGE,
                     "aten::_softmax=1");
    expect_operators(NET("return torch._to_copy(x, memory_format=2)"), IMAGE, "aten::_to_copy=1");
    expect_operators(NET(FIRST("native_batch_norm(x, None, None, None, None, True, 0.1, 0.2)")),
                     IMAGE, "aten::native_batch_norm=1");
}

Test(spellings, keep_the_name_in_errors) {
    twins *both = twins_open(NET("return torch._softmax(x, 7, False)"));
    tsvm_value *x = twins_make_input(IMAGE), *result;
    const tsvm_method *forward;
    cr_assert_null(tsvm_module_method(both->module[1], "forward", &forward));
    tsvm_status *status = tsvm_call(both->context[1], NULL, forward, &x, 1, &result);
    cr_expect(strstr(tsvm_status_message(status), "aten::_softmax("));
    tsvm_status_free(status);
    tsvm_value_free(x);
    twins_close(both);
}

Test(recomposed_activations, join_an_epilogue) {
    static const char *const bodies[] = {
        "y = __torch__.conv(x)\nreturn torch.mul(y, torch.sigmoid(y))",
        "y = __torch__.conv(x)\nreturn torch.mul(torch.sigmoid(y), y)",
        "y = __torch__.conv(x)\nreturn torch.div(torch.mul(y, __torch__.gate(y, 3)), 6)",
        "return torch.div(__torch__.gate(__torch__.conv(x), 3), 6)",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(bodies); i++)
        expect_for_all_inputs(NET(bodies[i]), "tsvm::conv=1 aten::clamp=0 aten::mul=0 aten::div=0 "
                                              "aten::sigmoid=0 tsvm::chain=0");
}

Test(recomposed_activations, agree_on_infinities_and_nans) {
    expect_operators(NET("y = torch.to(torch.div(torch.round(x), torch.floor(torch.sin(x))), 6)\n"
                         "gated = torch.div(torch.mul(y, __torch__.gate(y, 3)), 6)\n"
                         "return gated, torch.mul(y, torch.sigmoid(y))"),
                     IMAGE, "aten::hardswish=1 aten::silu=1");
}

Test(recomposed_activations, need_the_whole_pattern) {
    expect_operators(NET("return torch.div(__torch__.gate(torch.to(x, 6), 2), 6)"), IMAGE,
                     "aten::hardsigmoid=0");
    expect_operators(NET("return torch.div(__torch__.gate(torch.to(x, 4), 3), 6)"), IMAGE,
                     "aten::hardsigmoid=0");
    expect_operators(NET("y = torch.to(x, 6)\ngate = torch.sigmoid(y)\ntorch.add_(x, 1)\n"
                         "return torch.mul(y, gate)"),
                     IMAGE, "aten::silu=0");
}

Test(recomposed_products, take_an_activation_and_a_residual) {
    expect_for_all_inputs(NET("y = torch.sin(__torch__.floats(x, [6, 10, 4]))\n"
                              "z = torch.clone(torch.gelu(__torch__.addmm(y, [6, 10, 4])))\n"
                              "return torch.add(torch.clone(__torch__.addmm(z, [6, 10, 4])), y)"),
                          "tsvm::linear=2 aten::gelu=0 aten::add=0 aten::clone=0 aten::reshape=1");
    expect_for_all_inputs(NET("return torch.relu(__torch__.addmm(x, [torch.size(x, 0), -1, 4]))"),
                          "tsvm::linear=1 aten::relu=0");
}

Test(recomposed_products, keep_a_reshape_that_splits_rows) {
    expect_for_all_inputs(NET("return torch.relu(__torch__.addmm(x, [-1, 8]))"),
                          "tsvm::linear=1 aten::reshape=2");
}

Test(recomposed_products, read_their_input_before_it_is_written) {
    expect_operators(NET("y = torch.mm(torch.reshape(x, [-1, 4]), __torch__.noise([4, 4], 1))\n"
                         "torch.zero_(x)\nreturn torch.reshape(y, [2, 30, 4])"),
                     IMAGE, "tsvm::linear=1");
}

Test(recomposed_products, pack_a_weight_that_was_expanded) {
    expect_for_all_inputs(
        NET("n = torch.size(x, 0)\n"
            "y = __torch__.bmm(__torch__.heads(x), __torch__.noise([6, 3], 1), n, 5, 6, 3)\n"
            "return torch.add(y, __torch__.noise([3], 2))"),
        "tsvm::linear=1 aten::bmm=0 aten::matmul=0 aten::add=0 aten::clone=0");
    expect_operators(NET("return __torch__.bmm(x, __torch__.noise([6, 3], 1), 2, 5, 6, 3)"), IMAGE,
                     "tsvm::linear=1 aten::bmm=0");
    expect_operators(NET("return __torch__.bmm(x, __torch__.noise([4, 6, 3], 1), 2, 5, 6, 3)"),
                     IMAGE, "tsvm::linear=0");
}

Test(recomposed_attention, keeps_empty_rows_and_nans) {
    expect_for_all_inputs(
        NET("mask = __torch__.mask()\nscores = torch.add(__torch__.scores(x), mask)\n"
            "return __torch__.weigh(__torch__.safe_softmax(scores, -1), x)"),
        "aten::scaled_dot_product_attention=1 aten::mul=0 aten::bmm=0 "
        "aten::clone=0 aten::where=0");
    expect_for_all_inputs(
        NET("return __torch__.weigh(__torch__.safe_softmax(__torch__.scores(x), -1), x)"),
        "aten::scaled_dot_product_attention=1");
}

Test(recomposed_attention, lets_a_plain_softmax_fuse) {
    expect_for_all_inputs(
        NET("mask = __torch__.mask()\nscores = torch.add(__torch__.scores(x), mask)\n"
            "return __torch__.weigh(torch._softmax(scores, -1, False), x)"),
        "tsvm::attention=1 aten::softmax=0");
}

Test(recomposed_attention, needs_the_whole_pattern) {
    expect_operators(
        NET("return __torch__.safe_softmax(torch.add(__torch__.scores(x), __torch__.mask()), -2)"),
        IMAGE, "aten::_safe_softmax=0");
    expect_operators(NET("mask = torch.gt(__torch__.mask(), -1)\n"
                         "scores = torch.add(__torch__.scores(x), mask)\n"
                         "return __torch__.weigh(__torch__.safe_softmax(scores, -1), x)"),
                     IMAGE, "aten::_safe_softmax=1");
    expect_operators(NET("weights = __torch__.safe_softmax(__torch__.scores(x), -1)\n"
                         "return __torch__.weigh(weights, x), weights"),
                     IMAGE, "aten::_safe_softmax=1");
}

Test(copies, go_where_nothing_can_tell) {
    expect_for_all_inputs(NET("return torch.cos(torch.clone(torch.transpose(torch.sin(x), 1, 2)))"),
                          "aten::clone=0");
    expect_for_all_inputs(NET("y = torch.contiguous(torch.transpose(torch.sin(x), 1, 3))\n"
                              "return __torch__.addmm(y, [-1, 4])"),
                          "aten::contiguous=0");
    expect_operators(NET("return torch.cos(torch._to_copy(__torch__.conv(x), dtype=6))"), IMAGE,
                     "aten::to=0 aten::_to_copy=0");
}

Test(copies, stay_where_something_can) {
    static const char *const bodies[] = {
        "y = torch.sin(x)\nz = torch.clone(y)\ntorch.zero_(y)\nreturn torch.cos(z)",
        "y = torch.sin(x)\nz = torch.clone(y)\ntorch.zero_(z)\nreturn torch.cos(y), torch.cos(z)",
        "y = torch.sin(x)\nreturn y, torch.clone(y)",
        "return torch.cos(torch.view(torch.clone(torch.slice(torch.sin(x), 3, 0, 3)), [-1]))",
        "return torch.storage_offset(torch.clone(torch.select(torch.sin(x), 0, 1)))",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(bodies); i++)
        expect_operators(NET(bodies[i]), IMAGE, "aten::clone=1");
    expect_for_all_inputs(NET("y = torch.transpose(torch.sin(x), 1, 2)\n"
                              "return torch.cos(torch.clone(y, memory_format=0))"),
                          "aten::contiguous=1");
}

Test(copies, go_from_a_functionalised_sum) {
#define UPDATE(bounds)                                                                             \
    NET("y = torch.sin(__torch__.floats(x, [2, 4, 5, 6]))\n"                                       \
        "z = torch.add(torch.slice(y, " bounds "), 1)\n"                                           \
        "return torch.cos(torch.slice_scatter(y, z, " bounds "))")
    expect_for_all_inputs(UPDATE("0"), "aten::slice_scatter=0");
    expect_for_all_inputs(UPDATE("1, 0, 2"), "aten::slice_scatter=1");
}

Test(idle_views, need_sizes_that_are_not_minus_one) {
    expect_operators(NET("n = torch.sub(torch.size(x, 0), 3)\n"
                         "y = torch.reshape(torch.sin(x), [n, 1, 4])\n"
                         "return torch.cos(torch.reshape(torch.transpose(y, 0, 1), [1, n, 4]))"),
                     IMAGE, "aten::reshape=2");
    expect_operators(NET("n = torch.size(x, 0)\ny = torch.reshape(torch.sin(x), [n, 30, 4])\n"
                         "return torch.cos(torch.reshape(torch.transpose(y, 0, 1), [30, n, 4]))"),
                     IMAGE, "aten::reshape=1");
}

Test(shuffles, fuse_when_decomposed) {
    expect_operators(NET("y = torch.reshape(__torch__.conv(x), [2, 2, 2, 5, 6])\n"
                         "z = torch.clone(torch.permute(y, [0, 2, 1, 3, 4]), memory_format=0)\n"
                         "return __torch__.conv(torch.reshape(z, [2, 4, 5, 6]))"),
                     IMAGE, "tsvm::shuffle_channels=1");
}
