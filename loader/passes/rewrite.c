/* Small steps that every pass takes. */
#include "loader/passes/passes.h"

const tsvm_op_def *tsvm_row_of(const tsvm_node *node) {
    static const tsvm_op_def none;
    return node && node->kind == TSVM_NODE_OPERATOR ? node->op->row : &none;
}

tsvm_status *tsvm_visit_nodes(tsvm_optimiser *opt, tsvm_block *block, tsvm_visit_fn *visit,
                              void *context) {
    for (tsvm_node *node = block->first; node; node = node->next) {
        if (node->block)
            TSVM_TRY(visit(opt, node, context));
        for (int b = 0; node->block && b < tsvm_block_count(node); b++)
            TSVM_TRY(tsvm_visit_nodes(opt, node->blocks[b], visit, context));
    }
    return NULL;
}

bool tsvm_has_constants_from(const tsvm_node *node, uint32_t first) {
    for (uint32_t i = first; i < node->input_count; i++)
        if (!tsvm_constant_of(tsvm_input(node, i)))
            return false;
    return true;
}

const tsvm_tensor *tsvm_levels_of_weight(const tsvm_ssa *value) {
    tsvm_op_role role = tsvm_role_of(value->node);
    if ((role != TSVM_IS_DEQUANTISE && role != TSVM_IS_DEQUANTISE_CHANNELS) ||
        !tsvm_has_constants_from(value->node, 0))
        return NULL;
    return tsvm_constant_of(tsvm_input(value->node, 0))->tensor;
}

tsvm_status *tsvm_emit(tsvm_optimiser *opt, tsvm_node *before, const char *full_name,
                       tsvm_ssa *const *inputs, size_t count, tsvm_ssa **out) {
    const tsvm_operator *op;
    tsvm_node *node;
    tsvm_cursor at = tsvm_before(opt, before);
    TSVM_TRY(tsvm_registry_find_for_pass(opt->registry, full_name, &op));
    TSVM_TRY(tsvm_add_operator(&at, &opt->program->arena, op, inputs, count, &node));
    *out = node->outputs;
    return NULL;
}

tsvm_status *tsvm_emit_constant(tsvm_optimiser *opt, tsvm_node *before, tsvm_value constant,
                                tsvm_ssa **out) {
    tsvm_cursor at = tsvm_before(opt, before);
    return tsvm_add_plain_constant(&at, tsvm_retain(constant), out);
}

bool tsvm_constant_real(const tsvm_ssa *value, double *out) {
    const tsvm_value *constant = tsvm_constant_of(value);
    if (!constant || (constant->kind != TSVM_INT && constant->kind != TSVM_FLOAT))
        return false;
    *out = tsvm_number_to_float(*constant);
    return true;
}

tsvm_status *tsvm_rename_node(tsvm_optimiser *opt, tsvm_node *node, const char *prefix,
                              const char *name) {
    tsvm_operator *copy;
    size_t length = strlen(prefix) + strlen(name);
    TSVM_TRY(tsvm_arena_alloc(&opt->program->arena, 1, sizeof *copy + length + 1, &copy));
    *copy = *node->op;
    copy->schema.name = (char *)(copy + 1);
    stpcpy(stpcpy((char *)(copy + 1), prefix), name);
    node->op = copy;
    return NULL;
}

tsvm_status *tsvm_copy_inputs(tsvm_optimiser *opt, const tsvm_node *node, size_t spare,
                              tsvm_ssa ***out) {
    TSVM_TRY(tsvm_arena_alloc(&opt->arena, node->input_count + spare, sizeof **out, out));
    for (uint32_t i = 0; i < node->input_count; i++)
        (*out)[i] = tsvm_input(node, i);
    return NULL;
}

tsvm_status *tsvm_substitute(tsvm_optimiser *opt, tsvm_node *at, tsvm_ssa *old,
                             tsvm_ssa *replacement) {
    if (!old->uses)
        return NULL;
    /* Users may need the parts of their input's type, and Never has none. */
    if (replacement->type->kind == TSVM_TYPE_NEVER && old->type->kind != TSVM_TYPE_NEVER) {
        tsvm_node *cast;
        tsvm_cursor cursor = tsvm_before(opt, at);
        TSVM_TRY(tsvm_node_add(&cursor, TSVM_NODE_CAST, &replacement, 1, 1, &cast));
        cast->outputs->type = old->type;
        replacement = cast->outputs;
    }
    tsvm_replace_uses(old, replacement);
    opt->changed = true;
    return NULL;
}

void tsvm_remove(tsvm_optimiser *opt, tsvm_node *node) {
    tsvm_node_remove(node);
    opt->changed = true;
}

tsvm_status *tsvm_replace_node(tsvm_optimiser *opt, tsvm_node *node, tsvm_ssa *replacement) {
    TSVM_TRY(tsvm_substitute(opt, node, node->outputs, replacement));
    tsvm_remove(opt, node);
    return NULL;
}

tsvm_status *tsvm_replace_with_constant(tsvm_optimiser *opt, tsvm_node *node, tsvm_value constant) {
    if (!tsvm_may_be_constant(constant))
        return NULL;
    tsvm_ssa *value;
    tsvm_cursor at = tsvm_before(opt, node);
    TSVM_TRY(tsvm_add_constant(&at, tsvm_retain(constant), node->outputs->type, &value));
    return tsvm_replace_node(opt, node, value);
}

tsvm_status *tsvm_hold(tsvm_optimiser *opt, tsvm_value value) {
    tsvm_status *status = TSVM_PUSH(&opt->held, value);
    if (status)
        tsvm_release(value);
    return status;
}

void tsvm_optimiser_finish(tsvm_optimiser *opt) {
    for (size_t i = 0; i < opt->held.count; i++)
        tsvm_release(opt->held.items[i]);
    tsvm_free(opt->held.items);
    tsvm_free(opt->units.items);
    tsvm_free(opt->state_cells.items);
    tsvm_free(opt->cells.items);
    tsvm_free(opt->state_tensors.items);
    tsvm_map_free(&opt->unit_of);
    tsvm_map_free(&opt->facts_of_class);
    tsvm_map_free(&opt->prepared_weights);
    tsvm_map_free(&opt->weight_uses);
    tsvm_map_free(&opt->narrow_storages);
    tsvm_map_free(&opt->narrow_readers);
    tsvm_arena_free(&opt->arena);
    if (opt->folding_heap)
        tsvm_heap_close(opt->folding_heap);
}
