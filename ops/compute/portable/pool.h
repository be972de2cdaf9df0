/* tsvm_pool_windows_f32, _f64 and _i64. */
#pragma once

#include "ops/compute/portable/ncdhw.h"
#include "ops/compute/primitives/pool.h"

#define TSVM_TEMPLATE "ops/compute/portable/pool.inc"
#include "ops/compute/portable/for_reals.h"

#define real int64_t
#define REAL(name) name##_i64
#include "ops/compute/portable/pool.inc"
#undef real
#undef REAL
