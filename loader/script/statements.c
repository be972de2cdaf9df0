/* Lowers statements. Variables become SSA values: an `if` yields those that its branches assign,
 * and a loop carries them. */
#include "loader/script/lower.h"

static tsvm_status *lower_statement(tsvm_lowering *l, const tsvm_syntax *statement);

static tsvm_status *bind_value(tsvm_lowering *l, tsvm_name name, tsvm_ssa *value) {
    return tsvm_scope_bind(l, name, (tsvm_meaning){.value = value});
}

static tsvm_status *lower_statements(tsvm_lowering *l, const tsvm_syntax *block, uint32_t count) {
    uint32_t outer = l->script->location.offset;
    for (uint32_t at = 0; at < count; at++) {
        l->script->location.offset = block->items[at]->offset;
        TSVM_TRY(lower_statement(l, block->items[at]));
    }
    l->script->location.offset = outer;
    return NULL;
}

static tsvm_status *lower_block(tsvm_lowering *l, const tsvm_syntax *block) {
    return block ? lower_statements(l, block, block->count) : NULL;
}

static tsvm_status *lower_body(tsvm_lowering *l, const tsvm_syntax *body) {
    const tsvm_syntax *last = body->count ? body->items[body->count - 1] : NULL;
    bool returns = last && last->kind == TSVM_SYNTAX_RETURN;
    tsvm_ssa *result;
    TSVM_TRY(lower_statements(l, body, body->count - returns));
    if (returns) {
        l->script->location.offset = last->offset;
        TSVM_TRY(tsvm_lower_expression(l, last->items[0], l->function->result, &result));
    } else {
        TSVM_TRY(tsvm_lower_plain(l, tsvm_none(), &result));
    }
    return tsvm_lowering_return(l, result);
}

/* ---- Assignments --------------------------------------------------------------------------- */

static bool mentions(const tsvm_type *type, const tsvm_class *class_of) {
    bool found = type->class_of == class_of;
    for (uint32_t at = 0; !found && at < type->count; at++)
        found = mentions(type->items[at], class_of);
    return found;
}

static tsvm_status *declare_attribute(tsvm_lowering *l, const tsvm_type *owner, tsvm_name name,
                                      const tsvm_type *type) {
    const tsvm_declared_class *declared = tsvm_script_class(l->script, owner);
    if (!declared || declared->declarer != l->function ||
        tsvm_class_find_attribute(declared->class_of, name.bytes, name.length) >= 0)
        return NULL;
    TSVM_TRY(tsvm_script_spend(l->script, type->weight));
    if (mentions(type, declared->class_of))
        return tsvm_error(TSVM_ERR_FORMAT, "the class %.200s contains itself",
                          declared->class_of->name);
    return tsvm_class_add_attribute(declared->class_of, name.bytes, name.length, type,
                                    TSVM_ROLE_PLAIN);
}

static tsvm_status *set_attribute(tsvm_lowering *l, const tsvm_syntax *target, tsvm_ssa *value) {
    tsvm_ssa *inputs[2];
    TSVM_TRY(tsvm_lower_expression(l, target->items[0], NULL, &inputs[0]));
    const tsvm_type *type = inputs[0]->type;
    tsvm_name name = target->name;
    TSVM_TRY(declare_attribute(l, type, name, value->type));
    int64_t slot = tsvm_type_has_objects(type)
                       ? tsvm_class_find_attribute(type->class_of, name.bytes, name.length)
                       : -1;
    if (slot < 0) {
        tsvm_status *reason = tsvm_error(TSVM_ERR_FORMAT, "%s has no attribute %.*s to assign",
                                         tsvm_show_type(type).text, TSVM_SHOW_NAME(name));
        return tsvm_lower_mismatch(l, reason, &value);
    }
    tsvm_node *node;
    TSVM_TRY(tsvm_lower_coerce(l, value, type->class_of->attributes.items[slot].type, &inputs[1]));
    TSVM_TRY(tsvm_lower_node(l, TSVM_NODE_SET_ATTR, inputs, 2, 0, &node));
    node->index = (uint32_t)slot;
    return NULL;
}

static tsvm_status *assign(tsvm_lowering *l, const tsvm_syntax *target, tsvm_ssa *value);

