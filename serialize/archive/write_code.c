/* Puts functions, their graphs and their source lines into the archive's stream. */
#include "serialize/archive/writer.h"

/* One graph's values are numbered in the order in which they are put. */
typedef struct {
    tsvm_writer *w;
    uint32_t *numbers; /* by id */
    uint32_t count;
} numbering;

static void list_function(tsvm_writer *w, const tsvm_function *function) {
    if (tsvm_number_of(&w->function_numbers, function, TSVM_BY_ADDRESS) < 0 &&
        tsvm_writer_ok(w, TSVM_PUSH(&w->functions, function)))
        tsvm_give_number(w, &w->function_numbers, function, TSVM_BY_ADDRESS);
}

static void list_callees(tsvm_writer *w, const tsvm_block *block) {
    for (const tsvm_node *node = block->first; node != block->yield; node = node->next) {
        if (tsvm_archive_has_callee(node->kind))
            list_function(w, node->callee);
        for (int i = 0; i < tsvm_block_count(node); i++)
            list_callees(w, node->blocks[i]);
    }
}

/* Those that ran only while the model loaded, such as __setstate__, are left out. */
static void list_reachable_functions(tsvm_writer *w) {
    const tsvm_program *program = w->program;
    for (size_t i = 0; i < program->methods.count; i++)
        list_function(w, program->methods.items[i]);
    for (size_t i = 0; i < program->classes.count; i++)
        for (size_t at = 0; at < program->classes.items[i]->dynamic_methods.count; at++)
            list_function(w, program->classes.items[i]->dynamic_methods.items[at]);
    for (size_t i = 0; i < w->functions.count && !w->stream.failure; i++)
        list_callees(w, w->functions.items[i]->graph->body);
}

static void put_function_number(tsvm_writer *w, const tsvm_function *function) {
    tsvm_put_int(w, tsvm_number_of(&w->function_numbers, function, TSVM_BY_ADDRESS));
}

static const char *without_folders(const char *path) {
    for (const char *at = path; *at; at++)
        if (*at == '/' || *at == '\\')
            path = at + 1;
    return path;
}

/* `depth` counts the sites that this one is a caller of. */
static void put_site(tsvm_writer *w, tsvm_site site, int depth) {
    tsvm_text file = {0}, text = {0}, key = {0};
    tsvm_site_entry entry = site ? w->program->sites.items[site - 1] : (tsvm_site_entry){0};
    tsvm_site caller = depth < TSVM_ARCHIVE_MOST_CALLERS ? entry.caller : 0;
    int64_t line = site ? tsvm_program_locate(w->program, site, &file, &text) : 0;
    const char *file_name = line > 0 ? tsvm_text_string(&file) : "";
    const char *source = line > 0 && !w->options.strip ? tsvm_text_string(&text) : "";
    const char *layer = entry.layer ? entry.layer : "";
    if (w->options.strip)
        file_name = without_folders(file_name);
    tsvm_text_printf(&key, "%" PRId64 " %" PRIu32 " %zu %zu %s%s%s", line, caller,
                     strlen(file_name), strlen(layer), file_name, layer, source);
    if (tsvm_writer_ok(w, tsvm_text_check(&file)) && tsvm_writer_ok(w, tsvm_text_check(&text)) &&
        tsvm_writer_ok(w, tsvm_text_check(&key)) &&
        !tsvm_put_known(w, &w->sites, key.bytes, key.length)) {
        tsvm_put_name(w, file_name);
        tsvm_put_int(w, tsvm_max(line, 0));
        tsvm_put_name(w, source);
        tsvm_put_name(w, layer);
        tsvm_put_bool(w, caller != 0);
        if (caller)
            put_site(w, caller, depth + 1);
        tsvm_give_number(w, &w->sites, key.bytes, key.length);
    }
    tsvm_text_free(&file);
    tsvm_text_free(&text);
    tsvm_text_free(&key);
}

static void put_operator(tsvm_writer *w, const tsvm_operator *op) {
    const tsvm_operator *found;
    if (tsvm_writer_ok(w, tsvm_registry_find(w->registry, op->schema.full_name, &found)) &&
        found != op)
        tsvm_writer_ok(w, tsvm_error(TSVM_ERR_UNSUPPORTED, "two operators are named %s",
                                     op->schema.full_name));
    tsvm_put_name(w, op->schema.full_name);
}

static void put_types(tsvm_writer *w, const tsvm_ssa *values, size_t count) {
    for (const tsvm_ssa *value = values; value < values + count; value++) {
        tsvm_put_type(w, value->type);
        if (value->type->kind != TSVM_TYPE_TENSOR)
            continue;
        tsvm_put_int(w, value->rank_plus_one);
        tsvm_put_bool(w, value->dtype_plus_one != 0);
        if (value->dtype_plus_one)
            tsvm_put_word(w, &tsvm_dtype_words, (size_t)value->dtype_plus_one - 1);
    }
}

