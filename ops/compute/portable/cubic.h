/* The kernel of bicubic interpolation. */
#pragma once

#include "vm/base/portable.h"

/* Keys' cubic at a distance of 0 or more. `slope` is its derivative at 1. */
TSVM_PORTABLE double tsvm_cubic(double distance, double slope) {
    if (distance <= 1)
        return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1;
    return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * slope : 0;
}
