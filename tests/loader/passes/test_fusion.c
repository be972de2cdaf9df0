/* Fusion and channels-last: that each fires, and that the fused operators take every input. */
#include "tests/loader/passes/twins.h"
#include "tests/support/packed.h"

static const char layers[] =
    "def conv(x: Tensor, seed: int) -> Tensor:\n"
    "  return torch.conv2d(x, __torch__.noise([4, 4, 3, 3], seed), None, [1, 1], [1, 1])\n"
    "def project(x: Tensor, channels: int) -> Tensor:\n"
    "  weight = __torch__.noise([4, channels, 1, 1], 1)\n"
    "  return torch.conv2d(x, weight, __torch__.noise([4], 2))\n"
    "def linear(x: Tensor) -> Tensor:\n"
    "  return torch.linear(x, __torch__.noise([4, 4], 1), __torch__.noise([4], 2))\n"
    "def norm(x: Tensor, channels: int) -> Tensor:\n"
    "  weight, bias = __torch__.noise([channels], 3), __torch__.noise([channels], 4)\n"
    "  mean, variance = __torch__.noise([channels], 5), torch.exp(weight)\n"
    "  return torch.batch_norm(x, weight, bias, mean, variance, False, 0.1, 0.001, True)\n";

#define NET(text) ((twin_source){.body = (text), .definitions = layers})
#define IMAGE SIZES(2, 4, 5, 6)

/* With inputs that take the fast path, that take the unfused steps, and that fail. */
static void expect_for_all_images(twin_source source, const char *counts) {
    static const twin_input others[] = {
        {4, {2, 4, 5, 6}, true}, {4, {1, 4, 1, 1}}, {4, {3, 4, 1, 1}, true},
        {4, {0, 4, 3, 3}},       {3, {4, 4, 4}},    {3, {4, 3, 4}},
        {4, {1, 3, 4, 4}},       {2, {4, 4}},       {4, {1, 4, 3, 3}, false, TSVM_FLOAT64},
    };
    expect_operators(source, IMAGE, counts);
    twins *both = twins_open(source);
    for (size_t i = 0; i < TSVM_COUNT_OF(others); i++)
        twins_call(both, others[i]);
    twins_close(both);
}

Test(products, take_norm_residual_and_activation) {
    expect_for_all_images(NET("y = __torch__.norm(__torch__.conv(x, 1), 4)\n"
                              "torch.add_(y, x)\ntorch.relu_(y)\nreturn y"),
                          "tsvm::conv=1 aten::batch_norm=0 aten::add_=0 aten::relu_=0");
}

Test(products, take_an_activation_from_behind_views) {
    expect_for_all_images(NET("y = torch.transpose(torch.flatten(__torch__.conv(x, 1), 2), 1, 2)\n"
                              "return torch.leaky_relu_(y, 0.25)"),
                          "tsvm::conv=1 aten::leaky_relu_=0");
    expect_for_all_images(NET("y = torch.flatten(__torch__.conv(x, 1), 2)\n"
                              "return (y, torch.gelu(torch.transpose(y, 1, 2)))"),
                          "aten::gelu=1");
}

Test(products, take_constant_scales_and_shifts) {
    expect_for_all_images(
        NET("y = torch.mul(__torch__.conv(x, 1), __torch__.noise([1, 4, 1, 1], 2))\n"
            "return torch.div(torch.sub(y, __torch__.noise([4, 1, 1], 3)), 2.)"),
        "tsvm::conv=1 aten::mul=0 aten::sub=0 aten::div=0 tsvm::chain=0");
    expect_operators(NET("return torch.mul(__torch__.conv(x, 1), __torch__.noise([4], 2))"),
                     SIZES(1, 4, 4, 4), "aten::mul=1");
}

Test(products, divide_counts_only_once_they_are_summed) {
    expect_operators(NET("count = torch.conv2d(torch.ones_like(x), torch.ones([4, 4, 5, 5]))\n"
                         "return torch.eq(torch.div(count, 100.), 1.)"),
                     IMAGE, "tsvm::conv=1");
    expect_operators(NET("count = torch.conv2d(torch.floor(x), torch.ones([4, 4, 1, 1]))\n"
                         "return torch.eq(torch.avg_pool2d(count, [3, 3], [3, 3]), -2.)"),
                     SIZES(1, 4, 90, 90), "tsvm::conv=1");
}

