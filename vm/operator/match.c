/* Matching the types of arguments against those of a schema. */
#include <string.h>

#include "vm/operator/schema.h"

static const tsvm_type *bound_to(const tsvm_bindings *bindings, const tsvm_type *variable) {
    for (size_t i = 0; i < bindings->count; i++)
        if (strcmp(bindings->items[i].name, variable->name) == 0)
            return bindings->items[i].type;
    return NULL;
}

/* Inside a list or a dict, which the operator may write to, types must be `exact`. */
static bool match(const tsvm_type *formal, const tsvm_type *actual, bool exact,
                  tsvm_bindings *bindings) {
    if (formal->kind == TSVM_TYPE_VARIABLE) {
        const tsvm_type *bound = bound_to(bindings, formal);
        if (bound)
            return match(bound, actual, exact, bindings);
        if (bindings->count == TSVM_COUNT_OF(bindings->items))
            return false;
        bindings->items[bindings->count].name = formal->name;
        bindings->items[bindings->count++].type = actual;
        return true;
    }
    if (!formal->has_variables)
        return exact ? tsvm_type_equal(actual, formal) : tsvm_is_subtype(actual, formal);
    if (formal->kind == TSVM_TYPE_OPTIONAL && actual->kind != TSVM_TYPE_OPTIONAL && !exact)
        return actual->kind == TSVM_TYPE_NONE || match(formal->items[0], actual, false, bindings);
    bool matches = formal->kind == actual->kind && formal->count == actual->count;
    exact |= formal->kind == TSVM_TYPE_LIST || formal->kind == TSVM_TYPE_DICT;
    for (size_t i = 0; matches && i < formal->count; i++)
        matches = match(formal->items[i], actual->items[i], exact, bindings);
    return matches;
}

static const tsvm_type *without_none(const tsvm_type *type) {
    return type->kind == TSVM_TYPE_OPTIONAL ? type->items[0] : type;
}

/* No operator writes to a list of these, so a list of a narrower type is safe. */
static bool is_read_only_list(const tsvm_type *type) {
    return type->kind == TSVM_TYPE_LIST && !type->has_variables &&
           (type->items[0]->kind == TSVM_TYPE_OPTIONAL || type->items[0]->kind == TSVM_TYPE_NUMBER);
}

bool tsvm_type_match(const tsvm_type *formal, const tsvm_type *actual, tsvm_bindings *bindings) {
    if (actual->kind == TSVM_TYPE_NEVER)
        return true;
    if (actual->kind == TSVM_TYPE_LIST && is_read_only_list(without_none(formal)))
        return tsvm_is_subtype(actual->items[0], without_none(formal)->items[0]);
    return match(formal, actual, false, bindings);
}

tsvm_status *tsvm_type_substitute(tsvm_arena *arena, const tsvm_type *formal,
                                  const tsvm_bindings *bindings, const tsvm_type **out) {
    if (!formal->has_variables) {
        *out = formal;
        return NULL;
    }
    if (formal->kind == TSVM_TYPE_VARIABLE) {
        const tsvm_type *bound = bound_to(bindings, formal);
        *out = bound ? bound : tsvm_type_of_kind(TSVM_TYPE_NEVER);
        return NULL;
    }
    const tsvm_type **items;
    TSVM_TRY(tsvm_arena_alloc(arena, formal->count, sizeof *items, &items));
    for (size_t i = 0; i < formal->count; i++)
        TSVM_TRY(tsvm_type_substitute(arena, formal->items[i], bindings, &items[i]));
    return tsvm_type_new(arena, formal->kind, items, formal->count, out);
}
