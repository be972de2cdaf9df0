/* Reading the "key=value" options of the public API. */
#pragma once

#include "vm/base/status.h"

typedef enum {
    TSVM_OPTION_BOOL,    /* bool: true or false, on or off, 1 or 0 */
    TSVM_OPTION_COUNT,   /* int64_t, not negative */
    TSVM_OPTION_BYTES,   /* size_t, with an optional K, M, G or T */
    TSVM_OPTION_SECONDS, /* double, not negative */
    TSVM_OPTION_TEXT,    /* const char *, borrowed from the option */
    TSVM_OPTION_MANY,    /* may repeat, and a key that ends in '.' is a prefix; nothing is stored */
} tsvm_option_kind;

typedef struct {
    const char *key;
    tsvm_option_kind kind;
    void *target;
} tsvm_option;

/* Stores each option in the target of its key. An unknown key is an error that lists the known. */
tsvm_status *tsvm_options_parse(const char *const *options, const tsvm_option *known, size_t count);
/* What follows "key=" in `option`, or NULL where it has another key. */
const char *tsvm_option_value(const char *option, const char *key);