Test(products, take_each_activation) {
    static const char *const activations[] = {
        "relu6(y)",
        "hardtanh(y, -1., 2.)",
        "clamp(y, None, 0.5)",
        "leaky_relu_(y, 0.2)",
        "elu(y, 2.)",
        "sigmoid(y)",
        "tanh(y)",
        "silu_(y)",
        "gelu(y)",
        "hardswish(y)",
        "hardsigmoid(y)",
        "gelu(y, approximate=\"tanh\")",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(activations); i++) {
        tsvm_text body = {0};
        tsvm_text_printf(&body, "y = __torch__.linear(x)\nreturn torch.%s", activations[i]);
        twins *both = twins_open(NET(tsvm_text_string(&body)));
        cr_expect(twins_call(both, SIZES(3, 4)));
        cr_expect_str_eq(tsvm_text_string(&both->ran), " tsvm::linear ", "%s", activations[i]);
        twins_close(both);
        tsvm_text_free(&body);
    }
}

Test(products, broadcast_or_promote_a_residual_as_the_unfused_sum_does) {
    expect_for_all_images(NET("return torch.relu(torch.add(torch.mean(x, [-1], True), "
                              "__torch__.conv(x, 1)))"),
                          "tsvm::conv=1 aten::add=0");
    expect_for_all_images(NET("return torch.add(__torch__.conv(x, 1), torch.to(x, 7))"), "");
    expect_for_all_images(NET("return torch.add(torch.transpose(torch.contiguous("
                              "torch.transpose(x, -1, -2)), -1, -2), __torch__.conv(x, 1))"),
                          "");
}

Test(products, leave_a_value_that_something_else_sees) {
    expect_operators(NET("y = __torch__.conv(x, 1)\nreturn (y, __torch__.norm(y, 4))"), IMAGE,
                     "aten::batch_norm=1");
    expect_operators(NET("y = __torch__.conv(x, 1)\nrow = torch.select(y, 1, 0)\n"
                         "torch.relu_(y)\nreturn row"),
                     IMAGE, "aten::relu_=1");
    expect_operators(NET("return torch.add_(x, __torch__.conv(x, 1))"), IMAGE, "aten::add_=1");
}

Test(products, do_not_read_after_a_write) {
    expect_operators(NET("y = __torch__.conv(x, 1)\ntorch.mul_(x, 3)\nreturn torch.add(y, x)"),
                     IMAGE, "aten::add=1");
}

Test(products, fuse_linear_layers_in_each_spelling) {
    expect_for_all_images(NET("return torch.add(__torch__.linear(torch.narrow(x, -1, 0, 4)), 1)"),
                          "tsvm::linear=1 aten::add=0");
    expect_operators(NET("y = torch.addmm(__torch__.noise([3], 1), x, __torch__.noise([4, 3], 2))\n"
                         "return torch.add(torch.matmul(y, __torch__.noise([3, 4], 3)), x)"),
                     SIZES(5, 4), "tsvm::linear=2 aten::add=0");
    twin_source normed = NET("return __torch__.norm(__torch__.linear(x), 4)");
    expect_operators(normed, SIZES(5, 4), "aten::batch_norm=0");
    expect_operators(normed, SIZES(2, 4, 4), "");
}

Test(products, fuse_transposed_and_one_dimensional_convolutions) {
    expect_for_all_images(NET("y = torch.conv_transpose2d(x, __torch__.noise([4, 3, 2, 2], 1), "
                              "None, [2, 2], [0, 0], [0, 0], 2)\n"
                              "return torch.relu(__torch__.norm(y, 6))"),
                          "tsvm::conv=1 aten::batch_norm=0");
    expect_operators(NET("w = __torch__.noise([4, 4, 3], 1)\n"
                         "return torch.conv1d(torch.max_pool1d(torch.conv1d(x, w), [2]), w)"),
                     SIZES(2, 4, 13), "tsvm::conv=2 tsvm::restore=1 tsvm::is_row_major=0");
}

Test(products, pack_float64_weights_too) {
    twin_source doubles = NET("w = torch.to(__torch__.noise([4, 4, 3, 3], 1), 7)\n"
                              "b = torch.to(__torch__.noise([4], 2), 7)\n"
                              "y = torch.relu(torch.conv2d(torch.to(x, 7), w, b, [1, 1], [1, 1]))\n"
                              "y = torch.cat([y, torch.conv2d(y, w, None, [1, 1], [1, 1])], 1)\n"
                              "return torch.linear(torch.mean(y, [2, 3]), torch.view(w, [-1, 8]))");
    expect_for_all_images(doubles, "tsvm::conv=2 tsvm::linear=1 aten::relu=1");
}

