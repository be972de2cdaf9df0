/* The public API: gradients of a method's result for its arguments. */
#include "vm/api/gradients.h"

#include "vm/api/handles.h"
#include "vm/runtime/module.h"
#include "vm/value/containers.h"
#include "vm/value/copy.h"

tsvm_status *tsvm_value_set_requires_grad(const tsvm_value *value, bool requires_grad) {
    TSVM_TRY(tsvm_check_kind(value, TSVM_TENSOR, value));
    tsvm_dtype dtype = value->tensor->dtype;
    if (requires_grad && dtype != TSVM_FLOAT32 && dtype != TSVM_FLOAT64)
        return tsvm_error(TSVM_ERR_TYPE, "expected float32 or float64 for a gradient, but got %s",
                          tsvm_show_tensor(value->tensor).text);
    value->tensor->requires_grad = requires_grad;
    return NULL;
}

/* Lists floating tensors by their dotted paths. */
typedef struct {
    tsvm_dict *found;
    tsvm_text path;
    bool only_marked;
    tsvm_map seen; /* containers */
} tensor_search;

static void add_key(tsvm_text *path, tsvm_value container, size_t at) {
    const tsvm_value *key = tsvm_value_key(&container, at);
    const tsvm_type *type = container.kind == TSVM_TUPLE ? container.list->type : NULL;
    const char *field = type ? tsvm_type_field_name(type, at) : NULL;
    tsvm_text_add(path, ".", path->length > 0);
    if (key)
        tsvm_text_add_value(path, *key);
    else if (field)
        tsvm_text_printf(path, "%s", field);
    else
        tsvm_text_printf(path, "%zu", at);
}

static tsvm_status *find_tensors(tensor_search *search, tsvm_value value, int depth) {
    TSVM_TRY(tsvm_text_check(&search->path));
    if (value.kind == TSVM_TENSOR && tsvm_dtype_is_floating(value.tensor->dtype) &&
        !value.tensor->undefined && (value.tensor->requires_grad || !search->only_marked))
        return tsvm_dict_set_named(search->found, tsvm_text_string(&search->path),
                                   tsvm_retain(value));
    if (!tsvm_is_container(value) || tsvm_map_get(&search->seen, value.ref, TSVM_BY_ADDRESS))
        return NULL;
    if (depth == TSVM_MAX_NESTING)
        return tsvm_nested_too_deep();
    TSVM_TRY(tsvm_map_put(&search->seen, value.ref, TSVM_BY_ADDRESS, search));
    size_t length = search->path.length;
    for (size_t i = 0; i < tsvm_value_count(&value); i++) {
        const tsvm_value *item = tsvm_value_item(&value, i);
        if (!item || item->kind < TSVM_TENSOR)
            continue;
        search->path.length = length;
        add_key(&search->path, value, i);
        TSVM_TRY(find_tensors(search, *item, depth + 1));
    }
    return NULL;
}

static tsvm_status *list_tensors(tsvm_value value, const char *name, bool only_marked,
                                 tsvm_dict *found) {
    tensor_search search = {found, .only_marked = only_marked};
    tsvm_text_printf(&search.path, "%s", name);
    tsvm_status *status = find_tensors(&search, value, 0);
    tsvm_text_free(&search.path);
    tsvm_map_free(&search.seen);
    return status;
}

tsvm_status *tsvm_find_marked_arguments(const tsvm_method *method, tsvm_value arguments,
                                        tsvm_gradient_request *request) {
    if (!method->module->program.host_grad)
        return tsvm_error(TSVM_ERR_ARGUMENT,
                          "gradients need a module that was opened with the option gradients=true");
    TSVM_TRY(tsvm_dict_new(&request->marked));
    for (size_t i = 1; i < arguments.list->count; i++)
        TSVM_TRY(list_tensors(arguments.list->items[i], method->function->parameters[i].name, true,
                              request->marked.dict));
    if (request->marked.dict->count == 0)
        return tsvm_error(TSVM_ERR_ARGUMENT,
                          "no argument is marked with tsvm_value_set_requires_grad");
    return NULL;
}

