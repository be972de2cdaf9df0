/* Losses that compare an input with a target, element by element or row by row. */
#include "ops/library/nn/loss.h"

#include "ops/library/nn/distance.h"
#include "ops/tensor/reduce.h"

#define MAP(...) TSVM_APPLY(&e, __VA_ARGS__)
#define ZERO tsvm_of_int(0)
#define ONE tsvm_of_int(1)

tsvm_status *tsvm_return_loss(tsvm_expression *expression, tsvm_value losses, int reduction_at) {
    tsvm_op_call *call = expression->call;
    tsvm_tensor *out;
    TSVM_TRY(tsvm_expression_finish(expression, losses, &out));
    if (tsvm_arg_int(call, reduction_at) == TSVM_LOSS_MEAN)
        TSVM_TRY(tsvm_mean(call, out, TSVM_ALL_DIMS, false, &out));
    else if (tsvm_arg_int(call, reduction_at) == TSVM_LOSS_SUM)
        TSVM_TRY(tsvm_sum(call, out, TSVM_ALL_DIMS, false, &out));
    return tsvm_return_tensor(call, out);
}

/* The variant is the formula of the difference. */
static tsvm_status *op_difference_loss(tsvm_op_call *call) {
    tsvm_expression e = {call};
    tsvm_value difference = MAP(SUB, call->args[0], call->args[1]);
    return tsvm_return_loss(&e, tsvm_expression_step(&e, call->op->variant, &difference, 1), 2);
}

/* Huber's loss; the variant says whether to divide it by the threshold, as smooth_l1_loss does. */
static tsvm_status *op_huber_loss(tsvm_op_call *call) {
    double threshold = tsvm_arg_float(call, 3), divisor = call->op->variant ? threshold : 1;
    if (!(threshold > 0 || divisor == 0))
        return tsvm_error(TSVM_ERR_VALUE, "expected a positive threshold, but got %g", threshold);
    tsvm_expression e = {call};
    tsvm_value gap = MAP(ABS, MAP(SUB, call->args[0], call->args[1]));
    if (threshold == 0)
        return tsvm_return_loss(&e, gap, 2);
    tsvm_value near = MAP(MINIMUM, gap, call->args[3]);
    tsvm_value rest = MAP(SUB_SCALED, gap, near, tsvm_of_float(0.5));
    return tsvm_return_loss(&e, MAP(MUL, MAP(DIV, near, tsvm_of_float(divisor)), rest), 2);
}

static tsvm_status *return_weighted(tsvm_expression *expression, tsvm_value losses,
                                    int reduction_at) {
    const tsvm_tensor *weight = tsvm_arg_optional_tensor(expression->call, 2);
    if (weight)
        losses = TSVM_APPLY(expression, MUL, losses, tsvm_of_tensor(weight));
    return tsvm_return_loss(expression, losses, reduction_at);
}

static tsvm_status *expect_probabilities(tsvm_op_call *call, tsvm_value x) {
    tsvm_expression e = {call};
    tsvm_tensor *strays;
    tsvm_value found;
    TSVM_TRY(tsvm_expression_finish(&e, MAP(NE, x, MAP(CLAMP, x, ZERO, ONE)), &strays));
    TSVM_TRY(tsvm_any(call, strays, TSVM_ALL_DIMS, false, &strays));
    TSVM_TRY(tsvm_item(call, strays, &found));
    return found.i ? tsvm_error(TSVM_ERR_VALUE, "expected probabilities from 0 to 1") : NULL;
}

static tsvm_status *op_binary_cross_entropy(tsvm_op_call *call) {
    tsvm_value x = call->args[0], y = call->args[1], least = tsvm_of_int(-100);
    TSVM_TRY(tsvm_expect_sizes(y.tensor, "target", x.tensor->rank, x.tensor->size));
    TSVM_TRY(expect_probabilities(call, x));
    TSVM_TRY(expect_probabilities(call, y));
    tsvm_expression e = {call};
    tsvm_value no = MAP(MUL, MAP(SUB, y, ONE), MAP(MAXIMUM, MAP(LOG1P, MAP(NEG, x)), least));
    return return_weighted(&e, MAP(SUB, no, MAP(MUL, y, MAP(MAXIMUM, MAP(LOG, x), least))), 3);
}

