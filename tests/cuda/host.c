/* tsvm beside a host that uses CUDA itself: its waits, its captures, its streams and its forks. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/cuda/rig.h"
#include "vm/api/dlpack.h"

#define CU(call) cr_assert_eq(call, CUDA_SUCCESS, "%s: %s", #call, first_hazard())

enum { COUNT = 64, BYTES = COUNT * sizeof(float) };

static const char *const methods =
    "def forward(self, x: Tensor) -> Tensor:\n"
    "  return torch.add(x, 1)\n"
    "def powers(self, x: Tensor, rounds: int) -> Tensor:\n"
    "  y = torch.view(x, [8, 8])\n"
    "  for _ in range(rounds):\n"
    "    y = torch.flip(torch.cumsum(torch.flip(torch.mm(y, y), [0]), 0), [1])\n"
    "  return torch.add(y, 1)";

static CUcontext primary;
static CUdeviceptr buffer, ballast;
enum { BALLAST_BYTES = 1 << 20 };

static void set_up(void) {
    CU(cuInit(0) ?: cuDevicePrimaryCtxRetain(&primary, 0) ?: cuCtxSetCurrent(primary));
    CU(cuMemAlloc(&buffer, BYTES) ?: cuMemAlloc(&ballast, BALLAST_BYTES));
    CU(cuMemsetD8Async(buffer, 0xFF, BYTES, NULL) ?: cuStreamSynchronize(NULL));
}

TestSuite(host, .init = set_up);

static rig open_on_gpu(const char *option) {
    return rig_open(NULL, methods, OPTIONS("device=cuda", option), NULL);
}

/* The simulator runs work as late as it may. A real GPU must be kept busy for the same effect. */
static void delay(CUstream stream) {
    for (int i = 0; !on_simulator() && i < 900; i++)
        CU(cuMemsetD8Async(ballast, i, BALLAST_BYTES, stream));
}

static void zero_late(CUstream stream) {
    delay(stream);
    CU(cuMemsetD8Async(buffer, 0, BYTES, stream));
}

/* Frees the tensor. */
static void expect_all(tsvm_value *tensor, float wanted) {
    float got[COUNT];
    OK(tsvm_value_read(tensor, TSVM_FLOAT32, got, COUNT));
    cr_expect(got[0] == wanted && got[COUNT - 1] == wanted, "got %g: %s", got[0], first_hazard());
    tsvm_value_free(tensor);
}

static tsvm_value *add_one(const rig *open, tsvm_value *x) {
    tsvm_value *result;
    OK(rig_try(open, NULL, ARGS(x), &result));
    return result;
}

/* With cuBLAS between kernels of our own. */
static void call_powers(const rig *open, int rounds) {
    tsvm_value *zeros = rig_tensor(open, "cpu", TSVM_FLOAT32, NULL, COUNT), *count, *result;
    OK(tsvm_value_new_int(rounds, &count));
    OK(rig_try(open, "powers", ARGS(zeros, count), &result));
    expect_all(result, 1);
    tsvm_value_free(count);
    tsvm_value_free(zeros);
}

static void finish(rig *open) {
    rig_free(open);
    cr_expect_eq(rig_count().hazards, 0, "%s", first_hazard());
}

static atomic_bool finished;

static void *wait_for_device(void *unused) {
    CU(cuCtxSetCurrent(primary));
    while (!finished) {
        CU(cuCtxSynchronize());
        usleep(20);
    }
    return unused;
}

/* Opens, loads libraries, allocates, builds graphs, trims and frees. */
static void *live_a_whole_life(void *unused) {
    rig open = open_on_gpu(NULL);
    for (int i = 0; i < 3; i++)
        call_powers(&open, 2);
    cr_expect_gt(rig_statistic(&open, "gpu_graph_launches"), 0);
    tsvm_value *x = rig_tensor(&open, "cuda", TSVM_FLOAT32, NULL, COUNT), *copy;
    cr_expect(tsvm_value_data(x) != NULL);
    OK(tsvm_value_clone(x, &copy));
    expect_all(add_one(&open, x), 1);
    OK(tsvm_context_trim(open.context));
    finish(&open);
    expect_all(copy, 0);
    tsvm_value_free(x);
    return unused;
}

