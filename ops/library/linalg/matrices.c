/* Checks and copies batches of matrices for the host's linear algebra. */
#include "ops/library/linalg/matrices.h"

#include "ops/library/linalg/lapack.h"
#include "ops/tensor/copy.h"
#include "ops/tensor/views.h"

tsvm_status *tsvm_expect_matrices(const tsvm_tensor *x, bool square) {
    if (x->rank < 2 || (square && x->size[x->rank - 2] != x->size[x->rank - 1]))
        return tsvm_error(TSVM_ERR_SHAPE, "expected %smatrices, but got %s",
                          square ? "square " : "", tsvm_show_sizes(x).text);
    if (x->dtype != TSVM_FLOAT32 && x->dtype != TSVM_FLOAT64 && !tsvm_dtype_is_complex(x->dtype))
        return tsvm_error(TSVM_ERR_TYPE,
                          "expected matrices of float32, float64 or a complex dtype, but got %s",
                          tsvm_show_tensor(x).text);
    return NULL;
}

bool tsvm_goes_to_lapack(const tsvm_tensor *x) {
    /* Below this, a call of LAPACK gains too little to be worth loading it. */
    const double least_work = 20 * 20 * 20;
    int64_t rows = x->size[x->rank - 2], columns = x->size[x->rank - 1];
    double work = (double)rows * (double)columns * (double)tsvm_min(rows, columns);
    return tsvm_dtype_is_complex(x->dtype) ||
           (work >= least_work && tsvm_device_of(x).kind == TSVM_CPU &&
            tsvm_lapack_can_count(rows, columns) && tsvm_lapack_is_present());
}

static tsvm_dtype working_dtype(const tsvm_tensor *x) {
    return tsvm_goes_to_lapack(x) ? x->dtype : TSVM_FLOAT64;
}

static tsvm_status *empty_matrices(tsvm_op_call *call, const tsvm_tensor *like, tsvm_dtype dtype,
                                   int64_t rows, int64_t columns, tsvm_tensor **out) {
    int64_t size[TSVM_MAX_RANK];
    memcpy(size, like->size, sizeof size);
    size[like->rank - 2] = columns;
    size[like->rank - 1] = rows;
    TSVM_TRY(tsvm_empty(call, dtype, like->rank, size, out));
    return tsvm_transpose(call, *out, -2, -1, out);
}

tsvm_status *tsvm_host_matrices_as(tsvm_op_call *call, const tsvm_tensor *x, tsvm_dtype dtype,
                                   tsvm_tensor **out) {
    TSVM_TRY(empty_matrices(call, x, dtype, x->size[x->rank - 2], x->size[x->rank - 1], out));
    return tsvm_copy_into(call, *out, x);
}

tsvm_status *tsvm_host_matrices(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    return tsvm_host_matrices_as(call, x, working_dtype(x), out);
}

tsvm_status *tsvm_adjoint(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    TSVM_TRY(tsvm_transpose(call, x, -2, -1, out));
    return tsvm_conjugate(call, *out, out);
}

tsvm_status *tsvm_identities(tsvm_op_call *call, const tsvm_tensor *like, int64_t rows,
                             int64_t columns, tsvm_tensor **out) {
    tsvm_tensor *diagonal;
    TSVM_TRY(empty_matrices(call, like, like->dtype, rows, columns, out));
    TSVM_TRY(tsvm_fill_with(call, *out, tsvm_of_int(0)));
    TSVM_TRY(tsvm_diagonal(call, *out, 0, -2, -1, &diagonal));
    return tsvm_fill_with(call, diagonal, tsvm_of_int(1));
}

tsvm_status *tsvm_vector_for_each(tsvm_op_call *call, const tsvm_tensor *like, tsvm_dtype dtype,
                                  int64_t length, tsvm_tensor **out) {
    int64_t size[TSVM_MAX_RANK];
    memcpy(size, like->size, sizeof size);
    size[like->rank - 2] = length;
    return tsvm_empty(call, dtype, like->rank - 1, size, out);
}

