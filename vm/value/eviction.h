/* A weight that has been packed would take its memory twice. So a constant storage may evict ranges
 * of its bytes, which an opaque value can rebuild in place. Whatever may meet such a storage, and
 * reads its elements, pins it first. For any other storage the pins do nothing. */
#pragma once

#include "vm/value/containers.h"
#include "vm/value/tensor.h"

/* Gives the whole pages in a range of tsvm_alloc's memory back. Their contents are lost. */
void tsvm_discard_pages(const void *start, size_t bytes);

/* Moves a storage to blank memory that has no pages yet, and gives a storage over the bytes that it
 * had. Where it can't, it changes nothing and gives NULL. */
typedef tsvm_status *tsvm_vacate_fn(tsvm_storage *storage, tsvm_storage **former);

/* Writes the evicted bytes again. It gets the payload of the opaque value. */
typedef void tsvm_rebuild_fn(const void *recipe);

/* Only while one thread knows the storage, which must then be sealed. Retains `recipe`. */
tsvm_status *tsvm_storage_evict(tsvm_storage *storage, void *start, size_t bytes,
                                tsvm_rebuild_fn *rebuild, tsvm_value recipe);

/* The payload of the storage's first recipe, if it has one of that class; else NULL. */
const void *tsvm_first_recipe(const tsvm_storage *storage, const tsvm_opaque_class *class_of);

/* Any thread may call these. All the bytes are there from a pin until its unpin. */
void tsvm_storage_pin(const tsvm_storage *storage);
void tsvm_storage_unpin(const tsvm_storage *storage);
/* A pin for good, for code that will read the storage on every call. */
void tsvm_storage_restore(const tsvm_storage *storage);