static tsvm_status *assign_each(tsvm_lowering *l, const tsvm_syntax *targets,
                                tsvm_ssa *const *values) {
    for (uint32_t at = 0; at < targets->count; at++)
        TSVM_TRY(assign(l, targets->items[at], values[at]));
    return NULL;
}

static tsvm_status *assign(tsvm_lowering *l, const tsvm_syntax *target, tsvm_ssa *value) {
    if (target->kind == TSVM_SYNTAX_NAME)
        return bind_value(l, target->name, value);
    if (target->kind == TSVM_SYNTAX_ATTRIBUTE)
        return set_attribute(l, target, value);
    if (target->kind != TSVM_SYNTAX_TUPLE)
        return tsvm_error(TSVM_ERR_FORMAT, "only a name or an attribute can be assigned");
    tsvm_ssa **items;
    TSVM_TRY(tsvm_lower_unpack(l, value, target->count, &items));
    return assign_each(l, target, items);
}

/* a, b = c, d evaluates the whole right side first, and needs no tuple. */
static tsvm_status *assign_at_once(tsvm_lowering *l, const tsvm_syntax *targets,
                                   const tsvm_syntax *sources) {
    tsvm_ssa **values;
    TSVM_TRY(tsvm_lower_scratch(l, sources->count, &values));
    for (uint32_t at = 0; at < sources->count; at++)
        TSVM_TRY(tsvm_lower_expression(l, sources->items[at], NULL, &values[at]));
    return assign_each(l, targets, values);
}

static tsvm_status *lower_assignment(tsvm_lowering *l, const tsvm_syntax *statement) {
    const tsvm_syntax *target = statement->items[0], *annotation = statement->items[1];
    const tsvm_syntax *source = statement->items[2];
    if (!source)
        return tsvm_error(TSVM_ERR_FORMAT, "a variable is declared with no value");
    tsvm_ssa *value;
    if (annotation) {
        const tsvm_type *type;
        TSVM_TRY(tsvm_script_type(l->script, annotation, &type));
        TSVM_TRY(tsvm_lower_as(l, source, type, &value));
        TSVM_TRY(tsvm_lower_cast(l, value, type, &value));
        return assign(l, target, value);
    }
    if (target->kind == TSVM_SYNTAX_TUPLE && source->kind == TSVM_SYNTAX_TUPLE &&
        target->count == source->count)
        return assign_at_once(l, target, source);

    tsvm_definition *definition = NULL;
    if (target->kind == TSVM_SYNTAX_NAME && source->kind == TSVM_SYNTAX_QUALIFIED)
        TSVM_TRY(tsvm_script_find(l->script, source->name, &definition));
    if (definition && definition->clause.kind == TSVM_CLAUSE_DEF) {
        tsvm_meaning alias = {0};
        TSVM_TRY(tsvm_script_function(l->script, definition, &alias.function));
        return tsvm_scope_bind(l, target->name, alias);
    }
    TSVM_TRY(tsvm_lower_expression(l, source, NULL, &value));
    return assign(l, target, value);
}

/* ---- Branches ------------------------------------------------------------------------------ */

static tsvm_status *lower_condition(tsvm_lowering *l, const tsvm_syntax *syntax, tsvm_ssa **out) {
    TSVM_TRY(tsvm_lower_expression(l, syntax, NULL, out));
    return (*out)->type->kind == TSVM_TYPE_BOOL ? NULL
                                                : tsvm_lower_apply(l, "aten::Bool", out, 1, out);
}

static tsvm_status *lower_branch(tsvm_lowering *l, const tsvm_syntax *block, tsvm_block *into,
                                 tsvm_changes *out) {
    tsvm_node *outside = l->at.before;
    size_t mark = l->history.count;
    l->at.before = into->yield;
    TSVM_TRY(lower_block(l, block));
    l->at.before = outside;
    return tsvm_scope_undo(l, mark, out);
}

/* The variables that an `if` changes and that have a value after either branch. */
typedef struct {
    tsvm_variable **variables;
    tsvm_ssa **values[2];
    size_t count;
} outcomes;

static void add_outcome(outcomes *found, tsvm_variable *variable, tsvm_ssa *then,
                        tsvm_ssa *otherwise) {
    if (!then || !otherwise)
        return;
    found->variables[found->count] = variable;
    found->values[0][found->count] = then;
    found->values[1][found->count++] = otherwise;
}

