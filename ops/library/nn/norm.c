/* Batch, instance, group, layer, RMS and weight normalisation. */
#include "ops/tensor/nn/norm.h"

#include <float.h>

#include "ops/compute/primitives/norm.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/map.h"
#include "ops/tensor/record.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

/* Gives as many of the result and its statistics as the schema has. */
static tsvm_status *return_normalised(tsvm_op_call *call, const tsvm_normalisation *norm) {
    uint32_t count = call->op->schema.result_count;
    TSVM_TRY(tsvm_return_tensor(call, norm->out));
    if (count >= 3)
        TSVM_TRY(tsvm_return_tensor(call, norm->means));
    return count >= 2 ? tsvm_return_tensor(call, norm->scales) : NULL;
}

/* Over dimension 1 of the first argument, with `count` parameters from argument `first` on. */
static tsvm_status *by_channels(const tsvm_op_call *call, int first, int count,
                                tsvm_normalisation *norm) {
    const tsvm_tensor *input = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_expect_rank(input, "input", 2, TSVM_MAX_RANK));
    *norm = (tsvm_normalisation){
        .job = {.kind = TSVM_NORM_STANDARD,
                .channels_last = tsvm_suggests_channels_last(input),
                .batch = input->size[0],
                .channels = input->size[1],
                .inner = tsvm_size_product(input, 2, input->rank),
                .groups = input->size[1]},
        .input = input,
    };
    for (int i = 0; i < count; i++)
        norm->parameters[i] = tsvm_arg_optional_tensor(call, first + i);
    return NULL;
}

static tsvm_status *move_towards(tsvm_op_call *call, const tsvm_tensor *running,
                                 const tsvm_tensor *target, double momentum) {
    tsvm_tensor *moved;
    TSVM_TRY(tsvm_reshape(call, target, running->rank, running->size, &moved));
    tsvm_value operands[] = {tsvm_of_tensor(running), tsvm_of_tensor(moved),
                             tsvm_of_float(momentum)};
    TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_LERP, operands, 3, &moved));
    TSVM_TRY(tsvm_prepare_write(tsvm_of_tensor(running)));
    return TSVM_UNRECORDED(call, tsvm_copy_into(call, running, moved));
}

/* Gives the mean and the biased variance over `dims`. Running statistics move towards their
 * unbiased forms, averaged over the batch if that was left out. */
static tsvm_status *measure(tsvm_op_call *call, const tsvm_normalisation *norm, uint32_t dims,
                            double momentum, tsvm_tensor **mean, tsvm_tensor **variance) {
    tsvm_tensor *wide, *target;
    TSVM_TRY(tsvm_cast(call, norm->input, tsvm_compute_dtype(norm->input->dtype), &wide));
    TSVM_TRY(tsvm_var_mean(call, wide, dims, 0, true, variance, mean));
    double count = (double)(norm->job.inner * (dims & 1 ? norm->job.batch : 1));
    if (norm->parameters[TSVM_NORM_MEAN]) {
        TSVM_TRY(tsvm_mean(call, *mean, 1, true, &target));
        TSVM_TRY(move_towards(call, norm->parameters[TSVM_NORM_MEAN], target, momentum));
    }
    if (norm->parameters[TSVM_NORM_VARIANCE]) {
        TSVM_TRY(tsvm_mean(call, *variance, 1, true, &target));
        TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MUL, target, tsvm_of_float(count / (count - 1)),
                                    &target));
        TSVM_TRY(move_towards(call, norm->parameters[TSVM_NORM_VARIANCE], target, momentum));
    }
    return NULL;
}

static uint32_t spatial_dims(const tsvm_tensor *input) {
    return ((1U << input->rank) - 1) & ~3U;
}

static tsvm_status *normalise_by_running(tsvm_op_call *call, tsvm_normalisation *norm) {
    if (!norm->parameters[TSVM_NORM_MEAN] || !norm->parameters[TSVM_NORM_VARIANCE])
        return tsvm_error(TSVM_ERR_VALUE, "expected running_mean and running_var, but got None");
    norm->job.kind = TSVM_NORM_GIVEN;
    return tsvm_normalise(call, norm);
}

