/* Matrix products and convolutions. Each derivative is another of the same kind. */
#include "ops/autograd/nodes.h"
#include "ops/tensor/product/convolution.h"
#include "ops/tensor/reduce.h"

enum { INPUT, WEIGHT, BIAS, TRANSPOSED = BIAS };

/* A node for a product, which saves each factor only if the other needs a gradient. Gives NULL
 * where none does. */
static tsvm_status *attach_product(tsvm_op_call *call, tsvm_backward_fn *backward,
                                   const tsvm_tensor *const *inputs, size_t detail_bytes,
                                   tsvm_tensor *result, tsvm_tape_node **out) {
    *out = NULL;
    if (!tsvm_is_tracked(call, inputs[INPUT]) && !tsvm_is_tracked(call, inputs[WEIGHT]) &&
        !tsvm_is_tracked(call, inputs[BIAS]))
        return NULL;
    TSVM_TRY(tsvm_new_node(call, backward, inputs, 3, 3, detail_bytes, out));
    for (int k = INPUT; k <= WEIGHT; k++)
        if ((*out)->inputs[!k])
            TSVM_TRY(tsvm_save_tensor(call, *out, k, inputs[k]));
    return tsvm_attach(call, *out, result);
}

/* As a matrix whose rows are those of all the batches. */
static tsvm_status *as_rows(tsvm_op_call *call, tsvm_tensor **x) {
    TSVM_TRY(tsvm_at_least(call, *x, 2, x));
    return tsvm_flatten(call, *x, 0, -2, x);
}

/* a^T b, summed over their batches too. */
static tsvm_status *sum_outer_products(tsvm_op_call *call, tsvm_tensor *a, tsvm_tensor *b,
                                       tsvm_tensor **out) {
    TSVM_TRY(as_rows(call, &a));
    TSVM_TRY(as_rows(call, &b));
    TSVM_TRY(tsvm_transpose(call, a, 0, 1, &a));
    return tsvm_matmul(call, a, b, out);
}

/* The factors have two or more dimensions. */
static tsvm_status *matmul_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                    tsvm_tensor *gradient) {
    tsvm_tensor *other, *part;
    if (tsvm_wants(node, INPUT)) {
        TSVM_TRY(tsvm_load_tensor(call, node, WEIGHT, &other));
        TSVM_TRY(tsvm_transpose(call, other, -1, -2, &other));
        TSVM_TRY(tsvm_matmul(call, gradient, other, &part));
        TSVM_TRY(tsvm_pass(call, node, INPUT, part));
    }
    if (!tsvm_wants(node, WEIGHT))
        return NULL;
    TSVM_TRY(tsvm_load_tensor(call, node, INPUT, &other));
    if (node->inputs[WEIGHT]->layout.rank == 2) {
        TSVM_TRY(sum_outer_products(call, other, gradient, &part));
    } else {
        TSVM_TRY(tsvm_transpose(call, other, -1, -2, &other));
        TSVM_TRY(tsvm_matmul(call, other, gradient, &part));
    }
    return tsvm_pass(call, node, WEIGHT, part);
}

tsvm_status *tsvm_record_matmul(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_tensor *b,
                                tsvm_tensor **out) {
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_matmul(call, a, b, out)));
    tsvm_tensor *left = (tsvm_tensor *)a, *right = (tsvm_tensor *)b, *matrices = *out;
    if (b->rank == 1) {
        TSVM_TRY(tsvm_unsqueeze(call, b, 1, &right));
        TSVM_TRY(tsvm_unsqueeze(call, matrices, -1, &matrices));
    }
    if (a->rank == 1) {
        TSVM_TRY(tsvm_unsqueeze(call, a, 0, &left));
        TSVM_TRY(tsvm_unsqueeze(call, matrices, -2, &matrices));
    }
    tsvm_tape_node *node;
    TSVM_TRY(attach_product(call, matmul_backward, (const tsvm_tensor *[]){left, right, NULL}, 0,
                            matrices, &node));
    if (matrices != *out)
        (*out)->variable = tsvm_variable_share(matrices->variable);
    return NULL;
}

static tsvm_status *linear_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                    tsvm_tensor *gradient) {
    tsvm_tensor *other, *transposed, *part;
    if (tsvm_wants(node, INPUT)) {
        TSVM_TRY(tsvm_load_tensor(call, node, WEIGHT, &other));
        TSVM_TRY(tsvm_load_tensor(call, node, TRANSPOSED, &transposed));
        if (transposed && tsvm_is_recording(call))
            TSVM_TRY(tsvm_record_linear(call, gradient, transposed, NULL, other, &part));
        else
            TSVM_TRY(transposed ? tsvm_linear(call, gradient, transposed, NULL, &part)
                                : tsvm_matmul(call, gradient, other, &part));
        TSVM_TRY(tsvm_pass(call, node, INPUT, part));
    }
    if (tsvm_wants(node, WEIGHT)) {
        TSVM_TRY(tsvm_load_tensor(call, node, INPUT, &other));
        TSVM_TRY(sum_outer_products(call, gradient, other, &part));
        TSVM_TRY(tsvm_pass(call, node, WEIGHT, part));
    }
    return tsvm_pass(call, node, BIAS, gradient);
}

