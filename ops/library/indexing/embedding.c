/* Lookups of rows in a table, and one-hot codes. */
#include "ops/autograd/autograd.h"
#include "ops/autograd/nodes.h"
#include "ops/compute/cpu/bags.h"
#include "ops/compute/primitives/weights.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/record.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

static tsvm_status *look_up(tsvm_op_call *call, const tsvm_tensor *weight, const tsvm_tensor *index,
                            tsvm_index_rule rule, tsvm_pairs *selection, tsvm_tensor **rows) {
    TSVM_TRY(tsvm_expect_rank(weight, "weight", 2, 2));
    TSVM_TRY(tsvm_select_slices(call, weight, 0, index, rule, selection));
    return tsvm_gather_new(call, selection, rows);
}

/* The padding row gets no gradient, and the others' may be divided by how often each was named. */
static tsvm_status *weigh_gradients(tsvm_op_call *call, tsvm_tensor **rows) {
    const tsvm_tensor *weight = tsvm_arg_tensor(call, 0), *index = tsvm_arg_tensor(call, 1);
    tsvm_tensor *fixed, *factors;
    TSVM_TRY(tsvm_detached(call, *rows, &fixed));
    if (tsvm_arg_bool(call, 3)) {
        TSVM_TRY(tsvm_zeros(call, weight->dtype, 1, weight->size, &factors));
        TSVM_TRY(tsvm_tally(call, factors, index, NULL));
        TSVM_TRY(tsvm_unsqueeze(call, factors, 1, &factors));
        TSVM_TRY(look_up(call, factors, index, TSVM_FROM_START, &(tsvm_pairs){0}, &factors));
        TSVM_TRY(tsvm_with_divided_gradient(call, *rows, factors, rows));
    }
    if (tsvm_arg_int(call, 2) < 0)
        return NULL;
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_EQ, index, call->args[2], &factors));
    TSVM_TRY(tsvm_unsqueeze(call, factors, -1, &factors));
    return tsvm_where(call, factors, tsvm_of_tensor(fixed), tsvm_of_tensor(*rows), rows);
}

/* A table that is narrow, or is a linear layer's weight too, is kept only in its packed form. */
static tsvm_status *look_up_packed(tsvm_op_call *call, const tsvm_tensor *weight,
                                   const tsvm_packed *packed, const tsvm_tensor *index) {
    tsvm_tensor by_rows = *weight, *numbers, *rows;
    by_rows.stride[0] = 1;
    TSVM_TRY(tsvm_offsets_along(call, &by_rows, 0, index, TSVM_FROM_START, &numbers));
    TSVM_TRY(tsvm_expand(call, numbers, index->rank, index->size, &numbers));
    TSVM_TRY(tsvm_contiguous(call, numbers, &numbers));
    int64_t size[TSVM_MAX_RANK + 1], columns = weight->size[1];
    memcpy(size, index->size, sizeof index->size);
    size[index->rank] = columns;
    TSVM_TRY(tsvm_empty(call, TSVM_FLOAT32, index->rank + 1, size, &rows));
    const tsvm_product_services *services = tsvm_product_services_of(call->exec, call->device);
    for (int64_t i = 0, count = tsvm_numel(numbers); i < count; i++) {
        TSVM_TRY(tsvm_exec_poll(call->exec));
        services->read_row(packed, ((const int64_t *)tsvm_data(numbers))[i], columns,
                           (float *)tsvm_data(rows) + i * columns);
    }
    TSVM_TRY(tsvm_cast(call, rows, weight->dtype, &rows));
    return tsvm_return_tensor(call, rows);
}

static tsvm_status *op_embedding(tsvm_op_call *call) {
    const tsvm_tensor *weight = tsvm_arg_tensor(call, 0);
    const tsvm_packed *packed =
        weight->rank == 2 ? tsvm_find_packed(weight, call->device, NULL) : NULL;
    if (packed && packed->dtypes.accumulator == TSVM_FLOAT32 && !tsvm_is_recording(call))
        return look_up_packed(call, weight, packed, tsvm_arg_tensor(call, 1));
    tsvm_storage_restore(weight->storage);
    tsvm_pairs selection;
    tsvm_tensor *rows;
    TSVM_TRY(look_up(call, tsvm_arg_tensor(call, 0), tsvm_arg_tensor(call, 1), TSVM_FROM_START,
                     &selection, &rows));
    TSVM_TRY(tsvm_is_recording(call) ? weigh_gradients(call, &rows) : NULL);
    return tsvm_return_tensor(call, rows);
}

