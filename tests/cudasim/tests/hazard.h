/* What the tests that plant a fault share. */
#pragma once

#include "tests/cudasim/tests/bench.h"

enum { BYTES = 64 * sizeof(float) };

/* After set_up, `job.out` has BYTES that are new, and `job.a` has as many, which start with 7. */
extern bench on;
extern test_job job;
void set_up(void);

/* On a real driver it prints both answers instead, for tools/gpu-check to compare. */
void expect_hazard(CUresult got, CUresult wanted, const char *words);

/* Launches one block, and waits for it. */
CUresult run(const char *kernel, unsigned threads);
/* The action leaves a CUresult in `result`. */
CUresult on_another_thread(void *(*action)(void *result));
