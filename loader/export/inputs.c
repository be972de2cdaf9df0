/* Makes a method's parameters from the tree of its inputs, and checks each part of an argument. */
#include "loader/export/inputs.h"

typedef struct {
    tsvm_translator *t;
    tsvm_method_inputs *inputs;
} checker;

static tsvm_status *type_of_leaf(const json_object *argument, const tsvm_type **out) {
    static const tsvm_type_kind literals[] = {
        [TSVM_NONE] = TSVM_TYPE_NONE,     [TSVM_BOOL] = TSVM_TYPE_BOOL,
        [TSVM_INT] = TSVM_TYPE_INT,       [TSVM_FLOAT] = TSVM_TYPE_FLOAT,
        [TSVM_DEVICE] = TSVM_TYPE_DEVICE, [TSVM_COMPLEX] = TSVM_TYPE_COMPLEX,
        [TSVM_STRING] = TSVM_TYPE_STRING};
    if (!tsvm_argument_name(argument)) {
        tsvm_value literal;
        TSVM_TRY(tsvm_read_literal(argument, &literal));
        *out = tsvm_type_of_kind(literals[literal.kind]);
        tsvm_release(literal);
        return NULL;
    }
    *out = tsvm_type_of_kind(tsvm_json_find(argument, "as_sym_int") ? TSVM_TYPE_INT
                                                                    : TSVM_TYPE_TENSOR);
    if ((*out)->kind == TSVM_TYPE_INT || tsvm_json_find(argument, "as_tensor"))
        return NULL;
    return tsvm_error(TSVM_ERR_UNSUPPORTED,
                      "the input '%.200s' is no tensor, int or constant, which is not supported",
                      tsvm_argument_name(argument));
}

/* ---- Leaves -------------------------------------------------------------------------------- */

static tsvm_status *check_tensor(const checker *c, const tsvm_tree *leaf,
                                 const json_object *recorded, tsvm_input_spec *spec) {
    enum { STRIDED = 7 };
    tsvm_translator *t = c->t;
    json_object *sizes;
    int64_t layout, least[TSVM_MAX_RANK], most[TSVM_MAX_RANK];
    TSVM_TRY(tsvm_json_get(recorded, "sizes", json_type_array, &sizes));
    TSVM_TRY(tsvm_json_get_int(recorded, "layout", &layout));
    if (layout != STRIDED)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "sparse and mkldnn tensors are not supported");
    if (tsvm_json_count(sizes) > TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_LIMIT, "it has rank %zu, but the limit is %d",
                          tsvm_json_count(sizes), TSVM_MAX_RANK);
    TSVM_TRY(tsvm_input_spec_start(&t->program->arena, TSVM_TENSOR, tsvm_json_count(sizes), spec));
    TSVM_TRY(tsvm_read_dtype(tsvm_json_find(recorded, "dtype"), &spec->dtype));
    for (size_t d = 0; d < spec->count; d++) {
        tsvm_size_spec *size = &spec->sizes[d];
        TSVM_TRY(tsvm_read_size(t, c->inputs, leaf, (int)d, tsvm_json_item(sizes, d), size));
        least[d] = size->least = tsvm_max(size->least, 0);
        most[d] = size->most;
    }
    tsvm_ssa *name, *dtype, *lower, *upper;
    TSVM_TRY(tsvm_build_string(t, leaf->path, &name));
    TSVM_TRY(tsvm_build_int(t, spec->dtype, &dtype));
    TSVM_TRY(tsvm_build_ints(t, least, spec->count, &lower));
    TSVM_TRY(tsvm_build_ints(t, most, spec->count, &upper));
    leaf->value->rank_plus_one = (int8_t)(spec->count + 1);
    leaf->value->dtype_plus_one = (int8_t)(spec->dtype + 1);
    return tsvm_build_apply(t, "tsvm::expect_tensor",
                            TSVM_VALUES(leaf->value, name, dtype, lower, upper), NULL);
}

