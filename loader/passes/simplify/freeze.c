/* Freezing: attributes and globals that never change become constants. */
#include "loader/passes/simplify/simplify.h"

const tsvm_value *tsvm_known_value(const tsvm_simplifier *s, const tsvm_ssa *value) {
    const tsvm_value *constant = tsvm_constant_of(value);
    return constant ? constant : tsvm_facts_of(s, value)->state;
}

/* Where the state has one object of a class and the code makes none, a parameter is that object. */
void tsvm_note_parameters(tsvm_simplifier *s) {
    const tsvm_block *body = s->opt->unit->graph->body;
    for (uint32_t i = 0; i < body->parameter_count; i++) {
        const tsvm_ssa *parameter = &body->parameters[i];
        const tsvm_class *class_of = parameter->type->class_of;
        const tsvm_class_facts *facts = tsvm_facts_of_class(s->opt, class_of);
        if (facts && class_of->kind == TSVM_CLASS_MODULE && facts->object_count == 1 &&
            !facts->is_constructed)
            tsvm_facts_of(s, parameter)->state = &facts->object;
    }
}

/* The slot that a node always reads the same value from, or NULL. */
static const tsvm_value *fixed_slot(const tsvm_simplifier *s, const tsvm_node *node,
                                    uint32_t *cell) {
    if (node->kind == TSVM_NODE_GLOBAL) {
        *cell = node->index;
        return &s->opt->program->globals.list->items[node->index];
    }
    const tsvm_ssa *owner = tsvm_input(node, 0);
    const tsvm_value *object = tsvm_known_value(s, owner);
    if (!object || object->kind != TSVM_OBJECT || object->object->class_of != owner->type->class_of)
        return NULL;
    const tsvm_class_facts *facts = tsvm_facts_of_class(s->opt, object->object->class_of);
    *cell = facts->first_cell + node->index;
    return facts->assigned[node->index] ? NULL : &object->object->attributes[node->index];
}

/* The constant that was stored just before a GET_ATTR, as by an inlined __init__; or NULL. */
static const tsvm_value *stored_constant(const tsvm_node *load) {
    enum { FARTHEST = 32 };
    const tsvm_node *node = load->previous;
    for (int distance = 0; node && distance < FARTHEST; distance++, node = node->previous) {
        if (node->kind == TSVM_NODE_SET_ATTR && node->index == load->index) {
            const tsvm_ssa *stored = tsvm_input(node, 1);
            bool known = tsvm_input(node, 0) == tsvm_input(load, 0);
            return known && !tsvm_type_is_mutable(stored->type) ? tsvm_constant_of(stored) : NULL;
        }
        if (node->kind != TSVM_NODE_SET_ATTR && node->kind != TSVM_NODE_GET_ATTR &&
            node->kind != TSVM_NODE_CONSTANT)
            break;
    }
    return NULL;
}

tsvm_status *tsvm_freeze(tsvm_simplifier *s, tsvm_node *node) {
    const tsvm_value *stored = node->kind == TSVM_NODE_GET_ATTR ? stored_constant(node) : NULL;
    if (stored)
        return tsvm_replace_with_constant(s->opt, node, *stored);
    uint32_t cell;
    const tsvm_value *slot = fixed_slot(s, node, &cell);
    if (!slot || slot->kind == TSVM_UNSET)
        return NULL;
    const tsvm_type *type = node->outputs->type;
    bool is_frozen =
        !tsvm_is_counted(*slot) ||
        (tsvm_type_is_data(type) &&
         (!tsvm_type_is_mutable(type) || !(tsvm_effects_on_cell(s->opt, cell) & TSVM_CHANGED)));
    if (is_frozen)
        return tsvm_replace_with_constant(s->opt, node, *slot);
    tsvm_facts_of(s, node->outputs)->state = slot;
    return NULL;
}
