/* The boundary between handlers and devices.
 *
 * A handler checks, broadcasts, promotes and allocates, fills in a descriptor, and calls
 * tsvm_run_NAME. It never reads or writes elements itself, unless its row is TSVM_OP_HOST_ONLY or
 * it went through tsvm_to_device or tsvm_item. A descriptor is plain data with raw pointers, under
 * 4 KB, in a header that compiles as C and as CUDA, so that it can be a kernel's one parameter.
 * A primitive trusts its descriptor, except for the values of indices. It takes memory only from
 * tsvm_scratch or the like, and never waits for the device. On the CPU it may stop early once the
 * work must (vm/device/pace.h), and tsvm_run_NAME then fails.
 *
 * PRIMITIVE(x) declares the descriptor `struct tsvm_x`, the CPU's `tsvm_cpu_x`, and `tsvm_run_x`.
 */
#pragma once

#include "ops/compute/primitives/descriptor.h"
#include "vm/operator/tensors.h"

#define PRIMITIVE(name)                                                                            \
    struct tsvm_##name;                                                                            \
    tsvm_status *tsvm_cpu_##name(tsvm_exec *exec, const struct tsvm_##name *job);
#include "ops/compute/primitives/all.def"
#undef PRIMITIVE

/* A back end for another device starts with the VM's table, and goes on with its primitives. */
typedef struct {
    tsvm_backend backend;
    const struct tsvm_product_services *product_services; /* see weights.h */
    tsvm_status *(*run_on_host)(tsvm_op_call *call);
#define PRIMITIVE(name)                                                                            \
    tsvm_status *(*run_##name)(tsvm_exec * exec, tsvm_device device, const struct tsvm_##name *job);
#include "ops/compute/primitives/all.def"
#undef PRIMITIVE
} tsvm_accelerator;

/* Ends a handler whose device has no kernel for these arguments: runs it again on copies. */
static inline tsvm_status *tsvm_return_from_host(tsvm_op_call *call) {
    return ((const tsvm_accelerator *)call->exec->settings->backend)->run_on_host(call);
}

#define PRIMITIVE(name)                                                                            \
    static inline tsvm_status *tsvm_run_##name(tsvm_op_call *call,                                 \
                                               const struct tsvm_##name *job) {                    \
        if (call->device.kind == TSVM_CPU) {                                                       \
            TSVM_TRY(tsvm_cpu_##name(call->exec, job));                                            \
            return tsvm_exec_poll(call->exec);                                                     \
        }                                                                                          \
        const tsvm_accelerator *device = (const tsvm_accelerator *)call->exec->settings->backend;  \
        return device->run_##name(call->exec, call->device, job);                                  \
    }
#include "ops/compute/primitives/all.def"
#undef PRIMITIVE
