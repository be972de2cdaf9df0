/* Prints text that came from a file, and styles a terminal. */
#include "tools/runmodel/text.h"

#include <locale.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <uchar.h>
#include <unistd.h>

/* The bytes of the first character, or 0 where it is not proper UTF-8. */
static size_t decode(const char *bytes, size_t length, char32_t *code) {
    size_t size = mbrtoc32(code, bytes, length, &(mbstate_t){0});
    return size > length || *code > 0x10FFFF ? 0 : size ? size : 1;
}

void use_utf8(void) {
    setlocale(LC_CTYPE, "C.UTF-8");
}

bool is_utf8(const char *text) {
    return mbstowcs(NULL, text, 0) != (size_t)-1;
}

/* The C0 and C1 controls, and those that reorder a line. */
static bool is_control(char32_t code) {
    return code < ' ' || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* Returns how many characters it wrote. */
static int print_escaped(FILE *stream, const char *bytes, size_t length, bool one_line) {
    int written = 0;
    for (size_t at = 0, size; at < length; at += size ? size : 1) {
        char32_t code;
        size = decode(bytes + at, length - at, &code);
        if (size == 0)
            written += fprintf(stream, "\\x%02x", (uint8_t)bytes[at]);
        else if (is_control(code) && (one_line || (code != '\n' && code != '\t')))
            written += fprintf(stream, code < 0x100 ? "\\x%02x" : "\\u%04x", code);
        else
            written += (int)fwrite(bytes + at, size, 1, stream);
    }
    return written;
}

void print_safely(FILE *stream, const char *bytes, size_t length) {
    print_escaped(stream, bytes, length, false);
}

void print_name(FILE *stream, const char *name, int width) {
    for (int at = print_escaped(stream, name, strlen(name), true); at < width; at++)
        fputc(' ', stream);
}

void print_json_safely(FILE *stream, const char *json, size_t length) {
    const char *end = json + length, *clean = json;
    for (size_t size; json < end; json += size ? size : 1) {
        char32_t code = (unsigned char)*json;
        size = code < 0x80 ? 1 : decode(json, (size_t)(end - json), &code);
        if (size > 0 && !is_control(code))
            continue;
        fwrite(clean, 1, (size_t)(json - clean), stream);
        fprintf(stream, "\\u%04x", size ? code : 0xFFFD);
        clean = json + (size ? size : 1);
    }
    fwrite(clean, 1, (size_t)(end - clean), stream);
}

digits show_float(double number, bool single) {
    digits shown;
    int length = 0;
    for (int count = single ? 6 : 15; count <= 17; count++) {
        length = snprintf(shown.text, sizeof shown.text, "%.*g", count, number);
        if ((single ? strtof(shown.text, NULL) : strtod(shown.text, NULL)) == number)
            break;
    }
    if (!shown.text[strspn(shown.text, "-0123456789")])
        memcpy(shown.text + length, ".0", sizeof ".0");
    return shown;
}

bool is_terminal(FILE *stream) {
    const char *terminal = getenv("TERM");
    return isatty(fileno(stream)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void set_style(FILE *stream, style chosen) {
    const char *refusal = getenv("NO_COLOR");
    if (!(refusal && *refusal) && is_terminal(stream))
        fprintf(stream, "\033[%dm", (int)chosen);
}

void print_heading(style chosen, const char *format, ...) {
    va_list args;
    va_start(args, format);
    set_style(stdout, chosen);
    vprintf(format, args);
    set_style(stdout, PLAIN);
    putchar('\n');
    va_end(args);
}
