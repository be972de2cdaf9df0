/* Compares a result with the one that PyTorch gave. */
#include "tools/runmodel/commands/compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/runmodel/files.h"
#include "tools/runmodel/outputs/summary.h"

typedef struct {
    double relative, absolute;
} bounds;

/* A plain float is held to this too, since it is most often a float32 tensor's item. */
static const bounds float32_bounds = {1e-4, 1e-4};

static double mean_magnitude(const elements *all) {
    double sum = 0, finite = 0;
    for (size_t i = 0; i < all->count; i++) {
        sum += isfinite(all->reals[i]) ? fabs(all->reals[i]) : 0;
        finite += isfinite(all->reals[i]) != 0;
    }
    return finite ? sum / finite : 0;
}

/* A half type may differ in its last few bits, at its own size or at that of the other elements.
 * Any fixed absolute bound that wide would let zeros pass for small numbers. */
static bounds bounds_for(const elements *wanted) {
    if (wanted->dtype == TSVM_FLOAT64 || wanted->dtype == TSVM_COMPLEX128)
        return (bounds){1e-7, 1e-7};
    if (wanted->dtype != TSVM_FLOAT16 && wanted->dtype != TSVM_BFLOAT16)
        return float32_bounds;
    double epsilon = wanted->dtype == TSVM_FLOAT16 ? 0x1p-10 : 0x1p-7;
    double subnormal = wanted->dtype == TSVM_FLOAT16 ? 0x1p-24 : 0x1p-133;
    return (bounds){4 * epsilon, fmax(2 * epsilon * mean_magnitude(wanted), subnormal)};
}

static bool is_close(double got, double wanted, bounds usual, tolerance *allowed) {
    if (!isfinite(got) || !isfinite(wanted))
        return got == wanted || (isnan(got) && isnan(wanted));
    allowed->largest = fmax(allowed->largest, fabs(got - wanted));
    double relative = isnan(allowed->relative) ? usual.relative : allowed->relative;
    double absolute = isnan(allowed->absolute) ? usual.absolute : allowed->absolute;
    return fabs(got - wanted) <= absolute + relative * fabs(wanted);
}

static tsvm_status *compare_elements(const elements *got, const elements *wanted,
                                     tolerance *allowed) {
    bounds usual = bounds_for(wanted);
    tsvm_dtype wide = widened(got->dtype);
    size_t parts = wide == TSVM_COMPLEX128 ? 2 : 1, wrong = 0, first = 0;
    for (size_t i = 0; i < got->count * parts; i++) {
        bool same = wide == TSVM_INT64 ? got->ints[i] == wanted->ints[i]
                                       : is_close(got->reals[i], wanted->reals[i], usual, allowed);
        if (!same && wrong++ == 0)
            first = i;
    }
    return wrong == 0
               ? NULL
               : failure(TSVM_ERR_VALUE,
                         "%zu of %zu numbers differ; at element %zu, expected %.9g, but got %.9g",
                         wrong, got->count * parts, first / parts, real_element(wanted, first),
                         real_element(got, first));
}

static tsvm_status *compare_tensors(const tsvm_value *result, const tsvm_value *expected,
                                    tolerance *allowed) {
    if (!same_layout(result, expected))
        return failure(TSVM_ERR_VALUE, "expected %s%s, but got %s%s",
                       tsvm_dtype_name(tsvm_value_dtype(expected)), show_sizes(expected).text,
                       tsvm_dtype_name(tsvm_value_dtype(result)), show_sizes(result).text);
    elements got, wanted = {0};
    tsvm_status *status = read_elements(result, &got);
    if (!status)
        status = read_elements(expected, &wanted);
    if (!status)
        status = compare_elements(&got, &wanted, allowed);
    free(got.data);
    free(wanted.data);
    return status;
}

static tsvm_status *print_value(FILE *stream, const void *value) {
    return print_summary(stream, value);
}

/* Two plain values are equal where they print alike. Of any others, the first lines say how they
 * differ. */
static tsvm_status *compare_printed(const tsvm_value *result, const tsvm_value *expected) {
    buffer got, wanted = {0};
    tsvm_status *status = print_to_buffer(print_value, result, &got);
    if (!status)
        status = print_to_buffer(print_value, expected, &wanted);
    if (!status && strcmp(got.bytes, wanted.bytes) != 0)
        status =
            failure(TSVM_ERR_VALUE, "expected %.*s, but got %.*s", (int)strcspn(wanted.bytes, "\n"),
                    (char *)wanted.bytes, (int)strcspn(got.bytes, "\n"), (char *)got.bytes);
    free(got.bytes);
    free(wanted.bytes);
    return status;
}

