/* Copies, casts and fills, for handlers. Results are temporaries: see vm/operator/tensors.h. */
#pragma once

#include "vm/operator/tensors.h"

/* copy_: broadcasts, casts and crosses devices. `target` is fresh, or ready to be written. */
tsvm_status *tsvm_copy_into(tsvm_op_call *call, const tsvm_tensor *target,
                            const tsvm_tensor *source);
/* fill_: a number that the dtype can't hold is an error. */
tsvm_status *tsvm_fill_with(tsvm_op_call *call, const tsvm_tensor *target, tsvm_value number);
tsvm_status *tsvm_full(tsvm_op_call *call, tsvm_dtype dtype, int64_t rank, const int64_t *size,
                       tsvm_value number, tsvm_tensor **out);
tsvm_status *tsvm_zeros(tsvm_op_call *call, tsvm_dtype dtype, int64_t rank, const int64_t *size,
                        tsvm_tensor **out);
/* The error that fill_ gives for such a number. */
tsvm_status *tsvm_expect_number_fits(tsvm_value number, tsvm_dtype dtype);
/* Of a floating dtype. */
double tsvm_largest_finite(tsvm_dtype dtype);
/* int64: start, start + step, and so on. */
tsvm_status *tsvm_arange(tsvm_op_call *call, int64_t start, int64_t step, int64_t count,
                         tsvm_tensor **out);

/* Always a fresh tensor, in the order of the input's strides. */
tsvm_status *tsvm_clone(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_tensor **out);

/* PyTorch's numbers for them. */
typedef enum {
    TSVM_FORMAT_CONTIGUOUS,
    TSVM_FORMAT_PRESERVE,
    TSVM_FORMAT_CHANNELS_LAST,
    TSVM_FORMAT_CHANNELS_LAST_3D,
} tsvm_memory_format;

/* With the sizes of `like`, of which only PRESERVE needs more. `format` is checked. */
tsvm_status *tsvm_empty_like_in(tsvm_op_call *call, const tsvm_tensor *like, tsvm_dtype dtype,
                                int64_t format, tsvm_tensor **out);

/* These give the input itself where it is already as asked. */
tsvm_status *tsvm_cast(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_dtype dtype,
                       tsvm_tensor **out);
tsvm_status *tsvm_contiguous(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_tensor **out);
/* Both in one pass. A NULL `tensor` gives NULL, which suits optional arguments. */
tsvm_status *tsvm_contiguous_as(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_dtype dtype,
                                tsvm_tensor **out);
tsvm_status *tsvm_channels_last(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_tensor **out);

/* What primitives compute in: float32 for narrower floats, int64 for integers and bool. */
static inline tsvm_dtype tsvm_compute_dtype(tsvm_dtype dtype) {
    if (tsvm_dtype_is_half(dtype) || tsvm_dtype_is_float8(dtype))
        return TSVM_FLOAT32;
    return tsvm_dtype_category(dtype) <= 1 ? TSVM_INT64 : dtype;
}

/* What the call's device takes such elements as, in norms, softmax, pools and attention. Where that
 * is a half type, it computes in float32 and rounds once. */
static inline tsvm_dtype tsvm_primitive_dtype(const tsvm_op_call *call, tsvm_dtype dtype) {
    bool stays = call->device.kind != TSVM_CPU && tsvm_dtype_is_half(dtype);
    return stays ? dtype : tsvm_compute_dtype(dtype);
}

/* A fresh tensor, even where `x` is contiguous already. */
tsvm_status *tsvm_contiguous_copy(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);
/* A contiguous CPU tensor with the elements of `x`, for the few that decide a result's sizes. */
tsvm_status *tsvm_read_on_host(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);

/* A temporary on the host, not initialised. tsvm_to_device takes it to the call's device. */
static inline tsvm_status *tsvm_empty_on_host(tsvm_op_call *call, tsvm_dtype dtype, int rank,
                                              const int64_t *size, tsvm_tensor **out) {
    TSVM_TRY(tsvm_tensor_new(dtype, rank, size, NULL, out));
    return tsvm_exec_hold(call->exec, &(*out)->ref);
}

/* Ends a handler that writes its first argument: copies `result` there, unless it is there. */
tsvm_status *tsvm_return_in_self(tsvm_op_call *call, const tsvm_tensor *result);
