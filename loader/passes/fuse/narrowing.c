/* Narrows a float32 model's weights when it is saved. They stay float32 tensors to the model, over
 * storages of vm/value/narrow.h, so its code, its inputs and its results don't change. */
#include "loader/passes/fuse/fusion.h"
#include "vm/value/half.h"

/* ---- Finding them -------------------------------------------------------------------------- */

static tsvm_weight_channels channels_of(const tsvm_tensor *weight, int dim) {
    int64_t stored = (int64_t)(weight->storage->bytes / sizeof(float)), count = tsvm_numel(weight);
    int64_t run = weight->size[dim] > 1 ? weight->stride[dim] : count;
    /* Whole channels of a larger matrix, as the parts of a joined projection are. */
    bool is_outermost = run * weight->size[dim] == count;
    if (!tsvm_is_dense(weight) ||
        (is_outermost ? stored % run != 0 || weight->offset % run != 0 : count != stored))
        return (tsvm_weight_channels){true};
    return (tsvm_weight_channels){true, run, is_outermost ? stored / run : weight->size[dim]};
}

/* `found` is from a storage to its tsvm_weight_channels. The first use decides. */
static tsvm_status *note_weight(tsvm_optimiser *opt, tsvm_map *found, const tsvm_tensor *weight,
                                int dim) {
    if (!weight || weight->dtype != TSVM_FLOAT32 || tsvm_numel(weight) < TSVM_LEAST_NARROW ||
        tsvm_is_narrow(weight) || weight->storage->bytes % sizeof(float) != 0 ||
        tsvm_map_get(found, weight->storage, TSVM_BY_ADDRESS))
        return NULL;
    tsvm_weight_channels *channels;
    TSVM_TRY(tsvm_arena_alloc(&opt->arena, 1, sizeof *channels, &channels));
    *channels = channels_of(weight, dim);
    return tsvm_map_put(found, weight->storage, TSVM_BY_ADDRESS, channels);
}

static tsvm_status *note_matrices(tsvm_optimiser *opt, tsvm_map *found, const tsvm_ssa *value,
                                  int dim) {
    const tsvm_value *items = tsvm_constant_of(value);
    size_t count = items != NULL;
    if (items && items->kind != TSVM_TENSOR)
        items = tsvm_children(*items, &count);
    for (size_t i = 0; i < count; i++)
        if (items[i].kind == TSVM_TENSOR && items[i].tensor->rank == 2 &&
            tsvm_is_packable(items[i].tensor))
            TSVM_TRY(note_weight(opt, found, items[i].tensor, dim));
    return NULL;
}

static tsvm_status *visit_node(tsvm_optimiser *opt, tsvm_node *node, void *found) {
    tsvm_convolution conv;
    switch (tsvm_role_of(node)) {
    case TSVM_IS_CONVOLUTION:
        TSVM_TRY(tsvm_read_convolution(node, &conv));
        return conv.weight ? note_weight(opt, found, conv.weight, conv.geometry.transposed) : NULL;
    case TSVM_IS_EMBEDDING:
        return note_matrices(opt, found, tsvm_input(node, 0), 0);
    case TSVM_IS_LINEAR:
        return note_matrices(opt, found, tsvm_input(node, 1), 0);
    case TSVM_IS_MM:
    case TSVM_IS_MATMUL:
        return note_matrices(opt, found, tsvm_input(node, 1), 1);
    case TSVM_IS_ADDMM:
        return note_matrices(opt, found, tsvm_input(node, 2), 1);
    default:
        for (uint32_t i = 0;
             node->kind == TSVM_NODE_OPERATOR && i < node->op->schema.argument_count; i++)
            if (node->op->schema.arguments[i].marks & TSVM_ARG_WEIGHT)
                TSVM_TRY(note_matrices(opt, found, tsvm_input(node, i), 0));
        return NULL;
    }
}

static tsvm_status *list_weights(tsvm_optimiser *opt, tsvm_map *found, tsvm_weight_list *out) {
    for (size_t i = 0; i < opt->units.count; i++)
        TSVM_TRY(tsvm_visit_nodes(opt, opt->units.items[i]->graph->body, visit_node, found));
    /* A bias that shares its weight's storage keeps both as they are. */
    for (size_t i = 0; i < opt->state_tensors.count; i++) {
        const tsvm_tensor *tensor = opt->state_tensors.items[i].tensor;
        tsvm_weight_channels *channels = tsvm_map_get(found, tensor->storage, TSVM_BY_ADDRESS);
        if (channels && (tensor->rank < 2 || tensor->dtype != TSVM_FLOAT32))
            channels->is_weight = false;
    }
    for (size_t i = 0; i < opt->state_tensors.count; i++) {
        const tsvm_weight_channels *channels =
            tsvm_map_get(found, opt->state_tensors.items[i].tensor->storage, TSVM_BY_ADDRESS);
        TSVM_TRY(TSVM_PUSH(out, channels ? *channels : (tsvm_weight_channels){0}));
    }
    return NULL;
}

tsvm_status *tsvm_list_weights(tsvm_optimiser *opt, tsvm_weight_list *out) {
    tsvm_map found = {0};
    tsvm_status *status = list_weights(opt, &found, out);
    tsvm_map_free(&found);
    return status;
}

