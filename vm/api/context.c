/* The public API: contexts and calls. */
#include "vm/api/context.h"

#include <unistd.h>

#include "vm/api/gradients.h"
#include "vm/api/handles.h"
#include "vm/base/fork.h"
#include "vm/base/options.h"
#include "vm/device/tape.h"
#include "vm/runtime/import.h"

static tsvm_status *parse_copy_policy(const char *name, tsvm_copy_policy *out) {
    static const char *const names[] = {"allow", "trace", "forbid"};
    for (*out = 0; *out < TSVM_COUNT_OF(names); ++*out)
        if (strcmp(name, names[*out]) == 0)
            return NULL;
    return tsvm_error(TSVM_ERR_ARGUMENT, "the option copies takes allow, trace or forbid, got '%s'",
                      name);
}

static void choose_seed(tsvm_context *context) {
    uint64_t place = tsvm_hash_word((uintptr_t)context) + (uint64_t)getpid();
    context->machine.exec.random_seed =
        tsvm_hash_word(tsvm_hash_word(place) ^ (uint64_t)tsvm_now_ns());
    context->fork_generation = tsvm_fork_generation();
}

/* Forked children must not draw the same numbers, unless the host or the model asked for a seed. */
static void reseed_after_fork(tsvm_context *context) {
    if (!context->machine.exec.is_seeded && context->fork_generation != tsvm_fork_generation())
        choose_seed(context);
}

static tsvm_status *set_up(tsvm_context *context, const char *const *options) {
    int64_t threads = 1, seed = -1;
    double timeout = 0;
    size_t max_memory = 0;
    const char *copies = "allow";
    const tsvm_option known[] = {
        {"threads", TSVM_OPTION_COUNT, &threads},       {"timeout", TSVM_OPTION_SECONDS, &timeout},
        {"max_memory", TSVM_OPTION_BYTES, &max_memory}, {"seed", TSVM_OPTION_COUNT, &seed},
        {"copies", TSVM_OPTION_TEXT, &copies},
    };
    TSVM_TRY(tsvm_options_parse(options, known, TSVM_COUNT_OF(known)));
    if (threads < 1 || threads > TSVM_MAX_THREADS)
        return tsvm_error(TSVM_ERR_ARGUMENT, "the option threads takes 1 to %d, got %" PRId64,
                          TSVM_MAX_THREADS, threads);
    TSVM_TRY(tsvm_heap_new(true, max_memory, &context->heap));
    TSVM_TRY(tsvm_machine_init(&context->machine, &context->module->program,
                               &context->module->settings, (int)threads));
    context->machine.module = context->module;
    tsvm_exec *exec = &context->machine.exec;
    exec->interrupts = &context->interrupts;
    exec->time_limit = timeout;
    exec->random_seed = (uint64_t)seed;
    exec->is_seeded = seed >= 0;
    if (!exec->is_seeded)
        choose_seed(context);
    return parse_copy_policy(copies, &exec->copies);
}

tsvm_status *tsvm_context_new(tsvm_module *module, const char *const *options, tsvm_context **out) {
    tsvm_context *context;
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(module, "module"));
    TSVM_TRY(tsvm_alloc_zeroed(1, sizeof *context, &context));
    tsvm_ref_retain(module->ref);
    context->module = module;
    tsvm_status *status = set_up(context, options);
    if (status)
        tsvm_context_free(context);
    else
        *out = context;
    return status;
}

void tsvm_context_free(tsvm_context *context) {
    if (!context)
        return;
    tsvm_instance_free(context->own_instance);
    tsvm_machine_finish(&context->machine);
    tsvm_heap_close(context->heap);
    tsvm_spare_stack_free(&context->stack);
    tsvm_module_free(context->module);
    tsvm_free(context);
}

tsvm_status *tsvm_context_claim(tsvm_context *context) {
    TSVM_TRY(tsvm_check_given(context, "context"));
    return tsvm_claim(&context->busy, "context");
}

typedef struct {
    tsvm_context *context;
    tsvm_instance *instance;
    const tsvm_method *method;
    tsvm_value *const *args;
    size_t count;
    tsvm_value **out;
    bool is_async;
    const tsvm_value *into;
    tsvm_gradient_request *gradients; /* NULL for a plain call */
} call_request;

static tsvm_status *run_with_tape(tsvm_machine *machine, const call_request *call,
                                  tsvm_value arguments, tsvm_value *out) {
    tsvm_exec *exec = &machine->exec;
    TSVM_TRY(call->gradients ? tsvm_find_marked_arguments(call->method, arguments, call->gradients)
                             : NULL);
    TSVM_TRY(tsvm_tape_new(&exec->recording, &exec->tape));
    exec->grad_enabled = true;
    TSVM_TRY(tsvm_machine_run(machine, call->method->function, arguments.list->items, out));
    return call->gradients ? tsvm_differentiate_result(machine, call->gradients, out) : NULL;
}

