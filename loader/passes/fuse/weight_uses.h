/* Finds the weights that running code reads only in their packed form. */
#pragma once

#include "loader/passes/passes.h"

/* Before any weight is packed: counts the uses that all units make of each constant tensor. */
tsvm_status *tsvm_count_weight_uses(tsvm_optimiser *opt);
/* Adds the uses of a tensor with memory of its own, which has become a constant since. */
tsvm_status *tsvm_count_new_weight(tsvm_optimiser *opt, const tsvm_ssa *constant);
/* Notes that one use of the weight now reads a packed form. Says whether no use is left that could
 * read the weight's own memory. */
bool tsvm_retire_weight_use(tsvm_optimiser *opt, const tsvm_tensor *weight);
/* For a weight that was counted, and that one more node now reads. */
void tsvm_add_weight_use(tsvm_optimiser *opt, const tsvm_tensor *weight);
/* The table that embeddings look the same matrix up in, or NULL. Their uses are retired, so it must
 * be given the packed form. */
tsvm_tensor *tsvm_retire_table(tsvm_optimiser *opt, const tsvm_tensor *weight);
/* After all packing: leaves in the program's `narrow_storages` only those that something reads. */
void tsvm_keep_weights_narrow(tsvm_optimiser *opt);
