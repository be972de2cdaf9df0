/* convert --weights, and what it says of the answers. */
#include "tests/tools/runmodel.h"

TestSuite(runmodel_narrowing, .init = scratch_enter, .fini = scratch_leave);

#define MODEL " '" TSVM_SOURCE_DIR "/tests/fixtures/recorded/to_narrow.pt' "
#define CALLS " '" TSVM_SOURCE_DIR "/tests/fixtures/recorded/to_narrow.calls.pt' "

static size_t size_of(const char *path) {
    tsvm_text bytes = file_bytes(path);
    size_t size = bytes.length;
    tsvm_text_free(&bytes);
    return size;
}

static double reported_percent(void) {
    tsvm_text out = file_bytes("out");
    double percent = strtod(strstr(tsvm_text_string(&out), "at most ") + strlen("at most "), NULL);
    tsvm_text_free(&out);
    return percent;
}

Test(runmodel_narrowing, the_answers_move_as_far_as_the_dtype_rounds) {
    static const struct {
        const char *dtype;
        double least, most, size;
    } cases[] = {
        {"float16", 0.001, 0.1, 0.65}, {"bfloat16", 0.02, 1, 0.65}, {"int8", 0.05, 2, 0.45}};
    expect_run("convert" MODEL "wide.tsvm --calls" CALLS, 0, "at most 0% ");
    for (size_t i = 0; i < TSVM_COUNT_OF(cases); i++) {
        char command[1024];
        snprintf(command, sizeof command, "convert%snarrow.tsvm --weights %s --calls%s", MODEL,
                 cases[i].dtype, CALLS);
        expect_run(command, 0, "In 2 calls");
        cr_expect(reported_percent() > cases[i].least && reported_percent() < cases[i].most,
                  "%s: %g", cases[i].dtype, reported_percent());
        cr_expect_lt((double)size_of("narrow.tsvm"), cases[i].size * (double)size_of("wide.tsvm"));
        expect_run("replay narrow.tsvm" CALLS "--rtol 0.03 --atol 0.03 --option optimise=false", 0,
                   "2 calls gave");
        expect_run("replay narrow.tsvm" CALLS "--rtol 0.03 --atol 0.03 --mmap", 0, "2 calls gave");
        /* With --calls the module is optimised, so its levels must come back from their panels. */
        expect_run("convert narrow.tsvm again.tsvm --calls" CALLS, 0, "at most 0% ");
        cr_expect(same_files("narrow.tsvm", "again.tsvm"));
    }
}

Test(runmodel_narrowing, what_cannot_be_done_writes_nothing) {
    expect_run("convert" MODEL "a.tsvm --weights int4", 2, "expected float16, bfloat16 or int8");
    expect_run("convert" ECHO "a.tsvm --weights int8", 1, "nothing to narrow");
    expect_run("convert" MODEL "a.tsvm --weights int8 --calls missing.pt", 1, "missing.pt");
    cr_assert_eq(scratch_file_count(), 2);
}
