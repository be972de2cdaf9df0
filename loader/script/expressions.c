/* Lowers expressions other than calls: literals, names, containers, attributes and subscripts. */
#include "loader/script/lower.h"

/* The part of a hint that can type a container of this kind, or NULL. */
static const tsvm_type *hint_for(const tsvm_type *hint, tsvm_type_kind kind) {
    if (hint && hint->kind == TSVM_TYPE_OPTIONAL)
        hint = hint->items[0];
    return hint && hint->kind == kind ? hint : NULL;
}

static tsvm_status *lower_literal(tsvm_lowering *l, const tsvm_syntax *syntax, tsvm_ssa **out) {
    tsvm_value value;
    TSVM_TRY(tsvm_script_evaluate(l->script, syntax, &value));
    return tsvm_lower_plain(l, value, out);
}

static tsvm_status *lower_name(tsvm_lowering *l, tsvm_name name, tsvm_ssa **out) {
    const tsvm_variable *variable = tsvm_scope_find(l, name);
    *out = variable ? variable->meaning.value : NULL;
    if (*out)
        return NULL;
    return tsvm_error(TSVM_ERR_FORMAT, "the source uses %.*s, which has no value there",
                      TSVM_SHOW_NAME(name));
}

static tsvm_status *lower_member(tsvm_lowering *l, tsvm_definition *member, tsvm_ssa **out) {
    TSVM_TRY(tsvm_script_constant(l->script, member));
    return tsvm_lower_constant(l, tsvm_retain(member->value), member->type, out);
}

static tsvm_status *lower_tuple(tsvm_lowering *l, const tsvm_syntax *syntax, const tsvm_type *hint,
                                tsvm_ssa **out) {
    bool hinted = hint && hint->count == syntax->count;
    tsvm_ssa **items;
    TSVM_TRY(tsvm_lower_scratch(l, syntax->count, &items));
    for (uint32_t at = 0; at < syntax->count; at++)
        TSVM_TRY(tsvm_lower_expression(l, syntax->items[at], hinted ? hint->items[at] : NULL,
                                       &items[at]));
    return tsvm_lower_tuple(l, items, syntax->count, out);
}

/* The type of a list or a dict of these items, whose types take turns; Never after a gap. */
static tsvm_status *infer_container(tsvm_lowering *l, tsvm_type_kind kind, tsvm_ssa *const *items,
                                    size_t count, const tsvm_type **out) {
    size_t width = kind == TSVM_TYPE_DICT ? 2 : 1;
    /* An empty list holds tensors, and an empty dict maps strings to them. */
    const tsvm_type *types[2] = {tsvm_type_of_kind(TSVM_TYPE_STRING)};
    types[width - 1] = tsvm_type_of_kind(TSVM_TYPE_TENSOR);
    for (size_t at = 0; at < count; at++) {
        *out = items[at]->type;
        if (tsvm_is_never(items[at]))
            return NULL;
        const tsvm_type **type = &types[at % width];
        TSVM_TRY(tsvm_lower_join(l, at < width ? *out : *type, *out, type));
    }
    return tsvm_type_new(&l->script->program->arena, kind, types, width, out);
}

static tsvm_status *lower_container(tsvm_lowering *l, const tsvm_syntax *syntax,
                                    const tsvm_type *hint, tsvm_ssa **out) {
    bool is_dict = syntax->kind == TSVM_SYNTAX_DICT;
    tsvm_type_kind kind = is_dict ? TSVM_TYPE_DICT : TSVM_TYPE_LIST;
    const tsvm_type *type = hint_for(hint, kind);
    tsvm_ssa **items;
    TSVM_TRY(tsvm_lower_scratch(l, syntax->count, &items));
    for (uint32_t at = 0; at < syntax->count; at++)
        TSVM_TRY(
            type ? tsvm_lower_as(l, syntax->items[at], type->items[at % type->count], &items[at])
                 : tsvm_lower_expression(l, syntax->items[at], NULL, &items[at]));
    if (!type)
        TSVM_TRY(infer_container(l, kind, items, syntax->count, &type));
    return tsvm_lower_value(l, is_dict ? TSVM_NODE_DICT : TSVM_NODE_LIST, items, syntax->count,
                            type, out);
}

