/* Replays runs of launches as CUDA graphs.
 *
 * The interpreter always runs the whole model, and only its launches are held back, on a tape. A
 * graph stands in for a tape that is the same to the byte, once the few launches that differ have
 * been updated. So shapes, branches, state and random numbers need no rules of their own. */
#pragma once

#include "ops/compute/cuda/runtime/tape.h"

enum { TSVM_MOST_GRAPHS = 32 };

/* A tape that has been seen, and from its second sight on, its graph. */
typedef struct {
    tsvm_tape tape;
    uint64_t last_used;
    int failed_captures;
    CUgraph graph; /* kept, since updates name its nodes */
    CUgraphExec executable;
    CUgraphNode *nodes; /* one for each command that is a kernel */
} tsvm_graph_entry;

/* All zeros is an empty cache. */
typedef struct {
    tsvm_graph_entry entries[TSVM_MOST_GRAPHS];
    uint64_t uses;
} tsvm_graphs;

/* Puts the queue's tape on its stream, and may leave other contents in the tape. For both, the GPU
 * must be bound. */
tsvm_status *tsvm_graphs_play(tsvm_queue *queue);
void tsvm_graphs_clear(tsvm_queue *queue);
