/* Propagates ranks and dtypes. Where a rank is unknown, tensors that must share it are linked, so
 * that one check of rank serves for all of them. */
#include "loader/passes/simplify/simplify.h"
#include "ops/compute/primitives/formulas.h"

static bool keeps_its_shape(const tsvm_simplifier *s, const tsvm_ssa *value) {
    return !s->opt->reshapes || !(tsvm_effects_on(s->opt, value) & TSVM_RESHAPED);
}

static const tsvm_tensor *known_tensor(const tsvm_simplifier *s, const tsvm_ssa *value) {
    const tsvm_value *known = tsvm_known_value(s, value);
    return known && known->kind == TSVM_TENSOR && keeps_its_shape(s, value) ? known->tensor : NULL;
}

static tsvm_ssa *rank_source(const tsvm_simplifier *s, tsvm_ssa *value) {
    tsvm_ssa *source = tsvm_facts_of(s, value)->rank_source;
    return source ? source : value;
}

int tsvm_rank_of(const tsvm_simplifier *s, const tsvm_ssa *value) {
    const tsvm_tensor *known = known_tensor(s, value);
    if (known)
        return known->rank;
    if (value->rank_plus_one && keeps_its_shape(s, value))
        return value->rank_plus_one - 1;
    return tsvm_facts_of(s, rank_source(s, (tsvm_ssa *)value))->rank_plus_one - 1;
}

tsvm_dtype tsvm_dtype_of(const tsvm_simplifier *s, const tsvm_ssa *value) {
    const tsvm_tensor *known = known_tensor(s, value);
    if (known)
        return known->dtype;
    if (value->dtype_plus_one && keeps_its_shape(s, value))
        return value->dtype_plus_one - 1;
    return tsvm_facts_of(s, value)->dtype_plus_one - 1;
}

bool tsvm_is_known_complex(const tsvm_simplifier *s, const tsvm_ssa *value) {
    tsvm_dtype dtype = tsvm_dtype_of(s, value);
    return dtype >= 0 ? tsvm_dtype_is_complex(dtype) : tsvm_facts_of(s, value)->is_complex;
}

static void set_rank(tsvm_facts *facts, int64_t rank) {
    facts->rank_plus_one = (int8_t)(rank >= 0 && rank <= TSVM_MAX_RANK ? rank + 1 : 0);
}

static void set_dtype(tsvm_facts *facts, int64_t dtype) {
    facts->dtype_plus_one = (int8_t)(dtype >= 0 && dtype < TSVM_DTYPE_LIMIT ? dtype + 1 : 0);
}

static void share_rank(const tsvm_simplifier *s, tsvm_facts *facts, tsvm_ssa *source) {
    int rank = tsvm_rank_of(s, source);
    set_rank(facts, rank);
    if (rank < 0 && keeps_its_shape(s, source))
        facts->rank_source = rank_source(s, source);
}

/* The dtype that all the tensors among a node's inputs have, or -1. */
static tsvm_dtype common_dtype(const tsvm_simplifier *s, const tsvm_node *node) {
    tsvm_dtype common = TSVM_NO_DTYPE;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tsvm_ssa *input = tsvm_input(node, i);
        tsvm_type_kind kind = input->type->kind;
        if (kind >= TSVM_TYPE_NONE && kind <= TSVM_TYPE_STRING && kind != TSVM_TYPE_COMPLEX &&
            (kind != TSVM_TYPE_NUMBER || tsvm_constant_of(input)) &&
            !(tsvm_constant_of(input) && tsvm_constant_of(input)->kind == TSVM_COMPLEX))
            continue;
        tsvm_dtype dtype = tsvm_dtype_of(s, input);
        if (dtype < 0 || (common >= 0 && dtype != common))
            return TSVM_NO_DTYPE;
        common = dtype;
    }
    return common;
}

static void infer_broadcast(const tsvm_simplifier *s, const tsvm_node *node, tsvm_facts *facts) {
    tsvm_dtype dtype = common_dtype(s, node);
    set_dtype(facts, dtype >= 0 && tsvm_dtype_is_floating(dtype) ? dtype : TSVM_NO_DTYPE);
    tsvm_ssa *unknown = NULL;
    int greatest = 0;
    for (uint32_t i = 0; i < node->input_count; i++) {
        tsvm_ssa *input = tsvm_input(node, i);
        if (!tsvm_type_is_mutable(input->type))
            continue;
        int rank = tsvm_rank_of(s, input);
        if (rank >= 0)
            greatest = rank > greatest ? rank : greatest;
        else if (!tsvm_is_tensor(input) || (unknown && unknown != rank_source(s, input)))
            return;
        else
            unknown = rank_source(s, input);
    }
    if (!unknown)
        set_rank(facts, greatest);
    else if (greatest == 0)
        share_rank(s, facts, unknown);
}

