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
    .methods =
        "def forward(self, x: Tensor) -> Any:\n"
        "  y = torch.contiguous(x, memory_format=2)\n"
        "  return (torch.relu(torch.linear(x, self.w, self.b)),\n"
        "          torch.relu(torch.conv2d(y, torch.view(self.w, [8, 8, 1, 1]), self.b, [2])))",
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
               vendor->trust[TSVM_FLOAT32] == TSVM_TRUSTED ? "used" : "missing, or not trusted");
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
    cr_expect_eq(cudasim_count_runs("late_epilogue"), 2 * LIBRARIES);
    expect_text(tsvm_text_string(&logged), "");
}

/* Whether a product, a 1x1 convolution and a wider one each round to TF32, as three digits. */
static const char *find_tf32(const char *option, const char *other) {
    static char digits[4];
    rig open = rig_open(
        NULL,
        "def forward(self, x: Tensor) -> Tensor:\n"
        "  image = torch.contiguous(torch.repeat(x, [4, 256, 16, 16]), memory_format=2)\n"
        "  w = torch.view(torch.eye(256), [256, 256, 1, 1])\n"
        "  wide = torch.constant_pad_nd(torch.slice(w, 0, 0, 32), [0, 1])\n"
        "  all = [torch.mm(torch.repeat(x, [256, 256]), torch.eye(256)),\n"
        "         torch.conv2d(image, w), torch.conv2d(image, wide)]\n"
        "  return torch.stack([torch.amax(all[0]), torch.amax(all[1]), torch.amax(all[2])])",
        OPTIONS("device=cuda", option, other), NULL);
    float numbers[3];
    tsvm_value *x = FLOATS(&open, "cpu", 1 + 0x1p-20F), *result;
    OK(rig_try(&open, NULL, ARGS(x), &result));
    OK(tsvm_value_read(result, TSVM_FLOAT32, numbers, 3));
    for (int i = 0; i < 3; i++)
        digits[i] = numbers[i] == 1 ? '1' : numbers[i] == 1 + 0x1p-20F ? '0' : '?';
    tsvm_value_free(result);
    tsvm_value_free(x);
    rig_close(&open);
    return digits;
}

