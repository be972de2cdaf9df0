/* How a GPU wants its constant weights. */
#pragma once

#include "ops/compute/primitives/weights.h"

extern const tsvm_product_services tsvm_cuda_product_services;
