/* Each of the simulator's checks on memory, streams and kernels fires on a planted fault. */
#include <signal.h>

#include "tests/cudasim/tests/hazard.h"

TestSuite(hazard, .init = set_up);

static bench with_new_stream(void) {
    bench other = on;
    OK(cuStreamCreate(&other.stream, CU_STREAM_NON_BLOCKING));
    return other;
}

Test(hazard, none_in_sound_use) {
    NEEDS(on_simulator());
    job.choice = 1;
    OK(run("missing_barrier", 64));
    OK(run("copy_vectors", 16));
    cudasim_counters counters = cudasim_count();
    cr_assert(counters.hazards == 0 && counters.launches == 2 && counters.uploads == 1);
    cr_assert(counters.allocations == 2 && counters.live_bytes == 2 * BYTES);
}

Test(hazard, new_memory_is_nan) {
    NEEDS(on_simulator());
    float value;
    bench_download(&on, &value, job.out, sizeof value);
    cr_assert(isnan(value));
}

Test(hazard, work_waits_until_it_must_run) {
    NEEDS(on_simulator());
    float value = 0;
    OK(cuMemcpyDtoHAsync(&value, (CUdeviceptr)job.a, sizeof value, on.stream));
    cr_assert_eq(value, 0);
    OK(cuStreamSynchronize(on.stream));
    cr_assert_eq(value, 7);
}

static __attribute__((no_sanitize("address", "thread"))) float peek(const void *address) {
    return *(const volatile float *)address;
}

Test(hazard, host_touches_device_memory, .signal = SIGSEGV) {
    signal(SIGSEGV, SIG_DFL);
    peek(job.a);
}

Test(hazard, overrun_is_sticky) {
    expect_hazard(run("copy", 65), CUDA_ERROR_ILLEGAL_ADDRESS, "offset 256 of 256");
    expect_hazard(cuMemAlloc(&(CUdeviceptr){0}, 4), CUDA_ERROR_ILLEGAL_ADDRESS, "offset 256");
}

Test(hazard, underrun) {
    job.a = (const float *)job.a - 1;
    expect_hazard(run("copy", 1), CUDA_ERROR_ILLEGAL_ADDRESS, "offset -4");
}

