/* A recursive-descent parser. Each rule leaves the one tree that it read on a stack. */
#include "loader/script/syntax/lexer.h"
#include "loader/script/syntax/syntax.h"
#include "vm/base/limits.h"

typedef struct {
    tsvm_lexer lexer;
    const tsvm_source *source;
    tsvm_arena *arena;
    TSVM_ARRAY(tsvm_syntax *) stack; /* in the arena, since most parses are of one short line */
    int depth;                       /* of expressions, and of blocks other than an `if`'s */
    int branch_depth;                /* of an `if`'s blocks */
    uint32_t body_start;
} parser;

/* Where a rule began: all that is pushed after it becomes the items of the rule's tree. */
typedef struct {
    size_t count;
    uint32_t offset;
} mark;

typedef tsvm_status *rule(parser *p);
static rule parse_expression, parse_statement;

static const tsvm_name unnamed = {"", 0};

static mark here(const parser *p) {
    return (mark){p->stack.count, (uint32_t)(p->lexer.text.bytes - p->source->bytes)};
}

static tsvm_syntax *top(const parser *p) {
    return p->stack.items[p->stack.count - 1];
}

static tsvm_status *too_deep(void) {
    return tsvm_error(TSVM_ERR_LIMIT, "the source is nested more than %d deep", TSVM_MAX_NESTING);
}

static tsvm_status *push(parser *p, tsvm_syntax *tree) {
    if (p->stack.count == p->stack.capacity) {
        tsvm_syntax **larger;
        p->stack.capacity = 2 * p->stack.capacity + 8;
        TSVM_TRY(tsvm_arena_alloc(p->arena, p->stack.capacity, sizeof *larger, &larger));
        for (size_t at = 0; at < p->stack.count; at++)
            larger[at] = p->stack.items[at];
        p->stack.items = larger;
    }
    p->stack.items[p->stack.count++] = tree;
    return NULL;
}

static tsvm_status *reduce(parser *p, mark start, tsvm_syntax_kind kind, tsvm_name name) {
    size_t count = p->stack.count - start.count;
    tsvm_syntax *tree;
    TSVM_TRY(tsvm_arena_alloc(p->arena, 1, sizeof *tree + count * sizeof *tree->items, &tree));
    tree->kind = kind;
    tree->offset = start.offset;
    tree->name = name;
    tree->count = (uint32_t)count;
    for (size_t at = 0; at < count; at++) {
        const tsvm_syntax *item = tree->items[at] = p->stack.items[start.count + at];
        uint32_t height = item && kind < TSVM_SYNTAX_BLOCK ? item->height + 1 : 0;
        tree->height = height > tree->height ? height : tree->height;
    }
    if (tree->height > TSVM_MAX_NESTING)
        return too_deep();
    p->stack.count = start.count;
    return push(p, tree);
}

static tsvm_status *push_absent(parser *p) {
    return push(p, NULL);
}

static tsvm_status *nested(parser *p, rule *inner) {
    if (++p->depth > TSVM_MAX_NESTING)
        return too_deep();
    TSVM_TRY(inner(p));
    p->depth--;
    return NULL;
}

static tsvm_status *advance(parser *p) {
    return tsvm_lexer_advance(&p->lexer);
}

static bool at(const parser *p, int kind) {
    return p->lexer.kind == kind;
}

static bool at_word(const parser *p, const char *word) {
    return at(p, TSVM_TOKEN_NAME) && tsvm_name_is(p->lexer.text, word);
}

static bool at_line_end(const parser *p) {
    return at(p, TSVM_TOKEN_NEWLINE) || at(p, TSVM_TOKEN_END);
}

static tsvm_status *unexpected(const parser *p, const char *wanted) {
    if (at_line_end(p))
        return tsvm_error(TSVM_ERR_FORMAT, "expected %s in the source, but the line ends", wanted);
    return tsvm_error(TSVM_ERR_FORMAT, "expected %s in the source, but found '%.*s'", wanted,
                      TSVM_SHOW_NAME(p->lexer.text));
}

