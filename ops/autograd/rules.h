/* Derivatives that rows name, for operators that work on the host's memory with no steps to record.
 * Such a node saves each argument in its own slot, and its details are the position of its result.
 */
#pragma once

#include "vm/device/tape.h"
#include "vm/operator/call.h"

tsvm_backward_fn tsvm_inverse_backward, tsvm_det_backward, tsvm_logdet_backward,
    tsvm_slogdet_backward, tsvm_solve_backward, tsvm_solve_triangular_backward,
    tsvm_cholesky_backward, tsvm_eigh_backward, tsvm_svd_backward, tsvm_matrix_exp_backward;

/* The operators that those rules run, by full name; NULL ends the list. A program that records must
 * have them. */
extern const char *const tsvm_operators_of_rules[];

/* Runs one of them, which records it. */
tsvm_status *tsvm_record_singular_values(tsvm_op_call *call, const tsvm_tensor *x,
                                         tsvm_tensor **out);
