/* Convolutions of random geometry and layout, against the definition. */
#include "ops/compute/cpu/product/conv.h"
#include "ops/compute/cpu/product/fast_product.h"
#include "tests/ops/cpu/dense_cases.h"

/* Sets contiguous or channels-last strides, as for a range of a larger tensor's channels, and
 * returns the elements that they span. */
static int64_t lay_out(dense_case *c, tsvm_ncdhw *image, bool may_skip) {
    static const int orders[2][5] = {{4, 3, 2, 1, 0}, {1, 4, 3, 2, 0}};
    const int *order = orders[!one_in(c, 3)];
    int64_t stride = 1, span = 1;
    for (int i = 0; i < 5; i++) {
        int d = order[i];
        stride *= may_skip && one_in(c, 20) ? 2 : 1;
        image->stride[d] = image->size[d] == 1 && one_in(c, 2) ? 12345 : stride;
        span += (image->size[d] - 1) * stride;
        stride *= image->size[d] + (d == TSVM_CHANNEL && one_in(c, 4) ? 3 : 0);
    }
    return span;
}

/* The offset of the input pixel that a tap carries to an output pixel, or -1. */
static int64_t source_of(const tsvm_conv *conv, const int64_t at[5], const int64_t tap[3]) {
    const tsvm_conv_geometry *g = &conv->geometry;
    int64_t offset = at[TSVM_BATCH] * conv->input.stride[TSVM_BATCH];
    for (int d = 0; d < 3; d++) {
        int64_t shift = tap[d] * g->dilation[d] - g->padding[d], x = at[2 + d];
        if (g->transposed && (x - shift) % g->stride[d] != 0)
            return -1;
        x = g->transposed ? (x - shift) / g->stride[d] : x * g->stride[d] + shift;
        if (x < 0 || x >= conv->input.size[2 + d])
            return -1;
        offset += x * conv->input.stride[2 + d];
    }
    return offset;
}

static double sum_at(const dense_case *c, const tsvm_conv *conv, const int64_t at[5]) {
    const int64_t *kernel = conv->weight.size + 2, *stride = conv->weight.stride;
    int64_t inputs = conv->input.size[TSVM_CHANNEL] / conv->geometry.groups;
    int64_t outputs = conv->out.size[TSVM_CHANNEL] / conv->geometry.groups;
    int64_t first = at[TSVM_CHANNEL] / outputs * inputs;
    bool transposed = conv->geometry.transposed;
    int64_t filter = transposed ? first * stride[0] + at[TSVM_CHANNEL] % outputs * stride[1]
                                : at[TSVM_CHANNEL] * stride[0];
    double sum = 0;
    for (int64_t t = 0; t < tsvm_ncdhw_area(&conv->weight); t++) {
        int64_t tap[3] = {t / kernel[2] / kernel[1], t / kernel[2] % kernel[1], t % kernel[2]};
        int64_t source = source_of(conv, at, tap);
        int64_t weight = filter + tap[0] * stride[2] + tap[1] * stride[3] + tap[2] * stride[4];
        for (int64_t i = first; source >= 0 && i < first + inputs; i++) {
            double x = element(c, conv->input.data, source + i * conv->input.stride[TSVM_CHANNEL]);
            if (conv->input_scale)
                x = tsvm_activate((float)x * conv->input_scale[i] + conv->input_shift[i],
                                  conv->input_activation);
            sum += x * element(c, conv->weight.data, weight + (i - first) * stride[!transposed]);
        }
    }
    return sum;
}

static void convolve_plainly(const dense_case *c, const tsvm_conv *conv, const float *scale,
                             const void *residual, void *out) {
    const int64_t *size = conv->out.size;
    for (int64_t i = 0; i < size[0] * size[1] * tsvm_ncdhw_area(&conv->out); i++) {
        int64_t at[5], offset = 0, rest = i;
        for (int d = 4; d >= 0; rest /= size[d--]) {
            at[d] = rest % size[d];
            offset += at[d] * conv->out.stride[d];
        }
        double sum = sum_at(c, conv, at) * (scale ? scale[at[1]] : 1);
        set_element(c, out, offset,
                    after_epilogue(c, &conv->epilogue, sum, at[1], residual, offset));
    }
}

