/* Arithmetic on sizes, as Python does it. Nodes, guards and SymPy spell the functions differently.
 */
#include "loader/export/translator.h"

typedef enum {
    ON_NUMBERS, /* a bool counts as an int */
    ON_BOOLS,   /* unless all the operands are bools */
    POWER,      /* of ints, gives an int */
} operand_rule;

typedef struct {
    const char *names[4];
    const char *op; /* NULL for a mere conversion */
    int arity;      /* 2 takes any greater number too, from the left */
    operand_rule rule;
    tsvm_type_kind result; /* what it is converted to; else 0 */
} scalar_function;

static const scalar_function functions[] = {
    {{"_operator.add", "Add", "torch.sym_sum"}, "aten::add.int", 2},
    {{"_operator.sub"}, "aten::sub.int", 2},
    {{"_operator.mul", "Mul"}, "aten::mul.int", 2},
    {{"_operator.floordiv", "FloorDiv", "CleanDiv"}, "aten::floordiv.int", 2},
    {{"_operator.mod", "Mod", "PythonMod"}, "aten::remainder.int", 2},
    {{"_operator.truediv", "IntTrueDiv", "FloatTrueDiv"}, "aten::div.int", 2},
    {{"_operator.pow", "Pow", "PowByNatural"}, "aten::pow.float", 2, POWER},
    {{"_operator.lshift"}, "aten::__lshift__.int", 2},
    {{"_operator.rshift"}, "aten::__rshift__.int", 2},
    {{"_operator.and_"}, "aten::__and__.bool", 2, ON_BOOLS},
    {{"_operator.or_"}, "aten::__or__.bool", 2, ON_BOOLS},
    {{"_operator.xor"}, "aten::__xor__.bool", 2, ON_BOOLS},
    {{"_operator.eq"}, "aten::eq.int", 2},
    {{"_operator.ne"}, "aten::ne.int", 2},
    {{"_operator.lt"}, "aten::lt.int", 2},
    {{"_operator.le"}, "aten::le.int", 2},
    {{"_operator.gt"}, "aten::gt.int", 2},
    {{"_operator.ge"}, "aten::ge.int", 2},
    {{"torch.sym_min", "min", "Min"}, "prim::min.int", 2},
    {{"torch.sym_max", "max", "Max"}, "prim::max.int", 2},
    {{"_operator.neg"}, "aten::neg.int", 1},
    {{"_operator.abs", "abs", "Abs"}, "prim::abs.int", 1},
    {{"torch.sym_not"}, "aten::__not__", 1, ON_BOOLS},
    {{"torch._sym_sqrt", "math.sqrt"}, "aten::sqrt.float", 1},
    {{"math.floor", "floor", "FloorToInt"}, "aten::floor.Scalar", 1, .result = TSVM_TYPE_INT},
    {{"math.ceil", "ceiling", "CeilToInt"}, "aten::ceil.Scalar", 1, .result = TSVM_TYPE_INT},
    {{"round", "builtins.round", "RoundToInt"}, "aten::round.float", 1, .result = TSVM_TYPE_INT},
    {{"torch.sym_int", "math.trunc", "int", "TruncToInt"}, NULL, 1, .result = TSVM_TYPE_INT},
    {{"torch.sym_float", "float", "ToFloat"}, NULL, 1, .result = TSVM_TYPE_FLOAT},
    {{"_operator.pos", "Integer", "Identity"}, NULL, 1},
};

