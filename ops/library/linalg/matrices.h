/* Batches of small real matrices on the host. They are held as float64 in column-major order,
 * which is also the order of PyTorch's results. */
#pragma once

#include "vm/operator/tensors.h"

typedef struct {
    double *data;
    int64_t rows, columns;
} tsvm_host_matrix;

static inline double *tsvm_column(tsvm_host_matrix m, int64_t column) {
    return m.data + column * m.rows;
}

/* y += scale * x. */
static inline void tsvm_add_scaled(double *y, double scale, const double *x, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        y[i] += scale * x[i];
}

static inline double tsvm_dot_doubles(const double *x, const double *y, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += x[i] * y[i];
    return sum;
}

static inline void tsvm_swap_doubles(double *x, double *y, int64_t count, int64_t stride) {
    for (int64_t i = 0; i < count * stride; i += stride) {
        double kept = x[i];
        x[i] = y[i];
        y[i] = kept;
    }
}

/* Of float32 or float64. */
tsvm_status *tsvm_expect_matrices(const tsvm_tensor *x, bool square);
/* A copy to work in. */
tsvm_status *tsvm_host_matrices(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);
/* An identity matrix for each matrix of `like`. */
tsvm_status *tsvm_identities(tsvm_op_call *call, const tsvm_tensor *like, int64_t rows,
                             int64_t columns, tsvm_tensor **out);
int64_t tsvm_matrix_count(const tsvm_tensor *x);
/* `x` came from one of the two functions above. */
tsvm_host_matrix tsvm_matrix_of(const tsvm_tensor *x, int64_t at);
/* Gives `x` as the next result, in the dtype of the first argument. */
tsvm_status *tsvm_return_narrowed(tsvm_op_call *call, const tsvm_tensor *x);

/* Of square matrices, with their dtype. A singular one is an error. */
tsvm_status *tsvm_invert(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);
/* The same, but a singular one gets infinities or NaNs. */
tsvm_status *tsvm_invert_unchecked(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);

/* Of the last two dimensions, from the largest. They are found on the host. */
tsvm_status *tsvm_singular_values(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);