/* A row that is named twice is written twice, with the same numbers. */
static tsvm_status *op_embedding_renorm(tsvm_op_call *call) {
    tsvm_value limit = call->args[2];
    tsvm_pairs selection;
    tsvm_tensor *weight = tsvm_arg_tensor(call, 0), *rows, *norms, *too_long, *scale;
    if (!tsvm_written_arguments(call))
        TSVM_TRY(tsvm_clone(call, weight, &weight));
    TSVM_TRY(
        look_up(call, weight, tsvm_arg_tensor(call, 1), TSVM_FROM_EITHER_END, &selection, &rows));
    TSVM_TRY(tsvm_expect_floating(rows, "weight"));
    TSVM_TRY(tsvm_vector_norm(call, rows, tsvm_arg_float(call, 3), 1U << (rows->rank - 1), true,
                              &norms));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_GT, norms, limit, &too_long));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_ADD, norms, tsvm_of_float(1e-7), &norms));
    TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_DIV, (tsvm_value[]){limit, tsvm_of_tensor(norms)}, 2,
                              &scale));
    TSVM_TRY(tsvm_where(call, too_long, tsvm_of_tensor(scale), tsvm_of_int(1), &scale));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, rows, scale, &rows));
    TSVM_TRY(tsvm_scatter_from(call, &selection, rows, TSVM_COMBINE_ASSIGN));
    return tsvm_return_tensor(call, weight);
}

/* Which bag each index goes to. Those in no bag go to an extra one, numbered `bags`; so do those
 * past a last offset, unless `extends_last_bag`. */
static tsvm_status *assign_bags(tsvm_op_call *call, const tsvm_tensor *index, int64_t bags,
                                bool extends_last_bag, tsvm_tensor **out) {
    tsvm_tensor *starts = tsvm_arg_tensor(call, 2), *positions, *checked;
    /* A bag may start at any position, or at the end. */
    TSVM_TRY(tsvm_arange(call, 0, 1, index->size[0] + 1, &positions));
    TSVM_TRY(tsvm_status_prefix(
        tsvm_offsets_along(call, positions, -1, starts, TSVM_FROM_START, &checked), "offsets: "));
    TSVM_TRY(tsvm_narrow(call, positions, 0, 0, index->size[0], &positions));
    if (extends_last_bag && bags > 0)
        TSVM_TRY(tsvm_narrow(call, starts, 0, 0, bags, &starts));
    TSVM_TRY(tsvm_search_sorted(call, starts, positions, true, out));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_SUB, *out, tsvm_of_int(starts->size[0] > 0), out));
    if (call->arg_count <= 8 || tsvm_arg_is_none(call, 8))
        return NULL;
    int64_t padding = tsvm_arg_int(call, 8), rows = tsvm_arg_tensor(call, 0)->size[0];
    if (call->op->variant && (padding < -rows || padding >= rows))
        return tsvm_error(TSVM_ERR_INDEX,
                          "padding_idx %" PRId64 " is out of range for %" PRId64 " rows", padding,
                          rows);
    if (call->op->variant && padding < 0)
        padding += rows;
    tsvm_tensor *is_padding;
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_EQ, index, tsvm_of_int(padding), &is_padding));
    return tsvm_where(call, is_padding, tsvm_of_int(bags), tsvm_of_tensor(*out), out);
}

static tsvm_status *weigh_rows(tsvm_op_call *call, tsvm_merge merge, tsvm_tensor **rows) {
    tsvm_tensor *weights = tsvm_arg_optional_tensor(call, 6);
    tsvm_dtype dtype = (*rows)->dtype;
    TSVM_TRY(tsvm_cast(call, *rows, tsvm_compute_dtype(dtype), rows));
    if (!weights)
        return NULL;
    if (merge != TSVM_MERGE_SUM)
        return tsvm_error(TSVM_ERR_VALUE, "per_sample_weights needs the mode \"sum\"");
    TSVM_TRY(tsvm_expect_dtype(weights, "per_sample_weights", dtype));
    TSVM_TRY(tsvm_reshape(call, weights, 2, (int64_t[]){(*rows)->size[0], 1}, &weights));
    return tsvm_binary(call, TSVM_MAP_MUL, *rows, weights, rows);
}

/* With include_last_offset, PyTorch adds the indices past that offset to the last bag, except in
 * the kernel that it has for the commonest sums and means. A mean counts them even there. */
