/* Files are replaced whole or not at all. */
#include "serialize/output.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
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

static struct stat facts_of(const char *path) {
    struct stat facts;
    cr_assert_eq(lstat(path, &facts), 0);
    return facts;
}

Test(output, a_link_to_nothing_yet_is_followed) {
    cr_assert(symlink("second", "first") == 0 && symlink("./a", "second") == 0);
    OK(write_whole("first", "new", 3));
    cr_assert(S_ISLNK(facts_of("first").st_mode) && S_ISLNK(facts_of("second").st_mode));
    cr_assert(file_holds("a", "new"));
    cr_assert_eq(symlink("loop", "loop"), 0);
    FAILS(write_whole("loop", "new", 3), TSVM_ERR_IO, "symbolic links");
    cr_assert(S_ISLNK(facts_of("loop").st_mode));
}

Test(output, hard_links_stay_one_file) {
    put_file("a", "older", 5);
    cr_assert_eq(link("a", "b"), 0);
    tsvm_output output;
    OK(tsvm_output_begin(&output, "a"));
    OK(tsvm_output_write(&output, "new", 3));
    FAILS(tsvm_output_finish(&output, tsvm_status_new(TSVM_ERR_IO, "stop")), TSVM_ERR_IO, "stop");
    cr_assert(file_holds("b", "older"));
    OK(write_whole("a", "new", 3));
    cr_assert(file_holds("b", "new") && facts_of("b").st_size == 3 && facts_of("a").st_nlink == 2);
    OK(write_whole("b", "newer still", 11));
    cr_assert(file_holds("a", "newer still"));
    cr_assert_eq(scratch_file_count(), 2);
}

Test(output, the_owner_and_a_protection_from_writing_hold) {
    put_file("a", "old", 3);
    if (geteuid() == 0) {
        cr_assert_eq(chown("a", 12, 34), 0);
        OK(write_whole("a", "new", 3));
        cr_assert(facts_of("a").st_uid == 12 && facts_of("a").st_gid == 34);
    } else {
        cr_assert_eq(chmod("a", 0400), 0);
        FAILS(write_whole("a", "new", 3), TSVM_ERR_IO, "denied");
        cr_assert(file_holds("a", "old"));
    }
}

Test(output, a_pipe_and_an_open_descriptor_are_written_directly) {
    cr_assert_eq(mkfifo("pipe", 0600), 0);
    int readers[] = {open("pipe", O_RDONLY | O_NONBLOCK), open("a", O_RDWR | O_CREAT, 0600)};
    for (size_t i = 0; i < TSVM_COUNT_OF(readers); i++) {
        char path[32], got[4] = {0};
        snprintf(path, sizeof path, "/dev/fd/%d", readers[i]);
        OK(tsvm_write_file(i == 0 ? "pipe" : path, "new", 3));
        cr_assert(read(readers[i], got, 3) == 3 && strcmp(got, "new") == 0);
        close(readers[i]);
    }
    cr_assert(S_ISFIFO(facts_of("pipe").st_mode));
}
