/* torchvision's nms, and its pooling of regions. */
#include "ops/compute/primitives/detection.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/copy.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/product/convolution.h"
#include "ops/tensor/views.h"

/* Without a sampling ratio, a region is sampled about once for each pixel, inside the image or
 * not. PyTorch takes 32 bytes for each point. */
enum { MAX_COORDINATE = INT32_MAX, MAX_POINTS = 1 << 30 };

static tsvm_status *expect_rows_of(const tsvm_tensor *matrix, const char *what, int64_t columns) {
    TSVM_TRY(tsvm_expect_rank(matrix, what, 2, 2));
    TSVM_TRY(tsvm_expect_sizes(matrix, what, 2, (int64_t[]){matrix->size[0], columns}));
    return tsvm_expect_floating(matrix, what);
}

static tsvm_status *op_nms(tsvm_op_call *call) {
    tsvm_tensor *boxes = tsvm_arg_tensor(call, 0), *scores = tsvm_arg_tensor(call, 1);
    tsvm_tensor *order, *kept, *kept_count;
    TSVM_TRY(expect_rows_of(boxes, "boxes", 4));
    TSVM_TRY(tsvm_expect_sizes(scores, "scores", 1, boxes->size));
    TSVM_TRY(tsvm_expect_dtype(scores, "scores", boxes->dtype));
    TSVM_TRY(tsvm_empty(call, TSVM_INT64, 1, boxes->size, &kept));
    if (boxes->size[0] == 0)
        return tsvm_return_tensor(call, kept);
    TSVM_TRY(tsvm_sort_along(call, scores, 0, true, &scores, &order));
    TSVM_TRY(tsvm_index_select(call, boxes, 0, order, &boxes));
    TSVM_TRY(tsvm_contiguous_as(call, boxes, tsvm_compute_dtype(boxes->dtype), &boxes));
    TSVM_TRY(tsvm_empty(call, TSVM_INT64, 1, (int64_t[]){1}, &kept_count));
    TSVM_TRY(tsvm_run_nms(call, &(tsvm_nms){boxes->dtype, boxes->size[0], tsvm_data(boxes),
                                            tsvm_arg_float(call, 2), tsvm_data(kept),
                                            tsvm_data(kept_count)}));
    tsvm_value count;
    TSVM_TRY(tsvm_item(call, kept_count, &count));
    TSVM_TRY(tsvm_narrow(call, kept, 0, 0, count.i, &kept));
    TSVM_TRY(tsvm_index_select(call, order, 0, kept, &kept));
    return tsvm_return_tensor(call, kept);
}

static double count_points(const tsvm_roi_align *job, const double *box) {
    double count = 1;
    for (int axis = 0; axis < 2; axis++) {
        double bins = (double)(axis ? job->height : job->width);
        double length = (box[2 + axis] - box[axis]) * job->scale;
        count *= bins * (job->sampling ? (double)job->sampling : fmax(ceil(length / bins), 1));
    }
    return count;
}

static tsvm_status *check_regions(tsvm_op_call *call, const tsvm_tensor *regions,
                                  const tsvm_roi_align *job) {
    tsvm_tensor *on_host;
    TSVM_TRY(tsvm_contiguous_as(call, regions, TSVM_FLOAT64, &on_host));
    TSVM_TRY(tsvm_to_device(call, on_host, (tsvm_device){0}, &on_host));
    const double *region = tsvm_data(on_host);
    for (int64_t i = 0; i < job->count; i++, region += 5) {
        if (!(region[0] > -1 && region[0] < (double)job->input.size[0]))
            return tsvm_error(TSVM_ERR_INDEX,
                              "region %" PRId64 " is in image %g, but there are %" PRId64, i,
                              region[0], job->input.size[0]);
        for (int corner = 1; corner < 5; corner++)
            if (!(fabs(region[corner] * (float)job->scale) <= MAX_COORDINATE))
                return tsvm_error(TSVM_ERR_LIMIT,
                                  "expected scaled coordinates within %d, but region %" PRId64
                                  " has %g",
                                  MAX_COORDINATE, i, region[corner] * job->scale);
        if (job->method == TSVM_ROI_INTERPOLATED && count_points(job, region + 1) > MAX_POINTS)
            return tsvm_error(TSVM_ERR_LIMIT,
                              "region %" PRId64
                              " would be sampled at %g points, but the limit is %d",
                              i, count_points(job, region + 1), MAX_POINTS);
    }
    return NULL;
}

