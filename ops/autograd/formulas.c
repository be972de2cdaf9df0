/* Records elementwise formulas, and differentiates them by their table. */
#include "ops/autograd/derivatives.h"
#include "ops/autograd/expression.h"

/* A node saves each operand in its own slot, and then the result. Where that is then copied to a
 * destination, it saves that too, since in PyTorch a later write there is an error. */
enum { RESULT = TSVM_MAX_OPERANDS, DESTINATION, SLOTS, DEEPEST_STACK = 12 };

static int operand_count(tsvm_formula formula) {
    return tsvm_formulas[formula].inputs + tsvm_formulas[formula].parameters;
}

/* A bit for each slot that a derivative reads. It adds its steps to `steps`. */
static unsigned slots_read(const tsvm_symbol *derivative, int *steps) {
    unsigned slots = 0;
    for (const tsvm_symbol *s = derivative; s->kind != TSVM_SYMBOL_END; s++) {
        *steps += s->kind < TSVM_SYMBOL_OPERAND;
        if (s->kind >= TSVM_SYMBOL_OPERAND && s->kind <= TSVM_SYMBOL_RESULT)
            slots |= 1U << (s->kind - TSVM_SYMBOL_OPERAND);
    }
    return slots;
}

static void extend(tsvm_expression *e, const tsvm_symbol *derivative, const tsvm_value *saved) {
    int stack[DEEPEST_STACK], depth = 0, gradient = e->result;
    for (const tsvm_symbol *s = derivative; s->kind != TSVM_SYMBOL_END; s++, depth++) {
        if (s->kind < TSVM_SYMBOL_OPERAND) {
            depth -= operand_count(s->kind);
            stack[depth] = tsvm_expression_apply(e, s->kind, stack + depth);
        } else if (s->kind == TSVM_SYMBOL_GRADIENT) {
            stack[depth] = gradient;
        } else {
            stack[depth] = tsvm_expression_give(e, s->kind == TSVM_SYMBOL_NUMBER
                                                       ? tsvm_of_float(s->number)
                                                       : saved[s->kind - TSVM_SYMBOL_OPERAND]);
        }
    }
}

static tsvm_status *formula_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                     tsvm_tensor *unused) {
    (void)unused;
    tsvm_formula formula = *(tsvm_formula *)node->details;
    tsvm_value saved[SLOTS];
    unsigned slots = 0;
    int steps = 0, wanted = 0;
    for (uint32_t k = 0; k < node->input_count; k++) {
        wanted += tsvm_wants(node, k);
        slots |= tsvm_wants(node, k) ? slots_read(tsvm_derivative_of(formula, (int)k), &steps) : 0;
    }
    slots |= (slots >> RESULT & 1) << DESTINATION;
    for (int slot = 0; slot < SLOTS; slot++)
        if (slots >> slot & 1)
            TSVM_TRY(tsvm_load_saved(call, node, slot, &saved[slot]));
    /* A pending gradient that two inputs read would be worked out twice. One more step and one more
     * tensor may be needed to add to what an input has already. */
    const tsvm_expression *pending = node->flow.pending;
    if (pending && (wanted > 1 ||
                    !tsvm_expression_has_space(pending, steps + 1, __builtin_popcount(slots) + 1)))
        TSVM_TRY(tsvm_settle(call, node));
    for (uint32_t k = 0; k < node->input_count; k++) {
        if (!tsvm_wants(node, k))
            continue;
        tsvm_expression *e;
        TSVM_TRY(tsvm_expression_new(node->flow.pending, &e));
        if (!node->flow.pending)
            tsvm_expression_give(e, tsvm_of_tensor(node->flow.gradient));
        if (--wanted == 0)
            tsvm_clear_flow(node);
        extend(e, tsvm_derivative_of(formula, (int)k), saved);
        TSVM_TRY(tsvm_pass_expression(call, node, k, e));
    }
    return NULL;
}

/* As in y.mul_(y). Like PyTorch, an operator keeps a copy only of the argument that it writes. */
static bool is_overwritten_argument(const tsvm_op_call *call, tsvm_value operand) {
    if (!call->destination || operand.kind != TSVM_TENSOR ||
        operand.tensor->storage != call->destination->storage)
        return false;
    for (uint32_t i = 1; i < call->arg_count; i++)
        if (call->args[i].kind == TSVM_TENSOR && call->args[i].tensor == operand.tensor)
            return true;
    return false;
}

