/* Copies the tensors of values to a device, and the containers around them. A first walk chooses
 * what moves and measures the storages, and a second makes the copies. */
#include "ops/dispatch/replica.h"

#include "ops/compute/primitives/iterator.h"
#include "ops/compute/primitives/pointwise.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/dispatch/settings.h"
#include "vm/value/copy.h"
#include "vm/value/quantised.h"

/* A copy starts at a multiple of this, so that every view of it is aligned as it was. */
enum { ALIGNMENT = 16 };

static int64_t first_byte(const tsvm_tensor *tensor) {
    return tensor->offset * (int64_t)tsvm_element_size(tensor->dtype);
}

/* By its original or its copy; NULL where there is none. */
static tsvm_storage_replica *find_storage(const tsvm_replicator *replicator,
                                          const tsvm_storage *storage) {
    uintptr_t number = (uintptr_t)tsvm_map_get(&replicator->storage_of, storage, TSVM_BY_ADDRESS);
    return number ? &replicator->storages.items[number - 1] : NULL;
}

static tsvm_status *index_storage(tsvm_replicator *replicator, const tsvm_storage_replica *replica,
                                  const tsvm_storage *key) {
    uintptr_t number = 1 + (replica - replicator->storages.items);
    return tsvm_map_put(&replicator->storage_of, key, TSVM_BY_ADDRESS, (void *)number);
}

static tsvm_status *add_storage(tsvm_replicator *replicator, tsvm_storage_replica replica) {
    TSVM_TRY(TSVM_PUSH(&replicator->storages, replica));
    tsvm_ref_retain(&replica.original->ref);
    if (replica.copy)
        tsvm_ref_retain(&replica.copy->ref);
    return index_storage(replicator, &replicator->storages.items[replicator->storages.count - 1],
                         replica.original);
}

static tsvm_status *add_replica(tsvm_replicator *replicator, tsvm_ref *original, tsvm_ref *copy) {
    TSVM_TRY(TSVM_PUSH(&replicator->replicas, (tsvm_replica){original, copy}));
    tsvm_ref_retain(original);
    tsvm_ref_retain(copy);
    return tsvm_map_put(&replicator->copies, original, TSVM_BY_ADDRESS, copy);
}

static bool takes_whole_storages(const tsvm_replicator *replicator) {
    return replicator->whole_storages ||
           tsvm_cuda_settings_of(replicator->exec->settings)->sees_storages;
}

static tsvm_status *measure(tsvm_replicator *replicator, const tsvm_tensor *tensor) {
    size_t bytes = tsvm_bytes_spanned(tensor);
    int64_t begin = first_byte(tensor) / ALIGNMENT * ALIGNMENT;
    int64_t end = first_byte(tensor) + (int64_t)bytes;
    if (takes_whole_storages(replicator))
        begin = 0, end = (int64_t)tensor->storage->bytes;
    else if (bytes == 0)
        end = begin = tsvm_min(begin, (int64_t)tensor->storage->bytes / ALIGNMENT * ALIGNMENT);
    tsvm_storage_replica *known = find_storage(replicator, tensor->storage);
    if (!known)
        return add_storage(replicator, (tsvm_storage_replica){tensor->storage, NULL, begin, end});
    if (!known->copy && end > begin) {
        bool is_empty = known->end == known->begin;
        known->begin = is_empty ? begin : tsvm_min(known->begin, begin);
        known->end = is_empty ? end : tsvm_max(known->end, end);
    }
    return NULL;
}

static bool may_move(const tsvm_replicator *replicator, tsvm_value value) {
    bool only_unshared = replicator->scope == TSVM_REPLICATE_UNSHARED;
    if (value.kind == TSVM_TENSOR)
        return !value.tensor->undefined &&
               !tsvm_same_device(tsvm_device_of(value.tensor), replicator->device) &&
               !(replicator->scope == TSVM_REPLICATE_FROM_HOST && value.tensor->storage->backend) &&
               (!only_unshared || tsvm_is_dying(value.tensor));
    /* A submodule keeps its place and its identity. */
    return tsvm_is_container(value) && !tsvm_is_module(value) &&
           (!only_unshared || tsvm_ref_is_unique(value.ref));
}

