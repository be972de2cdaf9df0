/* The lives of a tape, its nodes and its variables. */
#include "vm/device/tape.h"

tsvm_status *tsvm_tape_new(const bool *recording, tsvm_tape **out) {
    TSVM_TRY(tsvm_alloc_zeroed(1, sizeof **out, out));
    (*out)->recording = recording;
    return NULL;
}

tsvm_status *tsvm_tape_add(tsvm_tape *tape, size_t input_count, size_t saved_count,
                           size_t detail_bytes, tsvm_tape_node **out) {
    size_t lists = input_count * sizeof(tsvm_tape_node *) + saved_count * sizeof(tsvm_saved);
    tsvm_tape_node *node;
    TSVM_TRY(TSVM_RESERVE(&tape->fresh, tape->fresh.count + 1));
    TSVM_TRY(tsvm_alloc(sizeof *node + lists + detail_bytes, &node));
    memset(node, 0, offsetof(tsvm_tape_node, layout.size));
    memset(node + 1, 0, lists);
    node->count = 1;
    node->input_count = (uint32_t)input_count;
    node->saved_count = (uint32_t)saved_count;
    node->time = ++tape->time;
    node->saved = (tsvm_saved *)(node + 1);
    node->inputs = (tsvm_tape_node **)(node->saved + saved_count);
    node->details = node->inputs + input_count;
    *out = tape->fresh.items[tape->fresh.count++] = node;
    return NULL;
}

void tsvm_tape_release_fresh(tsvm_tape *tape, size_t kept) {
    while (tape->fresh.count > kept)
        tsvm_tape_release(tape, tape->fresh.items[--tape->fresh.count]);
}

void tsvm_tape_clear_saved(tsvm_tape *tape, tsvm_saved *saved) {
    tsvm_saved old = *saved;
    *saved = (tsvm_saved){0};
    tsvm_release(old.value);
    tsvm_tape_release(tape, old.is_result ? NULL : old.node);
    tsvm_tape_release(tape, old.view);
}

/* A history may be too long to free by recursion, so its nodes wait in a list. */
void tsvm_tape_release(tsvm_tape *tape, tsvm_tape_node *node) {
    if (!node || --node->count > 0)
        return;
    node->next_freed = tape->freed;
    tape->freed = node;
    if (tape->is_freeing)
        return;
    tape->is_freeing = true;
    while ((node = tape->freed)) {
        tape->freed = node->next_freed;
        for (uint32_t i = 0; i < node->input_count; i++)
            tsvm_tape_release(tape, node->inputs[i]);
        for (uint32_t i = 0; i < node->saved_count; i++)
            tsvm_tape_clear_saved(tape, &node->saved[i]);
        tsvm_tape_release(tape, node->view);
        tsvm_release(tsvm_of_tensor(node->grad));
        tsvm_free(node);
    }
    tape->is_freeing = false;
}

static tsvm_status *new_variable(tsvm_tape *tape, tsvm_tape_variable **out) {
    tsvm_tape_variable *variable;
    TSVM_TRY(tsvm_alloc(sizeof *variable, &variable));
    *variable = (tsvm_tape_variable){1, tape, .next = tape->variables, .link = &tape->variables};
    if (tape->variables)
        tape->variables->link = &variable->next;
    *out = tape->variables = variable;
    return NULL;
}

/* Takes it off its tape. What that frees may include the variable. */
static void retire(tsvm_tape_variable *variable) {
    tsvm_tape *tape = variable->tape;
    tsvm_tape_node *node = variable->node, *view = variable->view;
    tsvm_tape_variable *base = variable->base;
    *variable->link = variable->next;
    if (variable->next)
        variable->next->link = variable->link;
    variable->tape = NULL;
    variable->node = variable->view = NULL;
    variable->base = NULL;
    if (variable->storage)
        tsvm_storage_drop_variable(variable->storage);
    tsvm_tape_release(tape, node);
    tsvm_tape_release(tape, view);
    tsvm_variable_release(base);
}

tsvm_tape_variable *tsvm_variable_share(tsvm_tape_variable *variable) {
    if (!variable || !variable->tape)
        return NULL;
    atomic_fetch_add_explicit(&variable->count, 1, memory_order_relaxed);
    return variable;
}

void tsvm_variable_release(tsvm_tape_variable *variable) {
    if (!variable || atomic_fetch_sub_explicit(&variable->count, 1, memory_order_acq_rel) > 1)
        return;
    if (variable->tape)
        retire(variable);
    tsvm_free(variable);
}

void tsvm_storage_drop_variable(tsvm_storage *storage) {
    tsvm_tape_variable *variable = storage->variable;
    storage->variable = NULL;
    if (variable)
        variable->storage = NULL;
    tsvm_variable_release(variable);
}

tsvm_status *tsvm_give_variable(tsvm_tape *tape, tsvm_tensor *tensor, tsvm_tape_node *node,
                                tsvm_tape_node *view) {
    tsvm_tape_variable *replaced = tensor->variable;
    TSVM_TRY(new_variable(tape, &tensor->variable));
    tensor->variable->node = tsvm_tape_retain(node);
    tensor->variable->view = tsvm_tape_retain(view);
    tsvm_variable_release(replaced);
    return NULL;
}

tsvm_status *tsvm_give_storage_variable(tsvm_tape *tape, tsvm_storage *storage) {
    tsvm_storage_drop_variable(storage);
    TSVM_TRY(new_variable(tape, &storage->variable));
    storage->variable->storage = storage;
    return NULL;
}

void tsvm_note_exposure(const tsvm_tensor *tensor) {
    const tsvm_tape_variable *own = tensor->variable, *shared = tensor->storage->variable;
    tsvm_tape *tape = own && own->tape ? own->tape : shared ? shared->tape : NULL;
    if (!tape || !*tape->recording || !tsvm_history_of(tape, tensor))
        return;
    tsvm_tape_variable *base = tsvm_base_of(tape, tensor);
    tape->exposures += base->exposed_at != tape->operator_start;
    base->exposed_at = tape->operator_start;
}

/* Every cycle among nodes passes through a variable, so this frees those too. */
void tsvm_tape_free(tsvm_tape *tape) {
    if (!tape)
        return;
    tsvm_tape_release_fresh(tape, 0);
    while (tape->variables)
        retire(tape->variables);
    tsvm_free(tape->fresh.items);
    tsvm_map_free(&tape->last_writes);
    tsvm_free(tape);
}
