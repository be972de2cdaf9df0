/* Turns annotations, such as Dict[str, List[Tensor]], into types. */
#include "loader/script/script.h"

typedef struct {
    const char *name;
    tsvm_type_kind kind;
    int items; /* how many it takes in brackets, or ANY_COUNT */
} type_name;

enum { ANY_COUNT = -1 };

static const type_name type_names[] = {
    {"Tensor", TSVM_TYPE_TENSOR},
    {"int", TSVM_TYPE_INT},
    {"bool", TSVM_TYPE_BOOL},
    {"float", TSVM_TYPE_FLOAT},
    {"NoneType", TSVM_TYPE_NONE},
    {"Optional", TSVM_TYPE_OPTIONAL, 1},
    {"List", TSVM_TYPE_LIST, 1},
    {"Tuple", TSVM_TYPE_TUPLE, ANY_COUNT},
    {"Dict", TSVM_TYPE_DICT, 2},
    {"Union", TSVM_TYPE_UNION, ANY_COUNT},
    {"Future", TSVM_TYPE_FUTURE, 1},
    {"Await", TSVM_TYPE_AWAIT, 1},
    {"str", TSVM_TYPE_STRING},
    {"complex", TSVM_TYPE_COMPLEX},
    {"number", TSVM_TYPE_NUMBER},
    {"Device", TSVM_TYPE_DEVICE},
    {"Any", TSVM_TYPE_ANY},
    {"AnyEnumType", TSVM_TYPE_ANY_ENUM},
    {"Generator", TSVM_TYPE_OPAQUE},
    {"ScalarType", TSVM_TYPE_INT},
    {"Layout", TSVM_TYPE_INT},
    {"MemoryFormat", TSVM_TYPE_INT},
    {"QScheme", TSVM_TYPE_INT},
    /* What a value is cast to after isinstance(x, tuple). */
    {"tuple", TSVM_TYPE_ANY},
};

tsvm_status *tsvm_script_type_around(tsvm_script *script, tsvm_type_kind kind,
                                     const tsvm_type *item, const tsvm_type **out) {
    return tsvm_type_new(&script->program->arena, kind, &item, 1, out);
}

static tsvm_status *find_type_name(const tsvm_syntax *syntax, const type_name **out) {
    if (syntax->kind != TSVM_SYNTAX_NAME)
        return tsvm_error(TSVM_ERR_FORMAT, "expected a type in the source");
    for (size_t at = 0; at < TSVM_COUNT_OF(type_names); at++) {
        *out = &type_names[at];
        if (syntax->name.bytes[0] == (*out)->name[0] && tsvm_name_is(syntax->name, (*out)->name))
            return NULL;
    }
    return tsvm_error(TSVM_ERR_UNSUPPORTED, "the type %.*s is not supported",
                      TSVM_SHOW_NAME(syntax->name));
}

static tsvm_status *read_items(tsvm_script *script, const tsvm_syntax *subscript,
                               const tsvm_type **items) {
    for (uint32_t at = 1; at < subscript->count; at++)
        TSVM_TRY(tsvm_script_type(script, subscript->items[at], &items[at - 1]));
    return NULL;
}

static tsvm_status *read_generic(tsvm_script *script, const tsvm_syntax *subscript,
                                 const tsvm_type **out) {
    const type_name *generic = NULL;
    TSVM_TRY(find_type_name(subscript->items[0], &generic));
    tsvm_arena *arena = &script->program->arena;
    uint32_t count = subscript->count - 1;
    /* Old releases print Tuple[()] so. */
    if (!count && generic->kind == TSVM_TYPE_TUPLE)
        return tsvm_type_new(arena, TSVM_TYPE_TUPLE, NULL, 0, out);
    if (!count || (generic->items != ANY_COUNT && generic->items != (int)count))
        return tsvm_error(TSVM_ERR_FORMAT, "the type %s can't have %u items", generic->name, count);
    const tsvm_syntax *first = subscript->items[1];
    if (generic->kind == TSVM_TYPE_TUPLE && count == 1 && first->kind == TSVM_SYNTAX_TUPLE &&
        !first->count)
        return tsvm_type_new(arena, TSVM_TYPE_TUPLE, NULL, 0, out);

    const tsvm_type **items;
    TSVM_TRY(tsvm_alloc_zeroed(count, sizeof *items, &items));
    tsvm_status *status = read_items(script, subscript, items);
    if (!status)
        status = tsvm_type_new(arena, generic->kind, items, count, out);
    tsvm_free(items);
    return status;
}

static tsvm_status *read_type(tsvm_script *script, const tsvm_syntax *syntax,
                              const tsvm_type **out) {
    if (syntax->kind == TSVM_SYNTAX_QUALIFIED)
        return tsvm_script_class_type(script, syntax->name, out);
    if (syntax->kind == TSVM_SYNTAX_SUBSCRIPT)
        return read_generic(script, syntax, out);
    if (syntax->kind == TSVM_SYNTAX_NONE) {
        *out = tsvm_type_of_kind(TSVM_TYPE_NONE);
        return NULL;
    }
    if (tsvm_syntax_is_name(syntax, "list"))
        return tsvm_script_type_around(script, TSVM_TYPE_LIST, tsvm_type_of_kind(TSVM_TYPE_ANY),
                                       out);
    tsvm_definition *bare = NULL;
    if (syntax->kind == TSVM_SYNTAX_NAME && script->version == 1)
        TSVM_TRY(tsvm_script_find(script, syntax->name, &bare));
    if (bare)
        return tsvm_script_class_type(script, syntax->name, out);
    const type_name *plain = NULL;
    TSVM_TRY(find_type_name(syntax, &plain));
    if (plain->items)
        return tsvm_error(TSVM_ERR_FORMAT, "the type %s needs items in brackets", plain->name);
    *out = tsvm_type_of_kind(plain->kind);
    return NULL;
}

tsvm_status *tsvm_script_type(tsvm_script *script, const tsvm_syntax *annotation,
                              const tsvm_type **out) {
    TSVM_TRY(tsvm_script_descend(script));
    TSVM_TRY(read_type(script, annotation, out));
    script->depth--;
    return NULL;
}
