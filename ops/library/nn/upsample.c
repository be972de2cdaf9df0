/* The upsample_ operators, and the old interpolate that chooses among them. */
#include "ops/autograd/windows.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/library/nn/filters.h"
#include "ops/library/nn/pool.h"
#include "ops/tensor/copy.h"
#include "ops/tensor/map.h"
#include "ops/tensor/product/convolution.h"
#include "ops/tensor/record.h"
#include "vm/value/containers.h"

/* A variant is the number of resized dimensions, and a filter. */
#define RESIZE(rank, filter) (TSVM_FILTER_##filter * 4 + (rank))

typedef struct {
    const tsvm_tensor *input;
    int rank;
    tsvm_filter_kind kind;
    bool align_corners;
    int64_t size[3];  /* the first `rank` of each are used */
    double factor[3]; /* 0 to go by the sizes */
} resizing;

/* Works out the tables of all three axes in one block, and takes that to the device. */
static tsvm_status *make_taps(tsvm_op_call *call, const tsvm_filter *filters, bool quantised,
                              tsvm_taps *axes) {
    int64_t starts[4] = {0};
    for (int axis = 0; axis < 3; axis++) {
        axes[axis].most = tsvm_filter_width(&filters[axis]);
        int64_t words = filters[axis].to * (2 + axes[axis].most);
        if (__builtin_add_overflow(starts[axis], words, &starts[axis + 1]))
            return tsvm_out_of_memory();
    }
    tsvm_tensor *block;
    TSVM_TRY(tsvm_empty_on_host(call, TSVM_INT64, 1, &starts[3], &block));
    for (int axis = 0; axis < 3; axis++) {
        tsvm_span *spans = (tsvm_span *)((int64_t *)tsvm_data(block) + starts[axis]);
        void *weights = spans + filters[axis].to;
        tsvm_filter_fill(&filters[axis], spans, weights);
        if (quantised)
            tsvm_filter_quantise(weights, filters[axis].to * axes[axis].most);
    }
    TSVM_TRY(tsvm_to_device(call, block, call->device, &block));
    for (int axis = 0; axis < 3; axis++) {
        axes[axis].spans = (const tsvm_span *)((int64_t *)tsvm_data(block) + starts[axis]);
        axes[axis].weights = axes[axis].spans + filters[axis].to;
    }
    return NULL;
}

/* Replaces `x`, which has the filters' dtype and is dense in the given format. */
static tsvm_status *apply_filters(tsvm_op_call *call, const tsvm_filter *filters, bool quantised,
                                  bool channels_last, tsvm_tensor **x) {
    const tsvm_tensor *input = *x;
    int rank = input->rank - 2;
    int64_t size[5] = {input->size[0], input->size[1]};
    for (int d = 0; d < rank; d++)
        size[2 + d] = filters[3 - rank + d].to;
    TSVM_TRY(tsvm_empty_in_format(call, input->dtype, input->rank, size, channels_last, x));
    if (size[0] == 0)
        return NULL;
    tsvm_resample job = {input->dtype, channels_last, tsvm_ncdhw_of(input, rank),
                         tsvm_ncdhw_of(*x, rank)};
    TSVM_TRY(make_taps(call, filters, quantised, job.axes));
    return tsvm_run_resample(call, &job);
}

/* PyTorch filters a uint8 image along its width and then its height, and rounds after each. */
static tsvm_status *apply_to_bytes(tsvm_op_call *call, const tsvm_filter *filters,
                                   bool channels_last, tsvm_tensor **x) {
    for (int axis = 2; axis >= 1; axis--) {
        tsvm_filter pass[3] = {filters[0], filters[1], filters[2]};
        tsvm_filter *idle = &pass[3 - axis];
        idle->kind = TSVM_FILTER_NONE;
        idle->from = idle->to = (*x)->size[4 - axis];
        TSVM_TRY(apply_filters(call, pass, true, channels_last, x));
        /* Each step overwrites the last. */
        tsvm_value operands[] = {tsvm_of_tensor(*x), tsvm_of_float(0.5), tsvm_of_int(UINT8_MAX)};
        static const tsvm_formula steps[] = {TSVM_MAP_ADD, TSVM_MAP_FLOOR, TSVM_MAP_CLAMP};
        for (size_t i = 0; i < TSVM_COUNT_OF(steps); i++, operands[1] = tsvm_of_int(0))
            TSVM_TRY(tsvm_apply_formula(call, steps[i], operands, TSVM_NO_DTYPE, true,
                                        &operands[0].tensor));
        *x = operands[0].tensor;
    }
    return NULL;
}

