/* Tables of numbers in text, as people and spreadsheets write them. What could be read in two ways
 * is an error. */
#include <ctype.h>

#include "tools/runmodel/array.h"
#include "tools/runmodel/formats/formats.h"
#include "tools/runmodel/text.h"

/* Where something was first seen. */
typedef struct {
    size_t line;
    const char *cell;
} sighting;

typedef struct {
    const request *asked;
    char separator;
    size_t line;
    ARRAY(char *) cells; /* of this line */
    ARRAY(double) numbers;
    size_t rows, width, header_width; /* the widths count the cells that --columns leaves out too */
    bool unnamed_first;               /* as the header of a table with an index is */
    sighting point, comma, ambiguous;
} table;

static char *trim(char *text) {
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1]))
        *--end = 0;
    return text + strspn(text, " \t");
}

/* By the last line with a digit, since titles and headers may hold anything. */
static char guess_separator(const char *text) {
    const char *last = text;
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line != 0)
        if (*line != '#' && strcspn(line, "0123456789") < strcspn(line, "\n"))
            last = line;
    bool seen[256] = {0}, quoted = false;
    for (const char *at = last + strspn(last, " \t"); *at && *at != '\n'; at++) {
        quoted ^= *at == '"';
        bool padding = *at == '\t' && (at[-1] == ',' || strchr("\n", at[strspn(at, " \t")]));
        seen[(unsigned char)*at] |= !quoted && !padding;
    }
    for (const char *each = ";|\t,"; *each; each++)
        if (seen[(unsigned char)*each])
            return *each;
    return ' ';
}

static bool ends_cell(const table *t, char c) {
    return c == t->separator || (t->separator == ' ' && c == '\t');
}

/* Drops the quotes, and the empty cells at the end. */
static tsvm_status *split(table *t, char *at) {
    t->cells.count = 0;
    for (bool more = true; more;) {
        char *cell = at, *target = at;
        for (bool quoted = false; *at && (quoted || !ends_cell(t, *at)); at++) {
            quoted ^= *at == '"';
            if (*at != '"')
                *target++ = *at;
        }
        more = *at++ != 0;
        *target = 0;
        if (*cell || t->separator != ' ')
            TRY(APPEND(&t->cells, trim(cell)));
    }
    while (t->cells.count > 0 && !*t->cells.items[t->cells.count - 1])
        t->cells.count--;
    return NULL;
}

/* Takes a decimal comma too, and the typographer's minus sign. */
static bool parse_number(const char *cell, double *out) {
    bool negative = strncmp(cell, "\xE2\x88\x92", 3) == 0;
    char text[128], *end;
    if (snprintf(text, sizeof text, "%s%s", negative ? "-" : "", cell + (negative ? 3 : 0)) >=
        (int)sizeof text)
        return false;
    char *comma = strchr(text, ',');
    if (comma)
        *comma = '.';
    *out = strtod(text, &end);
    return end != text && !*end;
}

/* The comma of 1,234 may mark the thousands or the decimals. */
static void note_mark(table *t, const char *cell) {
    const char *digits = cell + strcspn(cell, "0123456789"), *comma = strchr(cell, ',');
    bool either = comma && comma > digits && comma - digits <= 3 && *digits != '0' &&
                  strlen(comma) == 4 && strspn(comma + 1, "0123456789") == 3;
    sighting *kind = either              ? &t->ambiguous
                     : comma             ? &t->comma
                     : strchr(cell, '.') ? &t->point
                                         : NULL;
    if (kind && !kind->cell)
        *kind = (sighting){t->line, cell};
}

/* A title or a header has no number, and nothing that is meant for one. */
static bool is_header(const table *t) {
    for (size_t i = 0; i < t->cells.count; i++) {
        const char *cell = t->cells.items[i];
        double number;
        bool letters = false;
        for (const char *at = cell; *at; at++)
            letters |= isalpha((unsigned char)*at) != 0;
        bool missing = strcasecmp(cell, "NA") == 0 || strcasecmp(cell, "N/A") == 0 ||
                       strcasecmp(cell, "null") == 0;
        if (parse_number(cell, &number) || missing || (!letters && strpbrk(cell, "0123456789")))
            return false;
    }
    return true;
}

static tsvm_status *add_cells(table *t, size_t first, size_t last) {
    for (size_t column = first; column <= last; column++) {
        const char *cell = t->cells.items[column - 1];
        double number;
        if (!parse_number(cell, &number))
            return failure(
                TSVM_ERR_FORMAT,
                "line %zu, column %zu: expected a plain number, but got \"%.60s\"; --skip-rows and --columns leave out what is not data",
                t->line, column, cell);
        note_mark(t, cell);
        TRY(APPEND(&t->numbers, number));
    }
    return NULL;
}

