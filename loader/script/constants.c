/* Values that are known at load: literals, Final constants, enums' members, and CONSTANTS.cN. */
#include "loader/script/script.h"

/* ---- Types of values ----------------------------------------------------------------------- */

static bool is_container(tsvm_value value) {
    return value.kind == TSVM_TUPLE || value.kind == TSVM_LIST || value.kind == TSVM_DICT;
}

/* Counts what a walk over `value` would visit, so that the walks after it need no limit. */
static tsvm_status *measure(tsvm_script *script, tsvm_value value, int depth) {
    if (!is_container(value))
        return NULL;
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    TSVM_TRY(tsvm_script_visit(script, count));
    if (depth > TSVM_MAX_NESTING)
        return tsvm_error(TSVM_ERR_LIMIT, "the saved containers are nested too deep");
    for (size_t at = 0; at < count; at++)
        TSVM_TRY(measure(script, children[at], depth + 1));
    return NULL;
}

tsvm_status *tsvm_script_give_type(tsvm_script *script, tsvm_value value, const tsvm_type *type,
                                   bool *out) {
    TSVM_TRY(measure(script, value, 0));
    *out = tsvm_value_has_type(value, type);
    if (!*out)
        return NULL;
    /* One list may stand in two places that have different types, which only its mark reveals. */
    tsvm_mark_type(value, type);
    *out = tsvm_value_has_type(value, type);
    return NULL;
}

/* As tsvm_type_join, but [] and [1] together are a List[int]. */
static tsvm_status *merge(tsvm_arena *arena, const tsvm_type *a, const tsvm_type *b,
                          const tsvm_type **out) {
    bool alike = a->kind == b->kind && (a->kind == TSVM_TYPE_LIST || a->kind == TSVM_TYPE_DICT);
    if (!alike || tsvm_type_equal(a, b))
        return tsvm_type_join(arena, a, b, out);
    const tsvm_type *items[2];
    for (uint32_t at = 0; at < a->count; at++)
        TSVM_TRY(merge(arena, a->items[at], b->items[at], &items[at]));
    return tsvm_type_new(arena, a->kind, items, a->count, out);
}

static tsvm_status *infer(tsvm_script *script, tsvm_value value, const tsvm_type **out);

/* The children of a list or a dict take turns among its `width` item types. */
static tsvm_status *infer_container(tsvm_script *script, tsvm_value value, tsvm_type_kind kind,
                                    size_t width, const tsvm_type **out) {
    tsvm_arena *arena = &script->program->arena;
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    const tsvm_type **items, *item = NULL;
    TSVM_TRY(tsvm_arena_alloc(&script->arena, width, sizeof *items, &items));
    for (size_t at = 0; at < width; at++)
        items[at] = tsvm_type_of_kind(TSVM_TYPE_NEVER);
    for (size_t at = 0; at < count; at++) {
        TSVM_TRY(infer(script, children[at], &item));
        TSVM_TRY(merge(arena, items[at % width], item, &items[at % width]));
    }
    TSVM_TRY(tsvm_exec_poll(tsvm_load_exec(script->load)));
    return tsvm_type_new(arena, kind, items, width, out);
}

static tsvm_status *infer(tsvm_script *script, tsvm_value value, const tsvm_type **out) {
    static const tsvm_type_kind plain[] = {
        [TSVM_NONE] = TSVM_TYPE_NONE,     [TSVM_BOOL] = TSVM_TYPE_BOOL,
        [TSVM_INT] = TSVM_TYPE_INT,       [TSVM_FLOAT] = TSVM_TYPE_FLOAT,
        [TSVM_DEVICE] = TSVM_TYPE_DEVICE, [TSVM_COMPLEX] = TSVM_TYPE_COMPLEX,
        [TSVM_STRING] = TSVM_TYPE_STRING, [TSVM_TENSOR] = TSVM_TYPE_TENSOR,
    };
    if (value.kind == TSVM_TUPLE)
        return infer_container(script, value, TSVM_TYPE_TUPLE, value.list->count, out);
    if (value.kind == TSVM_LIST)
        return infer_container(script, value, TSVM_TYPE_LIST, 1, out);
    if (value.kind == TSVM_DICT)
        return infer_container(script, value, TSVM_TYPE_DICT, 2, out);
    if (value.kind == TSVM_OBJECT)
        *out = value.object->class_of->type;
    else if ((size_t)value.kind < TSVM_COUNT_OF(plain))
        *out = tsvm_type_of_kind(plain[value.kind]);
    else
        *out = tsvm_type_of_kind(TSVM_TYPE_ANY);
    return NULL;
}

