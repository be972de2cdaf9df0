/* Winograd's outputs, each against the terms of its own window. */
#include "ops/compute/cpu/product/conv.h"
#include "tests/ops/cpu/dense_cases.h"

/* Of the sum of a window's terms' magnitudes. */
#define TOLERANCE 3e-5

enum { FILTERS = 36 };

/* Channels, then the taps, the stride and the input's size along each dimension. */
static const int64_t shapes[][10] = {
    {16, 1, 1, 1, 3, 1, 14, 3, 1, 15}, {31, 1, 1, 1, 5, 1, 16, 5, 1, 18},
    {15, 2, 1, 3, 3, 1, 12, 3, 1, 12}, {64, 1, 1, 1, 1, 1, 1, 6, 1, 131},
    {64, 1, 1, 1, 9, 1, 36, 1, 1, 4},  {24, 1, 1, 1, 6, 2, 24, 6, 2, 26},
};
enum { SHAPES = TSVM_COUNT_OF(shapes) };

/* It keeps away from 0, so that a term is large where its input is. */
static float noise(dense_case *c) {
    return (float)between(c, 1 << 20, 1 << 23) * (one_in(c, 2) ? 0x1p-23f : -0x1p-23f);
}

static float *lay_out(dense_case *c, tsvm_ncdhw *volume) {
    expect_ok(tsvm_ncdhw_scratch(&c->exec, TSVM_FLOAT32, volume));
    float *data = volume->data;
    for (int64_t i = 0; i < volume->size[0] * volume->stride[0]; i++)
        data[i] = noise(c);
    return data;
}

/* Channels-last, full of noise, and padded only in front, as a causal filter is. */
static tsvm_conv noisy_conv(dense_case *c) {
    const int64_t *shape = shapes[c->seed % SHAPES];
    c->dtype = TSVM_FLOAT32;
    tsvm_conv conv = {.dtypes = TSVM_ALL_FLOAT32,
                      .geometry = {.dilation = {1, 1, 1}, .groups = 1},
                      .input.size = {1, shape[0]},
                      .weight.size = {FILTERS, shape[0]},
                      .out.size = {1, FILTERS}};
    for (int d = 0; d < 3; d++) {
        const int64_t *along = shape + 1 + 3 * d;
        conv.weight.size[2 + d] = along[0];
        conv.geometry.padding[d] = along[0] / 2;
        conv.geometry.stride[d] = along[1];
        conv.input.size[2 + d] = along[2];
        conv.out.size[2 + d] = (along[2] + along[0] / 2 - along[0]) / along[1] + 1;
    }
    lay_out(c, &conv.input), lay_out(c, &conv.weight), lay_out(c, &conv.out);
    cr_assert(tsvm_winograd_pays(&c->exec, &conv), "seed %d", c->seed);
    return conv;
}

static double window_sum(const tsvm_conv *conv, int64_t pixel, int64_t filter, double *magnitude) {
    const float *weights = (const float *)conv->weight.data + filter * conv->weight.stride[0];
    int64_t channels = conv->input.size[1];
    double sum = *magnitude = 0;
    for (int64_t tap = 0; tap < tsvm_ncdhw_area(&conv->weight); tap++, weights += channels) {
        const float *x = conv->input.data;
        for (int64_t d = 2, p = pixel, t = tap; d >= 0 && x; d--) {
            int64_t at = p % conv->out.size[2 + d] * conv->geometry.stride[d] +
                         t % conv->weight.size[2 + d] - conv->geometry.padding[d];
            x = at >= 0 && at < conv->input.size[2 + d] ? x + at * conv->input.stride[2 + d] : NULL;
            p /= conv->out.size[2 + d], t /= conv->weight.size[2 + d];
        }
        for (int64_t i = 0; x && i < channels; i++) {
            sum += (double)x[i] * weights[i];
            *magnitude += fabs((double)x[i] * weights[i]);
        }
    }
    return sum;
}

static void expect_within(dense_case *c, const tsvm_conv *conv, double tolerance) {
    expect_ok(tsvm_cpu_conv(&c->exec, conv));
    for (int64_t i = 0; i < conv->out.stride[0]; i++) {
        double magnitude, want = window_sum(conv, i / FILTERS, i % FILTERS, &magnitude);
        double got = ((const float *)conv->out.data)[i];
        bool is_right = isnan(want) ? isnan(got)
                        : isinf(want)
                            ? got == want
                            : magnitude > 3e38 || fabs(got - want) <= tolerance * magnitude;
        if (!is_right)
            cr_assert_fail("%s, seed %d: element %lld is %g, not %g, of terms that reach %g",
                           tsvm_isa_name(c->settings.isa), c->seed, (long long)i, got, want,
                           magnitude);
    }
}

