/* Runs the handler of an ordinary operator on the levels or the real values of quantised tensors,
 * and makes its first result quantised again. */
#include <math.h>

#include "ops/library/quantised/quantised.h"
#include "ops/tensor/copy.h"
#include "ops/tensor/quantised/convert.h"
#include "vm/value/containers.h"

typedef struct {
    tsvm_op_call *call;
    tsvm_quantised_rule rule;
    const tsvm_tensor *leader; /* the argument whose parameters the result takes */
    tsvm_value self;           /* the first argument, as the handler gets it */
} adapter;

bool tsvm_fixed_qparams(tsvm_quantised_rule rule, tsvm_dtype dtype, double *scale,
                        int64_t *zero_point) {
    if (rule != TSVM_MAPS_TO_UNIT && rule != TSVM_MAPS_TO_SIGNED_UNIT)
        return false;
    bool is_signed = rule == TSVM_MAPS_TO_SIGNED_UNIT;
    *scale = ldexp(1, is_signed - 8 * (int)tsvm_element_size(dtype));
    *zero_point = is_signed ? (dtype == TSVM_QUINT8 ? 128 : 0) : dtype == TSVM_QINT8 ? -128 : 0;
    return true;
}

static bool is_quantised(tsvm_value value) {
    return value.kind == TSVM_TENSOR && tsvm_is_quantised(value.tensor);
}

/* The quantised tensor that a value is, or that a list starts with; else NULL. */
static const tsvm_tensor *first_in(tsvm_value value) {
    if (value.kind == TSVM_LIST && value.list->count > 0)
        value = value.list->items[0];
    return is_quantised(value) ? value.tensor : NULL;
}

static tsvm_status *find_leader(adapter *a) {
    const tsvm_op_call *call = a->call;
    a->leader = first_in(call->args[0]);
    if (!a->leader && a->rule != TSVM_READS_VALUES)
        return tsvm_error(TSVM_ERR_TYPE, "'%s' must be quantised where another argument is",
                          call->op->schema.arguments[0].name);
    if (a->rule == TSVM_ASSIGNS_VALUES && first_in(call->args[1]))
        a->leader = first_in(call->args[1]);
    if (a->leader)
        a->rule = tsvm_rule_for(call->op->row, a->leader->dtype);
    return NULL;
}

/* The levels that stand for a tensor's values under the leader's parameters. */
static tsvm_status *take_levels(const adapter *a, tsvm_tensor **x) {
    if (!tsvm_same_qparams(*x, a->leader)) {
        TSVM_TRY(tsvm_dequantise(a->call, *x, x));
        TSVM_TRY(tsvm_quantise_like(a->call, *x, a->leader, x));
    }
    return tsvm_view_levels(a->call, *x, x);
}

/* How an average sees the leader's levels. */
static tsvm_status *read_steps(const adapter *a, tsvm_levels *out) {
    TSVM_TRY(tsvm_read_levels(a->leader, out));
    out->scale = 1;
    if (a->rule == TSVM_AVERAGES_LEVELS)
        out->zero = 0;
    return NULL;
}

static tsvm_status *adapt_tensor(const adapter *a, tsvm_tensor **x) {
    if (tsvm_rule_keeps_levels(a->rule))
        return take_levels(a, x);
    if (!tsvm_rule_averages(a->rule))
        return tsvm_dequantise(a->call, *x, x);
    tsvm_levels steps;
    TSVM_TRY(read_steps(a, &steps));
    TSVM_TRY(take_levels(a, x));
    TSVM_TRY(tsvm_in_suggested_format(a->call, *x, x));
    return tsvm_from_levels(a->call, *x, &steps, x);
}

static tsvm_status *adapt_list(const adapter *a, tsvm_value *list) {
    const tsvm_list *given = list->list;
    TSVM_TRY(tsvm_list_new(given->count, list));
    TSVM_TRY(tsvm_exec_hold(a->call->exec, list->ref));
    for (size_t i = 0; i < given->count; i++) {
        tsvm_value item = given->items[i];
        if (!is_quantised(item))
            return tsvm_error(TSVM_ERR_TYPE, "expected all the tensors of a list to be quantised");
        TSVM_TRY(adapt_tensor(a, &item.tensor));
        list->list->items[i] = tsvm_retain(item);
    }
    return NULL;
}

static tsvm_status *adapt_argument(const adapter *a, uint32_t at, tsvm_value *value) {
    if (is_quantised(*value))
        return adapt_tensor(a, &value->tensor);
    for (size_t i = 0; value->kind == TSVM_LIST && i < value->list->count; i++)
        if (is_quantised(value->list->items[i]))
            return adapt_list(a, value);
    if (!a->leader || value->kind != TSVM_INT ||
        !(a->call->op->schema.arguments[at].marks & TSVM_ARG_DTYPE))
        return NULL;
    if (value->i != a->leader->dtype)
        return tsvm_error(TSVM_ERR_TYPE, "a %s tensor takes another dtype only by dequantize",
                          tsvm_dtype_name(a->leader->dtype));
    *value = tsvm_none();
    if (a->call->op->schema.arguments[at].type->kind == TSVM_TYPE_INT)
        *value = tsvm_of_int(tsvm_level_dtype(a->leader->dtype));
    return NULL;
}