static void give_numbers(numbering *n, const tsvm_ssa *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        n->numbers[values[i].id] = n->count++;
}

static void put_field(tsvm_writer *w, const tsvm_node *node) {
    switch (node->kind) {
    case TSVM_NODE_CONSTANT:
        tsvm_put_value(w, node->constant);
        break;
    case TSVM_NODE_OPERATOR:
        put_operator(w, node->op);
        break;
    case TSVM_NODE_UNSUPPORTED:
    case TSVM_NODE_CALL_METHOD:
        tsvm_put_name(w, node->name);
        break;
    case TSVM_NODE_GLOBAL:
    case TSVM_NODE_GET_ATTR:
    case TSVM_NODE_SET_ATTR:
    case TSVM_NODE_TUPLE_ITEM:
        tsvm_put_int(w, node->index);
        break;
    case TSVM_NODE_IS_INSTANCE:
        tsvm_put_type(w, node->tested);
        break;
    default:
        if (tsvm_archive_has_callee(node->kind))
            put_function_number(w, node->callee);
    }
}

static void put_block(numbering *n, const tsvm_block *block) {
    tsvm_writer *w = n->w;
    put_types(w, block->parameters, block->parameter_count);
    give_numbers(n, block->parameters, block->parameter_count);
    for (const tsvm_node *node = block->first; !w->stream.failure; node = node->next) {
        tsvm_put_word(w, &tsvm_node_words, node->kind);
        /* Distances repeat where numbers would not, so they compress better. */
        tsvm_put_int(w, node->input_count);
        for (size_t i = 0; i < node->input_count; i++)
            tsvm_put_int(w, n->count - 1 - n->numbers[tsvm_input(node, i)->id]);
        if (node == block->yield)
            return;
        put_site(w, node->kind == TSVM_NODE_CONSTANT ? 0 : node->site, 0);
        tsvm_put_int(w, node->output_count);
        put_types(w, node->outputs, node->output_count);
        put_field(w, node);
        for (int i = 0; i < tsvm_block_count(node); i++)
            put_block(n, node->blocks[i]);
        give_numbers(n, node->outputs, node->output_count);
    }
}

static void put_graph(tsvm_writer *w, const tsvm_function *function) {
    numbering n = {w};
    if (tsvm_writer_ok(w, tsvm_exec_poll(w->exec)) &&
        tsvm_writer_ok(w, tsvm_function_verify(w->program, function)) &&
        tsvm_writer_ok(
            w, tsvm_alloc_zeroed(function->graph->value_count, sizeof *n.numbers, &n.numbers)))
        put_block(&n, function->graph->body);
    tsvm_free(n.numbers);
}

static void put_signature(tsvm_writer *w, const tsvm_function *function) {
    tsvm_put_name(w, function->name);
    tsvm_put_int(w, function->parameter_count);
    for (size_t i = 0; i < function->parameter_count; i++) {
        const tsvm_parameter *parameter = &function->parameters[i];
        tsvm_put_name(w, parameter->name);
        tsvm_put_type(w, parameter->type);
        tsvm_put_bool(w, parameter->has_default);
        if (parameter->has_default)
            tsvm_put_value(w, parameter->default_value);
        tsvm_put_bool(w, parameter->keyword_only);
        tsvm_put_bool(w, parameter->spec != NULL);
        if (parameter->spec)
            tsvm_put_input_spec(w, parameter->spec);
    }
    tsvm_put_type(w, function->result);
    tsvm_put_bool(w, function->class_of != NULL);
    if (function->class_of)
        tsvm_put_type(w, function->class_of->type);
}

static void put_function_list(tsvm_writer *w, tsvm_function *const *functions, size_t count) {
    tsvm_put_int(w, (int64_t)count);
    for (size_t i = 0; i < count; i++)
        put_function_number(w, functions[i]);
}

void tsvm_put_functions(tsvm_writer *w) {
    const tsvm_program *program = w->program;
    list_reachable_functions(w);
    tsvm_put_int(w, (int64_t)w->functions.count);
    for (size_t i = 0; i < w->functions.count; i++)
        put_signature(w, w->functions.items[i]);
    put_function_list(w, program->methods.items, program->methods.count);
    for (size_t i = 0; i < program->classes.count; i++) {
        const tsvm_class *class_of = program->classes.items[i];
        put_function_list(w, class_of->dynamic_methods.items, class_of->dynamic_methods.count);
    }
    for (size_t i = 0; i < w->functions.count; i++)
        put_graph(w, w->functions.items[i]);
}
