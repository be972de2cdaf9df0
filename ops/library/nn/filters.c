/* The weights of PyTorch's resizing filters along one axis. */
#include "ops/library/nn/filters.h"

#include "ops/compute/portable/cubic.h"

static double rounded(const tsvm_filter *filter, double x) {
    return filter->dtype == TSVM_FLOAT32 ? (float)x : x;
}

/* Input pixels for each output pixel. */
static double step_of(const tsvm_filter *filter) {
    double from = (double)filter->from, to = (double)filter->to;
    if (filter->align_corners)
        return to > 1 ? rounded(filter, (from - 1) / (to - 1)) : 0;
    return rounded(filter, filter->factor > 0 ? fmin(1 / filter->factor, 0x1p32) : from / to);
}

/* Pixels on each side of the centre, before any widening. */
static int radius_of(tsvm_filter_kind kind) {
    if (kind == TSVM_FILTER_SMOOTH_LANCZOS)
        return 3;
    return kind == TSVM_FILTER_CUBIC || kind == TSVM_FILTER_SMOOTH_CUBIC ? 2 : 1;
}

int64_t tsvm_filter_width(const tsvm_filter *filter) {
    if (filter->kind < TSVM_FILTER_LINEAR)
        return 1;
    if (filter->kind < TSVM_FILTER_SMOOTH_LINEAR)
        return 2 * radius_of(filter->kind);
    double reach = rounded(filter, radius_of(filter->kind) * fmax(step_of(filter), 1));
    return tsvm_min(2 * (int64_t)ceil(reach) + 1, filter->from + 1);
}

static double sinc(double x) {
    return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x);
}

static double response(tsvm_filter_kind kind, double offset) {
    double distance = fabs(offset);
    switch (kind) {
    case TSVM_FILTER_CUBIC:
        return tsvm_cubic(distance, -0.75);
    case TSVM_FILTER_SMOOTH_CUBIC:
        return tsvm_cubic(distance, -0.5);
    case TSVM_FILTER_SMOOTH_LANCZOS:
        return distance < 3 ? sinc(distance) * sinc(distance / 3) : 0;
    default:
        return distance < 1 ? 1 - distance : 0;
    }
}

static int64_t inside(const tsvm_filter *filter, double position) {
    return position <= 0                      ? 0
           : position >= (double)filter->from ? filter->from - 1
                                              : (int64_t)position;
}

/* The weights of one output position, which start as zeros. */
typedef struct {
    const tsvm_filter *filter;
    double step;
    char *weights;
} row;

static void add_weight(const row *to, int64_t at, double weight) {
    if (to->filter->dtype == TSVM_FLOAT32)
        ((float *)to->weights)[at] += (float)weight;
    else
        ((double *)to->weights)[at] += weight;
}

static tsvm_span nearest(const row *to, double at) {
    const tsvm_filter *filter = to->filter;
    add_weight(to, 0, 1);
    if (filter->kind == TSVM_FILTER_NONE)
        return (tsvm_span){(int64_t)at, 1};
    double centre = filter->kind == TSVM_FILTER_NEAREST_EXACT ? at + 0.5 : at;
    return (tsvm_span){inside(filter, (float)(centre * to->step)), 1};
}

/* What falls beyond an edge goes to the pixel at the edge. */
static tsvm_span interpolate(const row *to, double at) {
    const tsvm_filter *filter = to->filter;
    int radius = radius_of(filter->kind);
    double source =
        rounded(filter, filter->align_corners ? to->step * at : to->step * (at + 0.5) - 0.5);
    if (filter->kind == TSVM_FILTER_LINEAR && source < 0)
        source = 0;
    double base = fmin(floor(source), (double)filter->from - 1), part = fmin(source - base, 1);
    int64_t first = inside(filter, base + 1 - radius);
    for (int tap = 1 - radius; tap <= radius; tap++)
        add_weight(to, inside(filter, base + tap) - first, response(filter->kind, tap - part));
    return (tsvm_span){first, inside(filter, base + radius) - first + 1};
}

/* What falls beyond an edge is left out, and the rest adds up to 1. */
static tsvm_span smooth(const row *to, double at, int64_t width) {
    const tsvm_filter *filter = to->filter;
    double stretch = fmax(to->step, 1), reach = rounded(filter, radius_of(filter->kind) * stretch);
    double centre = rounded(filter, to->step * (at + 0.5)), total = 0;
    int64_t first = inside(filter, centre - reach + 0.5);
    int64_t count = tsvm_min(inside(filter, centre + reach - 0.5) - first + 1, width);
    double start = (double)first - centre + 0.5;
    for (int64_t tap = 0; tap < count; tap++)
        total += response(filter->kind, (start + (double)tap) / stretch);
    for (int64_t tap = 0; tap < count && total != 0; tap++)
        add_weight(to, tap, response(filter->kind, (start + (double)tap) / stretch) / total);
    return (tsvm_span){first, count};
}

void tsvm_filter_fill(const tsvm_filter *filter, tsvm_span *spans, void *weights) {
    int64_t width = tsvm_filter_width(filter);
    size_t row_bytes = width * (filter->dtype == TSVM_FLOAT32 ? sizeof(float) : sizeof(double));
    row to = {filter, step_of(filter), weights};
    memset(weights, 0, filter->to * row_bytes);
    for (int64_t at = 0; at < filter->to; at++, to.weights += row_bytes) {
        if (filter->kind < TSVM_FILTER_LINEAR)
            spans[at] = nearest(&to, (double)at);
        else if (filter->kind < TSVM_FILTER_SMOOTH_LINEAR)
            spans[at] = interpolate(&to, (double)at);
        else
            spans[at] = smooth(&to, (double)at, width);
    }
}

void tsvm_filter_quantise(double *weights, int64_t count) {
    double largest = 0, unit = 1;
    for (int64_t i = 0; i < count; i++)
        largest = fmax(largest, weights[i]);
    while (unit < 0x1p22 && round(largest * unit * 2) <= INT16_MAX)
        unit *= 2;
    for (int64_t i = 0; i < count; i++)
        weights[i] = round(weights[i] * unit) / unit;
}
