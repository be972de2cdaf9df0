/* How finely a driver splits its work. */
#pragma once

#include "vm/base/portable.h"

/* The items that take some 10 microseconds, where each reads `elements` floats in vectors. Scalar
 * code counts each element TSVM_SCALAR_COST times. */
static inline int64_t tsvm_grain_for(int64_t elements) {
    return 1 + 32768 / tsvm_max(elements, 1);
}

enum { TSVM_SCALAR_COST = 8 };
