/* Recognises the activations that an epilogue can apply, where they are spelled out:
 *
 *     silu         x * sigmoid(x)
 *     hardsigmoid  clamp(clamp(x + 3, min=0), max=6) / 6
 *     hardswish    x * clamp(clamp(x + 3, min=0), max=6) / 6 */
#include "loader/passes/canonical/canonical.h"

/* Where `value` is a gate of some x, the first step, whose first input is that x; else NULL. */
typedef const tsvm_node *gate_fn(const tsvm_ssa *value);

static const tsvm_node *private_step(const tsvm_ssa *value, tsvm_formula formula) {
    return tsvm_only_user(value) ? tsvm_formula_producer(value, formula) : NULL;
}

static const tsvm_node *sigmoid_gate(const tsvm_ssa *value) {
    return private_step(value, TSVM_MAP_SIGMOID);
}

static const tsvm_node *hard_gate(const tsvm_ssa *value) {
    const tsvm_node *upper = private_step(value, TSVM_MAP_CLAMP);
    if (!upper || upper->input_count != 3 || !tsvm_lacks_input(upper, 1) ||
        !tsvm_is_constant_real(tsvm_input(upper, 2), 6))
        return NULL;
    const tsvm_node *lower = private_step(tsvm_input(upper, 0), TSVM_MAP_CLAMP);
    if (!lower || lower->input_count != 3 || !tsvm_is_constant_real(tsvm_input(lower, 1), 0) ||
        !tsvm_lacks_input(lower, 2))
        return NULL;
    const tsvm_node *sum = private_step(tsvm_input(lower, 0), TSVM_MAP_ADD);
    bool adds_three = sum && sum->input_count == 3 &&
                      tsvm_is_constant_real(tsvm_input(sum, 1), 3) &&
                      tsvm_is_constant_real(tsvm_input(sum, 2), 1);
    return adds_three ? sum : NULL;
}

/* The same for x * gate(x), in either order. */
static const tsvm_node *gated(const tsvm_node *product, gate_fn *gate) {
    for (int side = 0; product && side < 2; side++) {
        const tsvm_node *first = gate(tsvm_input(product, side));
        if (first && tsvm_input(first, 0) == tsvm_input(product, !side))
            return first;
    }
    return NULL;
}

static tsvm_status *replace(tsvm_canonicaliser *c, tsvm_node *last, const tsvm_node *first,
                            const char *activation) {
    if (!first || !tsvm_is_known_floating(tsvm_input(first, 0)) || !tsvm_can_delay(first, last))
        return NULL;
    tsvm_ssa *x = tsvm_input(first, 0), *result;
    TSVM_TRY(tsvm_emit(c->opt, last, activation, &x, 1, &result));
    return tsvm_supersede(c, last, result);
}

tsvm_status *tsvm_recompose_activation(tsvm_canonicaliser *c, tsvm_node *node) {
    if (tsvm_formula_producer(node->outputs, TSVM_MAP_MUL))
        return replace(c, node, gated(node, sigmoid_gate), "aten::silu");
    if (!tsvm_formula_producer(node->outputs, TSVM_MAP_DIV) ||
        !tsvm_is_constant_real(tsvm_input(node, 1), 6))
        return NULL;
    const tsvm_node *product = private_step(tsvm_input(node, 0), TSVM_MAP_MUL);
    return product ? replace(c, node, gated(product, hard_gate), "aten::hardswish")
                   : replace(c, node, hard_gate(tsvm_input(node, 0)), "aten::hardsigmoid");
}