static tsvm_status *check_bound(tsvm_translator *t, const tsvm_tree *leaf, const char *comparison,
                                int64_t bound, const char *format) {
    tsvm_ssa *name, *limit, *holds;
    TSVM_TRY(tsvm_build_string(t, leaf->path, &name));
    TSVM_TRY(tsvm_build_int(t, bound, &limit));
    TSVM_TRY(tsvm_build_apply(t, comparison, TSVM_VALUES(leaf->value, limit), &holds));
    return tsvm_build_check(t, holds, TSVM_ERR_VALUE, format,
                            TSVM_VALUES(name, limit, leaf->value));
}

static tsvm_status *check_int(const checker *c, const tsvm_tree *leaf, const char *name,
                              tsvm_input_spec *spec) {
    tsvm_translator *t = c->t;
    const json_object *recorded =
        tsvm_json_find(tsvm_json_find(t->scope->graph, "sym_int_values"), name);
    TSVM_TRY(tsvm_input_spec_start(&t->program->arena, TSVM_INT, 1, spec));
    TSVM_TRY(tsvm_read_size(t, c->inputs, leaf, -1, recorded, spec->sizes));
    spec->value = tsvm_of_int(spec->sizes->example);
    if (spec->sizes->least > INT64_MIN)
        TSVM_TRY(check_bound(t, leaf, "aten::ge.int", spec->sizes->least,
                             "argument '{}': expected at least {}, but got {}"));
    if (spec->sizes->most < INT64_MAX)
        TSVM_TRY(check_bound(t, leaf, "aten::le.int", spec->sizes->most,
                             "argument '{}': expected at most {}, but got {}"));
    return NULL;
}

static tsvm_status *check_constant(tsvm_translator *t, const tsvm_tree *leaf,
                                   const json_object *argument, tsvm_input_spec *spec) {
    tsvm_ssa *name, *recorded;
    TSVM_TRY(tsvm_read_literal(argument, &spec->value));
    spec->kind = spec->value.kind;
    spec->is_fixed = true;
    TSVM_TRY(tsvm_build_string(t, leaf->path, &name));
    TSVM_TRY(tsvm_add_plain_constant(&t->at, tsvm_retain(spec->value), &recorded));
    return tsvm_build_apply(t, "tsvm::expect_constant", TSVM_VALUES(leaf->value, name, recorded),
                            NULL);
}

static tsvm_status *check_leaf(const checker *c, tsvm_tree *leaf, tsvm_input_spec *spec) {
    const json_object *argument = c->inputs->arguments[leaf->leaf];
    const char *name = tsvm_argument_name(argument);
    c->inputs->leaves[leaf->leaf] = leaf;
    tsvm_status *status = !name ? check_constant(c->t, leaf, argument, spec)
                          : leaf->type->kind == TSVM_TYPE_INT
                              ? check_int(c, leaf, name, spec)
                              : check_tensor(c, leaf, tsvm_recorded_tensor(c->t, argument), spec);
    return tsvm_status_is_fatal(status) ? status
                                        : tsvm_status_prefix(status, "input '%s': ", leaf->path);
}

/* ---- Containers ---------------------------------------------------------------------------- */

/* The items of a list or a dict may differ in type. */
static tsvm_status *narrow(tsvm_translator *t, tsvm_tree *part) {
    if (tsvm_is_subtype(part->value->type, part->type))
        return NULL;
    tsvm_ssa *holds, *name, *wanted;
    TSVM_TRY(tsvm_build_value(t, TSVM_NODE_IS_INSTANCE, TSVM_VALUES(part->value),
                              tsvm_type_of_kind(TSVM_TYPE_BOOL), &holds));
    holds->node->tested = part->type;
    TSVM_TRY(tsvm_build_string(t, part->path, &name));
    TSVM_TRY(tsvm_build_string(t, tsvm_show_type(part->type).text, &wanted));
    TSVM_TRY(tsvm_build_check(t, holds, TSVM_ERR_TYPE, "argument '{}': expected {}",
                              TSVM_VALUES(name, wanted)));
    return tsvm_build_value(t, TSVM_NODE_CAST, TSVM_VALUES(part->value), part->type, &part->value);
}