Test(hazard, misaligned_vector) {
    job.a = (const float *)job.a + 1;
    expect_hazard(run("copy_vectors", 1), CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned");
}

Test(hazard, host_pointer_in_a_kernel) {
    job.a = &job;
    expect_hazard(run("copy", 1), CUDA_ERROR_ILLEGAL_ADDRESS, "not device memory");
}

Test(hazard, freed_while_queued) {
    OK(bench_launch(&on, "copy", 1, 1, job));
    OK(cuMemFree((CUdeviceptr)job.a));
    expect_hazard(cuStreamSynchronize(on.stream), CUDA_ERROR_ILLEGAL_ADDRESS, "freed");
}

Test(hazard, memory_of_another_device) {
    NEEDS(count_gpus() > 1);
    on = bench_open(1);
    expect_hazard(run("copy", 1), CUDA_ERROR_ILLEGAL_ADDRESS, "another device");
}

Test(hazard, module_of_another_device) {
    NEEDS(count_gpus() > 1);
    on.stream = bench_open(1).stream;
    expect_hazard(run("copy", 1), CUDA_ERROR_INVALID_HANDLE, "module is of device 0");
}

Test(hazard, stream_of_another_device) {
    NEEDS(count_gpus() > 1);
    on.module = bench_open(1).module;
    expect_hazard(run("copy", 1), CUDA_ERROR_INVALID_HANDLE, "stream is of device 0");
}

Test(hazard, event_of_another_device) {
    NEEDS(count_gpus() > 1);
    CUevent event;
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    expect_hazard(cuEventRecord(event, bench_open(1).stream), CUDA_ERROR_INVALID_HANDLE, "event");
    OK(cuEventDestroy(event));
}

static void *run_copy(void *result) {
    *(CUresult *)result = run("copy", 1);
    return NULL;
}

Test(hazard, fresh_thread_has_no_context) {
    expect_hazard(on_another_thread(run_copy), CUDA_ERROR_INVALID_CONTEXT, "no current context");
}

Test(hazard, missing_event_though_the_order_was_right) {
    bench other = with_new_stream();
    OK(bench_launch(&on, "copy", 1, 1, job));
    OK(bench_launch(&other, "copy", 1, 1, (test_job){(void *)job.a, job.out}));
    OK(cuStreamSynchronize(on.stream));
    expect_hazard(cuStreamSynchronize(other.stream), CUDA_ERROR_ILLEGAL_ADDRESS, "stream writes");
}

Test(hazard, overwritten_while_another_stream_reads) {
    bench other = with_new_stream();
    OK(bench_launch(&on, "copy", 1, 1, job));
    OK(cuMemsetD8Async((CUdeviceptr)job.a, 0, BYTES, other.stream));
    expect_hazard(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "stream reads");
}

Test(hazard, none_where_an_event_orders_the_streams) {
    bench other = with_new_stream();
    CUevent event;
    float value;
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    OK(bench_launch(&on, "copy", 1, 1, job));
    OK(cuEventRecord(event, on.stream));
    OK(cuStreamWaitEvent(other.stream, event, 0));
    bench_download(&other, &value, job.out, sizeof value);
    cr_assert_eq(value, 7);
    OK(cuEventDestroy(event));
}

Test(hazard, synchronous_upload_has_not_landed) {
    OK(cuMemcpyHtoD((CUdeviceptr)job.a, &(float){1}, sizeof(float)));
    OK(bench_launch(&on, "copy", 1, 1, job));
    expect_hazard(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "no event");
}

Test(hazard, shared_memory_race) {
    expect_hazard(run("missing_barrier", 64), CUDA_ERROR_LAUNCH_FAILED, "race on shared memory");
}

Test(hazard, shared_memory_overwritten_after_a_read) {
    expect_hazard(run("overwrite_after_read", 64), CUDA_ERROR_LAUNCH_FAILED, "race on shared");
}

Test(hazard, shared_memory_overrun) {
    job.choice = 32;
    expect_hazard(run("overrun_shared", 32), CUDA_ERROR_ILLEGAL_ADDRESS, "offset 128 of 128");
}

Test(hazard, shuffle_from_absent_lane) {
    NEEDS(on_simulator());
    expect_hazard(run("shuffle_from_absent_lane", 32), CUDA_ERROR_LAUNCH_FAILED, "takes no part");
}

Test(hazard, lanes_at_different_barriers) {
    NEEDS(on_simulator());
    job.choice = 5;
    expect_hazard(run("divergent_barrier", 32), CUDA_ERROR_LAUNCH_FAILED, "different places");
}

Test(hazard, warps_at_different_barriers) {
    NEEDS(on_simulator());
    job.choice = 32;
    expect_hazard(run("divergent_barrier", 64), CUDA_ERROR_LAUNCH_FAILED, "different barriers");
}

Test(hazard, empty_grid) {
    expect_hazard(bench_launch(&on, "copy", 0, 1, job), CUDA_ERROR_INVALID_VALUE, "grid of (0,");
}

Test(hazard, block_beyond_its_bound) {
    expect_hazard(run("bounded", 65), CUDA_ERROR_INVALID_VALUE, "blocks of (65,");
}

Test(hazard, unknown_opcode) {
    NEEDS(on_simulator());
    expect_hazard(run("unknown_opcode", 1), CUDA_ERROR_INVALID_PTX, "pmevent");
}

Test(hazard, unknown_kernel) {
    expect_hazard(run("absent", 1), CUDA_ERROR_NOT_FOUND, "absent");
}

Test(hazard, empty_allocation) {
    CUdeviceptr memory;
    expect_hazard(cuMemAlloc(&memory, 0), CUDA_ERROR_INVALID_VALUE, "no bytes");
}

Test(hazard, copy_out_of_bounds) {
    expect_hazard(cuMemcpyDtoDAsync((CUdeviceptr)job.out, (CUdeviceptr)job.a, BYTES + 1, on.stream),
                  CUDA_ERROR_INVALID_VALUE, "out of bounds");
}

Test(hazard, injected_failure_hits_one_call) {
    NEEDS(on_simulator());
    CUdeviceptr memory;
    cudasim_fail_call(2);
    OK(cuMemAlloc(&memory, 4));
    cr_assert(cudasim_failure_pending());
    cr_assert_eq(cuMemAlloc(&memory, 4), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemAlloc(&memory, 4));
    cr_assert(!cudasim_failure_pending() && cudasim_count().hazards == 0);
}
