/* Finds the operands that fill each argument, by PyTorch's rules, and builds the inputs. */
#include "loader/frontend/binding.h"

/* The operands that fill one argument: none for its default, or several gathered into a list. */
typedef struct {
    const tsvm_call_operand *first;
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
                    bool gathers) {
    const tsvm_argument *formal = &schema->arguments[at];
    if (!formal->keyword_only && at < operands->positional) {
        const tsvm_call_operand *first = &operands->items[at];
        if (gathers && may_gather(schema, at, first->type))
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

static bool argument_fits(const tsvm_binder *binder, const tsvm_argument *formal, filling given,
                          tsvm_bindings *bindings) {
    if (!given.count)
        return formal->has_default;
    if (!given.gathered)
        return repeated_as(formal, given.first->type) ||
               binder->fits(binder, given.first, formal->type, bindings);
    for (size_t at = 0; at < given.count; at++)
        if (!binder->fits(binder, &given.first[at], formal->type->items[0], NULL))
            return false;
    return true;
}

static bool all_fit(const tsvm_binder *binder, const tsvm_schema *schema,
                    const tsvm_operands *operands, tsvm_bindings *bindings) {
    size_t used = 0;
    if (operands->count - operands->positional > schema->argument_count)
        return false;
    for (uint32_t at = 0; at < schema->argument_count; at++) {
        filling given = fill(schema, at, operands, binder->gathers);
        if (!argument_fits(binder, &schema->arguments[at], given, bindings))
            return false;
        used += given.count;
    }
    if (schema->variadic && operands->positional > schema->argument_count)
        used += operands->positional - schema->argument_count;
    return used == operands->count;
}

bool tsvm_operands_fit(const tsvm_binder *binder, const tsvm_schema *schema,
                       const tsvm_operands *operands) {
    tsvm_bindings bindings = {0};
    return all_fit(binder, schema, operands, &bindings);
}

/* A list of `count` items; with a `step` of 0 they are all the first operand. */
static tsvm_status *add_list(const tsvm_binder *binder, const tsvm_type *type,
                             const tsvm_call_operand *first, size_t count, size_t step,
                             tsvm_ssa **out) {
    tsvm_ssa **items;
    tsvm_node *list;
    tsvm_bindings bindings = {0};
    TSVM_TRY(tsvm_arena_alloc(binder->scratch, count, sizeof *items, &items));
    for (size_t at = 0; at < count; at++)
        TSVM_TRY(binder->convert(binder, &first[at * step], NULL, type->items[0], &bindings,
                                 &items[at]));
    TSVM_TRY(tsvm_node_add(binder->at, TSVM_NODE_LIST, items, count, 1, &list));
    list->outputs->type = type;
    *out = list->outputs;
    return NULL;
}

static tsvm_status *add_input(const tsvm_binder *binder, const tsvm_argument *formal, filling given,
                              tsvm_bindings *bindings, tsvm_ssa **out) {
    if (!given.count)
        return tsvm_add_default(binder->at, formal, out);
    if (given.gathered)
        return add_list(binder, formal->type, given.first, given.count, 1, out);
    const tsvm_type *list = repeated_as(formal, given.first->type);
    if (list)
        return add_list(binder, list, given.first, formal->repeat, 0, out);
    return binder->convert(binder, given.first, formal, formal->type, bindings, out);
}

tsvm_status *tsvm_bind_operands(const tsvm_binder *binder, const tsvm_schema *schema,
                                const tsvm_operands *operands, tsvm_ssa ***inputs, size_t *count) {
    tsvm_bindings bindings = {0};
    all_fit(binder, schema, operands, &bindings);
    *count = schema->argument_count;
    if (schema->variadic && operands->positional > *count)
        *count = operands->positional;
    TSVM_TRY(tsvm_arena_alloc(binder->scratch, *count, sizeof **inputs, inputs));
    for (uint32_t at = 0; at < schema->argument_count; at++)
        TSVM_TRY(add_input(binder, &schema->arguments[at],
                           fill(schema, at, operands, binder->gathers), &bindings, &(*inputs)[at]));
    for (size_t at = schema->argument_count; at < *count; at++)
        TSVM_TRY(binder->convert(binder, &operands->items[at], NULL,
                                 tsvm_type_of_kind(TSVM_TYPE_ANY), &bindings, &(*inputs)[at]));
    return NULL;
}
