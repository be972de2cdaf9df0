/* Runs each test in a process of its own, and prints "passed", "failed", "crashed" or "skipped"
 * with its name. With --here there is no new process, for a tool that would not follow it.
 *
 *     PROGRAM [--list | [--here] SUITE/NAME] */
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/plain/criterion/criterion.h"

enum { SKIPPED = 77, MOST_SECONDS = 300 };

const plain_test *criterion_current_test;

static plain_test *entries, **last = &entries;
static atomic_bool has_failed;
static bool is_here;

void plain_register(plain_test *test) {
    *last = test;
    last = &test->next;
}

void plain_fail(const char *file, int line, const char *condition, const char *format, ...) {
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    printf("%s:%d: %.200s:%s\n", file, line, condition, message);
    has_failed = true;
}

static _Noreturn void end_test(bool is_skipped) {
    if (is_here)
        printf("%s %s/%s\n",
               has_failed   ? "failed"
               : is_skipped ? "skipped"
                            : "passed",
               criterion_current_test->suite, criterion_current_test->name);
    exit(has_failed ? 1 : is_skipped && !is_here ? SKIPPED : 0);
}

void plain_stop(void) {
    end_test(false);
}

void cr_skip_test(const char *format, ...) {
    (void)format;
    end_test(true);
}

static _Noreturn void run_here(const plain_test *test) {
    const plain_test *suite = entries;
    while (suite && (suite->name || strcmp(suite->suite, test->suite) != 0))
        suite = suite->next;
    criterion_current_test = test;
    alarm(is_here ? 0 : MOST_SECONDS);
    if (suite && suite->init)
        suite->init();
    test->run();
    if (suite && suite->fini)
        suite->fini();
    plain_stop();
}

static bool passes(const plain_test *test, const char *title) {
    int outcome;
    pid_t child = is_here ? 0 : fork();
    if (child == 0)
        run_here(test);
    bool has_ended = child > 0 && waitpid(child, &outcome, 0) == child;
    bool skipped = has_ended && WIFEXITED(outcome) && WEXITSTATUS(outcome) == SKIPPED;
    bool passed =
        has_ended &&
        (test->signal ? WIFSIGNALED(outcome) && WTERMSIG(outcome) == test->signal : outcome == 0);
    printf("%s %s\n",
           skipped                             ? "skipped"
           : passed                            ? "passed"
           : has_ended && WIFSIGNALED(outcome) ? "crashed"
                                               : "failed",
           title);
    return skipped || passed;
}

int main(int argc, char **argv) {
    bool lists = argc > 1 && strcmp(argv[1], "--list") == 0;
    is_here = argc > 2 && strcmp(argv[1], "--here") == 0;
    int chosen = 0, failures = 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (const plain_test *test = entries; test; test = test->next) {
        char title[256];
        snprintf(title, sizeof title, "%s/%s", test->suite, test->name ? test->name : "");
        if (!test->name || (argc > 1 && !lists && strcmp(title, argv[argc - 1]) != 0))
            continue;
        chosen++;
        if (lists)
            puts(title);
        else
            failures += !passes(test, title);
    }
    return chosen == 0 || failures > 0;
}
