/* Taking sparse tensors apart, putting their entries in order, and joining them again. */
#include "ops/library/sparse/entries.h"

#include "ops/tensor/indexing.h"
#include "ops/tensor/reduce.h"

tsvm_status *tsvm_entries_of(tsvm_op_call *call, const tsvm_tensor *sparse, tsvm_entries *out) {
    if (!tsvm_is_sparse(sparse))
        return tsvm_error(TSVM_ERR_TYPE, "expected a sparse tensor, but got %s",
                          tsvm_show_tensor(sparse).text);
    *out = (tsvm_entries){sparse->extra, .rank = sparse->rank, .format = sparse->sparse};
    memcpy(out->size, sparse->size, (size_t)sparse->rank * sizeof *out->size);
    TSVM_TRY(tsvm_alias(call, sparse, &out->values));
    tsvm_drop_coordinates(out->values);
    return NULL;
}

/* `x` with its first `dims` dimensions, which may be none, as one. */
static tsvm_status *as_slices(tsvm_op_call *call, const tsvm_tensor *x, int dims,
                              tsvm_tensor **out) {
    return dims == 0 ? tsvm_unsqueeze(call, x, 0, out) : tsvm_flatten(call, x, 0, dims - 1, out);
}

tsvm_status *tsvm_find_entries(tsvm_op_call *call, const tsvm_tensor *x, int64_t sparse_rank,
                               tsvm_entries *out) {
    if (tsvm_is_sparse(x))
        return tsvm_entries_of(call, x, out);
    if (sparse_rank < 0 || sparse_rank > x->rank)
        return tsvm_error(TSVM_ERR_VALUE,
                          "a tensor of rank %d can't have %" PRId64 " sparse dimensions", x->rank,
                          sparse_rank);
    *out = (tsvm_entries){.rank = x->rank, .format = {TSVM_COO, .is_coalesced = true}};
    memcpy(out->size, x->size, (size_t)x->rank * sizeof *out->size);
    tsvm_tensor *slices, *places;
    TSVM_TRY(as_slices(call, x, (int)sparse_rank, &slices));
    TSVM_TRY(tsvm_any(call, slices, TSVM_ALL_DIMS - 1, false, &places));
    TSVM_TRY(tsvm_nonzero_positions(call, places, &places));
    TSVM_TRY(tsvm_index_select(call, slices, 0, places, &out->values));
    TSVM_TRY(tsvm_read_on_host(call, places, &places));
    TSVM_TRY(tsvm_new_coordinates(call, sparse_rank, places->size[0], &out->coordinates));
    for (int64_t i = 0; i < places->size[0]; i++) {
        int64_t place = ((const int64_t *)tsvm_data(places))[i];
        for (int d = (int)sparse_rank - 1; d >= 0; place /= x->size[d--])
            tsvm_coordinate(out->coordinates, d)[i] = place % x->size[d];
    }
    return NULL;
}

tsvm_status *tsvm_join_entries(tsvm_op_call *call, const tsvm_entries *entries, tsvm_tensor **out) {
    TSVM_TRY(tsvm_contiguous(call, entries->values, out));
    TSVM_TRY(tsvm_alias(call, *out, out));
    return tsvm_set_coordinates(*out, entries->coordinates, entries->rank, entries->size,
                                entries->format);
}

tsvm_status *tsvm_return_entries(tsvm_op_call *call, const tsvm_entries *entries) {
    tsvm_tensor *sparse;
    TSVM_TRY(tsvm_join_entries(call, entries, &sparse));
    return tsvm_return_tensor(call, sparse);
}

tsvm_status *tsvm_new_coordinates(tsvm_op_call *call, int64_t dims, int64_t count,
                                  tsvm_tensor **out) {
    return tsvm_empty_on_host(call, TSVM_INT64, 2, (int64_t[]){dims, count}, out);
}

tsvm_status *tsvm_places_of(tsvm_op_call *call, const tsvm_entries *entries, uint32_t dims,
                            tsvm_tensor **out) {
    int64_t count = entries->coordinates->size[1];
    TSVM_TRY(tsvm_empty_on_host(call, TSVM_INT64, 1, &count, out));
    int64_t *places = memset(tsvm_data(*out), 0, (size_t)count * sizeof *places);
    for (int d = 0; d < entries->coordinates->size[0]; d++) {
        const int64_t *along = tsvm_coordinate(entries->coordinates, d);
        for (int64_t i = 0; dims >> d & 1 && i < count; i++)
            places[i] = places[i] * entries->size[d] + along[i];
    }
    return NULL;
}

tsvm_status *tsvm_pick_slices(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_tensor *places,
                              tsvm_tensor **out) {
    TSVM_TRY(tsvm_to_device(call, places, call->device, out));
    return tsvm_index_select(call, x, 0, *out, out);
}

tsvm_status *tsvm_add_to_slices(tsvm_op_call *call, const tsvm_tensor *target,
                                const tsvm_tensor *places, const tsvm_tensor *terms) {
    tsvm_tensor *index;
    TSVM_TRY(tsvm_to_device(call, places, call->device, &index));
    while (index->rank < terms->rank)
        TSVM_TRY(tsvm_unsqueeze(call, index, -1, &index));
    TSVM_TRY(tsvm_expand(call, index, terms->rank, terms->size, &index));
    return tsvm_scatter_along(call, target, 0, index, terms, true);
}

