/* Any convolution, with a thread for each element: for those that conv.cu has no kernel for. */
#include "ops/compute/cuda/kernels/dense.h"
#include "ops/compute/cuda/kernels/epilogue.cuh"
#include "ops/compute/cuda/kernels/ncdhw.cuh"

template <class T>
DEVICE number<T> read_input(const tsvm_conv &job, int64_t pixel, int64_t channel) {
    vec4<number<T>> x = {((const T *)job.input.data)[pixel + channel * job.input.stride[1]]};
    if (std::is_same_v<number<T>, float> && job.input_scale) {
        x.at[0] = x.at[0] * job.input_scale[channel] + job.input_shift[channel];
        activate<T>(x, job.input_activation);
    }
    return x.at[0];
}

/* The input position that a filter's element meets along one axis, or -1. */
DEVICE int64_t source_of(const tsvm_conv &job, int axis, int64_t position, int64_t element) {
    const tsvm_conv_geometry &geometry = job.geometry;
    int64_t shift = element * geometry.dilation[axis] - geometry.padding[axis];
    int64_t stride = geometry.stride[axis], at = position * stride + shift;
    if (geometry.transposed)
        at = (position - shift) % stride == 0 ? (position - shift) / stride : -1;
    return at < job.input.size[2 + axis] ? at : -1;
}

template <class T> DEVICE void direct_conv(const tsvm_conv &job) {
    const int64_t *size = job.weight.size, *from = job.input.stride, *of = job.weight.stride;
    int64_t inputs = job.input.size[1] / job.geometry.groups;
    int64_t outputs = job.out.size[1] / job.geometry.groups;
    bool transposed = job.geometry.transposed;
    int64_t channel_step = of[transposed ? 0 : 1];
    FOR_THREAD(index, tsvm_ncdhw_count(&job.out)) {
        int64_t position[5];
        position_in(job.out, index, position);
        int64_t first = position[1] / outputs * inputs;
        const T *filter =
            (const T *)job.weight.data +
            (transposed ? first * of[0] + position[1] % outputs * of[1] : position[1] * of[0]);
        number<T> sum = 0;
        for (int64_t i = 0; i < size[2]; i++) {
            int64_t z = source_of(job, 0, position[2], i);
            for (int64_t j = 0; j < size[3] && z >= 0; j++) {
                int64_t y = source_of(job, 1, position[3], j);
                int64_t row = position[0] * from[0] + z * from[2] + y * from[3];
                for (int64_t k = 0; k < size[4] && y >= 0; k++) {
                    int64_t x = source_of(job, 2, position[4], k);
                    const T *weights = filter + i * of[2] + j * of[3] + k * of[4];
#pragma unroll 1
                    for (int64_t c = 0; c < inputs && x >= 0; c++)
                        sum += read_input<T>(job, row + x * from[4], first + c) *
                               weights[c * channel_step];
                }
            }
        }
        finish<T>(job.epilogue, job.out.data, tsvm_ncdhw_offset(&job.out, position), 1, position[1],
                  1, {sum});
    }
}
TYPED_KERNELS(direct_conv, tsvm_conv, TSVM_FACTORS)
