/* Reads pytrees, which are JSON inside a string, with a dict's keys as JSON once more. */
#include "loader/export/tree.h"

static tsvm_status *name_items(tsvm_translator *t, tsvm_tree *tree, const json_object *keys) {
    for (size_t at = 0; at < tree->count; at++) {
        const json_object *key = tsvm_json_item(keys, at);
        tsvm_tree *item = &tree->items[at];
        if (json_object_is_type(key, json_type_int) && tree->kind == TSVM_DICT) {
            TSVM_TRY(tsvm_json_int(key, "a key", &item->number));
            continue;
        }
        if (!json_object_is_type(key, json_type_string))
            return tsvm_error(
                TSVM_ERR_UNSUPPORTED,
                "a dict among the inputs or outputs has a key that is no string or int");
        TSVM_TRY(tsvm_json_text(key, "a key", &item->name));
        TSVM_TRY(tsvm_arena_string(&t->scratch, item->name, strlen(item->name), &item->name));
    }
    return NULL;
}

/* Whatever has a key for each item is a dict: a dataclass, whose context starts with the names of
 * its fields, and the output classes of transformers too. */
static tsvm_status *read_keys(tsvm_translator *t, tsvm_tree *tree, const json_object *context) {
    if (tsvm_json_find(context, "dict_context"))
        context = tsvm_json_find(context, "dict_context");
    else if (json_object_is_type(tsvm_json_item(context, 0), json_type_array))
        context = tsvm_json_item(context, 0);
    if (!json_object_is_type(context, json_type_array) || tsvm_json_count(context) != tree->count)
        return NULL;
    tree->kind = TSVM_DICT;
    return name_items(t, tree, context);
}

static tsvm_status *read_fields(tsvm_translator *t, tsvm_tree *tree, const char *class_name) {
    const json_object *known = tsvm_json_find(t->module, "treespec_namedtuple_fields");
    const json_object *fields = tsvm_json_find(tsvm_json_find(known, class_name), "field_names");
    if (!fields || tsvm_json_count(fields) != tree->count)
        return NULL;
    TSVM_TRY(tsvm_arena_string(&t->scratch, class_name, strlen(class_name), &tree->class_name));
    return name_items(t, tree, fields);
}

static tsvm_status *read_container(tsvm_translator *t, tsvm_tree *tree, const char *type,
                                   const json_object *context) {
    static const char *const lists[] = {"builtins.list", "collections.deque",
                                        "torch.fx.immutable_collections.immutable_list"};
    tree->kind = TSVM_LIST;
    for (size_t at = 0; at < TSVM_COUNT_OF(lists); at++)
        if (strcmp(type, lists[at]) == 0)
            return NULL;
    tree->kind = TSVM_TUPLE;
    if (!json_object_is_type(context, json_type_string))
        return read_keys(t, tree, context);
    const char *text;
    TSVM_TRY(tsvm_json_text(context, "context", &text));
    if (text[0] != '[')
        return read_fields(t, tree, text);
    tsvm_json keys;
    tsvm_status *status = tsvm_json_parse(text, strlen(text), &keys);
    if (!status)
        status = read_keys(t, tree, keys.root);
    tsvm_json_free(&keys);
    return status;
}

/* The JSON's own bound on nesting bounds this recursion. */
static tsvm_status *read_part(tsvm_translator *t, const json_object *json, tsvm_tree *tree,
                              size_t *leaf_count) {
    json_object *children;
    const char *type;
    TSVM_TRY(tsvm_json_get(json, "children_spec", json_type_array, &children));
    if (!tsvm_json_find(json, "type")) {
        tree->leaf = (*leaf_count)++;
        return NULL;
    }
    TSVM_TRY(tsvm_json_get_text(json, "type", &type));
    tree->count = tsvm_json_count(children);
    TSVM_TRY(tsvm_arena_alloc(&t->scratch, tree->count, sizeof *tree->items, &tree->items));
    for (size_t at = 0; at < tree->count; at++) {
        tree->items[at].number = (int64_t)at;
        TSVM_TRY(read_part(t, tsvm_json_item(children, at), &tree->items[at], leaf_count));
    }
    return read_container(t, tree, type, tsvm_json_find(json, "context"));
}

tsvm_status *tsvm_read_tree(tsvm_translator *t, const json_object *signature, const char *key,
                            tsvm_tree *out, size_t *leaf_count) {
    const char *text;
    tsvm_json json;
    *out = (tsvm_tree){0};
    *leaf_count = 0;
    TSVM_TRY(tsvm_json_get_text(signature, key, &text));
    tsvm_status *status = tsvm_json_parse(text, strlen(text), &json);
    if (!status)
        status = read_part(t, tsvm_json_item(json.root, 1), out, leaf_count);
    tsvm_json_free(&json);
    return tsvm_status_prefix(status, "%s: ", key);
}

