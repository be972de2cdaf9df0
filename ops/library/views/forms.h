/* What the view operators share. One handler makes a view, and its row's variant says what
 * becomes of it. */
#pragma once

#include "ops/tensor/copy.h"
#include "ops/tensor/views.h"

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
/* An int list, or the sizes of a tensor. */
tsvm_status *tsvm_arg_shape(const tsvm_op_call *call, int at, tsvm_ints *out);
