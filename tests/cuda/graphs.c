/* A warm call is one graph, and whatever a model does between calls, the answers stay the CPU's. */
#include "ops/compute/cuda/runtime/graphs.h"
#include "tests/cuda/rig.h"
#include "tests/support/recorded.h"

enum { WARM_UPS = 3 };

static const char *const *const vendor_choices[] = {
    OPTIONS("cuda.cublas=on", "cuda.cudnn=on", "cuda.capture=on"),
    OPTIONS("cuda.cublas=off", "cuda.cudnn=off", "cuda.capture=off")};

/* Makes a recorded call with its arguments on the GPU, and gives the counters from just before. The
 * arguments are not the context's own memory, and are kept in `moved`, so that each call has new
 * addresses. */
static cudasim_counters call_recorded(const rig *open, const tsvm_value *record, tsvm_value **moved,
                                      tsvm_value **result) {
    const char *method;
    OK(tsvm_value_get_string(tsvm_value_find(record, "method"), &method, NULL));
    tsvm_context *mover;
    OK(tsvm_context_new(open->module, NULL, &mover));
    OK(tsvm_context_move(mover, tsvm_value_find(record, "args"), "cuda", moved));
    tsvm_context_free(mover);
    tsvm_value *args[] = {(tsvm_value *)tsvm_value_item(*moved, 0),
                          (tsvm_value *)tsvm_value_item(*moved, 1), NULL};
    cudasim_counters before = rig_count();
    OK(rig_try(open, method, args, result));
    return before;
}

static void expect_recorded_answer(const tsvm_value *record, tsvm_value *result) {
    const char *difference = value_difference(result, tsvm_value_find(record, "expected"), false);
    cr_expect_null(difference, "%s", difference);
    tsvm_value_free(result);
}

static void expect_one_graph(const char *model, const char *calls_file,
                             const char *const *vendors) {
    rig open = rig_open_file(model, OPTIONS("device=cuda", vendors[0], vendors[1], vendors[2]));
    tsvm_value *calls, *moved[WARM_UPS + 2], *result;
    OK(tsvm_value_load(calls_file, &calls));
    for (size_t i = 0; i < TSVM_COUNT_OF(moved); i++) {
        int64_t launches = rig_statistic(&open, "gpu_launches");
        int64_t graphs = rig_statistic(&open, "gpu_graph_launches");
        cudasim_counters before =
            call_recorded(&open, tsvm_value_item(calls, i), &moved[i], &result);
        if (i >= WARM_UPS) {
            cr_expect_eq(rig_statistic(&open, "gpu_launches"), launches);
            cr_expect_eq(rig_statistic(&open, "gpu_graph_launches"), graphs + 1);
            expect_counted(before, graph_launches, 1);
            expect_counted(before, launches, 0);
            expect_counted(before, graph_instantiations, 0);
            expect_counted(before, allocations, 0);
            expect_counted(before, uploads, 0);
            expect_counted(before, stream_synchronisations, 1);
        }
        expect_recorded_answer(tsvm_value_item(calls, i), result);
    }
    for (size_t i = 0; i < TSVM_COUNT_OF(moved); i++)
        tsvm_value_free(moved[i]);
    tsvm_value_free(calls);
    rig_close(&open);
}

Test(graphs, a_warm_resnet_is_one_launch_with_no_allocation_and_one_wait) {
    for (size_t i = 0; i < TSVM_COUNT_OF(vendor_choices); i++)
        expect_one_graph(FIXTURE("gpu_resnet.pt"), FIXTURE("gpu_resnet.calls.pt"),
                         vendor_choices[i]);
}

Test(graphs, and_so_is_a_warm_bert) {
    for (size_t i = 0; i < TSVM_COUNT_OF(vendor_choices); i++)
        expect_one_graph(FIXTURE("gpu_bert.pt"), FIXTURE("gpu_bert.calls.pt"), vendor_choices[i]);
}