static tsvm_status *op_logit_cross_entropy(tsvm_op_call *call) {
    tsvm_expression e = {call};
    tsvm_value x = call->args[0], y = call->args[1], yes = MAP(LOG_SIGMOID, x);
    if (tsvm_arg_optional_tensor(call, 3))
        yes = MAP(MUL, yes, MAP(ADD, MAP(MUL, MAP(SUB, call->args[3], ONE), y), ONE));
    return return_weighted(&e, MAP(SUB, MAP(MUL, MAP(SUB, ONE, y), x), yes), 4);
}

static tsvm_status *op_kl_div(tsvm_op_call *call) {
    tsvm_value x = call->args[0], y = call->args[1];
    TSVM_TRY(tsvm_expect_floating(x.tensor, "input"));
    TSVM_TRY(tsvm_expect_floating(y.tensor, "target"));
    tsvm_expression e = {call};
    if (tsvm_arg_bool(call, 3))
        return tsvm_return_loss(&e, MAP(MUL, MAP(EXP, y), MAP(SUB, y, x)), 2);
    return tsvm_return_loss(&e, MAP(SUB, MAP(XLOGY, y, y), MAP(MUL, y, x)), 2);
}

static tsvm_status *op_poisson_nll_loss(tsvm_op_call *call) {
    tsvm_expression e = {call};
    tsvm_value x = call->args[0], y = call->args[1];
    tsvm_value losses = tsvm_arg_bool(call, 2)
                            ? MAP(SUB, MAP(EXP, x), MAP(MUL, y, x))
                            : MAP(SUB, x, MAP(MUL, y, MAP(LOG, MAP(ADD, x, call->args[4]))));
    if (tsvm_arg_bool(call, 3)) {
        tsvm_value spread = MAP(LOG, MAP(MUL, y, tsvm_of_float(2 * M_PI)));
        tsvm_value stirling =
            MAP(ADD_SCALED, MAP(SUB, MAP(XLOGY, y, y), y), spread, tsvm_of_float(0.5));
        losses = MAP(ADD, losses, MAP(WHERE, MAP(LE, y, ONE), ZERO, stirling));
    }
    return tsvm_return_loss(&e, losses, 5);
}

static tsvm_status *op_soft_margin_loss(tsvm_op_call *call) {
    tsvm_expression e = {call};
    return tsvm_return_loss(&e, MAP(NEG, MAP(LOG_SIGMOID, MAP(MUL, call->args[0], call->args[1]))),
                            2);
}

static tsvm_status *op_hinge_embedding_loss(tsvm_op_call *call) {
    tsvm_expression e = {call};
    tsvm_value x = call->args[0], y = call->args[1];
    tsvm_value apart = MAP(WHERE, MAP(NE, y, ONE), MAP(RELU, MAP(SUB, call->args[2], x)), ZERO);
    return tsvm_return_loss(&e, MAP(ADD, apart, MAP(WHERE, MAP(NE, y, tsvm_of_int(-1)), x, ZERO)),
                            3);
}

static tsvm_status *expect_one_rank(const tsvm_op_call *call) {
    int rank = tsvm_arg_tensor(call, 0)->rank;
    TSVM_TRY(tsvm_expect_rank(tsvm_arg_tensor(call, 1), "the second input", rank, rank));
    return tsvm_expect_rank(tsvm_arg_tensor(call, 2), "the third input", rank, rank);
}

static tsvm_status *op_margin_ranking_loss(tsvm_op_call *call) {
    TSVM_TRY(expect_one_rank(call));
    tsvm_expression e = {call};
    tsvm_value lag = MAP(MUL, MAP(NEG, call->args[2]), MAP(SUB, call->args[0], call->args[1]));
    return tsvm_return_loss(&e, MAP(RELU, MAP(ADD, lag, call->args[3])), 4);
}

