/* Copying, exporting and sealing graphs of values. */
#include "vm/value/copy.h"

#include "vm/value/eviction.h"
#include "vm/value/future.h"
#include "vm/value/tensor.h"

typedef struct {
    tsvm_copy_mode mode;
    tsvm_ref *keeper;
    tsvm_map seen; /* from each original to its copy */
    int depth;
} walk;

static tsvm_status *too_deep(void) {
    return tsvm_error(TSVM_ERR_LIMIT, "a value is nested more than %d deep", TSVM_MAX_NESTING);
}

static void keep(tsvm_ref **slot, tsvm_ref *keeper) {
    if (*slot || !keeper)
        return;
    tsvm_ref_retain(keeper);
    *slot = keeper;
}

/* What stands for `ref` in the copy, if that is settled already, with a new reference; else NULL.
 */
static tsvm_ref *settled(const walk *state, tsvm_ref *ref) {
    bool shared = ref->sealed && state->mode != TSVM_COPY_ALL;
    tsvm_ref *copy = shared ? ref : tsvm_map_get(&state->seen, ref, TSVM_BY_ADDRESS);
    if (copy)
        tsvm_ref_retain(copy);
    return copy;
}

static tsvm_status *copy_storage(walk *state, tsvm_storage *source, tsvm_storage **out) {
    if ((*out = (tsvm_storage *)settled(state, &source->ref)))
        return NULL;
    tsvm_ref *lender = NULL;
    if (state->mode == TSVM_COPY_ON_WRITE)
        lender = &source->ref;
    else if (state->mode == TSVM_COPY_UNSEALED)
        lender = tsvm_storage_keeper(source);
    TSVM_TRY(lender ? tsvm_storage_borrow(source->data, source->bytes, lender, out)
                    : tsvm_storage_duplicate(source, source->bytes, out));
    (*out)->device = source->device;
    (*out)->backend = source->backend;
    tsvm_status *status = tsvm_map_put(&state->seen, source, TSVM_BY_ADDRESS, *out);
    if (status)
        tsvm_ref_release(&(*out)->ref);
    return status;
}

/* Takes `storage`. */
static tsvm_status *tensor_like(const tsvm_tensor *like, tsvm_storage *storage, int64_t offset,
                                tsvm_value *out) {
    tsvm_tensor *tensor;
    TSVM_TRY(
        tsvm_tensor_adopt(storage, like->dtype, like->rank, like->size, like->stride, &tensor));
    tensor->offset = offset;
    tensor->undefined = like->undefined;
    *out = tsvm_of_tensor(tensor);
    return NULL;
}

/* A container's copy starts with harmless children, for the caller to replace. */
static tsvm_status *copy_one(walk *state, tsvm_value value, tsvm_value *out) {
    switch (value.kind) {
    case TSVM_COMPLEX:
        return tsvm_complex_new(value.z->real, value.z->imaginary, out);
    case TSVM_STRING:
        return tsvm_string_new(value.string->bytes, value.string->length, out);
    case TSVM_TENSOR: {
        tsvm_storage *storage;
        TSVM_TRY(copy_storage(state, value.tensor->storage, &storage));
        return tensor_like(value.tensor, storage, value.tensor->offset, out);
    }
    case TSVM_TUPLE:
        return tsvm_tuple_new(value.list->count, out);
    case TSVM_LIST:
        TSVM_TRY(tsvm_list_new(value.list->count, out));
        out->list->type_hash = value.list->type_hash;
        return NULL;
    case TSVM_DICT:
        TSVM_TRY(tsvm_dict_new(out));
        out->dict->type_hash = value.dict->type_hash;
        for (size_t i = 0; i < value.dict->count; i++)
            TSVM_TRY(tsvm_dict_set(out->dict, tsvm_of_int((int64_t)i), tsvm_none()));
        return NULL;
    case TSVM_OBJECT:
        TSVM_TRY(tsvm_object_new(value.object->class_of, out));
        keep(&out->object->keeper, value.object->keeper ? value.object->keeper : state->keeper);
        return NULL;
    default:
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "a %s can't be copied",
                          value.opaque->class_of->name);
    }
}

/* On failure `out` may hold a part of the copy. */
static tsvm_status *copy_value(walk *state, tsvm_value value, tsvm_value *out) {
    bool immutable = value.kind == TSVM_STRING || value.kind == TSVM_COMPLEX;
    if (!tsvm_is_counted(value) ||
        (state->mode != TSVM_COPY_ALL && (immutable || value.kind == TSVM_OPAQUE))) {
        *out = tsvm_retain(value);
        return NULL;
    }
    tsvm_ref *known = settled(state, value.ref);
    if (known) {
        *out = tsvm_of_ref(known);
        return NULL;
    }
    TSVM_TRY(copy_one(state, value, out));
    TSVM_TRY(tsvm_map_put(&state->seen, value.ref, TSVM_BY_ADDRESS, out->ref));
    if (state->depth++ == TSVM_MAX_NESTING)
        return too_deep();
    size_t count;
    tsvm_value *sources = tsvm_children(value, &count), *targets = tsvm_children(*out, &count);
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(copy_value(state, sources[i], &targets[i]));
    if (value.kind == TSVM_DICT)
        tsvm_dict_reindex(out->dict);
    state->depth--;
    return NULL;
}

