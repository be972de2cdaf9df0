/* The IR's verifier. A value of type Never passes for anything, which is sound because only nodes
 * that never finish, or that have such an input, may give one. */
#include "vm/ir/program.h"

typedef struct {
    const tsvm_program *program;
    const tsvm_function *function;
    bool *visible; /* by value */
    tsvm_arena types;
    tsvm_site site; /* of the node being checked */
} verifier;

static tsvm_status *require(bool holds, const char *complaint) {
    return holds ? NULL : tsvm_error(TSVM_ERR_FORMAT, "%s", complaint);
}

static tsvm_status *require_type(const tsvm_type *actual, const tsvm_type *wanted) {
    if (tsvm_is_subtype(actual, wanted))
        return NULL;
    return tsvm_error(TSVM_ERR_FORMAT, "expected %s, got %s", tsvm_show_type(wanted).text,
                      tsvm_show_type(actual).text);
}

static tsvm_status *require_input(const tsvm_node *node, size_t at, const tsvm_type *wanted) {
    return require_type(tsvm_input(node, at)->type, wanted);
}

static tsvm_status *require_output(const tsvm_node *node, size_t at, const tsvm_type *actual) {
    return require_type(actual, node->outputs[at].type);
}

enum { ANY_COUNT = -1 };

static tsvm_status *check_counts(const tsvm_node *node) {
    static const struct {
        int inputs, outputs;
    } counts[] = {
        [TSVM_NODE_CONSTANT] = {0, 1},
        [TSVM_NODE_GLOBAL] = {0, 1},
        [TSVM_NODE_PLACEHOLDER] = {0, 1},
        [TSVM_NODE_OPERATOR] = {ANY_COUNT, ANY_COUNT},
        [TSVM_NODE_UNSUPPORTED] = {ANY_COUNT, ANY_COUNT},
        [TSVM_NODE_CALL] = {ANY_COUNT, 1},
        [TSVM_NODE_CALL_METHOD] = {ANY_COUNT, 1},
        [TSVM_NODE_FORK] = {ANY_COUNT, 1},
        [TSVM_NODE_AWAITABLE] = {ANY_COUNT, 1},
        [TSVM_NODE_WAIT] = {1, 1},
        [TSVM_NODE_GUARD] = {ANY_COUNT, 0},
        [TSVM_NODE_UNGUARD] = {0, 0},
        [TSVM_NODE_NEW_OBJECT] = {0, 1},
        [TSVM_NODE_GET_ATTR] = {1, 1},
        [TSVM_NODE_SET_ATTR] = {2, 0},
        [TSVM_NODE_TUPLE] = {ANY_COUNT, 1},
        [TSVM_NODE_LIST] = {ANY_COUNT, 1},
        [TSVM_NODE_DICT] = {ANY_COUNT, 1},
        [TSVM_NODE_UNPACK] = {1, ANY_COUNT},
        [TSVM_NODE_TUPLE_ITEM] = {1, 1},
        [TSVM_NODE_CAST] = {1, 1},
        [TSVM_NODE_IS_INSTANCE] = {1, 1},
        [TSVM_NODE_IF] = {1, ANY_COUNT},
        [TSVM_NODE_LOOP] = {ANY_COUNT, ANY_COUNT},
        [TSVM_NODE_YIELD] = {ANY_COUNT, 0},
    };
    int inputs = counts[node->kind].inputs, outputs = counts[node->kind].outputs;
    return require((inputs == ANY_COUNT || node->input_count == (uint32_t)inputs) &&
                       (outputs == ANY_COUNT || node->output_count == (uint32_t)outputs),
                   "a node has the wrong number of inputs or outputs");
}

static tsvm_status *check_operator(verifier *v, const tsvm_node *node) {
    const tsvm_schema *schema = &node->op->schema;
    tsvm_bindings bindings = {0};
    TSVM_TRY(tsvm_node_bind(node, &bindings));
    if (node->op->flags & TSVM_OP_NO_RETURN)
        return NULL;
    TSVM_TRY(require(node->output_count == schema->result_count, "wrong number of results"));
    for (size_t i = 0; i < node->output_count; i++) {
        const tsvm_type *result;
        TSVM_TRY(tsvm_type_substitute(&v->types, schema->results[i].type, &bindings, &result));
        TSVM_TRY(require_output(node, i, result));
    }
    return NULL;
}

static tsvm_status *check_call(const tsvm_node *node) {
    const tsvm_function *callee = node->callee;
    TSVM_TRY(require(callee->result && node->input_count == callee->parameter_count,
                     "a call has the wrong number of arguments"));
    for (size_t i = 0; i < node->input_count; i++)
        TSVM_TRY(require_input(node, i, callee->parameters[i].type));
    if (node->kind == TSVM_NODE_GUARD)
        return NULL;
    if (node->kind == TSVM_NODE_CALL)
        return require_output(node, 0, callee->result);
    const tsvm_type *future = node->outputs[0].type;
    TSVM_TRY(
        require(future->kind == (node->kind == TSVM_NODE_FORK ? TSVM_TYPE_FUTURE : TSVM_TYPE_AWAIT),
                "expected a Future or an Await"));
    return require_type(callee->result, future->items[0]);
}

