/* Turns an operand of the command line into an argument. */
#include "tools/runmodel/input.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/runmodel/npy.h"
#include "tools/runmodel/values.h"

enum { DEEPEST = 16 };

typedef struct {
    const char *at;
    bool ints_are_floats;
} parser;

static tsvm_status *load_input_file(const char *path, tsvm_value **out) {
    buffer content;
    tsvm_status *status = read_file(path, &content);
    if (!status)
        status = is_npy(content.bytes, content.size)
                     ? npy_decode(content.bytes, content.size, out)
                     : tsvm_value_load_memory(content.bytes, content.size, out);
    free(content.bytes);
    return about(path, status);
}

static tsvm_status *read_word(const char *word, bool ints_are_floats, tsvm_value **out) {
    if (strcmp(word, "None") == 0)
        return tsvm_value_new_none(out);
    if (strcasecmp(word, "true") == 0 || strcasecmp(word, "false") == 0)
        return tsvm_value_new_bool(strcasecmp(word, "true") == 0, out);
    char *end;
    errno = 0;
    int64_t whole = strtoll(word, &end, 10);
    if (*word && !*end && !ints_are_floats)
        return errno ? failure(TSVM_ERR_VALUE, "%s does not fit in 64 bits", word)
                     : tsvm_value_new_int(whole, out);
    double number = strtod(word, &end);
    return *word && !*end ? tsvm_value_new_float(number, out) : load_input_file(word, out);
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
        if (!status)
            status = *start == '[' ? tsvm_value_new_list(items.items, items.count, out)
                                   : tsvm_value_new_tuple(items.items, items.count, out);
        values_free(&items);
        return status;
    }
    if (*start == '"' || *start == '\'') {
        p->at = strchrnul(start + 1, *start);
        if (!*p->at)
            return unexpected(p, "a closing quote");
        return tsvm_value_new_string(start + 1, (size_t)(p->at++ - start - 1), out);
    }
    p->at += strcspn(start, ",]) \t\n");
    if (p->at == start)
        return unexpected(p, "a value");
    char *word = strndup(start, (size_t)(p->at - start));
    tsvm_status *status = word ? read_word(word, p->ints_are_floats, out) : out_of_memory();
    free(word);
    return status;
}

static tsvm_status *read_literal(const char *text, bool ints_are_floats, tsvm_value **out) {
    if (!*text || !strchr("[(\"'", *text) || access(text, F_OK) == 0)
        return read_word(text, ints_are_floats, out);
    parser p = {text, ints_are_floats};
    TRY(parse(&p, 0, out));
    skip_spaces(&p);
    if (!*p.at)
        return NULL;
    tsvm_value_free(*out);
    return unexpected(&p, "the end");
}

typedef struct {
    int64_t sizes[DEEPEST];
    size_t rank;
    tsvm_kind widest; /* bool, int or float */
    char *next;       /* where the next element goes, or NULL while they are only checked */
} grid;

static void store_element(grid *g, const tsvm_value *number) {
    bool flag = false;
    int64_t whole = 0;
    double real = 0;
    /* Just one of the three succeeds. */
    tsvm_status_free(tsvm_value_get_bool(number, &flag));
    tsvm_status_free(tsvm_value_get_int(number, &whole));
    tsvm_status_free(tsvm_value_get_float(number, &real));
    whole += flag;
    float single = (float)(real + (double)whole);
    g->next = g->widest == TSVM_BOOL  ? mempcpy(g->next, &flag, sizeof flag)
              : g->widest == TSVM_INT ? mempcpy(g->next, &whole, sizeof whole)
                                      : mempcpy(g->next, &single, sizeof single);
}

/* Whether the value is a full grid of numbers from this dimension on. */
static bool visit_grid(grid *g, const tsvm_value *value, size_t dimension) {
    tsvm_kind kind = tsvm_value_kind(value);
    if (dimension == g->rank) {
        g->widest = kind > g->widest ? kind : g->widest;
        if (g->next)
            store_element(g, value);
        return kind == TSVM_BOOL || kind == TSVM_INT || kind == TSVM_FLOAT;
    }
    bool full = kind == TSVM_LIST && (int64_t)tsvm_value_count(value) == g->sizes[dimension];
    for (size_t i = 0; full && i < tsvm_value_count(value); i++)
        full = visit_grid(g, tsvm_value_item(value, i), dimension + 1);
    return full;
}

/* As torch.tensor does: the dtype is bool, int64 or float32. */
static tsvm_status *tensor_from_numbers(const tsvm_value *numbers, tsvm_value **out) {
    grid g = {0};
    for (const tsvm_value *first = numbers;
         first && tsvm_value_kind(first) == TSVM_LIST && g.rank < DEEPEST;
         first = tsvm_value_item(first, 0))
        g.sizes[g.rank++] = (int64_t)tsvm_value_count(first);
    if (!visit_grid(&g, numbers, 0))
        return failure(TSVM_ERR_TYPE, "expected a tensor, or numbers in lists of equal lengths");
    tsvm_dtype dtype = g.widest == TSVM_BOOL  ? TSVM_BOOL8
                       : g.widest == TSVM_INT ? TSVM_INT64
                                              : TSVM_FLOAT32;
    TRY(tsvm_value_new_tensor(dtype, g.sizes, g.rank, NULL, out));
    g.next = tsvm_value_data(*out);
    visit_grid(&g, numbers, 0);
    return NULL;
}

/* Whether `type` is `name` or Optional[name]. */
static bool is_type(const char *type, const char *name) {
    size_t skipped = strncmp(type, "Optional[", 9) == 0 ? 9 : 0, length = strlen(name);
    return strncmp(type + skipped, name, length) == 0 &&
           strcmp(type + skipped + length, skipped ? "]" : "") == 0;
}

tsvm_status *read_input(const char *text, const char *type, tsvm_value **out) {
    bool none = strcmp(text, "None") == 0 && strncmp(type, "Optional[", 9) == 0;
    if (is_type(type, "str") && !none)
        return tsvm_value_new_string(text, strlen(text), out);
    if (is_type(type, "Device") && !none)
        return tsvm_value_new_device(text, out);
    tsvm_value *value = NULL;
    TRY(read_literal(text, strstr(type, "float") && !strstr(type, "int"), &value));
    if (!is_type(type, "Tensor") || none || tsvm_value_kind(value) == TSVM_TENSOR) {
        *out = value;
        return NULL;
    }
    tsvm_status *status = tensor_from_numbers(value, out);
    tsvm_value_free(value);
    return about(text, status);
}
