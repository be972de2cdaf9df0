/* Pytrees: how the flat inputs and outputs of a graph nest in Python's containers. */
#pragma once

#include "loader/export/translator.h"

/* It lies in scratch. */
typedef struct tsvm_tree tsvm_tree;
struct tsvm_tree {
    tsvm_kind kind; /* a tuple, a list or a dict; None for a leaf */
    size_t count;
    tsvm_tree *items;
    const char *class_name; /* of a named tuple */
    size_t leaf;            /* a leaf's position among the leaves */
    /* Its key or its field's name; NULL where `number` is its key or its position. */
    const char *name;
    int64_t number;

    const tsvm_type *type;
    /* Of an input: its value once it is checked, and its name in messages, such as batch['ids']. */
    tsvm_ssa *value;
    const char *path;
};

/* Reads `in_spec` or `out_spec` from a signature, and counts its leaves. */
tsvm_status *tsvm_read_tree(tsvm_translator *t, const json_object *signature, const char *key,
                            tsvm_tree *out, size_t *leaf_count);
/* Gives each part its type, from those of the leaves. */
tsvm_status *tsvm_type_tree(tsvm_translator *t, tsvm_tree *tree, const tsvm_type *const *leaves);
/* The key of an item of a dict. */
tsvm_status *tsvm_build_key(tsvm_translator *t, const tsvm_tree *item, tsvm_ssa **out);
/* Builds the containers of a tree that has its types. */
tsvm_status *tsvm_build_tree(tsvm_translator *t, const tsvm_tree *tree, tsvm_ssa *const *leaves,
                             tsvm_ssa **out);