static tsvm_status *op_triplet_margin_loss(tsvm_op_call *call) {
    static const int pairs[3][2] = {{0, 1}, {0, 2}, {1, 2}};
    tsvm_value distances[3];
    TSVM_TRY(expect_one_rank(call));
    for (int i = 0; i < 2 + tsvm_arg_bool(call, 6); i++) {
        tsvm_tensor *distance;
        TSVM_TRY(tsvm_pairwise_distance(call, tsvm_arg_tensor(call, pairs[i][0]),
                                        tsvm_arg_tensor(call, pairs[i][1]), tsvm_arg_float(call, 4),
                                        tsvm_arg_float(call, 5), false, &distance));
        distances[i] = tsvm_of_tensor(distance);
    }
    tsvm_expression e = {call};
    tsvm_value far =
        tsvm_arg_bool(call, 6) ? MAP(MINIMUM, distances[1], distances[2]) : distances[1];
    return tsvm_return_loss(&e, MAP(RELU, MAP(SUB, MAP(ADD, distances[0], call->args[3]), far)), 7);
}

static tsvm_status *op_cosine_embedding_loss(tsvm_op_call *call) {
    tsvm_value dots[3], y = call->args[2], tiny = tsvm_of_float(1e-12);
    int dim = y.tensor->rank;
    TSVM_TRY(tsvm_expect_rank(y.tensor, "target", 0, 1));
    for (int i = 0; i < 3; i++) {
        tsvm_tensor *a = tsvm_arg_tensor(call, i / 2), *b = tsvm_arg_tensor(call, i > 0), *dot;
        TSVM_TRY(tsvm_expect_rank(b, "each input", dim + 1, dim + 1));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, a, b, &dot));
        TSVM_TRY(tsvm_sum(call, dot, 1U << dim, false, &dot));
        dots[i] = tsvm_of_tensor(dot);
    }
    tsvm_expression e = {call};
    tsvm_value lengths = MAP(SQRT, MAP(MUL, MAP(ADD, dots[0], tiny), MAP(ADD, dots[2], tiny)));
    tsvm_value cosine = MAP(DIV, dots[1], lengths),
               apart = MAP(RELU, MAP(SUB, cosine, call->args[3]));
    apart = MAP(WHERE, MAP(EQ, y, tsvm_of_int(-1)), apart, ZERO);
    return tsvm_return_loss(&e, MAP(WHERE, MAP(EQ, y, ONE), MAP(SUB, ONE, cosine), apart), 4);
}

const tsvm_op_def tsvm_loss_ops[] = {
    {"aten::mse_loss(Tensor self, Tensor target, int reduction=1) -> Tensor", op_difference_loss, 0,
     TSVM_MAP_SQUARE, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::l1_loss(Tensor self, Tensor target, int reduction=1) -> Tensor", op_difference_loss, 0,
     TSVM_MAP_ABS, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::huber_loss(Tensor self, Tensor target, int reduction=1, float delta=1.) -> Tensor",
     op_huber_loss, 0, false},
    {"aten::smooth_l1_loss(Tensor self, Tensor target, int reduction=1, float beta=1.) -> Tensor",
     op_huber_loss, 0, true, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, int reduction=1) -> Tensor",
     op_binary_cross_entropy, TSVM_OP_SYNCHRONISES, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, Tensor? pos_weight=None, int reduction=1) -> Tensor",
     op_logit_cross_entropy, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::kl_div(Tensor self, Tensor target, int reduction=1, *, bool log_target=False) -> Tensor",
     op_kl_div, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::poisson_nll_loss(Tensor input, Tensor target, bool log_input, bool full, float eps, int reduction) -> Tensor",
     op_poisson_nll_loss},
    {"aten::soft_margin_loss(Tensor self, Tensor target, int reduction=1) -> Tensor",
     op_soft_margin_loss, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::hinge_embedding_loss(Tensor self, Tensor target, float margin=1., int reduction=1) -> Tensor",
     op_hinge_embedding_loss, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::margin_ranking_loss(Tensor input1, Tensor input2, Tensor target, float margin=0., int reduction=1) -> Tensor",
     op_margin_ranking_loss, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative, float margin=1., float p=2., float eps=9.9999999999999995e-07, bool swap=False, int reduction=1) -> Tensor",
     op_triplet_margin_loss, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::cosine_embedding_loss(Tensor input1, Tensor input2, Tensor target, float margin=0., int reduction=1) -> Tensor",
     op_cosine_embedding_loss, .autocast = TSVM_AUTOCAST_FLOAT32},
    {0},
};
