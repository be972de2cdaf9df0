/* Every command takes a torch.export archive as it takes any other model. */
#include "tests/tools/runmodel.h"

TestSuite(runmodel_exported, .init = scratch_enter, .fini = scratch_leave);

#define MIXED SAMPLE("mixed.pt2")
#define REST " '{\"times\": 2, \"shift\": [0.0, 1, 2]}' 'pair={\"high\": [1.0], \"low\": [11.0]}' "
#define SHOWS(text) cr_assert(file_holds("out", text), "%s", text)

Test(runmodel_exported, operands_follow_the_spec) {
    expect_run(MIXED "ones:1x3x4x4" REST, 0, "float32[1, 3]  [[12, 14, 16]]");
    expect_run(MIXED SAMPLE("alpha.png") "--resize 4x4" REST, 0, "float32[1, 3]");
    expect_run(MIXED SAMPLE("alpha.png") REST, 1, "--resize 4x4");
    expect_run(MIXED "ones:1x3x4x4:float64" REST, 1, "--cast x=float32");
    expect_run(MIXED "ones:1x3x4x4 'pair={\"low\": [1.0]}'", 1, "the field 'high' is missing");
}

Test(runmodel_exported, a_recorded_keyword_needs_its_name) {
    expect_run("replay" MIXED SAMPLE("positional.pt"), 1, "1 of 1 call");
    SHOWS("'pair' must be given by name");
}

Test(runmodel_exported, the_inputs_are_shown_and_made) {
    expect_run("convert" MIXED "a.tsvm", 0, "");
    expect_run("check a.tsvm", 0, "every operator");
    expect_run("info a.tsvm", 0, ", *, pair: ");
    SHOWS(", 3, 4, 4], s");
    SHOWS(
        " to 8\n    extra.shift: float32[3]\n    extra.times: always 2\n    pair.0: float32[1]\n");
    expect_run("info --json" MIXED, 0, "\"keyword_only\":true");
    expect_run("bench --seconds 0" MIXED, 0, "median_ms");
    expect_run("profile --seconds 0 a.tsvm", 0, "aten::mean");
}
