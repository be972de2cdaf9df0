/* tools/gpu-check gives the right verdict on each planted fault. It runs the real runmodel on the
 * simulator, and scripts stand in for PyTorch's side and for the test programs. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "tests/cuda/rig.h"
#include "tests/support/scratch.h"

TestSuite(gpu_check, .init = scratch_enter, .fini = scratch_leave);

static void put_script(const char *path, const char *plant, const char *body) {
    char text[2048];
    int length = snprintf(text, sizeof text, "#!/bin/sh\n%s\n%s\n", plant ? plant : "", body);
    put_file(path, text, length);
    cr_assert_eq(chmod(path, 0700), 0);
}

/* Lines of the shell that each program starts with. */
typedef struct {
    const char *runmodel, *tests, *peer, *sanitizer;
} plants;

/* `parts`, which ends with NULL, must all be in the report. */
static void expect_verdict(plants planted, const char *arguments, int status,
                           const char *const *parts) {
    put_script("runmodel", planted.runmodel,
               WITH_THIS_DRIVER "exec '" TSVM_BUILD_DIR "/runmodel' \"$@\"");
    put_script(
        "plain_cuda", planted.tests,
        "case $1 in --list) printf '%s\\n' tuned/a tuned/b host/c ;; --here) echo passed $2 ;;"
        " *) echo passed $1 ;; esac");
    put_script("compute-sanitizer", planted.sanitizer,
               "while [ ${1#./} = $1 ]; do shift; done; exec \"$@\"");
    char body[1024];
    snprintf(
        body, sizeof body,
        "while read row; do\n%s\ncp '%s' $2/model.pt; cp '%s' $2/calls.pt; cp $2/calls.pt $2/one.pt; cp $2/calls.pt $2/large.pt\n"
        "echo ready 1e-3 1%% 64 1 2 3 4 5 6; done",
        planted.peer ? planted.peer : "", FIXTURE("gpu_bert.pt"), FIXTURE("gpu_bert.calls.pt"));
    put_script("python", "[ $1 = -c ] && exit; mkdir -p $2", body);
    snprintf(body, sizeof body,
             "ln -sfn '%s/tests' tests && cp '%s/tools/gpu-check' . && "
             "PYTHON=./python ./gpu-check %s >printed 2>&1",
             TSVM_SOURCE_DIR, TSVM_SOURCE_DIR, arguments);
    int outcome = system(body);
    remove("tests");
    tsvm_text report = file_bytes("printed");
    cr_expect_eq(WEXITSTATUS(outcome), status, "%s", tsvm_text_string(&report));
    cr_expect(same_files("printed", "gpu-report.md"), "%s", tsvm_text_string(&report));
    for (; *parts; parts++)
        expect_contains(tsvm_text_string(&report), *parts);
    tsvm_text_free(&report);
}

Test(gpu_check, passes_where_nothing_is_planted) {
    expect_verdict((plants){0}, "bert:float32 tests host sanitizer", 0,
                   OPTIONS("| bert, float32 | match, to 1% |", "tests: 2 passed.",
                           "host: 1 passed.", "racecheck: 2 passed.", "\nPassed, in"));
}

Test(gpu_check, a_crash_fails_even_where_the_answers_matched) {
    expect_verdict((plants){.runmodel = "case \"$*\" in *'--workers 8'*) kill -SEGV $$ ;; esac",
                            .tests = "[ $1 = tuned/b ] && kill -ABRT $$"},
                   "bert:float32 tests", 1,
                   OPTIONS("- bert, float32, on 8 threads: CRASHED", "- tests, tuned/b: CRASHED",
                           "\nFAILED, in"));
}

Test(gpu_check, so_does_a_program_that_ends_well_without_its_work) {
    expect_verdict(
        (plants){.runmodel = "[ $1 = bench ] && exit", .tests = "[ $1 = host/c ] && exit"},
        "bert:float32 host", 1, OPTIONS("at batch 1: FAILED", "host/c: FAILED"));
}

Test(gpu_check, a_wrong_answer_fails) {
    expect_verdict((plants){.runmodel = "export CUDASIM_FAULT=wrong-after-trial"}, "bert:float32",
                   1, OPTIONS("| bert, float32 | WRONG |", "call 0, forward", "\nFAILED, in"));
}

Test(gpu_check, so_does_what_the_sanitizer_finds) {
    expect_verdict(
        (plants){.sanitizer =
                     "case \"$*\" in *racecheck*/a) echo '===== Race reported'; exit 1 ;; esac"},
        "sanitizer", 1, OPTIONS("- racecheck, tuned/a: FAILED", "Race reported"));
}

/* Wherever the time runs out, the verdict is the same. */
Test(gpu_check, a_delay_past_the_time_limit_is_no_failure) {
    const char *const *verdict =
        OPTIONS("- host, host/c: out of time", "\nIncomplete, with no failure");
    expect_verdict((plants){.runmodel = "[ $1 = bench ] && exec sleep 600"},
                   "--seconds 4 bert:float32 host", 3, verdict);
    expect_verdict((plants){.peer = "exec sleep 600"}, "--seconds 2 bert:float32 host", 3, verdict);
}

Test(gpu_check, but_a_step_that_hangs_while_there_is_time_is) {
    expect_verdict((plants){.tests = "[ $1 = tuned/a ] && exec sleep 600"}, "--patience 1 tests", 1,
                   OPTIONS("- tests, tuned/a: HUNG"));
}

Test(gpu_check, a_crash_of_pytorch_leaves_one_row_unjudged) {
    expect_verdict(
        (plants){.peer = "[ \"$row\" = 'unet tf32' ] && echo 'its own fault' >&2 && kill -SEGV $$"},
        "unet:tf32 bert:float32", 3,
        OPTIONS("- unet, tf32: not judged", "its own fault", "| bert, float32 | match"));
}

Test(gpu_check, tells_of_a_library_that_is_left_out) {
    expect_verdict((plants){.runmodel = "export CUDASIM_FAULT=no-handle"}, "bert:float32", 0,
                   OPTIONS("own kernels stand in for cuBLAS"));
}