/* Gives a few pixels one value, in one channel or in all. */
static void mark_pixels(dense_case *c, const tsvm_conv *conv, float value, bool all_channels) {
    int64_t channels = conv->input.size[1];
    for (int marks = 0; marks < 5; marks++) {
        float *pixel =
            (float *)conv->input.data + between(c, 0, tsvm_ncdhw_area(&conv->input) - 1) * channels;
        for (int64_t i = 0; i < (all_channels ? channels : 1); i++)
            pixel[i] = value;
    }
}

static void check_outliers(dense_case *c) {
    static const float values[] = {NAN, INFINITY, 100, 3e3f, -1e6f, 1e20f, -3.4e38f};
    tsvm_conv conv = noisy_conv(c);
    mark_pixels(c, &conv, values[c->seed / SHAPES], one_in(c, 2));
    expect_within(c, &conv, TOLERANCE);
}

Test(winograd, an_outlier_stays_in_its_windows) {
    for_each_case(7 * SHAPES, true, check_outliers);
}

/* The first 6 of every 10 rows, or runs of a line, are zero or faint: in all channels, or only in
 * the half that some filters keep to. */
static void check_faint_windows(dense_case *c) {
    static const float factors[] = {0, 1e-3f, 0, 1e-5f};
    tsvm_conv conv = noisy_conv(c);
    int64_t channels = conv.input.size[1], faint = c->seed / SHAPES < 2 ? channels : channels / 2;
    int64_t run = conv.input.size[3] > 1 ? conv.input.stride[3] : 2 * channels;
    for (int64_t i = 0; i < conv.input.stride[0]; i++)
        if (i % conv.input.stride[2] / run % 20 < 12 && i % channels < faint)
            ((float *)conv.input.data)[i] *= factors[c->seed / SHAPES];
    for (int64_t i = 0; i < FILTERS * conv.weight.stride[0]; i++)
        if (i / conv.weight.stride[0] % 7 == 0 && i % channels >= faint)
            ((float *)conv.weight.data)[i] = 0;
    expect_within(c, &conv, TOLERANCE);
}

Test(winograd, zero_and_faint_windows_keep_their_precision) {
    for_each_case(4 * SHAPES, true, check_faint_windows);
}

static void check_unusual_weights(dense_case *c) {
    enum { MASKED, UNNORMALISED, CANCELLING };
    tsvm_conv conv = noisy_conv(c);
    int64_t channels = conv.input.size[1], kind = c->seed / SHAPES;
    float *weights = conv.weight.data;
    for (int64_t i = 0; i < FILTERS * conv.weight.stride[0]; i++) {
        if (kind == MASKED && i % conv.weight.stride[0] >= conv.weight.stride[0] / 2)
            weights[i] = 0;
        if (kind == UNNORMALISED && i % channels == 1)
            weights[i] *= 1e-9f;
        if (kind == CANCELLING && i % channels % 2)
            weights[i] = -weights[i - 1];
        else if (kind == CANCELLING && i % channels == channels - 1)
            weights[i] = 0;
    }
    for (int64_t i = 1; kind == UNNORMALISED && i < conv.input.stride[0]; i += channels)
        ((float *)conv.input.data)[i] *= 1e9f;
    mark_pixels(c, &conv, 1e6f, kind == CANCELLING);
    expect_within(c, &conv, TOLERANCE);
}

Test(winograd, no_pattern_of_weights_hides_an_outlier) {
    for_each_case(3 * SHAPES, true, check_unusual_weights);
}

static void check_counts(dense_case *c) {
    tsvm_conv conv = noisy_conv(c);
    conv.input.data = filled(c, conv.input.stride[0], 1, 200);
    for (int64_t i = 0; i < FILTERS * conv.weight.stride[0]; i++)
        ((float *)conv.weight.data)[i] = (float)between(c, -9, 9) / (c->seed % 2 ? 16.0f : 1);
    expect_within(c, &conv, 0);
}

Test(winograd, whole_numbers_and_binary_fractions_sum_exactly) {
    for_each_case(SHAPES, true, check_counts);
}

/* Only a tile that was computed directly matches a run with Winograd off in most of its bits. */
static void check_fast_path(dense_case *c) {
    tsvm_conv conv = noisy_conv(c);
    int64_t count = conv.out.stride[0], same = 0;
    for (int64_t i = 0; i < conv.input.stride[0]; i++)
        ((float *)conv.input.data)[i] = fmaxf(((float *)conv.input.data)[i], 0);
    expect_within(c, &conv, TOLERANCE);
    const float *fast = copy_of(c, conv.out.data, count);
    c->settings.winograd = false;
    expect_ok(tsvm_cpu_conv(&c->exec, &conv));
    c->settings.winograd = true;
    for (int64_t i = 0; i < count; i++)
        same += fast[i] == ((const float *)conv.out.data)[i];
    cr_expect_lt(same, count / 4, "seed %d", c->seed);
}

Test(winograd, ordinary_activations_stay_on_the_fast_path) {
    for_each_case(SHAPES, true, check_fast_path);
}
