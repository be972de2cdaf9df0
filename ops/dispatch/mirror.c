/* Copies the tensors of a value to a device, and the containers around them. */
#include "ops/dispatch/mirror.h"

#include "vm/value/type.h"

tsvm_status *tsvm_mirror_add(tsvm_mirror *mirror, tsvm_ref *original, tsvm_ref *image) {
    TSVM_TRY(TSVM_PUSH(&mirror->reflections, (tsvm_reflection){original, image}));
    tsvm_ref_retain(original);
    tsvm_ref_retain(image);
    return tsvm_map_put(&mirror->images, original, TSVM_BY_ADDRESS, image);
}

/* Takes `image`. */
static tsvm_status *adopt(tsvm_mirror *mirror, tsvm_ref *original, tsvm_ref *image) {
    tsvm_status *status = tsvm_mirror_add(mirror, original, image);
    tsvm_ref_release(image);
    return status;
}

static tsvm_status *mirror_storage(tsvm_mirror *mirror, tsvm_storage *storage, tsvm_storage **out) {
    if ((*out = tsvm_map_get(&mirror->images, storage, TSVM_BY_ADDRESS)))
        return NULL;
    TSVM_TRY(tsvm_exec_allocate(mirror->exec, mirror->device, storage->bytes, out));
    /* An argument's copy stands for the host's memory, and may no more be resized than that. */
    (*out)->seen_by_host = mirror->reason == TSVM_FOR_ARGUMENT && storage->seen_by_host;
    TSVM_TRY(adopt(mirror, &storage->ref, &(*out)->ref));
    return tsvm_cuda_copy_storage(mirror->exec, mirror->reason, *out, storage, storage->bytes);
}

static tsvm_status *mirror_tensor(tsvm_mirror *mirror, tsvm_tensor *tensor, tsvm_value *out) {
    if (tensor->undefined || tsvm_same_device(tsvm_device_of(tensor), mirror->device) ||
        (mirror->only_from_host && tensor->storage->backend))
        return NULL;
    tsvm_storage *storage;
    tsvm_tensor *image;
    TSVM_TRY(mirror_storage(mirror, tensor->storage, &storage));
    TSVM_TRY(tsvm_tensor_over(storage, tensor->dtype, tensor->rank, tensor->size, tensor->stride,
                              tensor->offset, &image));
    image->wrapped_number = tensor->wrapped_number;
    *out = tsvm_of_tensor(image);
    return adopt(mirror, &tensor->ref, &image->ref);
}

/* A new container with the same children. On failure `out` may hold a part of it. */
static tsvm_status *copy_container(tsvm_value container, tsvm_value *out) {
    size_t count;
    const tsvm_value *children = tsvm_children(container, &count);
    if (container.kind == TSVM_DICT) {
        TSVM_TRY(tsvm_dict_new(out));
        out->dict->type_hash = container.dict->type_hash;
        for (size_t i = 0; i < count; i += 2)
            TSVM_TRY(
                tsvm_dict_set(out->dict, tsvm_retain(children[i]), tsvm_retain(children[i + 1])));
        return NULL;
    }
    if (container.kind == TSVM_OBJECT) {
        TSVM_TRY(tsvm_object_new(container.object->class_of, out));
        if ((out->object->keeper = container.object->keeper))
            tsvm_ref_retain(out->object->keeper);
    } else {
        TSVM_TRY((container.kind == TSVM_LIST ? tsvm_list_new : tsvm_tuple_new)(count, out));
        out->list->type_hash = container.list->type_hash;
    }
    tsvm_value *copies = tsvm_children(*out, &count);
    for (size_t i = 0; i < count; i++)
        copies[i] = tsvm_retain(children[i]);
    return NULL;
}

