/* Tensors to and from DLPack's capsules. The library speaks DLPack 1, and PyTorch's quick
 * functions the older form, so each is wrapped as the other. */
#include "tools/python/core/core.h"

#include "tsvm_dlpack.h"

typedef struct {
    void *data;
    int32_t device_kind, device_index, rank;
    uint32_t dtype;
    int64_t *sizes, *strides;
    uint64_t byte_offset;
} dl_tensor;

typedef struct unversioned {
    dl_tensor tensor;
    void *owner;
    void (*deleter)(struct unversioned *self);
} unversioned;

typedef struct DLManagedTensorVersioned {
    uint32_t major_version, minor_version;
    void *owner;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    dl_tensor tensor;
} versioned;

static void delete_versioned(versioned *self) {
    unversioned *owner = self->owner;
    if (owner->deleter)
        owner->deleter(owner);
    free(self);
}

static void delete_unversioned(unversioned *self) {
    versioned *owner = self->owner;
    owner->deleter(owner);
    free(self);
}

/* Whoever takes a capsule's tensor renames it. */
bool from_capsule(PyObject *capsule, tsvm_context *context, tsvm_value **out) {
    if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
        versioned *given = PyCapsule_GetPointer(capsule, "dltensor_versioned");
        return succeeds(tsvm_value_from_dlpack(context, given, out)) &&
               PyCapsule_SetName(capsule, "used_dltensor_versioned") == 0;
    }
    unversioned *given = PyCapsule_GetPointer(capsule, "dltensor");
    if (!given)
        return false;
    versioned *wrapper = malloc(sizeof *wrapper);
    if (!wrapper)
        return PyErr_NoMemory();
    *wrapper = (versioned){1, 0, given, delete_versioned, 0, given->tensor};
    if (succeeds(tsvm_value_from_dlpack(context, wrapper, out)))
        return PyCapsule_SetName(capsule, "used_dltensor") == 0;
    free(wrapper);
    return false;
}

static void free_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor"))
        delete_unversioned(PyCapsule_GetPointer(capsule, "dltensor"));
}

PyObject *to_capsule(const tsvm_value *value) {
    versioned *lent;
    if (!succeeds(tsvm_value_to_dlpack(value, &lent)))
        return NULL;
    unversioned *wrapper = malloc(sizeof *wrapper);
    if (!wrapper) {
        lent->deleter(lent);
        return PyErr_NoMemory();
    }
    *wrapper = (unversioned){lent->tensor, lent, delete_unversioned};
    PyObject *capsule = PyCapsule_New(wrapper, "dltensor", free_capsule);
    if (!capsule)
        delete_unversioned(wrapper);
    return capsule;
}
