/* tsvm's own archive: a checked program that no pass has touched. docs/archive.md has the format.
 */
#pragma once

#include "ops/registry.h"
#include "serialize/file.h"

/* Fills in an empty program, as a front end does. Nothing in the file is trusted. */
tsvm_status *tsvm_archive_read(const tsvm_file *file, bool verify, const tsvm_exec *exec,
                               tsvm_registry *registry, tsvm_program *program);
/* The full name that the registry now has for an operator in a file of that format version. */
const char *tsvm_archive_operator_name(uint32_t version, const char *name);

typedef struct {
    bool strip;    /* leaves out source text, and the folders of file names */
    bool compress; /* the weights, which then can't be mapped */
} tsvm_archive_options;

/* Replaces the file atomically. The same program always gives the same bytes. */
tsvm_status *tsvm_archive_write(const tsvm_program *program, tsvm_archive_options options,
                                const tsvm_exec *exec, tsvm_registry *registry, const char *path);
