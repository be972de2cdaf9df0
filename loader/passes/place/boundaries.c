/* Marks where the code enters and leaves each placed submodule, before inlining hides that:
 *
 *     y = self.encoder.forward(x)    becomes    enter_device(cuda:1)
 *                                               y = self.encoder.forward(move(x, cuda:1))
 *                                               enter_device(cuda:0)
 *                                               y = move(y, cuda:0)
 *
 * An exported program has no such calls. Its nodes name their layers, and the same marks go
 * wherever one node's device differs from the last one's. */
#include "loader/passes/place/paths.h"
#include "loader/passes/place/place.h"
#include "ops/dispatch/settings.h"

typedef struct {
    const tsvm_object *object;
    const char *path;
    tsvm_device device;
} submodule;

/* A call of a submodule's method. */
typedef struct {
    tsvm_graph *graph;
    tsvm_node *node;
    tsvm_device outside, inside;
} crossing;

typedef struct {
    tsvm_program *program;
    const tsvm_settings *settings;
    const tsvm_cuda_settings *cuda;
    const tsvm_operator *enter_device, *move;
    tsvm_arena arena;
    tsvm_map submodules; /* by object */
    tsvm_map visited;    /* by pairs of a function and an object */
    tsvm_map crossing_of;
    TSVM_ARRAY(crossing *) crossings;
    bool *reached;          /* for each placement */
    int depth, block_depth; /* of calls, and of the blocks in all of them */
} marker;

static tsvm_status *list_submodules(marker *state, const tsvm_object *object, const char *path,
                                    int depth) {
    if (depth == TSVM_MAX_NESTING || tsvm_map_get(&state->submodules, object, TSVM_BY_ADDRESS))
        return NULL;
    submodule *found;
    TSVM_TRY(tsvm_arena_alloc(&state->arena, 1, sizeof *found, &found));
    *found = (submodule){object, path, tsvm_cuda_place_of(state->settings, path)};
    TSVM_TRY(tsvm_map_put(&state->submodules, object, TSVM_BY_ADDRESS, found));
    for (size_t i = 0; i < object->count; i++) {
        const char *inner;
        if (!tsvm_is_module(object->attributes[i]))
            continue;
        TSVM_TRY(tsvm_attribute_path(&state->arena, path, object, i, &inner));
        TSVM_TRY(list_submodules(state, object->attributes[i].object, inner, depth + 1));
    }
    return NULL;
}

/* The submodule that `value` is, in a method of `self`; NULL where that is not plain. */
static const submodule *submodule_of(const marker *state, const submodule *self,
                                     const tsvm_ssa *value) {
    if (!value->node)
        return !value->block->owner && value == value->block->parameters ? self : NULL;
    if (value->node->kind == TSVM_NODE_CAST)
        return submodule_of(state, self, tsvm_input(value->node, 0));
    if (value->node->kind != TSVM_NODE_GET_ATTR)
        return NULL;
    const submodule *owner = submodule_of(state, self, tsvm_input(value->node, 0));
    if (!owner || !tsvm_is_module(owner->object->attributes[value->node->index]))
        return NULL;
    return tsvm_map_get(&state->submodules, owner->object->attributes[value->node->index].object,
                        TSVM_BY_ADDRESS);
}

/* Submodules of one class share their code, so they must agree on each call in it. */
static tsvm_status *note_call(marker *state, crossing wanted, const submodule *callee) {
    crossing *known = tsvm_map_get(&state->crossing_of, wanted.node, TSVM_BY_ADDRESS);
    if (!known) {
        TSVM_TRY(tsvm_arena_alloc(&state->arena, 1, sizeof *known, &known));
        *known = wanted;
        TSVM_TRY(TSVM_PUSH(&state->crossings, known));
        return tsvm_map_put(&state->crossing_of, wanted.node, TSVM_BY_ADDRESS, known);
    }
    bool neither_crosses = tsvm_same_device(known->inside, known->outside) &&
                           tsvm_same_device(wanted.inside, wanted.outside);
    if (neither_crosses || (tsvm_same_device(known->inside, wanted.inside) &&
                            tsvm_same_device(known->outside, wanted.outside)))
        return NULL;
    return tsvm_error(TSVM_ERR_UNSUPPORTED,
                      "'%s' and its twin in another submodule of the same class can't be placed "
                      "differently; place their parents instead",
                      callee->path);
}

