/* The parts of the archive's writer. The first failure is kept in the stream, and whatever is put
 * after it is dropped, so these functions give no status. */
#pragma once

#include "serialize/archive/archive.h"
#include "serialize/archive/format.h"

/* A storage's bytes as they go into the file. */
typedef struct {
    const tsvm_storage *storage;
    tsvm_text compressed; /* empty where they go as they are */
} tsvm_blob;

typedef struct {
    const tsvm_program *program;
    tsvm_archive_options options;
    const tsvm_exec *exec;
    tsvm_registry *registry;
    tsvm_text stream;
    tsvm_arena arena; /* the keys of the maps */
    /* Each gives the numbers of the things of its kind that have been put. */
    tsvm_map names, types, values, storages, sites, function_numbers;
    TSVM_ARRAY(tsvm_blob) blobs;
    TSVM_ARRAY(const tsvm_function *) functions;
} tsvm_writer;

/* Takes `status`, and tells whether all is well so far. */
bool tsvm_writer_ok(tsvm_writer *w, tsvm_status *status);

void tsvm_put_nil(tsvm_writer *w);
void tsvm_put_bool(tsvm_writer *w, bool flag);
void tsvm_put_int(tsvm_writer *w, int64_t number);
void tsvm_put_float(tsvm_writer *w, double number);
void tsvm_put_bytes(tsvm_writer *w, const void *bytes, size_t size);
void tsvm_put_name(tsvm_writer *w, const char *name);
void tsvm_put_word(tsvm_writer *w, const tsvm_vocabulary *vocabulary, size_t member);

/* A thing's number, or -1; and giving it the next number. `length` is as for tsvm_map. */
int64_t tsvm_number_of(const tsvm_map *numbers, const void *key, size_t length);
void tsvm_give_number(tsvm_writer *w, tsvm_map *numbers, const void *key, size_t length);
/* Puts a thing's number and gives true; or else puts nil, which its definition must follow. */
bool tsvm_put_known(tsvm_writer *w, const tsvm_map *numbers, const void *key, size_t length);

void tsvm_put_type(tsvm_writer *w, const tsvm_type *type);
void tsvm_put_value(tsvm_writer *w, tsvm_value value);
void tsvm_put_input_spec(tsvm_writer *w, const tsvm_input_spec *spec);

/* Sections. */
void tsvm_put_classes(tsvm_writer *w);
void tsvm_put_state(tsvm_writer *w);
void tsvm_put_functions(tsvm_writer *w);
