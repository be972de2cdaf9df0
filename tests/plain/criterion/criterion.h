/* The part of Criterion that some of the tests use, for where Criterion itself can't go: under an
 * emulator or ThreadSanitizer it can't start its workers, and a machine with a GPU may lack it and
 * the many libraries that it needs. runner.c runs the tests. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct plain_test {
    const char *suite, *name; /* a suite's own entry has no name */
    void (*run)(void), (*init)(void), (*fini)(void);
    int signal;
    struct plain_test *next;
} plain_test;

extern const plain_test *criterion_current_test;

void plain_register(plain_test *test);
__attribute__((format(printf, 4, 5))) void
plain_fail(const char *file, int line, const char *condition, const char *format, ...);
_Noreturn void plain_stop(void);
__attribute__((format(printf, 1, 2))) _Noreturn void cr_skip_test(const char *format, ...);

#define PLAIN_ENTRY(id, ...)                                                                       \
    __attribute__((constructor)) static void register_##id(void) {                                 \
        static plain_test entry = {__VA_ARGS__};                                                   \
        plain_register(&entry);                                                                    \
    }
#define TestSuite(suite, ...) PLAIN_ENTRY(suite, #suite, __VA_ARGS__) struct plain_test
#define Test(suite, name, ...)                                                                     \
    static void suite##_##name(void);                                                              \
    PLAIN_ENTRY(suite##_##name, #suite, #name, suite##_##name, __VA_ARGS__)                        \
    static void suite##_##name(void)

#define cr_expect(condition, ...)                                                                  \
    ((condition) ? (void)0 : plain_fail(__FILE__, __LINE__, #condition, " " __VA_ARGS__))
#define cr_assert(condition, ...)                                                                  \
    ((condition) ? (void)0                                                                         \
                 : (plain_fail(__FILE__, __LINE__, #condition, " " __VA_ARGS__), plain_stop()))

#define cr_expect_fail(...) cr_expect(false, __VA_ARGS__)
#define cr_expect_not(a, ...) cr_expect(!(a), __VA_ARGS__)
#define cr_expect_null(a, ...) cr_expect((a) == NULL, __VA_ARGS__)
#define cr_expect_not_null(a, ...) cr_expect((a) != NULL, __VA_ARGS__)
#define cr_expect_eq(a, b, ...) cr_expect((a) == (b), __VA_ARGS__)
#define cr_expect_neq(a, b, ...) cr_expect((a) != (b), __VA_ARGS__)
#define cr_expect_lt(a, b, ...) cr_expect((a) < (b), __VA_ARGS__)
#define cr_expect_gt(a, b, ...) cr_expect((a) > (b), __VA_ARGS__)

#define cr_assert_fail(...) cr_assert(false, __VA_ARGS__)
#define cr_assert_null(a, ...) cr_assert((a) == NULL, __VA_ARGS__)
#define cr_assert_not_null(a, ...) cr_assert((a) != NULL, __VA_ARGS__)
#define cr_assert_eq(a, b, ...) cr_assert((a) == (b), __VA_ARGS__)
#define cr_assert_lt(a, b, ...) cr_assert((a) < (b), __VA_ARGS__)
#define cr_assert_gt(a, b, ...) cr_assert((a) > (b), __VA_ARGS__)
#define cr_assert_leq(a, b, ...) cr_assert((a) <= (b), __VA_ARGS__)
#define cr_assert_str_eq(a, b, ...) cr_assert(strcmp(a, b) == 0, __VA_ARGS__)
#define cr_assert_arr_eq(a, b, bytes, ...) cr_assert(memcmp(a, b, bytes) == 0, __VA_ARGS__)
#define cr_assert_float_eq(a, b, within, ...)                                                      \
    cr_assert(fabs((double)(a) - (b)) <= (within), __VA_ARGS__)
