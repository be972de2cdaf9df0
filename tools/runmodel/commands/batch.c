/* `run --batch`: one call for several inputs. */
#include "tools/runmodel/commands/batch.h"

#include "tools/runmodel/inputs/arguments.h"
#include "tools/runmodel/inputs/rate.h"

/* How the inputs were joined, which is also how the result comes apart. */
typedef struct {
    size_t count;
    enum { UNDECIDED, NEW_DIMENSION, FIRST_DIMENSION, LIST } along;
} joining;

static bool alike(const tsvm_value *a, const tsvm_value *b, int depth) {
    if (!a || !b || tsvm_value_kind(a) != tsvm_value_kind(b) || depth == DEEPEST_VALUE)
        return a == b;
    if (is_tensor(a))
        return same_layout(a, b);
    if (!is_container(a))
        return tsvm_value_kind(a) <= TSVM_STRING && as_int(a) == as_int(b) &&
               as_float(a) == as_float(b) && strcmp(as_text(a), as_text(b)) == 0;
    bool same = tsvm_value_count(a) == tsvm_value_count(b);
    for (size_t i = 0; same && i < tsvm_value_count(a); i++)
        same = alike(tsvm_value_key(a, i), tsvm_value_key(b, i), depth + 1) &&
               alike(tsvm_value_item(a, i), tsvm_value_item(b, i), depth + 1);
    return same;
}

bool can_batch(const call *a, const call *b) {
    bool same = !a->audio.shares_rate || a->audio.rate == b->audio.rate;
    for (size_t i = 0; same && i < a->args.count; i++)
        same = alike(a->args.items[i], b->args.items[i], 0);
    return same;
}

/* Ends a function that filled `items` with that status: makes a container like `model` of them. */
static tsvm_status *rebuild(tsvm_status *status, const tsvm_value *model, values *items,
                            tsvm_value **out) {
    if (is_sequence(model))
        return (tsvm_value_kind(model) == TSVM_LIST ? values_to_list : values_to_tuple)(status,
                                                                                        items, out);
    values keys = {0};
    for (size_t i = 0; !status && i < items->count; i++)
        status = values_add_shared(&keys, tsvm_value_key(model, i));
    return values_to_dict(status, &keys, items, out);
}

static bool is_list_of_one_tensor(const tsvm_value *value) {
    return tsvm_value_kind(value) == TSVM_LIST && tsvm_value_count(value) == 1 &&
           is_tensor(tsvm_value_item(value, 0));
}

static tsvm_status *join(joining *how, const tsvm_value *const *parts, int depth, tsvm_value **out);

static tsvm_status *join_items(joining *how, const tsvm_value *const *parts, int depth,
                               values *items) {
    TRY(check_depth(depth));
    const tsvm_value **column = calloc(how->count, sizeof *column);
    tsvm_status *status = column ? NULL : out_of_memory();
    for (size_t i = 0; column && !status && i < tsvm_value_count(parts[0]); i++) {
        tsvm_value *item = NULL;
        for (size_t part = 0; part < how->count; part++)
            column[part] = tsvm_value_item(parts[part], i);
        status = join(how, column, depth + 1, &item);
        status = status ? status : values_add(items, item);
    }
    free(column);
    return status;
}

static tsvm_status *join(joining *how, const tsvm_value *const *parts, int depth,
                         tsvm_value **out) {
    const tsvm_value *first = parts[0];
    values items = {0};
    if (is_tensor(first)) {
        size_t rank = tsvm_value_rank(first);
        bool has_batch = rank > 0 && tsvm_value_sizes(first)[0] == 1;
        if (how->along == UNDECIDED)
            how->along = has_batch && rank > 1 ? FIRST_DIMENSION : NEW_DIMENSION;
        return stack_tensors(parts, how->count, has_batch && how->along == FIRST_DIMENSION, out);
    }
    if (depth == 0 && is_list_of_one_tensor(first)) {
        how->along = LIST;
        tsvm_status *status = NULL;
        for (size_t part = 0; !status && part < how->count; part++)
            status = values_add_shared(&items, tsvm_value_item(parts[part], 0));
        return values_to_list(status, &items, out);
    }
    return is_container(first) ? rebuild(join_items(how, parts, depth, &items), first, &items, out)
                               : tsvm_value_share(first, out);
}

static tsvm_status *no_rows(const joining *how, const char *what, const char *sizes) {
    return failure(ERR_USAGE,
                   "--batch needs a result with a row for each of the %zu inputs, but got %s%s",
                   how->count, what, sizes);
}

