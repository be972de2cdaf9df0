/* Shows values and reports to a program, as JSON, through json-c. */
#include "tools/runmodel/outputs/json_output.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "tools/runmodel/files.h"
#include "tools/runmodel/outputs/summary.h"
#include "tools/runmodel/text.h"

enum { ONE_LINE = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE };

document document_new(void) {
    json_object *root = json_object_new_object();
    return (document){root, root ? NULL : out_of_memory()};
}

tsvm_status *document_print(document *d, FILE *stream) {
    size_t length;
    const char *text =
        d->status ? NULL : json_object_to_json_string_length(d->root, ONE_LINE, &length);
    if (text) {
        print_json_safely(stream, text, length);
        fputc('\n', stream);
    }
    json_object_put(d->root);
    return text || d->status ? d->status : out_of_memory();
}

/* Takes `item`, which is NULL for null. */
static void attach(document *d, json_object *parent, const char *key, json_object *item) {
    if (!d->status && (key ? json_object_object_add(parent, key, item)
                           : json_object_array_add(parent, item)) != 0)
        d->status = out_of_memory();
    if (d->status)
        json_object_put(item);
}

/* The same for what a constructor gave, which is NULL where it failed. */
static json_object *add(document *d, json_object *parent, const char *key, json_object *item) {
    if (!item && !d->status)
        d->status = out_of_memory();
    attach(d, parent, key, item);
    return d->status ? NULL : item;
}

json_object *add_object(document *d, json_object *parent, const char *key) {
    return add(d, parent, key, json_object_new_object());
}

json_object *add_array(document *d, json_object *parent, const char *key) {
    return add(d, parent, key, json_object_new_array());
}

void add_text(document *d, json_object *parent, const char *key, const char *text) {
    add(d, parent, key, json_object_new_string(text));
}

void add_int(document *d, json_object *parent, const char *key, int64_t number) {
    add(d, parent, key, json_object_new_int64(number));
}

void add_bool(document *d, json_object *parent, const char *key, bool flag) {
    add(d, parent, key, json_object_new_boolean(flag));
}

static digits spell(double number, bool single) {
    return isfinite(number) ? show_float(number, single)
           : isnan(number)  ? (digits){"\"NaN\""}
           : number > 0     ? (digits){"\"Infinity\""}
                            : (digits){"\"-Infinity\""};
}

void add_double(document *d, json_object *parent, const char *key, double number) {
    add(d, parent, key, json_object_new_double_s(number, spell(number, false).text));
}

void add_float(document *d, json_object *parent, const char *key, double number) {
    add(d, parent, key, json_object_new_double_s(number, spell((float)number, true).text));
}

static void print_element(FILE *stream, const elements *all, size_t at) {
    bool single = all->dtype != widened(all->dtype);
    if (all->dtype == TSVM_BOOL8)
        fputs(all->ints[at] ? "true" : "false", stream);
    else if (widened(all->dtype) == TSVM_INT64)
        fprintf(stream, all->dtype == TSVM_UINT64 ? "%" PRIu64 : "%" PRId64, all->ints[at]);
    else if (widened(all->dtype) == TSVM_FLOAT64)
        fputs(spell(all->reals[at], single).text, stream);
    else
        fprintf(stream, "[%s,%s]", spell(all->reals[2 * at], single).text,
                spell(all->reals[2 * at + 1], single).text);
}

static tsvm_status *print_elements(FILE *stream, const void *tensor) {
    elements all;
    tsvm_status *status = read_elements(tensor, &all);
    if (!status)
        print_grid(stream, tensor, &all, print_element, ",");
    free(all.data);
    return status;
}