/* Averages run across channels, which repays a copy of the input unless the regions are few. */
static tsvm_status *pool_regions(tsvm_op_call *call, tsvm_roi_align *job) {
    tsvm_tensor *input = tsvm_arg_tensor(call, 0), *regions = tsvm_arg_tensor(call, 1);
    int64_t pixels = input->size[2] * input->size[3];
    if (pixels == 0)
        return tsvm_error(TSVM_ERR_SHAPE, "expected images with pixels, but got %s",
                          tsvm_show_sizes(input).text);
    TSVM_TRY(tsvm_cast(call, input, job->dtype, &input));
    if (!job->argmax && !job->position_sensitive &&
        job->count * job->height * job->width > input->size[0] * pixels / 64)
        TSVM_TRY(tsvm_channels_last(call, input, &input));
    job->input = tsvm_ncdhw_of(input, 2);
    TSVM_TRY(check_regions(call, regions, job));
    TSVM_TRY(tsvm_contiguous_as(call, regions, job->dtype, &regions));
    job->regions = tsvm_data(regions);
    return tsvm_run_roi_align(call, job);
}

/* Which channel of the input each bin read. */
static tsvm_status *return_channel_mapping(tsvm_op_call *call, const tsvm_tensor *out) {
    tsvm_tensor *channels, *mapping;
    TSVM_TRY(tsvm_arange(call, 0, 1, tsvm_arg_tensor(call, 0)->size[1], &channels));
    TSVM_TRY(tsvm_reshape(call, channels, 3, out->size + 1, &channels));
    TSVM_TRY(tsvm_empty(call, TSVM_INT32, 4, out->size, &mapping));
    TSVM_TRY(tsvm_copy_into(call, mapping, channels));
    return tsvm_return_tensor(call, mapping);
}

/* A bit of the variant, beside the method. */
enum { POSITION_SENSITIVE = 4 };

static tsvm_status *op_roi(tsvm_op_call *call) {
    const tsvm_tensor *input = tsvm_arg_tensor(call, 0), *regions = tsvm_arg_tensor(call, 1);
    tsvm_roi_method method = call->op->variant & ~POSITION_SENSITIVE;
    bool by_position = call->op->variant & POSITION_SENSITIVE,
         interpolates = method == TSVM_ROI_INTERPOLATED;
    TSVM_TRY(tsvm_expect_rank(input, "input", 4, 4));
    TSVM_TRY(expect_rows_of(regions, "rois", 5));
    TSVM_TRY(tsvm_expect_dtype(input, "input", regions->dtype));
    tsvm_roi_align job = {
        .dtype = tsvm_compute_dtype(input->dtype),
        .count = regions->size[0],
        .height = tsvm_arg_int(call, 3),
        .width = tsvm_arg_int(call, 4),
        .scale = tsvm_arg_float(call, 2),
        .sampling = interpolates ? tsvm_max(tsvm_arg_int(call, 5), 0) : 0,
        .aligned = interpolates && (by_position || tsvm_arg_bool(call, 6)),
        .method = method,
        .position_sensitive = by_position,
    };
    int64_t size[] = {job.count, input->size[1], job.height, job.width};
    tsvm_tensor *out, *argmax = NULL;
    if (by_position && (job.height < 1 || job.width < 1 || size[1] % job.height ||
                        size[1] / job.height % job.width))
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected channels in a multiple of the %" PRId64 " by %" PRId64
                          " bins, but got %" PRId64,
                          job.height, job.width, size[1]);
    if (by_position)
        size[1] = size[1] / job.height / job.width;
    TSVM_TRY(tsvm_empty(call, job.dtype, 4, size, &out));
    if (method == TSVM_ROI_LARGEST)
        TSVM_TRY(tsvm_empty(call, TSVM_INT32, 4, size, &argmax));
    job.out = tsvm_data(out);
    job.argmax = argmax ? tsvm_data(argmax) : NULL;
    if (tsvm_numel(out) > 0)
        TSVM_TRY(pool_regions(call, &job));
    TSVM_TRY(tsvm_cast(call, out, input->dtype, &out));
    TSVM_TRY(tsvm_return_tensor(call, out));
    if (by_position)
        return return_channel_mapping(call, out);
    return argmax ? tsvm_return_tensor(call, argmax) : NULL;
}

const tsvm_op_def tsvm_detection_ops[] = {
    {"torchvision::nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor", op_nms,
     TSVM_OP_SYNCHRONISES},
    {"torchvision::roi_align(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, SymInt pooled_width, int sampling_ratio, bool aligned) -> Tensor",
     op_roi, TSVM_OP_SYNCHRONISES | TSVM_OP_NO_DERIVATIVE},
    {"torchvision::roi_pool(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, SymInt pooled_width) -> (Tensor, Tensor)",
     op_roi, TSVM_OP_SYNCHRONISES | TSVM_OP_NO_DERIVATIVE, TSVM_ROI_LARGEST},
    {"torchvision::ps_roi_align(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, SymInt pooled_width, int sampling_ratio) -> (Tensor, Tensor)",
     op_roi, TSVM_OP_SYNCHRONISES | TSVM_OP_NO_DERIVATIVE, POSITION_SENSITIVE},
    {"torchvision::ps_roi_pool(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, SymInt pooled_width) -> (Tensor, Tensor)",
     op_roi, TSVM_OP_SYNCHRONISES | TSVM_OP_NO_DERIVATIVE, POSITION_SENSITIVE | TSVM_ROI_MEAN},
    {0},
};
