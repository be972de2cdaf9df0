/* Each float32 vector kernel of the nn primitives agrees with the portable element code, on every
 * instruction set, with one thread and with several. */
#include <stdio.h>

#include "ops/compute/portable/attention.h"
#include "ops/compute/portable/detection.h"
#include "ops/compute/portable/grid_sample.h"
#include "ops/compute/portable/norm.h"
#include "ops/compute/portable/resample.h"
#include "ops/compute/portable/rnn_cell.h"
#include "ops/compute/portable/softmax.h"
#include "ops/library/nn/filters.h"
#include "tests/ops/cpu/dense_cases.h"
#include "tests/ops/cpu/pool_element.h"
#include "tests/support/script.h"

static float *fractions(dense_case *c, int64_t count, float low, float high) {
    c->dtype = TSVM_FLOAT32;
    float *data = elements(c, count);
    for (int64_t i = 0; i < count; i++)
        data[i] = low + (high - low) * (float)between(c, 0, 9973) / 9973;
    return data;
}

static float *noise(dense_case *c, int64_t count) {
    return fractions(c, count, -2, 2);
}

static void expect_close(const dense_case *c, const float *got, const float *want, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (got[i] != want[i] && !(isnan(got[i]) && isnan(want[i])))
            expect_elements(c, got + i, want + i, 1, 1e-4);
}

/* Dense, and full of noise. */
static tsvm_ncdhw volume_of(dense_case *c, const int64_t *size, bool channels_last) {
    tsvm_ncdhw volume;
    memcpy(volume.size, size, sizeof volume.size);
    (channels_last ? tsvm_channels_last_strides : tsvm_contiguous_strides)(5, size, volume.stride);
    volume.data = noise(c, tsvm_ncdhw_count(&volume));
    return volume;
}

static tsvm_ncdhw random_volume(dense_case *c, int64_t depth, bool channels_last) {
    int64_t size[5] = {between(c, 1, 2), 0, depth};
    size[1] = one_in(c, 8) ? 150 : between(c, 1, 20);
    size[3] = between(c, 3, 7);
    size[4] = between(c, 3, size[1] > 20 ? 8 : 40);
    return volume_of(c, size, channels_last);
}

static void check_pool(dense_case *c) {
    bool channels_last = one_in(c, 2), whole = one_in(c, 8);
    tsvm_pool job = {TSVM_FLOAT32, one_in(c, 2), whole || one_in(c, 4), one_in(c, 2)};
    job.divisor = !job.adaptive && one_in(c, 4) ? 3 : 0;
    job.input = random_volume(c, one_in(c, 4) ? 3 : 1, channels_last);
    ((float *)job.input.data)[between(c, 0, 8)] = NAN;
    int64_t size[5] = {job.input.size[0], job.input.size[1]}, position[5] = {0};
    for (int axis = 0; axis < 3; axis++) {
        int64_t extent = job.input.size[2 + axis];
        job.kernel[axis] = between(c, 1, tsvm_min(extent, 3));
        job.stride[axis] = between(c, 1, 4);
        job.padding[axis] = between(c, 0, job.kernel[axis] / 2);
        job.dilation[axis] = !job.average && extent > 4 ? between(c, 1, 2) : 1;
        int64_t room = extent + 2 * job.padding[axis] - job.dilation[axis] * (job.kernel[axis] - 1);
        size[2 + axis] = whole ? 1 : tsvm_ceil_div(room, job.stride[axis]);
    }
    job.out = volume_of(c, size, channels_last);
    tsvm_pool plain = job;
    int64_t count = tsvm_ncdhw_count(&job.out);
    plain.out.data = noise(c, count);
    if (!job.average && one_in(c, 2)) {
        job.indices = elements(c, 2 * count);
        plain.indices = elements(c, 2 * count);
    }
    for (int64_t i = 0; i < count; i++, tsvm_ncdhw_advance(&job.out, position))
        pool_element(&plain, position);
    expect_ok(tsvm_cpu_pool(&c->exec, &job));
    if (job.indices)
        cr_assert_arr_eq(job.indices, plain.indices, count * sizeof *job.indices);
    expect_close(c, job.out.data, plain.out.data, count);
}