/* Where the channels are in the result, if it is a copy or a view that has them all; else -1. */
static int find_channels(const adapter *a, const tsvm_tensor *result) {
    const tsvm_tensor *source = a->leader;
    int axis = (uint8_t)source->channel_axis;
    if (a->rule == TSVM_COPIES_LEVELS && tsvm_same_sizes(result, source))
        return axis;
    if (result->storage != source->storage || result->offset != source->offset ||
        tsvm_numel(result) != tsvm_numel(source))
        return -1;
    for (int d = 0; d < result->rank; d++)
        if (result->size[d] == source->size[axis] &&
            (result->stride[d] == source->stride[axis] || result->size[d] == 1))
            return d;
    return -1;
}

static tsvm_status *restore_levels(const adapter *a, tsvm_tensor **x) {
    const tsvm_tensor *leader = a->leader;
    TSVM_TRY(tsvm_expect_dtype(*x, "the result", tsvm_level_dtype(leader->dtype)));
    int axis = leader->qscheme == TSVM_PER_TENSOR ? -1 : find_channels(a, *x);
    if (axis < 0 && leader->qscheme != TSVM_PER_TENSOR)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "%s is not supported for a tensor that is quantised per channel",
                          a->call->op->schema.name);
    TSVM_TRY(tsvm_alias(a->call, *x, x));
    tsvm_share_qparams(*x, leader, axis);
    return NULL;
}

static tsvm_status *restore_tensor(const adapter *a, tsvm_tensor **x) {
    double scale;
    int64_t zero_point;
    if (tsvm_fixed_qparams(a->rule, a->leader->dtype, &scale, &zero_point))
        return tsvm_quantise(a->call, *x, TSVM_LEVELS_QUANTISE, scale, zero_point, a->leader->dtype,
                             x);
    if (tsvm_rule_averages(a->rule)) {
        tsvm_levels steps;
        TSVM_TRY(read_steps(a, &steps));
        TSVM_TRY(tsvm_to_levels(a->call, *x, TSVM_LEVELS_QUANTISE, &steps,
                                tsvm_level_dtype(a->leader->dtype), x));
    } else if (!tsvm_rule_keeps_levels(a->rule)) {
        return tsvm_quantise_like(a->call, *x, a->leader, x);
    }
    return restore_levels(a, x);
}

/* Gives the written first argument the levels and the parameters of `result`. */
static tsvm_status *write_back(const adapter *a, const tsvm_tensor *result) {
    tsvm_tensor *self = tsvm_arg_tensor(a->call, 0), *target, *source;
    if (tsvm_rule_keeps_levels(a->rule)) {
        tsvm_become(self, result);
        return NULL;
    }
    TSVM_TRY(tsvm_expect_dtype(result, "the source", self->dtype));
    TSVM_TRY(tsvm_expect_no_self_overlap(self));
    TSVM_TRY(tsvm_view_levels(a->call, self, &target));
    TSVM_TRY(tsvm_view_levels(a->call, result, &source));
    TSVM_TRY(tsvm_copy_into(a->call, target, source));
    tsvm_share_qparams(self, result, result->channel_axis);
    return NULL;
}

static tsvm_status *restore_value(const adapter *a, tsvm_value *slot) {
    tsvm_op_call *call = a->call;
    tsvm_tensor *result = slot->tensor;
    bool is_written = call->op->written & 1;
    bool is_self =
        tsvm_rule_keeps_levels(a->rule) && a->self.kind == TSVM_TENSOR && result == a->self.tensor;
    if (is_written || !is_self)
        TSVM_TRY(restore_tensor(a, &result));
    if (is_written)
        TSVM_TRY(write_back(a, result));
    tsvm_assign(slot, tsvm_retain(is_written || is_self ? call->args[0] : tsvm_of_tensor(result)));
    return NULL;
}

tsvm_status *tsvm_op_on_quantised(tsvm_op_call *call) {
    adapter a = {call, call->op->row->quantised};
    const tsvm_value *given = call->args;
    tsvm_value *adapted;
    TSVM_TRY(find_leader(&a));
    TSVM_TRY(tsvm_scratch(call->exec, call->arg_count, sizeof *adapted, &adapted));
    for (uint32_t at = 0; at < call->arg_count; at++) {
        adapted[at] = given[at];
        TSVM_TRY(adapt_argument(&a, at, &adapted[at]));
    }
    /* Unlike a plain tensor's, a quantised tensor's clone is contiguous by default. */
    if (call->op->row->role == TSVM_IS_CLONE && adapted[1].kind == TSVM_NONE)
        adapted[1] = tsvm_of_int(TSVM_FORMAT_CONTIGUOUS);
    a.self = adapted[0];
    call->args = adapted;
    tsvm_status *status = call->op->handler(call);
    call->args = given;
    if (status || a.rule == TSVM_READS_VALUES)
        return status;
    size_t count = 1;
    tsvm_value *results = call->results;
    if (results->kind == TSVM_LIST)
        results = tsvm_children(*results, &count);
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(restore_value(&a, &results[i]));
    return NULL;
}
