/* A quantised tensor's `extra` is float64[2, count]: its scales, and then its zero points. */
#include "vm/value/quantised.h"

#include <math.h>

#include "vm/value/containers.h"

const char *const tsvm_qscheme_names[] = {"per_tensor_affine", "per_channel_affine",
                                          "per_tensor_symmetric", "per_channel_symmetric",
                                          "per_channel_affine_float_qparams"};

static const struct {
    tsvm_dtype quantised, levels;
} pairs[] = {{TSVM_QUINT8, TSVM_UINT8}, {TSVM_QINT8, TSVM_INT8}, {TSVM_QINT32, TSVM_INT32}};

tsvm_dtype tsvm_level_dtype(int64_t dtype) {
    for (size_t i = 0; i < TSVM_COUNT_OF(pairs); i++)
        if (pairs[i].quantised == dtype)
            return pairs[i].levels;
    return dtype == (tsvm_dtype)dtype ? (tsvm_dtype)dtype : TSVM_NO_DTYPE;
}

tsvm_dtype tsvm_quantised_dtype(tsvm_dtype levels) {
    for (size_t i = 0; i < TSVM_COUNT_OF(pairs); i++)
        if (pairs[i].levels == levels)
            return pairs[i].quantised;
    return TSVM_NO_DTYPE;
}

void tsvm_level_range(tsvm_dtype levels, int64_t *low, int64_t *high) {
    int digits = tsvm_dtype_digits(levels);
    *high = (INT64_C(1) << digits) - 1;
    *low = digits % 8 == 0 ? 0 : -*high - 1;
}

tsvm_qparams tsvm_qparams_of(const tsvm_tensor *quantised) {
    const double *numbers = tsvm_data(quantised->extra);
    int64_t count = quantised->extra->size[1];
    return (tsvm_qparams){quantised->qscheme, quantised->channel_axis, count, numbers,
                          numbers + count};
}

bool tsvm_same_qparams(const tsvm_tensor *a, const tsvm_tensor *b) {
    tsvm_qparams first = tsvm_qparams_of(a), second = tsvm_qparams_of(b);
    return a->dtype == b->dtype && first.axis == second.axis && first.count == second.count &&
           memcmp(first.scales, second.scales, 2 * (size_t)first.count * sizeof(double)) == 0;
}

static tsvm_status *check_scheme(const tsvm_tensor *levels, int64_t scheme, int64_t axis,
                                 int64_t count) {
    if (levels->kind != TSVM_PLAIN || tsvm_quantised_dtype(levels->dtype) == TSVM_NO_DTYPE)
        return tsvm_error(TSVM_ERR_TYPE, "expected levels of uint8, int8 or int32, but got %s",
                          tsvm_show_tensor(levels).text);
    if (scheme != TSVM_PER_TENSOR && scheme != TSVM_PER_CHANNEL &&
        scheme != TSVM_PER_CHANNEL_FRACTIONAL)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "the quantisation scheme %" PRId64 " is not supported", scheme);
    if (scheme != TSVM_PER_TENSOR && (axis < 0 || axis >= levels->rank))
        return tsvm_error(TSVM_ERR_INDEX, "%s has no axis %" PRId64 " for its channels",
                          tsvm_show_tensor(levels).text, axis);
    int64_t wanted = scheme == TSVM_PER_TENSOR ? 1 : levels->size[axis];
    if (count != wanted)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected %" PRId64 " scales and zero points for %s, but got %" PRId64,
                          wanted, tsvm_show_tensor(levels).text, count);
    return NULL;
}

/* Takes `numbers`. */
static tsvm_status *attach(tsvm_tensor *levels, int64_t scheme, int64_t axis,
                           tsvm_tensor *numbers) {
    int64_t count = numbers->size[1], low, high;
    tsvm_level_range(levels->dtype, &low, &high);
    for (int64_t i = 0; scheme != TSVM_PER_CHANNEL_FRACTIONAL && i < count; i++) {
        double zero = ((const double *)tsvm_data(numbers))[count + i];
        if (zero >= (double)low && zero <= (double)high && zero == floor(zero))
            continue;
        tsvm_ref_release(&numbers->ref);
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected a whole zero point from %" PRId64 " to %" PRId64 ", but got %g",
                          low, high, zero);
    }
    levels->kind = TSVM_QUANTISED;
    levels->dtype = tsvm_quantised_dtype(levels->dtype);
    levels->qscheme = (uint8_t)scheme;
    levels->channel_axis = (int8_t)(scheme == TSVM_PER_TENSOR ? -1 : axis);
    levels->extra = numbers;
    return NULL;
}

