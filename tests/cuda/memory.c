/* The pool, memory that contexts share, and the host's own memory and streams. */
#include "tests/cuda/rig.h"

static const char *const methods = "def twice(self, x: Tensor) -> Tensor:\n"
                                   "  return torch.add(x, x)\n"
                                   "def fill(self, count: int) -> Tensor:\n"
                                   "  return torch.slice(torch.empty([count]), 0, 0, 0)";

static rig open_with(const char *option) {
    return rig_open(NULL, methods, OPTIONS(last_gpu(), option), NULL);
}

Test(memory, a_warm_call_allocates_nothing_and_waits_once) {
    NEEDS(on_simulator());
    rig open =
        rig_open_file(FIXTURE("gpu_classifier.pt"), OPTIONS("device=cuda", "cuda.graphs=off"));
    tsvm_value *zeros, *image, *result;
    OK(tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){1, 3, 16, 16}, 4, NULL, &zeros));
    OK(tsvm_context_move(open.context, zeros, "cuda", &image));
    cudasim_counters before;
    for (int round = 0; round < 2; round++) {
        before = cudasim_count();
        OK(rig_try(&open, NULL, ARGS(image), &result));
        tsvm_value_free(result);
    }
    cudasim_counters after = cudasim_count();
    cr_expect_eq(after.allocations + after.frees, before.allocations + before.frees);
    cr_expect_eq(after.uploads + after.downloads, before.uploads + before.downloads);
    cr_expect_eq(after.stream_synchronisations, before.stream_synchronisations + 1);
    OK(tsvm_context_trim(open.context));
    cr_expect_lt(cudasim_count().live_bytes, after.live_bytes);
    tsvm_value_free(image);
    tsvm_value_free(zeros);
    rig_close(&open);
}

static tsvm_code fill(const rig *open, int64_t bytes) {
    tsvm_value *count, *result;
    OK(tsvm_value_new_int(bytes / 4, &count));
    tsvm_status *status = rig_try(open, "fill", ARGS(count), &result);
    tsvm_code code = tsvm_status_code(status);
    tsvm_status_free(status);
    tsvm_value_free(result);
    tsvm_value_free(count);
    return code;
}

static void expect_a_megabyte(rig open) {
    cr_expect_eq(fill(&open, 600 << 10), TSVM_OK);
    cr_expect_eq(fill(&open, 800 << 10), TSVM_OK, "the pool must give way");
    cr_expect_eq(fill(&open, 1200 << 10), TSVM_ERR_MEMORY);
    cr_expect_eq(fill(&open, INT64_MAX / 2), TSVM_ERR_MEMORY);
    cr_expect_eq(fill(&open, 800 << 10), TSVM_OK);
    rig_close(&open);
}

Test(memory, running_out_is_an_error_and_the_context_goes_on) {
    expect_a_megabyte(open_with("cuda.max_memory=1M"));
    if (!on_simulator())
        return;
    cudasim_set_capacity(1 << 20);
    expect_a_megabyte(open_with(NULL));
}

/* The state's old tensor dies within the second context's call, while its stream has yet to read.
 */
Test(memory, of_another_context_is_held_until_the_stream_is_done) {
    rig first = {
        script_open((script_model){.attributes = "state : Tensor",
                                   .setup = "self.state = torch.ones([2])",
                                   .methods = "def forward(self) -> float:\n"
                                              "  self.state = torch.repeat(self.state, [2])\n"
                                              "  return float(torch.sum(self.state))",
                                   .options = OPTIONS("device=cuda")})};
    const tsvm_method *forward;
    tsvm_instance *instance;
    OK(tsvm_module_method(first.module, NULL, &forward));
    OK(tsvm_instance_new(first.module, &instance));
    for (int round = 0; round < 3; round++) {
        tsvm_context *context;
        tsvm_value *result;
        double total;
        OK(tsvm_context_new(first.module, NULL, &context));
        OK(tsvm_call(context, instance, forward, NULL, 0, &result));
        OK(tsvm_value_get_float(result, &total));
        cr_expect_eq(total, 4 << round);
        tsvm_value_free(result);
        tsvm_context_free(context);
    }
    tsvm_instance_free(instance);
    rig_close(&first);
}

static void free_on_device(void *address) {
    cr_expect_eq(cuMemFree((CUdeviceptr)address), CUDA_SUCCESS);
}

Test(memory, and_streams_may_be_the_hosts) {
    NEEDS(count_gpus() > 1);
    rig open = open_with(NULL);
    CUcontext context;
    CUstream stream;
    CUdeviceptr address;
    static const float numbers[] = {1, 2, 3};
    cr_assert(!cuDevicePrimaryCtxRetain(&context, 1) && !cuCtxSetCurrent(context));
    cr_assert(!cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) && !cuMemAlloc(&address, 12));
    void *data = (void *)address;

    tsvm_value *x;
    const int64_t two[] = {2}, three[] = {3};
    FAILS(tsvm_context_set_stream(open.context, "cuda:0", stream), TSVM_ERR_DEVICE, "cuda:0");
    FAILS(tsvm_context_wrap_tensor(open.context, "cuda:0", TSVM_FLOAT32, two, NULL, 1, data,
                                   free_on_device, data, &x),
          TSVM_ERR_DEVICE, "got memory on cuda:1");
    FAILS(tsvm_context_wrap_tensor(open.context, "cuda:1", TSVM_FLOAT32, three, two, 1, data,
                                   free_on_device, data, &x),
          TSVM_ERR_DEVICE, "on no GPU");
    OK(tsvm_context_set_stream(open.context, "cuda:1", stream));
    OK(tsvm_context_wrap_tensor(open.context, "cuda:1", TSVM_FLOAT32, two, two, 1, data,
                                free_on_device, data, &x));
    /* Nothing but the order of the stream makes this land in time. */
    cr_assert(!cuMemcpyHtoDAsync(address, numbers, sizeof numbers, stream));
    expect_text(rig_call(&open, "twice", ARGS(x)), "float32[2]{2., 6.}");

    OK(tsvm_context_set_stream(open.context, "cuda:1", NULL));
    cr_assert(!cuStreamDestroy(stream) && !cuCtxSetCurrent(NULL) && !cuDevicePrimaryCtxRelease(1));
    expect_text(rig_call(&open, "twice", ARGS(x)), "float32[2]{2., 6.}");
    tsvm_value_free(x);
    rig_close(&open);
}
