/* Conveniences for making and reading values. */
#include "tools/runmodel/values.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/runmodel/array.h"

tsvm_status *values_add(values *list, tsvm_value *value) {
    tsvm_status *status = APPEND(list, value);
    if (status)
        tsvm_value_free(value);
    return status;
}

tsvm_status *values_add_text(values *list, const char *text) {
    tsvm_value *string;
    TRY(tsvm_value_new_string(text, strlen(text), &string));
    return values_add(list, string);
}

tsvm_status *values_add_shared(values *list, const tsvm_value *value) {
    tsvm_value *shared;
    TRY(tsvm_value_share(value, &shared));
    return values_add(list, shared);
}

void values_free(values *list) {
    for (size_t i = 0; i < list->count; i++)
        tsvm_value_free(list->items[i]);
    free(list->items);
    *list = (values){0};
}

tsvm_status *values_to_list(tsvm_status *status, values *items, tsvm_value **out) {
    *out = NULL;
    if (!status)
        status = tsvm_value_new_list(items->items, items->count, out);
    values_free(items);
    return status;
}

tsvm_status *values_to_tuple(tsvm_status *status, values *items, tsvm_value **out) {
    *out = NULL;
    if (!status)
        status = tsvm_value_new_tuple(items->items, items->count, out);
    values_free(items);
    return status;
}

tsvm_status *values_to_dict(tsvm_status *status, values *keys, values *items, tsvm_value **out) {
    *out = NULL;
    if (!status)
        status = tsvm_value_new_dict(keys->items, items->items, items->count, out);
    values_free(keys);
    values_free(items);
    return status;
}

static bool has_kind(const tsvm_value *value, tsvm_kind first, tsvm_kind last) {
    return value && tsvm_value_kind(value) >= first && tsvm_value_kind(value) <= last;
}

bool is_tensor(const tsvm_value *value) {
    return has_kind(value, TSVM_TENSOR, TSVM_TENSOR);
}

bool is_sequence(const tsvm_value *value) {
    return has_kind(value, TSVM_TUPLE, TSVM_LIST);
}

bool is_container(const tsvm_value *value) {
    return has_kind(value, TSVM_TUPLE, TSVM_OBJECT);
}

const char *as_text(const tsvm_value *value) {
    const char *text = "";
    if (has_kind(value, TSVM_STRING, TSVM_STRING))
        tsvm_status_free(tsvm_value_get_string(value, &text, NULL));
    return text;
}

int64_t as_int(const tsvm_value *value) {
    bool flag = false;
    int64_t whole = 0;
    if (has_kind(value, TSVM_BOOL, TSVM_BOOL))
        tsvm_status_free(tsvm_value_get_bool(value, &flag));
    if (has_kind(value, TSVM_INT, TSVM_INT))
        tsvm_status_free(tsvm_value_get_int(value, &whole));
    return whole + flag;
}

double as_float(const tsvm_value *value) {
    double real = (double)as_int(value);
    if (has_kind(value, TSVM_FLOAT, TSVM_FLOAT))
        tsvm_status_free(tsvm_value_get_float(value, &real));
    return real;
}

const char *text_at(const tsvm_value *dict, const char *key) {
    return as_text(tsvm_value_find(dict, key));
}

int64_t int_at(const tsvm_value *dict, const char *key) {
    return as_int(tsvm_value_find(dict, key));
}

tsvm_status *drop_on_failure(tsvm_status *status, tsvm_value **out) {
    if (status) {
        tsvm_value_free(*out);
        *out = NULL;
    }
    return status;
}

static const tsvm_value *search_for_tensor(const tsvm_value *value, int levels) {
    const tsvm_value *found = is_tensor(value) ? value : NULL;
    for (size_t i = 0; !found && levels > 0 && is_container(value) && i < tsvm_value_count(value);
         i++)
        found = search_for_tensor(tsvm_value_item(value, i), levels - 1);
    return found;
}

const tsvm_value *find_tensor(const tsvm_value *value) {
    return search_for_tensor(value, 4);
}

