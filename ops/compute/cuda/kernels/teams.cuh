/* Sharing one task among a few lanes, or among several blocks. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"

/* One of the `size` neighbouring lanes that share a task, where that is a power of two up to a
 * warp. Lanes past the last task repeat it, so that all can shuffle, but never lead. */
struct team_member {
    int64_t task;
    int rank;
    bool leads;

    __device__ team_member(int64_t thread, int64_t tasks, int size)
        : task(thread >> (31 - __clz(size))), rank(thread & (size - 1)),
          leads(rank == 0 && task < tasks) {
        task = tsvm_min(task, tasks - 1);
    }
};

#define FOR_TEAMS(thread, tasks, size)                                                             \
    FOR_THREAD(thread, tsvm_round_up((tasks) * (size), TSVM_WARP_THREADS))

/* Each of `parts` threads calls it after writing its share. The last gets true, and leaves the
 * ticket at 0. It must read the shares with __ldcg, past its multiprocessor's cache. */
DEVICE bool takes_last_ticket(uint32_t *ticket, uint32_t parts) {
    __threadfence();
    if (atomicAdd(ticket, 1) != parts - 1)
        return false;
    *ticket = 0;
    __threadfence();
    return true;
}

/* The same for whole blocks. */
DEVICE bool is_last_block(uint32_t *ticket, uint32_t parts) {
    __shared__ bool is_last;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0)
        is_last = takes_last_ticket(ticket, parts);
    __syncthreads();
    return is_last;
}
