/* The simulator's rules for captures and graphs. */
#include "tests/cudasim/tests/hazard.h"

TestSuite(capture, .init = set_up);

static CUgraph capture_copy(CUgraphNode *node) {
    CUgraph graph;
    CUstreamCaptureStatus status;
    const CUgraphNode *last;
    size_t count;
    OK(cuStreamBeginCapture(on.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(bench_launch(&on, "copy", 1, 1, job));
#if CUDA_VERSION >= 13000
    OK(cuStreamGetCaptureInfo(on.stream, &status, NULL, NULL, &last, NULL, &count));
#else
    OK(cuStreamGetCaptureInfo(on.stream, &status, NULL, NULL, &last, &count));
#endif
    cr_assert(status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1);
    *node = *last;
    OK(cuStreamEndCapture(on.stream, &graph));
    return graph;
}

static CUresult update_copy(CUgraphExec executable, CUgraphNode node, test_job changed) {
    CUDA_KERNEL_NODE_PARAMS launch = {NULL, 1, 1, 1, 1, 1, 1, .kernelParams = (void *[]){&changed}};
    OK(cuModuleGetFunction(&launch.func, on.module, "copy"));
    return cuGraphExecKernelNodeSetParams(executable, node, &launch);
}

/* They are reached from here when a test ends. */
static CUgraph graphs[2];
static CUgraphExec executable;

Test(capture, none_where_a_graph_is_updated_behind_a_queued_launch) {
    CUgraphNode node;
    float values[2];
    OK(cuMemsetD8Async((CUdeviceptr)job.out, 0, BYTES, on.stream));
    graphs[0] = capture_copy(&node);
    bench_download(&on, values, job.out, sizeof values);
    cr_assert_eq(values[0], 0, "a capture must run nothing");
    OK(cuGraphInstantiateWithFlags(&executable, graphs[0], 0));
    OK(cuGraphLaunch(executable, on.stream));
    OK(update_copy(executable, node, (test_job){(float *)job.out + 1, job.a}));
    OK(cuGraphLaunch(executable, on.stream));
    bench_download(&on, values, job.out, sizeof values);
    cr_assert(values[0] == 7 && values[1] == 7 && !*first_hazard());
}

Test(capture, node_of_another_graph) {
    CUgraphNode nodes[2];
    for (int i = 0; i < 2; i++)
        graphs[i] = capture_copy(&nodes[i]);
    OK(cuGraphInstantiateWithFlags(&executable, graphs[0], 0));
    expect_hazard(update_copy(executable, nodes[1], job), CUDA_ERROR_INVALID_VALUE,
                  "another graph");
}

Test(capture, module_unloaded_under_a_graph) {
    graphs[0] = capture_copy(&(CUgraphNode){0});
    expect_hazard(cuModuleUnload(on.module), CUDA_ERROR_INVALID_VALUE, "still needs the module");
}

static void begin_capture(CUstreamCaptureMode mode) {
    OK(run("copy", 1));
    OK(cuStreamBeginCapture(on.stream, mode));
}

static void expect_spoiled(CUresult got, const char *words) {
    expect_hazard(got, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, words);
    expect_hazard(cuStreamEndCapture(on.stream, &graphs[0]), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
                  words);
    OK(run("copy", 1));
}

Test(capture, wait_in_a_capture) {
    begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED);
    expect_spoiled(cuStreamSynchronize(on.stream), "can't be waited for");
}

static void *allocate(void *result) {
    CUdeviceptr memory;
    *(CUresult *)result = cuCtxSetCurrent(on.context) ?: cuMemAlloc(&memory, 4) ?: cuMemFree(memory);
    return NULL;
}

static void *wait_for_device(void *result) {
    *(CUresult *)result = cuCtxSetCurrent(on.context) ?: cuCtxSynchronize();
    return NULL;
}

static void *end_capture(void *result) {
    *(CUresult *)result = cuCtxSetCurrent(on.context) ?: cuStreamEndCapture(on.stream, &graphs[0]);
    return NULL;
}

Test(capture, allocation_in_a_capture) {
    CUresult result;
    begin_capture(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    allocate(&result);
    expect_spoiled(result, "this thread is capturing");
}

Test(capture, allocation_beside_a_global_capture) {
    begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL);
    expect_spoiled(on_another_thread(allocate), "another thread is capturing");
}

Test(capture, none_in_an_allocation_beside_a_local_capture) {
    begin_capture(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    OK(on_another_thread(allocate));
    OK(cuStreamEndCapture(on.stream, &graphs[0]));
}

Test(capture, wait_for_the_device_beside_a_capture) {
    begin_capture(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    expect_spoiled(on_another_thread(wait_for_device), "with its device");
}

Test(capture, capture_ended_by_another_thread) {
    begin_capture(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    expect_hazard(on_another_thread(end_capture), CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "began");
}

Test(capture, capture_begun_twice) {
    begin_capture(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    expect_hazard(cuStreamBeginCapture(on.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
                  CUDA_ERROR_ILLEGAL_STATE, "already");
}

Test(capture, capture_of_the_default_stream) {
    expect_hazard(cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
                  CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "default stream");
}