static void *live_lives(void *unused) {
    while (!finished)
        live_a_whole_life(NULL);
    return unused;
}

/* Each number of rounds makes new graphs. */
static void make_graphs_beside(void *(*neighbour)(void *), const char *option) {
    enum { LISTS = 30 };
    rig open = open_on_gpu(option);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, neighbour, NULL), 0);
    for (int i = 0; i < 3 * LISTS; i++)
        call_powers(&open, 20 + i / 3);
    finished = true;
    pthread_join(thread, NULL);
    cr_expect_gt(rig_statistic(&open, "gpu_graph_launches"), LISTS);
    finish(&open);
}

Test(host, may_wait_for_the_device_while_graphs_are_made) {
    make_graphs_beside(wait_for_device, NULL);
    cr_expect_eq(rig_count().captures, 0);
}

Test(host, that_asks_for_capture_may_open_and_free_other_modules_meanwhile) {
    make_graphs_beside(live_lives, "cuda.capture=on");
    cr_expect(!on_simulator() || rig_count().captures >= 30);
    cr_expect_lt(rig_count().library_handles, 3);
}

static void capture_beside_tsvm(unsigned stream_flags) {
    CUstream stream;
    CUgraph graph;
    pthread_t thread;
    CU(cuStreamCreate(&stream, stream_flags));
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CU(cuMemsetD8Async(buffer, 0, BYTES, stream));
    cr_assert_eq(pthread_create(&thread, NULL, live_a_whole_life, NULL), 0);
    pthread_join(thread, NULL);
    live_a_whole_life(NULL);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    CU(cuThreadExchangeStreamCaptureMode(&mode));
    cr_expect_eq(mode, CU_STREAM_CAPTURE_MODE_GLOBAL, "the thread's mode must be restored");
    CU(cuStreamEndCapture(stream, &graph));
    CU(cuGraphDestroy(graph) ?: cuStreamDestroy(stream));
}

Test(host, may_capture_a_graph_of_its_own) {
    capture_beside_tsvm(CU_STREAM_NON_BLOCKING);
}

Test(host, may_do_so_on_a_blocking_stream) {
    capture_beside_tsvm(CU_STREAM_DEFAULT);
}

Test(host, is_told_that_a_call_can_not_be_captured_and_keeps_its_capture) {
    rig open = open_on_gpu(NULL);
    tsvm_value *x = FLOATS(&open, "cpu", 1);
    CUstream stream;
    CUgraph graph;
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(tsvm_context_set_stream(open.context, "cuda", stream));
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    expect_contains(rig_call(&open, NULL, ARGS(x)), "a call can't be captured");
    CU(cuStreamEndCapture(stream, &graph) ?: cuGraphDestroy(graph));
    expect_text(rig_call(&open, NULL, ARGS(x)), "float32[1]{2.}");
    tsvm_value_free(x);
    finish(&open);
}

Test(host, means_the_default_stream_by_null) {
    rig open = open_on_gpu(NULL);
    void *own, *stream;
    OK(tsvm_context_stream(open.context, "cuda", &own));
    OK(tsvm_context_set_stream(open.context, "cuda", NULL));
    OK(tsvm_context_stream(open.context, "cuda", &stream));
    cr_expect_eq(stream, CU_STREAM_LEGACY);
    for (int i = 0; i < 3; i++)
        call_powers(&open, 2);
    OK(tsvm_context_set_stream(open.context, "cuda", TSVM_OWN_STREAM));
    OK(tsvm_context_stream(open.context, "cuda", &stream));
    cr_expect(stream == own && own != CU_STREAM_LEGACY);
    finish(&open);
}

