/* Types: making them, relating them, and writing them out. */
#include "vm/value/type.h"

#include <stdio.h>

#include "vm/value/tensor.h"

#define SIMPLE(suffix, text)                                                                       \
    [TSVM_TYPE_##suffix] = {                                                                       \
        .kind = TSVM_TYPE_##suffix, .name = (text), .hash = TSVM_TYPE_##suffix + 1, .weight = 1}

static const tsvm_type simple_types[] = {
    SIMPLE(NEVER, "Never"),     SIMPLE(ANY, "Any"),       SIMPLE(NONE, "NoneType"),
    SIMPLE(BOOL, "bool"),       SIMPLE(INT, "int"),       SIMPLE(FLOAT, "float"),
    SIMPLE(COMPLEX, "complex"), SIMPLE(NUMBER, "number"), SIMPLE(STRING, "str"),
    SIMPLE(DEVICE, "Device"),   SIMPLE(TENSOR, "Tensor"), SIMPLE(OPAQUE, "Opaque"),
    SIMPLE(ANY_ENUM, "Enum"),
};

const tsvm_type *tsvm_type_of_kind(tsvm_type_kind kind) {
    return &simple_types[kind];
}

static tsvm_status *compound(tsvm_arena *arena, tsvm_type_kind kind, const tsvm_type *const *items,
                             size_t count, const tsvm_type **out) {
    tsvm_type *type;
    const tsvm_type **copy;
    TSVM_TRY(tsvm_arena_alloc(arena, 1, sizeof *type, &type));
    TSVM_TRY(tsvm_arena_alloc(arena, count, sizeof *copy, &copy));
    uint64_t weight = 1, hash = kind;
    for (size_t i = 0; i < count; i++) {
        copy[i] = items[i];
        weight += items[i]->weight;
        /* A union's members have no order. */
        hash = (kind == TSVM_TYPE_UNION ? hash : hash * 1000003) + tsvm_hash_word(items[i]->hash);
        type->depth = (uint16_t)tsvm_max(type->depth, items[i]->depth + 1);
        type->has_variables |= items[i]->has_variables;
    }
    if (type->depth > TSVM_MAX_NESTING)
        return tsvm_error(TSVM_ERR_LIMIT, "a type is nested more than %d deep", TSVM_MAX_NESTING);
    if (weight > TSVM_MAX_TYPE_WEIGHT)
        return tsvm_error(TSVM_ERR_LIMIT, "a type has more than %d parts", TSVM_MAX_TYPE_WEIGHT);
    type->kind = kind;
    type->count = (uint32_t)count;
    type->items = copy;
    type->weight = (uint32_t)weight;
    type->hash = (uint32_t)tsvm_hash_word(hash) | 1;
    *out = type;
    return NULL;
}

enum { MOST_MEMBERS = 64 };

typedef struct {
    const tsvm_type *items[MOST_MEMBERS];
    size_t count;
    bool optional;
} members;

static tsvm_status *add_member(members *found, const tsvm_type *type) {
    found->optional |= type->kind == TSVM_TYPE_NONE || type->kind == TSVM_TYPE_OPTIONAL;
    if (type->kind == TSVM_TYPE_OPTIONAL || type->kind == TSVM_TYPE_UNION) {
        for (size_t i = 0; i < type->count; i++)
            TSVM_TRY(add_member(found, type->items[i]));
        return NULL;
    }
    if (type->kind == TSVM_TYPE_NONE || type->kind == TSVM_TYPE_NEVER)
        return NULL;
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++)
        if (tsvm_is_subtype(type, found->items[i]))
            return NULL;
    for (size_t i = 0; i < found->count; i++)
        if (!tsvm_is_subtype(found->items[i], type))
            found->items[kept++] = found->items[i];
    if (kept == MOST_MEMBERS)
        return tsvm_error(TSVM_ERR_LIMIT, "a union has more than %d members", MOST_MEMBERS);
    found->items[kept] = type;
    found->count = kept + 1;
    return NULL;
}