/* The items of `rows` are one for each input. */
static tsvm_status *split_tensor(const joining *how, const tsvm_value *tensor, values *rows) {
    tsvm_dtype dtype = tsvm_value_dtype(tensor);
    size_t rank = tsvm_value_rank(tensor), dropped = how->along == NEW_DIMENSION;
    if (rank == 0 || rank > MOST_RANK || tsvm_value_sizes(tensor)[0] != (int64_t)how->count)
        return no_rows(how, tsvm_dtype_name(dtype), show_sizes(tensor).text);
    int64_t sizes[MOST_RANK];
    memcpy(sizes, tsvm_value_sizes(tensor), rank * sizeof *sizes);
    sizes[0] = 1;
    size_t row_size = tsvm_value_count(tensor) / how->count * tsvm_dtype_size(dtype);
    char *all = malloc(how->count * row_size + 1);
    if (!all)
        return out_of_memory();
    tsvm_status *status = tsvm_value_read(tensor, dtype, all, tsvm_value_count(tensor));
    for (size_t i = 0; !status && i < how->count; i++) {
        tsvm_value *row;
        status =
            tsvm_value_new_tensor(dtype, sizes + dropped, rank - dropped, all + i * row_size, &row);
        status = status ? status : values_add(rows, row);
    }
    free(all);
    return status;
}

static tsvm_status *split_list(const joining *how, const tsvm_value *list, values *rows) {
    for (size_t i = 0; i < how->count; i++) {
        values one = {0};
        tsvm_value *row;
        TRY(values_to_list(values_add_shared(&one, tsvm_value_item(list, i)), &one, &row));
        TRY(values_add(rows, row));
    }
    return NULL;
}

static tsvm_status *split(const joining *how, const tsvm_value *value, int depth, values *rows);

/* `items` has a list for each input. */
static tsvm_status *split_items(const joining *how, const tsvm_value *container, int depth,
                                values *items) {
    TRY(check_depth(depth));
    for (size_t i = 0; i < tsvm_value_count(container); i++) {
        values rows = {0};
        tsvm_status *status = split(how, tsvm_value_item(container, i), depth + 1, &rows);
        for (size_t row = 0; !status && row < rows.count; row++)
            status = values_add_shared(&items[row], rows.items[row]);
        values_free(&rows);
        TRY(status);
    }
    return NULL;
}

static tsvm_status *split(const joining *how, const tsvm_value *value, int depth, values *rows) {
    tsvm_kind kind = tsvm_value_kind(value);
    if (kind == TSVM_TENSOR)
        return split_tensor(how, value, rows);
    if (kind == TSVM_LIST && tsvm_value_count(value) == how->count &&
        (how->along == LIST || !find_tensor(value)))
        return split_list(how, value, rows);
    for (size_t i = 0; kind == TSVM_NONE && i < how->count; i++)
        TRY(values_add_shared(rows, value));
    if (!is_container(value))
        return kind == TSVM_NONE ? NULL : no_rows(how, "one value for them all", "");
    values *items = calloc(how->count, sizeof *items);
    if (!items)
        return out_of_memory();
    tsvm_status *status = split_items(how, value, depth, items);
    for (size_t i = 0; i < how->count; i++) {
        tsvm_value *row;
        status = rebuild(status, value, &items[i], &row);
        status = status ? status : values_add(rows, row);
    }
    free(items);
    return status;
}

static tsvm_status *join_calls(const request *asked, const call *const *calls, joining *how,
                               const tsvm_value **column, call *out) {
    for (size_t i = 0; i < calls[0]->args.count; i++) {
        for (size_t part = 0; part < how->count; part++)
            column[part] = calls[part]->args.items[i];
        tsvm_value *argument = NULL;
        if (column[0] && (is_named(asked, out->method, i) || i == rate_parameter(out->method)))
            TRY(tsvm_value_clone(column[0], &argument));
        else if (column[0])
            TRY(join(how, column, 0, &argument));
        TRY(values_add(&out->args, argument));
    }
    return how->along == UNDECIDED
               ? failure(TSVM_ERR_TYPE, "--batch stacks tensors, but the input holds none")
               : NULL;
}

tsvm_status *call_as_batch(const session *opened, tsvm_context *context, const call *const *calls,
                           size_t count, values *results) {
    joining how = {count};
    call whole = {calls[0]->method, .from_operands = true};
    tsvm_value *result = NULL;
    const tsvm_value **column = calloc(count, sizeof *column);
    if (!column)
        return out_of_memory();
    tsvm_status *status = join_calls(opened->asked, calls, &how, column, &whole);
    if (!status)
        status = tsvm_instance_new(opened->module, &whole.instance);
    if (!status)
        status = call_make(context, &whole, &result);
    if (!status)
        status = split(&how, result, 0, results);
    tsvm_value_free(result);
    tsvm_instance_free(whole.instance);
    call_free(&whole);
    free(column);
    return status;
}