/* The geometry and the sizes are set already. */
static void check_conv(dense_case *c, tsvm_conv *conv, bool padded, double tolerance) {
    conv->dtypes = tsvm_uniform_dtypes(c->dtype);
    conv->input.data = random_elements(c, lay_out(c, &conv->input, true));
    int64_t weights = lay_out(c, &conv->weight, true);
    conv->weight.data = random_elements(c, weights);
    if (c->settings.winograd) /* whole numbers would go the direct way */
        for (int64_t i = 0; i < weights; i++)
            ((float *)conv->weight.data)[i] = ((float *)conv->weight.data)[i] * 1.01f + 0.37f;
    int64_t count = lay_out(c, &conv->out, false), channels = conv->out.size[TSVM_CHANNEL];
    const void *residual;
    conv->out.data = random_epilogue(c, count, channels, &conv->epilogue, &residual);
    if (c->dtype == TSVM_FLOAT32 && !padded && one_in(c, 2)) {
        conv->input_scale = filled(c, conv->input.size[TSVM_CHANNEL], -1, 1);
        conv->input_shift = filled(c, conv->input.size[TSVM_CHANNEL], -1, 1);
        conv->input_activation = (tsvm_activation){between(c, 0, TSVM_ACT_LEAKY_RELU), 0, 2};
    }
    bool packs = one_in(c, 2);
    const float *scale = conv->epilogue.scale =
        c->dtype == TSVM_FLOAT32 && one_in(c, 2) ? filled(c, channels, -1, 1) : NULL;
    void *want = copy_of(c, conv->out.data, count);
    convolve_plainly(c, conv, scale, residual, want);

    tsvm_value packed = {0};
    if (packs) {
        expect_ok(tsvm_cpu_pack(&c->exec, conv, &packed));
        conv->packed = tsvm_packed_of(packed);
        conv->epilogue.scale = conv->packed->has_scale ? NULL : scale;
        conv->weight.data = NULL;
    }
    expect_ok(tsvm_cpu_conv(&c->exec, conv));
    tsvm_release(packed);
    expect_elements(c, conv->out.data, want, count, tolerance);
}

static tsvm_conv conv_of(int64_t batch, int64_t groups, int64_t inputs, int64_t outputs,
                         bool transposed) {
    return (tsvm_conv){
        .geometry = {{1, 1, 1}, {1, 1, 1}, {0}, groups, transposed},
        .input.size = {batch, groups * inputs, 1, 1, 1},
        .weight.size = {groups * (transposed ? inputs : outputs), transposed ? outputs : inputs, 1,
                        1, 1},
        .out.size = {batch, groups * outputs, 1, 1, 1},
    };
}

/* Sets one spatial dimension from the size of the smaller side, and says whether it is padded. */
static bool set_axis(dense_case *c, tsvm_conv *conv, int d, int64_t size, int64_t kernel,
                     int64_t stride, int64_t dilation) {
    int64_t reach = (size - 1) * stride + (kernel - 1) * dilation + 1;
    int64_t front = one_in(c, 2) ? tsvm_min(between(c, 0, 3), reach - 1) : 0;
    int64_t behind = front || one_in(c, 4) ? tsvm_min(between(c, -1, 3), reach - front - 1) : 0;
    bool transposed = conv->geometry.transposed;
    conv->geometry.stride[d] = stride;
    conv->geometry.dilation[d] = dilation;
    conv->geometry.padding[d] = front;
    conv->weight.size[2 + d] = kernel;
    conv->input.size[2 + d] = transposed ? size : reach - front - behind;
    conv->out.size[2 + d] = transposed ? reach - front - behind : size;
    return front > 0 || behind > 0;
}

static void check_any(dense_case *c) {
    int64_t batch = between(c, 1, 2), groups = one_in(c, 2) ? 1 : between(c, 2, 3);
    int64_t inputs = between(c, 1, 10), outputs = between(c, 1, one_in(c, 4) ? 70 : 10);
    tsvm_conv conv = conv_of(batch, groups, inputs, outputs, one_in(c, 4));
    bool padded = false, pointwise = one_in(c, 4);
    for (int first = (int)between(c, 0, 2), d = first; d < 3; d++) {
        int64_t size = between(c, 1, 3 + 3 * first), kernel = between(c, 1, 2 + first);
        int64_t stride = between(c, 1, 2 + first / 2), dilation = one_in(c, 4) ? 2 : 1;
        padded |= set_axis(c, &conv, d, size, pointwise ? 1 : kernel,
                           pointwise && c->seed % 4 ? 1 : stride, dilation);
    }
    check_conv(c, &conv, padded, 1e-6);
}

Test(conv, any_geometry_matches_the_definition) {
    for_each_case(700, false, check_any);
}