Test(products, come_after_a_mean_that_commutes_with_them) {
    twin_source pooled = NET("return torch.avg_pool2d(__torch__.project(x, 4), [2, 2], [2, 2], "
                             "[0, 0], True)");
    expect_for_all_images(pooled, "");
    twins *both = twins_open(pooled);
    cr_assert(twins_call(both, IMAGE));
    const char *ran = tsvm_text_string(&both->ran);
    cr_expect_lt(strstr(ran, "avg_pool2d"), strstr(ran, "tsvm::conv"), "%s", ran);
    twins_close(both);
    expect_for_all_images(
        NET("return torch.avg_pool2d(__torch__.project(x, 4), [2, 2], [2, 2], [1, 1])"), "");
}

Test(products, run_only_on_the_token_that_is_kept) {
    twins *both = twins_open(NET("x = torch.view(x, [2, -1, 4])\n"
                                 "y = torch.add(x, torch.gelu(__torch__.linear(x)))\n"
                                 "y = torch.slice(torch.layer_norm(y, [4]))\n"
                                 "return __torch__.linear(torch.select(y, 1, 0))"));
    cr_assert(twins_call(both, SIZES(2, 5, 4)));
    const char *ran = tsvm_text_string(&both->ran);
    cr_expect_null(strstr(strstr(ran, "layer_norm"), "select"), "%s", ran);
    cr_expect_lt(strstr(ran, "select"), strstr(ran, "tsvm::linear"), "%s", ran);
    twins_close(both);
    expect_operators(NET("return torch.select(__torch__.linear(torch.view(x, [2, -1, 4])), 1, 0)"),
                     SIZES(2, 5, 4), "");
}

Test(layout, a_network_is_tested_once_and_restored_once) {
    expect_for_all_images(
        NET("y = torch.max_pool2d(__torch__.conv(x, 1), [3, 3], [1, 1], [1, 1])\n"
            "gate = torch.sigmoid(__torch__.project(torch.adaptive_avg_pool2d(y, [1, 1]), 4))\n"
            "y = torch.cat([torch.mul(gate, y), __torch__.conv(y, 2)], 1)\n"
            "return torch.flatten(__torch__.project(y, 8), 1)"),
        "tsvm::is_row_major=1 tsvm::restore=1");
}

Test(layout, strides_that_nothing_can_tell_need_no_test_and_no_copy) {
    expect_for_all_images(NET("y = torch.transpose(torch.flatten(__torch__.conv(x, 1), 2), 1, 2)\n"
                              "return __torch__.linear(torch.tanh(torch.add(y, 1)))"),
                          "tsvm::is_row_major=0 tsvm::restore=0");
    expect_for_all_images(NET("y = torch.slice(torch.cat([__torch__.conv(x, 1), x], 1), 1, 2, 6)\n"
                              "return torch.softmax(torch.add_(y, __torch__.conv(x, 2)), 1)"),
                          "tsvm::is_row_major=0 tsvm::restore=0");
}

Test(layout, views_and_writes_can_tell_strides) {
    expect_for_all_images(NET("y = torch.view(__torch__.conv(x, 1), [-1, 4])\n"
                              "return __torch__.linear(y)"),
                          "tsvm::restore=1");
    expect_for_all_images(NET("y = __torch__.conv(x, 1)\ntorch.neg_(torch.flatten(y, 1))\n"
                              "return torch.softmax(y, 1)"),
                          "tsvm::restore=1");
    expect_for_all_images(NET("y = torch.contiguous(torch.slice(__torch__.conv(x, 1), 0, 1))\n"
                              "return torch.softmax(torch.as_strided(y, [2], [1], 0), 0)"),
                          "tsvm::restore=1");
}

Test(layout, a_transposed_residual_is_copied_once) {
    const char *layer = "y = torch.transpose(torch.flatten(x, 2), 1, 2)\n"
                        "y = torch.add(y, __torch__.linear(torch.layer_norm(y, [4])))\n";
    tsvm_text hidden = {0}, shown = {0};
    tsvm_text_printf(&hidden, "%sreturn torch.layer_norm(y, [4])", layer);
    tsvm_text_printf(&shown, "%sreturn y", layer);
    expect_for_all_images(NET(tsvm_text_string(&hidden)), "aten::contiguous=1");
    expect_for_all_images(NET(tsvm_text_string(&shown)), "aten::contiguous=0");
    tsvm_text_free(&hidden);
    tsvm_text_free(&shown);
}

