/* A source map for files that hold the author's lines as they are to be shown. */
#pragma once

#include "vm/ir/program.h"

/* Its texts last as long as the program. Line 0 is unknown. */
typedef struct {
    const char *file, *text;
    int64_t line;
} tsvm_source_line;

/* Adds a site at that line, with the caller and the layer of `entry`. The first call gives the
 * program its source map, so it may have no other. */
tsvm_status *tsvm_program_add_line(tsvm_program *program, tsvm_source_line line,
                                   tsvm_site_entry entry, tsvm_site *out);
