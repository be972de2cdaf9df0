/* Which rows and columns of a sheet are data. */
#include <stdio.h>

#include "tools/runmodel/table/cell.h"
#include "tools/runmodel/table/table.h"
#include "tools/runmodel/text.h"

static size_t widest(const row *first, const row *end) {
    size_t width = 0;
    for (const row *r = first; r < end; r++)
        width = r->filled > width ? r->filled : width;
    return width;
}

static tsvm_status *choose_range(table *t, size_t first, size_t end) {
    for (size_t i = first; i < end; i++)
        TRY(APPEND(&t->columns, (column){i}));
    return NULL;
}

static tsvm_status *choose_by_flag(table *t, const char *columns, size_t width) {
    for (const char *at = columns;; at++) {
        char *end;
        size_t first = strtoul(at, &end, 10),
               last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (first < 1 || last < first || (*end && *end != ','))
            return bad_flag(FLAG_COLUMNS, columns);
        if (last > width)
            return failure(TSVM_ERR_FORMAT, "the table has no column %zu", last);
        TRY(choose_range(t, first - 1, last));
        at = end;
        if (!*at)
            return NULL;
    }
}

typedef enum { NOTHING, NAMES, NUMBERS } content;

/* Names such as 2nd and 3d look like numbers with units, so any plain name beside them decides. */
static content content_of(const table *t, const row *r) {
    bool names = false, units = false;
    size_t count = t->columns.count ? t->columns.count : r->filled;
    for (size_t i = 0; i < count; i++) {
        const char *cell = cell_at(&t->text, r, t->columns.count ? t->columns.items[i].index : i);
        if (is_number(cell))
            return NUMBERS;
        names |= is_name(cell);
        units |= !is_name(cell) && !is_missing(cell);
    }
    return names ? NAMES : units ? NUMBERS : NOTHING;
}

/* Whether the first cells run 0, 1, 2 or 1, 2, 3, as an index does. */
static bool is_numbered(const table *t, const row *first) {
    size_t seen = 0, start = 0;
    for (const row *r = first; r < t->end; r++) {
        const char *cell = cell_at(&t->text, r, 0);
        if (r->count == 0)
            continue;
        start = seen ? start : strcmp(cell, "1") == 0;
        if (!is_count(cell) || strtoul(cell, NULL, 10) != start + seen++)
            return false;
    }
    return seen > 0;
}

/* The body starts after the last line of names. Of several such lines, the header is the last that
 * is as wide as the data. */
static void find_header(table *t) {
    row *first = t->text.rows.items, *numbers = first;
    for (content found; numbers < t->end && (found = content_of(t, numbers)) != NUMBERS;
         numbers++) {
        bool lone_title = numbers->count == 1 && is_name(cell_at(&t->text, numbers, 0));
        if (found == NAMES || lone_title) {
            t->header = numbers;
            t->body = numbers + 1;
        }
    }
    /* Over an index, pandas leaves the first name empty, and the others may be numbers. */
    if (t->end - numbers > 1 && !*cell_at(&t->text, numbers, 0) &&
        strcmp(cell_at(&t->text, numbers + 1, 0), "0") == 0 && is_numbered(t, numbers + 1)) {
        t->header = numbers;
        t->body = numbers + 1;
    }
    t->width = widest(t->body, t->end);
    for (const row *r = first; r < t->body; r++)
        if (r->filled == t->width && t->width > 1 && t->body[-1].filled < t->width)
            t->header = r;
}

static bool repeats_header(const table *t, const row *r) {
    bool same = t->header && r->filled == t->header->filled && content_of(t, r) == NAMES;
    for (size_t i = 0; same && i < r->filled; i++)
        same = strcmp(cell_at(&t->text, r, i), cell_at(&t->text, t->header, i)) == 0;
    return same;
}

/* A row of missing values leaves an empty line in a table of one column, and its separators alone
 * in one that spaces separate. Such a line stays, unless no data follows it. */
static void drop_empty_lines(table *t) {
    while (t->end > t->body && t->end[-1].count == 0 && t->end[-1].spaces == 0)
        t->end--;
    row *kept = t->body;
    for (const row *r = t->body; r < t->end; r++) {
        bool amid = (t->header || kept > t->body) && r + 1 < t->end;
        bool missing = t->width == 1 ? amid : t->text.separator == ' ' && r->spaces + 1 == t->width;
        if (r->count > 0 ? !repeats_header(t, r) : missing)
            *kept++ = *r;
    }
    t->end = kept;
}

static bool is_one_number(const table *t, const row *r) {
    char joined[64];
    size_t length = 0;
    for (size_t i = 0; i < r->count && length < sizeof joined; i++)
        length += (size_t)snprintf(joined + length, sizeof joined - length, "%.*s%s", i > 0,
                                   &t->text.separator, cell_at(&t->text, r, i));
    return r->filled == 0 || (length < sizeof joined && is_number(joined));
}

/* One column of numbers such as 1,5 or 1 234 looks like several. That is taken as it looks, unless
 * the header speaks for the one column, or a last cell that is odd on its own, as 05 and 250e+01.
 */
static tsvm_status *check_not_one_column(const table *t) {
    const row *doubt = NULL;
    for (const row *r = t->body; r < t->end; r++) {
        if (!is_one_number(t, r))
            return NULL;
        const char *last = cell_at(&t->text, r, r->count - 1);
        bool odd = (last[0] == '0' && last[1] >= '0' && last[1] <= '9') || strchr(last, ',') ||
                   (strchr(last, 'e') && !strchr(last, '.') && strcspn(last, "e") > 2);
        if (!doubt && r->filled > 1 && (odd || (t->header && t->header->count == 1)))
            doubt = r;
    }
    if (!doubt || t->text.declared)
        return NULL;
    return failure(TSVM_ERR_FORMAT,
                   "line %zu may be one number, with a decimal comma or grouped thousands, or %zu "
                   "numbers; give --separator ';' for one column, or --separator '%c' for several",
                   doubt->line, doubt->filled, t->text.separator);
}

