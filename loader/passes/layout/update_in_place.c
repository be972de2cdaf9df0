/* Undoes the functionalisation of a write to the state. A decomposed program copies a whole cache
 * to change one row, and at its end copies the result back:
 *
 *     new = index_put(cache, ...); ...; copy_(cache, new)    becomes    index_put_(cache, ...); ...
 *
 * A scatter becomes a copy_ into a view, which the next round treats in the same way. */
#include <stdio.h>

#include "loader/passes/passes.h"

enum { LONGEST_NAME = 80, DEEPEST_VIEW = 8 };

/* Positions count the nodes of the body, from 1. */
typedef struct {
    tsvm_optimiser *opt;
    uint32_t *made_at;               /* for each value */
    uint32_t *last_use, *latest_use; /* for each alias set: in all, and so far in the walk */
    uint32_t position;
    uint32_t latest_call; /* of anything that could reach the state by other ways */
} lifetimes;

static bool is_update(const tsvm_node *node) {
    tsvm_op_role role = tsvm_role_of(node);
    return (role == TSVM_IS_INDEXED_UPDATE || role == TSVM_IS_COPY ||
            role == TSVM_IS_SLICE_SCATTER || role == TSVM_IS_SELECT_SCATTER) &&
           !node->op->written;
}

static bool is_view(const tsvm_node *node) {
    return tsvm_role_of(node) == TSVM_IS_SLICE || tsvm_role_of(node) == TSVM_IS_SELECT;
}

/* Whether it is, or views, an attribute that is laid out as a copy of it would be. */
static bool is_contiguous_state(const tsvm_optimiser *opt, const tsvm_ssa *value) {
    for (int depth = 0; depth < DEEPEST_VIEW && is_view(value->node); depth++)
        value = tsvm_input(value->node, 0);
    const tsvm_node *read = value->node;
    if (!read || read->kind != TSVM_NODE_GET_ATTR)
        return false;
    const tsvm_class_facts *facts = tsvm_facts_of_class(opt, tsvm_input(read, 0)->type->class_of);
    if (!facts || facts->object_count != 1 || facts->is_constructed || facts->assigned[read->index])
        return false;
    tsvm_value state = facts->object.object->attributes[read->index];
    return !opt->reshapes && state.kind == TSVM_TENSOR && state.tensor->offset == 0 &&
           tsvm_is_contiguous(state.tensor);
}

static bool writes_back(const tsvm_optimiser *opt, const tsvm_node *node) {
    return tsvm_role_of(node) == TSVM_IS_COPY && node->op->written && !node->outputs->uses &&
           is_update(tsvm_input(node, 1)->node) && is_contiguous_state(opt, tsvm_input(node, 0));
}

static void note_uses(lifetimes *l, const tsvm_node *node, uint32_t *uses) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        uint32_t set = tsvm_alias_set_of(l->opt, tsvm_input(node, i));
        if (set < l->opt->cells.count)
            uses[set] = l->position;
    }
    for (int b = 0; b < tsvm_block_count(node); b++)
        for (const tsvm_node *inner = node->blocks[b]->first; inner; inner = inner->next)
            note_uses(l, inner, uses);
    bool is_plain = node->kind == TSVM_NODE_OPERATOR
                        ? !node->op->custom
                        : tsvm_block_count(node) > 0 || tsvm_is_pure(node);
    if (!is_plain)
        l->latest_call = l->position;
}

/* Whether nothing reads the elements that an update replaces, from the update itself on. */
static bool may_overwrite(const lifetimes *l, const tsvm_node *update, const uint32_t *uses) {
    uint32_t set = tsvm_alias_set_of(l->opt, tsvm_input(update, 0));
    for (uint32_t i = 1; i < update->input_count; i++)
        if (tsvm_alias_set_of(l->opt, tsvm_input(update, i)) == set)
            return false;
    return set < l->opt->cells.count && uses[set] == l->made_at[update->outputs->id];
}

/* The first of the updates that lead from a copy_'s target to its source, if all may be in place.
 */
static tsvm_node *first_update(const lifetimes *l, const tsvm_node *copy) {
    const tsvm_ssa *target = tsvm_input(copy, 0), *value = tsvm_input(copy, 1);
    uint32_t set = tsvm_alias_set_of(l->opt, value);
    if (set >= l->opt->cells.count || l->last_use[set] != l->position)
        return NULL;
    for (tsvm_node *update; is_update(update = value->node); value = tsvm_input(update, 0)) {
        /* A view has other strides than a copy of it, which a reader could tell. */
        if (update->block != copy->block || tsvm_effects_on(l->opt, value) ||
            (is_view(target->node) && !tsvm_only_user(value)))
            return NULL;
        bool is_first = tsvm_input(update, 0) == target;
        if (!may_overwrite(l, update, is_first ? l->latest_use : l->last_use))
            return NULL;
        if (is_first)
            return l->latest_call < l->made_at[value->id] ? update : NULL;
    }
    return NULL;
}

