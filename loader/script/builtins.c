/* Lowers the calls that are printed with a bare name. Several take a type as an argument. */
#include "loader/script/lower.h"

typedef struct builtin builtin;
struct builtin {
    const char *name;
    int count; /* of its arguments, or ANY_COUNT */
    tsvm_status *(*lower)(tsvm_lowering *l, const builtin *row, const tsvm_syntax *call,
                          tsvm_ssa **out);
    const char *operator_name;
    tsvm_type_kind unchanged; /* a lone argument of this kind is the result */
};

enum { ANY_COUNT = -1 };

static tsvm_status *lower_as_operator(tsvm_lowering *l, const builtin *row, const tsvm_syntax *call,
                                      tsvm_ssa **out) {
    size_t count = call->count - 1;
    tsvm_ssa **arguments;
    TSVM_TRY(tsvm_lower_scratch(l, count, &arguments));
    for (size_t at = 0; at < count; at++)
        TSVM_TRY(tsvm_lower_expression(l, call->items[at + 1], NULL, &arguments[at]));
    if (count == 1 && arguments[0]->type->kind == row->unchanged) {
        *out = arguments[0];
        return NULL;
    }
    return tsvm_lower_apply(l, row->operator_name, arguments, count, out);
}

static tsvm_status *lower_annotate(tsvm_lowering *l, const builtin *row, const tsvm_syntax *call,
                                   tsvm_ssa **out) {
    (void)row;
    const tsvm_type *type;
    TSVM_TRY(tsvm_script_type(l->script, call->items[1], &type));
    TSVM_TRY(tsvm_lower_as(l, call->items[2], type, out));
    bool retyped = (*out)->type->kind == TSVM_TYPE_NONE || tsvm_is_never(*out);
    return retyped ? tsvm_lower_cast(l, *out, type, out) : NULL;
}

static tsvm_status *lower_cast(tsvm_lowering *l, const builtin *row, const tsvm_syntax *call,
                               tsvm_ssa **out) {
    (void)row;
    const tsvm_type *type;
    TSVM_TRY(tsvm_script_type(l->script, call->items[1], &type));
    TSVM_TRY(tsvm_lower_expression(l, call->items[2], NULL, out));
    return tsvm_lower_cast(l, *out, type, out);
}

static tsvm_status *lower_uninitialized(tsvm_lowering *l, const builtin *row,
                                        const tsvm_syntax *call, tsvm_ssa **out) {
    (void)row;
    const tsvm_type *type;
    TSVM_TRY(tsvm_script_type(l->script, call->items[1], &type));
    return tsvm_lower_value(l, TSVM_NODE_PLACEHOLDER, NULL, 0, type, out);
}

static tsvm_status *lower_getattr(tsvm_lowering *l, const builtin *row, const tsvm_syntax *call,
                                  tsvm_ssa **out) {
    if (call->items[2]->kind != TSVM_SYNTAX_STRING)
        return tsvm_error(TSVM_ERR_FORMAT, "%s needs a literal name", row->name);
    TSVM_TRY(tsvm_lower_expression(l, call->items[1], NULL, out));
    return tsvm_lower_attribute(l, *out, call->items[2]->name, out);
}

/* A bare `list` or `tuple` accepts any items, which no type can say. */
static tsvm_status *test_one_type(tsvm_lowering *l, tsvm_ssa *value, const tsvm_syntax *annotation,
                                  tsvm_ssa **out) {
    bool any_list = tsvm_syntax_is_name(annotation, "list");
    if (any_list || tsvm_syntax_is_name(annotation, "tuple")) {
        tsvm_ssa *kind;
        TSVM_TRY(tsvm_lower_plain(l, tsvm_of_int(any_list ? TSVM_LIST : TSVM_TUPLE), &kind));
        return tsvm_lower_apply(l, "tsvm::has_kind", (tsvm_ssa *[]){value, kind}, 2, out);
    }
    const tsvm_type *tested;
    TSVM_TRY(tsvm_script_type(l->script, annotation, &tested));
    TSVM_TRY(tsvm_lower_value(l, TSVM_NODE_IS_INSTANCE, &value, 1,
                              tsvm_type_of_kind(TSVM_TYPE_BOOL), out));
    (*out)->node->tested = tested;
    return NULL;
}