static tsvm_status *normalise_by_batch(tsvm_op_call *call, tsvm_normalisation *norm,
                                       double momentum) {
    const tsvm_tensor *input = norm->input;
    tsvm_dtype dtype;
    tsvm_tensor *mean, *variance;
    TSVM_TRY(tsvm_check_norm_parameters(norm, &dtype));
    if (tsvm_numel(input) == 0)
        return tsvm_error(TSVM_ERR_SHAPE, "expected an input with elements, but got %s",
                          tsvm_show_sizes(input).text);
    TSVM_TRY(measure(call, norm, spatial_dims(input) | 1, momentum, &mean, &variance));
    TSVM_TRY(tsvm_flatten(call, mean, 0, -1, &mean));
    TSVM_TRY(tsvm_flatten(call, variance, 0, -1, &variance));
    for (int i = TSVM_NORM_WEIGHT; i <= TSVM_NORM_BIAS; i++) {
        tsvm_tensor *wide;
        TSVM_TRY(tsvm_contiguous_as(call, norm->parameters[i], mean->dtype, &wide));
        norm->parameters[i] = wide;
    }
    norm->parameters[TSVM_NORM_MEAN] = mean;
    norm->parameters[TSVM_NORM_VARIANCE] = variance;
    TSVM_TRY(normalise_by_running(call, norm));
    TSVM_TRY(
        tsvm_binary_number(call, TSVM_MAP_ADD, variance, tsvm_of_float(norm->job.eps), &variance));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_RSQRT, variance, &variance));
    TSVM_TRY(tsvm_cast(call, variance, dtype, &norm->scales));
    return tsvm_cast(call, mean, dtype, &norm->means);
}

/* The forms of batch_norm, by the arguments that they leave out. */
enum { COMPLETE, NO_STATISTICS, NO_TRAINING };

static tsvm_status *op_batch_norm(tsvm_op_call *call) {
    int form = call->op->variant, count = form == NO_STATISTICS ? 2 : 4;
    int momentum_at = count + (form == NO_TRAINING ? 1 : 2);
    uint32_t results = call->op->schema.result_count;
    tsvm_normalisation norm;
    if (results == 1 && tsvm_numel(tsvm_arg_tensor(call, 0)) == 0) {
        TSVM_TRY(tsvm_clone(call, tsvm_arg_tensor(call, 0), &norm.out));
        return tsvm_return_tensor(call, norm.out);
    }
    TSVM_TRY(by_channels(call, 1, count, &norm));
    norm.job.eps = tsvm_arg_float(call, momentum_at + 1);
    if (form != NO_TRAINING && tsvm_arg_bool(call, count + 1)) {
        TSVM_TRY(normalise_by_batch(call, &norm, tsvm_arg_float(call, momentum_at)));
    } else {
        TSVM_TRY(normalise_by_running(call, &norm));
        tsvm_dtype dtype = norm.parameters[TSVM_NORM_MEAN]->dtype;
        if (results > 1) {
            TSVM_TRY(tsvm_empty(call, dtype, 1, (int64_t[]){0}, &norm.means));
            TSVM_TRY(tsvm_empty(call, dtype, 1, (int64_t[]){0}, &norm.scales));
        }
    }
    TSVM_TRY(return_normalised(call, &norm));
    if (results > 3) {
        tsvm_tensor *reserve;
        TSVM_TRY(tsvm_empty(call, TSVM_UINT8, 1, (int64_t[]){0}, &reserve));
        TSVM_TRY(tsvm_return_tensor(call, reserve));
    }
    return results > 4 ? tsvm_return_int(call, 0) : NULL;
}

static tsvm_status *op_instance_norm(tsvm_op_call *call) {
    tsvm_normalisation norm;
    TSVM_TRY(by_channels(call, 1, TSVM_NORM_PARAMETER_COUNT, &norm));
    norm.job.channels_last &= call->op->flags & TSVM_OP_INTERNAL && tsvm_arg_bool(call, 8);
    norm.job.eps = tsvm_arg_float(call, 7);
    if (!tsvm_arg_bool(call, 5)) {
        TSVM_TRY(normalise_by_running(call, &norm));
        return tsvm_return_tensor(call, norm.out);
    }
    TSVM_TRY(tsvm_normalise(call, &norm));
    if ((norm.parameters[TSVM_NORM_MEAN] || norm.parameters[TSVM_NORM_VARIANCE]) &&
        norm.input->rank > 2 && tsvm_numel(norm.input) > 0) {
        tsvm_tensor *mean, *variance;
        TSVM_TRY(measure(call, &norm, spatial_dims(norm.input), tsvm_arg_float(call, 6), &mean,
                         &variance));
    }
    return tsvm_return_tensor(call, norm.out);
}

