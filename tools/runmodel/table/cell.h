/* What one cell of a table holds. */
#pragma once

#include <stdbool.h>

/* A number as strtod reads it. The largest double has 309 digits. */
typedef struct {
    char text[400];
} numeral;

/* Reads a number as people and spreadsheets write it, with `decimal` for its decimal mark. The
 * other mark, a space or an apostrophe may group the thousands. True and False are 1 and 0. */
bool read_numeral(const char *cell, char decimal, numeral *out);
/* With either decimal mark. */
bool is_number(const char *cell);
/* Digits alone. */
bool is_count(const char *cell);
/* Empty, a word such as NA, or a spreadsheet's error such as #DIV/0!. */
bool is_missing(const char *cell);
/* Neither missing nor meant for a number, as 12% and 3 kg are. */
bool is_name(const char *cell);
