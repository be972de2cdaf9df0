/* Includes the file named by TSVM_TEMPLATE once for float and once for double. In it, `real` is the
 * type and REAL(name) is name_f32 or name_f64; MATH(exp) is expf or exp.
 *
 * The files of ops/compute/portable/ hold TSVM_PORTABLE functions that each compute one element or
 * one row of a primitive's output. The CPU loops over them, and CUDA gives each to a thread. */
#include "vm/base/portable.h"

#define real float
#define REAL(name) name##_f32
#define MATH(name) name##f
#include TSVM_TEMPLATE
#undef real
#undef REAL
#undef MATH

#define real double
#define REAL(name) name##_f64
#define MATH(name) name
#include TSVM_TEMPLATE
#undef real
#undef REAL
#undef MATH

#undef TSVM_TEMPLATE
