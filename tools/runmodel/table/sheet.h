/* Text, split into rows of cells. */
#pragma once

#include "tools/runmodel/array.h"

typedef struct {
    size_t line;
    size_t first, count; /* among the sheet's cells; an empty line has none */
    size_t filled;       /* the count without the empty cells at the end */
    size_t spaces;       /* those of an empty line */
} row;

typedef struct {
    char separator;    /* a space stands for any run of spaces and tabs */
    bool declared;     /* by the user or the file, and so no guess */
    bool unterminated; /* no line break follows the last row */
    ARRAY(const char *) cells;
    ARRAY(row) rows;
} sheet;

/* Leaves out `skipped` lines, comments and a `sep=` line. A `separator` of 0 is found from the
 * text, and `decimal` may be 0 too. Writes over the text, which the cells then point into. Free the
 * sheet whether this succeeds or not. */
tsvm_status *sheet_read(char *text, size_t skipped, char separator, char decimal, sheet *out);
void sheet_free(sheet *s);

/* Counted from 0; "" past the row's end. */
static inline const char *cell_at(const sheet *s, const row *r, size_t column) {
    return column < r->count ? s->cells.items[r->first + column] : "";
}
