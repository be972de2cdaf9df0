/* Storages: who owns their bytes, and how they get bytes of their own. */
#include "vm/value/eviction.h"

static inline tsvm_status *wrap(void *data, size_t bytes, tsvm_release_fn *release, void *owner,
                                tsvm_storage **out) {
    tsvm_storage *storage;
    TSVM_TRY(tsvm_ref_new(TSVM_STORAGE, sizeof *storage, &storage));
    storage->data = data;
    storage->bytes = bytes;
    storage->device = (tsvm_device){0};
    storage->copy_on_write = storage->owned_by_host = false;
    atomic_init(&storage->borrowers, 0);
    storage->backend = NULL;
    storage->release = release;
    storage->owner = owner;
    *out = storage;
    return NULL;
}

tsvm_status *tsvm_storage_wrap(void *data, size_t bytes, tsvm_release_fn *release, void *owner,
                               tsvm_storage **out) {
    return wrap(data, bytes, release, owner, out);
}

tsvm_status *tsvm_storage_new(size_t bytes, tsvm_storage **out) {
    void *data;
    TSVM_TRY(tsvm_alloc(bytes, &data));
    tsvm_status *status = wrap(data, bytes, tsvm_free, data, out);
    if (status)
        tsvm_free(data);
    return status;
}

static void release_keeper(void *keeper) {
    tsvm_ref_release(keeper);
}

tsvm_status *tsvm_storage_borrow(const void *data, size_t bytes, tsvm_ref *keeper,
                                 tsvm_storage **out) {
    TSVM_TRY(tsvm_storage_wrap((void *)data, bytes, keeper ? release_keeper : NULL, keeper, out));
    if (keeper)
        tsvm_ref_retain(keeper);
    (*out)->copy_on_write = true;
    return NULL;
}

tsvm_ref *tsvm_storage_keeper(const tsvm_storage *storage) {
    return storage->release == release_keeper ? storage->owner : NULL;
}

tsvm_status *tsvm_storage_duplicate(const tsvm_storage *source, size_t bytes, tsvm_storage **out) {
    if (source->backend)
        return source->backend->duplicate(source, bytes, out);
    TSVM_TRY(tsvm_storage_new(bytes, out));
    size_t kept = source->bytes < bytes ? source->bytes : bytes;
    tsvm_storage_pin(source);
    if (kept)
        memcpy((*out)->data, source->data, kept);
    tsvm_storage_unpin(source);
    memset((char *)(*out)->data + kept, 0, bytes - kept);
    return NULL;
}

tsvm_status *tsvm_storage_reallocate(tsvm_storage *storage, size_t bytes) {
    tsvm_storage *fresh;
    TSVM_TRY(tsvm_storage_duplicate(storage, bytes, &fresh));
    if (storage->release)
        storage->release(storage->owner);
    storage->data = fresh->data;
    storage->bytes = fresh->bytes;
    storage->copy_on_write = false;
    storage->release = fresh->release;
    storage->owner = fresh->owner;
    tsvm_free(fresh);
    return NULL;
}
