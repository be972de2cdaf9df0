/* Folds the cast and the scale of a narrow constant without widening it:
 *
 *     (to(levels, floating) - zero_points) * scales,    or one operator that stands for all that
 *
 * Each step gives a constant of vm/value/narrow.h, which later rules take for any other weight. */
#include "loader/passes/simplify/simplify.h"
#include "ops/library/dense/weight_only.h"

static const tsvm_tensor *tensor_of(const tsvm_ssa *value) {
    const tsvm_value *constant = tsvm_constant_of(value);
    bool is_tensor =
        constant && constant->kind == TSVM_TENSOR && constant->tensor->kind == TSVM_PLAIN;
    return is_tensor && !constant->tensor->storage->backend ? constant->tensor : NULL;
}

/* A vector is no weight, whatever its rank. */
static bool is_large(const tsvm_tensor *tensor) {
    if (!tensor || tsvm_numel(tensor) < TSVM_LEAST_NARROW)
        return false;
    for (int d = 0; d < tensor->rank; d++)
        if (tensor->size[d] == tsvm_numel(tensor))
            return false;
    return tsvm_is_dense(tensor);
}

static bool widens(tsvm_dtype from, int64_t to) {
    return from == TSVM_INT8 ? to == TSVM_FLOAT32 || to == TSVM_FLOAT16 || to == TSVM_BFLOAT16
                             : tsvm_dtype_is_half(from) && to == TSVM_FLOAT32;
}

/* The source of a narrow tensor that covers its storage; else NULL. */
static const tsvm_narrow_source *whole_source(const tsvm_tensor *tensor) {
    const tsvm_narrow_source *source =
        is_large(tensor) ? tsvm_narrow_source_of(tensor->storage) : NULL;
    bool is_whole =
        source && tensor->dtype == source->dtype && tsvm_numel(tensor) == tsvm_count_levels(source);
    return is_whole ? source : NULL;
}

static tsvm_status *view_of(tsvm_optimiser *opt, const tsvm_tensor *tensor, int rank,
                            const int64_t *size, const int64_t *stride, int64_t shift,
                            tsvm_tensor **out) {
    TSVM_TRY(tsvm_tensor_over(tensor->storage, tensor->dtype, rank, size, stride,
                              tensor->offset + shift, out));
    return tsvm_hold(opt, tsvm_of_tensor(*out));
}

static tsvm_status *start_source(tsvm_optimiser *opt, const tsvm_tensor *levels, tsvm_dtype dtype,
                                 tsvm_narrow_source *out) {
    *out = (tsvm_narrow_source){dtype};
    return view_of(opt, levels, 1, (int64_t[]){tsvm_numel(levels)}, NULL, 0, &out->levels);
}

/* All that tells two sources apart. It is compared as bytes, so it is made zeroed. */
typedef struct {
    int64_t dtype;
    struct {
        const void *data;
        int64_t dtype, run, size[TSVM_MAX_RANK], stride[TSVM_MAX_RANK];
    } parts[4];
} source_key;

/* A weight that is used twice is spelled out twice, and must still be packed once. */
static tsvm_status *find_storage(tsvm_optimiser *opt, const tsvm_narrow_source *source,
                                 tsvm_storage **out) {
    const tsvm_by_run parts[] = {{source->levels, source->nibbles.columns},
                                 source->zero_points,
                                 source->scales,
                                 source->offsets};
    source_key *key;
    TSVM_TRY(tsvm_arena_alloc(&opt->arena, 1, sizeof *key, &key));
    key->dtype = source->dtype;
    for (size_t i = 0; i < TSVM_COUNT_OF(parts); i++) {
        const tsvm_tensor *part = parts[i].numbers;
        if (!part)
            continue;
        key->parts[i].data = tsvm_data(part);
        key->parts[i].dtype = part->dtype;
        key->parts[i].run = parts[i].run;
        memcpy(key->parts[i].size, part->size, part->rank * sizeof(int64_t));
        memcpy(key->parts[i].stride, part->stride, part->rank * sizeof(int64_t));
    }
    *out = tsvm_map_get(&opt->narrow_storages, key, sizeof *key);
    if (*out)
        return NULL;
    TSVM_TRY(tsvm_program_add_narrow_storage(opt->program, source, out));
    return tsvm_map_put(&opt->narrow_storages, key, sizeof *key, *out);
}

/* With the sizes and the strides of `like`. */
static tsvm_status *make_weight(tsvm_optimiser *opt, const tsvm_narrow_source *source,
                                const tsvm_tensor *like, tsvm_value *out) {
    tsvm_storage *storage;
    tsvm_tensor *weight;
    TSVM_TRY(find_storage(opt, source, &storage));
    TSVM_TRY(
        tsvm_tensor_over(storage, source->dtype, like->rank, like->size, like->stride, 0, &weight));
    *out = tsvm_of_tensor(weight);
    return tsvm_hold(opt, *out);
}