static tsvm_status *compare_at(const char *path, const tsvm_value *result,
                               const tsvm_value *expected, tolerance *allowed, int depth);

static tsvm_status *compare_items(const char *path, const tsvm_value *result,
                                  const tsvm_value *expected, tolerance *allowed, int depth) {
    TRY(check_depth(depth));
    for (size_t i = 0; i < tsvm_value_count(expected); i++) {
        if (!is_sequence(expected))
            TRY(about(path,
                      compare_printed(tsvm_value_key(result, i), tsvm_value_key(expected, i))));
        char *inner;
        TRY(path_of_item(path, expected, i, &inner));
        tsvm_status *status = compare_at(inner, tsvm_value_item(result, i),
                                         tsvm_value_item(expected, i), allowed, depth + 1);
        free(inner);
        TRY(status);
    }
    return NULL;
}

static tsvm_status *compare_at(const char *path, const tsvm_value *result,
                               const tsvm_value *expected, tolerance *allowed, int depth) {
    bool alike = tsvm_value_kind(result) == tsvm_value_kind(expected);
    if (alike && is_tensor(result))
        return about(path, compare_tensors(result, expected, allowed));
    if (alike && is_container(result) && tsvm_value_count(result) == tsvm_value_count(expected))
        return compare_items(path, result, expected, allowed, depth);
    if (alike && tsvm_value_kind(result) == TSVM_FLOAT &&
        is_close(as_float(result), as_float(expected), float32_bounds, allowed))
        return NULL;
    return about(path, compare_printed(result, expected));
}

tsvm_status *compare(const tsvm_value *result, const tsvm_value *expected, tolerance *allowed) {
    return compare_at("result", result, expected, allowed, 0);
}

static void add_reals(const double *got, const double *earlier, size_t count, drift *moved) {
    double distance = 0, norm = 0;
    for (size_t i = 0; i < count; i++) {
        bool same = got[i] == earlier[i] || (isnan(got[i]) && isnan(earlier[i]));
        double difference = same                         ? 0
                            : isnan(got[i] - earlier[i]) ? INFINITY
                                                         : fabs(got[i] - earlier[i]);
        moved->largest = fmax(moved->largest, difference);
        distance += difference * difference;
        norm += isfinite(earlier[i]) ? earlier[i] * earlier[i] : 0;
    }
    moved->relative = fmax(moved->relative, distance > 0 ? sqrt(distance / norm) : 0);
}

static tsvm_status *add_tensor(const tsvm_value *result, const tsvm_value *earlier, drift *moved) {
    elements got, had = {0};
    tsvm_status *status = read_elements(result, &got);
    if (!status)
        status = read_elements(earlier, &had);
    tsvm_dtype wide = widened(tsvm_value_dtype(result));
    if (!status && wide != TSVM_INT64)
        add_reals(got.reals, had.reals, got.count * (wide == TSVM_COMPLEX128 ? 2 : 1), moved);
    for (size_t i = 0; !status && wide == TSVM_INT64 && i < got.count; i++, moved->exact++)
        moved->changed += got.ints[i] != had.ints[i];
    free(got.data);
    free(had.data);
    return status;
}

static tsvm_status *add_drift(const tsvm_value *result, const tsvm_value *earlier, drift *moved,
                              int depth) {
    TRY(check_depth(depth));
    if (tsvm_value_kind(result) != tsvm_value_kind(earlier) ||
        (is_tensor(result) && !same_layout(result, earlier)) ||
        (is_container(result) && tsvm_value_count(result) != tsvm_value_count(earlier))) {
        moved->reshaped++;
    } else if (is_tensor(result)) {
        return add_tensor(result, earlier, moved);
    } else if (is_container(result)) {
        for (size_t i = 0; i < tsvm_value_count(result); i++)
            TRY(add_drift(tsvm_value_item(result, i), tsvm_value_item(earlier, i), moved,
                          depth + 1));
    } else if (tsvm_value_kind(result) == TSVM_FLOAT) {
        add_reals(&(double){as_float(result)}, &(double){as_float(earlier)}, 1, moved);
    } else if (tsvm_value_kind(result) != TSVM_NONE) {
        tsvm_status *difference = compare_printed(result, earlier);
        moved->exact++;
        moved->changed += difference != NULL;
        tsvm_status_free(difference);
    }
    return NULL;
}

tsvm_status *measure_drift(const tsvm_value *result, const tsvm_value *earlier, drift *moved) {
    return add_drift(result, earlier, moved, 0);
}
