/* Calls that do not wait: their results, their memory and their late errors. */
#include "tests/cuda/rig.h"

#define CU(call) cr_assert_eq(call, CUDA_SUCCESS, "%s: %s", #call, first_hazard())

static const script_model model = {
    .attributes = "total : Tensor",
    .setup = "self.total = torch.zeros([2])",
    .methods = "def forward(self, x: Tensor) -> Tensor:\n"
               "  return torch.flip(torch.cumsum(torch.flip(x, [0]), 0), [0])\n"
               "def pick(self, x: Tensor, i: Tensor) -> Tensor:\n"
               "  return torch.index_select(x, 0, i)\n"
               "def swap(self, x: Tensor, y: Tensor) -> Any:\n"
               "  return (y, 7, {\"x\": x, \"other\": y})\n"
               "def add(self, x: Tensor) -> Tensor:\n"
               "  return torch.add_(self.total, x)\n"
               "def twice(self) -> Tensor:\n"
               "  return torch.mul(self.total, 2)\n"
               "def negate(self, x: Tensor) -> NoneType:\n"
               "  _0 = torch.neg_(x)\n"
               "  return None",
};

static rig gpu, other; /* two contexts of one module */
static tsvm_text logged;
static tsvm_value *made[256];
static size_t made_count;

static void log_message(void *user, tsvm_log_kind kind, const char *message) {
    (void)user, (void)kind;
    tsvm_text_printf(&logged, "%s\n", message);
}

static void set_up(void) {
    tsvm_loader *loader;
    OK(tsvm_loader_new(&loader));
    tsvm_loader_set_log(loader, log_message, NULL);
    script_model on_gpu = model;
    on_gpu.options = OPTIONS("device=cuda");
    other = gpu = rig_open_script(loader, on_gpu);
    OK(tsvm_context_new(gpu.module, NULL, &other.context));
    tsvm_loader_free(loader);
    CUcontext primary;
    CU(cuDevicePrimaryCtxRetain(&primary, 0) ?: cuCtxSetCurrent(primary) ?: cuDevicePrimaryCtxRelease(0));
}

/* Each test ends with this, and not in a `.fini`, whose failures would not count. */
static void finish(void) {
    while (made_count > 0)
        tsvm_value_free(made[--made_count]);
    tsvm_context_free(other.context);
    rig_close(&gpu);
    tsvm_text_free(&logged);
}

TestSuite(async, .init = set_up);

static tsvm_value *kept(tsvm_value *value) {
    return made[made_count++] = value;
}
#define PAIR(a, b) kept(FLOATS(&gpu, "cuda", a, b))
#define INDEX(i) kept(INTS(&gpu, "cuda", i))

static tsvm_status *try_async(const rig *open, tsvm_instance *instance, const char *name,
                              tsvm_value *const *args, const tsvm_value *into, tsvm_value **out) {
    const tsvm_method *method;
    size_t count = 0;
    while (args && args[count])
        count++;
    OK(tsvm_module_method(open->module, name, &method));
    return tsvm_call_async(open->context, instance, method, args, count, into, out);
}

static tsvm_value *start(const rig *open, tsvm_instance *instance, const char *name,
                         tsvm_value *const *args) {
    tsvm_value *result;
    OK(try_async(open, instance, name, args, NULL, &result));
    return kept(result);
}

static void expect_pair(const tsvm_value *tensor, float first, float second) {
    float got[2];
    OK(tsvm_value_read(tensor, TSVM_FLOAT32, got, 2));
    cr_expect(got[0] == first && got[1] == second, "got %g, %g: %s", got[0], got[1],
              first_hazard());
}

static tsvm_value *wrap(CUdeviceptr address, tsvm_release_fn *release, void *user) {
    tsvm_value *tensor;
    OK(tsvm_context_wrap_tensor(gpu.context, "cuda", TSVM_FLOAT32, (int64_t[]){2}, NULL, 1,
                                (void *)address, release, user, &tensor));
    return tensor;
}

/* The host copies in, calls and copies out on its own stream, and waits only at the very end. */
Test(async, run_between_the_hosts_own_work_and_write_to_its_memory) {
    enum { CALLS = 8, BYTES = 2 * sizeof(float) };
    CUstream stream;
    CUdeviceptr input, output;
    float(*pinned)[2];
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) ?: cuMemAlloc(&input, BYTES) ?: cuMemAlloc(&output, BYTES));
    CU(cuMemHostAlloc((void **)&pinned, CALLS * sizeof *pinned, 0));
    OK(tsvm_context_set_stream(gpu.context, "cuda", stream));
    cudasim_counters before = rig_count();
    for (int i = 0; i < CALLS; i++) {
        pinned[i][0] = (float)i, pinned[i][1] = 10;
        CU(cuMemcpyHtoDAsync(input, pinned[i], BYTES, stream));
        tsvm_value *x = kept(wrap(input, NULL, NULL)), *y = kept(wrap(output, NULL, NULL));
        OK(try_async(&gpu, NULL, NULL, ARGS(x), y, NULL));
        CU(cuMemcpyDtoHAsync(pinned[i], output, BYTES, stream));
    }
    expect_counted(before, stream_synchronisations, 0);
    expect_counted(before, event_synchronisations, 0);
    cr_expect_eq(rig_statistic(&gpu, "gpu_graph_launches"), CALLS - 1);
    CU(cuStreamSynchronize(stream));
    for (int i = 0; i < CALLS; i++)
        cr_expect_eq(pinned[i][0], i + 10);
    OK(tsvm_context_wait(gpu.context));
    OK(tsvm_context_set_stream(gpu.context, "cuda", TSVM_OWN_STREAM));
    CU(cuStreamDestroy(stream) ?: cuMemFree(input) ?: cuMemFree(output) ?: cuMemFreeHost(pinned));
    finish();
}

