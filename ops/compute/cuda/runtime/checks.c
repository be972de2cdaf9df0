/* See checks.h. */
#include "ops/compute/cuda/runtime/checks.h"

#include "vm/runtime/machine.h"

typedef struct tsvm_index_check {
    tsvm_fault_fn *fault;
    tsvm_index_range range;
    tsvm_backtrace origin;
    tsvm_text arguments; /* the operator's, as an error shows them */
    uint64_t serial, random_position;
} tsvm_index_check;

tsvm_status *tsvm_checks_add(tsvm_queue *queue, tsvm_fault_fn *fault, const tsvm_index_range *range,
                             tsvm_check_slot *out) {
    tsvm_exec *exec = queue->exec;
    if (queue->checks.count == TSVM_MAX_CHECKS)
        TSVM_TRY(tsvm_exec_confirm(exec));
    if (!queue->bad_index_is_clear) {
        TSVM_TRY(tsvm_queue_preset(queue, queue->bad_index, 0xFF, sizeof(tsvm_bad_index_words)));
        queue->bad_index_is_clear = true;
    }
    *out = (tsvm_check_slot){(tsvm_bad_index_words *)queue->bad_index, queue->checks.count};
    TSVM_TRY(TSVM_RESERVE(&queue->checks, queue->checks.count + 1));
    tsvm_index_check *check = &queue->checks.items[queue->checks.count++];
    *check = (tsvm_index_check){
        fault, *range, tsvm_exec_backtrace(exec), {0}, exec->unconfirmed++, exec->random_position};
    const tsvm_op_call *call = exec->running;
    for (uint32_t i = 0; call && i < call->arg_count; i++) {
        tsvm_text_add(&check->arguments, ", ", i ? 2 : 0);
        tsvm_text_add_brief(&check->arguments, call->args[i]);
    }
    return tsvm_text_check(&check->arguments);
}

tsvm_status *tsvm_checks_fetch(tsvm_queue *queue, tsvm_bad_index_words *words) {
    if (!queue->checks.count)
        return NULL;
    TSVM_TRY(tsvm_queue_begin(queue));
    return TSVM_CU(queue->driver, cuMemcpyDtoHAsync, words, queue->bad_index,
                   sizeof(tsvm_bad_index_words), queue->stream);
}

/* Word for word what the interpreter makes of the CPU's error. */
static tsvm_status *describe(const tsvm_exec *exec, const tsvm_index_check *check, int64_t position,
                             int64_t value) {
    tsvm_backtrace origin = check->origin;
    tsvm_status *status = check->fault(&check->range, position, value);
    if (origin.op)
        status = tsvm_status_note(status, "in %s(%s)", tsvm_op_shown_name(origin.op),
                                  tsvm_text_string(&check->arguments));
    origin.op = NULL;
    return tsvm_backtrace_note(exec, &origin, status);
}

bool tsvm_checks_read(const tsvm_exec *exec, const tsvm_index_checks *checks,
                      const tsvm_bad_index_words *words, uint64_t *earliest, tsvm_status **error,
                      uint64_t *random_position) {
    size_t number;
    int64_t position, value;
    if (!checks->count || !tsvm_bad_index_decode(words, &number, &position, &value))
        return false;
    const tsvm_index_check *check = &checks->items[number];
    if (check->serial < *earliest) {
        *earliest = check->serial;
        tsvm_status_free(*error);
        *error = describe(exec, check, position, value);
        *random_position = check->random_position;
    }
    return true;
}

void tsvm_checks_clear(tsvm_index_checks *checks) {
    while (checks->count > 0)
        tsvm_text_free(&checks->items[--checks->count].arguments);
}
