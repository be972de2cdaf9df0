/* What the VM needs from a device other than the CPU. The kernels are a matter for ops/. */
#pragma once

#include "vm/value/tensor.h"

typedef struct tsvm_backend tsvm_backend;
typedef struct tsvm_exec tsvm_exec;
typedef struct tsvm_settings tsvm_settings;
typedef struct tsvm_op_call tsvm_op_call;

/* One static table for each kind of device. */
struct tsvm_backend {
    /* Around each call from the host, and each load. `leave` runs whenever `enter` succeeded: it
     * takes the work's status, waits for what was queued, reports what the device found meanwhile,
     * and restores the caller's binding. */
    tsvm_status *(*enter)(tsvm_exec *exec);
    tsvm_status *(*leave)(tsvm_exec *exec, tsvm_status *status);
    /* Follows `enter` in a call of a method. With `is_async`, `leave` need not wait; without it,
     * this waits for all such calls. It gives the error of the first of them that has been found to
     * fail, and each only once. */
    tsvm_status *(*begin_call)(tsvm_exec *exec, bool is_async);
    /* Copies a result's tensors to those in the same places of `targets`. */
    tsvm_status *(*deliver)(tsvm_exec *exec, tsvm_value result, tsvm_value targets);
    /* Waits for the checks that exec->unconfirmed counts, and gives the error of the first that
     * failed. */
    tsvm_status *(*confirm)(tsvm_exec *exec);
    /* Gives a tuple of a call's arguments, with their tensors where the module wants them. */
    tsvm_status *(*import)(tsvm_exec *exec, tsvm_value arguments, tsvm_value *out);
    /* Gives pooled memory back. Called between calls, and so not entered. */
    void (*trim)(tsvm_exec *exec);
    /* Frees exec->backend_state, which may be NULL. */
    void (*finish)(tsvm_exec *exec);
    /* Stands in for tsvm_op_run_here: finds the arguments' device, binds it, and runs the handler
     * there or through the host. */
    tsvm_status *(*run)(tsvm_op_call *call);

    /* Not initialised. */
    tsvm_status *(*allocate)(tsvm_exec *exec, tsvm_device device, size_t bytes, tsvm_storage **out);
    /* Copies bytes between two storages, of which at least one is this back end's. Bytes that land
     * on the host are there on return. */
    tsvm_status *(*transfer)(tsvm_exec *exec, tsvm_storage *target, size_t target_at,
                             const tsvm_storage *source, size_t source_at, size_t bytes);

    tsvm_device_memory memory; /* what its storages point to */

    /* For vm/api/devices.c. All but the last are called while entered. */
    tsvm_status *(*move)(tsvm_exec *exec, tsvm_value value, tsvm_device device, tsvm_value *out);
    /* `release` is not called on failure. */
    tsvm_status *(*wrap)(tsvm_exec *exec, tsvm_device device, void *data, size_t bytes,
                         tsvm_release_fn *release, void *user, tsvm_storage **out);
    tsvm_status *(*get_stream)(tsvm_exec *exec, tsvm_device device, void **out);
    tsvm_status *(*set_stream)(tsvm_exec *exec, tsvm_device device, void *stream);
    tsvm_status *(*wait_for_stream)(tsvm_exec *exec, tsvm_device device);
    tsvm_device (*place_of)(const tsvm_settings *settings, const char *path);
};
