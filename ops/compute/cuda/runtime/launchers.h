/* A launcher for each primitive, which puts its kernels on a queue. They are in ../launchers/. */
#pragma once

#include "ops/compute/cuda/runtime/queue.h"

#define PRIMITIVE(name)                                                                            \
    struct tsvm_##name;                                                                            \
    tsvm_status *tsvm_cuda_##name(tsvm_queue *queue, const struct tsvm_##name *job);
#include "ops/compute/primitives/all.def"
#undef PRIMITIVE
