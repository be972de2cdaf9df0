/* Gauss's and Cholesky's eliminations, and triangular systems. */
#include "ops/compute/portable/element.h"
#include "ops/compute/primitives/linalg.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/library/linalg/factor.h"
#include "ops/library/linalg/lapack.h"
#include "ops/tensor/copy.h"

typedef tsvm_host_matrix matrix;

tsvm_status *tsvm_factor_lu(tsvm_op_call *call, const tsvm_tensor *a, tsvm_tensor **pivots,
                            tsvm_tensor **failures) {
    tsvm_batch all = tsvm_batch_of(a);
    int64_t steps = tsvm_min(all.first.rows, all.first.columns);
    TSVM_TRY(tsvm_vector_for_each(call, a, TSVM_INT32, steps, pivots));
    TSVM_TRY(tsvm_new_failures(call, a, failures));
    int32_t *swaps = tsvm_data(*pivots), *failure = tsvm_data(*failures);
    if (!tsvm_goes_to_lapack(a))
        return tsvm_run_lu(call, &(tsvm_lu){all.count, all.first.rows, all.first.columns,
                                            all.first.data, swaps, failure});
    for (int64_t i = 0; i < all.count; i++, swaps += steps) {
        matrix m = tsvm_matrix_at(all, i);
        TSVM_TRY(tsvm_lapack(call->exec, TSVM_LAPACK_GETRF, a->dtype,
                             (int64_t[]){m.rows, m.columns, m.rows}, (void *[]){m.data, swaps},
                             failure + i));
    }
    return NULL;
}

static inline void swap_within(char *column, const int32_t *pivots, int64_t steps, bool backwards,
                               size_t size) {
    for (int64_t step = 0; step < steps; step++) {
        int64_t k = backwards ? steps - 1 - step : step;
        char kept[sizeof(tsvm_c128)], *other = column + (pivots[k] - 1) * size;
        memcpy(kept, column + k * size, size);
        memmove(column + k * size, other, size);
        memcpy(other, kept, size);
    }
}

void tsvm_swap_rows(const tsvm_tensor *pivots, bool backwards, const tsvm_tensor *b) {
    int64_t steps = pivots->size[pivots->rank - 1];
    if (steps == 0 || tsvm_numel(b) == 0)
        return;
    tsvm_batch all = tsvm_share_out(tsvm_batch_of(b), tsvm_numel(pivots) / steps);
    size_t size = tsvm_element_size(b->dtype);
    const int32_t *swaps = tsvm_data(pivots);
    char *column = all.first.data;
    for (int64_t i = 0; i < all.count; i++, swaps += steps) {
        for (int64_t c = 0; c < all.first.columns; c++, column += all.first.rows * size) {
            if (size == sizeof(double))
                swap_within(column, swaps, steps, backwards, sizeof(double));
            else
                swap_within(column, swaps, steps, backwards, size);
        }
    }
}

tsvm_status *tsvm_solve_triangle(tsvm_op_call *call, const tsvm_tensor *a, tsvm_triangle_part part,
                                 const tsvm_tensor *b) {
    if (tsvm_numel(b) == 0)
        return NULL;
    tsvm_batch left = tsvm_batch_of(a), right = tsvm_share_out(tsvm_batch_of(b), left.count);
    if (!tsvm_goes_to_lapack(a))
        return tsvm_run_substitution(
            call,
            &(tsvm_substitution){left.count, left.first.rows, right.first.columns, left.first.data,
                                 right.first.data, part.pivots ? tsvm_data(part.pivots) : NULL,
                                 part.upper, part.unit_diagonal});
    if (part.pivots)
        tsvm_swap_rows(part.pivots, false, b);
    tsvm_c128 one;
    tsvm_element_store(a->dtype, &one, tsvm_of_int(1));
    const int64_t n = left.first.rows,
                  numbers[] = {'L', part.upper ? 'U' : 'L', 'N', part.unit_diagonal ? 'U' : 'N',
                               n,   right.first.columns,    n,   n};
    for (int64_t i = 0; i < left.count; i++) {
        matrix m = tsvm_matrix_at(left, i), x = tsvm_matrix_at(right, i);
        TSVM_TRY(tsvm_lapack(call->exec, TSVM_LAPACK_TRSM, a->dtype, numbers,
                             (void *[]){&one, m.data, x.data}, NULL));
    }
    return NULL;
}

static tsvm_status *take_square_root(tsvm_exec *exec, matrix a, int32_t *failure) {
    for (int64_t k = 0; k < a.rows; k++) {
        TSVM_TRY(tsvm_pace_matrix(exec, a));
        double *column = tsvm_column(a, k);
        for (int64_t j = 0; j < k; j++)
            tsvm_add_scaled(column + k, -tsvm_column(a, j)[k], tsvm_column(a, j) + k, a.rows - k);
        if (!(column[k] > 0)) {
            *failure = (int32_t)k + 1;
            break;
        }
        double root = sqrt(column[k]);
        for (int64_t i = k; i < a.rows; i++)
            column[i] /= root;
    }
    return NULL;
}

tsvm_status *tsvm_factor_cholesky(tsvm_op_call *call, const tsvm_tensor *a,
                                  tsvm_tensor **failures) {
    tsvm_batch all = tsvm_batch_of(a);
    bool by_lapack = tsvm_goes_to_lapack(a);
    TSVM_TRY(tsvm_new_failures(call, a, failures));
    int32_t *failure = tsvm_data(*failures);
    for (int64_t i = 0; i < all.count; i++) {
        matrix m = tsvm_matrix_at(all, i);
        tsvm_clear_upper(m, a->dtype);
        TSVM_TRY(by_lapack ? tsvm_lapack(call->exec, TSVM_LAPACK_POTRF, a->dtype,
                                         (int64_t[]){'L', m.rows, m.rows}, &m.data, failure + i)
                           : take_square_root(call->exec, m, failure + i));
        /* OpenBLAS lets a NaN pass. */
        for (int32_t k = 0; by_lapack && k < m.rows && !failure[i]; k++)
            failure[i] = isnan(tsvm_load_f64(a->dtype, m.data, k * (m.rows + 1))) ? k + 1 : 0;
    }
    return NULL;
}
