/* Loops over rows of levels and of sums. The plain ones are left to the compiler's vectoriser. */
#include "ops/compute/cpu/simd/integer/epilogue.h"

VEC_INLINE ivec add_pairs(wvec x) {
    return ((ivec)x >> 16) + ((ivec)((uvec)x << 16) >> 16);
}

/* An int16 of a chain holds level * weight for two weights of each quad. Its magnitude is greatest
 * where all the weights of one sign meet the highest level, and the others meet 0. */
static void survey_panel(const int8_t *panel, int64_t depth, int64_t width, int32_t *sums,
                         tsvm_panel_limits *limits) {
    const wvec zeros = {0};
    wvec worst[TSVM_LONGEST_CHAIN] = {0};
    limits->has_short_sums = depth < INT32_MAX / 128;
    for (int64_t column = 0; column < width; column += VEC_LANES) {
        ivec total = {0}, total_above = {0};
        for (int64_t k = 0; k < depth; k += TSVM_DEPTH_UNIT) {
            wvec chain = {0}, chain_above = {0};
            VEC_FOR (int64_t i = 0; i < TSVM_DEPTH_UNIT; i += TSVM_QUAD) {
                ivec bytes = vec_load_bits(panel + (k + i) * width + column * TSVM_QUAD);
                wvec even = vec_even_weights(bytes), odd = vec_odd_weights(bytes);
                wvec above = vec_larger_words(even, zeros) + vec_larger_words(odd, zeros);
                worst[0] = vec_larger_words(worst[0], vec_larger_words(above, above - even - odd));
                chain += even + odd;
                chain_above += above;
            }
            worst[1] =
                vec_larger_words(worst[1], vec_larger_words(chain_above, chain_above - chain));
            total += add_pairs(chain);
            total_above += add_pairs(chain_above);
        }
        vec_store_bits(sums + column, total);
        const int32_t most = (1 << 25) / UINT8_MAX;
        limits->has_short_sums &= !vec_any((total_above > most) | (total_above - total > most));
    }
    for (int i = 0; i < TSVM_LONGEST_CHAIN; i++) {
        int64_t most = 1;
        for (int lane = 0; lane < 2 * VEC_LANES; lane++)
            most = tsvm_max(most, worst[i][lane]);
        limits->level[i] = (uint8_t)tsvm_min(INT16_MAX / most, UINT8_MAX);
    }
}

static uint8_t highest_level(const uint8_t *levels, int64_t count) {
    uint8_t highest = 0;
    for (int64_t i = 0; i < count; i++)
        highest = levels[i] > highest ? levels[i] : highest;
    return highest;
}

static void find_range(const float *values, int64_t count, float *range) {
    enum { CHAINS = 4, STEP = CHAINS * VEC_LANES };
    vec least[CHAINS], most[CHAINS];
    VEC_FOR (int c = 0; c < CHAINS; c++)
        least[c] = vec_splat(range[0]), most[c] = vec_splat(range[1]);
    int64_t i = 0;
    for (; i + STEP <= count; i += STEP)
        VEC_FOR (int64_t c = 0; c < CHAINS; c++) {
            vec x = vec_load(values + i + c * VEC_LANES);
            least[c] = vec_min(x, least[c]);
            most[c] = vec_max(x, most[c]);
        }
    for (; i < count; i += VEC_LANES) {
        vec x = vec_load_up_to(values + i, count - i);
        least[0] = vec_min(x, least[0]);
        most[0] = vec_max(x, most[0]);
    }
    range[0] = vec_smallest(vec_min(vec_min(least[0], least[1]), vec_min(least[2], least[3])));
    range[1] = vec_largest(vec_max(vec_max(most[0], most[1]), vec_max(most[2], most[3])));
}

static void flip_signs(uint8_t *to, const uint8_t *from, int64_t count) {
    int64_t i = 0;
    for (; i + VEC_BYTES <= count; i += VEC_BYTES)
        vec_store_bits(to + i, (ivec)((bvec)vec_load_bits(from + i) ^ 0x80));
    for (; i < count; i++)
        to[i] = from[i] ^ 0x80;
}