/* Where the sizes are equal, or double, some of PyTorch's kernels ignore the factor. */
static void take_shortcuts(const resizing *resize, bool channels_last, tsvm_filter *filter) {
    const tsvm_tensor *input = resize->input;
    if (filter->kind == TSVM_FILTER_NEAREST) {
        bool small = resize->rank == 2 && resize->size[0] + resize->size[1] <= 128;
        if ((small || (channels_last && input->size[1] > 3)) &&
            (filter->to == filter->from || filter->to == 2 * filter->from))
            filter->factor = 0;
    } else if (filter->to == filter->from && filter->kind != TSVM_FILTER_NEAREST_EXACT &&
               (filter->kind != TSVM_FILTER_CUBIC || input->dtype == TSVM_UINT8)) {
        filter->kind = TSVM_FILTER_NONE;
    }
}

static tsvm_status *check_resizing(const resizing *resize) {
    const tsvm_tensor *input = resize->input;
    if (input->dtype != TSVM_UINT8 || (resize->kind >= TSVM_FILTER_LINEAR && resize->rank != 2))
        TSVM_TRY(tsvm_expect_floating(input, "input"));
    for (int d = -1; d < resize->rank; d++) {
        int64_t from = input->size[2 + d], to = d < 0 ? from : resize->size[d];
        if (from < 1 || to < 1 || from > INT32_MAX || to > INT32_MAX)
            return tsvm_error(TSVM_ERR_SHAPE,
                              "expected sizes from 1 to %d, but got input %s and output size %s",
                              INT32_MAX, tsvm_show_sizes(input).text,
                              tsvm_show_ints(resize->size, resize->rank).text);
    }
    return NULL;
}

static tsvm_status *record_filters(tsvm_op_call *call, const tsvm_filter *filters,
                                   bool channels_last, tsvm_tensor **x) {
    const tsvm_tensor *input = *x;
    tsvm_device device = call->device;
    tsvm_taps axes[3];
    TSVM_TRY(TSVM_UNRECORDED(call, apply_filters(call, filters, false, channels_last, x)));
    call->device = (tsvm_device){0};
    TSVM_TRY(make_taps(call, filters, false, axes));
    call->device = device;
    return tsvm_record_filtering(call, axes, input->rank - 2, input, *x);
}

static tsvm_status *return_resized(tsvm_op_call *call, const resizing *resize) {
    const tsvm_tensor *input = resize->input;
    TSVM_TRY(check_resizing(resize));
    bool channels_last = tsvm_suggests_channels_last(input);
    bool bytes = input->dtype == TSVM_UINT8 && resize->kind >= TSVM_FILTER_LINEAR;
    tsvm_dtype dtype = bytes || input->dtype == TSVM_FLOAT64 ? TSVM_FLOAT64 : TSVM_FLOAT32;
    tsvm_filter filters[3];
    for (int axis = 0; axis < 3; axis++) {
        int d = axis - (3 - resize->rank);
        filters[axis] = (tsvm_filter){TSVM_FILTER_NONE, 1, 1, .dtype = dtype};
        if (d < 0)
            continue;
        filters[axis] = (tsvm_filter){resize->kind,      input->size[2 + d],    resize->size[d],
                                      resize->factor[d], resize->align_corners, dtype};
        take_shortcuts(resize, channels_last, &filters[axis]);
    }
    tsvm_tensor *x;
    TSVM_TRY(tsvm_cast(call, input, dtype, &x));
    TSVM_TRY(channels_last ? tsvm_channels_last(call, x, &x) : tsvm_contiguous(call, x, &x));
    TSVM_TRY(bytes                     ? apply_to_bytes(call, filters, channels_last, &x)
             : tsvm_is_recording(call) ? record_filters(call, filters, channels_last, &x)
                                       : apply_filters(call, filters, false, channels_last, &x));
    TSVM_TRY(tsvm_cast(call, x, input->dtype, &x));
    return tsvm_return_tensor(call, x);
}

