/* Packs constant weights once, at load, for exec->settings' instruction set. The result is
 * a new opaque value that needs the original no longer, and that threads may share. */
#pragma once

#include "ops/compute/primitives/dense.h"
#include "vm/device/exec.h"

/* For tsvm_gemm's packed_b, from b[k, n] with no batch. */
tsvm_status *tsvm_cpu_pack_gemm(tsvm_exec *exec, tsvm_dtype dtype, const tsvm_matrix *b, int64_t k,
                                int64_t n, tsvm_value *out);
/* For tsvm_conv's packed. `scale`, which is NULL unless they are float32, multiplies each output
 * channel's weights, which folds a norm into them with no copy in between. */
tsvm_status *tsvm_cpu_pack_conv(tsvm_exec *exec, tsvm_dtype dtype, const tsvm_ncdhw *weight,
                                const tsvm_conv_geometry *geometry, const float *scale,
                                tsvm_value *out);
/* What a descriptor points to, for a value that one of those made. */
const tsvm_packed *tsvm_packed_of(tsvm_value packed);
