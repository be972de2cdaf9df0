/* Uploads a module's tensors, once, after the passes. State goes where its path says, and a
 * constant where the code that uses it runs. What no code reads any more stays in the file. */
#include "loader/passes/passes.h"
#include "loader/passes/place/paths.h"
#include "loader/passes/place/place.h"
#include "ops/dispatch/settings.h"

typedef struct {
    tsvm_program *program;
    tsvm_exec *exec;
    tsvm_arena arena;
    tsvm_map read; /* the attributes and globals that reachable code reads */
    tsvm_map seen; /* functions, containers and storages that are done */
    /* The CPU's, and then each GPU's. Through them constants share storage as they did. */
    tsvm_replicator replicators[1 + TSVM_MAX_DEVICES];
    int depth;       /* of values, or of calls */
    int block_depth; /* of the blocks in all those calls */
} mover;

static bool has_callee(const tsvm_node *node) {
    return node->kind == TSVM_NODE_CALL || node->kind == TSVM_NODE_FORK ||
           node->kind == TSVM_NODE_AWAITABLE || node->kind == TSVM_NODE_GUARD;
}

static tsvm_status *note_reads(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    mover *state = context;
    void *what = NULL;
    if (node->kind == TSVM_NODE_GET_ATTR)
        what = &tsvm_input(node, 0)->type->class_of->attributes.items[node->index];
    if (node->kind == TSVM_NODE_GLOBAL)
        what = &opt->program->globals.list->items[node->index];
    if (node->kind == TSVM_NODE_OPERATOR && node->op->flags & TSVM_OP_SEES_STORAGE)
        tsvm_cuda_settings_of(opt->exec->settings)->sees_storages = true;
    return what ? tsvm_map_put(&state->read, what, TSVM_BY_ADDRESS, what) : NULL;
}

/* Tells a move across a boundary where its value is never written, and so is safe to copy. */
static tsvm_status *permit_copy(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    (void)context;
    if (tsvm_role_of(node) != TSVM_IS_TRANSFER || !(node->op->flags & TSVM_OP_INTERNAL) ||
        tsvm_effects_on(opt, node->outputs) & TSVM_CHANGED)
        return NULL;
    tsvm_ssa *may_change;
    TSVM_TRY(tsvm_emit_constant(opt, node, tsvm_of_bool(false), &may_change));
    tsvm_use_set(&node->inputs[2], may_change);
    return NULL;
}

static bool is_read(const mover *state, const void *what) {
    return tsvm_map_get(&state->read, what, TSVM_BY_ADDRESS) != NULL;
}

/* Gives false where `what` has been here before. */
static tsvm_status *first_sight(mover *state, void *what, bool *out) {
    *out = !tsvm_map_get(&state->seen, what, TSVM_BY_ADDRESS);
    return *out ? tsvm_map_put(&state->seen, what, TSVM_BY_ADDRESS, what) : NULL;
}

static void swap_bytes(tsvm_storage *a, tsvm_storage *b) {
    tsvm_storage old_a = *a, old_b = *b;
    *a = old_b, a->ref = old_a.ref;
    *b = old_a, b->ref = old_b.ref;
}

/* In place, so that every view follows. */
static tsvm_status *move_storage(mover *state, tsvm_storage *storage, tsvm_device device) {
    bool first;
    TSVM_TRY(first_sight(state, storage, &first));
    if (!first || tsvm_same_device(storage->device, device))
        return NULL;
    tsvm_storage *moved;
    TSVM_TRY(tsvm_exec_allocate(state->exec, device, storage->bytes, &moved));
    tsvm_status *status =
        tsvm_cuda_copy_bytes(state->exec, TSVM_FOR_HOST, moved, 0, storage, 0, storage->bytes);
    if (!status)
        swap_bytes(storage, moved);
    tsvm_ref_release(&moved->ref);
    return status;
}

static tsvm_status *move_state(mover *state, tsvm_value value, const char *path) {
    if (value.kind == TSVM_TENSOR)
        return move_storage(state, value.tensor->storage,
                            tsvm_cuda_place_of(state->exec->settings, path));
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    bool first = false;
    if (count > 0)
        TSVM_TRY(first_sight(state, value.ref, &first));
    if (state->depth++ == TSVM_MAX_NESTING)
        return tsvm_error(TSVM_ERR_LIMIT, "a value is nested more than %d deep", TSVM_MAX_NESTING);
    for (size_t i = 0; first && i < count; i++) {
        const char *inner = path;
        if (tsvm_is_module(value)) {
            if (!tsvm_is_module(children[i]) &&
                !is_read(state, &value.object->class_of->attributes.items[i]))
                continue;
            TSVM_TRY(tsvm_attribute_path(&state->arena, path, value.object, i, &inner));
        }
        TSVM_TRY(move_state(state, children[i], inner));
    }
    state->depth--;
    return NULL;
}

/* Traces hold their numbers as tensors of rank 0. On the host they cost nothing, and the sizes that
 * are computed from them need no synchronisation. */