/* Exactly one of the two is None; the other is a number, or a list of one for each dimension. */
static tsvm_status *read_size_or_factor(tsvm_value size, tsvm_value factor, resizing *resize) {
    bool by_size = size.kind != TSVM_NONE;
    if (by_size == (factor.kind != TSVM_NONE))
        return tsvm_error(TSVM_ERR_VALUE, "expected either an output size or scale factors");
    tsvm_value given = by_size ? size : factor;
    if (given.kind == TSVM_LIST && given.list->count != (size_t)resize->rank)
        return tsvm_error(TSVM_ERR_VALUE, "expected %d %s for input %s, but got %zu", resize->rank,
                          by_size ? "output sizes" : "scale factors",
                          tsvm_show_sizes(resize->input).text, given.list->count);
    for (int d = 0; d < resize->rank; d++) {
        tsvm_value number = given.kind == TSVM_LIST ? given.list->items[d] : given;
        resize->factor[d] = by_size ? 0 : tsvm_number_to_float(number);
        resize->size[d] =
            by_size ? number.i
                    : tsvm_float_to_int((double)resize->input->size[2 + d] * resize->factor[d]);
    }
    return NULL;
}

/* Serves the overloads with a factor for each dimension, and those with a list of them. */
static tsvm_status *op_upsample(tsvm_op_call *call) {
    resizing resize = {tsvm_arg_tensor(call, 0), call->op->variant % 4, call->op->variant / 4};
    int at = 2;
    TSVM_TRY(tsvm_expect_rank(resize.input, "input", resize.rank + 2, resize.rank + 2));
    if (resize.kind >= TSVM_FILTER_LINEAR)
        resize.align_corners = tsvm_arg_bool(call, at++);
    tsvm_value factors = call->args[at].kind == TSVM_LIST ? call->args[at] : tsvm_none();
    TSVM_TRY(read_size_or_factor(call->args[1], factors, &resize));
    for (int d = 0; factors.kind == TSVM_NONE && at + d < (int)call->arg_count; d++)
        resize.factor[d] = tsvm_arg_float_or(call, at + d, 0);
    return return_resized(call, &resize);
}

static tsvm_status *read_mode(tsvm_op_call *call, resizing *resize) {
    static const char *const names[] = {"area",     "nearest",   "nearest-exact", "linear",
                                        "bilinear", "trilinear", "bicubic",       NULL};
    static const int modes[] = {RESIZE(0, NONE),   RESIZE(0, NEAREST), RESIZE(0, NEAREST_EXACT),
                                RESIZE(1, LINEAR), RESIZE(2, LINEAR),  RESIZE(3, LINEAR),
                                RESIZE(2, CUBIC)};
    int choice;
    TSVM_TRY(tsvm_arg_choice(call, 3, names, &choice));
    resize->kind = modes[choice] / 4;
    int rank = modes[choice] % 4;
    if (rank > 0)
        TSVM_TRY(tsvm_expect_rank(resize->input, "input", rank + 2, rank + 2));
    if (rank == 0 && !tsvm_arg_is_none(call, 4))
        return tsvm_error(TSVM_ERR_VALUE, "mode '%s' takes no align_corners", names[choice]);
    resize->align_corners = tsvm_arg_int_or(call, 4, false);
    if (call->arg_count > 6 && tsvm_arg_bool(call, 6))
        return tsvm_error(TSVM_ERR_VALUE, "this form of interpolate has no antialiasing");
    return NULL;
}

