/* Symbolic sizes: their ranges, and the agreement between the sizes that share a symbol. */
#include "loader/export/inputs.h"
#include "loader/export/weights.h"

/* The exporter assumes that no size is 0 or 1, and then lets them run all the same. */
enum { LEAST_ENFORCED_MINIMUM = 3 };

tsvm_status *tsvm_build_check(tsvm_translator *t, tsvm_ssa *holds, tsvm_code code,
                              const char *format, tsvm_ssa_list values) {
    tsvm_ssa_list inputs;
    TSVM_TRY(tsvm_new_ssa_list(t, 3 + values.count, &inputs));
    TSVM_TRY(tsvm_build_number(t, holds, TSVM_TYPE_BOOL, &inputs.items[0]));
    TSVM_TRY(tsvm_build_int(t, code, &inputs.items[1]));
    TSVM_TRY(tsvm_build_string(t, format, &inputs.items[2]));
    for (size_t at = 0; at < values.count; at++)
        inputs.items[3 + at] = values.items[at];
    return tsvm_build_apply(t, "tsvm::expect", inputs, NULL);
}

/* ---- Linear forms -------------------------------------------------------------------------- */

static bool multiply(tsvm_linear_size *a, tsvm_linear_size b) {
    if (a->factor && b.factor)
        return false;
    int64_t by = a->factor ? b.addend : a->addend;
    *a = a->factor ? *a : b;
    return !__builtin_mul_overflow(a->factor, by, &a->factor) &&
           !__builtin_mul_overflow(a->addend, by, &a->addend);
}

static bool add(tsvm_linear_size *a, tsvm_linear_size b) {
    if (a->factor && b.factor)
        return false;
    a->symbol = a->factor ? a->symbol : b.symbol;
    a->factor += b.factor;
    return !__builtin_add_overflow(a->addend, b.addend, &a->addend);
}

static bool find_linear_form(const tsvm_python_expression *expression, tsvm_linear_size *out) {
    const tsvm_linear_size minus_one = {.addend = -1};
    tsvm_name name = expression->name;
    bool is_name = expression->kind == TSVM_EXPRESSION_NAME;
    *out = (tsvm_linear_size){name, is_name, expression->number.i};
    if (expression->kind != TSVM_EXPRESSION_CALL)
        return is_name || expression->number.kind == TSVM_INT;
    bool is_product = tsvm_name_is(name, "Mul") || tsvm_name_is(name, "_operator.mul");
    bool subtracts = tsvm_name_is(name, "_operator.sub"),
         negates = tsvm_name_is(name, "_operator.neg");
    bool is_sum = subtracts || negates || tsvm_name_is(name, "Add") ||
                  tsvm_name_is(name, "_operator.add") || tsvm_name_is(name, "Integer");
    if (!(is_sum || is_product) || !find_linear_form(expression->first, out))
        return false;
    for (const tsvm_python_expression *operand = expression->first->next; operand;
         operand = operand->next) {
        tsvm_linear_size other;
        if (!find_linear_form(operand, &other) || (subtracts && !multiply(&other, minus_one)) ||
            !(is_product ? multiply : add)(out, other))
            return false;
    }
    return !negates || multiply(out, minus_one);
}

static void show_expression(tsvm_text *text, const tsvm_python_expression *expression) {
    tsvm_linear_size size;
    if (find_linear_form(expression, &size) && size.factor) {
        if (size.factor != 1)
            tsvm_text_printf(text, "%" PRId64 "*", size.factor);
        tsvm_text_printf(text, "%.*s", TSVM_SHOW_NAME(size.symbol));
        if (size.addend)
            tsvm_text_printf(text, " %c %" PRId64, size.addend < 0 ? '-' : '+',
                             size.addend < 0 ? -size.addend : size.addend);
    } else if (expression->kind != TSVM_EXPRESSION_CALL) {
        tsvm_text_add_brief(text, expression->number);
    } else if (tsvm_name_is(expression->name, "Integer")) {
        show_expression(text, expression->first);
    } else {
        tsvm_name rest = expression->name, function = tsvm_name_split_last(&rest);
        tsvm_text_printf(text, "%.*s(", TSVM_SHOW_NAME(function));
        for (const tsvm_python_expression *operand = expression->first; operand;
             operand = operand->next) {
            show_expression(text, operand);
            tsvm_text_printf(text, operand->next ? ", " : ")");
        }
    }
}

/* In the program's arena. A linear form is written as SymPy does, in the keys of the ranges. */
static tsvm_status *keep_shown(tsvm_translator *t, const tsvm_python_expression *expression,
                               const char **out) {
    tsvm_text shown = {0};
    show_expression(&shown, expression);
    tsvm_status *status = tsvm_text_check(&shown);
    if (!status)
        status = tsvm_arena_string(&t->program->arena, tsvm_text_string(&shown), shown.length, out);
    tsvm_text_free(&shown);
    return status;
}

