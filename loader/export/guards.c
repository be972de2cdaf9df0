/* Guards: conditions on the inputs, such as L['x'].size()[0] % 3 == 0, that decided which way the
 * model's code went while it was exported. */
#include "loader/export/inputs.h"

enum { MOST_SHOWN = 8 };

typedef struct {
    tsvm_translator *t;
    const tsvm_method_inputs *inputs;
    /* The condition with the arguments' own names, and how far it has been copied. */
    tsvm_text shown;
    const char *copied;
    /* For the message: the condition, and then a description and a value of what it reads. */
    tsvm_ssa *values[1 + 2 * MOST_SHOWN];
    const char *descriptions[MOST_SHOWN];
    size_t shown_count;
} guard;

static bool is_key(const tsvm_python_expression *index, const tsvm_tree *item, bool in_dict) {
    if (index->kind == TSVM_EXPRESSION_STRING)
        return item->name && tsvm_name_is(index->name, item->name);
    return index->number.kind == TSVM_INT && index->number.i == item->number &&
           !(in_dict && item->name);
}

static bool is_local(const tsvm_python_expression *expression) {
    return expression->kind == TSVM_EXPRESSION_ITEM && tsvm_name_is(expression->first->name, "L") &&
           expression->last->kind == TSVM_EXPRESSION_STRING;
}

static const tsvm_tree *find_item(const tsvm_tree *holder, const tsvm_python_expression *index) {
    for (size_t at = 0; holder && at < holder->count; at++)
        if (is_key(index, &holder->items[at], holder->kind == TSVM_DICT))
            return &holder->items[at];
    return NULL;
}

/* An item of a local that is no parameter: of *args or **kwargs, or of a strict export's leaves. */
static tsvm_status *find_packed(const guard *g, tsvm_name local,
                                const tsvm_python_expression *index, const tsvm_tree **out) {
    const tsvm_method_inputs *inputs = g->inputs;
    *out = NULL;
    if (index->number.kind != TSVM_INT) {
        *out = find_item(&inputs->tree.items[1], index);
    } else if (tsvm_name_is(local, "flat_args")) {
        *out =
            (uint64_t)index->number.i < inputs->leaf_count ? inputs->leaves[index->number.i] : NULL;
    } else {
        const char *name;
        TSVM_TRY(tsvm_scratch_text(g->t, &name, "%.*s_%" PRId64, TSVM_SHOW_NAME(local),
                                   index->number.i));
        *out = tsvm_map_get(&inputs->parameters, name, strlen(name));
    }
    return NULL;
}

/* The argument or the part of one that an expression names, or NULL. */
static tsvm_status *find_part(const guard *g, const tsvm_python_expression *expression,
                              const tsvm_tree **out) {
    *out = NULL;
    if (is_local(expression)) {
        *out = tsvm_map_get(&g->inputs->parameters, expression->last->name.bytes,
                            expression->last->name.length);
        return NULL;
    }
    if (expression->kind != TSVM_EXPRESSION_ITEM && expression->kind != TSVM_EXPRESSION_ATTRIBUTE)
        return NULL;
    const tsvm_tree *holder;
    const tsvm_python_expression field = {TSVM_EXPRESSION_STRING, .name = expression->name};
    const tsvm_python_expression *index =
        expression->kind == TSVM_EXPRESSION_ITEM ? expression->last : &field;
    TSVM_TRY(find_part(g, expression->first, &holder));
    if (!holder && is_local(expression->first))
        return find_packed(g, expression->first->last->name, index, out);
    *out = find_item(holder, index);
    return NULL;
}

/* Puts `name` in place of the expression's text, and lists its value in the message. */
static tsvm_status *show(guard *g, const tsvm_python_expression *expression, const char *name,
                         const char *description) {
    if (expression->start >= g->copied) {
        tsvm_text_add(&g->shown, g->copied, (size_t)(expression->start - g->copied));
        tsvm_text_add(&g->shown, name, strlen(name));
        g->copied = expression->end;
    }
    for (size_t at = 0; at < g->shown_count; at++)
        if (strcmp(g->descriptions[at], description) == 0)
            return NULL;
    if (g->shown_count == MOST_SHOWN)
        return NULL;
    g->descriptions[g->shown_count++] = description;
    g->values[2 * g->shown_count] = expression->value;
    return tsvm_build_string(g->t, description, &g->values[2 * g->shown_count - 1]);
}

