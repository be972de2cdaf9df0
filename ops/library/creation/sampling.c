/* Random permutations, choices and dropout. */
#include "ops/tensor/indexing.h"
#include "ops/tensor/map.h"
#include "ops/tensor/options.h"
#include "ops/tensor/random.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/twister.h"
#include "ops/tensor/views.h"

/* Fisher and Yates's shuffle. */
static tsvm_status *shuffle(tsvm_op_call *call, tsvm_twister *twister, int64_t count,
                            tsvm_tensor **out) {
    TSVM_TRY(tsvm_exec_confirm(call->exec));
    TSVM_TRY(tsvm_empty_on_host(call, TSVM_INT64, 1, &count, out));
    int64_t *order = tsvm_data(*out);
    for (int64_t i = 0; i < count; i++)
        order[i] = i;
    for (int64_t i = 0; i < count - 1; i++) {
        TSVM_TRY(i % 65536 ? NULL : tsvm_exec_poll(call->exec));
        int64_t other = i + tsvm_twister_bits(twister) % (count - i), kept = order[i];
        order[i] = order[other];
        order[other] = kept;
    }
    return tsvm_to_device(call, *out, call->device, out);
}

static tsvm_status *op_randperm(tsvm_op_call *call) {
    /* Beyond this, the remainders of 32 bits would be too uneven. */
    const int64_t longest_shuffle = UINT32_MAX / 20;
    int64_t count = tsvm_arg_int(call, 0);
    tsvm_dtype dtype = TSVM_INT64;
    tsvm_tensor *keys, *order;
    tsvm_twister *twister;
    TSVM_TRY(tsvm_arg_options(call, NULL, &dtype));
    TSVM_TRY(tsvm_expect_number_fits(tsvm_of_int(count - 1), dtype));
    TSVM_TRY(tsvm_seeded_twister(call, &twister));
    if (twister && count < longest_shuffle) {
        TSVM_TRY(shuffle(call, twister, count, &order));
    } else {
        TSVM_TRY(tsvm_empty(call, TSVM_INT64, 1, &count, &keys));
        TSVM_TRY(tsvm_draw_integers(call, keys, 0, 0, false));
        TSVM_TRY(tsvm_order_along(call, keys, 0, count, false, &order));
    }
    TSVM_TRY(tsvm_cast(call, order, dtype, &order));
    return tsvm_return_tensor(call, order);
}

/* Waits for the device. */
static tsvm_status *check_weights(tsvm_op_call *call, const tsvm_tensor *weights) {
    tsvm_tensor *sums, *bounds[3];
    tsvm_value least, least_sum, most_sum;
    TSVM_TRY(tsvm_accumulate(call, TSVM_REDUCE_SUM, weights, 1U << (weights->rank - 1), false,
                             TSVM_FLOAT64, 1, &sums));
    if (tsvm_numel(sums) == 0)
        return NULL;
    TSVM_TRY(tsvm_amin(call, weights, TSVM_ALL_DIMS, false, &bounds[0]));
    TSVM_TRY(tsvm_amin(call, sums, TSVM_ALL_DIMS, false, &bounds[1]));
    TSVM_TRY(tsvm_amax(call, sums, TSVM_ALL_DIMS, false, &bounds[2]));
    TSVM_TRY(tsvm_item(call, bounds[0], &least));
    TSVM_TRY(tsvm_item(call, bounds[1], &least_sum));
    TSVM_TRY(tsvm_item(call, bounds[2], &most_sum));
    if (least.f >= 0 && least_sum.f > 0 && isfinite(most_sum.f))
        return NULL;
    return tsvm_error(TSVM_ERR_VALUE,
                      "expected finite weights, none below 0, with a sum above 0 in each row");
}

/* Each category waits an exponential time with its weight as the rate, and the first ones win. */
static tsvm_status *choose_distinct(tsvm_op_call *call, const tsvm_tensor *weights, int64_t count,
                                    tsvm_tensor **out) {
    int last = weights->rank - 1;
    tsvm_tensor *times, *speeds;
    TSVM_TRY(tsvm_empty_like(call, weights, weights->dtype, &times));
    TSVM_TRY(tsvm_draw(call, times, TSVM_RANDOM_EXPONENTIAL, 1, 0));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, weights, times, &speeds));
    if (count == 1)
        return tsvm_extremes(call, TSVM_REDUCE_MAX, speeds, last, true, &speeds, out);
    TSVM_TRY(tsvm_order_along(call, speeds, last, count, true, out));
    return tsvm_contiguous(call, *out, out);
}

/* PyTorch rounds each running sum to the weights' dtype. Among many categories that decides which
 * one a seed draws. */
