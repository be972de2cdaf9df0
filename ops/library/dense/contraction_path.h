/* Chooses the order in which a contraction multiplies its terms. */
#pragma once

#include "ops/library/dense/contraction.h"

enum { TSVM_MOST_ORDERED_TERMS = 12 };

/* Looks for an order that costs much less than going from left to right, and says whether it found
 * one. `path` then has it, as tsvm_contract takes one. `sizes` has the size of each label, and no
 * term has a label twice. */
bool tsvm_find_cheaper_path(const tsvm_term *terms, size_t count, const tsvm_labels *result,
                            const int64_t *sizes, tsvm_value *path);
