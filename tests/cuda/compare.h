/* Holding kernels against the CPU on seeded random shapes. */
#pragma once

#include <stdio.h>

#include "tests/cuda/rig.h"

#define OWN_KERNELS OPTIONS(last_gpu(), "cuda.pool=off", "cuda.cublas=off", "cuda.cudnn=off")
#define PICK(choices) (choices)[rig_between(&seed, 0, TSVM_COUNT_OF(choices) - 1)]
#define BETWEEN(low, high) rig_between(&seed, low, high)
#define FORMAT(text, ...) (snprintf(text, sizeof(text), __VA_ARGS__), (text))

extern uint64_t seed;

/* Runs `body` on two arguments, `x` and `r`, and on constant weights, `w` and `b`, which the
 * optimiser fuses. All four have the dtype, and `self.ones` is a constant 128 in float32. It frees
 * the arguments, and gives the number of calls to the vendors' libraries. */
int64_t compare_in(tsvm_dtype dtype, const char *weight_sizes, const char *body,
                   tsvm_value *const *args, const char *const *options);
#define compare(...) compare_in(TSVM_FLOAT32, __VA_ARGS__)

/* That on the simulator a kernel has run whose name starts with each of these. */
void expect_runs(const char *const *kernels);
