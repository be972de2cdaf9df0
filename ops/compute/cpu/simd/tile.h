/* The size of a register tile: as many vectors as leave registers for the operands. */
#pragma once

#include "ops/compute/cpu/product/strip.h"
#include "ops/compute/cpu/simd/vector.h"

#define TILE_ROWS 6
#if defined(TSVM_FOR_AVX512) || defined(TSVM_FOR_WIDE) || defined(TSVM_FOR_NEON)
#define TILE_VECTORS 4 /* of 32 registers */
#else
#define TILE_VECTORS 2 /* of 16 */
#endif

/* Fewer accumulators than this leave the multipliers waiting for their own results. */
#define LEAST_ACCUMULATORS 8

/* Hides a pointer's value, so that the compiler spends no registers on what follows from it. */
#define KEEP_IN_REGISTER(pointer) __asm__("" : "+r"(pointer))

/* Follows the last use of a factor. With hardly a register to spare, GCC otherwise puts an
 * accumulator where the factor was, and spends a tenth of the loop on moving them back. */
#if defined(TSVM_FOR_AVX2) && !defined(__clang__)
#define DONE_WITH(factor) __asm__ volatile("" ::"x"(factor) : "memory")
#else
#define DONE_WITH(factor) (void)(factor)
#endif
