/* Losses over the scores of classes: [classes], or [batch, classes, ...]. */
#include "ops/library/nn/loss.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/nn/softmax.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

#define MAP(...) TSVM_APPLY(&e, __VA_ARGS__)

typedef struct {
    tsvm_tensor *scores;
    int dim;              /* of the classes */
    tsvm_tensor *weights; /* laid out as the scores are; ones where none were given */
} classes;

static tsvm_status *read_classes(tsvm_op_call *call, tsvm_tensor *scores, int weight_at,
                                 classes *out) {
    tsvm_tensor *weights;
    TSVM_TRY(tsvm_expect_rank(scores, "input", 1, TSVM_MAX_RANK));
    TSVM_TRY(tsvm_expect_floating(scores, "input"));
    int dim = scores->rank > 1;
    if ((weights = tsvm_arg_optional_tensor(call, weight_at))) {
        TSVM_TRY(tsvm_expect_sizes(weights, "weight", 1, scores->size + dim));
        TSVM_TRY(tsvm_expect_dtype(weights, "weight", scores->dtype));
    } else {
        TSVM_TRY(tsvm_full(call, scores->dtype, 1, scores->size + dim, tsvm_of_int(1), &weights));
    }
    int64_t stride[TSVM_MAX_RANK] = {0};
    stride[dim] = weights->stride[0];
    *out = (classes){scores, dim};
    return tsvm_as_strided(call, weights, scores->rank, scores->size, stride, weights->offset,
                           &out->weights);
}

/* The targets as int64, with a dimension of size 1 in the place of the classes. */
static tsvm_status *read_targets(tsvm_op_call *call, const classes *in, tsvm_tensor **out) {
    tsvm_tensor *targets = tsvm_arg_tensor(call, 1);
    int64_t size[TSVM_MAX_RANK] = {in->scores->size[0]};
    int rank = in->scores->rank - 1;
    for (int d = 1; d < rank; d++)
        size[d] = in->scores->size[d + 1];
    if (rank == 0 && targets->rank == 1 && targets->size[0] == 1)
        TSVM_TRY(tsvm_squeeze(call, targets, 0, &targets));
    TSVM_TRY(tsvm_expect_sizes(targets, "target", rank, size));
    if (targets->dtype != TSVM_UINT8)
        TSVM_TRY(tsvm_expect_dtype(targets, "target", TSVM_INT64));
    TSVM_TRY(tsvm_cast(call, targets, TSVM_INT64, &targets));
    return tsvm_unsqueeze(call, targets, in->dim, out);
}

/* The sum over the classes of scores times weights times `factor`. */
static tsvm_status *sum_weighted(tsvm_op_call *call, const classes *in, tsvm_value factor,
                                 bool keep, tsvm_tensor **out) {
    tsvm_expression e = {call};
    tsvm_value terms = MAP(MUL, tsvm_of_tensor(in->scores), tsvm_of_tensor(in->weights));
    TSVM_TRY(tsvm_expression_finish(&e, MAP(MUL, terms, factor), out));
    return tsvm_sum(call, *out, 1U << in->dim, keep, out);
}

/* The mean is over the weights of the targets that are not ignored. */
static tsvm_status *return_likelihood(tsvm_op_call *call, const classes *in, double smoothing) {
    tsvm_tensor *targets, *counted, *picked, *weights, *spread = NULL, *losses;
    TSVM_TRY(read_targets(call, in, &targets));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_NE, targets, call->args[4], &counted));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, targets, counted, &targets));
    TSVM_TRY(tsvm_gather_along(call, in->scores, in->dim, targets, &picked));
    TSVM_TRY(tsvm_gather_along(call, in->weights, in->dim, targets, &weights));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, weights, counted, &weights));
    if (smoothing > 0)
        TSVM_TRY(sum_weighted(
            call, in, tsvm_of_float(smoothing / (double)in->scores->size[in->dim]), true, &spread));
    tsvm_expression e = {call};
    tsvm_value each = MAP(MUL, tsvm_of_tensor(picked), tsvm_of_tensor(weights));
    each = MAP(MUL, each, tsvm_of_float(smoothing - 1));
    each = spread ? MAP(SUB, each, tsvm_of_tensor(spread)) : each;
    TSVM_TRY(tsvm_expression_finish(&e, MAP(WHERE, tsvm_of_tensor(counted), each, tsvm_of_int(0)),
                                    &losses));
    TSVM_TRY(tsvm_squeeze(call, losses, in->dim, &losses));
    if (tsvm_arg_int(call, 3) != TSVM_LOSS_MEAN)
        return tsvm_return_loss(&e, tsvm_of_tensor(losses), 3);
    TSVM_TRY(tsvm_sum(call, losses, TSVM_ALL_DIMS, false, &losses));
    TSVM_TRY(tsvm_sum(call, weights, TSVM_ALL_DIMS, false, &weights));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, losses, weights, &losses));
    return tsvm_return_tensor(call, losses);
}