Test(graphs, by_default_lie_between_the_vendors_calls_and_are_never_captured) {
    rig open = rig_open_file(FIXTURE("gpu_bert.pt"), OPTIONS("device=cuda"));
    tsvm_value *calls, *moved[WARM_UPS + 2], *result;
    OK(tsvm_value_load(FIXTURE("gpu_bert.calls.pt"), &calls));
    for (size_t i = 0; i < TSVM_COUNT_OF(moved); i++) {
        int64_t graphs = rig_statistic(&open, "gpu_graph_launches");
        cudasim_counters before =
            call_recorded(&open, tsvm_value_item(calls, i), &moved[i], &result);
        if (i >= WARM_UPS) {
            cr_expect_gt(rig_statistic(&open, "gpu_graph_launches"), graphs);
            expect_counted(before, graph_instantiations, 0);
            expect_counted(before, stream_synchronisations, 1);
        }
        expect_recorded_answer(tsvm_value_item(calls, i), result);
    }
    cr_expect_eq(rig_count().captures, 0);
    for (size_t i = 0; i < TSVM_COUNT_OF(moved); i++)
        tsvm_value_free(moved[i]);
    tsvm_value_free(calls);
    rig_close(&open);
}

Test(graphs, without_them_a_residual_block_is_one_launch_for_each_convolution) {
    enum { CONVOLUTIONS = 3 };
    tsvm_value *calls, *moved, *result;
    OK(tsvm_value_load(FIXTURE("gpu_resnet.calls.pt"), &calls));
    const tsvm_value *block = tsvm_value_item(calls, tsvm_value_count(calls) - 1);
    for (size_t i = 0; i < TSVM_COUNT_OF(vendor_choices); i++) {
        rig open = rig_open_file(FIXTURE("gpu_resnet.pt"),
                                 OPTIONS("device=cuda", "cuda.graphs=off", vendor_choices[i][1]));
        for (int round = 0; round < 2; round++) {
            int64_t launches = rig_statistic(&open, "gpu_launches");
            cudasim_counters before = call_recorded(&open, block, &moved, &result);
            if (round > 0) {
                cr_expect_eq(rig_statistic(&open, "gpu_launches"), launches + CONVOLUTIONS);
                expect_counted(before, launches, CONVOLUTIONS);
            }
            expect_recorded_answer(block, result);
            tsvm_value_free(moved);
        }
        cr_expect_eq(rig_statistic(&open, "gpu_graph_launches"), 0);
        rig_close(&open);
    }
    tsvm_value_free(calls);
}

/* State that is replaced and state that is written, a branch on data, a loop, a number from the
 * host, random numbers and an index. */
static const script_model restless = {
    .attributes = "total : Tensor\nlast : Tensor\ncount : int",
    .setup = "self.total = torch.zeros([4])\nself.last = torch.ones([4])\nself.count = 0",
    .methods = "def forward(self, x: Tensor, i: Tensor) -> Any:\n"
               "  y = torch.cumsum(torch.index_select(x, 0, i), 1)\n"
               "  s = torch.sum(torch.mul(y, torch.rand_like(y)), [0])\n"
               "  if bool(torch.gt(torch.sum(y), 0)):\n"
               "    s = torch.softmax(torch.add(s, self.last), 0)\n"
               "  else:\n"
               "    for _ in range(torch.remainder(self.count, 3)):\n"
               "      s = torch.flip(s, [0])\n"
               "  self.count = torch.add(self.count, 1)\n"
               "  _0 = torch.add_(self.total, s, alpha=self.count)\n"
               "  self.last = torch.tanh(torch.cumsum(s, 0))\n"
               "  return (torch.clone(self.total), self.last)",
};

Test(graphs, follow_state_branches_shapes_and_bad_indices) {
    script_model on_gpu = restless;
    on_gpu.options = OPTIONS("device=cuda");
    rig cpu = rig_open_script(NULL, restless), gpu = rig_open_script(NULL, on_gpu);
    uint64_t seed = 0;
    for (int round = 0; round < 200; round++) {
        int rows = rig_between(&seed, 2, 4),
            index = rig_between(&seed, 0, round > 150 ? rows : rows - 1);
        tsvm_value *x = NOISE(&seed, rows, 4);
        expect_same_call(&cpu, &gpu, ARGS(x, INTS(&cpu, "cpu", 1, index)), "restless");
    }
    cr_expect_gt(rig_statistic(&gpu, "gpu_graph_launches"), 300);
    cr_expect(!on_simulator() || rig_count().graph_updates > 0);
    rig_free(&cpu);
    rig_close(&gpu);
}

