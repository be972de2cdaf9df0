/* Operators that ask for gradients, or about the history of a tensor. A call that can't reach one
 * that differentiates has no tape, and there no tensor requires a gradient. */
#include "ops/autograd/autograd.h"
#include "ops/autograd/nodes.h"
#include "ops/tensor/product/matmul.h"

/* Reads (grad_outputs, retain_graph, create_graph) from `at` on. */
static tsvm_status *read_request(const tsvm_op_call *call, int at, tsvm_backward_request *out) {
    const tsvm_value *outputs = &call->args[0], *seeds = &call->args[at];
    size_t count = 1, seed_count = 1;
    if (!call->exec->tape)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "gradients can't be taken while a model is loading");
    if (outputs->kind == TSVM_LIST) {
        outputs = tsvm_children(*outputs, &count);
        seeds = tsvm_children(*seeds, &seed_count);
    }
    if (seed_count != 0 && seed_count != count)
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected a gradient for each of %zu outputs, but got %zu", count,
                          seed_count);
    bool creates_graph = tsvm_arg_bool(call, at + 2);
    *out = (tsvm_backward_request){outputs, seed_count ? seeds : NULL, count,
                                   tsvm_arg_int_or(call, at + 1, creates_graph), creates_graph};
    return NULL;
}

static tsvm_status *op_grad(tsvm_op_call *call) {
    const tsvm_list *inputs = tsvm_arg_list(call, 1);
    tsvm_backward_request request;
    tsvm_list *gradients;
    TSVM_TRY(read_request(call, 2, &request));
    TSVM_TRY(tsvm_return_new_list(call, inputs->count, &gradients));
    if (inputs->count > 0)
        TSVM_TRY(
            tsvm_find_gradients(call, &request, inputs->items, inputs->count, gradients->items));
    for (size_t i = 0; i < inputs->count && !tsvm_arg_bool(call, 5); i++)
        if (gradients->items[i].kind == TSVM_NONE)
            return tsvm_error(
                TSVM_ERR_VALUE,
                "the differentiated Tensor at index %zu appears to not have been used "
                "in the graph; set allow_unused=True if this is the desired behavior",
                i);
    return NULL;
}

static tsvm_status *op_backward(tsvm_op_call *call) {
    tsvm_backward_request request;
    TSVM_TRY(read_request(call, 1, &request));
    return tsvm_accumulate_gradients(call, &request);
}

static tsvm_tape_node *history_of_self(const tsvm_op_call *call) {
    return call->exec->tape ? tsvm_history_of(call->exec->tape, tsvm_arg_tensor(call, 0)) : NULL;
}

static bool is_named_view(const tsvm_op_call *call) {
    return tsvm_variable_of(call->exec->tape, tsvm_arg_tensor(call, 0))->view != NULL;
}

static bool self_is_leaf(const tsvm_op_call *call) {
    const tsvm_tape_node *history = history_of_self(call);
    return !history || (history->is_leaf && !is_named_view(call));
}

static tsvm_status *op_is_leaf(tsvm_op_call *call) {
    return tsvm_return_bool(call, self_is_leaf(call));
}

static tsvm_status *op_requires_grad(tsvm_op_call *call) {
    return tsvm_return_bool(call, history_of_self(call) != NULL);
}

static tsvm_status *op_set_requires_grad(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    bool requires = tsvm_arg_bool(call, 1);
    if (requires && tsvm_dtype_category(x->dtype) < TSVM_FLOATING_DTYPE)
        return tsvm_error(TSVM_ERR_TYPE,
                          "only tensors of floating point and complex dtype can require gradients, "
                          "but got %s",
                          tsvm_dtype_name(x->dtype));
    if (call->exec->tape && requires && !history_of_self(call))
        TSVM_TRY(tsvm_make_leaf(call, x));
    if (!requires && history_of_self(call) && self_is_leaf(call)) {
        x->requires_grad = false;
        TSVM_TRY(tsvm_give_variable(call->exec->tape, x, NULL, NULL));
    }
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_retain_grad(tsvm_op_call *call) {
    tsvm_tape_node *history = history_of_self(call);
    if (!call->exec->tape)
        return NULL;
    if (!history)
        return tsvm_error(TSVM_ERR_VALUE,
                          "can't retain_grad on Tensor that has requires_grad=False");
    if (is_named_view(call))
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "retain_grad on a view is not supported; clone it, or use autograd.grad");
    history->retains_grad = !history->is_leaf;
    return NULL;
}

