/* A custom operator runs on its arguments' device, and mixed devices are an error. */
#include <stdio.h>
#include <unistd.h>

#include "tests/cuda/rig.h"

/* Copies a float32 vector, and never chooses a device. */
static tsvm_status *echo(void *user, tsvm_custom_call *call, const tsvm_value *const *args,
                         size_t count, tsvm_value **out) {
    (void)count;
    void *stream;
    TSVM_TRY(tsvm_custom_call_stream(call, &stream));
    TSVM_TRY(tsvm_custom_call_new_tensor(call, TSVM_FLOAT32, tsvm_value_sizes(args[0]), 1, out));
    bool failed =
        cuCtxGetDevice(user) ||
        cuMemcpyDtoDAsync((CUdeviceptr)tsvm_value_data(*out), (CUdeviceptr)tsvm_value_data(args[0]),
                          tsvm_value_count(args[0]) * sizeof(float), stream);
    return failed ? tsvm_status_new(TSVM_ERR_DEVICE, first_hazard()) : NULL;
}

static rig open_with_echo(CUdevice *bound, const char *methods) {
    tsvm_loader *loader;
    OK(tsvm_loader_new(&loader));
    OK(tsvm_loader_add_operator(loader, "my::echo(Tensor x, Tensor? y=None) -> Tensor", echo,
                                bound));
    rig open = rig_open(loader, methods, OPTIONS("device=cuda:0"), NULL);
    tsvm_loader_free(loader);
    return open;
}

Test(custom, follows_its_argument_and_not_the_module) {
    NEEDS(count_gpus() > 1);
    CUdevice bound = -1;
    rig open = open_with_echo(&bound, "def forward(self, x: Tensor, y: Tensor) -> Any:\n"
                                      "  a = torch.neg(y)\n"
                                      "  b = torch.neg(x)\n"
                                      "  return (torch.mul(ops.my.echo(a), 2), b)");
    tsvm_value *x = FLOATS(&open, "cuda:0", 1), *y = FLOATS(&open, "cuda:1", 2, 3);
    /* The second call allocates nothing, so nothing else binds the device for it. */
    for (int round = 0; round < 2; round++)
        expect_text(rig_call(&open, NULL, ARGS(x, y)), "(float32[2]{-4., -6.}, float32[1]{-1.})");
    cr_expect_eq(bound, 1);
    tsvm_value_free(x);
    tsvm_value_free(y);
    rig_close(&open);
}

Test(custom, mixed_devices_name_both_arguments) {
    NEEDS(count_gpus() > 1);
    CUdevice bound = -1;
    rig open = open_with_echo(&bound, "def custom(self, x: Tensor, y: Tensor) -> Tensor:\n"
                                      "  return ops.my.echo(x, y)\n"
                                      "def built_in(self, x: Tensor, y: Tensor) -> Tensor:\n"
                                      "  return torch.add(y, x)\n"
                                      "def listed(self, x: Tensor, y: Tensor) -> Tensor:\n"
                                      "  return torch.cat([x, x, torch.cpu(x)])");
    tsvm_value *x = FLOATS(&open, "cuda:0", 1), *y = FLOATS(&open, "cuda:1", 2);
    expect_contains(rig_call(&open, "custom", ARGS(x, y)), "'x' is on cuda:0 and 'y' is on cuda:1");
    expect_contains(rig_call(&open, "built_in", ARGS(x, y)),
                    "'self' is on cuda:1 and 'other' is on cuda:0");
    expect_contains(rig_call(&open, "listed", ARGS(x, y)),
                    "'tensors[0]' is on cuda:0 and 'tensors[2]' is on cpu");
    cr_expect_eq(bound, -1);
    tsvm_value_free(x);
    tsvm_value_free(y);
    rig_close(&open);
}

Test(custom, the_example_runs_on_the_last_gpu) {
    tsvm_text archive = script_archive(
        (script_model){.methods = "def forward(self, x: Tensor) -> Tensor:\n"
                                  "  return torch.add(ops.example.scale(torch.neg(x), 10.), 1)"});
    FILE *model = tmpfile();
    cr_assert(fwrite(archive.bytes, archive.length, 1, model) == 1 && fflush(model) == 0);
    char command[2048], wanted[64];
    int gpu = count_gpus() - 1;
    snprintf(command, sizeof command, WITH_THIS_DRIVER "'%s' /proc/%d/fd/%d cuda:%d 2>&1",
             TSVM_BUILD_DIR "/examples/cuda_operator", getpid(), fileno(model), gpu);
    snprintf(wanted, sizeof wanted, "-9 -19 -29 on cuda:%d\n", gpu);
    expect_printed(command, wanted);
    fclose(model);
    tsvm_text_free(&archive);
}
