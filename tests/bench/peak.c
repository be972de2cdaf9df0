/* Times independent fused multiply-adds that touch no memory. */
#include "tests/bench/peak.h"

#if defined(__AVX512F__)
#define TSVM_FOR_AVX512
#elif defined(__AVX2__)
#define TSVM_FOR_AVX2
#endif
#include "ops/compute/cpu/simd/vector.h"
#include "vm/device/exec.h"

enum { CHAINS = VEC_LANES == 8 ? 12 : 24, ROUNDS = 10000 };

double measure_peak_gflops(void) {
    volatile float hidden = 0.5f;
    vec factor = vec_splat(hidden), sums[CHAINS];
    VEC_FOR (int i = 0; i < CHAINS; i++)
        sums[i] = vec_splat(hidden);
    int64_t start = tsvm_now_ns();
    for (int round = 0; round < ROUNDS; round++)
        VEC_FOR (int i = 0; i < CHAINS; i++)
            sums[i] = sums[i] * factor + factor;
    VEC_FOR (int i = 0; i < CHAINS; i++)
        hidden = vec_sum(sums[i]);
    return 2.0 * VEC_LANES * CHAINS * ROUNDS / (double)(tsvm_now_ns() - start);
}
