#include "ops/cpu/isa.h"
TSVM_SIMD_DECLARE(int, tsvm_lanes);
const int TSVM_SIMD(tsvm_lanes) = 0;