tsvm_status *tsvm_lower_attribute(tsvm_lowering *l, tsvm_ssa *object, tsvm_name name,
                                  tsvm_ssa **out) {
    const tsvm_class *class_of = object->type->class_of;
    *out = object;
    if (tsvm_is_never(object))
        return NULL;
    int64_t slot = class_of ? tsvm_class_find_attribute(class_of, name.bytes, name.length) : -1;
    if (slot >= 0)
        return tsvm_lower_get(l, object, (size_t)slot, out);
    tsvm_definition *member = tsvm_script_member(l->script, object->type, name);
    if (member && member->clause.kind == TSVM_CLAUSE_FINAL)
        return lower_member(l, member, out);
    tsvm_status *reason = tsvm_error(TSVM_ERR_FORMAT, "%s has no attribute %.*s",
                                     tsvm_show_type(object->type).text, TSVM_SHOW_NAME(name));
    return tsvm_lower_mismatch(l, reason, out);
}

static tsvm_status *lower_dotted(tsvm_lowering *l, const tsvm_syntax *syntax, tsvm_ssa **out) {
    if (!tsvm_syntax_is_global(syntax)) {
        TSVM_TRY(tsvm_lower_expression(l, syntax->items[0], NULL, out));
        return tsvm_lower_attribute(l, *out, syntax->name, out);
    }
    uint32_t index;
    const tsvm_type *type;
    TSVM_TRY(tsvm_script_global(l->script, syntax, &index, &type));
    TSVM_TRY(tsvm_lower_value(l, TSVM_NODE_GLOBAL, NULL, 0, type, out));
    (*out)->node->index = index;
    return NULL;
}

/* ---- Subscripts ---------------------------------------------------------------------------- */

static tsvm_status *slice_bound(const tsvm_syntax *bound, int64_t count, int64_t *out) {
    if (!bound)
        return NULL;
    if (bound->kind != TSVM_SYNTAX_INT)
        return tsvm_error(TSVM_ERR_FORMAT, "the bounds of a tuple's slice must be literal ints");
    int64_t position = bound->i < 0 ? bound->i + count : bound->i;
    *out = position < 0 ? 0 : position > count ? count : position;
    return NULL;
}

static tsvm_status *slice_tuple(tsvm_lowering *l, tsvm_ssa *tuple, const tsvm_syntax *slice,
                                tsvm_ssa **out) {
    int64_t count = tuple->type->count, start = 0, end = count;
    TSVM_TRY(slice_bound(slice->items[0], count, &start));
    TSVM_TRY(slice_bound(slice->items[1], count, &end));
    tsvm_ssa **items;
    TSVM_TRY(tsvm_lower_unpack(l, tuple, (size_t)count, &items));
    return tsvm_lower_tuple(l, items + start, end > start ? (size_t)(end - start) : 0, out);
}

static tsvm_status *index_tuple(tsvm_lowering *l, tsvm_ssa *tuple, tsvm_ssa *index,
                                tsvm_ssa **out) {
    const tsvm_value *known = tsvm_constant_of(index);
    int64_t count = tuple->type->count;
    if (known && known->kind == TSVM_INT && known->i >= -count && known->i < count) {
        uint32_t position = (uint32_t)(known->i < 0 ? known->i + count : known->i);
        TSVM_TRY(tsvm_lower_value(l, TSVM_NODE_TUPLE_ITEM, &tuple, 1, tuple->type->items[position],
                                  out));
        (*out)->node->index = position;
        return NULL;
    }
    tsvm_ssa **items, *list;
    const tsvm_type *type;
    TSVM_TRY(tsvm_lower_unpack(l, tuple, (size_t)count, &items));
    TSVM_TRY(infer_container(l, TSVM_TYPE_LIST, items, (size_t)count, &type));
    TSVM_TRY(tsvm_lower_value(l, TSVM_NODE_LIST, items, (size_t)count, type, &list));
    return tsvm_lower_apply(l, "aten::__getitem__", (tsvm_ssa *[]){list, index}, 2, out);
}

/* `m : I = modules[key]`. A ModuleList's children are declared in order, and a ModuleDict's under
 * their keys. */
