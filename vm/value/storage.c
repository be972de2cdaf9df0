/* Storages: who owns their bytes, and how they get bytes of their own. */
#include "vm/value/eviction.h"

/* A few bytes follow the storage in its own block, which halves what a small tensor costs. They
 * start a cache line on, and so are aligned as a block of their own would be. */
enum { EMBEDDED_AT = 64, MOST_EMBEDDED = 1024 };
_Static_assert(sizeof(tsvm_storage) <= EMBEDDED_AT, "the bytes come after the storage");

static inline void initialise(tsvm_storage *storage, void *data, size_t bytes,
                              tsvm_release_fn *release, void *owner) {
    storage->data = data;
    storage->bytes = bytes;
    storage->device = (tsvm_device){0};
    storage->copy_on_write = storage->owned_by_host = false;
    atomic_init(&storage->borrowers, 0);
    storage->backend = NULL;
    storage->release = release;
    storage->owner = owner;
    storage->variable = NULL;
}

tsvm_status *tsvm_storage_wrap(void *data, size_t bytes, tsvm_release_fn *release, void *owner,
                               tsvm_storage **out) {
    TSVM_TRY(tsvm_ref_new(TSVM_STORAGE, sizeof **out, out));
    initialise(*out, data, bytes, release, owner);
    return NULL;
}

tsvm_status *tsvm_storage_new(size_t bytes, tsvm_storage **out) {
    if (bytes <= MOST_EMBEDDED) {
        /* Even with no bytes, their address must lie within the block. */
        TSVM_TRY(tsvm_ref_new(TSVM_STORAGE, EMBEDDED_AT + (bytes ? bytes : 1), out));
        initialise(*out, (char *)*out + EMBEDDED_AT, bytes, NULL, NULL);
        return NULL;
    }
    void *data;
    TSVM_TRY(tsvm_alloc(bytes, &data));
    tsvm_status *status = tsvm_storage_wrap(data, bytes, tsvm_free, data, out);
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
    bool embedded = !fresh->release;
    storage->release = embedded ? tsvm_free : fresh->release;
    storage->owner = embedded ? fresh : fresh->owner;
    if (!embedded)
        tsvm_free(fresh);
    return NULL;
}
