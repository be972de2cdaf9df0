/* The Python expressions of symbolic sizes and of guards. They are parsed as data, and never run.
 */
#pragma once

#include "loader/export/translator.h"

typedef enum {
    TSVM_EXPRESSION_LITERAL, /* `number`: a bool, an int or a float */
    TSVM_EXPRESSION_STRING,  /* `name`, without its quotes */
    TSVM_EXPRESSION_NAME,    /* `name`; SymPy's Symbol('s0') too */
    /* `name` of the operands. Python's operators have the names of their functions, and `and`,
     * `or` and `if` their own. Operands are in the order of the text. */
    TSVM_EXPRESSION_CALL,
    TSVM_EXPRESSION_ITEM,      /* the first operand, indexed by the second */
    TSVM_EXPRESSION_ATTRIBUTE, /* `name` of the operand, or a call of that with no arguments */
} tsvm_expression_kind;

/* It lies in scratch, borrows from the text, and is at most TSVM_MAX_NESTING deep. */
typedef struct tsvm_python_expression tsvm_python_expression;
struct tsvm_python_expression {
    tsvm_expression_kind kind;
    int depth;
    tsvm_name name;
    tsvm_value number;
    tsvm_python_expression *first, *last, *next; /* its operands, and the next of its parent's */
    const char *start, *end;                     /* in the text, of an item or an attribute */
    tsvm_ssa *value;                             /* what the caller has found it to stand for */
};

/* A form that it does not know is "unsupported". */
tsvm_status *tsvm_parse_expression(tsvm_translator *t, const char *text,
                                   tsvm_python_expression **out);
/* Computes an expression whose names, items and attributes have their values. */
tsvm_status *tsvm_build_expression(tsvm_translator *t, const tsvm_python_expression *expression,
                                   tsvm_ssa **out);
