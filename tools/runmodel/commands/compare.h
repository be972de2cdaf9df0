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
