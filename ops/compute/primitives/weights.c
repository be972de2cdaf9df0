/* Finds a device's services for products, and holds packed weights. */
#include "ops/compute/primitives/weights.h"

#include "ops/compute/primitives/primitives.h"

const tsvm_product_services *tsvm_product_services_of(const tsvm_exec *exec, tsvm_device device) {
    if (device.kind == TSVM_CPU)
        return &tsvm_cpu_product_services;
    return ((const tsvm_accelerator *)exec->settings->backend)->product_services;
}

static void finish_packed(void *payload) {
    const tsvm_packed *packed = payload;
    if (packed->holder)
        tsvm_ref_release(packed->holder);
    else
        tsvm_free(packed->data);
    tsvm_free(packed->largest);
    tsvm_free(packed->scale);
    tsvm_free(packed->balance);
}

tsvm_status *tsvm_packed_new(tsvm_value *out, tsvm_packed **packed) {
    static const tsvm_opaque_class packed_class = {"packed weights", finish_packed};
    TSVM_TRY(tsvm_opaque_new(&packed_class, sizeof **packed, out));
    *packed = tsvm_opaque_payload(*out, &packed_class);
    return NULL;
}
