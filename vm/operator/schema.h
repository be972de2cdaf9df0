/* Operator schemas, in PyTorch's notation:
 *     aten::add_.Tensor(Tensor(a!) self, Tensor other, *, Scalar alpha=1) -> Tensor(a!)
 *
 * An argument may end with marks of our own, as in `bool train=False @training`. */
#pragma once

#include "vm/value/type.h"

enum { TSVM_MAX_ARGUMENTS = 64 }; /* in a schema, so that a set of them is one word */

/* What is known of an argument besides its type. */
enum {
    /* @training: the operator draws random numbers or updates arguments only where it is true. */
    TSVM_ARG_TRAINING = 1 << 0,
    /* @updated: written, though PyTorch's schema has no '!', as batch_norm's statistics are. */
    TSVM_ARG_UPDATED = 1 << 1,
    /* @host: a tensor of counts that may stay on the CPU, wherever the data is. */
    TSVM_ARG_HOST = 1 << 2,
    /* @pairs: a list with two items for each dimension. */
    TSVM_ARG_PAIRS = 1 << 3,
    /* @only_default: any other value is unsupported. */
    TSVM_ARG_ONLY_DEFAULT = 1 << 4,
    /* @operand: a ScalarType that may not be the result's dtype. */
    TSVM_ARG_OPERAND = 1 << 5,
    /* @weight: a matrix, or a list with some, that is read only as aten::linear's weight is. */
    TSVM_ARG_WEIGHT = 1 << 6,
    /* @complex: TSVM_GIVES_COMPLEX holds only where it is true. */
    TSVM_ARG_COMPLEX = 1 << 7,
    /* @wanted: tensors whose gradients are asked for, and which so can't be constants. */
    TSVM_ARG_WANTED = 1 << 8,
    /* The types ScalarType and Layout, which are otherwise ints, give these two. */
    TSVM_ARG_DTYPE = 1 << 9,
    TSVM_ARG_LAYOUT = 1 << 10,
};

typedef struct {
    const char *name; /* "" for most results */
    const tsvm_type *type;
    /* The N of int[N] or float[N], which one number may fill; else 0. */
    uint8_t repeat;
    /* The letter of its alias set, or of its items' set; '*' for the wildcard; 0 for none. */
    char alias;
    bool written; /* marked with '!' */
    uint16_t marks;
    bool keyword_only;
    bool has_default;
    tsvm_value default_value; /* of its type: `int[2] stride=1` gives [1, 1] */
} tsvm_argument;

typedef struct {
    const char *name;      /* "aten::add_" */
    const char *full_name; /* "aten::add_.Tensor"; the same as `name` with no overload name */
    tsvm_argument *arguments, *results;
    uint32_t argument_count, result_count;
    bool variadic; /* ends with "...": any further arguments, of any type */
} tsvm_schema;

/* The schema lives in `arena`, but its defaults are counted: finish it, even after a failure. */
tsvm_status *tsvm_schema_parse(tsvm_arena *arena, const char *text, tsvm_schema *out);
void tsvm_schema_finish(tsvm_schema *schema);

/* What a schema's type variables stand for in one call. All zeros is none yet. */
typedef struct {
    struct {
        const char *name;
        const tsvm_type *type;
    } items[4];
    size_t count;
} tsvm_bindings;

/* Whether a value of type `actual` passes for `formal` with no conversion. A variable is bound
 * where it first appears. A list passes for a list of optional tensors, or of numbers, as well. */
bool tsvm_type_match(const tsvm_type *formal, const tsvm_type *actual, tsvm_bindings *bindings);
/* `formal` with its variables filled in; one that is unbound becomes Never. */
tsvm_status *tsvm_type_substitute(tsvm_arena *arena, const tsvm_type *formal,
                                  const tsvm_bindings *bindings, const tsvm_type **out);