static bool stops_at_last_offset(const tsvm_op_call *call, tsvm_merge merge) {
    const tsvm_tensor *weight = tsvm_arg_tensor(call, 0),
                      *scales = tsvm_arg_optional_tensor(call, 6);
    bool pads = call->arg_count > 8 && !tsvm_arg_is_none(call, 8) &&
                (call->op->variant || tsvm_arg_int(call, 8) >= 0);
    return tsvm_arg_bool(call, 7) && merge != TSVM_MERGE_AMAX && !pads &&
           weight->dtype != TSVM_FLOAT64 && weight->stride[1] == 1 &&
           (!scales || scales->stride[0] == 1);
}

static tsvm_status *divide_by_extended_sizes(tsvm_op_call *call, const tsvm_tensor *index,
                                             tsvm_tensor **sums) {
    tsvm_tensor *bag_of, *sizes;
    TSVM_TRY(assign_bags(call, index, (*sums)->size[0] - 1, true, &bag_of));
    TSVM_TRY(tsvm_zeros(call, TSVM_INT64, 1, (*sums)->size, &sizes));
    TSVM_TRY(tsvm_tally(call, sizes, bag_of, NULL));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MAXIMUM, sizes, tsvm_of_int(1), &sizes));
    TSVM_TRY(tsvm_unsqueeze(call, sizes, 1, &sizes));
    return tsvm_binary(call, TSVM_MAP_DIV, *sums, sizes, sums);
}

/* Merges the rows of `table` that `index` names into the zeros of `*bags`, or into a new tensor. */
static tsvm_status *fill_bags(tsvm_op_call *call, const tsvm_tensor *table,
                              const tsvm_tensor *index, const tsvm_tensor *bag_of, tsvm_merge mode,
                              tsvm_merge merge, tsvm_tensor **bags) {
    tsvm_pairs selection;
    tsvm_tensor *rows;
    TSVM_TRY(look_up(call, table, index, TSVM_FROM_START, &selection, &rows));
    TSVM_TRY(weigh_rows(call, mode, &rows));
    TSVM_TRY(
        tsvm_status_prefix(tsvm_select_slices(call, *bags, 0, bag_of, TSVM_FROM_START, &selection),
                           "expected the first offset to be 0: "));
    return tsvm_merge_into(call, &selection, rows, merge, merge == TSVM_MERGE_SUM, bags);
}

/* Where all the rows together would be large, it takes a band of their columns at a time. */
static tsvm_status *fill_bags_by_bands(tsvm_op_call *call, const tsvm_tensor *index,
                                       const tsvm_tensor *bag_of, tsvm_merge mode, tsvm_merge merge,
                                       tsvm_tensor **bags) {
    enum { MOST_GATHERED = 1 << 22, NARROWEST = 16 };
    const tsvm_tensor *weight = tsvm_arg_tensor(call, 0);
    int64_t band = tsvm_max(MOST_GATHERED / tsvm_max(index->size[0], 1), NARROWEST);
    if (band >= weight->size[1])
        return fill_bags(call, weight, index, bag_of, mode, merge, bags);
    size_t mark = tsvm_exec_mark(call->exec);
    for (int64_t at = 0; at < weight->size[1]; at += band) {
        tsvm_tensor *table, *target, *filled;
        TSVM_TRY(tsvm_narrow(call, weight, 1, at, tsvm_min(band, weight->size[1] - at), &table));
        TSVM_TRY(tsvm_narrow(call, *bags, 1, at, table->size[1], &target));
        filled = target;
        TSVM_TRY(fill_bags(call, table, index, bag_of, mode, merge, &filled));
        if (filled != target)
            TSVM_TRY(tsvm_copy_into(call, target, filled));
        tsvm_exec_release_to(call->exec, mark);
    }
    return NULL;
}

static bool has_plain_starts(const tsvm_tensor *starts, int64_t bags, int64_t indices) {
    const int64_t *at = tsvm_data(starts);
    bool is_plain =
        at[0] == 0 && (starts->size[0] > bags ? at[bags] == indices : at[bags - 1] <= indices);
    for (int64_t i = 1; i < starts->size[0]; i++)
        is_plain &= at[i] >= at[i - 1];
    return is_plain;
}

/* The usual sums and means on the CPU. For any other case, and for wrong arguments, `*out` is NULL.
 */
