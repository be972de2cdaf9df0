/* Reads class declarations: modules, plain classes, named tuples, enums and interfaces. */
#include "loader/script/lower.h"
#include "loader/script/native_classes.h"
#include "vm/base/stack.h"

/* One declaration, while it is read. */
typedef struct {
    tsvm_script *script;
    tsvm_declared_class *declared;
    tsvm_arena syntax;
    const tsvm_syntax *parameters, *buffers;
    tsvm_source_span body;
} reader;

tsvm_declared_class *tsvm_script_class(const tsvm_script *script, const tsvm_type *type) {
    return type->class_of ? tsvm_map_get(&script->classes, type->class_of, TSVM_BY_ADDRESS) : NULL;
}

tsvm_definition *tsvm_script_member(const tsvm_script *script, const tsvm_type *type,
                                    tsvm_name name) {
    const tsvm_declared_class *declared = tsvm_script_class(script, type);
    return declared ? tsvm_map_get(&declared->members, name.bytes, name.length) : NULL;
}

static tsvm_status *add_member(reader *r, const tsvm_clause *clause, tsvm_definition **out) {
    TSVM_TRY(tsvm_arena_alloc(&r->script->arena, 1, sizeof **out, out));
    (*out)->clause = *clause;
    (*out)->owner = r->declared;
    tsvm_definition *last = r->declared->last_member;
    *(last ? &last->next_member : &r->declared->first_member) = *out;
    r->declared->last_member = *out;
    return tsvm_map_put(&r->declared->members, clause->name.bytes, clause->name.length, *out);
}

static tsvm_status *add_attribute(reader *r, tsvm_name name, const tsvm_syntax *annotation) {
    const tsvm_type *type;
    TSVM_TRY(tsvm_script_type(r->script, annotation, &type));
    TSVM_TRY(tsvm_retype_packed(r->script, r->body, name, &type));
    return tsvm_class_add_attribute(r->declared->class_of, name.bytes, name.length, type,
                                    TSVM_ROLE_PLAIN);
}

static tsvm_status *start_enum(reader *r, tsvm_value first) {
    tsvm_class *class_of = r->declared->class_of;
    const tsvm_type *type;
    TSVM_TRY(tsvm_script_type_of(r->script, first, &type));
    TSVM_TRY(tsvm_class_add_attribute(class_of, "name", 4, tsvm_type_of_kind(TSVM_TYPE_STRING),
                                      TSVM_ROLE_PLAIN));
    TSVM_TRY(tsvm_class_add_attribute(class_of, "value", 5, type, TSVM_ROLE_PLAIN));
    TSVM_TRY(tsvm_dict_new(&r->declared->by_value));
    return tsvm_script_hold(r->script, r->declared->by_value);
}

static tsvm_status *add_enum_member(reader *r, const tsvm_clause *clause,
                                    const tsvm_syntax *literal) {
    tsvm_class *class_of = r->declared->class_of;
    tsvm_value value;
    TSVM_TRY(tsvm_script_evaluate(r->script, literal, &value));
    TSVM_TRY(tsvm_script_hold(r->script, value));
    bool allowed = value.kind == TSVM_INT || value.kind == TSVM_FLOAT || value.kind == TSVM_STRING;
    if (allowed && !class_of->attributes.count)
        TSVM_TRY(start_enum(r, value));
    if (!allowed || !tsvm_value_has_type(value, class_of->attributes.items[1].type))
        return tsvm_error(TSVM_ERR_FORMAT,
                          "an enum's values must be all ints, all floats or all strings");

    tsvm_definition *member;
    TSVM_TRY(add_member(r, clause, &member));
    member->clause.kind = TSVM_CLAUSE_FINAL;
    member->type = class_of->type;
    tsvm_dict *by_value = r->declared->by_value.dict;
    const tsvm_dict_entry *synonym = tsvm_dict_find(by_value, value);
    if (synonym) {
        member->value = synonym->item;
        return NULL;
    }
    TSVM_TRY(tsvm_object_new(class_of, &member->value));
    TSVM_TRY(tsvm_dict_set(by_value, tsvm_retain(value), member->value));
    member->value.object->attributes[1] = tsvm_retain(value);
    return tsvm_string_new(clause->name.bytes, clause->name.length,
                           &member->value.object->attributes[0]);
}

static bool is_list_of_strings(const tsvm_syntax *syntax) {
    for (uint32_t at = 0; at < syntax->count; at++)
        if (syntax->kind != TSVM_SYNTAX_LIST || syntax->items[at]->kind != TSVM_SYNTAX_STRING)
            return false;
    return syntax->kind == TSVM_SYNTAX_LIST;
}