Test(layout, instance_norms_stay_channels_last) {
    expect_for_all_images(
        NET("y = torch.instance_norm(__torch__.conv(x, 1), __torch__.noise([4], 3), "
            "None, None, None, True, 0.1, 0.001, True)\n"
            "return (y, __torch__.conv(y, 2))"),
        "tsvm::instance_norm=1 tsvm::is_row_major=1");
}

Test(layout, strides_and_aliases_are_as_in_pytorch) {
    expect_for_all_images(NET("y = __torch__.conv(x, 1)\nz = __torch__.conv(y, 2)\n"
                              "torch.fill_(torch.select(torch.flatten(y, 1), 1, 0), 7)\n"
                              "return (z, __torch__.conv(y, 3), torch.is_contiguous(z))"),
                          "tsvm::conv=3");
}

Test(layout, dense_blocks_concatenate_in_place) {
    expect_for_all_images(
        NET("features = [__torch__.conv(x, 1)]\n"
            "y = torch.relu_(__torch__.norm(torch.cat(features, 1), 4))\n"
            "torch.append(features, __torch__.project(y, 4))\n"
            "middle = torch.cat(features, 1)\n"
            "torch.append(features, __torch__.project(torch.relu(__torch__.norm(middle, 8)), 8))\n"
            "return (middle, torch.cat(features, 1))"),
        "tsvm::cat_channels=1 aten::batch_norm=0 aten::relu_=0 aten::relu=0");
}

Test(layout, concatenations_share_no_memory_once_the_host_has_them) {
    twins *both = twins_open(NET("a = __torch__.conv(x, 1)\nfirst = torch.cat([a], 1)\n"
                                 "return (first, torch.cat([a, __torch__.project(first, 4)], 1))"));
    const tsvm_method *forward;
    tsvm_value *x = twins_make_input(SIZES(1, 4, 1, 1)), *pair;
    cr_assert_null(tsvm_module_method(both->module[1], "forward", &forward));
    cr_assert_null(tsvm_call(both->context[1], NULL, forward, &x, 1, &pair));
    cr_expect_eq(twins_count(both, "tsvm::cat_channels"), 1);
    cr_expect_neq(tsvm_value_data(tsvm_value_item(pair, 0)),
                  tsvm_value_data(tsvm_value_item(pair, 1)));
    tsvm_value_free(pair);
    tsvm_value_free(x);
    twins_close(both);
}

Test(layout, branches_are_convolved_into_their_cat) {
    expect_for_all_images(NET("return torch.cat([__torch__.conv(x, 1), __torch__.project(x, 4), "
                              "torch.relu(__torch__.conv(x, 2))], 1)"),
                          "tsvm::conv=3 tsvm::cat_channels=0 aten::cat=0");
    expect_for_all_images(NET("a, b = __torch__.conv(x, 1), __torch__.conv(x, 2)\n"
                              "return torch.cat([b, a], 1)"),
                          "tsvm::cat_channels=1");
    twins *both = twins_open(NET("a = __torch__.conv(x, 1)\n"
                                 "b = torch.conv2d(x, __torch__.noise([4, 4, 2, 2], 1))\n"
                                 "return torch.cat([a, b], 1)"));
    cr_expect_not(twins_call(both, IMAGE));
    twins_close(both);
}

Test(layout, pointwise_and_depthwise_convolutions_pair_up) {
    expect_for_all_images(NET("y = torch.relu6(__torch__.project(x, 4))\n"
                              "return torch.conv2d(y, __torch__.noise([4, 1, 3, 3], 1), None, "
                              "[2, 2], [1, 1], [1, 1], 4)"),
                          "tsvm::conv_pair=1 tsvm::conv=0");
}

Test(layout, shuffles_and_chunks_stay_channels_last) {
    expect_for_all_images(
        NET("y = __torch__.conv(x, 1)\nn, c, h, w, = torch.size(y)\n"
            "y = torch.contiguous(torch.transpose(torch.view(y, [n, 2, 2, h, w]), 1, 2))\n"
            "left, right, = torch.chunk(torch.view(y, [n, c, h, w]), 2, 1)\n"
            "return torch.cat([left, __torch__.project(right, 2)], 1)"),
        "tsvm::shuffle_channels=1 tsvm::restore=1 aten::contiguous=0");
}

