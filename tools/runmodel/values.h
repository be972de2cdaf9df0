/* Conveniences for making and reading values. */
#pragma once

#include "tools/runmodel/errors.h"

/* A growing list of values that it owns. All zeros is an empty one. */
typedef struct {
    tsvm_value **items;
    size_t count, capacity;
} values;

/* Takes `value`, even on failure. */
tsvm_status *values_add(values *list, tsvm_value *value);
tsvm_status *values_add_text(values *list, const char *text);
tsvm_status *values_add_shared(values *list, const tsvm_value *value);
void values_free(values *list);
/* Each ends a function that filled the lists with that status: it makes the container unless that
 * is a failure, and frees the lists. */
tsvm_status *values_to_list(tsvm_status *status, values *items, tsvm_value **out);
tsvm_status *values_to_tuple(tsvm_status *status, values *items, tsvm_value **out);
tsvm_status *values_to_dict(tsvm_status *status, values *keys, values *items, tsvm_value **out);

/* Each is false for NULL. */
bool is_tensor(const tsvm_value *value);
bool is_sequence(const tsvm_value *value);
bool is_container(const tsvm_value *value);

/* "" and 0 for NULL, or for a value of another kind. A bool counts as an int, and both as floats.
 */
const char *as_text(const tsvm_value *value);
int64_t as_int(const tsvm_value *value);
double as_float(const tsvm_value *value);
/* The same for an item of a dict. */
const char *text_at(const tsvm_value *dict, const char *key);
int64_t int_at(const tsvm_value *dict, const char *key);

/* Returns `status`. Where that is a failure, frees `*out` and clears it. */
tsvm_status *drop_on_failure(tsvm_status *status, tsvm_value **out);

/* The value itself, or the first tensor that it holds; NULL where there is none. */
const tsvm_value *find_tensor(const tsvm_value *value);
/* The same for a result, which must have one. */
tsvm_status *first_tensor(const tsvm_value *result, const tsvm_value **out);
/* Whether two tensors have one dtype and the same sizes. */
bool same_layout(const tsvm_value *a, const tsvm_value *b);
/* Tensors of one layout, along a new first dimension, or with `has_batch` along their own of
 * size 1. */
tsvm_status *stack_tensors(const tsvm_value *const *tensors, size_t count, bool has_batch,
                           tsvm_value **out);
/* `path`, a dot unless that is empty, and the item's key or index. From malloc. */
tsvm_status *path_of_item(const char *path, const tsvm_value *container, size_t index, char **out);

enum { LAST_DTYPE = TSVM_FLOAT8_E8M0FNU };
enum { DEEPEST_VALUE = 100 };

/* For a function that recurses into containers, since one may hold itself. */
tsvm_status *check_depth(int depth);

enum { MOST_RANK = 16 };

typedef struct {
    char text[512];
} shown;

/* As in "[1, 3]". */
shown show_sizes(const tsvm_value *tensor);

/* A tensor's elements in row-major order, each in the widest dtype of its kind. */
typedef struct {
    tsvm_dtype dtype; /* the tensor's own */
    size_t count;
    union {
        void *data;
        int64_t *ints;
        double *reals; /* two for a complex number */
    };
} elements;

/* int64, float64 or complex128. */
tsvm_dtype widened(tsvm_dtype dtype);
/* Free the data whether this succeeds or not. */
tsvm_status *read_elements(const tsvm_value *tensor, elements *out);
/* Not for complex numbers. */
bool is_unsigned(tsvm_dtype dtype);
double real_element(const elements *all, size_t at);