static tsvm_status *fill_bags_at_once(tsvm_op_call *call, const tsvm_tensor *index, int64_t bags,
                                      tsvm_merge mode, tsvm_tensor **out) {
    tsvm_tensor *table = tsvm_arg_tensor(call, 0), *starts = tsvm_arg_tensor(call, 2), *offsets;
    tsvm_tensor *weights = tsvm_arg_optional_tensor(call, 6);
    int64_t rows = table->size[0], padding = -1;
    if (call->arg_count > 8 && !tsvm_arg_is_none(call, 8))
        padding = tsvm_arg_int(call, 8);
    bool wraps =
        call->op->variant && call->arg_count > 8 && !tsvm_arg_is_none(call, 8) && padding < 0;
    *out = NULL;
    if (call->device.kind != TSVM_CPU || tsvm_is_recording(call) || mode == TSVM_MERGE_AMAX ||
        table->dtype != TSVM_FLOAT32 || !tsvm_is_contiguous(table) || tsvm_numel(table) == 0 ||
        bags == 0 || index->size[0] == 0 || padding < -rows || padding >= rows ||
        (starts->dtype != TSVM_INT64 && starts->dtype != TSVM_INT32) ||
        (weights && (mode != TSVM_MERGE_SUM || weights->dtype != TSVM_FLOAT32 ||
                     tsvm_numel(weights) != index->size[0])))
        return NULL;
    TSVM_TRY(tsvm_contiguous_as(call, starts, TSVM_INT64, &starts));
    if (!has_plain_starts(starts, bags, index->size[0]))
        return NULL;
    TSVM_TRY(tsvm_contiguous_as(call, index, index->dtype, &offsets));
    TSVM_TRY(tsvm_offsets_along(call, table, 0, offsets, TSVM_FROM_START, &offsets));
    TSVM_TRY(tsvm_contiguous_as(call, weights, TSVM_FLOAT32, &weights));
    TSVM_TRY(tsvm_empty(call, TSVM_FLOAT32, 2, (int64_t[]){bags, table->size[1]}, out));
    padding += wraps ? rows : 0;
    return tsvm_cpu_bags(call->exec, &(tsvm_bags){
                                         .table = tsvm_data(table),
                                         .offsets = tsvm_data(offsets),
                                         .weights = weights ? tsvm_data(weights) : NULL,
                                         .starts = tsvm_data(starts),
                                         .bags = bags,
                                         .indices = index->size[0],
                                         .columns = table->size[1],
                                         .padding = padding < 0 ? -1 : padding * table->stride[0],
                                         .averages = mode == TSVM_MERGE_MEAN,
                                         .out = tsvm_data(*out),
                                     });
}

static tsvm_status *fill_bags_in_steps(tsvm_op_call *call, const tsvm_tensor *index, int64_t bags,
                                       tsvm_merge mode, tsvm_tensor **out) {
    const tsvm_tensor *weight = tsvm_arg_tensor(call, 0);
    tsvm_tensor *bag_of;
    bool stops = stops_at_last_offset(call, mode);
    tsvm_merge merge = stops ? TSVM_MERGE_SUM : mode;
    TSVM_TRY(assign_bags(call, index, bags, !stops, &bag_of));
    TSVM_TRY(tsvm_zeros(call, tsvm_compute_dtype(weight->dtype), 2,
                        (int64_t[]){bags + 1, weight->size[1]}, out));
    TSVM_TRY(fill_bags_by_bands(call, index, bag_of, mode, merge, out));
    if (merge != mode)
        TSVM_TRY(divide_by_extended_sizes(call, index, out));
    TSVM_TRY(tsvm_narrow(call, *out, 0, 0, bags, out));
    return tsvm_cast(call, *out, weight->dtype, out);
}

