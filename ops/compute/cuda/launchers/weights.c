/* A GPU's weights stay plain tensors, which cuBLAS and cuDNN can read too. A scale is folded in
 * where the dtype has the range,
 * and a convolution's weight is made channels-last, as the layout pass will make its input. */
#include "ops/compute/cuda/launchers/weights.h"

#include "ops/compute/portable/element.h"
#include "ops/compute/portable/ncdhw.h"

/* The weight as filters, of which each has one scale. */
typedef struct {
    tsvm_dtype dtype;
    tsvm_ncdhw from;
    const float *scale;
    int64_t group_size; /* of a transposed weight's input channels; else 0 */
} filters;

static int64_t filter_of(const filters *all, const int64_t *position) {
    return all->group_size ? position[0] / all->group_size * all->from.size[1] + position[1]
                           : position[0];
}

static float scaled_at(const filters *all, const int64_t *position) {
    float weight =
        tsvm_load_f32(all->dtype, all->from.data, tsvm_ncdhw_offset(&all->from, position));
    return all->scale ? all->scale[filter_of(all, position)] * weight : weight;
}

/* Whether each filter's largest weight stays a normal float16. The others then lose no more than
 * its rounding does. */
static tsvm_status *fits_float16(const filters *all, int64_t count, bool *out) {
    float *largest;
    TSVM_TRY(tsvm_alloc_zeroed(count, sizeof *largest, &largest));
    int64_t position[5] = {0};
    for (int64_t i = tsvm_ncdhw_count(&all->from); i > 0; i--) {
        float *of_filter = &largest[filter_of(all, position)];
        *of_filter = fmaxf(*of_filter, fabsf(scaled_at(all, position)));
        tsvm_ncdhw_advance(&all->from, position);
    }
    *out = true;
    for (int64_t i = 0; i < count; i++)
        *out &= largest[i] == 0 || (largest[i] >= 0x1p-14F && largest[i] <= 65504);
    tsvm_free(largest);
    return NULL;
}

static void rewrite(const filters *all, const tsvm_tensor *target) {
    tsvm_ncdhw to = tsvm_ncdhw_of(target, target->rank - 2);
    int64_t position[5] = {0};
    for (int64_t i = tsvm_ncdhw_count(&to); i > 0; i--) {
        tsvm_store_f32(all->dtype, to.data, tsvm_ncdhw_offset(&to, position),
                       scaled_at(all, position));
        tsvm_ncdhw_advance(&to, position);
    }
}

static tsvm_status *prepare(tsvm_exec *exec, const tsvm_weight_request *request,
                            tsvm_prepared_weight *out) {
    (void)exec;
    const tsvm_tensor *weight = request->weight;
    const tsvm_conv_geometry *geometry = request->geometry;
    if (weight->dtype != TSVM_FLOAT32 && !tsvm_dtype_is_half(weight->dtype))
        return NULL;
    filters all = {weight->dtype, tsvm_ncdhw_of(weight, weight->rank - 2), request->scale,
                   geometry && geometry->transposed ? weight->size[0] / geometry->groups : 0};
    bool folds = true;
    if (all.scale && weight->dtype == TSVM_FLOAT16)
        TSVM_TRY(fits_float16(&all, tsvm_output_channels(weight, geometry), &folds));
    all.scale = folds ? all.scale : NULL;
    out->leaves_scale = !folds;
    out->made_channels_last = geometry && weight->rank > 3 && weight->size[1] > 1 &&
                              weight->size[0] * weight->size[1] < tsvm_numel(weight) &&
                              !tsvm_suggests_channels_last(weight);
    if (!all.scale && !out->made_channels_last)
        return NULL;
    /* Otherwise the strides stay, since they choose the format of a convolution's result. */
    const int64_t *stride = tsvm_is_dense(weight) ? weight->stride : NULL;
    int64_t channels_last[TSVM_MAX_RANK];
    if (out->made_channels_last) {
        tsvm_channels_last_strides(weight->rank, weight->size, channels_last);
        stride = channels_last;
    }
    tsvm_tensor *rewritten;
    TSVM_TRY(tsvm_tensor_new(weight->dtype, weight->rank, weight->size, stride, &rewritten));
    rewrite(&all, rewritten);
    out->rewritten = tsvm_of_tensor(rewritten);
    return NULL;
}

/* The tiles have no registers to spare for an input activation beyond a clamp. */
const tsvm_product_services tsvm_cuda_product_services = {.prepare = prepare};
