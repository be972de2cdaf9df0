/* The parts of the archive's reader. */
#pragma once

#include "serialize/archive/archive.h"
#include "serialize/archive/format.h"

typedef struct {
    const char *text; /* in the program's arena */
    size_t length;
    /* What it last meant as a word, and as an operator. */
    const tsvm_vocabulary *vocabulary;
    int member;
    const tsvm_operator *op;
} tsvm_archive_name;

typedef struct {
    tsvm_value value;
    uint64_t weight; /* its parts, written out in full */
} tsvm_shared_value;

typedef struct {
    const tsvm_file *file;
    bool verify;
    const tsvm_exec *exec;
    tsvm_registry *registry;
    tsvm_program *program;

    uint32_t version;
    const char *stream;
    size_t at, size;
    uint64_t stored_end; /* in the file, of the last storage */
    uint64_t inflated, repeated;
    size_t input_parts; /* the sizes and items of all input specs */
    bool classes_closed;

    /* What the stream has defined so far, by number. */
    TSVM_ARRAY(tsvm_archive_name) names;
    TSVM_ARRAY(const tsvm_type *) types;
    TSVM_ARRAY(tsvm_shared_value) values;
    TSVM_ARRAY(tsvm_storage *) storages;
    TSVM_ARRAY(tsvm_class *) listed_classes;
    tsvm_map class_names;
} tsvm_reader;

TSVM_PRINTF(1) tsvm_status *tsvm_archive_invalid(const char *format, ...);

tsvm_status *tsvm_take_bool(tsvm_reader *r, bool *out);
tsvm_status *tsvm_take_int(tsvm_reader *r, int64_t *out);
tsvm_status *tsvm_take_float(tsvm_reader *r, double *out);
/* From 0 to below `limit`. */
tsvm_status *tsvm_take_below(tsvm_reader *r, size_t limit, size_t *out);
/* Of things that follow, so no more than there are bytes left. */
tsvm_status *tsvm_take_count(tsvm_reader *r, size_t *out);
tsvm_status *tsvm_take_string(tsvm_reader *r, tsvm_value *out);
/* The pointer holds until the next name is taken; its text lasts as long as the program. */
tsvm_status *tsvm_take_name(tsvm_reader *r, tsvm_archive_name **out);
tsvm_status *tsvm_take_text(tsvm_reader *r, const char **out);
tsvm_status *tsvm_take_word(tsvm_reader *r, const tsvm_vocabulary *vocabulary, int *member);
/* Takes the nil that comes before a definition, if that is what comes next. */
bool tsvm_take_nil(tsvm_reader *r);
/* Counts the use of something defined earlier against TSVM_MAX_REPEATED_VALUES. */
tsvm_status *tsvm_count_repeat(tsvm_reader *r, uint64_t weight);

tsvm_status *tsvm_take_type(tsvm_reader *r, const tsvm_type **out);
tsvm_status *tsvm_take_class(tsvm_reader *r, const tsvm_class **out);
/* A value of that type. It is left in `out` even on failure, for whoever owns the slot. */
tsvm_status *tsvm_take_value(tsvm_reader *r, const tsvm_type *type, tsvm_value *out);

/* Leaves what it has made in `spec` even on failure. */
tsvm_status *tsvm_take_input_spec(tsvm_reader *r, tsvm_input_spec *spec);

/* Sections. */
tsvm_status *tsvm_take_classes(tsvm_reader *r);
tsvm_status *tsvm_take_state(tsvm_reader *r);
tsvm_status *tsvm_take_functions(tsvm_reader *r);
