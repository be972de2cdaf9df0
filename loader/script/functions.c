/* Reads signatures, and keeps the list of the functions that are still to be compiled. */
#include "loader/script/lower.h"

/* The methods that share a name, in every class that has been read. */
typedef struct {
    tsvm_definition *first;
    bool dynamic;
} method_family;

static tsvm_status *family_of(tsvm_script *script, tsvm_name name, method_family **out) {
    *out = tsvm_map_get(&script->methods, name.bytes, name.length);
    if (*out)
        return NULL;
    TSVM_TRY(tsvm_arena_alloc(&script->arena, 1, sizeof **out, out));
    return tsvm_map_put(&script->methods, name.bytes, name.length, *out);
}

tsvm_status *tsvm_script_declare_method(tsvm_script *script, tsvm_definition *method) {
    if (method->owner->class_of->kind == TSVM_CLASS_INTERFACE)
        return NULL;
    method_family *family;
    TSVM_TRY(family_of(script, method->clause.name, &family));
    method->next_of_name = family->first;
    family->first = method;
    return family->dynamic ? TSVM_PUSH(&script->dynamic_methods, method) : NULL;
}

tsvm_status *tsvm_script_want_dynamic(tsvm_script *script, tsvm_name name) {
    method_family *family;
    TSVM_TRY(family_of(script, name, &family));
    if (family->dynamic)
        return NULL;
    family->dynamic = true;
    for (tsvm_definition *method = family->first; method; method = method->next_of_name)
        TSVM_TRY(TSVM_PUSH(&script->dynamic_methods, method));
    return NULL;
}

/* Printed calls never rely on a default, so one of the wrong type is dropped and not refused. */
static tsvm_status *read_default(tsvm_script *script, const tsvm_syntax *literal,
                                 tsvm_parameter *parameter) {
    tsvm_value value;
    TSVM_TRY(tsvm_script_evaluate(script, literal, &value));
    TSVM_TRY(tsvm_script_hold(script, value));
    if (value.kind == TSVM_INT && parameter->type->kind == TSVM_TYPE_FLOAT)
        value = tsvm_of_float((double)value.i);
    TSVM_TRY(tsvm_script_give_type(script, value, parameter->type, &parameter->has_default));
    if (parameter->has_default)
        parameter->default_value = tsvm_retain(value);
    return NULL;
}

static tsvm_status *read_parameters(tsvm_script *script, const tsvm_syntax *signature,
                                    tsvm_function *function, bool with_defaults) {
    for (uint32_t at = 0; at < function->parameter_count; at++) {
        const tsvm_syntax *syntax = signature->items[at + 1];
        tsvm_parameter *parameter = &function->parameters[at];
        TSVM_TRY(tsvm_arena_string(&script->program->arena, syntax->name.bytes, syntax->name.length,
                                   &parameter->name));
        parameter->type = tsvm_type_of_kind(TSVM_TYPE_TENSOR);
        if (at == 0 && function->class_of)
            parameter->type = function->class_of->type;
        else if (syntax->items[0])
            TSVM_TRY(tsvm_script_type(script, syntax->items[0], &parameter->type));
        if (syntax->items[1] && with_defaults)
            TSVM_TRY(read_default(script, syntax->items[1], parameter));
    }
    return NULL;
}

/* An interface's method is only a signature, so the program never hears of it. */
static tsvm_status *new_signature(tsvm_script *script, tsvm_name name, uint32_t count,
                                  tsvm_function **out) {
    TSVM_TRY(tsvm_arena_alloc(&script->arena, 1, sizeof **out, out));
    (*out)->parameter_count = count;
    TSVM_TRY(tsvm_arena_alloc(&script->arena, count, sizeof(tsvm_parameter), &(*out)->parameters));
    return tsvm_arena_string(&script->program->arena, name.bytes, name.length, &(*out)->name);
}

