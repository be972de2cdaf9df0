/* Moves tensors off a storage that they must no longer share, and copies no more than they view. */
#pragma once

#include "vm/device/exec.h"

typedef enum {
    TSVM_KEEP_STRIDES,
    /* A tensor that overlaps no other has the gaps between its rows cut to one element. So it keeps
     * the order of its strides, and which of its dimensions can be merged. */
    TSVM_SHRINK_GAPS,
    /* For a model that can see beyond a tensor's elements, as with as_strided. */
    TSVM_WHOLE_STORAGES,
} tsvm_unshare_policy;

/* Gives each of some distinct tensors a new storage on its device; those that overlap get the same
 * one, and still overlap. Reorders `tensors`. The back end must be entered, unless `exec` is NULL.
 */
tsvm_status *tsvm_unshare(tsvm_exec *exec, tsvm_tensor **tensors, size_t count,
                          tsvm_unshare_policy policy);
