/* Derivatives of inverses, determinants, linear systems and factorisations, of real matrices. Each
 * works out again what it needs, by operators that have rules here too. */
#include "ops/autograd/rules.h"

#include "ops/autograd/nodes.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/product/matmul.h"
#include "ops/tensor/reduce.h"
#include "vm/runtime/machine.h"

#include <assert.h>

typedef enum { INVERSE, DET, SVD, EIGH, EXP } helper;

const char *const tsvm_operators_of_rules[] = {
    [INVERSE] = "aten::linalg_inv_ex", [DET] = "aten::linalg_det",
    [SVD] = "aten::linalg_svd",        [EIGH] = "aten::linalg_eigh",
    [EXP] = "aten::linalg_matrix_exp", NULL};

/* `given` are the first arguments, and the rest take their defaults. The results are temporaries.
 */
static tsvm_status *run(tsvm_op_call *call, const tsvm_operator *op, const tsvm_value *given,
                        size_t count, tsvm_tensor **out) {
    tsvm_value args[TSVM_MAX_RESULTS], results[TSVM_MAX_RESULTS];
    assert(op->schema.argument_count <= TSVM_COUNT_OF(args));
    for (size_t i = 0; i < op->schema.argument_count; i++)
        args[i] = i < count ? given[i] : op->schema.arguments[i].default_value;
    TSVM_TRY(tsvm_op_run(call->exec, op, args, op->schema.argument_count, results));
    tsvm_status *status = NULL;
    for (size_t i = 0; i < op->schema.result_count; i++) {
        status = tsvm_status_first(status, tsvm_exec_hold(call->exec, results[i].ref));
        out[i] = results[i].tensor;
    }
    return status;
}

/* `second` is the second argument, or None for its default. */
static tsvm_status *run_helper(tsvm_op_call *call, helper which, const tsvm_tensor *a,
                               tsvm_value second, tsvm_tensor **out) {
    tsvm_operator *const *op = call->exec->machine->program->operators.items;
    while (strcmp((*op)->schema.full_name, tsvm_operators_of_rules[which]) != 0)
        op++;
    return run(call, *op, (tsvm_value[]){tsvm_of_tensor(a), second}, 1 + (second.kind != TSVM_NONE),
               out);
}

static tsvm_status *load_arguments(tsvm_op_call *call, const tsvm_tape_node *node,
                                   tsvm_value *args) {
    for (uint32_t i = 0; i < node->saved_count; i++)
        TSVM_TRY(tsvm_load_saved(call, node, (int)i, &args[i]));
    return NULL;
}

static uint32_t result_of(const tsvm_tape_node *node) {
    return *(uint32_t *)node->details;
}

static tsvm_status *refuse_result(const tsvm_tape_node *node) {
    return tsvm_error(TSVM_ERR_UNSUPPORTED, "the derivative of result %u of %s is not supported",
                      result_of(node), tsvm_op_shown_name(node->op));
}

static tsvm_status *transposed(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    return tsvm_transpose(call, x, -1, -2, out);
}

static tsvm_status *product_of_three(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_tensor *b,
                                     const tsvm_tensor *c, tsvm_tensor **out) {
    TSVM_TRY(tsvm_matmul(call, a, b, out));
    return tsvm_matmul(call, *out, c, out);
}

/* left diag(values) right */
static tsvm_status *recompose(tsvm_op_call *call, const tsvm_tensor *left, tsvm_tensor *values,
                              const tsvm_tensor *right, tsvm_tensor **out) {
    TSVM_TRY(tsvm_unsqueeze(call, values, -2, &values));
    TSVM_TRY(tsvm_times(call, left, values, out));
    return tsvm_matmul(call, *out, right, out);
}

static tsvm_status *inverse_transposed(tsvm_op_call *call, const tsvm_tensor *a,
                                       tsvm_tensor **out) {
    tsvm_tensor *results[2];
    TSVM_TRY(run_helper(call, INVERSE, a, tsvm_none(), results));
    return transposed(call, results[0], out);
}