static tsvm_status *fold_to(tsvm_optimiser *opt, tsvm_node *node,
                            const tsvm_narrow_source *source) {
    tsvm_value weight;
    TSVM_TRY(make_weight(opt, source, tensor_of(tsvm_input(node, 0)), &weight));
    return tsvm_replace_with_constant(opt, node, weight);
}

static tsvm_status *fold_cast(tsvm_optimiser *opt, tsvm_node *node, const tsvm_tensor *x) {
    const tsvm_value *asked = tsvm_constant_of(tsvm_input(node, 1));
    int64_t dtype = asked->kind == TSVM_TENSOR ? asked->tensor->dtype : asked->i;
    if (node->input_count > 4 && !tsvm_lacks_input(node, 4))
        return NULL;
    tsvm_narrow_source source;
    if (!tsvm_is_narrow(x)) {
        if (!widens(x->dtype, dtype))
            return NULL;
        TSVM_TRY(start_source(opt, x, (tsvm_dtype)dtype, &source));
        return fold_to(opt, node, &source);
    }
    /* What was rounded to a half type must stay so. */
    if (!whole_source(x) || (x->dtype != dtype && (x->dtype != TSVM_FLOAT32 ||
                                                   !widens(whole_source(x)->levels->dtype, dtype))))
        return NULL;
    source = *whole_source(x);
    source.dtype = (tsvm_dtype)dtype;
    return fold_to(opt, node, &source);
}

/* The numbers themselves, or those that they were cast from; NULL if they are made in any other
 * way. */
static tsvm_status *plain_numbers(tsvm_optimiser *opt, const tsvm_tensor *numbers,
                                  const tsvm_tensor **out) {
    const tsvm_narrow_source *source = tsvm_narrow_source_of(numbers->storage);
    *out = source || tsvm_dtype_is_complex(numbers->dtype) ? NULL : numbers;
    if (!source || numbers->dtype != source->dtype || source->nibbles.block_rows ||
        source->zero_points.numbers || source->scales.numbers)
        return NULL;
    return view_of(opt, source->levels, numbers->rank, numbers->size, numbers->stride,
                   numbers->offset, (tsvm_tensor **)out);
}

/* Leaves no numbers unless they broadcast to the dense `x`, and vary only along dimensions that are
 * neighbours in its memory. */
static tsvm_status *spread_over(tsvm_optimiser *opt, const tsvm_tensor *numbers,
                                const tsvm_tensor *x, tsvm_by_run *out) {
    *out = (tsvm_by_run){NULL, tsvm_numel(x)};
    TSVM_TRY(plain_numbers(opt, numbers, &numbers));
    if (!numbers || numbers->rank > x->rank)
        return NULL;
    int order[TSVM_MAX_RANK], first = TSVM_MAX_RANK;
    int64_t size[TSVM_MAX_RANK], stride[TSVM_MAX_RANK], count = 1;
    tsvm_order_by_stride(x, order);
    for (int i = 0; i < x->rank; i++) {
        int d = order[i], own = d - (x->rank - numbers->rank);
        if (own < 0 || numbers->size[own] == 1)
            continue;
        if (count == 1)
            out->run = x->stride[d];
        if (numbers->size[own] != x->size[d] || x->stride[d] != out->run * count)
            return NULL;
        count *= size[--first] = x->size[d];
        stride[first] = numbers->stride[own];
    }
    return view_of(opt, numbers, TSVM_MAX_RANK - first, size + first, stride + first, 0,
                   &out->numbers);
}

/* Symmetric levels come with zero points too, which would cost memory and time. */
static void drop_if_zero(tsvm_by_run *zero_points) {
    for (int64_t i = 0, count = tsvm_numel(zero_points->numbers); i < count; i++)
        if (tsvm_number_for(zero_points, i * zero_points->run, 0) != 0)
            return;
    *zero_points = (tsvm_by_run){0};
}

