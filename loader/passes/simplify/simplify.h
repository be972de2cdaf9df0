/* The simplifier: one forward walk that inlines, freezes, folds and prunes, so that each step sees
 * the results of all before it.
 *
 * A rule looks at one node. It may add nodes in front of it and remove it, and then the walk goes
 * on with the first that it added. */
#pragma once

#include "loader/passes/passes.h"

/* All zeros is nothing known. */
typedef struct {
    /* The value after an in-place change, which later nodes read instead. */
    tsvm_ssa *successor;
    /* An earlier tensor of the same rank, which holds that fact for both. */
    tsvm_ssa *rank_source;
    /* The part of the initial state that it is. Its contents may change. */
    const tsvm_value *state;
    int8_t rank_plus_one, dtype_plus_one;
    bool is_complex; /* which may be known where the dtype is not */
    /* For a list that was built here: only readers have had it so far, and in which loop. */
    bool is_private;
    uint16_t loop_depth;
} tsvm_facts;

typedef struct {
    tsvm_optimiser *opt;
    TSVM_ARRAY(tsvm_facts) facts;
    /* The tensors whose rank a check has established, until the end of the check's block. */
    TSVM_ARRAY(tsvm_ssa *) checked;
    /* For the inliner: from a callee's values to the caller's, and a node's inputs. */
    TSVM_ARRAY(tsvm_ssa *) copies, inputs;
    int depth; /* of blocks and inlined calls */
    int loop_depth;
} tsvm_simplifier;

/* For a value that the walk has reached. */
static inline tsvm_facts *tsvm_facts_of(const tsvm_simplifier *s, const tsvm_ssa *value) {
    return &s->facts.items[value->id];
}

/* Copies a CALL's callee in front of it, and makes its users read the copy's result. */
tsvm_status *tsvm_inline_call(tsvm_simplifier *s, tsvm_node *call, bool *inlined);

void tsvm_note_parameters(tsvm_simplifier *s);
/* GLOBAL and GET_ATTR. */
tsvm_status *tsvm_freeze(tsvm_simplifier *s, tsvm_node *node);
/* What the value is known to be, as a constant or as a part of the state; else NULL. */
const tsvm_value *tsvm_known_value(const tsvm_simplifier *s, const tsvm_ssa *value);

/* OPERATOR, TUPLE and LIST with constant inputs. */
tsvm_status *tsvm_fold(tsvm_simplifier *s, tsvm_node *node);
/* Runs an OPERATOR node on `args` now, and makes its results constants, unless it fails. */
tsvm_status *tsvm_evaluate(tsvm_optimiser *opt, tsvm_node *node, const tsvm_value *args);

/* IF and LOOP, before and after the walk enters their blocks. */
tsvm_status *tsvm_prune(tsvm_simplifier *s, tsvm_node *node);
tsvm_status *tsvm_merge_branches(tsvm_simplifier *s, tsvm_node *node);

/* Tuples, lists, casts and tests of type. */
tsvm_status *tsvm_simplify_container(tsvm_simplifier *s, tsvm_node *node);
/* Notes what a node that stays does to the lists and tensors that it is given. */
void tsvm_note_uses(tsvm_simplifier *s, tsvm_node *node);
/* The node that built a list, if the list still holds that node's inputs; else NULL. */
const tsvm_node *tsvm_unedited_list(const tsvm_simplifier *s, const tsvm_ssa *list);

/* Questions about rank, dtype and sizes, and operators that do nothing. */
tsvm_status *tsvm_simplify_tensor(tsvm_simplifier *s, tsvm_node *node);
/* Both leave the node as it is unless its weight can stay narrow. The first is for an operator that
 * may be folded, and the second for the roles INT8_PRODUCT and INT4_PRODUCT. */
tsvm_status *tsvm_fold_narrow(tsvm_optimiser *opt, tsvm_node *node);
tsvm_status *tsvm_unwrap_narrow_product(tsvm_optimiser *opt, tsvm_node *node);
/* Whether an operator on constants may be another spelling of a cast that the first would take. */
bool tsvm_awaits_narrow_fold(const tsvm_optimiser *opt, const tsvm_node *node);
tsvm_status *tsvm_select_first(tsvm_simplifier *s, tsvm_node *select);
/* UNPACK and OPERATOR, on quantised tensors. */
tsvm_status *tsvm_lower_quantised(tsvm_simplifier *s, tsvm_node *node);
/* The dtype of an OPERATOR's first result, where it follows from quantisation; else -1. */
tsvm_dtype tsvm_infer_quantised(const tsvm_simplifier *s, const tsvm_node *node);
/* Whether a node with outputs dequantises what may be a product's weight, and so must stay. */
bool tsvm_may_be_weight(const tsvm_node *node);
/* Turns a view of a dequantised constant into a dequantised view. */
tsvm_status *tsvm_view_weight_first(tsvm_optimiser *opt, tsvm_node *node);
/* Notes the ranks and dtypes of the outputs of a node that stays, and what a check proves. */
tsvm_status *tsvm_infer(tsvm_simplifier *s, tsvm_node *node);
/* Each is -1 where it is not known. */
int tsvm_rank_of(const tsvm_simplifier *s, const tsvm_ssa *value);
tsvm_dtype tsvm_dtype_of(const tsvm_simplifier *s, const tsvm_ssa *value);
bool tsvm_is_known_complex(const tsvm_simplifier *s, const tsvm_ssa *value);
