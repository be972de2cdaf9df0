/* Builds the root's __call__. Other modules' hooks are already spelled out in their callers. */
#include "loader/script/lower.h"

static size_t count_of(tsvm_value hooks) {
    return hooks.kind == TSVM_LIST ? hooks.list->count : 0;
}

/* `arguments` are the module, the tuple of inputs, and for a later hook the output. The last is
 * replaced by any result other than None. */
static tsvm_status *call_hook(tsvm_lowering *l, tsvm_value name, tsvm_ssa **arguments,
                              size_t count) {
    tsvm_name text = {name.string->bytes, name.string->length};
    tsvm_function *hook;
    tsvm_ssa *result;
    TSVM_TRY(tsvm_script_method(l->script, arguments[0]->type, text, &hook));
    tsvm_script_member(l->script, arguments[0]->type, text)->is_hook = true;
    TSVM_TRY(tsvm_lower_invoke(l, hook, arguments, count, &result));
    if (result->type->kind != TSVM_TYPE_NONE)
        arguments[count - 1] = result;
    return NULL;
}

static tsvm_status *call_forward(tsvm_lowering *l, tsvm_function *forward, tsvm_ssa **arguments) {
    size_t count = forward->parameter_count - 1;
    tsvm_ssa **items, **inputs;
    TSVM_TRY(tsvm_lower_unpack(l, arguments[1], count, &items));
    TSVM_TRY(tsvm_lower_scratch(l, 1 + count, &inputs));
    inputs[0] = arguments[0];
    for (size_t at = 0; at < count; at++)
        inputs[1 + at] = items[at];
    return tsvm_lower_invoke(l, forward, inputs, 1 + count, &arguments[2]);
}

static tsvm_status *lower_call(tsvm_lowering *l, const tsvm_declared_class *module,
                               tsvm_function *forward) {
    tsvm_ssa *parameters = l->at.graph->body->parameters, *arguments[3] = {parameters}, **inputs;
    size_t count = forward->parameter_count - 1;
    TSVM_TRY(tsvm_lower_scratch(l, count, &inputs));
    for (size_t at = 0; at < count; at++)
        inputs[at] = &parameters[1 + at];
    TSVM_TRY(tsvm_lower_tuple(l, inputs, count, &arguments[1]));

    for (size_t at = 0; at < count_of(module->pre_hooks); at++) {
        TSVM_TRY(call_hook(l, module->pre_hooks.list->items[at], arguments, 2));
        if (arguments[1]->type->kind != TSVM_TYPE_TUPLE)
            TSVM_TRY(tsvm_lower_tuple(l, &arguments[1], 1, &arguments[1]));
    }
    TSVM_TRY(call_forward(l, forward, arguments));
    for (size_t at = 0; at < count_of(module->hooks); at++)
        TSVM_TRY(call_hook(l, module->hooks.list->items[at], arguments, 3));
    return tsvm_lowering_return(l, arguments[2]);
}

tsvm_status *tsvm_lower_hooks(tsvm_script *script, const tsvm_declared_class *module,
                              tsvm_function **out) {
    *out = NULL;
    if (!count_of(module->pre_hooks) && !count_of(module->hooks))
        return NULL;
    static const char name[] = "__call__";
    tsvm_function *forward;
    TSVM_TRY(tsvm_script_method(script, module->class_of->type, tsvm_name_of("forward"), &forward));
    TSVM_TRY(tsvm_program_add_function(script->program, name, strlen(name),
                                       forward->parameter_count, out));
    (*out)->class_of = module->class_of;
    for (uint32_t at = 0; at < forward->parameter_count; at++) {
        (*out)->parameters[at] = forward->parameters[at];
        tsvm_retain(forward->parameters[at].default_value);
    }
    tsvm_lowering l;
    tsvm_status *status = tsvm_lowering_begin(&l, script, *out);
    if (!status)
        status = lower_call(&l, module, forward);
    tsvm_lowering_end(&l);
    return status;
}
