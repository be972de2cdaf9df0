/* Statuses. They come from the system's allocator, so that a full heap can still report. */
#include "vm/base/status.h"

#include <stdlib.h>
#include <string.h>

#include "vm/base/text.h"

struct tsvm_status {
    tsvm_code code;
    const char *message;
    char text[];
};

enum { LONGEST_PART = 2048, ESCAPE_LENGTH = 4 };

static const tsvm_status out_of_memory = {TSVM_ERR_MEMORY, "out of memory"};

tsvm_status *tsvm_out_of_memory(void) {
    return (tsvm_status *)&out_of_memory;
}

/* The length of the UTF-8 sequence at `at` if it is safe to show on a terminal; else 0. */
static size_t printable_length(const unsigned char *at) {
    if (at[0] < 0x80)
        return at[0] == '\n' || (at[0] >= ' ' && at[0] != 0x7F);
    if (at[0] < 0xC2 || at[0] > 0xF4)
        return 0;
    size_t length = 2 + (at[0] >= 0xE0) + (at[0] >= 0xF0);
    for (size_t i = 1; i < length; i++)
        if ((at[i] & 0xC0) != 0x80)
            return 0;
    bool control = at[0] == 0xC2 && at[1] < 0xA0;
    bool overlong = (at[0] == 0xE0 && at[1] < 0xA0) || (at[0] == 0xF0 && at[1] < 0x90);
    bool unassignable = (at[0] == 0xED && at[1] >= 0xA0) || (at[0] == 0xF4 && at[1] >= 0x90);
    return control || overlong || unassignable ? 0 : length;
}

static char *append_escaped(char *end, const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t length = printable_length(at);
        if (length) {
            memcpy(end, at, length);
            end += length;
            at += length;
            continue;
        }
        *end++ = '\\';
        *end++ = 'x';
        *end++ = "0123456789abcdef"[*at >> 4];
        *end++ = "0123456789abcdef"[*at++ & 15];
    }
    return end;
}

/* NULL where there is no memory. */
static tsvm_status *join(tsvm_code code, const char *first, const char *second, const char *third) {
    size_t most = ESCAPE_LENGTH * (strlen(first) + strlen(second) + strlen(third));
    tsvm_status *status = malloc(sizeof *status + most + 1);
    if (!status)
        return NULL;
    status->code = code;
    status->message = status->text;
    *append_escaped(append_escaped(append_escaped(status->text, first), second), third) = '\0';
    return status;
}

/* Keeps the old status where there was no memory for the longer one. */
static tsvm_status *replace(tsvm_status *old, tsvm_status *longer) {
    if (!longer)
        return old;
    tsvm_status_free(old);
    return longer;
}

#define FORMAT_PART(part, format)                                                                  \
    char part[LONGEST_PART];                                                                       \
    va_list args;                                                                                  \
    va_start(args, format);                                                                        \
    tsvm_vformat(part, sizeof(part), format, args);                                                \
    va_end(args)

tsvm_status *tsvm_status_new(tsvm_code code, const char *message) {
    tsvm_code failure = code == TSVM_OK ? TSVM_ERR_INTERNAL : code;
    tsvm_status *status = join(failure, message ? message : "", "", "");
    return status ? status : tsvm_out_of_memory();
}

tsvm_status *tsvm_error(tsvm_code code, const char *format, ...) {
    FORMAT_PART(message, format);
    return tsvm_status_new(code, message);
}

tsvm_status *tsvm_status_prefix(tsvm_status *status, const char *format, ...) {
    if (!status)
        return NULL;
    FORMAT_PART(prefix, format);
    return replace(status, join(status->code, prefix, status->message, ""));
}

tsvm_status *tsvm_status_note(tsvm_status *status, const char *format, ...) {
    if (!status)
        return NULL;
    FORMAT_PART(note, format);
    return replace(status, join(status->code, status->message, "\n  ", note));
}

tsvm_status *tsvm_status_copy(const tsvm_status *status) {
    return status ? tsvm_status_new(status->code, status->message) : NULL;
}

bool tsvm_status_is_fatal(const tsvm_status *status) {
    tsvm_code code = tsvm_status_code(status);
    return code == TSVM_ERR_MEMORY || code == TSVM_ERR_TIMEOUT || code == TSVM_ERR_INTERRUPTED;
}

void tsvm_status_free(tsvm_status *status) {
    if (status && status->message == status->text)
        free(status);
}

tsvm_code tsvm_status_code(const tsvm_status *status) {
    return status ? status->code : TSVM_OK;
}

const char *tsvm_status_message(const tsvm_status *status) {
    return status ? status->message : "";
}
