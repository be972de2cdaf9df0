/* Takes functions, their graphs and their source lines from the archive's stream. It checks only
 * what building them needs, and leaves scopes and types to tsvm_function_verify. */
#include "serialize/archive/reader.h"
#include "vm/ir/source_lines.h"

typedef struct {
    tsvm_reader *r;
    tsvm_graph *graph;
    TSVM_ARRAY(tsvm_site) sites; /* by their numbers in the stream */
    TSVM_ARRAY(tsvm_ssa *) defined, inputs;
    TSVM_ARRAY(tsvm_ssa) outputs; /* only their types */
} builder;

/* `depth` counts the sites that this one is a caller of. */
static tsvm_status *take_site(builder *b, int depth, tsvm_site *out) {
    tsvm_reader *r = b->r;
    size_t number;
    if (!tsvm_take_nil(r)) {
        TSVM_TRY(tsvm_take_below(r, b->sites.count, &number));
        *out = b->sites.items[number];
        return NULL;
    }
    if (depth > TSVM_ARCHIVE_MOST_CALLERS)
        return tsvm_archive_invalid("a line has more than %d callers", TSVM_ARCHIVE_MOST_CALLERS);
    tsvm_source_line line;
    tsvm_site_entry entry = {0};
    TSVM_TRY(tsvm_take_text(r, &line.file));
    TSVM_TRY(tsvm_take_below(r, INT64_MAX, &number));
    TSVM_TRY(tsvm_take_text(r, &line.text));
    line.line = (int64_t)number;
    if (r->version > 1) {
        const char *layer;
        bool has_caller;
        TSVM_TRY(tsvm_take_text(r, &layer));
        entry.layer = *layer ? layer : NULL;
        TSVM_TRY(tsvm_take_bool(r, &has_caller));
        if (has_caller)
            TSVM_TRY(take_site(b, depth + 1, &entry.caller));
    }
    *out = 0;
    if (line.line > 0 || entry.layer || entry.caller)
        TSVM_TRY(tsvm_program_add_line(r->program, line, entry, out));
    return TSVM_PUSH(&b->sites, *out);
}

/* A value's type and, for a tensor, what is known of its rank and dtype. */
static tsvm_status *take_value_type(tsvm_reader *r, tsvm_ssa *value) {
    TSVM_TRY(tsvm_take_type(r, &value->type));
    if (r->version == 1 || value->type->kind != TSVM_TYPE_TENSOR)
        return NULL;
    size_t rank_plus_one;
    bool has_dtype;
    int dtype = TSVM_NO_DTYPE;
    TSVM_TRY(tsvm_take_below(r, TSVM_MAX_RANK + 2, &rank_plus_one));
    TSVM_TRY(tsvm_take_bool(r, &has_dtype));
    if (has_dtype)
        TSVM_TRY(tsvm_take_word(r, &tsvm_dtype_words, &dtype));
    value->rank_plus_one = (int8_t)rank_plus_one;
    value->dtype_plus_one = (int8_t)(dtype + 1);
    return NULL;
}

static tsvm_status *take_function(tsvm_reader *r, tsvm_function **out) {
    size_t number;
    TSVM_TRY(tsvm_take_below(r, r->program->functions.count, &number));
    *out = r->program->functions.items[number];
    return NULL;
}

static tsvm_status *take_inputs(builder *b) {
    size_t count, distance;
    TSVM_TRY(tsvm_take_count(b->r, &count));
    for (b->inputs.count = 0; b->inputs.count < count;) {
        TSVM_TRY(tsvm_take_below(b->r, b->defined.count, &distance));
        TSVM_TRY(TSVM_PUSH(&b->inputs, b->defined.items[b->defined.count - 1 - distance]));
    }
    return NULL;
}

static tsvm_status *take_output_types(builder *b) {
    size_t count;
    TSVM_TRY(tsvm_take_count(b->r, &count));
    for (b->outputs.count = 0; b->outputs.count < count;) {
        tsvm_ssa output = {0};
        TSVM_TRY(take_value_type(b->r, &output));
        TSVM_TRY(TSVM_PUSH(&b->outputs, output));
    }
    return NULL;
}

static tsvm_status *define(builder *b, tsvm_ssa *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(TSVM_PUSH(&b->defined, &values[i]));
    return NULL;
}

static tsvm_status *add_node(builder *b, const tsvm_cursor *at, tsvm_node_kind kind,
                             tsvm_node **out) {
    TSVM_TRY(tsvm_node_add(at, kind, b->inputs.items, b->inputs.count, b->outputs.count, out));
    for (size_t i = 0; i < b->outputs.count; i++)
        tsvm_ssa_copy_type(&(*out)->outputs[i], &b->outputs.items[i]);
    return NULL;
}

