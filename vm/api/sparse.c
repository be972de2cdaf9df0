/* The public API: sparse tensors. */
#include "vm/value/sparse.h"

#include "vm/api/handles.h"

tsvm_status *tsvm_value_new_sparse(const tsvm_value *indices, const tsvm_value *values,
                                   const int64_t *sizes, size_t rank, tsvm_value **out) {
    tsvm_tensor *sparse;
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_kind(indices, TSVM_TENSOR, out));
    TSVM_TRY(tsvm_check_kind(values, TSVM_TENSOR, out));
    TSVM_TRY(tsvm_check_host_layout(values->tensor->dtype, sizes, rank));
    if (indices->tensor->storage->backend || values->tensor->storage->backend)
        return tsvm_error(TSVM_ERR_DEVICE, "expected the indices and the values on the CPU");
    TSVM_TRY(tsvm_sparse_new((tsvm_sparse_format){TSVM_COO}, NULL, indices->tensor, values->tensor,
                             (int64_t)rank, sizes, &sparse));
    return tsvm_handle_new(tsvm_of_tensor(sparse), out);
}

static tsvm_status *view_values(const tsvm_value *sparse, tsvm_value **out) {
    tsvm_value *shared;
    tsvm_tensor *values;
    /* A custom operator's argument may be a weight, which is copied here. */
    TSVM_TRY(tsvm_value_share(sparse, &shared));
    tsvm_status *status = tsvm_tensor_alias(shared->tensor, &values);
    tsvm_value_free(shared);
    TSVM_TRY(status);
    tsvm_drop_coordinates(values);
    return tsvm_handle_new(tsvm_of_tensor(values), out);
}

tsvm_status *tsvm_value_get_sparse(const tsvm_value *value, tsvm_value **indices,
                                   tsvm_value **values) {
    tsvm_tensor *copy;
    TSVM_TRY(tsvm_clear_out(indices));
    TSVM_TRY(tsvm_clear_out(values));
    TSVM_TRY(tsvm_check_kind(value, TSVM_TENSOR, values));
    if (!tsvm_is_sparse(value->tensor))
        return tsvm_error(TSVM_ERR_TYPE, "expected a sparse tensor, got %s",
                          tsvm_show_tensor(value->tensor).text);
    TSVM_TRY(tsvm_read_coordinates(TSVM_COO, NULL, value->tensor->extra, 0, NULL, &copy));
    TSVM_TRY(tsvm_handle_new(tsvm_of_tensor(copy), indices));
    tsvm_status *status = view_values(value, values);
    if (status) {
        tsvm_value_free(*indices);
        *indices = NULL;
    }
    return status;
}
