/* A GPU's weights stay plain tensors, which cuBLAS and cuDNN can read too. A scale is folded in,
 * and a convolution's weight is made channels-last, as the layout pass will make its input. */
#include "ops/compute/cuda/launchers/weights.h"

static void scale_taps(const tsvm_ncdhw *from, const tsvm_ncdhw *to, int64_t first, int64_t second,
                       float scale) {
    const float *source = (float *)from->data + first * from->stride[0] + second * from->stride[1];
    float *target = (float *)to->data + first * to->stride[0] + second * to->stride[1];
    for (int64_t z = 0; z < from->size[2]; z++)
        for (int64_t y = 0; y < from->size[3]; y++)
            for (int64_t x = 0; x < from->size[4]; x++)
                target[z * to->stride[2] + y * to->stride[3] + x * to->stride[4]] =
                    scale * source[z * from->stride[2] + y * from->stride[3] + x * from->stride[4]];
}

static void rewrite(const tsvm_weight_request *request, const tsvm_tensor *target) {
    tsvm_ncdhw from = tsvm_ncdhw_of(request->weight, target->rank - 2);
    tsvm_ncdhw to = tsvm_ncdhw_of(target, target->rank - 2);
    const float *scale = request->scale;
    bool is_transposed = request->geometry && request->geometry->transposed;
    int64_t group_size = is_transposed ? from.size[0] / request->geometry->groups : 1;
    for (int64_t i = 0; i < from.size[0]; i++)
        for (int64_t j = 0; j < from.size[1]; j++)
            scale_taps(&from, &to, i, j,
                       !scale ? 1 : scale[is_transposed ? i / group_size * from.size[1] + j : i]);
}

static tsvm_status *prepare(tsvm_exec *exec, const tsvm_weight_request *request,
                            tsvm_prepared_weight *out) {
    (void)exec;
    const tsvm_tensor *weight = request->weight;
    out->made_channels_last = request->geometry && !request->geometry->transposed &&
                              weight->dtype == TSVM_FLOAT32 && weight->rank > 3 &&
                              weight->size[1] > 1 &&
                              weight->size[0] * weight->size[1] < tsvm_numel(weight) &&
                              !tsvm_suggests_channels_last(weight);
    if (weight->dtype != TSVM_FLOAT32 || (!request->scale && !out->made_channels_last))
        return NULL;
    /* Otherwise the strides stay, since they choose the format of a convolution's result. */
    const int64_t *stride = tsvm_is_dense(weight) ? weight->stride : NULL;
    int64_t channels_last[TSVM_MAX_RANK];
    if (out->made_channels_last) {
        tsvm_channels_last_strides(weight->rank, weight->size, channels_last);
        stride = channels_last;
    }
    tsvm_tensor *rewritten;
    TSVM_TRY(tsvm_tensor_new(TSVM_FLOAT32, weight->rank, weight->size, stride, &rewritten));
    rewrite(request, rewritten);
    out->rewritten = tsvm_of_tensor(rewritten);
    return NULL;
}

/* The tiles have no registers to spare for an input activation beyond a clamp. */
const tsvm_product_services tsvm_cuda_product_services = {.prepare = prepare};