static tsvm_status *choose(tsvm_replicator *replicator, tsvm_value value, int depth) {
    if (!may_move(replicator, value) ||
        tsvm_map_get(&replicator->chosen, value.ref, TSVM_BY_ADDRESS))
        return NULL;
    if (depth == TSVM_MAX_NESTING)
        return tsvm_nested_too_deep();
    TSVM_TRY(tsvm_map_put(&replicator->chosen, value.ref, TSVM_BY_ADDRESS, value.ref));
    if (value.kind == TSVM_TENSOR)
        return measure(replicator, value.tensor);
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(choose(replicator, children[i], depth + 1));
    return NULL;
}

static tsvm_status *copy_storage(tsvm_replicator *replicator, tsvm_storage_replica *replica) {
    size_t bytes = replica->end - replica->begin;
    tsvm_storage *copy;
    TSVM_TRY(tsvm_exec_allocate(replicator->exec, replicator->device, bytes, &copy));
    replica->copy = copy;
    /* An argument's copy stands for the host's memory: state keeps no more of it than it needs, and
     * it can grow only if that can. */
    if (replicator->reason == TSVM_FOR_ARGUMENT) {
        copy->owned_by_host = replica->original->owned_by_host;
        copy->borrowers = replica->original->borrowers;
    }
    TSVM_TRY(index_storage(replicator, replica, copy));
    return tsvm_cuda_copy_bytes(replicator->exec, replicator->reason, copy, 0, replica->original,
                                replica->begin, bytes);
}

/* Where a view of the original starts in the copy. An empty one may lie anywhere. */
static int64_t offset_in_copy(const tsvm_storage_replica *replica, const tsvm_tensor *view) {
    return tsvm_max(0, view->offset - replica->begin / (int64_t)tsvm_element_size(view->dtype));
}

static tsvm_status *copy_tensor(tsvm_replicator *replicator, const tsvm_tensor *tensor,
                                tsvm_value *out) {
    tsvm_storage_replica *replica = find_storage(replicator, tensor->storage);
    if (!replica->copy)
        TSVM_TRY(copy_storage(replicator, replica));
    tsvm_tensor *copy;
    tsvm_ref_retain(&replica->copy->ref);
    TSVM_TRY(tsvm_tensor_derive(tensor, replica->copy, offset_in_copy(replica, tensor), &copy));
    *out = tsvm_of_tensor(copy);
    const tsvm_exec *exec = replicator->exec;
    if (!exec->recording)
        return NULL;
    copy->requires_grad = false;
    return exec->settings->autograd->note_move((tsvm_op_call *)exec->running, tensor, copy);
}

static tsvm_status *copy_value(tsvm_replicator *replicator, tsvm_value value, int depth,
                               tsvm_value *out);

/* `copy` stays None until a child has moved. */
static tsvm_status *copy_children(tsvm_replicator *replicator, tsvm_value container, int depth,
                                  tsvm_value *copy) {
    size_t count;
    const tsvm_value *children = tsvm_children(container, &count);
    for (size_t i = 0; i < count; i++) {
        tsvm_value child;
        TSVM_TRY(copy_value(replicator, children[i], depth + 1, &child));
        if (!tsvm_is_counted(child) || child.ref == children[i].ref)
            continue;
        if (copy->kind == TSVM_NONE)
            TSVM_TRY(tsvm_copy_shallow(container, copy));
        tsvm_assign(&tsvm_children(*copy, &count)[i], tsvm_retain(child));
    }
    if (copy->kind == TSVM_DICT)
        tsvm_dict_reindex(copy->dict);
    return NULL;
}