static tsvm_status *read_signature(tsvm_script *script, tsvm_definition *definition,
                                   tsvm_arena *syntax) {
    const tsvm_class *class_of = definition->owner ? definition->owner->class_of : NULL;
    bool abstract = class_of && class_of->kind == TSVM_CLASS_INTERFACE;
    const tsvm_syntax *signature;
    tsvm_source_span body;
    TSVM_TRY(
        tsvm_parse_head(definition->clause.span, syntax, &script->location, &signature, &body));
    tsvm_name name = signature->name;
    uint32_t count = signature->count - 1;
    if (!signature->items[0] || (class_of && !count))
        return tsvm_error(TSVM_ERR_FORMAT, "the signature of %.*s lacks its %s",
                          TSVM_SHOW_NAME(name), signature->items[0] ? "receiver" : "result type");

    tsvm_function *function;
    TSVM_TRY(abstract ? new_signature(script, name, count, &function)
                      : tsvm_program_add_function(script->program, name.bytes, name.length, count,
                                                  &function));
    function->class_of = class_of;
    TSVM_TRY(read_parameters(script, signature, function, !abstract));
    TSVM_TRY(tsvm_script_type(script, signature->items[0], &function->result));
    definition->function = function;
    definition->body = body;
    TSVM_TRY(tsvm_map_put(&script->functions, function, TSVM_BY_ADDRESS, definition));
    return abstract ? NULL : TSVM_PUSH(&script->bodies, (tsvm_pending_body){function, body});
}

tsvm_status *tsvm_script_function(tsvm_script *script, tsvm_definition *definition,
                                  tsvm_function **out) {
    if (!definition->function) {
        tsvm_source_location outer = script->location;
        script->location =
            (tsvm_source_location){definition->clause.span.source, definition->clause.span.start};
        tsvm_arena syntax = {0};
        tsvm_status *status = read_signature(script, definition, &syntax);
        tsvm_arena_free(&syntax);
        TSVM_TRY(status);
        script->location = outer;
    }
    *out = definition->function;
    return NULL;
}

tsvm_status *tsvm_script_method(tsvm_script *script, const tsvm_type *type, tsvm_name name,
                                tsvm_function **out) {
    tsvm_definition *member = tsvm_script_member(script, type, name);
    if (!member || member->clause.kind != TSVM_CLAUSE_DEF)
        return tsvm_error(TSVM_ERR_FORMAT, "%s has no method %.*s", tsvm_show_type(type).text,
                          TSVM_SHOW_NAME(name));
    return tsvm_script_function(script, member, out);
}

static tsvm_status *compile_helper(tsvm_script *script, const tsvm_helper *helper) {
    tsvm_source *source;
    TSVM_TRY(tsvm_arena_alloc(&script->arena, 1, sizeof *source, &source));
    *source = (tsvm_source){.bytes = helper->body, .size = (uint32_t)strlen(helper->body)};
    return tsvm_lower_function(script,
                               (tsvm_pending_body){helper->function, {source, 0, source->size}});
}

tsvm_status *tsvm_script_compile(tsvm_script *script) {
    tsvm_prelude *prelude = &script->prelude;
    while (script->bodies.count || prelude->pending.count || script->dynamic_methods.count) {
        if (prelude->pending.count) {
            TSVM_TRY(compile_helper(script, prelude->pending.items[--prelude->pending.count]));
            continue;
        }
        if (script->bodies.count) {
            TSVM_TRY(tsvm_lower_function(script, script->bodies.items[--script->bodies.count]));
            continue;
        }
        tsvm_definition *method = script->dynamic_methods.items[--script->dynamic_methods.count];
        tsvm_function *function;
        TSVM_TRY(tsvm_script_function(script, method, &function));
        TSVM_TRY(TSVM_PUSH(&method->owner->class_of->dynamic_methods, function));
    }
    script->location = (tsvm_source_location){0};
    return NULL;
}