/* As in x.size()[0], or x.storage_offset(). */
static tsvm_status *resolve_question(guard *g, tsvm_python_expression *expression) {
    static const struct {
        const char *attribute, *op, *what;
        bool is_indexed;
    } questions[] = {
        {"size", "aten::size.int", "dimension", true},
        {"shape", "aten::size.int", "dimension", true},
        {"stride", "aten::stride.int", "stride", true},
        {"storage_offset", "aten::storage_offset", "the offset"},
    };
    tsvm_translator *t = g->t;
    bool is_indexed =
        expression->kind == TSVM_EXPRESSION_ITEM && expression->last->number.kind == TSVM_INT;
    const tsvm_python_expression *attribute = is_indexed ? expression->first : expression;
    const tsvm_tree *part = NULL;
    if (attribute->kind == TSVM_EXPRESSION_ATTRIBUTE)
        TSVM_TRY(find_part(g, attribute->first, &part));
    for (size_t at = 0; part && at < TSVM_COUNT_OF(questions); at++) {
        if (!tsvm_name_is(attribute->name, questions[at].attribute) ||
            questions[at].is_indexed != is_indexed)
            continue;
        tsvm_ssa *operands[] = {part->value, NULL};
        const char *index = "", *name, *description;
        if (is_indexed) {
            TSVM_TRY(tsvm_build_int(t, expression->last->number.i, &operands[1]));
            TSVM_TRY(tsvm_scratch_text(t, &index, "%" PRId64, expression->last->number.i));
        }
        TSVM_TRY(tsvm_build_apply(t, questions[at].op, (tsvm_ssa_list){operands, 1 + is_indexed},
                                  &expression->value));
        TSVM_TRY(
            tsvm_scratch_text(t, &name, "%s.%s(%s)", part->path, questions[at].attribute, index));
        TSVM_TRY(tsvm_scratch_text(t, &description, "%s%s%s of '%s'", questions[at].what,
                                   is_indexed ? " " : "", index, part->path));
        return show(g, expression, name, description);
    }
    return NULL;
}

/* Gives each mention of an input its value. */
static tsvm_status *resolve(guard *g, tsvm_python_expression *expression) {
    if (expression->kind == TSVM_EXPRESSION_CALL) {
        for (tsvm_python_expression *operand = expression->first; operand; operand = operand->next)
            TSVM_TRY(resolve(g, operand));
        return NULL;
    }
    const tsvm_tree *part;
    const char *description;
    TSVM_TRY(tsvm_exec_poll(g->t->package->exec));
    TSVM_TRY(find_part(g, expression, &part));
    if (!part)
        return resolve_question(g, expression);
    expression->value = part->value;
    TSVM_TRY(tsvm_scratch_text(g->t, &description, "'%s'", part->path));
    return show(g, expression, part->path, description);
}

static tsvm_status *check_guard(guard *g, const char *text) {
    tsvm_translator *t = g->t;
    tsvm_python_expression *condition;
    tsvm_ssa *holds;
    TSVM_TRY(tsvm_parse_expression(t, text, &condition));
    TSVM_TRY(resolve(g, condition));
    TSVM_TRY(tsvm_build_expression(t, condition, &holds));
    tsvm_text_add(&g->shown, g->copied, strlen(g->copied));
    TSVM_TRY(tsvm_text_check(&g->shown));
    TSVM_TRY(tsvm_build_string(t, tsvm_text_string(&g->shown), &g->values[0]));
    const char *format = "the model was exported for inputs where {}";
    for (size_t at = 0; at < g->shown_count; at++)
        TSVM_TRY(tsvm_scratch_text(t, &format, "%s%s {} is {}", format, at ? " and" : ", but"));
    return tsvm_build_check(t, holds, TSVM_ERR_SHAPE, format,
                            (tsvm_ssa_list){g->values, 1 + 2 * g->shown_count});
}

tsvm_status *tsvm_check_guards(tsvm_translator *t, const tsvm_method_inputs *inputs) {
    const json_object *guards = tsvm_json_find(t->json, "guards_code");
    if (guards)
        TSVM_TRY(tsvm_json_expect(guards, "guards_code", json_type_array));
    for (size_t at = 0; at < tsvm_json_count(guards); at++) {
        const char *text;
        TSVM_TRY(tsvm_json_text(tsvm_json_item(guards, at), "a guard", &text));
        guard g = {t, inputs, .copied = text};
        tsvm_node *end = t->at.before, *last = end->previous;
        tsvm_status *status = check_guard(&g, text);
        tsvm_text_free(&g.shown);
        if (!status)
            continue;
        tsvm_undo_since(t, last, end);
        TSVM_TRY(tsvm_build_gap(
            t, tsvm_status_prefix(status, "the guard %.200s is not supported: ", text)));
    }
    return NULL;
}