static tsvm_status *expect(parser *p, char sign) {
    return at(p, sign) ? advance(p) : unexpected(p, (char[]){'\'', sign, '\'', 0});
}

static tsvm_status *expect_word(parser *p, const char *word) {
    return at_word(p, word) ? advance(p) : unexpected(p, word);
}

static tsvm_status *expect_name(parser *p, tsvm_name *out) {
    *out = p->lexer.text;
    return at(p, TSVM_TOKEN_NAME) ? advance(p) : unexpected(p, "a name");
}

static tsvm_status *expect_line_end(parser *p) {
    return at_line_end(p) ? advance(p) : unexpected(p, "the end of the line");
}

/* What follows the token `sign`, or NULL where that does not come next. */
static tsvm_status *parse_after(parser *p, int sign, rule *inner) {
    if (!at(p, sign))
        return push_absent(p);
    TSVM_TRY(advance(p));
    return inner(p);
}

/* Items with commas between them, perhaps one after them, and then `closing`. */
static tsvm_status *parse_items(parser *p, rule *item, char closing) {
    while (!at(p, closing)) {
        TSVM_TRY(item(p));
        if (!at(p, ','))
            break;
        TSVM_TRY(advance(p));
    }
    return expect(p, closing);
}

/* ---- Expressions --------------------------------------------------------------------------- */

static tsvm_status *read_signed(parser *p, tsvm_number_token *out) {
    bool negative = at(p, '-');
    if (negative || at(p, '+'))
        TSVM_TRY(advance(p));
    if (!tsvm_lexer_at_number(&p->lexer))
        return unexpected(p, "a number");
    TSVM_TRY(tsvm_lexer_number(&p->lexer, negative, out));
    return advance(p);
}

static tsvm_status *parse_number(parser *p) {
    TSVM_TRY(reduce(p, here(p), TSVM_SYNTAX_COMPLEX, unnamed));
    tsvm_syntax *tree = top(p);
    tsvm_number_token first = {0}, second = {0};
    TSVM_TRY(read_signed(p, &first));
    if (first.imaginary) {
        tree->real = 0;
        tree->imaginary = first.f;
    } else if (at(p, '+') || at(p, '-')) {
        TSVM_TRY(read_signed(p, &second));
        if (!second.imaginary)
            return tsvm_error(TSVM_ERR_FORMAT, "expected an imaginary number after the sign");
        tree->real = first.f;
        tree->imaginary = second.f;
    } else if (first.integer) {
        tree->kind = TSVM_SYNTAX_INT;
        tree->i = first.i;
    } else {
        tree->kind = TSVM_SYNTAX_FLOAT;
        tree->real = first.f;
    }
    return NULL;
}

static tsvm_status *parse_word(parser *p) {
    bool is_true = at_word(p, "True");
    if (is_true || at_word(p, "False")) {
        TSVM_TRY(reduce(p, here(p), TSVM_SYNTAX_BOOL, unnamed));
        top(p)->i = is_true;
    } else {
        tsvm_syntax_kind kind = at_word(p, "None") ? TSVM_SYNTAX_NONE : TSVM_SYNTAX_NAME;
        TSVM_TRY(reduce(p, here(p), kind, p->lexer.text));
    }
    return advance(p);
}

static tsvm_status *parse_parenthesised(parser *p) {
    mark start = here(p);
    TSVM_TRY(advance(p));
    if (!at(p, ')')) {
        TSVM_TRY(parse_expression(p));
        if (at(p, ')'))
            return advance(p);
        TSVM_TRY(expect(p, ','));
    }
    TSVM_TRY(parse_items(p, parse_expression, ')'));
    return reduce(p, start, TSVM_SYNTAX_TUPLE, unnamed);
}

static tsvm_status *parse_entry(parser *p) {
    TSVM_TRY(parse_expression(p));
    TSVM_TRY(expect(p, ':'));
    return parse_expression(p);
}

