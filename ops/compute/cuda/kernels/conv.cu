/* Convolutions: as a product of pixels and filters, and pixel by pixel where groups are narrow. */
#define RESIDENT_BLOCKS 2

#include "ops/compute/cuda/kernels/epilogue.cuh"
#include "ops/compute/cuda/kernels/tile.cuh"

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

    /* NULL in the padding. */
    __device__ const T *find(const tap &here) const {
        const T *element = data + here.channel * job.input.stride[1];
        bool inside = true;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            uint32_t at = corner[axis] + here.at[axis] * (uint32_t)job.geometry.dilation[axis];
            inside &= at < (uint32_t)job.input.size[2 + axis];
            element += at * job.input.stride[2 + axis];
        }
        return inside ? element : nullptr;
    }
};

/* Each thread fetches for one pixel. */
template <class T, int TILE> struct pixel_fetcher : fetcher<TILE> {
    const tsvm_conv_plan &plan;
    uint32_t first_channel;
    bool exists;
    window<T> seen;

    __device__ pixel_fetcher(const tsvm_conv_plan &plan, uint32_t top, uint32_t group)
        : fetcher<TILE>(true), plan(plan), first_channel(group * plan.channels.value),
          exists(top + this->line < plan.pixels),
          seen(plan.conv, pixel(plan, top + this->line), first_channel) {
    }

    /* The first `count` channels from a tap on. */
    __device__ vec4<float> read(const tap &here, int count) const {
        const tsvm_conv &job = plan.conv;
        const T *element = seen.find(here);
        if (!element)
            return {};
        auto load = [&](auto *from) { return count == 4 ? load_vec4(from) : vec4<float>{*from}; };
        vec4<float> x = load(element);
        if (std::is_same_v<T, float> && job.input_scale) {
            vec4<float> scale = load(job.input_scale + first_channel + here.channel);
            vec4<float> shift = load(job.input_shift + first_channel + here.channel);
            FOR_VEC4(i)
                x.at[i] = tsvm_activation_clamp(x.at[i] * scale.at[i] + shift.at[i],
                                                job.input_activation.a, job.input_activation.b);
        }
        return x;
    }

    __device__ vec4<float> fetch(uint32_t k, uint32_t end) const {
        k += this->depth;
        if (!exists || k >= end)
            return {};
        if (TILE == TSVM_LARGE_TILE || plan.meets_vec4s)
            return read(tap(plan, k, true), 4);
        vec4<float> x = {};
        FOR_VEC4(i)
            if (k + i < end)
                x.at[i] = read(tap(plan, k + i, plan.weight_is_channels_last), 1).at[0];
        return x;
    }
};

template <class T, int TILE = TSVM_TILE> DEVICE void tiled_conv(const tsvm_conv_plan &plan) {
    const tsvm_conv &job = plan.conv;
    tile_task<float, TILE> task(plan.tiling);
    tile_place<TILE> place(plan.tiling);
    auto first = [&] { return place.product * plan.filters + place.left; };
    matrix_fetcher<T, TILE> filters((const T *)job.weight.data + first() * plan.depth, plan.depth,
                                    1, plan.filters - place.left);
    if (!task.compute(pixel_fetcher<T, TILE>(plan, place.top, place.product), filters, plan.depth))
        return;
    place = tile_place<TILE>(plan.tiling);
    task.for_each([&](vec4<float> &sums, int i, int j) {
        int64_t row = place.top + task.row(i), channel = first() + task.column(j);
        if (row < plan.pixels)
            finish<T>(job.epilogue, job.out.data,
                      pixel(plan, row).offset_in(job.out) + channel * job.out.stride[1],
                      job.out.stride[1], channel, plan.filters - place.left - task.column(j), sums);
    });
}
TYPED_KERNELS(tiled_conv, tsvm_conv_plan, TSVM_FLOATS)

/* Only where the plan meets vec4s. */
KERNEL(large_tiled_conv, tsvm_conv_plan) {
    tiled_conv<float, TSVM_LARGE_TILE>(job);
}

/* A thread for each four filters at each pixel. `add_tap` gets the sums, the input at the first
 * channel that they read, and the first filter's weights at that tap. */
template <class T, class FirstChannel, class AddTap>
DEVICE void convolve_vec4s(const tsvm_conv_plan &plan, FirstChannel first_channel, AddTap add_tap) {
    const tsvm_conv &job = plan.conv;
    FOR_THREAD(thread, (int64_t)plan.pixels * plan.filter_vec4s.value) {
        uint32_t index = thread, filter = 4 * take_digit(index, plan.filter_vec4s);
        pixel place(plan, index);
        window<T> seen(job, place, first_channel(filter));
        const T *weights = (const T *)job.weight.data + (int64_t)filter * plan.depth;
        vec4<float> sums = {};
#pragma unroll 3
        for (uint32_t k = 0; k < plan.depth; k += plan.channels.value)
            add_tap(sums, seen.find(tap(plan, k, true)), weights + k);
        finish<T>(job.epilogue, job.out.data, place.offset_in(job.out) + filter * job.out.stride[1],
                  job.out.stride[1], filter, job.out.size[1] - filter, sums);
    }
}

/* Each channel has one filter. */
template <class T> DEVICE void depthwise_conv(const tsvm_conv_plan &plan) {
    int64_t count;
    auto first_channel = [&](uint32_t filter) {
        count = plan.conv.out.size[1] - filter;
        return filter;
    };
    convolve_vec4s<T>(plan, first_channel, [&](vec4<float> &sums, const T *x, const T *weights) {
        vec4<float> inputs = load_vec4(x, plan.conv.input.stride[1], x ? count : 0);
        vec4<float> factors = load_vec4(weights, plan.depth, count);
        FOR_VEC4(i)
            sums.at[i] += inputs.at[i] * factors.at[i];
    });
}
TYPED_KERNELS(depthwise_conv, tsvm_conv_plan, TSVM_FLOATS)

/* The plan meets vec4s, its weight is aligned, and a group has whole vec4s of filters. */
template <class T> DEVICE void narrow_conv(const tsvm_conv_plan &plan) {
    auto first_channel = [&](uint32_t filter) {
        return filter / plan.filters * plan.channels.value;
    };
    convolve_vec4s<T>(plan, first_channel, [&](vec4<float> &sums, const T *x, const T *weights) {
#pragma unroll 1
        for (uint32_t channel = 0; channel < plan.channels.value; channel += 4) {
            vec4<float> inputs = x ? load_vec4(x + channel) : vec4<float>{};
            FOR_VEC4(i)
                sums.at[i] = dot(inputs, load_vec4(weights + i * plan.depth + channel), sums.at[i]);
        }
    });
}
TYPED_KERNELS(narrow_conv, tsvm_conv_plan, TSVM_FLOATS)