static tsvm_status *visit_method(marker *state, tsvm_function *method, const submodule *self);

static tsvm_status *visit_block(marker *state, tsvm_graph *graph, const tsvm_block *block,
                                const submodule *self) {
    for (tsvm_node *node = block->first; node; node = node->next) {
        state->block_depth++;
        for (int i = 0; i < tsvm_block_count(node); i++)
            TSVM_TRY(visit_block(state, graph, node->blocks[i], self));
        state->block_depth--;
        bool is_call = node->kind == TSVM_NODE_CALL || node->kind == TSVM_NODE_FORK ||
                       node->kind == TSVM_NODE_CALL_METHOD;
        const submodule *callee = is_call && node->input_count > 0
                                      ? submodule_of(state, self, tsvm_input(node, 0))
                                      : NULL;
        if (!callee)
            continue;
        const tsvm_placement *placement = tsvm_cuda_placement_of(state->cuda, callee->path);
        if (placement)
            state->reached[placement - state->cuda->placements.items] = true;
        TSVM_TRY(note_call(state, (crossing){graph, node, self->device, callee->device}, callee));
        tsvm_function *method =
            node->kind == TSVM_NODE_CALL_METHOD
                ? tsvm_class_find_dynamic_method(callee->object->class_of, node->name)
                : node->callee;
        TSVM_TRY(visit_method(state, method, callee));
    }
    return NULL;
}

static tsvm_status *visit_method(marker *state, tsvm_function *method, const submodule *self) {
    const void *pair[] = {method, self}, **key;
    if (!method || !method->graph || tsvm_map_get(&state->visited, pair, sizeof pair))
        return NULL;
    if (state->depth == TSVM_MAX_NESTING)
        return tsvm_error(TSVM_ERR_LIMIT, "calls are nested more than %d deep", TSVM_MAX_NESTING);
    if (state->block_depth > TSVM_MAX_BLOCK_NESTING)
        return tsvm_error(TSVM_ERR_LIMIT, "a call lies within more than %d blocks of its callers",
                          TSVM_MAX_BLOCK_NESTING);
    TSVM_TRY(tsvm_arena_alloc(&state->arena, 1, sizeof pair, &key));
    TSVM_TRY(tsvm_map_put(&state->visited, memcpy(key, pair, sizeof pair), sizeof pair, key));
    state->depth++;
    TSVM_TRY(visit_block(state, method->graph, method->graph->body, self));
    state->depth--;
    return NULL;
}

static bool may_hold_tensors(const tsvm_type *type) {
    if (type->kind == TSVM_TYPE_CLASS)
        return type->class_of->kind == TSVM_CLASS_PLAIN;
    for (uint32_t i = 0; i < type->count; i++)
        if (may_hold_tensors(type->items[i]))
            return true;
    return type->kind == TSVM_TYPE_TENSOR || type->kind == TSVM_TYPE_ANY;
}

/* Adds `op(value, device, may_change)`, or `op(device)` with no value. */
static tsvm_status *add_marker(marker *state, const tsvm_cursor *at, const tsvm_operator *op,
                               tsvm_ssa *value, tsvm_device device, tsvm_node **out) {
    tsvm_ssa *inputs[3] = {value};
    size_t count = value ? 3 : 1;
    device.exact = true;
    TSVM_TRY(tsvm_add_constant(at, tsvm_of_device(device), tsvm_type_of_kind(TSVM_TYPE_DEVICE),
                               &inputs[value ? 1 : 0]));
    if (value)
        TSVM_TRY(tsvm_add_constant(at, tsvm_of_bool(true), tsvm_type_of_kind(TSVM_TYPE_BOOL),
                                   &inputs[2]));
    return tsvm_add_operator(at, &state->program->arena, op, inputs, count, out);
}

