/* What the operators of plain tensors do with sparse ones: see tsvm_sparse_rule. */
#include "ops/library/sparse/entries.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"

static bool is_sparse(tsvm_value value) {
    return value.kind == TSVM_TENSOR && tsvm_is_sparse(value.tensor);
}

static tsvm_status *refuse(const tsvm_op_call *call, const char *what) {
    return tsvm_error(TSVM_ERR_UNSUPPORTED, "%s is not supported for %s", call->op->schema.name,
                      what);
}

/* Runs the handler with other tensors in the first two places, where they are not NULL. */
static tsvm_status *run_with(tsvm_op_call *call, const tsvm_tensor *first,
                             const tsvm_tensor *second) {
    const tsvm_value *given = call->args;
    tsvm_value *args;
    TSVM_TRY(tsvm_scratch(call->exec, call->arg_count, sizeof *args, &args));
    memcpy(args, given, call->arg_count * sizeof *args);
    if (first)
        args[0] = tsvm_of_tensor(first);
    if (second)
        args[1] = tsvm_of_tensor(second);
    call->args = args;
    tsvm_status *status = call->op->handler(call);
    call->args = given;
    return status;
}

/* Takes the handler's result as the values of `entries`. Where those were written in place, the
 * sparse argument has them already. */
static tsvm_status *return_with_values(tsvm_op_call *call, tsvm_entries *entries) {
    tsvm_tensor *values = call->results[--call->result_count].tensor;
    TSVM_TRY(tsvm_exec_hold(call->exec, &values->ref));
    if (call->op->written)
        return tsvm_return(call, call->args[0]);
    entries->values = values;
    return tsvm_return_entries(call, entries);
}

static tsvm_status *map_values(tsvm_op_call *call, bool is_linear) {
    tsvm_entries entries;
    tsvm_tensor *other = NULL;
    if (!is_sparse(call->args[0]) && call->op->flags & TSVM_OP_ANY_DEVICE)
        return call->op->handler(call); /* it only takes the other's dtype and device */
    TSVM_TRY(tsvm_entries_of(call, tsvm_arg_tensor(call, 0), &entries));
    if (call->arg_count > 1 && call->args[1].kind == TSVM_TENSOR &&
        !(call->op->flags & TSVM_OP_ANY_DEVICE)) {
        other = tsvm_arg_tensor(call, 1);
        if (other->rank > 0 || tsvm_is_sparse(other))
            return refuse(call, "a sparse tensor and one that has dimensions");
    }
    if (!is_linear && entries.format.layout == TSVM_COO && !entries.format.is_coalesced) {
        if (call->op->written)
            return tsvm_error(TSVM_ERR_VALUE, "the tensor is not coalesced; call coalesce() first");
        TSVM_TRY(tsvm_coalesce(call, &entries, TSVM_COO));
    }
    TSVM_TRY(run_with(call, entries.values, NULL));
    return return_with_values(call, &entries);
}

/* What `x`, which is broadcast, has at each entry's place. */
static tsvm_status *read_dense_at(tsvm_op_call *call, const tsvm_entries *entries, tsvm_tensor *x,
                                  tsvm_tensor **out) {
    tsvm_tensor *places;
    uint32_t varying = 0;
    int dims = (int)entries->coordinates->size[0];
    TSVM_TRY(tsvm_expand(call, x, entries->rank, entries->size, &x));
    for (int d = 0; d < dims; d++) {
        varying |= (uint32_t)(x->stride[d] != 0) << d;
        TSVM_TRY(x->stride[d] ? NULL : tsvm_slice(call, x, d, 0, 1, 1, &x));
    }
    TSVM_TRY(dims == 0 ? tsvm_unsqueeze(call, x, 0, &x) : tsvm_flatten(call, x, 0, dims - 1, &x));
    TSVM_TRY(tsvm_places_of(call, entries, varying, &places));
    return tsvm_pick_slices(call, x, places, out);
}

static tsvm_status *expect_alike(const tsvm_tensor *a, const tsvm_tensor *b) {
    if (tsvm_same_sizes(a, b) && tsvm_sparse_rank(a) == tsvm_sparse_rank(b))
        return NULL;
    return tsvm_error(TSVM_ERR_SHAPE,
                      "expected sparse tensors of the same sizes, but got %s and %s",
                      tsvm_show_sizes(a).text, tsvm_show_sizes(b).text);
}