static bool is_number(tsvm_value value) {
    return value.kind == TSVM_TENSOR && value.tensor->rank == 0;
}

static tsvm_status *move_globals(mover *state) {
    const tsvm_list *globals = state->program->globals.list;
    for (size_t i = 0; i < globals->count; i++)
        if (is_read(state, &globals->items[i]) && !is_number(globals->items[i]))
            TSVM_TRY(move_state(state, globals->items[i], ""));
    return NULL;
}

/* Gives one use a constant of its own, since other uses may want another device. */
static tsvm_status *move_constant(mover *state, tsvm_graph *graph, tsvm_use *use,
                                  tsvm_device device) {
    const tsvm_value *constant = tsvm_constant_of(use->value);
    tsvm_node *user = use->user;
    if (!constant || (is_number(*constant) && user->kind == TSVM_NODE_OPERATOR &&
                      user->op->flags & TSVM_OP_HOST_NUMBERS))
        return NULL;
    tsvm_replicator *replicator =
        &state->replicators[device.kind == TSVM_CPU ? 0 : 1 + device.index];
    if (!replicator->exec)
        *replicator = (tsvm_replicator){state->exec, device, TSVM_FOR_HOST, .whole_storages = true};
    tsvm_value image;
    TSVM_TRY(tsvm_replicate(replicator, constant, 1, &image));
    if (!tsvm_is_counted(image) || image.ref == constant->ref)
        return NULL;
    tsvm_ssa *old = use->value, *moved;
    TSVM_TRY(tsvm_add_constant(&(tsvm_cursor){graph, user, user->site}, tsvm_retain(image),
                               old->type, &moved));
    tsvm_use_set(use, moved);
    if (!old->uses)
        tsvm_node_remove(old->node);
    return NULL;
}

static tsvm_status *move_in_function(mover *state, tsvm_function *function, tsvm_device device);

static tsvm_status *move_in_block(mover *state, tsvm_graph *graph, const tsvm_block *block,
                                  tsvm_device device) {
    for (tsvm_node *node = block->first; node; node = node->next) {
        for (uint32_t i = 0; i < node->input_count; i++)
            TSVM_TRY(move_constant(state, graph, &node->inputs[i], device));
        state->block_depth++;
        for (int i = 0; i < tsvm_block_count(node); i++)
            TSVM_TRY(move_in_block(state, graph, node->blocks[i], device));
        state->block_depth--;
        if (has_callee(node))
            TSVM_TRY(move_in_function(state, node->callee, device));
        if (node->kind == TSVM_NODE_OPERATOR && node->op->row->role == TSVM_IS_ENTER_DEVICE &&
            tsvm_constant_of(tsvm_input(node, 0)))
            device = tsvm_exec_device(state->exec, tsvm_constant_of(tsvm_input(node, 0))->device);
    }
    return NULL;
}

/* One that is too deep is left for a later start. */
static tsvm_status *move_in_function(mover *state, tsvm_function *function, tsvm_device device) {
    bool first = false;
    if (function->graph && state->depth < TSVM_MAX_NESTING &&
        state->block_depth <= TSVM_MAX_BLOCK_NESTING)
        TSVM_TRY(first_sight(state, function, &first));
    if (!first)
        return NULL;
    state->depth++;
    TSVM_TRY(move_in_block(state, function->graph, function->graph->body, device));
    state->depth--;
    return NULL;
}

static tsvm_status *move_all(tsvm_optimiser *opt, mover *state) {
    TSVM_TRY(tsvm_find_reachable_state(opt));
    TSVM_TRY(tsvm_find_reachable_code(opt));
    TSVM_TRY(tsvm_analyse_aliases(opt));
    for (size_t i = 0; i < opt->units.count; i++) {
        opt->unit = opt->units.items[i];
        TSVM_TRY(tsvm_visit_nodes(opt, opt->unit->graph->body, note_reads, state));
        TSVM_TRY(tsvm_visit_nodes(opt, opt->unit->graph->body, permit_copy, NULL));
    }
    TSVM_TRY(move_state(state, state->program->root, ""));
    TSVM_TRY(move_globals(state));
    for (size_t i = 0; i < opt->units.count; i++)
        TSVM_TRY(
            move_in_function(state, opt->units.items[i]->function, state->exec->settings->device));
    return NULL;
}

tsvm_status *tsvm_place_tensors(tsvm_program *program, tsvm_registry *registry, tsvm_exec *exec) {
    if (!exec->settings->backend)
        return NULL;
    tsvm_optimiser opt = {program, registry, exec};
    mover state = {program, exec};
    tsvm_status *status = move_all(&opt, &state);
    tsvm_cuda_settings_of(exec->settings)->phase = TSVM_CUDA_READY;
    for (size_t i = 0; i < TSVM_COUNT_OF(state.replicators); i++)
        tsvm_replicator_clear(&state.replicators[i]);
    tsvm_map_free(&state.read);
    tsvm_map_free(&state.seen);
    tsvm_arena_free(&state.arena);
    tsvm_optimiser_finish(&opt);
    return status;
}
