/* Submodules stay on the devices that they were given at load. */
#include <stdio.h>

#include "tests/cuda/rig.h"
#include "tests/support/recorded.h"

#define PIPELINE FIXTURE("gpu_pipeline.pt")
#define SPREAD "place.encoder=cuda:0", "place.decoder=cuda:1"

enum { TOKENS = 3, ACTIVATION_BYTES = TOKENS * 8 * sizeof(float) };

Test(placement, gives_the_same_answers_wherever_the_parts_are) {
    NEEDS(count_gpus() > 1);
    for (int optimise = 0; optimise < 2; optimise++) {
        const char *passes = optimise ? "optimise=on" : "optimise=off";
        recorded_replay("gpu_pipeline", OPTIONS(SPREAD, passes));
        recorded_replay("gpu_pipeline", OPTIONS("device=cuda:1", "place.encoder=cpu", passes));
        recorded_replay("gpu_pipeline", OPTIONS("device=cuda:1", "place.encoder=cuda:0",
                                                "place.decoder=cuda:0", passes));
        recorded_replay("gpu_classifier", OPTIONS("device=cuda:0", "place.residual=cuda:1",
                                                  "place.head=cpu", passes));
    }
    expect_clean_driver();
}

Test(placement, moves_only_activations_and_only_once_for_each_boundary) {
    NEEDS(on_simulator());
    rig open = rig_open_file(PIPELINE, OPTIONS(SPREAD));
    tsvm_value *tokens = INTS(&open, "cpu", 1, 2, 3);
    for (int round = 0; round < 3; round++) {
        cudasim_counters before = cudasim_count();
        tsvm_value *result;
        OK(rig_try(&open, NULL, ARGS(tokens), &result));
        cudasim_counters after = cudasim_count();
        cr_expect_eq(after.uploaded_bytes - before.uploaded_bytes, ACTIVATION_BYTES);
        cr_expect_eq(after.peer_bytes - before.peer_bytes, ACTIVATION_BYTES);
        cr_expect_eq(after.downloads - before.downloads, 1);
        cr_expect_eq(after.streams_launched_on, 2);
        expect_text(tsvm_value_device(result), "cpu");
        tsvm_value_free(result);
    }
    tsvm_value_free(tokens);
    rig_close(&open);
}

static const char *device_of(const rig *open, const char *path) {
    const char *name;
    OK(tsvm_module_device(open->module, path, &name));
    return name;
}

Test(placement, says_where_each_parameter_lives) {
    NEEDS(count_gpus() > 1);
    rig open = rig_open_file(PIPELINE, OPTIONS(SPREAD, "settable=decoder.total"));
    expect_text(device_of(&open, NULL), "cpu");
    expect_text(device_of(&open, "embedding.weight"), "cpu");
    expect_text(device_of(&open, "encoder.layer.weight"), "cuda:0");
    expect_text(device_of(&open, "decoder"), "cuda:1");

    tsvm_instance *instance;
    tsvm_value *zeros = rig_tensor(&open, "cpu", TSVM_FLOAT32, NULL, 8), *state;
    OK(tsvm_instance_new(open.module, &instance));
    OK(tsvm_instance_set(instance, "decoder.total", zeros));
    OK(tsvm_instance_get(instance, "decoder.total", &state));
    expect_text(tsvm_value_device(state), "cuda:1");
    tsvm_value_free(state);
    tsvm_value_free(zeros);
    tsvm_instance_free(instance);
    rig_close(&open);
}

static void expect_refusal(const char *option, const char *part) {
    tsvm_module *module;
    tsvm_status *status = tsvm_module_open(PIPELINE, OPTIONS(option), &module);
    cr_assert_not_null(status, "%s", option);
    expect_contains(tsvm_status_message(status), part);
    tsvm_status_free(status);
}

Test(placement, refuses_what_it_can_not_do) {
    NEEDS(count_gpus() == 2);
    expect_refusal("place.encodre=cuda:0", "can't place 'encodre'");
    expect_refusal("place.encoder.total=cuda:0", "expected a submodule");
    expect_refusal("place.encoder.layer=cuda:0", "place their parents instead");
    expect_refusal("place.encoder=cuda:2", "can't use cuda:2: the driver shows 2 GPUs");
    expect_clean_driver();
}

Test(placement, the_example_spans_the_first_gpu_and_the_last) {
    char command[2048], wanted[128];
    int last = count_gpus() - 1;
    snprintf(command, sizeof command,
             WITH_THIS_DRIVER "'%s/examples/pipeline' '%s/models/digits.pt' 0=cuda:0 3=cuda:%d",
             TSVM_BUILD_DIR, TSVM_SOURCE_DIR, last);
    snprintf(wanted, sizeof wanted, "0 is on cuda:0\n3 is on cuda:%d\nthe picture shows a 1\n",
             last);
    expect_printed(command, wanted);
}
