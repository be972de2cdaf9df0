/* See compare.h. */
#include "tests/cuda/compare.h"

uint64_t seed;

int64_t compare_in(tsvm_dtype dtype, const char *weight_sizes, const char *body,
                   tsvm_value *const *args, const char *const *options) {
    char setup[512], methods[2048];
    script_model model = {
        .attributes = "w : Tensor\nb : Tensor\nones : Tensor",
        .setup = FORMAT(
            setup,
            "self.ones = torch.ones([128])\n"
            "sizes = [%s]\n"
            "i = torch.arange(torch.numel(torch.empty(sizes)))\n"
            "j = torch.remainder(torch.remainder(torch.mul(i, i), 1021), 5)\n"
            "self.w = torch.to(torch.view(torch.sub(j, 2.), sizes), %d)\n"
            "self.b = torch.to(torch.sub(torch.remainder(torch.arange(sizes[0]), 7), 3.), %d)",
            weight_sizes, dtype, dtype),
        .methods =
            FORMAT(methods,
                   "def forward(self, x: Tensor, r: Tensor) -> Any:\n"
                   "  w = self.w\n  b = self.b\n  x = torch.to(x, %d)\n  r = torch.to(r, %d)\n%s",
                   dtype, dtype, body)};
    rig cpu = rig_open_script(NULL, model);
    model.options = options;
    rig gpu = rig_open_script(NULL, model);
    expect_same_call(&cpu, &gpu, args, methods);
    int64_t vendors_calls =
        rig_statistic(&gpu, "cublas_calls") + rig_statistic(&gpu, "cudnn_calls");
    rig_free(&cpu);
    rig_close(&gpu);
    return vendors_calls;
}

void expect_runs(const char *const *kernels) {
    for (; on_simulator() && *kernels; kernels++)
        cr_expect_gt(cudasim_count_runs(*kernels), 0, "%s never ran", *kernels);
}