/* Multiplies each matrix by its own number. */
static tsvm_status *scale_each(tsvm_op_call *call, tsvm_tensor *numbers, tsvm_tensor **matrices) {
    TSVM_TRY(tsvm_unsqueeze(call, numbers, -1, &numbers));
    TSVM_TRY(tsvm_unsqueeze(call, numbers, -1, &numbers));
    return tsvm_times(call, *matrices, numbers, matrices);
}

static tsvm_status *identity_mask(tsvm_op_call *call, int64_t order, tsvm_tensor **out) {
    tsvm_tensor *diagonal;
    TSVM_TRY(tsvm_zeros(call, TSVM_BOOL8, 2, (int64_t[]){order, order}, out));
    TSVM_TRY(tsvm_diagonal(call, *out, 0, 0, 1, &diagonal));
    return tsvm_fill_with(call, diagonal, tsvm_of_bool(true));
}

/* ---- Inverses and determinants ------------------------------------------------------------- */

tsvm_status *tsvm_inverse_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                   tsvm_tensor *gradient) {
    tsvm_tensor *a;
    TSVM_TRY(tsvm_load_tensor(call, node, 0, &a));
    TSVM_TRY(inverse_transposed(call, a, &a));
    TSVM_TRY(product_of_three(call, a, gradient, a, &gradient));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_NEG, gradient, &gradient));
    return tsvm_pass(call, node, 0, gradient);
}

/* With no inverse: each singular value gives way to the product of the others. */
static tsvm_status *singular_cofactors(tsvm_op_call *call, const tsvm_tensor *a,
                                       tsvm_tensor **out) {
    tsvm_tensor *f[3], *others, *is_own, *turn, *sign;
    TSVM_TRY(run_helper(call, SVD, a, tsvm_none(), f));
    TSVM_TRY(identity_mask(call, a->size[a->rank - 1], &is_own));
    TSVM_TRY(tsvm_unsqueeze(call, f[1], -2, &others));
    TSVM_TRY(tsvm_replace_where(call, is_own, 1, others, &others));
    TSVM_TRY(tsvm_accumulate(call, TSVM_REDUCE_PRODUCT, others, 1U << (a->rank - 1), false,
                             a->dtype, 1, &others));
    TSVM_TRY(recompose(call, f[0], others, f[2], out));
    TSVM_TRY(tsvm_matmul(call, f[0], f[2], &turn));
    TSVM_TRY(TSVM_UNRECORDED(call, run_helper(call, DET, turn, tsvm_none(), &sign)));
    return scale_each(call, sign, out);
}

tsvm_status *tsvm_det_backward(tsvm_op_call *call, tsvm_tape_node *node, tsvm_tensor *gradient) {
    tsvm_tensor *a, *det, *cofactors;
    tsvm_value are_regular;
    TSVM_TRY(result_of(node) == 0 ? NULL : refuse_result(node));
    TSVM_TRY(tsvm_load_tensor(call, node, 0, &a));
    TSVM_TRY(run_helper(call, DET, a, tsvm_none(), &det));
    TSVM_TRY(tsvm_all(call, det, TSVM_ALL_DIMS, false, &cofactors));
    TSVM_TRY(tsvm_item(call, cofactors, &are_regular));
    TSVM_TRY((are_regular.i ? inverse_transposed : singular_cofactors)(call, a, &cofactors));
    TSVM_TRY(are_regular.i ? tsvm_times(call, gradient, det, &gradient) : NULL);
    TSVM_TRY(scale_each(call, gradient, &cofactors));
    return tsvm_pass(call, node, 0, cofactors);
}

tsvm_status *tsvm_logdet_backward(tsvm_op_call *call, tsvm_tape_node *node, tsvm_tensor *gradient) {
    tsvm_tensor *a;
    TSVM_TRY(tsvm_load_tensor(call, node, 0, &a));
    TSVM_TRY(inverse_transposed(call, a, &a));
    TSVM_TRY(scale_each(call, gradient, &a));
    return tsvm_pass(call, node, 0, a);
}