/* __parameters__ = ["weight", ] and the like. */
static tsvm_status *read_names(reader *r, tsvm_name what, const tsvm_syntax *names) {
    if (!is_list_of_strings(names))
        return tsvm_error(TSVM_ERR_FORMAT, "expected a list of names for %.*s",
                          TSVM_SHOW_NAME(what));
    bool before = tsvm_name_is(what, "__forward_pre_hooks__");
    if (before || tsvm_name_is(what, "__forward_hooks__")) {
        tsvm_value *hooks = before ? &r->declared->pre_hooks : &r->declared->hooks;
        TSVM_TRY(tsvm_script_evaluate(r->script, names, hooks));
        return tsvm_script_hold(r->script, *hooks);
    }
    if (tsvm_name_is(what, "__parameters__"))
        r->parameters = names;
    else if (tsvm_name_is(what, "__buffers__"))
        r->buffers = names;
    return NULL;
}

static tsvm_status *read_line(reader *r, const tsvm_clause *clause) {
    const tsvm_syntax *line;
    TSVM_TRY(tsvm_parse_member(clause->span, &r->syntax, &r->script->location, &line));
    if (tsvm_syntax_is_name(line, "pass"))
        return NULL;
    if (line->kind != TSVM_SYNTAX_ASSIGN)
        return tsvm_error(TSVM_ERR_FORMAT, "expected an attribute or a method in a class");
    const tsvm_syntax *target = line->items[0], *type = line->items[1], *value = line->items[2];
    bool in_enum = r->declared->class_of->kind == TSVM_CLASS_ENUM;

    if (target->kind == TSVM_SYNTAX_NAME && in_enum && value)
        return add_enum_member(r, clause, value);
    if (target->kind == TSVM_SYNTAX_NAME && !in_enum) {
        if (type)
            return add_attribute(r, target->name, type);
        /* Old files start __annotations__ as an empty list. */
        return read_names(r, target->name, value);
    }
    if (target->kind == TSVM_SYNTAX_SUBSCRIPT && target->count == 2 && value && !in_enum &&
        tsvm_syntax_is_name(target->items[0], "__annotations__") &&
        target->items[1]->kind == TSVM_SYNTAX_STRING)
        return add_attribute(r, target->items[1]->name, value);
    return tsvm_error(TSVM_ERR_FORMAT, "expected an attribute or a method in a class");
}

static void give_role(tsvm_class *class_of, const tsvm_syntax *names, tsvm_attribute_role role) {
    for (uint32_t at = 0; names && at < names->count; at++) {
        tsvm_name name = names->items[at]->name;
        int64_t slot = tsvm_class_find_attribute(class_of, name.bytes, name.length);
        if (slot >= 0)
            class_of->attributes.items[slot].role = role;
    }
}

static tsvm_status *read_kind(const tsvm_syntax *base, tsvm_class_kind *out) {
    if (!base)
        *out = TSVM_CLASS_PLAIN;
    else if (tsvm_syntax_is_name(base, "Module"))
        *out = TSVM_CLASS_MODULE;
    else if (tsvm_syntax_is_name(base, "NamedTuple"))
        *out = TSVM_CLASS_NAMED_TUPLE;
    else if (tsvm_syntax_is_name(base, "Enum"))
        *out = TSVM_CLASS_ENUM;
    else if (tsvm_syntax_is_name(base, "Interface") || tsvm_syntax_is_name(base, "ModuleInterface"))
        *out = TSVM_CLASS_INTERFACE;
    else
        return tsvm_error(TSVM_ERR_FORMAT,
                          "a class's base must be Module, NamedTuple, Enum or an interface");
    return NULL;
}

static tsvm_status *read_body(reader *r, tsvm_source_span body) {
    tsvm_script *script = r->script;
    tsvm_clause clause;
    r->body = body;
    while (tsvm_next_clause(&body, &clause)) {
        script->location = (tsvm_source_location){body.source, clause.span.start};
        TSVM_TRY(tsvm_script_spend(script, 1));
        if (clause.kind != TSVM_CLAUSE_DEF && clause.kind != TSVM_CLAUSE_FINAL) {
            TSVM_TRY(read_line(r, &clause));
            continue;
        }
        tsvm_definition *member;
        TSVM_TRY(add_member(r, &clause, &member));
        if (clause.kind == TSVM_CLAUSE_DEF)
            TSVM_TRY(tsvm_script_declare_method(script, member));
    }
    return NULL;
}

