/* Maximum pooling of the levels of quantised tensors. */
#pragma once

#include "ops/compute/primitives/pool.h"
#include "vm/device/exec.h"

/* For uint8 or int8, with contiguous channels and no indices. A typical window has `window` pixels.
 */
void tsvm_max_pool_bytes(tsvm_exec *exec, const tsvm_pool *job, int64_t window);
