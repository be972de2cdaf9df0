/* Convolutions: as a product of pixels and filters, and pixel by pixel where groups are narrow. */
#define RESIDENT_BLOCKS 2

#include "ops/compute/cuda/kernels/tile.cuh"
#include "ops/compute/cuda/kernels/window.cuh"

/* Each thread fetches for one pixel. */
template <class T, int TILE> struct pixel_fetcher : fetcher<TILE> {
    pixel_reader<T> own;

    __device__ pixel_fetcher(const tsvm_conv_plan &plan, uint32_t top, uint32_t group)
        : fetcher<TILE>(true), own(plan, top + this->line, group) {
    }

    __device__ vec4<float> fetch(uint32_t k, uint32_t end) const {
        return own.read_vec4(k + this->depth, end, TILE == TSVM_LARGE_TILE || own.plan.meets_vec4s);
    }
};

template <class T, int TILE = TSVM_TILE> DEVICE void tiled_conv(const tsvm_conv_plan &plan) {
    tile_task<float, TILE> task(plan.tiling);
    tile_place<TILE> place(plan.tiling);
    matrix_fetcher<T, TILE> filters(first_filter<T>(plan, place), plan.depth, 1,
                                    plan.filters - place.left);
    if (!task.compute(pixel_fetcher<T, TILE>(plan, place.top, place.product), filters, plan.depth))
        return;
    place = tile_place<TILE>(plan.tiling);
    task.for_each([&](vec4<float> &sums, int i, int j) {
        finish_pixel<T>(plan, place, task.row(i), task.column(j), sums);
    });
}
TYPED_KERNELS(tiled_conv, tsvm_conv_plan, TSVM_TILED_FLOATS)

/* Only where the plan meets vec4s. */
KERNEL(large_tiled_conv, tsvm_conv_plan) {
    tiled_conv<float, TSVM_LARGE_TILE>(job);
}

/* Each channel has one filter. A thread takes four channels of a strip of TSVM_STRIP pixels, which
 * share the loads of the weights. The plan's pixels and width count such strips. */
template <class T> DEVICE void depthwise_conv(const tsvm_conv_plan &plan) {
    const tsvm_conv &job = plan.conv;
    const int64_t *stride = job.input.stride;
    FOR_THREAD(thread, (int64_t)plan.pixels * plan.filter_vec4s.value) {
        uint32_t index = thread, channel = 4 * take_digit(index, plan.filter_vec4s);
        pixel place(plan, index);
        place.at[2] *= TSVM_STRIP;
        window<T> seen(job, place, channel);
        const T *weights = (const T *)job.weight.data + (int64_t)channel * plan.depth;
        int count = job.out.size[1] - channel;
        vec4<float> sums[TSVM_STRIP] = {};
#pragma unroll 1
        for (uint32_t k = 0; k < plan.depth; k++) {
            tap here(plan, k, false);
            uint32_t z = seen.source_of(here, 0), y = seen.source_of(here, 1);
            bool has_row = z < (uint32_t)job.input.size[2] && y < (uint32_t)job.input.size[3];
            const T *row = seen.data + z * stride[2] + y * stride[3];
            vec4<float> factors = load_vec4(weights + k, plan.depth, count), x[TSVM_STRIP];
            auto load_strip = [&](auto load) {
#pragma unroll
                for (int p = 0; p < TSVM_STRIP; p++) {
                    uint32_t at = seen.source_of(here, 2) + p * (uint32_t)job.geometry.stride[2];
                    bool exists = has_row && at < (uint32_t)job.input.size[4];
                    vec4<float> loaded = load(exists ? row + at * stride[4] : seen.data);
                    x[p] = exists ? loaded : vec4<float>{};
                }
            };
            if (plan.meets_vec4s)
                load_strip([](const T *from) { return load_vec4(from); });
            else
                load_strip([&](const T *from) { return load_vec4(from, stride[1], count); });
#pragma unroll
            for (int p = 0; p < TSVM_STRIP; p++)
                FOR_VEC4(i)
                    sums[p].at[i] += x[p].at[i] * factors.at[i];
        }
#pragma unroll
        for (int p = 0; p < TSVM_STRIP; p++, place.at[2]++)
            if (place.at[2] < job.out.size[4])
                finish<T>(job.epilogue, job.out.data, place.offset_in(job.out) + channel, 1,
                          channel, count, sums[p]);
    }
}
TYPED_KERNELS(depthwise_conv, tsvm_conv_plan, TSVM_FLOATS)

/* A thread for each four filters at each pixel. The plan meets vec4s, its weight is aligned, and a
 * group has whole vec4s of filters. */
template <class T> DEVICE void narrow_conv(const tsvm_conv_plan &plan) {
    const tsvm_conv &job = plan.conv;
    FOR_THREAD(thread, (int64_t)plan.pixels * plan.filter_vec4s.value) {
        uint32_t index = thread, filter = 4 * take_digit(index, plan.filter_vec4s);
        pixel place(plan, index);
        window<T> seen(job, place, filter / plan.filters * plan.channels.value);
        const T *weights = (const T *)job.weight.data + (int64_t)filter * plan.depth;
        vec4<float> sums = {};
#pragma unroll 3
        for (uint32_t k = 0; k < plan.depth; k += plan.channels.value) {
            const T *x = seen.find(tap(plan, k, true));
#pragma unroll 1
            for (uint32_t channel = 0; channel < plan.channels.value; channel += 4) {
                vec4<float> inputs = x ? load_vec4(x + channel) : vec4<float>{};
                FOR_VEC4(i)
                    sums.at[i] =
                        dot(inputs, load_vec4(weights + i * plan.depth + k + channel), sums.at[i]);
            }
        }
        finish<T>(job.epilogue, job.out.data, place.offset_in(job.out) + filter * job.out.stride[1],
                  job.out.stride[1], filter, job.out.size[1] - filter, sums);
    }
}
TYPED_KERNELS(narrow_conv, tsvm_conv_plan, TSVM_FLOATS)
