/* Makes a method of one program. Its signature says what each input and output of the graph is:
 * state, an argument, a part of the result, or the new contents of a tensor. */
#include "loader/export/inputs.h"
#include "loader/export/weights.h"

typedef struct {
    tsvm_translator *t;
    const json_object *call; /* the signature that Python sees */
    json_object *graph_inputs, *input_specs, *output_specs;
    tsvm_method_inputs inputs;
    tsvm_function *function;
    tsvm_weight_file files[2];
    tsvm_map state; /* its values, by dotted name */
} method;

static tsvm_status *read_signatures(method *m) {
    tsvm_translator *t = m->t;
    const json_object *signature = tsvm_json_find(t->module, "signature");
    m->call = tsvm_json_find(tsvm_json_item(tsvm_json_find(t->module, "module_call_graph"), 0),
                             "signature");
    TSVM_TRY(tsvm_json_get(t->scope->graph, "inputs", json_type_array, &m->graph_inputs));
    TSVM_TRY(tsvm_json_get(signature, "input_specs", json_type_array, &m->input_specs));
    TSVM_TRY(tsvm_json_get(signature, "output_specs", json_type_array, &m->output_specs));
    if (tsvm_json_count(m->graph_inputs) != tsvm_json_count(m->input_specs))
        return tsvm_error(TSVM_ERR_FORMAT, "the signature does not describe each input");
    return tsvm_read_tree(t, m->call, "in_spec", &m->inputs.tree, &m->inputs.leaf_count);
}

static bool is_from_caller(const json_object *spec) {
    return tsvm_json_find(spec, "user_input") || tsvm_json_find(spec, "constant_input");
}

static tsvm_status *list_arguments(method *m) {
    tsvm_method_inputs *inputs = &m->inputs;
    size_t count = 0;
    TSVM_TRY(tsvm_arena_alloc(&m->t->scratch, tsvm_json_count(m->input_specs),
                              sizeof *inputs->arguments, &inputs->arguments));
    for (size_t at = 0; at < tsvm_json_count(m->input_specs); at++)
        if (is_from_caller(tsvm_json_item(m->input_specs, at)))
            inputs->arguments[count++] = tsvm_json_item(m->graph_inputs, at);
    if (count != inputs->leaf_count)
        return tsvm_error(TSVM_ERR_FORMAT,
                          "the graph takes %zu values from its caller, but in_spec has %zu", count,
                          inputs->leaf_count);
    return NULL;
}

/* The passes take the graph's word for each dtype and rank. */
static tsvm_status *check_state(const char *name, const tsvm_tensor *tensor,
                                const json_object *recorded) {
    tsvm_dtype dtype;
    TSVM_TRY(tsvm_read_dtype(tsvm_json_find(recorded, "dtype"), &dtype));
    size_t rank = tsvm_json_count(tsvm_json_find(recorded, "sizes"));
    if (tensor->dtype == dtype && (size_t)tensor->rank == rank)
        return NULL;
    return tsvm_error(TSVM_ERR_FORMAT,
                      "the tensor '%.200s' is %s, but the graph takes %s of rank %zu", name,
                      tsvm_show_tensor(tensor).text, tsvm_dtype_name(dtype), rank);
}

/* Each tensor that a subclass wraps becomes state of its own, as in `fc.weight.scale`. */
static tsvm_status *add_wrapped_tensors(method *m, const char *path, tsvm_dict *attributes,
                                        tsvm_attribute_role role, int depth) {
    enum { DEEPEST_WRAPPER = 4 };
    for (size_t i = 0; i < attributes->count && depth < DEEPEST_WRAPPER; i++) {
        const tsvm_dict_entry *entry = &tsvm_dict_entries(attributes)[i];
        const char *inner;
        tsvm_ssa *value;
        if (entry->key.kind != TSVM_STRING)
            continue;
        TSVM_TRY(tsvm_scratch_text(m->t, &inner, "%s.%.200s", path, entry->key.string->bytes));
        if (entry->item.kind == TSVM_DICT)
            TSVM_TRY(add_wrapped_tensors(m, inner, entry->item.dict, role, depth + 1));
        if (entry->item.kind != TSVM_TENSOR)
            continue;
        TSVM_TRY(tsvm_add_state(m->t, inner, role, tsvm_retain(entry->item),
                                m->function->graph->body->parameters, &value));
        TSVM_TRY(tsvm_map_put(&m->t->scope->names, inner, strlen(inner), value));
    }
    return NULL;
}

