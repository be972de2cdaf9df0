/* cuBLAS and cuDNN are used where they can be trusted, and only there. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ops/compute/cuda/vendors/vendor.h"
#include "ops/dispatch/session.h"
#include "tests/cuda/rig.h"
#include "tests/support/scratch.h"
#include "vm/api/context.h"

#ifdef TSVM_HAS_CUDNN
enum { LIBRARIES = 2 };
#else
enum { LIBRARIES = 1 };
#endif

static tsvm_text logged;
static uint64_t seed;

static void log_warning(void *user, tsvm_log_kind kind, const char *message) {
    cr_expect_eq(kind, TSVM_LOG_WARNING);
    tsvm_text_printf(user, "%s\n", message);
}

static const script_model layers = {
    .attributes = "w : Tensor\nb : Tensor",
    .setup = "self.w = torch.view(torch.sub(torch.remainder(torch.arange(64), 5), 2.), [8, 8])\n"
             "self.b = torch.arange(8.)",
    .methods = "def forward(self, x: Tensor) -> Any:\n"
               "  y = torch.contiguous(x, memory_format=2)\n"
               "  return (torch.relu(torch.linear(x, self.w, self.b)),\n"
               "          torch.relu(torch.conv2d(y, torch.view(self.w, [8, 8, 1, 1]), self.b)))",
};

static rig open_layers(const char *option) {
    tsvm_loader *loader;
    OK(tsvm_loader_new(&loader));
    tsvm_loader_set_log(loader, log_warning, &logged);
    script_model model = layers;
    model.options = OPTIONS(last_gpu(), option);
    rig open = rig_open_script(loader, model);
    tsvm_loader_free(loader);
    return open;
}

static int64_t count_vendors_calls(const rig *open) {
    return rig_statistic(open, "cublas_calls") + rig_statistic(open, "cudnn_calls");
}

/* For the report of tools/gpu-check. */
static void print_findings(const rig *open) {
    const tsvm_session *session = open->context->machine.exec.backend_state;
    for (int i = 0; i < LIBRARIES; i++) {
        const tsvm_vendor *vendor = session->queues[count_gpus() - 1]->vendors[i];
        printf("note %s is %s.\n", vendor->class_of->title,
               vendor->trust[TSVM_FLOAT32] != TSVM_TRUSTED ? "missing, or not trusted"
               : !vendor->drops_nan                        ? "used, with its ReLU"
                                                           : "used, but not its ReLU");
    }
}

/* Expects the CPU's answers to an input with a NaN, and gives how many of a warm call's two layers
 * went to a library. */
static int64_t run_layers(const char *option) {
    rig cpu = rig_open_script(NULL, layers), gpu = open_layers(option);
    int64_t calls = 0;
    for (int round = 0; round < 2; round++) {
        tsvm_value *x = NOISE(&seed, 1, 8, 6, 8);
        *(float *)tsvm_value_data(x) = NAN;
        calls = count_vendors_calls(&gpu);
        expect_same_call(&cpu, &gpu, ARGS(x), "layers");
    }
    calls = count_vendors_calls(&gpu) - calls;
    if (!on_simulator())
        print_findings(&gpu);
    rig_free(&cpu);
    rig_close(&gpu);
    return calls;
}

static void forget_log(void) {
    tsvm_text_free(&logged);
}

TestSuite(vendors, .fini = forget_log);

Test(vendors, pass_their_trials_and_are_used) {
    int64_t calls = run_layers(NULL);
    cr_expect(!on_simulator() || calls == LIBRARIES);
    expect_text(tsvm_text_string(&logged), "");
}

Test(vendors, each_can_be_turned_off) {
    NEEDS(on_simulator());
    cr_expect_eq(run_layers("cuda.cublas=off"), LIBRARIES - 1);
    cr_expect_eq(run_layers("cuda.cudnn=off"), 1);
}

Test(vendors, one_that_gives_wrong_sums_is_left_out_with_a_warning) {
    NEEDS(on_simulator());
    setenv("CUDASIM_FAULT", "wrong-sums", 1);
    cr_expect_eq(run_layers(NULL), 0);
    expect_contains(tsvm_text_string(&logged),
                    "own kernels stand in for cuBLAS on cuda:1: in a trial in float32");
    cr_expect(LIBRARIES == 1 || strstr(tsvm_text_string(&logged), "stand in for cuDNN"));
}

