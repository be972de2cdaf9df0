/* What real networks ask of cuBLAS and cuDNN. The stand-in for cuDNN reads each ranked list for
 * itself, and it is a hazard to turn to the fallback list while one of those engines is usable. */
#include <stdlib.h>

#include "tests/cuda/networks.h"

#ifdef TSVM_HAS_CUDNN
static void expect_ranked_engines(tsvm_dtype dtype) {
    int64_t ranked = 0, unranked = 0;
    for (const char *const *name = eleven_classifiers; *name; name++) {
        network model = network_open(*name, dtype, NULL);
        for (int64_t batch = 1; batch <= 64; batch *= 64) {
            launches all = network_launches(&model, batch);
            ranked += count_launches(all, "cuDNN");
            unranked += count_launches(all, "cuDNN, unranked");
        }
        rig_close(&model.open);
    }
    cr_expect_gt(ranked, 500);
    cr_expect_leq(unranked * 20, ranked);
}

Test(counts, no_classifier_falls_back_while_a_ranked_engine_is_usable) {
    expect_ranked_engines(TSVM_FLOAT32);
}

Test(counts, nor_in_float16) {
    expect_ranked_engines(TSVM_FLOAT16);
}

Test(counts, but_would_if_only_the_start_of_each_list_were_read) {
    setenv("CUDASIM_FAULT", "short-lists", 1);
    network resnet = network_open("resnet50", TSVM_FLOAT32, NULL);
    cudasim_expect_hazards();
    network_launches(&resnet, 64);
    expect_contains(first_hazard(), "though a ranked engine is usable");
    rig_free(&resnet.open);
}

/* Of its 53 convolutions 36 have one tap, and three of those a stride. */
Test(counts, resnet50_gives_cublas_its_1x1_convolutions) {
    network resnet = network_open("resnet50", TSVM_FLOAT32, NULL);
    launches all = network_launches(&resnet, 64);
    cr_expect_eq(count_launches(all, "cuBLAS"), 33 + 1);
    cr_expect_geq(count_launches(all, "cuDNN"), 16 + 3);
    cr_expect_eq(count_launches(all, "cuDNN, unranked"), 0);
    rig_close(&resnet.open);
}

Test(counts, a_unet_gives_cudnn_its_transposed_convolutions) {
    network unet = network_open("unet", TSVM_FLOAT32, NULL);
    launches all = network_launches(&unet, 1);
    cr_expect_geq(count_launches(all, "cuDNN"), 17 + 4);
    cr_expect_eq(count_launches(all, "direct_conv"), 0);
    rig_close(&unet.open);
}
#endif