/* Takes `attributes`. */
static tsvm_status *add_subclass(method *m, const char *path, const json_object *argument,
                                 tsvm_attribute_role role, tsvm_value attributes) {
    const char *name = tsvm_argument_name(argument);
    tsvm_status *status = add_wrapped_tensors(m, path, attributes.dict, role, 0);
    tsvm_release(attributes);
    return status || !name ? status
                           : tsvm_map_put(&m->t->subclasses, name, strlen(name), (void *)path);
}

/* A buffer that is not persistent is saved among the constants. A subclass gives no value. */
static tsvm_status *read_state(method *m, const char *name, const json_object *argument,
                               tsvm_attribute_role role, tsvm_ssa **out) {
    tsvm_value tensor;
    TSVM_TRY(tsvm_exec_poll(m->t->package->exec));
    TSVM_TRY(tsvm_weight_file_read(&m->files[TSVM_WEIGHTS], name, &tensor));
    if (tensor.kind == TSVM_NONE)
        TSVM_TRY(tsvm_weight_file_read(&m->files[TSVM_CONSTANTS], name, &tensor));
    if (tensor.kind == TSVM_NONE)
        return tsvm_error(TSVM_ERR_FORMAT, "the archive lacks the tensor '%.200s'", name);
    if (tensor.kind == TSVM_DICT)
        return add_subclass(m, name, argument, role, tensor);
    TSVM_TRY(tsvm_add_state(m->t, name, role, tensor, m->function->graph->body->parameters, out));
    TSVM_TRY(check_state(name, tensor.tensor, tsvm_recorded_tensor(m->t, argument)));
    return tsvm_map_put(&m->state, name, strlen(name), *out);
}

static tsvm_status *supply_input(method *m, const json_object *spec, const json_object *argument,
                                 tsvm_ssa **out) {
    static const struct {
        const char *kind, *key;
        tsvm_attribute_role role;
    } tensors[] = {
        {"parameter", "parameter_name", TSVM_ROLE_PARAMETER},
        {"buffer", "buffer_name", TSVM_ROLE_BUFFER},
        {"tensor_constant", "tensor_constant_name", TSVM_ROLE_PLAIN},
    };
    const char *kind = "", *name;
    json_object *fields = NULL;
    TSVM_TRY(tsvm_read_union(spec, &kind, &fields));
    if (strcmp(kind, "token") == 0)
        return tsvm_add_plain_constant(&m->t->at, tsvm_none(), out);
    for (size_t at = 0; at < TSVM_COUNT_OF(tensors); at++) {
        if (strcmp(kind, tensors[at].kind) != 0)
            continue;
        TSVM_TRY(tsvm_json_get_text(fields, tensors[at].key, &name));
        *out = tsvm_map_get(&m->state, name, strlen(name));
        return *out ? NULL : read_state(m, name, argument, tensors[at].role, out);
    }
    if (strcmp(kind, "custom_obj") == 0)
        return tsvm_error(
            TSVM_ERR_UNSUPPORTED,
            "the program holds a pickled object of a native class, whose code is not in the file; export the model without it");
    return tsvm_error(TSVM_ERR_UNSUPPORTED, "an input of the kind %.100s is not supported", kind);
}

static tsvm_status *supply_inputs(method *m) {
    tsvm_translator *t = m->t;
    for (int kind = TSVM_WEIGHTS; kind <= TSVM_CONSTANTS; kind++)
        TSVM_TRY(tsvm_weight_file_open(t->package->zip, t->name, kind, &m->files[kind]));
    for (size_t at = 0; at < tsvm_json_count(m->input_specs); at++) {
        const json_object *spec = tsvm_json_item(m->input_specs, at);
        const json_object *argument = tsvm_json_item(m->graph_inputs, at);
        tsvm_ssa *value = NULL;
        if (is_from_caller(spec))
            continue;
        TSVM_TRY(supply_input(m, spec, argument, &value));
        if (value)
            TSVM_TRY(tsvm_bind_names(t, argument, value));
    }
    return NULL;
}