/* ---- Types --------------------------------------------------------------------------------- */

/* Any, where a union would have too many members. */
static tsvm_status *widen(tsvm_translator *t, const tsvm_type **type, const tsvm_type *other) {
    tsvm_status *status = tsvm_type_join(&t->program->arena, *type ? *type : other, other, type);
    if (tsvm_status_code(status) != TSVM_ERR_LIMIT)
        return status;
    tsvm_status_free(status);
    *type = tsvm_type_of_kind(TSVM_TYPE_ANY);
    return NULL;
}

static tsvm_status *type_named_tuple(tsvm_translator *t, tsvm_tree *tree) {
    tsvm_class *class_of;
    TSVM_TRY(tsvm_build_class(t->package, tsvm_name_of(tree->class_name), TSVM_CLASS_NAMED_TUPLE,
                              &class_of));
    for (const tsvm_tree *item = tree->items; item < tree->items + tree->count; item++)
        TSVM_TRY(tsvm_class_add_attribute(class_of, item->name, strlen(item->name), item->type,
                                          TSVM_ROLE_PLAIN));
    TSVM_TRY(tsvm_class_finish_named_tuple(t->program, class_of));
    tree->type = class_of->type;
    return NULL;
}

static tsvm_status *type_tuple(tsvm_translator *t, tsvm_tree *tree) {
    const tsvm_type **items;
    TSVM_TRY(tsvm_arena_alloc(&t->scratch, tree->count, sizeof *items, &items));
    for (size_t at = 0; at < tree->count; at++)
        items[at] = tree->items[at].type;
    return tsvm_type_new(&t->program->arena, TSVM_TYPE_TUPLE, items, tree->count, &tree->type);
}

tsvm_status *tsvm_type_tree(tsvm_translator *t, tsvm_tree *tree, const tsvm_type *const *leaves) {
    if (tree->kind == TSVM_NONE) {
        tree->type = leaves[tree->leaf];
        return NULL;
    }
    for (size_t at = 0; at < tree->count; at++)
        TSVM_TRY(tsvm_type_tree(t, &tree->items[at], leaves));
    if (tree->kind == TSVM_TUPLE)
        return tree->class_name ? type_named_tuple(t, tree) : type_tuple(t, tree);
    const tsvm_type *string = tsvm_type_of_kind(TSVM_TYPE_STRING), *parts[] = {NULL, NULL};
    for (const tsvm_tree *item = tree->items; item < tree->items + tree->count; item++) {
        TSVM_TRY(widen(t, &parts[0], item->name ? string : tsvm_type_of_kind(TSVM_TYPE_INT)));
        TSVM_TRY(widen(t, &parts[1], item->type));
    }
    if (tree->count == 0) {
        parts[0] = string;
        parts[1] = tsvm_type_of_kind(TSVM_TYPE_TENSOR);
    }
    return tree->kind == TSVM_LIST
               ? tsvm_list_type(t, parts[1], &tree->type)
               : tsvm_type_new(&t->program->arena, TSVM_TYPE_DICT, parts, 2, &tree->type);
}

/* ---- Values -------------------------------------------------------------------------------- */

tsvm_status *tsvm_build_key(tsvm_translator *t, const tsvm_tree *item, tsvm_ssa **out) {
    return item->name ? tsvm_build_string(t, item->name, out)
                      : tsvm_build_int(t, item->number, out);
}

tsvm_status *tsvm_build_tree(tsvm_translator *t, const tsvm_tree *tree, tsvm_ssa *const *leaves,
                             tsvm_ssa **out) {
    if (tree->kind == TSVM_NONE) {
        *out = leaves[tree->leaf];
        return NULL;
    }
    bool is_dict = tree->kind == TSVM_DICT;
    tsvm_ssa_list inputs;
    TSVM_TRY(tsvm_new_ssa_list(t, tree->count * (is_dict ? 2 : 1), &inputs));
    tsvm_ssa **next = inputs.items;
    for (size_t at = 0; at < tree->count; at++) {
        if (is_dict)
            TSVM_TRY(tsvm_build_key(t, &tree->items[at], next++));
        TSVM_TRY(tsvm_build_tree(t, &tree->items[at], leaves, next++));
    }
    tsvm_node_kind kind = is_dict                   ? TSVM_NODE_DICT
                          : tree->kind == TSVM_LIST ? TSVM_NODE_LIST
                                                    : TSVM_NODE_TUPLE;
    return tsvm_build_value(t, kind, inputs, tree->type, out);
}