/* An operator that this build or this loader lacks is an error only where it is reached. */
static tsvm_status *add_missing_operator(builder *b, const tsvm_cursor *at, const char *message) {
    tsvm_node *node;
    TSVM_TRY(tsvm_arena_string(&b->r->program->arena, message, strlen(message), &message));
    TSVM_TRY(tsvm_node_add(at, TSVM_NODE_UNSUPPORTED, NULL, 0, 0, &node));
    node->name = message;
    for (size_t i = 0; i < b->outputs.count; i++) {
        TSVM_TRY(tsvm_node_add(at, TSVM_NODE_PLACEHOLDER, NULL, 0, 1, &node));
        node->outputs[0].type = b->outputs.items[i].type;
        TSVM_TRY(define(b, node->outputs, 1));
    }
    return NULL;
}

/* Version 1 gave each in-place form the overload of its functional form, which PyTorch does not. */
const char *tsvm_archive_operator_name(uint32_t version, const char *name) {
    static const char *const renamed[][2] = {
        {"aten::pow_.Tensor_Tensor", "aten::pow_.Tensor"},
        {"aten::pow_.Tensor_Scalar", "aten::pow_.Scalar"},
        {"aten::float_power_.Tensor_Tensor", "aten::float_power_.Tensor"},
        {"aten::float_power_.Tensor_Scalar", "aten::float_power_.Scalar"},
        {"aten::floor_divide_", "aten::floor_divide_.Tensor"},
        {"aten::ldexp_.Tensor", "aten::ldexp_"},
    };
    for (size_t i = 0; version == 1 && i < TSVM_COUNT_OF(renamed); i++)
        if (strcmp(name, renamed[i][0]) == 0)
            return renamed[i][1];
    return name;
}

static tsvm_status *take_operator(builder *b, const tsvm_cursor *at) {
    tsvm_archive_name *name;
    TSVM_TRY(tsvm_take_name(b->r, &name));
    const tsvm_operator *op = name->op;
    tsvm_status *missing =
        op ? NULL
           : tsvm_registry_find(b->r->registry,
                                tsvm_archive_operator_name(b->r->version, name->text), &op);
    if (tsvm_status_code(missing) == TSVM_ERR_UNSUPPORTED) {
        tsvm_status *status = add_missing_operator(b, at, tsvm_status_message(missing));
        tsvm_status_free(missing);
        return status;
    }
    TSVM_TRY(missing);
    name->op = op;
    /* A schema may have gained arguments with defaults since the file was written. */
    while (b->inputs.count < op->schema.argument_count &&
           op->schema.arguments[b->inputs.count].has_default) {
        tsvm_ssa *value;
        TSVM_TRY(tsvm_add_default(at, &op->schema.arguments[b->inputs.count], &value));
        TSVM_TRY(TSVM_PUSH(&b->inputs, value));
    }
    tsvm_node *node;
    TSVM_TRY(add_node(b, at, TSVM_NODE_OPERATOR, &node));
    node->op = op;
    return define(b, node->outputs, node->output_count);
}

static tsvm_status *take_field(tsvm_reader *r, tsvm_node *node) {
    size_t index;
    switch (node->kind) {
    case TSVM_NODE_CONSTANT:
        if (node->output_count != 1)
            return tsvm_archive_invalid("a constant has %" PRIu32 " outputs", node->output_count);
        return tsvm_take_value(r, node->outputs[0].type, &node->constant);
    case TSVM_NODE_UNSUPPORTED:
    case TSVM_NODE_CALL_METHOD:
        return tsvm_take_text(r, &node->name);
    case TSVM_NODE_GLOBAL:
    case TSVM_NODE_GET_ATTR:
    case TSVM_NODE_SET_ATTR:
    case TSVM_NODE_TUPLE_ITEM:
        TSVM_TRY(tsvm_take_below(r, UINT32_MAX, &index));
        node->index = (uint32_t)index;
        return NULL;
    case TSVM_NODE_IS_INSTANCE:
        return tsvm_take_type(r, &node->tested);
    default:
        return tsvm_archive_has_callee(node->kind) ? take_function(r, &node->callee) : NULL;
    }
}