Test(chains, fuse_trees_and_fall_back_on_other_dtypes) {
    twin_source tree = NET("y = torch.tanh(torch.add(x, torch.mul(torch.pow(x, 3), 0.04)))\n"
                           "return torch.mul(torch.rsub(y, 2), torch.mean(x, [-1], True))");
    expect_for_all_images(tree, "tsvm::chain=1 aten::tanh=0 aten::mul=0");
    expect_operators(NET("return torch.mul(torch.add(x, 1), 3)"),
                     ((twin_input){1, {5}, false, TSVM_INT64}), "tsvm::chain=1");
    expect_operators(NET("y = torch.exp(x)\ntorch.neg_(x)\nreturn torch.mul(y, x)"), SIZES(5),
                     "tsvm::chain=0");
}

Test(attention, fuses_with_each_kind_of_mask) {
    static const char *const masks[] = {
        "s",
        "torch.add(s, torch.narrow(torch.sum(x, [-1], True), -2, 0, 1))",
        "torch.masked_fill(s, torch.gt(torch.matmul(x, torch.transpose(x, -1, -2)), 3), -inf)",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(masks); i++) {
        tsvm_text body = {0};
        tsvm_text_printf(
            &body,
            "s = torch.div(torch.matmul(x, torch.transpose(torch.cos(x), -1, -2)), 2.)\n"
            "return torch.matmul(torch.softmax(%s, -1), torch.sin(x))",
            masks[i]);
        expect_for_all_images(NET(tsvm_text_string(&body)), "tsvm::attention=1 aten::softmax=0");
        tsvm_text_free(&body);
    }
    expect_operators(NET("return torch.matmul(torch.softmax(torch.matmul(x, x), 1), x)"),
                     SIZES(2, 3, 3), "");
}

Test(attention, a_filled_mask_hides_keys_that_are_not_numbers) {
    expect_operators(NET("hidden = torch.ge(torch.arange(11), 7)\n"
                         "k = torch.masked_fill(torch.transpose(x, -1, -2), hidden, nan)\n"
                         "s = torch.masked_fill(torch.matmul(x, k), hidden, -inf)\n"
                         "return torch.matmul(torch.softmax(s, -1), x)"),
                     SIZES(2, 11, 4), "tsvm::attention=1");
}

static void expect_packed(twin_source source, twin_input input, int count) {
    twins *both = twins_open(source);
    cr_expect(twins_call(both, input));
    cr_expect_eq(count_packed_weights(both->module[1]), count, "%s", source.body);
    twins_close(both);
}

Test(layers, half_weights_are_packed_as_they_are) {
    expect_packed(
        NET("w = torch.to(__torch__.noise([90, 100], 1), 5)\n"
            "return torch.linear(torch.to(x, 5), w, torch.to(__torch__.noise([90], 2), 5))"),
        SIZES(7, 100), 1);
    expect_packed(NET("h = torch.to(x, 15)\nw = torch.to(__torch__.noise([300, 100], 1), 15)\n"
                      "return torch.gru_cell(h, h, w, torch.neg(w))"),
                  SIZES(7, 100), 2);
}

Test(layers, recurrent_weights_are_packed) {
    expect_packed(NET("return torch.gru_cell(x, torch.cos(x), __torch__.noise([12, 4], 1), "
                      "__torch__.noise([12, 4], 2), __torch__.noise([12], 3))"),
                  SIZES(3, 4), 2);
    expect_packed(NET("w = [__torch__.noise([8, 4], 1), __torch__.noise([8, 2], 2), "
                      "__torch__.noise([8], 3), __torch__.noise([8], 4)]\n"
                      "h = torch.zeros([1, 3, 2])\n"
                      "return torch.lstm(x, [h, h], w, True, 1, 0., False, False, False)"),
                  SIZES(5, 3, 4), 2);
}

Test(layers, attention_weights_are_packed) {
    expect_packed(NET("return torch._native_multi_head_attention(x, x, x, 4, 2, "
                      "__torch__.noise([12, 4], 1), __torch__.noise([12], 2), "
                      "__torch__.noise([4, 4], 3), __torch__.noise([4], 4))"),
                  SIZES(2, 3, 4), 2);
}
