/* Reading quantise and dequantise, for the fusions of quantised operators. */
#include "loader/passes/fuse/levels.h"

#include "ops/compute/portable/quantised.h"

/* The inputs of both operators. Only dequantise has the last. */
enum { SCALE = 1, ZERO, LOW, HIGH, DTYPE, OUT_DTYPE };

static bool read_levels(const tsvm_node *node, tsvm_dtype dtype, tsvm_levels *out) {
    const tsvm_value *zero = tsvm_constant_of(tsvm_input(node, ZERO));
    double scale;
    if (!zero || zero->i != (int32_t)zero->i ||
        !tsvm_constant_real(tsvm_input(node, SCALE), &scale))
        return false;
    *out = tsvm_levels_of(dtype, scale, zero->i);
    /* Within these bounds, quantising a level's own value gives that level. */
    return scale > 0x1p-100 && scale < 0x1p100 && tsvm_are_byte_levels(out, dtype);
}

static bool read_byte_dtype(const tsvm_node *node, tsvm_dtype *out) {
    *out = tsvm_is_constant_int(tsvm_input(node, DTYPE), TSVM_INT8) ? TSVM_INT8 : TSVM_UINT8;
    return tsvm_is_constant_int(tsvm_input(node, DTYPE), *out);
}

bool tsvm_read_quantise(const tsvm_node *node, tsvm_dtype *dtype, tsvm_levels *out) {
    if (tsvm_role_of(node) != TSVM_IS_QUANTISE || !tsvm_has_constants_from(node, SCALE) ||
        !read_byte_dtype(node, dtype) || !read_levels(node, *dtype, out))
        return false;
    int64_t low = tsvm_constant_of(tsvm_input(node, LOW))->i;
    int64_t high = tsvm_constant_of(tsvm_input(node, HIGH))->i;
    bool fits = low >= out->low && low <= high && high <= out->high;
    out->low = (int32_t)low;
    out->high = (int32_t)high;
    return fits;
}

void tsvm_clamp_levels(tsvm_levels *levels, const tsvm_activation *clamp) {
    int32_t low = tsvm_level_of(clamp->a, levels), high = tsvm_level_of(clamp->b, levels);
    levels->low = low;
    levels->high = high;
}

bool tsvm_is_plain_add(const tsvm_node *node) {
    return tsvm_role_of(node) == TSVM_IS_ADD && node->input_count == 3 &&
           tsvm_is_tensor(tsvm_input(node, 0)) && tsvm_is_tensor(tsvm_input(node, 1)) &&
           tsvm_is_constant_int(tsvm_input(node, 2), 1);
}

static bool is_move(const tsvm_node *node) {
    const tsvm_op_def *row = tsvm_row_of(node);
    if ((row->quantised != TSVM_MOVES_LEVELS && row->quantised != TSVM_COPIES_LEVELS) ||
        node->output_count != 1 || !tsvm_is_pure(node) || !tsvm_is_tensor(tsvm_input(node, 0)) ||
        node->op->flags & (TSVM_OP_SEES_STORAGE | TSVM_OP_SEES_DEVICE) ||
        row->role == TSVM_IS_TRANSFER)
        return false;
    for (uint32_t i = 1; i < node->input_count; i++)
        if (tsvm_is_tensor(tsvm_input(node, i)) ||
            node->op->schema.arguments[i].marks & TSVM_ARG_DTYPE)
            return false;
    return true;
}

/* Whether all that the node reads and makes is at `at` as it was. */
static bool still_holds(tsvm_optimiser *opt, const tsvm_node *node, const tsvm_node *at) {
    bool may_change = tsvm_effects_on(opt, node->outputs) & TSVM_CHANGED;
    if (may_change && !tsvm_only_user(node->outputs))
        return false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tsvm_ssa *input = tsvm_input(node, i);
        may_change |= !tsvm_constant_of(input) && tsvm_type_is_mutable(input->type) &&
                      tsvm_effects_on(opt, input) & TSVM_CHANGED;
    }
    return !may_change || tsvm_can_delay(node, at);
}