/* `copy` stays None until a child has moved. */
static tsvm_status *mirror_children(tsvm_mirror *mirror, tsvm_value container, tsvm_value *copy) {
    size_t count;
    const tsvm_value *children = tsvm_children(container, &count);
    for (size_t i = 0; i < count; i++) {
        tsvm_value image;
        TSVM_TRY(tsvm_mirror_value(mirror, children[i], &image));
        if (!tsvm_is_counted(image) || image.ref == children[i].ref)
            continue;
        if (copy->kind == TSVM_NONE)
            TSVM_TRY(copy_container(container, copy));
        tsvm_assign(&tsvm_children(*copy, &count)[i], tsvm_retain(image));
    }
    if (copy->kind == TSVM_DICT)
        tsvm_dict_reindex(copy->dict);
    return NULL;
}

static tsvm_status *mirror_container(tsvm_mirror *mirror, tsvm_value container, tsvm_value *out) {
    if (mirror->depth == TSVM_MAX_NESTING)
        return tsvm_error(TSVM_ERR_LIMIT, "a value is nested more than %d deep", TSVM_MAX_NESTING);
    tsvm_value copy = tsvm_none();
    mirror->depth++;
    tsvm_status *status = mirror_children(mirror, container, &copy);
    mirror->depth--;
    if (copy.kind != TSVM_NONE)
        *out = copy;
    if (!status)
        status = tsvm_mirror_add(mirror, container.ref, out->ref);
    tsvm_release(copy);
    return status;
}

tsvm_status *tsvm_mirror_value(tsvm_mirror *mirror, tsvm_value value, tsvm_value *out) {
    *out = value;
    /* A submodule keeps its place and its identity. */
    if (value.kind < TSVM_TENSOR || value.kind == TSVM_OPAQUE ||
        (value.kind == TSVM_OBJECT && value.object->class_of->kind == TSVM_CLASS_MODULE))
        return NULL;
    tsvm_ref *known = tsvm_map_get(&mirror->images, value.ref, TSVM_BY_ADDRESS);
    if (known) {
        out->ref = known;
        return NULL;
    }
    return value.kind == TSVM_TENSOR ? mirror_tensor(mirror, value.tensor, out)
                                     : mirror_container(mirror, value, out);
}

void tsvm_mirror_note_write(tsvm_mirror *mirror, tsvm_value image) {
    for (size_t i = 0; image.kind == TSVM_LIST && i < image.list->count; i++)
        if (image.list->items[i].kind == TSVM_TENSOR)
            tsvm_mirror_note_write(mirror, image.list->items[i]);
    for (size_t i = 0; image.kind == TSVM_TENSOR && i < mirror->reflections.count; i++)
        if (mirror->reflections.items[i].image == &image.tensor->storage->ref)
            mirror->reflections.items[i].written = true;
}

tsvm_status *tsvm_mirror_write_back(tsvm_mirror *mirror) {
    for (size_t i = 0; i < mirror->reflections.count; i++) {
        const tsvm_reflection *reflection = &mirror->reflections.items[i];
        if (!reflection->written || reflection->original->sealed)
            continue;
        tsvm_storage *original = (tsvm_storage *)reflection->original;
        const tsvm_storage *image = (const tsvm_storage *)reflection->image;
        if (original->copy_on_write)
            TSVM_TRY(tsvm_storage_reallocate(original, original->bytes));
        TSVM_TRY(tsvm_cuda_copy_storage(mirror->exec, mirror->reason, original, image,
                                        original->bytes < image->bytes ? original->bytes
                                                                       : image->bytes));
    }
    return NULL;
}

void tsvm_mirror_clear(tsvm_mirror *mirror) {
    for (size_t i = 0; i < mirror->reflections.count; i++) {
        tsvm_ref_release(mirror->reflections.items[i].original);
        tsvm_ref_release(mirror->reflections.items[i].image);
    }
    tsvm_free(mirror->reflections.items);
    tsvm_map_free(&mirror->images);
    *mirror = (tsvm_mirror){0};
}

tsvm_status *tsvm_cuda_move(tsvm_exec *exec, tsvm_value value, tsvm_device device,
                            tsvm_copy_reason reason, tsvm_value *out) {
    tsvm_mirror mirror = {exec, device, reason};
    tsvm_status *status = tsvm_mirror_value(&mirror, value, &value);
    if (!status)
        *out = tsvm_retain(value);
    tsvm_mirror_clear(&mirror);
    return status;
}