Test(vendors, and_so_is_one_that_does_not_start) {
    NEEDS(on_simulator());
    setenv("CUDASIM_FAULT", "no-handle", 1);
    cr_expect_eq(run_layers(NULL), 0);
    expect_contains(tsvm_text_string(&logged),
                    "cublasLtCreate failed with CUBLAS_STATUS_NOT_INITIALIZED");
}

Test(vendors, a_relu_that_drops_nan_is_not_used) {
    NEEDS(on_simulator());
    setenv("CUDASIM_FAULT", "relu-drops-nan", 1);
    cr_expect_eq(run_layers(NULL), LIBRARIES);
    expect_text(tsvm_text_string(&logged), "");
}

/* An empty file hides each of them. */
Test(vendors, a_library_that_is_missing_is_passed_over_in_silence) {
    NEEDS(on_simulator());
    char command[2048];
    snprintf(
        command, sizeof command,
        "folder=$(mktemp -d) && for name in cublasLt.so.%d cudnn.so.9; do : > $folder/lib$name; done && "
        "LD_LIBRARY_PATH=$folder:'%s/cudasim' '%s/runmodel' replay --device cuda '%s' '%s' 2>&1 >/dev/null; "
        "echo $?; rm -r $folder",
        CUDA_VERSION / 1000, TSVM_BUILD_DIR, TSVM_BUILD_DIR, FIXTURE("gpu_resnet.pt"),
        FIXTURE("gpu_resnet.calls.pt"));
    expect_printed(command, "0\n");
}

static float multiply_by_one(const char *option, float number) {
    rig open = rig_open(NULL,
                        "def forward(self, x: Tensor) -> Tensor:\n"
                        "  y = torch.mm(torch.repeat(x, [256, 256]), torch.eye(256))\n"
                        "  return torch.select(torch.view(y, [-1]), 0, 0)",
                        OPTIONS("device=cuda", option), NULL);
    tsvm_value *x = FLOATS(&open, "cpu", number), *result;
    OK(rig_try(&open, NULL, ARGS(x), &result));
    OK(tsvm_value_read(result, TSVM_FLOAT32, &number, 1));
    tsvm_value_free(result);
    tsvm_value_free(x);
    rig_close(&open);
    return number;
}

Test(vendors, tf32_is_used_only_when_asked_for) {
    const float fine = 1 + 0x1p-20F;
    cr_expect_eq(multiply_by_one(NULL, fine), fine);
    cr_expect(multiply_by_one("cuda.tf32=on", fine) == 1 || !on_simulator());
}

Test(vendors, half_types_reach_them_with_no_cast) {
    NEEDS(on_simulator());
    rig open = rig_open(NULL,
                        "def forward(self, x: Tensor) -> Any:\n"
                        "  return (torch.matmul(x, x), torch.conv2d(x, x))",
                        OPTIONS("device=cuda"), NULL);
    static const tsvm_dtype halves[] = {TSVM_FLOAT16, TSVM_BFLOAT16};
    for (int i = 0; i < 4; i++) {
        tsvm_value *x, *result;
        int64_t calls = count_vendors_calls(&open);
        OK(tsvm_value_new_tensor(halves[i / 2], (int64_t[]){8, 8, 8, 8}, 4, NULL, &x));
        OK(rig_try(&open, NULL, ARGS(x), &result));
        cr_expect(i % 2 == 0 || count_vendors_calls(&open) == calls + LIBRARIES);
        tsvm_value_free(result);
        tsvm_value_free(x);
    }
    cr_expect_eq(cudasim_count_runs("cast"), 0);
    rig_close(&open);
}

Test(vendors, keep_a_bounded_number_of_plans) {
    const char *methods = "def forward(self, x: Tensor) -> Tensor:\n"
                          "  return torch.cumsum(torch.neg(torch.mm(x, torch.t(x))), 0)";
    rig cpu = rig_open(NULL, methods, NULL, NULL),
        gpu = rig_open(NULL, methods, OPTIONS("device=cuda"), NULL);
    for (int round = 0; round < 1400; round++)
        expect_same_call(&cpu, &gpu, ARGS(NOISE(&seed, 5, 1 + round / 2 % 600)), "many shapes");
    const tsvm_session *session = gpu.context->machine.exec.backend_state;
    cr_expect_lt(session->queues[0]->vendors[TSVM_CUBLAS]->plans.count, 600);
    rig_free(&cpu);
    rig_close(&gpu);
}

