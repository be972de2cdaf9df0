/* The integer kernels of each instruction set, against the portable definitions, bit for bit. */
#include "ops/compute/portable/quantised.h"

#include "ops/compute/cpu/integer/conv.h"
#include "ops/compute/cpu/integer/max_pool.h"
#include "tests/ops/cpu/dense_cases.h"
#include "tests/ops/cpu/pool_element.h"

static void *bytes_of(dense_case *c, int64_t count, size_t size) {
    void *data = NULL;
    expect_ok(tsvm_scratch(&c->exec, (size_t)count, size, &data));
    return data;
}

/* With `extremes`, only the two bounds. */
static uint8_t *random_bytes(dense_case *c, int64_t count, int low, int high, bool extremes) {
    uint8_t *data = bytes_of(c, count, 1);
    for (int64_t i = 0; i < count; i++)
        data[i] = (uint8_t)(extremes ? one_in(c, 2) ? low : high : between(c, low, high));
    return data;
}

static float *random_floats(dense_case *c, int64_t count, float low, float high) {
    float *data = bytes_of(c, count, sizeof *data);
    for (int64_t i = 0; i < count; i++)
        data[i] = low + (high - low) * (float)between(c, 0, 4096) / 4096;
    return data;
}

/* Half of the scales are powers of two, which make ties. */
static tsvm_levels random_levels(dense_case *c, tsvm_dtype dtype, float scale) {
    int32_t low = dtype == TSVM_INT8 ? -128 : 0;
    tsvm_levels levels = {c->seed % 4 < 2 ? exp2f(roundf(log2f(scale)))
                                          : scale * (float)between(c, 700, 1300) / 1000,
                          low + (int32_t)between(c, 0, 255), low, low + 255};
    if (one_in(c, 3))
        levels.low = levels.zero;
    if (one_in(c, 3))
        levels.high = (int32_t)between(c, levels.low, levels.high);
    return levels;
}

/* Gives the elements that the strides span. */
static int64_t set_strides(tsvm_ncdhw *image, bool channels_last, int64_t gap) {
    static const int orders[2][5] = {{4, 3, 2, 1, 0}, {1, 4, 3, 2, 0}};
    int64_t stride = 1;
    for (int i = 0; i < 5; i++) {
        image->stride[orders[channels_last][i]] = stride;
        stride *= image->size[orders[channels_last][i]] + (i == 0 ? gap : 0);
    }
    return stride;
}

typedef enum { MATRIX, DENSE, DEPTHWISE, TRANSPOSED } conv_kind;

static void choose_shapes(dense_case *c, conv_kind kind, tsvm_conv *conv) {
    tsvm_conv_geometry *g = &conv->geometry;
    int rank = kind == MATRIX ? 1 : (int)between(c, 1, 3);
    g->transposed = kind == TRANSPOSED;
    g->groups = kind == DEPTHWISE ? between(c, 2, 50) : kind == MATRIX ? 1 : between(c, 1, 3);
    int64_t inputs = kind == MATRIX ? between(c, 0, 20) * (one_in(c, 2) ? 8 : 3)
                     : kind == DENSE || kind == TRANSPOSED ? between(c, 1, 13)
                                                           : 1;
    int64_t outputs =
        kind == DEPTHWISE ? 1 + one_in(c, 4) : between(c, 1, kind == MATRIX ? 150 : 20);
    conv->input.size[0] = conv->out.size[0] = between(c, 1, 2);
    conv->input.size[1] = inputs * g->groups;
    conv->out.size[1] = outputs * g->groups;
    conv->weight.size[0] = (g->transposed ? inputs : outputs) * g->groups;
    conv->weight.size[1] = g->transposed ? outputs : inputs;
    for (int d = 0; d < 3; d++) {
        bool is_real = d >= 3 - rank, has_taps = is_real && kind != MATRIX;
        int64_t taps = has_taps ? between(c, 1, rank == 1 ? 7 : 3) : 1;
        g->stride[d] = has_taps ? between(c, 1, 2) : 1;
        g->dilation[d] = has_taps && one_in(c, 4) ? 2 : 1;
        g->padding[d] = has_taps ? between(c, 0, g->transposed ? (taps - 1) / 2 : taps) : 0;
        int64_t span = (taps - 1) * g->dilation[d] + 1, most = rank == 1 ? 70 : rank == 2 ? 16 : 2;
        int64_t size = is_real ? span + between(c, 0, most >> (one_in(c, 3) ? 4 : 0)) : 1;
        conv->weight.size[2 + d] = taps;
        conv->input.size[2 + d] = size;
        conv->out.size[2 + d] = g->transposed
                                    ? (size - 1) * g->stride[d] + span - 2 * g->padding[d]
                                    : (size + 2 * g->padding[d] - span) / g->stride[d] + 1;
    }
}

