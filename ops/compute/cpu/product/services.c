/* The CPU as a device: it packs every weight that it has kernels for. */
#include "ops/compute/cpu/product/services.h"

#include "ops/compute/cpu/product/strip.h"

static tsvm_status *prepare(tsvm_exec *exec, const tsvm_weight_request *request,
                            tsvm_prepared_weight *out) {
    if (request->meets_levels)
        return tsvm_cpu_pack_levels(exec, request, out);
    const tsvm_tensor *weight = request->weight;
    /* A narrow weight stays narrow, and the tiles widen it as they read. */
    tsvm_product_dtypes dtypes = tsvm_uniform_dtypes(weight->dtype);
    dtypes.input = dtypes.out = dtypes.accumulator;
    tsvm_conv conv = {
        .dtypes = dtypes,
        .geometry = request->geometry ? *request->geometry : (tsvm_conv_geometry){.groups = 1},
        .weight = tsvm_ncdhw_of(weight, weight->rank - 2),
        .epilogue.scale = request->scale,
    };
    return tsvm_product_kernels_for(exec->settings->isa, dtypes)
               ? tsvm_cpu_pack(exec, &conv, &out->packed)
               : NULL;
}

static tsvm_status *evict(const tsvm_exec *exec, const tsvm_weight_request *request,
                          tsvm_value packed, tsvm_vacate_fn *vacate) {
    return request->meets_levels ? tsvm_cpu_evict_levels(exec, request, packed)
                                 : tsvm_cpu_evict_weight(exec, request, packed, vacate);
}

const tsvm_product_services tsvm_cpu_product_services = {
    .prepare = prepare,
    .evict = evict,
    .convolve_pair = tsvm_cpu_conv_pair,
    .takes_any_input_activation = true,
};