static tsvm_status *op_nll_loss(tsvm_op_call *call) {
    classes in;
    TSVM_TRY(read_classes(call, tsvm_arg_tensor(call, 0), 2, &in));
    return return_likelihood(call, &in, 0);
}

/* A target with the sizes of the input holds probabilities, and any other holds classes. */
static tsvm_status *op_cross_entropy(tsvm_op_call *call) {
    tsvm_tensor *target = tsvm_arg_tensor(call, 1), *losses;
    double smoothing = tsvm_arg_float(call, 5);
    classes in;
    TSVM_TRY(read_classes(call, tsvm_arg_tensor(call, 0), 2, &in));
    if (smoothing > 1)
        return tsvm_error(TSVM_ERR_VALUE, "expected label_smoothing up to 1, but got %g",
                          smoothing);
    smoothing = fmax(smoothing, 0);
    TSVM_TRY(tsvm_softmax_along(call, TSVM_SOFTMAX_LOG, in.scores, in.dim, &in.scores));
    if (!tsvm_same_sizes(target, in.scores))
        return return_likelihood(call, &in, smoothing);
    TSVM_TRY(tsvm_expect_floating(target, "a target of probabilities"));
    if (tsvm_arg_int(call, 4) >= 0)
        return tsvm_error(TSVM_ERR_VALUE, "a target of probabilities takes no ignore_index");
    tsvm_expression e = {call};
    tsvm_value share = tsvm_of_float(smoothing / (double)in.scores->size[in.dim]);
    tsvm_value negated = MAP(SUB, MAP(MUL, call->args[1], tsvm_of_float(smoothing - 1)), share);
    TSVM_TRY(tsvm_expression_finish(&e, negated, &target));
    TSVM_TRY(sum_weighted(call, &in, negated, false, &losses));
    return tsvm_return_loss(&e, tsvm_of_tensor(losses), 3);
}

static tsvm_status *op_multi_margin_loss(tsvm_op_call *call) {
    double power = tsvm_arg_float(call, 2);
    tsvm_tensor *scores = tsvm_arg_tensor(call, 0), *targets, *picked, *weights, *numbers, *losses;
    classes in;
    TSVM_TRY(tsvm_expect_rank(scores, "input", 0, 2));
    if (scores->rank == 0)
        TSVM_TRY(tsvm_unsqueeze(call, scores, 0, &scores));
    if (power != 1 && power != 2)
        return tsvm_error(TSVM_ERR_VALUE, "expected a p of 1 or 2, but got %g", power);
    TSVM_TRY(read_classes(call, scores, 4, &in));
    TSVM_TRY(read_targets(call, &in, &targets));
    int64_t count = in.scores->size[in.dim];
    TSVM_TRY(tsvm_gather_along(call, in.scores, in.dim, targets, &picked));
    TSVM_TRY(tsvm_gather_along(call, in.weights, in.dim, targets, &weights));
    TSVM_TRY(tsvm_arange(call, 0, 1, count, &numbers));
    tsvm_expression e = {call};
    tsvm_value excess = MAP(
        RELU, MAP(ADD, MAP(SUB, tsvm_of_tensor(scores), tsvm_of_tensor(picked)), call->args[3]));
    excess = MAP(MUL, power == 2 ? MAP(SQUARE, excess) : excess, tsvm_of_tensor(weights));
    tsvm_value is_rival = MAP(NE, tsvm_of_tensor(numbers), tsvm_of_tensor(targets));
    TSVM_TRY(tsvm_expression_finish(&e, MAP(WHERE, is_rival, excess, tsvm_of_int(0)), &losses));
    TSVM_TRY(tsvm_mean(call, losses, 1U << in.dim, false, &losses));
    if (in.dim == 0)
        TSVM_TRY(
            tsvm_expand(call, losses, tsvm_arg_tensor(call, 1)->rank, (int64_t[]){1}, &losses));
    return tsvm_return_loss(&e, tsvm_of_tensor(losses), 5);
}

const tsvm_op_def tsvm_class_loss_ops[] = {
    {"aten::nll_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt ignore_index=-100) -> Tensor",
     op_nll_loss, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::nll_loss2d(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt ignore_index=-100) -> Tensor",
     op_nll_loss, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::nll_loss_nd(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt ignore_index=-100) -> Tensor",
     op_nll_loss},
    {"aten::cross_entropy_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt ignore_index=-100, float label_smoothing=0.) -> Tensor",
     op_cross_entropy},
    {"aten::multi_margin_loss(Tensor self, Tensor target, Scalar p=1, Scalar margin=1, Tensor? weight=None, int reduction=1) -> Tensor",
     op_multi_margin_loss, .autocast = TSVM_AUTOCAST_FLOAT32},
    {0},
};
