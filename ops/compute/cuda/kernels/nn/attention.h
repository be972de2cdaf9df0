/* The kernels of attention.cu. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/primitives/attention.h"

/* A team of lanes has this many keys in flight. */
enum { TSVM_KEYS_OF_TEAM = 4 };

/* A task is a tile of one head's output. A grid has the tasks along x, and the parts along y. */
typedef struct {
    tsvm_attention attention;
    int32_t tile_rows, tile_columns; /* the latter are whole vec4s */
    int64_t down, across, tasks;
    /* Where tasks are too few to fill the GPU, this many blocks each take some of the keys. They
     * leave their sums in `partials`, and the last to take a ticket merges them, in order. */
    int64_t parts, part_keys;
    void *partials; /* [tasks, parts, tile_rows, tile_columns + 4] */
    uint32_t *tickets;
} tsvm_attention_plan;

TSVM_TYPED_KERNEL(attention, tiled_attention, tsvm_attention_plan, TSVM_FLOATS)
TSVM_TYPED_KERNEL(attention, row_attention, tsvm_attention_plan, TSVM_FLOATING)
