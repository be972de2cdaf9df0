/* Softmax along one dimension. */
#include "ops/tensor/nn/softmax.h"

#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/copy.h"
#include "ops/tensor/record.h"

tsvm_status *tsvm_softmax_along(tsvm_op_call *call, tsvm_softmax_kind kind,
                                const tsvm_tensor *input, int64_t dim, tsvm_tensor **out) {
    if (tsvm_is_recording(call))
        return tsvm_record_softmax(call, kind, input, dim, out);
    int along;
    TSVM_TRY(tsvm_wrap_dim(dim, input->rank, &along));
    if (tsvm_numel(input) == 0)
        return tsvm_empty(call, input->dtype, input->rank, input->size, out);
    TSVM_TRY(tsvm_expect_floating(input, "input"));
    tsvm_softmax job = {tsvm_primitive_dtype(call, input->dtype), kind, 1, 1, 1};
    for (int d = 0; d < input->rank; d++)
        *(d < along ? &job.outer : d == along ? &job.length : &job.inner) *= input->size[d];
    tsvm_tensor *source, *result;
    TSVM_TRY(tsvm_contiguous_as(call, input, job.dtype, &source));
    result = source;
    if (source == input)
        TSVM_TRY(tsvm_empty(call, job.dtype, input->rank, input->size, &result));
    job.input = tsvm_data(source);
    job.out = tsvm_data(result);
    TSVM_TRY(tsvm_run_softmax(call, &job));
    return tsvm_cast(call, result, input->dtype, out);
}