static tsvm_status *take_list_apart(tsvm_translator *t, const tsvm_tree *list,
                                    tsvm_ssa_list *items) {
    tsvm_ssa *name, *wanted, *length, *holds;
    TSVM_TRY(tsvm_build_string(t, list->path, &name));
    TSVM_TRY(tsvm_build_int(t, (int64_t)list->count, &wanted));
    TSVM_TRY(tsvm_build_apply(t, "aten::len.t", TSVM_VALUES(list->value), &length));
    TSVM_TRY(tsvm_build_apply(t, "aten::eq.int", TSVM_VALUES(length, wanted), &holds));
    TSVM_TRY(tsvm_build_check(t, holds, TSVM_ERR_VALUE,
                              "argument '{}': expected a list of {}, but got one of {}",
                              TSVM_VALUES(name, wanted, length)));
    return tsvm_build_unpack(t, list->value, list->count, items);
}

/* By name, whatever the order of the caller's keys. */
static tsvm_status *take_dict_apart(tsvm_translator *t, const tsvm_tree *dict,
                                    tsvm_input_spec *spec, tsvm_ssa_list *items) {
    tsvm_ssa_list inputs;
    TSVM_TRY(tsvm_new_ssa_list(t, 2 + dict->count, &inputs));
    inputs.items[0] = dict->value;
    *items = (tsvm_ssa_list){inputs.items + 2, dict->count};
    TSVM_TRY(tsvm_build_string(t, dict->path, &inputs.items[1]));
    for (size_t at = 0; at < dict->count; at++) {
        TSVM_TRY(tsvm_build_key(t, &dict->items[at], &items->items[at]));
        spec->items[at].key = tsvm_retain(*tsvm_constant_of(items->items[at]));
    }
    TSVM_TRY(tsvm_build_apply(t, "tsvm::expect_keys", inputs, NULL));
    for (size_t at = 0; at < dict->count; at++)
        TSVM_TRY(tsvm_build_apply(t, "aten::__getitem__.Dict",
                                  TSVM_VALUES(dict->value, items->items[at]), &items->items[at]));
    return NULL;
}

/* `part` has its path and its value. */
static tsvm_status *check_part(const checker *c, tsvm_tree *part, tsvm_input_spec *spec) {
    tsvm_translator *t = c->t;
    TSVM_TRY(narrow(t, part));
    if (part->kind == TSVM_NONE)
        return check_leaf(c, part, spec);
    tsvm_ssa_list items;
    TSVM_TRY(tsvm_input_spec_start(&t->program->arena, part->kind, part->count, spec));
    TSVM_TRY(part->kind == TSVM_DICT   ? take_dict_apart(t, part, spec, &items)
             : part->kind == TSVM_LIST ? take_list_apart(t, part, &items)
                                       : tsvm_build_unpack(t, part->value, part->count, &items));
    for (size_t at = 0; at < part->count; at++) {
        tsvm_tree *item = &part->items[at];
        item->value = items.items[at];
        if (!item->name)
            TSVM_TRY(
                tsvm_scratch_text(t, &item->path, "%.200s[%" PRId64 "]", part->path, item->number));
        else
            TSVM_TRY(tsvm_scratch_text(t, &item->path,
                                       part->class_name ? "%.200s.%.100s" : "%.200s[\"%.100s\"]",
                                       part->path, item->name));
        TSVM_TRY(check_part(c, item, &spec->items[at]));
    }
    return NULL;
}

/* ---- Parameters ---------------------------------------------------------------------------- */

static tsvm_tree *parameter_at(const tsvm_method_inputs *inputs, size_t at) {
    const tsvm_tree *positional = &inputs->tree.items[0], *keywords = &inputs->tree.items[1];
    return at < positional->count ? &positional->items[at]
                                  : &keywords->items[at - positional->count];
}

