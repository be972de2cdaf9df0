/* Quantised tensors. Their elements are integer levels, and a level q stands for
 * (q - zero point) * scale. A tensor is of this kind exactly where it has one of these dtypes. */
#pragma once

#include "vm/value/tensor.h"

/* Numbered as in PyTorch. */
typedef enum {
    TSVM_PER_TENSOR = 0,
    TSVM_PER_CHANNEL = 1,
    TSVM_PER_CHANNEL_FRACTIONAL = 4, /* its zero points need not be whole */
} tsvm_qscheme;

/* PyTorch's names by number, with the two symmetric schemes that only observers use. */
extern const char *const tsvm_qscheme_names[TSVM_PER_CHANNEL_FRACTIONAL + 1];

typedef struct {
    tsvm_qscheme scheme;
    int64_t axis; /* of the channels; -1 for TSVM_PER_TENSOR */
    int64_t count;
    const double *scales, *zero_points;
} tsvm_qparams;

static inline bool tsvm_is_quantised(const tsvm_tensor *tensor) {
    return tensor->kind == TSVM_QUANTISED;
}
/* The integer dtype that holds a quantised dtype's levels; any other number is itself. */
tsvm_dtype tsvm_level_dtype(int64_t dtype);
/* The reverse, or TSVM_NO_DTYPE. */
tsvm_dtype tsvm_quantised_dtype(tsvm_dtype levels);
/* The least and the greatest value of an integer dtype of up to 32 bits. */
void tsvm_level_range(tsvm_dtype levels, int64_t *low, int64_t *high);

/* The numbers are on the host, and last as long as the tensor has them. */
tsvm_qparams tsvm_qparams_of(const tsvm_tensor *quantised);
bool tsvm_same_qparams(const tsvm_tensor *a, const tsvm_tensor *b);

/* These change a tensor that the caller has just made. The first two make plain levels quantised,
 * and check the parameters against them. */
tsvm_status *tsvm_set_qparams(tsvm_tensor *levels, const tsvm_qparams *params);
/* Each of `scales` and `zero_points` is a number, a list of them, or a real tensor on the host. */
tsvm_status *tsvm_set_qparams_from(tsvm_tensor *levels, int64_t scheme, int64_t axis,
                                   tsvm_value scales, tsvm_value zero_points);
/* `levels` has the level dtype of `source`, and as many channels along `axis`. */
void tsvm_share_qparams(tsvm_tensor *levels, const tsvm_tensor *source, int axis);
/* Leaves the plain levels. */
void tsvm_drop_qparams(tsvm_tensor *quantised);
