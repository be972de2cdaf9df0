/* Files of printed source, and pieces of them. */
#pragma once

#include "loader/frontend/name.h"
#include "vm/base/arena.h"

typedef struct {
    const char *bytes;
    uint32_t size;
    uint32_t record;         /* its position in the archive */
    const char *record_name; /* NULL for tsvm's own source: see frontend/prelude.h */
} tsvm_source;

typedef struct {
    const tsvm_source *source;
    uint32_t start, end;
} tsvm_source_span;

typedef struct {
    const tsvm_source *source;
    uint32_t offset;
} tsvm_source_location;
