/* The kernels of quantised depthwise convolutions. */
#include "ops/compute/cpu/simd/integer/epilogue.h"

VEC_INLINE void fill_channels(const tsvm_patch_fill *fill, int64_t channels, bool is_signed) {
    level_reader reader = reader_of(&(tsvm_levels){.zero = fill->zero}, is_signed);
    int64_t columns = fill->columns, step = fill->column_stride;
    for (int64_t y = 0; y < fill->rows; y++) {
        const uint8_t *from = fill->from + y * fill->row_stride;
        float *to = fill->to + y * fill->to_row_stride;
        for (int64_t x = 0; x < columns; x++, to += BLOCK) {
            const uint8_t *levels = from + x * step;
            uint8_t part[BLOCK] = {0};
            if (channels < BLOCK) {
                copy_levels(part, levels, channels);
                levels = part;
            }
            VEC_FOR (int64_t v = 0; v < BLOCK; v += VEC_LANES)
                vec_store(to + v, vec_from_ints(read_steps(&reader, levels + v)));
        }
    }
}

static void fill(const tsvm_patch_fill *job) {
    if (job->channels < BLOCK)
        fill_channels(job, job->channels, job->is_signed);
    else if (job->is_signed)
        fill_channels(job, BLOCK, true);
    else
        fill_channels(job, BLOCK, false);
}

/* Every product and sum is a whole number below 2^24, so it is exact whether fused or not. */
VEC_INLINE vec multiply_add(vec a, vec b, vec c) {
#if defined(TSVM_FOR_PORTABLE) || defined(TSVM_FOR_WIDE)
    return a * b + c;
#else
    return vec_fused_multiply_add(a, b, c);
#endif
}

VEC_INLINE void convolve_pixels(epilogue_kind kind, int64_t channels, const block_epilogue *e,
                                const tsvm_patch_sums *given) {
    enum { PIXELS = TSVM_DEPTHWISE_PIXELS };
    const tsvm_patch_sums job = *given;
    for (int64_t first = 0; first < job.pixels; first += PIXELS) {
        const float *window[PIXELS], *weights = job.weights;
        vec sums[2 * PIXELS] = {0};
        VEC_FOR (int i = 0; i < PIXELS; i++)
            window[i] = job.patch + job.window_offsets[first + i];
        for (int64_t tap = 0; tap < job.taps; tap++, weights += BLOCK) {
            int64_t offset = job.tap_offsets[tap];
            VEC_FOR (int64_t v = 0; v < 2; v++) {
                vec weight = vec_load(weights + v * VEC_LANES);
                VEC_FOR (int64_t i = 0; i < PIXELS; i++)
                    sums[2 * i + v] = multiply_add(vec_load(window[i] + offset + v * VEC_LANES),
                                                   weight, sums[2 * i + v]);
            }
        }
        VEC_FOR (int64_t i = 0; i < PIXELS; i += 2) {
            const int64_t *out = job.out_offsets + first + i;
            if (first + i < job.pixels)
                finish_pixels(e, kind, sums + 2 * i,
                              (int64_t[]){out[0] + job.channel, out[1] + job.channel},
                              first + i + 1 < job.pixels, channels);
        }
    }
}

static void convolve(const tsvm_finishing *finishing, const tsvm_patch_sums *job) {
    block_epilogue e = start_epilogue(finishing->job);
    turn_to_channel(&e, finishing, job->channel);
    epilogue_kind kind = kind_of_epilogue(&finishing->job->conv);
    if (kind == TO_LEVELS && job->channels == BLOCK)
        convolve_pixels(TO_LEVELS, BLOCK, &e, job);
    else
        convolve_pixels(kind, job->channels, &e, job);
}

const tsvm_patch_kernels TSVM_SIMD(tsvm_patches) = {BLOCK, fill, convolve};