tsvm_status *tsvm_copy_graph(tsvm_value value, tsvm_copy_mode mode, tsvm_ref *keeper,
                             tsvm_value *out) {
    walk state = {.mode = mode, .keeper = keeper};
    tsvm_value copy = tsvm_none();
    tsvm_status *status = copy_value(&state, value, &copy);
    tsvm_map_free(&state.seen);
    if (status)
        tsvm_release(copy);
    else
        *out = copy;
    return status;
}

/* Copies only the part of a constant's storage that the tensor reaches, where that is possible. */
static tsvm_status *copy_view(const tsvm_tensor *tensor, tsvm_value *out) {
    tsvm_storage *copy;
    if (tensor->storage->backend) {
        TSVM_TRY(tsvm_storage_duplicate(tensor->storage, tensor->storage->bytes, &copy));
        return tensor_like(tensor, copy, tensor->offset, out);
    }
    tsvm_storage reached = {.data = tsvm_data(tensor)};
    TSVM_TRY(tsvm_layout_bytes(tensor->dtype, tensor->rank, tensor->size, tensor->stride,
                               &reached.bytes));
    tsvm_storage_pin(tensor->storage);
    tsvm_status *status = tsvm_storage_duplicate(&reached, reached.bytes, &copy);
    tsvm_storage_unpin(tensor->storage);
    TSVM_TRY(status);
    return tensor_like(tensor, copy, 0, out);
}

static tsvm_status *export_tensor(tsvm_value *slot, bool in_object) {
    tsvm_value copy;
    if (slot->tensor->undefined && !in_object) {
        tsvm_assign(slot, tsvm_none());
        return NULL;
    }
    if (slot->tensor->storage->ref.sealed) {
        TSVM_TRY(copy_view(slot->tensor, &copy));
        tsvm_assign(slot, copy);
    }
    tsvm_storage *storage = slot->tensor->storage;
    if (storage->copy_on_write)
        TSVM_TRY(tsvm_storage_reallocate(storage, storage->bytes));
    /* Threads may share an argument that comes back as a result, so write only where needed. */
    if (!storage->seen_by_host)
        storage->seen_by_host = true;
    return NULL;
}

/* Replaces a container that the model can still reach by one with the same children. */
static tsvm_status *detach(walk *state, tsvm_value *slot) {
    tsvm_value copy = tsvm_none();
    tsvm_status *status = copy_one(state, *slot, &copy);
    if (!status)
        status = tsvm_map_put(&state->seen, slot->ref, TSVM_BY_ADDRESS, copy.ref);
    size_t count;
    tsvm_value *sources = tsvm_children(*slot, &count), *targets = tsvm_children(copy, &count);
    for (size_t i = 0; !status && i < count; i++)
        targets[i] = tsvm_retain(sources[i]);
    if (status)
        tsvm_release(copy);
    else
        tsvm_assign(slot, copy);
    return status;
}

static tsvm_status *export_value(walk *state, tsvm_value *slot, bool in_object) {
    if (!tsvm_is_counted(*slot))
        return NULL;
    if (slot->kind == TSVM_TENSOR)
        return export_tensor(slot, in_object);
    tsvm_future *future = tsvm_opaque_payload(*slot, &tsvm_future_class);
    if (future)
        keep(&future->keeper, state->keeper);
    tsvm_ref *known = settled(state, slot->ref);
    if (known) {
        tsvm_assign(slot, tsvm_of_ref(known));
        return NULL;
    }
    bool container = slot->kind >= TSVM_TUPLE && slot->kind <= TSVM_OBJECT;
    if (container ? !tsvm_ref_is_unique(slot->ref) : slot->ref->sealed)
        TSVM_TRY(detach(state, slot));
    if (slot->kind == TSVM_OBJECT)
        keep(&slot->object->keeper, state->keeper);
    if (state->depth++ == TSVM_MAX_NESTING)
        return too_deep();
    size_t count;
    tsvm_value *children = tsvm_children(*slot, &count);
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(export_value(state, &children[i], in_object || slot->kind == TSVM_OBJECT));
    if (slot->kind == TSVM_DICT)
        tsvm_dict_reindex(slot->dict);
    state->depth--;
    return NULL;
}

tsvm_status *tsvm_export(tsvm_value *slot, tsvm_ref *keeper) {
    walk state = {.mode = TSVM_COPY_ALL, .keeper = keeper};
    tsvm_status *status = export_value(&state, slot, false);
    tsvm_map_free(&state.seen);
    return status;
}

static tsvm_status *seal_one(tsvm_ref *ref, tsvm_sealed *sealed) {
    if (ref->sealed)
        return NULL;
    TSVM_TRY(TSVM_PUSH(sealed, ref));
    ref->sealed = true;
    return NULL;
}

tsvm_status *tsvm_seal(tsvm_value value, tsvm_sealed *sealed) {
    size_t next = sealed->count;
    if (tsvm_is_counted(value))
        TSVM_TRY(seal_one(value.ref, sealed));
    for (; next < sealed->count; next++) {
        tsvm_value part = tsvm_of_ref(sealed->items[next]);
        if (part.kind == TSVM_TENSOR)
            TSVM_TRY(seal_one(&part.tensor->storage->ref, sealed));
        size_t count;
        const tsvm_value *children = tsvm_children(part, &count);
        for (size_t i = 0; i < count; i++)
            if (tsvm_is_counted(children[i]))
                TSVM_TRY(seal_one(children[i].ref, sealed));
    }
    return NULL;
}

void tsvm_unseal(tsvm_sealed *sealed) {
    for (size_t i = 0; i < sealed->count; i++)
        sealed->items[i]->sealed = false;
    tsvm_free(sealed->items);
    *sealed = (tsvm_sealed){0};
}
