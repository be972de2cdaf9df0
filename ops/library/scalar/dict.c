/* Dicts. Each row stands for PyTorch's rows for each type of key. */
#include "vm/operator/call.h"

static tsvm_dict *self_of(const tsvm_op_call *call) {
    return call->args[0].dict;
}

static tsvm_dict_entry *entry_of(const tsvm_op_call *call) {
    return tsvm_dict_find(self_of(call), call->args[1]);
}

static tsvm_status *missing_key(tsvm_value key) {
    tsvm_text shown = {0};
    tsvm_text_add_brief(&shown, key);
    tsvm_status *status = tsvm_error(TSVM_ERR_INDEX, "KeyError: %s", tsvm_text_string(&shown));
    tsvm_text_free(&shown);
    return status;
}

static tsvm_status *op_len(tsvm_op_call *call) {
    return tsvm_return_int(call, (int64_t)self_of(call)->count);
}

static tsvm_status *op_contains(tsvm_op_call *call) {
    return tsvm_return_bool(call, entry_of(call) != NULL);
}

enum { MUST_EXIST = 1, REMOVES = 2 };

/* A third argument is the default. */
static tsvm_status *op_get(tsvm_op_call *call) {
    tsvm_dict_entry *entry = entry_of(call);
    if (!entry && call->op->variant & MUST_EXIST)
        return missing_key(call->args[1]);
    if (!entry)
        return tsvm_return(call, call->arg_count > 2 ? call->args[2] : tsvm_none());
    if (call->op->schema.result_count)
        TSVM_TRY(tsvm_return(call, entry->item));
    if (call->op->variant & REMOVES)
        tsvm_dict_remove(self_of(call), entry);
    return NULL;
}

static tsvm_status *set(tsvm_dict *dict, tsvm_value key, tsvm_value item) {
    return tsvm_dict_set(dict, tsvm_retain(key), tsvm_retain(item));
}

static tsvm_status *op_set(tsvm_op_call *call) {
    return set(self_of(call), call->args[1], call->args[2]);
}

static tsvm_status *op_setdefault(tsvm_op_call *call) {
    const tsvm_dict_entry *entry = entry_of(call);
    TSVM_TRY(entry ? NULL : op_set(call));
    return tsvm_return(call, entry ? entry->item : call->args[2]);
}

static tsvm_status *make_pair(const tsvm_dict_entry *entry, tsvm_value *out) {
    TSVM_TRY(tsvm_tuple_new(2, out));
    out->list->items[0] = tsvm_retain(entry->key);
    out->list->items[1] = tsvm_retain(entry->item);
    return NULL;
}

/* TorchScript takes the first item, where Python takes the last. */
static tsvm_status *op_popitem(tsvm_op_call *call) {
    tsvm_dict *dict = self_of(call);
    if (dict->count == 0)
        return tsvm_error(TSVM_ERR_INDEX, "popitem(): dictionary is empty");
    TSVM_TRY(make_pair(&dict->entries[dict->first], tsvm_next_result(call)));
    tsvm_dict_remove(dict, &dict->entries[dict->first]);
    return NULL;
}

static tsvm_status *op_clear(tsvm_op_call *call) {
    tsvm_dict_clear(self_of(call));
    return NULL;
}

static tsvm_status *update(tsvm_dict *dict, tsvm_dict *source) {
    const tsvm_dict_entry *entries = tsvm_dict_entries(source);
    for (size_t i = 0; dict != source && i < source->count; i++)
        TSVM_TRY(set(dict, entries[i].key, entries[i].item));
    return NULL;
}

static tsvm_status *op_update(tsvm_op_call *call) {
    return update(self_of(call), call->args[1].dict);
}

/* From nothing, from a dict, or from a list of pairs. */
static tsvm_status *op_new(tsvm_op_call *call) {
    tsvm_value *result = tsvm_next_result(call);
    TSVM_TRY(tsvm_dict_new(result));
    if (call->arg_count == 0)
        return NULL;
    if (call->args[0].kind == TSVM_DICT)
        return update(result->dict, self_of(call));
    const tsvm_list *pairs = tsvm_arg_list(call, 0);
    for (size_t i = 0; i < pairs->count; i++)
        TSVM_TRY(set(result->dict, pairs->items[i].list->items[0], pairs->items[i].list->items[1]));
    return NULL;
}

