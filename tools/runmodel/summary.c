/* Shows values to a person. */
#include "tools/runmodel/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ELEMENTS = 16, /* of a tensor that is shown whole */
    FIRST_ELEMENTS = 8, /* of a larger one */
    MOST_ITEMS = 20,
    DEEPEST = 6,
};

void print_safely(FILE *stream, const char *bytes, size_t length) {
    const uint8_t *text = (const uint8_t *)bytes;
    for (size_t i = 0; i < length; i++) {
        /* In UTF-8, the C1 controls are C2 80 to C2 9F. */
        if (text[i] == 0xC2 && i + 1 < length && text[i + 1] >= 0x80 && text[i + 1] < 0xA0)
            fprintf(stream, "\\x%02x", text[++i]);
        else if ((text[i] < ' ' && text[i] != '\n' && text[i] != '\t') || text[i] == 0x7F)
            fprintf(stream, "\\x%02x", text[i]);
        else
            fputc(text[i], stream);
    }
}

/* A tensor's elements, in the widest dtype of their kind. */
typedef struct {
    tsvm_dtype dtype;
    size_t count;
    union {
        void *data;
        int64_t *ints;
        double *reals;
    };
} elements;

static tsvm_dtype widened(tsvm_dtype dtype) {
    if (dtype == TSVM_COMPLEX64 || dtype == TSVM_COMPLEX128)
        return TSVM_COMPLEX128;
    return dtype <= TSVM_INT64 || dtype == TSVM_BOOL8 ? TSVM_INT64 : TSVM_FLOAT64;
}

static void print_element(FILE *stream, const elements *all, size_t at) {
    if (all->dtype == TSVM_BOOL8)
        fputs(all->ints[at] ? "True" : "False", stream);
    else if (widened(all->dtype) == TSVM_INT64)
        fprintf(stream, "%" PRId64, all->ints[at]);
    else if (widened(all->dtype) == TSVM_FLOAT64)
        fprintf(stream, "%.6g", all->reals[at]);
    else
        fprintf(stream, "%.6g%+.6gj", all->reals[2 * at], all->reals[2 * at + 1]);
}

/* In nested brackets, from element `*at` on. */
static void print_grid(FILE *stream, const elements *all, const int64_t *sizes, size_t rank,
                       size_t *at) {
    if (rank == 0) {
        print_element(stream, all, (*at)++);
        return;
    }
    for (int64_t i = 0; i < sizes[0]; i++) {
        fputs(i == 0 ? "[" : ", ", stream);
        print_grid(stream, all, sizes + 1, rank - 1, at);
    }
    fputc(']', stream);
}

static void print_statistics(FILE *stream, const elements *all) {
    double least = INFINITY, most = -INFINITY, sum = 0;
    size_t nans = 0;
    for (size_t i = 0; i < all->count; i++) {
        double number = widened(all->dtype) == TSVM_INT64 ? (double)all->ints[i] : all->reals[i];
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
    size_t at = 0;
    if (all->count <= MOST_ELEMENTS) {
        fputs("  ", stream);
        print_grid(stream, all, tsvm_value_sizes(tensor), tsvm_value_rank(tensor), &at);
        return;
    }
    if (widened(all->dtype) != TSVM_COMPLEX128)
        print_statistics(stream, all);
    fprintf(stream, "\n%*s", 2 * depth + 2, "");
    for (; at < FIRST_ELEMENTS; at++) {
        print_element(stream, all, at);
        fputs(", ", stream);
    }
    fputs("...", stream);
}

static tsvm_status *print_tensor(FILE *stream, const tsvm_value *tensor, int depth) {
    elements all = {tsvm_value_dtype(tensor), tsvm_value_count(tensor)};
    fprintf(stream, "%s[", tsvm_dtype_name(all.dtype));
    for (size_t d = 0; d < tsvm_value_rank(tensor); d++)
        fprintf(stream, "%s%" PRId64, d > 0 ? ", " : "", tsvm_value_sizes(tensor)[d]);
    fputc(']', stream);
    if (strcmp(tsvm_value_device(tensor), "cpu") != 0)
        fprintf(stream, " on %s", tsvm_value_device(tensor));
    if (all.count == 0)
        return NULL;
    all.data = calloc(all.count, tsvm_dtype_size(widened(all.dtype)));
    if (!all.data)
        return out_of_memory();
    tsvm_status *status = tsvm_value_read(tensor, widened(all.dtype), all.data, all.count);
    if (!status)
        print_elements(stream, tensor, &all, depth);
    free(all.data);
    return status;
}

/* With the fewest digits that give the number back, and never like an int. */
static void print_float(FILE *stream, double number) {
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    fprintf(stream, "%s%s", text, text[strspn(text, "-0123456789")] ? "" : ".0");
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
        print_float(stream, real);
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
    tsvm_kind kind = tsvm_value_kind(value);
    if (kind == TSVM_TENSOR)
        return print_tensor(stream, value, depth);
    bool is_container = kind >= TSVM_TUPLE && kind <= TSVM_OBJECT;
    return is_container ? print_container(stream, value, depth) : print_plain(stream, value);
}

tsvm_status *print_summary(FILE *stream, const tsvm_value *value) {
    tsvm_status *status = print_value(stream, value, 0);
    fputc('\n', stream);
    return status;
}
