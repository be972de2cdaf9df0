/* A value is a 16-byte tagged slot, passed by copy. Copying one does not count a reference.
 *
 * A parameter is borrowed unless its comment says "takes"; what a function takes, it releases even
 * when it fails. A result through `out` is a new reference. */
#pragma once

#include <stdatomic.h>

#include "vm/base/limits.h"
#include "vm/base/text.h"

typedef enum { TSVM_CPU, TSVM_CUDA } tsvm_device_kind;

/* All zeros is the CPU. A tensor's device always has an index; plain "cuda" has -1. */
typedef struct {
    uint8_t kind;
    int8_t index;
    /* In a device value: it came from a tensor or from the host, and so is never remapped. */
    bool exact;
} tsvm_device;

static inline bool tsvm_same_device(tsvm_device a, tsvm_device b) {
    return a.kind == b.kind && a.index == b.index;
}
const char *tsvm_device_name(tsvm_device device);
tsvm_status *tsvm_device_parse(const char *name, tsvm_device *out);

/* Kinds that never reach the host. */
enum {
    TSVM_UNSET = -1,   /* an attribute that was never assigned */
    TSVM_STORAGE = 64, /* a tsvm_ref's kind only */
};

/* The start of everything that is counted. */
typedef struct {
    atomic_uint count;
    uint8_t kind;
    /* A constant of a module that threads share: not counted, and an error to write to. */
    bool sealed;
    /* In a container that the host holds: it may lead to a cycle. See vm/value/cycles.h. */
    bool may_cycle;
} tsvm_ref;

typedef struct tsvm_tensor tsvm_tensor;
typedef struct tsvm_string tsvm_string;
typedef struct tsvm_list tsvm_list;
typedef struct tsvm_dict tsvm_dict;
typedef struct tsvm_object tsvm_object;
typedef struct tsvm_opaque tsvm_opaque;

typedef struct {
    tsvm_ref ref;
    double real, imaginary;
} tsvm_complex;

/* All zeros is None. */
struct tsvm_value {
    tsvm_kind kind;
    union {
        int64_t i; /* an int; a bool is 0 or 1 */
        double f;
        tsvm_device device;
        tsvm_ref *ref;
        tsvm_complex *z;
        tsvm_string *string;
        tsvm_tensor *tensor;
        tsvm_list *list; /* a list or a tuple */
        tsvm_dict *dict;
        tsvm_object *object;
        tsvm_opaque *opaque;
    };
};

static inline tsvm_value tsvm_none(void) {
    return (tsvm_value){.kind = TSVM_NONE};
}
static inline tsvm_value tsvm_of_bool(bool flag) {
    return (tsvm_value){.kind = TSVM_BOOL, .i = flag};
}
static inline tsvm_value tsvm_of_int(int64_t number) {
    return (tsvm_value){.kind = TSVM_INT, .i = number};
}
static inline tsvm_value tsvm_of_float(double number) {
    return (tsvm_value){.kind = TSVM_FLOAT, .f = number};
}
static inline tsvm_value tsvm_of_device(tsvm_device device) {
    tsvm_value value = {.kind = TSVM_DEVICE};
    value.device = device;
    return value;
}
/* None for NULL. */
static inline tsvm_value tsvm_of_tensor(const tsvm_tensor *tensor) {
    return (tsvm_value){.kind = tensor ? TSVM_TENSOR : TSVM_NONE, .tensor = (tsvm_tensor *)tensor};
}
static inline tsvm_value tsvm_of_ref(tsvm_ref *ref) {
    return (tsvm_value){.kind = ref->kind, .ref = ref};
}
tsvm_status *tsvm_complex_new(double real, double imaginary, tsvm_value *out);

static inline bool tsvm_is_counted(tsvm_value value) {
    return value.kind >= TSVM_COMPLEX;
}
/* A tuple, list, dict or object. */
static inline bool tsvm_is_container(tsvm_value value) {
    return value.kind >= TSVM_TUPLE && value.kind <= TSVM_OBJECT;
}
static inline bool tsvm_is_number(tsvm_value value) {
    return (value.kind >= TSVM_BOOL && value.kind <= TSVM_FLOAT) || value.kind == TSVM_COMPLEX;
}
/* Any number as a double; a complex one gives its real part. */
static inline double tsvm_number_to_float(tsvm_value number) {
    if (number.kind == TSVM_COMPLEX)
        return number.z->real;
    return number.kind == TSVM_FLOAT ? number.f : (double)number.i;
}

/* Allocates `bytes` that start with a tsvm_ref counted once; the rest is not initialised. */
tsvm_status *tsvm_ref_new(tsvm_kind kind, size_t bytes, void *out);
void tsvm_ref_destroy(tsvm_ref *ref);

static inline void tsvm_ref_retain(tsvm_ref *ref) {
    if (!ref->sealed)
        atomic_fetch_add_explicit(&ref->count, 1, memory_order_relaxed);
}
/* Whether the caller holds the only reference. */
static inline bool tsvm_ref_is_unique(const tsvm_ref *ref) {
    return !ref->sealed && atomic_load_explicit(&ref->count, memory_order_acquire) == 1;
}
/* Gives up a reference, and says whether it was the last, in which case the caller must destroy. */
static inline bool tsvm_ref_drop(tsvm_ref *ref) {
    return tsvm_ref_is_unique(ref) ||
           (!ref->sealed && atomic_fetch_sub_explicit(&ref->count, 1, memory_order_acq_rel) == 1);
}
static inline void tsvm_ref_release(tsvm_ref *ref) {
    if (tsvm_ref_drop(ref))
        tsvm_ref_destroy(ref);
}

static inline tsvm_value tsvm_retain(tsvm_value value) {
    if (tsvm_is_counted(value))
        tsvm_ref_retain(value.ref);
    return value;
}
static inline void tsvm_release(tsvm_value value) {
    if (tsvm_is_counted(value))
        tsvm_ref_release(value.ref);
}
/* Takes `value`, and releases what the slot held. */
static inline void tsvm_assign(tsvm_value *slot, tsvm_value value) {
    tsvm_value old = *slot;
    *slot = value;
    tsvm_release(old);
}

/* "int", "Tensor", "list" and so on, for messages. */
const char *tsvm_kind_name(tsvm_kind kind);
/* As TorchScript's str() does, except that a tensor shows its dtype and sizes: float32[2, 3]. */
void tsvm_text_add_value(tsvm_text *text, tsvm_value value);
/* For messages and listings: strings are quoted, and whatever is long is cut short. */
void tsvm_text_add_brief(tsvm_text *text, tsvm_value value);
