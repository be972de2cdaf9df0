/* The table through which the VM and the handlers reach the CUDA back end. */
#include "ops/dispatch/backend.h"

#include "ops/compute/cuda/launchers/weights.h"
#include "ops/compute/cuda/runtime/launchers.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/session.h"

static tsvm_status *import(tsvm_exec *exec, tsvm_value arguments, tsvm_value *out) {
    tsvm_session *session = exec->backend_state;
    session->imports =
        (tsvm_replicator){exec, exec->device, TSVM_FOR_ARGUMENT, TSVM_REPLICATE_FROM_HOST};
    TSVM_TRY(tsvm_replicate(&session->imports, &arguments, 1, &arguments));
    exec->generation++;
    *out = tsvm_retain(arguments);
    return NULL;
}

static tsvm_status *move(tsvm_exec *exec, tsvm_value value, tsvm_device device, tsvm_value *out) {
    return tsvm_replicate_once((tsvm_replicator){exec, device, TSVM_FOR_HOST}, value, out);
}

static tsvm_status *get_stream(tsvm_exec *exec, tsvm_device device, void **out) {
    tsvm_queue *queue;
    TSVM_TRY(tsvm_session_queue(exec->backend_state, device, &queue));
    *out = queue->stream;
    return NULL;
}

static tsvm_status *set_stream(tsvm_exec *exec, tsvm_device device, void *stream) {
    tsvm_queue *queue;
    TSVM_TRY(tsvm_session_queue(exec->backend_state, device, &queue));
    /* Vendors' libraries take a null stream for one that was never set. */
    stream = !stream ? CU_STREAM_LEGACY : stream == TSVM_OWN_STREAM ? queue->own_stream : stream;
    CUcontext context;
    TSVM_TRY(tsvm_gpu_bind(queue->gpu));
    TSVM_TRY(TSVM_CU(queue->driver, cuStreamGetCtx, stream, &context));
    if (context != queue->gpu->context)
        return tsvm_error(TSVM_ERR_DEVICE, "expected a stream of the primary context of %s",
                          tsvm_device_name(device));
    queue->stream = stream;
    return NULL;
}

static tsvm_status *wait_for_stream(tsvm_exec *exec, tsvm_device device) {
    tsvm_queue *queue;
    TSVM_TRY(tsvm_session_queue(exec->backend_state, device, &queue));
    TSVM_TRY(tsvm_queue_begin(queue));
    return tsvm_queue_wait(queue);
}

static tsvm_status *confirm(tsvm_exec *exec) {
    return tsvm_session_wait(exec->backend_state);
}

/* A launch that may write state waits for the checks before it, unless it writes nothing once its
 * own GPU has found a bad index. */
static tsvm_status *ready_queue(tsvm_exec *exec, tsvm_device device, bool heeds_checks,
                                tsvm_queue **out) {
    tsvm_session *session = exec->backend_state;
    TSVM_TRY(tsvm_session_queue(session, device, out));
    (*out)->writes_state = session->writes_state;
    if (!session->writes_state || (heeds_checks && (*out)->checks.count == exec->unconfirmed))
        return NULL;
    return tsvm_exec_confirm(exec);
}

#define HEEDS_CHECKS(job)                                                                          \
    _Generic(job, const struct tsvm_locate * : true, const struct tsvm_scatter * : true, default : false)

#define PRIMITIVE(name)                                                                            \
    static tsvm_status *run_##name(tsvm_exec *exec, tsvm_device device,                            \
                                   const struct tsvm_##name *job) {                                \
        tsvm_queue *queue;                                                                         \
        TSVM_TRY(ready_queue(exec, device, HEEDS_CHECKS(job), &queue));                            \
        return tsvm_cuda_##name(queue, job);                                                       \
    }
#include "ops/compute/primitives/all.def"
#undef PRIMITIVE

const tsvm_accelerator tsvm_cuda = {
    .backend =
        {
            .enter = tsvm_session_enter,
            .leave = tsvm_session_leave,
            .begin_call = tsvm_session_begin_call,
            .deliver = tsvm_cuda_deliver,
            .confirm = confirm,
            .import = import,
            .trim = tsvm_session_trim,
            .finish = tsvm_session_finish,
            .run = tsvm_cuda_run,
            .allocate = tsvm_cuda_allocate,
            .transfer = tsvm_cuda_transfer,
            .memory = {tsvm_cuda_download, tsvm_cuda_duplicate, tsvm_cuda_share},
            .move = move,
            .wrap = tsvm_cuda_wrap,
            .get_stream = get_stream,
            .set_stream = set_stream,
            .wait_for_stream = wait_for_stream,
            .place_of = tsvm_cuda_place_of,
        },
    .product_services = &tsvm_cuda_product_services,
    .run_on_host = tsvm_cuda_run_on_host,
#define PRIMITIVE(name) .run_##name = run_##name,
#include "ops/compute/primitives/all.def"
#undef PRIMITIVE
};