static tsvm_status *fold_arithmetic(tsvm_optimiser *opt, tsvm_node *node, const tsvm_tensor *x) {
    bool subtracts = tsvm_role_of(node) == TSVM_IS_SUB;
    const tsvm_tensor *operand = tensor_of(tsvm_input(node, 1));
    if (!whole_source(x) || whole_source(x)->scales.numbers ||
        (subtracts && (whole_source(x)->zero_points.numbers || node->input_count != 3 ||
                       !tsvm_is_constant_int(tsvm_input(node, 2), 1))))
        return NULL;
    double number;
    if (!operand && tsvm_constant_real(tsvm_input(node, 1), &number)) {
        tsvm_tensor *held;
        TSVM_TRY(tsvm_tensor_new(TSVM_FLOAT64, 0, x->size, NULL, &held));
        *(double *)tsvm_data(held) = number;
        TSVM_TRY(tsvm_hold(opt, tsvm_of_tensor(held)));
        operand = held;
    }
    if (!operand)
        return NULL;
    tsvm_narrow_source source = *whole_source(x);
    tsvm_by_run *numbers = subtracts ? &source.zero_points : &source.scales;
    source.dtype = operand->rank > 0 ? tsvm_promote(x->dtype, operand->dtype) : x->dtype;
    TSVM_TRY(spread_over(opt, operand, x, numbers));
    if (!numbers->numbers || !widens(source.levels->dtype, source.dtype))
        return NULL;
    if (subtracts)
        drop_if_zero(numbers);
    return fold_to(opt, node, &source);
}

/* Sets *fits to false unless there is one of the numbers for each run of x. `value` may be None. */
static tsvm_status *read_by_run(tsvm_optimiser *opt, const tsvm_ssa *value, int64_t count,
                                int64_t run, tsvm_by_run *out, bool *fits) {
    const tsvm_tensor *numbers = tensor_of(value);
    if (!numbers) {
        *fits &= tsvm_constant_of(value)->kind == TSVM_NONE;
        return NULL;
    }
    TSVM_TRY(plain_numbers(opt, numbers, &numbers));
    *fits &= numbers && tsvm_numel(numbers) == count;
    *out = (tsvm_by_run){(tsvm_tensor *)numbers, run};
    return NULL;
}

/* For an operator whose scales and zero points are input `first` and the next. */
static tsvm_status *fold_dequantised(tsvm_optimiser *opt, tsvm_node *node, int first, int64_t count,
                                     int64_t run) {
    const tsvm_tensor *x = tensor_of(tsvm_input(node, 0));
    const tsvm_value *asked = tsvm_constant_of(tsvm_input(node, node->input_count - 1));
    int64_t dtype = asked->kind == TSVM_INT ? asked->i : TSVM_FLOAT32;
    bool fits = x->dtype == TSVM_INT8 && widens(x->dtype, dtype) && !tsvm_is_narrow(x);
    if (!fits)
        return NULL;
    tsvm_narrow_source source;
    TSVM_TRY(start_source(opt, x, (tsvm_dtype)dtype, &source));
    TSVM_TRY(read_by_run(opt, tsvm_input(node, first), count, run, &source.scales, &fits));
    TSVM_TRY(read_by_run(opt, tsvm_input(node, first + 1), count, run, &source.zero_points, &fits));
    if (fits && source.zero_points.numbers)
        drop_if_zero(&source.zero_points);
    return fits ? fold_to(opt, node, &source) : NULL;
}

/* Where each block is one run of a contiguous tensor. */
static tsvm_status *fold_blocks(tsvm_optimiser *opt, tsvm_node *node, const tsvm_tensor *x) {
    const tsvm_list *block = tsvm_constant_of(tsvm_input(node, 1))->list;
    if (block->count != (size_t)x->rank || !tsvm_is_contiguous(x))
        return NULL;
    int64_t run = 1;
    for (int64_t d = x->rank - 1, whole = 1; d >= 0; whole *= x->size[d--]) {
        int64_t each = block->items[d].i;
        if (each < 1 || x->size[d] % each != 0 || (each > 1 && run != whole))
            return NULL;
        run *= each;
    }
    return fold_dequantised(opt, node, 2, tsvm_numel(x) / run, run);
}

static tsvm_status *fold_channels(tsvm_optimiser *opt, tsvm_node *node, const tsvm_tensor *x) {
    int64_t axis = tsvm_constant_of(tsvm_input(node, 3))->i;
    if (axis < 0 || axis >= x->rank || x->size[axis] == 1 ||
        !tsvm_is_constant_int(tsvm_input(node, 6), TSVM_INT8))
        return NULL;
    return fold_dequantised(opt, node, 1, x->size[axis], x->stride[axis]);
}

bool tsvm_awaits_narrow_fold(const tsvm_optimiser *opt, const tsvm_node *node) {
    const tsvm_tensor *x = node->input_count > 1 ? tensor_of(tsvm_input(node, 0)) : NULL;
    if (!node->op->row->canonical || !is_large(x) || opt->exec->settings->backend)
        return false;
    for (uint32_t i = 1; i < node->op->schema.argument_count; i++) {
        const tsvm_value *dtype = tsvm_constant_of(tsvm_input(node, i));
        if ((node->op->schema.arguments[i].marks & TSVM_ARG_DTYPE) && dtype->kind == TSVM_INT)
            return tsvm_is_narrow(x) || widens(x->dtype, dtype->i);
    }
    return false;
}

