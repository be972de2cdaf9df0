/* Parses expressions by precedence climbing, and builds the nodes that compute them. */
#include "loader/export/expression.h"

typedef struct {
    tsvm_translator *t;
    const char *at;
    int depth;
} parser;

/* Python's, from the loosest. */
enum {
    CHOICE = 1,
    OR,
    AND,
    NOT,
    COMPARISON,
    BIT_OR,
    BIT_XOR,
    BIT_AND,
    SHIFT,
    SUM,
    PRODUCT,
    SIGN,
    POWER
};

typedef struct {
    const char *token, *function;
    int precedence;
} binary_operator;

/* A token comes before any that it starts with. */
static const binary_operator binary_operators[] = {
    {"if", "if", CHOICE},
    {"or", "or", OR},
    {"and", "and", AND},
    {"<<", "_operator.lshift", SHIFT},
    {">>", "_operator.rshift", SHIFT},
    {"==", "_operator.eq", COMPARISON},
    {"!=", "_operator.ne", COMPARISON},
    {"<=", "_operator.le", COMPARISON},
    {">=", "_operator.ge", COMPARISON},
    {"<", "_operator.lt", COMPARISON},
    {">", "_operator.gt", COMPARISON},
    {"|", "_operator.or_", BIT_OR},
    {"^", "_operator.xor", BIT_XOR},
    {"&", "_operator.and_", BIT_AND},
    {"+", "_operator.add", SUM},
    {"-", "_operator.sub", SUM},
    {"**", "_operator.pow", POWER},
    {"*", "_operator.mul", PRODUCT},
    {"//", "_operator.floordiv", PRODUCT},
    {"/", "_operator.truediv", PRODUCT},
    {"%", "_operator.mod", PRODUCT},
};

static tsvm_status *parse_above(parser *p, int precedence, tsvm_python_expression **out);

static tsvm_status *unexpected(const parser *p) {
    return tsvm_error(TSVM_ERR_UNSUPPORTED, "its form is unknown from '%.40s' on", p->at);
}

static tsvm_status *too_deep(void) {
    return tsvm_error(TSVM_ERR_LIMIT, "an expression is nested more than %d deep",
                      TSVM_MAX_NESTING);
}

static bool sees(parser *p, const char *token) {
    size_t length = strlen(token);
    p->at += strspn(p->at, " \n");
    return strncmp(p->at, token, length) == 0 &&
           !(tsvm_is_name_byte(*token) && tsvm_is_name_byte(p->at[length]));
}

static bool take(parser *p, const char *token) {
    bool found = sees(p, token);
    p->at += found ? strlen(token) : 0;
    return found;
}

static tsvm_status *expect(parser *p, const char *token) {
    return take(p, token) ? NULL : unexpected(p);
}

static tsvm_name take_name(parser *p, bool dotted) {
    tsvm_name name = {p->at};
    while (tsvm_is_name_byte(*p->at) || (dotted && *p->at == '.'))
        p->at++;
    name.length = (size_t)(p->at - name.bytes);
    return name;
}

static tsvm_status *add_operand(tsvm_python_expression *parent, tsvm_python_expression *operand) {
    *(parent->last ? &parent->last->next : &parent->first) = operand;
    parent->last = operand;
    parent->depth = (int)tsvm_max(parent->depth, operand->depth + 1);
    return parent->depth > TSVM_MAX_NESTING ? too_deep() : NULL;
}

/* Replaces `*expression`, which may be NULL, with a new one that has it as the first operand. */
static tsvm_status *wrap(parser *p, tsvm_expression_kind kind, tsvm_name name,
                         tsvm_python_expression **expression) {
    tsvm_python_expression *operand = *expression;
    TSVM_TRY(tsvm_arena_alloc(&p->t->scratch, 1, sizeof **expression, expression));
    **expression = (tsvm_python_expression){.kind = kind, .name = name};
    return operand ? add_operand(*expression, operand) : NULL;
}

static tsvm_status *parse_operand(parser *p, int precedence, tsvm_python_expression *parent) {
    tsvm_python_expression *operand;
    TSVM_TRY(parse_above(p, precedence, &operand));
    return add_operand(parent, operand);
}

