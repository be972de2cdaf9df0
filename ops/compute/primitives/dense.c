/* What every device, and the optimiser, may ask about the operands of a product. */
#include "ops/compute/primitives/dense.h"

#include "vm/value/half.h"
#include "vm/value/tensor.h"

tsvm_product_dtypes tsvm_uniform_dtypes(tsvm_dtype dtype) {
    return (tsvm_product_dtypes){dtype, dtype, tsvm_dtype_is_half(dtype) ? TSVM_FLOAT32 : dtype,
                                 dtype};
}

tsvm_status *tsvm_no_product_kernel(const char *device, tsvm_product_dtypes dtypes) {
    return tsvm_error(TSVM_ERR_UNSUPPORTED,
                      "the %s has no kernel that multiplies %s by %s, sums in %s and gives %s",
                      device, tsvm_dtype_name(dtypes.input), tsvm_dtype_name(dtypes.weight),
                      tsvm_dtype_name(dtypes.accumulator), tsvm_dtype_name(dtypes.out));
}

tsvm_ncdhw tsvm_ncdhw_of(const tsvm_tensor *tensor, int spatial_rank) {
    tsvm_ncdhw result = {.data = tsvm_data(tensor)};
    int channel_dim = tensor->rank - spatial_rank - 1;
    int64_t inner_reach = 1;
    for (int d = 4; d >= 0; d--) {
        int from = d < 2 ? channel_dim - 1 + d : tensor->rank - 5 + d;
        bool is_real = d < 2 ? from >= 0 : from > channel_dim;
        result.size[d] = is_real ? tensor->size[from] : 1;
        result.stride[d] = is_real ? tensor->stride[from] : inner_reach;
        inner_reach = result.size[d] * result.stride[d];
    }
    return result;
}

enum { MANTISSA_BITS = 23 };

static float weight_at(tsvm_dtype dtype, const tsvm_ncdhw *weight, int64_t at) {
    if (dtype == TSVM_FLOAT32)
        return ((const float *)weight->data)[at];
    uint16_t bits = ((const uint16_t *)weight->data)[at];
    return dtype == TSVM_FLOAT16 ? tsvm_float16_to_float(bits) : tsvm_bfloat16_to_float(bits);
}

/* Learned weights are told by their first element. */
static bool is_whole_filter(tsvm_dtype dtype, const tsvm_ncdhw *weight, int64_t filter) {
    int whole_bits = dtype == TSVM_FLOAT32 ? 13 : dtype == TSVM_FLOAT16 ? 11 : 8;
    const int64_t *size = weight->size, *stride = weight->stride;
    int highest = INT16_MIN, lowest = INT16_MAX; /* of the bits that are set, as exponents */
    for (int64_t i = 0; i < size[1] * size[2] * size[3] * size[4]; i++) {
        int64_t at = filter * stride[0];
        for (int64_t d = 4, rest = i; rest > 0; rest /= size[d--])
            at += rest % size[d] * stride[d];
        uint32_t bits = tsvm_float_bits(weight_at(dtype, weight, at));
        if (bits << 1 == 0)
            continue;
        int exponent = (int)(bits >> MANTISSA_BITS & 0xff);
        highest = (int)tsvm_max(highest, exponent + MANTISSA_BITS);
        lowest = (int)tsvm_min(lowest, exponent + __builtin_ctz(bits | 1U << MANTISSA_BITS));
        if (highest - lowest >= whole_bits)
            return false;
    }
    return lowest <= highest;
}

bool tsvm_has_whole_filter(tsvm_dtype dtype, const tsvm_ncdhw *weight) {
    for (int64_t i = 0; i < weight->size[0]; i++)
        if (is_whole_filter(dtype, weight, i))
            return true;
    return false;
}
