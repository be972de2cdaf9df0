/* tsvm_pool_element_f32, _f64 and _i64. */
#pragma once

#include "ops/kernels/volume.h"
#include "ops/primitives/pool.h"

#define TSVM_TEMPLATE "ops/kernels/pool.inc"
#include "ops/kernels/for_reals.h"

#define real int64_t
#define REAL(name) name##_i64
#include "ops/kernels/pool.inc"
#undef real
#undef REAL
