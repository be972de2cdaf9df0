/* Tuples and lists whose items are known, and casts and tests whose outcome is. */
#include "loader/passes/simplify/simplify.h"

/* Each append that is removed copies the items, so this bounds the work. */
enum { LONGEST_LIST_REBUILT = 256 };

static bool is_private(const tsvm_simplifier *s, const tsvm_ssa *list) {
    const tsvm_facts *facts = tsvm_facts_of(s, list);
    /* In a deeper loop, an edit further on could come before this node's next round. */
    return facts->is_private && facts->loop_depth == s->loop_depth;
}

static bool is_unedited(const tsvm_simplifier *s, const tsvm_ssa *list) {
    return is_private(s, list) || !(tsvm_effects_on(s->opt, list) & TSVM_EDITED);
}

const tsvm_node *tsvm_unedited_list(const tsvm_simplifier *s, const tsvm_ssa *list) {
    bool is_built = list->node && list->node->kind == TSVM_NODE_LIST;
    return is_built && is_unedited(s, list) ? list->node : NULL;
}

/* The tensor whose present sizes a list holds, or NULL. */
static tsvm_ssa *measured_tensor(const tsvm_simplifier *s, const tsvm_ssa *list) {
    if (tsvm_role_of(list->node) != TSVM_IS_SIZES || !is_unedited(s, list))
        return NULL;
    tsvm_ssa *tensor = tsvm_input(list->node, 0);
    return tsvm_effects_on(s->opt, tensor) & TSVM_RESHAPED ? NULL : tensor;
}

static bool keeps_argument(const tsvm_node *node, uint32_t at) {
    if (node->kind != TSVM_NODE_OPERATOR)
        return node->kind != TSVM_NODE_UNPACK;
    if (tsvm_role_of(node) == TSVM_IS_GET_ITEM || tsvm_gives_fresh_results(node))
        return false;
    const tsvm_schema *schema = &node->op->schema;
    if (at >= schema->argument_count || (tsvm_active_flags(node) & TSVM_OP_MAY_ALIAS_ANY))
        return true;
    const tsvm_argument *formal = &schema->arguments[at];
    return at == 0 || formal->alias || formal->type->has_variables ||
           formal->type->kind == TSVM_TYPE_ANY;
}

static bool returns_written_tensor(const tsvm_node *node) {
    return node->kind == TSVM_NODE_OPERATOR && node->op->written == 1 && !node->op->custom &&
           node->output_count == 1 && node->op->schema.results[0].written &&
           tsvm_is_tensor(node->outputs) && tsvm_is_tensor(tsvm_input(node, 0));
}

void tsvm_note_uses(tsvm_simplifier *s, tsvm_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        tsvm_facts *facts = tsvm_facts_of(s, tsvm_input(node, i));
        if (facts->is_private && keeps_argument(node, i))
            facts->is_private = false;
    }
    if (node->kind == TSVM_NODE_LIST || tsvm_role_of(node) == TSVM_IS_SIZES) {
        tsvm_facts_of(s, node->outputs)->is_private = true;
        tsvm_facts_of(s, node->outputs)->loop_depth = s->loop_depth;
    }
    /* Then a chain of in-place operators is a chain of values with one use each. */
    if (returns_written_tensor(node) && tsvm_block_of(tsvm_input(node, 0)) == node->block &&
        !tsvm_known_value(s, tsvm_input(node, 0)))
        tsvm_facts_of(s, tsvm_input(node, 0))->successor = node->outputs;
}

/* How many items a tuple or a list has where they are known, else -1. */
static int64_t known_length(const tsvm_simplifier *s, const tsvm_ssa *sequence) {
    const tsvm_value *constant = tsvm_constant_of(sequence);
    if (constant)
        return constant->kind == TSVM_LIST || constant->kind == TSVM_TUPLE
                   ? (int64_t)constant->list->count
                   : -1;
    if (sequence->node &&
        (sequence->node->kind == TSVM_NODE_TUPLE || tsvm_unedited_list(s, sequence)))
        return sequence->node->input_count;
    const tsvm_ssa *tensor = measured_tensor(s, sequence);
    return tensor ? tsvm_rank_of(s, tensor) : -1;
}