static void widen_quads(int16_t *to, const uint8_t *from, int64_t count) {
    int64_t i = 0;
    for (; i + VEC_BYTES <= count; i += VEC_BYTES) {
        uwvec pairs = (uwvec)vec_load_bits(from + i);
        vec even = (vec)(pairs & 0xFF), odd = (vec)(pairs >> 8);
        vec_store_bits(to + i, (ivec)vec_zip_low(even, odd));
        vec_store_bits(to + i + VEC_BYTES / 2, (ivec)vec_zip_high(even, odd));
    }
    for (; i < count; i += TSVM_QUAD)
        to[i] = from[i], to[i + 1] = from[i + 2], to[i + 2] = from[i + 1], to[i + 3] = from[i + 3];
}

static void start_sums(int32_t *to, const int32_t *from, int32_t factor, int64_t count) {
    for (int64_t i = 0; i < count; i += VEC_LANES)
        vec_store_bits(to + i, vec_load_bits(from + i) * factor);
}

static void add_sums(int32_t *restrict to, const int32_t *restrict from, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        to[i] += from[i];
}

static bool has_nonzero(const int32_t *numbers, int64_t count) {
    int32_t any = 0;
    for (int64_t i = 0; i < count; i++)
        any |= numbers[i];
    return any != 0;
}

static tsvm_finishing prepare_finishing(const tsvm_quantised_conv *job, float *restrict factors,
                                        float *restrict addends) {
    const float *restrict scale = job->conv.epilogue.scale, *bias = job->conv.epilogue.bias;
    float input_scale = job->levels.input.scale, out_scale = job->levels.out.scale;
    int64_t channels = job->conv.out.size[1], step = job->scale_step;
    int64_t scales = step ? channels : TSVM_COLUMN_UNIT;
    for (int64_t c = 0; c < channels * step; c++)
        factors[c] = input_scale * scale[c];
    for (int64_t c = 0; c < TSVM_COLUMN_UNIT; c++)
        factors[channels * step + c] = input_scale * *scale;
    bool gives_levels = job->conv.dtypes.out != TSVM_FLOAT32;
    if (bias && !gives_levels && channels % (job->conv.geometry.groups * BLOCK) == 0)
        return (tsvm_finishing){job, factors, bias};
    int64_t given = bias ? channels : 0;
    for (int64_t c = 0; c < given; c++)
        addends[c] = gives_levels ? bias[c] / (step ? factors[c] : factors[0]) : bias[c];
    memset(addends + given, 0, (channels - given + TSVM_COLUMN_UNIT) * sizeof *addends);
    for (int64_t c = 0; c < scales && gives_levels; c++)
        factors[c] /= out_scale;
    return (tsvm_finishing){job, factors, addends};
}

/* For the columns from `first` to `end`, which are whole blocks of `channels` each. */
VEC_INLINE void finish_blocks(epilogue_kind kind, int64_t channels, const tsvm_finishing *finishing,
                              const tsvm_sums *given, int64_t first, int64_t end) {
    const tsvm_sums job = *given;
    block_epilogue e = start_epilogue(finishing->job);
    int64_t out_stride = finishing->job->conv.out.size[1];
    for (int64_t column = first; column < end; column += BLOCK) {
        turn_to_channel(&e, finishing, job.channel + column);
        const int32_t *from = job.sums + column;
        int64_t at = job.pixel * out_stride + job.channel + column, left = job.rows;
        vec sums[4];
        for (; left >= 2; left -= 2, from += 2 * job.stride, at += 2 * out_stride) {
            VEC_FOR (int64_t i = 0; i < 4; i++)
                sums[i] =
                    vec_from_ints(vec_load_bits(from + i / 2 * job.stride + i % 2 * VEC_LANES));
            finish_pixels(&e, kind, sums, (int64_t[]){at, at + out_stride}, true, channels);
        }
        if (left == 0)
            continue;
        VEC_FOR (int64_t i = 0; i < 4; i++)
            sums[i] = vec_from_ints(vec_load_bits(from + i % 2 * VEC_LANES));
        finish_pixels(&e, kind, sums, (int64_t[]){at, at}, false, channels);
    }
}