static tsvm_status *parse_atom(parser *p) {
    mark start = here(p);
    tsvm_name text = p->lexer.text;
    if (at(p, '-') || tsvm_lexer_at_number(&p->lexer))
        return parse_number(p);
    switch (p->lexer.kind) {
    case TSVM_TOKEN_NAME:
        return parse_word(p);
    case TSVM_TOKEN_QUALIFIED:
        TSVM_TRY(reduce(p, start, TSVM_SYNTAX_QUALIFIED, text));
        return advance(p);
    case TSVM_TOKEN_STRING:
        TSVM_TRY(tsvm_lexer_string(&p->lexer, p->arena, &text));
        TSVM_TRY(reduce(p, start, TSVM_SYNTAX_STRING, text));
        return advance(p);
    case '(':
        return parse_parenthesised(p);
    case '[':
        TSVM_TRY(advance(p));
        TSVM_TRY(parse_items(p, parse_expression, ']'));
        return reduce(p, start, TSVM_SYNTAX_LIST, unnamed);
    case '{':
        TSVM_TRY(advance(p));
        TSVM_TRY(parse_items(p, parse_entry, '}'));
        return reduce(p, start, TSVM_SYNTAX_DICT, unnamed);
    default:
        return unexpected(p, "an expression");
    }
}

static tsvm_status *parse_argument(parser *p) {
    mark start = here(p);
    bool after_keyword = top(p)->kind == TSVM_SYNTAX_KEYWORD;
    TSVM_TRY(parse_expression(p));
    if (!at(p, '=') || top(p)->kind != TSVM_SYNTAX_NAME)
        return after_keyword ? unexpected(p, "a keyword argument") : NULL;
    tsvm_name keyword = top(p)->name;
    p->stack.count--;
    TSVM_TRY(parse_after(p, '=', parse_expression));
    return reduce(p, start, TSVM_SYNTAX_KEYWORD, keyword);
}

static tsvm_status *parse_index(parser *p) {
    mark start = here(p);
    TSVM_TRY(at(p, ':') ? push_absent(p) : parse_expression(p));
    if (!at(p, ':'))
        return NULL;
    TSVM_TRY(advance(p));
    TSVM_TRY(at(p, ']') ? push_absent(p) : parse_expression(p));
    return reduce(p, start, TSVM_SYNTAX_SLICE, unnamed);
}

static tsvm_status *parse_postfix(parser *p) {
    mark start = here(p);
    TSVM_TRY(parse_atom(p));
    while (at(p, '.') || at(p, '(') || at(p, '[')) {
        int sign = p->lexer.kind;
        TSVM_TRY(advance(p));
        if (sign == '.') {
            tsvm_name name;
            TSVM_TRY(expect_name(p, &name));
            TSVM_TRY(reduce(p, start, TSVM_SYNTAX_ATTRIBUTE, name));
        } else if (sign == '(') {
            TSVM_TRY(parse_items(p, parse_argument, ')'));
            TSVM_TRY(reduce(p, start, TSVM_SYNTAX_CALL, unnamed));
        } else {
            TSVM_TRY(parse_items(p, parse_index, ']'));
            TSVM_TRY(reduce(p, start, TSVM_SYNTAX_SUBSCRIPT, unnamed));
        }
    }
    return NULL;
}

static tsvm_status *parse_expression(parser *p) {
    return nested(p, parse_postfix);
}

/* An expression, or a tuple with no parentheses. */
static tsvm_status *parse_expressions(parser *p) {
    mark start = here(p);
    TSVM_TRY(parse_expression(p));
    if (!at(p, ','))
        return NULL;
    while (at(p, ',')) {
        TSVM_TRY(advance(p));
        if (!at(p, '=') && !at_line_end(p))
            TSVM_TRY(parse_expression(p));
    }
    return reduce(p, start, TSVM_SYNTAX_TUPLE, unnamed);
}

/* ---- Statements ---------------------------------------------------------------------------- */

static tsvm_status *parse_block(parser *p) {
    mark start = here(p);
    size_t indent = p->lexer.indent;
    while (!at(p, TSVM_TOKEN_END) && p->lexer.indent >= indent) {
        if (p->lexer.indent > indent)
            return unexpected(p, "less indentation");
        TSVM_TRY(parse_statement(p));
    }
    return reduce(p, start, TSVM_SYNTAX_BLOCK, unnamed);
}

