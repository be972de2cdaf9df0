/* What lies behind the CPU's tsvm_product_services. */
#pragma once

#include "ops/compute/primitives/weights.h"

/* Packs for exec->settings' instruction set. Reads only the dtypes, the geometry, the weight and
 * the epilogue's scale, which it folds into any but narrow panels. The result is a new opaque value
 * for tsvm_packed_of, which threads may share. A matrix is packed as the weight of a convolution
 * with one tap. */
tsvm_status *tsvm_cpu_pack(tsvm_exec *exec, const tsvm_conv *conv, tsvm_value *out);
/* Where that is worth while, evicts a weight so that pinning its storage unpacks it, bit for bit.
 */
tsvm_status *tsvm_cpu_evict_weight(const tsvm_exec *exec, const tsvm_weight_request *request,
                                   tsvm_value packed, tsvm_vacate_fn *vacate);
/* Any pair works; a pointwise convolution and then a depthwise one gain from it. */
tsvm_status *tsvm_cpu_conv_pair(tsvm_exec *exec, const tsvm_conv *first, const tsvm_conv *second);

/* The first two, for weights that meet levels. They are in ../integer/packing.c. */
tsvm_status *tsvm_cpu_pack_levels(tsvm_exec *exec, const tsvm_weight_request *request,
                                  tsvm_prepared_weight *out);
tsvm_status *tsvm_cpu_evict_levels(const tsvm_exec *exec, const tsvm_weight_request *request,
                                   tsvm_value packed);
