/* Shows values to a program, as JSON. */
#include "tools/runmodel/json_output.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "tools/runmodel/files.h"
#include "tools/runmodel/summary.h"
#include "tools/runmodel/text.h"

void print_json_number(FILE *stream, double number, bool single) {
    if (isfinite(number))
        print_float(stream, number, single);
    else
        print_json_text(stream, isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
}

static void print_element(FILE *stream, const elements *all, size_t at) {
    bool single = all->dtype != widened(all->dtype);
    if (all->dtype == TSVM_BOOL8) {
        fputs(all->ints[at] ? "true" : "false", stream);
    } else if (widened(all->dtype) == TSVM_INT64) {
        fprintf(stream, "%" PRId64, all->ints[at]);
    } else if (widened(all->dtype) == TSVM_FLOAT64) {
        print_json_number(stream, all->reals[at], single);
    } else {
        fputc('[', stream);
        print_json_number(stream, all->reals[2 * at], single);
        fputs(", ", stream);
        print_json_number(stream, all->reals[2 * at + 1], single);
        fputc(']', stream);
    }
}

static tsvm_status *print_tensor(FILE *stream, const tsvm_value *tensor) {
    elements all;
    tsvm_status *status = read_elements(tensor, &all);
    if (!status) {
        fprintf(stream, "{\"dtype\": \"%s\", \"shape\": ", tsvm_dtype_name(all.dtype));
        fputs(show_sizes(tensor).text, stream);
        fputs(", \"data\": ", stream);
        print_grid(stream, tensor, &all, print_element);
        fputc('}', stream);
    }
    free(all.data);
    return status;
}

static tsvm_status *print_plain(FILE *stream, const tsvm_value *value) {
    double parts[2];
    const char *bytes;
    size_t length;
    switch (tsvm_value_kind(value)) {
    case TSVM_BOOL:
        fputs(as_int(value) ? "true" : "false", stream);
        return NULL;
    case TSVM_INT:
        fprintf(stream, "%" PRId64, as_int(value));
        return NULL;
    case TSVM_FLOAT:
        print_json_number(stream, as_float(value), false);
        return NULL;
    case TSVM_COMPLEX:
        TRY(tsvm_value_get_complex(value, &parts[0], &parts[1]));
        print_element(stream, &(elements){TSVM_COMPLEX128, 1, {parts}}, 0);
        return NULL;
    case TSVM_STRING:
        TRY(tsvm_value_get_string(value, &bytes, &length));
        print_json_string(stream, bytes, length);
        return NULL;
    case TSVM_DEVICE:
        print_json_text(stream, tsvm_value_device(value));
        return NULL;
    default:
        fputs("null", stream);
        return NULL;
    }
}

static tsvm_status *print_whole(FILE *stream, const void *value) {
    return print_json(stream, value);
}

/* JSON's keys are strings, so any other key becomes the string of its JSON. */
static tsvm_status *print_key(FILE *stream, const tsvm_value *key) {
    if (tsvm_value_kind(key) == TSVM_STRING)
        return print_plain(stream, key);
    buffer text;
    tsvm_status *status = print_to_buffer(print_whole, key, &text);
    if (!status)
        print_json_string(stream, text.bytes, text.size);
    free(text.bytes);
    return status;
}

static tsvm_status *print_value(FILE *stream, const tsvm_value *value, int depth) {
    if (!is_container(value))
        return is_tensor(value) ? print_tensor(stream, value) : print_plain(stream, value);
    TRY(check_depth(depth));
    fputc(is_sequence(value) ? '[' : '{', stream);
    for (size_t i = 0; i < tsvm_value_count(value); i++) {
        fputs(i > 0 ? ", " : "", stream);
        if (!is_sequence(value)) {
            TRY(print_key(stream, tsvm_value_key(value, i)));
            fputs(": ", stream);
        }
        TRY(print_value(stream, tsvm_value_item(value, i), depth + 1));
    }
    fputc(is_sequence(value) ? ']' : '}', stream);
    return NULL;
}

tsvm_status *print_json(FILE *stream, const tsvm_value *value) {
    return print_value(stream, value, 0);
}
