/* What an archive knows of an argument beyond its type: dtypes, sizes, keys and fixed values. It is
 * there to be shown, and to make inputs from. The checks that a call must pass are in the code. */
#pragma once

#include "vm/value/tensor.h"
#include "vm/value/type.h"

/* The size of a dimension, or an int argument. It is fixed where `least` equals `most`, symbolic
 * where it has a `symbol`, and otherwise a mere example. */
typedef struct {
    int64_t example;     /* what it was when the model was saved */
    int64_t least, most; /* inclusive; INT64_MAX is no bound */
    const char *symbol;  /* such as "s0" or "2*s0 + 1"; else NULL. Equal symbols are equal sizes. */
} tsvm_size_spec;

/* A tree with the shape of the argument. Its parts are in the program's arena. */
typedef struct tsvm_input_spec tsvm_input_spec;
struct tsvm_input_spec {
    tsvm_kind kind;   /* a tensor, tuple, list or dict; any other kind has a `value` */
    tsvm_dtype dtype; /* of a tensor */
    /* A tensor has `count` sizes, a container `count` items, and a symbolic int one size. */
    size_t count;
    tsvm_size_spec *sizes;
    tsvm_input_spec *items;
    /* Both are references of their own. */
    tsvm_value key;   /* of an item of a dict */
    tsvm_value value; /* an example, or with `is_fixed` the only value that is accepted */
    bool is_fixed;
};

static inline bool tsvm_input_spec_is_container(const tsvm_input_spec *spec) {
    return spec->kind == TSVM_TUPLE || spec->kind == TSVM_LIST || spec->kind == TSVM_DICT;
}

/* Gives a zeroed spec its kind, and `count` zeroed sizes or items. */
tsvm_status *tsvm_input_spec_start(tsvm_arena *arena, tsvm_kind kind, size_t count,
                                   tsvm_input_spec *spec);
/* Fills in a zeroed spec from an example, of which it keeps no tensor. An object becomes None. */
tsvm_status *tsvm_input_spec_from_example(tsvm_arena *arena, tsvm_value example,
                                          tsvm_input_spec *spec);
/* Releases its values. A parameter's is finished with its program, even if it is half built. */
void tsvm_input_spec_finish(tsvm_input_spec *spec);
