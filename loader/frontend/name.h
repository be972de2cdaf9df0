/* Names, as pieces of a longer text. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* Borrowed text, with no zero byte after it. */
typedef struct {
    const char *bytes;
    size_t length;
} tsvm_name;

static inline tsvm_name tsvm_name_of(const char *string) {
    return (tsvm_name){string, strlen(string)};
}
static inline bool tsvm_name_is(tsvm_name name, const char *string) {
    return name.length == strlen(string) && memcmp(name.bytes, string, name.length) == 0;
}
static inline bool tsvm_name_starts(tsvm_name name, const char *prefix) {
    return name.length >= strlen(prefix) && memcmp(name.bytes, prefix, strlen(prefix)) == 0;
}
static inline tsvm_name tsvm_name_after(tsvm_name name, size_t skipped) {
    return (tsvm_name){name.bytes + skipped, name.length - skipped};
}
/* Takes the last part off a dotted name, and returns it. */
static inline tsvm_name tsvm_name_split_last(tsvm_name *name) {
    const char *dot = memrchr(name->bytes, '.', name->length);
    tsvm_name last = dot ? tsvm_name_after(*name, (size_t)(dot + 1 - name->bytes)) : *name;
    name->length = dot ? (size_t)(dot - name->bytes) : 0;
    return last;
}
/* The arguments for a "%.*s". */
#define TSVM_SHOW_NAME(name) (int)((name).length < 200 ? (name).length : 200), (name).bytes

/* Bytes above ASCII are parts of letters. */
static inline bool tsvm_is_name_byte(char byte) {
    unsigned char c = (unsigned char)byte;
    return (unsigned)((c | 0x20) - 'a') < 26 || (unsigned)(c - '0') < 10 || c == '_' || c >= 0x80;
}
