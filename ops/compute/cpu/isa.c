/* Finds which instruction sets the processor has, and chooses one. */
#include "ops/compute/cpu/isa.h"

#include <string.h>

const char *tsvm_isa_name(tsvm_isa isa) {
    static const char *const names[TSVM_ISA_COUNT] = {"portable", "wide", "avx2", "avx512", "neon"};
    return names[isa];
}

bool tsvm_isa_is_usable(tsvm_isa isa) {
#ifdef TSVM_HAS_WIDE
    if (isa == TSVM_ISA_WIDE)
        return true;
#endif
#ifdef TSVM_HAS_AVX2
    /* Every processor with these two has F16C too. */
    if (isa == TSVM_ISA_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
#ifdef TSVM_HAS_AVX512
    if (isa == TSVM_ISA_AVX512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
#endif
#ifdef TSVM_HAS_NEON
    if (isa == TSVM_ISA_NEON)
        return true;
#endif
    return isa == TSVM_ISA_PORTABLE;
}

tsvm_status *tsvm_isa_choose(const char *name, tsvm_isa *out) {
    bool best = !name || strcmp(name, "auto") == 0;
    for (int isa = TSVM_ISA_COUNT - 1; isa >= 0; isa--) {
        if (best ? isa == TSVM_ISA_WIDE || !tsvm_isa_is_usable(isa)
                 : strcmp(name, tsvm_isa_name(isa)) != 0)
            continue;
        if (!tsvm_isa_is_usable(isa))
            return tsvm_error(TSVM_ERR_UNSUPPORTED,
                              "this build or this processor lacks the instruction set %s", name);
        *out = isa;
        return NULL;
    }
    return tsvm_error(
        TSVM_ERR_ARGUMENT,
        "expected the instruction set auto, portable, wide, avx2, avx512 or neon, but got '%s'",
        name);
}
