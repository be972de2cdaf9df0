/* Joins, pads and rearrangements, for composites. Results are fresh temporaries. Each checks its
 * arguments as the operator of that name does. */
#pragma once

#include "ops/tensor/views.h"

/* `tensors` are values, as a list holds them. */
tsvm_status *tsvm_cat(tsvm_op_call *call, const tsvm_value *tensors, size_t count, int64_t dim,
                      tsvm_tensor **out);
tsvm_status *tsvm_stack(tsvm_op_call *call, const tsvm_value *tensors, size_t count, int64_t dim,
                        tsvm_tensor **out);
tsvm_status *tsvm_expect_some_tensors(size_t count);

/* Zeroes the elements of the last two dimensions below, or above, a diagonal. */
tsvm_status *tsvm_triangle(tsvm_op_call *call, const tsvm_tensor *x, int64_t diagonal, bool upper,
                           tsvm_tensor **out);
/* Ones on a diagonal and on one side of it, and else zeros. Each row is a window on one line, a
 * step further back than the row above. */
tsvm_status *tsvm_triangle_mask(tsvm_op_call *call, tsvm_dtype dtype, const int64_t size[2],
                                int64_t diagonal, bool upper, tsvm_tensor **out);
/* `shifts` has one for each dimension. */
tsvm_status *tsvm_roll(tsvm_op_call *call, const tsvm_tensor *x, const int64_t *shifts,
                       tsvm_tensor **out);
/* `dims` has a bit for each dimension to reverse. */
tsvm_status *tsvm_flip(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, tsvm_tensor **out);

typedef enum {
    TSVM_PAD_CONSTANT,
    TSVM_PAD_REFLECT,
    TSVM_PAD_REPLICATE,
    TSVM_PAD_CIRCULAR,
} tsvm_pad_mode;

/* `pad` holds pairs, from the last dimension backwards. `fill` is a number. */
tsvm_status *tsvm_pad(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_ints *pad,
                      tsvm_pad_mode mode, tsvm_value fill, tsvm_tensor **out);
/* Reads a mode's name. */
tsvm_status *tsvm_arg_pad_mode(const tsvm_op_call *call, int at, tsvm_pad_mode *out);

/* The elements at start, start + step, and so on. */
typedef struct {
    int64_t start, step, length;
} tsvm_run;

/* Laid end to end. Those that are not needed have length 0. */
typedef struct {
    tsvm_run at[3];
} tsvm_runs;

/* A copy in which each dimension of the target is a few runs along that of `x`. `runs` has an entry
 * for each dimension. They lie within `x`, and add up to the target's sizes. */
tsvm_status *tsvm_copy_runs(tsvm_op_call *call, const tsvm_tensor *target, const tsvm_tensor *x,
                            const tsvm_runs *runs);
