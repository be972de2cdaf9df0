/* The commands that describe a model: check, info, dis and profile. */
#include "tests/tools/runmodel.h"

TestSuite(runmodel_reports, .init = scratch_enter, .fini = scratch_leave);

#define TROUBLED SAMPLE("troubled.pt")
#define SHOWS(text) cr_assert(file_holds("out", text), "%s", text)

Test(runmodel_reports, check_lists_everything_at_once) {
    expect_run("check" TROUBLED, 1, "needs 2 things");
    SHOWS("mine::first");
    SHOWS("mine::second");
    SHOWS("copy in aten::cpu\n    /home/author/model.py:");
    SHOWS("synchronisation in aten::item");
    SHOWS("x = torch.dropout(x, 0.5, True)");
    SHOWS("--eval can't switch");
    expect_run("check --json" TROUBLED, 1, "needs 2 things");
    SHOWS("{\"unsupported\":[{\"message\":");
}

Test(runmodel_reports, training_mode_is_no_failure) {
    expect_run("check" FEATURES, 0, "Saved in training mode: 3 of 3 modules");
    expect_run("check --eval" FEATURES, 0, "every operator");
    cr_assert(!file_holds("out", "training"));
}

Test(runmodel_reports, info_describes_the_model) {
    expect_run("info" FEATURES, 0, "  count(n: int) -> Tuple[float, int]\n");
    SHOWS(" Linear                              8  training\n");
    SHOWS("float32    5 tensors, 526 elements");
    SHOWS(" buffer ");
    SHOWS(" 8 bytes\n");
    expect_run("info --json" FEATURES, 0,
               "\"extra_files\":[{\"name\":\"labels.txt\",\"bytes\":8}]}\n");
}

Test(runmodel_reports, names_never_steer_the_terminal) {
    expect_run("info" TROUBLED, 0, "a\"\\x1b[0m");
    cr_assert(!file_holds("out", "\033") && !file_holds("out", "\x9b"));
    expect_run("info --json" TROUBLED, 0, "\"a\\\"\\u001b[0m\"");
    cr_assert(!file_holds("out", "\033") && !file_holds("out", "\x9b"));
}

Test(runmodel_reports, dis_shows_source_lines) {
    expect_run("dis --method twice" ECHO, 0, "return x.mul_(2)\n");
    SHOWS("aten::mul_");
    cr_assert(!file_holds("out", "several"));
    expect_run("dis --json" ECHO, 0, "{\"bytecode\":[{\"function\":\"Echo.");
    expect_run("dis --method thrice" ECHO, 1, "no function named 'thrice'");
}

Test(runmodel_reports, profile_counts_operators_and_lines) {
    expect_run("profile --seconds 0 --method twice --trace trace.json" ECHO "[1.]", 0,
               "100.0%        1           aten::mul_\n");
    SHOWS("/home/author/model.py:");
    cr_assert(file_holds("trace.json", "{\"name\":\"aten::mul_\",\"ph\":\"X\""));
    expect_run("profile --seconds 0 --json --calls" QUOTED("calls.pt") FEATURES, 0,
               "],\"lines\":[{\"file\":");
}

Test(runmodel_reports, info_counts_tied_weights_once) {
    expect_run("info" SAMPLE("tied.pt"), 0, " Tied                               16\n");
    SHOWS(" Linear                              0  and 10 tied\n");
    SHOWS("float32    3 tensors, 16 elements");
}

Test(runmodel_reports, a_traced_model_knows_its_examples) {
    expect_run("convert" SAMPLE("traced.pt") "a.tsvm", 0, "");
    expect_run("info a.tsvm", 0,
               "    x: float32[4, 3], for example\n    more.ids.0: int32[4], for example\n");
    expect_run("info --json" SAMPLE("traced.pt"), 0, "\"dtype_code\":3,\"sizes\":[4]");
    expect_run("bench --seconds 0" SAMPLE("traced.pt"), 0, "median_ms");
    expect_run("profile --seconds 0 a.tsvm x=ones:1x3", 0, "aten::embedding");
    expect_run("a.tsvm ones:1x3 '{\"ids\": [[0, 1]]}'", 0, "float32[2, 3]");
    expect_run("bench" ECHO, 1, "does not describe it");
    rezip(SAMPLES "traced.pt", "odd.pt", "traced_inputs.pkl", "?", 1);
    expect_run("info odd.pt", 0, "-> Tensor\n\nModules");
}
