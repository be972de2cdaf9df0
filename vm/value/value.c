/* The life of counted values, and the names of kinds and devices. */
#include "vm/value/value.h"

#include "vm/value/future.h"
#include "vm/value/tensor.h"

tsvm_status *tsvm_ref_new(tsvm_kind kind, size_t bytes, void *out) {
    tsvm_ref *ref;
    TSVM_TRY(tsvm_alloc(bytes, &ref));
    atomic_init(&ref->count, 1);
    ref->kind = (uint8_t)kind;
    ref->sealed = ref->may_cycle = false;
    memcpy(out, &ref, sizeof ref);
    return NULL;
}

tsvm_status *tsvm_complex_new(double real, double imaginary, tsvm_value *out) {
    tsvm_complex *number;
    TSVM_TRY(tsvm_ref_new(TSVM_COMPLEX, sizeof *number, &number));
    number->real = real;
    number->imaginary = imaginary;
    *out = tsvm_of_ref(&number->ref);
    return NULL;
}

/* A model can build a chain of containers too long to free by recursion, so they wait in a stack.
 * Each link is an address with the kind in its low bits, kept where the count was. */
enum { KIND_BITS = 15 };
_Static_assert(sizeof(tsvm_ref) == sizeof(uintptr_t) && (int)TSVM_OPAQUE <= KIND_BITS, "links fit");

static void release_or_defer(tsvm_ref *ref, uintptr_t *waiting) {
    if (!ref || !tsvm_ref_drop(ref))
        return;
    if (ref->kind < TSVM_TUPLE) {
        tsvm_ref_destroy(ref);
        return;
    }
    uintptr_t link = (uintptr_t)ref | ref->kind;
    memcpy(ref, waiting, sizeof link);
    *waiting = link;
}

static void destroy_container(tsvm_value value, uintptr_t *waiting) {
    /* First in, so that the module goes last. */
    tsvm_ref **keeper = tsvm_keeper_of(value);
    release_or_defer(keeper ? *keeper : NULL, waiting);
    size_t count;
    tsvm_value *children = tsvm_referents(value, &count);
    for (size_t i = 0; i < count; i++)
        if (tsvm_is_counted(children[i]))
            release_or_defer(children[i].ref, waiting);
    if (value.kind == TSVM_DICT)
        tsvm_free(value.dict->buckets);
    if (value.kind < TSVM_OBJECT)
        tsvm_free(children);
    if (value.kind == TSVM_OPAQUE && value.opaque->class_of->finish)
        value.opaque->class_of->finish(value.opaque->payload);
    tsvm_free(value.ref);
}

/* Apart, so that destroying a tensor saves few registers. */
__attribute__((noinline)) static void destroy_containers(tsvm_value next) {
    for (uintptr_t waiting = 0;;) {
        destroy_container(next, &waiting);
        if (!waiting)
            return;
        next = (tsvm_value){.kind = (tsvm_kind)(waiting & KIND_BITS),
                            .ref = (tsvm_ref *)(waiting & ~(uintptr_t)KIND_BITS)};
        memcpy(&waiting, next.ref, sizeof waiting);
    }
}

void tsvm_ref_destroy(tsvm_ref *ref) {
    if (ref->kind == TSVM_TENSOR) {
        tsvm_tensor *tensor = (tsvm_tensor *)ref;
        if (tensor->variable)
            tsvm_variable_release(tensor->variable);
        tsvm_ref_release(&tensor->storage->ref);
        if (tensor->extra)
            tsvm_ref_release(&tensor->extra->ref);
        if (tensor->packed)
            tsvm_ref_release(&tensor->packed->ref);
    } else if (ref->kind == TSVM_STORAGE) {
        tsvm_storage *storage = (tsvm_storage *)ref;
        if (storage->variable)
            tsvm_storage_drop_variable(storage);
        if (storage->release)
            storage->release(storage->owner);
    } else if (ref->kind >= TSVM_TUPLE) {
        destroy_containers(tsvm_of_ref(ref));
        return;
    }
    tsvm_free(ref);
}

const char *tsvm_kind_name(tsvm_kind kind) {
    static const char *const names[] = {"None",    "bool",   "int",         "float", "Device",
                                        "complex", "str",    "Tensor",      "tuple", "list",
                                        "dict",    "object", "opaque value"};
    return kind >= 0 && (size_t)kind < TSVM_COUNT_OF(names) ? names[kind] : "unset value";
}

static const char *const cuda_names[1 + TSVM_MAX_DEVICES] = {
    "cuda",   "cuda:0", "cuda:1",  "cuda:2",  "cuda:3",  "cuda:4",  "cuda:5",  "cuda:6", "cuda:7",
    "cuda:8", "cuda:9", "cuda:10", "cuda:11", "cuda:12", "cuda:13", "cuda:14", "cuda:15"};

const char *tsvm_device_name(tsvm_device device) {
    return device.kind == TSVM_CPU ? "cpu" : cuda_names[device.index + 1];
}

tsvm_status *tsvm_device_parse(const char *name, tsvm_device *out) {
    *out = (tsvm_device){0};
    if (strcmp(name, "cpu") == 0 || strcmp(name, "cpu:0") == 0)
        return NULL;
    for (int index = -1; index < TSVM_MAX_DEVICES; index++) {
        if (strcmp(name, cuda_names[index + 1]) == 0) {
            *out = (tsvm_device){TSVM_CUDA, (int8_t)index};
            return NULL;
        }
    }
    return tsvm_error(TSVM_ERR_DEVICE, "expected a device such as cpu, cuda or cuda:1, got '%s'",
                      name);
}
