/* Takes stock of a program: its state, the functions that can run, and what they assign. */
#include <string.h>

#include "loader/passes/passes.h"

tsvm_class_facts *tsvm_facts_of_class(const tsvm_optimiser *opt, const tsvm_class *class_of) {
    return class_of ? tsvm_map_get(&opt->facts_of_class, class_of, TSVM_BY_ADDRESS) : NULL;
}

/* ---- The state ----------------------------------------------------------------------------- */

typedef struct {
    tsvm_value value;
    uint32_t cell;
} placed_value;

typedef struct {
    TSVM_ARRAY(placed_value) pending;
    /* From a storage, a container or an object to one more than the cell that first held it. */
    tsvm_map first_seen;
} state_walk;

static tsvm_status *add_state_cells(tsvm_optimiser *opt, size_t count) {
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(TSVM_PUSH(&opt->state_cells, (tsvm_cell){opt->state_cells.count, TSVM_FOREIGN}));
    return NULL;
}

static tsvm_status *add_class(tsvm_optimiser *opt, const tsvm_class *class_of) {
    tsvm_class_facts *facts;
    size_t count = class_of->attributes.count;
    TSVM_TRY(tsvm_arena_alloc(&opt->arena, 1, sizeof *facts, &facts));
    TSVM_TRY(tsvm_arena_alloc(&opt->arena, count, sizeof(bool), &facts->assigned));
    facts->first_cell = opt->state_cells.count;
    TSVM_TRY(add_state_cells(opt, count));
    return tsvm_map_put(&opt->facts_of_class, class_of, TSVM_BY_ADDRESS, facts);
}

static tsvm_status *visit_state(tsvm_optimiser *opt, state_walk *walk, placed_value at) {
    size_t count;
    tsvm_value value = at.value, *children = tsvm_children(value, &count);
    const void *identity = value.kind == TSVM_TENSOR ? (void *)value.tensor->storage : value.ref;
    if (value.kind == TSVM_TENSOR)
        TSVM_TRY(TSVM_PUSH(&opt->state_tensors, (tsvm_state_tensor){value.tensor, at.cell}));
    uintptr_t seen = (uintptr_t)tsvm_map_get(&walk->first_seen, identity, TSVM_BY_ADDRESS);
    if (seen) {
        if (value.kind != TSVM_OBJECT)
            tsvm_unite_cells(opt->state_cells.items, seen - 1, at.cell);
        return NULL;
    }
    TSVM_TRY(tsvm_map_put(&walk->first_seen, identity, TSVM_BY_ADDRESS,
                          (void *)((uintptr_t)at.cell + 1)));
    tsvm_class_facts *facts =
        value.kind == TSVM_OBJECT ? tsvm_facts_of_class(opt, value.object->class_of) : NULL;
    if (facts) {
        facts->object_count++;
        facts->object = value;
    }
    for (size_t i = 0; i < count; i++)
        if (tsvm_is_counted(children[i]) && children[i].kind != TSVM_STRING)
            TSVM_TRY(
                TSVM_PUSH(&walk->pending,
                          (placed_value){children[i], facts ? facts->first_cell + i : at.cell}));
    return NULL;
}

static tsvm_status *walk_state(tsvm_optimiser *opt, state_walk *walk) {
    size_t count;
    const tsvm_value *globals = tsvm_children(opt->program->globals, &count);
    TSVM_TRY(add_state_cells(opt, count));
    for (size_t i = 0; i < opt->program->classes.count; i++)
        TSVM_TRY(add_class(opt, opt->program->classes.items[i]));
    for (size_t i = 0; i < count; i++)
        if (tsvm_is_counted(globals[i]))
            TSVM_TRY(TSVM_PUSH(&walk->pending, (placed_value){globals[i], i}));
    if (opt->program->root.kind == TSVM_OBJECT)
        TSVM_TRY(TSVM_PUSH(&walk->pending, (placed_value){opt->program->root}));
    while (walk->pending.count > 0)
        TSVM_TRY(visit_state(opt, walk, walk->pending.items[--walk->pending.count]));
    return NULL;
}