tsvm_status *tsvm_build_number(tsvm_translator *t, tsvm_ssa *value, tsvm_type_kind kind,
                               tsvm_ssa **out) {
    static const char *const names[][3] = {
        [TSVM_TYPE_BOOL] = {NULL, "aten::Int.bool", "aten::Float.bool"},
        [TSVM_TYPE_INT] = {"aten::Bool.int", NULL, "aten::Float.int"},
        [TSVM_TYPE_FLOAT] = {"aten::Bool.float", "aten::Int.float", NULL},
        [TSVM_TYPE_NUMBER] = {"aten::Bool.float", "aten::Int.Scalar", "aten::Float.Scalar"},
        [TSVM_TYPE_TENSOR] = {"aten::Bool.Tensor", "aten::Int.Tensor", "aten::Float.Tensor"},
    };
    tsvm_type_kind from = value->type->kind;
    *out = value;
    if (from == kind)
        return NULL;
    const char *name = from < TSVM_COUNT_OF(names) ? names[from][kind - TSVM_TYPE_BOOL] : NULL;
    if (!name)
        return tsvm_error(TSVM_ERR_FORMAT, "expected a number, but found %s",
                          tsvm_show_type(value->type).text);
    if (from == TSVM_TYPE_NUMBER && kind == TSVM_TYPE_BOOL)
        TSVM_TRY(tsvm_build_number(t, value, TSVM_TYPE_FLOAT, &value));
    return tsvm_build_apply(t, name, TSVM_VALUES(value), out);
}

static const scalar_function *find_function(tsvm_name name) {
    for (size_t at = 0; at < TSVM_COUNT_OF(functions); at++)
        for (size_t n = 0; n < TSVM_COUNT_OF(functions->names) && functions[at].names[n]; n++)
            if (tsvm_name_is(name, functions[at].names[n]))
                return &functions[at];
    return NULL;
}

static bool all_are(tsvm_ssa_list values, tsvm_type_kind kind) {
    for (size_t at = 0; at < values.count; at++)
        if (values.items[at]->type->kind != kind)
            return false;
    return true;
}

/* The table names one overload; the types of the operands may choose another. */
static tsvm_status *apply(tsvm_translator *t, const scalar_function *function, tsvm_ssa_list values,
                          tsvm_ssa **out) {
    const char *op = function->op;
    if (function->rule != ON_BOOLS || !all_are(values, TSVM_TYPE_BOOL)) {
        for (size_t at = 0; at < values.count; at++)
            if (values.items[at]->type->kind == TSVM_TYPE_BOOL)
                TSVM_TRY(tsvm_build_number(t, values.items[at], TSVM_TYPE_INT, &values.items[at]));
    }
    if (function->rule == ON_BOOLS && function->arity == 2 && all_are(values, TSVM_TYPE_INT))
        TSVM_TRY(tsvm_scratch_text(t, &op, "%.*s.int", (int)strcspn(op, "."), op));
    const tsvm_value *last = tsvm_constant_of(values.items[values.count - 1]);
    if (function->rule == POWER && all_are(values, TSVM_TYPE_INT) && !(last && last->i < 0))
        op = "aten::pow.int_to_int";
    *out = values.items[0];
    if (op)
        TSVM_TRY(tsvm_build_apply(t, op, values, out));
    return function->result ? tsvm_build_number(t, *out, function->result, out) : NULL;
}

static tsvm_status *choose_between(tsvm_translator *t, tsvm_ssa_list values, tsvm_ssa **out) {
    tsvm_node *choice;
    TSVM_TRY(tsvm_begin_branches(t, values.items[0], &choice));
    TSVM_TRY(tsvm_end_branch(t, choice, TSVM_VALUES(values.items[1])));
    TSVM_TRY(tsvm_end_branch(t, choice, TSVM_VALUES(values.items[2])));
    *out = choice->outputs;
    return NULL;
}

tsvm_status *tsvm_build_scalar(tsvm_translator *t, tsvm_name name, tsvm_ssa_list values,
                               tsvm_ssa **out) {
    if (tsvm_name_is(name, "torch.sym_ite") && values.count == 3)
        return choose_between(t, values, out);
    const scalar_function *function = find_function(name);
    if (function && values.count == 1 && values.items[0]->type->kind == TSVM_TYPE_LIST)
        TSVM_TRY(tsvm_build_items(t, values.items[0], &values));
    if (!function || values.count == 0 || (function->arity == 1 && values.count > 1))
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "%.*s is not supported", TSVM_SHOW_NAME(name));
    if (function->arity == 1)
        return apply(t, function, values, out);
    *out = values.items[0];
    for (size_t at = 1; at < values.count; at++)
        TSVM_TRY(apply(t, function, TSVM_VALUES(*out, values.items[at]), out));
    return NULL;
}
