/* Uploads a module's tensors, once, after the passes. State goes where its path says, and a
 * constant where the code that uses it runs. What no code reads any more stays in the file. */
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/load.h"
#include "ops/dispatch/mirror.h"
#include "ops/dispatch/placement.h"
#include "ops/dispatch/settings.h"

typedef struct {
    tsvm_program *program;
    tsvm_exec *exec;
    tsvm_arena arena;
    TSVM_ARRAY(tsvm_function *) functions; /* that can run; the methods come first */
    tsvm_map read; /* those, and the attributes and globals that they read */
    tsvm_map seen; /* functions, containers and storages that are done */
    /* The CPU's, and then each GPU's. Through them constants share storage as they did. */
    tsvm_mirror mirrors[1 + TSVM_MAX_DEVICES];
    int depth;
} mover;

static tsvm_status *reach(mover *state, tsvm_function *function) {
    if (!function->graph || tsvm_map_get(&state->read, function, TSVM_BY_ADDRESS))
        return NULL;
    TSVM_TRY(TSVM_PUSH(&state->functions, function));
    return tsvm_map_put(&state->read, function, TSVM_BY_ADDRESS, function);
}

static bool has_callee(const tsvm_node *node) {
    return node->kind == TSVM_NODE_CALL || node->kind == TSVM_NODE_FORK ||
           node->kind == TSVM_NODE_AWAITABLE || node->kind == TSVM_NODE_GUARD;
}

static tsvm_status *note_reads(mover *state, const tsvm_block *block) {
    for (const tsvm_node *node = block->first; node; node = node->next) {
        void *what = NULL;
        if (node->kind == TSVM_NODE_GET_ATTR)
            what = &tsvm_input(node, 0)->type->class_of->attributes.items[node->index];
        if (node->kind == TSVM_NODE_GLOBAL)
            what = &state->program->globals.list->items[node->index];
        if (what)
            TSVM_TRY(tsvm_map_put(&state->read, what, TSVM_BY_ADDRESS, what));
        if (has_callee(node))
            TSVM_TRY(reach(state, node->callee));
        for (int i = 0; i < tsvm_block_count(node); i++)
            TSVM_TRY(note_reads(state, node->blocks[i]));
    }
    return NULL;
}

/* Inlining leaves functions behind that nothing calls, and what they read does not count. */
static tsvm_status *survey_code(mover *state) {
    const tsvm_program *program = state->program;
    for (size_t i = 0; i < program->methods.count; i++)
        TSVM_TRY(reach(state, program->methods.items[i]));
    for (size_t i = 0; i < program->classes.count; i++)
        for (size_t m = 0; m < program->classes.items[i]->dynamic_methods.count; m++)
            TSVM_TRY(reach(state, program->classes.items[i]->dynamic_methods.items[m]));
    for (size_t i = 0; i < state->functions.count; i++)
        TSVM_TRY(note_reads(state, state->functions.items[i]->graph->body));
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
        tsvm_cuda_copy_storage(state->exec, TSVM_FOR_HOST, moved, storage, storage->bytes);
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
        if (tsvm_is_submodule(value)) {
            if (!tsvm_is_submodule(children[i]) &&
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
    tsvm_mirror *mirror = &state->mirrors[device.kind == TSVM_CPU ? 0 : 1 + device.index];
    if (!mirror->exec)
        *mirror = (tsvm_mirror){state->exec, device, TSVM_FOR_HOST};
    tsvm_value image;
    TSVM_TRY(tsvm_mirror_value(mirror, *constant, &image));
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
        for (int i = 0; i < tsvm_block_count(node); i++)
            TSVM_TRY(move_in_block(state, graph, node->blocks[i], device));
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
    if (function->graph && state->depth < TSVM_MAX_NESTING)
        TSVM_TRY(first_sight(state, function, &first));
    if (!first)
        return NULL;
    state->depth++;
    TSVM_TRY(move_in_block(state, function->graph, function->graph->body, device));
    state->depth--;
    return NULL;
}

static tsvm_status *move_all(mover *state) {
    TSVM_TRY(survey_code(state));
    TSVM_TRY(move_state(state, state->program->root, ""));
    TSVM_TRY(move_globals(state));
    for (size_t i = 0; i < state->functions.count; i++)
        TSVM_TRY(move_in_function(state, state->functions.items[i], state->exec->settings->device));
    return NULL;
}

tsvm_status *tsvm_devices_move_weights(tsvm_program *program, tsvm_exec *exec) {
    if (!exec->settings->backend)
        return NULL;
    mover state = {program, exec};
    tsvm_status *status = move_all(&state);
    tsvm_cuda_settings_of(exec->settings)->phase = TSVM_CUDA_READY;
    for (size_t i = 0; i < TSVM_COUNT_OF(state.mirrors); i++)
        tsvm_mirror_clear(&state.mirrors[i]);
    tsvm_free(state.functions.items);
    tsvm_map_free(&state.read);
    tsvm_map_free(&state.seen);
    tsvm_arena_free(&state.arena);
    return status;
}
