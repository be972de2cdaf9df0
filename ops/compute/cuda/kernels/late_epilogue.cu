/* The second pass over a product or a convolution that a vendor's library has made. */
#include "ops/compute/cuda/kernels/late_epilogue.h"

#include "ops/compute/cuda/kernels/vec4.cuh"
#include "ops/compute/portable/activation.h"

template <class T> DEVICE void late_epilogue(const tsvm_late_epilogue &job) {
    const T *bias = (const T *)job.bias;
    int64_t vec4s = tsvm_ceil_div(job.length, 4);
    FOR_THREAD(item, job.rows * vec4s) {
        int64_t row = item / vec4s, column = (item - row * vec4s) * 4;
        int64_t at = row * job.stride + column, count = job.length - column;
        vec4<number<T>> x = load_vec4((const T *)job.sums + at, 1, count);
        if (bias && job.bias_run == 1) {
            x += load_vec4(bias + column, 1, count);
        } else if (bias) {
            FOR_VEC4(i)
                x.at[i] += i < count ? (number<T>)bias[(column + i) / job.bias_run] : 0;
        }
        if (job.residual)
            x += load_vec4((const T *)job.residual + at, 1, count);
        if constexpr (sizeof(T) < sizeof(double)) {
            FOR_VEC4(i)
                x.at[i] = tsvm_activate(x.at[i], job.activation);
        }
        store_vec4((T *)job.out + at, 1, count, x);
    }
}
TYPED_KERNELS(late_epilogue, tsvm_late_epilogue, TSVM_VENDORS_TYPES)
