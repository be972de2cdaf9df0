/* Recording, for gradients. While tsvm_is_recording, each function of ops/tensor that has a
 * derivative starts by handing over to its twin below. The twin, in ops/autograd, pauses the
 * recording, calls the function again, and adds a node to the tape. So a handler that is written
 * with those functions has a derivative, and they may take any fast path.
 *
 * Any other use of tsvm_data on a tensor that a gradient flows through exposes it. The operator's
 * results then get a node that fails, with the operator's name, if a gradient reaches it. */
#pragma once

#include "ops/compute/primitives/formulas.h"
#include "ops/compute/primitives/indexing.h"
#include "ops/compute/primitives/reduce.h"
#include "ops/compute/primitives/softmax.h"
#include "vm/operator/tensors.h"

/* Whether gradients are on, and one flows through an argument of the running operator. */
static inline bool tsvm_is_recording(const tsvm_op_call *call) {
    return __builtin_expect(call->exec->recording, false);
}

/* Gives the status of an expression, which is evaluated with the recording paused. */
#define TSVM_UNRECORDED(call, ...)                                                                 \
    __extension__({                                                                                \
        bool was_recording_ = (call)->exec->recording;                                             \
        (call)->exec->recording = false;                                                           \
        tsvm_status *unrecorded_ = (__VA_ARGS__);                                                  \
        (call)->exec->recording = was_recording_;                                                  \
        unrecorded_;                                                                               \
    })

/* A view with no history, as for code that only tests or orders the elements. */
tsvm_status *tsvm_detached(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);

tsvm_status *tsvm_record_formula(tsvm_op_call *call, tsvm_formula formula,
                                 const tsvm_value *operands, tsvm_dtype dtype, bool last,
                                 tsvm_tensor **out);

/* tsvm_copy_into, or for a number tsvm_fill_with. */
tsvm_status *tsvm_record_copy(tsvm_op_call *call, const tsvm_tensor *target, tsvm_value source);
tsvm_status *tsvm_record_cat(tsvm_op_call *call, const tsvm_value *tensors, size_t count,
                             int64_t dim, tsvm_tensor **out);
tsvm_status *tsvm_record_gather(tsvm_op_call *call, const tsvm_pairs *selection,
                                const tsvm_tensor *target);
tsvm_status *tsvm_record_scatter(tsvm_op_call *call, const tsvm_pairs *selection,
                                 const tsvm_tensor *source, tsvm_combine combine);

tsvm_status *tsvm_record_accumulate(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x,
                                    uint32_t dims, bool keep, tsvm_dtype dtype, double divisor,
                                    tsvm_tensor **out);
/* tsvm_amax or tsvm_amin. */
tsvm_status *tsvm_record_extreme(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x,
                                 uint32_t dims, bool keep, tsvm_tensor **out);
tsvm_status *tsvm_record_extremes(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x,
                                  int dim, bool keep, tsvm_tensor **values, tsvm_tensor **indices);
/* For a finite order. */
tsvm_status *tsvm_record_vector_norm(tsvm_op_call *call, const tsvm_tensor *x, double order,
                                     uint32_t dims, bool keep, tsvm_tensor **out);
tsvm_status *tsvm_record_spread(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims,
                                double correction, bool keep, bool root, tsvm_tensor **spread,
                                tsvm_tensor **mean);
tsvm_status *tsvm_record_running(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x,
                                 int dim, tsvm_dtype dtype, tsvm_tensor **out,
                                 tsvm_tensor **indices);
tsvm_status *tsvm_record_softmax(tsvm_op_call *call, tsvm_softmax_kind kind,
                                 const tsvm_tensor *input, int64_t dim, tsvm_tensor **out);

/* These have their types declared beside the functions that they record. */
struct tsvm_attention_inputs;
struct tsvm_convolution;
struct tsvm_normalisation;

tsvm_status *tsvm_record_matmul(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_tensor *b,
                                tsvm_tensor **out);
/* `transposed` is NULL, or the weight's transpose with a packed form of its own. */
tsvm_status *tsvm_record_linear(tsvm_op_call *call, const tsvm_tensor *input,
                                const tsvm_tensor *weight, const tsvm_tensor *bias,
                                const tsvm_tensor *transposed, tsvm_tensor **out);
tsvm_status *tsvm_record_convolution(tsvm_op_call *call, const struct tsvm_convolution *conv,
                                     const tsvm_tensor *input, tsvm_tensor **out);
tsvm_status *tsvm_record_normalisation(tsvm_op_call *call, struct tsvm_normalisation *norm);
tsvm_status *tsvm_record_attention(tsvm_op_call *call, const struct tsvm_attention_inputs *inputs,
                                   tsvm_tensor **out);