static tsvm_status *running_sums(tsvm_op_call *call, const tsvm_tensor *weights,
                                 tsvm_tensor **out) {
    tsvm_twister *twister;
    TSVM_TRY(tsvm_seeded_twister(call, &twister));
    if (!twister || weights->dtype != TSVM_FLOAT32)
        return tsvm_running(call, TSVM_REDUCE_SUM, weights, weights->rank - 1, TSVM_FLOAT64, out,
                            NULL);
    TSVM_TRY(tsvm_empty_on_host(call, TSVM_FLOAT32, weights->rank, weights->size, out));
    TSVM_TRY(tsvm_copy_into(call, *out, weights));
    float *sums = tsvm_data(*out);
    for (int64_t i = 0, count = tsvm_numel(weights); i < count; i++)
        sums[i] += i % weights->size[weights->rank - 1] ? sums[i - 1] : 0;
    return tsvm_to_device(call, *out, call->device, out);
}

/* Counts the running sums that each uniform number has passed, by bisection. */
static tsvm_status *choose_with_replacement(tsvm_op_call *call, const tsvm_tensor *weights,
                                            int64_t count, tsvm_tensor **out) {
    int last = weights->rank - 1;
    int64_t categories = weights->size[last], size[] = {weights->size[0], count};
    tsvm_tensor *sums, *total, *marks, *probe, *passed;
    TSVM_TRY(running_sums(call, weights, &sums));
    TSVM_TRY(tsvm_narrow(call, sums, last, categories - 1, 1, &total));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, sums, total, &sums));
    TSVM_TRY(tsvm_empty(call, TSVM_FLOAT64, weights->rank, size + 1 - last, &marks));
    TSVM_TRY(tsvm_draw(call, marks, TSVM_RANDOM_UNIFORM, 0, 1));
    TSVM_TRY(tsvm_zeros(call, TSVM_INT64, marks->rank, marks->size, out));
    for (int64_t left = categories; left > 1; left -= left / 2) {
        TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_ADD, *out, tsvm_of_int(left / 2 - 1), &probe));
        TSVM_TRY(tsvm_gather_along(call, sums, last, probe, &probe));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_LE, probe, marks, &passed));
        tsvm_value operands[] = {tsvm_of_tensor(*out), tsvm_of_tensor(passed),
                                 tsvm_of_int(left / 2)};
        TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_ADD_SCALED, operands, 3, out));
    }
    return NULL;
}

static tsvm_status *op_multinomial(tsvm_op_call *call) {
    tsvm_tensor *weights = tsvm_arg_tensor(call, 0), *out;
    int64_t count = tsvm_arg_int(call, 1);
    bool replacement = tsvm_arg_bool(call, 2);
    TSVM_TRY(tsvm_expect_rank(weights, "the weights", 1, 2));
    TSVM_TRY(tsvm_expect_floating(weights, "the weights"));
    int64_t categories = weights->size[weights->rank - 1];
    if (count < 1 || categories < (replacement ? 1 : count))
        return tsvm_error(TSVM_ERR_VALUE,
                          "can't draw %" PRId64 " samples from %" PRId64 " categories", count,
                          categories);
    TSVM_TRY(check_weights(call, weights));
    TSVM_TRY((replacement && count > 1 ? choose_with_replacement : choose_distinct)(call, weights,
                                                                                    count, &out));
    return tsvm_return_tensor(call, out);
}

/* Bits of a dropout's variant. */
enum { WHOLE_CHANNELS = 1, SELF_NORMALISING = 2 };

/* Dropped elements take SELU's lowest value, and the result keeps the mean and the variance. */
static tsvm_status *self_normalise(tsvm_op_call *call, const tsvm_tensor *x,
                                   const tsvm_tensor *kept, double p, tsvm_tensor **out) {
    double lowest = -TSVM_SELU_ALPHA * TSVM_SELU_SCALE;
    double scale = p == 1 ? 0 : 1 / sqrt((lowest * lowest * p + 1) * (1 - p));
    tsvm_value choices[] = {tsvm_of_tensor(kept), tsvm_of_tensor(x), tsvm_of_float(lowest)};
    TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_WHERE, choices, 3, out));
    tsvm_value terms[] = {tsvm_of_float(-scale * lowest * p), tsvm_of_tensor(*out),
                          tsvm_of_float(scale)};
    return tsvm_elementwise(call, TSVM_MAP_ADD_SCALED, terms, 3, out);
}

static tsvm_status *drop(tsvm_op_call *call, const tsvm_tensor *x, double p, tsvm_tensor **factors,
                         tsvm_tensor **out) {
    int64_t size[TSVM_MAX_RANK];
    bool whole_channels = call->op->variant & WHOLE_CHANNELS;
    TSVM_TRY(tsvm_expect_floating(x, "the input"));
    TSVM_TRY(tsvm_expect_rank(x, "the input", whole_channels ? 2 : 0, TSVM_MAX_RANK));
    for (int d = 0; d < TSVM_MAX_RANK; d++)
        size[d] = d < (whole_channels ? 2 : x->rank) ? x->size[d] : 1;
    TSVM_TRY(whole_channels ? tsvm_empty(call, x->dtype, x->rank, size, factors)
                            : tsvm_empty_like(call, x, x->dtype, factors));
    TSVM_TRY(p == 1 ? tsvm_fill_with(call, *factors, tsvm_of_int(0))
                    : tsvm_draw(call, *factors, TSVM_RANDOM_BERNOULLI, 1 - p, 1 / (1 - p)));
    if (call->op->variant & SELF_NORMALISING)
        return self_normalise(call, x, *factors, p, out);
    return tsvm_binary(call, TSVM_MAP_MUL, x, *factors, out);
}

