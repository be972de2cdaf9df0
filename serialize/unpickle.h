/* Reads the pickles of torch.jit.save and torch.save. Nothing is ever imported or run. */
#pragma once

#include "serialize/zip.h"
#include "vm/value/containers.h"

/* How a pickle's `__torch__` classes are made. Names are qualified, and states are borrowed. */
typedef struct {
    void *user;
    /* NEWOBJ and BUILD, with the children already built. */
    tsvm_status *(*build_object)(void *user, const char *class_name, tsvm_value state,
                                 tsvm_value *out);
    /* REDUCE on a bare value. */
    tsvm_status *(*build_enum)(void *user, const char *class_name, tsvm_value value,
                               tsvm_value *out);
    /* The pickle is a first-generation attributes.pkl. Its one-byte ints are signed, and the two
     * functions also get TSVM_TENSOR_FROM_ID and the classes of `__main__`. */
    bool first_generation;
} tsvm_unpickle_classes;

#define TSVM_TENSOR_FROM_ID "torch.jit._pickle.build_tensor_from_id"

/* Reads the record NAME.pkl, whose storages are in NAME/. Tensors are on the CPU whatever their tag
 * says. With NULL `classes`, an object is an error. */
tsvm_status *tsvm_unpickle_record(const tsvm_zip *zip, const char *name,
                                  const tsvm_unpickle_classes *classes, tsvm_value *out);
/* The same with no objects, and without reading NAME/. Each tensor has its dtype and sizes, and
 * strides of 0 over a single zero. */
tsvm_status *tsvm_unpickle_sizes(const tsvm_zip *zip, const char *name, tsvm_value *out);
/* The same for one tensor subclass that only wraps other tensors, as torchao's do. It gives the
 * dict of its attributes, with None for whatever only Python can make. */
tsvm_status *tsvm_unpickle_wrapper(const tsvm_zip *zip, const char *name, tsvm_value *out);
/* A pickle with no tensors and no objects, such as a debug record. */
tsvm_status *tsvm_unpickle_plain(const void *bytes, size_t size, tsvm_value *out);
