/* Eigenvalues of any square matrix. */
#include "ops/compute/portable/element.h"
#include "ops/library/linalg/lapack.h"
#include "ops/library/linalg/matrices.h"
#include "ops/tensor/copy.h"

/* For a real matrix, LAPACK gives the values' parts apart. Two conjugate vectors share two columns,
 * which hold the parts of the first. */
static void join_parts(tsvm_dtype real, const void *parts, const void *columns, void *values,
                       tsvm_host_matrix vectors) {
    tsvm_dtype complex = tsvm_dtype_to_complex(real);
    int64_t n = vectors.columns;
    for (int64_t k = 0; k < n; k++) {
        double imaginary = tsvm_load_f64(real, parts, n + k), sign = copysign(1, imaginary);
        int64_t first = imaginary < 0 && k > 0 ? k - 1 : k;
        bool is_pair = imaginary != 0 && first + 1 < n;
        tsvm_store_c128(complex, values, k, tsvm_c128_of(tsvm_load_f64(real, parts, k), imaginary));
        for (int64_t i = 0; i < vectors.rows; i++)
            tsvm_store_c128(
                complex, vectors.data, k * n + i,
                tsvm_c128_of(tsvm_load_f64(real, columns, first * n + i),
                             is_pair ? sign * tsvm_load_f64(real, columns, (first + 1) * n + i)
                                     : 0));
    }
}

static tsvm_status *op_eig(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *values, *vectors;
    bool with_vectors = call->op->schema.result_count > 1,
         is_real = !tsvm_dtype_is_complex(a->dtype);
    tsvm_dtype complex = tsvm_dtype_to_complex(a->dtype);
    TSVM_TRY(tsvm_expect_matrices(a, true));
    TSVM_TRY(tsvm_host_matrices_as(call, a, a->dtype, &a));
    int64_t n = a->size[a->rank - 1], rows = with_vectors ? n : 0;
    size_t size = tsvm_element_size(a->dtype);
    char *work;
    TSVM_TRY(tsvm_vector_for_each(call, a, complex, n, &values));
    TSVM_TRY(tsvm_identities(call, a, rows, n, &vectors));
    TSVM_TRY(tsvm_cast(call, vectors, complex, &vectors));
    TSVM_TRY(tsvm_scratch(call->exec, (2 + rows) * n, size, &work));
    tsvm_batch all = tsvm_batch_of(a), results = tsvm_batch_of(vectors);
    for (int64_t i = 0; i < all.count; i++) {
        void *matrix = tsvm_matrix_at(all, i).data, *columns = work + 2 * n * size;
        void *of_real[] = {matrix, work, work + n * size, work, columns};
        void *of_complex[] = {matrix, tsvm_vector_at(values, i), work,
                              tsvm_matrix_at(results, i).data, work};
        int32_t failure;
        TSVM_TRY(tsvm_lapack(call->exec, TSVM_LAPACK_GEEV, a->dtype,
                             (int64_t[]){'N', with_vectors ? 'V' : 'N', n, n, 1, n},
                             is_real ? of_real : of_complex, &failure));
        TSVM_TRY(tsvm_expect_convergence(failure == 0, i));
        if (is_real)
            join_parts(a->dtype, work, columns, tsvm_vector_at(values, i),
                       tsvm_matrix_at(results, i));
    }
    TSVM_TRY(tsvm_return_tensor(call, values));
    return with_vectors ? tsvm_return_tensor(call, vectors) : NULL;
}

const tsvm_op_def tsvm_eigen_ops[] = {
    {"aten::linalg_eig(Tensor self) -> (Tensor eigenvalues, Tensor eigenvectors)", op_eig,
     TSVM_OP_HOST_ONLY},
    {"aten::linalg_eigvals(Tensor self) -> Tensor", op_eig, TSVM_OP_HOST_ONLY},
    {"aten::_linalg_eigvals(Tensor self) -> Tensor", op_eig, TSVM_OP_HOST_ONLY},
    {0},
};
