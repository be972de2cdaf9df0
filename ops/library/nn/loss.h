/* What the losses share. */
#pragma once

#include "ops/library/nn/expression.h"

typedef enum { TSVM_LOSS_EACH, TSVM_LOSS_MEAN, TSVM_LOSS_SUM } tsvm_loss_reduction;

/* Finishes the expression, and returns its losses reduced as argument `reduction_at` says. */
tsvm_status *tsvm_return_loss(tsvm_expression *expression, tsvm_value losses, int reduction_at);
