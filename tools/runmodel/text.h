/* Prints text that came from a file, so that it can't steer a terminal or break out of JSON. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Has the C library read all text as UTF-8, whatever the user's locale. The rest relies on it. */
void use_utf8(void);
bool is_utf8(const char *text);

/* Control characters but newline and tab, and bytes that are not UTF-8, become escapes. */
void print_safely(FILE *stream, const char *bytes, size_t length);
/* The same on one line, and then spaces up to `width` characters. */
void print_name(FILE *stream, const char *name, int width);
/* For one line of JSON. json-c leaves bytes that are not UTF-8 as they are, and the controls beyond
 * ASCII: the first become U+FFFD here, and the others escapes. */
void print_json_safely(FILE *stream, const char *json, size_t length);

typedef struct {
    char text[40];
} digits;

/* The fewest that give the number back, as a float if `single`, and never like an int. */
digits show_float(double number, bool single);

typedef enum { BOLD = 1, FAINT = 2, RED = 31, YELLOW = 33, PLAIN = 0 } style;

bool is_terminal(FILE *stream);
/* Does nothing unless the stream is a terminal and NO_COLOR is unset or empty. */
void set_style(FILE *stream, style chosen);
/* A line in that style, on standard output. */
__attribute__((format(printf, 2, 3))) void print_heading(style chosen, const char *format, ...);

static inline const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}
