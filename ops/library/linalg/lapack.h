/* The system's LAPACK, opened on first need so that one build also runs where it is missing. */
#pragma once

#include "vm/device/exec.h"

typedef enum {
#define ROUTINE(name, ...) TSVM_LAPACK_##name,
#include "ops/library/linalg/lapack.def"
#undef ROUTINE
    TSVM_LAPACK_ROUTINE_COUNT
} tsvm_lapack_routine;

/* Fails, and names the package to install, where there is none. */
tsvm_status *tsvm_lapack_open(void);
bool tsvm_lapack_is_present(void);
/* Whether LAPACK's 32-bit integers can count such a matrix, and the workspace for it. */
bool tsvm_lapack_can_count(int64_t rows, int64_t columns);

/* Calls a routine for float32, float64, complex64 or complex128. `numbers` and `arrays` are the
 * arguments that lapack.def says come from the caller, each in their order; integers in arrays are
 * int32. `info` may be NULL, and else gets INFO, which is never negative.
 *
 * LAPACK prints or exits at an illegal argument, and trusts pivots, so check what a model supplies.
 * A routine can't be interrupted once it has started. Workspace is released before the return. */
tsvm_status *tsvm_lapack(tsvm_exec *exec, tsvm_lapack_routine routine, tsvm_dtype dtype,
                         const int64_t *numbers, void *const *arrays, int32_t *info);