tsvm_status *tsvm_slogdet_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                   tsvm_tensor *gradient) {
    if (result_of(node) == 0)
        return tsvm_pass_zeros(call, node, 0);
    return result_of(node) == 1 ? tsvm_logdet_backward(call, node, gradient) : refuse_result(node);
}

/* ---- Systems ------------------------------------------------------------------------------- */

/* For a x = b, or else x a = b: from x and the gradient of b, that of a. */
static tsvm_status *gradient_of_system(tsvm_op_call *call, bool left, tsvm_tensor *x,
                                       const tsvm_tensor *of_b, tsvm_tensor **out) {
    TSVM_TRY(transposed(call, x, &x));
    TSVM_TRY(left ? tsvm_matmul(call, of_b, x, out) : tsvm_matmul(call, x, of_b, out));
    return tsvm_unary(call, TSVM_MAP_NEG, *out, out);
}

/* Runs the node's operator for its solution, and then with `adjoint` for the gradient of b. */
static tsvm_status *solve_both_ways(tsvm_op_call *call, const tsvm_tape_node *node,
                                    const tsvm_value *args, tsvm_value *adjoint, tsvm_tensor **x,
                                    tsvm_tensor **gradient) {
    tsvm_tensor *results[TSVM_MAX_RESULTS];
    TSVM_TRY(run(call, node->op, args, node->saved_count, results));
    *x = results[0];
    TSVM_TRY(transposed(call, args[0].tensor, &adjoint[0].tensor));
    adjoint[1] = tsvm_of_tensor(*gradient);
    TSVM_TRY(run(call, node->op, adjoint, node->saved_count, results));
    *gradient = results[0];
    return tsvm_pass(call, node, 1, *gradient);
}

tsvm_status *tsvm_solve_backward(tsvm_op_call *call, tsvm_tape_node *node, tsvm_tensor *gradient) {
    tsvm_value args[TSVM_MAX_RESULTS], adjoint[TSVM_MAX_RESULTS];
    tsvm_tensor *x;
    TSVM_TRY(result_of(node) == 0 ? NULL : refuse_result(node));
    TSVM_TRY(load_arguments(call, node, args));
    memcpy(adjoint, args, node->saved_count * sizeof *args);
    TSVM_TRY(solve_both_ways(call, node, args, adjoint, &x, &gradient));
    if (x->rank < args[0].tensor->rank) {
        TSVM_TRY(tsvm_unsqueeze(call, x, -1, &x));
        TSVM_TRY(tsvm_unsqueeze(call, gradient, -1, &gradient));
    }
    TSVM_TRY(gradient_of_system(call, args[2].i, x, gradient, &gradient));
    return tsvm_pass(call, node, 0, gradient);
}

tsvm_status *tsvm_solve_triangular_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                            tsvm_tensor *gradient) {
    enum { UPPER = 2, LEFT, UNIT_DIAGONAL, COUNT };
    tsvm_value args[COUNT], adjoint[COUNT];
    tsvm_tensor *x;
    TSVM_TRY(load_arguments(call, node, args));
    memcpy(adjoint, args, sizeof args);
    adjoint[UPPER].i = !args[UPPER].i;
    TSVM_TRY(solve_both_ways(call, node, args, adjoint, &x, &gradient));
    TSVM_TRY(gradient_of_system(call, args[LEFT].i, x, gradient, &gradient));
    TSVM_TRY(tsvm_triangle(call, gradient, args[UNIT_DIAGONAL].i * (args[UPPER].i ? 1 : -1),
                           args[UPPER].i, &gradient));
    return tsvm_pass(call, node, 0, gradient);
}

/* ---- Factorisations ------------------------------------------------------------------------ */

