/* Calls of the system's LAPACK, which tools/scripts/test installs. */
#include "ops/library/linalg/lapack.h"

#include <complex.h>
#include <math.h>
#include <pthread.h>

#include "tests/support/check.h"

static const tsvm_settings settings;

static tsvm_status *call_once(tsvm_lapack_routine routine, tsvm_dtype dtype, const int64_t *numbers,
                              void *const *arrays, int32_t *info) {
    tsvm_exec exec;
    OK(tsvm_exec_init(&exec, &settings, 1));
    tsvm_status *status = tsvm_lapack(&exec, routine, dtype, numbers, arrays, info);
    tsvm_exec_finish(&exec);
    return status;
}

Test(lapack, supplies_each_kind_of_workspace) {
    const int64_t numbers[] = {'V', 'L', 2, 2};
    float singles[2];
    double doubles[2];
    OK(call_once(TSVM_LAPACK_SYEVD, TSVM_FLOAT32, numbers,
                 (void *[]){(float[]){2, 1, 0, 2}, singles}, NULL));
    OK(call_once(TSVM_LAPACK_SYEVD, TSVM_COMPLEX128, numbers,
                 (void *[]){(double complex[]){2, I, 0, 2}, doubles}, NULL));
    for (int i = 0; i < 2; i++) {
        cr_expect_float_eq(singles[i], 1 + 2 * i, 1e-6);
        cr_expect_float_eq(doubles[i], 1 + 2 * i, 1e-14);
    }
}

Test(lapack, gives_info_and_skips_empty_matrices) {
    int32_t pivots[2], info;
    OK(call_once(TSVM_LAPACK_GETRF, TSVM_FLOAT64, (int64_t[]){2, 2, 2},
                 (void *[]){(double[]){1, 2, 2, 4}, pivots}, &info));
    cr_expect(info == 2 && pivots[0] == 2);
    OK(call_once(TSVM_LAPACK_GETRF, TSVM_FLOAT64, (int64_t[]){0, 2, 0}, (void *[]){NULL, NULL},
                 &info));
    cr_expect_eq(info, 0);
}

static void expect_refused(tsvm_status *status, const char *words) {
    cr_assert_not_null(status);
    cr_expect(strstr(tsvm_status_message(status), words), "%s", tsvm_status_message(status));
    tsvm_status_free(status);
}

Test(lapack, refuses_what_would_make_it_exit_or_overflow) {
    double values[2];
    expect_refused(call_once(TSVM_LAPACK_SYEVD, TSVM_FLOAT64, (int64_t[]){'V', 'L', 2, 2},
                             (void *[]){(double[]){2, 1, 0, NAN}, values}, NULL),
                   "finite");
    expect_refused(call_once(TSVM_LAPACK_GETRF, TSVM_FLOAT32, (int64_t[]){1 << 30, 4, 1 << 30},
                             (void *[]){NULL, NULL}, NULL),
                   "32-bit");
}

/* The factors of the matrix min(i, j) + 1 are all ones. */
static void *factor_repeatedly(void *wrong) {
    enum { SIDE = 150 };
    double *a = malloc(sizeof *a * SIDE * SIDE);
    int32_t pivots[SIDE];
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < SIDE * SIDE; i++)
            a[i] = 1 + (i / SIDE < i % SIDE ? i / SIDE : i % SIDE);
        OK(call_once(TSVM_LAPACK_GETRF, TSVM_FLOAT64, (int64_t[]){SIDE, SIDE, SIDE},
                     (void *[]){a, pivots}, NULL));
        for (int i = 0; i < SIDE * SIDE; i++)
            *(int *)wrong += a[i] != 1;
    }
    free(a);
    return NULL;
}

Test(lapack, serves_many_threads_with_small_stacks) {
    enum { THREADS = 4 };
    pthread_attr_t attributes;
    pthread_t threads[THREADS];
    int wrong[THREADS] = {0};
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    for (int i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], &attributes, factor_repeatedly, &wrong[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        cr_expect_eq(wrong[i], 0);
    }
    pthread_attr_destroy(&attributes);
}
