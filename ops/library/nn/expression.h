/* Elementwise formulas written as nested calls, for composites that would otherwise be a long run
 * of TSVM_TRY. Operands are tensors or numbers. After a failure every step gives None, and
 * tsvm_expression_finish hands the failure over; nothing else may return in between. */
#pragma once

#include "ops/tensor/map.h"

typedef struct {
    tsvm_op_call *call;
    tsvm_status *failure;
} tsvm_expression;

static inline tsvm_value tsvm_expression_step(tsvm_expression *expression, tsvm_formula formula,
                                              const tsvm_value *operands, int count) {
    tsvm_tensor *out = NULL;
    if (!expression->failure)
        expression->failure = tsvm_elementwise(expression->call, formula, operands, count, &out);
    return tsvm_of_tensor(expression->failure ? NULL : out);
}

#define TSVM_APPLY(expression, name, ...)                                                          \
    tsvm_expression_step(expression, TSVM_MAP_##name, (tsvm_value[]){__VA_ARGS__},                 \
                         sizeof((tsvm_value[]){__VA_ARGS__}) / sizeof(tsvm_value))

static inline tsvm_status *tsvm_expression_finish(tsvm_expression *expression, tsvm_value result,
                                                  tsvm_tensor **out) {
    *out = result.tensor;
    return expression->failure;
}
