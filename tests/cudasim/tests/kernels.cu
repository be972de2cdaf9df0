/* Kernels for the simulator's own tests: sound ones, and ones with a planted fault. */
#include <cuda_fp16.h>

#include "tests/cudasim/tests/kernels.h"

#define KERNEL(name) extern "C" __global__ void name(const __grid_constant__ test_job job)
#define AT (blockIdx.x * blockDim.x + threadIdx.x)
#define OUT(type) ((type *)job.out)

#include "tests/cudasim/tests/matrix_kernels.cuh"

/* Neighbouring lanes take different functions. */
#define EVALUATE(name, type, function)                                                             \
    KERNEL(name) {                                                                                 \
        if (AT < job.count)                                                                        \
            OUT(type)[AT] = function(AT % job.choice, ((type *)job.a)[AT], ((type *)job.b)[AT]);   \
    }
EVALUATE(floats, float, float_function)
EVALUATE(doubles, double, double_function)
EVALUATE(integers, int64_t, integer_function)

KERNEL(conversions) {
    float x = ((const float *)job.a)[AT];
    OUT(float)[2 * AT] = __half2float(__float2half(x));
    OUT(int32_t)[2 * AT + 1] = __float2int_rz(x);
}

static __device__ __noinline__ longlong2 wander_twice(test_job job, int start) {
    return {wander(&job, start), wander(&job, start + 1)};
}

KERNEL(wandering) {
    OUT(int64_t)[AT] = AT % 3 ? wander_twice(job, AT).x : wander(&job, AT);
}

/* out is the sum, the least and the number of odd ones, of one integer for each thread. */
KERNEL(summarise) {
    extern __shared__ int sums[];
    int value = ((const int *)job.a)[AT], sum = value;
    atomicMin(&OUT(int)[1], value);
    int odd = __popc(__ballot_sync(~0U, value & 1));
    for (int step = 16; step; step /= 2)
        sum += __shfl_down_sync(~0U, sum, step);
    if (threadIdx.x % 32 == 0) {
        sums[threadIdx.x / 32] = sum;
        atomicAdd(&OUT(int)[2], odd);
    }
    __syncthreads();
    if (threadIdx.x < blockDim.x / 32)
        atomicAdd(&OUT(int)[0], sums[threadIdx.x]);
}

KERNEL(copy) {
    OUT(float)[AT] = ((const float *)job.a)[AT];
}

KERNEL(copy_vectors) {
    OUT(float4)[AT] = ((const float4 *)job.a)[AT];
}

KERNEL(missing_barrier) {
    __shared__ float tile[64];
    tile[threadIdx.x] = threadIdx.x;
    if (job.choice)
        __syncthreads();
    OUT(float)[AT] = tile[63 - threadIdx.x];
}

KERNEL(overwrite_after_read) {
    __shared__ volatile float tile[64];
    tile[threadIdx.x] = threadIdx.x;
    __syncthreads();
    tile[threadIdx.x] = tile[threadIdx.x ^ 1];
}

KERNEL(overrun_shared) {
    __shared__ float tile[32];
    tile[threadIdx.x] = 1;
    __syncthreads();
    OUT(float)[AT] = tile[job.choice];
}

KERNEL(shuffle_from_absent_lane) {
    if (threadIdx.x < 16)
        OUT(int)[AT] = __shfl_down_sync(0xFFFF, threadIdx.x, 8);
}

KERNEL(divergent_barrier) {
    if (threadIdx.x < job.choice) {
        asm volatile("bar.sync 0; // first");
        OUT(int)[AT] = 1;
    } else {
        OUT(int)[AT] = 2;
        asm volatile("bar.sync 0; // second");
    }
}

KERNEL(unknown_opcode) {
    asm volatile("pmevent 1;");
}

extern "C" __global__ void __launch_bounds__(64) bounded(test_job) {
}
