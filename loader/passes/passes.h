/* What the passes share. docs/optimiser.md describes their order and their rules. */
#pragma once

#include "loader/passes/optimise.h"
#include "ops/compute/primitives/formulas.h"

/* A function that a method of the root can reach. */
typedef struct {
    tsvm_function *function;
    tsvm_graph *graph;
    uint32_t search; /* the latest search for reachable code that found it */
    /* The alias analysis has a cell for each value whose id is below `cell_count`, and one more for
     * the result. */
    uint32_t first_cell, cell_count;
} tsvm_unit;

/* What holds for all objects of a class. */
typedef struct {
    uint32_t first_cell; /* of its attributes */
    bool *assigned;      /* for each attribute: whether the model or the host may assign it */
    size_t object_count; /* in the module's state */
    tsvm_value object;   /* one of those, borrowed */
    bool is_constructed; /* while the model runs */
} tsvm_class_facts;

/* A member of a set of values that may share memory, or hold one another. */
typedef struct {
    uint32_t parent;
    uint8_t effects;
} tsvm_cell;

/* What may happen to a member of such a set. */
enum {
    TSVM_WRITTEN = 1 << 0,  /* a tensor's elements change */
    TSVM_RESHAPED = 1 << 1, /* a tensor's sizes or strides change */
    TSVM_EDITED = 1 << 2,   /* a container's items change */
    TSVM_FOREIGN = 1 << 3,  /* it is state, or comes from the host */
    TSVM_OBSERVED = 1 << 4, /* it goes to the host, or its identity is tested */
    TSVM_CHANGED = TSVM_WRITTEN | TSVM_RESHAPED | TSVM_EDITED,
    TSVM_ANY_EFFECT = TSVM_CHANGED | TSVM_FOREIGN | TSVM_OBSERVED,
};

typedef struct {
    const tsvm_tensor *tensor;
    uint32_t cell;
} tsvm_state_tensor;

typedef struct {
    tsvm_program *program;
    tsvm_registry *registry;
    tsvm_exec *exec;
    tsvm_arena arena;
    tsvm_unit *unit; /* the one that is being rewritten */
    bool changed;

    TSVM_ARRAY(tsvm_unit *) units;
    tsvm_map unit_of, facts_of_class;
    uint32_t search; /* counts the searches for reachable code */
    bool reshapes;   /* some operator changes a tensor's sizes in place */

    /* The state's cells come first in every analysis: globals, and then attributes. */
    TSVM_ARRAY(tsvm_cell) state_cells, cells;
    TSVM_ARRAY(tsvm_state_tensor) state_tensors;
    uint8_t foreign_effects;

    size_t nodes_inlined, bytes_folded;
    tsvm_heap *folding_heap;
    tsvm_map prepared_weights, weight_uses;
    tsvm_map narrow_storages, narrow_readers; /* by their sources; and how many uses each has */
    TSVM_ARRAY(tsvm_value) held;              /* released when the passes end */
} tsvm_optimiser;

/* Frees what the analyses and the passes have made. */
void tsvm_optimiser_finish(tsvm_optimiser *opt);

/* ---- Analyses ------------------------------------------------------------------------------ */

/* Once, at the start: finds the state's objects and tensors, and what they share. */
tsvm_status *tsvm_find_reachable_state(tsvm_optimiser *opt);
/* Finds the units, and the attributes that they assign. */
tsvm_status *tsvm_find_reachable_code(tsvm_optimiser *opt);
tsvm_class_facts *tsvm_facts_of_class(const tsvm_optimiser *opt, const tsvm_class *class_of);

void tsvm_unite_cells(tsvm_cell *cells, uint32_t a, uint32_t b);
tsvm_status *tsvm_analyse_aliases(tsvm_optimiser *opt);
/* For a value of the current unit. One that is newer than the analysis may have any effect. */
unsigned tsvm_effects_on(tsvm_optimiser *opt, const tsvm_ssa *value);
/* The same number for the values of the current unit that may share memory. It is below the count
 * of cells, unless the value is a constant, holds nothing, or is newer than the analysis. */
