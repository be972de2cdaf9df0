/* A transformer that classifies keeps one token, x[:, 0]. Selecting it before the operators that
 * treat each token alone spares most of the last layer. */
#include "loader/passes/simplify/simplify.h"

enum { MOST_OPERATORS_PASSED = 12 };

static bool is_elementwise(const tsvm_node *node) {
    return tsvm_row_of(node)->gives == TSVM_GIVES_BROADCAST && !node->op->written &&
           tsvm_is_tensor(node->outputs);
}

/* Whether it maps the last dimension of its first argument, and gives a contiguous result. */
static bool maps_rows(const tsvm_node *node) {
    tsvm_op_role role = tsvm_role_of(node);
    if ((role != TSVM_IS_LINEAR && role != TSVM_IS_LAYER_NORM) || !tsvm_has_constants_from(node, 1))
        return false;
    const tsvm_value *second = tsvm_constant_of(tsvm_input(node, 1));
    const tsvm_value *bias = tsvm_constant_of(tsvm_input(node, 2));
    if (role == TSVM_IS_LAYER_NORM)
        return second->list->count == 1;
    return second->tensor->rank == 2 && (bias->kind == TSVM_NONE || bias->tensor->rank <= 1);
}

/* Whether the node that gives `value` could work on one slice of each tensor that it reads. */
static bool commutes(const tsvm_simplifier *s, const tsvm_ssa *value, int64_t dim) {
    const tsvm_node *node = value->node, *user = tsvm_only_user(value);
    int rank = tsvm_rank_of(s, value);
    if (!node || !user || node->block != user->block || dim < 0 || dim >= rank - 1)
        return false;
    if (!is_elementwise(node))
        return maps_rows(node);
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tsvm_ssa *input = tsvm_input(node, i);
        if (tsvm_type_is_mutable(input->type) &&
            (!tsvm_is_tensor(input) || tsvm_rank_of(s, input) != rank))
            return false;
    }
    return true;
}

/* Makes the only user of `value` read value.select(dim, 0). Index 0 suits a dimension that is
 * broadcast, too. */
static tsvm_status *select_within(tsvm_simplifier *s, tsvm_ssa *value, tsvm_node *user, int64_t dim,
                                  int *budget, tsvm_ssa **out) {
    tsvm_optimiser *opt = s->opt;
    tsvm_node *node = value->node;
    if (--*budget < 0 || !commutes(s, value, dim)) {
        tsvm_ssa *inputs[3] = {value};
        TSVM_TRY(tsvm_emit_constant(opt, user, tsvm_of_int(dim), &inputs[1]));
        TSVM_TRY(tsvm_emit_constant(opt, user, tsvm_of_int(0), &inputs[2]));
        return tsvm_emit(opt, user, "aten::select.int", inputs, 3, out);
    }
    for (uint32_t i = 0; i < (is_elementwise(node) ? node->input_count : 1); i++) {
        tsvm_ssa *selected;
        if (!tsvm_is_tensor(tsvm_input(node, i)))
            continue;
        TSVM_TRY(select_within(s, tsvm_input(node, i), node, dim, budget, &selected));
        tsvm_use_set(&node->inputs[i], selected);
    }
    tsvm_facts_of(s, value)->rank_plus_one = (int8_t)tsvm_rank_of(s, value);
    tsvm_facts_of(s, value)->rank_source = NULL;
    value->rank_plus_one -= value->rank_plus_one > 0;
    *out = value;
    return NULL;
}

tsvm_status *tsvm_select_first(tsvm_simplifier *s, tsvm_node *select) {
    tsvm_ssa *whole = tsvm_input(select, 0), *selected;
    const tsvm_value *dim = tsvm_constant_of(tsvm_input(select, 1));
    const tsvm_node *user = tsvm_only_user(select->outputs);
    int budget = MOST_OPERATORS_PASSED;
    /* The view becomes a tensor with other strides, which such a user can't tell. */
    if (!dim || !tsvm_is_constant_int(tsvm_input(select, 2), 0) || !maps_rows(user) ||
        !commutes(s, whole, dim->i))
        return NULL;
    TSVM_TRY(select_within(s, whole, select, dim->i, &budget, &selected));
    return tsvm_replace_node(s->opt, select, selected);
}