/* The variant says whether a negative padding_idx counts from the end, or stands for none. */
static tsvm_status *op_embedding_bag(tsvm_op_call *call) {
    static const tsvm_merge merges[] = {TSVM_MERGE_SUM, TSVM_MERGE_MEAN, TSVM_MERGE_AMAX};
    tsvm_tensor *weight = tsvm_arg_tensor(call, 0), *starts = tsvm_arg_tensor(call, 2);
    int64_t mode = tsvm_arg_int(call, 4);
    if (mode < 0 || mode > 2)
        return tsvm_error(TSVM_ERR_VALUE, "expected a mode of 0 to 2, but got %" PRId64, mode);
    TSVM_TRY(tsvm_expect_floating(weight, "weight"));
    TSVM_TRY(tsvm_expect_rank(starts, "offsets", 1, 1));
    int64_t bags = starts->size[0] - tsvm_arg_bool(call, 7);
    if (bags < 0)
        return tsvm_error(TSVM_ERR_SHAPE, "include_last_offset needs at least one offset");

    tsvm_tensor *index, *result;
    TSVM_TRY(tsvm_expect_rank(weight, "weight", 2, 2));
    TSVM_TRY(tsvm_flatten(call, tsvm_arg_tensor(call, 1), 0, -1, &index));
    /* No rule accounts for scale_grad_by_freq, so with it a gradient for the table is an error. */
    if (tsvm_is_recording(call) && tsvm_arg_bool(call, 3) && tsvm_is_tracked(call, weight))
        TSVM_TRY(tsvm_give_up(call));
    TSVM_TRY(fill_bags_at_once(call, index, bags, merges[mode], &result));
    if (!result)
        TSVM_TRY(fill_bags_in_steps(call, index, bags, merges[mode], &result));
    TSVM_TRY(tsvm_return_tensor(call, result));
    /* The other results serve only the backward pass. */
    for (int i = 0; i < 3; i++)
        TSVM_TRY(tsvm_return_undefined(call));
    return NULL;
}

static tsvm_status *op_one_hot(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *codes, *one;
    tsvm_value classes = call->args[1];
    TSVM_TRY(tsvm_expect_dtype(x, "input", TSVM_INT64));
    if (classes.i <= 0 && (classes.i != -1 || tsvm_numel(x) == 0))
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected a positive num_classes for %s, but got %" PRId64,
                          tsvm_show_tensor(x).text, classes.i);
    if (classes.i == -1) {
        tsvm_tensor *largest;
        TSVM_TRY(tsvm_amax(call, x, TSVM_ALL_DIMS, false, &largest));
        TSVM_TRY(tsvm_item(call, largest, &classes));
        classes.i = tsvm_max(classes.i + 1, 1);
    }
    int64_t size[TSVM_MAX_RANK + 1];
    memcpy(size, x->size, sizeof x->size);
    size[x->rank] = classes.i;
    TSVM_TRY(tsvm_zeros(call, TSVM_INT64, x->rank + 1, size, &codes));
    TSVM_TRY(tsvm_one_number(call, TSVM_INT64, tsvm_of_int(1), &one));
    tsvm_pairs selection;
    TSVM_TRY(tsvm_unsqueeze(call, x, -1, &x));
    TSVM_TRY(tsvm_select_elements(call, codes, x->rank - 1, x, TSVM_FROM_START, &selection));
    TSVM_TRY(tsvm_scatter_from(call, &selection, one, TSVM_COMBINE_ASSIGN));
    return tsvm_return_tensor(call, codes);
}

const tsvm_op_def tsvm_embedding_ops[] = {
    {"aten::embedding(Tensor weight, Tensor indices, SymInt padding_idx=-1, bool scale_grad_by_freq=False, bool sparse=False) -> Tensor",
     op_embedding, .dtypes = TSVM_ALL_DTYPES, .role = TSVM_IS_EMBEDDING},
    {"aten::embedding_renorm(Tensor self, Tensor indices, float max_norm, float norm_type) -> Tensor",
     op_embedding_renorm, TSVM_OP_NO_DERIVATIVE},
    {"aten::embedding_renorm_(Tensor(a!) self, Tensor indices, float max_norm, float norm_type) -> Tensor(a!)",
     op_embedding_renorm, TSVM_OP_NO_DERIVATIVE},
    {"aten::_no_grad_embedding_renorm_(Tensor weight @updated, Tensor input, float max_norm, float norm_type) -> Tensor",
     op_embedding_renorm, TSVM_OP_MAY_ALIAS_SELF | TSVM_OP_SEES_HISTORY},
    {"aten::embedding_bag(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False) -> (Tensor, Tensor, Tensor, Tensor)",
     op_embedding_bag, 0, true},
    {"aten::embedding_bag.padding_idx(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq, int mode, bool sparse, Tensor? per_sample_weights, bool include_last_offset, int? padding_idx) -> (Tensor, Tensor, Tensor, Tensor)",
     op_embedding_bag, 0, true},
    {"aten::_embedding_bag(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False, int padding_idx=-1) -> (Tensor, Tensor, Tensor, Tensor)",
     op_embedding_bag, 0, false},
    {"aten::_embedding_bag_forward_only(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False, int padding_idx=-1) -> (Tensor, Tensor, Tensor, Tensor)",
     op_embedding_bag, 0, false},
    {"aten::one_hot(Tensor self, int num_classes=-1) -> Tensor", op_one_hot},
    {0},
};
