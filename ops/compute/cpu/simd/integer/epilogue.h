/* A quantised product's epilogue, for two vectors of channels in each of two pixels. */
#pragma once

#include "ops/compute/cpu/simd/integer/bytes.h"

enum { BLOCK = 2 * VEC_LANES };

typedef enum { TO_LEVELS, TO_LEVELS_WITH_RESIDUAL, TO_FLOATS } epilogue_kind;

typedef struct {
    vec factor[2], addend[2];
    void *out;
    const void *residual;
    level_writer writer, sum_writer;
    level_reader residual_reader;
    float scale, sum_inverse;
} block_epilogue;

VEC_INLINE epilogue_kind kind_of_epilogue(const tsvm_conv *conv) {
    return conv->dtypes.out == TSVM_FLOAT32 ? TO_FLOATS
           : conv->epilogue.residual        ? TO_LEVELS_WITH_RESIDUAL
                                            : TO_LEVELS;
}

VEC_INLINE block_epilogue start_epilogue(const tsvm_quantised_conv *job) {
    const tsvm_product_levels *levels = &job->levels;
    bool is_signed = job->conv.dtypes.out == TSVM_INT8;
    return (block_epilogue){.out = job->conv.out.data,
                            .residual = job->conv.epilogue.residual,
                            .writer = writer_of(&levels->out, levels->out.zero, is_signed),
                            .sum_writer = writer_of(&levels->sum, levels->sum.zero, is_signed),
                            .residual_reader = reader_of(&levels->residual, is_signed),
                            .scale = levels->out.scale,
                            .sum_inverse = 1 / levels->sum.scale};
}

VEC_INLINE void turn_to_channel(block_epilogue *e, const tsvm_finishing *finishing,
                                int64_t channel) {
    VEC_FOR (int64_t v = 0; v < 2; v++) {
        e->factor[v] =
            vec_load(finishing->factor + channel * finishing->job->scale_step + v * VEC_LANES);
        e->addend[v] = vec_load(finishing->addend + channel + v * VEC_LANES);
    }
}

VEC_INLINE void finish_floats(const block_epilogue *e, const vec sums[2], int64_t at,
                              int64_t channels) {
    VEC_FOR (int64_t v = 0; v < 2; v++) {
        int64_t left = channels - v * VEC_LANES, first = at + v * VEC_LANES;
        if (left <= 0)
            break;
        vec x = vec_fused_multiply_add(sums[v], e->factor[v], e->addend[v]);
        if (e->residual)
            x += vec_load_up_to((const float *)e->residual + first, left);
        vec_store_up_to((float *)e->out + first, x, left);
    }
}

/* Up to BLOCK bytes, with no call. */
VEC_INLINE void copy_levels(uint8_t *to, const uint8_t *from, int64_t count) {
    VEC_FOR (int piece = BLOCK; piece > 0; piece /= 2)
        if (count & piece) {
            memcpy(to, from, piece);
            to += piece, from += piece;
        }
}

/* `at` has the pixels' offsets in the output. The second counts only with `has_second`, but is
 * valid. */
VEC_INLINE void finish_pixels(const block_epilogue *e, epilogue_kind kind, const vec sums[4],
                              const int64_t at[2], bool has_second, int64_t channels) {
    if (kind == TO_FLOATS) {
        finish_floats(e, sums, at[0], channels);
        if (has_second)
            finish_floats(e, sums + 2, at[1], channels);
        return;
    }
    vec x[4];
    VEC_FOR (int i = 0; i < 4; i++)
        x[i] = (sums[i] + e->addend[i % 2]) * e->factor[i % 2];
    VEC_FOR (int pixel = 0; pixel < 2; pixel++) {
        if (kind != TO_LEVELS_WITH_RESIDUAL)
            break;
        const uint8_t *residual = (const uint8_t *)e->residual + at[pixel];
        uint8_t part[BLOCK] = {0};
        if (channels < BLOCK) {
            copy_levels(part, residual, channels);
            residual = part;
        }
        VEC_FOR (int64_t v = 0; v < 2; v++)
            x[2 * pixel + v] = (round_steps(&e->writer, x[2 * pixel + v]) * e->scale +
                                read_values(&e->residual_reader, residual + v * VEC_LANES)) *
                               e->sum_inverse;
    }
    union {
        bvec all;
        uint8_t of_pixel[2][BLOCK];
    } levels = {write_levels(kind == TO_LEVELS ? &e->writer : &e->sum_writer, x)};
    copy_levels((uint8_t *)e->out + at[0], levels.of_pixel[0], channels);
    if (has_second)
        copy_levels((uint8_t *)e->out + at[1], levels.of_pixel[1], channels);
}
