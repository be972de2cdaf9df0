/* Lowers calls of functions, methods, classes and operators. */
#include "loader/script/lower.h"

/* ---- Functions and methods ----------------------------------------------------------------- */

tsvm_status *tsvm_lower_invoke(tsvm_lowering *l, tsvm_function *callee, tsvm_ssa *const *arguments,
                               size_t count, tsvm_ssa **out) {
    uint32_t wanted = callee->parameter_count;
    if (count > wanted)
        return tsvm_error(TSVM_ERR_FORMAT, "%.200s takes %u arguments, but is given %zu",
                          callee->name, wanted, count);
    tsvm_ssa **inputs;
    TSVM_TRY(tsvm_lower_scratch(l, wanted + TSVM_AUTOCAST_PARTS, &inputs));
    for (uint32_t at = 0; at < wanted; at++) {
        const tsvm_parameter *parameter = &callee->parameters[at];
        if (at < count)
            TSVM_TRY(tsvm_lower_coerce(l, arguments[at], parameter->type, &inputs[at]));
        else if (parameter->has_default)
            TSVM_TRY(tsvm_lower_constant(l, tsvm_retain(parameter->default_value), parameter->type,
                                         &inputs[at]));
        else
            return tsvm_error(TSVM_ERR_FORMAT, "a call of %.200s lacks the argument %.200s",
                              callee->name, parameter->name);
    }
    if (tsvm_is_autocasting(l))
        TSVM_TRY(tsvm_autocast_call(l, &callee, inputs));
    bool by_name = callee->class_of && callee->class_of->kind == TSVM_CLASS_INTERFACE;
    TSVM_TRY(tsvm_lower_value(l, by_name ? TSVM_NODE_CALL_METHOD : TSVM_NODE_CALL, inputs,
                              callee->parameter_count, callee->result, out));
    TSVM_TRY(tsvm_lower_layer(l, (*out)->node, callee));
    if (!by_name) {
        (*out)->node->callee = callee;
        return NULL;
    }
    (*out)->node->name = callee->name;
    return tsvm_script_want_dynamic(l->script, tsvm_name_of(callee->name));
}

tsvm_status *tsvm_lower_deferred(tsvm_lowering *l, tsvm_node_kind kind, tsvm_function *callee,
                                 tsvm_ssa *const *arguments, tsvm_ssa **out) {
    const tsvm_type *type;
    TSVM_TRY(tsvm_script_spend(l->script, callee->parameter_count));
    TSVM_TRY(tsvm_script_type_around(l->script,
                                     kind == TSVM_NODE_FORK ? TSVM_TYPE_FUTURE : TSVM_TYPE_AWAIT,
                                     callee->result, &type));
    TSVM_TRY(tsvm_lower_value(l, kind, arguments, callee->parameter_count, type, out));
    (*out)->node->callee = callee;
    return tsvm_lower_layer(l, (*out)->node, callee);
}

/* `receiver` may be NULL, and so may `callee` where the receiver is a Never. */
static tsvm_status *call_function(tsvm_lowering *l, const tsvm_syntax *call, tsvm_function *callee,
                                  tsvm_ssa *receiver, tsvm_ssa **out) {
    tsvm_ssa **arguments;
    size_t count = 0;
    TSVM_TRY(tsvm_lower_scratch(l, call->count, &arguments));
    if (receiver)
        arguments[count++] = receiver;
    for (uint32_t at = 1; at < call->count; at++, count++) {
        bool known = callee && count < callee->parameter_count;
        TSVM_TRY(tsvm_lower_expression(
            l, call->items[at], known ? callee->parameters[count].type : NULL, &arguments[count]));
    }
    *out = receiver;
    return callee ? tsvm_lower_invoke(l, callee, arguments, count, out) : NULL;
}

