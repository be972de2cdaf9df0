/* A graph takes for granted the strides of its example inputs, and of the kernels of the device
 * that it was exported on. Two steps free it of them:
 *
 * - A view becomes a reshape, which copies where it must, unless a later write would then be lost.
 * - as_strided reads memory as it lies, so the tensor that owns that memory gets its recorded
 *   strides first. */
#include "loader/export/translator.h"
#include "loader/export/weights.h"

typedef struct {
    tsvm_ssa *base; /* the tensor whose memory it may view; NULL for one that is no view */
    bool is_written, is_read_raw;
} memory_facts;

typedef struct {
    tsvm_translator *t;
    memory_facts *facts; /* by id */
    TSVM_ARRAY(tsvm_ssa *) read_raw;
} strider;

static tsvm_ssa *base_of(const strider *s, tsvm_ssa *value) {
    return s->facts[value->id].base ? s->facts[value->id].base : value;
}

static bool views_first_input(const strider *s, const tsvm_node *node) {
    if (node->input_count == 0 || node->output_count == 0)
        return false;
    if (node->kind == TSVM_NODE_UNPACK)
        return s->facts[tsvm_input(node, 0)->id].base != NULL;
    return node->kind == TSVM_NODE_OPERATOR &&
           tsvm_input(node, 0)->type->kind == TSVM_TYPE_TENSOR &&
           (node->op->schema.results[0].alias || node->op->flags & TSVM_OP_MAY_ALIAS_SELF);
}

static void find_bases(const strider *s, const tsvm_block *block) {
    for (const tsvm_node *node = block->first; node; node = node->next) {
        for (int b = 0; b < tsvm_block_count(node); b++)
            find_bases(s, node->blocks[b]);
        for (size_t at = views_first_input(s, node) ? node->output_count : 0; at-- > 0;)
            s->facts[node->outputs[at].id].base = base_of(s, tsvm_input(node, 0));
    }
}

static void note_write(const strider *s, tsvm_ssa *value) {
    s->facts[base_of(s, value)->id].is_written = true;
    if (value->node && value->node->kind == TSVM_NODE_LIST)
        for (size_t at = 0; at < value->node->input_count; at++)
            s->facts[base_of(s, tsvm_input(value->node, at))->id].is_written = true;
}

static tsvm_status *visit_operator(strider *s, tsvm_node *node) {
    static const char *const reshapes[][2] = {{"aten::view", "aten::reshape"},
                                              {"aten::_unsafe_view", "aten::reshape"},
                                              {"aten::view_as", "aten::reshape_as"}};
    tsvm_name name = tsvm_name_of(node->op->schema.full_name);
    for (size_t at = 0; at < node->op->schema.argument_count; at++)
        if (node->op->schema.arguments[at].written)
            note_write(s, tsvm_input(node, at));
    if (node->input_count == 0)
        return NULL;
    tsvm_ssa *base = base_of(s, tsvm_input(node, 0));
    memory_facts *facts = &s->facts[base->id];
    for (size_t at = 0; at < TSVM_COUNT_OF(reshapes) && !facts->is_written; at++)
        if (tsvm_name_is(name, reshapes[at][0]))
            return tsvm_registry_find(s->t->package->registry, reshapes[at][1], &node->op);
    if (facts->is_read_raw || !(tsvm_name_starts(name, "aten::as_strided") ||
                                tsvm_name_starts(name, "aten::_reshape_alias")))
        return NULL;
    facts->is_read_raw = true;
    return TSVM_PUSH(&s->read_raw, base);
}

/* Backwards, so that each node knows of the writes that follow it. */
static tsvm_status *visit_block(strider *s, const tsvm_block *block) {
    for (tsvm_node *node = block->yield; node; node = node->previous) {
        for (int b = 0; b < tsvm_block_count(node); b++)
            TSVM_TRY(visit_block(s, node->blocks[b]));
        if (node->kind == TSVM_NODE_OPERATOR)
            TSVM_TRY(visit_operator(s, node));
    }
    return NULL;
}

static tsvm_status *build_with_strides(tsvm_translator *t, tsvm_ssa *base,
                                       const json_object *recorded, tsvm_ssa **out) {
    int64_t numbers[TSVM_MAX_RANK], first;
    size_t count;
    tsvm_ssa *size, *stride, *offset;
    TSVM_TRY(tsvm_read_recorded_ints(recorded, "sizes", numbers, &count));
    TSVM_TRY(tsvm_build_ints(t, numbers, count, &size));
    TSVM_TRY(tsvm_read_recorded_ints(recorded, "strides", numbers, &count));
    TSVM_TRY(tsvm_build_ints(t, numbers, count, &stride));
    TSVM_TRY(tsvm_read_recorded_int(tsvm_json_find(recorded, "storage_offset"), &first));
    TSVM_TRY(tsvm_build_int(t, first, &offset));
    return tsvm_build_apply(t, "tsvm::with_strides", TSVM_VALUES(base, size, stride, offset), out);
}

static tsvm_status *restore_strides(const strider *s, tsvm_ssa *base) {
    tsvm_translator *t = s->t;
    const json_object *recorded = tsvm_map_get(&t->recorded, base, TSVM_BY_ADDRESS);
    /* State lies as it was saved. */
    if (!recorded || (base->node && base->node->kind == TSVM_NODE_GET_ATTR))
        return NULL;
    tsvm_node *end = t->at.before;
    tsvm_ssa *restored;
    t->at.before = base->node ? base->node->next : base->block->first;
    tsvm_status *status = build_with_strides(t, base, recorded, &restored);
    t->at.before = end;
    /* Sizes that depend on data have no examples. */
    if (tsvm_status_code(status) == TSVM_ERR_FORMAT) {
        tsvm_status_free(status);
        return NULL;
    }
    TSVM_TRY(status);
    tsvm_ssa_copy_type(restored, base);
    tsvm_replace_uses(base, restored);
    tsvm_use_set(&restored->node->inputs[0], base);
    /* The caller's tensors enter the graph through casts, and must see what it writes. */
    bool is_input =
        base->node && base->node->kind == TSVM_NODE_CAST && base->node->block == end->block;
    if (!is_input || !s->facts[base->id].is_written)
        return NULL;
    return tsvm_build_apply(t, "aten::copy_", TSVM_VALUES(base, restored), NULL);
}

tsvm_status *tsvm_allow_any_strides(tsvm_translator *t) {
    strider s = {t};
    TSVM_TRY(tsvm_arena_alloc(&t->scratch, t->at.graph->value_count, sizeof *s.facts, &s.facts));
    find_bases(&s, t->at.graph->body);
    tsvm_status *status = visit_block(&s, t->at.graph->body);
    for (size_t at = 0; !status && at < s.read_raw.count; at++)
        status = restore_strides(&s, s.read_raw.items[at]);
    tsvm_free(s.read_raw.items);
    return status;
}
