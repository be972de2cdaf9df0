/* Scans and reductions by an elementwise formula, for the dtypes that the primitives lack. */
#include "ops/tensor/map.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

/* The running result at each odd place is that of the pairs before it. */
tsvm_status *tsvm_scan_in_pairs(tsvm_op_call *call, tsvm_formula formula, const tsvm_tensor *x,
                                int dim) {
    int64_t length = x->rank ? x->size[dim] : 1;
    if (length < 2)
        return NULL;
    for (int64_t first = 0; first < 2; first++) {
        tsvm_tensor *earlier, *later, *joined;
        TSVM_TRY(tsvm_slice(call, x, dim, first, length - 1, 2, &earlier));
        TSVM_TRY(tsvm_slice(call, x, dim, first + 1, length, 2, &later));
        TSVM_TRY(tsvm_binary(call, formula, earlier, later, &joined));
        if (first == 0)
            TSVM_TRY(tsvm_scan_in_pairs(call, formula, joined, dim));
        TSVM_TRY(tsvm_copy_into(call, later, joined));
    }
    return NULL;
}

tsvm_status *tsvm_product_in_pairs(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims,
                                   bool keep, tsvm_tensor **out) {
    int64_t size[TSVM_MAX_RANK];
    tsvm_tensor *running;
    for (int d = 0; d < x->rank; d++)
        size[d] = dims >> d & 1 ? 1 : x->size[d];
    TSVM_TRY(tsvm_full(call, x->dtype, x->rank, size, tsvm_of_int(1), out));
    TSVM_TRY(tsvm_clone(call, x, &running));
    for (int d = 0; tsvm_numel(x) > 0 && d < x->rank; d++) {
        if (!(dims >> d & 1))
            continue;
        TSVM_TRY(tsvm_scan_in_pairs(call, TSVM_MAP_MUL, running, d));
        TSVM_TRY(tsvm_narrow(call, running, d, -1, 1, &running));
    }
    if (tsvm_numel(x) > 0)
        TSVM_TRY(tsvm_copy_into(call, *out, running));
    return keep ? NULL : tsvm_squeeze_dims(call, *out, dims, out);
}
