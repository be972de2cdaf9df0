/* Copies, casts and fills, for handlers. */
#include "ops/tensor/copy.h"

#include <float.h>

#include "ops/compute/primitives/generate.h"
#include "ops/compute/primitives/iterator.h"
#include "ops/compute/primitives/pointwise.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/record.h"

/* With a NULL `source`, operand 1 of the job holds a constant. */
static tsvm_status *run_copy(tsvm_op_call *call, tsvm_copy *job, const tsvm_tensor *target,
                             const tsvm_tensor *source) {
    if (tsvm_numel(target) == 0)
        return NULL;
    tsvm_loop_for_copy(&job->loop, target, source);
    tsvm_device device = call->device;
    call->device = tsvm_device_of(target);
    tsvm_status *status = tsvm_run_copy(call, job);
    call->device = device;
    return status;
}

static tsvm_status *copy_apart(tsvm_op_call *call, const tsvm_tensor *target,
                               const tsvm_tensor *source) {
    if (tsvm_is_recording(call))
        return tsvm_record_copy(call, target, tsvm_of_tensor(source));
    tsvm_copy job;
    if (!tsvm_same_device(tsvm_device_of(source), tsvm_device_of(target))) {
        tsvm_tensor *moved;
        TSVM_TRY(tsvm_to_device(call, source, tsvm_device_of(target), &moved));
        source = moved;
    }
    return run_copy(call, &job, target, source);
}

tsvm_status *tsvm_copy_into(tsvm_op_call *call, const tsvm_tensor *target,
                            const tsvm_tensor *source) {
    if (tsvm_is_recording(call))
        return tsvm_record_copy(call, target, tsvm_of_tensor(source));
    bool fits = source->rank <= target->rank;
    for (int d = 0; fits && d < source->rank; d++)
        fits = source->size[d] == 1 ||
               source->size[d] == target->size[target->rank - source->rank + d];
    if (!fits)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "a source of sizes %s does not broadcast to the target's %s",
                          tsvm_show_sizes(source).text, tsvm_show_sizes(target).text);
    if (!tsvm_may_overlap(target, source))
        return copy_apart(call, target, source);
    if (tsvm_can_write_while_reading(target, source))
        return NULL; /* they are the same elements */
    tsvm_tensor *snapshot;
    TSVM_TRY(tsvm_clone(call, source, &snapshot));
    return copy_apart(call, target, snapshot);
}

static bool fits_in_integer(tsvm_value number, tsvm_dtype dtype) {
    bool is_signed = !tsvm_dtype_is_unsigned(dtype);
    int bits = tsvm_dtype_digits(dtype);
    int64_t most = INT64_MAX >> (63 - tsvm_min(bits, 63));
    /* A negative int may wrap into an unsigned dtype, and a negative float may not. */
    if (number.kind <= TSVM_INT)
        return number.i <= most && number.i >= -most - is_signed;
    double x = tsvm_number_to_float(number);
    return x <= ldexp(1, bits) - 1 && x >= (is_signed ? -ldexp(1, bits) : 0);
}

double tsvm_largest_finite(tsvm_dtype dtype) {
    if (tsvm_dtype_is_float8(dtype))
        return tsvm_float8_to_float(
            dtype, dtype == TSVM_FLOAT8_E8M0FNU ? 0xFE : tsvm_float8_format_of(dtype).largest);
    if (tsvm_dtype_is_half(dtype))
        return dtype == TSVM_FLOAT16 ? 65504 : 0x1.FEp127;
    return dtype == TSVM_FLOAT32 ? FLT_MAX : DBL_MAX;
}

tsvm_status *tsvm_expect_number_fits(tsvm_value number, tsvm_dtype dtype) {
    double x = tsvm_number_to_float(number);
    if (dtype == TSVM_BOOL8 || tsvm_dtype_is_complex(dtype))
        return NULL;
    if (number.kind == TSVM_COMPLEX && number.z->imaginary != 0)
        return tsvm_error(TSVM_ERR_VALUE, "a complex number can't be converted to %s",
                          tsvm_dtype_name(dtype));
    if (tsvm_dtype_is_integer(dtype) ? fits_in_integer(number, dtype)
                                     : fabs(x) <= tsvm_largest_finite(dtype) || !isfinite(x))
        return NULL;
    return tsvm_error(TSVM_ERR_VALUE, "%g can't be converted to %s without overflow", x,
                      tsvm_dtype_name(dtype));
}

tsvm_status *tsvm_fill_with(tsvm_op_call *call, const tsvm_tensor *target, tsvm_value number) {
    if (tsvm_is_recording(call))
        return tsvm_record_copy(call, target, number);
    TSVM_TRY(tsvm_expect_number_fits(number, target->dtype));
    tsvm_copy job;
    job.loop.operand[1].dtype = target->dtype;
    tsvm_element_store(target->dtype, &job.loop.operand[1].constant, number);
    /* An expanded tensor may be filled: each of its elements is written once. */
    tsvm_tensor *distinct = NULL;
    for (int d = 0; d < target->rank; d++) {
        if (target->stride[d] != 0 || target->size[d] <= 1)
            continue;
        if (!distinct)
            TSVM_TRY(tsvm_alias(call, target, &distinct));
        distinct->size[d] = 1;
    }
    return run_copy(call, &job, distinct ? distinct : target, NULL);
}