/* A row at a time, which suits the few long rows of a recurrent layer too. */
VEC_INLINE void finish_rows(bool adds, const tsvm_finishing *finishing, const tsvm_sums *given,
                            int64_t columns) {
    const tsvm_sums job = *given;
    const tsvm_conv *conv = &finishing->job->conv;
    int64_t step = finishing->job->scale_step;
    const float *factor = finishing->factor + job.channel * step,
                *addend = finishing->addend + job.channel;
    for (int64_t row = 0; row < job.rows; row++) {
        int64_t at = (job.pixel + row) * conv->out.size[1] + job.channel;
        const float *residual = adds ? (const float *)conv->epilogue.residual + at : NULL;
        const int32_t *sums = job.sums + row * job.stride;
        float *out = (float *)conv->out.data + at;
        for (int64_t block = 0; block < columns; block += BLOCK)
            VEC_FOR (int64_t v = 0; v < 2; v++) {
                int64_t c = block + v * VEC_LANES;
                vec x = vec_fused_multiply_add(vec_from_ints(vec_load_bits(sums + c)),
                                               vec_load(factor + block * step + v * VEC_LANES),
                                               vec_load(addend + c));
                vec_store(out + c, adds ? x + vec_load(residual + c) : x);
            }
    }
}

static void finish(const tsvm_finishing *finishing, const tsvm_sums *sums) {
    epilogue_kind kind = kind_of_epilogue(&finishing->job->conv);
    int64_t whole = sums->columns / BLOCK * BLOCK;
    if (kind == TO_LEVELS)
        finish_blocks(TO_LEVELS, BLOCK, finishing, sums, 0, whole);
    else if (kind == TO_FLOATS && finishing->job->conv.epilogue.residual)
        finish_rows(true, finishing, sums, whole);
    else if (kind == TO_FLOATS)
        finish_rows(false, finishing, sums, whole);
    else
        finish_blocks(TO_LEVELS_WITH_RESIDUAL, BLOCK, finishing, sums, 0, whole);
    if (whole < sums->columns)
        finish_blocks(kind, sums->columns - whole, finishing, sums, whole, sums->columns);
}

/* `count` is a multiple of VEC_BYTES. */
VEC_INLINE void map_formula(tsvm_level_formula formula, const tsvm_level_row *row) {
    const tsvm_level_program *program = row->program;
    const tsvm_levels *out = &program->out, *of = program->input;
    bool is_fused = formula == TSVM_LEVELS_QUANTISE_FUSED, is_binary = formula >= TSVM_LEVELS_ADD;
    level_writer writer = writer_of(out, is_fused ? 0 : out->zero, row->is_signed);
    level_reader first = {0}, second = {0};
    if (is_binary)
        first = reader_of(of, row->is_signed), second = reader_of(of + 1, row->is_signed);
    vec zero = vec_splat((float)out->zero);
    vec factor =
        vec_splat((formula == TSVM_LEVELS_MUL ? of[0].scale * of[1].scale : 1) / out->scale);
    const float *values = row->input[0];
    const uint8_t *a = row->input[0], *b = row->input[1];
    uint8_t *to = row->out;
    for (int64_t i = 0, count = row->count; i < count; i += VEC_BYTES) {
        vec x[4];
        VEC_FOR (int64_t v = 0; v < 4; v++) {
            int64_t at = i + v * VEC_LANES;
            if (formula == TSVM_LEVELS_ADD)
                x[v] = read_values(&first, a + at) + read_values(&second, b + at);
            else if (formula == TSVM_LEVELS_MUL)
                x[v] = vec_from_ints(read_steps(&first, a + at) * read_steps(&second, b + at));
            else
                x[v] = vec_load(values + at);
            x[v] = is_fused ? vec_fused_multiply_add(x[v], factor, zero) : x[v] * factor;
        }
        vec_store_bits(to + i, (ivec)write_levels(&writer, x));
    }
}

static void map_vectors(const tsvm_level_row *row) {
    tsvm_level_formula formula = row->program->formula;
    if (formula == TSVM_LEVELS_QUANTISE)
        map_formula(TSVM_LEVELS_QUANTISE, row);
    else if (formula == TSVM_LEVELS_QUANTISE_FUSED)
        map_formula(TSVM_LEVELS_QUANTISE_FUSED, row);
    else if (formula == TSVM_LEVELS_ADD)
        map_formula(TSVM_LEVELS_ADD, row);
    else if (formula == TSVM_LEVELS_MUL)
        map_formula(TSVM_LEVELS_MUL, row);
    if (formula != TSVM_LEVELS_DEQUANTISE)
        return;
    level_reader reader = reader_of(row->program->input, row->is_signed);
    const uint8_t *from = row->input[0];
    float *to = row->out;
    for (int64_t i = 0, count = row->count; i < count; i += VEC_LANES)
        vec_store(to + i, read_values(&reader, from + i));
}