/* ---- Rounding them ------------------------------------------------------------------------- */

/* Both give false where the weights don't fit, and so must stay as they are. */
static bool round_to_half(const float *weights, const tsvm_tensor *levels) {
    uint16_t *to = tsvm_data(levels);
    for (int64_t i = 0; i < levels->size[0]; i++) {
        bool is_float16 = levels->dtype == TSVM_FLOAT16;
        to[i] = is_float16 ? tsvm_float_to_float16(weights[i]) : tsvm_float_to_bfloat16(weights[i]);
        if (isfinite(weights[i]) && (to[i] & INT16_MAX) == (is_float16 ? 0x7C00 : 0x7F80))
            return false;
    }
    return true;
}

static bool round_to_int8(const float *weights, const tsvm_tensor *levels,
                          const tsvm_by_run *by_run) {
    float *scales = tsvm_data(by_run->numbers);
    int64_t run = by_run->run, channels = by_run->numbers->size[0], runs = levels->size[0] / run;
    memset(scales, 0, (size_t)channels * sizeof *scales);
    for (int64_t r = 0; r < runs; r++) {
        float *scale = &scales[r % channels];
        for (int64_t i = r * run; i < (r + 1) * run; i++) {
            if (!isfinite(weights[i]))
                return false;
            float needed = fabsf(weights[i]) / INT8_MAX;
            *scale = needed > *scale ? needed : *scale;
        }
    }
    int8_t *to = tsvm_data(levels);
    for (int64_t r = 0; r < runs; r++) {
        float scale = scales[r % channels];
        for (int64_t i = r * run; i < (r + 1) * run; i++)
            to[i] = (int8_t)(isnormal(scale) ? lrintf(weights[i] / scale) : 0);
    }
    return true;
}

static tsvm_status *new_vector(tsvm_optimiser *opt, tsvm_dtype dtype, int64_t length,
                               tsvm_tensor **out) {
    TSVM_TRY(tsvm_tensor_new(dtype, 1, &length, NULL, out));
    return tsvm_hold(opt, tsvm_of_tensor(*out));
}

/* Gives the storage itself where it stays. */
static tsvm_status *narrow_storage(tsvm_optimiser *opt, tsvm_storage *storage,
                                   tsvm_weight_channels channels, tsvm_dtype dtype,
                                   tsvm_storage **out) {
    *out = storage;
    if (dtype == TSVM_INT8 && channels.run == 0)
        return NULL;
    TSVM_TRY(tsvm_exec_poll(opt->exec));
    tsvm_narrow_source source = {TSVM_FLOAT32};
    TSVM_TRY(new_vector(opt, dtype, (int64_t)(storage->bytes / sizeof(float)), &source.levels));
    if (dtype == TSVM_INT8) {
        source.scales.run = channels.run;
        TSVM_TRY(new_vector(opt, TSVM_FLOAT32, channels.channels, &source.scales.numbers));
    }
    bool fits = dtype == TSVM_INT8 ? round_to_int8(storage->data, source.levels, &source.scales)
                                   : round_to_half(storage->data, source.levels);
    return fits ? tsvm_program_add_narrow_storage(opt->program, &source, out) : NULL;
}

/* `narrowed` is from each storage to the one that takes its place. */
static tsvm_status *narrow_state(tsvm_optimiser *opt, const tsvm_weight_list *weights,
                                 tsvm_dtype dtype, tsvm_map *narrowed) {
    size_t before = opt->program->narrow_storages.count;
    TSVM_TRY(tsvm_find_reachable_state(opt));
    if (opt->state_tensors.count != weights->count)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "the model's state differs from one load to the next");
    for (size_t i = 0; i < weights->count; i++) {
        tsvm_tensor *tensor = (tsvm_tensor *)opt->state_tensors.items[i].tensor;
        if (!weights->items[i].is_weight || tsvm_is_narrow(tensor))
            continue;
        tsvm_storage *wide = tensor->storage,
                     *narrow = tsvm_map_get(narrowed, wide, TSVM_BY_ADDRESS);
        if (!narrow) {
            TSVM_TRY(narrow_storage(opt, wide, weights->items[i], dtype, &narrow));
            TSVM_TRY(tsvm_map_put(narrowed, wide, TSVM_BY_ADDRESS, narrow));
        }
        tsvm_ref_retain(&narrow->ref);
        tensor->storage = narrow;
        tsvm_ref_release(&wide->ref);
    }
    if (opt->program->narrow_storages.count > before)
        return NULL;
    return tsvm_error(
        TSVM_ERR_VALUE,
        "there is nothing to narrow to %s: expected a layer with a constant float32 weight of at least %d elements",
        tsvm_dtype_name(dtype), TSVM_LEAST_NARROW);
}

tsvm_status *tsvm_narrow_weights(tsvm_program *program, tsvm_exec *exec,
                                 const tsvm_weight_list *weights, tsvm_dtype dtype) {
    tsvm_optimiser opt = {program, .exec = exec};
    tsvm_map narrowed = {0};
    tsvm_status *status = narrow_state(&opt, weights, dtype, &narrowed);
    tsvm_map_free(&narrowed);
    tsvm_optimiser_finish(&opt);
    return status;
}
