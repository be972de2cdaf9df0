/* What the view operators share. One handler makes a view, and its row's variant says what
 * becomes of it. */
#pragma once

#include "ops/library/elementwise/copy.h"
#include "ops/library/views/views.h"

typedef enum {
    TSVM_FORM_VIEW,     /* the view is the result */
    TSVM_FORM_COPY,     /* name_copy: a contiguous copy of it is */
    TSVM_FORM_IN_PLACE, /* name_: the first argument takes its layout */
    TSVM_FORM_SCATTER,  /* name_scatter: it is a view of a copy, and receives the second argument */
} tsvm_view_form;

/* The flags and the variant of each form's rows. */
#define TSVM_VIEW_ROW TSVM_OP_ANY_DEVICE, TSVM_FORM_VIEW
#define TSVM_COPY_ROW 0, TSVM_FORM_COPY
#define TSVM_IN_PLACE_ROW TSVM_OP_ANY_DEVICE | TSVM_OP_RESHAPES, TSVM_FORM_IN_PLACE
#define TSVM_SCATTER_ROW 0, TSVM_FORM_SCATTER

/* For all forms but the last. */
tsvm_status *tsvm_return_view(tsvm_op_call *call, const tsvm_tensor *view);
/* Gives `tensor` the storage, dtype and layout of `view`. */
void tsvm_become(tsvm_tensor *tensor, const tsvm_tensor *view);

/* Only the stride of a dimension that is never stepped along can overflow, so any value will do. */
static inline int64_t tsvm_stride_times(int64_t stride, int64_t factor) {
    int64_t product;
    return __builtin_mul_overflow(stride, factor, &product) ? stride : product;
}

static inline void tsvm_remove_dim(tsvm_tensor *view, int dim) {
    view->rank--;
    for (int d = dim; d < view->rank; d++) {
        view->size[d] = view->size[d + 1];
        view->stride[d] = view->stride[d + 1];
    }
}

/* Fails where the rank is at its limit. */
tsvm_status *tsvm_insert_dim(tsvm_tensor *view, int dim, int64_t size, int64_t stride);
/* tsvm_wrap_dim, for operators that refuse a tensor with no dimensions. */
tsvm_status *tsvm_existing_dim(const tsvm_tensor *x, int64_t dim, int *out);
/* Adds dimensions of size 1, as atleast_1d, atleast_2d and atleast_3d do. */
tsvm_status *tsvm_at_least(tsvm_op_call *call, const tsvm_tensor *x, int rank, tsvm_tensor **out);

static inline void tsvm_set_tensor_item(tsvm_list *list, size_t at, const tsvm_tensor *tensor) {
    list->items[at] = tsvm_retain(tsvm_of_tensor(tensor));
}

/* An int list, or the sizes of a tensor. */
tsvm_status *tsvm_arg_shape(const tsvm_op_call *call, int at, tsvm_ints *out);

/* The rank that a channels-last memory format is for, and 0 for the other formats. */
static inline int tsvm_channels_last_rank(int64_t format) {
    return format == TSVM_FORMAT_CHANNELS_LAST ? 4 : format == TSVM_FORMAT_CHANNELS_LAST_3D ? 5 : 0;
}