static tsvm_status *find_outcomes(tsvm_lowering *l, tsvm_changes then, tsvm_changes otherwise,
                                  outcomes *out) {
    size_t most = then.count + otherwise.count;
    TSVM_TRY(tsvm_arena_alloc(&l->scratch, most, sizeof *out->variables, &out->variables));
    TSVM_TRY(tsvm_lower_scratch(l, most, &out->values[0]));
    TSVM_TRY(tsvm_lower_scratch(l, most, &out->values[1]));
    size_t only_in_else = ++l->stamp;
    for (const tsvm_change *c = otherwise.items; c < otherwise.items + otherwise.count; c++) {
        c->variable->stamp = only_in_else;
        c->variable->noted = c->meaning.value;
    }
    for (const tsvm_change *c = then.items; c < then.items + then.count; c++) {
        tsvm_variable *variable = c->variable;
        add_outcome(out, variable, c->meaning.value,
                    variable->stamp == only_in_else ? variable->noted : variable->meaning.value);
        variable->stamp = 0;
    }
    for (const tsvm_change *c = otherwise.items; c < otherwise.items + otherwise.count; c++)
        if (c->variable->stamp == only_in_else)
            add_outcome(out, c->variable, c->variable->meaning.value, c->meaning.value);
    return NULL;
}

static tsvm_status *lower_if(tsvm_lowering *l, const tsvm_syntax *statement) {
    tsvm_ssa *condition;
    tsvm_node *node;
    TSVM_TRY(lower_condition(l, statement->items[0], &condition));
    TSVM_TRY(tsvm_lower_node(l, TSVM_NODE_IF, &condition, 1, 0, &node));
    tsvm_changes then, otherwise;
    outcomes found = {0};
    TSVM_TRY(lower_branch(l, statement->items[1], node->blocks[0], &then));
    TSVM_TRY(lower_branch(l, statement->items[2], node->blocks[1], &otherwise));
    TSVM_TRY(find_outcomes(l, then, otherwise, &found));

    tsvm_graph *graph = l->at.graph;
    TSVM_TRY(tsvm_node_set_inputs(graph, node->blocks[0]->yield, found.values[0], found.count));
    TSVM_TRY(tsvm_node_set_inputs(graph, node->blocks[1]->yield, found.values[1], found.count));
    TSVM_TRY(tsvm_node_set_outputs(graph, node, found.count));
    for (size_t at = 0; at < found.count; at++) {
        TSVM_TRY(tsvm_lower_join(l, found.values[0][at]->type, found.values[1][at]->type,
                                 &node->outputs[at].type));
        TSVM_TRY(bind_value(l, found.variables[at]->name, &node->outputs[at]));
    }
    return NULL;
}

/* ---- Loops --------------------------------------------------------------------------------- */

/* A carried variable keeps the type that it had before the loop. */
static tsvm_status *lower_round(tsvm_lowering *l, const tsvm_syntax *statement, tsvm_node *loop,
                                tsvm_changes carried) {
    tsvm_block *body = loop->blocks[0];
    body->parameters[0].type = tsvm_type_of_kind(TSVM_TYPE_INT);
    for (size_t at = 0; at < carried.count; at++) {
        tsvm_ssa *parameter = &body->parameters[1 + at];
        parameter->type = loop->outputs[at].type = carried.items[at].meaning.value->type;
        TSVM_TRY(bind_value(l, carried.items[at].variable->name, parameter));
    }
    bool counted = statement->kind == TSVM_SYNTAX_FOR;
    if (counted)
        TSVM_TRY(bind_value(l, statement->name, body->parameters));
    TSVM_TRY(lower_block(l, statement->items[1]));

    tsvm_ssa **results;
    TSVM_TRY(tsvm_lower_scratch(l, 1 + carried.count, &results));
    TSVM_TRY(counted ? tsvm_lower_plain(l, tsvm_of_bool(true), results)
                     : lower_condition(l, statement->items[0], results));
    for (size_t at = 0; at < carried.count; at++) {
        const tsvm_variable *variable = carried.items[at].variable;
        if (!variable->meaning.value)
            return tsvm_error(TSVM_ERR_FORMAT, "a loop makes a function of the variable %.*s",
                              TSVM_SHOW_NAME(variable->name));
        TSVM_TRY(tsvm_lower_coerce(l, variable->meaning.value, loop->outputs[at].type,
                                   &results[1 + at]));
    }
    return tsvm_node_set_inputs(l->at.graph, body->yield, results, 1 + carried.count);
}

