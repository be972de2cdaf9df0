/* Copying and sealing graphs of values. */
#include "vm/value/copy.h"

#include "vm/value/cycles.h"
#include "vm/value/tensor.h"

typedef struct {
    tsvm_copy_mode mode;
    tsvm_ref *keeper;
    tsvm_map seen; /* from each original to its copy */
    int depth;
} walk;

tsvm_status *tsvm_nested_too_deep(void) {
    return tsvm_error(TSVM_ERR_LIMIT, "a value is nested more than %d deep", TSVM_MAX_NESTING);
}

static void keep(tsvm_ref **slot, tsvm_ref *keeper) {
    if (*slot || !keeper)
        return;
    tsvm_ref_retain(keeper);
    *slot = keeper;
}

/* What stands for `ref` in the copy, if there is one yet, with a new reference; else NULL.
 */
static tsvm_ref *known_copy(const walk *state, tsvm_ref *ref) {
    bool shared = ref->sealed && state->mode != TSVM_COPY_ALL;
    tsvm_ref *copy = shared ? ref : tsvm_map_get(&state->seen, ref, TSVM_BY_ADDRESS);
    if (copy)
        tsvm_ref_retain(copy);
    return copy;
}

static tsvm_status *copy_storage(walk *state, tsvm_storage *source, tsvm_storage **out) {
    if ((*out = (tsvm_storage *)known_copy(state, &source->ref)))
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

static tsvm_status *copy_tensor(walk *state, const tsvm_tensor *source, tsvm_value *out) {
    tsvm_storage *storage;
    tsvm_tensor *tensor;
    TSVM_TRY(copy_storage(state, source->storage, &storage));
    TSVM_TRY(tsvm_tensor_derive(source, storage, source->offset, &tensor));
    *out = tsvm_of_tensor(tensor);
    return NULL;
}

static tsvm_status *copy_opaque(const walk *state, tsvm_value value, tsvm_value *out) {
    const tsvm_future *source = tsvm_future_of(value);
    if (!source)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "a %s can't be copied",
                          value.opaque->class_of->name);
    tsvm_future *future;
    TSVM_TRY(tsvm_future_new(source->type, out, &future));
    keep(&future->keeper, source->keeper ? source->keeper : state->keeper);
    future->pending = source->pending;
    future->error = tsvm_status_copy(source->error);
    return NULL;
}

/* A container's copy starts with harmless children, for the caller to replace. */
static tsvm_status *copy_one(walk *state, tsvm_value value, tsvm_value *out) {
    switch (value.kind) {
    case TSVM_COMPLEX:
        return tsvm_complex_new(value.z->real, value.z->imaginary, out);
    case TSVM_STRING:
        return tsvm_string_new(value.string->bytes, value.string->length, out);
    case TSVM_TENSOR:
        return copy_tensor(state, value.tensor, out);
    case TSVM_TUPLE:
        return tsvm_tuple_new(value.list->count, out);
    case TSVM_LIST:
        TSVM_TRY(tsvm_list_new(value.list->count, out));
        out->list->type = value.list->type;
        return NULL;
    case TSVM_DICT:
        TSVM_TRY(tsvm_dict_new(out));
        out->dict->type = value.dict->type;
        for (size_t i = 0; i < value.dict->count; i++)
            TSVM_TRY(tsvm_dict_set(out->dict, tsvm_of_int((int64_t)i), tsvm_none()));
        return NULL;
    case TSVM_OBJECT:
        TSVM_TRY(tsvm_object_new(value.object->class_of, out));
        keep(&out->object->keeper, value.object->keeper ? value.object->keeper : state->keeper);
        return NULL;
    default:
        return copy_opaque(state, value, out);
    }
}

/* On failure `out` may hold a part of the copy. */
static tsvm_status *copy_value(walk *state, tsvm_value value, tsvm_value *out) {
    bool immutable = value.kind == TSVM_STRING || value.kind == TSVM_COMPLEX ||
                     (value.kind == TSVM_OPAQUE && !tsvm_future_of(value));
    if (!tsvm_is_counted(value) || (state->mode != TSVM_COPY_ALL && immutable)) {
        *out = tsvm_retain(value);
        return NULL;
    }
    tsvm_ref *known = known_copy(state, value.ref);
    if (known) {
        *out = tsvm_of_ref(known);
        return NULL;
    }
    TSVM_TRY(copy_one(state, value, out));
    TSVM_TRY(tsvm_map_put(&state->seen, value.ref, TSVM_BY_ADDRESS, out->ref));
    if (state->depth++ == TSVM_MAX_NESTING)
        return tsvm_nested_too_deep();
    size_t count;
    tsvm_value *sources = tsvm_referents(value, &count), *targets = tsvm_referents(*out, &count);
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
        tsvm_release_graph(copy);
    else
        *out = copy;
    return status;
}

tsvm_status *tsvm_copy_shallow(tsvm_value value, tsvm_value *out) {
    tsvm_value copy = tsvm_none();
    tsvm_status *status = copy_one(&(walk){0}, value, &copy);
    if (status) {
        tsvm_release(copy);
        return status;
    }
    size_t count;
    tsvm_value *sources = tsvm_referents(value, &count), *targets = tsvm_referents(copy, &count);
    for (size_t i = 0; i < count; i++)
        targets[i] = tsvm_retain(sources[i]);
    if (copy.kind == TSVM_DICT)
        tsvm_dict_reindex(copy.dict);
    *out = copy;
    return NULL;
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
