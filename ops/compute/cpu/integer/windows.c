/* Copies a convolution's windows into the rows of a matrix. */
#include "ops/compute/cpu/integer/conv.h"

static inline void copy_ends(uint8_t *to, const uint8_t *from, int64_t count, size_t piece) {
    memcpy(to, from, piece);
    memcpy(to + count - piece, from + count - piece, piece);
}

/* A first layer's runs are so short that a call of memcpy would cost more than their products. */
static inline void copy_run(uint8_t *to, const uint8_t *from, int64_t count) {
    if (count > 32 || count < 4)
        memcpy(to, from, count);
    else if (count >= 16)
        copy_ends(to, from, count, 16);
    else if (count >= 8)
        copy_ends(to, from, count, 8);
    else
        copy_ends(to, from, count, 4);
}

typedef struct {
    int64_t channels, zero;
    int64_t taps[3], dilation[3], extent[3], stride[3];
    bool taps_adjoin; /* along the width */
} window_shape;

/* `start` is where the window's first tap lies, which may be in the padding. */
static void gather_any(const window_shape *w, const uint8_t *image, const int64_t *start,
                       uint8_t *to) {
    int64_t channels = w->channels, length = w->taps[2] * channels, step = w->dilation[2];
    int64_t first = start[2] < 0 ? tsvm_ceil_div(-start[2], step) : 0;
    int64_t end = tsvm_min(tsvm_ceil_div(tsvm_max(w->extent[2] - start[2], 0), step), w->taps[2]);
    int64_t together = w->taps_adjoin ? end - first : 1;
    memset(to, (int)w->zero, w->taps[0] * w->taps[1] * length);
    for (int64_t i = 0; i < w->taps[0]; i++)
        for (int64_t j = 0; j < w->taps[1]; j++, to += length) {
            int64_t z = start[0] + i * w->dilation[0], y = start[1] + j * w->dilation[1];
            if (z < 0 || z >= w->extent[0] || y < 0 || y >= w->extent[1])
                continue;
            const uint8_t *line = image + z * w->stride[0] + y * w->stride[1];
            for (int64_t k = first; k < end; k += together)
                copy_run(to + k * channels, line + (start[2] + k * step) * w->stride[2],
                         together * channels);
        }
}

static bool lies_inside(const window_shape *w, int axis, int64_t start) {
    return start >= 0 && start + (w->taps[axis] - 1) * w->dilation[axis] < w->extent[axis];
}

/* Windows that lie inside the image, `step` apart. */
static void gather_inside(const window_shape *w, const uint8_t *first, int64_t step, int64_t count,
                          uint8_t *to, int64_t to_stride) {
    int64_t runs = w->taps_adjoin ? 1 : w->taps[2], length = w->channels * w->taps[2] / runs;
    for (int64_t i = 0; i < w->taps[0]; i++)
        for (int64_t j = 0; j < w->taps[1]; j++)
            for (int64_t k = 0; k < runs; k++, to += length) {
                const uint8_t *from = first + i * w->dilation[0] * w->stride[0] +
                                      j * w->dilation[1] * w->stride[1] +
                                      k * w->dilation[2] * w->stride[2];
                for (int64_t n = 0; n < count; n++)
                    copy_run(to + n * to_stride, from + n * step, length);
            }
}

static window_shape shape_of(const tsvm_quantised_conv *job) {
    const tsvm_conv *conv = &job->conv;
    window_shape w = {conv->input.size[TSVM_CHANNEL] / conv->geometry.groups,
                      job->levels.input.zero & 0xFF};
    for (int d = 0; d < 3; d++) {
        w.taps[d] = conv->weight.size[2 + d];
        w.dilation[d] = conv->geometry.dilation[d];
        w.extent[d] = conv->input.size[2 + d];
        w.stride[d] = conv->input.stride[2 + d];
    }
    w.taps_adjoin = w.dilation[2] * w.stride[2] == w.channels;
    return w;
}

void tsvm_gather_windows(const tsvm_quantised_conv *job, const tsvm_integer_panels *panels,
                         int64_t group, int64_t pixel, int64_t count, uint8_t *to) {
    const tsvm_conv *conv = &job->conv;
    const int64_t *size = conv->out.size + 2, *stride = conv->geometry.stride;
    const int64_t *padding = conv->geometry.padding;
    window_shape w = shape_of(job);
    int64_t depth = panels->padded_depth;
    for (int64_t n = 1; n <= count && depth > panels->depth; n++)
        memset(to + n * depth - TSVM_DEPTH_UNIT, 0, TSVM_DEPTH_UNIT);
    for (int64_t end = pixel + count, done; pixel < end; pixel += done, to += done * depth) {
        int64_t x = pixel % size[2], line = pixel / size[2], plane = line / size[1];
        const uint8_t *image = (const uint8_t *)conv->input.data + group * w.channels +
                               plane / size[0] * conv->input.stride[TSVM_BATCH];
        int64_t start[] = {plane % size[0] * stride[0] - padding[0],
                           line % size[1] * stride[1] - padding[1], x * stride[2] - padding[2]};
        done = 1;
        if (!lies_inside(&w, 0, start[0]) || !lies_inside(&w, 1, start[1]) ||
            !lies_inside(&w, 2, start[2])) {
            gather_any(&w, image, start, to);
            continue;
        }
        int64_t room = w.extent[2] - 1 - start[2] - (w.taps[2] - 1) * w.dilation[2];
        done = tsvm_min(tsvm_min(end - pixel, size[2] - x), room / stride[2] + 1);
        gather_inside(
            &w, image + start[0] * w.stride[0] + start[1] * w.stride[1] + start[2] * w.stride[2],
            stride[2] * w.stride[2], done, to, depth);
    }
}
