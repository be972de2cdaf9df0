/* What the CPU's algorithms for convolution share.
 *
 * Each takes a descriptor in normal form: nothing is empty, the weights are packed, the input
 * and the output are channels-last, the output's pixels are evenly spaced at stride[4], and a
 * dimension of size 1 has the stride that goes with that. */
#pragma once

#include "ops/compute/cpu/product/product.h"

enum { TSVM_BATCH, TSVM_CHANNEL, TSVM_DEPTH, TSVM_HEIGHT, TSVM_WIDTH };

/* How weights are packed. It follows from their shape, since the image's is not known by then. */
typedef enum {
    TSVM_CONV_DENSE,      /* for each group, panels whose rows go by tap and then by channel */
    TSVM_CONV_DEPTHWISE,  /* see ops/compute/cpu/product/depthwise.h */
    TSVM_CONV_TRANSPOSED, /* for each group, panels whose columns go by tap and then by channel */
} tsvm_conv_form;

tsvm_conv_form tsvm_conv_form_of(tsvm_isa isa, tsvm_product_dtypes dtypes, const tsvm_ncdhw *weight,
                                 const tsvm_conv_geometry *geometry);
/* Packs into scratch memory, for one call. */
tsvm_status *tsvm_pack_conv_briefly(tsvm_exec *exec, const tsvm_conv *conv, tsvm_packed *out);

/* A transposed convolution's scales, repeated for each tap as its columns are. NULL stays NULL. */
tsvm_status *tsvm_scales_by_tap(tsvm_exec *exec, const tsvm_ncdhw *weight, int64_t groups,
                                const float **scale);

/* Whether Winograd is allowed, and likely to beat the direct algorithm. Any strides will do. */
bool tsvm_winograd_pays(const tsvm_exec *exec, const tsvm_conv *conv);
tsvm_status *tsvm_conv_winograd(tsvm_exec *exec, const tsvm_conv *conv);
tsvm_status *tsvm_conv_depthwise(tsvm_exec *exec, const tsvm_conv *conv);
tsvm_status *tsvm_conv_transposed(tsvm_exec *exec, const tsvm_conv *conv);

static inline int64_t tsvm_ncdhw_area(const tsvm_ncdhw *image) {
    return image->size[TSVM_DEPTH] * image->size[TSVM_HEIGHT] * image->size[TSVM_WIDTH];
}

/* Whether the image is channels-last with evenly spaced pixels. If so, it gets the strides of
 * normal form. */
bool tsvm_ncdhw_normalise(tsvm_ncdhw *image);
/* Gives `image`, whose sizes are set, channels-last strides and scratch memory. */
tsvm_status *tsvm_ncdhw_scratch(tsvm_exec *exec, tsvm_dtype dtype, tsvm_ncdhw *image);
/* The sizes are those of `to`. */
void tsvm_ncdhw_copy(tsvm_exec *exec, tsvm_dtype dtype, const tsvm_ncdhw *to,
                     const tsvm_ncdhw *from);
