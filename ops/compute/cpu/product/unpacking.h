/* Lets a weight's memory go once it is packed: see vm/value/eviction.h. */
#pragma once

#include "ops/compute/cpu/product/packing.h"

/* Evicts the weight where that is worth while, so that pinning its storage unpacks it again, bit
 * for bit. The arguments are those that it was packed with; a matrix has no `geometry`. */
tsvm_status *tsvm_cpu_evict_weight(const tsvm_exec *exec, const tsvm_tensor *weight,
                                   const tsvm_ncdhw *layout, const tsvm_conv_geometry *geometry,
                                   const float *scale, tsvm_value packed);