/* A real library may choose not to use it. */
Test(vendors, tf32_is_used_only_where_it_is_asked_for) {
    expect_text(find_tf32(NULL, NULL), "000");
    cr_expect_eq(find_tf32("cuda.tf32_convolutions=on", NULL)[0], '0');
    expect_text(find_tf32("cuda.tf32_products=on", NULL) + 1, "00");
    NEEDS(on_simulator() && LIBRARIES == 2);
    expect_text(find_tf32("cuda.tf32=on", NULL), "111");
    expect_text(find_tf32("cuda.tf32_products=off", "cuda.tf32=on"), "011");
    expect_text(find_tf32("cuda.tf32_products=on", NULL), "100");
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

static const tsvm_plan_cache *cublas_plans(const rig *open) {
    const tsvm_session *session = open->context->machine.exec.backend_state;
    return &session->queues[0]->vendors[TSVM_CUBLAS]->shared->plans;
}

/* With captures, whose graphs outlive the cache's hold on their plans. */
Test(vendors, a_full_cache_drops_one_plan_and_no_graph) {
    const char *methods = "def forward(self, x: Tensor) -> Tensor:\n"
                          "  return torch.cumsum(torch.neg(torch.mm(x, torch.t(x))), 0)";
    rig cpu = rig_open(NULL, methods, NULL, NULL),
        gpu = rig_open(NULL, methods, OPTIONS("device=cuda", "cuda.capture=on"), NULL);
    for (int round = 0; round < TSVM_MOST_PLANS + 100; round++) {
        expect_same_call(&cpu, &gpu, ARGS(NOISE(&seed, 5, 1 + round)), "many shapes");
        int64_t replays = rig_statistic(&gpu, "gpu_graph_launches");
        expect_same_call(&cpu, &gpu, ARGS(NOISE(&seed, 6, 40)), "the usual shape");
        cr_assert(round < 4 || rig_statistic(&gpu, "gpu_graph_launches") == replays + 1);
    }
    cr_expect(!on_simulator() || cublas_plans(&gpu)->entries.count == TSVM_MOST_PLANS);
    rig_free(&cpu);
    rig_close(&gpu);
}

Test(vendors, a_second_context_makes_no_plan_and_holds_no_trial) {
    NEEDS(on_simulator());
    rig cpu = rig_open_script(NULL, layers), first = open_layers("device=cuda"), second = first;
    OK(tsvm_context_new(first.module, NULL, &second.context));
    expect_same_call(&cpu, &first, ARGS(NOISE(&seed, 1, 8, 6, 8)), "first");
    size_t plans = cublas_plans(&first)->entries.count;
    tsvm_context_free(first.context);
    expect_same_call(&cpu, &second, ARGS(NOISE(&seed, 1, 8, 6, 8)), "second");
    cr_expect_eq(cublas_plans(&second)->entries.count, plans);
    cr_expect_eq(count_vendors_calls(&second), LIBRARIES);
    cr_expect_eq(cudasim_count_runs("late_epilogue"), 0);
    rig_free(&cpu);
    rig_close(&second);
}

/* Gives the count of one library's calls in a warm call, whose answer must be the CPU's. */
static int64_t compare_layer(const char *statistic, const char *weight, const char *body,
                             const int64_t *sizes, size_t rank) {
    char setup[512], methods[1024];
    snprintf(setup, sizeof setup,
             "i = torch.arange(torch.numel(torch.empty(%s)))\n"
             "self.w = torch.view(torch.sub(torch.remainder(torch.mul(i, i), 5), 2.), %s)\n"
             "self.b = torch.sub(torch.arange(12), 5.)",
             weight, weight);
    snprintf(methods, sizeof methods,
             "def forward(self, x: Tensor) -> Any:\n  w = self.w\n  b = self.b\n%s", body);
    script_model model = {layers.attributes, setup, methods};
    rig cpu = rig_open_script(NULL, model);
    model.options = OPTIONS(last_gpu(), "cuda.pool=off");
    rig gpu = rig_open_script(NULL, model);
    int64_t calls = 0;
    for (int round = 0; round < 2; round++) {
        calls = rig_statistic(&gpu, statistic);
        expect_same_call(&cpu, &gpu, ARGS(rig_noise(&seed, sizes, rank)), body);
    }
    calls = rig_statistic(&gpu, statistic) - calls;
    rig_free(&cpu);
    rig_close(&gpu);
    return calls;
}

#define LAST "torch.contiguous(x, memory_format=2)"

Test(vendors, a_1x1_convolution_is_a_product) {
    static const struct {
        const char *weight, *body;
        int64_t products;
    } cases[] = {
        {"[12, 12, 1, 1]",
         "  y = " LAST "\n  return torch.relu(torch.add(torch.conv2d(y, w, b), y))", 1},
        {"[12, 8, 1, 1]", "  return torch.conv2d(torch.slice(" LAST ", 1, 4), w, b)", 1},
        {"[12, 12, 1, 1]", "  return torch.conv_transpose2d(" LAST ", w, b)", 1},
        {"[12, 12, 1, 1]", "  return torch.conv2d(torch.slice(" LAST ", 3, 1), w, b)", 0},
        {"[12, 12, 1, 1]", "  return torch.conv2d(" LAST ", w, b, [2], [1])", 0},
        {"[12, 6, 1, 1]", "  return torch.conv2d(" LAST ", w, b, [1], [0], [1], 2)", 0},
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(cases); i++) {
        int64_t calls = compare_layer("cublas_calls", cases[i].weight, cases[i].body,
                                      (int64_t[]){2, 12, 3, 3}, 4);
        cr_expect(!on_simulator() || calls == cases[i].products, "%s", cases[i].body);
    }
}

Test(vendors, a_second_pass_does_the_epilogue_that_a_library_has_no_plan_for) {
    NEEDS(on_simulator());
    setenv("CUDASIM_FAULT", "no-epilogue", 1);
    const char *body = "  y = torch.relu(torch.add(torch.linear(x, w, b), torch.neg(x)))\n"
                       "  return (y, torch.linear(torch.to(x, 7), torch.to(w, 7), torch.to(b, 7)))";
    cr_expect_eq(compare_layer("cublas_calls", "[12, 12]", body, (int64_t[]){9, 12}, 2), 2);
    cr_expect_gt(cudasim_count_runs("late_epilogue_f64"), 0);
}

#ifdef TSVM_HAS_CUDNN
Test(vendors, transposed_convolutions_go_to_cudnn) {
    static const char *const endings[] = {"y", "torch.relu(y)",
                                          "torch.silu(torch.add(y, torch.ones_like(y)))"};
    int64_t calls = 0, rounds = 36;
    for (int round = 0; round < rounds; round++) {
        int rank = 1 + round % 3, groups = rig_between(&seed, 1, 2),
            stride = rig_between(&seed, 1, 3);
        int taps = rig_between(&seed, 2, 4), dtype = round % 4 == 3 ? TSVM_FLOAT16 : TSVM_FLOAT32;
        char weight[64], body[512];
        snprintf(weight, sizeof weight, "[8, %d, %d%s]", 12 / groups, taps,
                 &", 2, 3"[9 - 3 * rank]);
        snprintf(
            body, sizeof body,
            "  y = torch.conv_transpose%dd(torch.to(%s, %d), torch.to(w, %d), torch.to(b, %d), [%d], [%d], [%d], %d, [%d])\n  return %s",
            rank, rank == 2 && round % 2 ? LAST : "x", dtype, dtype, dtype, stride,
            rig_between(&seed, 0, 1), rig_between(&seed, 0, stride - 1), groups,
            rig_between(&seed, 1, 2),
            endings[rig_between(&seed, 0, dtype == TSVM_FLOAT32 ? 2 : 1)]);
        calls += compare_layer("cudnn_calls", weight, body, (int64_t[]){2, 8, 5, 3, 4}, 2 + rank);
    }
    cr_expect(!on_simulator() || calls == rounds, "%d", (int)calls);
}

/* With TF32, cuDNN ranks tensor cores first for the one and has none for the other. */
Test(vendors, relu_is_judged_for_each_engine) {
    NEEDS(on_simulator());
    setenv("CUDASIM_FAULT", "tensor-cores-drop-nan", 1);
    script_model model = {
        "w : Tensor\nv : Tensor\nb : Tensor",
        "self.w = torch.ones([64, 64, 3, 3])\nself.v = torch.ones([64, 1, 3, 3])\nself.b = torch.ones([64])",
        "def forward(self, x: Tensor) -> Any:\n  y = " LAST "\n"
        "  return (torch.relu(torch.conv2d(y, self.w, self.b)),\n"
        "          torch.relu(torch.conv2d(torch.contiguous(torch.slice(y, 1, 0, 1)), self.v, self.b)))"};
    rig cpu = rig_open_script(NULL, model);
    model.options = OPTIONS("device=cuda", "cuda.tf32_convolutions=on");
    rig gpu = rig_open_script(NULL, model);
    tsvm_value *x = NOISE(&seed, 2, 64, 8, 8);
    *(float *)tsvm_value_data(x) = NAN;
    expect_same_call(&cpu, &gpu, ARGS(x), "two engines");
    cr_expect_eq(rig_statistic(&gpu, "cudnn_calls"), 1 + 2);
    cr_expect_eq(cudasim_count_runs("late_epilogue"), 1);
    rig_free(&cpu);
    rig_close(&gpu);
}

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
    OK(tsvm_cudnn_run(queue, &job, &done));
    tsvm_launch_list_clear(&queue->launches);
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
#endif
