/* The width of a register tile: as many vectors as leave registers for the operands. */
#pragma once

#include "ops/cpu/strip.h"
#include "ops/cpu/vector.h"

#if defined(TSVM_FOR_AVX512) || defined(TSVM_FOR_WIDE) || defined(TSVM_FOR_NEON)
#define TILE_VECTORS 4 /* of 32 registers */
#else
#define TILE_VECTORS 2 /* of 16 */
#endif

/* Fewer sums than this leave the multipliers waiting for their own results. */
#define SUMS_IN_FLIGHT 8
