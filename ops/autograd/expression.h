/* Elementwise arithmetic that has been put off. The gradient that passes back through a run of
 * formulas grows as one expression, and is then worked out in one pass over memory. */
#pragma once

#include "ops/autograd/nodes.h"

enum { TSVM_MAX_TERMS = 64, TSVM_GIVEN_TERM = TSVM_FORMULA_COUNT };

typedef struct {
    tsvm_value value; /* of a given term: a number, or a reference to a tensor */
    int16_t formula;
    uint8_t operands[TSVM_MAX_OPERANDS]; /* earlier terms */
} tsvm_term_of_expression;

typedef struct tsvm_expression {
    int count, result;
    tsvm_term_of_expression terms[TSVM_MAX_TERMS];
} tsvm_expression;

/* A copy of `start`, or with NULL an empty one. */
tsvm_status *tsvm_expression_new(const tsvm_expression *start, tsvm_expression **out);
void tsvm_expression_free(tsvm_expression *expression);

/* Each gives a term's number, and makes it the result. There must be space. `value` is borrowed. */
int tsvm_expression_give(tsvm_expression *expression, tsvm_value value);
int tsvm_expression_apply(tsvm_expression *expression, tsvm_formula formula, const int *operands);

/* Whether it would still be worked out in one pass with that many more steps and tensors. */
bool tsvm_expression_has_space(const tsvm_expression *expression, int steps, int tensors);

/* Takes `expression`, and gives a temporary with the node's sizes and dtype. It may overwrite a
 * tensor that only the expression refers to. */
tsvm_status *tsvm_evaluate_expression(tsvm_op_call *call, tsvm_expression *expression,
                                      const tsvm_tape_node *like, tsvm_tensor **out);

/* As tsvm_pass, for an expression of the node's sizes, which it takes. */
tsvm_status *tsvm_pass_expression(tsvm_op_call *call, const tsvm_tape_node *node, size_t input,
                                  tsvm_expression *gradient);
