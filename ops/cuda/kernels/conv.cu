/* Convolutions: as a product of pixels and filters, and directly for the rest. */
#include "ops/cuda/kernels/tile.cuh"
#include "ops/cuda/kernels/volume.cuh"

template <class T> DEVICE T read_input(const tsvm_conv &job, int64_t at, int64_t channel) {
    T x = ((const T *)job.input.data)[at];
    if (sizeof(T) != sizeof(float) || !job.input_scale)
        return x;
    return activate((float)x * job.input_scale[channel] + job.input_shift[channel],
                    job.input_activation);
}

/* The element of a filter at depth k of the product. It runs in the order of the input's memory.
 * The launcher sees to it that the tiled kernel's coordinates fit in 32 bits. */
struct tap {
    uint32_t channel, at[3];
    bool exists;

    __device__ tap(const tsvm_conv &job, uint32_t k) {
        auto take = [&](int d) {
            uint32_t size = job.weight.size[d], index = k % size;
            k /= size;
            return index;
        };
        bool channels_last = job.input.stride[1] == 1;
        if (channels_last)
            channel = take(1);
        at[2] = take(4), at[1] = take(3), at[0] = take(2);
        if (!channels_last)
            channel = take(1);
        exists = k == 0;
    }
};

/* A sample, and a depth, height and width of the output. */
struct pixel {
    uint32_t sample, at[3];

    __device__ pixel(const tsvm_volume &out, uint32_t index) {
#pragma unroll
        for (int axis = 2; axis >= 0; axis--) {
            at[axis] = index % (uint32_t)out.size[2 + axis];
            index /= (uint32_t)out.size[2 + axis];
        }
        sample = index;
    }
};

struct pixel_fetcher : fetcher {
    const tsvm_conv &job;
    int64_t first_channel, origin[PART];
    int32_t corner[PART][3]; /* of each pixel's window; it may lie in the padding */
    bool exists[PART];

    __device__ pixel_fetcher(const tsvm_conv &job, int64_t first, int64_t group)
        : fetcher(job.input.stride[1] == 1), job(job), first_channel(group * job.weight.size[1]) {
#pragma unroll
        for (int i = 0; i < PART; i++) {
            pixel place(job.out, first + line + i * SIDE);
            exists[i] = place.sample < job.out.size[0];
            origin[i] = place.sample * job.input.stride[0];
#pragma unroll
            for (int axis = 0; axis < 3; axis++) {
                corner[i][axis] =
                    place.at[axis] * job.geometry.stride[axis] - job.geometry.padding[axis];
                origin[i] += corner[i][axis] * job.input.stride[2 + axis];
            }
        }
    }

    __device__ void fetch(int64_t k, float *out) const {
        tap here(job, k);
        int64_t channel = first_channel + here.channel, offset = channel * job.input.stride[1];
        uint32_t shift[3], extent[3];
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            shift[axis] = here.at[axis] * (uint32_t)job.geometry.dilation[axis];
            extent[axis] = job.input.size[2 + axis];
            offset += shift[axis] * job.input.stride[2 + axis];
        }
#pragma unroll
        for (int i = 0; i < PART; i++) {
            bool inside = here.exists & exists[i];
#pragma unroll
            for (int axis = 0; axis < 3; axis++)
                inside &= corner[i][axis] + shift[axis] < extent[axis];
            out[i] = inside ? read_input<float>(job, origin[i] + offset, channel) : 0;
        }
    }
};

struct filter_fetcher : fetcher {
    const tsvm_conv &job;
    int64_t first, end;

    __device__ filter_fetcher(const tsvm_conv &job, int64_t first, int64_t end)
        : fetcher(true), job(job), first(first + line), end(end) {
    }

    __device__ void fetch(int64_t k, float *out) const {
        tap here(job, k);
        const int64_t *stride = job.weight.stride;
        const float *data = (const float *)job.weight.data + here.channel * stride[1] +
                            here.at[0] * stride[2] + here.at[1] * stride[3] +
                            here.at[2] * stride[4];
#pragma unroll
        for (int i = 0; i < PART; i++)
            out[i] =
                here.exists && first + i * SIDE < end ? data[(first + i * SIDE) * stride[0]] : 0;
    }
};

KERNEL(tiled_conv_f32, tsvm_conv) {
    const tsvm_volume &out = job.out;
    int64_t pixels = out.size[0] * out.size[2] * out.size[3] * out.size[4];
    int64_t filters = out.size[1] / job.geometry.groups, across = tsvm_ceil_div(filters, TSVM_TILE);
    int64_t down = tsvm_ceil_div(pixels, TSVM_TILE);
    int64_t depth = tsvm_volume_count(&job.weight) / job.weight.size[0];
    FOR_BLOCK(tile, job.geometry.groups * down * across) {
        int64_t group = tile / across / down, top = tile / across % down * TSVM_TILE;
        int64_t left = group * filters + tile % across * TSVM_TILE, right = (group + 1) * filters;
        float sums[PART][PART] = {};
        multiply_tile(pixel_fetcher(job, top, group), filter_fetcher(job, left, right), depth,
                      sums);
#pragma unroll
        for (int i = 0; i < PART; i++) {
            pixel place(out, top + first_row() + i);
            int64_t at = place.sample * out.stride[0] + place.at[0] * out.stride[2] +
                         place.at[1] * out.stride[3] + place.at[2] * out.stride[4];
#pragma unroll
            for (int j = 0; j < PART; j++) {
                int64_t channel = left + first_column() + j;
                if (place.sample < out.size[0] && channel < right)
                    finish(job.epilogue, out.data, at + channel * out.stride[1], channel,
                           sums[i][j]);
            }
        }
    }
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
    FOR_THREAD(index, tsvm_volume_count(&job.out)) {
        int64_t position[5];
        position_in(job.out, index, position);
        int64_t first = position[1] / outputs * inputs;
        const T *filter =
            (const T *)job.weight.data +
            (transposed ? first * of[0] + position[1] % outputs * of[1] : position[1] * of[0]);
        T sum = 0;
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
                        sum += read_input<T>(job, row + x * from[4] + (first + c) * from[1],
                                             first + c) *
                               weights[c * channel_step];
                }
            }
        }
        finish(job.epilogue, job.out.data, tsvm_volume_offset(&job.out, position), position[1],
               sum);
    }
}
NUMBER_KERNELS(direct_conv, tsvm_conv)