static tsvm_status *check_attribute(const tsvm_node *node) {
    const tsvm_type *holder = tsvm_input(node, 0)->type;
    TSVM_TRY(require(holder->kind == TSVM_TYPE_CLASS &&
                         holder->class_of->kind != TSVM_CLASS_INTERFACE &&
                         node->index < holder->class_of->attributes.count,
                     "an attribute is not of its object's class"));
    const tsvm_type *type = holder->class_of->attributes.items[node->index].type;
    return node->kind == TSVM_NODE_GET_ATTR ? require_output(node, 0, type)
                                            : require_input(node, 1, type);
}

static tsvm_status *check_construction(const tsvm_node *node, tsvm_type_kind kind) {
    const tsvm_type *type = node->outputs[0].type;
    bool fits =
        type->kind == kind && (kind == TSVM_TYPE_TUPLE ? node->input_count == type->count
                                                       : node->input_count % type->count == 0);
    TSVM_TRY(require(fits, "a container's type does not fit its items"));
    for (size_t i = 0; i < node->input_count; i++)
        TSVM_TRY(require_input(node, i, type->items[i % type->count]));
    return NULL;
}

static tsvm_status *check_extraction(const tsvm_node *node) {
    const tsvm_type *type = tsvm_input(node, 0)->type;
    bool tuple = type->kind == TSVM_TYPE_TUPLE;
    if (node->kind == TSVM_NODE_WAIT) {
        TSVM_TRY(require(type->kind == TSVM_TYPE_FUTURE || type->kind == TSVM_TYPE_AWAIT,
                         "only a Future or an Await can be waited for"));
    } else if (node->kind == TSVM_NODE_TUPLE_ITEM) {
        TSVM_TRY(require(tuple && node->index < type->count, "a tuple has no such item"));
        return require_output(node, 0, type->items[node->index]);
    } else {
        TSVM_TRY(require(tuple ? type->count == node->output_count : type->kind == TSVM_TYPE_LIST,
                         "expected a list, or a tuple with an item for each name"));
    }
    for (size_t i = 0; i < node->output_count; i++)
        TSVM_TRY(require_output(node, i, type->items[tuple ? i : 0]));
    return NULL;
}

static tsvm_status *check_if(const tsvm_node *node) {
    TSVM_TRY(require_input(node, 0, tsvm_type_of_kind(TSVM_TYPE_BOOL)));
    for (int b = 0; b < 2; b++) {
        const tsvm_node *yield = node->blocks[b]->yield;
        TSVM_TRY(require(yield->input_count == node->output_count &&
                             node->blocks[b]->parameter_count == 0,
                         "a branch has the wrong number of results"));
        for (size_t i = 0; i < node->output_count; i++)
            TSVM_TRY(require_input(yield, i, node->outputs[i].type));
    }
    return NULL;
}

static tsvm_status *check_loop(const tsvm_node *node) {
    const tsvm_block *body = node->blocks[0];
    size_t carried = node->output_count;
    TSVM_TRY(require(node->input_count == 2 + carried && body->parameter_count == 1 + carried &&
                         body->yield->input_count == 1 + carried &&
                         body->parameters[0].type->kind == TSVM_TYPE_INT,
                     "a loop carries the wrong number of values"));
    TSVM_TRY(require_input(node, 0, tsvm_type_of_kind(TSVM_TYPE_INT)));
    TSVM_TRY(require_input(node, 1, tsvm_type_of_kind(TSVM_TYPE_BOOL)));
    TSVM_TRY(require_input(body->yield, 0, tsvm_type_of_kind(TSVM_TYPE_BOOL)));
    for (size_t i = 0; i < carried; i++) {
        const tsvm_type *type = body->parameters[1 + i].type;
        TSVM_TRY(require_input(node, 2 + i, type));
        TSVM_TRY(require_input(body->yield, 1 + i, type));
        TSVM_TRY(require_output(node, i, type));
    }
    return NULL;
}

static tsvm_status *check_source(const verifier *v, const tsvm_node *node) {
    tsvm_value value = node->constant, globals = v->program->globals;
    if (node->kind == TSVM_NODE_GLOBAL) {
        TSVM_TRY(require(globals.kind == TSVM_LIST && node->index < globals.list->count,
                         "there is no such constant"));
        value = globals.list->items[node->index];
    }
    if (tsvm_value_has_type(value, node->outputs[0].type))
        return NULL;
    return tsvm_error(TSVM_ERR_FORMAT, "a constant of type %s holds a %s",
                      tsvm_show_type(node->outputs[0].type).text, tsvm_kind_name(value.kind));
}