static tsvm_status *copy_value(tsvm_replicator *replicator, tsvm_value value, int depth,
                               tsvm_value *out) {
    *out = value;
    if (!tsvm_is_counted(value))
        return NULL;
    tsvm_ref *known = tsvm_map_get(&replicator->copies, value.ref, TSVM_BY_ADDRESS);
    if (known)
        out->ref = known;
    if (known || !tsvm_map_get(&replicator->chosen, value.ref, TSVM_BY_ADDRESS))
        return NULL;
    if (depth == TSVM_MAX_NESTING)
        return tsvm_nested_too_deep();
    tsvm_value copy = tsvm_none();
    tsvm_status *status = value.kind == TSVM_TENSOR
                              ? copy_tensor(replicator, value.tensor, &copy)
                              : copy_children(replicator, value, depth, &copy);
    if (copy.kind != TSVM_NONE)
        *out = copy;
    if (!status)
        status = add_replica(replicator, value.ref, out->ref);
    tsvm_release(copy);
    return status;
}

tsvm_status *tsvm_replicate(tsvm_replicator *replicator, const tsvm_value *values, size_t count,
                            tsvm_value *out) {
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(choose(replicator, values[i], 0));
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(copy_value(replicator, values[i], 0, &out[i]));
    return NULL;
}

tsvm_status *tsvm_replicator_invert(const tsvm_replicator *there, tsvm_replicator *back) {
    for (size_t i = 0; i < there->replicas.count; i++)
        TSVM_TRY(
            add_replica(back, there->replicas.items[i].copy, there->replicas.items[i].original));
    for (size_t i = 0; i < there->storages.count; i++) {
        const tsvm_storage_replica *replica = &there->storages.items[i];
        TSVM_TRY(add_storage(
            back, (tsvm_storage_replica){replica->copy, replica->original, -replica->begin}));
    }
    return NULL;
}

tsvm_status *tsvm_replicator_keep(tsvm_replicator *replicator, tsvm_tensor *tensor) {
    return add_replica(replicator, &tensor->ref, &tensor->ref);
}

void tsvm_replicator_note_write(tsvm_replicator *replicator, tsvm_value copy) {
    for (size_t i = 0; copy.kind == TSVM_LIST && i < copy.list->count; i++)
        if (copy.list->items[i].kind == TSVM_TENSOR)
            tsvm_replicator_note_write(replicator, copy.list->items[i]);
    tsvm_storage_replica *replica =
        copy.kind == TSVM_TENSOR ? find_storage(replicator, copy.tensor->storage) : NULL;
    if (replica && replica->copy == copy.tensor->storage && !replica->original->ref.sealed)
        replica->is_written = true;
}

/* Through a storage on the original's device, from which only the elements are taken. */
static tsvm_status *write_strided(const tsvm_replicator *replicator, const tsvm_tensor *original,
                                  const tsvm_storage *copy, size_t from, size_t bytes) {
    tsvm_op_call call = {replicator->exec, .device = tsvm_device_of(original)};
    tsvm_tensor *staged;
    TSVM_TRY(tsvm_empty_strided(&call, original->dtype, original->rank, original->size,
                                original->stride, &staged));
    TSVM_TRY(
        tsvm_cuda_copy_bytes(call.exec, replicator->reason, staged->storage, 0, copy, from, bytes));
    tsvm_copy job;
    tsvm_loop_for_copy(&job.loop, original, staged);
    return tsvm_run_copy(&call, &job);
}

static tsvm_status *write_elements(const tsvm_replicator *replicator,
                                   const tsvm_storage_replica *replica,
                                   const tsvm_tensor *original) {
    size_t bytes = tsvm_bytes_spanned(original), from = first_byte(original) - replica->begin;
    if (bytes == 0 || original->kind == TSVM_SPARSE || tsvm_is_dense(original))
        return tsvm_cuda_copy_bytes(replicator->exec, replicator->reason, replica->original,
                                    first_byte(original), replica->copy, from, bytes);
    size_t mark = tsvm_exec_mark(replicator->exec);
    tsvm_status *status = write_strided(replicator, original, replica->copy, from, bytes);
    tsvm_exec_release_to(replicator->exec, mark);
    return status;
}

/* Says whether it changed. Threads may share an argument, so it is written only where it must be.
 */
