/* Writes a call's result into the host's own tensors. */
#include "ops/compute/primitives/iterator.h"
#include "ops/compute/primitives/pointwise.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/dispatch/session.h"
#include "vm/operator/tensors.h"
#include "vm/value/copy.h"

typedef struct {
    const tsvm_tensor *source;
    tsvm_tensor *target;
} delivery;

typedef TSVM_ARRAY(delivery) deliveries;

static tsvm_status *mismatch(tsvm_code code, tsvm_value result, tsvm_value target) {
    tsvm_text text = {0};
    tsvm_text_printf(&text, "expected `into` to match the result, but it has ");
    tsvm_text_add_brief(&text, target);
    tsvm_text_printf(&text, " for ");
    tsvm_text_add_brief(&text, result);
    tsvm_status *status = tsvm_status_new(code, tsvm_text_string(&text));
    tsvm_text_free(&text);
    return status;
}

static tsvm_status *pair_tensors(deliveries *all, tsvm_value result, tsvm_value target) {
    if (result.kind != TSVM_TENSOR || result.tensor->dtype != target.tensor->dtype ||
        result.tensor->kind != TSVM_PLAIN || target.tensor->kind != TSVM_PLAIN)
        return mismatch(TSVM_ERR_TYPE, result, target);
    if (!tsvm_same_sizes(result.tensor, target.tensor))
        return mismatch(TSVM_ERR_SHAPE, result, target);
    TSVM_TRY(tsvm_expect_no_self_overlap(target.tensor));
    return TSVM_PUSH(all, (delivery){result.tensor, target.tensor});
}

static bool is_sequence(tsvm_value value) {
    return value.kind == TSVM_TUPLE || value.kind == TSVM_LIST;
}

static tsvm_status *pair_up(deliveries *all, tsvm_value result, tsvm_value target, int depth) {
    if (target.kind == TSVM_NONE)
        return NULL;
    if (target.kind == TSVM_TENSOR)
        return pair_tensors(all, result, target);
    if (depth == TSVM_MAX_NESTING)
        return tsvm_nested_too_deep();
    size_t count, result_count;
    const tsvm_value *items = tsvm_children(target, &count);
    const tsvm_value *results = tsvm_children(result, &result_count);
    if (target.kind == TSVM_DICT && result.kind == TSVM_DICT) {
        for (size_t i = 0; i < count; i += 2) {
            const tsvm_dict_entry *found = tsvm_dict_find(result.dict, items[i]);
            TSVM_TRY(found ? pair_up(all, found->item, items[i + 1], depth + 1)
                           : tsvm_error(TSVM_ERR_INDEX, "`into` has a key that the result lacks"));
        }
        return NULL;
    }
    if (!is_sequence(target) || !is_sequence(result) || count != result_count)
        return mismatch(TSVM_ERR_TYPE, result, target);
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(pair_up(all, results[i], items[i], depth + 1));
    return NULL;
}

static tsvm_status *copy(tsvm_exec *exec, const tsvm_tensor *target, const tsvm_tensor *source) {
    tsvm_session *session = exec->backend_state;
    tsvm_op_call call = {exec, .device = tsvm_device_of(target)};
    tsvm_copy job;
    tsvm_loop_for_copy(&job.loop, target, source);
    TSVM_TRY(tsvm_session_admit(session, source->storage));
    TSVM_TRY(tsvm_session_admit(session, target->storage));
    TSVM_TRY(tsvm_run_copy(&call, &job));
    TSVM_TRY(tsvm_session_keep(session, source->storage, false));
    return tsvm_session_keep(session, target->storage, true);
}

/* Leaves the source on the target's device, and in memory that no target can be. */
static tsvm_status *stage(tsvm_exec *exec, delivery *each) {
    const tsvm_tensor *source = each->source;
    tsvm_op_call call = {exec, .device = tsvm_device_of(each->target)};
    if (!tsvm_same_device(tsvm_device_of(source), call.device)) {
        tsvm_value moved;
        TSVM_TRY(tsvm_replicate_once((tsvm_replicator){exec, call.device, TSVM_FOR_HOST},
                                     tsvm_of_tensor((tsvm_tensor *)source), &moved));
        each->source = moved.tensor;
        return tsvm_exec_hold(exec, moved.ref);
    }
    if (!source->storage->owned_by_host)
        return NULL;
    tsvm_tensor *staged;
    TSVM_TRY(tsvm_empty_strided(&call, source->dtype, source->rank, source->size, NULL, &staged));
    each->source = staged;
    return copy(exec, staged, source);
}

static tsvm_status *deliver(tsvm_exec *exec, deliveries *all, tsvm_value result,
                            tsvm_value targets) {
    TSVM_TRY(pair_up(all, result, targets, 0));
    for (size_t i = 0; i < all->count; i++) {
        TSVM_TRY(tsvm_prepare_write(tsvm_of_tensor(all->items[i].target)));
        TSVM_TRY(stage(exec, &all->items[i]));
    }
    for (size_t i = 0; i < all->count; i++)
        TSVM_TRY(copy(exec, all->items[i].target, all->items[i].source));
    return NULL;
}

tsvm_status *tsvm_cuda_deliver(tsvm_exec *exec, tsvm_value result, tsvm_value targets) {
    deliveries all = {0};
    tsvm_status *status = deliver(exec, &all, result, targets);
    tsvm_free(all.items);
    return status;
}