/* The elements go in as one text, since a node for each would take 30 times the tensor's memory. */
static void add_tensor(document *d, json_object *object, const tsvm_value *tensor) {
    add_text(d, object, "dtype", tsvm_dtype_name(tsvm_value_dtype(tensor)));
    json_object *shape = add_array(d, object, "shape");
    for (size_t i = 0; i < tsvm_value_rank(tensor); i++)
        add_int(d, shape, NULL, tsvm_value_sizes(tensor)[i]);
    json_object *data = add_array(d, object, "data");
    buffer text = {0};
    if (!d->status)
        d->status = print_to_buffer(print_elements, tensor, &text);
    d->text_size += text.size;
    if (!d->status && d->text_size > INT_MAX / 2)
        d->status = failure(TSVM_ERR_LIMIT, "the result is over 1 GB as JSON; save it with -o");
    if (d->status)
        free(text.bytes);
    else
        json_object_set_serializer(data, json_object_userdata_to_json_string, text.bytes,
                                   json_object_free_userdata);
}

static void add_plain(document *d, json_object *parent, const char *key, const tsvm_value *value) {
    double real = 0, imaginary = 0;
    const char *bytes = "";
    size_t length = 0;
    switch (tsvm_value_kind(value)) {
    case TSVM_BOOL:
        add_bool(d, parent, key, as_int(value));
        break;
    case TSVM_INT:
        add_int(d, parent, key, as_int(value));
        break;
    case TSVM_FLOAT:
        add_double(d, parent, key, as_float(value));
        break;
    case TSVM_COMPLEX:
        tsvm_status_free(tsvm_value_get_complex(value, &real, &imaginary));
        parent = add_array(d, parent, key);
        add_double(d, parent, NULL, real);
        add_double(d, parent, NULL, imaginary);
        break;
    case TSVM_STRING:
        tsvm_status_free(tsvm_value_get_string(value, &bytes, &length));
        add(d, parent, key,
            length < INT_MAX ? json_object_new_string_len(bytes, (int)length) : NULL);
        break;
    case TSVM_DEVICE:
        add_text(d, parent, key, tsvm_value_device(value));
        break;
    default:
        attach(d, parent, key, NULL);
    }
}

static void add_nested(document *d, json_object *parent, const char *key, const tsvm_value *value,
                       int depth);

/* JSON's keys are strings, so any other key becomes the string of its JSON. */
static void add_member(document *d, json_object *object, const tsvm_value *key,
                       const tsvm_value *value, int depth) {
    json_object *holder = json_object_new_array();
    if (!holder && !d->status)
        d->status = out_of_memory();
    add_nested(d, holder, NULL, key, depth);
    json_object *name = d->status ? NULL : json_object_array_get_idx(holder, 0);
    const char *text = json_object_is_type(name, json_type_string)
                           ? json_object_get_string(name)
                           : json_object_to_json_string_ext(name, ONE_LINE);
    if (!d->status && (!text || json_object_object_get_ex(object, text, NULL)))
        d->status = text ? failure(TSVM_ERR_VALUE, "two keys are alike in JSON; save with -o")
                         : out_of_memory();
    add_nested(d, object, text, value, depth);
    json_object_put(holder);
}

static void add_nested(document *d, json_object *parent, const char *key, const tsvm_value *value,
                       int depth) {
    if (d->status || (d->status = check_depth(depth)))
        return;
    if (is_tensor(value)) {
        add_tensor(d, add_object(d, parent, key), value);
    } else if (is_sequence(value)) {
        json_object *array = add_array(d, parent, key);
        for (size_t i = 0; i < tsvm_value_count(value); i++)
            add_nested(d, array, NULL, tsvm_value_item(value, i), depth + 1);
    } else if (is_container(value)) {
        json_object *object = add_object(d, parent, key);
        for (size_t i = 0; i < tsvm_value_count(value); i++)
            add_member(d, object, tsvm_value_key(value, i), tsvm_value_item(value, i), depth + 1);
    } else {
        add_plain(d, parent, key, value);
    }
}

void add_value(document *d, json_object *parent, const char *key, const tsvm_value *value) {
    add_nested(d, parent, key, value, 0);
}