/* How the rows after the first compare with it, where it holds rising integers up to `last`. */
typedef struct {
    bool integers, zeros;
    bool keeps_rising; /* through integers alone, as a count does */
} sequel;

static sequel find_sequel(const table *t, size_t last) {
    sequel found = {.keeps_rising = true};
    for (const row *r = t->body + 1; r < t->end; r++) {
        for (size_t i = 0; i < t->columns.count; i++) {
            const char *cell = cell_at(&t->text, r, t->columns.items[i].index);
            size_t number = is_count(cell) ? strtoul(cell, NULL, 10) : 0;
            found.integers |= is_count(cell + (*cell == '-'));
            found.zeros |= strcmp(cell, "0") == 0;
            found.keeps_rising &= number > last;
            last = number;
        }
    }
    return found;
}

/* Where columns have no names, pandas heads them 0, 1, 2. Years and wavelengths make headers too.
 */
static tsvm_status *check_first_row_is_data(const table *t) {
    if ((t->header && t->header->filled >= t->width) || t->asked->flags[FLAG_SKIP_ROWS] ||
        t->end - t->body < 2)
        return NULL;
    size_t first = 0, last = 0, count = t->columns.count;
    for (size_t i = 0; i < count; i++) {
        const char *cell = cell_at(&t->text, t->body, t->columns.items[i].index);
        size_t number = strtoul(cell, NULL, 10);
        if (!is_count(cell) || (i > 0 && number <= last))
            return NULL;
        first = i == 0 ? number : first;
        last = number;
    }
    bool positions = first == 0 && last == count - 1, years = first >= 1900 && last <= 2100;
    sequel rest = find_sequel(t, last);
    bool doubtful = count > 1 ? positions || years || !rest.integers : positions && !rest.zeros;
    if (!doubtful || rest.keeps_rising)
        return NULL;
    return failure(TSVM_ERR_FORMAT,
                   "line %zu may be a header that numbers the columns; give --skip-rows %zu if it "
                   "is, or --skip-rows %zu if it is data",
                   t->body->line, t->body->line, t->body->line - 1);
}

static bool is_empty_column(const table *t, size_t index) {
    bool empty = !*cell_at(&t->text, t->header, index);
    for (const row *r = t->body; empty && r < t->end; r++)
        empty = !*cell_at(&t->text, r, index);
    return empty;
}

/* Leaves out a margin of empty columns, and an index that has no name and only counts the rows. */
static tsvm_status *choose_all(table *t) {
    size_t first = 0;
    while (t->header && first + 1 < t->width && is_empty_column(t, first))
        first++;
    const char *name = t->header ? cell_at(&t->text, t->header, first) : "none";
    bool unnamed = t->width > first + 1 && (!*name || strcmp(name, "Unnamed: 0") == 0);
    bool numbered = is_numbered(t, t->body);
    bool name_lacking = t->header && t->header->count + 1 == t->width && t->end - t->body > 1;
    if (unnamed ? !numbered : numbered && name_lacking)
        return failure(TSVM_ERR_FORMAT,
                       "the first column has no name, so it may be an index; choose with --columns "
                       "%zu-%zu or --columns %zu-%zu",
                       first + 2, t->width, first + 1, t->width);
    return choose_range(t, first + unnamed, t->width);
}

static tsvm_status *check_widths(const table *t, bool named) {
    bool chosen = t->asked->flags[FLAG_COLUMNS];
    const row *model = t->body;
    while (model + 1 < t->end && model->filled == 0)
        model++;
    size_t most = model->count, least = chosen ? 0 : model->filled;
    if (named) {
        most = chosen && most > t->header->filled ? most : t->header->filled;
        least = chosen ? 0 : most;
    }
    for (const row *r = t->body; r < t->end; r++) {
        /* A spreadsheet may leave out the empty cells at the end of a row. */
        bool last = r + 1 == t->end && t->text.unterminated;
        bool narrow = r->filled > 0 && r->count < (last ? t->width : least);
        if (!narrow && r->filled <= most)
            continue;
        size_t count = narrow ? r->count : r->filled;
        return failure(
            TSVM_ERR_FORMAT, "line %zu has %zu value%s, but %s has %zu; %s", r->line, count,
            plural(count), named ? "the header" : "the first row",
            (named ? t->header : model)->filled,
            t->text.separator == ',' && is_one_number(t, narrow ? model : r)
                ? "the row is damaged, or its commas are part of a number, which --separator ';' says"
            : narrow ? "a value is missing, or the file is cut short"
                     : "--skip-rows and --columns leave out what is not data");
    }
    return NULL;
}

tsvm_status *find_layout(table *t) {
    const char *columns = t->asked->flags[FLAG_COLUMNS];
    t->body = t->text.rows.items;
    t->end = t->body ? t->body + t->text.rows.count : NULL;
    if (columns && t->body)
        TRY(choose_by_flag(t, columns, widest(t->body, t->end)));
    if (t->body)
        find_header(t);
    if (t->width == 0)
        return failure(TSVM_ERR_FORMAT, "expected rows of numbers, but found none");
    /* One name is a title, and where spaces separate, a name may be several words. */
    bool named = t->header && t->header->filled > 1 && t->text.separator != ' ';
    t->width = named && t->header->filled > t->width ? t->header->filled : t->width;
    drop_empty_lines(t);
    TRY(check_not_one_column(t));
    TRY(columns ? NULL : choose_all(t));
    TRY(check_widths(t, named));
    return check_first_row_is_data(t);
}
