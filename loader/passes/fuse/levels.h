/* What the fusions of quantised operators share: reading quantise and dequantise.
 *
 * They turn the last node of a pattern into the fused operator where it stands, so that its result
 * keeps what the alias analysis found. */
#pragma once

#include "loader/passes/fuse/fusion.h"
#include "ops/library/fused/quantised.h"

enum { TSVM_MOST_MOVES = 8 };

/* A float32 tensor that is dequantised bytes, perhaps viewed, rearranged or max-pooled since. */
typedef struct {
    tsvm_node *dequantise;
    tsvm_node *moves[TSVM_MOST_MOVES]; /* the last first */
    size_t move_count;
    tsvm_dtype dtype;
    /* Where this is false, the scale and the zero point are known only when the model runs. */
    bool has_levels;
    tsvm_levels levels;
} tsvm_dequantised;

/* False unless `value` is such a tensor, and its levels can be read at `at` instead. */
bool tsvm_read_dequantised(tsvm_optimiser *opt, const tsvm_ssa *value, const tsvm_node *at,
                           tsvm_dequantised *out);
/* Repeats the moves on the levels. */
tsvm_status *tsvm_emit_levels(tsvm_optimiser *opt, tsvm_node *before, const tsvm_dequantised *x,
                              tsvm_ssa **out);
/* False unless the node quantises to byte levels that are constants. */
bool tsvm_read_quantise(const tsvm_node *node, tsvm_dtype *dtype, tsvm_levels *out);
/* Narrows the bounds to those of the values that a clamp lets through. */
void tsvm_clamp_levels(tsvm_levels *levels, const tsvm_activation *clamp);
/* Whether the node is aten::add with no alpha, on two tensors. */
bool tsvm_is_plain_add(const tsvm_node *node);

tsvm_status *tsvm_emit_quantised_plan(tsvm_optimiser *opt, tsvm_node *before,
                                      const tsvm_opaque_class *class_of, const void *plan,
                                      size_t bytes, tsvm_ssa **out);
/* The plan of that class that is input `at` of the node, or NULL. */
const void *tsvm_quantised_plan_of(const tsvm_node *node, uint32_t at,
                                   const tsvm_opaque_class *class_of);
/* Makes the node call another operator. Errors and profiles call it a quantised `shown`. */
tsvm_status *tsvm_turn_into(tsvm_optimiser *opt, tsvm_node *node, const char *full_name,
                            tsvm_ssa *const *inputs, size_t count, const tsvm_node *shown);

tsvm_status *tsvm_fuse_integer_products(tsvm_optimiser *opt);
tsvm_status *tsvm_fuse_level_maps(tsvm_optimiser *opt);
