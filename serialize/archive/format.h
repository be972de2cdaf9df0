/* What the archive's reader and writer share. Files in the field depend on every number and every
 * word here: add to them, and change none. */
#pragma once

#include "vm/ir/program.h"
#include "vm/value/quantised.h"
#include "vm/value/sparse.h"

enum {
    TSVM_ARCHIVE_VERSION = 2,
    TSVM_ARCHIVE_ALIGNMENT = 64,
    TSVM_ARCHIVE_MOST_CALLERS = 32, /* of one site */
};

typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t program_crc; /* of the bytes as they are stored */
    uint64_t file_size, program_stored_size, program_size;
    uint8_t zeros[20];
    uint32_t crc; /* of all the above */
} tsvm_archive_header;
_Static_assert(sizeof(tsvm_archive_header) == TSVM_ARCHIVE_ALIGNMENT, "the header has no padding");

static inline size_t tsvm_archive_padding(uint64_t position) {
    return -position % TSVM_ARCHIVE_ALIGNMENT;
}

static inline bool tsvm_archive_has_callee(tsvm_node_kind kind) {
    return kind == TSVM_NODE_CALL || kind == TSVM_NODE_FORK || kind == TSVM_NODE_AWAITABLE ||
           kind == TSVM_NODE_GUARD;
}

/* The file's words for the members of an enum, whose numbers are free to change. */
typedef struct {
    const char *what;
    const char *const *words; /* some may be NULL */
    size_t count;
} tsvm_vocabulary;

extern const tsvm_vocabulary tsvm_node_words, tsvm_type_words, tsvm_class_words, tsvm_role_words,
    tsvm_value_words, tsvm_dtype_words, tsvm_tensor_words, tsvm_qscheme_words, tsvm_layout_words;

/* Among tsvm_value_words, after the kinds. */
enum { TSVM_WORD_UNSET = TSVM_OBJECT + 1, TSVM_WORD_SAME };
/* tsvm_tensor_words */
enum {
    TSVM_WORD_ORDINARY,
    TSVM_WORD_UNDEFINED,
    TSVM_WORD_QUANTISED,
    TSVM_WORD_TRAINABLE,
    TSVM_WORD_NARROW,
    TSVM_WORD_SPARSE
};

/* Reads `source` as `rows` rows of bytes, and writes it column by column. Floats compress better
 * with their first bytes together, then their second, and so on. */
void tsvm_transpose_bytes(uint8_t *target, const uint8_t *source, size_t rows, size_t columns);
