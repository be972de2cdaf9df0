/* Tables of numbers in text, as people, spreadsheets, pandas and NumPy write them. What could be
 * read in two ways is an error that names the flag which settles it. */
#pragma once

#include "tools/runmodel/request.h"
#include "tools/runmodel/table/sheet.h"

typedef struct {
    size_t index; /* in a row */
    char decimal; /* its mark */
} column;

typedef struct {
    const request *asked;
    sheet text;
    ARRAY(column) columns; /* those to read */
    const row *header;     /* may be NULL */
    row *body, *end;       /* the rows of data */
    size_t width;          /* with the columns that are not read */
} table;

/* Tells the data from titles, headers, an index and empty lines, and checks that no row is cut
 * short. Leaves only rows of data between `body` and `end`, and chooses the columns. */
tsvm_status *find_layout(table *t);
/* Gives each column its decimal mark. */
tsvm_status *find_decimal_marks(table *t);
