/* Turns an operand of the command line into a value. */
#include "tools/runmodel/inputs/input.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/runmodel/inputs/generate.h"
#include "tools/runmodel/values.h"

enum { DEEPEST = 16 };
#define WORD_ENDS ",]) \t\n"

typedef struct {
    const char *at;
    const reading *how;
} parser;

/* As in random:1x3x224x224 and ones:1x16:int64. */
static tsvm_status *make_tensor(const char *word, const reading *how, tsvm_value **out) {
    int64_t sizes[MOST_RANK];
    size_t rank = 0;
    char *at = strchr(word, ':');
    while (rank < MOST_RANK && *at == (rank ? 'x' : ':') && isdigit((unsigned char)at[1]))
        sizes[rank++] = strtoll(at + 1, &at, 10);
    tsvm_dtype dtype = how->cast == NO_CAST ? TSVM_FLOAT32 : how->cast;
    if (rank == 0 || (*at && *at != ':'))
        return failure(ERR_USAGE, "expected sizes as in random:1x3x224x224, but got %s", word);
    TRY(*at ? parse_dtype_name(at + 1, &dtype) : NULL);
    filling fill = *word == 'r' ? RANDOM : *word == 'o' ? ONES : ZEROS;
    return generate_tensor(how->asked, fill, dtype, sizes, rank, out);
}

static tsvm_status *load_item(const char *path, const char *key, const reading *how,
                              tsvm_value **out) {
    tsvm_value *whole = NULL;
    TRY(load_input_file(path, how, &whole));
    const tsvm_value *item = tsvm_value_find(whole, key);
    tsvm_status *status = item ? tsvm_value_share(item, out)
                               : failure(TSVM_ERR_NOT_FOUND, "%s holds no '%s'", path, key);
    tsvm_value_free(whole);
    return status;
}

static tsvm_status *read_source(const char *word, const reading *how, tsvm_value **out) {
    const char *colon = strrchr(word, ':');
    if (!colon || access(word, F_OK) == 0)
        return load_input_file(word, how, out);
    if (strncmp(word, "random:", 7) == 0 || strncmp(word, "zeros:", 6) == 0 ||
        strncmp(word, "ones:", 5) == 0)
        return make_tensor(word, how, out);
    char *path = strndup(word, (size_t)(colon - word));
    tsvm_status *status = !path                     ? out_of_memory()
                          : access(path, F_OK) == 0 ? load_item(path, colon + 1, how, out)
                                                    : load_input_file(word, how, out);
    free(path);
    return status;
}

static tsvm_status *read_word(const char *word, const reading *how, tsvm_value **out) {
    if (strcmp(word, "None") == 0)
        return tsvm_value_new_none(out);
    if (strcasecmp(word, "true") == 0 || strcasecmp(word, "false") == 0)
        return tsvm_value_new_bool(strcasecmp(word, "true") == 0, out);
    char *end;
    errno = 0;
    int64_t whole = strtoll(word, &end, 10);
    if (*word && !*end)
        return errno ? failure(TSVM_ERR_VALUE, "%s does not fit in 64 bits", word)
                     : tsvm_value_new_int(whole, out);
    double number = strtod(word, &end);
    return *word && !*end ? tsvm_value_new_float(number, out) : read_source(word, how, out);
}

static tsvm_status *unexpected(const parser *p, const char *expected) {
    return failure(TSVM_ERR_VALUE, "expected %s, but got %s%s", expected, *p->at ? "" : "the end",
                   p->at);
}

static void skip_spaces(parser *p) {
    p->at += strspn(p->at, " \t\n");
}

static tsvm_status *parse(parser *p, int depth, tsvm_value **out);

static tsvm_status *parse_items(parser *p, char closer, int depth, values *items) {
    if (depth == DEEPEST)
        return failure(TSVM_ERR_LIMIT, "brackets are nested more than %d deep", DEEPEST);
    for (skip_spaces(p); *p->at != closer; skip_spaces(p)) {
        tsvm_value *item = NULL;
        TRY(parse(p, depth + 1, &item));
        TRY(values_add(items, item));
        skip_spaces(p);
        if (*p->at == ',')
            p->at++;
        else if (*p->at != closer)
            return unexpected(p, closer == ']' ? "a comma or ]" : "a comma or )");
    }
    p->at++;
    return NULL;
}

static tsvm_status *parse(parser *p, int depth, tsvm_value **out) {
    const char *start = p->at;
    if (*start == '[' || *start == '(') {
        values items = {0};
        p->at++;
        tsvm_status *status = parse_items(p, *start == '[' ? ']' : ')', depth, &items);
        return *start == '[' ? values_to_list(status, &items, out)
                             : values_to_tuple(status, &items, out);
    }
    if (*start == '"' || *start == '\'') {
        p->at = strchrnul(start + 1, *start);
        if (!*p->at)
            return unexpected(p, "a closing quote");
        return tsvm_value_new_string(start + 1, (size_t)(p->at++ - start - 1), out);
    }
    p->at += strcspn(start, WORD_ENDS);
    if (p->at == start)
        return unexpected(p, "a value");
    char *word = strndup(start, (size_t)(p->at - start));
    tsvm_status *status = word ? read_word(word, p->how, out) : out_of_memory();
    free(word);
    return status;
}

tsvm_status *read_input(const char *text, const reading *how, tsvm_value **out) {
    bool none = strcmp(text, "None") == 0 && tsvm_type_kind_of(how->type) == TSVM_OPTIONAL;
    if (is_type(how->type, TSVM_STRING) && !none)
        return tsvm_value_new_string(text, strlen(text), out);
    if (is_type(how->type, TSVM_DEVICE) && !none)
        return tsvm_value_new_device(text, out);
    if (!*text || !strchr("[({\"'", *text) || access(text, F_OK) == 0)
        return read_word(text, how, out);
    if (text[strspn(text, "[ ")] == '{')
        return json_decode(text, out);
    parser p = {text, how};
    TRY(parse(&p, 0, out));
    skip_spaces(&p);
    return drop_on_failure(*p.at ? unexpected(&p, "the end") : NULL, out);
}

static tsvm_status *visit_word(const char *start, size_t length, path_visitor *visit, void *user) {
    char *word = strndup(start, length);
    if (!word)
        return out_of_memory();
    tsvm_status *status = visit(user, word);
    char *colon = strrchr(word, ':');
    if (!status && colon) {
        *colon = 0;
        status = visit(user, word);
    }
    free(word);
    return status;
}

static tsvm_status *visit_value(const char *text, path_visitor *visit, void *user) {
    TRY(visit_word(text, strlen(text), visit, user));
    bool bracketed = *text == '[' || *text == '(';
    for (size_t length; bracketed && *text; text += length) {
        text += strspn(text, "[(" WORD_ENDS);
        length = strcspn(text, WORD_ENDS);
        TRY(visit_word(text, length, visit, user));
    }
    return NULL;
}

tsvm_status *visit_paths(const char *text, path_visitor *visit, void *user) {
    const char *equals = strchr(text, '=');
    TRY(visit_value(text, visit, user));
    return equals ? visit_value(equals + 1, visit, user) : NULL;
}
