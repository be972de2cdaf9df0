/* Joining the inputs of a batch into a method's arguments. */
#include "tools/triton/gather.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DIMENSIONS = 64, CACHE_LINE = 64 };

/* One input, as each request of the batch has it. */
typedef struct {
    const bound_input *input;
    bool is_batched;
    int64_t rows;
    request_input *parts;
    size_t part_count, element_count, size;
} joined_input;

tsvm_status *values_init(value_array *values, size_t count) {
    values->items = calloc(count + 1, sizeof(*values->items));
    values->count = values->items ? count : 0;
    return values->items ? NULL : out_of_memory();
}

void values_free(value_array *values) {
    for (size_t i = 0; i < values->count; i++)
        tsvm_value_free(values->items[i]);
    free(values->items);
}

static tsvm_status *not_one_value(void) {
    return failure(TSVM_ERR_SHAPE, "its parameter takes exactly one value");
}

/* ---- Strings ------------------------------------------------------------------------------- */

/* Each string is its length, in 32 bits, and then its bytes. */
static tsvm_status *split_strings(const request_input *part, const char *bytes, tsvm_value **out) {
    const char *end = bytes + part->size;
    for (size_t i = 0; i < part->element_count; i++) {
        uint32_t length;
        if ((size_t)(end - bytes) < sizeof(length))
            return failure(TSVM_ERR_VALUE, "it ends before string %zu", i);
        memcpy(&length, bytes, sizeof(length));
        bytes += sizeof(length);
        if ((size_t)(end - bytes) < length)
            return failure(TSVM_ERR_VALUE, "it ends within string %zu", i);
        TRY(tsvm_value_new_string(bytes, length, &out[i]));
        bytes += length;
    }
    return bytes == end ? NULL : failure(TSVM_ERR_VALUE, "it has more strings than its shape says");
}

static tsvm_status *read_strings(const joined_input *joined, value_array *strings) {
    if (joined->element_count > joined->size / sizeof(uint32_t))
        return failure(TSVM_ERR_VALUE, "it has fewer strings than its shape says");
    TRY(values_init(strings, joined->element_count));
    for (size_t i = 0, done = 0; i < joined->part_count; i++) {
        const request_input *part = &joined->parts[i];
        char *bytes = malloc(part->size + 1);
        tsvm_status *status = bytes ? request_read_input(part, bytes) : out_of_memory();
        if (!status)
            status = split_strings(part, bytes, strings->items + done);
        free(bytes);
        TRY(status);
        done += part->element_count;
    }
    return NULL;
}

static tsvm_status *common_string(const value_array *strings, tsvm_value **out) {
    if (!strings->count)
        return not_one_value();
    const char *first, *other;
    size_t length, other_length;
    TRY(tsvm_value_get_string(strings->items[0], &first, &length));
    for (size_t i = 1; i < strings->count; i++) {
        TRY(tsvm_value_get_string(strings->items[i], &other, &other_length));
        if (other_length != length || memcmp(first, other, length) != 0)
            return not_one_value();
    }
    return tsvm_value_share(strings->items[0], out);
}

static tsvm_status *join_strings(const joined_input *joined, tsvm_value **out) {
    value_array strings = {0};
    tsvm_status *status = read_strings(joined, &strings);
    if (!status)
        status = joined->input->kind == TSVM_STRING
                     ? common_string(&strings, out)
                     : tsvm_value_new_list(strings.items, strings.count, out);
    values_free(&strings);
    return status;
}

/* ---- Tensors ------------------------------------------------------------------------------- */

static tsvm_status *joined_sizes(const joined_input *joined, int64_t *sizes, size_t *rank) {
    if (joined->input->origin == JOINED_RAGGED) {
        sizes[0] = (int64_t)joined->element_count;
        *rank = 1;
        return NULL;
    }
    const request_input *first = &joined->parts[0];
    if (first->rank > MOST_DIMENSIONS)
        return failure(TSVM_ERR_LIMIT, "it has over %d dimensions", MOST_DIMENSIONS);
    *rank = joined->input->has_rank_0 && first->element_count == 1 ? 0 : first->rank;
    for (size_t d = 0; d < *rank; d++)
        sizes[d] = first->sizes[d];
    for (size_t i = 1; i < joined->part_count; i++) {
        const request_input *part = &joined->parts[i];
        if (*rank == 0 || part->rank != *rank ||
            memcmp(part->sizes + 1, sizes + 1, (*rank - 1) * sizeof(*sizes)) != 0)
            return failure(TSVM_ERR_SHAPE, "its shape differs within the batch");
        sizes[0] += part->sizes[0];
    }
    return NULL;
}