static tsvm_status *parse_number(parser *p, tsvm_python_expression *literal) {
    size_t digits = strspn(p->at, "0123456789");
    int64_t number = 0;
    bool is_float = p->at[digits] == '.' || p->at[digits] == 'e';
    for (size_t at = 0; at < digits && !is_float; at++)
        is_float = __builtin_mul_overflow(number, 10, &number) ||
                   __builtin_add_overflow(number, p->at[at] - '0', &number);
    char *end = (char *)p->at + digits;
    literal->number = is_float ? tsvm_of_float(tsvm_parse_float(p->at, &end)) : tsvm_of_int(number);
    p->at = end;
    return NULL;
}

static tsvm_status *parse_string(parser *p, tsvm_python_expression *string) {
    size_t length = strcspn(p->at + 1, *p->at == '"' ? "\"\\" : "'\\");
    if (p->at[1 + length] != *p->at)
        return unexpected(p);
    *string = (tsvm_python_expression){TSVM_EXPRESSION_STRING, .name = {p->at + 1, length}};
    p->at += length + 2;
    return NULL;
}

/* A symbol's assumptions, such as positive=True, are left out. */
static tsvm_status *parse_arguments(parser *p, tsvm_python_expression *call) {
    call->kind = TSVM_EXPRESSION_CALL;
    TSVM_TRY(parse_operand(p, 0, call));
    if (tsvm_name_is(call->name, "Symbol") && call->first->kind == TSVM_EXPRESSION_STRING) {
        *call = (tsvm_python_expression){TSVM_EXPRESSION_NAME, .name = call->first->name};
        p->at += strcspn(p->at, ")");
    }
    while (take(p, ","))
        TSVM_TRY(parse_operand(p, 0, call));
    return expect(p, ")");
}

static tsvm_status *parse_atom(parser *p, tsvm_python_expression **out) {
    if (take(p, "(")) {
        TSVM_TRY(parse_above(p, 0, out));
        return expect(p, ")");
    }
    *out = NULL;
    TSVM_TRY(wrap(p, TSVM_EXPRESSION_LITERAL, (tsvm_name){0}, out));
    if (*p->at >= '0' && *p->at <= '9')
        return parse_number(p, *out);
    if (*p->at == '\'' || *p->at == '"')
        return parse_string(p, *out);
    tsvm_name name = take_name(p, true);
    if (tsvm_name_is(name, "True") || tsvm_name_is(name, "False"))
        (*out)->number = tsvm_of_bool(name.bytes[0] == 'T');
    else if (tsvm_name_is(name, "inf") || tsvm_name_is(name, "math.inf"))
        (*out)->number = tsvm_of_float(INFINITY);
    else if (name.length > 0)
        **out = (tsvm_python_expression){TSVM_EXPRESSION_NAME, .name = name};
    else
        return unexpected(p);
    return (*out)->kind == TSVM_EXPRESSION_NAME && take(p, "(") ? parse_arguments(p, *out) : NULL;
}

static tsvm_status *parse_postfix(parser *p, tsvm_python_expression **out) {
    const char *start = p->at;
    TSVM_TRY(parse_atom(p, out));
    for (;;) {
        if (take(p, "[")) {
            TSVM_TRY(wrap(p, TSVM_EXPRESSION_ITEM, (tsvm_name){0}, out));
            TSVM_TRY(parse_operand(p, 0, *out));
            TSVM_TRY(expect(p, "]"));
        } else if (take(p, ".")) {
            TSVM_TRY(wrap(p, TSVM_EXPRESSION_ATTRIBUTE, take_name(p, false), out));
            p->at += strncmp(p->at, "()", 2) == 0 ? 2 : 0;
        } else {
            return NULL;
        }
        (*out)->start = start;
        (*out)->end = p->at;
    }
}

static tsvm_status *parse_unary(parser *p, tsvm_python_expression **out) {
    bool is_not = take(p, "not");
    if (!is_not && !take(p, "-"))
        return parse_postfix(p, out);
    TSVM_TRY(parse_above(p, is_not ? NOT : SIGN, out));
    if (is_not || (*out)->number.kind != TSVM_INT)
        return wrap(p, TSVM_EXPRESSION_CALL,
                    tsvm_name_of(is_not ? "torch.sym_not" : "_operator.neg"), out);
    (*out)->number.i = -(*out)->number.i;
    return NULL;
}

static const binary_operator *next_operator(parser *p) {
    for (size_t at = 0; at < TSVM_COUNT_OF(binary_operators); at++)
        if (sees(p, binary_operators[at].token))
            return &binary_operators[at];
    return NULL;
}

