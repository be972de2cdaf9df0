/* Restores scaled_dot_product_attention, and the softmax within it, for which a row that sees no
 * key gives zeros:
 *
 *     _safe_softmax  where(!any(!(x == -inf), dim, keepdim), full_like(y, 0), y = softmax(x, dim))
 *     attention      _safe_softmax((query * a) @ (transposed_key * b) [+ mask], -1) @ value */
#include <math.h>

#include "loader/passes/canonical/canonical.h"

static const tsvm_ssa *negated(const tsvm_ssa *value) {
    const tsvm_node *negation = tsvm_formula_producer(value, TSVM_MAP_LOGICAL_NOT);
    return negation ? tsvm_input(negation, 0) : NULL;
}

/* Where `condition` marks the rows of the softmax's input that hold only -inf, the node that reads
 * that input; else NULL. */
static const tsvm_node *find_empty_rows(const tsvm_ssa *condition, const tsvm_node *softmax) {
    const tsvm_value *dim = tsvm_constant_of(tsvm_input(softmax, 1));
    const tsvm_node *any =
        negated(condition) ? tsvm_producer(negated(condition), TSVM_IS_ANY) : NULL;
    if (!any || !dim || !tsvm_is_constant_int(tsvm_input(any, 1), dim->i) ||
        !tsvm_is_constant_int(tsvm_input(any, 2), true) || !negated(tsvm_input(any, 0)))
        return NULL;
    const tsvm_node *test = tsvm_formula_producer(negated(tsvm_input(any, 0)), TSVM_MAP_EQ);
    bool matches = test && tsvm_input(test, 0) == tsvm_input(softmax, 0) &&
                   tsvm_is_constant_real(tsvm_input(test, 1), -INFINITY);
    return matches ? test : NULL;
}

tsvm_status *tsvm_recompose_safe_softmax(tsvm_canonicaliser *c, tsvm_node *node) {
    const tsvm_node *zeros = tsvm_producer(tsvm_input(node, 1), TSVM_IS_FULL_LIKE);
    const tsvm_node *softmax = tsvm_producer(tsvm_input(node, 2), TSVM_IS_SOFTMAX);
    if (!zeros || !softmax || tsvm_input(zeros, 0) != softmax->outputs ||
        !tsvm_is_constant_real(tsvm_input(zeros, 1), 0) || !tsvm_lacks_input(zeros, 2) ||
        !tsvm_lacks_input(softmax, 2))
        return NULL;
    const tsvm_node *test = find_empty_rows(tsvm_input(node, 0), softmax);
    if (!test || !tsvm_can_delay(test, node) || !tsvm_can_delay(softmax, node))
        return NULL;
    tsvm_ssa *inputs[] = {tsvm_input(softmax, 0), tsvm_input(softmax, 1)}, *result;
    TSVM_TRY(tsvm_emit_call(c->opt, node, "aten::_safe_softmax", inputs, 2, &result));
    return tsvm_supersede(c, node, result);
}

static tsvm_node *private_producer(const tsvm_ssa *value, tsvm_op_role role) {
    return tsvm_only_user(value) ? tsvm_producer(value, role) : NULL;
}

/* Takes a constant factor out of what `use` reads, perhaps through an expansion, into *scale. */
static void extract_scale(tsvm_optimiser *opt, tsvm_use *use, const tsvm_node *last,
                          double *scale) {
    tsvm_node *expand = private_producer(use->value, TSVM_IS_EXPAND);
    if (expand)
        use = expand->inputs;
    tsvm_node *product = private_producer(use->value, TSVM_IS_MUL);
    double factor;
    if (!product || !tsvm_constant_real(tsvm_input(product, 1), &factor) || factor < 0 ||
        !isnormal((float)(*scale * factor)) || !tsvm_is_known_floating(tsvm_input(product, 0)) ||
        !tsvm_can_delay(product, last))
        return;
    *scale *= factor;
    tsvm_use_set(use, tsvm_input(product, 0));
    tsvm_remove_unused(opt, product);
}

enum { QUERY, KEY, VALUE, MASK, DROPOUT, IS_CAUSAL, SCALE, ARGUMENT_COUNT };

