/* The CUDA back end's table, and the launchers that fill it. */
#pragma once

#include "ops/compute/cuda/runtime/queue.h"
#include "ops/compute/primitives/primitives.h"

extern const tsvm_accelerator tsvm_cuda;

/* Each puts a primitive's kernels on the queue. primitives/all.def lists those that exist. */
#define PRIMITIVE(name)                                                                            \
    tsvm_status *tsvm_cuda_##name(tsvm_queue *queue, const struct tsvm_##name *job);
#include "ops/compute/cuda/launchers/all.def"
#undef PRIMITIVE
