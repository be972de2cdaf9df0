/* A device with the test kernels loaded, for the simulator's own tests. */
#pragma once

#include <criterion/criterion.h>

#include "tests/cudasim/cudasim.h"
#include "tests/cudasim/tests/kernels.h"

#define OK(call) cr_assert_eq(call, CUDA_SUCCESS, "%s: %s", #call, first_hazard())

typedef struct {
    CUcontext context;
    CUmodule module;
    CUstream stream;
} bench;

/* Leaves the device current. */
bench bench_open(int ordinal);
/* With NULL `data` the memory is left as it comes. */
void *bench_upload(const bench *on, const void *data, size_t bytes);
void bench_download(const bench *on, void *target, const void *source, size_t bytes);
CUresult bench_launch(const bench *on, const char *kernel, unsigned blocks, unsigned threads,
                      test_job job);
