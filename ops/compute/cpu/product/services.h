/* What lies behind the CPU's tsvm_product_services. */
#pragma once

#include "ops/compute/primitives/weights.h"

/* Packs for exec->settings' instruction set. Reads only the dtypes, the geometry, the weight and
 * the epilogue's scale, which it folds into any but narrow panels. The result is a new opaque value
 * for tsvm_packed_of, which threads may share. A matrix is packed as the weight of a convolution
 * with one tap. */
tsvm_status *tsvm_cpu_pack(tsvm_exec *exec, const tsvm_conv *conv, tsvm_value *out);
/* The same for a request, with no value where the CPU has no kernels for it. */
tsvm_status *tsvm_cpu_pack_weight(tsvm_exec *exec, const tsvm_weight_request *request,
                                  tsvm_value *out);
/* Where that is worth while, evicts a weight so that pinning its storage unpacks it, bit for bit.
 */
tsvm_status *tsvm_cpu_evict_weight(tsvm_exec *exec, const tsvm_weight_request *request,
                                   tsvm_value packed, tsvm_vacate_fn *vacate);
/* Any pair works; a pointwise convolution and then a depthwise one gain from it. */
tsvm_status *tsvm_cpu_conv_pair(tsvm_exec *exec, const tsvm_conv *first, const tsvm_conv *second);

/* For a weight with a narrow source, which is what is evicted. */
tsvm_status *tsvm_cpu_pack_narrow(tsvm_exec *exec, const tsvm_weight_request *request,
                                  tsvm_value *out);
tsvm_status *tsvm_cpu_evict_narrow(tsvm_exec *exec, const tsvm_weight_request *request,
                                   tsvm_value packed, tsvm_vacate_fn *vacate);
void tsvm_cpu_read_row(const tsvm_packed *packed, int64_t row, int64_t columns, float *out);

/* The bytes of a storage that panels are filled from, `panel_bytes` for each in turn. */
typedef struct {
    tsvm_give_back_fn *give_back; /* may be NULL */
    const tsvm_storage *storage;
    size_t start, panel_bytes, end;
} tsvm_slab_source;
/* A smaller source is given back only once it is evicted. */
enum { TSVM_SLAB_BYTES = 4 << 20 };
/* Whether tsvm_cpu_pack_weight gives the weight back so. It must then be evicted. */
bool tsvm_packs_in_slabs(const tsvm_weight_request *request);
/* Runs `fill` over the panels, and gives their source back a slab at a time. So a large weight is
 * never in memory twice. */
void tsvm_fill_in_slabs(tsvm_exec *exec, const tsvm_slab_source *source, int64_t panels,
                        tsvm_task_fn *fill, const void *job);

/* Packing and eviction for weights that meet levels. They are in ../integer/packing.c. */
tsvm_status *tsvm_cpu_pack_levels(tsvm_exec *exec, const tsvm_weight_request *request,
                                  tsvm_prepared_weight *out);
tsvm_status *tsvm_cpu_evict_levels(const tsvm_exec *exec, const tsvm_weight_request *request,
                                   tsvm_value packed);