tsvm_status *tsvm_full(tsvm_op_call *call, tsvm_dtype dtype, int64_t rank, const int64_t *size,
                       tsvm_value number, tsvm_tensor **out) {
    TSVM_TRY(tsvm_empty(call, dtype, rank, size, out));
    return tsvm_fill_with(call, *out, number);
}

tsvm_status *tsvm_zeros(tsvm_op_call *call, tsvm_dtype dtype, int64_t rank, const int64_t *size,
                        tsvm_tensor **out) {
    return tsvm_full(call, dtype, rank, size, tsvm_of_int(0), out);
}

tsvm_status *tsvm_arange(tsvm_op_call *call, int64_t start, int64_t step, int64_t count,
                         tsvm_tensor **out) {
    TSVM_TRY(tsvm_empty(call, TSVM_INT64, 1, &count, out));
    tsvm_sequence job = {tsvm_data(*out), TSVM_INT64, count, true, start, step};
    return count == 0 ? NULL : tsvm_run_sequence(call, &job);
}

tsvm_status *tsvm_empty_like_in(tsvm_op_call *call, const tsvm_tensor *like, tsvm_dtype dtype,
                                int64_t format, tsvm_tensor **out) {
    if (format == TSVM_FORMAT_PRESERVE)
        return tsvm_empty_like(call, like, dtype, out);
    if (format < 0 || format > TSVM_FORMAT_CHANNELS_LAST_3D)
        return tsvm_error(TSVM_ERR_VALUE, "%" PRId64 " is not a memory format", format);
    bool channels_last = format != TSVM_FORMAT_CONTIGUOUS;
    int rank = format == TSVM_FORMAT_CHANNELS_LAST ? 4 : 5;
    if (channels_last)
        TSVM_TRY(tsvm_expect_rank(like, "a tensor in that channels-last format", rank, rank));
    return tsvm_empty_in_format(call, dtype, like->rank, like->size, channels_last, out);
}

static tsvm_status *copy_as(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_dtype dtype,
                            tsvm_memory_format format, tsvm_tensor **out) {
    TSVM_TRY(tsvm_empty_like_in(call, tensor, dtype, format, out));
    return copy_apart(call, *out, tensor);
}

static tsvm_status *itself(const tsvm_tensor *tensor, tsvm_tensor **out) {
    *out = (tsvm_tensor *)tensor;
    return NULL;
}

tsvm_status *tsvm_clone(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_tensor **out) {
    return copy_as(call, tensor, tensor->dtype, TSVM_FORMAT_PRESERVE, out);
}

tsvm_status *tsvm_cast(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_dtype dtype,
                       tsvm_tensor **out) {
    if (tensor->dtype == dtype)
        return itself(tensor, out);
    return copy_as(call, tensor, dtype, TSVM_FORMAT_PRESERVE, out);
}

tsvm_status *tsvm_contiguous_as(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_dtype dtype,
                                tsvm_tensor **out) {
    if (!tensor || (tensor->dtype == dtype && tsvm_is_contiguous(tensor)))
        return itself(tensor, out);
    return copy_as(call, tensor, dtype, TSVM_FORMAT_CONTIGUOUS, out);
}

tsvm_status *tsvm_contiguous(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_tensor **out) {
    return tsvm_contiguous_as(call, tensor, tensor->dtype, out);
}

tsvm_status *tsvm_channels_last(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_tensor **out) {
    if (tsvm_is_channels_last(tensor))
        return itself(tensor, out);
    TSVM_TRY(tsvm_empty_in_format(call, tensor->dtype, tensor->rank, tensor->size, true, out));
    return copy_apart(call, *out, tensor);
}

tsvm_status *tsvm_contiguous_copy(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    TSVM_TRY(tsvm_empty(call, x->dtype, x->rank, x->size, out));
    return tsvm_copy_into(call, *out, x);
}

tsvm_status *tsvm_read_on_host(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    tsvm_tensor *copy;
    TSVM_TRY(tsvm_to_device(call, x, (tsvm_device){0}, &copy));
    tsvm_device device = call->device;
    call->device = (tsvm_device){0};
    tsvm_status *status = tsvm_contiguous(call, copy, out);
    call->device = device;
    return status;
}

tsvm_status *tsvm_return_in_self(tsvm_op_call *call, const tsvm_tensor *result) {
    const tsvm_tensor *self = tsvm_arg_tensor(call, 0);
    if (result != self) {
        if (!tsvm_can_cast(result->dtype, self->dtype))
            return tsvm_error(TSVM_ERR_TYPE, "a %s result can't be written in place to %s",
                              tsvm_dtype_name(result->dtype), tsvm_dtype_name(self->dtype));
        if (!tsvm_same_sizes(result, self))
            return tsvm_error(TSVM_ERR_SHAPE,
                              "a result of sizes %s can't be written in place to %s",
                              tsvm_show_sizes(result).text, tsvm_show_sizes(self).text);
        TSVM_TRY(tsvm_expect_no_self_overlap(self));
        TSVM_TRY(tsvm_copy_into(call, self, result));
    }
    return tsvm_return_tensor(call, self);
}