/* The highest level decides which kernel may run. Two products of -128 fill an int16 at 128, and
 * four at 64. */
static void choose_operands(dense_case *c, tsvm_quantised_conv *job) {
    static const int tops[] = {64, 65, 127, 128, 129, 255, 255};
    static const int weights[][2] = {{-128, 127}, {-128, -128}, {127, 127}, {-64, 64}, {-20, 30}};
    tsvm_conv *conv = &job->conv;
    const int *range = weights[between(c, 0, TSVM_COUNT_OF(weights) - 1)];
    int64_t count = set_strides(&conv->weight, one_in(c, 2), 0);
    conv->weight.data = random_bytes(c, count, range[0], range[1], one_in(c, 3));
    conv->dtypes.input = one_in(c, 5) ? TSVM_FLOAT32 : one_in(c, 3) ? TSVM_INT8 : TSVM_UINT8;
    job->levels.input = random_levels(c, conv->dtypes.input, 0.05f);
    if (conv->dtypes.input == TSVM_FLOAT32) {
        job->levels.input.high = one_in(c, 2) ? 127 : 255;
        conv->input.data = random_floats(c, set_strides(&conv->input, true, 0),
                                         (float)between(c, -3, 1), (float)between(c, 1, 5));
        return;
    }
    int low = conv->dtypes.input == TSVM_INT8 ? -128 : 0;
    int top = low + tops[between(c, 0, TSVM_COUNT_OF(tops) - 1)];
    job->levels.input.zero = (int32_t)between(c, low, top);
    conv->input.data = random_bytes(c, set_strides(&conv->input, true, one_in(c, 4) ? 5 : 0), low,
                                    top, one_in(c, 3));
}

static void choose_epilogue(dense_case *c, tsvm_quantised_conv *job) {
    tsvm_conv *conv = &job->conv;
    tsvm_dtype dtype = one_in(c, 3) ? TSVM_FLOAT32 : one_in(c, 3) ? TSVM_INT8 : TSVM_UINT8;
    int64_t count = set_strides(&conv->out, true, 0), channels = conv->out.size[1];
    conv->dtypes.out = dtype;
    conv->out.data = bytes_of(c, count, tsvm_element_size(dtype));
    float *scales = bytes_of(c, channels, sizeof *scales);
    int32_t *zeros = bytes_of(c, channels, sizeof *zeros);
    bool has_zeros = one_in(c, 3);
    for (int64_t i = 0; i < channels; i++) {
        scales[i] = random_levels(c, TSVM_INT8, 0.01f).scale;
        zeros[i] = has_zeros ? (int32_t)between(c, -128, 127) : 0;
    }
    job->weight_zero = has_zeros || one_in(c, 2) ? zeros : NULL;
    job->scale_step = !one_in(c, 3);
    job->zero_step = !one_in(c, 3);
    conv->epilogue =
        (tsvm_epilogue){scales, one_in(c, 4) ? NULL : random_floats(c, channels, -4, 4)};
    if (one_in(c, 2))
        conv->epilogue.residual = dtype == TSVM_FLOAT32 ? (void *)random_floats(c, count, -9, 9)
                                                        : random_bytes(c, count, 0, 255, false);
    if (dtype == TSVM_FLOAT32 && one_in(c, 2))
        conv->epilogue.activation = (tsvm_activation){TSVM_ACT_CLAMP, -20, 30};
    float scale = one_in(c, 20) ? 1e-12f : 0.02f * (float)(1 << between(c, 0, 6));
    job->levels.out = random_levels(c, dtype, scale);
    job->levels.residual = random_levels(c, dtype, scale);
    job->levels.sum = random_levels(c, dtype, 2 * scale);
}

