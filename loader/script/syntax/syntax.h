/* The syntax tree of printed source, and its parser. Operators are printed as calls, so the grammar
 * has no infix forms. */
#pragma once

#include "loader/script/syntax/source.h"

typedef enum {
    /* kind                    items, where one marked '?' may be NULL */
    TSVM_SYNTAX_NONE,
    TSVM_SYNTAX_BOOL,      /* `i` */
    TSVM_SYNTAX_INT,       /* `i` */
    TSVM_SYNTAX_FLOAT,     /* `real` */
    TSVM_SYNTAX_COMPLEX,   /* `real` and `imaginary` */
    TSVM_SYNTAX_STRING,    /* `name` holds its bytes */
    TSVM_SYNTAX_NAME,      /* `name` */
    TSVM_SYNTAX_QUALIFIED, /* `name`, which starts with __torch__ */
    TSVM_SYNTAX_TUPLE,     /* item... */
    TSVM_SYNTAX_LIST,      /* item... */
    TSVM_SYNTAX_DICT,      /* key, item, key, item... */
    TSVM_SYNTAX_ATTRIBUTE, /* object; `name` */
    TSVM_SYNTAX_CALL,      /* callee, argument... */
    TSVM_SYNTAX_KEYWORD,   /* value; `name`. Only as an argument, after the positional ones */
    TSVM_SYNTAX_SUBSCRIPT, /* object, index... */
    TSVM_SYNTAX_SLICE,     /* start?, end?. Only as an index */

    TSVM_SYNTAX_BLOCK,     /* statement... An expression is a statement too */
    TSVM_SYNTAX_ASSIGN,    /* target, type?, value? */
    TSVM_SYNTAX_IF,        /* condition, block, block? */
    TSVM_SYNTAX_FOR,       /* count, block; `name` */
    TSVM_SYNTAX_WHILE,     /* condition, block */
    TSVM_SYNTAX_WITH,      /* object, block; `name`, which may be empty */
    TSVM_SYNTAX_RETURN,    /* value */
    TSVM_SYNTAX_CLOSURE,   /* block; `name` */
    TSVM_SYNTAX_SIGNATURE, /* result?, parameter...; `name` */
    TSVM_SYNTAX_PARAMETER, /* type?, default?; `name` */
    TSVM_SYNTAX_CLASS,     /* base?; `name` */
} tsvm_syntax_kind;

typedef struct tsvm_syntax tsvm_syntax;
struct tsvm_syntax {
    tsvm_syntax_kind kind;
    uint32_t offset; /* of its first byte */
    union {
        tsvm_name name;
        int64_t i;
        struct {
            double real, imaginary;
        };
    };
    uint32_t count;
    uint32_t height; /* of an expression; it is limited, as blocks are, so a walk may recurse */
    const tsvm_syntax *items[];
};

static inline bool tsvm_syntax_is_name(const tsvm_syntax *syntax, const char *name) {
    return syntax->kind == TSVM_SYNTAX_NAME && tsvm_name_is(syntax->name, name);
}

/* Each builds a tree in `arena`, and on failure points `location` at the fault. */

/* The head of a def or a class, as a SIGNATURE or a CLASS. The body is left unparsed. */
tsvm_status *tsvm_parse_head(tsvm_source_span span, tsvm_arena *arena,
                             tsvm_source_location *location, const tsvm_syntax **out,
                             tsvm_source_span *body);
/* A function's body, as a BLOCK. */
tsvm_status *tsvm_parse_body(tsvm_source_span span, tsvm_arena *arena,
                             tsvm_source_location *location, const tsvm_syntax **out);
/* One line of a class's body, where a keyword, or inf, is a name like any other. */
tsvm_status *tsvm_parse_member(tsvm_source_span span, tsvm_arena *arena,
                               tsvm_source_location *location, const tsvm_syntax **out);