static tsvm_status *read_elements(const joined_input *joined, char *data) {
    tsvm_dtype dtype = joined->input->type->dtype;
    size_t width = tsvm_dtype_size(dtype);
    for (size_t i = 0, done = 0; i < joined->part_count; i++) {
        const request_input *part = &joined->parts[i];
        if (part->size % width || part->size / width != part->element_count)
            return failure(TSVM_ERR_SHAPE, "it has %" PRIu64 " bytes for %zu elements of %s",
                           part->size, part->element_count, joined->input->type->name);
        TRY(request_read_input(part, data + done));
        done += part->size;
    }
    /* A client may send any byte for true. */
    for (size_t i = 0; dtype == TSVM_BOOL8 && i < joined->size; i++)
        data[i] = (char)(data[i] != 0);
    return NULL;
}

static tsvm_status *join_tensors(const joined_input *joined, tsvm_value **out) {
    int64_t sizes[MOST_DIMENSIONS];
    size_t rank = 0;
    TRY(joined_sizes(joined, sizes, &rank));
    char *data = aligned_alloc(CACHE_LINE, (joined->size / CACHE_LINE + 1) * CACHE_LINE);
    tsvm_status *status = data ? read_elements(joined, data) : out_of_memory();
    if (!status)
        status = tsvm_value_wrap_tensor(joined->input->type->dtype, sizes, NULL, rank, data, free,
                                        data, out);
    if (status)
        free(data);
    return status;
}

static tsvm_status *new_number(const tsvm_value *element, tsvm_kind kind, tsvm_value **out) {
    if (kind == TSVM_FLOAT) {
        double real;
        TRY(tsvm_value_read(element, TSVM_FLOAT64, &real, 1));
        return tsvm_value_new_float(real, out);
    }
    int64_t whole;
    TRY(tsvm_value_read(element, TSVM_INT64, &whole, 1));
    return kind == TSVM_BOOL ? tsvm_value_new_bool(whole != 0, out)
                             : tsvm_value_new_int(whole, out);
}

/* The number that every element of a contiguous tensor is. */
static tsvm_status *common_number(const tsvm_value *tensor, tsvm_kind kind, tsvm_value **out) {
    tsvm_dtype dtype = tsvm_value_dtype(tensor);
    size_t count = tsvm_value_count(tensor), width = tsvm_dtype_size(dtype);
    const char *data = tsvm_value_data(tensor);
    if (!count || memcmp(data, data + width, (count - 1) * width) != 0)
        return not_one_value();
    tsvm_value *first;
    TRY(tsvm_value_new_tensor(dtype, NULL, 0, data, &first));
    tsvm_status *status = new_number(first, kind, out);
    tsvm_value_free(first);
    return status;
}

/* ---- Batch inputs, which describe the shapes of another input ------------------------------ */

/* The server allows these two types only. */
static void set_element(tsvm_value *tensor, size_t index, size_t number) {
    if (tsvm_value_dtype(tensor) == TSVM_FLOAT32)
        ((float *)tsvm_value_data(tensor))[index] = (float)number;
    else
        ((int32_t *)tsvm_value_data(tensor))[index] = (int32_t)number;
}

static tsvm_status *element_counts(const joined_input *joined, tsvm_value **out) {
    input_origin origin = joined->input->origin;
    size_t first = origin == ACCUMULATED_ELEMENT_COUNT_WITH_ZERO;
    int64_t size = (int64_t)(first + joined->part_count);
    TRY(tsvm_value_new_tensor(joined->input->type->dtype, &size, 1, NULL, out));
    for (size_t i = 0, count = 0; i < joined->part_count; i++) {
        count = joined->parts[i].element_count + (origin == ELEMENT_COUNT ? 0 : count);
        set_element(*out, first + i, count);
    }
    return NULL;
}

static tsvm_status *as_long_as_the_longest(const joined_input *joined, tsvm_value **out) {
    int64_t size = 0;
    for (size_t i = 0; i < joined->part_count; i++)
        if ((int64_t)joined->parts[i].element_count > size)
            size = (int64_t)joined->parts[i].element_count;
    return tsvm_value_new_tensor(joined->input->type->dtype, &size, 1, NULL, out);
}