/* x.tolist() takes its depth and the kind of its numbers from the annotation around it. */
static tsvm_status *call_tolist(tsvm_lowering *l, tsvm_ssa *tensor, const tsvm_type *type,
                                tsvm_ssa **out) {
    static const tsvm_kind kinds[] = {[TSVM_TYPE_BOOL] = TSVM_BOOL,
                                      [TSVM_TYPE_INT] = TSVM_INT,
                                      [TSVM_TYPE_FLOAT] = TSVM_FLOAT,
                                      [TSVM_TYPE_COMPLEX] = TSVM_COMPLEX};
    const tsvm_type *item = type;
    int depth = 0;
    for (; item && item->kind == TSVM_TYPE_LIST; item = item->items[0])
        depth++;
    if (!item || item->kind >= TSVM_COUNT_OF(kinds) || !kinds[item->kind])
        return tsvm_error(TSVM_ERR_FORMAT, "tolist() needs an annotation such as List[int]");
    tsvm_ssa *arguments[3] = {tensor};
    TSVM_TRY(tsvm_lower_plain(l, tsvm_of_int(depth), &arguments[1]));
    TSVM_TRY(tsvm_lower_plain(l, tsvm_of_int(kinds[item->kind]), &arguments[2]));
    TSVM_TRY(tsvm_lower_apply(l, "tsvm::tolist", arguments, 3, out));
    return tsvm_lower_cast(l, *out, type, out);
}

/* The object of a native class is a tuple, and the prelude has its methods. */
static tsvm_status *call_native_method(tsvm_lowering *l, tsvm_ssa *receiver, tsvm_name name,
                                       tsvm_ssa **out) {
    static const char prefix[] = "packed::";
    char *full_name;
    TSVM_TRY(tsvm_arena_alloc(&l->scratch, sizeof prefix + name.length, 1, &full_name));
    memcpy(stpcpy(full_name, prefix), name.bytes, name.length);
    return tsvm_lower_apply(l, full_name, &receiver, 1, out);
}

static tsvm_status *call_method(tsvm_lowering *l, const tsvm_syntax *call, const tsvm_type *hint,
                                tsvm_ssa **out) {
    tsvm_name name = call->items[0]->name;
    tsvm_ssa *receiver;
    TSVM_TRY(tsvm_lower_expression(l, call->items[0]->items[0], NULL, &receiver));
    if (receiver->type->kind == TSVM_TYPE_TENSOR && tsvm_name_is(name, "tolist") &&
        call->count == 1)
        return call_tolist(l, receiver, hint, out);
    if (receiver->type->kind == TSVM_TYPE_TUPLE && !receiver->type->class_of && call->count == 1)
        return call_native_method(l, receiver, name, out);
    tsvm_function *callee = NULL;
    if (!tsvm_is_never(receiver)) {
        tsvm_status *status = tsvm_script_method(l->script, receiver->type, name, &callee);
        if (status && receiver->type->class_of)
            return status;
        if (status)
            TSVM_TRY(tsvm_lower_mismatch(l, status, &receiver));
    }
    return call_function(l, call, callee, receiver, out);
}

/* ---- Classes ------------------------------------------------------------------------------- */

static tsvm_status *make_named_tuple(tsvm_lowering *l, const tsvm_syntax *call,
                                     const tsvm_type *type, tsvm_ssa **out) {
    if (type->kind != TSVM_TYPE_TUPLE || type->count != call->count - 1)
        return tsvm_error(TSVM_ERR_FORMAT, "%s is not a named tuple of %u items",
                          tsvm_show_type(type).text, call->count - 1);
    tsvm_ssa **items;
    TSVM_TRY(tsvm_lower_scratch(l, type->count, &items));
    for (uint32_t at = 0; at < type->count; at++)
        TSVM_TRY(tsvm_lower_as(l, call->items[at + 1], type->items[at], &items[at]));
    return tsvm_lower_value(l, TSVM_NODE_TUPLE, items, type->count, type, out);
}

