/* Turns the cells of a table into a tensor. */
#include "tools/runmodel/table/table.h"

#include <math.h>

#include "tools/runmodel/formats/formats.h"
#include "tools/runmodel/table/cell.h"
#include "tools/runmodel/values.h"

/* The characters after the decimal mark, with any exponent. */
static size_t tail_length(const char *cell, char decimal) {
    const char *mark = strchr(cell, decimal);
    return mark ? strlen(mark + 1) : 0;
}

/* A file that ends within its last number lacks the final line break, but so do many whole ones.
 * It shows only where a program wrote that column, in a form that the last number breaks. */
static bool ends_within_number(const table *t, const column *c) {
    enum { TOO_LONG_TO_TYPE = 6 };
    const row *last = t->end - 1;
    size_t shortest = SIZE_MAX, longest = 0;
    bool padded = false;
    for (const row *r = t->body; r < last; r++) {
        const char *cell = cell_at(&t->text, r, c->index);
        size_t length = tail_length(cell, c->decimal);
        if (!strpbrk(cell, "0123456789"))
            continue;
        shortest = length < shortest ? length : shortest;
        longest = length > longest ? length : longest;
        padded |= length > 1 && cell[strlen(cell) - 1] == '0';
    }
    const char *cell = cell_at(&t->text, last, c->index);
    size_t length = tail_length(cell, c->decimal);
    if (longest == 0 || length >= shortest || !strpbrk(cell, "0123456789"))
        return false;
    return cell[strlen(cell) - 1] == c->decimal || (padded && shortest == longest) ||
           (shortest >= TOO_LONG_TO_TYPE && (shortest == longest || length + 2 < shortest));
}

static tsvm_status *check_ending(const table *t) {
    const row *last = t->end - 1;
    for (size_t i = 0; t->text.unterminated && i < t->columns.count; i++) {
        const column *c = &t->columns.items[i];
        if (c->index + 1 == last->count && ends_within_number(t, c))
            return failure(TSVM_ERR_FORMAT,
                           "the file seems cut short within line %zu's last number, %s; if it is "
                           "whole, end it with a line break",
                           last->line, cell_at(&t->text, last, c->index));
    }
    return NULL;
}

static bool is_integer(tsvm_dtype dtype) {
    return widened(dtype) == TSVM_INT64 && dtype != TSVM_BOOL8;
}

/* A long double holds every int64 exactly. */
static bool to_integer(const char *text, tsvm_dtype dtype, int64_t *out) {
    long double number = truncl(strtold(text, NULL));
    long double span = ldexpl(1, 8 * (int)tsvm_dtype_size(dtype));
    long double least = is_unsigned(dtype) ? 0 : -span / 2;
    bool fits = number >= least && number < least + span;
    *out = !fits ? 0 : number < 0 ? (int64_t)number : (int64_t)(uint64_t)number;
    return fits;
}

/* Excel saves an integer of twelve digits or more as it shows it, as in 1.23457E+11. */
static bool was_rounded(const char *text, int64_t number) {
    const char *exponent = strstr(text, "E+"), *point = strchr(text, '.');
    return exponent && point && exponent - point <= 6 && fabs((double)number) >= 1e11;
}

static tsvm_status *store(const numeral *number, tsvm_dtype dtype, elements *all) {
    size_t at = all->count++;
    bool fits;
    if (is_integer(dtype)) {
        fits = to_integer(number->text, dtype, &all->ints[at]);
        if (fits && was_rounded(number->text, all->ints[at]))
            return failure(TSVM_ERR_FORMAT,
                           "%s has lost its last digits; save the column as plain numbers",
                           number->text);
    } else {
        double real = all->reals[at] = strtod(number->text, NULL);
        fits = !isinf(dtype == TSVM_FLOAT32 ? (float)real : real) || strchr(number->text, 'i');
    }
    return fits ? NULL
                : failure(TSVM_ERR_VALUE, "%s does not fit in %s; --cast chooses another dtype",
                          number->text, tsvm_dtype_name(dtype));
}

