/* Finds definitions by their indentation alone, so that what is never used is never parsed. */
#pragma once

#include "loader/script/syntax/source.h"

typedef enum {
    TSVM_CLAUSE_OTHER,
    TSVM_CLAUSE_DEF,
    TSVM_CLAUSE_CLASS,
    TSVM_CLAUSE_FINAL, /* name : Final[type] = value */
} tsvm_clause_kind;

/* A line, with the lines after it that are indented further. */
typedef struct {
    tsvm_clause_kind kind;
    tsvm_name name; /* of what it defines */
    tsvm_source_span span;
} tsvm_clause;

/* Takes the first clause off `rest`, which starts at a line's start. False where none is left. */
bool tsvm_next_clause(tsvm_source_span *rest, tsvm_clause *out);
