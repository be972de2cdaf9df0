/* Distances between vectors, for composites. */
#pragma once

#include "vm/operator/tensors.h"

/* pairwise_distance. The result is a fresh temporary. */
tsvm_status *tsvm_pairwise_distance(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_tensor *b,
                                    double order, double eps, bool keep, tsvm_tensor **out);