static tsvm_status *choose_output(tsvm_dict *tensors, const char *of, tsvm_value *out) {
    const tsvm_dict_entry *entries = tsvm_dict_entries(tensors);
    for (size_t i = 0; i < tensors->count; i++) {
        if (of ? tsvm_string_is(entries[i].key.string, of) : tensors->count == 1) {
            *out = tsvm_retain(entries[i].item);
            return NULL;
        }
    }
    if (tensors->count == 0)
        return tsvm_error(TSVM_ERR_TYPE, "the result has no floating tensor to differentiate");
    tsvm_text paths = {0};
    for (size_t i = 0; i < tensors->count; i++)
        tsvm_text_printf(&paths, "%s'%s'", i ? ", " : "", entries[i].key.string->bytes);
    tsvm_status *status =
        tsvm_error(TSVM_ERR_ARGUMENT, "name the part of the result to differentiate, out of %s",
                   tsvm_text_string(&paths));
    tsvm_text_free(&paths);
    return status;
}

static tsvm_status *find_output(tsvm_value result, const char *of, tsvm_value *out) {
    tsvm_value tensors;
    TSVM_TRY(tsvm_dict_new(&tensors));
    tsvm_status *status = list_tensors(result, "", false, tensors.dict);
    if (!status)
        status = choose_output(tensors.dict, of, out);
    tsvm_release(tensors);
    return status;
}

/* The call's own view of the host's weights, or else ones. */
static tsvm_status *make_seed(const tsvm_module *module, const tsvm_value *weights,
                              const tsvm_tensor *output, tsvm_value *out) {
    tsvm_tensor *seed;
    if (weights) {
        TSVM_TRY(tsvm_status_prefix(tsvm_check_kind(weights, TSVM_TENSOR, out), "the weights: "));
        if (weights->tensor->storage->backend && !module->settings.backend)
            return tsvm_error(TSVM_ERR_DEVICE, "the weights are on a GPU, but the module is not");
        TSVM_TRY(tsvm_tensor_alias(weights->tensor, &seed));
        seed->requires_grad = false;
    } else {
        static const int64_t repeated[TSVM_MAX_RANK];
        TSVM_TRY(tsvm_tensor_new(output->dtype, output->rank, output->size, repeated, &seed));
        if (tsvm_numel(seed) > 0)
            tsvm_element_store(seed->dtype, tsvm_data(seed), tsvm_of_int(1));
    }
    *out = tsvm_of_tensor(seed);
    return NULL;
}

enum { OUTPUTS, INPUTS, SEEDS, RETAIN_GRAPH, CREATE_GRAPH, ALLOW_UNUSED, GRAD_ARGUMENTS };

/* Replaces each marked tensor by its gradient. `args` start as Nones. */
static tsvm_status *run_grad(tsvm_machine *machine, const tsvm_gradient_request *request,
                             tsvm_value result, tsvm_value *args) {
    tsvm_dict *marked = request->marked.dict;
    tsvm_dict_entry *entries = (tsvm_dict_entry *)tsvm_dict_entries(marked);
    tsvm_value gradients;
    for (int at = OUTPUTS; at <= SEEDS; at++)
        TSVM_TRY(tsvm_list_new(at == INPUTS ? marked->count : 1, &args[at]));
    TSVM_TRY(find_output(result, request->of, args[OUTPUTS].list->items));
    TSVM_TRY(make_seed(machine->module, request->weights, args[OUTPUTS].list->items->tensor,
                       args[SEEDS].list->items));
    for (size_t i = 0; i < marked->count; i++)
        args[INPUTS].list->items[i] = tsvm_retain(entries[i].item);
    args[CREATE_GRAPH] = tsvm_of_bool(false);
    args[ALLOW_UNUSED] = tsvm_of_bool(true);
    TSVM_TRY(tsvm_status_note(
        tsvm_op_run(&machine->exec, machine->program->host_grad, args, GRAD_ARGUMENTS, &gradients),
        "in the gradient of the result"));
    for (size_t i = 0; i < marked->count; i++)
        tsvm_assign(&entries[i].item, tsvm_retain(gradients.list->items[i]));
    tsvm_release(gradients);
    return NULL;
}

tsvm_status *tsvm_differentiate_result(tsvm_machine *machine, const tsvm_gradient_request *request,
                                       tsvm_value *result) {
    tsvm_value args[GRAD_ARGUMENTS] = {0}, both;
    tsvm_status *status = run_grad(machine, request, *result, args);
    for (int at = OUTPUTS; at <= SEEDS; at++)
        tsvm_release(args[at]);
    TSVM_TRY(status);
    TSVM_TRY(tsvm_tuple_new(2, &both));
    both.list->items[0] = *result;
    both.list->items[1] = tsvm_retain(request->marked);
    *result = both;
    return NULL;
}