static void infer_joined(const tsvm_simplifier *s, const tsvm_node *list, tsvm_facts *facts) {
    set_dtype(facts, common_dtype(s, list));
    bool shares_rank = list->input_count > 0;
    for (uint32_t i = 0; i < list->input_count; i++) {
        /* An item of rank 1 may be empty, and is then skipped whatever the others' rank. */
        int rank = tsvm_rank_of(s, tsvm_input(list, i));
        if (rank > 1) {
            set_rank(facts, rank);
            return;
        }
        shares_rank &= rank_source(s, tsvm_input(list, i)) == rank_source(s, tsvm_input(list, 0));
    }
    if (shares_rank)
        share_rank(s, facts, tsvm_input(list, 0));
}

static int64_t listed_count(const tsvm_simplifier *s, const tsvm_ssa *list) {
    const tsvm_value *constant = tsvm_constant_of(list);
    if (constant)
        return constant->kind == TSVM_LIST ? (int64_t)constant->list->count : -1;
    return tsvm_unedited_list(s, list) ? (int64_t)list->node->input_count : -1;
}

static void infer_weighted(const tsvm_simplifier *s, const tsvm_node *node, tsvm_facts *facts) {
    /* A linear layer's weight may be a vector, which takes a dimension away. */
    if (tsvm_role_of(node) != TSVM_IS_LINEAR || tsvm_rank_of(s, tsvm_input(node, 1)) == 2)
        share_rank(s, facts, tsvm_input(node, 0));
    set_dtype(facts, tsvm_dtype_of(s, tsvm_input(node, 1)));
}

static void apply_rule(const tsvm_simplifier *s, const tsvm_node *node, tsvm_result_rule rule,
                       tsvm_facts *facts) {
    tsvm_ssa *first = tsvm_input(node, 0);
    int rank = tsvm_rank_of(s, first);
    set_dtype(facts, rule == TSVM_GIVES_SAME_RANK ? TSVM_NO_DTYPE : tsvm_dtype_of(s, first));
    if (rule == TSVM_GIVES_SAME || rule == TSVM_GIVES_SAME_RANK)
        share_rank(s, facts, first);
    else if ((rule == TSVM_GIVES_ONE_MORE || rule == TSVM_GIVES_ONE_FEWER) && rank >= 0)
        set_rank(facts, rule == TSVM_GIVES_ONE_MORE ? rank + 1 : rank - 1);
    else if (rule == TSVM_GIVES_LISTED_SIZES)
        set_rank(facts, listed_count(s, tsvm_input(node, 1)));
    else if (rule == TSVM_GIVES_BROADCAST || rule == TSVM_GIVES_PREDICATE)
        infer_broadcast(s, node, facts);
    else if (rule == TSVM_GIVES_WEIGHTED)
        infer_weighted(s, node, facts);
    else if (rule == TSVM_GIVES_JOINED && tsvm_unedited_list(s, first))
        infer_joined(s, first->node, facts);
    if (rule == TSVM_GIVES_PREDICATE)
        set_dtype(facts, TSVM_BOOL8);
}

static bool any_is_complex(const tsvm_simplifier *s, const tsvm_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tsvm_ssa *input = tsvm_input(node, i);
        const tsvm_value *constant = tsvm_constant_of(input);
        bool is_list = node->kind == TSVM_NODE_OPERATOR && tsvm_unedited_list(s, input);
        if (tsvm_is_known_complex(s, input) || (constant && constant->kind == TSVM_COMPLEX) ||
            (is_list && any_is_complex(s, input->node)))
            return true;
    }
    return false;
}

/* The first input whose argument has the mark, or NULL. */
static const tsvm_ssa *marked_input(const tsvm_node *node, unsigned mark, unsigned *marks) {
    for (uint32_t i = 0; i < node->op->schema.argument_count; i++)
        if ((*marks = node->op->schema.arguments[i].marks) & mark)
            return tsvm_input(node, i);
    return NULL;
}

static bool gives_complex(const tsvm_simplifier *s, const tsvm_node *node, tsvm_result_rule rule) {
    const tsvm_operator *op = node->op;
    unsigned marks;
    const tsvm_ssa *asked;
    switch (rule) {
    case TSVM_GIVES_UNKNOWN:
    case TSVM_GIVES_SAME_RANK:
    case TSVM_GIVES_PREDICATE:
        return false;
    case TSVM_GIVES_COMPLEX:
        asked = marked_input(node, TSVM_ARG_COMPLEX, &marks);
        return !asked || tsvm_is_constant_int(asked, true);
    case TSVM_GIVES_BROADCAST:
        return any_is_complex(s, node) &&
               !(op->flags & TSVM_OP_FORMULA &&
                 tsvm_formulas[op->variant].rules & TSVM_RULE_GIVES_REAL);
    case TSVM_GIVES_JOINED:
    case TSVM_GIVES_PROMOTED:
    case TSVM_GIVES_WEIGHTED:
        return any_is_complex(s, node);
    default:
        return tsvm_is_known_complex(s, tsvm_input(node, 0));
    }
}

