/* The way through the host, for an operator that has no kernel. */
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/session.h"
#include "vm/operator/tensors.h"

/* A Device argument says where the results go, and the handler is told the CPU instead. */
static tsvm_status *download_arguments(tsvm_op_call *call, tsvm_mirror *down, tsvm_value *copies,
                                       tsvm_device *home) {
    for (uint32_t i = 0; i < call->arg_count; i++) {
        TSVM_TRY(tsvm_mirror_value(down, call->args[i], &copies[i]));
        if (call->args[i].kind == TSVM_DEVICE) {
            *home = tsvm_exec_device(call->exec, call->args[i].device);
            copies[i] = tsvm_of_device((tsvm_device){.kind = TSVM_CPU, .exact = true});
        }
        bool written = i < 64 && call->op->written >> i & 1;
        if (written)
            TSVM_TRY(tsvm_prepare_write(call->args[i]));
        if (written || call->op->flags & TSVM_OP_HIDDEN_WRITES)
            tsvm_mirror_note_write(down, copies[i]);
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
static tsvm_status *upload_results(tsvm_op_call *call, const tsvm_mirror *down, tsvm_mirror *up) {
    for (size_t i = 0; i < down->reflections.count; i++)
        TSVM_TRY(tsvm_mirror_add(up, down->reflections.items[i].image,
                                 down->reflections.items[i].original));
    for (uint32_t i = 0; i < call->arg_count; i++)
        if (call->args[i].kind == TSVM_TENSOR && !call->args[i].tensor->storage->backend)
            TSVM_TRY(tsvm_mirror_add(up, call->args[i].ref, call->args[i].ref));
    for (uint32_t i = 0; i < call->result_count; i++) {
        tsvm_value image;
        TSVM_TRY(tsvm_mirror_value(up, call->results[i], &image));
        tsvm_assign(&call->results[i], tsvm_retain(image));
    }
    return NULL;
}

static tsvm_status *go_through_host(tsvm_op_call *call, tsvm_mirror *down, tsvm_mirror *up) {
    tsvm_value *copies;
    TSVM_TRY(tsvm_scratch(call->exec, call->arg_count, sizeof *copies, &copies));
    TSVM_TRY(download_arguments(call, down, copies, &up->device));
    const tsvm_session *session = call->exec->backend_state;
    bool on_gpu = call->device.kind != TSVM_CPU || up->device.kind != TSVM_CPU;
    if (on_gpu && !session->settings->options.host_fallback)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "the operator has no CUDA kernel, and the option host_fallback is off");
    TSVM_TRY(run_on_copies(call, copies));
    TSVM_TRY(tsvm_mirror_write_back(down));
    return upload_results(call, down, up);
}

tsvm_status *tsvm_cuda_run_on_host(tsvm_op_call *call) {
    tsvm_mirror down = {call->exec, {TSVM_CPU}, TSVM_FOR_FALLBACK};
    tsvm_mirror up = {call->exec, call->device, TSVM_FOR_FALLBACK};
    tsvm_status *status = go_through_host(call, &down, &up);
    tsvm_mirror_clear(&up);
    tsvm_mirror_clear(&down);
    return status;
}
