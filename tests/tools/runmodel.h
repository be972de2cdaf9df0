/* Runs runmodel as a user does, in the test's own folder. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "tests/support/scratch.h"

#define SAMPLES TSVM_SOURCE_DIR "/tests/fixtures/runmodel/"
#define SAMPLE(name) " '" SAMPLES name "' "
#define QUOTED(name) " '" FILE_FIXTURE(name) "' "
#define ECHO QUOTED("echo.pt")
#define FEATURES QUOTED("features.pt")
#define MEDIA_FOLDER TSVM_SOURCE_DIR "/tests/fixtures/media/"
#define MEDIA(name) " '" MEDIA_FOLDER name "' "
#define LISTENER MEDIA("listener.pt")
#define PUT(path, text) put_file(path, text, sizeof(text) - 1)

/* For scripts. One that waits for what never comes fails, and does not hang. */
#define RUNMODEL " timeout 60 '" TSVM_BUILD_DIR "/runmodel' "

static inline void expect_script(const char *script) {
    cr_assert_eq(system(script), 0, "%s", script);
}

/* `mention` must be on standard output after a success, and else on standard error. */
static inline void expect_run(const char *arguments, int exit_status, const char *mention) {
    char command[4096];
    snprintf(command, sizeof command, "'" TSVM_BUILD_DIR "/runmodel' %s >out 2>err", arguments);
    int status = system(command);
    tsvm_text out = file_bytes("out"), err = file_bytes("err");
    cr_assert(WIFEXITED(status) && WEXITSTATUS(status) == exit_status &&
                  file_holds(exit_status ? "err" : "out", mention),
              "%s gave %d:\n%s%s", arguments, WEXITSTATUS(status), tsvm_text_string(&out),
              tsvm_text_string(&err));
    tsvm_text_free(&out);
    tsvm_text_free(&err);
}
