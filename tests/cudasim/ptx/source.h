/* PTX as text: tokens, declarations, and a module's list of functions and variables. */
#pragma once

#include <setjmp.h>

#include "tests/cudasim/ptx/program.h"

/* A word, a number, a string or one mark of punctuation. It is empty at the end of the text. */
typedef struct {
    const char *at;
    int length;
} ptx_token;

typedef struct {
    const char *at;
    const char *statement; /* quoted in errors */
    ptx_error *error;
    jmp_buf *escape;
} ptx_reader;

PRINTF(2) _Noreturn void ptx_reject(const ptx_reader *reader, const char *format, ...);

ptx_token ptx_peek(const ptx_reader *reader);
ptx_token ptx_next(ptx_reader *reader);
bool ptx_is(ptx_token token, const char *text);
bool ptx_same(ptx_token a, ptx_token b);
bool ptx_accept(ptx_reader *reader, const char *text);
void ptx_expect(ptx_reader *reader, const char *text);
void ptx_skip_statement(ptx_reader *reader);
/* An integer with its sign, or the bits of a float. */
uint64_t ptx_read_number(ptx_reader *reader);
/* `token` is as in "u32", with no dot. Untyped bits count as unsigned, and a predicate as u32. */
ptx_type ptx_type_named(ptx_token token);

typedef struct {
    ptx_token name;
    uint32_t alignment, element_bytes;
    uint32_t bytes; /* 0 for dynamic shared memory */
} ptx_declaration;

/* Reads what follows a state space, as in ".align 8 .b8 name[16]". */
ptx_declaration ptx_read_declaration(ptx_reader *reader);

typedef struct {
    char *name;
    const char *header, *end; /* from just after .entry or .func, to the closing brace */
    bool is_kernel;
} ptx_function;

typedef struct {
    ptx_declaration declared;
    ptx_space space;
    uint32_t offset; /* among the module's tables */
} ptx_variable;

struct ptx_module {
    char *text;
    ARRAY(ptx_function) functions;
    ARRAY(ptx_variable) variables;
    uint8_t *tables;
    uint32_t table_bytes;
};

/* Adds room for a declaration to `size`, and returns where it starts. */
uint32_t ptx_lay_out(uint32_t *size, const ptx_declaration *declared);
