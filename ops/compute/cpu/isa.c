/* Finds which features the processor has, and chooses among them. */
#include "ops/compute/cpu/isa.h"

#include <string.h>
#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

const tsvm_named_isa tsvm_isas[TSVM_ISA_COUNT] = {
    {"portable", TSVM_ISA_PORTABLE},
    {"wide", TSVM_ISA_WIDE},
    {"widevnni", TSVM_ISA_WIDE | TSVM_ISA_WIDE_VNNI},
    {"avx2", TSVM_ISA_AVX2},
    {"avxvnni", TSVM_ISA_AVX2 | TSVM_ISA_AVX_VNNI},
    {"avx512", TSVM_ISA_AVX512},
    {"avx512vnni", TSVM_ISA_AVX512 | TSVM_ISA_AVX512_VNNI},
    {"neon", TSVM_ISA_NEON},
    {"neondot", TSVM_ISA_NEON | TSVM_ISA_NEON_DOT},
};

enum { FOR_TESTS = TSVM_ISA_WIDE | TSVM_ISA_WIDE_VNNI };

const char *tsvm_isa_name(tsvm_isa isa) {
    int best = TSVM_ISA_COUNT - 1;
    while (tsvm_isas[best].features & ~isa)
        best--;
    return tsvm_isas[best].name;
}

static tsvm_isa processor_features(void) {
    tsvm_isa found = FOR_TESTS;
#if defined(__x86_64__)
    /* Every processor with these two has F16C too. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        found |= TSVM_ISA_AVX2;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        found |= TSVM_ISA_AVX512;
    if (__builtin_cpu_supports("avx512vnni"))
        found |= TSVM_ISA_AVX512_VNNI;
    /* Not every compiler knows this one by name. It is bit 4 of EAX in leaf 7, subleaf 1. */
    unsigned eax, ebx, ecx, edx;
    if (__get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && eax >> 4 & 1)
        found |= TSVM_ISA_AVX_VNNI;
#ifdef TSVM_EMULATES_VNNI
    found |= TSVM_ISA_AVX_VNNI;
#endif
#elif defined(__aarch64__)
    found |= TSVM_ISA_NEON;
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)
        found |= TSVM_ISA_NEON_DOT;
#endif
    return found;
}

static tsvm_isa usable_features(void) {
    tsvm_isa built = TSVM_ISA_PORTABLE;
#define ADD_FEATURE(suffix, feature, set) (set) |= (feature);
    TSVM_EACH_BUILT_ISA(ADD_FEATURE, built)
    tsvm_isa found = processor_features(), usable = TSVM_ISA_PORTABLE;
    /* A set's dot products are built with it. */
    for (int i = 0; i < TSVM_ISA_COUNT; i++)
        if (tsvm_isas[i].features & built && !(tsvm_isas[i].features & ~found))
            usable |= tsvm_isas[i].features;
    return usable;
}

bool tsvm_isa_is_usable(tsvm_isa isa) {
    return !(isa & ~usable_features());
}

tsvm_status *tsvm_isa_choose(const char *name, tsvm_isa *out) {
    if (!name || strcmp(name, "auto") == 0) {
        *out = usable_features() & ~(tsvm_isa)FOR_TESTS;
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
        "expected the instruction set auto, portable, avx2, avxvnni, avx512, avx512vnni, neon or neondot, but got '%s'",
        name);
}

/* From Zen 3 on, which is AMD's family 19h, a core starts two additions and two fused
 * multiply-adds in each cycle. The gain from that has been measured with AVX2 alone. */
static bool has_spare_adders(tsvm_isa isa) {
#if defined(__x86_64__)
    unsigned eax, ebx, ecx, edx;
    return (isa & (TSVM_ISA_AVX2 | TSVM_ISA_AVX512)) == TSVM_ISA_AVX2 && __builtin_cpu_is("amd") &&
           __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (eax >> 8 & 0xf) + (eax >> 20 & 0xff) >= 0x19;
#else
    (void)isa;
    return false;
#endif
}

tsvm_processor tsvm_processor_under(tsvm_isa isa) {
    tsvm_processor processor = {.has_spare_adders = has_spare_adders(isa)};
#ifdef _SC_LEVEL2_CACHE_SIZE
    processor.level1_bytes = tsvm_max(sysconf(_SC_LEVEL1_DCACHE_SIZE), 0);
    processor.level2_bytes = tsvm_max(sysconf(_SC_LEVEL2_CACHE_SIZE), 0);
#endif
    return processor;
}
