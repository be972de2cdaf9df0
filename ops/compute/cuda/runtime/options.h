/* The options that a module gives its GPUs. It compiles in builds without CUDA too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    bool host_fallback, pool, graphs, capture, cublas, cudnn;
    bool tf32_convolutions, tf32_products;
    size_t memory_limit;
} tsvm_cuda_options;