static void quantise_dynamically(dense_case *c, tsvm_quantised_conv *job) {
    int64_t count = tsvm_ncdhw_count(&job->conv.input);
    const float *values = job->conv.input.data;
    float least = 0, most = 0;
    for (int64_t i = 0; i < count; i++)
        least = fminf(least, values[i]), most = fmaxf(most, values[i]);
    job->levels.input = tsvm_levels_for_range(least, most, job->levels.input.high);
    uint8_t *levels = job->conv.input.data = bytes_of(c, count, 1);
    for (int64_t i = 0; i < count; i++)
        levels[i] = (uint8_t)tsvm_fused_level_of(values[i], &job->levels.input);
    job->conv.dtypes.input = TSVM_UINT8;
}

static void expect_definition(dense_case *c, tsvm_quantised_conv job) {
    if (job.conv.dtypes.input == TSVM_FLOAT32)
        quantise_dynamically(c, &job);
    const tsvm_ncdhw *out = &job.conv.out;
    int64_t position[5] = {0};
    for (int64_t i = tsvm_ncdhw_count(out); i > 0; i--, tsvm_ncdhw_advance(out, position)) {
        int64_t at = tsvm_ncdhw_offset(out, position);
        int32_t sum = tsvm_level_sum(&job, job.levels.input.zero, position);
        float scale = job.levels.input.scale,
              got = tsvm_load_f32(job.conv.dtypes.out, out->data, at);
        float wanted = job.conv.dtypes.out == TSVM_FLOAT32
                           ? tsvm_activate(tsvm_value_of_sum(&job, scale, position[1], at, sum),
                                           job.conv.epilogue.activation)
                           : (float)tsvm_level_of_sum(&job, scale, position[1], at, sum);
        if (got != wanted)
            cr_assert_fail("%s, seed %d: element %lld is %.9g, not %.9g",
                           tsvm_isa_name(c->settings.isa), c->seed, (long long)at, got, wanted);
    }
}

static void pack_weight(dense_case *c, tsvm_conv *conv) {
    tsvm_storage storage = {.data = conv->weight.data};
    tsvm_tensor weight = {.storage = &storage, .dtype = TSVM_INT8, .rank = 5};
    memcpy(weight.size, conv->weight.size, sizeof conv->weight.size);
    memcpy(weight.stride, conv->weight.stride, sizeof conv->weight.stride);
    tsvm_prepared_weight prepared = {0};
    expect_ok(tsvm_cpu_pack_levels(
        &c->exec, &(tsvm_weight_request){&weight, &conv->geometry, .meets_levels = true},
        &prepared));
    if (prepared.packed.kind == TSVM_NONE)
        return;
    expect_ok(tsvm_exec_hold(&c->exec, prepared.packed.ref));
    conv->packed = tsvm_packed_of(prepared.packed);
    conv->weight.data = NULL;
}

static void check_kind(dense_case *c, conv_kind kind) {
    tsvm_quantised_conv job = {{.dtypes = {.weight = TSVM_INT8, .accumulator = TSVM_INT32}}};
    choose_shapes(c, kind, &job.conv);
    choose_operands(c, &job);
    choose_epilogue(c, &job);
    tsvm_quantised_conv given = job;
    if (one_in(c, 2))
        pack_weight(c, &given.conv);
    expect_ok(tsvm_cpu_quantised_conv(&c->exec, &given));
    expect_definition(c, job);
}

static void check_matrix(dense_case *c) {
    check_kind(c, MATRIX);
}
static void check_dense(dense_case *c) {
    check_kind(c, DENSE);
}
static void check_depthwise(dense_case *c) {
    check_kind(c, DEPTHWISE);
}
static void check_transposed(dense_case *c) {
    check_kind(c, TRANSPOSED);
}

Test(integer_kernels, products_are_exact) {
    for_each_case(400, false, check_matrix);
}
Test(integer_kernels, convolutions_are_exact) {
    for_each_case(200, false, check_dense);
}
Test(integer_kernels, depthwise_convolutions_are_exact) {
    for_each_case(200, false, check_depthwise);
}
Test(integer_kernels, transposed_convolutions_are_exact) {
    for_each_case(100, false, check_transposed);
}