static tsvm_status *add_chosen_cells(table *t, const char *columns) {
    for (const char *at = columns;; at++) {
        char *end;
        size_t first = strtoul(at, &end, 10),
               last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (first < 1 || last < first || (*end && *end != ','))
            return bad_flag(FLAG_COLUMNS, columns);
        if (last > t->cells.count)
            return failure(TSVM_ERR_FORMAT, "line %zu has no column %zu", t->line, last);
        TRY(add_cells(t, first, last));
        at = end;
        if (!*at)
            return NULL;
    }
}

static tsvm_status *check_first_row(const table *t) {
    if (t->unnamed_first)
        return failure(
            TSVM_ERR_FORMAT,
            "the first column has no name, so it may be an index; choose with --columns 2-%zu or --columns 1-%zu",
            t->width, t->width);
    if (t->header_width > 1 && t->header_width != t->width && t->separator != ' ')
        return failure(TSVM_ERR_FORMAT,
                       "the header has %zu columns, but line %zu has %zu; choose with --columns",
                       t->header_width, t->line, t->width);
    return NULL;
}

/* pandas heads a table without names with 0, 1, 2 and so on. */
static void warn_of_numbered_header(const table *t) {
    bool counts = t->width > 1 && !t->header_width && !t->asked->flags[FLAG_SKIP_ROWS];
    for (size_t i = 0; counts && i < t->width; i++) {
        char *end;
        counts = strtoul(t->cells.items[i], &end, 10) == i && !*end;
    }
    if (counts)
        fprintf(
            stderr,
            "warning: line %zu is read as data; if it numbers the columns, give --skip-rows %zu\n",
            t->line, t->line);
}

static tsvm_status *add_line(table *t, char *line) {
    if (strncmp(line, "sep=", 4) == 0 && line[4] && t->rows == 0) {
        t->separator = line[4];
        return NULL;
    }
    TRY(split(t, line));
    if (t->cells.count == 0 ||
        (t->cells.items[0][0] == '#' && strncmp(t->cells.items[0], "#N/A", 4) != 0 &&
         !strchr(t->cells.items[0], '!')))
        return NULL;
    if (t->rows == 0 && is_header(t)) {
        t->header_width = t->cells.count;
        t->unnamed_first = !*t->cells.items[0];
        return NULL;
    }
    const char *columns = t->asked->flags[FLAG_COLUMNS];
    if (t->rows++ == 0) {
        t->width = t->cells.count;
        TRY(columns ? NULL : check_first_row(t));
        warn_of_numbered_header(t);
    }
    if (columns)
        return add_chosen_cells(t, columns);
    TRY(add_cells(t, 1, t->cells.count));
    return t->cells.count == t->width
               ? NULL
               : failure(TSVM_ERR_FORMAT, "line %zu has %zu value%s, but the first row has %zu",
                         t->line, t->cells.count, plural(t->cells.count), t->width);
}

static tsvm_status *read_table(table *t, char *text) {
    const char *skip = t->asked->flags[FLAG_SKIP_ROWS];
    size_t skipped = 0;
    if (skip && strcmp(skip, "0") != 0)
        TRY(request_count(t->asked, FLAG_SKIP_ROWS, INT32_MAX, &skipped));
    for (char *line; (line = strsep(&text, "\n"));)
        if (++t->line > skipped)
            TRY(add_line(t, line));
    if (t->rows == 0)
        return failure(TSVM_ERR_FORMAT, "expected rows of numbers, but found none");
    if (t->ambiguous.cell && !t->comma.cell)
        return failure(
            TSVM_ERR_FORMAT,
            "line %zu: the comma in %s may mark thousands or decimals; write the number with a point, or with no mark",
            t->ambiguous.line, t->ambiguous.cell);
    if (t->comma.cell && t->point.cell)
        return failure(
            TSVM_ERR_FORMAT,
            "line %zu has %s and line %zu has %s; use one decimal mark, and none for thousands",
            t->comma.line, t->comma.cell, t->point.line, t->point.cell);
    return NULL;
}

tsvm_status *csv_decode(char *text, const reading *how, tsvm_value **out) {
    table t = {how->asked, guess_separator(text)};
    tsvm_value *exact = NULL;
    tsvm_status *status = read_table(&t, text);
    if (!status)
        status = tsvm_value_new_tensor(
            TSVM_FLOAT64, (int64_t[]){(int64_t)t.rows, (int64_t)(t.numbers.count / t.rows)}, 2,
            t.numbers.items, &exact);
    if (!status)
        status = conform(exact, "Tensor", how->cast == NO_CAST ? TSVM_FLOAT32 : how->cast, out);
    tsvm_value_free(exact);
    free(t.cells.items);
    free(t.numbers.items);
    return status;
}