Test(async, a_result_can_be_read_copied_or_passed_on_at_once) {
    tsvm_value *x = PAIR(1, 2), *copy, *target = PAIR(0, 0);
    expect_pair(start(&gpu, NULL, NULL, ARGS(x)), 3, 2);
    OK(tsvm_value_clone(start(&gpu, NULL, NULL, ARGS(x)), &copy));
    expect_pair(kept(copy), 3, 2);
    expect_pair(start(&other, NULL, NULL, ARGS(start(&gpu, NULL, NULL, ARGS(x)))), 5, 2);
    OK(try_async(&other, NULL, NULL, ARGS(x), target, NULL));
    expect_text(rig_call(&gpu, NULL, ARGS(target)), "float32[2]{5., 2.}");
    start(&other, NULL, "negate", ARGS(target));
    expect_pair(target, -3, -2);
    finish();
}

Test(async, an_instance_may_move_to_another_context) {
    tsvm_instance *instance;
    tsvm_value *x = PAIR(1, 2), *doubled[3], *total;
    OK(tsvm_instance_new(gpu.module, &instance));
    for (int i = 0; i < 3; i++) {
        start(i == 2 ? &other : &gpu, instance, "add", ARGS(x));
        doubled[i] = start(i == 2 ? &gpu : &other, instance, "twice", NULL);
    }
    OK(tsvm_instance_get(instance, "total", &total));
    tsvm_instance_free(instance);
    expect_pair(kept(total), 3, 6);
    for (int i = 0; i < 3; i++)
        expect_pair(doubled[i], 2.F * (float)(i + 1), 4.F * (float)(i + 1));
    finish();
}

static void free_memory(void *address) {
    CU(cuMemFree(*(CUdeviceptr *)address));
    *(CUdeviceptr *)address = 0;
}

Test(async, the_hosts_memory_is_released_only_after_the_work) {
    CUdeviceptr address;
    CU(cuMemAlloc(&address, 8) ?: cuMemsetD8Async(address, 0, 8, NULL));
    tsvm_value *x = wrap(address, free_memory, &address), *y = start(&gpu, NULL, NULL, ARGS(x));
    tsvm_value_free(x);
    cr_expect_neq(address, 0);
    OK(tsvm_context_wait(gpu.context));
    cr_expect_eq(address, 0);
    expect_pair(y, 0, 0);
    finish();
}

/* Their temporaries share the pool's blocks, and arguments from the CPU the staging memory. */
Test(async, many_may_follow_each_other_on_any_streams) {
    enum { CALLS = 60 };
    tsvm_value *results[CALLS];
    for (int i = 0; i < CALLS; i++) {
        OK(tsvm_context_set_stream(gpu.context, "cuda", i % 2 ? NULL : TSVM_OWN_STREAM));
        tsvm_value *x = FLOATS(&gpu, "cpu", (float)i, 1);
        results[i] = start(&gpu, NULL, NULL, ARGS(x));
        tsvm_value_free(x);
        OK(i == 40 ? tsvm_context_trim(gpu.context) : NULL);
    }
    for (int i = 0; i < CALLS; i++)
        expect_pair(results[i], (float)i + 1, 1);
    finish();
}

Test(async, an_argument_on_the_cpu_is_written_on_return) {
    tsvm_value *x = kept(FLOATS(&gpu, "cpu", 1, 2));
    start(&gpu, NULL, "negate", ARGS(x));
    cr_expect_eq(*(float *)tsvm_value_data(x), -1);
    finish();
}

/* Gives the errors' texts, wherever they come out. */
static void start_picks(tsvm_text *errors, const int64_t *indices, size_t count) {
    tsvm_value *x = PAIR(1, 2), *on_gpu[8];
    for (size_t i = 0; i < count; i++)
        on_gpu[i] = INDEX(indices[i]);
    for (size_t i = 0; i < count;) {
        tsvm_status *status = try_async(&gpu, NULL, "pick", ARGS(x, on_gpu[i]), NULL, NULL);
        tsvm_text_printf(errors, "%s", status ? tsvm_status_message(status) : "");
        i += !status;
        tsvm_status_free(status);
    }
}

