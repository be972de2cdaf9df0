/* Compares a result with the one that PyTorch gave. */
#pragma once

#include "tools/runmodel/errors.h"

typedef struct {
    /* Floats match within absolute + relative * |expected|. NaN leaves either to the dtype. */
    double relative, absolute;
    double largest; /* the largest finite difference so far */
} tolerance;

/* NULL, or a status that says where the two first differ. NaN matches NaN. */
tsvm_status *compare(const tsvm_value *result, const tsvm_value *expected, tolerance *allowed);

/* How far results lie from earlier ones. Start from all zeros. */
typedef struct {
    double relative;       /* the greatest L2 distance of a tensor, over its L2 norm */
    double largest;        /* difference of two numbers */
    size_t exact, changed; /* values that are not floating, and those of them that differ */
    size_t reshaped;       /* parts that can't be compared */
} drift;

tsvm_status *measure_drift(const tsvm_value *result, const tsvm_value *earlier, drift *moved);
