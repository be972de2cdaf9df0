/* Includes the file named by TSVM_TEMPLATE for float, double and int64_t. In it, `number` is the
 * type, NUMBER(name) is name_f32, name_f64 or name_i64, and NUMBER_IS_REAL says which kind. */
#include "vm/base/portable.h"

#define NUMBER_IS_REAL 1
#define number float
#define NUMBER(name) name##_f32
#include TSVM_TEMPLATE
#undef number
#undef NUMBER

#define number double
#define NUMBER(name) name##_f64
#include TSVM_TEMPLATE
#undef number
#undef NUMBER
#undef NUMBER_IS_REAL

#define NUMBER_IS_REAL 0
#define number int64_t
#define NUMBER(name) name##_i64
#include TSVM_TEMPLATE
#undef number
#undef NUMBER
#undef NUMBER_IS_REAL

#undef TSVM_TEMPLATE
