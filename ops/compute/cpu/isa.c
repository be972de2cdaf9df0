/* Finds which features the processor has, and chooses among them. */
#include "ops/compute/cpu/isa.h"

#include <string.h>

const tsvm_named_isa tsvm_isas[TSVM_ISA_COUNT] = {
    {"portable", TSVM_ISA_PORTABLE}, {"wide", TSVM_ISA_WIDE}, {"avx2", TSVM_ISA_AVX2},
    {"avx512", TSVM_ISA_AVX512},     {"neon", TSVM_ISA_NEON},
};

const char *tsvm_isa_name(tsvm_isa isa) {
    int best = TSVM_ISA_COUNT - 1;
    while (tsvm_isas[best].features & ~isa)
        best--;
    return tsvm_isas[best].name;
}

static tsvm_isa processor_features(void) {
    tsvm_isa found = TSVM_ISA_WIDE;
#if defined(__x86_64__)
    /* Every processor with these two has F16C too. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        found |= TSVM_ISA_AVX2;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        found |= TSVM_ISA_AVX512;
#elif defined(__aarch64__)
    found |= TSVM_ISA_NEON;
#endif
    return found;
}

static tsvm_isa usable_features(void) {
    tsvm_isa built = TSVM_ISA_PORTABLE;
#define ADD_FEATURE(suffix, feature, set) (set) |= (feature);
    TSVM_EACH_BUILT_ISA(ADD_FEATURE, built)
    return built & processor_features();
}

bool tsvm_isa_is_usable(tsvm_isa isa) {
    return !(isa & ~usable_features());
}

tsvm_status *tsvm_isa_choose(const char *name, tsvm_isa *out) {
    if (!name || strcmp(name, "auto") == 0) {
        *out = usable_features() & ~(tsvm_isa)TSVM_ISA_WIDE;
        return NULL;
    }
    for (int i = 0; i < TSVM_ISA_COUNT; i++) {
        if (strcmp(name, tsvm_isas[i].name) != 0)
            continue;
        if (!tsvm_isa_is_usable(tsvm_isas[i].features))
            return tsvm_error(TSVM_ERR_UNSUPPORTED,
                              "this build or this processor lacks the instruction set %s", name);
        *out = tsvm_isas[i].features;
        return NULL;
    }
    return tsvm_error(
        TSVM_ERR_ARGUMENT,
        "expected the instruction set auto, portable, wide, avx2, avx512 or neon, but got '%s'",
        name);
}
