/* What an optimised model asks of the allocator once it is warm. */
#include "tests/loader/passes/twins.h"
#include "vm/runtime/module.h"

static const twin_source network = {
    "state : Tensor",
    "self.state = torch.zeros([1, 4])",
    "y = torch.relu(torch.conv2d(x, __torch__.noise([8, 4, 3, 3], 1), None, [1, 1], [1, 1]))\n"
    "y = torch.cat([y, torch.conv2d(y, __torch__.noise([4, 8, 1, 1], 2))], 1)\n"
    "y = torch.linear(torch.mean(y, [2, 3]), __torch__.noise([4, 12], 3))\n"
    "self.state = torch.gru_cell(y, self.state, __torch__.noise([12, 4], 4), "
    "__torch__.noise([12, 4], 5))\n"
    "return torch.mul(torch.tanh(self.state), y)",
};

static int64_t statistic(const twins *both, const char *name) {
    int64_t figure;
    cr_assert_null(tsvm_context_statistic(both->context[1], name, &figure));
    return figure;
}

static void call_optimised(const twins *both, int64_t height, int64_t width) {
    const tsvm_method *forward;
    tsvm_value *x, *result;
    cr_assert_null(
        tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){1, 4, height, width}, 4, NULL, &x));
    cr_assert_null(tsvm_module_method(both->module[1], "forward", &forward));
    cr_assert_null(tsvm_call(both->context[1], NULL, forward, &x, 1, &result));
    tsvm_value_free(result);
    tsvm_value_free(x);
}

static twins *open_untraced(void) {
    twins *both = twins_open(network);
    cr_assert_null(tsvm_context_set_trace(both->context[1], NULL, NULL));
    return both;
}

Test(memory, a_warm_call_allocates_nothing) {
    twins *both = open_untraced();
    for (int i = 0; i < 3; i++)
        call_optimised(both, 16, 16);
    int64_t allocations = statistic(both, "system_allocations");
    cr_assert_gt(allocations, 0);
    for (int i = 0; i < 20; i++)
        call_optimised(both, 16, 16);
    cr_expect_eq(statistic(both, "system_allocations"), allocations);
    twins_close(both);
}

/* Room for the weight and one packed copy, but not for twenty. */
Test(memory, a_shared_weight_is_packed_once) {
    tsvm_text body = {0};
    for (int i = 0; i < 20; i++)
        tsvm_text_printf(&body, "x = torch.sin(torch.linear(x, self.w))\n");
    tsvm_text_printf(&body, "return x");
    expect_operators(((twin_source){"w : Tensor", "self.w = torch.eye(512)",
                                    tsvm_text_string(&body), .option = "max_memory=6M"}),
                     SIZES(512), "tsvm::linear=20");
    tsvm_text_free(&body);
}

Test(memory, instances_share_only_what_is_never_written) {
    twins *both =
        twins_open((twin_source){"fixed : Tensor\nsum : Tensor\nview : Tensor",
                                 "self.fixed = torch.ones([2])\nself.sum = torch.zeros([2])\n"
                                 "self.view = torch.slice(self.sum, 0, 1)",
                                 "return torch.add_(self.sum, self.fixed)"});
    const tsvm_object *root = both->module[1]->program.root.object;
    cr_expect(root->attributes[0].tensor->storage->ref.sealed);
    cr_expect_eq(both->module[1]->program.shared.count, 1);
    for (int i = 0; i < 2; i++)
        cr_expect(twins_call(both, SIZES(1)));
    twins_close(both);
}

Test(memory, stays_bounded_while_shapes_change) {
    twins *both = open_untraced();
    call_optimised(both, 11, 13);
    call_optimised(both, 11, 13);
    int64_t peak = statistic(both, "bytes_peak"), in_use = statistic(both, "bytes_in_use");
    for (int i = 0; i < 10000; i++)
        call_optimised(both, 1 + i % 11, 1 + i % 13);
    cr_expect_leq(statistic(both, "bytes_in_use"), in_use + 4096);
    cr_expect_leq(statistic(both, "bytes_peak"), 2 * peak);
    cr_expect_leq(statistic(both, "bytes_pooled"), 16 * peak);
    twins_close(both);
}