tsvm_status *first_tensor(const tsvm_value *result, const tsvm_value **out) {
    *out = find_tensor(result);
    return *out ? NULL : failure(TSVM_ERR_TYPE, "the result holds no tensor");
}

bool same_layout(const tsvm_value *a, const tsvm_value *b) {
    bool same =
        tsvm_value_dtype(a) == tsvm_value_dtype(b) && tsvm_value_rank(a) == tsvm_value_rank(b);
    for (size_t d = 0; same && d < tsvm_value_rank(a); d++)
        same = tsvm_value_sizes(a)[d] == tsvm_value_sizes(b)[d];
    return same;
}

tsvm_status *stack_tensors(const tsvm_value *const *tensors, size_t count, bool has_batch,
                           tsvm_value **out) {
    tsvm_dtype dtype = tsvm_value_dtype(tensors[0]);
    size_t rank = tsvm_value_rank(tensors[0]) - has_batch, each = tsvm_value_count(tensors[0]);
    if (rank >= MOST_RANK)
        return failure(TSVM_ERR_LIMIT, "cannot stack tensors of rank %zu", rank);
    int64_t sizes[MOST_RANK] = {(int64_t)count};
    for (size_t d = 0; d < rank; d++)
        sizes[d + 1] = tsvm_value_sizes(tensors[0])[d + has_batch];
    TRY(tsvm_value_new_tensor(dtype, sizes, rank + 1, NULL, out));
    char *data = tsvm_value_data(*out);
    tsvm_status *status = NULL;
    for (size_t i = 0; each > 0 && i < count && !status; i++)
        status = tsvm_value_read(tensors[i], dtype, data + i * each * tsvm_dtype_size(dtype), each);
    return drop_on_failure(status, out);
}

tsvm_status *path_of_item(const char *path, const tsvm_value *container, size_t index, char **out) {
    const tsvm_value *key = tsvm_value_key(container, index);
    const char *dot = *path ? "." : "";
    int64_t number = has_kind(key, TSVM_INT, TSVM_INT) ? as_int(key) : (int64_t)index;
    int length = *as_text(key) ? asprintf(out, "%s%s%s", path, dot, as_text(key))
                               : asprintf(out, "%s%s%" PRId64, path, dot, number);
    return length < 0 ? out_of_memory() : NULL;
}

tsvm_status *check_depth(int depth) {
    return depth < DEEPEST_VALUE
               ? NULL
               : failure(TSVM_ERR_LIMIT, "values are nested more than %d deep", DEEPEST_VALUE);
}

shown show_sizes(const tsvm_value *tensor) {
    shown sizes = {"["};
    char *at = sizes.text + 1;
    for (size_t d = 0; d < tsvm_value_rank(tensor) && d < MOST_RANK; d++)
        at += sprintf(at, "%s%" PRId64, d > 0 ? ", " : "", tsvm_value_sizes(tensor)[d]);
    *at = ']';
    return sizes;
}

bool is_unsigned(tsvm_dtype dtype) {
    return dtype == TSVM_UINT8 || (dtype >= TSVM_UINT16 && dtype <= TSVM_UINT64);
}

tsvm_dtype widened(tsvm_dtype dtype) {
    if (dtype == TSVM_COMPLEX64 || dtype == TSVM_COMPLEX128)
        return TSVM_COMPLEX128;
    return dtype <= TSVM_INT64 || dtype == TSVM_BOOL8 || is_unsigned(dtype) ? TSVM_INT64
                                                                            : TSVM_FLOAT64;
}

tsvm_status *read_elements(const tsvm_value *tensor, elements *out) {
    *out = (elements){tsvm_value_dtype(tensor), tsvm_value_count(tensor)};
    out->data = calloc(out->count + 1, tsvm_dtype_size(widened(out->dtype)));
    return out->data ? tsvm_value_read(tensor, widened(out->dtype), out->data, out->count)
                     : out_of_memory();
}

double real_element(const elements *all, size_t at) {
    if (all->dtype == TSVM_UINT64)
        return (double)(uint64_t)all->ints[at];
    return widened(all->dtype) == TSVM_INT64 ? (double)all->ints[at] : all->reals[at];
}