/* Unless told otherwise, these forms work the factors out again from the sizes. */
static tsvm_status *op_interpolate(tsvm_op_call *call) {
    const tsvm_tensor *input = tsvm_arg_tensor(call, 0);
    resizing resize = {input, input->rank - 2, call->op->variant};
    TSVM_TRY(tsvm_expect_rank(input, "input", 3, 5));
    if (call->arg_count > 3) {
        TSVM_TRY(read_mode(call, &resize));
    } else if (resize.kind == TSVM_FILTER_LINEAR) {
        TSVM_TRY(tsvm_expect_rank(input, "input", 4, 4));
        resize.align_corners = true;
    }
    TSVM_TRY(read_size_or_factor(call->args[1], call->args[2], &resize));
    if (call->arg_count <= 5 || tsvm_arg_int_or(call, 5, true))
        memset(resize.factor, 0, sizeof resize.factor);
    if (resize.kind != TSVM_FILTER_NONE)
        return return_resized(call, &resize);
    tsvm_tensor *out;
    tsvm_ints size = {resize.rank, {resize.size[0], resize.size[1], resize.size[2]}};
    TSVM_TRY(tsvm_adaptive_avg_pool(call, input, &size, &out));
    return tsvm_return_tensor(call, out);
}

const tsvm_op_def tsvm_upsample_ops[] = {
    {"aten::upsample_nearest1d(Tensor self, SymInt[1] output_size, float? scales=None) -> Tensor",
     op_upsample, 0, RESIZE(1, NEAREST), TSVM_BY_CHANNEL},
    {"aten::upsample_nearest1d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> Tensor",
     op_upsample, 0, RESIZE(1, NEAREST), TSVM_BY_CHANNEL},
    {"aten::upsample_nearest2d(Tensor self, SymInt[2] output_size, float? scales_h=None, float? scales_w=None) -> Tensor",
     op_upsample, 0, RESIZE(2, NEAREST), TSVM_BY_CHANNEL, .quantised = TSVM_MOVES_UNSIGNED_LEVELS},
    {"aten::upsample_nearest2d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> Tensor",
     op_upsample, 0, RESIZE(2, NEAREST), TSVM_BY_CHANNEL, .quantised = TSVM_MOVES_UNSIGNED_LEVELS},
    {"aten::upsample_nearest3d(Tensor self, SymInt[3] output_size, float? scales_d=None, float? scales_h=None, float? scales_w=None) -> Tensor",
     op_upsample, 0, RESIZE(3, NEAREST), TSVM_BY_CHANNEL, .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::upsample_nearest3d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> Tensor",
     op_upsample, 0, RESIZE(3, NEAREST), TSVM_BY_CHANNEL, .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::_upsample_nearest_exact1d(Tensor self, SymInt[1] output_size, float? scales=None) -> Tensor",
     op_upsample, 0, RESIZE(1, NEAREST_EXACT)},
    {"aten::_upsample_nearest_exact1d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> Tensor",
     op_upsample, 0, RESIZE(1, NEAREST_EXACT)},
    {"aten::_upsample_nearest_exact2d(Tensor self, SymInt[2] output_size, float? scales_h=None, float? scales_w=None) -> Tensor",
     op_upsample, 0, RESIZE(2, NEAREST_EXACT), .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::_upsample_nearest_exact2d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> Tensor",
     op_upsample, 0, RESIZE(2, NEAREST_EXACT), .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::_upsample_nearest_exact3d(Tensor self, SymInt[3] output_size, float? scales_d=None, float? scales_h=None, float? scales_w=None) -> Tensor",
     op_upsample, 0, RESIZE(3, NEAREST_EXACT), .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::_upsample_nearest_exact3d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> Tensor",
     op_upsample, 0, RESIZE(3, NEAREST_EXACT), .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::upsample_linear1d(Tensor self, SymInt[1] output_size, bool align_corners, float? scales=None) -> Tensor",
     op_upsample, 0, RESIZE(1, LINEAR), TSVM_BY_CHANNEL},
    {"aten::upsample_linear1d.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor",
     op_upsample, 0, RESIZE(1, LINEAR), TSVM_BY_CHANNEL},
    {"aten::upsample_bilinear2d(Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor",
     op_upsample, 0, RESIZE(2, LINEAR), TSVM_BY_CHANNEL, .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::upsample_bilinear2d.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor",
     op_upsample, 0, RESIZE(2, LINEAR), TSVM_BY_CHANNEL, .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::upsample_trilinear3d(Tensor self, SymInt[3] output_size, bool align_corners, float? scales_d=None, float? scales_h=None, float? scales_w=None) -> Tensor",
     op_upsample, 0, RESIZE(3, LINEAR), TSVM_BY_CHANNEL},
    {"aten::upsample_trilinear3d.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor",
     op_upsample, 0, RESIZE(3, LINEAR), TSVM_BY_CHANNEL},
    {"aten::upsample_bicubic2d(Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor",
     op_upsample, 0, RESIZE(2, CUBIC), TSVM_BY_CHANNEL},
    {"aten::upsample_bicubic2d.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor",
     op_upsample, 0, RESIZE(2, CUBIC), TSVM_BY_CHANNEL},
    {"aten::_upsample_bilinear2d_aa(Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor",
     op_upsample, 0, RESIZE(2, SMOOTH_LINEAR)},
    {"aten::_upsample_bilinear2d_aa.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor",
     op_upsample, 0, RESIZE(2, SMOOTH_LINEAR)},
    {"aten::_upsample_bicubic2d_aa(Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor",
     op_upsample, 0, RESIZE(2, SMOOTH_CUBIC)},
    {"aten::_upsample_bicubic2d_aa.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor",
     op_upsample, 0, RESIZE(2, SMOOTH_CUBIC)},
    {"aten::_upsample_lanczos2d_aa(Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor",
     op_upsample, 0, RESIZE(2, SMOOTH_LANCZOS)},
    {"aten::_upsample_lanczos2d_aa.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor",
     op_upsample, 0, RESIZE(2, SMOOTH_LANCZOS)},
    {"aten::__interpolate.scale_list(Tensor input, int? size=None, float[]? scale_factor=None, str mode=\"nearest\", bool? align_corners=None, bool? recompute_scale_factor=None, bool antialias=False) -> Tensor",
     op_interpolate, .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::__interpolate.size_list_scale_list(Tensor input, int[]? size=None, float[]? scale_factor=None, str mode=\"nearest\", bool? align_corners=None, bool? recompute_scale_factor=None, bool antialias=False) -> Tensor",
     op_interpolate, .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::__interpolate(Tensor input, int? size=None, float? scale_factor=None, str mode=\"nearest\", bool? align_corners=None, bool? recompute_scale_factor=None, bool antialias=False) -> Tensor",
     op_interpolate, .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::__interpolate.size_list(Tensor input, int[]? size=None, float? scale_factor=None, str mode=\"nearest\", bool? align_corners=None, bool? recompute_scale_factor=None, bool antialias=False) -> Tensor",
     op_interpolate, .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::__upsample(Tensor input, int? size=None, int? scale_factor=None, str mode=\"nearest\", bool? align_corners=None) -> Tensor",
     op_interpolate},
    {"aten::__upsample.size_list(Tensor input, int[]? size=None, int? scale_factor=None, str mode=\"nearest\", bool? align_corners=None) -> Tensor",
     op_interpolate},
    {"aten::__upsample_nearest(Tensor input, int? size=None, int? scale_factor=None) -> Tensor",
     op_interpolate, 0, TSVM_FILTER_NEAREST},
    {"aten::__upsample_nearest.size_list(Tensor input, int[]? size=None, int? scale_factor=None) -> Tensor",
     op_interpolate, 0, TSVM_FILTER_NEAREST},
    {"aten::__upsample_bilinear(Tensor input, int? size=None, int? scale_factor=None) -> Tensor",
     op_interpolate, 0, TSVM_FILTER_LINEAR},
    {"aten::__upsample_bilinear.size_list(Tensor input, int[]? size=None, int? scale_factor=None) -> Tensor",
     op_interpolate, 0, TSVM_FILTER_LINEAR},
    {"aten::__upsample_bilinear.scale_list(Tensor input, int? size=None, int[]? scale_factor=None) -> Tensor",
     op_interpolate, 0, TSVM_FILTER_LINEAR},
    {"aten::__upsample_bilinear.size_list_scale_list(Tensor input, int[]? size=None, int[]? scale_factor=None) -> Tensor",
     op_interpolate, 0, TSVM_FILTER_LINEAR},
    {0},
};