static void check_depthwise(dense_case *c) {
    c->dtype = TSVM_FLOAT32;
    int64_t size = one_in(c, 2) ? 1 : 1 << between(c, 1, 4), batch = between(c, 1, 2);
    tsvm_conv conv = conv_of(batch, between(c, 2, 3 + 24 / size / size), size, size, false);
    bool padded = false;
    for (int d = one_in(c, 8) ? 0 : (int)between(c, 1, 2); d < 3; d++) {
        int64_t length = between(c, 1, d < 2 ? 2 : one_in(c, 6) ? 70 : 16);
        int64_t kernel = between(c, 1, d < 2 ? 2 : 7), stride = between(c, 1, 2);
        padded |= set_axis(c, &conv, d, length, kernel, stride, one_in(c, 8) ? 2 : 1);
    }
    check_conv(c, &conv, padded, 1e-6);
}

Test(conv, small_groups_match_the_definition) {
    for_each_case(300, false, check_depthwise);
}

static void check_sliding(dense_case *c) {
    c->dtype = TSVM_FLOAT32;
    tsvm_conv conv = conv_of(between(c, 1, 2), 16 * between(c, 1, 2), 1, 1, false);
    bool padded = set_axis(c, &conv, 1, between(c, 1, 3), 3, between(c, 1, 2), 1);
    padded |= set_axis(c, &conv, 2, between(c, 1, c->seed % 9 ? 9 : 70), 3, between(c, 1, 2), 1);
    check_conv(c, &conv, padded, 1e-6);
}

Test(conv, depthwise_3x3_layers_match_the_definition) {
    for_each_case(60, false, check_sliding);
}

/* Taps and channels pass the limits on a block's depth, and the work is worth several threads. */
static void check_deep(dense_case *c) {
    int64_t inputs = c->seed % 3 == 0 ? 600 : 100, kernel = c->seed % 3 == 1 ? 1 : 2;
    tsvm_conv conv = conv_of(1, 1, inputs, 40, c->seed % 7 == 6);
    bool padded = set_axis(c, &conv, 1, kernel == 1 ? 30 : 2, kernel * kernel, 1, 1);
    padded |= set_axis(c, &conv, 2, 7, kernel, 1, between(c, 1, 2));
    check_conv(c, &conv, padded, 1e-6);
}

Test(conv, deep_layers_match_the_definition) {
    for_each_case(21, false, check_deep);
}

static void check_few_filters(dense_case *c) {
    c->dtype = TSVM_FLOAT32;
    tsvm_conv conv = conv_of(between(c, 1, 2), 1, between(c, 30, 50), between(c, 1, 3), false);
    int64_t kernel = between(c, 1, 3);
    bool padded = set_axis(c, &conv, 1, between(c, 1, 3), kernel, 1, 1);
    padded |= set_axis(c, &conv, 2, between(c, 30, 90), kernel, between(c, 1, 2), between(c, 1, 2));
    check_conv(c, &conv, padded, 1e-6);
}

Test(conv, layers_of_few_filters_match_the_definition) {
    for_each_case(40, false, check_few_filters);
}

static void check_winograd(dense_case *c) {
    /* Input channels, then the taps, the stride and the most outputs along each dimension. */
    static const int64_t shapes[][10] = {
        {16, 1, 1, 1, 3, 1, 14, 3, 1, 14}, {150, 1, 1, 1, 3, 1, 8, 3, 1, 8},
        {31, 1, 1, 1, 5, 1, 14, 5, 1, 14}, {15, 2, 2, 2, 3, 1, 12, 3, 1, 12},
        {46, 1, 1, 1, 1, 2, 6, 6, 1, 20},  {48, 1, 1, 1, 9, 1, 20, 1, 1, 6},
        {16, 1, 1, 1, 6, 2, 14, 6, 2, 14}, {14, 1, 1, 1, 3, 1, 44, 3, 1, 44},
    };
    const int64_t *shape = shapes[c->seed / 2 % TSVM_COUNT_OF(shapes)];
    c->dtype = TSVM_FLOAT32;
    tsvm_conv conv;
    bool padded;
    int tries = 0;
    do {
        cr_assert_lt(tries++, 100, "seed %d never goes by Winograd", c->seed);
        conv = conv_of(1, c->seed % 3 ? 1 : 3, shape[0], between(c, 20, 70), false);
        conv.dtypes = TSVM_ALL_FLOAT32;
        padded = false;
        for (int d = 0; d < 3; d++) {
            const int64_t *along = shape + 1 + 3 * d;
            if (along[2] > 1)
                padded |= set_axis(c, &conv, d, between(c, along[2] / 2, along[2]), along[0],
                                   along[1], 1);
        }
    } while (!tsvm_winograd_pays(&c->exec, &conv));
    /* The sums have a standard deviation of 4 times the root of their length. */
    check_conv(c, &conv, padded,
               4 * sqrt((double)(shape[0] * tsvm_ncdhw_area(&conv.weight))) * 3e-5);
}