tsvm_status *tsvm_script_type_of(tsvm_script *script, tsvm_value value, const tsvm_type **out) {
    TSVM_TRY(measure(script, value, 0));
    return infer(script, value, out);
}

/* ---- CONSTANTS.cN -------------------------------------------------------------------------- */

bool tsvm_syntax_is_global(const tsvm_syntax *syntax) {
    return syntax->kind == TSVM_SYNTAX_ATTRIBUTE &&
           tsvm_syntax_is_name(syntax->items[0], "CONSTANTS");
}

tsvm_status *tsvm_script_global(tsvm_script *script, const tsvm_syntax *syntax, uint32_t *index,
                                const tsvm_type **type) {
    tsvm_value globals = script->program->globals;
    size_t count = script->constant_types ? globals.list->count : 0, number = 0;
    tsvm_name name = syntax->name;
    bool valid = name.length > 1 && name.bytes[0] == 'c';
    for (size_t at = 1; valid && at < name.length; at++) {
        number = number * 10 + (size_t)(name.bytes[at] - '0');
        valid = name.bytes[at] >= '0' && name.bytes[at] <= '9' && number < count;
    }
    if (!valid)
        return tsvm_error(TSVM_ERR_FORMAT,
                          "the source names CONSTANTS.%.*s, but there are %zu constants",
                          TSVM_SHOW_NAME(name), count);
    const tsvm_type **known = &script->constant_types[number];
    if (!*known)
        TSVM_TRY(tsvm_script_type_of(script, globals.list->items[number], known));
    *index = (uint32_t)number;
    *type = *known;
    return NULL;
}

/* ---- Literals ------------------------------------------------------------------------------ */

static tsvm_status *not_constant(void) {
    return tsvm_error(TSVM_ERR_FORMAT, "expected a constant in the source");
}

/* A list or a tuple of the items of `syntax`, from `first` on. */
static tsvm_status *evaluate_items(tsvm_script *script, const tsvm_syntax *syntax, uint32_t first,
                                   tsvm_value *out) {
    uint32_t count = syntax->count - first;
    TSVM_TRY(syntax->kind == TSVM_SYNTAX_LIST ? tsvm_list_new(count, out)
                                              : tsvm_tuple_new(count, out));
    TSVM_TRY(tsvm_script_hold(script, *out));
    for (uint32_t at = 0; at < count; at++) {
        tsvm_value item;
        TSVM_TRY(tsvm_script_evaluate(script, syntax->items[first + at], &item));
        out->list->items[at] = item;
    }
    tsvm_retain(*out);
    return NULL;
}

static tsvm_status *evaluate_dict(tsvm_script *script, const tsvm_syntax *syntax, tsvm_value *out) {
    tsvm_value flat;
    TSVM_TRY(evaluate_items(script, syntax, 0, &flat));
    TSVM_TRY(tsvm_script_hold(script, flat));
    TSVM_TRY(tsvm_dict_new(out));
    TSVM_TRY(tsvm_script_hold(script, *out));
    const tsvm_value *items = flat.list->items;
    for (uint32_t at = 0; at < syntax->count; at += 2)
        TSVM_TRY(tsvm_dict_set(out->dict, tsvm_retain(items[at]), tsvm_retain(items[at + 1])));
    tsvm_retain(*out);
    return NULL;
}

/* The operator decides which device a name from the file stands for. */
static tsvm_status *evaluate_device(tsvm_script *script, tsvm_name name, tsvm_value *out) {
    const tsvm_operator *op;
    tsvm_value text;
    TSVM_TRY(tsvm_registry_find(script->registry, "aten::device", &op));
    TSVM_TRY(tsvm_string_new(name.bytes, name.length, &text));
    tsvm_status *status = tsvm_op_run(tsvm_load_exec(script->load), op, &text, 1, out);
    tsvm_release(text);
    return status;
}

static tsvm_status *evaluate_call(tsvm_script *script, const tsvm_syntax *call, tsvm_value *out) {
    const tsvm_syntax *callee = call->items[0];
    if (tsvm_syntax_is_name(callee, "annotate") && call->count == 3)
        return tsvm_script_evaluate(script, call->items[2], out);
    if (callee->kind == TSVM_SYNTAX_QUALIFIED) /* a named tuple */
        return evaluate_items(script, call, 1, out);
    if (callee->kind == TSVM_SYNTAX_ATTRIBUTE && tsvm_syntax_is_name(callee->items[0], "torch") &&
        tsvm_name_is(callee->name, "device") && call->count == 2 &&
        call->items[1]->kind == TSVM_SYNTAX_STRING)
        return evaluate_device(script, call->items[1]->name, out);
    return not_constant();
}

