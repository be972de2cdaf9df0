/* Text, with libc's number conversions run in the C locale. */
#include "vm/base/text.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Both glibc and musl hand out their static C locale here, so this neither allocates nor fails. */
static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t before) {
    freelocale(uselocale(before));
}

int tsvm_vformat(char *buffer, size_t size, const char *format, va_list args) {
    locale_t before = enter_c_locale();
    int length = vsnprintf(buffer, size, format, args);
    leave_c_locale(before);
    return length;
}

double tsvm_parse_float(const char *string, char **end) {
    locale_t before = enter_c_locale();
    double number = strtod(string, end);
    leave_c_locale(before);
    return number;
}

/* Reserves `more` bytes and a zero byte. */
static bool reserve(tsvm_text *text, size_t more) {
    if (!text->failure && text->capacity - text->length <= more)
        text->failure = tsvm_grow(&text->bytes, &text->capacity, text->length + more + 1, 1);
    return !text->failure;
}

void tsvm_text_add(tsvm_text *text, const void *bytes, size_t length) {
    if (length == 0 || !reserve(text, length))
        return;
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void tsvm_text_printf(tsvm_text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = tsvm_vformat(NULL, 0, format, args);
    va_end(args);
    if (length <= 0 || !reserve(text, (size_t)length))
        return;
    va_start(args, format);
    text->length +=
        (size_t)tsvm_vformat(text->bytes + text->length, (size_t)length + 1, format, args);
    va_end(args);
}

void tsvm_text_add_float(tsvm_text *text, double number) {
    if (number >= -0x1p63 && number < 0x1p63 && number == trunc(number))
        tsvm_text_printf(text, "%" PRId64 ".", (int64_t)number);
    else
        tsvm_text_printf(text, "%.17g", number);
}

tsvm_status *tsvm_text_check(tsvm_text *text) {
    tsvm_status *failure = text->failure;
    text->failure = NULL;
    return failure;
}

const char *tsvm_text_string(const tsvm_text *text) {
    return text->length ? text->bytes : "";
}

void tsvm_text_free(tsvm_text *text) {
    tsvm_free(text->bytes);
    tsvm_status_free(text->failure);
    *text = (tsvm_text){0};
}
