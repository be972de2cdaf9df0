/* Hands a map's operands to a kernel in the form that it needs. One that it can't read or write
 * where it lies goes through a tile that stays in the first-level cache. */
#pragma once

#include "ops/compute/cpu/blocks.h"

typedef struct {
    tsvm_dtype dtype;   /* of every block that the function gets */
    bool needs_vectors; /* then each column stride is 1, or for an input 0 */
    int spare_tiles;    /* for the function's own use */
    size_t tile_bytes;  /* the most that is wanted; tsvm_for_tiles lowers it to what fits */
    int64_t grain;      /* the fewest elements for a thread */
} tsvm_tiling;

/* blocks[0] is the output. `spare` has the spare tiles, end to end; a block fits in each. */
typedef void tsvm_tile_fn(const void *job, const tsvm_loop_block *blocks, char *spare, int64_t rows,
                          int64_t columns);

void tsvm_for_tiles(tsvm_exec *exec, const tsvm_loop *loop, tsvm_tiling *tiling,
                    tsvm_tile_fn *function, const void *job);
