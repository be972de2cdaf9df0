/* Batches of matrices. A working copy is in column-major order, which is also the order
 * of PyTorch's results. It keeps its dtype where it goes to LAPACK, and is otherwise float64. */
#pragma once

#include "ops/library/linalg/columns.h"
#include "vm/operator/tensors.h"

/* Of float32, float64 or a complex dtype. */
tsvm_status *tsvm_expect_matrices(const tsvm_tensor *x, bool square);
/* Complex matrices do. Real ones do where they are large and on the host, and there is a LAPACK. */
bool tsvm_goes_to_lapack(const tsvm_tensor *x);
/* Working copies. */
tsvm_status *tsvm_host_matrices(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);
tsvm_status *tsvm_host_matrices_as(tsvm_op_call *call, const tsvm_tensor *x, tsvm_dtype dtype,
                                   tsvm_tensor **out);
/* The conjugate transpose, which for real matrices is a view. */
tsvm_status *tsvm_adjoint(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);

/* These make something for each matrix of `like`: an identity of its dtype, a vector that is not
 * initialised, and the 0 that `info` holds where nothing has failed. */
tsvm_status *tsvm_identities(tsvm_op_call *call, const tsvm_tensor *like, int64_t rows,
                             int64_t columns, tsvm_tensor **out);
tsvm_status *tsvm_vector_for_each(tsvm_op_call *call, const tsvm_tensor *like, tsvm_dtype dtype,
                                  int64_t length, tsvm_tensor **out);
tsvm_status *tsvm_new_failures(tsvm_op_call *call, const tsvm_tensor *like, tsvm_tensor **out);

/* The matrices of a working copy. Empty ones are not counted. */
typedef struct {
    tsvm_host_matrix first;
    int64_t count;
    size_t bytes_each;
} tsvm_batch;

int64_t tsvm_matrix_count(const tsvm_tensor *x);
tsvm_batch tsvm_batch_of(const tsvm_tensor *x);
static inline tsvm_host_matrix tsvm_matrix_at(tsvm_batch all, int64_t at) {
    all.first.data = (char *)all.first.data + at * all.bytes_each;
    return all.first;
}
/* The same columns as `count` wider matrices: right sides that share a system are solved at once.
 */
static inline tsvm_batch tsvm_share_out(tsvm_batch all, int64_t count) {
    all.first.columns *= all.count / count;
    return (tsvm_batch){all.first, count, all.bytes_each * (all.count / count)};
}
static inline void *tsvm_vector_at(const tsvm_tensor *x, int64_t at) {
    return (char *)tsvm_data(x) + at * x->size[x->rank - 1] * tsvm_element_size(x->dtype);
}
/* Zeroes what is above the diagonal. */
void tsvm_clear_upper(tsvm_host_matrix m, tsvm_dtype dtype);

/* Replaces both sides of a x = b by working copies whose batches are broadcast together. Where
 * `left` is false, the system x a = b is transposed into that form. With `shares`, a lone matrix
 * `a` is not repeated. */
tsvm_status *tsvm_prepare_system(tsvm_op_call *call, bool left, bool shares, tsvm_tensor **a,
                                 tsvm_tensor **b);

/* `fault` completes "matrix 3 is ...". */
tsvm_status *tsvm_expect_no_failure(const tsvm_tensor *failures, const char *fault);
tsvm_status *tsvm_expect_convergence(bool has_converged, int64_t matrix);
/* Gives `x` as the next result, with the precision of the first argument. */
tsvm_status *tsvm_return_narrowed(tsvm_op_call *call, const tsvm_tensor *x);

/* Of square matrices, with their dtype. A singular one is an error. */
tsvm_status *tsvm_invert(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);
/* The same, but a singular one gets infinities or NaNs. */
tsvm_status *tsvm_invert_unchecked(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);

/* Of the last two dimensions, from the largest. They are found on the host. */
tsvm_status *tsvm_singular_values(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);
