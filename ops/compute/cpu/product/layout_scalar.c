/* Moves matrices of elements of 1, 2 or 8 bytes into the layouts that the register tiles read. */
#include "ops/compute/cpu/product/strip.h"

typedef uint16_t __attribute__((may_alias)) word16;
typedef uint64_t __attribute__((may_alias)) word64;

#define WORD uint8_t
#define NAME(name) name##_8
#include "ops/compute/cpu/product/layout_scalar.inc"
#undef WORD
#undef NAME

#define WORD word16
#define NAME(name) name##_16
#include "ops/compute/cpu/product/layout_scalar.inc"
#undef WORD
#undef NAME

#define WORD word64
#define NAME(name) name##_64
#include "ops/compute/cpu/product/layout_scalar.inc"