tsvm_status *tsvm_type_new(tsvm_arena *arena, tsvm_type_kind kind, const tsvm_type *const *items,
                           size_t count, const tsvm_type **out) {
    size_t wanted = kind == TSVM_TYPE_DICT ? 2 : 1;
    if (kind != TSVM_TYPE_UNION && kind != TSVM_TYPE_TUPLE && count != wanted)
        return tsvm_error(TSVM_ERR_FORMAT, "a type needs %zu parts, but has %zu", wanted, count);
    if (kind != TSVM_TYPE_UNION && kind != TSVM_TYPE_OPTIONAL)
        return compound(arena, kind, items, count, out);

    members found = {.optional = kind == TSVM_TYPE_OPTIONAL};
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(add_member(&found, items[i]));
    if (found.count == 0) {
        *out = tsvm_type_of_kind(found.optional ? TSVM_TYPE_NONE : TSVM_TYPE_NEVER);
        return NULL;
    }
    const tsvm_type *present = found.items[0];
    if (found.count > 1)
        TSVM_TRY(compound(arena, TSVM_TYPE_UNION, found.items, found.count, &present));
    if (found.optional && present->kind != TSVM_TYPE_ANY)
        return compound(arena, TSVM_TYPE_OPTIONAL, &present, 1, out);
    *out = present;
    return NULL;
}

static bool is_member(const tsvm_type *type, const tsvm_type *of) {
    for (size_t i = 0; i < of->count; i++)
        if (tsvm_type_equal(type, of->items[i]))
            return true;
    return false;
}

/* A named tuple equals the plain tuple of its items, since their values can't be told apart. */
bool tsvm_type_equal(const tsvm_type *a, const tsvm_type *b) {
    if (a == b)
        return true;
    if (a->kind != b->kind || a->hash != b->hash || a->count != b->count)
        return false;
    if (a->kind == TSVM_TYPE_CLASS)
        return a->class_of == b->class_of;
    for (size_t i = 0; i < a->count; i++)
        if (a->kind == TSVM_TYPE_UNION ? !is_member(a->items[i], b)
                                       : !tsvm_type_equal(a->items[i], b->items[i]))
            return false;
    return true;
}

static bool items_are_subtypes(const tsvm_type *sub, const tsvm_type *super) {
    bool holds = sub->kind == super->kind && sub->count == super->count;
    for (size_t i = 0; holds && i < sub->count; i++)
        holds = tsvm_is_subtype(sub->items[i], super->items[i]);
    return holds;
}

bool tsvm_is_subtype(const tsvm_type *sub, const tsvm_type *super) {
    if (sub == super || sub->kind == TSVM_TYPE_NEVER || super->kind == TSVM_TYPE_ANY)
        return true;
    if (sub->kind == TSVM_TYPE_OPTIONAL || sub->kind == TSVM_TYPE_UNION) {
        bool holds = sub->kind == TSVM_TYPE_UNION || super->kind == TSVM_TYPE_OPTIONAL;
        for (size_t i = 0; holds && i < sub->count; i++)
            holds = tsvm_is_subtype(sub->items[i], super);
        return holds;
    }
    switch (super->kind) {
    case TSVM_TYPE_OPTIONAL:
        return sub->kind == TSVM_TYPE_NONE || tsvm_is_subtype(sub, super->items[0]);
    case TSVM_TYPE_UNION:
        for (size_t i = 0; i < super->count; i++)
            if (tsvm_is_subtype(sub, super->items[i]))
                return true;
        return false;
    case TSVM_TYPE_NUMBER:
        return sub->kind >= TSVM_TYPE_INT && sub->kind <= TSVM_TYPE_NUMBER;
    case TSVM_TYPE_ANY_ENUM:
        return sub->kind == TSVM_TYPE_CLASS && sub->class_of->kind == TSVM_CLASS_ENUM;
    case TSVM_TYPE_CLASS:
        return sub->kind == TSVM_TYPE_CLASS &&
               (sub->class_of == super->class_of || super->class_of->kind == TSVM_CLASS_INTERFACE);
    case TSVM_TYPE_TUPLE:
    case TSVM_TYPE_FUTURE:
    case TSVM_TYPE_AWAIT:
        return items_are_subtypes(sub, super);
    default:
        return tsvm_type_equal(sub, super);
    }
}

static tsvm_status *join_tuples(tsvm_arena *arena, const tsvm_type *a, const tsvm_type *b,
                                const tsvm_type **out) {
    const tsvm_type **items;
    TSVM_TRY(tsvm_arena_alloc(arena, a->count, sizeof *items, &items));
    for (size_t i = 0; i < a->count; i++)
        TSVM_TRY(tsvm_type_join(arena, a->items[i], b->items[i], &items[i]));
    return compound(arena, TSVM_TYPE_TUPLE, items, a->count, out);
}