Test(conv, winograd_matches_the_definition) {
    for_each_case(32, true, check_winograd);
}

static void check_inner_product(dense_case *c) {
    c->dtype = TSVM_FLOAT32;
    c->settings.processor.has_spare_adders = true;
    int64_t inputs = 8 * between(c, 6, 8), kernel = between(c, 1, 2);
    tsvm_conv conv = conv_of(between(c, 1, 2), 1, inputs, between(c, 64, 80), one_in(c, 4));
    bool padded = false;
    for (int d = 1; d < 3; d++)
        padded |= set_axis(c, &conv, d, between(c, 1, 6), kernel, between(c, 1, 2), 2);
    check_conv(c, &conv, padded, 1e-3);
}

Test(conv, the_inner_product_matches_the_definition) {
    for_each_case(60, true, check_inner_product);
}

Test(conv, winograd_stays_off_unless_allowed) {
    tsvm_settings settings = {.winograd = true};
    tsvm_exec exec = {.settings = &settings};
    tsvm_conv conv = conv_of(1, 1, 64, 64, false);
    conv.dtypes = TSVM_ALL_FLOAT32;
    for (int d = TSVM_HEIGHT; d <= TSVM_WIDTH; d++)
        conv.input.size[d] = 30, conv.weight.size[d] = 3, conv.out.size[d] = 28;
    cr_expect(tsvm_winograd_pays(&exec, &conv));
    settings.winograd = false;
    cr_expect_not(tsvm_winograd_pays(&exec, &conv));
}

static tsvm_value pack_random_weights(dense_case *c, tsvm_conv *conv) {
    tsvm_value packed;
    conv->dtypes = TSVM_ALL_FLOAT32;
    int64_t count = lay_out(c, &conv->weight, false);
    float *weights = conv->weight.data = random_elements(c, count);
    for (int64_t i = 0; c->settings.winograd && i < count; i++)
        weights[i] += 0.37f;
    expect_ok(tsvm_cpu_pack(&c->exec, conv, &packed));
    conv->packed = tsvm_packed_of(packed);
    return packed;
}

static void check_pair(dense_case *c) {
    c->dtype = TSVM_FLOAT32;
    bool large = c->seed % 50 < 2; /* enough for several bands and threads */
    int64_t batch = large ? 1 : between(c, 1, 2), size = one_in(c, 4) ? 4 : 1;
    int64_t groups = between(c, 2, 80 / size), kernel = between(c, 2, 5), stride = between(c, 1, 2);
    c->settings.processor.has_spare_adders = true;
    bool is_fast = tsvm_wants_balance(&c->exec, 48, 64);
    groups += is_fast * 64;
    tsvm_conv first = conv_of(batch, 1, is_fast ? 48 : between(c, 1, 9), groups * size, false);
    tsvm_conv second = conv_of(batch, groups, size, size, false);
    for (int d = 1; d < 3; d++) {
        set_axis(c, &second, d, large ? 52 : between(c, 1, 9), kernel | large, stride, 1);
        first.input.size[2 + d] = first.out.size[2 + d] = second.input.size[2 + d];
    }
    tsvm_value packed[] = {pack_random_weights(c, &first), pack_random_weights(c, &second)};
    cr_assert_eq(first.packed->balance != NULL, is_fast);
    first.input.data = random_elements(c, lay_out(c, &first.input, false));
    first.epilogue =
        (tsvm_epilogue){NULL, random_elements(c, groups * size), NULL, random_activation(c)};
    const void *residual;
    int64_t count = lay_out(c, &second.out, false);
    second.out.data = random_epilogue(c, count, groups * size, &second.epilogue, &residual);
    void *want = copy_of(c, second.out.data, count);
    expect_ok(tsvm_cpu_conv_pair(&c->exec, &first, &second));

    void *got = second.out.data;
    first.out.data = elements(c, lay_out(c, &first.out, false));
    second.input = first.out;
    second.out.data = want;
    second.epilogue.residual = residual;
    expect_ok(tsvm_cpu_conv(&c->exec, &first));
    expect_ok(tsvm_cpu_conv(&c->exec, &second));
    expect_elements(c, got, want, count, c->settings.winograd ? 1e-2 : 0);
    tsvm_release(packed[0]);
    tsvm_release(packed[1]);
}

Test(conv, a_pair_matches_its_two_convolutions) {
    for_each_case(300, false, check_pair);
    for_each_case(20, true, check_pair);
}