static tsvm_status *op_retains_grad(tsvm_op_call *call) {
    const tsvm_tape_node *history = history_of_self(call);
    return tsvm_return_bool(call, history && history->retains_grad && !is_named_view(call));
}

static tsvm_status *op_get_grad(tsvm_op_call *call) {
    const tsvm_tape_node *history = history_of_self(call);
    if (!history || !history->grad || is_named_view(call))
        return tsvm_return_undefined(call);
    tsvm_tensor *grad;
    TSVM_TRY(tsvm_region_of(call, history, tsvm_arg_tensor(call, 0), history->grad, &grad));
    return tsvm_return_tensor(call, grad);
}

static tsvm_status *op_is_grad_enabled(tsvm_op_call *call) {
    return tsvm_return_bool(call, call->exec->grad_enabled);
}

static tsvm_status *op_set_grad_enabled(tsvm_op_call *call) {
    call->exec->grad_enabled = tsvm_arg_bool(call, 0);
    return NULL;
}

static tsvm_status *op_linear_both_ways(tsvm_op_call *call) {
    const tsvm_tensor *input = tsvm_arg_tensor(call, 0), *weight = tsvm_arg_tensor(call, 1);
    const tsvm_tensor *bias = tsvm_arg_optional_tensor(call, 2);
    tsvm_tensor *out;
    TSVM_TRY(tsvm_is_recording(call)
                 ? tsvm_record_linear(call, input, weight, bias, tsvm_arg_tensor(call, 3), &out)
                 : tsvm_linear(call, input, weight, bias, &out));
    return tsvm_return_tensor(call, out);
}

enum {
    ASKS = TSVM_OP_SEES_HISTORY | TSVM_OP_ANY_DEVICE | TSVM_OP_TAKES_NESTED,
    DIFFERENTIATES =
        TSVM_OP_DIFFERENTIATES | TSVM_OP_SEES_HISTORY | TSVM_OP_EFFECT | TSVM_OP_ANY_DEVICE,
};

const tsvm_op_def tsvm_gradient_ops[] = {
    {"aten::grad(Tensor[] outputs, Tensor[] inputs @wanted, Tensor?[]? grad_outputs=None, bool? retain_graph=None, bool create_graph=False, bool allow_unused=False) -> Tensor?[]",
     op_grad, DIFFERENTIATES},
    {"aten::backward.TensorList(Tensor[] tensors, Tensor?[]? grad_tensors=None, bool? retain_graph=None, bool create_graph=False) -> ()",
     op_backward, DIFFERENTIATES},
    {"aten::backward(Tensor self, Tensor? gradient=None, bool? retain_graph=None, bool create_graph=False) -> ()",
     op_backward, DIFFERENTIATES},
    {"prim::grad(Tensor a @wanted) -> Tensor(*)", op_get_grad, ASKS | TSVM_OP_MAY_ALIAS_SELF},
    {"aten::requires_grad_(Tensor(a!) self, bool requires_grad=True) -> Tensor(a!)",
     op_set_requires_grad, TSVM_OP_SEES_HISTORY | TSVM_OP_RESHAPES | TSVM_OP_ANY_DEVICE},
    {"aten::retain_grad(Tensor(a!) self) -> ()", op_retain_grad, ASKS | TSVM_OP_RESHAPES},
    {"aten::retains_grad(Tensor self) -> bool", op_retains_grad, ASKS},
    {"aten::is_leaf(Tensor self) -> bool", op_is_leaf, ASKS},
    {"prim::requires_grad(Tensor a) -> bool", op_requires_grad, ASKS | TSVM_OP_TAKES_SPARSE,
     .role = TSVM_IS_SAME_FOR_ALL},
    {"aten::is_grad_enabled() -> bool", op_is_grad_enabled, TSVM_OP_EFFECT},
    {"aten::set_grad_enabled(bool val) -> ()", op_set_grad_enabled, TSVM_OP_EFFECT},
    {"tsvm::linear_both_ways(Tensor input, Tensor weight, Tensor? bias, Tensor transposed) -> Tensor",
     op_linear_both_ways, TSVM_OP_INTERNAL},
    {0},
};
