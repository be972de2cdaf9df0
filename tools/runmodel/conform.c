/* Gives a value from a file or a literal the type that its parameter has. */
#include "tools/runmodel/conform.h"

#include <stdlib.h>
#include <string.h>

#include "tools/runmodel/values.h"

static const tsvm_type *without_optional(const tsvm_type *type) {
    return tsvm_type_kind_of(type) == TSVM_OPTIONAL ? tsvm_type_item(type, 0) : type;
}

bool is_type(const tsvm_type *type, tsvm_kind kind) {
    return tsvm_type_kind_of(without_optional(type)) == kind;
}

bool is_list_of_tensors(const tsvm_type *type) {
    return is_type(type, TSVM_LIST) &&
           is_type(tsvm_type_item(without_optional(type), 0), TSVM_TENSOR);
}

static bool find_dtype(const char *name, tsvm_dtype *out) {
    for (*out = 0; *out <= LAST_DTYPE; ++*out)
        if (tsvm_dtype_name(*out) && strcmp(name, tsvm_dtype_name(*out)) == 0)
            return true;
    return false;
}

tsvm_status *parse_dtype_name(const char *name, tsvm_dtype *out) {
    if (find_dtype(name, out))
        return NULL;
    return failure(ERR_USAGE, "expected a dtype such as float32, int64 or bool, but got \"%s\"",
                   name);
}

static tsvm_status *cast_tensor(const tsvm_value *tensor, tsvm_dtype dtype, tsvm_value **out) {
    if (dtype == NO_CAST || dtype == tsvm_value_dtype(tensor))
        return tsvm_value_share(tensor, out);
    TRY(tsvm_value_new_tensor(dtype, tsvm_value_sizes(tensor), tsvm_value_rank(tensor), NULL, out));
    return drop_on_failure(
        tsvm_value_read(tensor, dtype, tsvm_value_data(*out), tsvm_value_count(tensor)), out);
}

typedef struct {
    int64_t sizes[MOST_RANK];
    size_t rank;
    tsvm_kind widest; /* bool, int or float */
    char *next;       /* where the next element goes, or NULL while they are only checked */
} grid;

/* JSON lacks these numbers, so --json writes them as strings. */
static bool is_spelled_number(const tsvm_value *value) {
    const char *text = as_text(value);
    return strcmp(text, "NaN") == 0 || strcmp(text + (*text == '-'), "Infinity") == 0;
}

static bool visit_number(grid *g, const tsvm_value *value) {
    tsvm_kind kind = is_spelled_number(value) ? TSVM_FLOAT : tsvm_value_kind(value);
    g->widest = kind > g->widest ? kind : g->widest;
    int64_t whole = as_int(value);
    double real = is_spelled_number(value) ? strtod(as_text(value), NULL) : as_float(value);
    if (g->next)
        g->next = mempcpy(g->next, g->widest == TSVM_FLOAT ? (void *)&real : &whole, sizeof whole);
    return kind == TSVM_BOOL || kind == TSVM_INT || kind == TSVM_FLOAT;
}

/* Whether the value is a full grid of numbers from this dimension on. */
static bool visit_grid(grid *g, const tsvm_value *value, size_t dimension) {
    if (dimension == g->rank)
        return visit_number(g, value);
    bool full = is_sequence(value) && (int64_t)tsvm_value_count(value) == g->sizes[dimension];
    for (size_t i = 0; full && i < tsvm_value_count(value); i++)
        full = visit_grid(g, tsvm_value_item(value, i), dimension + 1);
    return full;
}

/* Without a cast the dtype is bool, int64 or float32, as from torch.tensor. */
static tsvm_status *tensor_from_numbers(const tsvm_value *numbers, tsvm_dtype cast,
                                        tsvm_value **out) {
    grid g = {0};
    for (const tsvm_value *first = numbers; is_sequence(first) && g.rank < MOST_RANK;
         first = tsvm_value_item(first, 0))
        g.sizes[g.rank++] = (int64_t)tsvm_value_count(first);
    if (!visit_grid(&g, numbers, 0))
        return failure(TSVM_ERR_TYPE, "expected a tensor, or numbers in lists of equal lengths");
    tsvm_dtype dtype = g.widest == TSVM_BOOL  ? TSVM_BOOL8
                       : g.widest == TSVM_INT ? TSVM_INT64
                                              : TSVM_FLOAT32;
    tsvm_value *exact;
    TRY(tsvm_value_new_tensor(widened(dtype), g.sizes, g.rank, NULL, &exact));
    g.next = tsvm_value_data(exact);
    visit_grid(&g, numbers, 0);
    tsvm_status *status = cast_tensor(exact, cast == NO_CAST ? dtype : cast, out);
    tsvm_value_free(exact);
    return status;
}