uint32_t tsvm_alias_set_of(tsvm_optimiser *opt, const tsvm_ssa *value);
/* What the model itself does to a part of the state. */
unsigned tsvm_effects_on_cell(tsvm_optimiser *opt, uint32_t cell);
/* Fills in the program's `changes`. */
tsvm_status *tsvm_list_changing_state(tsvm_optimiser *opt);
/* Whether a value of the type can be or hold a tensor, a list or a dict. Objects don't count. */
bool tsvm_type_is_mutable(const tsvm_type *type);
/* Whether it can hold nothing but numbers, strings, tensors and members of enums. */
bool tsvm_type_is_data(const tsvm_type *type);

/* An empty row for NULL, and for a node that is no operator. */
const tsvm_op_def *tsvm_row_of(const tsvm_node *node);
static inline tsvm_op_role tsvm_role_of(const tsvm_node *node) {
    return tsvm_row_of(node)->role;
}

/* Whether it is that formula's operator, and writes nothing. */
static inline bool tsvm_applies_formula(const tsvm_node *node, tsvm_formula formula) {
    const tsvm_op_def *row = tsvm_row_of(node);
    return (row->flags & TSVM_OP_FORMULA) && (tsvm_formula)row->variant == formula &&
           !node->op->written;
}
/* The levels that a value is dequantised from, where they and all else about it are constant. */
const tsvm_tensor *tsvm_levels_of_weight(const tsvm_ssa *value);

/* For an OPERATOR node: its flags, less those that a constant `training=False` rules out. */
uint32_t tsvm_active_flags(const tsvm_node *node);
/* Whether running the node, with its blocks, does nothing but make its outputs or fail a check. */
bool tsvm_is_pure(const tsvm_node *node);
/* Whether an OPERATOR node's results are new, and share nothing with its arguments. */
bool tsvm_gives_fresh_results(const tsvm_node *node);
/* Whether what `from` reads is still the same at `to`, which comes later in the same block. */
bool tsvm_can_delay(const tsvm_node *from, const tsvm_node *to);
bool tsvm_always_raises(const tsvm_block *block);

/* ---- Passes, each over the current unit ---------------------------------------------------- */

tsvm_status *tsvm_remove_unreachable(tsvm_optimiser *opt);
tsvm_status *tsvm_simplify(tsvm_optimiser *opt);
tsvm_status *tsvm_canonicalise(tsvm_optimiser *opt);
tsvm_status *tsvm_eliminate_common_subexpressions(tsvm_optimiser *opt);
tsvm_status *tsvm_remove_dead_code(tsvm_optimiser *opt);
/* Changes no code, but adds to the program's `refusals`. */
tsvm_status *tsvm_find_refusals(tsvm_optimiser *opt);
tsvm_status *tsvm_fuse_quantised(tsvm_optimiser *opt);
tsvm_status *tsvm_fold_dequantised(tsvm_optimiser *opt);
tsvm_status *tsvm_pool_first(tsvm_optimiser *opt);
tsvm_status *tsvm_activate_first(tsvm_optimiser *opt);
tsvm_status *tsvm_fuse_products(tsvm_optimiser *opt);
tsvm_status *tsvm_fuse_attention(tsvm_optimiser *opt);
tsvm_status *tsvm_share_heads(tsvm_optimiser *opt);
tsvm_status *tsvm_fuse_rms_norms(tsvm_optimiser *opt);
tsvm_status *tsvm_fuse_rotary_embeddings(tsvm_optimiser *opt);
tsvm_status *tsvm_fuse_chains(tsvm_optimiser *opt);
tsvm_status *tsvm_prepare_marked_weights(tsvm_optimiser *opt);
tsvm_status *tsvm_pack_both_ways(tsvm_optimiser *opt);
/* Over all units, and changes no code. */
tsvm_status *tsvm_list_weights(tsvm_optimiser *opt, tsvm_weight_list *out);
tsvm_status *tsvm_fuse_shuffles(tsvm_optimiser *opt);
tsvm_status *tsvm_update_in_place(tsvm_optimiser *opt);
tsvm_status *tsvm_choose_layouts(tsvm_optimiser *opt);
tsvm_status *tsvm_extend_cats(tsvm_optimiser *opt);
tsvm_status *tsvm_convolve_into_cats(tsvm_optimiser *opt);
tsvm_status *tsvm_pair_convolutions(tsvm_optimiser *opt);