static bool are_equal(const tsvm_ssa *a, const tsvm_ssa *b) {
    const tsvm_value *constant = tsvm_constant_of(a);
    return a == b ||
           (constant && constant->kind == TSVM_INT && tsvm_is_constant_int(b, constant->i));
}

/* The part that a scatter writes. Its source was as a rule made from that very view. */
static tsvm_status *part_written(tsvm_optimiser *opt, tsvm_node *scatter, tsvm_ssa **out) {
    bool slices = tsvm_role_of(scatter) == TSVM_IS_SLICE_SCATTER;
    tsvm_ssa **inputs;
    TSVM_TRY(tsvm_copy_inputs(opt, scatter, 0, &inputs));
    for (*out = inputs[1]; is_update((*out)->node);)
        *out = tsvm_input((*out)->node, 0);
    inputs[1] = inputs[0];
    const tsvm_node *view = (*out)->node;
    bool is_same = tsvm_role_of(view) == (slices ? TSVM_IS_SLICE : TSVM_IS_SELECT);
    for (uint32_t i = 0; is_same && i < view->input_count; i++)
        is_same = are_equal(tsvm_input(view, i), inputs[1 + i]);
    return is_same ? NULL
                   : tsvm_emit(opt, scatter, slices ? "aten::slice.Tensor" : "aten::select.int",
                               inputs + 1, scatter->input_count - 1, out);
}

static tsvm_status *write_in_place(tsvm_optimiser *opt, tsvm_node *update) {
    tsvm_ssa **inputs, *written;
    TSVM_TRY(tsvm_copy_inputs(opt, update, 0, &inputs));
    tsvm_op_role role = tsvm_role_of(update);
    if (role == TSVM_IS_SLICE_SCATTER || role == TSVM_IS_SELECT_SCATTER) {
        TSVM_TRY(part_written(opt, update, &inputs[0]));
        TSVM_TRY(tsvm_emit_constant(opt, update, tsvm_of_bool(false), &inputs[2]));
        TSVM_TRY(tsvm_emit(opt, update, "aten::copy_", inputs, 3, &written));
    } else {
        const char *name = update->op->schema.full_name;
        char in_place[LONGEST_NAME];
        int stem = (int)strcspn(name, ".");
        snprintf(in_place, sizeof in_place, "%.*s_%s", stem, name, name + stem);
        TSVM_TRY(tsvm_emit(opt, update, in_place, inputs, update->input_count, &written));
    }
    return tsvm_replace_node(opt, update, tsvm_input(update, 0));
}

/* The update that takes the result of this one, on the way to the copy_; NULL after the last. */
static tsvm_node *next_update(const lifetimes *l, const tsvm_node *update) {
    uint32_t last = l->last_use[tsvm_alias_set_of(l->opt, update->outputs)];
    for (const tsvm_use *use = update->outputs->uses; use; use = use->next)
        if (is_update(use->user) && use->user->outputs->id < l->opt->unit->cell_count &&
            l->made_at[use->user->outputs->id] == last)
            return use->user;
    return NULL;
}

static tsvm_status *update_state(lifetimes *l) {
    const tsvm_block *body = l->opt->unit->graph->body;
    for (const tsvm_node *node = body->first; node; node = node->next) {
        l->position++;
        note_uses(l, node, l->last_use);
        for (uint32_t i = 0; i < node->output_count; i++)
            l->made_at[node->outputs[i].id] = l->position;
    }
    l->position = l->latest_call = 0;
    for (tsvm_node *node = body->first; node; node = node->next) {
        l->position++;
        tsvm_node *update = writes_back(l->opt, node) ? first_update(l, node) : NULL;
        note_uses(l, node, l->latest_use);
        if (!update)
            continue;
        for (tsvm_node *next; update; update = next) {
            next = next_update(l, update);
            TSVM_TRY(write_in_place(l->opt, update));
        }
        tsvm_remove(l->opt, node);
    }
    return NULL;
}

tsvm_status *tsvm_update_in_place(tsvm_optimiser *opt) {
    const tsvm_graph *graph = opt->unit->graph;
    const tsvm_node *node = graph->body->first;
    while (node && !writes_back(opt, node))
        node = node->next;
    if (!node)
        return NULL;
    lifetimes l = {opt};
    TSVM_TRY(
        tsvm_alloc_zeroed(graph->value_count + 2 * opt->cells.count, sizeof(uint32_t), &l.made_at));
    l.last_use = l.made_at + graph->value_count;
    l.latest_use = l.last_use + opt->cells.count;
    tsvm_status *status = update_state(&l);
    tsvm_free(l.made_at);
    return status;
}