/* For an output that is no part of the result. */
static tsvm_status *write_back(method *m, const char *kind, const json_object *fields,
                               tsvm_ssa *value) {
    bool is_input = strcmp(kind, "user_input_mutation") == 0,
         is_buffer = strcmp(kind, "buffer_mutation") == 0;
    if (strcmp(kind, "token") == 0)
        return NULL;
    if (!is_input && !is_buffer && strcmp(kind, "parameter_mutation") != 0)
        return tsvm_error(
            TSVM_ERR_UNSUPPORTED,
            "an output of the kind %.100s is not supported; export the forward pass alone", kind);
    const char *name;
    TSVM_TRY(tsvm_json_get_text(fields,
                                is_input    ? "user_input_name"
                                : is_buffer ? "buffer_name"
                                            : "parameter_name",
                                &name));
    tsvm_ssa *target = tsvm_map_get(is_input ? &m->t->scope->names : &m->state, name, strlen(name));
    if (!target)
        return tsvm_error(TSVM_ERR_FORMAT, "an output is written to '%.200s', which is no input",
                          name);
    return tsvm_build_apply(m->t, "aten::copy_", TSVM_VALUES(target, value), NULL);
}

static tsvm_status *return_result(method *m, tsvm_ssa_list leaves) {
    tsvm_translator *t = m->t;
    tsvm_tree tree;
    size_t count;
    const tsvm_type **types;
    tsvm_ssa *result;
    TSVM_TRY(tsvm_read_tree(t, m->call, "out_spec", &tree, &count));
    if (count != leaves.count)
        return tsvm_error(TSVM_ERR_FORMAT,
                          "the graph gives %zu values to its caller, but out_spec has %zu",
                          leaves.count, count);
    TSVM_TRY(tsvm_arena_alloc(&t->scratch, count, sizeof *types, &types));
    for (size_t at = 0; at < count; at++)
        types[at] = leaves.items[at]->type;
    TSVM_TRY(tsvm_type_tree(t, &tree, types));
    TSVM_TRY(tsvm_build_tree(t, &tree, leaves.items, &result));
    m->function->result = tree.type;
    return tsvm_node_set_inputs(t->at.graph, t->at.before, &result, 1);
}

static tsvm_status *translate_body(method *m) {
    tsvm_translator *t = m->t;
    tsvm_node *yield = t->at.before;
    tsvm_ssa_list outputs;
    TSVM_TRY(tsvm_translate_graph(t, &outputs));
    if (outputs.count != tsvm_json_count(m->output_specs))
        return tsvm_error(TSVM_ERR_FORMAT, "the signature does not describe each output");
    TSVM_TRY(tsvm_node_set_inputs(t->at.graph, yield, outputs.items, outputs.count));
    TSVM_TRY(tsvm_allow_any_strides(t));
    tsvm_ssa_list leaves = {outputs.items};
    for (size_t at = 0; at < outputs.count; at++) {
        const char *kind = "";
        json_object *fields = NULL;
        TSVM_TRY(tsvm_read_union(tsvm_json_item(m->output_specs, at), &kind, &fields));
        if (strcmp(kind, "user_output") == 0)
            leaves.items[leaves.count++] = tsvm_input(yield, at);
        else
            TSVM_TRY(write_back(m, kind, fields, tsvm_input(yield, at)));
    }
    return return_result(m, leaves);
}

static tsvm_status *translate(method *m) {
    tsvm_translator *t = m->t;
    TSVM_TRY(read_signatures(m));
    TSVM_TRY(list_arguments(m));
    TSVM_TRY(tsvm_find_layer_classes(t, t->scope->graph));
    TSVM_TRY(tsvm_make_root_class(t));
    TSVM_TRY(tsvm_start_method(t, &m->inputs, tsvm_json_find(m->call, "forward_arg_names"),
                               &m->function));
    TSVM_TRY(supply_inputs(m));
    TSVM_TRY(translate_body(m));
    TSVM_TRY(tsvm_function_verify(t->program, m->function));
    return TSVM_PUSH(&t->program->methods, m->function);
}

tsvm_status *tsvm_translate_method(tsvm_translator *t) {
    tsvm_graph_scope scope = {tsvm_json_find(t->module, "graph")};
    method m = {t};
    t->scope = &scope;
    tsvm_status *status = translate(&m);
    t->scope = NULL;
    tsvm_weight_file_close(&m.files[TSVM_WEIGHTS]);
    tsvm_weight_file_close(&m.files[TSVM_CONSTANTS]);
    tsvm_map_free(&m.state);
    tsvm_map_free(&m.inputs.parameters);
    tsvm_free(m.inputs.symbolic.items);
    tsvm_map_free(&scope.names);
    return status;
}
