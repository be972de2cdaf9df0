/* The parser of schemas. */
#include "vm/operator/schema.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ITEMS = 16, DEEPEST_TYPE = 8 };

typedef struct {
    tsvm_arena *arena;
    const char *text, *at;
} parser;

typedef struct {
    const char *start;
    size_t length;
} word;

static tsvm_status *expected(const parser *p, const char *what) {
    return tsvm_error(TSVM_ERR_ARGUMENT, "expected %s at column %td of the schema '%s'", what,
                      p->at - p->text + 1, p->text);
}

static char peek(parser *p) {
    while (*p->at == ' ')
        p->at++;
    return *p->at;
}

static bool accept(parser *p, const char *token) {
    size_t length = strlen(token);
    bool found = peek(p) == token[0] && strncmp(p->at, token, length) == 0;
    p->at += found ? length : 0;
    return found;
}

static tsvm_status *expect(parser *p, const char *token) {
    return accept(p, token) ? NULL : expected(p, token);
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static word read_word(parser *p) {
    peek(p);
    const char *start = p->at;
    while (is_digit(*p->at) || *p->at == '_' || ((*p->at | 32) >= 'a' && (*p->at | 32) <= 'z'))
        p->at++;
    return (word){start, (size_t)(p->at - start)};
}

static bool word_is(word found, const char *literal) {
    return strncmp(found.start, literal, found.length) == 0 && !literal[found.length];
}

static tsvm_status *parse_type(parser *p, tsvm_argument *argument, int depth,
                               const tsvm_type **out);

/* After the opening parenthesis. */
static tsvm_status *parse_items(parser *p, tsvm_argument *argument, int depth, tsvm_type_kind kind,
                                const tsvm_type **out) {
    const tsvm_type *items[MOST_ITEMS];
    size_t count = 0;
    while (!accept(p, ")")) {
        if (count == MOST_ITEMS || (count > 0 && !accept(p, ",")))
            return expected(p, ")");
        TSVM_TRY(parse_type(p, argument, depth + 1, &items[count++]));
    }
    return tsvm_type_new(p->arena, kind, items, count, out);
}

static tsvm_status *new_variable(parser *p, word name, const tsvm_type **out) {
    tsvm_type *type;
    TSVM_TRY(tsvm_arena_alloc(p->arena, 1, sizeof *type, &type));
    *type = (tsvm_type){.kind = TSVM_TYPE_VARIABLE, .weight = 1, .has_variables = true};
    type->hash = (uint32_t)tsvm_hash_bytes(name.start, name.length);
    *out = type;
    return tsvm_arena_string(p->arena, name.start, name.length, &type->name);
}

static tsvm_status *parse_base_type(parser *p, tsvm_argument *argument, int depth,
                                    const tsvm_type **out) {
    static const struct {
        const char *name;
        tsvm_type_kind kind;
        uint16_t marks;
    } known[] = {
        {"Tensor", TSVM_TYPE_TENSOR},
        {"int", TSVM_TYPE_INT},
        {"SymInt", TSVM_TYPE_INT},
        {"bool", TSVM_TYPE_BOOL},
        {"float", TSVM_TYPE_FLOAT},
        {"Scalar", TSVM_TYPE_NUMBER},
        {"ScalarType", TSVM_TYPE_INT, TSVM_ARG_DTYPE},
        {"QScheme", TSVM_TYPE_INT},
        {"Layout", TSVM_TYPE_INT, TSVM_ARG_LAYOUT},
        {"MemoryFormat", TSVM_TYPE_INT},
        {"DeviceIndex", TSVM_TYPE_INT},
        {"SymBool", TSVM_TYPE_BOOL},
        {"str", TSVM_TYPE_STRING},
        {"Device", TSVM_TYPE_DEVICE},
        {"complex", TSVM_TYPE_COMPLEX},
        {"Any", TSVM_TYPE_ANY},
        {"NoneType", TSVM_TYPE_NONE},
        {"Opaque", TSVM_TYPE_OPAQUE},
        {"Generator", TSVM_TYPE_OPAQUE},
        {"Dict", TSVM_TYPE_DICT},
        {"Union", TSVM_TYPE_UNION},
        {"Future", TSVM_TYPE_FUTURE},
        {"Await", TSVM_TYPE_AWAIT},
        {"AnyEnumType", TSVM_TYPE_ANY_ENUM},
    };
    if (accept(p, "("))
        return parse_items(p, argument, depth, TSVM_TYPE_TUPLE, out);
    word name = read_word(p);
    for (size_t i = 0; i < TSVM_COUNT_OF(known); i++) {
        if (!word_is(name, known[i].name))
            continue;
        if (known[i].kind >= TSVM_TYPE_OPTIONAL) {
            TSVM_TRY(expect(p, "("));
            return parse_items(p, argument, depth, known[i].kind, out);
        }
        argument->marks |= known[i].marks;
        *out = tsvm_type_of_kind(known[i].kind);
        return NULL;
    }
    p->at = name.start;
    if (*p->at != 't' || (name.length > 1 && name.start[1] >= 'a'))
        return expected(p, "a type");
    return new_variable(p, read_word(p), out);
}

/* (a), (a!), (*) or (a -> *), after the opening parenthesis. */
static tsvm_status *parse_alias(parser *p, tsvm_argument *argument) {
    const char *end = strchr(p->at, ')');
    if (!end || end == p->at)
        return expected(p, "an alias set");
    argument->alias = *p->at == '!' ? '*' : *p->at;
    argument->written |= memchr(p->at, '!', (size_t)(end - p->at)) != NULL;
    p->at = end + 1;
    return NULL;
}

static tsvm_status *parse_type(parser *p, tsvm_argument *argument, int depth,
                               const tsvm_type **out) {
    if (depth > DEEPEST_TYPE)
        return expected(p, "a simpler type");
    TSVM_TRY(parse_base_type(p, argument, depth, out));
    for (;;) {
        const tsvm_type *item = *out;
        if (accept(p, "(")) {
            TSVM_TRY(parse_alias(p, argument));
        } else if (accept(p, "?")) {
            TSVM_TRY(tsvm_type_new(p->arena, TSVM_TYPE_OPTIONAL, &item, 1, out));
        } else if (accept(p, "[")) {
            for (; is_digit(*p->at); p->at++)
                argument->repeat = (uint8_t)(10 * argument->repeat + *p->at - '0');
            TSVM_TRY(expect(p, "]"));
            TSVM_TRY(tsvm_type_new(p->arena, TSVM_TYPE_LIST, &item, 1, out));
        } else {
            return NULL;
        }
    }
}

static tsvm_status *parse_named_constant(parser *p, tsvm_value *out) {
    static const struct {
        const char *name;
        tsvm_value value;
    } known[] = {
        {"None", {TSVM_NONE}},
        {"False", {TSVM_BOOL, .i = 0}},
        {"True", {TSVM_BOOL, .i = 1}},
        {"Mean", {TSVM_INT, .i = 1}},
        {"strided", {TSVM_INT, .i = 0}},
        {"contiguous_format", {TSVM_INT, .i = 0}},
        {"long", {TSVM_INT, .i = TSVM_INT64}},
        {"float", {TSVM_INT, .i = TSVM_FLOAT32}},
    };
    word name = read_word(p);
    for (size_t i = 0; i < TSVM_COUNT_OF(known); i++) {
        if (word_is(name, known[i].name)) {
            *out = known[i].value;
            return NULL;
        }
    }
    return expected(p, "a default value");
}

static tsvm_status *parse_string(parser *p, tsvm_value *out) {
    static const char escapes[] = "n\nt\tf\fv\vr\r";
    tsvm_text text = {0};
    char quote = *p->at++;
    for (; *p->at && *p->at != quote; p->at++) {
        const char *escape = *p->at == '\\' && p->at[1] ? strchr(escapes, *++p->at) : NULL;
        tsvm_text_add(&text, escape ? escape + 1 : p->at, 1);
    }
    TSVM_TRY(tsvm_string_from_text(&text, out));
    return *p->at ? expect(p, (char[]){quote, 0}) : expected(p, "the end of a string");
}

/* On failure `out` may hold a part of the value. */
static tsvm_status *parse_default(parser *p, const tsvm_type *type, size_t repeat,
                                  tsvm_value *out) {
    char first = peek(p);
    if (type->kind == TSVM_TYPE_OPTIONAL)
        type = type->items[0];
    if (first == '"' || first == '\'')
        return parse_string(p, out);
    if (type->kind == TSVM_TYPE_LIST && accept(p, "[")) {
        TSVM_TRY(tsvm_list_new(0, out));
        for (size_t count = 0; !accept(p, "]"); count++) {
            TSVM_TRY(count ? expect(p, ",") : NULL);
            TSVM_TRY(tsvm_list_append(out->list, tsvm_none()));
            TSVM_TRY(parse_default(p, type->items[0], 0, &out->list->items[count]));
        }
        return NULL;
    }
    if (!is_digit(first) && first != '-')
        return parse_named_constant(p, out);
    if (type->kind == TSVM_TYPE_LIST) {
        tsvm_value item = tsvm_none();
        TSVM_TRY(parse_default(p, type->items[0], 0, &item));
        TSVM_TRY(tsvm_list_new(repeat, out));
        for (size_t i = 0; i < repeat; i++)
            out->list->items[i] = tsvm_retain(item);
        tsvm_release(item);
        return NULL;
    }
    char *end;
    *out = tsvm_of_int(strtoll(p->at, &end, 10));
    if (type->kind == TSVM_TYPE_FLOAT || *end == '.' || *end == 'e')
        *out = tsvm_of_float(tsvm_parse_float(p->at, &end));
    p->at = end;
    return NULL;
}

static tsvm_status *parse_marks(parser *p, tsvm_argument *argument) {
    /* In the order of their bits. */
    static const char *const names[] = {"training", "updated", "host",    "pairs", "only_default",
                                        "operand",  "weight",  "complex", "wanted"};
    while (accept(p, "@")) {
        word name = read_word(p);
        size_t bit = 0;
        while (bit < TSVM_COUNT_OF(names) && !word_is(name, names[bit]))
            bit++;
        if (bit == TSVM_COUNT_OF(names))
            return expected(p, "a mark");
        argument->marks |= (uint16_t)(1 << bit);
    }
    return NULL;
}

static tsvm_status *parse_argument(parser *p, tsvm_argument *argument) {
    TSVM_TRY(parse_type(p, argument, 0, &argument->type));
    word name = read_word(p);
    TSVM_TRY(tsvm_arena_string(p->arena, name.start, name.length, &argument->name));
    argument->has_default = accept(p, "=");
    if (!argument->has_default)
        return parse_marks(p, argument);
    TSVM_TRY(parse_default(p, argument->type, argument->repeat, &argument->default_value));
    return tsvm_value_has_type(argument->default_value, argument->type)
               ? parse_marks(p, argument)
               : expected(p, "a default of the argument's type");
}

/* Enough for every argument that the rest of the text can hold. */
static tsvm_status *allocate_arguments(parser *p, tsvm_argument **out) {
    size_t most = 1;
    for (const char *at = p->at; *at; at++)
        most += *at == ',';
    return tsvm_arena_alloc(p->arena, most, sizeof **out, out);
}

/* After the opening parenthesis. */
static tsvm_status *parse_arguments(parser *p, tsvm_argument *arguments, uint32_t *count,
                                    bool *variadic) {
    bool keyword_only = false;
    for (bool first = true; !accept(p, ")"); first = false) {
        if (*count == TSVM_MAX_ARGUMENTS || (!first && !accept(p, ",")))
            return expected(p, ")");
        if (accept(p, "*")) {
            keyword_only = true;
        } else if (variadic && accept(p, "...")) {
            *variadic = true;
        } else {
            arguments[*count].keyword_only = keyword_only;
            TSVM_TRY(parse_argument(p, &arguments[(*count)++]));
        }
    }
    return NULL;
}

static tsvm_status *parse_name(parser *p, tsvm_schema *out) {
    word space = read_word(p);
    if (space.length == 0 || !accept(p, "::") || read_word(p).length == 0)
        return expected(p, "a name such as my::add_one");
    TSVM_TRY(tsvm_arena_string(p->arena, space.start, (size_t)(p->at - space.start), &out->name));
    out->full_name = out->name;
    if (!accept(p, "."))
        return NULL;
    read_word(p);
    return tsvm_arena_string(p->arena, space.start, (size_t)(p->at - space.start), &out->full_name);
}

tsvm_status *tsvm_schema_parse(tsvm_arena *arena, const char *text, tsvm_schema *out) {
    parser p = {arena, text, text};
    *out = (tsvm_schema){0};
    TSVM_TRY(parse_name(&p, out));
    TSVM_TRY(expect(&p, "("));
    TSVM_TRY(allocate_arguments(&p, &out->arguments));
    TSVM_TRY(parse_arguments(&p, out->arguments, &out->argument_count, &out->variadic));
    TSVM_TRY(expect(&p, "->"));
    TSVM_TRY(allocate_arguments(&p, &out->results));
    /* "(a, b)" is two results, but "(a, b)[]" is one. */
    if (text[strlen(text) - 1] == ')' && accept(&p, "("))
        TSVM_TRY(parse_arguments(&p, out->results, &out->result_count, NULL));
    else
        TSVM_TRY(parse_argument(&p, &out->results[out->result_count++]));
    return peek(&p) ? expected(&p, "the end") : NULL;
}

void tsvm_schema_finish(tsvm_schema *schema) {
    for (size_t i = 0; i < schema->argument_count; i++)
        tsvm_release(schema->arguments[i].default_value);
    for (size_t i = 0; i < schema->result_count; i++)
        tsvm_release(schema->results[i].default_value);
    schema->argument_count = schema->result_count = 0;
}
