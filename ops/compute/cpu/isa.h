/* Kernels for several instruction sets from one source.
 *
 * Each file in ops/compute/cpu/simd/ is compiled once for each set that the build has. It defines
 * one constant, usually a struct of function pointers, named TSVM_SIMD(name). A header declares it
 * with TSVM_SIMD_DECLARE(type, name), and a driver gets its address with TSVM_SIMD_PICK(exec,
 * name). */
#pragma once

#include "vm/device/exec.h"

/* A set of processor features, each independent of the others. Portable code needs none. */
typedef uint32_t tsvm_isa;
enum {
    TSVM_ISA_PORTABLE = 0,
    /* Portable code with 16 lanes, which tests AVX-512's tiles on any processor. */
    TSVM_ISA_WIDE = 1 << 0,
    TSVM_ISA_AVX2 = 1 << 1,   /* with FMA and F16C */
    TSVM_ISA_AVX512 = 1 << 2, /* F, DQ, VL and BW */
    TSVM_ISA_NEON = 1 << 3,
    /* Dot products of bytes, for each of those four. Only the integer kernels use them. */
    TSVM_ISA_WIDE_VNNI = 1 << 4,
    TSVM_ISA_AVX_VNNI = 1 << 5,
    TSVM_ISA_AVX512_VNNI = 1 << 6,
    TSVM_ISA_NEON_DOT = 1 << 7,
};

#ifdef TSVM_HAS_AVX512
#define TSVM_WITH_AVX512(f, ...) f(avx512, TSVM_ISA_AVX512, __VA_ARGS__)
#else
#define TSVM_WITH_AVX512(f, ...)
#endif
#ifdef TSVM_HAS_AVX2
#define TSVM_WITH_AVX2(f, ...) f(avx2, TSVM_ISA_AVX2, __VA_ARGS__)
#else
#define TSVM_WITH_AVX2(f, ...)
#endif
#ifdef TSVM_HAS_NEON
#define TSVM_WITH_NEON(f, ...) f(neon, TSVM_ISA_NEON, __VA_ARGS__)
#else
#define TSVM_WITH_NEON(f, ...)
#endif
#ifdef TSVM_HAS_WIDE
#define TSVM_WITH_WIDE(f, ...) f(wide, TSVM_ISA_WIDE, __VA_ARGS__)
#else
#define TSVM_WITH_WIDE(f, ...)
#endif

/* f(suffix, feature, ...) for each set that the build has besides the portable one, best first. */
#define TSVM_EACH_BUILT_ISA(f, ...)                                                                \
    TSVM_WITH_AVX512(f, __VA_ARGS__)                                                               \
    TSVM_WITH_AVX2(f, __VA_ARGS__) TSVM_WITH_NEON(f, __VA_ARGS__) TSVM_WITH_WIDE(f, __VA_ARGS__)

#define TSVM_SIMD(name) TSVM_PASTE(name, TSVM_ISA_NAME)

#define TSVM_SIMD_DECLARE(type, name)                                                              \
    extern const type name##_portable, name##_wide, name##_avx2, name##_avx512, name##_neon

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define TSVM_SIMD_IF(suffix, feature, isa, name) ((isa) & (feature)) ? &name##_##suffix:
#define TSVM_SIMD_FOR(isa, name)                                                                   \
    ((void)(isa), TSVM_EACH_BUILT_ISA(TSVM_SIMD_IF, isa, name)(&name##_portable))
#define TSVM_SIMD_PICK(exec, name) TSVM_SIMD_FOR((exec)->settings->isa, name)

/* What the `isa` option may name, worst first. */
enum { TSVM_ISA_COUNT = 9 };
typedef struct {
    const char *name;
    tsvm_isa features;
} tsvm_named_isa;
extern const tsvm_named_isa tsvm_isas[TSVM_ISA_COUNT];

/* Of the best named set that it includes. */
const char *tsvm_isa_name(tsvm_isa isa);
/* Whether both the build and the processor have all of it. */
bool tsvm_isa_is_usable(tsvm_isa isa);
/* The named set, or all usable features for NULL or "auto". */
tsvm_status *tsvm_isa_choose(const char *name, tsvm_isa *out);
/* This machine's, for the kernels of that set. */
tsvm_processor tsvm_processor_under(tsvm_isa isa);

/* A core's caches, within the range that the kernels' blocks were designed for. */
static inline int64_t tsvm_level1_bytes(const tsvm_exec *exec) {
    return tsvm_min(tsvm_max(exec->settings->processor.level1_bytes, 32 << 10), 128 << 10);
}
static inline int64_t tsvm_level2_bytes(const tsvm_exec *exec) {
    int64_t bytes = exec->settings->processor.level2_bytes;
    return bytes > 0 ? tsvm_min(tsvm_max(bytes, 256 << 10), 2 << 20) : 512 << 10;
}