/* A result that only goes on to the next placed submodule does not stop at the parent's device. */
static tsvm_ssa *skip_stopover(const marker *state, tsvm_ssa *value) {
    const tsvm_node *node = value->node;
    bool is_move = node && node->kind == TSVM_NODE_OPERATOR && node->op == state->move;
    return is_move && !value->uses->next ? tsvm_input(node, 0) : value;
}

static tsvm_status *mark(marker *state, const crossing *call) {
    tsvm_node *node = call->node, *added;
    tsvm_cursor at = {call->graph, node, node->site};
    TSVM_TRY(add_marker(state, &at, state->enter_device, NULL, call->inside, &added));
    for (uint32_t i = 1; i < node->input_count; i++) {
        tsvm_ssa *given = tsvm_input(node, i), *source = skip_stopover(state, given);
        if (!may_hold_tensors(given->type))
            continue;
        TSVM_TRY(add_marker(state, &at, state->move, source, call->inside, &added));
        tsvm_use_set(&node->inputs[i], added->outputs);
        if (source != given)
            tsvm_node_remove(given->node);
    }
    at.before = node->next;
    TSVM_TRY(add_marker(state, &at, state->enter_device, NULL, call->outside, &added));
    if (!node->outputs->uses || !may_hold_tensors(node->outputs->type))
        return NULL;
    TSVM_TRY(add_marker(state, &at, state->move, node->outputs, call->outside, &added));
    tsvm_replace_uses(node->outputs, added->outputs);
    tsvm_use_set(&added->inputs[0], node->outputs);
    return NULL;
}

/* ---- Graphs whose layers are inline -------------------------------------------------------- */

typedef struct {
    marker *state;
    tsvm_graph *graph;
    tsvm_device *homes; /* by id: the device of the node that made the value */
} flat_graph;

static const char *layer_of(const marker *state, const tsvm_node *node) {
    return node->site ? state->program->sites.items[node->site - 1].layer : NULL;
}

/* In TorchScript only calls have layers. */
static bool has_inline_layers(const marker *state, const tsvm_block *block) {
    for (const tsvm_node *node = block->first; node; node = node->next) {
        if (node->kind == TSVM_NODE_OPERATOR && layer_of(state, node))
            return true;
        for (int i = 0; i < tsvm_block_count(node); i++)
            if (has_inline_layers(state, node->blocks[i]))
                return true;
    }
    return false;
}

/* State stays where it was placed, and a question or a copy_ takes its tensors wherever they are.
 */
static bool has_a_device(const tsvm_node *node) {
    if (node->kind == TSVM_NODE_GET_ATTR || node->kind == TSVM_NODE_CONSTANT ||
        (node->kind == TSVM_NODE_OPERATOR && node->op->written &&
         node->op->flags & TSVM_OP_ANY_DEVICE))
        return false;
    for (uint32_t i = 0; i < node->output_count; i++)
        if (may_hold_tensors(node->outputs[i].type))
            return true;
    return node->kind == TSVM_NODE_YIELD;
}

static tsvm_status *move_inputs(const flat_graph *flat, const tsvm_cursor *at, tsvm_device device) {
    for (tsvm_use *use = at->before->inputs; use < at->before->inputs + at->before->input_count;
         use++) {
        const tsvm_node *source = use->value->node;
        if (!may_hold_tensors(use->value->type) || (source && !has_a_device(source)) ||
            tsvm_same_device(flat->homes[use->value->id], device))
            continue;
        tsvm_node *move;
        TSVM_TRY(add_marker(flat->state, at, flat->state->move, use->value, device, &move));
        tsvm_use_set(use, move->outputs);
    }
    return NULL;
}

