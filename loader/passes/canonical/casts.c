/* A decomposition has a half type's activations and attention work in float32, between casts. The
 * operators do that themselves, and the casts would copy a whole cache:
 *
 *     to(f(to(x, float32)), half)    becomes    f(x) */
#include "loader/passes/canonical/canonical.h"

enum { MOST_VIEWS = 3 };

static bool is_plain_cast(const tsvm_node *node) {
    return node && tsvm_has_constants_from(node, 1) && tsvm_lacks_input(node, 4);
}

/* Where an operand is a private float32 copy of a tensor of `dtype`, perhaps through views, the use
 * of that copy; else NULL. */
static tsvm_use *find_widened(tsvm_node *node, int operand, tsvm_dtype dtype) {
    tsvm_use *use = &node->inputs[operand];
    for (int i = 0; i < MOST_VIEWS && tsvm_only_user(use->value) &&
                    (tsvm_producer(use->value, TSVM_IS_TRANSPOSE) ||
                     tsvm_producer(use->value, TSVM_IS_EXPAND));
         i++)
        use = use->value->node->inputs;
    const tsvm_node *cast = tsvm_producer(use->value, TSVM_IS_TO_DTYPE);
    bool fits = tsvm_only_user(use->value) && is_plain_cast(cast) &&
                tsvm_is_constant_int(tsvm_input(cast, 1), TSVM_FLOAT32) &&
                tsvm_known_dtype(tsvm_input(cast, 0)) == dtype && tsvm_can_delay(cast, node);
    return fits ? use : NULL;
}

/* How many tensors the node may take in a half type instead, or 0. */
static int count_operands(const tsvm_node *node) {
    if (tsvm_role_of(node) == TSVM_IS_ATTENTION)
        return 3;
    const tsvm_op_def *row = tsvm_row_of(node);
    if (!(row->flags & TSVM_OP_FORMULA) || row->gives != TSVM_GIVES_BROADCAST ||
        node->op->written || tsvm_formulas[row->variant].inputs != 1)
        return 0;
    return tsvm_has_constants_from(node, 1);
}

tsvm_status *tsvm_drop_round_trip(tsvm_canonicaliser *c, tsvm_node *node) {
    tsvm_ssa *wide = tsvm_input(node, 0), *result = wide;
    tsvm_dtype dtype = tsvm_known_dtype(node->outputs);
    if (!is_plain_cast(node) || !tsvm_dtype_is_half(dtype) || !tsvm_only_user(wide))
        return NULL;
    if (tsvm_producer(wide, TSVM_IS_CONTIGUOUS))
        result = tsvm_input(wide->node, 0);
    tsvm_use *widened[3];
    int count = tsvm_only_user(result) ? count_operands(result->node) : 0;
    for (int i = 0; i < count; i++) {
        widened[i] = find_widened(result->node, i, dtype);
        if (!widened[i])
            return NULL;
    }
    /* Otherwise each round of a loop would get the one tensor. */
    if (count == 0 || result->node->block != node->block)
        return NULL;
    for (int i = 0; i < count; i++) {
        tsvm_node *cast = widened[i]->value->node;
        tsvm_use_set(widened[i], tsvm_input(cast, 0));
        tsvm_remove_unused(c->opt, cast);
        for (tsvm_node *user = widened[i]->user; user != node; user = tsvm_only_user(user->outputs))
            user->outputs->dtype_plus_one = (int8_t)(dtype + 1);
    }
    return tsvm_replace_node(c->opt, node, wide);
}