/* Makes the users of `output` read an item of the node's first input, whose length is known. */
static tsvm_status *forward_item(tsvm_simplifier *s, tsvm_node *node, tsvm_ssa *output, size_t at) {
    const tsvm_ssa *sequence = tsvm_input(node, 0);
    const tsvm_value *constant = tsvm_constant_of(sequence);
    tsvm_cursor cursor = tsvm_before(s->opt, node);
    tsvm_ssa *item;
    if (constant) {
        TSVM_TRY(tsvm_add_constant(&cursor, tsvm_retain(constant->list->items[at]), output->type,
                                   &item));
    } else if (sequence->node->kind == TSVM_NODE_OPERATOR) {
        tsvm_ssa *inputs[2] = {tsvm_input(sequence->node, 0)};
        TSVM_TRY(tsvm_emit_constant(s->opt, node, tsvm_of_int((int64_t)at), &inputs[1]));
        TSVM_TRY(tsvm_emit(s->opt, node, "aten::size.int", inputs, 2, &item));
    } else {
        item = tsvm_input(sequence->node, at);
    }
    return tsvm_substitute(s->opt, node, output, item);
}

/* The outputs are the items from `first` on. */
static tsvm_status *forward_items(tsvm_simplifier *s, tsvm_node *node, size_t first) {
    for (uint32_t i = 0; i < node->output_count; i++)
        TSVM_TRY(forward_item(s, node, &node->outputs[i], first + i));
    tsvm_remove(s->opt, node);
    return NULL;
}

static tsvm_status *simplify_get_item(tsvm_simplifier *s, tsvm_node *node) {
    tsvm_ssa *tensor = measured_tensor(s, tsvm_input(node, 0)), *size;
    if (tensor) {
        tsvm_ssa *inputs[] = {tensor, tsvm_input(node, 1)};
        TSVM_TRY(tsvm_emit(s->opt, node, "aten::size.int", inputs, 2, &size));
        return tsvm_replace_node(s->opt, node, size);
    }
    const tsvm_value *index = tsvm_constant_of(tsvm_input(node, 1));
    int64_t length = known_length(s, tsvm_input(node, 0));
    if (!index || length < 0 || index->i >= length || index->i < -length)
        return NULL;
    return forward_items(s, node, index->i < 0 ? index->i + length : index->i);
}

static tsvm_status *simplify_length(tsvm_simplifier *s, tsvm_node *node) {
    int64_t length = known_length(s, tsvm_input(node, 0));
    if (length >= 0)
        return tsvm_replace_with_constant(s->opt, node, tsvm_of_int(length));
    tsvm_ssa *tensor = measured_tensor(s, tsvm_input(node, 0)), *rank;
    if (!tensor)
        return NULL;
    TSVM_TRY(tsvm_emit(s->opt, node, "aten::dim", &tensor, 1, &rank));
    return tsvm_replace_node(s->opt, node, rank);
}

/* Where nothing else holds the list, not even the list itself, later nodes can read a new and
 * longer one. */
static tsvm_status *simplify_append(tsvm_simplifier *s, tsvm_node *node) {
    tsvm_ssa *list = tsvm_input(node, 0), **items;
    if (!is_private(s, list) || tsvm_input(node, 1) == list || list->node->kind != TSVM_NODE_LIST ||
        list->node->block != node->block || list->node->input_count >= LONGEST_LIST_REBUILT)
        return NULL;
    tsvm_node *longer;
    tsvm_cursor at = tsvm_before(s->opt, node);
    size_t count = list->node->input_count;
    TSVM_TRY(tsvm_copy_inputs(s->opt, list->node, 1, &items));
    items[count] = tsvm_input(node, 1);
    TSVM_TRY(tsvm_node_add(&at, TSVM_NODE_LIST, items, count + 1, 1, &longer));
    longer->outputs->type = list->type;
    tsvm_facts_of(s, list)->successor = longer->outputs;
    return tsvm_replace_node(s->opt, node, longer->outputs);
}