static tsvm_status *evaluate_named(tsvm_script *script, const tsvm_syntax *syntax,
                                   tsvm_value *out) {
    if (tsvm_syntax_is_global(syntax)) {
        uint32_t index = 0;
        const tsvm_type *type;
        TSVM_TRY(tsvm_script_global(script, syntax, &index, &type));
        *out = tsvm_retain(script->program->globals.list->items[index]);
        return NULL;
    }
    if (syntax->kind != TSVM_SYNTAX_QUALIFIED)
        return not_constant();
    tsvm_definition *member;
    TSVM_TRY(tsvm_script_enum_member(script, syntax->name, &member));
    *out = tsvm_retain(member->value);
    return NULL;
}

static tsvm_status *evaluate(tsvm_script *script, const tsvm_syntax *syntax, tsvm_value *out) {
    switch (syntax->kind) {
    case TSVM_SYNTAX_NONE:
        *out = tsvm_none();
        return NULL;
    case TSVM_SYNTAX_BOOL:
        *out = tsvm_of_bool(syntax->i);
        return NULL;
    case TSVM_SYNTAX_INT:
        *out = tsvm_of_int(syntax->i);
        return NULL;
    case TSVM_SYNTAX_FLOAT:
        *out = tsvm_of_float(syntax->real);
        return NULL;
    case TSVM_SYNTAX_COMPLEX:
        return tsvm_complex_new(syntax->real, syntax->imaginary, out);
    case TSVM_SYNTAX_STRING:
        return tsvm_string_new(syntax->name.bytes, syntax->name.length, out);
    case TSVM_SYNTAX_TUPLE:
    case TSVM_SYNTAX_LIST:
        return evaluate_items(script, syntax, 0, out);
    case TSVM_SYNTAX_DICT:
        return evaluate_dict(script, syntax, out);
    case TSVM_SYNTAX_CALL:
        return evaluate_call(script, syntax, out);
    default:
        return evaluate_named(script, syntax, out);
    }
}

tsvm_status *tsvm_script_evaluate(tsvm_script *script, const tsvm_syntax *syntax, tsvm_value *out) {
    TSVM_TRY(tsvm_script_descend(script));
    TSVM_TRY(evaluate(script, syntax, out));
    script->depth--;
    return NULL;
}

/* ---- Members ------------------------------------------------------------------------------- */

static tsvm_status *read_final(tsvm_script *script, tsvm_definition *member, tsvm_arena *syntax) {
    const tsvm_syntax *line;
    TSVM_TRY(tsvm_parse_member(member->clause.span, syntax, &script->location, &line));
    if (line->kind != TSVM_SYNTAX_ASSIGN || !line->items[2] ||
        line->items[1]->kind != TSVM_SYNTAX_SUBSCRIPT || line->items[1]->count != 2)
        return not_constant();
    const tsvm_type *type;
    bool fits;
    TSVM_TRY(tsvm_script_type(script, line->items[1]->items[1], &type));
    TSVM_TRY(tsvm_script_evaluate(script, line->items[2], &member->value));
    TSVM_TRY(tsvm_script_hold(script, member->value));
    TSVM_TRY(tsvm_script_give_type(script, member->value, type, &fits));
    if (!fits)
        return tsvm_error(TSVM_ERR_FORMAT, "the constant %.*s does not have its type, %s",
                          TSVM_SHOW_NAME(member->clause.name), tsvm_show_type(type).text);
    member->type = type;
    return NULL;
}

tsvm_status *tsvm_script_constant(tsvm_script *script, tsvm_definition *member) {
    tsvm_arena syntax = {0};
    tsvm_status *status = member->type ? NULL : read_final(script, member, &syntax);
    tsvm_arena_free(&syntax);
    return status;
}

tsvm_status *tsvm_script_enum_member(tsvm_script *script, tsvm_name name, tsvm_definition **out) {
    tsvm_name owner = name, last = tsvm_name_split_last(&owner);
    const tsvm_type *type;
    TSVM_TRY(tsvm_script_class_type(script, owner, &type));
    *out = tsvm_script_member(script, type, last);
    if (!*out || (*out)->type != type)
        return tsvm_error(TSVM_ERR_FORMAT, "%.*s is not a member of an enum", TSVM_SHOW_NAME(name));
    return NULL;
}
