/* How much of a value's layout the rest of a function can tell. Most tensors in a network reach
 * only operators that read their elements, and those may have any strides. */
#pragma once

#include "loader/passes/passes.h"

typedef enum {
    TSVM_EXPOSES_ELEMENTS,
    TSVM_EXPOSES_STRIDES,
    TSVM_EXPOSES_STORAGE, /* also its offset, and what else its storage holds */
} tsvm_exposure;

/* For the values that the current unit had when it was found. Free `by_value` with tsvm_free. */
typedef struct {
    tsvm_optimiser *opt;
    uint8_t *by_value;
    uint32_t count;
} tsvm_exposures;

tsvm_status *tsvm_find_exposures(tsvm_optimiser *opt, tsvm_exposures *out);

static inline tsvm_exposure tsvm_exposure_of(const tsvm_exposures *all, const tsvm_ssa *value) {
    return value->id < all->count ? all->by_value[value->id] : TSVM_EXPOSES_STORAGE;
}
/* What its user, and all that follows from that, can tell of a value. */
tsvm_exposure tsvm_exposure_by(const tsvm_exposures *all, const tsvm_use *use);
