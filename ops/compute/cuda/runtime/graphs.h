/* Replays lists of launches as CUDA graphs.
 *
 * The interpreter always runs the whole model, and only its launches are held back, in a list. The
 * graphs of a list stand in for another that is the same to the byte, once the few launches that
 * differ have been updated. So shapes, branches, state and random numbers need no rules of their
 * own.
 *
 * A graph is built from a node for each kernel, and vendors' libraries are called between graphs.
 * Only a capture can put their work in one, and during a capture CUDA fails any wait for the whole
 * device, on any thread. So capturing is left for a host that asks for it. */
#pragma once

#include "ops/compute/cuda/runtime/launch_list.h"

enum { TSVM_MOST_GRAPHS = 32 };

/* The commands of a list from `first` up to `end`. */
typedef struct {
    size_t first, end;
    CUgraph graph; /* kept, since updates name its nodes */
    CUgraphExec executable;
} tsvm_graph_segment;

/* A list that has been seen, and from its second sight on, its graphs. */
typedef struct {
    tsvm_launch_list launches;
    uint64_t last_used;
    int failures;
    CUgraphNode *nodes; /* for each command; NULL where it is no kernel, or is in no graph */
    TSVM_ARRAY(tsvm_graph_segment) segments;
} tsvm_graph_entry;

/* All zeros is an empty cache. */
typedef struct {
    tsvm_graph_entry entries[TSVM_MOST_GRAPHS];
    uint64_t uses;
} tsvm_graphs;

/* Puts the queue's launch list on its stream, and may leave other contents in the launch list. For
 * both, the GPU must be bound. */
tsvm_status *tsvm_graphs_play(tsvm_queue *queue);
void tsvm_graphs_clear(tsvm_queue *queue);
