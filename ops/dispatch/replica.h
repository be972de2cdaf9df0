/* Gives values whose tensors are on one device. Of a storage that is elsewhere, the part that the
 * values reach is copied once, so strides and the sharing of memory survive. */
#pragma once

#include "ops/dispatch/storage.h"
#include "vm/base/map.h"
#include "vm/value/type.h"

typedef struct {
    tsvm_storage *original, *copy;
    /* The bytes of the original that are reached. Byte `begin` of it is byte 0 of the copy. */
    int64_t begin, end;
    bool is_written;
} tsvm_storage_replica;

/* Of a tensor or a container. */
typedef struct {
    tsvm_ref *original, *copy;
} tsvm_replica;

typedef enum {
    TSVM_REPLICATE_ALL,
    TSVM_REPLICATE_FROM_HOST, /* leaves tensors on other GPUs where they are */
    /* Leaves whatever something else refers to, since a write to it must be seen there too. */
    TSVM_REPLICATE_UNSHARED,
} tsvm_replica_scope;

/* Set the first five, and leave the rest zero. It holds both sides of each replica. */
typedef struct {
    tsvm_exec *exec;
    tsvm_device device;
    tsvm_copy_reason reason;
    tsvm_replica_scope scope;
    /* For a replicator that is given values more than once. It is implied for a model that can see
     * beyond a tensor's elements. */
    bool whole_storages;

    tsvm_map chosen, copies, storage_of;
    TSVM_ARRAY(tsvm_replica) replicas;
    TSVM_ARRAY(tsvm_storage_replica) storages;
} tsvm_replicator;

/* Each of `out` is borrowed from the replicator, or is its value where nothing in that had to move.
 * `out` may be `values`. */
tsvm_status *tsvm_replicate(tsvm_replicator *replicator, const tsvm_value *values, size_t count,
                            tsvm_value *out);
/* Has `back` give the originals for the copies that `there` made, and the same views of them. */
tsvm_status *tsvm_replicator_invert(const tsvm_replicator *there, tsvm_replicator *back);
/* Has the replicator leave a tensor where it is. */
tsvm_status *tsvm_replicator_keep(tsvm_replicator *replicator, tsvm_tensor *tensor);

/* Notes that the tensors of `copy`, a tensor or a list, were written. Others' are passed over. */
void tsvm_replicator_note_write(tsvm_replicator *replicator, tsvm_value copy);
/* Gives the originals the elements of the copies that were written, and the layouts of those that
 * were reshaped. Memory between a tensor's elements is left alone: another thread may own it. */
tsvm_status *tsvm_replicator_write_back(tsvm_replicator *replicator);
/* Releases all that it holds, and leaves it all zeros. */
void tsvm_replicator_clear(tsvm_replicator *replicator);

/* One value through a replicator that is then cleared; `out` is a new reference. */
tsvm_status *tsvm_replicate_once(tsvm_replicator replicator, tsvm_value value, tsvm_value *out);