tsvm_status *tsvm_record_linear(tsvm_op_call *call, const tsvm_tensor *input,
                                const tsvm_tensor *weight, const tsvm_tensor *bias,
                                const tsvm_tensor *transposed, tsvm_tensor **out) {
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_linear(call, input, weight, bias, out)));
    if (weight->rank == 1) {
        TSVM_TRY(tsvm_matmul(call, input, weight, out));
        return bias ? tsvm_binary(call, TSVM_MAP_ADD, *out, bias, out) : NULL;
    }
    tsvm_tape_node *node;
    TSVM_TRY(attach_product(call, linear_backward, (const tsvm_tensor *[]){input, weight, bias}, 0,
                            *out, &node));
    return node ? tsvm_save_tensor(call, node, TRANSPOSED, transposed) : NULL;
}

/* ---- Convolutions, of batches -------------------------------------------------------------- */

/* Sets the padding behind, so that a plain convolution of `wide` by `kernel` has the sizes of
 * `narrow`, and a transposed one of `narrow` those of `wide`. */
static void fit_padding(tsvm_convolution *conv, const tsvm_tensor *wide, const tsvm_tensor *kernel,
                        const tsvm_tensor *narrow) {
    const tsvm_conv_geometry *geometry = &conv->geometry;
    for (int d = 2, axis = 5 - wide->rank; d < wide->rank; d++, axis++)
        conv->padding_behind[axis] = (narrow->size[d] - 1) * geometry->stride[axis] +
                                     (kernel->size[d] - 1) * geometry->dilation[axis] + 1 -
                                     wide->size[d] - geometry->padding[axis];
}

static tsvm_status *gradient_of_input(tsvm_op_call *call, const tsvm_tape_node *node,
                                      const tsvm_tensor *gradient, tsvm_tensor **out) {
    tsvm_convolution conv = *(tsvm_convolution *)node->details;
    tsvm_tensor *weight;
    TSVM_TRY(tsvm_load_tensor(call, node, WEIGHT, &weight));
    conv.weight = weight;
    conv.geometry.transposed = !conv.geometry.transposed;
    if (conv.geometry.transposed)
        fit_padding(&conv, &node->inputs[INPUT]->layout, weight, gradient);
    return tsvm_convolve(call, &conv, gradient, NULL, out);
}

/* A convolution over the batch, in which the stride and the dilation change places. */
static tsvm_status *gradient_of_weight(tsvm_op_call *call, const tsvm_tape_node *node,
                                       tsvm_tensor *gradient, tsvm_tensor **out) {
    const tsvm_convolution *forward = node->details;
    tsvm_convolution conv = *forward;
    tsvm_tensor *input;
    TSVM_TRY(tsvm_load_tensor(call, node, INPUT, &input));
    tsvm_tensor *wide = conv.geometry.transposed ? gradient : input;
    tsvm_tensor *narrow = conv.geometry.transposed ? input : gradient;
    TSVM_TRY(tsvm_unflatten(call, wide, 1, 2, (int64_t[]){conv.geometry.groups, -1}, &wide));
    TSVM_TRY(tsvm_transpose(call, wide, 0, 2, &wide));
    TSVM_TRY(tsvm_flatten(call, wide, 1, 2, &wide));
    TSVM_TRY(tsvm_transpose(call, narrow, 0, 1, &narrow));
    conv.weight = narrow;
    conv.geometry.transposed = false;
    memcpy(conv.geometry.stride, forward->geometry.dilation, sizeof conv.geometry.stride);
    memcpy(conv.geometry.dilation, forward->geometry.stride, sizeof conv.geometry.stride);
    fit_padding(&conv, wide, narrow, &node->inputs[WEIGHT]->layout);
    TSVM_TRY(tsvm_convolve(call, &conv, wide, NULL, out));
    return tsvm_transpose(call, *out, 0, 1, out);
}

static tsvm_status *convolution_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                         tsvm_tensor *gradient) {
    tsvm_tensor *part;
    for (int k = INPUT; k <= WEIGHT; k++) {
        if (!tsvm_wants(node, k))
            continue;
        if (tsvm_numel(gradient) == 0 || tsvm_numel(&node->inputs[k]->layout) == 0) {
            TSVM_TRY(tsvm_pass_zeros(call, node, k));
            continue;
        }
        TSVM_TRY(k == INPUT ? gradient_of_input(call, node, gradient, &part)
                            : gradient_of_weight(call, node, gradient, &part));
        TSVM_TRY(tsvm_pass(call, node, k, part));
    }
    if (!tsvm_wants(node, BIAS))
        return NULL;
    TSVM_TRY(tsvm_sum(call, gradient, TSVM_ALL_DIMS & ~2U, false, &part));
    return tsvm_pass(call, node, BIAS, part);
}

tsvm_status *tsvm_record_convolution(tsvm_op_call *call, const tsvm_convolution *conv,
                                     const tsvm_tensor *input, tsvm_tensor **out) {
    tsvm_tape_node *node;
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_convolve(call, conv, input, NULL, out)));
    TSVM_TRY(attach_product(call, convolution_backward,
                            (const tsvm_tensor *[]){input, conv->weight, conv->bias}, sizeof *conv,
                            *out, &node));
    if (node) {
        tsvm_convolution *details = node->details;
        *details = *conv;
        details->weight = details->bias = NULL;
    }
    return NULL;
}