static tsvm_status *new_object(tsvm_lowering *l, tsvm_name class_name, tsvm_ssa **out) {
    const tsvm_type *type;
    TSVM_TRY(tsvm_script_class_type(l->script, class_name, &type));
    if (!tsvm_type_has_objects(type))
        return tsvm_error(TSVM_ERR_FORMAT, "%.*s has no __new__", TSVM_SHOW_NAME(class_name));
    return tsvm_lower_value(l, TSVM_NODE_NEW_OBJECT, NULL, 0, type, out);
}

static tsvm_status *call_qualified(tsvm_lowering *l, const tsvm_syntax *call, tsvm_ssa **out) {
    tsvm_name name = call->items[0]->name, owner = name;
    const tsvm_type *type;
    if (tsvm_name_is(tsvm_name_split_last(&owner), "__new__"))
        return new_object(l, owner, out);
    tsvm_definition *definition;
    TSVM_TRY(tsvm_script_find(l->script, name, &definition));
    if (!definition)
        return tsvm_error(TSVM_ERR_FORMAT, "the archive's source defines no function %.*s",
                          TSVM_SHOW_NAME(name));
    if (definition->clause.kind == TSVM_CLAUSE_CLASS) {
        TSVM_TRY(tsvm_script_class_type(l->script, name, &type));
        return make_named_tuple(l, call, type, out);
    }
    tsvm_function *callee;
    TSVM_TRY(tsvm_script_function(l->script, definition, &callee));
    return call_function(l, call, callee, NULL, out);
}

/* ---- Operators ----------------------------------------------------------------------------- */

static bool is_list_of_ints(const tsvm_syntax *syntax) {
    bool holds = syntax->kind == TSVM_SYNTAX_LIST && syntax->count;
    for (uint32_t at = 0; holds && at < syntax->count; at++)
        holds = syntax->items[at]->kind == TSVM_SYNTAX_INT;
    return holds;
}

static tsvm_status *lower_operands(tsvm_lowering *l, const tsvm_syntax *call, tsvm_operands *out) {
    *out = (tsvm_operands){.count = call->count - 1};
    TSVM_TRY(tsvm_arena_alloc(&l->scratch, out->count, sizeof *out->items, &out->items));
    for (size_t at = 0; at < out->count; at++) {
        tsvm_call_operand *operand = &out->items[at];
        const tsvm_syntax *syntax = call->items[at + 1];
        if (syntax->kind == TSVM_SYNTAX_KEYWORD) {
            operand->keyword = syntax->name;
            syntax = syntax->items[0];
        } else {
            out->positional++;
        }
        if (is_list_of_ints(syntax))
            operand->literal = syntax;
        else
            TSVM_TRY(tsvm_lower_expression(l, syntax, NULL, &operand->value));
        operand->type = operand->value ? operand->value->type : l->script->int_list;
    }
    return NULL;
}

static tsvm_status *return_argument(tsvm_script *script, tsvm_function *function) {
    tsvm_lowering l;
    tsvm_status *status = tsvm_lowering_begin(&l, script, function);
    if (!status)
        status = tsvm_lowering_return(&l, function->graph->body->parameters);
    tsvm_lowering_end(&l);
    return status;
}

/* An Await whose result is already known. */
static tsvm_status *await_value(tsvm_lowering *l, tsvm_ssa *value, tsvm_ssa **out) {
    static const char name[] = "awaitable_nowait";
    tsvm_function *identity;
    TSVM_TRY(tsvm_program_add_function(l->script->program, name, strlen(name), 1, &identity));
    identity->parameters[0] = (tsvm_parameter){"value", value->type};
    TSVM_TRY(return_argument(l->script, identity));
    return tsvm_lower_deferred(l, TSVM_NODE_AWAITABLE, identity, &value, out);
}