/* A dict stands for a tensor in the form that --json prints, or where it holds nothing else. */
static tsvm_status *to_tensor(const tsvm_value *value, tsvm_dtype cast, int depth,
                              tsvm_value **out) {
    if (is_tensor(value))
        return cast_tensor(value, cast, out);
    if (tsvm_value_kind(value) != TSVM_DICT)
        return tensor_from_numbers(value, cast, out);
    TRY(check_depth(depth));
    if (tsvm_value_count(value) == 1)
        return to_tensor(tsvm_value_item(value, 0), cast, depth + 1, out);
    const tsvm_value *data = tsvm_value_find(value, "data");
    if (!data || !*text_at(value, "dtype"))
        return failure(TSVM_ERR_TYPE,
                       "expected a tensor, but got %zu named items; FILE:KEY picks one",
                       tsvm_value_count(value));
    if (cast == NO_CAST && !find_dtype(text_at(value, "dtype"), &cast))
        return failure(TSVM_ERR_VALUE, "there is no dtype \"%s\"", text_at(value, "dtype"));
    if (widened(cast) == TSVM_COMPLEX128)
        return failure(TSVM_ERR_UNSUPPORTED, "a complex tensor can't come from JSON; use .npy");
    return tensor_from_numbers(data, cast, out);
}

/* What a part of an argument should become. Either may be NULL. */
typedef struct {
    const tsvm_type *type;
    const tsvm_value *spec;
} target;

/* Where the items of an exported model's dict or list differ, their type is a union, and only the
 * spec says which member each one is. */
static const tsvm_type *narrow(target wanted) {
    const tsvm_type *type = without_optional(wanted.type);
    if (!wanted.spec || tsvm_type_kind_of(type) != TSVM_UNION)
        return type;
    const tsvm_value *items = tsvm_value_find(wanted.spec, "items");
    tsvm_kind kind = items                                   ? tsvm_value_kind(items)
                     : tsvm_value_find(wanted.spec, "sizes") ? TSVM_TENSOR
                                                             : TSVM_NONE;
    for (size_t i = 0; i < tsvm_type_count(type); i++) {
        const tsvm_type *member = tsvm_type_item(type, i);
        if (tsvm_type_kind_of(member) == kind &&
            (kind != TSVM_TUPLE || tsvm_type_count(member) == tsvm_value_count(items)))
            return member;
    }
    return type;
}

/* A dict's item goes by its `key` where that is text, and any other by its index. */
static target target_of_item(target whole, size_t index, const tsvm_value *key) {
    const tsvm_value *specs = whole.spec ? tsvm_value_find(whole.spec, "items") : NULL;
    size_t which = is_type(whole.type, TSVM_DICT) ? 1 : is_type(whole.type, TSVM_TUPLE) ? index : 0;
    target item = {tsvm_type_item(whole.type, which)};
    if (specs)
        item.spec =
            *as_text(key) ? tsvm_value_find(specs, as_text(key)) : tsvm_value_item(specs, index);
    return item;
}

static tsvm_status *conform_at(const tsvm_value *value, target wanted, tsvm_dtype cast, int depth,
                               tsvm_value **out);

static tsvm_status *add_item(values *items, const tsvm_value *value, target wanted, tsvm_dtype cast,
                             int depth) {
    tsvm_value *item;
    TRY(check_depth(depth));
    TRY(conform_at(value, wanted, cast, depth + 1, &item));
    return values_add(items, item);
}

static tsvm_status *add_key(values *keys, const tsvm_value *key, const tsvm_type *type) {
    const char *text = as_text(key);
    char *end = NULL;
    int64_t whole = is_type(type, TSVM_INT) ? strtoll(text, &end, 10) : 0;
    double real = is_type(type, TSVM_FLOAT) ? strtod(text, &end) : 0;
    if (!end || end == text || *end)
        return values_add_shared(keys, key);
    tsvm_value *number;
    TRY(is_type(type, TSVM_INT) ? tsvm_value_new_int(whole, &number)
                                : tsvm_value_new_float(real, &number));
    return values_add(keys, number);
}

