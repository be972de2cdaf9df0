/* Answers questions about tensors from what is known, and removes operators that do nothing. */
#include "loader/passes/simplify/simplify.h"

static tsvm_status *answer_rank(tsvm_simplifier *s, tsvm_node *node) {
    int rank = tsvm_rank_of(s, tsvm_input(node, 0));
    if (rank >= 0)
        return tsvm_replace_with_constant(s->opt, node, tsvm_of_int(rank));
    /* Asking the earliest tensor leaves the later ones free to be fused away. */
    tsvm_ssa *source = tsvm_facts_of(s, tsvm_input(node, 0))->rank_source;
    if (source)
        tsvm_use_set(&node->inputs[0], source);
    return NULL;
}

static tsvm_status *answer_for_any_tensor(tsvm_optimiser *opt, tsvm_node *node) {
    tsvm_tensor *sample;
    TSVM_TRY(tsvm_tensor_new(TSVM_FLOAT32, 1, (int64_t[]){0}, NULL, &sample));
    tsvm_value argument = tsvm_of_tensor(sample);
    tsvm_status *status = tsvm_evaluate(opt, node, &argument);
    tsvm_release(argument);
    return status;
}

/* State that is written keeps its sizes all the same. */
static tsvm_status *answer_from_state(tsvm_simplifier *s, tsvm_node *node) {
    const tsvm_value *state = tsvm_facts_of(s, tsvm_input(node, 0))->state;
    const tsvm_value *dim = node->input_count > 1 ? tsvm_constant_of(tsvm_input(node, 1)) : state;
    if (!state || !dim || (tsvm_effects_on(s->opt, tsvm_input(node, 0)) & TSVM_RESHAPED))
        return NULL;
    return tsvm_evaluate(s->opt, node, (tsvm_value[]){*state, *dim});
}

static const char *integer_form(tsvm_op_role role) {
    switch (role) {
    case TSVM_IS_ADD:
        return "aten::add.int";
    case TSVM_IS_SUB:
        return "aten::sub.int";
    case TSVM_IS_MUL:
        return "aten::mul.int";
    case TSVM_IS_FLOOR_DIV:
        return "aten::floordiv.int";
    default:
        return NULL;
    }
}

static bool is_int64_scalar(const tsvm_value *value) {
    return value && value->kind == TSVM_TENSOR && value->tensor->rank == 0 &&
           value->tensor->dtype == TSVM_INT64;
}

/* Whether a value is an int, or a tensor that tracing made to do sums with sizes. */
static bool is_integer_formula(tsvm_optimiser *opt, const tsvm_ssa *value, int depth) {
    if (value->type->kind == TSVM_TYPE_INT || is_int64_scalar(tsvm_constant_of(value)))
        return true;
    const tsvm_node *node = value->node;
    tsvm_op_role role = tsvm_role_of(node);
    if (depth == 0 || !tsvm_is_tensor(value) || (tsvm_effects_on(opt, value) & TSVM_CHANGED))
        return false;
    if (role == TSVM_IS_NUMBER_TO_TENSOR)
        return tsvm_input(node, 0)->type->kind == TSVM_TYPE_INT;
    return integer_form(role) &&
           (node->input_count == 2 || tsvm_is_constant_int(tsvm_input(node, 2), 1)) &&
           is_integer_formula(opt, tsvm_input(node, 0), depth - 1) &&
           is_integer_formula(opt, tsvm_input(node, 1), depth - 1);
}

static tsvm_status *emit_integer_formula(tsvm_optimiser *opt, tsvm_node *before, tsvm_ssa *value,
                                         tsvm_ssa **out) {
    const tsvm_value *constant = tsvm_constant_of(value);
    *out = value;
    if (value->type->kind == TSVM_TYPE_INT)
        return NULL;
    if (constant) {
        int64_t number = *(const int64_t *)tsvm_data(constant->tensor);
        return tsvm_emit_constant(opt, before, tsvm_of_int(number), out);
    }
    tsvm_ssa *operands[2];
    tsvm_op_role role = tsvm_role_of(value->node);
    if (role == TSVM_IS_NUMBER_TO_TENSOR)
        return emit_integer_formula(opt, before, tsvm_input(value->node, 0), out);
    for (int i = 0; i < 2; i++)
        TSVM_TRY(emit_integer_formula(opt, before, tsvm_input(value->node, i), &operands[i]));
    return tsvm_emit(opt, before, integer_form(role), operands, 2, out);
}