static tsvm_status *take_block(builder *b, tsvm_block *block, int depth) {
    if (depth > TSVM_MAX_BLOCK_NESTING)
        return tsvm_error(TSVM_ERR_LIMIT, "blocks are nested more than %d deep",
                          TSVM_MAX_BLOCK_NESTING);
    for (size_t i = 0; i < block->parameter_count; i++)
        TSVM_TRY(take_value_type(b->r, &block->parameters[i]));
    TSVM_TRY(define(b, block->parameters, block->parameter_count));
    for (;;) {
        int kind;
        TSVM_TRY(tsvm_take_word(b->r, &tsvm_node_words, &kind));
        TSVM_TRY(take_inputs(b));
        if (kind == TSVM_NODE_YIELD)
            return tsvm_node_set_inputs(b->graph, block->yield, b->inputs.items, b->inputs.count);
        tsvm_cursor at = {b->graph, block->yield};
        TSVM_TRY(take_site(b, 0, &at.site));
        TSVM_TRY(take_output_types(b));
        if (kind == TSVM_NODE_OPERATOR) {
            TSVM_TRY(take_operator(b, &at));
            continue;
        }
        tsvm_node *node;
        TSVM_TRY(add_node(b, &at, kind, &node));
        TSVM_TRY(take_field(b->r, node));
        for (int i = 0; i < tsvm_block_count(node); i++)
            TSVM_TRY(take_block(b, node->blocks[i], depth + 1));
        TSVM_TRY(define(b, node->outputs, node->output_count));
    }
}

static tsvm_status *take_graph(builder *b, tsvm_function *function) {
    TSVM_TRY(tsvm_exec_poll(b->r->exec));
    TSVM_TRY(tsvm_graph_new(function->parameter_count, &function->graph));
    b->graph = function->graph;
    b->defined.count = 0;
    TSVM_TRY(take_block(b, b->graph->body, 0));
    return tsvm_function_verify(b->r->program, function);
}

static tsvm_status *take_parameter(tsvm_reader *r, tsvm_parameter *parameter) {
    TSVM_TRY(tsvm_take_text(r, &parameter->name));
    TSVM_TRY(tsvm_take_type(r, &parameter->type));
    TSVM_TRY(tsvm_take_bool(r, &parameter->has_default));
    if (parameter->has_default)
        TSVM_TRY(tsvm_take_value(r, parameter->type, &parameter->default_value));
    if (r->version == 1)
        return NULL;
    bool has_spec;
    TSVM_TRY(tsvm_take_bool(r, &parameter->keyword_only));
    TSVM_TRY(tsvm_take_bool(r, &has_spec));
    if (!has_spec)
        return NULL;
    TSVM_TRY(tsvm_arena_alloc(&r->program->arena, 1, sizeof *parameter->spec, &parameter->spec));
    return tsvm_take_input_spec(r, parameter->spec);
}

static tsvm_status *take_signature(tsvm_reader *r) {
    const char *name;
    size_t count;
    tsvm_function *function;
    TSVM_TRY(tsvm_take_text(r, &name));
    TSVM_TRY(tsvm_take_count(r, &count));
    TSVM_TRY(tsvm_program_add_function(r->program, name, strlen(name), count, &function));
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(take_parameter(r, &function->parameters[i]));
    bool in_class;
    TSVM_TRY(tsvm_take_type(r, &function->result));
    TSVM_TRY(tsvm_take_bool(r, &in_class));
    return in_class ? tsvm_take_class(r, &function->class_of) : NULL;
}

/* A function that will be handed an object of that class as `self`. */
static tsvm_status *take_method(tsvm_reader *r, const tsvm_class *class_of, tsvm_function **out) {
    TSVM_TRY(take_function(r, out));
    if ((*out)->parameter_count == 0 ||
        !tsvm_is_subtype(class_of->type, (*out)->parameters[0].type))
        return tsvm_archive_invalid("%s is not a method of %s", (*out)->name, class_of->name);
    return NULL;
}

static tsvm_status *take_methods(tsvm_reader *r) {
    size_t count;
    tsvm_function *method;
    TSVM_TRY(tsvm_take_count(r, &count));
    for (; count > 0; count--) {
        TSVM_TRY(take_method(r, r->program->root.object->class_of, &method));
        TSVM_TRY(TSVM_PUSH(&r->program->methods, method));
    }
    for (size_t i = 0; i < r->listed_classes.count; i++) {
        tsvm_class *class_of = r->listed_classes.items[i];
        TSVM_TRY(tsvm_take_count(r, &count));
        for (; count > 0; count--) {
            TSVM_TRY(take_method(r, class_of, &method));
            TSVM_TRY(TSVM_PUSH(&class_of->dynamic_methods, method));
        }
    }
    return NULL;
}

tsvm_status *tsvm_take_functions(tsvm_reader *r) {
    size_t count;
    TSVM_TRY(tsvm_take_count(r, &count));
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(take_signature(r));
    TSVM_TRY(take_methods(r));

    builder b = {r};
    tsvm_status *status = NULL;
    for (size_t i = 0; i < count && !status; i++)
        status = take_graph(&b, r->program->functions.items[i]);
    tsvm_free(b.sites.items);
    tsvm_free(b.defined.items);
    tsvm_free(b.inputs.items);
    tsvm_free(b.outputs.items);
    return status;
}
