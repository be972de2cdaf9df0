/* Weights that are kept in fewer bits than the model computes with.
 *
 * Such a weight is an ordinary tensor to the passes, but its storage is evicted from the start (see
 * eviction.h), and takes no memory unless it is pinned. A device packs it from its narrow source.
 * Before a load ends, each that something else will read is widened for good. */
#pragma once

#include "vm/value/tensor.h"

/* Element i of a storage takes number i / run of `numbers`, counted in row-major order, and round
 * again after the last. They have any real dtype. NULL stands for none. */
typedef struct {
    tsvm_tensor *numbers;
    int64_t run;
} tsvm_by_run;

/* Levels from -8 to 7, stored plus 8, as PyTorch's CPU kernels have them. The rows come in blocks,
 * and a block goes column by column. A byte holds two neighbouring rows or, in a whole block that
 * is `split`, one from each half. */
typedef struct {
    int64_t block_rows; /* 0 where each level is an element of its own */
    bool split;
    int64_t columns;
} tsvm_nibbles;

/* Each element is (level - zero point) * scale + offset. */
typedef struct {
    tsvm_dtype dtype;
    tsvm_tensor *levels; /* a contiguous vector of int8 or a half type, or of bytes with nibbles */
    tsvm_nibbles nibbles;
    tsvm_by_run zero_points, scales, offsets;
} tsvm_narrow_source;

/* A weight with fewer elements is not worth keeping narrow. */
enum { TSVM_LEAST_NARROW = 1024 };

/* Retains the tensors, which must be on the host, and which nothing may write. */
tsvm_status *tsvm_narrow_storage_new(const tsvm_narrow_source *source, tsvm_storage **out);
/* NULL for any other storage. */
const tsvm_narrow_source *tsvm_narrow_source_of(const tsvm_storage *storage);

static inline bool tsvm_is_narrow(const tsvm_tensor *tensor) {
    return tsvm_narrow_source_of(tensor->storage) != NULL;
}
static inline int64_t tsvm_count_levels(const tsvm_narrow_source *source) {
    return source->levels->size[0] * (source->nibbles.block_rows ? 2 : 1);
}

/* The number for element `at`. */
float tsvm_number_for(const tsvm_by_run *by_run, int64_t at, float otherwise);
/* Whole-number levels, from element `first` on, within one row. */
void tsvm_read_narrow(const tsvm_narrow_source *source, int64_t first, int64_t count, int8_t *to);
void tsvm_write_narrow(const tsvm_narrow_source *source, int64_t first, int64_t count,
                       const int8_t *from);
