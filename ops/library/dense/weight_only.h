/* What the optimiser shares with the operators that take narrow weights. */
#pragma once

#include "vm/value/narrow.h"

/* Checks a weight of _weight_int4pack_mm_for_cpu, and gives its layout. PyTorch packs it for the
 * vectors of the processor that it runs on, and records nothing of that. */
tsvm_status *tsvm_read_int4_weight(const tsvm_tensor *weight, int64_t group_size,
                                   const tsvm_tensor *scales_and_zeros, tsvm_nibbles *out);
