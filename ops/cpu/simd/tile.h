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

/* Hides a pointer's value, so that the compiler spends no registers on what follows from it. */
#define KEEP_IN_REGISTER(pointer) __asm__("" : "+r"(pointer))

/* sum += a * b. With only one register to spare, GCC otherwise moves and spills the sums. */
#if defined(TSVM_FOR_AVX2) && !defined(__clang__)
#define ADD_PRODUCT(sum, a, b)                                                                     \
    do {                                                                                           \
        if (sizeof((sum)[0]) == sizeof(float))                                                     \
            __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));               \
        else                                                                                       \
            __asm__ volatile("vfmadd231pd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));               \
    } while (0)
#define HOLD_VECTOR(v) __asm__ volatile("" : "+x"(v))
#else
#define HOLD_VECTOR(v) (void)(v)
#define ADD_PRODUCT(sum, a, b) ((sum) += (a) * (b))
#endif
