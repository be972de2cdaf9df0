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

/* Frees the weight's own memory, so that a module takes little more than one copy of its weights.
 */
static tsvm_status *release_source(tsvm_optimiser *opt, tsvm_device device,
                                   const tsvm_weight_request *request, tsvm_value packed) {
    const tsvm_tensor *weight = request->weight;
    if (tsvm_is_mapped(weight->storage)) {
        size_t bytes;
        TSVM_TRY(
            tsvm_layout_bytes(weight->dtype, weight->rank, weight->size, weight->stride, &bytes));
        tsvm_drop_pages(weight->storage, weight->offset * tsvm_element_size(weight->dtype), bytes);
        return NULL;
    }
    if (!tsvm_retire_weight_use(opt, weight) || weight->storage->owned_by_host)
        return NULL;
    /* This seals it, whatever later passes do with the node. */
    TSVM_TRY(TSVM_PUSH(&opt->program->shared, tsvm_retain(tsvm_of_tensor(weight))));
    return tsvm_product_services_of(opt->exec, device)
        ->evict(opt->exec, request, packed, tsvm_file_vacate);
}

tsvm_status *tsvm_prepare_weight(tsvm_optimiser *opt, tsvm_device device,
                                 const tsvm_weight_request *request, tsvm_prepared_weight *prepared,
                                 const tsvm_tensor **out) {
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
    *out = bearer;
    return release_source(opt, device, request, prepared->packed);
}

static tsvm_status *prepare_arguments(tsvm_optimiser *opt, tsvm_node *node, tsvm_device device) {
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
