/* The life of counted values, and the names of kinds and devices. */
#include "vm/value/value.h"

#include "vm/value/containers.h"
#include "vm/value/tensor.h"

tsvm_status *tsvm_ref_new(tsvm_kind kind, size_t bytes, void *out) {
    tsvm_ref *ref;
    TSVM_TRY(tsvm_alloc(bytes, &ref));
    atomic_init(&ref->count, 1);
    ref->kind = (uint8_t)kind;
    ref->sealed = false;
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

static void destroy_container(tsvm_value value) {
    size_t count;
    tsvm_value *children = tsvm_children(value, &count);
    for (size_t i = 0; i < count; i++)
        tsvm_release(children[i]);
    switch (value.kind) {
    case TSVM_DICT:
        tsvm_free(value.dict->buckets);
        tsvm_free(value.dict->entries);
        break;
    case TSVM_OBJECT:
        if (value.object->keeper)
            tsvm_ref_release(value.object->keeper);
        break;
    case TSVM_OPAQUE:
        if (value.opaque->class_of->finish)
            value.opaque->class_of->finish(value.opaque->payload);
        break;
    default:
        tsvm_free(children);
    }
    tsvm_free(value.ref);
}

/* A model can build a chain of containers too long to free by recursion. Past this depth they wait
 * in a list, each link being an address with the kind in its low bits, kept where the count was. */
enum { DEEPEST_RECURSION = 64, KIND_BITS = 15 };
_Static_assert(sizeof(tsvm_ref) == sizeof(uintptr_t) && (int)TSVM_OPAQUE <= KIND_BITS, "links fit");

static _Thread_local struct {
    int depth;
    uintptr_t waiting;
} destroying __attribute__((tls_model("initial-exec")));

static void destroy_or_defer(tsvm_ref *ref) {
    if (destroying.depth == DEEPEST_RECURSION) {
        uintptr_t link = (uintptr_t)ref | ref->kind;
        memcpy(ref, &destroying.waiting, sizeof link);
        destroying.waiting = link;
        return;
    }
    destroying.depth++;
    destroy_container(tsvm_of_ref(ref));
    while (destroying.depth == 1 && destroying.waiting) {
        tsvm_value next = {.kind = (tsvm_kind)(destroying.waiting & KIND_BITS),
                           .ref = (tsvm_ref *)(destroying.waiting & ~(uintptr_t)KIND_BITS)};
        memcpy(&destroying.waiting, next.ref, sizeof destroying.waiting);
        destroy_container(next);
    }
    destroying.depth--;
}

void tsvm_ref_destroy(tsvm_ref *ref) {
    if (ref->kind == TSVM_TENSOR) {
        tsvm_ref_release(&((tsvm_tensor *)ref)->storage->ref);
        if (((tsvm_tensor *)ref)->packed)
            tsvm_ref_release(&((tsvm_tensor *)ref)->packed->ref);
    } else if (ref->kind == TSVM_STORAGE) {
        tsvm_storage *storage = (tsvm_storage *)ref;
        if (storage->release)
            storage->release(storage->owner);
    } else if (ref->kind >= TSVM_TUPLE) {
        destroy_or_defer(ref);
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