/* As in PyTorch, the matrix is taken to change symmetrically. */
tsvm_status *tsvm_cholesky_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                    tsvm_tensor *gradient) {
    tsvm_value args[TSVM_MAX_RESULTS];
    tsvm_tensor *factors[TSVM_MAX_RESULTS], *upper, *below, *inverse;
    TSVM_TRY(load_arguments(call, node, args));
    TSVM_TRY(run(call, node->op, args, node->saved_count, factors));
    upper = factors[0];
    TSVM_TRY(args[1].i ? transposed(call, gradient, &gradient) : transposed(call, upper, &upper));
    TSVM_TRY(tsvm_matmul(call, upper, gradient, &gradient));
    TSVM_TRY(tsvm_triangle(call, gradient, -1, false, &below));
    TSVM_TRY(transposed(call, below, &below));
    TSVM_TRY(tsvm_triangle(call, gradient, 0, false, &gradient));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, gradient, below, &gradient));
    TSVM_TRY(tsvm_with_number(call, TSVM_MAP_MUL, gradient, 0.5, &gradient));
    TSVM_TRY(inverse_transposed(call, upper, &inverse));
    TSVM_TRY(transposed(call, inverse, &upper));
    TSVM_TRY(product_of_three(call, upper, gradient, inverse, &gradient));
    return tsvm_pass(call, node, 0, gradient);
}

/* (m - m^T)[i, j] / (values[j] - values[i]), with m = vectors^T gradient: how the vectors turn. */
static tsvm_status *rotation(tsvm_op_call *call, const tsvm_tensor *vectors,
                             const tsvm_tensor *gradient, const tsvm_tensor *values,
                             tsvm_tensor **out) {
    tsvm_tensor *m, *other, *row, *gaps;
    TSVM_TRY(transposed(call, vectors, &m));
    TSVM_TRY(tsvm_matmul(call, m, gradient, &m));
    TSVM_TRY(transposed(call, m, &other));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, m, other, &m));
    TSVM_TRY(tsvm_unsqueeze(call, values, -2, &row));
    TSVM_TRY(transposed(call, row, &other));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, row, other, &gaps));
    TSVM_TRY(identity_mask(call, m->size[m->rank - 1], &other));
    TSVM_TRY(tsvm_replace_where(call, other, 1, gaps, &gaps));
    return tsvm_binary(call, TSVM_MAP_DIV, m, gaps, out);
}

tsvm_status *tsvm_eigh_backward(tsvm_op_call *call, tsvm_tape_node *node, tsvm_tensor *gradient) {
    tsvm_value args[TSVM_MAX_RESULTS];
    tsvm_tensor *f[2], *back;
    if (gradient->rank == 1 && result_of(node) == 1) /* no vectors were asked for */
        return tsvm_pass_zeros(call, node, 0);
    TSVM_TRY(load_arguments(call, node, args));
    TSVM_TRY(run_helper(call, EIGH, args[0].tensor, args[1], f));
    TSVM_TRY(transposed(call, f[1], &back));
    if (result_of(node) == 0) {
        TSVM_TRY(recompose(call, f[1], gradient, back, &gradient));
    } else {
        TSVM_TRY(rotation(call, f[1], gradient, f[0], &gradient));
        TSVM_TRY(tsvm_with_number(call, TSVM_MAP_MUL, gradient, 0.5, &gradient));
        TSVM_TRY(product_of_three(call, f[1], gradient, back, &gradient));
    }
    return tsvm_pass(call, node, 0, gradient);
}

