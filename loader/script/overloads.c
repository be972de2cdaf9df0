/* Binds a call's operands with TorchScript's conversions. */
#include "loader/script/lower.h"

typedef struct {
    tsvm_binder base;
    bool lenient, reads_only;
    tsvm_lowering *l;
} script_binder;

static bool fits(const tsvm_binder *binder, const tsvm_call_operand *operand, const tsvm_type *type,
                 tsvm_bindings *bindings) {
    return tsvm_type_fits(type, operand->type, ((const script_binder *)binder)->lenient, bindings);
}

static tsvm_status *value_of(tsvm_lowering *l, const tsvm_call_operand *operand, bool as_constant,
                             tsvm_ssa **out) {
    const tsvm_syntax *literal = operand->literal;
    *out = operand->value;
    if (*out)
        return NULL;
    if (!as_constant)
        return tsvm_lower_expression(l, literal, operand->type, out);
    tsvm_value list;
    TSVM_TRY(tsvm_list_new(literal->count, &list));
    for (uint32_t at = 0; at < literal->count; at++)
        list.list->items[at] = tsvm_of_int(literal->items[at]->i);
    return tsvm_lower_constant(l, list, operand->type, out);
}

static tsvm_status *convert(const tsvm_binder *binder, const tsvm_call_operand *operand,
                            const tsvm_argument *formal, const tsvm_type *type,
                            tsvm_bindings *bindings, tsvm_ssa **out) {
    const script_binder *b = (const script_binder *)binder;
    TSVM_TRY(value_of(b->l, operand, b->reads_only && formal && !formal->alias && !formal->written,
                      out));
    if (tsvm_type_match(type, (*out)->type, bindings))
        return NULL;
    TSVM_TRY(tsvm_type_substitute(&b->l->script->program->arena, type, bindings, &type));
    return tsvm_lower_coerce(b->l, *out, type, out);
}

bool tsvm_schema_accepts(const tsvm_schema *schema, const tsvm_operands *operands, bool lenient) {
    script_binder binder = {{fits, .gathers = lenient}, lenient};
    return tsvm_operands_fit(&binder.base, schema, operands);
}

tsvm_status *tsvm_lower_arguments(tsvm_lowering *l, const tsvm_schema *schema,
                                  const tsvm_operands *operands, bool lenient, bool reads_only,
                                  tsvm_ssa ***inputs, size_t *count) {
    script_binder binder = {{fits, convert, lenient, &l->at, &l->scratch}, lenient, reads_only, l};
    TSVM_TRY(tsvm_script_spend(l->script, schema->argument_count + operands->count));
    return tsvm_bind_operands(&binder.base, schema, operands, inputs, count);
}