tsvm_status *tsvm_type_join(tsvm_arena *arena, const tsvm_type *a, const tsvm_type *b,
                            const tsvm_type **out) {
    if (tsvm_is_subtype(b, a))
        *out = a;
    else if (tsvm_is_subtype(a, b))
        *out = b;
    else if (a->kind == TSVM_TYPE_TUPLE && b->kind == TSVM_TYPE_TUPLE && a->count == b->count)
        return join_tuples(arena, a, b, out);
    else
        return tsvm_type_new(arena, TSVM_TYPE_UNION, (const tsvm_type *[]){a, b}, 2, out);
    return NULL;
}

/* A class that contains itself exhausts the budget, as does any type too large to be sure of. */
static bool may_cycle(const tsvm_type *type, int *budget) {
    const tsvm_class *class_of = type->kind == TSVM_TYPE_CLASS ? type->class_of : NULL;
    if (type->kind == TSVM_TYPE_ANY || type->kind == TSVM_TYPE_OPAQUE ||
        type->kind == TSVM_TYPE_FUTURE || type->kind == TSVM_TYPE_AWAIT ||
        (class_of && class_of->kind == TSVM_CLASS_INTERFACE))
        return true;
    size_t count = class_of ? class_of->attributes.count : type->count;
    if (count > 0 && --*budget < 0)
        return true;
    for (size_t i = 0; i < count; i++)
        if (may_cycle(class_of ? class_of->attributes.items[i].type : type->items[i], budget))
            return true;
    return false;
}

bool tsvm_type_may_cycle(const tsvm_type *type) {
    int budget = 64;
    return may_cycle(type, &budget);
}

void tsvm_text_add_type(tsvm_text *text, const tsvm_type *type) {
    static const char *const generic_names[] = {
        [TSVM_TYPE_OPTIONAL] = "Optional", [TSVM_TYPE_UNION] = "Union",
        [TSVM_TYPE_LIST] = "List",         [TSVM_TYPE_DICT] = "Dict",
        [TSVM_TYPE_TUPLE] = "Tuple",       [TSVM_TYPE_FUTURE] = "Future",
        [TSVM_TYPE_AWAIT] = "Await",
    };
    if (type->class_of || type->name) {
        tsvm_text_printf(text, "%s", type->class_of ? type->class_of->name : type->name);
        return;
    }
    tsvm_text_printf(text, "%s[%s", generic_names[type->kind], type->count ? "" : "()");
    for (size_t i = 0; i < type->count; i++) {
        tsvm_text_add(text, ", ", i ? 2 : 0);
        tsvm_text_add_type(text, type->items[i]);
    }
    tsvm_text_add(text, "]", 1);
}

tsvm_shown_type tsvm_show_type(const tsvm_type *type) {
    tsvm_text text = {0};
    tsvm_text_add_type(&text, type);
    tsvm_shown_type shown;
    int longest = (int)(sizeof shown.text - sizeof "...");
    snprintf(shown.text, sizeof shown.text, "%.*s%s", longest, tsvm_text_string(&text),
             text.length > (size_t)longest ? "..." : "");
    tsvm_text_free(&text);
    return shown;
}

tsvm_status *tsvm_class_add_attribute(tsvm_class *class_of, const char *name, size_t length,
                                      const tsvm_type *type, tsvm_attribute_role role) {
    if (tsvm_class_find_attribute(class_of, name, length) >= 0)
        return tsvm_error(TSVM_ERR_FORMAT, "%s declares the attribute '%.*s' twice", class_of->name,
                          (int)length, name);
    size_t slot = class_of->attributes.count;
    TSVM_TRY(TSVM_RESERVE(&class_of->attributes, slot + 1));
    tsvm_attribute *attribute = &class_of->attributes.items[slot];
    *attribute = (tsvm_attribute){.type = type, .role = role};
    TSVM_TRY(tsvm_string_new(name, length, &attribute->name));
    class_of->attributes.count++;
    return tsvm_map_put(&class_of->attribute_slots, attribute->name.string->bytes, length,
                        (void *)(slot + 1));
}

int64_t tsvm_class_find_attribute(const tsvm_class *class_of, const char *name, size_t length) {
    return (int64_t)(uintptr_t)tsvm_map_get(&class_of->attribute_slots, name, length) - 1;
}