/* Keeps the entries of `a` whose places `b` has too, and gives the values that `b` has there. */
static tsvm_status *intersect(tsvm_op_call *call, tsvm_entries *a, tsvm_entries *b,
                              tsvm_tensor **out) {
    tsvm_tensor *kept[2], *given;
    TSVM_TRY(tsvm_coalesce(call, a, TSVM_COO));
    TSVM_TRY(tsvm_coalesce(call, b, TSVM_COO));
    TSVM_TRY(tsvm_places_of(call, a, TSVM_ALL_DIMS, &kept[0]));
    TSVM_TRY(tsvm_places_of(call, b, TSVM_ALL_DIMS, &kept[1]));
    int64_t *left = tsvm_data(kept[0]), *right = tsvm_data(kept[1]), count = 0;
    for (int64_t i = 0, j = 0; i < kept[0]->size[0] && j < kept[1]->size[0];) {
        if (left[i] == right[j]) {
            left[count] = i++;
            right[count++] = j++;
        } else {
            ++*(left[i] < right[j] ? &i : &j);
        }
    }
    kept[0]->size[0] = kept[1]->size[0] = count;
    given = a->coordinates;
    TSVM_TRY(tsvm_new_coordinates(call, given->size[0], count, &a->coordinates));
    for (int d = 0; d < given->size[0]; d++)
        for (int64_t i = 0; i < count; i++)
            tsvm_coordinate(a->coordinates, d)[i] = tsvm_coordinate(given, d)[left[i]];
    TSVM_TRY(tsvm_pick_slices(call, a->values, kept[0], &a->values));
    return tsvm_pick_slices(call, b->values, kept[1], out);
}

static tsvm_status *multiply(tsvm_op_call *call) {
    int at = !is_sparse(call->args[0]);
    tsvm_tensor *sparse = tsvm_arg_tensor(call, at), *factors = tsvm_arg_optional_tensor(call, !at);
    tsvm_entries entries, others;
    TSVM_TRY(tsvm_entries_of(call, sparse, &entries));
    if (call->op->written && (at == 1 || is_sparse(call->args[1])))
        return refuse(call, "a sparse second argument");
    if (factors && tsvm_is_sparse(factors)) {
        TSVM_TRY(expect_alike(sparse, factors));
        TSVM_TRY(tsvm_entries_of(call, factors, &others));
        TSVM_TRY(intersect(call, &entries, &others, &factors));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, entries.values, factors, &entries.values));
        TSVM_TRY(tsvm_coalesce(call, &entries, sparse->sparse.layout));
        return tsvm_return_entries(call, &entries);
    }
    if (factors && factors->rank > 0)
        TSVM_TRY(read_dense_at(call, &entries, factors, &factors));
    TSVM_TRY(run_with(call, entries.values, factors));
    return return_with_values(call, &entries);
}

/* With a dense tensor the result is dense. Otherwise it has the entries of both. */
static tsvm_status *add(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *b = tsvm_arg_optional_tensor(call, 1), *zeros;
    if (!b || (call->op->written && tsvm_is_sparse(a)))
        return refuse(call, "a sparse first argument");
    if (!tsvm_is_sparse(a) || !tsvm_is_sparse(b)) {
        TSVM_TRY(tsvm_to_dense(call, a, &a));
        TSVM_TRY(tsvm_to_dense(call, b, &b));
        return run_with(call, a, b);
    }
    tsvm_entries sum, other;
    TSVM_TRY(expect_alike(a, b));
    TSVM_TRY(tsvm_entries_of(call, a, &sum));
    TSVM_TRY(tsvm_entries_of(call, b, &other));
    TSVM_TRY(tsvm_zeros(call, a->dtype, other.values->rank, other.values->size, &zeros));
    TSVM_TRY(run_with(call, zeros, other.values));
    other.values = call->results[--call->result_count].tensor;
    TSVM_TRY(tsvm_exec_hold(call->exec, &other.values->ref));
    tsvm_value values[] = {tsvm_of_tensor(sum.values), tsvm_of_tensor(other.values)};
    TSVM_TRY(tsvm_cat(call, values, 2, 0, &sum.values));
    TSVM_TRY(
        tsvm_new_coordinates(call, tsvm_sparse_rank(a), sum.values->size[0], &sum.coordinates));
    for (int d = 0; d < tsvm_sparse_rank(a); d++)
        memcpy(mempcpy(tsvm_coordinate(sum.coordinates, d), tsvm_coordinate(a->extra, d),
                       (size_t)tsvm_entry_count(a) * sizeof(int64_t)),
               tsvm_coordinate(b->extra, d), (size_t)tsvm_entry_count(b) * sizeof(int64_t));
    sum.format.is_coalesced = false;
    TSVM_TRY(tsvm_coalesce(call, &sum, a->sparse.layout));
    return tsvm_return_entries(call, &sum);
}

