/* Passes tensors between tsvm and NumPy, PyTorch, CuPy or any other library that speaks DLPack 1,
 * with no copy. The conventions are those of tsvm.h. Include dlpack.h too to look inside the
 * struct. */
#ifndef TSVM_DLPACK_H
#define TSVM_DLPACK_H

#include "tsvm.h"

#ifdef __cplusplus
extern "C" {
#endif

struct DLManagedTensorVersioned;

/* Shares a tensor's memory, on the CPU or a GPU. Whoever takes `*out` calls its deleter once, on
 * any thread; it may outlive `value` and every other handle. The elements are complete, whatever
 * stream the consumer uses. As tsvm.h says, its work may still be queued when it calls the deleter.
 */
TSVM_API tsvm_status *tsvm_value_to_dlpack(const tsvm_value *value,
                                           struct DLManagedTensorVersioned **out);

/* As tsvm_value_wrap_tensor, or for a GPU's memory as tsvm_context_wrap_tensor; only that needs a
 * `context`. On success tsvm owns `tensor` and calls its deleter, and on failure the caller still
 * does. The producer's work must be on the default stream, or ordered before the one from
 * tsvm_context_stream. A tensor that is marked read-only is copied, since a model may write to its
 * arguments. */
TSVM_API tsvm_status *tsvm_value_from_dlpack(tsvm_context *context,
                                             struct DLManagedTensorVersioned *tensor,
                                             tsvm_value **out);

#ifdef __cplusplus
}
#endif

#endif
