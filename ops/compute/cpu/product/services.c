/* The CPU as a device: it packs every weight that it has kernels for. */
#include "ops/compute/cpu/product/services.h"

#include "vm/value/narrow.h"

static tsvm_status *prepare(tsvm_exec *exec, const tsvm_weight_request *request,
                            tsvm_prepared_weight *out) {
    if (request->meets_levels)
        return tsvm_cpu_pack_levels(exec, request, out);
    if (!tsvm_dtype_is_floating(request->weight->dtype))
        return NULL;
    return (tsvm_is_narrow(request->weight) ? tsvm_cpu_pack_narrow
                                            : tsvm_cpu_pack_weight)(exec, request, &out->packed);
}

static tsvm_status *evict(tsvm_exec *exec, const tsvm_weight_request *request, tsvm_value packed,
                          tsvm_vacate_fn *vacate) {
    if (tsvm_is_narrow(request->weight))
        return tsvm_cpu_evict_narrow(exec, request, packed, vacate);
    return request->meets_levels ? tsvm_cpu_evict_levels(exec, request, packed)
                                 : tsvm_cpu_evict_weight(exec, request, packed, vacate);
}

const tsvm_product_services tsvm_cpu_product_services = {
    .prepare = prepare,
    .evict = evict,
    .read_row = tsvm_cpu_read_row,
    .convolve_pair = tsvm_cpu_conv_pair,
    .takes_any_input_activation = true,
};