Test(nn_kernels, pool) {
    for_each_case(120, false, check_pool);
}

static void check_norm(dense_case *c) {
    tsvm_norm job = {TSVM_FLOAT32, between(c, TSVM_NORM_GIVEN, TSVM_NORM_RMS), one_in(c, 2)};
    job.batch = between(c, 1, 6);
    job.inner = one_in(c, 2) ? 1 : between(c, 2, 300);
    job.groups = between(c, 1, 3);
    job.channels = job.groups * between(c, 1, job.inner > 1 ? 12 : 3500);
    job.groups = job.kind == TSVM_NORM_GIVEN ? job.channels : job.groups;
    job.eps = 0.1;
    int64_t count = job.batch * job.channels * job.inner, rows = job.batch * job.groups;
    job.input = fractions(c, count, 10, 14);
    job.weight = one_in(c, 3) ? NULL : noise(c, job.channels);
    job.bias = one_in(c, 3) ? NULL : noise(c, job.channels);
    job.given_mean = noise(c, job.channels);
    job.given_variance = fractions(c, job.channels, 0, 2);
    tsvm_norm plain = job;
    plain.out = noise(c, count);
    job.out = copy_of(c, job.input, count);
    job.input = one_in(c, 2) ? job.out : job.input;
    if (job.kind != TSVM_NORM_GIVEN) {
        job.scales = noise(c, rows);
        plain.scales = noise(c, rows);
    }
    for (int64_t row = 0; row < rows; row++)
        tsvm_norm_row_f32(&plain, row);
    expect_ok(tsvm_cpu_norm(&c->exec, &job));
    expect_close(c, job.out, plain.out, count);
    expect_close(c, job.scales, plain.scales, job.scales ? rows : 0);
}

Test(nn_kernels, norm) {
    for_each_case(80, false, check_norm);
}

static float *with_holes(dense_case *c, float *data, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        data[i] = one_in(c, 3) ? -INFINITY : data[i];
    return data;
}

static void check_softmax(dense_case *c) {
    tsvm_softmax job = {TSVM_FLOAT32, between(c, TSVM_SOFTMAX_PLAIN, TSVM_SOFTMAX_SAFE)};
    job.inner = one_in(c, 2) ? 1 : between(c, 2, 80);
    job.outer = between(c, 1, job.inner > 1 ? 2 : 40);
    job.length = between(c, 1, one_in(c, 2) ? 3 : 300 / (job.inner > 1 ? 4 : 1));
    int64_t count = job.outer * job.length * job.inner;
    job.input = with_holes(c, fractions(c, count, -20, 20), count);
    tsvm_softmax plain = job;
    job.out = noise(c, count);
    plain.out = noise(c, count);
    for (int64_t row = 0; row < job.outer * job.inner; row++)
        tsvm_softmax_row_f32(&plain, row);
    expect_ok(tsvm_cpu_softmax(&c->exec, &job));
    expect_close(c, job.out, plain.out, count);
}

Test(nn_kernels, softmax) {
    for_each_case(60, false, check_softmax);
}

/* The heads lie side by side in each row, as a projection leaves them. */
static tsvm_matrix heads_of(dense_case *c, int64_t heads, int64_t rows, int64_t depth) {
    return (tsvm_matrix){noise(c, heads * rows * depth), heads * depth, 1, {0, depth}};
}

