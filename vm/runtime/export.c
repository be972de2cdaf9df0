/* Containers are made private first. Counts then tell which tensors the model can still reach. */
#include "vm/runtime/export.h"

#include <stdlib.h>

#include "vm/device/unshare.h"
#include "vm/value/copy.h"

typedef struct {
    tsvm_export_request request;
    int depth;
    bool may_cycle;
    /* The slots of tensors that have other references, and the dicts that may have them as keys. */
    TSVM_ARRAY(tsvm_value *) doubtful;
    TSVM_ARRAY(tsvm_dict *) dicts;
    TSVM_ARRAY(tsvm_tensor *) to_copy;
} exporter;

static tsvm_status *hand_over(tsvm_storage *storage) {
    if (storage->copy_on_write)
        TSVM_TRY(tsvm_storage_reallocate(storage, storage->bytes));
    storage->owned_by_host = true;
    return NULL;
}

static tsvm_status *export_tensor(exporter *e, tsvm_value *slot, bool in_object) {
    const tsvm_tensor *tensor = slot->tensor;
    tsvm_storage *storage = tensor->storage;
    if (tensor->undefined && !in_object) {
        tsvm_assign(slot, tsvm_none());
        return NULL;
    }
    if (storage->owned_by_host && !tensor->on_loan)
        return NULL;
    if (e->request.mode == TSVM_EXPORT_WHOLE ||
        (tsvm_ref_is_unique(&tensor->ref) && tsvm_ref_is_unique(&storage->ref) &&
         !storage->copy_on_write))
        return hand_over(storage);
    return TSVM_PUSH(&e->doubtful, slot);
}

static tsvm_status *make_private(exporter *e, tsvm_value *slot) {
    tsvm_value own;
    if (e->request.mode == TSVM_EXPORT_WHOLE)
        own = tsvm_retain(*slot);
    else
        TSVM_TRY(tsvm_copy_shallow(*slot, &own));
    tsvm_status *status =
        tsvm_map_put(&e->request.replacements, slot->ref, TSVM_BY_ADDRESS, own.ref);
    tsvm_assign(slot, own);
    return status;
}

/* An object or a future needs its module, and may gain a cycle whenever it is passed back. */
static void attach_to_module(exporter *e, tsvm_value value, tsvm_ref **keeper) {
    if (!*keeper && e->request.keeper) {
        *keeper = e->request.keeper;
        tsvm_ref_retain(*keeper);
    }
    e->may_cycle |= value.kind != TSVM_OBJECT || tsvm_type_may_cycle(value.object->class_of->type);
}

static tsvm_status *export_value(exporter *e, tsvm_value *slot, bool in_object) {
    if (!tsvm_is_counted(*slot))
        return NULL;
    if (slot->kind == TSVM_TENSOR)
        return export_tensor(e, slot, in_object);
    bool holds_values = tsvm_is_container(*slot) || tsvm_future_of(*slot);
    tsvm_ref *known = tsvm_map_get(&e->request.replacements, slot->ref, TSVM_BY_ADDRESS);
    if (known) {
        e->may_cycle |= holds_values;
        tsvm_assign(slot, tsvm_retain(tsvm_of_ref(known)));
        return NULL;
    }
    if (holds_values ? !tsvm_ref_is_unique(slot->ref) : slot->ref->sealed)
        TSVM_TRY(make_private(e, slot));
    if (!holds_values)
        return NULL;
    if (e->depth++ > TSVM_MAX_NESTING)
        return tsvm_nested_too_deep();
    tsvm_ref **keeper = tsvm_keeper_of(*slot);
    if (keeper)
        attach_to_module(e, *slot, keeper);
    size_t count, doubtful = e->doubtful.count;
    tsvm_value *children = tsvm_referents(*slot, &count);
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(export_value(e, &children[i], in_object || keeper));
    e->depth--;
    return slot->kind == TSVM_DICT && e->doubtful.count > doubtful
               ? TSVM_PUSH(&e->dicts, slot->dict)
               : NULL;
}

