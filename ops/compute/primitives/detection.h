/* The primitives of object detectors. A box is x1, y1, x2 and y2. */
#pragma once

#include "ops/compute/primitives/dense.h"

/* Keeps each box in turn, unless its intersection over union with one that was kept is above the
 * threshold. */
typedef struct tsvm_nms {
    tsvm_dtype dtype;  /* float32 or float64 */
    int64_t count;     /* above 0 */
    const void *boxes; /* contiguous [count, 4], best first */
    double threshold;
    int64_t *kept;       /* room for `count`: the positions of those kept, in order */
    int64_t *kept_count; /* one number, in the device's memory */
} tsvm_nms;

typedef enum {
    TSVM_ROI_INTERPOLATED, /* the mean of points between pixels, as in roi_align */
    TSVM_ROI_LARGEST,      /* of whole pixels, as in roi_pool */
    TSVM_ROI_MEAN,         /* of whole pixels, as in ps_roi_pool */
} tsvm_roi_method;

/* Pools each region of interest into a grid of bins. No size is 0. */
typedef struct tsvm_roi_align {
    tsvm_dtype dtype; /* float32 or float64 */
    tsvm_ncdhw input; /* of depth 1, with any strides */
    int64_t count, height, width;
    /* Contiguous [count, 5]: a sample and a box. The handler has checked that the samples exist,
     * and that the scaled boxes are finite and of a sane size. */
    const void *regions;
    double scale;
    int64_t sampling; /* points along each side of a bin, or 0 to go by its size */
    bool aligned;
    tsvm_roi_method method;
    /* Each bin reads a channel of its own, so the result has height * width times fewer. */
    bool position_sensitive;
    void *out; /* contiguous [count, channels, height, width] */
    /* For TSVM_ROI_LARGEST: laid out as `out` is, and says which pixel that was. */
    int32_t *argmax;
} tsvm_roi_align;

/* The results for one region. */
TSVM_PORTABLE int64_t tsvm_roi_bins(const tsvm_roi_align *job) {
    return job->input.size[1] * (job->position_sensitive ? 1 : job->height * job->width);
}
