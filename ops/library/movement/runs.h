/* Copies in which each dimension of the result is a few runs along that of the input: flips, rolls
 * and padding. */
#pragma once

#include "vm/operator/tensors.h"

/* The elements at start, start + step, and so on. */
typedef struct {
    int64_t start, step, length;
} tsvm_run;

/* Laid end to end. Those that are not needed have length 0. */
typedef struct {
    tsvm_run at[3];
} tsvm_runs;

/* `runs` has an entry for each dimension. They lie within `x`, and add up to the target's sizes. */
tsvm_status *tsvm_copy_runs(tsvm_op_call *call, const tsvm_tensor *target, const tsvm_tensor *x,
                            const tsvm_runs *runs);