/* An expression whose operators all bind more tightly than `precedence`. A run of one operator is
 * one call, so that a long sum is not deep. */
static tsvm_status *parse_above(parser *p, int precedence, tsvm_python_expression **out) {
    if (++p->depth > TSVM_MAX_NESTING)
        return too_deep();
    TSVM_TRY(parse_unary(p, out));
    for (const binary_operator *op, *last = NULL;
         (op = next_operator(p)) && op->precedence > precedence; last = op) {
        if (last && last->precedence == COMPARISON && op->precedence == COMPARISON)
            return unexpected(p);
        p->at += strlen(op->token);
        if (op != last)
            TSVM_TRY(wrap(p, TSVM_EXPRESSION_CALL, tsvm_name_of(op->function), out));
        TSVM_TRY(parse_operand(p, op->precedence - (op->precedence == POWER), *out));
        if (op->precedence == CHOICE) {
            TSVM_TRY(expect(p, "else"));
            TSVM_TRY(parse_operand(p, 0, *out));
        }
    }
    p->depth--;
    return NULL;
}

tsvm_status *tsvm_parse_expression(tsvm_translator *t, const char *text,
                                   tsvm_python_expression **out) {
    parser p = {t, text};
    TSVM_TRY(parse_above(&p, 0, out));
    return *p.at ? unexpected(&p) : NULL;
}

/* ---- Building ------------------------------------------------------------------------------ */

/* A branch that computes `operand`, or without one gives `otherwise`. */
static tsvm_status *build_branch(tsvm_translator *t, tsvm_node *choice,
                                 const tsvm_python_expression *operand, tsvm_ssa *otherwise) {
    if (operand)
        TSVM_TRY(tsvm_build_expression(t, operand, &otherwise));
    return tsvm_end_branch(t, choice, TSVM_VALUES(otherwise));
}

/* These skip operands, which may divide by what the others have shown to be 0. */
static tsvm_status *build_lazily(tsvm_translator *t, const tsvm_python_expression *call,
                                 tsvm_ssa **out) {
    const tsvm_python_expression *first = call->first;
    bool is_choice = tsvm_name_is(call->name, "if"), is_and = tsvm_name_is(call->name, "and");
    if (is_choice && (!first->next || first->next->next != call->last))
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "its form is unknown");
    TSVM_TRY(tsvm_build_expression(t, is_choice ? first->next : first, out));
    for (const tsvm_python_expression *next = is_choice ? call->last : first->next; next;
         next = next->next) {
        tsvm_node *choice;
        TSVM_TRY(tsvm_begin_branches(t, *out, &choice));
        TSVM_TRY(build_branch(t, choice, is_choice ? first : is_and ? next : NULL, *out));
        TSVM_TRY(build_branch(t, choice, is_and ? NULL : next, *out));
        *out = choice->outputs;
    }
    return NULL;
}

tsvm_status *tsvm_build_expression(tsvm_translator *t, const tsvm_python_expression *expression,
                                   tsvm_ssa **out) {
    *out = expression->value;
    if (*out)
        return NULL;
    if (expression->kind == TSVM_EXPRESSION_LITERAL)
        return tsvm_add_plain_constant(&t->at, expression->number, out);
    tsvm_name name = expression->name;
    if (expression->kind == TSVM_EXPRESSION_STRING) {
        tsvm_value string;
        TSVM_TRY(tsvm_string_new(name.bytes, name.length, &string));
        return tsvm_add_plain_constant(&t->at, string, out);
    }
    if (expression->kind != TSVM_EXPRESSION_CALL)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "it names something other than an input");
    if (tsvm_name_is(name, "and") || tsvm_name_is(name, "or") || tsvm_name_is(name, "if"))
        return build_lazily(t, expression, out);
    tsvm_ssa_list values = {0};
    for (const tsvm_python_expression *operand = expression->first; operand;
         operand = operand->next)
        values.count++;
    TSVM_TRY(tsvm_new_ssa_list(t, values.count, &values));
    tsvm_ssa **next = values.items;
    for (const tsvm_python_expression *operand = expression->first; operand;
         operand = operand->next)
        TSVM_TRY(tsvm_build_expression(t, operand, next++));
    return tsvm_build_scalar(t, name, values, out);
}