static tsvm_status *enter_suite(parser *p) {
    size_t indent = p->lexer.indent;
    TSVM_TRY(expect(p, ':'));
    TSVM_TRY(expect_line_end(p));
    if (at(p, TSVM_TOKEN_END) || p->lexer.indent <= indent)
        return unexpected(p, "an indented block");
    return NULL;
}

/* A colon, and the block under it. */
static tsvm_status *parse_suite(parser *p) {
    TSVM_TRY(enter_suite(p));
    return nested(p, parse_block);
}

/* The same for an `if`, which may nest much deeper. */
static tsvm_status *parse_branch(parser *p) {
    TSVM_TRY(enter_suite(p));
    if (++p->branch_depth > TSVM_MAX_BRANCH_NESTING)
        return tsvm_error(
            TSVM_ERR_LIMIT,
            "branches are nested more than %d deep, counting each elif and each early return",
            TSVM_MAX_BRANCH_NESTING);
    TSVM_TRY(parse_block(p));
    p->branch_depth--;
    return NULL;
}

/* The rest of a line, whose first expression may turn out to be a target. */
static tsvm_status *finish_line(parser *p, mark start) {
    if (at(p, ':') || at(p, '=')) {
        TSVM_TRY(parse_after(p, ':', parse_expression));
        TSVM_TRY(parse_after(p, '=', parse_expressions));
        TSVM_TRY(reduce(p, start, TSVM_SYNTAX_ASSIGN, unnamed));
    }
    return expect_line_end(p);
}

/* These rules start after their keyword, and leave their items for parse_statement to gather. */

static tsvm_status *parse_if(parser *p, tsvm_name *name) {
    size_t indent = p->lexer.indent;
    *name = unnamed;
    TSVM_TRY(parse_expression(p));
    TSVM_TRY(parse_branch(p));
    if (!at_word(p, "else") || p->lexer.indent != indent)
        return push_absent(p);
    TSVM_TRY(advance(p));
    return parse_branch(p);
}

static tsvm_status *parse_for(parser *p, tsvm_name *name) {
    TSVM_TRY(expect_name(p, name));
    TSVM_TRY(expect_word(p, "in"));
    TSVM_TRY(expect_word(p, "range"));
    TSVM_TRY(expect(p, '('));
    TSVM_TRY(parse_expression(p));
    TSVM_TRY(expect(p, ')'));
    return parse_suite(p);
}

static tsvm_status *parse_while(parser *p, tsvm_name *name) {
    *name = unnamed;
    TSVM_TRY(parse_expression(p));
    return parse_suite(p);
}

static tsvm_status *parse_with(parser *p, tsvm_name *name) {
    *name = unnamed;
    TSVM_TRY(parse_expression(p));
    if (at_word(p, "as")) {
        TSVM_TRY(advance(p));
        TSVM_TRY(expect_name(p, name));
    }
    return parse_suite(p);
}

static tsvm_status *parse_return(parser *p, tsvm_name *name) {
    *name = unnamed;
    TSVM_TRY(at_line_end(p) ? reduce(p, here(p), TSVM_SYNTAX_NONE, unnamed) : parse_expressions(p));
    return expect_line_end(p);
}

static tsvm_status *parse_closure(parser *p, tsvm_name *name) {
    TSVM_TRY(expect_name(p, name));
    TSVM_TRY(expect(p, '('));
    TSVM_TRY(expect(p, ')'));
    return parse_suite(p);
}

static tsvm_status *parse_statement(parser *p) {
    static const struct {
        const char *keyword;
        tsvm_syntax_kind kind;
        tsvm_status *(*parse)(parser *p, tsvm_name *name);
    } forms[] = {
        {"return", TSVM_SYNTAX_RETURN, parse_return}, {"if", TSVM_SYNTAX_IF, parse_if},
        {"while", TSVM_SYNTAX_WHILE, parse_while},    {"for", TSVM_SYNTAX_FOR, parse_for},
        {"def", TSVM_SYNTAX_CLOSURE, parse_closure},  {"with", TSVM_SYNTAX_WITH, parse_with},
    };
    mark start = here(p);
    for (size_t form = 0; form < TSVM_COUNT_OF(forms); form++) {
        if (!at_word(p, forms[form].keyword))
            continue;
        tsvm_name name;
        TSVM_TRY(advance(p));
        TSVM_TRY(forms[form].parse(p, &name));
        return reduce(p, start, forms[form].kind, name);
    }
    if (at_word(p, "pass")) {
        TSVM_TRY(advance(p));
        return expect_line_end(p);
    }
    TSVM_TRY(parse_expressions(p));
    return finish_line(p, start);
}