/* Replaces `*arguments` where a back end moves them. */
static tsvm_status *run_method(tsvm_machine *machine, const call_request *call,
                               tsvm_value *arguments, tsvm_value *out) {
    const tsvm_method *method = call->method;
    const tsvm_backend *backend = machine->exec.settings->backend;
    tsvm_loans *loans = &machine->loans;
    /* A history hangs on a tensor, so that must be the call's own. */
    bool has_tape = method->function->differentiates || call->gradients;
    if (has_tape || tsvm_call_can_keep(method, *arguments)) {
        TSVM_TRY(tsvm_loans_begin(loans, &machine->suspects));
        TSVM_TRY(tsvm_borrow_argument(loans, arguments));
    }
    if (backend) {
        tsvm_value moved;
        TSVM_TRY(backend->import(&machine->exec, *arguments, &moved));
        tsvm_assign(arguments, moved);
        TSVM_TRY(loans->active ? tsvm_note_moved_arguments(loans, moved) : NULL);
    }
    const tsvm_value *state = call->instance->state.list->items;
    tsvm_assign(&arguments->list->items[0], tsvm_retain(state[0]));
    machine->globals = &state[1];
    if (!has_tape)
        return tsvm_machine_run(machine, method->function, arguments->list->items, out);
    tsvm_status *status = run_with_tape(machine, call, *arguments, out);
    tsvm_tape_free(machine->exec.tape);
    machine->exec.tape = NULL;
    if (call->gradients)
        tsvm_release(call->gradients->marked);
    return status;
}

/* `result` holds what there is of it even on failure. */
static tsvm_status *run_and_export(tsvm_machine *machine, const call_request *call,
                                   tsvm_value *result) {
    const tsvm_backend *backend = machine->exec.settings->backend;
    tsvm_value arguments = tsvm_none();
    TSVM_TRY(tsvm_machine_enter(machine));
    tsvm_status *status = backend ? backend->begin_call(&machine->exec, call->is_async) : NULL;
    if (!status)
        status = tsvm_import_arguments(call->method, call->args, call->count, &arguments);
    if (!status)
        status = run_method(machine, call, &arguments, result);
    if (!status && backend && call->into)
        status = backend->deliver(&machine->exec, *result, *call->into);
    tsvm_release(arguments);
    /* Garbage that referred to the result would have it copied. */
    tsvm_collect_cycles(&machine->suspects);
    if (!status)
        status = tsvm_export(result, (tsvm_export_request){TSVM_EXPORT_RESULT, machine->module->ref,
                                                           &machine->exec});
    status = tsvm_machine_leave(machine, status);
    /* The last operator, or a device's queue, may have run past the limit. */
    return status ? status : tsvm_exec_poll(&machine->exec);
}

static tsvm_status *call_entered(const call_request *call) {
    tsvm_context *context = call->context;
    tsvm_instance *instance = call->instance;
    tsvm_machine *machine = &context->machine;
    tsvm_value result = tsvm_none();
    reseed_after_fork(context);
    machine->suspects = instance->cycles;
    tsvm_status *status = run_and_export(machine, call, &result);
    if (machine->loans.active)
        status =
            tsvm_status_first(status, tsvm_loans_write_back(&machine->loans, context->module->ref));
    if (status)
        tsvm_release_exported(result);
    tsvm_collect_cycles(&machine->suspects);
    instance->cycles = machine->suspects;
    tsvm_unshare_policy policy =
        context->module->sees_storages ? TSVM_WHOLE_STORAGES : TSVM_SHRINK_GAPS;
    tsvm_status *unkept = machine->loans.active
                              ? tsvm_loans_end(&machine->loans, &machine->exec, false, policy)
                              : NULL;
    if (!unkept)
        return status ? status : tsvm_handle_new(result, call->out);
    if (!status)
        tsvm_release_exported(result);
    tsvm_instance_discard_state(instance);
    return tsvm_status_note(tsvm_status_first(status, unkept),
                            "the state could not copy an argument that it keeps, so the instance "
                            "has been reset");
}

static tsvm_status *call_claimed(void *request) {
    call_request *call = request;
    tsvm_context *context = call->context;
    if (!call->instance && !context->own_instance)
        TSVM_TRY(tsvm_instance_new(context->module, &context->own_instance));
    if (!call->instance)
        call->instance = context->own_instance;
    if (call->method->module != context->module || call->instance->module != context->module)
        return tsvm_error(TSVM_ERR_ARGUMENT, "the %s belongs to another module than the context",
                          call->method->module != context->module ? "method" : "instance");
    TSVM_TRY(tsvm_instance_claim(call->instance));
    tsvm_heap *before = tsvm_heap_enter(context->heap);
    tsvm_status *status = call_entered(call);
    tsvm_heap_enter(before);
    tsvm_unclaim(&call->instance->busy);
    return status;
}

