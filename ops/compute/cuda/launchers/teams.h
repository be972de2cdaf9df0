/* Sharing a task among lanes or blocks, where tasks are too few to fill the GPU. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"

/* As many as every multiprocessor of any supported GPU holds at once. */
static inline int64_t tsvm_filling_threads(const tsvm_queue *queue) {
    return (int64_t)queue->gpu->multiprocessors * 1024;
}

/* The least power of two that is `lanes` or more, up to a warp. */
static inline int32_t tsvm_team_of(int64_t lanes) {
    int32_t team = 1;
    while (team < lanes && team < TSVM_WARP_THREADS)
        team *= 2;
    return team;
}

/* The queue's TSVM_TICKETS counters. */
tsvm_status *tsvm_find_tickets(tsvm_queue *queue, uint32_t **out);