/* Before PyTorch 2.6 only the leaves have names, and of those only tensors. */
static tsvm_status *name_parameter(const checker *c, const json_object *names, size_t at,
                                   tsvm_tree *part) {
    const char *name = part->name;
    if (!name && tsvm_json_item(names, at))
        TSVM_TRY(tsvm_json_text(tsvm_json_item(names, at), "forward_arg_names", &name));
    if (!name && part->kind == TSVM_NONE)
        name = tsvm_argument_name(c->inputs->arguments[part->leaf]);
    if (!name)
        TSVM_TRY(tsvm_scratch_text(c->t, &name, "args_%zu", at));
    TSVM_TRY(tsvm_arena_string(&c->t->program->arena, name, strlen(name), &part->path));
    return tsvm_map_put(&c->inputs->parameters, part->path, strlen(part->path), part);
}

static tsvm_status *make_function(const checker *c, const json_object *names, tsvm_function **out) {
    tsvm_translator *t = c->t;
    const tsvm_method_inputs *inputs = c->inputs;
    const tsvm_type **leaves;
    TSVM_TRY(tsvm_arena_alloc(&t->scratch, inputs->leaf_count, sizeof *leaves, &leaves));
    for (size_t at = 0; at < inputs->leaf_count; at++)
        TSVM_TRY(type_of_leaf(inputs->arguments[at], &leaves[at]));

    const char *name = strcmp(t->name, "model") == 0 ? "forward" : t->name;
    size_t positional = inputs->tree.items[0].count,
           count = positional + inputs->tree.items[1].count;
    TSVM_TRY(tsvm_program_add_function(t->program, name, strlen(name), 1 + count, out));
    tsvm_function *function = *out;
    function->class_of = t->package->root;
    function->parameters[0] = (tsvm_parameter){"self", function->class_of->type};
    for (size_t at = 0; at < count; at++) {
        tsvm_tree *part = parameter_at(inputs, at);
        TSVM_TRY(name_parameter(c, names, at, part));
        TSVM_TRY(tsvm_type_tree(t, part, leaves));
        function->parameters[1 + at] =
            (tsvm_parameter){part->path, part->type, .keyword_only = at >= positional};
    }
    TSVM_TRY(tsvm_graph_new(1 + count, &function->graph));
    t->at = (tsvm_cursor){function->graph, function->graph->body->yield};
    for (size_t at = 0; at <= count; at++)
        function->graph->body->parameters[at].type = function->parameters[at].type;
    return NULL;
}

/* A cast of each tensor marks where the checks end, for tsvm_allow_any_strides. */
static tsvm_status *bind_leaves(tsvm_translator *t, const tsvm_method_inputs *inputs) {
    for (size_t at = 0; at < inputs->leaf_count; at++) {
        tsvm_ssa *value = inputs->leaves[at]->value;
        if (value->type->kind == TSVM_TYPE_TENSOR)
            TSVM_TRY(tsvm_build_value(t, TSVM_NODE_CAST, TSVM_VALUES(value), value->type, &value));
        TSVM_TRY(tsvm_bind_names(t, inputs->arguments[at], value));
    }
    return NULL;
}

tsvm_status *tsvm_start_method(tsvm_translator *t, tsvm_method_inputs *inputs,
                               const json_object *names, tsvm_function **out) {
    const tsvm_tree *pair = &inputs->tree;
    if (pair->count != 2 || pair->items[0].kind != TSVM_TUPLE || pair->items[1].kind != TSVM_DICT)
        return tsvm_error(TSVM_ERR_FORMAT, "in_spec is not a pair of arguments and keywords");
    checker c = {t, inputs};
    TSVM_TRY(
        tsvm_arena_alloc(&t->scratch, inputs->leaf_count, sizeof *inputs->leaves, &inputs->leaves));
    TSVM_TRY(make_function(&c, names, out));
    for (size_t at = 1; at < (*out)->parameter_count; at++) {
        tsvm_parameter *parameter = &(*out)->parameters[at];
        tsvm_tree *part = parameter_at(inputs, at - 1);
        part->value = &(*out)->graph->body->parameters[at];
        TSVM_TRY(
            tsvm_arena_alloc(&t->program->arena, 1, sizeof *parameter->spec, &parameter->spec));
        TSVM_TRY(check_part(&c, part, parameter->spec));
    }
    TSVM_TRY(tsvm_check_symbols(t, inputs));
    TSVM_TRY(tsvm_check_guards(t, inputs));
    return bind_leaves(t, inputs);
}
