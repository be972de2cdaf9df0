/* Calls operators. A graph names the overload, but its arguments are whatever Python passed: an int
 * for a float, or a number for a tensor. */
#include "loader/export/translator.h"
#include "loader/frontend/missing.h"

typedef enum { EXACTLY, CONVERTING_NUMBERS, WRAPPING_NUMBERS } leniency;

typedef struct {
    tsvm_binder base;
    tsvm_translator *t;
    const tsvm_operands *operands;
    leniency allowed;
    /* What was chosen: one of the two. */
    const tsvm_operator *op;
    tsvm_helper *helper;
} call_binder;

static bool is_number(const tsvm_type *type) {
    return type->kind >= TSVM_TYPE_BOOL && type->kind <= TSVM_TYPE_NUMBER;
}

static const tsvm_type *without_none(const tsvm_type *type) {
    return type->kind == TSVM_TYPE_OPTIONAL ? type->items[0] : type;
}

static bool type_fits(const tsvm_type *formal, const tsvm_type *actual, leniency allowed) {
    if (tsvm_is_subtype(actual, formal))
        return true;
    formal = without_none(formal);
    if (formal->kind == TSVM_TYPE_LIST && actual->kind == TSVM_TYPE_LIST)
        return type_fits(formal->items[0], actual->items[0], allowed);
    if (!is_number(actual))
        return allowed > EXACTLY && actual->kind == TSVM_TYPE_STRING &&
               formal->kind == TSVM_TYPE_DEVICE;
    if (formal->kind == TSVM_TYPE_NUMBER)
        return true;
    if (formal->kind == TSVM_TYPE_TENSOR)
        return allowed == WRAPPING_NUMBERS;
    /* Python widens bool to int to float to complex, and an int passes for a bool. */
    return allowed > EXACTLY && is_number(formal) &&
           (actual->kind < formal->kind || actual->kind == TSVM_TYPE_INT);
}

static bool fits(const tsvm_binder *binder, const tsvm_call_operand *operand, const tsvm_type *type,
                 tsvm_bindings *bindings) {
    if (type->has_variables)
        return tsvm_type_match(type, operand->type, bindings);
    return type_fits(type, operand->type, ((const call_binder *)binder)->allowed);
}

/* The dtype that a number takes beside the call's first tensor, or by itself. */
static tsvm_dtype dtype_for_number(const call_binder *b, tsvm_type_kind kind) {
    tsvm_dtype own = kind == TSVM_TYPE_BOOL      ? TSVM_BOOL8
                     : kind == TSVM_TYPE_INT     ? TSVM_INT64
                     : kind == TSVM_TYPE_COMPLEX ? TSVM_COMPLEX64
                                                 : TSVM_FLOAT32;
    for (size_t at = 0; at < b->operands->count; at++) {
        tsvm_dtype other = b->operands->items[at].value->dtype_plus_one - 1;
        if (other == TSVM_NO_DTYPE)
            continue;
        if (tsvm_dtype_category(own) <= tsvm_dtype_category(other))
            return other;
        return other == TSVM_FLOAT64 ? TSVM_COMPLEX128 : own;
    }
    return own;
}

static tsvm_status *wrap_number(const call_binder *b, tsvm_ssa *number, tsvm_ssa **out) {
    tsvm_ssa *dtype;
    TSVM_TRY(tsvm_build_int(b->t, dtype_for_number(b, number->type->kind), &dtype));
    TSVM_TRY(tsvm_build_apply(b->t, "prim::NumToTensor.Scalar", TSVM_VALUES(number), out));
    /* A conversion starts from all the number's digits. */
    if (tsvm_name_starts(tsvm_name_of(b->op->schema.name), "aten::to") ||
        strcmp(b->op->schema.name, "aten::_to_copy") == 0)
        return NULL;
    return tsvm_build_apply(b->t, "aten::to.dtype", TSVM_VALUES(*out, dtype), out);
}

static tsvm_status *convert_value(const call_binder *b, tsvm_ssa *value, const tsvm_type *type,
                                  tsvm_ssa **out) {
    tsvm_translator *t = b->t;
    *out = value;
    if (tsvm_type_match(type, value->type, &(tsvm_bindings){0}))
        return NULL;
    type = without_none(type);
    if (type->kind == TSVM_TYPE_TENSOR)
        return wrap_number(b, value, out);
    if (type->kind == TSVM_TYPE_DEVICE)
        return tsvm_build_apply(t, "aten::device", TSVM_VALUES(value), out);
    if (type->kind == TSVM_TYPE_COMPLEX)
        return tsvm_build_apply(t, "aten::Complex.Scalar", TSVM_VALUES(value), out);
    /* A bool stays one as a Scalar, so that full() makes a bool tensor of it. */
    if (type->kind == TSVM_TYPE_NUMBER)
        return tsvm_build_value(t, TSVM_NODE_CAST, TSVM_VALUES(value), type, out);
    if (type->kind != TSVM_TYPE_LIST)
        return tsvm_build_number(t, value, type->kind, out);
    tsvm_ssa_list items;
    TSVM_TRY(tsvm_build_items(t, value, &items));
    for (size_t at = 0; at < items.count; at++)
        TSVM_TRY(convert_value(b, items.items[at], type->items[0], &items.items[at]));
    return tsvm_build_value(t, TSVM_NODE_LIST, items, type, out);
}

