/* The optimiser. It specialises on constants, ranks and dtypes, and never on sizes. */
#pragma once

#include "ops/registry.h"

/* Rewrites the program's methods and what they call. `exec` runs the operators that are folded. */
tsvm_status *tsvm_optimise(tsvm_program *program, tsvm_registry *registry, tsvm_exec *exec);

/* Which elements of a storage belong to one output channel of a weight: see tsvm_by_run. */
typedef struct {
    bool is_weight;
    int64_t run, channels; /* 0 where they can't be said so */
} tsvm_weight_channels;
/* One for each tensor of a program's state, in an order that depends only on its file. */
typedef TSVM_ARRAY(tsvm_weight_channels) tsvm_weight_list;

/* Finds the float32 weights of products, convolutions and embeddings. That simplifies the program.
 * The caller frees the list's items, whether this succeeds or not. */
tsvm_status *tsvm_find_weights(tsvm_program *program, tsvm_registry *registry, tsvm_exec *exec,
                               tsvm_weight_list *out);
/* Rounds them to a half type, or to int8 with a scale for each channel, in another reading of the
 * same file. */
tsvm_status *tsvm_narrow_weights(tsvm_program *program, tsvm_exec *exec,
                                 const tsvm_weight_list *weights, tsvm_dtype dtype);