static tsvm_status *op_dropout(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *factors;
    double p = tsvm_arg_float(call, 1);
    if (!(p >= 0 && p <= 1))
        return tsvm_error(TSVM_ERR_VALUE, "expected a probability from 0 to 1, but got %g", p);
    if (tsvm_arg_bool(call, 2) && p > 0 && tsvm_numel(x) > 0)
        TSVM_TRY(drop(call, x, p, &factors, &x));
    return call->op->written ? tsvm_return_in_self(call, x) : tsvm_return_tensor(call, x);
}

static tsvm_status *op_native_dropout(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *kept, *out;
    if (tsvm_arg_int_or(call, 2, true)) {
        TSVM_TRY(drop(call, x, tsvm_arg_float(call, 1), &kept, &out));
        TSVM_TRY(tsvm_cast(call, kept, TSVM_BOOL8, &kept));
    } else {
        TSVM_TRY(tsvm_clone(call, x, &out));
        TSVM_TRY(tsvm_full(call, TSVM_BOOL8, x->rank, x->size, tsvm_of_bool(true), &kept));
    }
    TSVM_TRY(tsvm_return_tensor(call, out));
    return tsvm_return_tensor(call, kept);
}

const tsvm_op_def tsvm_sampling_ops[] = {
    {"aten::randperm(SymInt n, *, ScalarType? dtype=4, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_randperm, TSVM_OP_RANDOM},
    {"aten::randperm.generator(SymInt n, *, Generator? generator, ScalarType? dtype=4, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_randperm, TSVM_OP_RANDOM},
    {"aten::multinomial(Tensor self, SymInt num_samples, bool replacement=False, *, Generator? generator=None) -> Tensor",
     op_multinomial, TSVM_OP_RANDOM | TSVM_OP_SYNCHRONISES},
    {"aten::dropout(Tensor input, float p, bool train @training) -> Tensor", op_dropout,
     TSVM_OP_RANDOM | TSVM_OP_MAY_ALIAS_SELF, .role = TSVM_IS_DROPOUT, .gives = TSVM_GIVES_SAME,
     .quantised = TSVM_COPIES_LEVELS},
    {"aten::dropout_(Tensor(a!) self, float p, bool train @training) -> Tensor(a!)", op_dropout,
     TSVM_OP_RANDOM, .role = TSVM_IS_DROPOUT, .gives = TSVM_GIVES_SAME,
     .quantised = TSVM_COPIES_LEVELS},
    {"aten::feature_dropout(Tensor input, float p, bool train @training) -> Tensor", op_dropout,
     TSVM_OP_RANDOM | TSVM_OP_MAY_ALIAS_SELF, WHOLE_CHANNELS, .role = TSVM_IS_DROPOUT,
     .gives = TSVM_GIVES_SAME, .quantised = TSVM_COPIES_LEVELS},
    {"aten::feature_dropout_(Tensor(a!) self, float p, bool train @training) -> Tensor(a!)",
     op_dropout, TSVM_OP_RANDOM, WHOLE_CHANNELS, .role = TSVM_IS_DROPOUT, .gives = TSVM_GIVES_SAME,
     .quantised = TSVM_COPIES_LEVELS},
    {"aten::alpha_dropout(Tensor input, float p, bool train @training) -> Tensor", op_dropout,
     TSVM_OP_RANDOM | TSVM_OP_MAY_ALIAS_SELF, SELF_NORMALISING, .role = TSVM_IS_DROPOUT,
     .gives = TSVM_GIVES_SAME},
    {"aten::alpha_dropout_(Tensor(a!) self, float p, bool train @training) -> Tensor(a!)",
     op_dropout, TSVM_OP_RANDOM, SELF_NORMALISING, .role = TSVM_IS_DROPOUT,
     .gives = TSVM_GIVES_SAME},
    {"aten::feature_alpha_dropout(Tensor input, float p, bool train @training) -> Tensor",
     op_dropout, TSVM_OP_RANDOM | TSVM_OP_MAY_ALIAS_SELF, WHOLE_CHANNELS | SELF_NORMALISING,
     .role = TSVM_IS_DROPOUT, .gives = TSVM_GIVES_SAME},
    {"aten::feature_alpha_dropout_(Tensor(a!) self, float p, bool train @training) -> Tensor(a!)",
     op_dropout, TSVM_OP_RANDOM, WHOLE_CHANNELS | SELF_NORMALISING, .role = TSVM_IS_DROPOUT,
     .gives = TSVM_GIVES_SAME},
    {"aten::native_dropout(Tensor input, float p, bool? train) -> (Tensor, Tensor)",
     op_native_dropout, TSVM_OP_RANDOM},
    {0},
};