static tsvm_status *lower_loop(tsvm_lowering *l, const tsvm_syntax *statement) {
    tsvm_changes carried, undone;
    tsvm_ssa **inputs;
    TSVM_TRY(tsvm_scope_assigned(l, statement->items[1], &carried));
    TSVM_TRY(tsvm_lower_scratch(l, 2 + carried.count, &inputs));
    if (statement->kind == TSVM_SYNTAX_FOR) {
        TSVM_TRY(tsvm_lower_as(l, statement->items[0], tsvm_type_of_kind(TSVM_TYPE_INT), inputs));
        TSVM_TRY(tsvm_lower_plain(l, tsvm_of_bool(true), &inputs[1]));
    } else {
        TSVM_TRY(tsvm_lower_plain(l, tsvm_of_int(INT64_MAX), inputs));
        TSVM_TRY(lower_condition(l, statement->items[0], &inputs[1]));
    }
    for (size_t at = 0; at < carried.count; at++)
        inputs[2 + at] = carried.items[at].meaning.value;

    tsvm_node *loop, *outside = l->at.before;
    size_t mark = l->history.count;
    TSVM_TRY(tsvm_lower_node(l, TSVM_NODE_LOOP, inputs, 2 + carried.count, carried.count, &loop));
    l->at.before = loop->blocks[0]->yield;
    TSVM_TRY(lower_round(l, statement, loop, carried));
    l->at.before = outside;
    TSVM_TRY(tsvm_scope_undo(l, mark, &undone));
    for (size_t at = 0; at < carried.count; at++)
        TSVM_TRY(bind_value(l, carried.items[at].variable->name, &loop->outputs[at]));
    return NULL;
}

/* ---- with, and nested functions ------------------------------------------------------------ */

/* Nothing can catch an error, so __exit__ is never told of one. */
static tsvm_status *exit_arguments(tsvm_lowering *l, const tsvm_function *leave, tsvm_ssa *object,
                                   tsvm_ssa ***out) {
    TSVM_TRY(tsvm_lower_scratch(l, leave->parameter_count, out));
    (*out)[0] = object;
    for (uint32_t at = 1; at < leave->parameter_count; at++) {
        TSVM_TRY(tsvm_lower_plain(l, tsvm_none(), &(*out)[at]));
        TSVM_TRY(tsvm_lower_coerce(l, (*out)[at], leave->parameters[at].type, &(*out)[at]));
    }
    return NULL;
}

static tsvm_status *lower_autocast(tsvm_lowering *l, const tsvm_syntax *statement,
                                   tsvm_ssa *object) {
    tsvm_autocast outside = l->autocast;
    TSVM_TRY(tsvm_autocast_enter(l, object));
    TSVM_TRY(bind_value(l, statement->name, object));
    TSVM_TRY(lower_block(l, statement->items[1]));
    l->autocast = outside;
    return NULL;
}

static tsvm_status *lower_with(tsvm_lowering *l, const tsvm_syntax *statement) {
    tsvm_ssa *object, *result, **arguments;
    TSVM_TRY(tsvm_lower_expression(l, statement->items[0], NULL, &object));
    if (!tsvm_type_has_objects(object->type)) {
        tsvm_status *reason = tsvm_error(TSVM_ERR_FORMAT, "`with` needs an object, but found %s",
                                         tsvm_show_type(object->type).text);
        TSVM_TRY(tsvm_lower_mismatch(l, reason, &result));
        TSVM_TRY(bind_value(l, statement->name, result));
        return lower_block(l, statement->items[1]);
    }
    if (tsvm_is_autocast_class(object->type->class_of))
        return lower_autocast(l, statement, object);
    tsvm_function *enter, *leave;
    TSVM_TRY(tsvm_script_method(l->script, object->type, tsvm_name_of("__enter__"), &enter));
    TSVM_TRY(tsvm_script_method(l->script, object->type, tsvm_name_of("__exit__"), &leave));
    TSVM_TRY(tsvm_lower_invoke(l, enter, &object, 1, &result));
    TSVM_TRY(bind_value(l, statement->name, result));

    tsvm_node *node;
    TSVM_TRY(exit_arguments(l, leave, object, &arguments));
    TSVM_TRY(tsvm_lower_node(l, TSVM_NODE_GUARD, arguments, leave->parameter_count, 0, &node));
    node->callee = leave;
    TSVM_TRY(lower_block(l, statement->items[1]));
    TSVM_TRY(tsvm_lower_node(l, TSVM_NODE_UNGUARD, NULL, 0, 0, &node));
    return tsvm_lower_invoke(l, leave, arguments, leave->parameter_count, &result);
}