/* A block starts and ends on `outside`. */
static tsvm_status *mark_layers(const flat_graph *flat, const tsvm_block *block,
                                tsvm_device outside) {
    marker *state = flat->state;
    tsvm_device current = outside;
    for (uint32_t i = 0; i < block->parameter_count; i++)
        flat->homes[block->parameters[i].id] = outside;
    for (tsvm_node *node = block->first, *added; node; node = node->next) {
        tsvm_cursor at = {flat->graph, node, node->site};
        if (has_a_device(node)) {
            const char *layer = layer_of(state, node);
            const tsvm_placement *placement =
                layer ? tsvm_cuda_placement_of(state->cuda, layer) : NULL;
            tsvm_device device = layer ? tsvm_cuda_place_of(state->settings, layer) : outside;
            if (placement)
                state->reached[placement - state->cuda->placements.items] = true;
            if (!tsvm_same_device(device, current))
                TSVM_TRY(add_marker(state, &at, state->enter_device, NULL, device, &added));
            current = device;
            TSVM_TRY(move_inputs(flat, &at, device));
        }
        for (int i = 0; i < tsvm_block_count(node); i++)
            TSVM_TRY(mark_layers(flat, node->blocks[i], current));
        for (uint32_t i = 0; i < node->output_count; i++)
            flat->homes[node->outputs[i].id] = current;
    }
    return NULL;
}

static tsvm_status *mark_method(marker *state, tsvm_function *method, const submodule *root) {
    flat_graph flat = {state, method->graph};
    if (!has_inline_layers(state, flat.graph->body))
        return visit_method(state, method, root);
    TSVM_TRY(
        tsvm_arena_alloc(&state->arena, flat.graph->value_count, sizeof *flat.homes, &flat.homes));
    return mark_layers(&flat, flat.graph->body, root->device);
}

/* ---- The whole program --------------------------------------------------------------------- */

static tsvm_status *check_placement(const marker *state, size_t index) {
    const tsvm_placement *placement = &state->cuda->placements.items[index];
    const char *path = placement->path;
    tsvm_value *slot;
    const tsvm_type *type;
    TSVM_TRY(tsvm_status_prefix(tsvm_find_attribute(state->program->root, path, &slot, &type),
                                "can't place '%s': ", path));
    if (!tsvm_is_module(*slot))
        return tsvm_error(TSVM_ERR_ARGUMENT, "can't place '%s': expected a submodule, got %s", path,
                          tsvm_show_type(type).text);
    if (!state->reached[index] && tsvm_cuda_placement_of(state->cuda, path) == placement)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "can't place '%s': no method calls it, or a part of it, by its name",
                          path);
    return NULL;
}

static tsvm_status *mark_all(marker *state, tsvm_registry *registry) {
    tsvm_program *program = state->program;
    size_t count = state->cuda->placements.count;
    TSVM_TRY(tsvm_registry_find_for_pass(registry, "tsvm::enter_device", &state->enter_device));
    TSVM_TRY(tsvm_registry_find_for_pass(registry, "tsvm::move", &state->move));
    TSVM_TRY(tsvm_arena_alloc(&state->arena, count, sizeof(bool), &state->reached));
    TSVM_TRY(list_submodules(state, program->root.object, "", 0));
    const submodule *root = tsvm_map_get(&state->submodules, program->root.object, TSVM_BY_ADDRESS);
    for (size_t i = 0; i < program->methods.count; i++)
        TSVM_TRY(mark_method(state, program->methods.items[i], root));
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(check_placement(state, i));
    for (size_t i = 0; i < state->crossings.count; i++) {
        const crossing *call = state->crossings.items[i];
        if (!tsvm_same_device(call->inside, call->outside))
            TSVM_TRY(mark(state, call));
    }
    return NULL;
}

tsvm_status *tsvm_mark_boundaries(tsvm_program *program, tsvm_registry *registry, tsvm_exec *exec) {
    tsvm_cuda_settings *cuda = tsvm_cuda_settings_of(exec->settings);
    cuda->phase = TSVM_CUDA_FOLDING;
    if (cuda->placements.count == 0)
        return NULL;
    marker state = {program, exec->settings, cuda};
    tsvm_status *status = mark_all(&state, registry);
    tsvm_map_free(&state.submodules);
    tsvm_map_free(&state.visited);
    tsvm_map_free(&state.crossing_of);
    tsvm_free(state.crossings.items);
    tsvm_arena_free(&state.arena);
    return status;
}
