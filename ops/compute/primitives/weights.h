/* Preparing constant weights, which is a service of each device, the CPU included.
 *
 * The optimiser asks once, at load, while all weights are on the host. A device may pack a weight
 * into a form of its own. That hangs on the constant tensor, where any product finds it. Or it may
 * give another plain tensor to be used instead. */
#pragma once

#include "ops/compute/primitives/dense.h"
#include "vm/device/exec.h"
#include "vm/value/containers.h"
#include "vm/value/eviction.h"

typedef void tsvm_give_back_fn(const tsvm_storage *storage, size_t at, size_t bytes);

typedef struct {
    const tsvm_tensor *weight; /* floating, and not empty */
    /* NULL for a matrix as aten::linear takes it. */
    const tsvm_conv_geometry *geometry;
    /* The epilogue's, or NULL. */
    const float *scale;
    /* The weight is int8, and for tsvm_quantised_conv. It then has no `scale`. */
    bool meets_levels;
    /* Where nothing else will read the weight, gives back the pages in a range of its storage, or
     * of its narrow source's. A large one can then go bit by bit as it is packed. Else NULL. */
    tsvm_give_back_fn *give_back;
} tsvm_weight_request;

/* All zeros means that the weight serves as it is. Otherwise one of the values is a new reference.
 * A packed weight says whether it has the scale folded in. */
typedef struct {
    tsvm_value packed;       /* for tsvm_packed_of */
    tsvm_value rewritten;    /* a tensor of the weight's sizes */
    bool made_channels_last; /* that tensor, though the weight was not */
    bool leaves_scale;       /* to the epilogue; otherwise that tensor has it folded in */
} tsvm_prepared_weight;

typedef struct tsvm_product_services {
    /* `out` starts zeroed. Of the geometry, only the groups and the direction may matter to
     * anything but speed. */
    tsvm_status *(*prepare)(tsvm_exec *exec, const tsvm_weight_request *request,
                            tsvm_prepared_weight *out);
    /* Gives back the memory of a packed weight that nothing else reads: see vm/value/eviction.h.
     * The packed form may move into that memory. NULL if the device never packs. */
    tsvm_status *(*evict)(tsvm_exec *exec, const tsvm_weight_request *request, tsvm_value packed,
                          tsvm_vacate_fn *vacate);
    /* Computes second(first(x)) with no tensor in between. Of first->out and second->input only the
     * sizes are read, and `first` has no residual. NULL where the device gains nothing from it. */
    tsvm_status *(*convolve_pair)(tsvm_exec *exec, const tsvm_conv *first, const tsvm_conv *second);
    /* Reads a row of a packed matrix whose accumulators are float32. NULL if the device never
     * packs. */
    void (*read_row)(const tsvm_packed *packed, int64_t row, int64_t columns, float *out);
    /* Whether a convolution's input activation may be more than a clamp. */
    bool takes_any_input_activation;
} tsvm_product_services;

extern const tsvm_product_services tsvm_cpu_product_services;
const tsvm_product_services *tsvm_product_services_of(const tsvm_exec *exec, tsvm_device device);

/* An opaque value with a zeroed tsvm_packed, whose memory it will free. */
tsvm_status *tsvm_packed_new(tsvm_value *out, tsvm_packed **packed);
static inline const tsvm_packed *tsvm_packed_of(tsvm_value packed) {
    return (const tsvm_packed *)packed.opaque->payload;
}

/* The packed form that hangs on a weight, if it serves such a product on that device; else NULL. A
 * matrix has no `geometry`. */
static inline const tsvm_packed *tsvm_find_packed(const tsvm_tensor *weight, tsvm_device device,
                                                  const tsvm_conv_geometry *geometry) {
    const tsvm_packed *packed =
        weight->packed ? (const tsvm_packed *)weight->packed->payload : NULL;
    bool serves = packed && packed->device_kind == device.kind &&
                  packed->groups == (geometry ? geometry->groups : 1) &&
                  packed->transposed == (geometry && geometry->transposed);
    return serves ? packed : NULL;
}

static inline int64_t tsvm_output_channels(const tsvm_tensor *weight,
                                           const tsvm_conv_geometry *geometry) {
    return geometry && geometry->transposed ? weight->size[1] * geometry->groups : weight->size[0];
}
