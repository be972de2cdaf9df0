/* The public API: instances. */
#include "vm/api/instance.h"

#include "vm/api/handles.h"

tsvm_status *tsvm_claim(atomic_bool *busy, const char *what) {
    if (!atomic_exchange_explicit(busy, true, memory_order_acquire))
        return NULL;
    return tsvm_error(TSVM_ERR_BUSY, "the %s is serving another call; give each thread its own",
                      what);
}

void tsvm_instance_discard_state(tsvm_instance *instance) {
    tsvm_assign(&instance->state, tsvm_none());
    tsvm_break_cycles(&instance->cycles);
}

/* `cycles` are those of `source`. On failure the instance is unchanged. */
static tsvm_status *copy_state(tsvm_instance *instance, tsvm_value source, tsvm_copy_mode mode,
                               const tsvm_suspects *cycles) {
    tsvm_value state;
    tsvm_suspects copied = {0};
    TSVM_TRY(tsvm_copy_graph(source, mode, NULL, &state));
    tsvm_status *status = cycles->refs.count > 0 ? tsvm_suspect(&copied, state) : NULL;
    if (status) {
        tsvm_release_graph(state);
        return status;
    }
    tsvm_collect_cycles(&copied);
    tsvm_instance_discard_state(instance);
    instance->state = state;
    instance->cycles = copied;
    return NULL;
}

/* The root and the globals are copied together, since they may share storage. */
static tsvm_status *copy_saved_state(tsvm_instance *instance) {
    const tsvm_module *module = instance->module;
    tsvm_value parts[] = {module->program.root, module->program.globals};
    tsvm_list saved = {.ref.kind = TSVM_TUPLE, .items = parts, .count = TSVM_COUNT_OF(parts)};
    return copy_state(instance, tsvm_of_ref(&saved.ref), TSVM_COPY_ON_WRITE, &module->cycles);
}

tsvm_status *tsvm_instance_claim(tsvm_instance *instance) {
    TSVM_TRY(tsvm_check_given(instance, "instance"));
    TSVM_TRY(tsvm_claim(&instance->busy, "instance"));
    tsvm_status *status = instance->state.kind == TSVM_NONE ? copy_saved_state(instance) : NULL;
    if (status)
        tsvm_unclaim(&instance->busy);
    return status;
}

/* In the state of `original`, or with NULL in the saved one. */
static tsvm_status *make_instance(tsvm_module *module, const tsvm_instance *original,
                                  tsvm_instance **out) {
    tsvm_instance *instance;
    TSVM_TRY(tsvm_alloc_zeroed(1, sizeof *instance, &instance));
    tsvm_ref_retain(module->ref);
    instance->module = module;
    tsvm_status *status =
        original ? copy_state(instance, original->state, TSVM_COPY_UNSEALED, &original->cycles)
                 : copy_saved_state(instance);
    if (status)
        tsvm_instance_free(instance);
    else
        *out = instance;
    return status;
}

tsvm_status *tsvm_instance_new(tsvm_module *module, tsvm_instance **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(module, "module"));
    return make_instance(module, NULL, out);
}

tsvm_status *tsvm_instance_clone(tsvm_instance *instance, tsvm_instance **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_instance_claim(instance));
    tsvm_status *status = make_instance(instance->module, instance, out);
    tsvm_unclaim(&instance->busy);
    return status;
}

tsvm_status *tsvm_instance_reset(tsvm_instance *instance) {
    TSVM_TRY(tsvm_instance_claim(instance));
    tsvm_status *status = copy_saved_state(instance);
    tsvm_unclaim(&instance->busy);
    return status;
}

void tsvm_instance_free(tsvm_instance *instance) {
    if (!instance)
        return;
    tsvm_instance_discard_state(instance);
    tsvm_module_free(instance->module);
    tsvm_free(instance);
}