/* Replaces the gradient of u in u diag(s) vh, a thin factorisation, by that of the product. */
static tsvm_status *through_left_vectors(tsvm_op_call *call, const tsvm_tensor *u, tsvm_tensor *s,
                                         const tsvm_tensor *vh, tsvm_tensor **gradient) {
    tsvm_tensor *inside, *outside;
    TSVM_TRY(tsvm_narrow(call, *gradient, -1, 0, s->size[s->rank - 1], gradient));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_SQUARE, s, &inside));
    TSVM_TRY(rotation(call, u, *gradient, inside, &inside));
    TSVM_TRY(tsvm_matmul(call, u, inside, &inside));
    TSVM_TRY(recompose(call, inside, s, vh, &inside));
    if (u->size[u->rank - 2] == u->size[u->rank - 1]) {
        *gradient = inside;
        return NULL;
    }
    TSVM_TRY(transposed(call, u, &outside));
    TSVM_TRY(tsvm_matmul(call, outside, *gradient, &outside));
    TSVM_TRY(tsvm_matmul(call, u, outside, &outside));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, *gradient, outside, &outside));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_RECIPROCAL, s, &s));
    TSVM_TRY(recompose(call, outside, s, vh, &outside));
    return tsvm_binary(call, TSVM_MAP_ADD, inside, outside, gradient);
}

/* For linalg_svd, and linalg_svdvals, whose one result is S. */
tsvm_status *tsvm_svd_backward(tsvm_op_call *call, tsvm_tape_node *node, tsvm_tensor *gradient) {
    enum { U, S, VH };
    uint32_t result = node->op->schema.result_count == 1 ? S : result_of(node);
    tsvm_tensor *a, *f[3];
    if (gradient->rank == 1 && result != S)
        return tsvm_pass_zeros(call, node, 0);
    TSVM_TRY(tsvm_load_tensor(call, node, 0, &a));
    TSVM_TRY(run_helper(call, SVD, a, tsvm_of_bool(false), f));
    if (result == S) {
        TSVM_TRY(recompose(call, f[U], gradient, f[VH], &gradient));
    } else if (result == U) {
        TSVM_TRY(through_left_vectors(call, f[U], f[S], f[VH], &gradient));
    } else {
        TSVM_TRY(transposed(call, f[U], &f[U]));
        TSVM_TRY(transposed(call, f[VH], &f[VH]));
        TSVM_TRY(transposed(call, gradient, &gradient));
        TSVM_TRY(through_left_vectors(call, f[VH], f[S], f[U], &gradient));
        TSVM_TRY(transposed(call, gradient, &gradient));
    }
    return tsvm_pass(call, node, 0, gradient);
}

static tsvm_status *join(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_tensor *b, int dim,
                         tsvm_tensor **out) {
    return tsvm_cat(call, (tsvm_value[]){tsvm_of_tensor(a), tsvm_of_tensor(b)}, 2, dim, out);
}

/* The top right block of the exponential of [[a^T, gradient], [0, a^T]]. */
tsvm_status *tsvm_matrix_exp_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                      tsvm_tensor *gradient) {
    int64_t side = gradient->size[gradient->rank - 1];
    tsvm_tensor *a, *zeros, *top, *bottom;
    TSVM_TRY(tsvm_load_tensor(call, node, 0, &a));
    TSVM_TRY(transposed(call, a, &a));
    TSVM_TRY(tsvm_zeros(call, a->dtype, a->rank, a->size, &zeros));
    TSVM_TRY(join(call, a, gradient, -1, &top));
    TSVM_TRY(join(call, zeros, a, -1, &bottom));
    TSVM_TRY(join(call, top, bottom, -2, &a));
    TSVM_TRY(run_helper(call, EXP, a, tsvm_none(), &a));
    TSVM_TRY(tsvm_narrow(call, a, -2, 0, side, &a));
    TSVM_TRY(tsvm_narrow(call, a, -1, side, side, &a));
    return tsvm_pass(call, node, 0, a);
}

tsvm_status *tsvm_record_singular_values(tsvm_op_call *call, const tsvm_tensor *x,
                                         tsvm_tensor **out) {
    tsvm_tensor *factors[3];
    TSVM_TRY(run_helper(call, SVD, x, tsvm_of_bool(false), factors));
    *out = factors[1];
    return NULL;
}