/* The variables that it mentions become its parameters. */
static tsvm_status *declare_closure(tsvm_lowering *l, tsvm_name name, tsvm_changes mentioned,
                                    tsvm_meaning *out) {
    tsvm_program *program = l->script->program;
    size_t count = 0;
    for (size_t at = 0; at < mentioned.count; at++)
        count += mentioned.items[at].meaning.value != NULL;
    TSVM_TRY(tsvm_program_add_function(program, name.bytes, name.length, count, &out->function));
    TSVM_TRY(tsvm_lower_scratch(l, count, &out->captured));
    count = 0;
    for (const tsvm_change *c = mentioned.items; c < mentioned.items + mentioned.count; c++) {
        if (!c->meaning.value)
            continue;
        tsvm_parameter *parameter = &out->function->parameters[count];
        out->captured[count++] = c->meaning.value;
        parameter->type = c->meaning.value->type;
        TSVM_TRY(tsvm_arena_string(&program->arena, c->variable->name.bytes,
                                   c->variable->name.length, &parameter->name));
    }
    return NULL;
}

static tsvm_status *lower_closure(tsvm_lowering *l, const tsvm_syntax *statement) {
    tsvm_changes mentioned;
    tsvm_meaning closure = {0};
    TSVM_TRY(tsvm_scope_mentioned(l, statement->items[0], &mentioned));
    TSVM_TRY(declare_closure(l, statement->name, mentioned, &closure));

    tsvm_lowering inner;
    tsvm_status *status = tsvm_lowering_begin(&inner, l->script, closure.function);
    inner.gap = l->gap;
    for (const tsvm_change *c = mentioned.items; c < mentioned.items + mentioned.count; c++)
        if (!status && c->meaning.function && !c->meaning.captured)
            status = tsvm_scope_bind(&inner, c->variable->name, c->meaning);
    if (!status)
        status = lower_body(&inner, statement->items[0]);
    l->gap = inner.gap;
    tsvm_lowering_end(&inner);
    return status ? status : tsvm_scope_bind(l, statement->name, closure);
}

static tsvm_status *lower_statement(tsvm_lowering *l, const tsvm_syntax *statement) {
    tsvm_ssa *unused;
    switch (statement->kind) {
    case TSVM_SYNTAX_ASSIGN:
        return lower_assignment(l, statement);
    case TSVM_SYNTAX_IF:
        return lower_if(l, statement);
    case TSVM_SYNTAX_FOR:
    case TSVM_SYNTAX_WHILE:
        return lower_loop(l, statement);
    case TSVM_SYNTAX_WITH:
        return lower_with(l, statement);
    case TSVM_SYNTAX_CLOSURE:
        return lower_closure(l, statement);
    case TSVM_SYNTAX_RETURN:
        return tsvm_error(TSVM_ERR_FORMAT, "`return` must be the last statement of its function");
    default:
        return tsvm_lower_expression(l, statement, NULL, &unused);
    }
}

tsvm_status *tsvm_lower_function(tsvm_script *script, tsvm_pending_body pending) {
    script->location = (tsvm_source_location){pending.body.source, pending.body.start};
    tsvm_lowering l;
    const tsvm_syntax *body;
    tsvm_status *status = tsvm_lowering_begin(&l, script, pending.function);
    if (!status && pending.autocasts)
        tsvm_autocast_inherit(&l);
    if (!status)
        status = tsvm_parse_body(pending.body, &l.scratch, &script->location, &body);
    if (!status)
        status = lower_body(&l, body);
    tsvm_lowering_end(&l);
    return status;
}
