/* tsvm._core: the part of the Python package that a call passes through. All else is in Python.
 *
 * Functions follow Python's conventions: a new reference or true, or else NULL or false with an
 * exception set. */
#pragma once

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdlib.h>
#include <string.h>

#include "tsvm.h"

/* What the package gives to _core.connect; tsvm/_values.py describes each. */
typedef struct {
    PyObject *adapt, *to_numpy, *to_torch, *named_tuple, *error, *log;
    PyObject *ndarray, *asarray, *getsignal, *default_int_handler;
    /* NULL until _core.connect_torch. `needs_care` names properties and methods of a tensor. */
    PyObject *tensor, *needs_care, *to_dlpack, *from_dlpack;
} python_side;
extern python_side python;

/* Consumes `status`, and raises its error unless another is set already. */
bool succeeds(tsvm_status *status);

/* ---- value.c ------------------------------------------------------------------------------- */

/* A tensor, or a value that has no form in Python. */
typedef struct {
    PyObject base;
    tsvm_value *value;
} value_object;
extern PyType_Spec value_spec;
extern PyTypeObject *value_type;

/* Another handle to `value`. */
PyObject *share_value(const tsvm_value *value);
/* Consumes `value`, even on failure. */
PyObject *adopt_value(tsvm_value *value);

/* ---- buffers.c, capsules.c ----------------------------------------------------------------- */

/* As the buffer protocol writes it; NULL for a dtype that NumPy lacks. */
const char *format_of(tsvm_dtype dtype);
/* Views an array's memory, or copies it where that is read-only. `dtype` is -1 for the array's own.
 * `*out` is NULL, with no error, where no tensor can have that layout or format. */
bool from_buffer(PyObject *array, tsvm_dtype dtype, tsvm_value **out);
int get_buffer(PyObject *self, Py_buffer *view, int flags);
void release_buffer(PyObject *self, Py_buffer *view);

/* Takes either form of DLPack's capsule, and makes the one from before version 1. */
bool from_capsule(PyObject *capsule, tsvm_context *context, tsvm_value **out);
PyObject *to_capsule(const tsvm_value *value);

/* ---- convert.c ----------------------------------------------------------------------------- */

typedef struct {
    tsvm_context *context; /* for tensors on a GPU; may be NULL */
    bool is_torch;         /* a torch tensor came in, so torch tensors go out */
    bool is_on_host;       /* tensors on a GPU go out as copies on the CPU */
} conversion;

bool from_python(conversion *how, PyObject *object, tsvm_value **out);
/* `type` names the fields of tuples, and may be NULL. */
PyObject *to_python(const conversion *how, const tsvm_value *value, const tsvm_type *type);
/* Consumes `value`, which may be NULL after an error. */
PyObject *give_to_python(const conversion *how, tsvm_value *value, const tsvm_type *type);

/* ---- interrupt.c --------------------------------------------------------------------------- */

/* On the main thread, Ctrl-C then interrupts whichever of the two is given, until stop_watching
 * gets the result. */
typedef struct {
    bool is_on;
    tsvm_context *context;
    tsvm_loader *loader;
} watch;
watch start_watching(tsvm_context *context, tsvm_loader *loader);
void stop_watching(watch outer);
PyObject *set_main_thread(PyObject *self, PyObject *ident);

/* ---- callbacks.c --------------------------------------------------------------------------- */

/* That of the call that this thread is making, or NULL. */
extern _Thread_local const conversion *running_call;
/* `user` is a Python function. What it raises stays set for the caller of the model. */
tsvm_operator_fn run_operator;
tsvm_log_fn write_log;

/* ---- module.c, instance.c, call.c ---------------------------------------------------------- */

typedef struct {
    PyObject base;
    tsvm_module *module;
    PyObject *context_options, *operators;
    tsvm_context **idle; /* guarded by the GIL, with room for every context */
    size_t idle_count, context_count;
} module_object;
extern PyType_Spec module_spec;
extern PyTypeObject *module_type;

typedef struct {
    PyObject base;
    tsvm_instance *instance;
} instance_object;
extern PyType_Spec instance_spec;
extern PyTypeObject *instance_type;

/* A context that nobody else uses until it is put back. */
tsvm_context *take_context(module_object *self);
static inline void put_back_context(module_object *self, tsvm_context *context) {
    self->idle[self->idle_count++] = context;
}

PyObject *new_instance(PyObject *module, PyObject *unused);
PyObject *call_method(PyObject *module, PyObject *const *args, Py_ssize_t count);

/* Frees an object whose type was made from a spec. */
static inline void free_object(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}