static tsvm_status *op_group_norm(tsvm_op_call *call) {
    bool native = call->op->schema.result_count > 1;
    tsvm_normalisation norm;
    TSVM_TRY(by_channels(call, native ? 1 : 2, 2, &norm));
    tsvm_norm *job = &norm.job;
    job->groups = tsvm_arg_int(call, native ? 6 : 1);
    job->eps = tsvm_arg_float(call, native ? 7 : 4);
    if (job->groups <= 0 || job->channels % job->groups != 0)
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected groups that divide the channels of %s, but got %" PRId64,
                          tsvm_show_sizes(norm.input).text, job->groups);
    for (int i = TSVM_NORM_WEIGHT; i <= TSVM_NORM_BIAS; i++)
        if (norm.parameters[i])
            TSVM_TRY(tsvm_expect_rank(norm.parameters[i], i == TSVM_NORM_BIAS ? "bias" : "weight",
                                      1, 1));
    tsvm_ints statistics = {2, {job->batch, job->groups}};
    if (native) {
        int64_t stated[] = {tsvm_arg_int(call, 3), tsvm_arg_int(call, 4), tsvm_arg_int(call, 5)};
        if (stated[0] != job->batch || stated[1] != job->channels || stated[2] != job->inner)
            return tsvm_error(TSVM_ERR_SHAPE, "expected N, C and HxW to describe %s, but got %s",
                              tsvm_show_sizes(norm.input).text, tsvm_show_ints(stated, 3).text);
        norm.statistics = &statistics;
    }
    TSVM_TRY(tsvm_normalise(call, &norm));
    return return_normalised(call, &norm);
}

static tsvm_status *op_layer_norm(tsvm_op_call *call) {
    bool rms = call->op->variant == TSVM_NORM_RMS;
    const tsvm_tensor *input = tsvm_arg_tensor(call, 0);
    tsvm_tensor *weight = tsvm_arg_optional_tensor(call, 2);
    if (rms && weight && weight->dtype != input->dtype && tsvm_dtype_is_floating(input->dtype))
        TSVM_TRY(tsvm_cast(call, weight, tsvm_compute_dtype(input->dtype), &weight));
    tsvm_ints shape;
    tsvm_normalisation norm;
    TSVM_TRY(tsvm_arg_ints(call, 1, &shape));
    TSVM_TRY(tsvm_norm_by_last_dims(input, shape.count, shape.at, weight,
                                    rms ? NULL : tsvm_arg_optional_tensor(call, 3), &norm));
    norm.job.kind = call->op->variant;
    norm.job.eps = tsvm_arg_float_or(call, rms ? 3 : 4,
                                     input->dtype == TSVM_FLOAT64 ? DBL_EPSILON : FLT_EPSILON);
    if (call->op->schema.result_count > 1) {
        for (int d = 0, first = input->rank - shape.count; d < input->rank; d++)
            shape.at[d] = d < first ? input->size[d] : 1;
        shape.count = input->rank;
        norm.statistics = &shape;
    }
    TSVM_TRY(tsvm_normalise(call, &norm));
    if (rms && tsvm_suggests_channels_last(input))
        TSVM_TRY(tsvm_channels_last(call, norm.out, &norm.out));
    return return_normalised(call, &norm);
}

/* A `dim` of -1 leaves out no dimension. */
static tsvm_status *norm_except(tsvm_op_call *call, double order, tsvm_tensor **out) {
    const tsvm_tensor *v = tsvm_arg_tensor(call, 0);
    if (tsvm_arg_int(call, 2) == -1)
        return tsvm_vector_norm(call, v, order, TSVM_ALL_DIMS, false, out);
    int dim;
    tsvm_tensor *padded;
    TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int(call, 2), v->rank, &dim));
    /* One more dimension, so that a vector too has one to reduce. */
    TSVM_TRY(tsvm_unsqueeze(call, v, -1, &padded));
    TSVM_TRY(tsvm_vector_norm(call, padded, order, ((1U << padded->rank) - 1) & ~(1U << dim), true,
                              out));
    return tsvm_squeeze(call, *out, -1, out);
}

static tsvm_status *op_norm_except_dim(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(norm_except(call, (double)tsvm_arg_int(call, 1), &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_weight_norm(tsvm_op_call *call) {
    tsvm_tensor *norms, *out;
    TSVM_TRY(norm_except(call, 2, &norms));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, tsvm_arg_tensor(call, 1), norms, &out));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, tsvm_arg_tensor(call, 0), out, &out));
    TSVM_TRY(tsvm_contiguous(call, out, &out));
    TSVM_TRY(tsvm_return_tensor(call, out));
    return call->op->schema.result_count > 1 ? tsvm_return_tensor(call, norms) : NULL;
}

