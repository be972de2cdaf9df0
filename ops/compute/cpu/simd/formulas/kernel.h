/* Makes a tsvm_formula_kernel of an expression over the vectors a, b, c and d. */
#pragma once

#include "ops/compute/cpu/pointwise.h"
#include "ops/compute/cpu/simd/vector_bytes.h"

#define NEXT_OPERAND(type, count, k)                                                               \
    ((k) < (count) ? (type) * (const vec_anywhere *)(at[k] + (i & mask[k])) : (type){0})

/* A mask of 0 keeps every load of an operand in one place, so one loop serves every pattern of
 * broadcasting. */
#define DEFINE_FORMULA_KERNEL(name, type, count, result)                                           \
    static void name(void *out, const void *const *from, const int64_t *step, int64_t vectors) {   \
        const char *at[TSVM_MAX_OPERANDS];                                                         \
        int64_t mask[TSVM_MAX_OPERANDS], i = 0;                                                    \
        VEC_FOR (int k = 0; k < (count); k++) {                                                    \
            at[k] = from[k];                                                                       \
            mask[k] = -step[k];                                                                    \
        }                                                                                          \
        do {                                                                                       \
            __attribute__((unused)) const type a = NEXT_OPERAND(type, count, 0),                   \
                                               b = NEXT_OPERAND(type, count, 1),                   \
                                               c = NEXT_OPERAND(type, count, 2),                   \
                                               d = NEXT_OPERAND(type, count, 3);                   \
            *(vec_anywhere *)((char *)out + i) = (vec)(result);                                    \
            i += sizeof(vec);                                                                      \
        } while (i < vectors * (int64_t)sizeof(vec));                                              \
    }