tsvm_status *tsvm_fold_narrow(tsvm_optimiser *opt, tsvm_node *node) {
    const tsvm_tensor *x = node->input_count > 1 ? tensor_of(tsvm_input(node, 0)) : NULL;
    if (!is_large(x) || opt->exec->settings->backend || !tsvm_has_constants_from(node, 1))
        return NULL;
    switch (tsvm_role_of(node)) {
    case TSVM_IS_TO_DTYPE:
    case TSVM_IS_TYPE_AS:
        return fold_cast(opt, node, x);
    case TSVM_IS_SUB:
    case TSVM_IS_MUL:
        return fold_arithmetic(opt, node, x);
    case TSVM_IS_DEQUANTISE_BLOCKS:
        return fold_blocks(opt, node, x);
    case TSVM_IS_DEQUANTISE_CHANNELS:
        return fold_channels(opt, node, x);
    default:
        return NULL;
    }
}

/* ---- Products that take their weights narrow ----------------------------------------------- */

static tsvm_status *read_int8_product(tsvm_optimiser *opt, const tsvm_node *node,
                                      tsvm_narrow_source *out) {
    const tsvm_tensor *levels = tensor_of(tsvm_input(node, 1)),
                      *scales = tensor_of(tsvm_input(node, 2));
    if (levels->dtype != TSVM_INT8 || scales->rank != 1 || scales->size[0] != levels->size[0])
        return NULL;
    TSVM_TRY(start_source(opt, levels, scales->dtype, out));
    out->scales = (tsvm_by_run){(tsvm_tensor *)scales, levels->size[1]};
    return NULL;
}

static tsvm_status *read_int4_product(tsvm_optimiser *opt, const tsvm_node *node,
                                      tsvm_narrow_source *out) {
    const tsvm_tensor *bytes = tensor_of(tsvm_input(node, 1)),
                      *pairs = tensor_of(tsvm_input(node, 3));
    int64_t run = tsvm_constant_of(tsvm_input(node, 2))->i;
    tsvm_nibbles layout;
    tsvm_status *refusal = tsvm_read_int4_weight(bytes, run, pairs, &layout);
    tsvm_status_free(refusal);
    if (refusal)
        return NULL;
    TSVM_TRY(start_source(opt, bytes, pairs->dtype, out));
    out->nibbles = layout;
    out->scales.run = out->offsets.run = run;
    const int64_t size[] = {pairs->size[1], pairs->size[0]},
                  stride[] = {pairs->stride[1], pairs->stride[0]};
    TSVM_TRY(view_of(opt, pairs, 2, size, stride, 0, &out->scales.numbers));
    return view_of(opt, pairs, 2, size, stride, pairs->stride[2], &out->offsets.numbers);
}

tsvm_status *tsvm_unwrap_narrow_product(tsvm_optimiser *opt, tsvm_node *node) {
    const tsvm_tensor *levels = tensor_of(tsvm_input(node, 1));
    const tsvm_tensor *scales = tensor_of(tsvm_input(node, node->input_count - 1));
    if (opt->exec->settings->backend || !tsvm_has_constants_from(node, 1) || !is_large(levels) ||
        levels->rank != 2 || !tsvm_is_contiguous(levels) || tsvm_is_narrow(levels) || !scales ||
        tsvm_is_narrow(scales) || !widens(TSVM_INT8, scales->dtype))
        return NULL;
    tsvm_narrow_source source = {0};
    TSVM_TRY(tsvm_role_of(node) == TSVM_IS_INT8_PRODUCT ? read_int8_product(opt, node, &source)
                                                        : read_int4_product(opt, node, &source));
    if (!source.levels)
        return NULL;
    int64_t depth = tsvm_count_levels(&source) / levels->size[0];
    tsvm_tensor transposed = {.rank = 2, .size = {depth, levels->size[0]}, .stride = {1, depth}};
    tsvm_value weight;
    tsvm_ssa *inputs[2] = {tsvm_input(node, 0)}, *product;
    TSVM_TRY(make_weight(opt, &source, &transposed, &weight));
    TSVM_TRY(tsvm_emit_constant(opt, node, weight, &inputs[1]));
    TSVM_TRY(tsvm_emit(opt, node, "aten::mm", inputs, 2, &product));
    TSVM_TRY(tsvm_rename_node(opt, product->node, "", node->op->schema.name));
    tsvm_ssa_copy_type(product, node->outputs);
    return tsvm_replace_node(opt, node, product);
}
