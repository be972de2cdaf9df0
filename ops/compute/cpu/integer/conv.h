/* What the CPU's algorithms for quantised products share. Each takes a job whose input is levels.
 */
#pragma once

#include "ops/compute/cpu/integer/kernels.h"
#include "ops/compute/cpu/product/conv.h"

/* A weight as a matrix for each group. A column's depth goes by tap and then by input channel. If
 * the convolution is transposed, it is the columns that go by tap and then by channel. */
typedef struct {
    int64_t groups, columns, depth;
    int64_t padded_depth, width, panels; /* of each group */
    int8_t *data;
    int32_t *column_sums;         /* for each column of each panel */
    tsvm_panel_limits *limits;    /* for each panel */
    tsvm_panel_limits *strictest; /* of those */
} tsvm_integer_panels;

/* Those of conv->packed, or else new ones in scratch memory. */
tsvm_status *tsvm_find_integer_panels(tsvm_exec *exec, const tsvm_conv *conv,
                                      tsvm_integer_panels *out);

/* Multiplies the panels by the input's windows. Where `raw` is given, the windows are single
 * pixels, and it receives the sums, with all groups' columns in each row. */
tsvm_status *tsvm_integer_product(tsvm_exec *exec, const tsvm_finishing *finishing,
                                  const tsvm_integer_panels *panels, int32_t *raw);
tsvm_status *tsvm_integer_transposed(tsvm_exec *exec, const tsvm_finishing *finishing,
                                     const tsvm_integer_panels *panels);
/* Leaves *done false unless it applies and is likely to win. It leaves the activation out. */
tsvm_status *tsvm_integer_winograd(tsvm_exec *exec, const tsvm_finishing *finishing,
                                   const tsvm_integer_panels *panels, bool *done);

/* Whether each filter reads one channel, and has few enough taps. */
bool tsvm_is_integer_depthwise(const tsvm_ncdhw *weight, const tsvm_conv_geometry *geometry);
/* For such a weight. Leaves *done false where the dilation or the stride is absurd. It leaves the
 * activation out. */
tsvm_status *tsvm_integer_depthwise(tsvm_exec *exec, const tsvm_finishing *finishing, bool *done);

/* Copies the windows of `count` output pixels, over one group's channels, to rows of the panels'
 * padded depth. Padding has the zero point's level. */
void tsvm_gather_windows(const tsvm_quantised_conv *job, const tsvm_integer_panels *panels,
                         int64_t group, int64_t pixel, int64_t count, uint8_t *to);

/* The whole epilogue. */
void tsvm_finish_sums(tsvm_isa isa, const tsvm_finishing *finishing, const tsvm_sums *sums);

static inline int32_t tsvm_weight_zero(const tsvm_quantised_conv *job, int64_t channel) {
    return job->weight_zero ? job->weight_zero[channel * job->zero_step] : 0;
}

static inline int64_t tsvm_ncdhw_pixels(const tsvm_ncdhw *image) {
    return image->size[TSVM_BATCH] * tsvm_ncdhw_area(image);
}
