/* runmodel, as a user runs it. */
#include "tests/tools/runmodel.h"

TestSuite(runmodel, .init = scratch_enter, .fini = scratch_leave);

Test(runmodel, wrong_usage_exits_with_2) {
    expect_run("", 2, "--help");
    expect_run(ECHO "--frobnicate", 2, "no flag --frobnicate");
    expect_run(ECHO "--threads", 2, "must be followed by N");
    expect_run(ECHO "--threads many", 2, "many");
    expect_run(ECHO "--option colour=red", 2, "colour");
    expect_run(ECHO "--strip", 2, "does not apply");
    expect_run(ECHO "1 -o result.txt", 2, ".npy");
    expect_run("replay" ECHO QUOTED("calls.pt"), 2, "needs -o");
    expect_run("bench" ECHO "1 --workers 0", 2, "from 1 to");
    expect_run("convert --help", 0, "--compress");
    expect_run("--version", 0, TSVM_VERSION);
}

Test(runmodel, a_failure_exits_with_1) {
    expect_run("missing.pt", 1, "missing.pt: cannot open");
    expect_run(ECHO "missing.npy", 1, "missing.npy: cannot open");
    expect_run(ECHO, 1, "x");
    expect_run(ECHO "1 2", 1, "too many for forward(x: Tensor)");
    expect_run(ECHO "'[[1],[2,3]]'", 1, "equal lengths");
    expect_run(ECHO "'[1,2'", 1, "expected a comma or ]");
    expect_run(FEATURES "'[[1.]]'", 1, "expected a vector");
    expect_run(FEATURES "--method spin 2 --timeout 0.02", 1, "time limit");
}

Test(runmodel, takes_literals) {
    expect_run(FEATURES "'[1., 0, -1]' -2", 0, "float32[2]  [-5, -7]\n");
    expect_run(ECHO "'[[1],[-2]]'", 0, "int64[2, 1]  [[1], [-2]]\n");
    expect_run("--method=several" ECHO "-3 2 'a \033b' [1,2.5] true", 0,
               "tuple of 5\n  0: -3\n  1: 2.0\n  2: \"a \\x1bb\"\n  3: list of 2\n    0: 1.0\n"
               "    1: 2.5\n  4: dict of 1\n    \"e\": True\n");
}

Test(runmodel, reads_and_writes_npy_and_pt) {
    expect_run(ECHO QUOTED("grid_fortran_big.npy"), 0,
               "complex128[2, 3]  [[0+0j, 1+2j, 2+4j], [3+6j, 4+8j, 5+10j]]");
    expect_run(ECHO QUOTED("grid.npy") "-o grid.pt", 0, "float32[2, 3]  [[0, 1, 2], [3, 4, 5]]");
    expect_run(ECHO "- -o grid.npy <grid.pt", 0, "float32[2, 3]");
    cr_assert(same_files("grid.npy", FILE_FIXTURE("grid.npy")));

    tsvm_text bytes = file_bytes("grid.npy");
    put_file("cut.npy", bytes.bytes, bytes.length - 1);
    tsvm_text_free(&bytes);
    expect_run(ECHO "cut.npy", 1, "expected 24 bytes of elements, but got 23");
}

static const char *text_of(const tsvm_value *answers, size_t index, const char *key) {
    const char *text;
    OK(tsvm_value_get_string(tsvm_value_find(tsvm_value_item(answers, index), key), &text, NULL));
    return text;
}

Test(runmodel, replays_a_converted_model_on_one_instance) {
    expect_run("convert" FEATURES "a.tsvm", 0, "");
    expect_run("replay -o results.pt a.tsvm" QUOTED("calls.pt") "--threads 2", 0, "");
    tsvm_value *answers;
    OK(tsvm_value_load("results.pt", &answers));
    cr_assert_eq(tsvm_value_count(answers), 5);
    const float *y = tsvm_value_data(tsvm_value_find(tsvm_value_item(answers, 0), "result"));
    cr_assert(y[0] == -2 && y[1] == -4);
    cr_assert(strstr(text_of(answers, 2, "error"), "expected a vector"));
    cr_assert_str_eq(text_of(answers, 2, "kind"), "raised");
    int64_t calls;
    const tsvm_value *counted = tsvm_value_find(tsvm_value_item(answers, 3), "result");
    OK(tsvm_value_get_int(tsvm_value_item(counted, 1), &calls));
    cr_assert_eq(calls, 2);
    cr_assert_str_eq(text_of(answers, 4, "kind"), "not_found");
    tsvm_value_free(answers);
    expect_run("replay a.tsvm" QUOTED("values.pt") "-o results.pt", 1, "expected a list of");
}

Test(runmodel, bench_prints_its_figures) {
    expect_run("bench --workers 2 --seconds 0 --json --calls" QUOTED("calls.pt") FEATURES, 0,
               "\"calls\":2}\n");
    const char *const keys[] = {
        "{\"load_ms\":", "\"first_ms\":", "\"median_ms\":", "\"p99_ms\":", "\"calls_per_second\":"};
    for (size_t i = 0; i < TSVM_COUNT_OF(keys); i++)
        cr_assert(file_holds("out", keys[i]), "%s", keys[i]);
}
