/* Exported programs on GPUs. */
#include <math.h>

#include "tests/cuda/rig.h"

#define EXPORTED(name) TSVM_SOURCE_DIR "/tests/fixtures/exported/" name

/* Three calls, since the model has state. */
static void expect_as_on_cpu(const char *path, const char *const *options) {
    rig cpu = rig_open_file(path, NULL), gpu = rig_open_file(path, options);
    for (int round = 0; round < 3; round++) {
        tsvm_value *results[2];
        float y[2][2];
        for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
            const rig *open = on_gpu ? &gpu : &cpu;
            tsvm_value *x = FLOATS(open, "cpu", 1, -2, (float)round);
            OK(rig_try(open, NULL, ARGS(x), &results[on_gpu]));
            OK(tsvm_value_read(results[on_gpu], TSVM_FLOAT32, y[on_gpu], 2));
            tsvm_value_free(results[on_gpu]);
            tsvm_value_free(x);
        }
        cr_expect(fabsf(y[0][0] - y[1][0]) < 1e-4F && fabsf(y[0][1] - y[1][1]) < 1e-4F, "%s", path);
    }
    rig_free(&cpu);
    rig_close(&gpu);
}

Test(exported, state_and_answers_hold_wherever_the_layers_are) {
    const char *paths[] = {EXPORTED("state.pt2"), EXPORTED("state_decomposed.pt2")};
    for (size_t i = 0; i < TSVM_COUNT_OF(paths); i++) {
        expect_as_on_cpu(paths[i], OPTIONS(last_gpu()));
        expect_as_on_cpu(paths[i], OPTIONS(last_gpu(), "place.first=cpu"));
        expect_as_on_cpu(paths[i], OPTIONS("place.tied=cuda:0"));
        expect_as_on_cpu(paths[i], OPTIONS("place.tied=cuda:0", "optimise=off"));
    }
}

Test(exported, a_placed_layer_moves_only_its_activations) {
    NEEDS(on_simulator());
    rig open = rig_open_file(EXPORTED("state.pt2"), OPTIONS("place.tied=cuda:0"));
    tsvm_value *x = FLOATS(&open, "cpu", 1, 2, 3), *result;
    cudasim_counters before = cudasim_count();
    OK(rig_try(&open, NULL, ARGS(x), &result));
    expect_counted(before, uploaded_bytes, 3 * sizeof(float));
    expect_counted(before, downloads, 1);
    tsvm_value_free(result);
    tsvm_value_free(x);
    rig_close(&open);
}
