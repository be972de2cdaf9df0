/* Between calls a model shares nothing with the host, which may refill or free whatever it passed.
 *
 * The host's memory is lent for a call with no copy, but under tensors and objects of the call's
 * own, and each tensor that comes to view it is listed. Any that outlives the call is being kept,
 * wherever that may be, and takes a copy. So the cost follows what a call borrows, and not the
 * state's size. */
#pragma once

#include "vm/device/unshare.h"
#include "vm/value/cycles.h"

typedef struct {
    tsvm_value hosts, own;
    bool inner; /* a part of an object, which the host can reach only through that */
} tsvm_loan;

/* All zeros is none. */
typedef struct {
    /* The running code can keep a value. Otherwise the host's tensors are used as they are. */
    bool active;
    TSVM_ARRAY(tsvm_loan) list; /* holds both sides */
    tsvm_map index;             /* from the host's side to the call's, past the first few */
    TSVM_ARRAY(tsvm_tensor *) views;
    tsvm_suspects *suspects;
} tsvm_loans;

/* Makes them active. The copy of a host's object goes to `suspects`. */
tsvm_status *tsvm_loans_begin(tsvm_loans *loans, tsvm_suspects *suspects);
/* These two take a value from tsvm_import. What the model does to an argument's sizes or attributes
 * is written back, and to a custom operator's result is not. */
tsvm_status *tsvm_borrow_argument(tsvm_loans *loans, tsvm_value *slot);
tsvm_status *tsvm_borrow_result(tsvm_loans *loans, tsvm_value *slot);
/* Lists the tensors in a back end's copy of the arguments, which stand for the host's. */
tsvm_status *tsvm_note_moved_arguments(tsvm_loans *loans, tsvm_value arguments);
/* After each operator. `written` is its first argument where that is written, or else None. */
tsvm_status *tsvm_note_views(tsvm_loans *loans, tsvm_value written, const tsvm_value *results,
                             size_t count);

/* The two steps that end the loans, even after a failure. First the host's tensors and objects
 * learn of their changes. */
tsvm_status *tsvm_loans_write_back(tsvm_loans *loans, tsvm_ref *keeper);
/* Then what is kept gets its own memory. The back end need not be entered. After a failure some may
 * still view the host's, so the state that kept them must go. */
tsvm_status *tsvm_loans_end(tsvm_loans *loans, tsvm_exec *exec, bool entered,
                            tsvm_unshare_policy policy);

void tsvm_loans_free(tsvm_loans *loans);