/* With 128 channels, weights of -114 give the largest sums that Winograd can recover. */
static void check_winograd(dense_case *c) {
    static const int extremes[] = {-114, 114, -115, 115};
    bool is_extreme = c->seed < 2 * (int)TSVM_COUNT_OF(extremes);
    int64_t inputs = is_extreme ? 128 : 64 * between(c, 1, 3), outputs = between(c, 8, 36);
    int64_t batch = between(c, 1, 2), padding = between(c, 0, 2);
    int64_t height = 4 * between(c, 2, 3) - one_in(c, 2),
            width = 4 * between(c, 2, inputs == 64 ? 12 : 2) - one_in(c, 2);
    tsvm_quantised_conv job = {
        {.dtypes = {.weight = TSVM_INT8, .accumulator = TSVM_INT32},
         .geometry = {{1, 1, 1}, {1, 1, 1}, {0, padding, padding}, 1},
         .input.size = {batch, inputs, 1, height + 2 - 2 * padding, width + 2 - 2 * padding},
         .weight.size = {outputs, inputs, 1, 3, 3},
         .out.size = {batch, outputs, 1, height, width}}};
    tsvm_conv *conv = &job.conv;
    choose_operands(c, &job);
    choose_epilogue(c, &job);
    job.weight_zero = NULL;
    if (is_extreme) {
        conv->dtypes.input = TSVM_UINT8;
        job.levels.input = (tsvm_levels){1e-4f, 0, 0, 255};
        conv->input.data = random_bytes(c, set_strides(&conv->input, true, 0), 255, 255, true);
        memset(conv->weight.data, extremes[c->seed / 2], tsvm_ncdhw_count(&conv->weight));
        tsvm_integer_panels panels;
        expect_ok(tsvm_find_integer_panels(&c->exec, conv, &panels));
        cr_assert_eq(panels.limits->has_short_sums, abs(extremes[c->seed / 2]) == 114);
    }
    expect_ok(tsvm_cpu_quantised_conv(&c->exec, &job));
    expect_definition(c, job);
}

Test(integer_kernels, winograd_is_exact) {
    for_each_case(30, true, check_winograd);
}

/* Every term is 255 times -128, or with the zero points 255 times -255. So the sum is known without
 * the definition. */
static void check_longest(dense_case *c) {
    static const struct {
        int64_t groups, channels, taps;
    } shapes[] = {{1, 256, 1}, {1, 4, 129}, {2, 1, 258}, {2, 1, 512}, {1, 32768, 1}};
    int64_t groups = shapes[c->seed / 2].groups, channels = shapes[c->seed / 2].channels;
    int64_t taps = shapes[c->seed / 2].taps, terms = channels * taps;
    int32_t zero = c->seed % 2 ? 127 : 0;
    float out[2];
    tsvm_quantised_conv job = {
        {.dtypes = {TSVM_UINT8, TSVM_INT8, TSVM_INT32, TSVM_FLOAT32},
         .geometry = {{1, 1, 1}, {1, 1, 1}, .groups = groups},
         .input = {random_bytes(c, groups * terms, 255, 255, true),
                   {1, groups * channels, 1, 1, taps}},
         .weight = {random_bytes(c, 2 * terms, -128, -128, true), {2, channels, 1, 1, taps}},
         .out = {out, {1, 2, 1, 1, 1}},
         .epilogue = {&(float){1}}},
        &zero,
        .levels.input = {1, 0, 0, 255}};
    set_strides(&job.conv.input, true, 0);
    set_strides(&job.conv.weight, true, 0);
    set_strides(&job.conv.out, true, 0);
    expect_ok(tsvm_cpu_quantised_conv(&c->exec, &job));
    cr_assert(out[0] == out[1] && out[0] == (float)(-255 * (128 + zero) * terms),
              "%s, seed %d: %.9g", tsvm_isa_name(c->settings.isa), c->seed, out[0]);
}

Test(integer_kernels, the_largest_terms_neither_saturate_nor_round) {
    for_each_case(10, false, check_longest);
}

static void *random_input(dense_case *c, tsvm_dtype dtype, int64_t count) {
    static const float odd_ones[] = {NAN, INFINITY, -INFINITY, 3e9f, -3e9f, 40000, -40000, -0.f};
    if (dtype != TSVM_FLOAT32)
        return random_bytes(c, count, 0, 255, false);
    float *values = random_floats(c, count, -8, 8);
    for (size_t i = 0; i < TSVM_COUNT_OF(odd_ones); i++)
        values[between(c, 0, count - 1)] = odd_ones[i];
    return values;
}