tsvm_status *tsvm_new_failures(tsvm_op_call *call, const tsvm_tensor *like, tsvm_tensor **out) {
    return tsvm_zeros(call, TSVM_INT32, like->rank - 2, like->size, out);
}

int64_t tsvm_matrix_count(const tsvm_tensor *x) {
    int64_t count = 1;
    for (int d = 0; d < x->rank - 2; d++)
        count *= x->size[d];
    return count;
}

tsvm_batch tsvm_batch_of(const tsvm_tensor *x) {
    int64_t rows = x->size[x->rank - 2], columns = x->size[x->rank - 1];
    return (tsvm_batch){{tsvm_data(x), rows, columns},
                        rows * columns > 0 ? tsvm_matrix_count(x) : 0,
                        rows * columns * tsvm_element_size(x->dtype)};
}

void tsvm_clear_upper(tsvm_host_matrix m, tsvm_dtype dtype) {
    size_t size = tsvm_element_size(dtype);
    for (int64_t k = 1; k < m.columns; k++)
        memset((char *)m.data + k * m.rows * size, 0, tsvm_min(k, m.rows) * size);
}

tsvm_status *tsvm_prepare_system(tsvm_op_call *call, bool left, bool shares, tsvm_tensor **a,
                                 tsvm_tensor **b) {
    TSVM_TRY(tsvm_expect_matrices(*a, true));
    TSVM_TRY(tsvm_expect_matrices(*b, false));
    TSVM_TRY(tsvm_expect_dtype(*b, "the right side", (*a)->dtype));
    if ((*b)->size[(*b)->rank - 1 - left] != (*a)->size[(*a)->rank - 1])
        return tsvm_error(TSVM_ERR_SHAPE, "a right side of %s does not suit matrices of %s",
                          tsvm_show_sizes(*b).text, tsvm_show_sizes(*a).text);
    tsvm_tensor **sides[] = {a, b};
    tsvm_dtype dtype = working_dtype(*a);
    tsvm_ints shape = {0};
    for (int i = 0; i < 2; i++) {
        tsvm_tensor batch = {.rank = (*sides[i])->rank - 2};
        memcpy(batch.size, (*sides[i])->size, sizeof batch.size);
        TSVM_TRY(tsvm_broadcast_with(&shape, &batch));
    }
    shape.at[shape.count] = shape.at[shape.count + 1] = -1;
    for (int i = 0; i < 2; i++) {
        if (sides[i] == b || !shares || tsvm_matrix_count(*a) != 1)
            TSVM_TRY(tsvm_expand(call, *sides[i], shape.count + 2, shape.at, sides[i]));
        TSVM_TRY(tsvm_transpose(call, *sides[i], left ? -1 : -2, -1, sides[i]));
        TSVM_TRY(tsvm_host_matrices_as(call, *sides[i], dtype, sides[i]));
    }
    return NULL;
}

tsvm_status *tsvm_expect_no_failure(const tsvm_tensor *failures, const char *fault) {
    const int32_t *pivots = tsvm_data(failures);
    for (int64_t i = 0, count = tsvm_numel(failures); i < count; i++)
        if (pivots[i])
            return tsvm_error(TSVM_ERR_VALUE, "matrix %" PRId64 " is %s, as pivot %d shows", i,
                              fault, pivots[i] - 1);
    return NULL;
}

tsvm_status *tsvm_expect_convergence(bool has_converged, int64_t matrix) {
    return has_converged ? NULL
                         : tsvm_error(TSVM_ERR_VALUE,
                                      "the algorithm did not converge for matrix %" PRId64
                                      ", which is ill-conditioned or not finite",
                                      matrix);
}

tsvm_status *tsvm_return_narrowed(tsvm_op_call *call, const tsvm_tensor *x) {
    tsvm_dtype dtype = tsvm_dtype_to_real(tsvm_arg_tensor(call, 0)->dtype);
    tsvm_tensor *result;
    TSVM_TRY(tsvm_cast(
        call, x, tsvm_dtype_is_complex(x->dtype) ? tsvm_dtype_to_complex(dtype) : dtype, &result));
    return tsvm_return_tensor(call, result);
}