static tsvm_status *add_cell(const char *cell, char decimal, const char *filler, tsvm_dtype dtype,
                             elements *all) {
    numeral number;
    if (read_numeral(cell, decimal, &number))
        return store(&number, dtype, all);
    if (!is_missing(cell))
        return failure(TSVM_ERR_FORMAT,
                       "expected a plain number, but got \"%.60s\"; --skip-rows and --columns "
                       "leave out what is not data",
                       cell);
    if (!filler)
        return failure(TSVM_ERR_FORMAT,
                       "the value is missing%s%s%s; --missing nan fills such cells, and --missing "
                       "drop leaves out their rows",
                       *cell ? " (" : "", cell, *cell ? ")" : "");
    return read_numeral(filler, '.', &number) ? store(&number, dtype, all) : NULL;
}

static tsvm_status *add_row(const table *t, const row *r, tsvm_dtype dtype, elements *all) {
    const char *filler = t->asked->flags[FLAG_MISSING];
    if (r->filled == 0 && !filler)
        return failure(TSVM_ERR_FORMAT,
                       "line %zu has no values, so it is a row of missing ones or an empty row; "
                       "--missing nan fills it, and --missing drop leaves it out",
                       r->line);
    size_t before = all->count;
    for (size_t i = 0; i < t->columns.count; i++) {
        const column *c = &t->columns.items[i];
        tsvm_status *status =
            add_cell(cell_at(&t->text, r, c->index), c->decimal, filler, dtype, all);
        if (status) {
            char position[64];
            snprintf(position, sizeof position, "line %zu, column %zu", r->line, c->index + 1);
            return about(position, status);
        }
    }
    if (all->count - before < t->columns.count)
        all->count = before;
    return NULL;
}

static tsvm_status *to_tensor(const table *t, tsvm_dtype dtype, tsvm_value **out) {
    size_t width = t->columns.count;
    elements all = {is_integer(dtype) ? TSVM_INT64 : TSVM_FLOAT64};
    all.data = calloc((size_t)(t->end - t->body), width * sizeof(double));
    tsvm_status *status = all.data ? NULL : out_of_memory();
    for (const row *r = t->body; r < t->end && !status; r++)
        status = add_row(t, r, dtype, &all);
    tsvm_value *exact = NULL;
    if (!status)
        status = tsvm_value_new_tensor(all.dtype,
                                       (int64_t[]){(int64_t)(all.count / width), (int64_t)width}, 2,
                                       all.data, &exact);
    if (!status)
        status = conform_tensor(exact, dtype, out);
    tsvm_value_free(exact);
    free(all.data);
    return status;
}

static tsvm_status *read_marks(const request *asked, char *separator, char *decimal) {
    const char *between = asked->flags[FLAG_SEPARATOR], *mark = asked->flags[FLAG_DECIMAL];
    const char *filler = asked->flags[FLAG_MISSING];
    if (between && strcmp(between, "tab") == 0)
        between = "\t";
    if (between && strlen(between) != 1)
        return bad_flag(FLAG_SEPARATOR, between);
    if (mark && strcmp(mark, "point") != 0 && strcmp(mark, "comma") != 0)
        return bad_flag(FLAG_DECIMAL, mark);
    if (filler && strcmp(filler, "drop") != 0 && !read_numeral(filler, '.', &(numeral){0}))
        return bad_flag(FLAG_MISSING, filler);
    if (between)
        *separator = *between;
    if (mark)
        *decimal = *mark == 'p' ? '.' : ',';
    return NULL;
}

static tsvm_status *read_table(table *t, char *text, tsvm_dtype dtype, tsvm_value **out) {
    const char *skip = t->asked->flags[FLAG_SKIP_ROWS];
    size_t skipped = 0;
    char separator = 0, decimal = 0;
    if (skip && strcmp(skip, "0") != 0)
        TRY(request_count(t->asked, FLAG_SKIP_ROWS, INT32_MAX, &skipped));
    TRY(read_marks(t->asked, &separator, &decimal));
    TRY(sheet_read(text, skipped, separator, decimal, &t->text));
    TRY(find_layout(t));
    for (size_t i = 0; i < t->columns.count; i++)
        t->columns.items[i].decimal = decimal;
    TRY(decimal ? NULL : find_decimal_marks(t));
    TRY(check_ending(t));
    return to_tensor(t, dtype, out);
}

tsvm_status *table_decode(char *text, const reading *how, tsvm_value **out) {
    table t = {how->asked};
    tsvm_status *status =
        read_table(&t, text, how->cast == NO_CAST ? TSVM_FLOAT32 : how->cast, out);
    sheet_free(&t.text);
    free(t.columns.items);
    return status;
}