/* ---- Ranges -------------------------------------------------------------------------------- */

/* What the size is at one end of its symbol's range, if it has that end. */
static void apply_bound(const json_object *bound, tsvm_linear_size size, int64_t *out) {
    int64_t end = json_object_get_int64(bound), result;
    /* Old releases write no bound as one near the end of 64 bits. */
    if (json_object_is_type(bound, json_type_int) && end > INT64_MIN / 2 && end < INT64_MAX / 2 &&
        !__builtin_mul_overflow(end, size.factor, &result) &&
        !__builtin_add_overflow(result, size.addend, &result))
        *out = result;
}

/* The size's own range, or else the one that follows from its symbol's. */
static tsvm_status *find_range(tsvm_translator *t, tsvm_linear_size size, tsvm_size_spec *spec) {
    const json_object *ranges = tsvm_json_find(t->json, "range_constraints");
    const json_object *range = tsvm_json_find(ranges, spec->symbol);
    if (range) {
        size = (tsvm_linear_size){.factor = 1};
    } else if (size.factor) {
        const char *symbol;
        TSVM_TRY(tsvm_arena_string(&t->scratch, size.symbol.bytes, size.symbol.length, &symbol));
        range = tsvm_json_find(ranges, symbol);
    }
    apply_bound(tsvm_json_find(range, "min_val"), size,
                size.factor > 0 ? &spec->least : &spec->most);
    apply_bound(tsvm_json_find(range, "max_val"), size,
                size.factor > 0 ? &spec->most : &spec->least);
    if (spec->least < LEAST_ENFORCED_MINIMUM)
        spec->least = INT64_MIN;
    return NULL;
}

tsvm_status *tsvm_read_size(tsvm_translator *t, tsvm_method_inputs *inputs, const tsvm_tree *input,
                            int dimension, const json_object *recorded, tsvm_size_spec *out) {
    const json_object *symbolic = tsvm_json_find(recorded, "as_expr");
    if (!symbolic) {
        TSVM_TRY(tsvm_read_recorded_int(recorded, &out->example));
        out->least = out->most = out->example;
        return NULL;
    }
    const char *text;
    tsvm_symbolic_size size = {input, dimension};
    TSVM_TRY(tsvm_json_get_text(symbolic, "expr_str", &text));
    TSVM_TRY(tsvm_status_prefix(tsvm_parse_expression(t, text, &size.expression),
                                "the size %.200s: ", text));
    bool is_linear = find_linear_form(size.expression, &size.linear);
    *out = (tsvm_size_spec){size.linear.addend, size.linear.addend, size.linear.addend};
    if (is_linear && size.linear.factor == 0)
        return NULL;
    if (!is_linear)
        size.linear = (tsvm_linear_size){0};
    TSVM_TRY(keep_shown(t, size.expression, &size.shown));
    *out = (tsvm_size_spec){.least = INT64_MIN, .most = INT64_MAX, .symbol = size.shown};
    TSVM_TRY(find_range(t, size.linear, out));
    out->example = tsvm_min(tsvm_max(out->least, 2), out->most);
    if (tsvm_json_find(symbolic, "hint"))
        TSVM_TRY(tsvm_read_recorded_int(recorded, &out->example));
    return TSVM_PUSH(&inputs->symbolic, size);
}

/* ---- Agreement ----------------------------------------------------------------------------- */

/* A symbol's value comes from one of its sizes, against which the others are checked. */
typedef struct {
    const tsvm_symbolic_size *source;
    tsvm_ssa *value;
} symbol;

static tsvm_status *describe_size(tsvm_translator *t, const tsvm_symbolic_size *size,
                                  tsvm_ssa **out) {
    const char *text;
    if (size->dimension < 0)
        TSVM_TRY(tsvm_scratch_text(t, &text, "'%s'", size->input->path));
    else
        TSVM_TRY(tsvm_scratch_text(t, &text, "dimension %d of '%s'", size->dimension,
                                   size->input->path));
    return tsvm_build_string(t, text, out);
}

static tsvm_status *measure(tsvm_translator *t, tsvm_symbolic_size *size) {
    size->value = size->input->value;
    if (size->dimension < 0)
        return NULL;
    tsvm_ssa *dimension;
    TSVM_TRY(tsvm_build_int(t, size->dimension, &dimension));
    return tsvm_build_apply(t, "aten::size.int", TSVM_VALUES(size->value, dimension), &size->value);
}

