/* Kernels give on the simulator what the same code gives on the host. */
#include <float.h>

#include "tests/cudasim/tests/bench.h"

#define PLUS_ONE(x) +1 /* NOLINT(bugprone-macro-parentheses) */
enum {
    REAL_CHOICES = 0 FUNCTIONS(PLUS_ONE, AS_DOUBLE),
    INTEGER_CHOICES = 0 INTEGER_FUNCTIONS(PLUS_ONE),
    COUNT = 10000,
};

static uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state ^ *state >> 29;
}

static double random_real(uint64_t *state) {
    static const double special[] = {0, 1, -1, 0.5, 2.5, 1e-40, 1e22, -3e30, INFINITY, NAN};
    uint64_t bits = next_random(state);
    if (bits % 4 == 0)
        return special[bits / 4 % 10];
    return ldexp((double)(int64_t)next_random(state), -63 + (int)(bits / 4 % 12) - 5);
}

static void evaluate(const char *kernel, int choices, const void *a, const void *b, void *out,
                     size_t bytes) {
    bench on = bench_open(0);
    test_job job = {bench_upload(&on, NULL, bytes), bench_upload(&on, a, bytes),
                    bench_upload(&on, b, bytes), COUNT, choices};
    OK(bench_launch(&on, kernel, (COUNT + 95) / 96, 96, job));
    bench_download(&on, out, job.out, bytes);
}

static bool is_close(double got, double wanted, double epsilon, double least) {
    return got == wanted || (isnan(got) && isnan(wanted)) ||
           fabs(got - wanted) <= 16 * epsilon * fabs(wanted) + least;
}

Test(interpreter, float_library) {
    static float a[COUNT], b[COUNT], out[COUNT];
    uint64_t state = 1;
    for (int i = 0; i < COUNT; i++)
        a[i] = (float)random_real(&state), b[i] = (float)random_real(&state);
    evaluate("floats", REAL_CHOICES, a, b, out, sizeof out);
    for (int i = 0; i < COUNT; i++)
        if (!is_close(out[i], float_function(i % REAL_CHOICES, a[i], b[i]), FLT_EPSILON, 1e-44))
            cr_expect_fail("function %d of %a and %a gave %a", i % REAL_CHOICES, a[i], b[i],
                           out[i]);
}

Test(interpreter, double_library) {
    static double a[COUNT], b[COUNT], out[COUNT];
    uint64_t state = 2;
    for (int i = 0; i < COUNT; i++)
        a[i] = random_real(&state), b[i] = random_real(&state);
    evaluate("doubles", REAL_CHOICES, a, b, out, sizeof out);
    for (int i = 0; i < COUNT; i++)
        if (!is_close(out[i], double_function(i % REAL_CHOICES, a[i], b[i]), DBL_EPSILON, 1e-322))
            cr_expect_fail("function %d of %a and %a gave %a", i % REAL_CHOICES, a[i], b[i],
                           out[i]);
}

Test(interpreter, integers) {
    static int64_t a[COUNT], b[COUNT], out[COUNT];
    uint64_t state = 3;
    for (int i = 0; i < COUNT; i++) {
        a[i] = (int64_t)next_random(&state) >> i % 61;
        b[i] = (int64_t)next_random(&state) >> i % 59;
    }
    evaluate("integers", INTEGER_CHOICES, a, b, out, sizeof out);
    for (int i = 0; i < COUNT; i++)
        if (out[i] != integer_function(i % INTEGER_CHOICES, a[i], b[i]))
            cr_expect_fail("function %d is wrong at %d", i % INTEGER_CHOICES, i);
}

Test(interpreter, conversions_round_and_saturate_as_a_gpu_does) {
    float inputs[] = {2049, 2051, 65519, 65520, 0x1.8p-24F, -1e20F, -2.75F};
    struct {
        float half;
        int32_t integer;
    } out[7], wanted[] = {{2048, 2049},  {2052, 2051},           {65504, 65519}, {INFINITY, 65520},
                          {0x1p-23F, 0}, {-INFINITY, INT32_MIN}, {-2.75F, -2}};
    bench on = bench_open(0);
    test_job job = {bench_upload(&on, NULL, sizeof out), bench_upload(&on, inputs, sizeof inputs)};
    OK(bench_launch(&on, "conversions", 1, 7, job));
    bench_download(&on, out, job.out, sizeof out);
    cr_assert_arr_eq(out, wanted, sizeof out);
}

Test(interpreter, calls_local_arrays_and_indexed_parameters) {
    int64_t out[100];
    bench on = bench_open(0);
    test_job job = {bench_upload(&on, NULL, sizeof out), .table = {3, -1, 4, 1, -5, 9, 2, 6}};
    OK(bench_launch(&on, "wandering", 2, 50, job));
    bench_download(&on, out, job.out, sizeof out);
    for (int i = 0; i < 100; i++)
        cr_assert_eq(out[i], wander(&job, i), "at %d", i);
}

Test(interpreter, shuffles_votes_atomics_and_shared_memory) {
    int values[384], out[3] = {0}, wanted[3] = {0};
    for (int i = 0; i < 384; i++) {
        values[i] = i * 37 % 101 - 50;
        wanted[0] += values[i];
        wanted[1] = values[i] < wanted[1] ? values[i] : wanted[1];
        wanted[2] += values[i] & 1;
    }
    bench on = bench_open(0);
    test_job job = {bench_upload(&on, out, sizeof out), bench_upload(&on, values, sizeof values)};
    OK(bench_launch(&on, "summarise", 3, 128, job));
    bench_download(&on, out, job.out, sizeof out);
    cr_assert_arr_eq(out, wanted, sizeof out);
}
