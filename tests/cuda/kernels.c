/* The kernels give PyTorch's answers, and touch nothing out of bounds. */
#include "ops/compute/cuda/runtime/gpu.h"
#include "tests/cuda/rig.h"
#include "tests/support/recorded.h"

static void replay_unless_about_devices(const char *name, const char *const *options) {
    /* It records that is_cuda is false. */
    if (strcmp(name, "views") != 0)
        recorded_replay(name, options);
}

/* With no pool, each tensor is an allocation of its very size, and starts as NaN. */
Test(kernels, replay_every_recorded_fixture) {
    const char *const *options = OPTIONS(last_gpu(), "cuda.pool=off", "cuda.graphs=off",
                                         "cuda.cublas=off", "cuda.cudnn=off");
    cr_assert_gt(recorded_for_each(replay_unless_about_devices, options), 0);
    cr_assert(!on_simulator() || rig_count().launches > 0);
    expect_clean_driver();
}

Test(kernels, and_so_do_graphs_and_the_vendors_libraries) {
    cr_assert_gt(recorded_for_each(replay_unless_about_devices, OPTIONS(last_gpu())), 0);
    cr_assert(!on_simulator() || rig_count().graph_launches > 0);
    expect_clean_driver();
}

Test(kernels, networks_need_no_optimiser_and_no_host) {
    const char *const *options = OPTIONS("device=cuda", "optimise=off", "host_fallback=off");
    recorded_replay("gpu_kernels", options);
    recorded_replay("gpu_classifier", options);
    expect_clean_driver();
}

static void decode(tsvm_kernel_image image) {
    void *fatbin;
    CUmodule module;
    OK(tsvm_kernel_image_inflate(image, &fatbin));
    cr_assert_eq(cuModuleLoadData(&module, fatbin), CUDA_SUCCESS);
    cr_assert_eq(cudasim_decode_all(module), CUDA_SUCCESS, "%s", cudasim_first_hazard());
    cr_assert_eq(cuModuleUnload(module), CUDA_SUCCESS);
    tsvm_free(fatbin);
}

Test(kernels, the_simulator_knows_every_instruction_that_ships) {
    NEEDS(on_simulator());
    tsvm_gpu *gpu;
    OK(tsvm_gpu_open((tsvm_device){TSVM_CUDA}, &gpu));
    OK(tsvm_gpu_bind(gpu));
#define IMAGE(file)                                                                                \
    extern const unsigned char tsvm_kernels_##file[], tsvm_kernels_##file##_end[];                 \
    decode((tsvm_kernel_image){tsvm_kernels_##file, tsvm_kernels_##file##_end});
    TSVM_IMAGES
    tsvm_ref_release(gpu->ref);
    expect_clean_driver();
}