/* ---- Rewriting ----------------------------------------------------------------------------- */

typedef tsvm_status *tsvm_visit_fn(tsvm_optimiser *opt, tsvm_node *node, void *context);
/* Visits each node before those in its blocks. `visit` may remove the node and later ones; what it
 * adds in front of the node is skipped. */
tsvm_status *tsvm_visit_nodes(tsvm_optimiser *opt, tsvm_block *block, tsvm_visit_fn *visit,
                              void *context);

static inline tsvm_cursor tsvm_before(const tsvm_optimiser *opt, tsvm_node *node) {
    return (tsvm_cursor){opt->unit->graph, node, node->site};
}
static inline tsvm_block *tsvm_block_of(const tsvm_ssa *value) {
    return value->node ? value->node->block : value->block;
}
static inline bool tsvm_is_tensor(const tsvm_ssa *value) {
    return value->type->kind == TSVM_TYPE_TENSOR;
}
/* The node that holds the value's only use, or NULL. */
static inline tsvm_node *tsvm_only_user(const tsvm_ssa *value) {
    return value->uses && !value->uses->next ? value->uses->user : NULL;
}
static inline bool tsvm_is_constant_int(const tsvm_ssa *value, int64_t number) {
    const tsvm_value *constant = tsvm_constant_of(value);
    return constant && (constant->kind == TSVM_INT || constant->kind == TSVM_BOOL) &&
           constant->i == number;
}
/* False unless the value is a constant int or float. */
bool tsvm_constant_real(const tsvm_ssa *value, double *out);
/* Whether the input is always None. */
static inline bool tsvm_lacks_input(const tsvm_node *node, size_t at) {
    const tsvm_value *constant = tsvm_constant_of(tsvm_input(node, at));
    return constant ? constant->kind == TSVM_NONE
                    : tsvm_input(node, at)->type->kind == TSVM_TYPE_NONE;
}
/* Whether every input from `first` on is a constant. */
bool tsvm_has_constants_from(const tsvm_node *node, uint32_t first);

/* These add a node in front of `before`, and give its first output. The constant is borrowed, and
 * is a number, a string, None, a tensor or an opaque value. */
tsvm_status *tsvm_emit(tsvm_optimiser *opt, tsvm_node *before, const char *full_name,
                       tsvm_ssa *const *inputs, size_t count, tsvm_ssa **out);
tsvm_status *tsvm_emit_constant(tsvm_optimiser *opt, tsvm_node *before, tsvm_value constant,
                                tsvm_ssa **out);
/* Takes a reference, and holds it until the passes end. */
tsvm_status *tsvm_hold(tsvm_optimiser *opt, tsvm_value value);
/* Gives an operator of the optimiser's the name that errors and profiles show. */
tsvm_status *tsvm_rename_node(tsvm_optimiser *opt, tsvm_node *node, const char *prefix,
                              const char *name);
/* The values that a node reads, in the passes' arena, with `spare` more slots after them. */
tsvm_status *tsvm_copy_inputs(tsvm_optimiser *opt, const tsvm_node *node, size_t spare,
                              tsvm_ssa ***out);

/* Makes the users of an output or a parameter read `replacement`, which is visible at `at`. */
tsvm_status *tsvm_substitute(tsvm_optimiser *opt, tsvm_node *at, tsvm_ssa *old,
                             tsvm_ssa *replacement);
/* Both remove a node that has one output. The constant is borrowed. */
tsvm_status *tsvm_replace_node(tsvm_optimiser *opt, tsvm_node *node, tsvm_ssa *replacement);
tsvm_status *tsvm_replace_with_constant(tsvm_optimiser *opt, tsvm_node *node, tsvm_value constant);
void tsvm_remove(tsvm_optimiser *opt, tsvm_node *node);