/* The product that gives the scores, where `last` multiplies their softmax; else NULL. */
static tsvm_node *find_scores(const tsvm_canonicaliser *c, const tsvm_node *last, tsvm_ssa **mask) {
    const tsvm_ssa *weights = tsvm_input(last, 0);
    const tsvm_node *expand = private_producer(weights, TSVM_IS_EXPAND);
    const tsvm_node *softmax =
        private_producer(expand ? tsvm_input(expand, 0) : weights, TSVM_IS_SAFE_SOFTMAX);
    if (!softmax || !tsvm_is_constant_int(tsvm_input(softmax, 1), -1) ||
        !tsvm_lacks_input(softmax, 2))
        return NULL;
    const tsvm_ssa *scores = tsvm_input(softmax, 0);
    const tsvm_node *sum = private_producer(scores, TSVM_IS_ADD);
    if (sum) {
        scores = tsvm_input(sum, 0);
        *mask = tsvm_input(sum, 1);
        if (sum->input_count != 3 || !tsvm_is_constant_int(tsvm_input(sum, 2), 1) ||
            !tsvm_is_tensor(*mask))
            return NULL;
        tsvm_dtype dtype = tsvm_known_dtype(*mask), of_scores = tsvm_known_dtype(scores);
        if (dtype != of_scores && !(tsvm_dtype_is_half(dtype) && of_scores == TSVM_FLOAT32))
            return NULL;
    }
    tsvm_node *first = private_producer(scores, tsvm_role_of(last));
    bool fits = first && tsvm_is_known_floating(scores) &&
                tsvm_have_same_sizes(c, scores, weights) && tsvm_can_delay(first, last);
    return fits ? first : NULL;
}

static int rank_of(const tsvm_canonicaliser *c, const tsvm_ssa *value) {
    tsvm_known_sizes sizes;
    return tsvm_known_sizes_of(c, value, &sizes) ? sizes.rank : -1;
}

tsvm_status *tsvm_recompose_attention(tsvm_canonicaliser *c, tsvm_node *node) {
    tsvm_optimiser *opt = c->opt;
    tsvm_ssa *inputs[ARGUMENT_COUNT] = {[VALUE] = tsvm_input(node, 1)}, *result;
    tsvm_node *first = find_scores(c, node, &inputs[MASK]);
    if (!first || rank_of(c, first->outputs) < 2 || rank_of(c, inputs[VALUE]) < 2)
        return NULL;
    double scale = 1;
    for (int side = 0; side < 2; side++)
        extract_scale(opt, &first->inputs[side], node, &scale);
    if (inputs[MASK] && tsvm_known_dtype(inputs[MASK]) != tsvm_known_dtype(first->outputs)) {
        tsvm_ssa *cast[2] = {inputs[MASK]};
        TSVM_TRY(tsvm_emit_constant(opt, node, tsvm_of_int(TSVM_FLOAT32), &cast[1]));
        TSVM_TRY(tsvm_emit_call(opt, node, "aten::to.dtype", cast, 2, &inputs[MASK]));
    }
    inputs[QUERY] = tsvm_input(first, 0);
    TSVM_TRY(tsvm_emit_with_ints(opt, node, "aten::transpose.int", tsvm_input(first, 1), -2, -1,
                                 &inputs[KEY]));
    const tsvm_value constants[ARGUMENT_COUNT] = {[MASK] = tsvm_none(),
                                                  [DROPOUT] = tsvm_of_float(0),
                                                  [IS_CAUSAL] = tsvm_of_bool(false),
                                                  [SCALE] = tsvm_of_float(scale)};
    for (int i = MASK; i < ARGUMENT_COUNT; i++)
        if (!inputs[i])
            TSVM_TRY(tsvm_emit_constant(opt, node, constants[i], &inputs[i]));
    TSVM_TRY(tsvm_emit_call(opt, node, "aten::scaled_dot_product_attention", inputs, ARGUMENT_COUNT,
                            &result));
    tsvm_ssa_copy_type(result, node->outputs);
    /* Its result has the query's strides, and a product's is contiguous. */
    TSVM_TRY(tsvm_emit_call(opt, node, "aten::contiguous", &result, 1, &result));
    return tsvm_supersede(c, node, result);
}
