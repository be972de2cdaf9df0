/* Has each device prepare the constant weights that it will multiply by. A weight that several
 * nodes use alike is prepared once. */
#include "loader/passes/fuse/fusion.h"
#include "loader/passes/fuse/weight_uses.h"
#include "serialize/file.h"

/* All that a prepared weight depends on. It is compared as bytes, so it is made zeroed. */
typedef struct {
    tsvm_prepared_weight result; /* not a part of the key */
    tsvm_ncdhw weight;
    int64_t device_kind, dtype, rank, groups, transposed, meets_levels;
    float scale[];
} preparation;

static tsvm_status *describe(tsvm_optimiser *opt, tsvm_device device,
                             const tsvm_weight_request *request, preparation **out,
                             size_t *key_bytes) {
    const tsvm_tensor *weight = request->weight;
    const tsvm_conv_geometry *geometry = request->geometry;
    size_t scale_bytes =
        request->scale ? tsvm_output_channels(weight, geometry) * sizeof(float) : 0;
    TSVM_TRY(tsvm_arena_alloc(&opt->arena, 1, sizeof **out + scale_bytes, out));
    preparation *key = *out;
    key->weight = tsvm_ncdhw_of(weight, weight->rank - 2);
    key->device_kind = device.kind;
    key->dtype = weight->dtype;
    key->rank = weight->rank;
    key->groups = geometry ? geometry->groups : 1;
    key->transposed = geometry && geometry->transposed;
    key->meets_levels = request->meets_levels;
    if (request->scale)
        memcpy(key->scale, request->scale, scale_bytes);
    *key_bytes = offsetof(preparation, scale) - offsetof(preparation, weight) + scale_bytes;
    return NULL;
}

tsvm_status *tsvm_find_or_prepare(tsvm_optimiser *opt, tsvm_device device,
                                  const tsvm_weight_request *request, tsvm_prepared_weight *out) {
    preparation *wanted;
    size_t key_bytes;
    TSVM_TRY(describe(opt, device, request, &wanted, &key_bytes));
    const preparation *found = tsvm_map_get(&opt->prepared_weights, &wanted->weight, key_bytes);
    if (found) {
        *out = found->result;
        return NULL;
    }
    TSVM_TRY(tsvm_exec_poll(opt->exec));
    /* While the weight lives, no other can come to lie at the address in the key. */
    TSVM_TRY(tsvm_hold(opt, tsvm_retain(tsvm_of_tensor(request->weight))));
    TSVM_TRY(
        tsvm_product_services_of(opt->exec, device)->prepare(opt->exec, request, &wanted->result));
    *out = wanted->result;
    TSVM_TRY(tsvm_hold(opt, out->packed.kind == TSVM_NONE ? out->rewritten : out->packed));
    return tsvm_map_put(&opt->prepared_weights, &wanted->weight, key_bytes, wanted);
}

/* What holds a weight's elements. */
static const tsvm_tensor *stored_form(const tsvm_tensor *weight) {
    const tsvm_narrow_source *source = tsvm_narrow_source_of(weight->storage);
    return source ? source->levels : weight;
}

static void discard_pages(const tsvm_storage *storage, size_t at, size_t bytes) {
    tsvm_discard_pages((const char *)storage->data + at, bytes);
}

static tsvm_give_back_fn *how_to_give_back(const tsvm_optimiser *opt, const tsvm_tensor *weight,
                                           bool is_last_use) {
    const tsvm_storage *storage = stored_form(weight)->storage;
    if (tsvm_is_mapped(storage))
        return tsvm_drop_pages;
    /* Another device may yet upload its weights from the same storage. */
    return is_last_use && !storage->owned_by_host && !opt->exec->settings->backend ? discard_pages
                                                                                   : NULL;
}

/* Frees the weight's own memory, so that a module takes little more than one copy of its weights.
 */
static tsvm_status *release_source(tsvm_optimiser *opt, tsvm_device device,
                                   const tsvm_weight_request *request, tsvm_value packed) {
    const tsvm_tensor *stored = stored_form(request->weight);
    if (tsvm_is_mapped(stored->storage)) {
        size_t bytes;
        TSVM_TRY(
            tsvm_layout_bytes(stored->dtype, stored->rank, stored->size, stored->stride, &bytes));
        tsvm_drop_pages(stored->storage, stored->offset * tsvm_element_size(stored->dtype), bytes);
        return NULL;
    }
    /* This seals it, whatever later passes do with the node. */
    TSVM_TRY(TSVM_PUSH(&opt->program->shared, tsvm_retain(tsvm_of_tensor(stored))));
    return tsvm_product_services_of(opt->exec, device)
        ->evict(opt->exec, request, packed, tsvm_file_vacate);
}