/* Gives how many it did. */
VEC_INLINE int64_t look_up_vectors(const uint8_t *restrict table, uint8_t *to, const uint8_t *from,
                                   int64_t count) {
    int64_t i = 0;
#if defined(TSVM_FOR_AVX2) || defined(TSVM_FOR_AVX512)
    /* pshufb reads a sixteenth of the table, and gives 0 where an index has its top bit. */
    for (; i + 32 <= count; i += 32) {
        __m256i levels = _mm256_loadu_si256((const void *)(from + i)), found = {0};
        VEC_FOR (int part = 0; part < 256; part += 16) {
            __m256i entries =
                _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(table + part)));
            found |= _mm256_shuffle_epi8(entries, _mm256_adds_epu8(levels, _mm256_set1_epi8(0x70)));
            levels = _mm256_sub_epi8(levels, _mm256_set1_epi8(16));
            __asm__("" : "+x"(levels), "+x"(found)); /* or each step gets a constant of its own */
        }
        _mm256_storeu_si256((void *)(to + i), found);
    }
#elif defined(TSVM_FOR_NEON)
    for (; i + 16 <= count; i += 16) {
        uint8x16_t levels = vld1q_u8(from + i), found = {0};
        VEC_FOR (int part = 0; part < 256; part += 64)
            found |= vqtbl4q_u8(vld1q_u8_x4(table + part), levels - (uint8_t)part);
        vst1q_u8(to + i, found);
    }
#else
    (void)table, (void)to, (void)from, (void)count;
#endif
    return i;
}

static void look_up(const uint8_t *restrict table, uint8_t *to, const uint8_t *from,
                    int64_t count) {
    for (int64_t i = look_up_vectors(table, to, from, count); i < count; i++)
        to[i] = table[from[i]];
}

static void map_row(const tsvm_level_row *row) {
    tsvm_level_formula formula = row->program->formula;
    if (formula == TSVM_LEVELS_LOOK_UP) {
        look_up(row->program->table, row->out, row->input[0], row->count);
        return;
    }
    tsvm_level_row part = *row;
    part.count = row->count / VEC_BYTES * VEC_BYTES;
    map_vectors(&part);
    int64_t done = part.count, left = row->count - done;
    if (left == 0)
        return;
    size_t input_size = formula < TSVM_LEVELS_DEQUANTISE ? sizeof(float) : 1;
    size_t out_size = formula == TSVM_LEVELS_DEQUANTISE ? sizeof(float) : 1;
    float padded[3][VEC_BYTES] = {0};
    for (int i = 0; i < (formula >= TSVM_LEVELS_ADD ? 2 : 1); i++)
        memcpy(padded[1 + i], (const char *)row->input[i] + done * input_size, left * input_size);
    map_vectors(&(tsvm_level_row){
        row->program, row->is_signed, padded[0], {padded[1], padded[2]}, VEC_BYTES});
    memcpy((char *)row->out + done * out_size, padded[0], left * out_size);
}

/* Up to VEC_BYTES channels from `channel` on. */
VEC_INLINE void take_some_maxima(const tsvm_byte_window *w, int64_t channel, int64_t count) {
    uint8_t flip = w->is_signed ? 0x80 : 0;
    bvec highest = {0}, levels = {0};
    for (int64_t z = 0; z < w->count[0]; z++)
        for (int64_t y = 0; y < w->count[1]; y++) {
            const uint8_t *line = w->first + z * w->stride[0] + y * w->stride[1] + channel;
            for (int64_t x = 0; x < w->count[2]; x++) {
                if (count == VEC_BYTES)
                    levels = (bvec)vec_load_bits(line + x * w->stride[2]);
                else
                    memcpy(&levels, line + x * w->stride[2], count);
                highest = vec_larger_bytes(highest, levels ^ flip);
            }
        }
    highest ^= flip;
    memcpy(w->out + channel, &highest, count);
}

static void take_maxima(const tsvm_byte_window *window) {
    const tsvm_byte_window w = *window;
    if (w.channels < VEC_BYTES) {
        take_some_maxima(&w, 0, w.channels);
        return;
    }
    for (int64_t channel = 0; channel < w.channels; channel += VEC_BYTES)
        take_some_maxima(&w, tsvm_min(channel, w.channels - VEC_BYTES), VEC_BYTES);
}

const tsvm_level_kernels TSVM_SIMD(tsvm_level_rows) = {
    survey_panel, highest_level, find_range,        flip_signs, widen_quads, start_sums,
    add_sums,     has_nonzero,   prepare_finishing, finish,     map_row,     take_maxima,
};
