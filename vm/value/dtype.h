/* Facts about dtypes, and single elements on the host. */
#pragma once

#include "vm/value/float8.h"
#include "vm/value/value.h"

enum {
    TSVM_NO_DTYPE = -1,
    TSVM_DTYPE_LIMIT = 45, /* above every dtype */
};

/* For a number from a model or a file: "unsupported" unless a plain tensor can have that dtype. */
tsvm_status *tsvm_dtype_check(int64_t number);

/* By number, with NULL where tsvm has no such dtype. */
extern const char *const tsvm_dtype_names[TSVM_DTYPE_LIMIT];
/* The same for their names in C++, such as "Long". */
extern const char *const tsvm_scalar_type_names[TSVM_DTYPE_LIMIT];

/* In the order of promotion, in which the last takes no part. */
enum {
    TSVM_BOOLEAN_DTYPE,
    TSVM_INTEGER_DTYPE,
    TSVM_FLOATING_DTYPE,
    TSVM_COMPLEX_DTYPE,
    TSVM_QUANTISED_DTYPE
};

static inline size_t tsvm_element_size(tsvm_dtype dtype) {
    static const uint8_t sizes[TSVM_DTYPE_LIMIT] = {
#define DTYPE(constant, name, bytes, ...) [constant] = (bytes),
#include "vm/value/dtypes.def"
#undef DTYPE
    };
    return sizes[dtype];
}
/* -1 for TSVM_NO_DTYPE. */
static inline int tsvm_dtype_category(tsvm_dtype dtype) {
    static const int8_t categories[1 + TSVM_DTYPE_LIMIT] = {
        -1,
#define DTYPE(constant, name, bytes, category, ...) [1 + (constant)] = TSVM_##category##_DTYPE,
#include "vm/value/dtypes.def"
#undef DTYPE
    };
    return categories[1 + dtype];
}
/* False for bool. */
static inline bool tsvm_dtype_is_integer(tsvm_dtype dtype) {
    return tsvm_dtype_category(dtype) == TSVM_INTEGER_DTYPE;
}
static inline bool tsvm_dtype_is_unsigned(tsvm_dtype dtype) {
    return dtype == TSVM_UINT8 || (dtype >= TSVM_UINT16 && dtype <= TSVM_UINT64);
}
/* False for complex. */
static inline bool tsvm_dtype_is_floating(tsvm_dtype dtype) {
    return tsvm_dtype_category(dtype) == TSVM_FLOATING_DTYPE;
}
static inline bool tsvm_dtype_is_complex(tsvm_dtype dtype) {
    return tsvm_dtype_category(dtype) == TSVM_COMPLEX_DTYPE;
}
static inline bool tsvm_dtype_is_quantised(tsvm_dtype dtype) {
    return tsvm_dtype_category(dtype) == TSVM_QUANTISED_DTYPE;
}
static inline bool tsvm_dtype_is_half(tsvm_dtype dtype) {
    return tsvm_dtype_is_floating(dtype) && tsvm_element_size(dtype) == 2;
}

/* The bits of precision, without the sign: it holds every whole number below 2 to this power. */
int tsvm_dtype_digits(tsvm_dtype dtype);
/* torch.promote_types and torch.can_cast. */
tsvm_dtype tsvm_promote(tsvm_dtype a, tsvm_dtype b);
bool tsvm_can_cast(tsvm_dtype from, tsvm_dtype to);
/* The dtype of a complex dtype's parts, or the complex dtype with such parts; else the same. */
tsvm_dtype tsvm_dtype_to_real(tsvm_dtype dtype);
tsvm_dtype tsvm_dtype_to_complex(tsvm_dtype dtype);
/* What torch.tensor makes of a number: bool, int64, float32 or complex64. */
tsvm_dtype tsvm_dtype_of_number(tsvm_value number);

/* These switch on the dtype, so they are for single elements and cold loops. */
tsvm_status *tsvm_element_load(tsvm_dtype dtype, const void *element, tsvm_value *out);
/* Converts as a cast of tensors does, with no check of range. */
void tsvm_element_store(tsvm_dtype dtype, void *element, tsvm_value number);
void tsvm_element_convert(tsvm_dtype to, void *target, tsvm_dtype from, const void *source);
