/* Brings the several spellings of an operator to one, so that no fusion learns two. Above all it
 * undoes the decompositions of torch.export.
 *
 * One forward walk offers each operator to a rule. A rule matches a pattern that ends at its node,
 * adds the canonical form in front, and removes what is then unused. */
#pragma once

#include "loader/passes/passes.h"
#include "ops/compute/primitives/formulas.h"

/* A number, or an int that the model computes. With neither, `number` is negative. */
typedef struct {
    const tsvm_ssa *symbol;
    int64_t number;
} tsvm_known_size;

typedef struct {
    int rank;
    tsvm_known_size at[TSVM_MAX_RANK];
} tsvm_known_sizes;

typedef struct {
    tsvm_optimiser *opt;
    tsvm_arena arena;
    /* By id, for the values that the walk started with; NULL where nothing was inferred. */
    tsvm_known_sizes **sizes;
    uint32_t value_count;
} tsvm_canonicaliser;

/* ---- Sizes --------------------------------------------------------------------------------- */

/* The items of a list of ints that nothing edits, negative ones too. False for any other list. */
bool tsvm_read_int_list(const tsvm_canonicaliser *c, const tsvm_ssa *list, tsvm_known_sizes *out);
/* False where not even the rank is known. */
bool tsvm_known_sizes_of(const tsvm_canonicaliser *c, const tsvm_ssa *value, tsvm_known_sizes *out);
/* Infers the sizes of a node's result from those of its inputs. */
tsvm_status *tsvm_note_sizes(tsvm_canonicaliser *c, const tsvm_node *node);
/* Whether they are known to be equal in `count` dimensions. */
bool tsvm_sizes_agree(const tsvm_known_size *a, const tsvm_known_size *b, int count);
bool tsvm_have_same_sizes(const tsvm_canonicaliser *c, const tsvm_ssa *a, const tsvm_ssa *b);

/* ---- Matching and rewriting ---------------------------------------------------------------- */

/* The node that gives `value`, if it has that role or that formula and writes nothing; else NULL.
 */
tsvm_node *tsvm_producer(const tsvm_ssa *value, tsvm_op_role role);
tsvm_node *tsvm_formula_producer(const tsvm_ssa *value, tsvm_formula formula);
/* The same for `view` and `reshape`. */
tsvm_node *tsvm_reshape_producer(const tsvm_ssa *value);
bool tsvm_is_constant_real(const tsvm_ssa *value, double number);
/* TSVM_NO_DTYPE where it is not known. */
tsvm_dtype tsvm_known_dtype(const tsvm_ssa *value);
bool tsvm_is_known_floating(const tsvm_ssa *value);

/* As tsvm_emit, with defaults for the arguments after `count`. */
tsvm_status *tsvm_emit_call(tsvm_optimiser *opt, tsvm_node *before, const char *full_name,
                            tsvm_ssa *const *inputs, size_t count, tsvm_ssa **out);
/* Calls an operator that takes a tensor and two ints. */
tsvm_status *tsvm_emit_with_ints(tsvm_optimiser *opt, tsvm_node *before, const char *full_name,
                                 tsvm_ssa *tensor, int64_t first, int64_t second, tsvm_ssa **out);
/* Puts a value that was just emitted in the place of the node's first result, with all that is
 * known of that result. It may share memory only with what nothing writes. */
tsvm_status *tsvm_supersede(tsvm_canonicaliser *c, tsvm_node *node, tsvm_ssa *value);
/* Removes a pure node that has no users, and then those that only it used. */
void tsvm_remove_unused(tsvm_optimiser *opt, tsvm_node *node);

/* ---- Rules --------------------------------------------------------------------------------- */

/* For an operator whose row has a canonical form. */
tsvm_status *tsvm_respell(tsvm_canonicaliser *c, tsvm_node *node);
/* For `view`, `reshape`, `expand` and `alias`. */
tsvm_status *tsvm_drop_idle_view(tsvm_canonicaliser *c, tsvm_node *node);
tsvm_status *tsvm_permute_to_transpose(tsvm_canonicaliser *c, tsvm_node *node);
/* For `clone`, `contiguous` and `to`. */
tsvm_status *tsvm_drop_idle_copy(tsvm_canonicaliser *c, tsvm_node *node);
/* For `to`. */
tsvm_status *tsvm_drop_round_trip(tsvm_canonicaliser *c, tsvm_node *node);
tsvm_status *tsvm_drop_idle_scatter(tsvm_canonicaliser *c, tsvm_node *node);
/* For `mul` and `div`. */
tsvm_status *tsvm_recompose_activation(tsvm_canonicaliser *c, tsvm_node *node);
/* For `addmm`, `mm` and `matmul`. */
tsvm_status *tsvm_recompose_linear(tsvm_canonicaliser *c, tsvm_node *node);
/* For `bmm` and `matmul`. */
tsvm_status *tsvm_recompose_matmul(tsvm_canonicaliser *c, tsvm_node *node);
tsvm_status *tsvm_recompose_attention(tsvm_canonicaliser *c, tsvm_node *node);
/* For `where`. */
tsvm_status *tsvm_recompose_safe_softmax(tsvm_canonicaliser *c, tsvm_node *node);
