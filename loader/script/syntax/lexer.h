/* Reads printed source one token at a time. */
#pragma once

#include "loader/script/syntax/source.h"

/* A sign of punctuation is its own kind: '(' and so on. */
enum {
    TSVM_TOKEN_END = 256,
    TSVM_TOKEN_NEWLINE, /* only outside brackets, and one for a run of blank lines */
    TSVM_TOKEN_ARROW,
    TSVM_TOKEN_NAME,
    TSVM_TOKEN_QUALIFIED, /* __torch__.a.b.C, whole */
    TSVM_TOKEN_NUMBER,    /* with no sign */
    TSVM_TOKEN_STRING,    /* with its quotes and escapes */
};

typedef struct {
    const char *at, *end;
    size_t brackets;

    /* The current token. */
    int kind;
    tsvm_name text;
    /* Where its line starts, and how far that is indented; after a NEWLINE, the next line's. */
    const char *line;
    size_t indent;
} tsvm_lexer;

/* Reads the first token of `span`, which starts at a line's start. */
tsvm_status *tsvm_lexer_start(tsvm_lexer *lexer, tsvm_source_span span);
tsvm_status *tsvm_lexer_advance(tsvm_lexer *lexer);

typedef struct {
    bool integer, imaginary;
    int64_t i;
    double f; /* an integer's too */
} tsvm_number_token;

/* Whether a token is a number, or one of the names inf, nan, infj and nanj. */
bool tsvm_lexer_at_number(const tsvm_lexer *lexer);
tsvm_status *tsvm_lexer_number(const tsvm_lexer *lexer, bool negative, tsvm_number_token *out);
/* The bytes that a string stands for. They lie in the source or in `arena`. */
tsvm_status *tsvm_lexer_string(const tsvm_lexer *lexer, tsvm_arena *arena, tsvm_name *out);