static tsvm_status *skip_tensors_of_sizes(tsvm_optimiser *opt, tsvm_node *node) {
    enum { DEEPEST_FORMULA = 5 };
    tsvm_ssa *number;
    if (!is_integer_formula(opt, tsvm_input(node, 0), DEEPEST_FORMULA))
        return NULL;
    TSVM_TRY(emit_integer_formula(opt, node, tsvm_input(node, 0), &number));
    return tsvm_replace_node(opt, node, number);
}

static bool dropout_is_off(const tsvm_node *node) {
    const tsvm_value *p = tsvm_constant_of(tsvm_input(node, 1));
    return p && p->kind == TSVM_FLOAT && p->f >= 0 && p->f <= 1 &&
           tsvm_is_constant_int(tsvm_input(node, 2), false);
}

static bool cast_keeps_tensor(const tsvm_simplifier *s, const tsvm_node *node) {
    tsvm_dtype dtype = tsvm_dtype_of(s, tsvm_input(node, 0));
    return dtype >= 0 && tsvm_is_constant_int(tsvm_input(node, 1), dtype) &&
           tsvm_is_constant_int(tsvm_input(node, 3), false) && tsvm_lacks_input(node, 4);
}

static bool autocast_is_off(const tsvm_optimiser *opt, const tsvm_node *node) {
    return tsvm_is_constant_int(tsvm_input(node, 2), false) &&
           (!opt->exec->settings->backend || tsvm_is_constant_int(tsvm_input(node, 1), false));
}

/* As x[:] does. The view is a second tensor, which only `is` or a reshape in place could tell. */
static bool slices_all(const tsvm_simplifier *s, const tsvm_node *node) {
    const tsvm_value *dim = tsvm_constant_of(tsvm_input(node, 1));
    int rank = tsvm_rank_of(s, tsvm_input(node, 0));
    return dim && rank > 0 && dim->i >= -rank && dim->i < rank &&
           (tsvm_lacks_input(node, 2) || tsvm_is_constant_int(tsvm_input(node, 2), 0)) &&
           (tsvm_lacks_input(node, 3) || tsvm_is_constant_int(tsvm_input(node, 3), INT64_MAX)) &&
           tsvm_is_constant_int(tsvm_input(node, 4), 1) &&
           !(tsvm_effects_on(s->opt, node->outputs) & (TSVM_RESHAPED | TSVM_OBSERVED));
}

tsvm_status *tsvm_simplify_tensor(tsvm_simplifier *s, tsvm_node *node) {
    tsvm_optimiser *opt = s->opt;
    tsvm_dtype dtype;
    if (node->op->flags & TSVM_OP_SEES_HISTORY && opt->unit->function->records)
        return NULL;
    switch (tsvm_role_of(node)) {
    case TSVM_IS_DIM:
        return answer_rank(s, node);
    case TSVM_IS_DTYPE:
        dtype = tsvm_dtype_of(s, tsvm_input(node, 0));
        return dtype < 0 ? NULL : tsvm_replace_with_constant(opt, node, tsvm_of_int(dtype));
    case TSVM_IS_QUANTISED:
        dtype = tsvm_dtype_of(s, tsvm_input(node, 0));
        return dtype < 0 ? NULL
                         : tsvm_replace_with_constant(opt, node,
                                                      tsvm_of_bool(tsvm_dtype_is_quantised(dtype)));
    case TSVM_IS_DEVICE:
        return opt->exec->settings->backend ? NULL : answer_for_any_tensor(opt, node);
    case TSVM_IS_SAME_FOR_ALL:
        return answer_for_any_tensor(opt, node);
    case TSVM_IS_SIZES:
    case TSVM_IS_SIZE:
    case TSVM_IS_QUESTION:
        return answer_from_state(s, node);
    case TSVM_IS_TENSOR_TO_NUMBER:
        return skip_tensors_of_sizes(opt, node);
    case TSVM_IS_DROPOUT:
        return dropout_is_off(node) ? tsvm_replace_node(opt, node, tsvm_input(node, 0)) : NULL;
    case TSVM_IS_AUTOCAST:
        return autocast_is_off(opt, node) ? tsvm_replace_node(opt, node, tsvm_input(node, 0))
                                          : NULL;
    case TSVM_IS_SLICE:
        return slices_all(s, node) ? tsvm_replace_node(opt, node, tsvm_input(node, 0)) : NULL;
    case TSVM_IS_INT8_PRODUCT:
    case TSVM_IS_INT4_PRODUCT:
        return tsvm_unwrap_narrow_product(opt, node);
    case TSVM_IS_SELECT:
        return tsvm_select_first(s, node);
    case TSVM_IS_TO_DTYPE:
        return cast_keeps_tensor(s, node) ? tsvm_replace_node(opt, node, tsvm_input(node, 0))
                                          : NULL;
    default:
        return NULL;
    }
}
