/* --grad, and what `check` says of derivatives. */
#include "tests/tools/runmodel.h"

TestSuite(runmodel_gradients, .init = scratch_enter, .fini = scratch_leave);

#define FORCE_FIELD " '" TSVM_SOURCE_DIR "/models/force_field.pt' "
#define PAIR " '[[0.0, 0, 0], [1, 0, 0]]' "

Test(runmodel_gradients, of_a_script) {
    expect_run(FORCE_FIELD PAIR "--grad positions --grad-of 0", 1, "a second time");
    expect_run(FORCE_FIELD PAIR "--grad positions", 1, "out of '0', '1'");
    expect_run(FORCE_FIELD PAIR "--grad x", 1, "names no tensor");
    expect_run(FORCE_FIELD PAIR "--grad-of 0", 2, "needs --grad");
    expect_run("convert" FORCE_FIELD "a.tsvm", 0, "");
    expect_run("a.tsvm" PAIR, 0, "[[-24, -0, -0], [24, -0, -0]]");
    expect_run("a.tsvm --method energy --grad positions" PAIR, 0, "[[24, 0, 0], [-24, 0, 0]]");
}

Test(runmodel_gradients, of_an_exported_program) {
    expect_run(SAMPLE("mixed.pt2") "ones:1x3x4x4 '{\"times\": 2, \"shift\": [0.0, 1, 2]}' "
                                   "'pair={\"high\": [1.0], \"low\": [11.0]}' --grad x",
               0, "mean 0.125");
}