static bool write_layout(const tsvm_storage_replica *replica, tsvm_tensor *original,
                         const tsvm_tensor *copy) {
    size_t bytes = copy->rank * sizeof *copy->size;
    if (copy->storage != replica->copy ||
        (copy->rank == original->rank && copy->offset == offset_in_copy(replica, original) &&
         !memcmp(copy->size, original->size, bytes) &&
         !memcmp(copy->stride, original->stride, bytes)))
        return false;
    original->rank = copy->rank;
    original->offset = copy->offset + replica->begin / (int64_t)tsvm_element_size(copy->dtype);
    memcpy(original->size, copy->size, bytes);
    memcpy(original->stride, copy->stride, bytes);
    return true;
}

/* Makes the original writable and as large as the copy has grown, and fills a whole one. */
static tsvm_status *write_storage(const tsvm_replicator *replicator,
                                  const tsvm_storage_replica *replica) {
    tsvm_storage *original = replica->original;
    size_t bytes =
        tsvm_max((int64_t)original->bytes, replica->begin + (int64_t)replica->copy->bytes);
    if (original->copy_on_write || bytes > original->bytes)
        TSVM_TRY(tsvm_storage_reallocate(original, bytes));
    if (!takes_whole_storages(replicator))
        return NULL;
    return tsvm_cuda_copy_bytes(replicator->exec, replicator->reason, original, 0, replica->copy, 0,
                                replica->copy->bytes);
}

static tsvm_status *write_tensor(const tsvm_replicator *replicator, tsvm_tensor *original,
                                 const tsvm_tensor *copy) {
    const tsvm_storage_replica *replica = find_storage(replicator, original->storage);
    if (!replica || !replica->is_written)
        return NULL;
    if (tsvm_is_quantised(original) && tsvm_is_quantised(copy) && original->extra != copy->extra)
        tsvm_share_qparams(original, copy, copy->channel_axis);
    bool by_elements = !takes_whole_storages(replicator);
    if (by_elements)
        TSVM_TRY(write_elements(replicator, replica, original));
    bool is_reshaped = write_layout(replica, original, copy);
    return by_elements && is_reshaped ? write_elements(replicator, replica, original) : NULL;
}

tsvm_status *tsvm_replicator_write_back(tsvm_replicator *replicator) {
    for (size_t i = 0; i < replicator->storages.count; i++)
        if (replicator->storages.items[i].is_written)
            TSVM_TRY(write_storage(replicator, &replicator->storages.items[i]));
    for (size_t i = 0; i < replicator->replicas.count; i++) {
        tsvm_value original = tsvm_of_ref(replicator->replicas.items[i].original);
        tsvm_value copy = tsvm_of_ref(replicator->replicas.items[i].copy);
        if (original.kind == TSVM_TENSOR)
            TSVM_TRY(write_tensor(replicator, original.tensor, copy.tensor));
    }
    return NULL;
}

void tsvm_replicator_clear(tsvm_replicator *replicator) {
    for (size_t i = 0; i < replicator->replicas.count; i++) {
        tsvm_ref_release(replicator->replicas.items[i].original);
        tsvm_ref_release(replicator->replicas.items[i].copy);
    }
    for (size_t i = 0; i < replicator->storages.count; i++) {
        tsvm_ref_release(&replicator->storages.items[i].original->ref);
        if (replicator->storages.items[i].copy)
            tsvm_ref_release(&replicator->storages.items[i].copy->ref);
    }
    tsvm_free(replicator->replicas.items);
    tsvm_free(replicator->storages.items);
    tsvm_map_free(&replicator->chosen);
    tsvm_map_free(&replicator->copies);
    tsvm_map_free(&replicator->storage_of);
    *replicator = (tsvm_replicator){0};
}

tsvm_status *tsvm_replicate_once(tsvm_replicator replicator, tsvm_value value, tsvm_value *out) {
    tsvm_status *status = tsvm_replicate(&replicator, &value, 1, &value);
    if (!status)
        *out = tsvm_retain(value);
    tsvm_replicator_clear(&replicator);
    return status;
}
