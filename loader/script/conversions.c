/* The conversions that happen without being written. An int never becomes a float. */
#include "loader/script/lower.h"

static const struct {
    tsvm_type_kind from, to;
    const char *name;
} conversions[] = {
    {TSVM_TYPE_TENSOR, TSVM_TYPE_INT, "aten::IntImplicit"},
    {TSVM_TYPE_TENSOR, TSVM_TYPE_FLOAT, "aten::FloatImplicit"},
    {TSVM_TYPE_TENSOR, TSVM_TYPE_COMPLEX, "aten::ComplexImplicit"},
    {TSVM_TYPE_TENSOR, TSVM_TYPE_NUMBER, "aten::ScalarImplicit"},
    {TSVM_TYPE_NUMBER, TSVM_TYPE_INT, "aten::Int.Scalar"},
    {TSVM_TYPE_NUMBER, TSVM_TYPE_FLOAT, "aten::Float.Scalar"},
    {TSVM_TYPE_NUMBER, TSVM_TYPE_COMPLEX, "aten::Complex.Scalar"},
    {TSVM_TYPE_BOOL, TSVM_TYPE_INT, "aten::Int.bool"},
    {TSVM_TYPE_BOOL, TSVM_TYPE_FLOAT, "aten::Float.bool"},
    {TSVM_TYPE_BOOL, TSVM_TYPE_NUMBER, "aten::Int.bool"},
    {TSVM_TYPE_STRING, TSVM_TYPE_DEVICE, "aten::device"},
};

static const char *conversion(const tsvm_type *to, const tsvm_type *from) {
    for (size_t at = 0; at < TSVM_COUNT_OF(conversions); at++)
        if (conversions[at].from == from->kind && conversions[at].to == to->kind)
            return conversions[at].name;
    return NULL;
}

static const tsvm_type *without_none(const tsvm_type *type) {
    return type->kind == TSVM_TYPE_OPTIONAL ? type->items[0] : type;
}

static bool fits_as_it_is(const tsvm_type *formal, const tsvm_type *actual,
                          tsvm_bindings *bindings) {
    if (!bindings)
        return tsvm_is_subtype(actual, formal);
    size_t bound = bindings->count;
    if (tsvm_type_match(formal, actual, bindings))
        return true;
    bindings->count = bound;
    return false;
}

bool tsvm_type_fits(const tsvm_type *formal, const tsvm_type *actual, bool lenient,
                    tsvm_bindings *bindings) {
    if (fits_as_it_is(formal, actual, bindings))
        return true;
    formal = without_none(formal);
    if (actual->kind != TSVM_TYPE_TUPLE)
        return lenient && conversion(formal, actual);
    bool to_list = formal->kind == TSVM_TYPE_LIST;
    bool fits = to_list || (formal->kind == TSVM_TYPE_TUPLE && formal->count == actual->count);
    for (uint32_t at = 0; fits && at < actual->count; at++)
        fits = to_list ? fits_as_it_is(formal->items[0], actual->items[at], bindings)
                       : tsvm_type_fits(formal->items[at], actual->items[at], lenient, bindings);
    return fits;
}

static tsvm_status *convert_tuple(tsvm_lowering *l, tsvm_ssa *tuple, const tsvm_type *type,
                                  tsvm_ssa **out) {
    bool to_list = type->kind == TSVM_TYPE_LIST;
    uint32_t count = tuple->type->count;
    tsvm_ssa **items;
    TSVM_TRY(tsvm_lower_unpack(l, tuple, count, &items));
    for (uint32_t at = 0; at < count; at++)
        TSVM_TRY(tsvm_lower_coerce(l, items[at], type->items[to_list ? 0 : at], &items[at]));
    return tsvm_lower_value(l, to_list ? TSVM_NODE_LIST : TSVM_NODE_TUPLE, items, count, type, out);
}

/* A global's type is guessed from its items. Its first use may show that it is a wider one. */
static tsvm_status *widen_global(tsvm_lowering *l, tsvm_ssa *value, const tsvm_type *type,
                                 bool *done) {
    *done = false;
    if (!value->node || value->node->kind != TSVM_NODE_GLOBAL || value->uses)
        return NULL;
    tsvm_script *script = l->script;
    uint32_t index = value->node->index;
    TSVM_TRY(
        tsvm_script_give_type(script, script->program->globals.list->items[index], type, done));
    if (*done)
        script->constant_types[index] = value->type = without_none(type);
    return NULL;
}

tsvm_status *tsvm_lower_coerce(tsvm_lowering *l, tsvm_ssa *value, const tsvm_type *type,
                               tsvm_ssa **out) {
    *out = value;
    TSVM_TRY(tsvm_script_spend(l->script, value->type == type ? 0 : value->type->weight));
    if (tsvm_is_subtype(value->type, type))
        return NULL;
    if (!tsvm_type_fits(type, value->type, true, NULL)) {
        bool widened;
        TSVM_TRY(widen_global(l, value, type, &widened));
        if (widened)
            return NULL;
        tsvm_status *reason =
            tsvm_error(TSVM_ERR_FORMAT, "expected %s in the source, but found %s",
                       tsvm_show_type(type).text, tsvm_show_type(value->type).text);
        return tsvm_lower_mismatch(l, reason, out);
    }
    type = without_none(type);
    if (value->type->kind == TSVM_TYPE_TUPLE)
        return convert_tuple(l, value, type, out);
    const tsvm_operator *op;
    TSVM_TRY(tsvm_registry_find(l->script->registry, conversion(type, value->type), &op));
    return tsvm_lower_operator_node(l, op, &value, 1, out);
}