/* A few operators of one argument are nodes of the IR. Leaves `out` NULL for the others. */
static tsvm_status *call_intrinsic(tsvm_lowering *l, tsvm_name name, tsvm_ssa *value,
                                   tsvm_ssa **out) {
    const tsvm_type *type = value->type;
    if (tsvm_name_is(name, "aten::wait") || tsvm_name_is(name, "prim::awaitable_wait")) {
        if (type->kind == TSVM_TYPE_FUTURE || type->kind == TSVM_TYPE_AWAIT)
            return tsvm_lower_value(l, TSVM_NODE_WAIT, &value, 1, type->items[0], out);
        *out = tsvm_is_never(value) ? value : NULL;
    } else if (tsvm_name_is(name, "prim::awaitable_nowait")) {
        return await_value(l, value, out);
    } else if (tsvm_name_is(name, "prim::unchecked_unwrap_optional")) {
        /* Old releases keep the branches that a constant None rules out. */
        if (type->kind == TSVM_TYPE_NONE)
            return tsvm_lower_cast(l, value, tsvm_type_of_kind(TSVM_TYPE_NEVER), out);
        return tsvm_lower_cast(l, value, type->kind == TSVM_TYPE_OPTIONAL ? type->items[0] : type,
                               out);
    }
    return NULL;
}

static tsvm_status *call_operator(tsvm_lowering *l, const tsvm_syntax *call, tsvm_name space,
                                  tsvm_ssa **out) {
    tsvm_name last = call->items[0]->name, name = {.length = space.length + 2 + last.length};
    char *bytes;
    TSVM_TRY(tsvm_arena_alloc(&l->scratch, name.length, 1, &bytes));
    memcpy(mempcpy(mempcpy(bytes, space.bytes, space.length), "::", 2), last.bytes, last.length);
    name.bytes = bytes;
    if (tsvm_name_is(name, "prim::ConstantMKLDNNTensor"))
        return tsvm_error(TSVM_ERR_FORMAT,
                          "this model was saved after torch.jit.optimize_for_inference, which "
                          "leaves its weights out of the file: save the result of "
                          "torch.jit.freeze instead");

    tsvm_operands operands;
    TSVM_TRY(lower_operands(l, call, &operands));
    *out = NULL;
    if (operands.count == 1 && operands.items[0].literal &&
        tsvm_name_is(name, "prim::awaitable_nowait"))
        TSVM_TRY(
            tsvm_lower_expression(l, operands.items[0].literal, NULL, &operands.items[0].value));
    if (operands.count == 1 && operands.items[0].value)
        TSVM_TRY(call_intrinsic(l, name, operands.items[0].value, out));
    return *out ? NULL : tsvm_lower_operator(l, name, &operands, out);
}

tsvm_status *tsvm_lower_call(tsvm_lowering *l, const tsvm_syntax *call, const tsvm_type *hint,
                             tsvm_ssa **out) {
    const tsvm_syntax *callee = call->items[0];
    if (callee->kind == TSVM_SYNTAX_QUALIFIED)
        return call_qualified(l, call, out);
    if (callee->kind == TSVM_SYNTAX_NAME) {
        const tsvm_variable *variable = tsvm_scope_find(l, callee->name);
        if (variable && variable->meaning.function && !variable->meaning.captured)
            return call_function(l, call, variable->meaning.function, NULL, out);
        return tsvm_lower_builtin(l, call, out);
    }
    if (callee->kind != TSVM_SYNTAX_ATTRIBUTE)
        return tsvm_error(TSVM_ERR_FORMAT, "the source calls something that is not a function");
    const tsvm_syntax *owner = callee->items[0];
    if (owner->kind == TSVM_SYNTAX_NAME && tsvm_name_is(callee->name, "__new__"))
        return new_object(l, owner->name, out);
    bool dotted = owner->kind == TSVM_SYNTAX_ATTRIBUTE;
    /* Two operators are printed as torch.autograd.grad and torch.autograd.backward. */
    if (tsvm_syntax_is_name(dotted ? owner->items[0] : owner, "torch"))
        return call_operator(l, call, tsvm_name_of("aten"), out);
    if (dotted && tsvm_syntax_is_name(owner->items[0], "ops"))
        return call_operator(l, call, owner->name, out);
    return call_method(l, call, hint, out);
}
