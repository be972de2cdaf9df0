/* The little of Criterion that the kernels' tests use, for emulators, under which Criterion can't
 * start its workers. Each test runs before main, and the first failure ends the program. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define Test(suite, name)                                                                          \
    static void suite##_##name(void);                                                              \
    __attribute__((constructor)) static void run_##suite##_##name(void) {                          \
        suite##_##name();                                                                          \
        puts("passed " #suite "/" #name);                                                          \
    }                                                                                              \
    static void suite##_##name(void)

#define cr_assert_fail(...)                                                                        \
    (printf("%s:%d: ", __FILE__, __LINE__), printf(__VA_ARGS__), puts(""), exit(1))
#define cr_assert(condition) ((condition) ? (void)0 : cr_assert_fail("%s", #condition))
#define cr_assert_lt(a, b, ...) ((a) < (b) ? (void)0 : cr_assert_fail(__VA_ARGS__))
#define cr_expect(condition) cr_assert(condition)
#define cr_expect_not(condition) cr_assert(!(condition))
#define cr_expect_eq(a, b) cr_assert((a) == (b))

__attribute__((weak)) int main(void) {
    return 0;
}