static tsvm_status *item_shapes(const joined_input *joined, tsvm_value **out) {
    size_t first = joined->is_batched, rank = joined->parts[0].rank;
    int64_t sizes[] = {joined->rows, (int64_t)(rank - first)}, flat = sizes[0] * sizes[1];
    bool is_flat = joined->input->origin == ITEM_SHAPE_FLATTEN;
    TRY(tsvm_value_new_tensor(joined->input->type->dtype, is_flat ? &flat : sizes, is_flat ? 1 : 2,
                              NULL, out));
    for (size_t i = 0, done = 0; i < joined->part_count; i++) {
        const request_input *part = &joined->parts[i];
        for (int64_t row = 0; row < (joined->is_batched ? part->sizes[0] : 1); row++)
            for (size_t d = first; d < rank; d++)
                set_element(*out, done++, (size_t)part->sizes[d]);
    }
    return NULL;
}

/* ---- Arguments ----------------------------------------------------------------------------- */

static tsvm_status *make_tensor(const joined_input *joined, tsvm_value **out) {
    switch (joined->input->origin) {
    case JOINED_ROWS:
    case JOINED_RAGGED:
        return join_tensors(joined, out);
    case MAX_ELEMENT_COUNT_AS_SHAPE:
        return as_long_as_the_longest(joined, out);
    case ITEM_SHAPE:
    case ITEM_SHAPE_FLATTEN:
        return item_shapes(joined, out);
    default:
        return element_counts(joined, out);
    }
}

static tsvm_status *make_value(const batch *requests, joined_input *joined, tsvm_value **out) {
    const bound_input *input = joined->input;
    for (size_t i = 0; i < requests->count; i++) {
        TRY(request_find_input(&requests->requests[i], input->source, &joined->parts[i]));
        joined->element_count += joined->parts[i].element_count;
        joined->size += joined->parts[i].size;
    }
    if (is_string(input->type))
        return join_strings(joined, out);
    if (input->kind == TSVM_TENSOR)
        return make_tensor(joined, out);
    tsvm_value *tensor;
    TRY(make_tensor(joined, &tensor));
    tsvm_status *status = common_number(tensor, input->kind, out);
    tsvm_value_free(tensor);
    return status;
}

/* Leaves `out` alone for an optional input that no request has. */
static tsvm_status *gather(const binding *bound, const bound_input *input, const batch *requests,
                           tsvm_value **out) {
    bool is_given = !input->is_optional;
    for (size_t i = 0; !is_given && i < requests->count; i++)
        is_given = request_has_input(&requests->requests[i], input->source);
    if (!is_given)
        return NULL;
    joined_input joined = {input, bound->is_batched, requests->rows,
                           calloc(requests->count, sizeof(request_input)), requests->count};
    tsvm_status *status = joined.parts ? make_value(requests, &joined, out) : out_of_memory();
    free(joined.parts);
    return about(input->name, status);
}

static tsvm_status *gather_dict(const binding *bound, const batch *requests, value_array *pairs,
                                tsvm_value **out) {
    TRY(values_init(pairs, 2 * bound->input_count));
    tsvm_value **keys = pairs->items, **items = keys + bound->input_count;
    size_t count = 0;
    for (size_t i = 0; i < bound->input_count; i++) {
        const bound_input *input = &bound->inputs[i];
        TRY(gather(bound, input, requests, &items[count]));
        if (items[count])
            TRY(tsvm_value_new_string(input->name, strlen(input->name), &keys[count++]));
    }
    return tsvm_value_new_dict(keys, items, count, out);
}

tsvm_status *gather_arguments(const binding *bound, const batch *requests, value_array *out) {
    const tsvm_method *method = bound->method;
    TRY(values_init(out, tsvm_method_parameter_count(method)));
    if (bound->takes_dict) {
        value_array pairs;
        tsvm_status *status = gather_dict(bound, requests, &pairs, &out->items[0]);
        values_free(&pairs);
        return status;
    }
    for (size_t i = 0; i < bound->input_count; i++)
        TRY(gather(bound, &bound->inputs[i], requests, &out->items[bound->inputs[i].parameter]));
    for (size_t i = 0; i < out->count; i++)
        if (!out->items[i] && !tsvm_method_parameter_has_default(method, i) &&
            tsvm_type_kind_of(tsvm_method_type_of_parameter(method, i)) == TSVM_OPTIONAL)
            TRY(tsvm_value_new_none(&out->items[i]));
    return NULL;
}
