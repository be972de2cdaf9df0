/* Any thread may call, and free, whatever it has bound. */
#include <pthread.h>
#include <stdio.h>

#include "tests/cuda/rig.h"
#include "tests/support/recorded.h"

enum { THREADS = 4 };

typedef struct {
    rig open;
    const tsvm_value *recorded;
    tsvm_value *result;
    tsvm_status *status;
    CUcontext bound_after;
} worker;

/* Often enough to capture a graph and replay it. */
static void *classify(void *argument) {
    worker *self = argument;
    tsvm_value *image = (tsvm_value *)tsvm_value_item(tsvm_value_find(self->recorded, "args"), 0);
    for (int round = 0; round < 4 && !self->status; round++) {
        tsvm_value_free(self->result);
        self->status = rig_try(&self->open, "forward", ARGS(image), &self->result);
    }
    cuCtxGetCurrent(&self->bound_after);
    return NULL;
}

static void expect_answer(const worker *done) {
    OK(done->status);
    const char *fault =
        value_difference(done->result, tsvm_value_find(done->recorded, "expected"), false);
    cr_expect_null(fault, "%s", fault);
    cr_expect_null(done->bound_after);
}

static void on_a_fresh_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, function, argument), 0);
    pthread_join(thread, NULL);
}

static void *free_all(void *argument) {
    worker *self = argument;
    tsvm_context_free(self->open.context);
    tsvm_value_free(self->result);
    cuCtxGetCurrent(&self->bound_after);
    return NULL;
}

static tsvm_value *load_calls(void) {
    tsvm_value *calls;
    OK(tsvm_value_load(FIXTURE("gpu_classifier.calls.pt"), &calls));
    return calls;
}

Test(threads, each_has_its_own_stream_after_a_warm_up_on_the_main_one) {
    tsvm_value *calls = load_calls();
    worker first = {rig_open_file(FIXTURE("gpu_classifier.pt"), OPTIONS(last_gpu())),
                    tsvm_value_item(calls, 0)};
    classify(&first);
    expect_answer(&first);
    tsvm_value_free(first.result);

    cudasim_counters before = rig_count();
    worker workers[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){{first.open.module}, first.recorded};
        OK(tsvm_context_new(first.open.module, NULL, &workers[i].open.context));
        cr_assert_eq(pthread_create(&threads[i], NULL, classify, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        expect_answer(&workers[i]);
        free_all(&workers[i]);
    }
    expect_counted(before, streams_launched_on, THREADS);
    tsvm_value_free(calls);
    rig_close(&first.open);
}

Test(threads, a_context_moves_between_them_and_a_result_outlives_its_module) {
    tsvm_value *calls = load_calls();
    worker shared = {rig_open_file(FIXTURE("gpu_classifier.pt"), OPTIONS(last_gpu())),
                     tsvm_value_item(calls, 0)};
    for (int i = 0; i < 2; i++) {
        on_a_fresh_thread(classify, &shared);
        expect_answer(&shared);
    }
    tsvm_context_free(shared.open.context);
    shared.open.context = NULL;
    tsvm_module_free(shared.open.module);
    expect_answer(&shared);
    on_a_fresh_thread(free_all, &shared);
    cr_expect_null(shared.bound_after);
    tsvm_value_free(calls);
    expect_clean_driver();
}

Test(threads, the_example_runs_on_a_gpu) {
    char command[2048];
    snprintf(command, sizeof command, WITH_THIS_DRIVER "'%s' %s '%s' 1x3x16x16 >/dev/null",
             TSVM_BUILD_DIR "/examples/threads", last_gpu(), FIXTURE("gpu_classifier.pt"));
    cr_assert_eq(system(command), 0);
}

Test(threads, the_callers_binding_is_restored) {
    CUcontext own, bound;
    cr_assert(!cuInit(0) && !cuDevicePrimaryCtxRetain(&own, 0) && !cuCtxSetCurrent(own));
    recorded_replay("gpu_pipeline", OPTIONS(last_gpu()));
    cr_assert(!cuCtxGetCurrent(&bound) && bound == own);
    cr_assert(!cuDevicePrimaryCtxRelease(0));
    expect_clean_driver();
}