static tsvm_status *gather_children(tsvm_lowering *l, tsvm_ssa *container, bool by_name,
                                    const tsvm_type *interface, tsvm_ssa **out) {
    const tsvm_class *class_of = container->type->class_of;
    const tsvm_type *string = tsvm_type_of_kind(TSVM_TYPE_STRING), *type;
    tsvm_ssa **items;
    size_t count = 0;
    TSVM_TRY(tsvm_lower_scratch(l, 2 * class_of->attributes.count, &items));
    for (size_t slot = 0; slot < class_of->attributes.count; slot++) {
        const tsvm_attribute *child = &class_of->attributes.items[slot];
        if (child->type->kind != TSVM_TYPE_CLASS)
            continue;
        if (by_name)
            TSVM_TRY(tsvm_lower_constant(l, tsvm_retain(child->name), string, &items[count++]));
        TSVM_TRY(tsvm_lower_get(l, container, slot, &items[count++]));
    }
    TSVM_TRY(by_name ? tsvm_type_new(&l->script->program->arena, TSVM_TYPE_DICT,
                                     (const tsvm_type *[]){string, interface}, 2, &type)
                     : tsvm_script_type_around(l->script, TSVM_TYPE_LIST, interface, &type));
    return tsvm_lower_value(l, by_name ? TSVM_NODE_DICT : TSVM_NODE_LIST, items, count, type, out);
}

static tsvm_status *lower_subscript(tsvm_lowering *l, const tsvm_syntax *syntax,
                                    const tsvm_type *hint, tsvm_ssa **out) {
    if (syntax->count != 2)
        return tsvm_error(TSVM_ERR_FORMAT, "expected one index, but found %u", syntax->count - 1);
    tsvm_ssa *object, *index;
    TSVM_TRY(tsvm_lower_expression(l, syntax->items[0], NULL, &object));
    bool is_tuple = object->type->kind == TSVM_TYPE_TUPLE;
    *out = object;
    if (syntax->items[1]->kind == TSVM_SYNTAX_SLICE && (is_tuple || tsvm_is_never(object)))
        return is_tuple ? slice_tuple(l, object, syntax->items[1], out) : NULL;
    TSVM_TRY(tsvm_lower_expression(l, syntax->items[1], NULL, &index));
    if (is_tuple)
        return index_tuple(l, object, index, out);
    if (tsvm_type_has_objects(object->type) && hint && hint->class_of &&
        hint->class_of->kind == TSVM_CLASS_INTERFACE)
        TSVM_TRY(gather_children(l, object, index->type->kind == TSVM_TYPE_STRING, hint, &object));
    return tsvm_lower_apply(l, "aten::__getitem__", (tsvm_ssa *[]){object, index}, 2, out);
}

/* ---- Any expression ------------------------------------------------------------------------ */

static tsvm_status *lower_compound(tsvm_lowering *l, const tsvm_syntax *syntax,
                                   const tsvm_type *hint, tsvm_ssa **out) {
    tsvm_definition *member;
    switch (syntax->kind) {
    case TSVM_SYNTAX_NAME:
        return lower_name(l, syntax->name, out);
    case TSVM_SYNTAX_QUALIFIED:
        TSVM_TRY(tsvm_script_enum_member(l->script, syntax->name, &member));
        return lower_member(l, member, out);
    case TSVM_SYNTAX_TUPLE:
        return lower_tuple(l, syntax, hint_for(hint, TSVM_TYPE_TUPLE), out);
    case TSVM_SYNTAX_LIST:
    case TSVM_SYNTAX_DICT:
        return lower_container(l, syntax, hint, out);
    case TSVM_SYNTAX_ATTRIBUTE:
        return lower_dotted(l, syntax, out);
    case TSVM_SYNTAX_CALL:
        return tsvm_lower_call(l, syntax, hint, out);
    case TSVM_SYNTAX_SUBSCRIPT:
        return lower_subscript(l, syntax, hint, out);
    case TSVM_SYNTAX_KEYWORD:
        return tsvm_error(TSVM_ERR_FORMAT, "only an operator takes keyword arguments");
    case TSVM_SYNTAX_SLICE:
        return tsvm_error(TSVM_ERR_FORMAT, "only a tuple is sliced with a colon");
    default:
        return lower_literal(l, syntax, out);
    }
}

tsvm_status *tsvm_lower_expression(tsvm_lowering *l, const tsvm_syntax *syntax,
                                   const tsvm_type *hint, tsvm_ssa **out) {
    uint32_t outer = l->script->location.offset;
    l->script->location.offset = syntax->offset;
    TSVM_TRY(lower_compound(l, syntax, hint, out));
    l->script->location.offset = outer;
    return NULL;
}

tsvm_status *tsvm_lower_as(tsvm_lowering *l, const tsvm_syntax *syntax, const tsvm_type *type,
                           tsvm_ssa **out) {
    TSVM_TRY(tsvm_lower_expression(l, syntax, type, out));
    return tsvm_lower_coerce(l, *out, type, out);
}
