/* The functions that Triton calls. It finalises even what failed to initialise. */
#include "tools/triton/complete.h"
#include "tools/triton/runner.h"

#include <inttypes.h>

static tsvm_status *check_version(void) {
    uint32_t major, minor;
    TRY_TRITON(TRITONBACKEND_ApiVersion(&major, &minor));
    if (major != TRITONBACKEND_API_VERSION_MAJOR)
        return failure(TSVM_ERR_UNSUPPORTED,
                       "tsvm needs back-end API %d, and the server has %" PRIu32,
                       TRITONBACKEND_API_VERSION_MAJOR, major);
    log_line(TRITONSERVER_LOG_INFO, "tsvm %s", tsvm_version());
    return NULL;
}

static tsvm_status *initialise_model(TRITONBACKEND_Model *handle) {
    served_model *model;
    TRY(model_new(handle, &model));
    tsvm_status *status = complete_config(handle, model);
    if (!status)
        status = from_triton(TRITONBACKEND_ModelSetState(handle, model));
    if (status)
        model_free(model);
    return status;
}

static tsvm_status *initialise_instance(TRITONBACKEND_ModelInstance *handle) {
    runner *self;
    TRY(runner_new(handle, &self));
    tsvm_status *status = from_triton(TRITONBACKEND_ModelInstanceSetState(handle, self));
    if (status)
        runner_free(self);
    return status;
}

TRITONSERVER_Error *TRITONBACKEND_Initialize(TRITONBACKEND_Backend *backend) {
    (void)backend;
    return to_triton(check_version());
}

TRITONSERVER_Error *TRITONBACKEND_ModelInitialize(TRITONBACKEND_Model *handle) {
    return to_triton(initialise_model(handle));
}

TRITONSERVER_Error *TRITONBACKEND_ModelFinalize(TRITONBACKEND_Model *handle) {
    void *model = NULL;
    TRITONSERVER_Error *error = TRITONBACKEND_ModelState(handle, &model);
    model_free(model);
    return error;
}

TRITONSERVER_Error *TRITONBACKEND_ModelInstanceInitialize(TRITONBACKEND_ModelInstance *handle) {
    return to_triton(initialise_instance(handle));
}

TRITONSERVER_Error *TRITONBACKEND_ModelInstanceFinalize(TRITONBACKEND_ModelInstance *handle) {
    void *self = NULL;
    TRITONSERVER_Error *error = TRITONBACKEND_ModelInstanceState(handle, &self);
    runner_free(self);
    return error;
}

TRITONSERVER_Error *TRITONBACKEND_ModelInstanceExecute(TRITONBACKEND_ModelInstance *handle,
                                                       TRITONBACKEND_Request **requests,
                                                       uint32_t count) {
    void *self;
    TRITONSERVER_Error *error = TRITONBACKEND_ModelInstanceState(handle, &self);
    return error ? error : to_triton(runner_execute(self, requests, count));
}