static tsvm_status *lower_isinstance(tsvm_lowering *l, const builtin *row, const tsvm_syntax *call,
                                     tsvm_ssa **out) {
    (void)row;
    const tsvm_syntax *types = call->items[2];
    tsvm_ssa *value, *next;
    TSVM_TRY(tsvm_lower_expression(l, call->items[1], NULL, &value));
    bool several = types->kind == TSVM_SYNTAX_TUPLE && types->count;
    TSVM_TRY(test_one_type(l, value, several ? types->items[0] : types, out));
    for (uint32_t at = 1; several && at < types->count; at++) {
        TSVM_TRY(test_one_type(l, value, types->items[at], &next));
        TSVM_TRY(tsvm_lower_apply(l, "aten::__or__", (tsvm_ssa *[]){*out, next}, 2, out));
    }
    return NULL;
}

/* The first generation prints fork(self.method, arguments...). */
static tsvm_status *fork_method(tsvm_lowering *l, const tsvm_syntax *call, tsvm_ssa **out) {
    const tsvm_syntax *method = call->items[1];
    tsvm_ssa **arguments;
    tsvm_function *callee;
    TSVM_TRY(tsvm_lower_scratch(l, call->count, &arguments));
    TSVM_TRY(tsvm_lower_expression(l, method->items[0], NULL, arguments));
    TSVM_TRY(tsvm_script_method(l->script, arguments[0]->type, method->name, &callee));
    if (!tsvm_type_has_objects(arguments[0]->type) || callee->parameter_count != call->count - 1)
        return tsvm_error(TSVM_ERR_FORMAT, "%.200s can't be forked with %u arguments", callee->name,
                          call->count - 2);
    for (uint32_t at = 1; at < callee->parameter_count; at++)
        TSVM_TRY(
            tsvm_lower_as(l, call->items[at + 1], callee->parameters[at].type, &arguments[at]));
    return tsvm_lower_deferred(l, TSVM_NODE_FORK, callee, arguments, out);
}

static tsvm_status *lower_deferred(tsvm_lowering *l, const builtin *row, const tsvm_syntax *call,
                                   tsvm_ssa **out) {
    tsvm_node_kind kind = strcmp(row->name, "fork") == 0 ? TSVM_NODE_FORK : TSVM_NODE_AWAITABLE;
    const tsvm_syntax *name = call->items[call->count > 1];
    if (kind == TSVM_NODE_FORK && name->kind == TSVM_SYNTAX_ATTRIBUTE)
        return fork_method(l, call, out);
    const tsvm_variable *closure =
        call->count == 2 && name->kind == TSVM_SYNTAX_NAME ? tsvm_scope_find(l, name->name) : NULL;
    if (!closure || !closure->meaning.captured)
        return tsvm_error(TSVM_ERR_FORMAT, "%s needs the name of a nested function", row->name);
    return tsvm_lower_deferred(l, kind, closure->meaning.function, closure->meaning.captured, out);
}

static const builtin builtins[] = {
    {"getattr", 2, lower_getattr},
    {"annotate", 2, lower_annotate},
    {"unchecked_cast", 2, lower_cast},
    {"uninitialized", 1, lower_uninitialized},
    {"isinstance", 2, lower_isinstance},
    {"fork", ANY_COUNT, lower_deferred},
    {"awaitable", 1, lower_deferred},
    {"int", 1, lower_as_operator, "aten::Int", TSVM_TYPE_INT},
    {"float", 1, lower_as_operator, "aten::Float", TSVM_TYPE_FLOAT},
    {"bool", 1, lower_as_operator, "aten::Bool", TSVM_TYPE_BOOL},
    {"str", 1, lower_as_operator, "aten::str", TSVM_TYPE_STRING},
    {"complex", ANY_COUNT, lower_as_operator, "aten::Complex", TSVM_TYPE_COMPLEX},
    {"sorted", 1, lower_as_operator, "aten::sorted"},
    {"print", ANY_COUNT, lower_as_operator, "prim::Print"},
};

tsvm_status *tsvm_lower_builtin(tsvm_lowering *l, const tsvm_syntax *call, tsvm_ssa **out) {
    tsvm_name name = call->items[0]->name;
    for (const builtin *row = builtins; row < builtins + TSVM_COUNT_OF(builtins); row++) {
        if (!tsvm_name_is(name, row->name))
            continue;
        if (row->count != ANY_COUNT && call->count != (uint32_t)row->count + 1)
            return tsvm_error(TSVM_ERR_FORMAT, "%s takes %d arguments, but is given %u", row->name,
                              row->count, call->count - 1);
        return row->lower(l, row, call, out);
    }
    return tsvm_error(TSVM_ERR_FORMAT, "the source calls %.*s, which is not a function there",
                      TSVM_SHOW_NAME(name));
}
