/* What every device, and the optimiser, may ask about a product's weights. */
#include "ops/compute/primitives/dense.h"

enum { MANTISSA_BITS = 23, WHOLE_BITS = 13 };

/* Learned weights are told by their first element. */
static bool is_whole_filter(const tsvm_ncdhw *weight, const float *filter) {
    const int64_t *size = weight->size, *stride = weight->stride;
    int highest = INT16_MIN, lowest = INT16_MAX; /* of the bits that are set, as exponents */
    for (int64_t i = 0; i < size[1] * size[2] * size[3] * size[4]; i++) {
        int64_t at = 0;
        for (int64_t d = 4, rest = i; rest > 0; rest /= size[d--])
            at += rest % size[d] * stride[d];
        uint32_t bits;
        memcpy(&bits, filter + at, sizeof bits);
        if (bits << 1 == 0)
            continue;
        int exponent = (int)(bits >> MANTISSA_BITS & 0xff);
        highest = (int)tsvm_max(highest, exponent + MANTISSA_BITS);
        lowest = (int)tsvm_min(lowest, exponent + __builtin_ctz(bits | 1U << MANTISSA_BITS));
        if (highest - lowest >= WHOLE_BITS)
            return false;
    }
    return lowest <= highest;
}

bool tsvm_has_whole_filter(const tsvm_ncdhw *weight) {
    for (int64_t i = 0; i < weight->size[0]; i++)
        if (is_whole_filter(weight, (const float *)weight->data + i * weight->stride[0]))
            return true;
    return false;
}
