/* A convolution as a product, whose rows are the output's pixels and whose columns are filters. */
#pragma once

#include "ops/compute/cuda/kernels/epilogue.cuh"
#include "ops/compute/cuda/kernels/tiling.cuh"

/* A sample, and a depth, height and width of the output. */
struct pixel {
    uint32_t sample, at[3];

    __device__ pixel(const tsvm_conv_plan &plan, uint32_t index) {
#pragma unroll
        for (int axis = 2; axis >= 0; axis--)
            at[axis] = take_digit(index, plan.out_size[axis]);
        sample = index;
    }

    __device__ int64_t offset_in(const tsvm_ncdhw &out) const {
        return sample * out.stride[0] + at[0] * out.stride[2] + at[1] * out.stride[3] +
               at[2] * out.stride[4];
    }
};

/* The element of a filter at depth k of the product, which runs in the order of its memory. */
struct tap {
    uint32_t channel, at[3];

    __device__ tap(const tsvm_conv_plan &plan, uint32_t k, bool channels_last) {
        channel = channels_last ? take_digit(k, plan.channels) : 0;
#pragma unroll
        for (int axis = 2; axis >= 0; axis--)
            at[axis] = take_digit(k, plan.weight_size[axis]);
        channel += k;
    }
};

/* The part of the input that one pixel of the output sees, from one channel on. */
template <class T> struct window {
    const tsvm_conv &job;
    const T *data;
    uint32_t corner[3]; /* it wraps around where it lies in the padding */

    __device__ window(const tsvm_conv &job, const pixel &place, uint32_t first_channel)
        : job(job), data((const T *)job.input.data + place.sample * job.input.stride[0] +
                         first_channel * job.input.stride[1]) {
#pragma unroll
        for (int axis = 0; axis < 3; axis++)
            corner[axis] = place.at[axis] * job.geometry.stride[axis] - job.geometry.padding[axis];
    }

    __device__ uint32_t source_of(const tap &here, int axis) const {
        return corner[axis] + here.at[axis] * (uint32_t)job.geometry.dilation[axis];
    }

    /* NULL in the padding. */
    __device__ const T *find(const tap &here) const {
        const T *element = data + here.channel * job.input.stride[1];
        bool inside = true;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            uint32_t at = source_of(here, axis);
            inside &= at < (uint32_t)job.input.size[2 + axis];
            element += at * job.input.stride[2 + axis];
        }
        return inside ? element : nullptr;
    }
};

/* One row of the product's left operand. */
template <class T> struct pixel_reader {
    const tsvm_conv_plan &plan;
    uint32_t first_channel;
    bool exists;
    window<T> seen;

    __device__ pixel_reader(const tsvm_conv_plan &plan, uint32_t row, uint32_t group)
        : plan(plan), first_channel(group * plan.channels.value), exists(row < plan.pixels),
          seen(plan.conv, pixel(plan, row), first_channel) {
    }

    /* The first `count` channels from a tap on. */
    __device__ vec4<float> read(const tap &here, int count) const {
        const tsvm_conv &job = plan.conv;
        const T *element = seen.find(here);
        if (!element)
            return {};
        auto load = [&](auto *from) { return count == 4 ? load_vec4(from) : vec4<float>{*from}; };
        vec4<float> x = load(element);
        if (job.input_scale) {
            vec4<float> scale = load(job.input_scale + first_channel + here.channel);
            vec4<float> shift = load(job.input_shift + first_channel + here.channel);
            FOR_VEC4(i)
                x.at[i] = tsvm_activation_clamp(x.at[i] * scale.at[i] + shift.at[i],
                                                job.input_activation.a, job.input_activation.b);
        }
        return x;
    }

    /* From depth k on, with 0 for any beyond `end`. */
    __device__ vec4<float> read_vec4(uint32_t k, uint32_t end, bool meets_vec4s) const {
        if (!exists || k >= end)
            return {};
        if (meets_vec4s)
            return read(tap(plan, k, true), 4);
        vec4<float> x = {};
        FOR_VEC4(i)
            if (k + i < end)
                x.at[i] = read(tap(plan, k + i, plan.weight_is_channels_last), 1).at[0];
        return x;
    }
};

template <class T, int TILE>
DEVICE const T *first_filter(const tsvm_conv_plan &plan, const tile_place<TILE> &place) {
    return (const T *)plan.conv.weight.data +
           (place.product * plan.filters + place.left) * plan.depth;
}

/* The row and the column count from the tile's corner. */
template <class T, int TILE>
DEVICE void finish_pixel(const tsvm_conv_plan &plan, const tile_place<TILE> &place, int row,
                         int column, const vec4<float> &sums) {
    const tsvm_conv &job = plan.conv;
    int64_t channel = place.product * plan.filters + place.left + column;
    if (place.top + row < plan.pixels)
        finish<T>(job.epilogue, job.out.data,
                  pixel(plan, place.top + row).offset_in(job.out) + channel * job.out.stride[1],
                  job.out.stride[1], channel, plan.filters - place.left - column, sums);
}
