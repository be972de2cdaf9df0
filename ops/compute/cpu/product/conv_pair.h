/* Two convolutions in a row on the CPU, with no tensor between them where that is faster. */
#pragma once

#include "ops/compute/primitives/dense.h"
#include "vm/device/exec.h"

/* Computes second(first(x)). Of first->out and second->input only the sizes are read, and `first`
 * has no residual. Any pair works; a pointwise one and then a depthwise one gain from it. */
tsvm_status *tsvm_cpu_conv_pair(tsvm_exec *exec, const tsvm_conv *first, const tsvm_conv *second);
