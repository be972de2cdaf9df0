/* Kernels for several instruction sets from one source.
 *
 * Each file in ops/compute/cpu/simd/ is compiled once for each set that the build has. It defines
 * one constant, usually a struct of function pointers, named TSVM_SIMD(name). A header declares it
 * with TSVM_SIMD_DECLARE(type, name), and a driver gets its address with TSVM_SIMD_PICK(exec,
 * name). */
#pragma once

#include "vm/device/exec.h"

#define TSVM_SIMD(name) TSVM_PASTE(name, TSVM_ISA_NAME)

#define TSVM_SIMD_DECLARE(type, name)                                                              \
    extern const type name##_portable, name##_wide, name##_avx2, name##_avx512, name##_neon

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#ifdef TSVM_HAS_WIDE
#define TSVM_IF_WIDE(isa, name) (isa) == TSVM_ISA_WIDE ? &name##_wide:
#else
#define TSVM_IF_WIDE(isa, name)
#endif
#ifdef TSVM_HAS_AVX2
#define TSVM_IF_AVX2(isa, name) (isa) == TSVM_ISA_AVX2 ? &name##_avx2:
#else
#define TSVM_IF_AVX2(isa, name)
#endif
#ifdef TSVM_HAS_AVX512
#define TSVM_IF_AVX512(isa, name) (isa) == TSVM_ISA_AVX512 ? &name##_avx512:
#else
#define TSVM_IF_AVX512(isa, name)
#endif
#ifdef TSVM_HAS_NEON
#define TSVM_IF_NEON(isa, name) (isa) == TSVM_ISA_NEON ? &name##_neon:
#else
#define TSVM_IF_NEON(isa, name)
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

#define TSVM_SIMD_FOR(isa, name)                                                                   \
    ((void)(isa), TSVM_IF_AVX2(isa, name) TSVM_IF_AVX512(isa, name) TSVM_IF_NEON(isa, name)        \
                          TSVM_IF_WIDE(isa, name) &                                                \
                      name##_portable)
#define TSVM_SIMD_PICK(exec, name) TSVM_SIMD_FOR((exec)->settings->isa, name)

const char *tsvm_isa_name(tsvm_isa isa);
/* Whether both the build and the processor have it. */
bool tsvm_isa_is_usable(tsvm_isa isa);
/* The named set, or the best for NULL or "auto". */
tsvm_status *tsvm_isa_choose(const char *name, tsvm_isa *out);
