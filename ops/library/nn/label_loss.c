/* Losses against a list of labels for each sample. They run on the host, in float64. */
#include "ops/library/nn/loss.h"
#include "vm/device/pace.h"
#include "vm/value/containers.h"

static tsvm_status *check_label(int64_t label, int64_t least, int64_t classes) {
    if (label < least || label >= classes)
        return tsvm_error(TSVM_ERR_INDEX,
                          "expected labels from %" PRId64 " to %" PRId64 ", but got %" PRId64,
                          least, classes - 1, label);
    return NULL;
}

static tsvm_status *read_integers(tsvm_op_call *call, const tsvm_tensor *tensor, const char *what,
                                  const int64_t **out) {
    tsvm_tensor *wide;
    if (!tsvm_dtype_is_integer(tensor->dtype))
        return tsvm_expect_dtype(tensor, what, TSVM_INT64);
    TSVM_TRY(tsvm_contiguous_as(call, tensor, TSVM_INT64, &wide));
    *out = tsvm_data(wide);
    return NULL;
}

static tsvm_status *read_scores(tsvm_op_call *call, int least_rank, int most_rank,
                                tsvm_tensor **out) {
    TSVM_TRY(tsvm_expect_rank(tsvm_arg_tensor(call, 0), "input", least_rank, most_rank));
    TSVM_TRY(tsvm_expect_floating(tsvm_arg_tensor(call, 0), "input"));
    return tsvm_contiguous_as(call, tsvm_arg_tensor(call, 0), TSVM_FLOAT64, out);
}

static tsvm_status *return_losses(tsvm_op_call *call, tsvm_tensor *losses, int reduction_at) {
    TSVM_TRY(tsvm_cast(call, losses, tsvm_arg_tensor(call, 0)->dtype, &losses));
    return tsvm_return_loss(&(tsvm_expression){call}, tsvm_of_tensor(losses), reduction_at);
}

/* A sample's labels end at the first -1. */
static tsvm_status *op_multilabel_margin_loss(tsvm_op_call *call) {
    tsvm_tensor *scores, *losses;
    const int64_t *labels = NULL;
    bool *is_label;
    TSVM_TRY(read_scores(call, 0, 2, &scores));
    int64_t batch = scores->rank == 2 ? scores->size[0] : 1;
    int64_t classes = scores->rank > 0 ? scores->size[scores->rank - 1] : 1;
    const tsvm_tensor *target = tsvm_arg_tensor(call, 1);
    if (scores->rank == 2 || target->rank > 1 || tsvm_numel(target) != classes)
        TSVM_TRY(tsvm_expect_sizes(target, "target", scores->rank, scores->size));
    TSVM_TRY(read_integers(call, target, "target", &labels));
    for (int64_t i = 0; i < batch * classes; i++)
        TSVM_TRY(check_label(labels[i], -1, classes));
    TSVM_TRY(tsvm_zeros(call, TSVM_FLOAT64, scores->rank == 2, &batch, &losses));
    TSVM_TRY(tsvm_scratch(call->exec, classes, sizeof *is_label, &is_label));
    const double *x = tsvm_data(scores);
    for (int64_t sample = 0; sample < batch; sample++, x += classes, labels += classes) {
        int64_t count = 0;
        double sum = 0;
        memset(is_label, 0, classes);
        for (; count < classes && labels[count] >= 0; count++)
            is_label[labels[count]] = true;
        for (int64_t i = 0; i < count; i++) {
            TSVM_TRY(tsvm_exec_pace(call->exec, classes));
            for (int64_t other = 0; other < classes; other++)
                sum += is_label[other] ? 0 : fmax(1 - x[labels[i]] + x[other], 0);
        }
        ((double *)tsvm_data(losses))[sample] = sum / (double)classes;
        TSVM_TRY(tsvm_exec_poll(call->exec));
    }
    return return_losses(call, losses, 2);
}

/* One sample of a CTC loss. */
typedef struct {
    const double *scores;
    int64_t steps, step_stride;
    const int64_t *labels;
    int64_t label_count, blank;
} alignment;

static double log_sum(double a, double b) {
    return a == -INFINITY ? b : fmax(a, b) + log1p(exp(-fabs(a - b)));
}

/* The forward algorithm. State 2i + 1 is label i, and the even states are the blanks around them.
 */
static double log_likelihood(const alignment *in, double *states, tsvm_pace *pace) {
    int64_t last = 2 * in->label_count;
    for (int64_t s = 0; s <= last; s++)
        states[s] = s == 0 ? 0 : -INFINITY;
    for (int64_t step = 0; step < in->steps && !tsvm_pace_stops(pace, 32 * (last + 1)); step++) {
        for (int64_t s = last; s >= 0; s--) {
            int64_t label = s % 2 ? in->labels[s / 2] : in->blank;
            double sum = s > 0 ? log_sum(states[s], states[s - 1]) : states[s];
            if (s % 2 && s > 1 && label != in->labels[s / 2 - 1])
                sum = log_sum(sum, states[s - 2]);
            states[s] = sum + in->scores[step * in->step_stride + label];
        }
    }
    return last > 0 ? log_sum(states[last], states[last - 1]) : states[0];
}