static void check_map(dense_case *c) {
    tsvm_level_formula formula = between(c, TSVM_LEVELS_QUANTISE, TSVM_LEVELS_LOOK_UP);
    tsvm_dtype dtype = one_in(c, 2) ? TSVM_INT8 : TSVM_UINT8;
    bool is_binary = formula == TSVM_LEVELS_ADD || formula == TSVM_LEVELS_MUL;
    tsvm_level_map job = {{2, 2 + is_binary, {between(c, 1, 400), between(c, 1, 12)}},
                          {formula,
                           random_levels(c, dtype, 0.06f),
                           {random_levels(c, dtype, 0.03f), random_levels(c, dtype, 0.03f)}}};
    memcpy(job.program.table, random_bytes(c, 256, 0, 255, false), 256);
    int64_t width = job.loop.size[0], count = tsvm_loop_length(&job.loop);
    for (int i = 1; i < job.loop.count; i++) {
        tsvm_dtype from = formula < TSVM_LEVELS_DEQUANTISE ? TSVM_FLOAT32 : dtype;
        int64_t step = one_in(c, 3) ? between(c, 0, 2) : 1;
        job.loop.operand[i] = (tsvm_operand){random_input(c, from, 2 * count), from,
                                             .stride = {step, one_in(c, 3) ? 0 : step * width}};
    }
    tsvm_dtype to = formula == TSVM_LEVELS_DEQUANTISE ? TSVM_FLOAT32 : dtype;
    size_t size = tsvm_element_size(to);
    void *got = bytes_of(c, count, size), *wanted = bytes_of(c, count, size);
    job.loop.operand[0] = (tsvm_operand){got, to, .stride = {1, width}};
    expect_ok(tsvm_cpu_level_map(&c->exec, &job));
    job.loop.operand[0].data = wanted;
    for (int64_t i = 0; i < count; i++)
        tsvm_map_level(&job, i);
    cr_assert(memcmp(got, wanted, count * size) == 0, "%s, seed %d, formula %d",
              tsvm_isa_name(c->settings.isa), c->seed, formula);
}

Test(integer_kernels, maps_of_levels_are_exact) {
    for_each_case(600, false, check_map);
}

static int64_t *as_int64(dense_case *c, tsvm_dtype dtype, const void *data, int64_t count) {
    int64_t *wide = bytes_of(c, count, sizeof *wide);
    for (int64_t i = 0; i < count; i++)
        wide[i] = tsvm_load_i64(dtype, data, i);
    return wide;
}

static void check_max_pool(dense_case *c) {
    tsvm_pool job = {one_in(c, 2) ? TSVM_INT8 : TSVM_UINT8,
                     .input.size = {between(c, 1, 2), between(c, 1, 140)}};
    job.out = job.input;
    for (int d = 0; d < 3; d++) {
        job.kernel[d] = between(c, 1, 3);
        job.stride[d] = between(c, 1, 2);
        job.dilation[d] = 1 + one_in(c, 4);
        job.padding[d] = between(c, 0, job.kernel[d] / 2);
        int64_t slack = between(c, 0, 2 * (int64_t)d);
        job.input.size[2 + d] = (job.kernel[d] - 1) * job.dilation[d] + 1 + slack;
        job.out.size[2 + d] = (slack + 2 * job.padding[d]) / job.stride[d] + 1;
    }
    int64_t span = set_strides(&job.input, true, between(c, 0, 1));
    int64_t count = set_strides(&job.out, true, 0), position[5] = {0};
    job.input.data = random_bytes(c, span, 0, 255, false);
    job.out.data = bytes_of(c, count, 1);
    tsvm_max_pool_bytes(&c->exec, &job, 9);
    const int64_t *got = as_int64(c, job.dtype, job.out.data, count);
    job.input.data = as_int64(c, job.dtype, job.input.data, span);
    job.out.data = bytes_of(c, count, sizeof *got);
    for (int64_t i = 0; i < count; i++, tsvm_ncdhw_advance(&job.out, position))
        pool_element(&job, position);
    cr_assert(memcmp(got, job.out.data, count * sizeof *got) == 0, "%s, seed %d",
              tsvm_isa_name(c->settings.isa), c->seed);
}

Test(integer_kernels, bytes_pool_as_int64_does) {
    for_each_case(60, false, check_max_pool);
}
