/* What a model's source means differently on a GPU. */
#include "tests/cuda/rig.h"

/* Gives a linear layer's result, its softmax and its exponential, from a region for "cuda". */
static void expect_dtypes(const char *passes) {
    static const tsvm_dtype wanted[] = {TSVM_FLOAT16, TSVM_FLOAT32, TSVM_FLOAT32};
    rig open = rig_open_file(FIXTURE("cpu/autocast.pt"), OPTIONS(last_gpu(), passes));
    tsvm_value *x = FLOATS(&open, "cpu", 1, 2, 3, 4), *result;
    OK(rig_try(&open, "for_cuda", ARGS(x), &result));
    for (size_t at = 0; at < TSVM_COUNT_OF(wanted); at++)
        cr_expect_eq(tsvm_value_dtype(tsvm_value_item(result, at)), wanted[at]);
    tsvm_value_free(result);
    tsvm_value_free(x);
    rig_close(&open);
}

Test(language, autocast_follows_the_tensors_device) {
    expect_dtypes("optimise=on");
    expect_dtypes("optimise=off");
}

Test(language, a_weight_in_a_string_names_its_device) {
    script_model model = {.attributes = "w : Tensor",
                          .setup = "self.w = torch.full([1], 0.5)",
                          .forward = "return torch.add(str(self.w), str(torch.neg(self.w)))",
                          .options = OPTIONS(last_gpu())};
    rig open = rig_open_script(NULL, model);
    cr_assert_str_eq(rig_call(&open, NULL, NULL),
                     " 0.5000\n[ CUDAFloatType{1} ]-0.5000\n[ CUDAFloatType{1} ]");
    rig_close(&open);
}