static tsvm_status *add_items(values *keys, values *items, const tsvm_value *value, target wanted,
                              tsvm_dtype cast, int depth) {
    for (size_t i = 0; i < tsvm_value_count(value); i++) {
        const tsvm_value *key = tsvm_value_key(value, i);
        target item = target_of_item(wanted, i, key);
        /* With no spec it could not be told which member it is, and the call would blame its type.
         */
        if (*as_text(key) && wanted.spec && !item.spec && is_type(item.type, TSVM_UNION))
            return failure(TSVM_ERR_VALUE, "the key '%s' is none that the model was exported with",
                           as_text(key));
        TRY(keys ? add_key(keys, key, tsvm_type_item(wanted.type, 0)) : NULL);
        TRY(add_item(items, tsvm_value_item(value, i), item, cast, depth));
    }
    return NULL;
}

static bool has_field(const tsvm_type *type, const char *key) {
    const char *name;
    for (size_t i = 0; (name = tsvm_type_field_name(type, i)); i++)
        if (strcmp(name, key) == 0)
            return true;
    return false;
}

/* A named tuple may come as a dict of its fields. */
static tsvm_status *add_fields(values *items, const tsvm_value *dict, target wanted,
                               tsvm_dtype cast, int depth) {
    const char *name;
    for (size_t i = 0; i < tsvm_value_count(dict); i++)
        if (!has_field(wanted.type, name = as_text(tsvm_value_key(dict, i))))
            return failure(TSVM_ERR_TYPE, "the key '%s' is no field of %s", name,
                           tsvm_type_class_name(wanted.type));
    for (size_t i = 0; (name = tsvm_type_field_name(wanted.type, i)); i++) {
        const tsvm_value *field = tsvm_value_find(dict, name);
        if (!field)
            return failure(TSVM_ERR_TYPE, "the field '%s' is missing", name);
        TRY(add_item(items, field, target_of_item(wanted, i, NULL), cast, depth));
    }
    return NULL;
}

static tsvm_status *conform_at(const tsvm_value *value, target wanted, tsvm_dtype cast, int depth,
                               tsvm_value **out) {
    values keys = {0}, items = {0};
    const tsvm_type *type = wanted.type = narrow(wanted);
    tsvm_kind kind = tsvm_value_kind(value);
    if (is_type(type, TSVM_TENSOR) && kind != TSVM_NONE)
        return to_tensor(value, cast, depth, out);
    if (is_type(type, TSVM_FLOAT) && kind == TSVM_INT)
        return tsvm_value_new_float(as_float(value), out);
    if (is_list_of_tensors(type) && kind == TSVM_TENSOR)
        return values_to_list(add_item(&items, value, target_of_item(wanted, 0, NULL), cast, depth),
                              &items, out);
    if (is_type(type, TSVM_LIST) && is_sequence(value))
        return values_to_list(add_items(NULL, &items, value, wanted, cast, depth), &items, out);
    if (is_type(type, TSVM_TUPLE) && is_sequence(value))
        return values_to_tuple(add_items(NULL, &items, value, wanted, cast, depth), &items, out);
    if (is_type(type, TSVM_TUPLE) && tsvm_type_class_name(type) && kind == TSVM_DICT)
        return values_to_tuple(add_fields(&items, value, wanted, cast, depth), &items, out);
    if (is_type(type, TSVM_DICT) && kind == TSVM_DICT)
        return values_to_dict(add_items(&keys, &items, value, wanted, cast, depth), &keys, &items,
                              out);
    return kind == TSVM_TENSOR ? cast_tensor(value, cast, out) : tsvm_value_share(value, out);
}

tsvm_status *conform(const tsvm_value *value, const tsvm_method *method, size_t parameter,
                     tsvm_dtype cast, tsvm_value **out) {
    tsvm_value *spec;
    TRY(tsvm_method_parameter_spec(method, parameter, &spec));
    target wanted = {tsvm_method_type_of_parameter(method, parameter),
                     is_container(spec) ? spec : NULL};
    tsvm_status *status = conform_at(value, wanted, cast, 0, out);
    tsvm_value_free(spec);
    return status;
}

tsvm_status *conform_tensor(const tsvm_value *value, tsvm_dtype cast, tsvm_value **out) {
    return to_tensor(value, cast, 0, out);
}