/* The sums of `terms` at each of `count` places. */
static tsvm_status *add_up(tsvm_op_call *call, const tsvm_tensor *terms, const tsvm_tensor *places,
                           int64_t count, tsvm_tensor **out) {
    int64_t size[TSVM_MAX_RANK];
    tsvm_tensor *wide;
    memcpy(size, terms->size, sizeof size);
    size[0] = count;
    TSVM_TRY(tsvm_cast(call, terms, tsvm_compute_dtype(terms->dtype), &wide));
    TSVM_TRY(tsvm_zeros(call, wide->dtype, terms->rank, size, out));
    TSVM_TRY(tsvm_add_to_slices(call, *out, places, wide));
    return tsvm_cast(call, *out, terms->dtype, out);
}

static tsvm_status *sort_and_merge(tsvm_op_call *call, tsvm_entries *entries) {
    const tsvm_tensor *given = entries->coordinates;
    tsvm_tensor *places, *order;
    TSVM_TRY(tsvm_places_of(call, entries, TSVM_ALL_DIMS, &places));
    tsvm_device device = call->device;
    call->device = (tsvm_device){TSVM_CPU};
    tsvm_status *status = tsvm_order_along(call, places, 0, places->size[0], false, &order);
    call->device = device;
    TSVM_TRY(status);
    /* Each place becomes the number of its merged entry. */
    int64_t *place = tsvm_data(places), *sorted = tsvm_data(order), kept = 0;
    for (int64_t i = 0, previous = -1; i < places->size[0]; i++) {
        kept += place[sorted[i]] != previous;
        previous = place[sorted[i]];
        place[sorted[i]] = kept - 1;
    }
    TSVM_TRY(tsvm_new_coordinates(call, given->size[0], kept, &entries->coordinates));
    for (int d = 0; d < given->size[0]; d++)
        for (int64_t i = 0; i < places->size[0]; i++)
            tsvm_coordinate(entries->coordinates, d)[place[i]] = tsvm_coordinate(given, d)[i];
    return add_up(call, entries->values, places, kept, &entries->values);
}

tsvm_status *tsvm_coalesce(tsvm_op_call *call, tsvm_entries *entries, tsvm_layout layout) {
    bool is_in_order = entries->format.is_coalesced &&
                       (layout == TSVM_CSC) == (entries->format.layout == TSVM_CSC);
    if (layout != TSVM_COO && entries->coordinates->size[0] != 2)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "a compressed tensor must have two sparse dimensions, and no batch");
    for (int turn = 0; !is_in_order && turn < 2; turn++) {
        TSVM_TRY(layout == TSVM_CSC ? tsvm_transpose_entries(call, entries, 0, 1) : NULL);
        TSVM_TRY(turn == 0 ? sort_and_merge(call, entries) : NULL);
    }
    entries->format.layout = layout;
    entries->format.is_coalesced = true;
    entries->format.has_int32_indices &= layout != TSVM_COO;
    return NULL;
}

tsvm_status *tsvm_transpose_entries(tsvm_op_call *call, tsvm_entries *entries, int a, int b) {
    const tsvm_tensor *given = entries->coordinates;
    int dims = (int)given->size[0];
    if (a == b)
        return NULL;
    if ((a < dims) != (b < dims))
        return tsvm_error(TSVM_ERR_VALUE, "a sparse dimension can't be swapped with a dense one");
    int64_t size = entries->size[a];
    entries->size[a] = entries->size[b];
    entries->size[b] = size;
    if (a >= dims)
        return tsvm_transpose(call, entries->values, a - dims + 1, b - dims + 1, &entries->values);
    TSVM_TRY(tsvm_new_coordinates(call, dims, given->size[1], &entries->coordinates));
    for (int d = 0; d < dims; d++)
        memcpy(tsvm_coordinate(entries->coordinates, d),
               tsvm_coordinate(given, d == a   ? b
                                      : d == b ? a
                                               : d),
               (size_t)given->size[1] * sizeof size);
    if (entries->format.layout == TSVM_COO)
        entries->format.is_coalesced = false;
    else
        entries->format.layout = entries->format.layout == TSVM_CSR ? TSVM_CSC : TSVM_CSR;
    return NULL;
}

tsvm_status *tsvm_to_dense(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    *out = (tsvm_tensor *)x;
    if (!tsvm_is_sparse(x))
        return NULL;
    tsvm_entries entries;
    tsvm_tensor *places;
    int64_t slices = 1;
    for (int d = 0; d < tsvm_sparse_rank(x); d++)
        slices *= x->size[d];
    TSVM_TRY(tsvm_entries_of(call, x, &entries));
    TSVM_TRY(tsvm_places_of(call, &entries, TSVM_ALL_DIMS, &places));
    TSVM_TRY(add_up(call, entries.values, places, slices, out));
    return tsvm_reshape(call, *out, x->rank, x->size, out);
}
