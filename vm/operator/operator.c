/* Running a handler. */
#include "vm/operator/operator.h"

#include <assert.h>

#include "vm/operator/tensors.h"
#include "vm/value/containers.h"

static tsvm_status *write_to_constant(void) {
    return tsvm_error(TSVM_ERR_INTERNAL,
                      "the model writes to a value that tsvm took for a constant; opening it with "
                      "the option optimise=false avoids this");
}

tsvm_status *tsvm_prepare_write(tsvm_value value) {
    if (!tsvm_is_counted(value))
        return NULL;
    tsvm_storage *storage = value.kind == TSVM_TENSOR ? value.tensor->storage : NULL;
    if (value.ref->sealed || (storage && storage->ref.sealed))
        return write_to_constant();
    return storage && storage->copy_on_write ? tsvm_storage_reallocate(storage, storage->bytes)
                                             : NULL;
}

static bool plainly_suits(const tsvm_operator *op, tsvm_value value) {
    if (value.kind != TSVM_TENSOR)
        return value.kind == TSVM_NONE;
    return value.tensor->kind == TSVM_PLAIN && op->dtypes >> value.tensor->dtype & 1;
}

/* A bit for each kind of tensor that an argument is or lists. */
static uint32_t kinds_in(tsvm_value value) {
    uint32_t kinds = value.kind == TSVM_TENSOR ? 1U << value.tensor->kind : 0;
    for (size_t i = 0; value.kind == TSVM_LIST && i < value.list->count; i++)
        if (value.list->items[i].kind == TSVM_TENSOR)
            kinds |= 1U << value.list->items[i].tensor->kind;
    return kinds;
}

/* Out of line, so that the calls that need none of it save no registers. */
__attribute__((noinline)) static tsvm_status *prepare_and_run(tsvm_op_call *call) {
    uint32_t kinds = 0;
    for (uint64_t checked = call->op->checked; checked; checked &= checked - 1) {
        uint32_t at = (uint32_t)__builtin_ctzll(checked);
        if (plainly_suits(call->op, call->args[at]))
            continue;
        TSVM_TRY(tsvm_op_check_argument(call->op, at, call->args[at]));
        kinds |= kinds_in(call->args[at]);
    }
    for (uint64_t written = call->op->written; written; written &= written - 1) {
        tsvm_value value = call->args[__builtin_ctzll(written)];
        bool only_reshaped = call->op->flags & TSVM_OP_RESHAPES && value.kind == TSVM_TENSOR;
        if (!only_reshaped || value.ref->sealed)
            TSVM_TRY(tsvm_prepare_write(value));
    }
    if (kinds >> TSVM_SPARSE & 1 && call->op->on_sparse)
        return call->op->on_sparse(call);
    if (kinds >> TSVM_QUANTISED & 1 && call->op->on_quantised)
        return call->op->on_quantised(call);
    return call->op->handler(call);
}

static inline tsvm_status *run_here(tsvm_op_call *call) {
    const tsvm_operator *op = call->op;
    if (op->written)
        return prepare_and_run(call);
    for (uint64_t checked = op->checked; checked; checked &= checked - 1)
        if (!plainly_suits(op, call->args[__builtin_ctzll(checked)]))
            return prepare_and_run(call);
    return op->handler(call);
}

tsvm_status *tsvm_op_run_here(tsvm_op_call *call) {
    return run_here(call);
}

tsvm_status *tsvm_op_run_last(tsvm_exec *exec, const tsvm_operator *op, const tsvm_value *args,
                              uint32_t arg_count, tsvm_value *results) {
    tsvm_op_call call;
    call.exec = exec;
    call.op = op;
    call.args = args;
    call.arg_count = arg_count;
    call.device = exec->device;
    call.destination = NULL;
    call.result_count = 0;

    size_t mark = tsvm_exec_mark(exec);
    const tsvm_backend *backend = exec->settings->backend;
    tsvm_status *status = exec->tape ? exec->settings->autograd->run(&call)
                          : backend  ? backend->run(&call)
                                     : run_here(&call);
    tsvm_exec_release_to(exec, mark);
    assert(status || call.result_count == op->schema.result_count);
    if (!status && call.result_count == 1) {
        results[0] = call.results[0];
        return NULL;
    }
    for (size_t i = 0; i < call.result_count; i++) {
        if (status)
            tsvm_release(call.results[i]);
        else
            results[i] = call.results[i];
    }
    return status;
}

tsvm_status *tsvm_op_run(tsvm_exec *exec, const tsvm_operator *op, const tsvm_value *args,
                         uint32_t arg_count, tsvm_value *results) {
    /* A second reference keeps an argument from looking as if it were dying. */
    for (size_t i = 0; i < arg_count; i++)
        tsvm_retain(args[i]);
    tsvm_value fresh[TSVM_MAX_RESULTS];
    tsvm_status *status = tsvm_op_run_last(exec, op, args, arg_count, fresh);
    for (size_t i = 0; i < arg_count; i++)
        tsvm_release(args[i]);
    for (size_t i = 0; !status && i < op->schema.result_count; i++)
        results[i] = fresh[i];
    return status;
}
