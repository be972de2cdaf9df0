/* Matches a call's operands to one schema, by PyTorch's rules, and builds the inputs. */
#include "loader/script/lower.h"

/* The operands that fill one argument: none for its default, or several gathered into a list. */
typedef struct {
    const tsvm_lowered *first;
    size_t count;
    bool gathered;
} filling;

/* Whether the call may spell this list out, as in x.view(2, 3). */
static bool may_gather(const tsvm_schema *schema, uint32_t at, const tsvm_type *first) {
    const tsvm_argument *formal = &schema->arguments[at];
    bool last = at + 1 == schema->argument_count || schema->arguments[at + 1].keyword_only;
    return last && formal->type->kind == TSVM_TYPE_LIST && !formal->type->has_variables &&
           !formal->repeat && first->kind != TSVM_TYPE_LIST && first->kind != TSVM_TYPE_TUPLE;
}

static filling fill(const tsvm_schema *schema, uint32_t at, const tsvm_operands *operands,
                    bool lenient) {
    const tsvm_argument *formal = &schema->arguments[at];
    if (!formal->keyword_only && at < operands->positional) {
        const tsvm_lowered *first = &operands->items[at];
        if (lenient && may_gather(schema, at, first->type))
            return (filling){first, operands->positional - at, true};
        return (filling){first, 1, false};
    }
    for (size_t keyword = operands->positional; keyword < operands->count; keyword++)
        if (tsvm_name_is(operands->items[keyword].keyword, formal->name))
            return (filling){&operands->items[keyword], 1, false};
    return (filling){0};
}

/* The list's type, where one number stands for all of an int[N] or a float[N]; else NULL. */
static const tsvm_type *repeated_as(const tsvm_argument *formal, const tsvm_type *actual) {
    const tsvm_type *list = formal->type;
    if (list->kind == TSVM_TYPE_OPTIONAL)
        list = list->items[0];
    bool repeats =
        formal->repeat && list->kind == TSVM_TYPE_LIST && list->items[0]->kind == actual->kind;
    return repeats ? list : NULL;
}

static bool argument_fits(const tsvm_argument *formal, filling given, bool lenient,
                          tsvm_bindings *bindings) {
    if (!given.count)
        return formal->has_default;
    if (!given.gathered)
        return repeated_as(formal, given.first->type) ||
               tsvm_type_fits(formal->type, given.first->type, lenient, bindings);
    for (size_t at = 0; at < given.count; at++)
        if (!tsvm_type_fits(formal->type->items[0], given.first[at].type, true, NULL))
            return false;
    return true;
}

static bool bind_operands(const tsvm_schema *schema, const tsvm_operands *operands, bool lenient,
                          tsvm_bindings *bindings) {
    size_t used = 0;
    if (operands->count - operands->positional > schema->argument_count)
        return false;
    for (uint32_t at = 0; at < schema->argument_count; at++) {
        filling given = fill(schema, at, operands, lenient);
        if (!argument_fits(&schema->arguments[at], given, lenient, bindings))
            return false;
        used += given.count;
    }
    if (schema->variadic && operands->positional > schema->argument_count)
        used += operands->positional - schema->argument_count;
    return used == operands->count;
}

bool tsvm_schema_accepts(const tsvm_schema *schema, const tsvm_operands *operands, bool lenient) {
    tsvm_bindings bindings = {0};
    return bind_operands(schema, operands, lenient, &bindings);
}

static tsvm_status *value_of(tsvm_lowering *l, const tsvm_lowered *operand, bool as_constant,
                             tsvm_ssa **out) {
    *out = operand->value;
    if (*out)
        return NULL;
    if (!as_constant)
        return tsvm_lower_expression(l, operand->literal, operand->type, out);
    tsvm_value list;
    TSVM_TRY(tsvm_list_new(operand->literal->count, &list));
    for (uint32_t at = 0; at < operand->literal->count; at++)
        list.list->items[at] = tsvm_of_int(operand->literal->items[at]->i);
    return tsvm_lower_constant(l, list, operand->type, out);
}

/* A list of `count` items; with a `step` of 0 they are all the first operand. */
static tsvm_status *lower_list(tsvm_lowering *l, const tsvm_type *type, const tsvm_lowered *first,
                               size_t count, size_t step, tsvm_ssa **out) {
    tsvm_ssa **items;
    TSVM_TRY(tsvm_lower_scratch(l, count, &items));
    for (size_t at = 0; at < count; at++) {
        TSVM_TRY(value_of(l, &first[at * step], false, &items[at]));
        TSVM_TRY(tsvm_lower_coerce(l, items[at], type->items[0], &items[at]));
    }
    return tsvm_lower_value(l, TSVM_NODE_LIST, items, count, type, out);
}

static tsvm_status *lower_argument(tsvm_lowering *l, const tsvm_argument *formal, filling given,
                                   tsvm_bindings *bindings, bool reads_only, tsvm_ssa **out) {
    const tsvm_type *type = formal->type;
    if (!given.count) {
        if (formal->default_value.kind != TSVM_LIST)
            TSVM_TRY(tsvm_script_type_of(l->script, formal->default_value, &type));
        return tsvm_lower_constant(l, tsvm_retain(formal->default_value), type, out);
    }
    if (given.gathered)
        return lower_list(l, type, given.first, given.count, 1, out);
    const tsvm_type *list = repeated_as(formal, given.first->type);
    if (list)
        return lower_list(l, list, given.first, formal->repeat, 0, out);

    TSVM_TRY(value_of(l, given.first, reads_only && !formal->alias && !formal->written, out));
    if (tsvm_type_match(type, (*out)->type, bindings))
        return NULL;
    TSVM_TRY(tsvm_type_substitute(&l->script->program->arena, type, bindings, &type));
    return tsvm_lower_coerce(l, *out, type, out);
}

tsvm_status *tsvm_lower_arguments(tsvm_lowering *l, const tsvm_schema *schema,
                                  const tsvm_operands *operands, bool lenient, bool reads_only,
                                  tsvm_ssa ***inputs, size_t *count) {
    tsvm_bindings bindings = {0};
    bind_operands(schema, operands, lenient, &bindings);
    *count = schema->argument_count;
    if (schema->variadic && operands->positional > *count)
        *count = operands->positional;
    TSVM_TRY(tsvm_lower_scratch(l, *count, inputs));
    for (uint32_t at = 0; at < schema->argument_count; at++)
        TSVM_TRY(lower_argument(l, &schema->arguments[at], fill(schema, at, operands, lenient),
                                &bindings, reads_only, &(*inputs)[at]));
    for (size_t at = schema->argument_count; at < *count; at++)
        TSVM_TRY(value_of(l, &operands->items[at], false, &(*inputs)[at]));
    return NULL;
}