static const char *const counter = "def forward(self, x: Tensor, rounds: int) -> float:\n"
                                   "  for _ in range(rounds):\n"
                                   "    x = torch.add(x, 1)\n"
                                   "  return float(x)";

static void expect_count(const rig *open, int rounds) {
    tsvm_value *x = FLOATS(open, "cpu", 0), *count, *result;
    double got;
    OK(tsvm_value_new_int(rounds, &count));
    OK(rig_try(open, NULL, ARGS(x, count), &result));
    OK(tsvm_value_get_float(result, &got));
    cr_expect_eq(got, rounds);
    tsvm_value_free(result);
    tsvm_value_free(count);
    tsvm_value_free(x);
}

Test(graphs, are_few_however_many_ways_a_model_runs) {
    rig open = rig_open(NULL, counter, OPTIONS("device=cuda"), NULL);
    cudasim_counters full = {0};
    for (int rounds = 3; rounds < 3 + 3 * TSVM_MOST_GRAPHS; rounds++) {
        for (int sight = 0; sight < 2; sight++)
            expect_count(&open, rounds);
        if (rounds == 3 + TSVM_MOST_GRAPHS)
            full = rig_count();
    }
    cr_expect_eq(rig_statistic(&open, "gpu_graph_launches"), 3 * TSVM_MOST_GRAPHS);
    expect_counted(full, live_objects, 0);
    expect_count(&open, 5000);
    OK(tsvm_context_trim(open.context));
    cr_expect(!on_simulator() || rig_count().live_objects < TSVM_MOST_GRAPHS);
    expect_count(&open, 5000);
    rig_close(&open);
}

Test(graphs, are_launched_on_the_hosts_stream) {
    rig open = rig_open(NULL, counter, OPTIONS("device=cuda"), NULL);
    CUcontext context;
    CUstream stream;
    cr_assert(!cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
    cr_assert(!cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(tsvm_context_set_stream(open.context, "cuda", stream));
    cudasim_counters before = rig_count();
    for (int round = 0; round < 4; round++)
        expect_count(&open, 10);
    cr_expect_eq(rig_statistic(&open, "gpu_graph_launches"), 3);
    expect_counted(before, streams_launched_on, 1);
    rig_free(&open);
    cr_assert(!cuStreamDestroy(stream) && !cuCtxSetCurrent(NULL) && !cuDevicePrimaryCtxRelease(0));
    expect_clean_driver();
}

Test(graphs, a_driver_that_fails_at_any_step_gives_an_error_or_the_right_answer) {
    NEEDS(on_simulator());
    int survived = 0;
    for (int64_t nth = 1;; nth++) {
        rig open = rig_open(NULL, counter, OPTIONS("device=cuda"), NULL);
        tsvm_value *inputs[] = {FLOATS(&open, "cuda", 0), FLOATS(&open, "cuda", 1),
                                FLOATS(&open, "cuda", 2)};
        tsvm_value *count, *results[3];
        OK(tsvm_value_new_int(12, &count));
        cudasim_fail_call(nth);
        for (int i = 0; i < 3; i++)
            tsvm_status_free(rig_try(&open, NULL, ARGS(inputs[i], count), &results[i]));
        bool has_failed = !cudasim_failure_pending();
        cudasim_fail_call(0);
        survived += has_failed && results[0] && results[1] && results[2];
        for (int i = 0; i < 3; i++) {
            double got = i + 12;
            OK(results[i] ? tsvm_value_get_float(results[i], &got) : NULL);
            cr_expect_eq(got, i + 12, "call %d", (int)nth);
            tsvm_value_free(results[i]);
            tsvm_value_free(inputs[i]);
        }
        tsvm_value_free(count);
        rig_close(&open);
        if (!has_failed)
            break;
    }
    cr_expect_gt(survived, 10, "a failed graph must cost only speed");
}