/* 1 or 0 where it is known, else -1. */
static int is_none(const tsvm_simplifier *s, const tsvm_ssa *value) {
    const tsvm_value *known = tsvm_known_value(s, value);
    tsvm_type_kind kind = value->type->kind;
    if (known || kind == TSVM_TYPE_NONE)
        return !known || known->kind == TSVM_NONE;
    return kind == TSVM_TYPE_OPTIONAL || kind == TSVM_TYPE_ANY || kind == TSVM_TYPE_NEVER ? -1 : 0;
}

static tsvm_status *simplify_identity(tsvm_simplifier *s, tsvm_node *node, bool wants_same) {
    const tsvm_ssa *a = tsvm_input(node, 0), *b = tsvm_input(node, 1);
    int a_none = is_none(s, a), b_none = is_none(s, b);
    /* An undefined tensor is None to this test, and only operators make those. */
    for (int i = 0; i < 2; i++) {
        const tsvm_ssa *value = tsvm_input(node, i);
        const tsvm_value *known = tsvm_known_value(s, value);
        bool may_be_undefined = known ? known->kind == TSVM_TENSOR && known->tensor->undefined
                                      : value->node && value->node->kind == TSVM_NODE_OPERATOR &&
                                            value != value->node->outputs && tsvm_is_tensor(value);
        if (may_be_undefined)
            return NULL;
    }
    if (a == b && tsvm_is_tensor(a))
        return tsvm_replace_with_constant(s->opt, node, tsvm_of_bool(wants_same));
    if (a_none < 0 || b_none < 0 || a_none + b_none == 0)
        return NULL;
    return tsvm_replace_with_constant(s->opt, node, tsvm_of_bool((a_none == b_none) == wants_same));
}

static tsvm_status *simplify_cast(tsvm_simplifier *s, tsvm_node *node) {
    tsvm_ssa *input = tsvm_input(node, 0);
    const tsvm_type *type = node->outputs->type;
    const tsvm_value *known = tsvm_known_value(s, input);
    if (input->type->kind != TSVM_TYPE_NEVER && tsvm_is_subtype(input->type, type))
        return tsvm_replace_node(s->opt, node, input);
    if (!known || !tsvm_value_has_type(*known, type))
        return NULL;
    if (tsvm_constant_of(input))
        return tsvm_replace_with_constant(s->opt, node, *known);
    tsvm_facts_of(s, node->outputs)->state = known;
    return NULL;
}

static tsvm_status *simplify_is_instance(tsvm_simplifier *s, tsvm_node *node) {
    const tsvm_type *type = tsvm_input(node, 0)->type;
    bool is_simple = type->kind >= TSVM_TYPE_NONE && type->kind <= TSVM_TYPE_TENSOR &&
                     type->kind != TSVM_TYPE_NUMBER;
    if (!is_simple)
        return NULL;
    return tsvm_replace_with_constant(s->opt, node,
                                      tsvm_of_bool(tsvm_is_subtype(type, node->tested)));
}

tsvm_status *tsvm_simplify_container(tsvm_simplifier *s, tsvm_node *node) {
    switch (node->kind) {
    case TSVM_NODE_UNPACK:
        return known_length(s, tsvm_input(node, 0)) == node->output_count
                   ? forward_items(s, node, 0)
                   : NULL;
    case TSVM_NODE_TUPLE_ITEM:
        return known_length(s, tsvm_input(node, 0)) > node->index
                   ? forward_items(s, node, node->index)
                   : NULL;
    case TSVM_NODE_CAST:
        return simplify_cast(s, node);
    case TSVM_NODE_IS_INSTANCE:
        return simplify_is_instance(s, node);
    default:
        break;
    }
    tsvm_op_role role = tsvm_role_of(node);
    switch (role) {
    case TSVM_IS_GET_ITEM:
        return simplify_get_item(s, node);
    case TSVM_IS_LENGTH:
        return simplify_length(s, node);
    case TSVM_IS_APPEND:
        return simplify_append(s, node);
    case TSVM_IS_SAME:
    case TSVM_IS_NOT_SAME:
        return simplify_identity(s, node, role == TSVM_IS_SAME);
    default:
        return NULL;
    }
}