/* Gives NULL where there is nothing to record. */
static tsvm_status *begin_formula(tsvm_op_call *call, tsvm_formula formula,
                                  const tsvm_value *operands, unsigned *slots,
                                  tsvm_tape_node **out) {
    const tsvm_tensor *inputs[TSVM_MAX_OPERANDS] = {0};
    int count = operand_count(formula), steps = 0;
    bool is_tracked = false;
    *out = NULL;
    for (int k = 0; k < count && !(tsvm_formulas[formula].rules & TSVM_RULE_GIVES_BOOL); k++) {
        if (operands[k].kind != TSVM_TENSOR || !tsvm_is_tracked(call, operands[k].tensor))
            continue;
        if (!tsvm_derivative_of(formula, k))
            return tsvm_give_up(call);
        *slots |= slots_read(tsvm_derivative_of(formula, k), &steps);
        inputs[k] = operands[k].tensor;
        is_tracked = true;
    }
    if (!is_tracked)
        return NULL;
    TSVM_TRY(tsvm_new_node(call, formula_backward, inputs, count, *slots ? SLOTS : 0,
                           sizeof formula, out));
    *(tsvm_formula *)(*out)->details = formula;
    (*out)->is_elementwise = true;
    for (int k = 0; k < count; k++) {
        if (!(*slots >> k & 1))
            continue;
        TSVM_TRY(tsvm_save(call, *out, k, operands[k]));
        if (k > 0 && is_overwritten_argument(call, operands[k])) {
            (*out)->saved[k].is_never_copied = true;
            (*out)->saved[k].time = 0; /* before the write, which has been noted already */
        }
    }
    return NULL;
}

static bool saves_part_of(const tsvm_tape_node *node, const tsvm_tensor *target) {
    for (uint32_t slot = 0; slot < node->saved_count; slot++) {
        tsvm_value saved = node->saved[slot].value;
        if (saved.kind == TSVM_TENSOR && saved.tensor->storage == target->storage)
            return true;
    }
    return false;
}

/* Whether a write to it makes the written node the whole history of its memory. */
static bool is_whole(const tsvm_op_call *call, const tsvm_tensor *target) {
    const tsvm_tape_node *history = tsvm_history_of(call->exec->tape, target);
    return history && history->layout.dtype == target->dtype && tsvm_is_dense(target) &&
           tsvm_same_layout(target, &history->layout);
}

tsvm_status *tsvm_record_formula(tsvm_op_call *call, tsvm_formula formula,
                                 const tsvm_value *operands, tsvm_dtype dtype, bool last,
                                 tsvm_tensor **out) {
    tsvm_tensor *destination = call->destination;
    tsvm_tape_node *node;
    unsigned slots = 0;
    bool is_for_destination = destination && last;
    TSVM_TRY(begin_formula(call, formula, operands, &slots, &node));
    /* Otherwise the result is fresh, and its copy into the destination is recorded. */
    if (destination)
        last = last && node && (!(slots >> RESULT & 1) || is_whole(call, destination)) &&
               !saves_part_of(node, destination);
    if (destination && last)
        TSVM_TRY(tsvm_protect_saved(call, destination));
    for (int k = 0; node && last && !destination && k < operand_count(formula); k++)
        if (operands[k].kind == TSVM_TENSOR)
            tsvm_forget_if_private(operands[k].tensor);
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_apply_formula(call, formula, operands, dtype, last, out)));
    if (!node)
        return NULL;
    TSVM_TRY(*out == destination ? tsvm_attach_in_place(call, node, destination)
                                 : tsvm_attach(call, node, *out));
    if (!(slots >> RESULT & 1))
        return NULL;
    if (is_for_destination && *out != destination) {
        TSVM_TRY(tsvm_save_tensor(call, node, DESTINATION, destination));
        node->saved[DESTINATION].is_never_copied = true;
    }
    return tsvm_save_tensor(call, node, RESULT, *out);
}
