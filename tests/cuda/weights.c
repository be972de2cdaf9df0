/* Each device prepares the weights of the layers that run on it. */
#include <stdio.h>

#include "ops/tensor/product/matmul.h"
#include "ops/tensor/views.h"
#include "tests/cuda/rig.h"
#include "tests/support/packed.h"
#include "vm/api/context.h"

static const char definitions[] =
    "def ramp(sizes: List[int]) -> Tensor:\n"
    "  steps = torch.arange(torch.numel(torch.empty(sizes)), dtype=6)\n"
    "  return torch.view(torch.sub(torch.remainder(steps, 5), 2), sizes)\n"
    "def norm(x: Tensor, scale: Tensor) -> Tensor:\n"
    "  shift = __torch__.ramp([4])\n"
    "  return torch.batch_norm(x, scale, shift, shift, torch.ones([4]), False, 0.1, 0., True)\n";

#define SCALES "torch.neg(torch.exp2(__torch__.ramp([4])))"

/* The input suits the model, but not the fused operator's fast path. */
static void expect_replay_without_copies(const char *body) {
    char methods[600];
    snprintf(methods, sizeof methods, "def forward(self, x: Tensor) -> Tensor:\n  return %s\n",
             body);
    script_model model = {.methods = methods, .definitions = definitions};
    model.options = OPTIONS("optimise=false");
    rig cpu = rig_open_script(NULL, model);
    model.options = OPTIONS(last_gpu());
    rig gpu = rig_open_script(NULL, model);
    tsvm_context_free(gpu.context);
    OK(tsvm_context_new(gpu.module, OPTIONS("copies=forbid"), &gpu.context));
    uint64_t seed = 1;
    tsvm_value *x = NOISE(&seed, 4, 4, 4), *result;
    OK(rig_try(&gpu, NULL, ARGS(x), &result));
    tsvm_value_free(result);
    expect_same_call(&cpu, &gpu, ARGS(x), body);
    rig_free(&cpu);
    rig_close(&gpu);
}

Test(weights, a_fused_operator_that_runs_its_steps_uploads_nothing) {
    static const char *const bodies[] = {
        "torch.conv2d(x, __torch__.ramp([4, 4, 3, 3]), __torch__.ramp([4]))",
        "__torch__.norm(torch.conv2d(x, __torch__.ramp([4, 4, 3, 3]), None, [1], [1]), " SCALES ")",
        "__torch__.norm(torch.conv_transpose2d(x, __torch__.ramp([4, 2, 1, 1]), None, [1], [0], "
        "[0], 2), " SCALES ")",
        "__torch__.norm(torch.matmul(x, __torch__.ramp([4, 4])), " SCALES ")",
        "__torch__.norm(torch.linear(x, __torch__.ramp([4, 4])), __torch__.ramp([4]))",
        "torch.neg(torch.add(torch.to(x, 7), __torch__.ramp([4])))",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(bodies); i++)
        expect_replay_without_copies(bodies[i]);
}

static int count_packed(const char *const *options) {
    rig open = rig_open_file(FIXTURE("gpu_classifier.pt"), options);
    int count = count_packed_weights(open.module);
    rig_close(&open);
    return count;
}

Test(weights, are_packed_for_just_the_parts_that_stay_on_the_cpu) {
    char place[40];
    snprintf(place, sizeof place, "place.head=%s", strchr(last_gpu(), '=') + 1);
    int head = count_packed(OPTIONS(last_gpu(), "place.head=cpu"));
    cr_expect_gt(head, 0);
    cr_expect_eq(count_packed(OPTIONS(last_gpu())), 0);
    cr_expect_eq(count_packed(OPTIONS(place)), count_packed(NULL) - head);
}

Test(weights, a_scale_that_was_not_folded_in_is_applied_by_the_epilogue) {
    rig open = rig_open_file(FIXTURE("gpu_classifier.pt"), OPTIONS(last_gpu()));
    const char *device = strchr(last_gpu(), '=') + 1;
    tsvm_value *x = FLOATS(&open, device, 1, 2, 3, 4);
    tsvm_machine *machine = &open.context->machine;
    OK(tsvm_machine_enter(machine));
    tsvm_op_call call = {&machine->exec, .device = tsvm_device_of(x->tensor)};
    tsvm_tensor *square, *product;
    OK(tsvm_reshape(&call, x->tensor, 2, (int64_t[]){2, 2}, &square));
    tsvm_fusion fusion = {.scale = (float *)tsvm_data(square) + 2};
    OK(tsvm_linear_fused(&call, square, square, NULL, &fusion, &product));
    OK(tsvm_to_device(&call, product, (tsvm_device){TSVM_CPU}, &product));
    const float wanted[] = {5 * 3, 11 * 4, 11 * 3, 25 * 4}, *got = tsvm_data(product);
    for (int i = 0; i < 4; i++)
        cr_expect_eq(got[i], wanted[i]);
    OK(tsvm_machine_leave(machine, NULL));
    tsvm_value_free(x);
    rig_close(&open);
}
