/* The public API: streams, and tensors on a GPU. */
#include "vm/api/devices.h"

#include "vm/api/context.h"
#include "vm/api/handles.h"

static tsvm_status *parse_device(const char *name, tsvm_device *out) {
    TSVM_TRY(tsvm_check_given(name, "device"));
    TSVM_TRY(tsvm_device_parse(name, out));
    if (out->index < 0)
        out->index = 0;
    return NULL;
}

/* Claims the context and enters its back end. */
static tsvm_status *begin(tsvm_context *context) {
    TSVM_TRY(tsvm_context_claim(context));
    tsvm_status *status =
        context->module->settings.backend
            ? tsvm_machine_enter(&context->machine)
            : tsvm_error(TSVM_ERR_DEVICE, "the module was opened for the CPU, and has no GPU");
    if (status)
        tsvm_unclaim(&context->busy);
    return status;
}

static tsvm_status *end(tsvm_context *context, tsvm_status *status) {
    status = tsvm_machine_leave(&context->machine, status);
    tsvm_unclaim(&context->busy);
    return status;
}

static tsvm_status *parse_gpu(const char *name, tsvm_device *out) {
    TSVM_TRY(parse_device(name, out));
    return out->kind == TSVM_CPU ? tsvm_error(TSVM_ERR_ARGUMENT, "expected a GPU, got cpu") : NULL;
}

tsvm_status *tsvm_context_set_stream(tsvm_context *context, const char *device, void *stream) {
    tsvm_device gpu;
    TSVM_TRY(parse_gpu(device, &gpu));
    TSVM_TRY(begin(context));
    tsvm_exec *exec = &context->machine.exec;
    return end(context, exec->settings->backend->set_stream(exec, gpu, stream));
}

tsvm_status *tsvm_context_stream(tsvm_context *context, const char *device, void **out) {
    tsvm_device gpu;
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(parse_gpu(device, &gpu));
    TSVM_TRY(begin(context));
    tsvm_exec *exec = &context->machine.exec;
    return end(context, exec->settings->backend->get_stream(exec, gpu, out));
}

tsvm_status *tsvm_context_wait_for_stream(tsvm_context *context, const char *device) {
    tsvm_device gpu;
    TSVM_TRY(parse_gpu(device, &gpu));
    TSVM_TRY(begin(context));
    tsvm_exec *exec = &context->machine.exec;
    return end(context, exec->settings->backend->wait_for_stream(exec, gpu));
}

tsvm_status *tsvm_context_wait(tsvm_context *context) {
    TSVM_TRY(begin(context));
    tsvm_exec *exec = &context->machine.exec;
    return end(context, exec->settings->backend->begin_call(exec, false));
}

tsvm_status *tsvm_context_move(tsvm_context *context, const tsvm_value *value, const char *device,
                               tsvm_value **out) {
    tsvm_device target;
    tsvm_value moved = tsvm_none();
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(value, "value"));
    TSVM_TRY(parse_device(device, &target));
    TSVM_TRY(begin(context));
    tsvm_exec *exec = &context->machine.exec;
    tsvm_status *status = end(context, exec->settings->backend->move(exec, *value, target, &moved));
    if (!status)
        return tsvm_handle_export(moved, TSVM_EXPORT_SHARED, context->module->ref, out);
    tsvm_release(moved);
    return status;
}

/* Gives a storage the host's function only once nothing can fail, so that failure never calls it.
 */
typedef struct {
    tsvm_release_fn *release;
    void *user;
} late_release;

static void release_late(void *owner) {
    late_release *late = owner;
    if (late->release)
        late->release(late->user);
    tsvm_free(late);
}

static tsvm_status *wrap_storage(tsvm_context *context, tsvm_device gpu, void *data, size_t bytes,
                                 late_release *late, tsvm_storage **out) {
    TSVM_TRY(begin(context));
    tsvm_exec *exec = &context->machine.exec;
    return end(context,
               exec->settings->backend->wrap(exec, gpu, data, bytes, release_late, late, out));
}

tsvm_status *tsvm_context_wrap_tensor(tsvm_context *context, const char *device, tsvm_dtype dtype,
                                      const int64_t *sizes, const int64_t *strides, size_t rank,
                                      void *data, tsvm_release_fn *release, void *user,
                                      tsvm_value **out) {
    tsvm_device gpu;
    tsvm_value *wrapped;
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(parse_gpu(device, &gpu));
    TSVM_TRY(tsvm_value_wrap_tensor(dtype, sizes, strides, rank, data, NULL, NULL, &wrapped));
    late_release *late = NULL;
    tsvm_storage *storage = NULL, *on_host = wrapped->tensor->storage;
    tsvm_status *status = tsvm_alloc_zeroed(1, sizeof *late, &late);
    if (!status)
        status = wrap_storage(context, gpu, data, on_host->bytes, late, &storage);
    if (storage) {
        storage->owned_by_host = true;
        storage->borrowers = 1;
        wrapped->tensor->storage = storage;
        tsvm_ref_release(&on_host->ref);
    }
    if (!status) {
        *late = (late_release){release, user};
        *out = wrapped;
        return NULL;
    }
    if (!storage)
        tsvm_free(late);
    tsvm_value_free(wrapped);
    return status;
}

tsvm_status *tsvm_custom_call_stream(tsvm_custom_call *custom, void **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(custom, "call"));
    const tsvm_op_call *call = (const tsvm_op_call *)custom;
    if (call->device.kind == TSVM_CPU)
        return tsvm_error(TSVM_ERR_DEVICE,
                          "the operator is running on the CPU, which has no stream");
    return call->exec->settings->backend->get_stream(call->exec, call->device, out);
}

static tsvm_device place_of(const tsvm_settings *settings, const char *path) {
    return settings->backend ? settings->backend->place_of(settings, path) : settings->device;
}

tsvm_status *tsvm_module_device(const tsvm_module *module, const char *path, const char **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(module, "module"));
    tsvm_value *slot = NULL;
    const tsvm_type *type;
    if (path && *path)
        TSVM_TRY(tsvm_find_attribute(module->program.root, path, &slot, &type));
    *out = tsvm_device_name(place_of(&module->settings, slot ? path : ""));
    return NULL;
}

tsvm_status *tsvm_place_attribute(const tsvm_module *module, const char *path, tsvm_value *value) {
    const tsvm_backend *backend = module->settings.backend;
    if (!backend)
        return NULL;
    tsvm_exec exec;
    tsvm_value moved = tsvm_none();
    tsvm_status *status = tsvm_exec_init(&exec, &module->settings, 1);
    if (!status && !(status = backend->enter(&exec)))
        status = backend->leave(
            &exec, backend->move(&exec, *value, place_of(exec.settings, path), &moved));
    tsvm_exec_finish(&exec);
    if (status)
        tsvm_release(moved);
    else
        tsvm_assign(value, moved);
    return status;
}