static tsvm_status *solve(tsvm_translator *t, const tsvm_symbolic_size *size, tsvm_ssa **out) {
    tsvm_ssa *addend, *factor, *rest, *holds, *name, *shown;
    TSVM_TRY(tsvm_build_int(t, size->linear.addend, &addend));
    TSVM_TRY(tsvm_build_int(t, size->linear.factor, &factor));
    TSVM_TRY(tsvm_build_apply(t, "aten::sub.int", TSVM_VALUES(size->value, addend), out));
    TSVM_TRY(tsvm_build_apply(t, "aten::remainder.int", TSVM_VALUES(*out, factor), &rest));
    TSVM_TRY(tsvm_build_apply(t, "aten::__not__", TSVM_VALUES(rest), &holds));
    TSVM_TRY(describe_size(t, size, &name));
    TSVM_TRY(tsvm_build_string(t, size->shown, &shown));
    TSVM_TRY(tsvm_build_check(t, holds, TSVM_ERR_SHAPE,
                              "expected {} to be of the form {}, but it is {}",
                              TSVM_VALUES(name, shown, size->value)));
    return tsvm_build_apply(t, "aten::floordiv.int", TSVM_VALUES(*out, factor), out);
}

static tsvm_status *define_symbol(tsvm_translator *t, tsvm_map *symbols,
                                  const tsvm_symbolic_size *size, bool may_solve) {
    tsvm_linear_size linear = size->linear;
    bool stands_alone = linear.factor == 1 && linear.addend == 0;
    if (!linear.factor || !(stands_alone || may_solve) ||
        tsvm_map_get(symbols, linear.symbol.bytes, linear.symbol.length))
        return NULL;
    symbol *defined;
    TSVM_TRY(tsvm_arena_alloc(&t->scratch, 1, sizeof *defined, &defined));
    *defined = (symbol){size, size->value};
    if (!stands_alone)
        TSVM_TRY(solve(t, size, &defined->value));
    return tsvm_map_put(symbols, linear.symbol.bytes, linear.symbol.length, defined);
}

/* Gives the names their values, and tells whether all have one. */
static bool substitute(const tsvm_map *symbols, tsvm_python_expression *expression,
                       const symbol **last) {
    if (expression->kind == TSVM_EXPRESSION_NAME) {
        *last = tsvm_map_get(symbols, expression->name.bytes, expression->name.length);
        expression->value = *last ? (*last)->value : NULL;
        return *last != NULL;
    }
    for (tsvm_python_expression *operand = expression->first; operand; operand = operand->next)
        if (!substitute(symbols, operand, last))
            return false;
    return true;
}

/* A size with a symbol that no input defines is left to the graph's own assertions. */
static tsvm_status *check_agreement(tsvm_translator *t, const tsvm_map *symbols,
                                    const tsvm_symbolic_size *size) {
    const symbol *used = NULL;
    if (!substitute(symbols, size->expression, &used) || !used || used->source == size)
        return NULL;
    tsvm_ssa *wanted, *holds, *name, *shown, *source, *source_shown;
    TSVM_TRY(tsvm_build_expression(t, size->expression, &wanted));
    TSVM_TRY(tsvm_build_apply(t, "aten::eq.int", TSVM_VALUES(size->value, wanted), &holds));
    TSVM_TRY(describe_size(t, size, &name));
    TSVM_TRY(tsvm_build_string(t, size->shown, &shown));
    TSVM_TRY(describe_size(t, used->source, &source));
    TSVM_TRY(tsvm_build_string(t, used->source->shown, &source_shown));
    return tsvm_build_check(
        t, holds, TSVM_ERR_SHAPE, "expected {} to be {} = {}, since {} is {} = {}, but it is {}",
        TSVM_VALUES(name, shown, wanted, source, source_shown, used->source->value, size->value));
}

static tsvm_status *check_symbols(tsvm_translator *t, const tsvm_method_inputs *inputs,
                                  tsvm_map *symbols) {
    tsvm_symbolic_size *sizes = inputs->symbolic.items;
    for (size_t at = 0; at < inputs->symbolic.count; at++) {
        TSVM_TRY(measure(t, &sizes[at]));
        TSVM_TRY(define_symbol(t, symbols, &sizes[at], false));
    }
    for (size_t at = 0; at < inputs->symbolic.count; at++)
        TSVM_TRY(define_symbol(t, symbols, &sizes[at], true));
    for (size_t at = 0; at < inputs->symbolic.count; at++)
        TSVM_TRY(check_agreement(t, symbols, &sizes[at]));
    return NULL;
}

tsvm_status *tsvm_check_symbols(tsvm_translator *t, const tsvm_method_inputs *inputs) {
    tsvm_map symbols = {0};
    tsvm_status *status = check_symbols(t, inputs, &symbols);
    tsvm_map_free(&symbols);
    return status;
}
