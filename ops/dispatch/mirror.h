/* Gives values whose tensors are on one device. A tensor that is elsewhere is copied with its whole
 * storage, so strides, offsets and the sharing of memory all survive. */
#pragma once

#include "ops/dispatch/storage.h"
#include "vm/base/map.h"

typedef struct {
    tsvm_ref *original, *image;
    bool written; /* of a storage's image */
} tsvm_reflection;

/* Set the first four, and leave the rest zero. */
typedef struct {
    tsvm_exec *exec;
    tsvm_device device;
    tsvm_copy_reason reason;
    bool only_from_host; /* leaves tensors on other GPUs where they are */

    tsvm_map images;
    TSVM_ARRAY(tsvm_reflection) reflections; /* holds both sides */
    int depth;
} tsvm_mirror;

/* `out` is borrowed from the mirror, or is `value` itself where nothing in it had to move. */
tsvm_status *tsvm_mirror_value(tsvm_mirror *mirror, tsvm_value value, tsvm_value *out);
/* Declares that `original`, a tensor, a storage or a container, has `image` already. */
tsvm_status *tsvm_mirror_add(tsvm_mirror *mirror, tsvm_ref *original, tsvm_ref *image);

/* Notes that the tensors of `image`, a tensor or a list, were written. Others' are passed over. */
void tsvm_mirror_note_write(tsvm_mirror *mirror, tsvm_value image);
/* Copies the storages that were written back into their originals. */
tsvm_status *tsvm_mirror_write_back(tsvm_mirror *mirror);
/* Releases all that it holds, and leaves it all zeros. */
void tsvm_mirror_clear(tsvm_mirror *mirror);

/* One value through a mirror of its own; `out` is a new reference. */
tsvm_status *tsvm_cuda_move(tsvm_exec *exec, tsvm_value value, tsvm_device device,
                            tsvm_copy_reason reason, tsvm_value *out);
