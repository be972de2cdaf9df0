/* Whatever the driver refuses, the host gets a status or the right answer, and nothing leaks. */
#include <stdlib.h>

#include "tests/cuda/rig.h"
#include "tests/support/recorded.h"

typedef struct {
    rig open;
    tsvm_value *result, *copy;
} held;

/* Loads, checks an index, crosses both GPUs and the host, writes state, and copies a result. */
static tsvm_status *use(held *all, const tsvm_value *call, float *out, size_t count) {
    const char *const *options =
        OPTIONS("device=cuda:0", "place.encoder=cuda:1", "place.decoder=cpu");
    tsvm_value *tokens = (tsvm_value *)tsvm_value_item(tsvm_value_find(call, "args"), 0);
    TSVM_TRY(tsvm_module_open(FIXTURE("gpu_pipeline.pt"), options, &all->open.module));
    TSVM_TRY(tsvm_context_new(all->open.module, NULL, &all->open.context));
    TSVM_TRY(rig_try(&all->open, NULL, ARGS(tokens), &all->result));
    TSVM_TRY(tsvm_value_clone(all->result, &all->copy));
    return tsvm_value_read(all->copy, TSVM_FLOAT32, out, count);
}

Test(failures, of_each_driver_call_in_turn) {
    NEEDS(on_simulator());
    tsvm_value *calls;
    OK(tsvm_value_load(FIXTURE("gpu_pipeline.calls.pt"), &calls));
    const tsvm_value *call = tsvm_value_item(calls, 0);
    const float *expected = tsvm_value_data(tsvm_value_find(call, "expected"));
    int errors = 0;
    for (int64_t nth = 1; !cudasim_failure_pending(); nth++) {
        held all = {0};
        float got[3 * 8];
        cudasim_fail_call(nth);
        tsvm_status *status = use(&all, call, got, TSVM_COUNT_OF(got));
        tsvm_code code = tsvm_status_code(status);
        cr_assert(!status || code == TSVM_ERR_DEVICE || code == TSVM_ERR_MEMORY, "call %d: %s",
                  (int)nth, tsvm_status_message(status));
        for (size_t i = 0; !status && i < TSVM_COUNT_OF(got); i++)
            cr_assert_float_eq(got[i], expected[i], 1e-4, "call %d", (int)nth);
        errors += status != NULL;
        tsvm_status_free(status);
        tsvm_value_free(all.copy);
        tsvm_value_free(all.result);
        rig_close(&all.open);
    }
    cr_expect_gt(errors, 50);
    tsvm_value_free(calls);
}

Test(failures, with_no_gpu_the_load_says_why) {
    NEEDS(on_simulator());
    setenv("CUDASIM_DEVICES", "0", 1);
    tsvm_module *module;
    FAILS(tsvm_module_open(FIXTURE("gpu_pipeline.pt"), OPTIONS("device=cuda"), &module),
          TSVM_ERR_DEVICE, "no GPU is visible");
}

Test(failures, a_module_on_the_cpu_never_reaches_the_driver) {
    NEEDS(on_simulator());
    recorded_replay("gpu_pipeline", OPTIONS("place.encoder=cpu"));
    cr_expect_eq(cudasim_count().calls, 0);
}