static tsvm_status *check_types(verifier *v, const tsvm_node *node) {
    const tsvm_type *made = node->output_count ? node->outputs[0].type : NULL;
    switch (node->kind) {
    case TSVM_NODE_CONSTANT:
    case TSVM_NODE_GLOBAL:
        return check_source(v, node);
    case TSVM_NODE_OPERATOR:
        return check_operator(v, node);
    case TSVM_NODE_CALL:
    case TSVM_NODE_FORK:
    case TSVM_NODE_AWAITABLE:
    case TSVM_NODE_GUARD:
        return check_call(node);
    case TSVM_NODE_CALL_METHOD:
        return require(node->input_count > 0, "a method is called on nothing");
    case TSVM_NODE_NEW_OBJECT:
        return require(made->kind == TSVM_TYPE_CLASS, "only a class can have objects");
    case TSVM_NODE_GET_ATTR:
    case TSVM_NODE_SET_ATTR:
        return check_attribute(node);
    case TSVM_NODE_TUPLE:
        return check_construction(node, TSVM_TYPE_TUPLE);
    case TSVM_NODE_LIST:
        return check_construction(node, TSVM_TYPE_LIST);
    case TSVM_NODE_DICT:
        return check_construction(node, TSVM_TYPE_DICT);
    case TSVM_NODE_WAIT:
    case TSVM_NODE_UNPACK:
    case TSVM_NODE_TUPLE_ITEM:
        return check_extraction(node);
    case TSVM_NODE_IS_INSTANCE:
        return require_output(node, 0, tsvm_type_of_kind(TSVM_TYPE_BOOL));
    case TSVM_NODE_IF:
        return check_if(node);
    case TSVM_NODE_LOOP:
        return check_loop(node);
    default:
        return NULL;
    }
}

static tsvm_status *set_visible(verifier *v, const tsvm_ssa *values, size_t count, bool visible) {
    for (size_t i = 0; i < count; i++) {
        TSVM_TRY(require(values[i].type && !values[i].type->has_variables, "a value has no type"));
        v->visible[values[i].id] = visible;
    }
    return NULL;
}

static tsvm_status *check_block(verifier *v, const tsvm_block *block, int depth) {
    if (depth > TSVM_MAX_BLOCK_NESTING)
        return tsvm_error(TSVM_ERR_LIMIT, "blocks are nested too deep");
    int guards = 0;
    TSVM_TRY(set_visible(v, block->parameters, block->parameter_count, true));
    for (const tsvm_node *node = block->first; node; node = node->next) {
        for (int b = 0; b < tsvm_block_count(node); b++)
            TSVM_TRY(check_block(v, node->blocks[b], depth + 1));
        v->site = node->site;
        for (size_t i = 0; i < node->input_count; i++)
            TSVM_TRY(require(tsvm_input(node, i) && v->visible[tsvm_input(node, i)->id],
                             "a value is used outside its scope"));
        TSVM_TRY(check_counts(node));
        TSVM_TRY(set_visible(v, node->outputs, node->output_count, true));
        if (!tsvm_node_is_unreachable(node))
            TSVM_TRY(check_types(v, node));
        guards += (node->kind == TSVM_NODE_GUARD) - (node->kind == TSVM_NODE_UNGUARD);
        TSVM_TRY(require(guards >= 0, "a `with` is left that was not entered"));
    }
    for (const tsvm_node *node = block->first; node; node = node->next)
        TSVM_TRY(set_visible(v, node->outputs, node->output_count, false));
    return set_visible(v, block->parameters, block->parameter_count, false);
}

static tsvm_status *check_function(verifier *v) {
    const tsvm_function *function = v->function;
    TSVM_TRY(require(function->graph && function->result, "it has no body"));
    const tsvm_block *body = function->graph->body;
    TSVM_TRY(
        require(body->parameter_count == function->parameter_count && body->yield->input_count == 1,
                "its body does not fit its signature"));
    TSVM_TRY(tsvm_alloc_zeroed(function->graph->value_count, sizeof(bool), &v->visible));
    TSVM_TRY(check_block(v, body, 0));
    for (size_t i = 0; i < function->parameter_count; i++) {
        const tsvm_parameter *parameter = &function->parameters[i];
        TSVM_TRY(require_type(parameter->type, body->parameters[i].type));
        TSVM_TRY(require(!parameter->has_default ||
                             tsvm_value_has_type(parameter->default_value, parameter->type),
                         "a default is not of its parameter's type"));
    }
    return require_input(body->yield, 0, function->result);
}

tsvm_status *tsvm_function_verify(const tsvm_program *program, const tsvm_function *function) {
    verifier v = {.program = program, .function = function};
    tsvm_status *status = check_function(&v);
    tsvm_free(v.visible);
    tsvm_arena_free(&v.types);
    if (tsvm_status_code(status) == TSVM_ERR_FORMAT)
        status = tsvm_status_prefix(status, "the code of %s is not valid: ", function->name);
    return tsvm_program_note_site(program, v.site, status);
}
