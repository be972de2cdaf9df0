/* See hazard.h. */
#include "tests/cudasim/tests/hazard.h"

#include <pthread.h>
#include <stdio.h>

bench on;
test_job job;

void set_up(void) {
    on = bench_open(0);
    job = (test_job){bench_upload(&on, NULL, BYTES), bench_upload(&on, (float[64]){7}, BYTES)};
    if (on_simulator())
        cudasim_expect_hazards();
}

void expect_hazard(CUresult got, CUresult wanted, const char *words) {
    if (!on_simulator()) {
        printf("misuse %s %d %d\n", criterion_current_test->name, wanted, got);
        return;
    }
    cr_assert_eq(got, wanted, "got %d: %s", got, cudasim_first_hazard());
    cr_assert(strstr(cudasim_first_hazard(), words), "got: %s", cudasim_first_hazard());
}

CUresult run(const char *kernel, unsigned threads) {
    return bench_launch(&on, kernel, 1, threads, job) ?: cuStreamSynchronize(on.stream);
}

CUresult on_another_thread(void *(*action)(void *result)) {
    pthread_t thread;
    CUresult result;
    cr_assert_eq(pthread_create(&thread, NULL, action, &result), 0);
    pthread_join(thread, NULL);
    return result;
}
