/* The message for a bad index, on every device. */
#include "ops/compute/primitives/indexing.h"

#include "vm/value/tensor.h"

tsvm_status *tsvm_bad_index(const tsvm_index_range *range, int64_t position, int64_t value) {
    int64_t at[TSVM_MAX_RANK] = {0};
    for (int d = range->index_rank - 1; d >= 0; d--) {
        at[d] = position % range->index_size[d];
        position /= range->index_size[d];
    }
    tsvm_text text = {0};
    tsvm_text_printf(&text, "index %" PRId64 " at position %s is out of range for ", value,
                     tsvm_show_ints(at, tsvm_max(range->index_rank, 1)).text);
    if (range->dim >= 0)
        tsvm_text_printf(&text, "dimension %d of size %" PRId64, range->dim, range->size);
    else
        tsvm_text_printf(&text, "%" PRId64 " elements", range->size);
    if (range->size > 0)
        tsvm_text_printf(&text, ": expected %" PRId64 " to %" PRId64,
                         range->from_end ? -range->size : 0, range->size - 1);
    tsvm_status *status = tsvm_text_check(&text);
    if (!status)
        status = tsvm_error(TSVM_ERR_INDEX, "%s", tsvm_text_string(&text));
    tsvm_text_free(&text);
    return status;
}
