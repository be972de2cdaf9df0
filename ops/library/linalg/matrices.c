/* Checks and copies batches of matrices for the host's linear algebra. */
#include "ops/library/linalg/matrices.h"

#include "ops/tensor/copy.h"
#include "ops/tensor/views.h"

tsvm_status *tsvm_expect_matrices(const tsvm_tensor *x, bool square) {
    if (x->rank < 2 || (square && x->size[x->rank - 2] != x->size[x->rank - 1]))
        return tsvm_error(TSVM_ERR_SHAPE, "expected %smatrices, but got %s",
                          square ? "square " : "", tsvm_show_sizes(x).text);
    if (x->dtype != TSVM_FLOAT32 && x->dtype != TSVM_FLOAT64)
        return tsvm_error(tsvm_dtype_is_complex(x->dtype) ? TSVM_ERR_UNSUPPORTED : TSVM_ERR_TYPE,
                          "expected matrices of float32 or float64, but got %s",
                          tsvm_show_tensor(x).text);
    return NULL;
}

static tsvm_status *empty_matrices(tsvm_op_call *call, const tsvm_tensor *like, int64_t rows,
                                   int64_t columns, tsvm_tensor **out) {
    int64_t size[TSVM_MAX_RANK];
    memcpy(size, like->size, sizeof size);
    size[like->rank - 2] = columns;
    size[like->rank - 1] = rows;
    TSVM_TRY(tsvm_empty(call, TSVM_FLOAT64, like->rank, size, out));
    return tsvm_transpose(call, *out, -2, -1, out);
}

tsvm_status *tsvm_host_matrices(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    TSVM_TRY(empty_matrices(call, x, x->size[x->rank - 2], x->size[x->rank - 1], out));
    return tsvm_copy_into(call, *out, x);
}

tsvm_status *tsvm_identities(tsvm_op_call *call, const tsvm_tensor *like, int64_t rows,
                             int64_t columns, tsvm_tensor **out) {
    tsvm_tensor *diagonal;
    TSVM_TRY(empty_matrices(call, like, rows, columns, out));
    TSVM_TRY(tsvm_fill_with(call, *out, tsvm_of_int(0)));
    TSVM_TRY(tsvm_diagonal(call, *out, 0, -2, -1, &diagonal));
    return tsvm_fill_with(call, diagonal, tsvm_of_int(1));
}

int64_t tsvm_matrix_count(const tsvm_tensor *x) {
    int64_t count = 1;
    for (int d = 0; d < x->rank - 2; d++)
        count *= x->size[d];
    return count;
}

tsvm_host_matrix tsvm_matrix_of(const tsvm_tensor *x, int64_t at) {
    int64_t rows = x->size[x->rank - 2], columns = x->size[x->rank - 1];
    return (tsvm_host_matrix){(double *)tsvm_data(x) + at * rows * columns, rows, columns};
}

tsvm_status *tsvm_return_narrowed(tsvm_op_call *call, const tsvm_tensor *x) {
    tsvm_tensor *result;
    TSVM_TRY(tsvm_cast(call, x, tsvm_arg_tensor(call, 0)->dtype, &result));
    return tsvm_return_tensor(call, result);
}
