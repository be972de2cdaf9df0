/* Files are replaced whole or not at all. */
#include "serialize/output.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/scratch.h"

TestSuite(output, .init = scratch_enter, .fini = scratch_leave);

static tsvm_status *write_whole(const char *path, const void *bytes, size_t size) {
    tsvm_output output;
    tsvm_status *status = tsvm_output_begin(&output, path);
    return tsvm_output_finish(&output, status ? status : tsvm_output_write(&output, bytes, size));
}

Test(output, the_old_file_stays_until_the_end) {
    put_file("a", "old", 3);
    tsvm_output output;
    OK(tsvm_output_begin(&output, "a"));
    OK(tsvm_output_write(&output, "new", 3));
    OK(tsvm_output_sync(&output));
    cr_assert(file_holds("a", "old"));
    OK(tsvm_output_finish(&output, NULL));
    cr_assert(file_holds("a", "new"));
    cr_assert_eq(scratch_file_count(), 1);
}

Test(output, a_full_disk_leaves_the_old_file_and_nothing_else) {
    static const char large[1 << 20];
    put_file("a", "old", 3);
    struct rlimit before;
    signal(SIGXFSZ, SIG_IGN);
    cr_assert(getrlimit(RLIMIT_FSIZE, &before) == 0);
    cr_assert(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, before.rlim_max}) == 0);
    tsvm_status *status = write_whole("a", large, sizeof large);
    cr_assert(setrlimit(RLIMIT_FSIZE, &before) == 0);
    FAILS(status, TSVM_ERR_IO, "cannot write");
    cr_assert(file_holds("a", "old"));
    cr_assert_eq(scratch_file_count(), 1);
}

Test(output, a_link_and_the_permissions_are_kept) {
    put_file("a", "old", 3);
    cr_assert(chmod("a", 0600) == 0 && symlink("a", "link") == 0);
    OK(write_whole("link", "new", 3));
    struct stat facts;
    cr_assert(lstat("link", &facts) == 0 && S_ISLNK(facts.st_mode));
    cr_assert(stat("a", &facts) == 0 && (facts.st_mode & 0777) == 0600);
    cr_assert(file_holds("a", "new"));
}

Test(output, a_missing_folder_is_an_error) {
    FAILS(write_whole("missing/a", "", 0), TSVM_ERR_IO, "cannot create");
}