tsvm_status *tsvm_set_qparams(tsvm_tensor *levels, const tsvm_qparams *params) {
    tsvm_tensor *numbers;
    TSVM_TRY(check_scheme(levels, params->scheme, params->axis, params->count));
    TSVM_TRY(tsvm_tensor_new(TSVM_FLOAT64, 2, (int64_t[]){2, params->count}, NULL, &numbers));
    double *data = tsvm_data(numbers);
    for (int64_t i = 0; i < params->count; i++) {
        data[i] = params->scales[i];
        data[params->count + i] = params->zero_points[i];
    }
    return attach(levels, params->scheme, params->axis, numbers);
}

static bool is_real(tsvm_value value) {
    return value.kind == TSVM_INT || value.kind == TSVM_FLOAT;
}

/* -1 where it holds anything else. */
static int64_t count_numbers(tsvm_value value) {
    if (value.kind == TSVM_TENSOR) {
        const tsvm_tensor *tensor = value.tensor;
        bool suits = tensor->kind == TSVM_PLAIN && tensor->rank <= 1 &&
                     !tsvm_dtype_is_complex(tensor->dtype);
        return suits ? tsvm_numel(tensor) : -1;
    }
    if (value.kind != TSVM_LIST)
        return is_real(value) ? 1 : -1;
    for (size_t i = 0; i < value.list->count; i++)
        if (!is_real(value.list->items[i]))
            return -1;
    return (int64_t)value.list->count;
}

static void read_numbers(tsvm_value value, int64_t count, double *out) {
    for (int64_t i = 0; i < count; i++) {
        if (value.kind != TSVM_TENSOR) {
            out[i] = tsvm_number_to_float(value.kind == TSVM_LIST ? value.list->items[i] : value);
            continue;
        }
        const tsvm_tensor *tensor = value.tensor;
        size_t at = (size_t)(i > 0 ? i * tensor->stride[0] : 0) * tsvm_element_size(tensor->dtype);
        tsvm_element_convert(TSVM_FLOAT64, &out[i], tensor->dtype, (char *)tsvm_data(tensor) + at);
    }
}

tsvm_status *tsvm_set_qparams_from(tsvm_tensor *levels, int64_t scheme, int64_t axis,
                                   tsvm_value scales, tsvm_value zero_points) {
    int64_t count = count_numbers(scales);
    if (count < 0 || count != count_numbers(zero_points))
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected scales and zero points as real vectors of one length");
    tsvm_tensor *numbers;
    TSVM_TRY(check_scheme(levels, scheme, axis, count));
    TSVM_TRY(tsvm_tensor_new(TSVM_FLOAT64, 2, (int64_t[]){2, count}, NULL, &numbers));
    read_numbers(scales, count, tsvm_data(numbers));
    read_numbers(zero_points, count, (double *)tsvm_data(numbers) + count);
    return attach(levels, scheme, axis, numbers);
}

void tsvm_share_qparams(tsvm_tensor *levels, const tsvm_tensor *source, int axis) {
    tsvm_value replaced = tsvm_of_tensor(levels->extra);
    levels->kind = TSVM_QUANTISED;
    levels->dtype = source->dtype;
    levels->qscheme = source->qscheme;
    levels->channel_axis = (int8_t)axis;
    levels->extra = tsvm_retain(tsvm_of_tensor(source->extra)).tensor;
    tsvm_release(replaced);
}

void tsvm_drop_qparams(tsvm_tensor *quantised) {
    tsvm_ref_release(&quantised->extra->ref);
    quantised->extra = NULL;
    quantised->kind = TSVM_PLAIN;
    quantised->dtype = tsvm_level_dtype(quantised->dtype);
}
