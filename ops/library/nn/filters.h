/* The weights of PyTorch's resizing filters along one axis. */
#pragma once

#include "ops/compute/primitives/resample.h"

typedef enum {
    TSVM_FILTER_NONE, /* the axis stays as it is */
    TSVM_FILTER_NEAREST,
    TSVM_FILTER_NEAREST_EXACT,
    TSVM_FILTER_LINEAR,
    TSVM_FILTER_CUBIC,
    /* These widen as they shrink an image. */
    TSVM_FILTER_SMOOTH_LINEAR,
    TSVM_FILTER_SMOOTH_CUBIC,
    TSVM_FILTER_SMOOTH_LANCZOS,
} tsvm_filter_kind;

typedef struct {
    tsvm_filter_kind kind;
    int64_t from, to; /* sizes, from 1 to INT32_MAX */
    double factor;    /* that the caller asked for, or 0 to go by the sizes */
    bool align_corners;
    /* float32 or float64. Positions are rounded to it, which decides the nearest pixel. */
    tsvm_dtype dtype;
} tsvm_filter;

/* A bound on the length of the filter's spans. */
int64_t tsvm_filter_width(const tsvm_filter *filter);
/* Fills a span, and that many weights, for each output position. */
void tsvm_filter_fill(const tsvm_filter *filter, tsvm_span *spans, void *weights);
/* Rounds `count` weights to the 16-bit fractions that PyTorch uses on uint8 images. */
void tsvm_filter_quantise(double *weights, int64_t count);