static tsvm_status *convert(const tsvm_binder *binder, const tsvm_call_operand *operand,
                            const tsvm_argument *formal, const tsvm_type *type,
                            tsvm_bindings *bindings, tsvm_ssa **out) {
    (void)formal, (void)bindings;
    return convert_value((const call_binder *)binder, operand->value, type, out);
}

static bool try_operator(call_binder *b, const tsvm_operator *op, leniency allowed) {
    b->op = op;
    b->allowed = allowed;
    return op && tsvm_operands_fit(&b->base, &op->schema, b->operands);
}

/* So add.Tensor(x, 2) becomes add.Scalar, and only sub.Tensor(1, x) needs a tensor for its 1. */
static bool choose(call_binder *b, const char *full_name, const tsvm_operator *overloads,
                   tsvm_helper *helpers) {
    const tsvm_operator *named = overloads;
    while (named && strcmp(named->schema.full_name, full_name) != 0)
        named = named->next_overload;
    if (try_operator(b, named, CONVERTING_NUMBERS))
        return true;
    for (leniency allowed = EXACTLY; allowed <= CONVERTING_NUMBERS; allowed++) {
        for (const tsvm_operator *op = overloads; op; op = op->next_overload)
            if (try_operator(b, op, allowed))
                return true;
        b->op = NULL;
        b->allowed = allowed;
        for (b->helper = helpers; b->helper; b->helper = b->helper->next)
            if (!b->helper->last_version &&
                tsvm_operands_fit(&b->base, &b->helper->schema, b->operands))
                return true;
    }
    return try_operator(b, named, WRAPPING_NUMBERS);
}

static tsvm_status *no_overload(const char *full_name, const tsvm_operands *operands) {
    enum { MOST_SHOWN = 20 };
    tsvm_text text = {0};
    for (size_t at = 0; at < operands->count && at < MOST_SHOWN; at++) {
        const tsvm_call_operand *operand = &operands->items[at];
        tsvm_text_add(&text, ", ", at ? 2 : 0);
        if (at >= operands->positional)
            tsvm_text_printf(&text, "%.*s: ", TSVM_SHOW_NAME(operand->keyword));
        tsvm_text_add_type(&text, operand->type);
    }
    tsvm_status *status = tsvm_text_check(&text);
    if (!status)
        status = tsvm_error(TSVM_ERR_UNSUPPORTED, "%.200s is not supported with the arguments (%s)",
                            full_name, tsvm_text_string(&text));
    tsvm_text_free(&text);
    return status;
}

static tsvm_status *call_helper(tsvm_translator *t, tsvm_helper *helper, tsvm_ssa_list inputs,
                                tsvm_ssa_list *results) {
    tsvm_function *function;
    tsvm_ssa *result;
    TSVM_TRY(tsvm_prelude_function(t->package->prelude, t->program, helper, &function));
    TSVM_TRY(tsvm_build_value(t, TSVM_NODE_CALL, inputs, function->result, &result));
    result->node->callee = function;
    if (result->type->kind == TSVM_TYPE_TUPLE)
        return tsvm_build_unpack(t, result, result->type->count, results);
    return tsvm_outputs_of(t, result->node, results);
}

tsvm_status *tsvm_build_call(tsvm_translator *t, const char *full_name,
                             const tsvm_operands *operands, tsvm_ssa_list *results) {
    tsvm_name name = {full_name, strcspn(full_name, ".")};
    const tsvm_operator *overloads;
    tsvm_helper *helpers;
    TSVM_TRY(tsvm_registry_overloads(t->package->registry, name.bytes, name.length, &overloads));
    TSVM_TRY(tsvm_prelude_helpers(t->package->prelude, t->program, name, &helpers));
    if (!overloads && !helpers)
        return tsvm_missing_operator(name);
    call_binder b = {{fits, convert, .at = &t->at, .scratch = &t->scratch}, t, operands};
    if (!choose(&b, full_name, overloads, helpers))
        return no_overload(full_name, operands);
    tsvm_ssa_list inputs;
    TSVM_TRY(tsvm_bind_operands(&b.base, b.op ? &b.op->schema : &b.helper->schema, operands,
                                &inputs.items, &inputs.count));
    if (!b.op)
        return call_helper(t, b.helper, inputs, results);
    tsvm_node *node;
    TSVM_TRY(
        tsvm_add_operator(&t->at, &t->program->arena, b.op, inputs.items, inputs.count, &node));
    return tsvm_outputs_of(t, node, results);
}

tsvm_status *tsvm_build_apply(tsvm_translator *t, const char *full_name, tsvm_ssa_list values,
                              tsvm_ssa **out) {
    tsvm_operands operands = {.count = values.count, .positional = values.count};
    TSVM_TRY(tsvm_arena_alloc(&t->scratch, values.count, sizeof *operands.items, &operands.items));
    for (size_t at = 0; at < values.count; at++)
        operands.items[at] =
            (tsvm_call_operand){.type = values.items[at]->type, .value = values.items[at]};
    tsvm_ssa_list results = {0};
    TSVM_TRY(tsvm_build_call(t, full_name, &operands, &results));
    if (out && results.count == 0)
        return tsvm_error(TSVM_ERR_FORMAT, "%s gives no result for its arguments", full_name);
    if (out)
        *out = results.items[0];
    return NULL;
}