bool tsvm_read_dequantised(tsvm_optimiser *opt, const tsvm_ssa *value, const tsvm_node *at,
                           tsvm_dequantised *out) {
    tsvm_node *node = value->node;
    out->move_count = 0;
    for (; is_move(node) && out->move_count < TSVM_MOST_MOVES; node = tsvm_input(node, 0)->node)
        out->moves[out->move_count++] = node;
    if (tsvm_role_of(node) != TSVM_IS_DEQUANTISE || !read_byte_dtype(node, &out->dtype) ||
        !(tsvm_lacks_input(node, OUT_DTYPE) ||
          tsvm_is_constant_int(tsvm_input(node, OUT_DTYPE), TSVM_FLOAT32)) ||
        !still_holds(opt, node, at))
        return false;
    out->dequantise = node;
    out->has_levels = read_levels(node, out->dtype, &out->levels);
    for (size_t i = 0; i < out->move_count; i++) {
        /* A maximum commutes only with a scale that is known to be positive. */
        bool is_view = !tsvm_gives_fresh_results(out->moves[i]);
        if (!still_holds(opt, out->moves[i], at) || !(out->has_levels || is_view))
            return false;
    }
    return out->has_levels || !tsvm_constant_of(tsvm_input(node, SCALE));
}

tsvm_status *tsvm_emit_levels(tsvm_optimiser *opt, tsvm_node *before, const tsvm_dequantised *x,
                              tsvm_ssa **out) {
    *out = tsvm_input(x->dequantise, 0);
    for (size_t i = x->move_count; i-- > 0;) {
        const tsvm_node *move = x->moves[i];
        tsvm_cursor at = {opt->unit->graph, before, move->site};
        const tsvm_operator *op = move->op;
        tsvm_ssa **inputs;
        tsvm_node *twin;
        /* The levels may have gaps, which their values had not. */
        if (tsvm_role_of(move) == TSVM_IS_VIEW)
            TSVM_TRY(tsvm_registry_find_for_pass(opt->registry, "aten::reshape", &op));
        TSVM_TRY(tsvm_copy_inputs(opt, move, 0, &inputs));
        inputs[0] = *out;
        TSVM_TRY(
            tsvm_add_operator(&at, &opt->program->arena, op, inputs, move->input_count, &twin));
        *out = twin->outputs;
    }
    return NULL;
}

tsvm_status *tsvm_emit_quantised_plan(tsvm_optimiser *opt, tsvm_node *before,
                                      const tsvm_opaque_class *class_of, const void *plan,
                                      size_t bytes, tsvm_ssa **out) {
    tsvm_value value;
    TSVM_TRY(tsvm_opaque_new(class_of, bytes, &value));
    memcpy(tsvm_opaque_payload(value, class_of), plan, bytes);
    tsvm_cursor at = tsvm_before(opt, before);
    return tsvm_add_constant(&at, value, tsvm_type_of_kind(TSVM_TYPE_OPAQUE), out);
}

const void *tsvm_quantised_plan_of(const tsvm_node *node, uint32_t at,
                                   const tsvm_opaque_class *class_of) {
    const tsvm_value *plan = at < node->input_count ? tsvm_constant_of(tsvm_input(node, at)) : NULL;
    return plan && plan->kind == TSVM_OPAQUE && node->kind == TSVM_NODE_OPERATOR
               ? tsvm_opaque_payload(*plan, class_of)
               : NULL;
}

tsvm_status *tsvm_turn_into(tsvm_optimiser *opt, tsvm_node *node, const char *full_name,
                            tsvm_ssa *const *inputs, size_t count, const tsvm_node *shown) {
    const char *name = tsvm_op_shown_name(shown->op);
    node->site = shown->site;
    opt->changed = true;
    TSVM_TRY(tsvm_registry_find_for_pass(opt->registry, full_name, &node->op));
    TSVM_TRY(tsvm_node_set_inputs(opt->unit->graph, node, inputs, count));
    return tsvm_rename_node(opt, node, "quantized", strchr(name, ':'));
}

tsvm_status *tsvm_fuse_quantised(tsvm_optimiser *opt) {
    bool changed = opt->changed;
    opt->changed = false;
    TSVM_TRY(tsvm_fuse_integer_products(opt));
    TSVM_TRY(tsvm_fuse_level_maps(opt));
    if (opt->changed)
        return tsvm_remove_dead_code(opt);
    opt->changed = changed;
    return NULL;
}