static tsvm_status *serve(call_request *call) {
    TSVM_TRY(tsvm_clear_out(call->out));
    TSVM_TRY(tsvm_check_given(call->method, "method"));
    TSVM_TRY(call->count ? tsvm_check_given(call->args, "args") : NULL);
    TSVM_TRY(tsvm_context_claim(call->context));
    tsvm_status *status =
        call->is_async && !call->context->module->settings.backend
            ? tsvm_error(TSVM_ERR_DEVICE, "the module was opened for the CPU, and has no GPU")
            : tsvm_with_stack(TSVM_STACK_FOR_VALUES, &call->context->stack, call_claimed, call);
    tsvm_unclaim(&call->context->busy);
    return status;
}

tsvm_status *tsvm_call(tsvm_context *context, tsvm_instance *instance, const tsvm_method *method,
                       tsvm_value *const *args, size_t count, tsvm_value **out) {
    return serve(&(call_request){context, instance, method, args, count, out});
}

tsvm_status *tsvm_call_async(tsvm_context *context, tsvm_instance *instance,
                             const tsvm_method *method, tsvm_value *const *args, size_t count,
                             const tsvm_value *into, tsvm_value **out) {
    tsvm_value *unwanted = NULL;
    tsvm_status *status = serve(
        &(call_request){context, instance, method, args, count, out ? out : &unwanted, true, into});
    tsvm_value_free(unwanted);
    return status;
}

tsvm_status *tsvm_call_with_gradients(tsvm_context *context, tsvm_instance *instance,
                                      const tsvm_method *method, tsvm_value *const *args,
                                      size_t count, const char *of, const tsvm_value *weights,
                                      tsvm_value **out, tsvm_value **gradients) {
    TSVM_TRY(tsvm_status_first(tsvm_clear_out(out), tsvm_clear_out(gradients)));
    tsvm_gradient_request request = {of, weights};
    tsvm_value *both = NULL;
    TSVM_TRY(serve(
        &(call_request){context, instance, method, args, count, &both, .gradients = &request}));
    tsvm_status *status = tsvm_value_share(tsvm_value_item(both, 0), out);
    if (!status && (status = tsvm_value_share(tsvm_value_item(both, 1), gradients))) {
        tsvm_value_free(*out);
        *out = NULL;
    }
    tsvm_value_free(both);
    return status;
}

void tsvm_context_interrupt(tsvm_context *context) {
    if (context)
        atomic_fetch_add(&context->interrupts, 1);
}

tsvm_status *tsvm_context_statistic(const tsvm_context *context, const char *name, int64_t *out) {
    TSVM_TRY(tsvm_check_given(context, "context"));
    TSVM_TRY(tsvm_check_given(name, "name"));
    TSVM_TRY(tsvm_check_given(out, "out"));
    tsvm_heap_figures heap = tsvm_heap_measure(context->heap);
    const struct {
        const char *name;
        size_t figure;
    } figures[] = {
        {"bytes_in_use", heap.in_use},
        {"bytes_pooled", heap.pooled},
        {"bytes_peak", heap.peak},
        {"system_allocations", heap.system_allocations},
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(figures); i++) {
        if (strcmp(name, figures[i].name) == 0) {
            *out = (int64_t)figures[i].figure;
            return NULL;
        }
    }
    const char *const *counters = context->module->settings.counter_names;
    for (size_t i = 0; counters && counters[i]; i++) {
        if (strcmp(name, counters[i]) == 0) {
            *out = (int64_t)context->machine.exec.events[i];
            return NULL;
        }
    }
    return tsvm_error(TSVM_ERR_NOT_FOUND, "there is no statistic '%s'", name);
}

tsvm_status *tsvm_context_trim(tsvm_context *context) {
    TSVM_TRY(tsvm_context_claim(context));
    const tsvm_backend *backend = context->module->settings.backend;
    if (backend)
        backend->trim(&context->machine.exec);
    tsvm_heap_trim(context->heap);
    tsvm_unclaim(&context->busy);
    return NULL;
}

tsvm_status *tsvm_context_set_trace(tsvm_context *context, tsvm_trace_fn *trace, void *user) {
    TSVM_TRY(tsvm_context_claim(context));
    context->machine.trace = trace;
    context->machine.trace_user = user;
    tsvm_unclaim(&context->busy);
    return NULL;
}