/* Whether an embedding could read its rows from the packed form, as tied weights call for. */
static bool serves_as_table(const tsvm_optimiser *opt, const tsvm_weight_request *request) {
    return !opt->exec->settings->backend && !request->geometry && !request->scale &&
           tsvm_sums_in_float32(request->weight);
}

tsvm_status *tsvm_prepare_weight(tsvm_optimiser *opt, tsvm_device device,
                                 const tsvm_weight_request *given, tsvm_prepared_weight *prepared,
                                 const tsvm_tensor **out) {
    tsvm_tensor *table = serves_as_table(opt, given) ? tsvm_retire_table(opt, given->weight) : NULL;
    tsvm_weight_request asked = *given;
    const tsvm_weight_request *request = &asked;
    asked.give_back =
        how_to_give_back(opt, given->weight, tsvm_retire_weight_use(opt, given->weight));
    TSVM_TRY(tsvm_find_or_prepare(opt, device, request, prepared));
    *out = prepared->rewritten.kind == TSVM_NONE ? request->weight : prepared->rewritten.tensor;
    if (prepared->packed.kind == TSVM_NONE)
        return NULL;
    /* A scaled form, or one for other groups than the first, hangs on a view of its own. */
    tsvm_tensor *bearer = (tsvm_tensor *)request->weight;
    if (request->scale || (bearer->packed && bearer->packed != prepared->packed.opaque)) {
        TSVM_TRY(tsvm_tensor_alias(request->weight, &bearer));
        TSVM_TRY(tsvm_hold(opt, tsvm_of_tensor(bearer)));
    }
    if (!bearer->packed)
        bearer->packed = tsvm_retain(prepared->packed).opaque;
    if (table && !table->packed)
        table->packed = tsvm_retain(prepared->packed).opaque;
    *out = bearer;
    return request->give_back ? release_source(opt, device, request, prepared->packed) : NULL;
}

/* Any other table is read as it lies. */
static tsvm_status *prepare_narrow_table(tsvm_optimiser *opt, const tsvm_node *node,
                                         tsvm_device device) {
    const tsvm_tensor *table = tsvm_weight_to_prepare(tsvm_input(node, 0));
    if (!table || table->rank != 2 || table->packed || !tsvm_is_narrow(table))
        return NULL;
    /* A request stands for a product's use, besides those of embeddings. */
    tsvm_add_weight_use(opt, table);
    return tsvm_prepare_weight(opt, device, &(tsvm_weight_request){table},
                               &(tsvm_prepared_weight){0}, &table);
}

static tsvm_status *prepare_arguments(tsvm_optimiser *opt, tsvm_node *node, tsvm_device device) {
    if (tsvm_role_of(node) == TSVM_IS_EMBEDDING)
        return prepare_narrow_table(opt, node, device);
    const tsvm_schema *schema = &node->op->schema;
    for (uint32_t i = 0; i < schema->argument_count; i++) {
        const tsvm_value *items = tsvm_constant_of(tsvm_input(node, i));
        size_t count = 1;
        if (!items || !(schema->arguments[i].marks & TSVM_ARG_WEIGHT))
            continue;
        if (items->kind != TSVM_TENSOR)
            items = tsvm_children(*items, &count);
        for (size_t item = 0; item < count; item++) {
            const tsvm_tensor *weight = items[item].tensor;
            tsvm_weight_request request = {weight, .meets_levels = weight->dtype == TSVM_INT8};
            if (weight->rank == 2 && tsvm_is_packable(weight))
                TSVM_TRY(tsvm_prepare_weight(opt, device, &request, &(tsvm_prepared_weight){0},
                                             &weight));
        }
    }
    return NULL;
}

tsvm_status *tsvm_prepare_marked_weights(tsvm_optimiser *opt) {
    return tsvm_visit_placed_operators(opt, prepare_arguments);
}
