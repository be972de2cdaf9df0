/* Saving a result loses nothing. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/tools/runmodel.h"

TestSuite(runmodel_saving, .init = scratch_enter, .fini = scratch_leave);

static void copy(const char *source, const char *target) {
    tsvm_text bytes = file_bytes(source);
    put_file(target, bytes.bytes, bytes.length);
    tsvm_text_free(&bytes);
}

Test(runmodel_saving, nothing_that_is_read_is_overwritten) {
    static const char *const commands[] = {
        "m.pt ones:2 -o m.pt",
        "m.pt ones:2 -o ./soft.pt",
        "soft.pt ones:2 -o m.pt",
        "m.pt a.npy -o hard.npy",
        "m.pt x=a.npy -o a.npy",
        "m.pt - -o a.npy <a.npy",
        "m.pt '[(b.npy), a.npy]' -o a.npy",
        "m.pt calls.pt:key -o calls.pt",
        "m.pt ones:2 --labels a.npy -o a.npy",
        "m.pt --each a.npy -o '{}.npy'",
        "m.pt --each hard.csv a.npy -o '{}.npy'",
        "replay m.pt calls.pt -o calls.pt",
        "convert m.pt soft.pt",
        "profile m.pt --calls calls.pt --trace calls.pt",
    };
    copy(FILE_FIXTURE("echo.pt"), "m.pt");
    copy(FILE_FIXTURE("grid.npy"), "a.npy");
    copy(SAMPLES "right.pt", "calls.pt");
    cr_assert(symlink("m.pt", "soft.pt") == 0 && link("a.npy", "hard.npy") == 0);
    for (size_t i = 0; i < TSVM_COUNT_OF(commands); i++)
        expect_run(commands[i], 2, i == 10 ? "are one file" : "would overwrite");
    expect_run("m.pt --each hard.csv x=a.npy -o '{}.npy'", 2, "would overwrite a.npy");
    cr_assert(same_files("m.pt", FILE_FIXTURE("echo.pt")) &&
              same_files("a.npy", FILE_FIXTURE("grid.npy")) &&
              same_files("calls.pt", SAMPLES "right.pt"));
}

Test(runmodel_saving, every_format_keeps_links_and_permissions) {
    static const char *const commands[][2] = {
        {ECHO "ones:2x2 -o", "soft.npy"}, {ECHO "ones:2x2 -o", "soft.npz"},
        {ECHO "ones:2x2 -o", "soft.png"}, {ECHO "ones:2x2 -o", "soft.pt"},
        {"convert" ECHO, "soft.tsvm"},    {"profile --seconds 0" ECHO "1 --trace", "soft.json"}};
    put_file("private", "old", 3);
    cr_assert(chmod("private", 0600) == 0 && link("private", "hard") == 0);
    for (size_t i = 0; i < TSVM_COUNT_OF(commands); i++) {
        char command[1024];
        struct stat facts;
        cr_assert(truncate("private", 0) == 0 && symlink("private", commands[i][1]) == 0);
        snprintf(command, sizeof command, "%s %s", commands[i][0], commands[i][1]);
        expect_run(command, 0, "");
        cr_assert(lstat(commands[i][1], &facts) == 0 && S_ISLNK(facts.st_mode), "%s", command);
        cr_assert(stat("hard", &facts) == 0 && facts.st_size > 0 && facts.st_nlink == 2 &&
                      (facts.st_mode & 0777) == 0600,
                  "%s", command);
    }
}

Test(runmodel_saving, a_failed_write_leaves_the_old_file) {
    put_file("a.npz", "old", 3);
    int status =
        system("ulimit -f 8; '" TSVM_BUILD_DIR "/runmodel'" ECHO "ones:100000 -o a.npz >out 2>err");
    cr_assert(WIFEXITED(status) && WEXITSTATUS(status) == 1 && file_holds("err", "cannot write"));
    cr_assert(file_holds("a.npz", "old"));
    cr_assert_eq(scratch_file_count(), 3);
}