Test(host, may_fill_its_memory_on_the_default_stream) {
    rig open = open_on_gpu(NULL);
    tsvm_value *x;
    OK(tsvm_context_wrap_tensor(open.context, "cuda", TSVM_FLOAT32, (int64_t[]){COUNT}, NULL, 1,
                                (void *)buffer, NULL, NULL, &x));
    for (int round = 0; round < 3; round++) {
        CU(cuMemsetD8Async(buffer, 0xFF, BYTES, NULL) ?: cuStreamSynchronize(NULL));
        zero_late(NULL);
        expect_all(add_one(&open, x), 1);
    }
    tsvm_value_free(x);
    finish(&open);
}

Test(host, may_lend_a_tensor_that_it_is_still_filling) {
    rig open = open_on_gpu(NULL), other = open_on_gpu(NULL);
    void *own;
    OK(tsvm_context_stream(open.context, "cuda", &own));
    for (int choice = 0; choice < 8; choice++) {
        tsvm_dl_tensor lent = {.major_version = 1,
                               .flags = choice & 1 ? TSVM_DL_READ_ONLY : 0,
                               .data = (void *)buffer,
                               .device_kind = choice & 2 ? TSVM_DL_MANAGED : TSVM_DL_CUDA,
                               .rank = 1,
                               .type_code = TSVM_DL_FLOAT,
                               .bits = 32,
                               .lanes = 1,
                               .sizes = (int64_t[]){COUNT}};
        CU(cuMemsetD8Async(buffer, 0xFF, BYTES, NULL) ?: cuStreamSynchronize(NULL));
        zero_late(choice & 4 ? own : NULL);
        tsvm_value *x;
        OK(tsvm_value_from_dlpack(open.context, (struct DLManagedTensorVersioned *)&lent, &x));
        expect_all(add_one(&other, x), 1);
        tsvm_value_free(x);
    }
    finish(&other);
    finish(&open);
}

/* Queues a copy of the result into `buffer`, and lets go of it at once, as PyTorch would. */
static void consume_late(tsvm_value *result) {
    struct DLManagedTensorVersioned *loan;
    OK(tsvm_value_to_dlpack(result, &loan));
    tsvm_value_free(result);
    delay(NULL);
    CU(cuMemcpyDtoDAsync(buffer, (CUdeviceptr)((tsvm_dl_tensor *)loan)->data, BYTES, NULL));
    ((tsvm_dl_tensor *)loan)->deleter(loan);
}

static void expect_consumed(float wanted) {
    float got;
    CU(cuMemcpyDtoH(&got, buffer, sizeof got));
    cr_expect_eq(got, wanted);
}

Test(host, may_return_a_tensor_that_it_is_still_reading) {
    rig open = open_on_gpu(NULL);
    tsvm_value *zeros = rig_tensor(&open, "cuda", TSVM_FLOAT32, NULL, COUNT);
    tsvm_value *ones = add_one(&open, zeros);
    consume_late(add_one(&open, zeros));
    tsvm_value *twos = add_one(&open, ones);
    expect_consumed(1);
    consume_late(twos);
    tsvm_value_free(ones);
    tsvm_value_free(zeros);
    finish(&open);
    expect_consumed(2);
}

static bool advises_on_fork(tsvm_status *status) {
    return strstr(tsvm_status_message(status), "open the module in each child") != NULL;
}

Test(host, that_forks_is_told_what_to_do) {
    rig open = open_on_gpu(NULL);
    tsvm_value *x = FLOATS(&open, "cuda", 1), *result;
    pid_t child = fork();
    if (child == 0) {
        tsvm_module *module;
        bool advised = advises_on_fork(rig_try(&open, NULL, ARGS(x), &result)) &&
                       advises_on_fork(tsvm_value_read(x, TSVM_FLOAT32, &(float){0}, 1)) &&
                       advises_on_fork(tsvm_module_open(FIXTURE("gpu_pipeline.pt"),
                                                        OPTIONS("device=cuda"), &module));
        tsvm_value_free(x);
        rig_free(&open);
        _exit(!advised);
    }
    int outcome;
    cr_assert_eq(waitpid(child, &outcome, 0), child);
    cr_expect_eq(outcome, 0);
    expect_text(rig_call(&open, NULL, ARGS(x)), "float32[1]{2.}");
    tsvm_value_free(x);
    finish(&open);
}
