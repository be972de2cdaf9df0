/* A vector as elements of any dtype. */
#pragma once

#include "ops/compute/cpu/simd/vector.h"

/* Portable kernels that other sets will nearly always displace may be left out, to save space. */
#if defined(TSVM_FOR_PORTABLE) && (defined(TSVM_HAS_AVX2) || defined(TSVM_HAS_NEON))
#define VEC_IS_FALLBACK 1
#else
#define VEC_IS_FALLBACK 0
#endif

/* A `for` that the compiler leaves as a loop, where unrolling would cost more space than it is
 * worth. */
#define VEC_ROLLED_FOR(...) _Pragma("GCC unroll 1") for (__VA_ARGS__)

#define VEC_OF(type) type __attribute__((vector_size(sizeof(vec))))

typedef vec vec_anywhere __attribute__((aligned(1), may_alias));

#define VEC_SPLAT_AS(type, element)                                                                \
    __extension__({                                                                                \
        type bits;                                                                                 \
        memcpy(&bits, element, sizeof bits);                                                       \
        (vec)((VEC_OF(type)){0} + bits);                                                           \
    })

/* `size` is 1, 2, 4, 8 or 16 bytes. */
VEC_INLINE vec vec_splat_element(const void *element, int64_t size) {
    if (size == 4)
        return VEC_SPLAT_AS(uint32_t, element);
    if (size == 8)
        return VEC_SPLAT_AS(uint64_t, element);
    if (size == 2)
        return VEC_SPLAT_AS(uint16_t, element);
    if (size == 1)
        return VEC_SPLAT_AS(uint8_t, element);
    return vec_select((vec_lane_numbers() & 2) == 0, VEC_SPLAT_AS(uint64_t, element),
                      VEC_SPLAT_AS(uint64_t, (const char *)element + 8));
}

/* Of less than a vector. The other bytes load as 0. */
VEC_INLINE vec vec_load_bytes(const void *from, int64_t bytes) {
    if (((uintptr_t)from | bytes) % 4 == 0)
        return vec_load_part(from, bytes / 4);
    vec v = {0};
    memcpy(&v, from, bytes);
    return v;
}
VEC_INLINE void vec_store_bytes(void *to, vec v, int64_t bytes) {
    if (((uintptr_t)to | bytes) % 4 == 0) {
        vec_store_part(to, v, bytes / 4);
        return;
    }
    vec copy = v;
    memcpy(to, &copy, bytes);
}

/* A short run of bytes is moved in two chunks of a constant size, which may overlap. This runs a
 * statement with that size as `chunk`, or with VEC_MANY_CHUNKS where the run needs a loop. */
enum { VEC_MANY_CHUNKS = 2 * sizeof(vec) };
#define VEC_WITH_CHUNK(bytes, statement)                                                           \
    do {                                                                                           \
        if ((bytes) > VEC_MANY_CHUNKS) {                                                           \
            const int64_t chunk = VEC_MANY_CHUNKS;                                                 \
            statement;                                                                             \
            break;                                                                                 \
        }                                                                                          \
        VEC_CHUNK_CASE(bytes, 64, statement)                                                       \
        VEC_CHUNK_CASE(bytes, 32, statement)                                                       \
        VEC_CHUNK_CASE(bytes, 16, statement)                                                       \
        VEC_CHUNK_CASE(bytes, 8, statement)                                                        \
        VEC_CHUNK_CASE(bytes, 4, statement)                                                        \
        VEC_CHUNK_CASE(bytes, 2, statement)                                                        \
        VEC_CHUNK_CASE(bytes, 1, statement)                                                        \
    } while (0)
#define VEC_CHUNK_CASE(bytes, size, statement)                                                     \
    if ((bytes) >= (int64_t)(size) && (size) <= sizeof(vec)) {                                     \
        const int64_t chunk = (size) <= sizeof(vec) ? (size) : 1;                                  \
        statement;                                                                                 \
        break;                                                                                     \
    }

enum { VEC_LONGEST_MOVE = 1024 }; /* in bytes; the C library is better at longer ones */

VEC_INLINE void vec_move_bytes(char *to, const char *from, int64_t bytes, int64_t chunk) {
    const int64_t width = sizeof(vec);
    if (chunk < width) {
        memmove(to, from, chunk);
        memmove(to + bytes - chunk, from + bytes - chunk, chunk);
        return;
    }
    for (int64_t i = 0; i < (chunk == width ? 1 : bytes - width); i += width) {
        *(vec_anywhere *)(to + i) = *(const vec_anywhere *)(from + i);
    }
    *(vec_anywhere *)(to + bytes - width) = *(const vec_anywhere *)(from + bytes - width);
}

/* Transposes a square of elements of 4 or 8 bytes. The latter takes half of the vectors. */
VEC_INLINE void vec_transpose_elements(vec rows[VEC_LANES], int64_t size) {
    if (size == 4) {
        vec_transpose(rows);
        return;
    }
    VEC_FOR (int i = DVEC_LANES; i < VEC_LANES; i++)
        rows[i] = vec_zero();
    VEC_TRANSPOSE_STEP(rows, 1, VEC_PICK_LOW_BLOCK, 2, VEC_PICK_HIGH_BLOCK, 2)
#if VEC_LANES > 4
    VEC_TRANSPOSE_STEP(rows, 2, VEC_PICK_LOW_BLOCK, 4, VEC_PICK_HIGH_BLOCK, 4)
#endif
#if VEC_LANES > 8
    VEC_TRANSPOSE_STEP(rows, 4, VEC_PICK_LOW_BLOCK, 8, VEC_PICK_HIGH_BLOCK, 8)
#endif
}
