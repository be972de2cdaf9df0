/* Runs the primitive that every normalisation comes down to. */
#include "ops/tensor/nn/norm.h"

#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/map.h"
#include "ops/tensor/record.h"
#include "ops/tensor/views.h"

int64_t tsvm_size_product(const tsvm_tensor *x, int first, int end) {
    int64_t product = 1;
    for (int d = first; d < end; d++)
        product *= x->size[d];
    return product;
}

tsvm_status *tsvm_check_norm_parameters(const tsvm_normalisation *norm, tsvm_dtype *dtype) {
    static const char *const names[] = {"weight", "bias", "running_mean", "running_var"};
    TSVM_TRY(tsvm_expect_floating(norm->input, "input"));
    *dtype = norm->input->dtype;
    for (int i = 0; i < TSVM_NORM_PARAMETER_COUNT; i++) {
        const tsvm_tensor *parameter = norm->parameters[i];
        if (!parameter)
            continue;
        if (parameter->dtype == tsvm_compute_dtype(*dtype))
            *dtype = parameter->dtype;
        TSVM_TRY(tsvm_expect_dtype(parameter, names[i], *dtype));
        if (tsvm_numel(parameter) != norm->job.channels)
            return tsvm_error(TSVM_ERR_SHAPE,
                              "expected %s to have %" PRId64 " elements for input %s, but got %s",
                              names[i], norm->job.channels, tsvm_show_sizes(norm->input).text,
                              tsvm_show_sizes(parameter).text);
    }
    return NULL;
}

static tsvm_status *prepare_statistics(tsvm_op_call *call, tsvm_normalisation *norm) {
    const tsvm_ints *shape = norm->statistics;
    tsvm_norm *job = &norm->job;
    tsvm_dtype dtype = tsvm_compute_dtype(job->dtype);
    TSVM_TRY(tsvm_zeros(call, dtype, shape->count, shape->at, &norm->means));
    TSVM_TRY(tsvm_full(call, dtype, shape->count, shape->at, tsvm_of_float(NAN), &norm->scales));
    job->means = tsvm_data(norm->means);
    job->scales = tsvm_data(norm->scales);
    return NULL;
}

tsvm_status *tsvm_normalise(tsvm_op_call *call, tsvm_normalisation *norm) {
    if (tsvm_is_recording(call))
        return tsvm_record_normalisation(call, norm);
    const tsvm_tensor *input = norm->input;
    tsvm_norm *job = &norm->job;
    tsvm_dtype parameter_dtype;
    TSVM_TRY(tsvm_check_norm_parameters(norm, &parameter_dtype));
    job->dtype = tsvm_primitive_dtype(call, input->dtype);
    job->parameter_dtype = tsvm_primitive_dtype(call, parameter_dtype);
    const void **pointers[] = {&job->weight, &job->bias, &job->given_mean, &job->given_variance};
    for (int i = 0; i < TSVM_NORM_PARAMETER_COUNT; i++) {
        tsvm_tensor *parameter;
        TSVM_TRY(tsvm_contiguous_as(call, norm->parameters[i], job->parameter_dtype, &parameter));
        *pointers[i] = parameter ? tsvm_data(parameter) : NULL;
    }
    tsvm_tensor *out;
    TSVM_TRY(
        tsvm_empty_in_format(call, job->dtype, input->rank, input->size, job->channels_last, &out));
    job->input = tsvm_data(input);
    job->out = tsvm_data(out);
    if (input->dtype != job->dtype ||
        !(job->channels_last ? tsvm_is_channels_last(input) : tsvm_is_contiguous(input))) {
        TSVM_TRY(tsvm_copy_into(call, out, input));
        job->input = job->out;
    }
    if (norm->statistics)
        TSVM_TRY(prepare_statistics(call, norm));
    if (tsvm_numel(out) > 0)
        TSVM_TRY(tsvm_run_norm(call, job));
    if (norm->statistics) {
        TSVM_TRY(tsvm_cast(call, norm->means, parameter_dtype, &norm->means));
        TSVM_TRY(tsvm_cast(call, norm->scales, parameter_dtype, &norm->scales));
    }
    return tsvm_cast(call, out, input->dtype, &norm->out);
}

tsvm_status *tsvm_norm_by_last_dims(const tsvm_tensor *input, int rank, const int64_t *size,
                                    const tsvm_tensor *weight, const tsvm_tensor *bias,
                                    tsvm_normalisation *norm) {
    int first = input->rank - rank;
    if (rank == 0 || first < 0 || memcmp(input->size + first, size, rank * sizeof *size) != 0)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected a normalized_shape that ends the sizes %s, but got %s",
                          tsvm_show_sizes(input).text, tsvm_show_ints(size, rank).text);
    if (weight)
        TSVM_TRY(tsvm_expect_sizes(weight, "weight", rank, size));
    if (bias)
        TSVM_TRY(tsvm_expect_sizes(bias, "bias", rank, size));
    *norm = (tsvm_normalisation){
        .job = {.kind = TSVM_NORM_STANDARD,
                .batch = tsvm_size_product(input, 0, first),
                .channels = tsvm_size_product(input, first, input->rank),
                .inner = 1,
                .groups = 1},
        .input = input,
        .parameters = {weight, bias},
    };
    return NULL;
}

tsvm_status *tsvm_layer_norm(tsvm_op_call *call, const tsvm_tensor *input,
                             const tsvm_tensor *weight, const tsvm_tensor *bias, double eps,
                             tsvm_tensor **out) {
    tsvm_normalisation norm;
    TSVM_TRY(tsvm_expect_rank(input, "input", 1, TSVM_MAX_RANK));
    TSVM_TRY(tsvm_norm_by_last_dims(input, 1, input->size + input->rank - 1, weight, bias, &norm));
    norm.job.eps = eps;
    TSVM_TRY(tsvm_normalise(call, &norm));
    *out = norm.out;
    return NULL;
}
