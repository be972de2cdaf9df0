/* See library.h. */
#include "tests/cudasim/library.h"

#include "tests/cudasim/driver/driver.h"

typedef struct {
    sim_work work;
    cudasim_library_fn *run;
    max_align_t job[];
} library_work;

static const sim_work *running;

static void run_library(sim_work *work) {
    running = work;
    ((library_work *)work)->run(((library_work *)work)->job);
}

static CUresult enqueue(CUstream stream, cudasim_library_fn *run, const void *job, size_t bytes) {
    library_work *queued = zeroed(sizeof *queued + bytes);
    *queued = (library_work){{run_library, sizeof *queued + bytes}, run};
    memcpy(queued->job, job, bytes);
    return sim_enqueue_launch(stream, &queued->work);
}

CUresult cudasim_launch_library(CUstream stream, cudasim_library_fn *run, const void *job,
                                size_t bytes) {
    SIM_CALL(SIM_NEEDS_CONTEXT, sim_check_stream(&stream) ?: enqueue(stream, run, job, bytes));
}

void *cudasim_reach(const void *address, size_t bytes, bool write) {
    return sim_reach(running, running->context, (CUdeviceptr)address, bytes, write);
}

void cudasim_report(const char *function, const char *rule) {
    sim_begin(function, SIM_BEFORE_INIT | SIM_ALWAYS_ACTS | SIM_NOT_COUNTED);
    sim_end(sim_refuse(CUDA_SUCCESS, "%s", rule));
}

void cudasim_count_objects(int change) {
    sim_begin(__func__, SIM_BEFORE_INIT | SIM_ALWAYS_ACTS | SIM_NOT_COUNTED);
    sim.counters.live_objects += change;
    sim_end(CUDA_SUCCESS);
}

void cudasim_count_handles(int change) {
    sim_begin(__func__, SIM_BEFORE_INIT | SIM_ALWAYS_ACTS | SIM_NOT_COUNTED);
    sim.counters.library_handles += change;
    sim_end(CUDA_SUCCESS);
}
