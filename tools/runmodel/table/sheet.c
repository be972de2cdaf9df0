/* Text, split into rows of cells. */
#include "tools/runmodel/table/sheet.h"

#include <stdio.h>

#include "tools/runmodel/table/cell.h"

typedef struct {
    char *at;
    size_t line;
} cursor;

static bool ends_cell(const sheet *s, char c) {
    return !c || c == '\n' || c == s->separator || (s->separator == ' ' && c == '\t');
}

/* Ctrl-Z ends a file that DOS wrote. */
static bool is_padding(char c) {
    return c == ' ' || c == '\t' || c == '\x1A';
}

static char *skip_padding(const sheet *s, char *at) {
    while (is_padding(*at) && (s->separator == ' ' || *at != s->separator))
        at++;
    return at;
}

static void skip_line(cursor *c) {
    c->at = strchrnul(c->at, '\n');
    c->at += *c->at != 0;
    c->line++;
}

/* Within quotes, a separator and a line break are text, and two quotes stand for one. */
static tsvm_status *unquote(cursor *c, char **target) {
    size_t line = c->line;
    for (c->at++; *c->at != '"' || *++c->at == '"'; c->at++) {
        if (!*c->at)
            return failure(TSVM_ERR_FORMAT,
                           "line %zu opens a quote that is never closed; the file may be cut short",
                           line);
        c->line += *c->at == '\n';
        *(*target)++ = *c->at;
    }
    return NULL;
}

/* `end` gets the character that ended the cell. */
static tsvm_status *read_cell(sheet *s, cursor *c, char *end) {
    char *cell = c->at = skip_padding(s, c->at), *target = cell;
    if (*c->at == '"')
        TRY(unquote(c, &target));
    while (!ends_cell(s, *c->at))
        *target++ = *c->at++;
    char *next = s->separator == ' ' ? skip_padding(s, c->at) : c->at;
    c->at = !*next || *next == '\n' ? next : c->at;
    *end = *c->at;
    c->at += *end != 0;
    while (target > cell && is_padding(target[-1]))
        target--;
    *target = 0;
    return APPEND(&s->cells, cell + strspn(cell, " \t"));
}

static bool is_comment(const sheet *s, const char *at) {
    char first[24];
    int length = 0;
    while (*at == '#' && !ends_cell(s, at[length]) && length < (int)sizeof first)
        length++;
    snprintf(first, sizeof first, "%.*s", length, at);
    return *at == '#' && !is_missing(first);
}

static tsvm_status *read_row(sheet *s, cursor *c) {
    row r = {c->line, s->cells.count};
    const char *start = skip_padding(s, c->at);
    if (is_comment(s, start)) {
        skip_line(c);
        return NULL;
    }
    if (!*start || *start == '\n') {
        r.spaces = (size_t)(start - c->at);
        skip_line(c);
        return APPEND(&s->rows, r);
    }
    char end;
    do {
        TRY(read_cell(s, c, &end));
        r.count++;
        r.filled = *cell_at(s, &r, r.count - 1) ? r.count : r.filled;
    } while (end && end != '\n');
    s->unterminated = !end;
    c->line++;
    return APPEND(&s->rows, r);
}

static tsvm_status *read_rows(sheet *s, cursor c, size_t most) {
    while (*c.at && s->rows.count < most)
        TRY(read_row(s, &c));
    return NULL;
}

/* How well a separator fits the rows that it splits and finds a number in. */
typedef struct {
    size_t digits;    /* in numbers */
    bool between;     /* it stands between two cells that are not empty */
    bool leaves_text; /* beside the numbers */
} fit;

static void fit_row(const sheet *s, const row *r, fit *sum) {
    size_t numbers = 0, others = 0, digits = 0, filled = 0;
    for (size_t i = 0; i < r->count && r->count > 1; i++) {
        const char *cell = cell_at(s, r, i);
        bool number = is_number(cell);
        numbers += number;
        others += !number && !is_missing(cell);
        filled += *cell != 0;
        for (digits += number && !strpbrk(cell, "0123456789"); number && *cell; cell++)
            digits += *cell >= '0' && *cell <= '9';
    }
    sum->digits += digits;
    sum->between |= numbers > 0 && filled > 1;
    sum->leaves_text |= others > 0 && (numbers > 0 || sum->digits > 0);
}

static tsvm_status *try_separator(const char *text, char separator, fit *out) {
    enum { SAMPLE_ROWS = 256 };
    *out = (fit){0};
    sheet trial = {separator};
    char *copy = strdup(text);
    if (!copy)
        return out_of_memory();
    /* What is wrong with the text is reported once the separator is known. */
    tsvm_status_free(read_rows(&trial, (cursor){copy}, SAMPLE_ROWS));
    for (size_t i = 0; i < trial.rows.count; i++)
        fit_row(&trial, &trial.rows.items[i], out);
    sheet_free(&trial);
    free(copy);
    return NULL;
}

/* The one that finds most digits in numbers. Tabs may be mere padding and spaces part of a text, so
 * each has more to prove. */
static tsvm_status *find_separator(const char *text, char decimal, char *out) {
    fit best = {0}, trial;
    *out = ' ';
    for (const char *each = ";|\t,"; *each; each++) {
        if (!strchr(text, *each) || (*each == decimal && !strchr(text, '"')))
            continue;
        TRY(try_separator(text, *each, &trial));
        bool padding = *out == '\t' && !best.between && trial.digits == best.digits;
        if (trial.digits > best.digits || padding) {
            best = trial;
            *out = *each;
        }
    }
    if (*out != ',' || !strpbrk(text, " \t"))
        return NULL;
    TRY(try_separator(text, ' ', &trial));
    if (trial.digits >= best.digits && !trial.leaves_text)
        *out = ' ';
    return NULL;
}

/* Excel's first line, which it also takes in quotes. */
static char read_declaration(cursor *c) {
    const char *at = c->at + (*c->at == '"');
    if (strncasecmp(at, "sep=", 4) != 0 || !at[4] || at[4] == '\n')
        return 0;
    skip_line(c);
    return strncmp(at + 4, "\\t", 2) == 0 ? (char)'\t' : at[4];
}

tsvm_status *sheet_read(char *text, size_t skipped, char separator, char decimal, sheet *out) {
    cursor c = {text, 1};
    char declared = read_declaration(&c);
    while (*c.at && c.line <= skipped)
        skip_line(&c);
    *out = (sheet){separator ? separator : declared, separator || declared};
    if (!out->declared)
        TRY(find_separator(c.at, decimal, &out->separator));
    return read_rows(out, c, SIZE_MAX);
}

void sheet_free(sheet *s) {
    free(s->cells.items);
    free(s->rows.items);
}
