/* The factorisations, of batches of working copies: see matrices.h. Each is LAPACK's where
 * tsvm_goes_to_lapack says so, and else our own, with the same conventions. */
#pragma once

#include "ops/library/linalg/matrices.h"

/* Replaces `a` by L and U, with partial pivoting. `pivots` has the row that each was swapped with,
 * and `failures` the first pivot that was zero; both count from 1. */
tsvm_status *tsvm_factor_lu(tsvm_op_call *call, const tsvm_tensor *a, tsvm_tensor **pivots,
                            tsvm_tensor **failures);
/* Replaces `a`, of which the lower triangle is read, by its lower factor. */
tsvm_status *tsvm_factor_cholesky(tsvm_op_call *call, const tsvm_tensor *a, tsvm_tensor **failures);

/* In these two, one matrix or one row of pivots may serve a whole batch of `b`. */
void tsvm_swap_rows(const tsvm_tensor *pivots, bool backwards, const tsvm_tensor *b);
typedef struct {
    bool upper, unit_diagonal;
    const tsvm_tensor *pivots; /* NULL, or the swaps to make in the rows of `b` first */
} tsvm_triangle_part;
/* Replaces `b` by the solution of a x = b, and reads only that part of `a`. */
tsvm_status *tsvm_solve_triangle(tsvm_op_call *call, const tsvm_tensor *a, tsvm_triangle_part part,
                                 const tsvm_tensor *b);

/* Replaces `a` by R, with Householder's reflectors below it. */
tsvm_status *tsvm_factor_qr(tsvm_op_call *call, const tsvm_tensor *a, tsvm_tensor **scales);
/* The first columns of the product of such reflectors, of which there are no more than `columns`.
 */
tsvm_status *tsvm_multiply_reflectors(tsvm_op_call *call, const tsvm_tensor *a,
                                      const tsvm_tensor *scales, int64_t columns, tsvm_tensor **q);

/* x = u s v*. */
typedef struct {
    tsvm_tensor *u, *s, *v;
} tsvm_svd;
typedef enum { TSVM_NO_VECTORS, TSVM_SOME_VECTORS, TSVM_ALL_VECTORS } tsvm_vectors;
/* Checks and copies `x` itself. */
tsvm_status *tsvm_factor_svd(tsvm_op_call *call, const tsvm_tensor *x, tsvm_vectors wanted,
                             tsvm_svd *out);

/* The rising eigenvalues of Hermitian matrices, of which the lower triangle is read. `a` is
 * spoiled, or `with_vectors` becomes the eigenvectors. */
tsvm_status *tsvm_factor_hermitian(tsvm_op_call *call, const tsvm_tensor *a, bool with_vectors,
                                   tsvm_tensor **values);
