/* What the header of each .cu file starts with. Such a header lists the file's kernels, and a line
 * of it is a prototype to CUDA and a typed launcher to C. */
#pragma once

#include "vm/base/portable.h"

enum { TSVM_WARP_THREADS = 32, TSVM_BLOCK_THREADS = 256 };

#ifdef __CUDACC__
#include "ops/cuda/kernels/device.cuh"
#else
#include "ops/cuda/launch.h"
#endif
