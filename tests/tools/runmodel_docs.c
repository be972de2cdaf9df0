/* Runs the commands that the manual shows, and holds it to the flags and functions that exist. */
#include <unistd.h>

#include "tests/tools/runmodel.h"

static void enter(void) {
    scratch_enter();
    cr_assert_eq(symlink(TSVM_SOURCE_DIR "/models", "models"), 0);
    cr_assert_eq(symlink(TSVM_SOURCE_DIR "/tests", "tests"), 0);
    cr_assert_eq(symlink(TSVM_BUILD_DIR, "build"), 0);
}

static void leave(void) {
    cr_assert(unlink("models") == 0 && unlink("tests") == 0 && unlink("build") == 0);
    scratch_leave();
}

TestSuite(runmodel_docs, .init = enter, .fini = leave);

static bool starts(const char *line, const char *prefix) {
    return strncmp(line, prefix, strlen(prefix)) == 0;
}

static void run_command(const char *command) {
    char script[2048];
    snprintf(script, sizeof script, "PATH=\"$PWD/build:$PATH\"; { %s\n} >out 2>err", command);
    cr_assert_eq(system(script), 0, "%s", command);
}

/* In a console block, the lines after "$ COMMAND" are parts of what it prints. In a sh block, the
 * project's scripts must exist; CI runs them. Returns how many commands it met. */
static size_t check_commands(const char *page) {
    tsvm_text text = file_bytes(page);
    char *copy = strndup(text.bytes, text.length), *rest = copy;
    size_t commands = 0;
    const char *fence = "";
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (starts(line, "```")) {
            fence = line + 3;
        } else if (starts(fence, "console") && starts(line, "$ ")) {
            run_command(line + 2);
            commands++;
        } else if (starts(fence, "console")) {
            cr_assert(file_holds("out", line), "%s: no output has \"%s\"", page, line);
        } else if (starts(fence, "sh") &&
                   (starts(line, "runmodel ") || starts(line, "build/runmodel "))) {
            run_command(line);
            commands++;
        } else if (starts(fence, "sh") && starts(line, "tools/")) {
            char path[1024];
            snprintf(path, sizeof path, TSVM_SOURCE_DIR "/%.*s", (int)strcspn(line, " "), line);
            cr_assert_eq(access(path, X_OK), 0, "%s", path);
            commands++;
        }
    }
    free(copy);
    tsvm_text_free(&text);
    return commands;
}

Test(runmodel_docs, the_commands_print_what_is_shown) {
    cr_assert_gt(check_commands(TSVM_SOURCE_DIR "/docs/cli.md"), 10);
    cr_assert_gt(check_commands(TSVM_SOURCE_DIR "/README.md"), 0);
    cr_assert_gt(check_commands(TSVM_SOURCE_DIR "/docs/gradients.md"), 0);
}

/* Each word of the page that starts with `prefix`, followed by `end`, is in the file `known`. */
static void check_words(const char *page, const char *prefix, const char *end, const char *known) {
    tsvm_text text = file_bytes(page);
    size_t words = 0;
    for (const char *at = tsvm_text_string(&text); (at = strstr(at, prefix)); at++, words++) {
        char word[128];
        snprintf(word, sizeof word, "%.*s%s", (int)strspn(at + 1, "abcdefghijklmnopqrstuvwxyz_-"),
                 at + 1, end);
        cr_assert(file_holds(known, word), "%s names %s", page, word);
    }
    cr_assert_gt(words, 0);
    tsvm_text_free(&text);
}

Test(runmodel_docs, the_flags_and_functions_exist) {
    expect_run("--help", 0, "Examples:");
    check_words(TSVM_SOURCE_DIR "/docs/cli.md", "`--", " ", "out");
    check_words(TSVM_SOURCE_DIR "/docs/migrating.md", "`tsvm_", "", "tests/package/exports.txt");
    expect_run("--man", 0, ".TP\n\\fB\\-\\-top\\fR N\n");
}
