/* See memory_format.h. */
#include "ops/compute/cuda/runtime/memory_format.h"

#include "ops/compute/primitives/iterator.h"
#include "ops/compute/primitives/pointwise.h"

/* Innermost first. */
static const int *order_of(bool channels_last) {
    static const int orders[2][5] = {{4, 3, 2, 1, 0}, {1, 4, 3, 2, 0}};
    return orders[channels_last];
}

bool tsvm_is_nested(const tsvm_ncdhw *tensor, bool channels_last, int64_t *stride) {
    int64_t reach = 1;
    for (int i = 0; i < 5; i++) {
        int d = order_of(channels_last)[i];
        stride[d] = tensor->size[d] == 1 ? reach : tensor->stride[d];
        if (stride[d] < reach || (i == 0 && stride[d] > 1))
            return false;
        reach = stride[d] * tensor->size[d];
    }
    return true;
}

bool tsvm_is_dense_in(const tsvm_ncdhw *tensor, bool channels_last) {
    int64_t stride[5];
    return tsvm_is_nested(tensor, channels_last, stride) &&
           stride[0] * tensor->size[0] == tsvm_ncdhw_count(tensor);
}

tsvm_status *tsvm_make_dense(tsvm_queue *queue, tsvm_dtype dtype, bool channels_last,
                             tsvm_ncdhw *tensor) {
    if (tsvm_is_dense_in(tensor, channels_last))
        return NULL;
    tsvm_copy copy = {{5, 2, .operand = {{NULL, dtype}, {tensor->data, dtype}}}};
    int64_t reach = 1;
    for (int i = 0; i < 5; i++) {
        int d = order_of(channels_last)[i];
        copy.loop.size[i] = tensor->size[d];
        copy.loop.operand[1].stride[i] = tensor->stride[d];
        copy.loop.operand[0].stride[i] = tensor->stride[d] = reach;
        reach *= tensor->size[d];
    }
    TSVM_TRY(tsvm_gpu_scratch(queue, reach, tsvm_element_size(dtype), &tensor->data));
    copy.loop.operand[0].data = tensor->data;
    tsvm_loop_finish(&copy.loop);
    return tsvm_cuda_copy(queue, &copy);
}