static int compare_addresses(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static int by_storage_and_tensor(const void *left, const void *right) {
    const tsvm_tensor *a = (*(tsvm_value *const *)left)->tensor;
    const tsvm_tensor *b = (*(tsvm_value *const *)right)->tensor;
    return a->storage == b->storage ? compare_addresses(a, b)
                                    : compare_addresses(a->storage, b->storage);
}

/* How many slots from the first on hold the same tensor. */
static size_t count_same(tsvm_value *const *slots, size_t count) {
    size_t same = 1;
    while (same < count && slots[same]->tensor == slots[0]->tensor)
        same++;
    return same;
}

static bool is_counted_just(const tsvm_ref *ref, size_t count) {
    return !ref->sealed && atomic_load(&ref->count) == count;
}

/* Whether these slots, which share a storage, hold the only references to it. */
static bool are_private(tsvm_value *const *slots, size_t count) {
    size_t tensors = 0;
    for (size_t at = 0, same; at < count; at += same, tensors++) {
        same = count_same(slots + at, count - at);
        if (!is_counted_just(slots[at]->ref, same))
            return false;
    }
    const tsvm_storage *storage = slots[0]->tensor->storage;
    return is_counted_just(&storage->ref, tensors) && !storage->copy_on_write;
}

static tsvm_status *export_views(exporter *e, tsvm_value *const *slots, size_t count) {
    tsvm_storage *storage = slots[0]->tensor->storage;
    if (are_private(slots, count))
        return hand_over(storage);
    bool copies =
        storage->ref.sealed || (e->request.mode == TSVM_EXPORT_RESULT && !storage->owned_by_host);
    if (!copies && storage->copy_on_write)
        TSVM_TRY(tsvm_storage_reallocate(storage, storage->bytes));
    for (size_t at = 0, same; at < count; at += same) {
        same = count_same(slots + at, count - at);
        tsvm_tensor *alias;
        TSVM_TRY(tsvm_tensor_alias(slots[at]->tensor, &alias));
        tsvm_assign(slots[at], tsvm_of_tensor(alias));
        for (size_t i = 1; i < same; i++)
            tsvm_assign(slots[at + i], tsvm_retain(*slots[at]));
        TSVM_TRY(copies ? TSVM_PUSH(&e->to_copy, alias) : NULL);
    }
    return NULL;
}

static tsvm_status *export_doubtful(exporter *e) {
    tsvm_value **slots = e->doubtful.items;
    size_t count = e->doubtful.count;
    if (count > 1)
        qsort(slots, count, sizeof *slots, by_storage_and_tensor);
    for (size_t first = 0, next = 0; first < count; first = next) {
        while (next < count && slots[next]->tensor->storage == slots[first]->tensor->storage)
            next++;
        TSVM_TRY(export_views(e, slots + first, next - first));
    }
    for (size_t i = 0; i < e->dicts.count; i++)
        tsvm_dict_reindex(e->dicts.items[i]);
    TSVM_TRY(tsvm_unshare(e->request.exec, e->to_copy.items, e->to_copy.count, TSVM_KEEP_STRIDES));
    for (size_t i = 0; i < e->to_copy.count; i++)
        e->to_copy.items[i]->storage->owned_by_host = true;
    return NULL;
}

tsvm_status *tsvm_export(tsvm_value *slot, tsvm_export_request request) {
    exporter e = {request};
    tsvm_status *status = export_value(&e, slot, false);
    if (e.doubtful.count > 0) {
        status = status ? status : export_doubtful(&e);
        tsvm_free(e.doubtful.items);
        tsvm_free(e.dicts.items);
        tsvm_free(e.to_copy.items);
    }
    if (e.may_cycle)
        slot->ref->may_cycle = true;
    tsvm_map_free(&e.request.replacements);
    return status;
}