static void check_attention(dense_case *c) {
    tsvm_attention job = {TSVM_FLOAT32, 1, 2, {between(c, 1, 2), between(c, 1, 2)}, .scale = 0.25};
    job.queries = between(c, 1, one_in(c, 3) ? 7 : 60);
    job.keys = one_in(c, 6) ? 300 : between(c, 1, one_in(c, 3) ? 3 : 40);
    job.depth = between(c, 1, 20);
    job.value_depth = one_in(c, 2) ? 16 : between(c, 1, 70);
    /* A small cache leaves the longer heads to the blocked algorithm. */
    c->settings.processor.level2_bytes = one_in(c, 2) ? 1 << 18 : 0;
    job.causal = one_in(c, 3);
    job.empty_rows_are_nan = one_in(c, 2);
    job.query = heads_of(c, 2, job.queries, job.depth);
    job.key = heads_of(c, 2 / job.sharing[0], job.keys, job.depth);
    job.value = heads_of(c, 2 / job.sharing[1], job.keys, job.value_depth);
    if (one_in(c, 2)) {
        job.mask = heads_of(c, 2, job.queries, job.keys);
        with_holes(c, job.mask.data, 2 * job.queries * job.keys);
        job.mask.row_stride *= one_in(c, 3) ? 0 : 1;
    }
    tsvm_attention plain = job;
    job.out = heads_of(c, 2, job.queries, job.value_depth);
    plain.out = heads_of(c, 2, job.queries, job.value_depth);
    for (int64_t row = 0; row < 2 * job.queries; row++)
        tsvm_attention_row_f32(&plain, row % 2, row / 2);
    expect_ok(tsvm_cpu_attention(&c->exec, &job));
    expect_close(c, job.out.data, plain.out.data, 2 * job.queries * job.value_depth);
}

Test(nn_kernels, attention) {
    for_each_case(120, false, check_attention);
}

static void check_rnn_cell(dense_case *c) {
    tsvm_rnn_cell job = {TSVM_FLOAT32, between(c, TSVM_CELL_TANH, TSVM_CELL_LSTM)};
    job.batch = between(c, 1, 40);
    job.copy_stride = job.width = between(c, 1, 70);
    int64_t count = job.batch * job.width;
    job.from_input = noise(c, 4 * count);
    job.from_hidden = noise(c, 4 * count);
    job.carried = job.cell = noise(c, count);
    tsvm_rnn_cell plain = job;
    plain.carried = plain.cell = copy_of(c, job.cell, count);
    plain.hidden = noise(c, count);
    job.hidden = noise(c, count);
    job.copy = noise(c, count);
    for (int64_t i = 0; i < count; i++)
        tsvm_rnn_cell_element_f32(&plain, i / job.width, i % job.width);
    expect_ok(tsvm_cpu_rnn_cell(&c->exec, &job));
    expect_close(c, job.hidden, plain.hidden, count);
    expect_close(c, job.copy, plain.hidden, count);
    expect_close(c, job.cell, plain.cell, count);
}

Test(nn_kernels, rnn_cell) {
    for_each_case(30, false, check_rnn_cell);
}

static void check_resample(dense_case *c) {
    tsvm_resample job = {TSVM_FLOAT32, one_in(c, 2)};
    job.input = random_volume(c, one_in(c, 4) ? 2 : 1, job.channels_last);
    int64_t size[5] = {job.input.size[0], job.input.size[1]}, position[5] = {0};
    for (int axis = 0; axis < 3; axis++) {
        int64_t from = job.input.size[2 + axis], to = size[2 + axis] = between(c, 1, from + 2);
        tsvm_filter filter = {between(c, TSVM_FILTER_NEAREST, TSVM_FILTER_SMOOTH_LANCZOS), from, to,
                              .dtype = TSVM_FLOAT32};
        int64_t most = tsvm_filter_width(&filter);
        tsvm_span *spans = elements(c, to * (int64_t)(sizeof *spans / sizeof(float)));
        float *weights = elements(c, to * most);
        tsvm_filter_fill(&filter, spans, weights);
        job.axes[axis] = (tsvm_taps){most, spans, weights};
    }
    job.out = volume_of(c, size, job.channels_last);
    tsvm_resample plain = job;
    int64_t count = tsvm_ncdhw_count(&job.out);
    plain.out.data = noise(c, count);
    for (int64_t i = 0; i < count; i++, tsvm_ncdhw_advance(&job.out, position))
        tsvm_resample_element_f32(&plain, position);
    expect_ok(tsvm_cpu_resample(&c->exec, &job));
    expect_close(c, job.out.data, plain.out.data, count);
}

Test(nn_kernels, resample) {
    for_each_case(60, false, check_resample);
}

