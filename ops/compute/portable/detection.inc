/* The overlap of two boxes, and one bin of a region. */

TSVM_PORTABLE bool REAL(tsvm_nms_overlaps)(const tsvm_nms *job, int64_t first, int64_t second) {
    const real *a = (const real *)job->boxes + 4 * first,
               *b = (const real *)job->boxes + 4 * second;
    real shared = 1;
    for (int axis = 0; axis < 2; axis++) {
        real low = a[axis] < b[axis] ? b[axis] : a[axis];
        real high = b[2 + axis] < a[2 + axis] ? b[2 + axis] : a[2 + axis];
        shared *= high > low ? high - low : 0;
    }
    real both = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]);
    return shared / (both - shared) > job->threshold;
}

/* A region along x, which is axis 0, or along y. */
typedef struct {
    real start, bin;
    int64_t points, size, stride; /* in each bin; of the input */
} REAL(tsvm_roi_axis);

TSVM_PORTABLE REAL(tsvm_roi_axis)
    REAL(tsvm_roi_along)(const tsvm_roi_align *job, int64_t region, int axis) {
    const real *box = (const real *)job->regions + 5 * region + 1;
    real offset = job->aligned ? (real)0.5 : 0, start = box[axis] * (real)job->scale - offset;
    real length = box[2 + axis] * (real)job->scale - offset - start;
    real bin = (job->aligned || length > 1 ? length : 1) / (axis ? job->height : job->width);
    REAL(tsvm_roi_axis)
    along = {start, bin, job->sampling ? job->sampling : tsvm_max((int64_t)MATH(ceil)(bin), 0),
             job->input.size[4 - axis], job->input.stride[4 - axis]};
    return along;
}

/* The points of a bin that may lie on the image: [*first, result). A region may be far larger. */
TSVM_PORTABLE int64_t REAL(tsvm_roi_span)(const REAL(tsvm_roi_axis) * along, int64_t bin,
                                          int64_t *first) {
    *first = 0;
    if (along->bin <= (real)along->size || along->points < 16)
        return along->points;
    real start = along->start + bin * along->bin, density = along->points / along->bin;
    /* In pixels. It covers the rounding of large coordinates. */
    real margin = 2 + (MATH(fabs)(along->start) + (bin + 1) * along->bin) * (real)1e-6;
    *first = tsvm_max((int64_t)((-margin - start) * density) - 1, 0);
    return tsvm_min((int64_t)((along->size + margin - start) * density) + 1, along->points);
}

/* Gives the offsets of the pixels on both sides of a point, and the weight of the second. False
 * where the point is outside the image. */
TSVM_PORTABLE bool REAL(tsvm_roi_point)(const REAL(tsvm_roi_axis) * along, int64_t bin,
                                        int64_t point, int64_t *offsets, real *weight) {
    real at = along->start + bin * along->bin + (point + (real)0.5) * along->bin / along->points;
    if (at < -1 || at > (real)along->size)
        return false;
    int64_t before = at > 0 ? tsvm_min((int64_t)at, along->size - 1) : 0;
    int64_t after = tsvm_min(before + 1, along->size - 1);
    *weight = at > 0 && after > before ? at - before : 0;
    offsets[0] = before * along->stride;
    offsets[1] = after * along->stride;
    return true;
}

TSVM_PORTABLE const real *REAL(tsvm_roi_image)(const tsvm_roi_align *job, int64_t region) {
    int64_t sample = (int64_t)((const real *)job->regions)[5 * region];
    return (const real *)job->input.data + sample * job->input.stride[0];
}

TSVM_PORTABLE real REAL(tsvm_roi_average)(const tsvm_roi_align *job, const real *plane,
                                          int64_t region, int64_t row, int64_t column) {
    REAL(tsvm_roi_axis) across = REAL(tsvm_roi_along)(job, region, 0);
    REAL(tsvm_roi_axis) down = REAL(tsvm_roi_along)(job, region, 1);
    real sum = 0, lower, right;
    int64_t y[2], x[2], top, left;
    int64_t bottom = REAL(tsvm_roi_span)(&down, row, &top);
    int64_t end = REAL(tsvm_roi_span)(&across, column, &left);
    for (int64_t i = top; i < bottom; i++) {
        if (!REAL(tsvm_roi_point)(&down, row, i, y, &lower))
            continue;
        for (int64_t j = left; j < end; j++)
            if (REAL(tsvm_roi_point)(&across, column, j, x, &right))
                sum +=
                    (1 - lower) * ((1 - right) * plane[y[0] + x[0]] + right * plane[y[0] + x[1]]) +
                    lower * ((1 - right) * plane[y[1] + x[0]] + right * plane[y[1] + x[1]]);
    }
    return sum / tsvm_max(down.points * across.points, !job->position_sensitive);
}

