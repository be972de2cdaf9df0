/* Takes types and classes from the archive's stream. */
#include "serialize/archive/reader.h"

static tsvm_status *take_nested(tsvm_reader *r, int depth, const tsvm_type **out);

static tsvm_status *take_attributes(tsvm_reader *r, int depth, tsvm_class *class_of) {
    size_t count;
    TSVM_TRY(tsvm_take_count(r, &count));
    for (size_t i = 0; i < count; i++) {
        const char *name;
        const tsvm_type *type;
        int role;
        TSVM_TRY(tsvm_take_text(r, &name));
        TSVM_TRY(take_nested(r, depth, &type));
        TSVM_TRY(tsvm_take_word(r, &tsvm_role_words, &role));
        TSVM_TRY(tsvm_class_add_attribute(class_of, name, strlen(name), type, role));
    }
    return NULL;
}

static tsvm_status *define_class(tsvm_reader *r, int depth, const tsvm_type **out) {
    if (r->classes_closed)
        return tsvm_archive_invalid("a class is defined after the list of classes");
    int kind;
    const char *name;
    tsvm_class *class_of;
    TSVM_TRY(tsvm_take_word(r, &tsvm_class_words, &kind));
    TSVM_TRY(tsvm_take_text(r, &name));
    /* A list tells the class of its items by name. */
    if (tsvm_map_get(&r->class_names, name, strlen(name)))
        return tsvm_archive_invalid("two classes are named %s", name);
    TSVM_TRY(tsvm_program_add_class(r->program, name, strlen(name), kind, &class_of));
    TSVM_TRY(tsvm_map_put(&r->class_names, name, strlen(name), class_of));
    if (kind == TSVM_CLASS_NAMED_TUPLE) {
        TSVM_TRY(take_attributes(r, depth + 1, class_of));
        TSVM_TRY(tsvm_class_finish_named_tuple(r->program, class_of));
    }
    *out = class_of->type;
    return NULL;
}

static tsvm_status *define_type(tsvm_reader *r, int depth, const tsvm_type **out) {
    int kind;
    TSVM_TRY(tsvm_take_word(r, &tsvm_type_words, &kind));
    if (kind == TSVM_TYPE_CLASS)
        return define_class(r, depth, out);
    if (kind < TSVM_TYPE_OPTIONAL) {
        *out = tsvm_type_of_kind(kind);
        return NULL;
    }
    size_t count;
    TSVM_TRY(tsvm_take_count(r, &count));
    TSVM_ARRAY(const tsvm_type *) items = {0};
    tsvm_status *status = NULL;
    while (!status && items.count < count) {
        const tsvm_type *item;
        status = take_nested(r, depth + 1, &item);
        if (!status)
            status = TSVM_PUSH(&items, item);
    }
    if (!status)
        status = tsvm_type_new(&r->program->arena, kind, items.items, count, out);
    tsvm_free(items.items);
    return status;
}

static tsvm_status *take_nested(tsvm_reader *r, int depth, const tsvm_type **out) {
    if (!tsvm_take_nil(r)) {
        size_t number;
        TSVM_TRY(tsvm_take_below(r, r->types.count, &number));
        *out = r->types.items[number];
        return NULL;
    }
    if (depth > TSVM_MAX_NESTING)
        return tsvm_error(TSVM_ERR_LIMIT, "a type is nested more than %d deep", TSVM_MAX_NESTING);
    TSVM_TRY(define_type(r, depth, out));
    return TSVM_PUSH(&r->types, *out);
}

tsvm_status *tsvm_take_type(tsvm_reader *r, const tsvm_type **out) {
    return take_nested(r, 0, out);
}

tsvm_status *tsvm_take_class(tsvm_reader *r, const tsvm_class **out) {
    const tsvm_type *type;
    TSVM_TRY(tsvm_take_type(r, &type));
    if (!type->class_of)
        return tsvm_archive_invalid("expected a class, but got %s", tsvm_show_type(type).text);
    *out = type->class_of;
    return NULL;
}

/* What the rest of tsvm takes for granted about classes of these kinds. */
static tsvm_status *check_class(const tsvm_class *class_of) {
    size_t count = class_of->attributes.count;
    if (class_of->kind == TSVM_CLASS_INTERFACE && count > 0)
        return tsvm_archive_invalid("the interface %s has attributes", class_of->name);
    if (class_of->kind == TSVM_CLASS_ENUM &&
        (count != 2 || class_of->attributes.items[0].type->kind != TSVM_TYPE_STRING))
        return tsvm_archive_invalid("the enum %s lacks a name and a value", class_of->name);
    return NULL;
}

tsvm_status *tsvm_take_classes(tsvm_reader *r) {
    size_t count;
    TSVM_TRY(tsvm_take_count(r, &count));
    for (size_t i = 0; i < count; i++) {
        const tsvm_class *found;
        TSVM_TRY(tsvm_take_class(r, &found));
        tsvm_class *class_of = (tsvm_class *)found; /* the reader made it */
        TSVM_TRY(TSVM_PUSH(&r->listed_classes, class_of));
        if (class_of->kind != TSVM_CLASS_NAMED_TUPLE)
            TSVM_TRY(take_attributes(r, 0, class_of));
    }
    r->classes_closed = true;
    for (size_t i = 0; i < r->program->classes.count; i++)
        TSVM_TRY(check_class(r->program->classes.items[i]));
    return NULL;
}