static void check_grid_sample(dense_case *c) {
    int rank = one_in(c, 3) ? 3 : 2;
    tsvm_grid_sample job = {TSVM_FLOAT32, rank, between(c, 0, 4 - rank), between(c, 0, 2),
                            one_in(c, 2)};
    job.input = random_volume(c, rank == 3 ? between(c, 1, 4) : 1, one_in(c, 2));
    job.points = between(c, 1, 200);
    int64_t points = job.input.size[0] * job.points, count = points * job.input.size[1];
    float *grid = fractions(c, rank * points, -1.5f, 1.5f);
    grid[0] =
        (float[]){NAN, INFINITY, job.padding == TSVM_GRID_REFLECTION ? -7 : -1e30f}[c->seed % 3];
    job.grid = grid;
    tsvm_grid_sample plain = job;
    job.out = noise(c, count);
    plain.out = noise(c, count);
    for (int64_t point = 0; point < points; point++)
        tsvm_grid_sample_point_f32(&plain, point);
    expect_ok(tsvm_cpu_grid_sample(&c->exec, &job));
    expect_close(c, job.out, plain.out, count);
}

Test(nn_kernels, grid_sample) {
    for_each_case(150, false, check_grid_sample);
}

/* Rows of `width` numbers, of which the last four are a box and any before are 0. */
static float *random_boxes(dense_case *c, int64_t count, int64_t width) {
    float *rows = fractions(c, count * width, -2, 8);
    for (float *row = rows; row < rows + count * width; row += width) {
        row[width - 2] = row[width - 4] + fabsf(row[width - 2]);
        row[width - 1] = row[width - 3] + fabsf(row[width - 1]);
        memset(row, 0, (width - 4) * sizeof *row);
    }
    return rows;
}

static void check_roi_align(dense_case *c) {
    tsvm_roi_align job = {TSVM_FLOAT32, random_volume(c, 1, true), 5, 2, 3, .scale = 0.75};
    job.regions = random_boxes(c, job.count, 5);
    job.sampling = between(c, 0, 2);
    job.aligned = one_in(c, 2);
    int64_t count = job.count * job.input.size[1] * job.height * job.width;
    tsvm_roi_align plain = job;
    job.out = noise(c, count);
    plain.out = noise(c, count);
    for (int64_t at = 0; at < count; at++)
        tsvm_roi_element_f32(&plain, at);
    expect_ok(tsvm_cpu_roi_align(&c->exec, &job));
    expect_close(c, job.out, plain.out, count);
}

Test(nn_kernels, roi_align) {
    for_each_case(20, false, check_roi_align);
}

static void check_nms(dense_case *c) {
    int64_t kept[100], kept_count = -1, next = 0;
    tsvm_nms job = {TSVM_FLOAT32, between(c, 1, 100), NULL, 0.3, kept, &kept_count};
    job.boxes = random_boxes(c, job.count, 4);
    expect_ok(tsvm_cpu_nms(&c->exec, &job));
    for (int64_t box = 0; box < job.count; box++) {
        bool is_covered = false;
        for (int64_t i = 0; i < next; i++)
            is_covered |= tsvm_nms_overlaps_f32(&job, kept[i], box);
        if (!is_covered && (next == kept_count || kept[next++] != box))
            cr_assert_fail("seed %d: box %lld was dropped", c->seed, (long long)box);
    }
    cr_assert_eq(next, kept_count);
}

Test(nn_kernels, nms) {
    for_each_case(20, false, check_nms);
}

/* Silence in a spectrogram is such a row, and a small eps would blow up any error in its mean. */
Test(nn_kernels, norm_of_equal_elements_is_zero) {
    static const char *const norms[] = {
        "layer_norm(x, [37], None, None, 1e-12)", "group_norm(x, 2, None, None, 1e-12)",
        "group_norm(torch.contiguous(x, memory_format=2), 2, None, None, 1e-12)"};
    for (size_t i = 0; i < TSVM_COUNT_OF(norms); i++) {
        char body[256];
        snprintf(body, sizeof body,
                 "x = torch.full([1, 4, 9, 37], 1000.1)\nreturn int(torch.count_nonzero(torch.%s))",
                 norms[i]);
        expect_result(body, "0");
    }
}