static void infer_operator(const tsvm_simplifier *s, const tsvm_node *node, tsvm_facts *facts) {
    bool is_in_place = node->op->written == 1 && node->op->schema.results[0].written;
    tsvm_result_rule rule = is_in_place ? TSVM_GIVES_SAME : node->op->row->gives;
    if (rule != TSVM_GIVES_UNKNOWN && rule != TSVM_GIVES_PROMOTED && rule != TSVM_GIVES_COMPLEX)
        apply_rule(s, node, rule, facts);
    facts->is_complex = gives_complex(s, node, rule);

    unsigned marks;
    const tsvm_ssa *asked = marked_input(node, TSVM_ARG_DTYPE, &marks);
    const tsvm_value *dtype = asked ? tsvm_constant_of(asked) : NULL;
    if (!asked || is_in_place || node->op->custom || (dtype && dtype->kind == TSVM_NONE))
        return;
    set_dtype(facts, dtype && !(marks & TSVM_ARG_OPERAND) ? dtype->i : TSVM_NO_DTYPE);
    facts->is_complex = false;
}

/* From here to the end of the block, `condition` is `truth`. */
static tsvm_status *assume(tsvm_simplifier *s, const tsvm_ssa *condition, bool truth) {
    while (tsvm_role_of(condition->node) == TSVM_IS_NOT) {
        condition = tsvm_input(condition->node, 0);
        truth = !truth;
    }
    if (tsvm_role_of(condition->node) != (truth ? TSVM_IS_EQUAL : TSVM_IS_UNEQUAL))
        return NULL;
    const tsvm_node *question = tsvm_input(condition->node, 0)->node;
    const tsvm_value *rank = tsvm_constant_of(tsvm_input(condition->node, 1));
    if (!rank || rank->kind != TSVM_INT || tsvm_role_of(question) != TSVM_IS_DIM)
        return NULL;
    tsvm_ssa *tensor = rank_source(s, tsvm_input(question, 0));
    if (!keeps_its_shape(s, tensor) || tsvm_rank_of(s, tensor) >= 0)
        return NULL;
    set_rank(tsvm_facts_of(s, tensor), rank->i);
    return TSVM_PUSH(&s->checked, tensor);
}

static tsvm_status *infer_if(tsvm_simplifier *s, const tsvm_node *node) {
    for (uint32_t i = 0; i < node->output_count; i++) {
        const tsvm_ssa *output = &node->outputs[i];
        const tsvm_ssa *a = tsvm_input(node->blocks[0]->yield, i);
        const tsvm_ssa *b = tsvm_input(node->blocks[1]->yield, i);
        if (!tsvm_is_tensor(output) || !keeps_its_shape(s, output))
            continue;
        if (tsvm_rank_of(s, a) == tsvm_rank_of(s, b))
            set_rank(tsvm_facts_of(s, output), tsvm_rank_of(s, a));
        tsvm_facts_of(s, output)->is_complex =
            tsvm_is_known_complex(s, a) && tsvm_is_known_complex(s, b);
        if (tsvm_dtype_of(s, a) == tsvm_dtype_of(s, b))
            set_dtype(tsvm_facts_of(s, output), tsvm_dtype_of(s, a));
    }
    for (int b = 0; b < 2; b++)
        if (tsvm_always_raises(node->blocks[b]))
            return assume(s, tsvm_input(node, 0), b == 1);
    return NULL;
}

tsvm_status *tsvm_infer(tsvm_simplifier *s, tsvm_node *node) {
    if (node->kind == TSVM_NODE_IF)
        return infer_if(s, node);
    if (node->kind != TSVM_NODE_OPERATOR || node->input_count == 0 || node->output_count == 0 ||
        !tsvm_is_tensor(node->outputs) || !keeps_its_shape(s, node->outputs))
        return NULL;
    infer_operator(s, node, tsvm_facts_of(s, node->outputs));
    tsvm_dtype quantised = tsvm_infer_quantised(s, node);
    if (quantised >= 0)
        set_dtype(tsvm_facts_of(s, node->outputs), quantised);
    /* No dtype rests on a check, as a rank may, so it holds for later passes too. */
    node->outputs->dtype_plus_one = (int8_t)(tsvm_dtype_of(s, node->outputs) + 1);
    return NULL;
}