const tsvm_op_def tsvm_norm_ops[] = {
    {"aten::batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean @updated, Tensor? running_var @updated, bool training @training, float momentum, float eps, bool cudnn_enabled) -> Tensor",
     op_batch_norm, .role = TSVM_IS_BATCH_NORM, TSVM_BY_CHANNEL},
    {"aten::native_batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean @updated, Tensor? running_var @updated, bool training @training, float momentum, float eps) -> (Tensor, Tensor, Tensor)",
     op_batch_norm, .canonical = "aten::batch_norm($0, $1, $2, $3, $4, False, $6, $7, False)"},
    {"aten::_batch_norm_impl_index(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean @updated, Tensor? running_var @updated, bool training @training, float momentum, float eps, bool cudnn_enabled) -> (Tensor, Tensor, Tensor, Tensor, int)",
     op_batch_norm},
    {"aten::_native_batch_norm_legit(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!) running_mean, Tensor(b!) running_var, bool training @training, float momentum, float eps) -> (Tensor, Tensor, Tensor)",
     op_batch_norm},
    {"aten::_native_batch_norm_legit.no_stats(Tensor input, Tensor? weight, Tensor? bias, bool training @training, float momentum, float eps) -> (Tensor, Tensor, Tensor)",
     op_batch_norm, 0, NO_STATISTICS},
    {"aten::_native_batch_norm_legit_no_training(Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, Tensor running_var, float momentum, float eps) -> (Tensor, Tensor, Tensor)",
     op_batch_norm, 0, NO_TRAINING,
     .canonical = "aten::batch_norm($0, $1, $2, $3, $4, False, $5, $6, False)"},
    {"aten::_batch_norm_no_update(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, float momentum, float eps) -> (Tensor, Tensor, Tensor, Tensor)",
     op_batch_norm, 0, NO_TRAINING,
     .canonical = "aten::batch_norm($0, $1, $2, $3, $4, False, $5, $6, False)"},
    {"aten::instance_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean @updated, Tensor? running_var @updated, bool use_input_stats @training, float momentum, float eps, bool cudnn_enabled) -> Tensor",
     op_instance_norm, .role = TSVM_IS_INSTANCE_NORM, .gives = TSVM_GIVES_SAME},
    {"tsvm::instance_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, bool use_input_stats, float momentum, float eps, bool channels_last) -> Tensor",
     op_instance_norm, TSVM_OP_INTERNAL, .role = TSVM_TAKES_LAYOUT_FLAG, TSVM_BY_CHANNEL},
    {"aten::group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, float eps=1.0000000000000001e-05, bool cudnn_enabled=True) -> Tensor",
     op_group_norm, TSVM_BY_CHANNEL, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::native_group_norm(Tensor input, Tensor? weight, Tensor? bias, SymInt N, SymInt C, SymInt HxW, int group, float eps) -> (Tensor, Tensor, Tensor)",
     op_group_norm, .canonical = "aten::group_norm($0, $6, $1, $2, $7)"},
    {"aten::layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, Tensor? bias=None, float eps=1.0000000000000001e-05, bool cudnn_enable=True) -> Tensor",
     op_layer_norm, 0, TSVM_NORM_STANDARD, .role = TSVM_IS_LAYER_NORM, .gives = TSVM_GIVES_SAME,
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::native_layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, float eps) -> (Tensor, Tensor, Tensor)",
     op_layer_norm, 0, TSVM_NORM_STANDARD, .autocast = TSVM_AUTOCAST_FLOAT32,
     .canonical = "aten::layer_norm($0, $1, $2, $3, $4)"},
    {"aten::rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, float? eps=None) -> Tensor",
     op_layer_norm, 0, TSVM_NORM_RMS, .dtypes = TSVM_REAL_DTYPES},
    {"aten::_fused_rms_norm(Tensor input, int[] normalized_shape, Tensor? weight, float? eps) -> (Tensor, Tensor)",
     op_layer_norm, 0, TSVM_NORM_RMS, .dtypes = TSVM_REAL_DTYPES},
    {"aten::norm_except_dim(Tensor v, int pow=2, int dim=0) -> Tensor", op_norm_except_dim},
    {"aten::_weight_norm(Tensor v, Tensor g, int dim=0) -> Tensor", op_weight_norm},
    {"aten::_weight_norm_interface(Tensor v, Tensor g, int dim=0) -> (Tensor, Tensor)",
     op_weight_norm},
    {0},
};