tsvm_status *tsvm_script_new_class(tsvm_script *script, tsvm_name name, tsvm_class_kind kind,
                                   tsvm_declared_class **out) {
    tsvm_class *class_of;
    TSVM_TRY(tsvm_program_add_class(script->program, name.bytes, name.length, kind, &class_of));
    TSVM_TRY(tsvm_arena_alloc(&script->arena, 1, sizeof **out, out));
    (*out)->class_of = class_of;
    TSVM_TRY(TSVM_PUSH(&script->maps, &(*out)->members));
    return tsvm_map_put(&script->classes, class_of, TSVM_BY_ADDRESS, *out);
}

tsvm_status *tsvm_script_add_methods(tsvm_script *script, tsvm_declared_class *declared,
                                     tsvm_source_span source) {
    reader r = {script, declared};
    tsvm_clause clause;
    tsvm_definition *method;
    TSVM_TRY(tsvm_script_spend(script, source.end - source.start));
    while (tsvm_next_clause(&source, &clause)) {
        if (clause.kind != TSVM_CLAUSE_DEF)
            continue;
        TSVM_TRY(add_member(&r, &clause, &method));
        TSVM_TRY(tsvm_script_declare_method(script, method));
    }
    return NULL;
}

/* Old releases declare no attributes in a plain class, which has those that its __init__ assigns.
 * That is lowered at once, and so perhaps within another function. */
static tsvm_status *infer_attributes(void *argument) {
    const reader *r = argument;
    tsvm_script *script = r->script;
    const tsvm_type *type = r->declared->class_of->type;
    tsvm_function *init;
    if (!tsvm_script_member(script, type, tsvm_name_of("__init__")))
        return NULL;
    TSVM_TRY(tsvm_script_descend(script));
    TSVM_TRY(tsvm_script_method(script, type, tsvm_name_of("__init__"), &init));
    r->declared->declarer = init;
    TSVM_TRY(tsvm_lower_function(script, script->bodies.items[--script->bodies.count]));
    script->depth--;
    return NULL;
}

static tsvm_status *read_class(reader *r, tsvm_name name, tsvm_definition *definition) {
    tsvm_script *script = r->script;
    const tsvm_syntax *head;
    tsvm_source_span body;
    tsvm_class_kind kind = TSVM_CLASS_PLAIN;
    TSVM_TRY(tsvm_parse_head(definition->clause.span, &r->syntax, &script->location, &head, &body));
    TSVM_TRY(read_kind(head->items[0], &kind));

    TSVM_TRY(tsvm_script_new_class(script, name, kind, &r->declared));
    tsvm_class *class_of = r->declared->class_of;
    TSVM_TRY(read_body(r, body));
    give_role(class_of, r->parameters, TSVM_ROLE_PARAMETER);
    give_role(class_of, r->buffers, TSVM_ROLE_BUFFER);
    if (kind == TSVM_CLASS_ENUM && !class_of->attributes.count)
        return tsvm_error(TSVM_ERR_FORMAT, "the enum %.200s has no members", class_of->name);
    if (kind == TSVM_CLASS_NAMED_TUPLE)
        TSVM_TRY(tsvm_class_finish_named_tuple(script->program, class_of));
    if (kind == TSVM_CLASS_PLAIN && !class_of->attributes.count && script->version <= 2)
        TSVM_TRY(tsvm_with_stack(TSVM_STACK_FOR_CODE, NULL, infer_attributes, r));
    definition->type = class_of->type;
    return NULL;
}

static tsvm_status *declare(tsvm_script *script, tsvm_name name, tsvm_definition *definition) {
    if (definition->started)
        return tsvm_error(TSVM_ERR_FORMAT, "the class %.*s contains itself", TSVM_SHOW_NAME(name));
    definition->started = true;
    tsvm_source_location outer = script->location;
    script->location =
        (tsvm_source_location){definition->clause.span.source, definition->clause.span.start};
    reader r = {.script = script};
    tsvm_status *status = read_class(&r, name, definition);
    tsvm_arena_free(&r.syntax);
    if (!status)
        script->location = outer;
    return status;
}

tsvm_status *tsvm_script_class_type(tsvm_script *script, tsvm_name name, const tsvm_type **out) {
    if (tsvm_is_native_class(name))
        return tsvm_native_class_type(script, name, out);
    tsvm_definition *definition;
    TSVM_TRY(tsvm_script_find(script, name, &definition));
    if (!definition || definition->clause.kind != TSVM_CLAUSE_CLASS)
        return tsvm_error(TSVM_ERR_FORMAT, "the archive's source defines no class %.*s",
                          TSVM_SHOW_NAME(name));
    if (!definition->type)
        TSVM_TRY(declare(script, name, definition));
    *out = definition->type;
    return NULL;
}