tsvm_status *tsvm_find_reachable_state(tsvm_optimiser *opt) {
    state_walk walk = {0};
    tsvm_status *status = walk_state(opt, &walk);
    tsvm_free(walk.pending.items);
    tsvm_map_free(&walk.first_seen);
    return status;
}

/* ---- The code ------------------------------------------------------------------------------ */

static tsvm_status *reach(tsvm_optimiser *opt, tsvm_function *function) {
    tsvm_unit *unit = tsvm_map_get(&opt->unit_of, function, TSVM_BY_ADDRESS);
    if (!unit) {
        TSVM_TRY(tsvm_function_verify(opt->program, function));
        TSVM_TRY(tsvm_arena_alloc(&opt->arena, 1, sizeof *unit, &unit));
        *unit = (tsvm_unit){function, function->graph};
        TSVM_TRY(tsvm_map_put(&opt->unit_of, function, TSVM_BY_ADDRESS, unit));
        opt->unit = unit;
        TSVM_TRY(tsvm_remove_unreachable(opt));
    }
    if (unit->search == opt->search)
        return NULL;
    unit->search = opt->search;
    return TSVM_PUSH(&opt->units, unit);
}

static tsvm_status *reach_from_node(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    (void)context;
    tsvm_class_facts *facts;
    switch (node->kind) {
    case TSVM_NODE_OPERATOR:
        opt->reshapes |= (node->op->flags & TSVM_OP_RESHAPES) != 0;
        return NULL;
    case TSVM_NODE_CALL:
    case TSVM_NODE_FORK:
    case TSVM_NODE_AWAITABLE:
    case TSVM_NODE_GUARD:
        return reach(opt, node->callee);
    case TSVM_NODE_SET_ATTR:
        facts = tsvm_facts_of_class(opt, tsvm_input(node, 0)->type->class_of);
        if (facts)
            facts->assigned[node->index] = true;
        return NULL;
    case TSVM_NODE_NEW_OBJECT:
        facts = tsvm_facts_of_class(opt, node->outputs->type->class_of);
        if (facts)
            facts->is_constructed = true;
        return NULL;
    default:
        return NULL;
    }
}

/* A path that names nothing is the loader's to report. */
static void mark_settable(tsvm_optimiser *opt, const char *path) {
    tsvm_value value = opt->program->root;
    while (value.kind == TSVM_OBJECT) {
        size_t length = strcspn(path, ".");
        int64_t slot = tsvm_class_find_attribute(value.object->class_of, path, length);
        if (slot < 0)
            return;
        if (path[length] == '\0') {
            tsvm_facts_of_class(opt, value.object->class_of)->assigned[slot] = true;
            return;
        }
        value = value.object->attributes[slot];
        path += length + 1;
    }
}

tsvm_status *tsvm_find_reachable_code(tsvm_optimiser *opt) {
    tsvm_program *program = opt->program;
    opt->search++;
    opt->units.count = 0;
    opt->reshapes = false;
    for (size_t i = 0; i < program->methods.count; i++)
        TSVM_TRY(reach(opt, program->methods.items[i]));
    for (size_t i = 0; i < program->classes.count; i++) {
        const tsvm_class *class_of = program->classes.items[i];
        tsvm_class_facts *facts = tsvm_facts_of_class(opt, class_of);
        memset(facts->assigned, 0, class_of->attributes.count);
        facts->is_constructed = false;
        for (size_t m = 0; m < class_of->dynamic_methods.count; m++)
            TSVM_TRY(reach(opt, class_of->dynamic_methods.items[m]));
    }
    for (size_t i = 0; i < program->settable.count; i++)
        mark_settable(opt, program->settable.items[i]);
    for (size_t i = 0; i < opt->units.count; i++)
        TSVM_TRY(tsvm_visit_nodes(opt, opt->units.items[i]->graph->body, reach_from_node, NULL));
    return NULL;
}
