/* Shows values to a person. */
#include "tools/runmodel/outputs/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/runmodel/text.h"

enum {
    MOST_ELEMENTS = 16, /* of a tensor that is shown whole */
    FIRST_ELEMENTS = 8, /* of a larger one */
    MOST_ITEMS = 20,
    DEEPEST = 6,
};

static void print_element(FILE *stream, const elements *all, size_t at) {
    if (all->dtype == TSVM_BOOL8)
        fputs(all->ints[at] ? "True" : "False", stream);
    else if (widened(all->dtype) == TSVM_INT64)
        fprintf(stream, all->dtype == TSVM_UINT64 ? "%" PRIu64 : "%" PRId64, all->ints[at]);
    else if (widened(all->dtype) == TSVM_FLOAT64)
        fprintf(stream, "%.6g", all->reals[at]);
    else
        fprintf(stream, "%.6g%+.6gj", all->reals[2 * at], all->reals[2 * at + 1]);
}

static void print_nested(FILE *stream, const elements *all, element_printer *print,
                         const char *comma, const int64_t *sizes, size_t rank, size_t *at) {
    if (rank == 0) {
        print(stream, all, (*at)++);
        return;
    }
    fputc('[', stream);
    for (int64_t i = 0; i < sizes[0] && all->count > 0; i++) {
        fputs(i > 0 ? comma : "", stream);
        print_nested(stream, all, print, comma, sizes + 1, rank - 1, at);
    }
    fputc(']', stream);
}

void print_grid(FILE *stream, const tsvm_value *tensor, const elements *all, element_printer *print,
                const char *comma) {
    print_nested(stream, all, print, comma, tsvm_value_sizes(tensor), tsvm_value_rank(tensor),
                 &(size_t){0});
}

static void print_statistics(FILE *stream, const elements *all) {
    double least = INFINITY, most = -INFINITY, sum = 0;
    size_t nans = 0;
    for (size_t i = 0; i < all->count; i++) {
        double number = real_element(all, i);
        least = fmin(least, number);
        most = fmax(most, number);
        sum += isnan(number) ? 0 : number;
        nans += isnan(number) != 0;
    }
    if (nans < all->count)
        fprintf(stream, "  min %.6g  mean %.6g  max %.6g", least, sum / (double)(all->count - nans),
                most);
    if (nans > 0)
        fprintf(stream, "  %zu NaN", nans);
}

static void print_elements(FILE *stream, const tsvm_value *tensor, const elements *all, int depth) {
    if (all->count <= MOST_ELEMENTS) {
        fputs("  ", stream);
        print_grid(stream, tensor, all, print_element, ", ");
        return;
    }
    if (widened(all->dtype) != TSVM_COMPLEX128)
        print_statistics(stream, all);
    fprintf(stream, "\n%*s", 2 * depth + 2, "");
    for (size_t at = 0; at < FIRST_ELEMENTS; at++) {
        print_element(stream, all, at);
        fputs(", ", stream);
    }
    fputs("...", stream);
}

static tsvm_status *print_tensor(FILE *stream, const tsvm_value *tensor, int depth) {
    fprintf(stream, "%s%s", tsvm_dtype_name(tsvm_value_dtype(tensor)), show_sizes(tensor).text);
    if (strcmp(tsvm_value_device(tensor), "cpu") != 0)
        fprintf(stream, " on %s", tsvm_value_device(tensor));
    elements all;
    tsvm_status *status = read_elements(tensor, &all);
    if (!status && all.count > 0)
        print_elements(stream, tensor, &all, depth);
    free(all.data);
    return status;
}

static tsvm_status *print_plain(FILE *stream, const tsvm_value *value) {
    bool flag;
    int64_t whole;
    double real, imaginary;
    const char *bytes;
    size_t length;
    switch (tsvm_value_kind(value)) {
    case TSVM_BOOL:
        TRY(tsvm_value_get_bool(value, &flag));
        fputs(flag ? "True" : "False", stream);
        return NULL;
    case TSVM_INT:
        TRY(tsvm_value_get_int(value, &whole));
        fprintf(stream, "%" PRId64, whole);
        return NULL;
    case TSVM_FLOAT:
        TRY(tsvm_value_get_float(value, &real));
        fputs(show_float(real, false).text, stream);
        return NULL;
    case TSVM_COMPLEX:
        TRY(tsvm_value_get_complex(value, &real, &imaginary));
        fprintf(stream, "%.15g%+.15gj", real, imaginary);
        return NULL;
    case TSVM_STRING:
        TRY(tsvm_value_get_string(value, &bytes, &length));
        fputc('"', stream);
        print_safely(stream, bytes, length);
        fputc('"', stream);
        return NULL;
    case TSVM_DEVICE:
        fputs(tsvm_value_device(value), stream);
        return NULL;
    default:
        fputs(tsvm_value_kind(value) == TSVM_NONE ? "None" : "an opaque value", stream);
        return NULL;
    }
}

static tsvm_status *print_value(FILE *stream, const tsvm_value *value, int depth);

static tsvm_status *print_container(FILE *stream, const tsvm_value *value, int depth) {
    static const char *const names[] = {[TSVM_TUPLE] = "tuple",
                                        [TSVM_LIST] = "list",
                                        [TSVM_DICT] = "dict",
                                        [TSVM_OBJECT] = "object"};
    size_t count = tsvm_value_count(value);
    fprintf(stream, "%s of %zu", names[tsvm_value_kind(value)], count);
    for (size_t i = 0; i < count && depth < DEEPEST; i++) {
        fprintf(stream, "\n%*s", 2 * depth + 2, "");
        if (i == MOST_ITEMS) {
            fprintf(stream, "... and %zu more", count - i);
            break;
        }
        const tsvm_value *key = tsvm_value_key(value, i);
        if (key)
            TRY(print_value(stream, key, depth + 1));
        else
            fprintf(stream, "%zu", i);
        fputs(": ", stream);
        TRY(print_value(stream, tsvm_value_item(value, i), depth + 1));
    }
    return NULL;
}

static tsvm_status *print_value(FILE *stream, const tsvm_value *value, int depth) {
    if (is_tensor(value))
        return print_tensor(stream, value, depth);
    return is_container(value) ? print_container(stream, value, depth) : print_plain(stream, value);
}

tsvm_status *print_summary(FILE *stream, const tsvm_value *value) {
    tsvm_status *status = print_value(stream, value, 0);
    fputc('\n', stream);
    return status;
}