enum { KEYS, VALUES, ITEMS };

static tsvm_status *op_list(tsvm_op_call *call) {
    tsvm_dict *dict = self_of(call);
    tsvm_list *list;
    TSVM_TRY(tsvm_return_new_list(call, dict->count, &list));
    for (size_t i = 0; i < dict->count; i++) {
        const tsvm_dict_entry *entry = &tsvm_dict_entries(dict)[i];
        if (call->op->variant == ITEMS)
            TSVM_TRY(make_pair(entry, &list->items[i]));
        else
            list->items[i] = tsvm_retain(call->op->variant == KEYS ? entry->key : entry->item);
    }
    return NULL;
}

enum {
    LOOKS = TSVM_OP_ANY_DEVICE,
    MOVES = LOOKS | TSVM_OP_MAY_ALIAS_ANY,
};

const tsvm_op_def tsvm_dict_ops[] = {
    {"aten::len.Dict(Dict(tKey, t) self) -> int", op_len, TSVM_OP_ANY_DEVICE},
    {"aten::__contains__.Dict(Dict(tKey, t) dict, tKey key) -> bool", op_contains, LOOKS},
    {"aten::__getitem__.Dict(Dict(tKey, t) self, tKey key) -> t(*)", op_get, MOVES, MUST_EXIST},
    {"aten::get.Dict(Dict(tKey, t) self, tKey key) -> t(*)?", op_get, MOVES},
    {"aten::get.default(Dict(tKey, t) self, tKey key, t default_value) -> t(*)", op_get, MOVES},
    {"aten::pop.Dict(Dict(tKey, t)(a!) self, tKey key) -> t(*)", op_get, MOVES,
     MUST_EXIST | REMOVES},
    {"aten::pop.Dict_default(Dict(tKey, t)(a!) self, tKey key, t default_value) -> t(*)", op_get,
     MOVES, REMOVES},
    {"aten::Delete.Dict(Dict(tKey, t)(a!) self, tKey key) -> ()", op_get, LOOKS,
     MUST_EXIST | REMOVES},
    {"aten::_set_item.Dict(Dict(tKey, t)(a!) l, tKey(b -> *) idx, t(c -> *) v) -> ()", op_set,
     MOVES},
    {"aten::setdefault.Dict(Dict(tKey, t)(a!) self, tKey(b -> *) key, t(c -> *) default_value) -> t(*)",
     op_setdefault, MOVES},
    {"aten::popitem.Dict(Dict(tKey, t)(a!) self) -> ((tKey, t))", op_popitem, MOVES},
    {"aten::clear.Dict(Dict(tKey, t)(a!) self) -> ()", op_clear, TSVM_OP_ANY_DEVICE},
    {"aten::update.Dict(Dict(tKey, t)(a!) self, Dict(tKey, t) to_add) -> ()", op_update, MOVES},
    {"aten::dict() -> Dict(str, Tensor)", op_new},
    {"aten::dict.pairs((tKey, tVal)[] inputs) -> Dict(tKey, tVal)", op_new, MOVES},
    {"aten::dict.Dict(Dict(tKey, t)(a) self) -> Dict(tKey, t)", op_new, MOVES},
    {"aten::copy.Dict(Dict(tKey, t)(a) self) -> Dict(tKey, t)", op_new, MOVES},
    {"aten::keys.Dict(Dict(tKey, t) self) -> tKey[](*)", op_list, MOVES, KEYS},
    {"aten::values.Dict(Dict(tKey, t) self) -> t[](*)", op_list, MOVES, VALUES},
    {"aten::items.Dict(Dict(tKey, t) self) -> ((tKey, t)[])", op_list, MOVES, ITEMS},
    {0},
};