/* With no dimensions given, the last two. */
static tsvm_status *transpose(tsvm_op_call *call) {
    tsvm_entries entries;
    TSVM_TRY(tsvm_entries_of(call, tsvm_arg_tensor(call, 0), &entries));
    int a = (int)tsvm_max(entries.rank - 2, 0), b = (int)tsvm_max(entries.rank - 1, 0);
    if (call->op->written)
        return refuse(call, "a sparse tensor");
    if (call->arg_count > 1) {
        TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int(call, 1), entries.rank, &a));
        TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int(call, 2), entries.rank, &b));
    }
    TSVM_TRY(tsvm_transpose_entries(call, &entries, a, b));
    return tsvm_return_entries(call, &entries);
}

/* Over all dimensions the sum is dense. Over some it is sparse, for (self, dims, keepdim, dtype).
 */
static tsvm_status *sum(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0), *given = x->extra;
    tsvm_entries entries;
    uint32_t dims;
    tsvm_dtype dtype;
    TSVM_TRY(tsvm_entries_of(call, x, &entries));
    if (call->arg_count == 2)
        return run_with(call, entries.values, NULL);
    bool keep = tsvm_arg_bool(call, 2);
    int sparse_rank = tsvm_sparse_rank(x), kept = 0;
    TSVM_TRY(tsvm_arg_dims(call, 1, x, &dims));
    TSVM_TRY(tsvm_arg_dtype(call, 3, tsvm_sum_dtype(x->dtype), &dtype));
    TSVM_TRY(tsvm_accumulate(call, TSVM_REDUCE_SUM, entries.values, dims >> sparse_rank << 1, keep,
                             dtype, 1, &entries.values));
    TSVM_TRY(tsvm_new_coordinates(call, sparse_rank, given->size[1], &entries.coordinates));
    entries.rank = 0;
    for (int d = 0; d < x->rank; d++) {
        bool is_summed = dims >> d & 1;
        if (is_summed && !keep)
            continue;
        entries.size[entries.rank++] = is_summed ? 1 : x->size[d];
        for (int64_t i = 0; d < sparse_rank && i < given->size[1]; i++)
            tsvm_coordinate(entries.coordinates, kept)[i] =
                is_summed ? 0 : tsvm_coordinate(given, d)[i];
        kept += d < sparse_rank;
    }
    entries.coordinates->size[0] = kept;
    entries.format = (tsvm_sparse_format){TSVM_COO};
    TSVM_TRY(tsvm_coalesce(call, &entries, kept == 2 ? x->sparse.layout : TSVM_COO));
    return tsvm_return_entries(call, &entries);
}

tsvm_status *tsvm_op_on_sparse(tsvm_op_call *call) {
    switch (call->op->row->sparse) {
    case TSVM_SPARSE_PRODUCT:
        return tsvm_op_sparse_product(call);
    case TSVM_SPARSE_MULTIPLIES:
        return multiply(call);
    case TSVM_SPARSE_ADDS:
        return add(call);
    case TSVM_SPARSE_TRANSPOSES:
        return transpose(call);
    case TSVM_SPARSE_SUMS:
        return sum(call);
    default:
        return map_values(call, call->op->row->sparse == TSVM_SPARSE_LINEAR);
    }
}