/* ---- Definitions --------------------------------------------------------------------------- */

static tsvm_status *parse_member(parser *p) {
    mark start = here(p);
    if (at_word(p, "__annotations__")) {
        TSVM_TRY(parse_expression(p));
    } else {
        tsvm_name name;
        TSVM_TRY(expect_name(p, &name));
        TSVM_TRY(reduce(p, start, TSVM_SYNTAX_NAME, name));
    }
    return finish_line(p, start);
}

static tsvm_status *parse_parameter(parser *p) {
    mark start = here(p);
    tsvm_name name;
    TSVM_TRY(expect_name(p, &name));
    TSVM_TRY(parse_after(p, ':', parse_expression));
    TSVM_TRY(parse_after(p, '=', parse_expression));
    return reduce(p, start, TSVM_SYNTAX_PARAMETER, name);
}

static tsvm_status *parse_head(parser *p) {
    mark start = here(p);
    bool is_class = at_word(p, "class");
    tsvm_name name;
    TSVM_TRY(advance(p));
    TSVM_TRY(expect_name(p, &name));
    if (is_class) {
        TSVM_TRY(parse_after(p, '(', parse_expression));
        TSVM_TRY(top(p) ? expect(p, ')') : NULL);
    } else {
        TSVM_TRY(push_absent(p));
        TSVM_TRY(expect(p, '('));
        TSVM_TRY(parse_items(p, parse_parameter, ')'));
        TSVM_TRY(parse_after(p, TSVM_TOKEN_ARROW, parse_expression));
        p->stack.items[start.count] = top(p);
        p->stack.count--;
    }
    TSVM_TRY(expect(p, ':'));
    if (!at_line_end(p))
        return unexpected(p, "the end of the line");
    const char *body = at(p, TSVM_TOKEN_END) ? p->lexer.end : p->lexer.line;
    p->body_start = (uint32_t)(body - p->source->bytes);
    return reduce(p, start, is_class ? TSVM_SYNTAX_CLASS : TSVM_SYNTAX_SIGNATURE, name);
}

/* `rest` gets what follows a head; where it is NULL, the rule must use up the span. */
static tsvm_status *parse(rule *whole, tsvm_source_span span, tsvm_arena *arena,
                          tsvm_source_location *location, const tsvm_syntax **out,
                          tsvm_source_span *rest) {
    parser p = {.source = span.source, .arena = arena};
    tsvm_status *status = tsvm_lexer_start(&p.lexer, span);
    if (!status)
        status = whole(&p);
    if (!status && !rest && !at(&p, TSVM_TOKEN_END))
        status = unexpected(&p, "the indentation of the lines above");
    if (status)
        *location = (tsvm_source_location){span.source, here(&p).offset};
    else
        *out = top(&p);
    if (rest)
        *rest = (tsvm_source_span){span.source, p.body_start, span.end};
    return status;
}

tsvm_status *tsvm_parse_head(tsvm_source_span span, tsvm_arena *arena,
                             tsvm_source_location *location, const tsvm_syntax **out,
                             tsvm_source_span *body) {
    return parse(parse_head, span, arena, location, out, body);
}

tsvm_status *tsvm_parse_body(tsvm_source_span span, tsvm_arena *arena,
                             tsvm_source_location *location, const tsvm_syntax **out) {
    return parse(parse_block, span, arena, location, out, NULL);
}

tsvm_status *tsvm_parse_member(tsvm_source_span span, tsvm_arena *arena,
                               tsvm_source_location *location, const tsvm_syntax **out) {
    return parse(parse_member, span, arena, location, out, NULL);
}
