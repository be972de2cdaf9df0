/* Which views a model has made, and the writes that PyTorch refuses while gradients are on. */
#pragma once

#include "vm/device/tape.h"
#include "vm/operator/call.h"

/* Takes a result of the running operator that shares its storage. */
tsvm_status *tsvm_note_view(tsvm_op_call *call, tsvm_tensor *view);

/* `is_tracked` says whether any argument of the running operator has a history. */
tsvm_status *tsvm_check_write(const tsvm_op_call *call, const tsvm_tensor *target, bool is_tracked);

/* The kind of a view whose memory has been written, though its kind forbids that. Otherwise
 * TSVM_VIEW_WRITABLE. */
tsvm_view_kind tsvm_stale_view_kind(const tsvm_tape *tape, const tsvm_tensor *x);
/* `what` comes before "modified inplace" in the message. */
tsvm_status *tsvm_refuse_view(tsvm_view_kind kind, const char *what);