/* The whole pixels of a bin, along x and then y. A mean leaves out the far edge of its region, and
 * of the image. */
TSVM_PORTABLE void REAL(tsvm_roi_pixels)(const tsvm_roi_align *job, int64_t region, int64_t row,
                                         int64_t column, int64_t *first, int64_t *end) {
    const real *box = (const real *)job->regions + 5 * region + 1;
    int left_out = job->method == TSVM_ROI_MEAN;
    for (int axis = 0; axis < 2; axis++) {
        int64_t start = (int64_t)MATH(round)(box[axis] * (real)job->scale),
                at = axis ? row : column;
        int64_t length =
            (int64_t)MATH(round)(box[2 + axis] * (real)job->scale) - start + 1 - left_out;
        real bin = (real)tsvm_max(length, 1) / (axis ? job->height : job->width);
        first[axis] = tsvm_max(start + (int64_t)MATH(floor)(at * bin), 0);
        end[axis] = tsvm_min(start + (int64_t)MATH(ceil)((at + 1) * bin),
                             job->input.size[4 - axis] - left_out);
    }
}

/* An empty bin gives 0. */
TSVM_PORTABLE real REAL(tsvm_roi_mean)(const tsvm_roi_align *job, const real *plane, int64_t region,
                                       int64_t row, int64_t column) {
    int64_t first[2], end[2];
    REAL(tsvm_roi_pixels)(job, region, row, column, first, end);
    real sum = 0;
    for (int64_t y = first[1]; y < end[1]; y++)
        for (int64_t x = first[0]; x < end[0]; x++)
            sum += plane[y * job->input.stride[3] + x * job->input.stride[4]];
    return first[0] < end[0] && first[1] < end[1]
               ? sum / ((end[0] - first[0]) * (end[1] - first[1]))
               : 0;
}

/* An empty bin gives 0, and -1 for its place. */
TSVM_PORTABLE real REAL(tsvm_roi_largest)(const tsvm_roi_align *job, const real *plane,
                                          int64_t region, int64_t row, int64_t column,
                                          int32_t *where) {
    int64_t first[2], end[2];
    REAL(tsvm_roi_pixels)(job, region, row, column, first, end);
    real largest = first[0] < end[0] && first[1] < end[1] ? -FLT_MAX : 0;
    *where = -1;
    for (int64_t y = first[1]; y < end[1]; y++) {
        for (int64_t x = first[0]; x < end[0]; x++) {
            real pixel = plane[y * job->input.stride[3] + x * job->input.stride[4]];
            if (pixel > largest) {
                largest = pixel;
                *where = (int32_t)(y * job->input.size[4] + x);
            }
        }
    }
    return largest;
}

/* `at` is the element's place in the output. */
TSVM_PORTABLE void REAL(tsvm_roi_element)(const tsvm_roi_align *job, int64_t at) {
    int64_t column = at % job->width, row = at / job->width % job->height;
    int64_t plane_index = job->position_sensitive ? at : at / (job->width * job->height),
            region = plane_index / job->input.size[1];
    const real *plane =
        REAL(tsvm_roi_image)(job, region) + plane_index % job->input.size[1] * job->input.stride[1];
    ((real *)job->out)[at] =
        job->method == TSVM_ROI_LARGEST
            ? REAL(tsvm_roi_largest)(job, plane, region, row, column, job->argmax + at)
        : job->method == TSVM_ROI_MEAN ? REAL(tsvm_roi_mean)(job, plane, region, row, column)
                                       : REAL(tsvm_roi_average)(job, plane, region, row, column);
}