/* From a list or a tensor. */
static tsvm_status *read_lengths(tsvm_op_call *call, int at, int64_t batch, const int64_t **out) {
    tsvm_value given = call->args[at];
    int64_t count = given.kind == TSVM_LIST ? (int64_t)given.list->count : tsvm_numel(given.tensor);
    if (count != batch)
        return tsvm_error(TSVM_ERR_SHAPE, "expected %" PRId64 " lengths, but got %" PRId64, batch,
                          count);
    if (given.kind != TSVM_LIST)
        return read_integers(call, given.tensor, "lengths", out);
    int64_t *lengths;
    TSVM_TRY(tsvm_scratch(call->exec, count, sizeof *lengths, &lengths));
    for (int64_t i = 0; i < count; i++)
        lengths[i] = given.list->items[i].i;
    *out = lengths;
    return NULL;
}

/* Targets are a padded matrix, or one sample's after another's. */
static tsvm_status *op_ctc_loss(tsvm_op_call *call) {
    const tsvm_tensor *targets = tsvm_arg_tensor(call, 1);
    tsvm_tensor *scores, *losses;
    const int64_t *steps = NULL, *counts = NULL;
    double *states;
    TSVM_TRY(read_scores(call, 2, 3, &scores));
    TSVM_TRY(tsvm_expect_rank(targets, "targets", 1, 2));
    int64_t batch = scores->rank == 3 ? scores->size[1] : 1,
            classes = scores->size[scores->rank - 1];
    int64_t capacity = targets->size[targets->rank - 1];
    if (targets->rank == 2)
        TSVM_TRY(tsvm_expect_sizes(targets, "targets", 2, (int64_t[]){batch, capacity}));
    alignment in = {tsvm_data(scores), .step_stride = batch * classes,
                    .blank = tsvm_arg_int(call, 4)};
    TSVM_TRY(check_label(in.blank, 0, classes));
    TSVM_TRY(read_integers(call, targets, "targets", &in.labels));
    TSVM_TRY(read_lengths(call, 2, batch, &steps));
    TSVM_TRY(read_lengths(call, 3, batch, &counts));
    TSVM_TRY(tsvm_empty(call, TSVM_FLOAT64, scores->rank - 2, &batch, &losses));
    TSVM_TRY(tsvm_scratch(call->exec, capacity + 1, 2 * sizeof *states, &states));
    for (int64_t sample = 0; sample < batch; sample++, in.scores += classes) {
        in.steps = steps[sample];
        in.label_count = counts[sample];
        if (in.steps < 0 || in.steps > scores->size[0] || in.label_count < 0 ||
            in.label_count > capacity)
            return tsvm_error(TSVM_ERR_VALUE,
                              "expected at most %" PRId64 " steps and %" PRId64
                              " labels, but got %" PRId64 " and %" PRId64,
                              scores->size[0], capacity, in.steps, in.label_count);
        for (int64_t i = 0; i < in.label_count; i++)
            TSVM_TRY(check_label(in.labels[i], 0, classes));
        double loss = -log_likelihood(&in, states, &(tsvm_pace){call->exec});
        if (tsvm_arg_int(call, 5) == TSVM_LOSS_MEAN)
            loss /= (double)tsvm_max(in.label_count, 1);
        ((double *)tsvm_data(losses))[sample] =
            loss == INFINITY && tsvm_arg_bool(call, 6) ? 0 : loss;
        in.labels += targets->rank == 2 ? capacity : in.label_count;
        capacity -= targets->rank == 2 ? 0 : in.label_count;
        TSVM_TRY(tsvm_exec_poll(call->exec));
    }
    return return_losses(call, losses, 5);
}

const tsvm_op_def tsvm_label_loss_ops[] = {
    {"aten::multilabel_margin_loss(Tensor self, Tensor target, int reduction=1) -> Tensor",
     op_multilabel_margin_loss, TSVM_OP_HOST_ONLY, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::ctc_loss.IntList(Tensor log_probs, Tensor targets, int[] input_lengths, int[] target_lengths, int blank=0, int reduction=1, bool zero_infinity=False) -> Tensor",
     op_ctc_loss, TSVM_OP_HOST_ONLY},
    {"aten::ctc_loss.Tensor(Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, int blank=0, int reduction=1, bool zero_infinity=False) -> Tensor",
     op_ctc_loss, TSVM_OP_HOST_ONLY},
    {0},
};
