/* Expands arithmetic.def into a loop over the lanes for each instruction. */
#include <tgmath.h>

#include "tests/cudasim/ptx/program.h"

static uint64_t low_bits(uint32_t count) {
    return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

static uint64_t extract_bits(uint64_t bits, uint32_t start, uint32_t count) {
    return start < 64 ? bits >> start & low_bits(count) : 0;
}

static int64_t extract_signed_bits(int64_t bits, uint32_t start, uint32_t count) {
    int64_t shifted = bits >> (start < 64 ? start : 63);
    if (count == 0 || count >= 64)
        return count ? shifted : 0;
    return (int64_t)((uint64_t)shifted << (64 - count)) >> (64 - count);
}

static uint64_t insert_bits(uint64_t field, uint64_t bits, uint32_t start, uint32_t count) {
    if (start >= 64)
        return bits;
    uint64_t mask = low_bits(count) << start;
    return (bits & ~mask) | (field << start & mask);
}

static uint64_t reverse_bits(uint64_t bits) {
    uint64_t reversed = 0;
    for (int i = 0; i < 64; i++)
        reversed = reversed << 1 | (bits >> i & 1);
    return reversed;
}

static uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selectors) {
    uint32_t result = 0;
    for (int i = 0; i < 4; i++, selectors >>= 4) {
        uint32_t byte = ((uint64_t)high << 32 | low) >> 8 * (selectors & 7) & 0xFF;
        result |= (selectors & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
    }
    return result;
}

/* A type, and the part of a row that holds it. */
#define ACCESSORS(name, type, stored, field)                                                       \
    typedef type name;                                                                             \
    static inline name get_##name(const ptx_row *row, int lane) {                                  \
        return (name)row->field[lane];                                                             \
    }                                                                                              \
    static inline void put_##name(ptx_row *row, int lane, name value) {                            \
        row->field[lane] = (stored)value;                                                          \
    }
ACCESSORS(u16, uint16_t, uint16_t, u32)
ACCESSORS(s16, int16_t, uint16_t, u32)
ACCESSORS(u32, uint32_t, uint32_t, u32)
ACCESSORS(s32, int32_t, uint32_t, u32)
ACCESSORS(u64, uint64_t, uint64_t, u64)
ACCESSORS(s64, int64_t, uint64_t, u64)
ACCESSORS(f32, float, float, f32)
ACCESSORS(f64, double, double, f64)

#define LANEWISE(name, R, A, B, C, expression)                                                     \
    static void name(ptx_row *out, const ptx_row *as, const ptx_row *bs, const ptx_row *cs,        \
                     const ptx_row *ds) {                                                          \
        _Pragma("omp simd") for (int lane = 0; lane < LANES; lane++) {                             \
            A a = get_##A(as, lane);                                                               \
            B b = get_##B(bs, lane);                                                               \
            C c = get_##C(cs, lane);                                                               \
            u32 d = get_u32(ds, lane);                                                             \
            (void)b, (void)c, (void)d;                                                             \
            put_##R(out, lane, (R)(expression));                                                   \
        }                                                                                          \
    }
#include "tests/cudasim/ptx/arithmetic.def"
#undef LANEWISE

typedef struct {
    const char *name;
    ptx_lanes_fn *compute;
} named_lanes;

static named_lanes by_name[] = {
#define LANEWISE(name, ...) {#name, name},
#include "tests/cudasim/ptx/arithmetic.def"
#undef LANEWISE
};

static int compare_names(const void *a, const void *b) {
    return strcmp(((const named_lanes *)a)->name, ((const named_lanes *)b)->name);
}

ptx_lanes_fn *ptx_find_arithmetic(const char *name) {
    static bool sorted;
    if (!sorted)
        qsort(by_name, COUNT_OF(by_name), sizeof *by_name, compare_names);
    sorted = true;
    const named_lanes *found =
        bsearch(&(named_lanes){name}, by_name, COUNT_OF(by_name), sizeof *by_name, compare_names);
    return found ? found->compute : NULL;
}