#ifdef TSVM_HAS_CUDNN
typedef struct {
    int64_t channels, side, filters, height, width, stride, pad_height, pad_width, groups;
} convolution;

/* Its elements are never touched. */
static tsvm_ncdhw volume_of(int64_t batch, int64_t channels, int64_t height, int64_t width) {
    int64_t row = width * channels;
    return (tsvm_ncdhw){
        (void *)256, {batch, channels, 1, height, width}, {height * row, 1, 0, row, channels}};
}

/* The call goes no further than the launch list. */
static bool has_plan(tsvm_queue *queue, const convolution *shape, tsvm_dtype dtype, int64_t batch) {
    int64_t height = (shape->side + 2 * shape->pad_height - shape->height) / shape->stride + 1;
    int64_t width = (shape->side + 2 * shape->pad_width - shape->width) / shape->stride + 1;
    tsvm_conv job = {
        tsvm_uniform_dtypes(dtype),
        {{1, shape->stride, shape->stride},
         {1, 1, 1},
         {0, shape->pad_height, shape->pad_width},
         shape->groups},
        volume_of(batch, shape->channels, shape->side, shape->side),
        volume_of(shape->filters, shape->channels / shape->groups, shape->height, shape->width),
        volume_of(batch, shape->filters, height, width),
        .epilogue.bias = (void *)256};
    bool done;
    OK(tsvm_cudnn_conv(queue, &job, &done));
    queue->launches.commands.count = queue->launches.jobs.count = 0;
    tsvm_exec_release_to(queue->exec, 0);
    return done;
}

static int count_unplanned(const char *fault, tsvm_dtype dtype, int64_t batch) {
    setenv("CUDASIM_FAULT", fault, 1);
    rig open = open_layers(NULL);
    tsvm_exec *exec = &open.context->machine.exec;
    tsvm_queue *queue;
    OK(tsvm_session_enter(exec));
    OK(tsvm_session_queue(exec->backend_state, exec->device, &queue));
    tsvm_text table = file_bytes(TSVM_SOURCE_DIR "/tests/fixtures/convolution_shapes.txt");
    int count = 0, unplanned = 0;
    for (char *line = strchr(tsvm_text_string(&table), '\n'); line[1]; count++) {
        int64_t numbers[sizeof(convolution) / sizeof(int64_t)];
        convolution shape;
        for (size_t i = 0; i < TSVM_COUNT_OF(numbers); i++)
            numbers[i] = strtoll(line, &line, 10);
        memcpy(&shape, numbers, sizeof shape);
        unplanned += !has_plan(queue, &shape, dtype, batch);
        if (!on_simulator() && !queue->vendors[TSVM_CUDNN]->handle)
            cr_skip_test("it needs cuDNN");
    }
    cr_expect_gt(count, 250);
    tsvm_text_free(&table);
    OK(tsvm_session_leave(exec, NULL));
    rig_close(&open);
    return unplanned;
}

Test(vendors, cudnn_has_a_plan_for_every_convolution_of_the_eleven_classifiers) {
    cr_expect_eq(count_unplanned("", TSVM_FLOAT16, 64), 0);
}

Test(vendors, and_in_float32_one_that_does_not_mix_windows) {
    cr_expect_eq(count_unplanned("ranks-winograd", TSVM_FLOAT32, 1), 0);
}

/* For a few shapes every ranked engine uses TF32. */
Test(vendors, and_nearly_always_one_that_its_heuristics_rank) {
    cr_expect_lt(count_unplanned("no-fallback", TSVM_FLOAT32, 64), 10);
}

Test(vendors, a_cudnn_that_would_abort_is_not_started) {
    NEEDS(on_simulator());
    char command[2048];
    snprintf(
        command, sizeof command,
        "cd '%s' && folder=$(mktemp -d) && cp cudasim/libcudnn.so.9 $folder && "
        "CUDASIM_FAULT=no-handle LD_LIBRARY_PATH=$folder:cudasim ./runmodel replay --device cuda "
        "--option cuda.cublas=off '%s' '%s' 2>&1 >/dev/null; echo $?; rm -r $folder",
        TSVM_BUILD_DIR, FIXTURE("gpu_resnet.pt"), FIXTURE("gpu_resnet.calls.pt"));
    expect_printed(command, "0\n");
}
#endif
