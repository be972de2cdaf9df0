/* Prints text that came from a file, and styles a terminal. */
#include "tools/runmodel/text.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The bytes of the first character, or 0 where it is not proper UTF-8. */
static size_t decode(const char *bytes, size_t length, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *text = (const uint8_t *)bytes;
    *code = text[0];
    if (*code < 0x80)
        return 1;
    size_t size = *code >= 0xF0 ? 4 : *code >= 0xE0 ? 3 : 2;
    if (*code < 0xC0 || *code > 0xF4 || size > length)
        return 0;
    *code &= 0x7Fu >> size;
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3F);
    }
    bool surrogate = *code >= 0xD800 && *code < 0xE000;
    return *code < least[size] || *code > 0x10FFFF || surrogate ? 0 : size;
}

/* The C0 and C1 controls, and those that reorder a line. */
static bool is_control(uint32_t code) {
    return code < ' ' || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* Returns how many characters it wrote. */
static int print_escaped(FILE *stream, const char *bytes, size_t length, bool one_line) {
    int written = 0;
    for (size_t at = 0, size; at < length; at += size ? size : 1) {
        uint32_t code;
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

void print_json_string(FILE *stream, const char *bytes, size_t length) {
    fputc('"', stream);
    for (size_t at = 0, size; at < length; at += size ? size : 1) {
        uint32_t code;
        size = decode(bytes + at, length - at, &code);
        if (size == 0 || is_control(code))
            fprintf(stream, "\\u%04x", size ? code : 0xFFFD);
        else if (code == '"' || code == '\\')
            fprintf(stream, "\\%c", (char)code);
        else
            fwrite(bytes + at, size, 1, stream);
    }
    fputc('"', stream);
}

void print_json_text(FILE *stream, const char *text) {
    print_json_string(stream, text, strlen(text));
}

void print_float(FILE *stream, double number, bool single) {
    char text[40];
    for (int digits = single ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if ((single ? strtof(text, NULL) : strtod(text, NULL)) == number)
            break;
    }
    fprintf(stream, "%s%s", text, text[strspn(text, "-0123456789")] ? "" : ".0");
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
