/* The way through the host, for an operator that has no kernel. */
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/session.h"
#include "vm/operator/tensors.h"

/* A Device argument says where the results go, and the handler is told the CPU instead. */
static tsvm_status *download_arguments(tsvm_op_call *call, tsvm_replicator *down,
                                       tsvm_value *copies, tsvm_device *home) {
    uint64_t written = tsvm_written_arguments(call);
    TSVM_TRY(tsvm_replicate(down, call->args, call->arg_count, copies));
    for (uint32_t i = 0; i < call->arg_count; i++) {
        if (call->args[i].kind == TSVM_DEVICE) {
            *home = tsvm_exec_device(call->exec, call->args[i].device);
            copies[i] = tsvm_of_device((tsvm_device){.kind = TSVM_CPU, .exact = true});
        }
        /* Writing a copy back is not recorded. */
        if (written && call->args[i].kind == TSVM_TENSOR)
            tsvm_note_exposure(call->args[i].tensor);
        if (i < 64 && call->op->written >> i & 1)
            TSVM_TRY(tsvm_prepare_write(call->args[i]));
        if (i < 64 && written >> i & 1)
            tsvm_replicator_note_write(down, copies[i]);
    }
    return NULL;
}

static tsvm_status *run_on_copies(tsvm_op_call *call, const tsvm_value *copies) {
    const tsvm_value *args = call->args;
    tsvm_device default_device = call->exec->device;
    call->args = copies;
    call->device = call->exec->device = (tsvm_device){TSVM_CPU};
    tsvm_status *status = tsvm_op_run_here(call);
    call->args = args;
    call->exec->device = default_device;
    return status;
}

/* A result that is a copy, or a view of one, becomes the original or the same view of that. */
static tsvm_status *upload_results(tsvm_op_call *call, const tsvm_replicator *down,
                                   tsvm_replicator *up) {
    TSVM_TRY(tsvm_replicator_invert(down, up));
    for (uint32_t i = 0; i < call->arg_count; i++)
        if (call->args[i].kind == TSVM_TENSOR && !call->args[i].tensor->storage->backend)
            TSVM_TRY(tsvm_replicator_keep(up, call->args[i].tensor));
    tsvm_value moved[TSVM_MAX_RESULTS];
    TSVM_TRY(tsvm_replicate(up, call->results, call->result_count, moved));
    for (uint32_t i = 0; i < call->result_count; i++)
        tsvm_assign(&call->results[i], tsvm_retain(moved[i]));
    return NULL;
}

static tsvm_status *go_through_host(tsvm_op_call *call, tsvm_replicator *down,
                                    tsvm_replicator *up) {
    tsvm_value *copies;
    TSVM_TRY(tsvm_scratch(call->exec, call->arg_count, sizeof *copies, &copies));
    TSVM_TRY(download_arguments(call, down, copies, &up->device));
    const tsvm_session *session = call->exec->backend_state;
    bool on_gpu = call->device.kind != TSVM_CPU || up->device.kind != TSVM_CPU;
    if (on_gpu && !session->settings->options.host_fallback)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "the operator has no CUDA kernel, and the option host_fallback is off");
    TSVM_TRY(run_on_copies(call, copies));
    TSVM_TRY(tsvm_replicator_write_back(down));
    return upload_results(call, down, up);
}

tsvm_status *tsvm_cuda_run_on_host(tsvm_op_call *call) {
    tsvm_replicator down = {call->exec, {TSVM_CPU}, TSVM_FOR_FALLBACK};
    tsvm_replicator up = {call->exec, call->device, TSVM_FOR_FALLBACK};
    tsvm_status *status = go_through_host(call, &down, &up);
    tsvm_replicator_clear(&up);
    tsvm_replicator_clear(&down);
    return status;
}
