/* Fixed limits on files, beside those of vm/base/limits.h. docs/limits.md states them for users. */
#pragma once

enum {
    /* A file's compressed parts may inflate to so many bytes, plus so many times its own size. */
    TSVM_MAX_INFLATED = 256 << 20,
    TSVM_MAX_INFLATION = 32,
    TSVM_MAX_PICKLE_BYTES = 1 << 28, /* without its tensors */
    /* One text of JSON, and its tree in memory. */
    TSVM_MAX_JSON_BYTES = 1 << 28,
    TSVM_MAX_JSON_MEMORY = 2000 << 20,
    /* The values that a file refers to more than once, counted as if each use were written out. */
    TSVM_MAX_REPEATED_VALUES = 1 << 26,
};