Test(async, each_late_error_is_returned_once_and_in_order) {
    tsvm_text errors = {0};
    start_picks(&errors, (int64_t[]){0, 55, 1, 66, 0}, 5);
    for (tsvm_status *status; (status = tsvm_context_wait(gpu.context)); tsvm_status_free(status)) {
        cr_expect_eq(tsvm_status_code(status), TSVM_ERR_INDEX);
        tsvm_text_printf(&errors, "%s", tsvm_status_message(status));
    }
    const char *rest = tsvm_text_string(&errors);
    for (const char *const *part =
             OPTIONS("55", "index_select", "call number 2", "66", "call number 4");
         *part; part++)
        cr_assert_not_null(rest = strstr(rest, *part), "%s in %s", *part,
                           tsvm_text_string(&errors));
    expect_text(rest, "call number 4");
    tsvm_text_free(&errors);
    finish();
}

Test(async, or_by_the_next_call_which_is_then_not_made) {
    tsvm_value *x = PAIR(1, 2);
    start(&gpu, NULL, "pick", ARGS(x, INDEX(55)));
    OK(tsvm_context_trim(gpu.context));
    expect_contains(rig_call(&gpu, "add", ARGS(x)), "asynchronous call number 1");
    expect_text(rig_call(&gpu, "add", ARGS(x)), "float32[2]{1., 2.}");
    finish();
}

Test(async, or_else_goes_to_the_log) {
    start(&other, NULL, "pick", ARGS(PAIR(1, 2), INDEX(55)));
    tsvm_context_free(other.context);
    other.context = NULL;
    expect_contains(tsvm_text_string(&logged), "55");
    finish();
}

static tsvm_value *targets(tsvm_value *first, tsvm_value *second) {
    tsvm_value *none, *key, *dict, *all;
    OK(tsvm_value_new_none(&none));
    OK(tsvm_value_new_string("x", 1, &key));
    OK(tsvm_value_new_dict(ARGS(kept(key)), &second, 1, &dict));
    OK(tsvm_value_new_tuple(ARGS(first, kept(none), kept(dict)), 3, &all));
    return kept(all);
}

Test(async, into_mirrors_the_result_and_may_be_the_arguments) {
    tsvm_value *x = PAIR(1, 2), *y = PAIR(3, 4), *on_cpu = kept(FLOATS(&gpu, "cpu", 0, 0));
    OK(try_async(&gpu, NULL, "swap", ARGS(x, y), targets(x, y), NULL));
    expect_pair(x, 3, 4);
    expect_pair(y, 1, 2);
    OK(try_async(&gpu, NULL, NULL, ARGS(y), on_cpu, NULL));
    expect_pair(on_cpu, 3, 2);
    FAILS(
        try_async(&gpu, NULL, "swap", ARGS(x, y), targets(x, kept(FLOATS(&gpu, "cuda", 0))), NULL),
        TSVM_ERR_SHAPE, "has float32[1]");
    FAILS(try_async(&gpu, NULL, NULL, ARGS(x), kept(INTS(&gpu, "cuda", 0, 0)), NULL), TSVM_ERR_TYPE,
          "has int64[2]");
    FAILS(try_async(&gpu, NULL, NULL, ARGS(x), targets(x, y), NULL), TSVM_ERR_TYPE,
          "to match the result");
    expect_pair(x, 3, 4);
    finish();
}

Test(async, a_gradient_can_go_into_the_hosts_tensors) {
    rig open =
        rig_open(NULL,
                 "def forward(self, x: Tensor) -> Any:\n"
                 "  p = torch.requires_grad_(torch.detach(x))\n"
                 "  squares = torch.mul(p, p)\n"
                 "  return (squares, torch.grad([torch.sum(squares)], [p], None, None, True)[0])",
                 OPTIONS("device=cuda"), NULL);
    tsvm_value *squares = PAIR(0, 0), *slopes = PAIR(0, 0), *both;
    OK(tsvm_value_new_tuple(ARGS(squares, slopes), 2, &both));
    OK(try_async(&open, NULL, NULL, ARGS(PAIR(1, 3)), kept(both), NULL));
    expect_pair(squares, 1, 9);
    expect_pair(slopes, 2, 6);
    rig_free(&open);
    finish();
}

Test(async, a_failure_of_any_driver_call_is_told_or_does_no_harm) {
    NEEDS(on_simulator());
    tsvm_value *x = PAIR(1, 2), *index = INDEX(55);
    for (int64_t nth = 1; !cudasim_failure_pending(); nth++) {
        rig fresh = gpu;
        OK(tsvm_context_new(gpu.module, NULL, &fresh.context));
        cudasim_fail_call(nth);
        tsvm_status *status = try_async(&fresh, NULL, "pick", ARGS(x, index), NULL, NULL);
        status = tsvm_status_first(status, tsvm_context_wait(fresh.context));
        cr_expect_not_null(status, "call %d", (int)nth);
        tsvm_status_free(status);
        tsvm_context_free(fresh.context);
    }
    cudasim_fail_call(0);
    finish();
}

Test(async, a_module_on_the_cpu_refuses) {
    rig cpu = rig_open_script(NULL, model);
    FAILS(try_async(&cpu, NULL, "twice", NULL, NULL, NULL), TSVM_ERR_DEVICE, "has no GPU");
    FAILS(tsvm_context_wait(cpu.context), TSVM_ERR_DEVICE, "has no GPU");
    rig_free(&cpu);
    finish();
}
