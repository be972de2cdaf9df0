/* _core.Instance: the state of one stream of calls. */
#include "tools/python/core/core.h"

static tsvm_instance *instance_of(PyObject *self) {
    return ((instance_object *)self)->instance;
}

static PyObject *adopt_instance(tsvm_instance *instance) {
    instance_object *self = PyObject_New(instance_object, instance_type);
    if (self)
        self->instance = instance;
    else
        tsvm_instance_free(instance);
    return (PyObject *)self;
}

PyObject *new_instance(PyObject *module, PyObject *unused) {
    tsvm_instance *instance;
    tsvm_status *status = tsvm_instance_new(((module_object *)module)->module, &instance);
    return succeeds(status) ? adopt_instance(instance) : NULL;
}

static void free_instance(PyObject *self) {
    tsvm_instance_free(instance_of(self));
    free_object(self);
}

static PyObject *clone_instance(PyObject *self, PyObject *unused) {
    tsvm_instance *copy;
    return succeeds(tsvm_instance_clone(instance_of(self), &copy)) ? adopt_instance(copy) : NULL;
}

static PyObject *get(PyObject *self, PyObject *args) {
    const char *path;
    tsvm_value *value;
    if (!PyArg_ParseTuple(args, "s", &path) ||
        !succeeds(tsvm_instance_get(instance_of(self), path, &value)))
        return NULL;
    return give_to_python(&(conversion){0}, value, NULL);
}

static PyObject *set(PyObject *self, PyObject *args) {
    const char *path;
    PyObject *object;
    tsvm_value *value;
    if (!PyArg_ParseTuple(args, "sO", &path, &object) ||
        !from_python(&(conversion){0}, object, &value))
        return NULL;
    tsvm_status *status = tsvm_instance_set(instance_of(self), path, value);
    tsvm_value_free(value);
    return succeeds(status) ? Py_NewRef(Py_None) : NULL;
}

/* The state travels in the format of torch.save, which keeps every dtype and stride. */
static PyObject *save_state(PyObject *self, PyObject *args) {
    const char *file;
    tsvm_value *value;
    if (!PyArg_ParseTuple(args, "s", &file) ||
        !succeeds(tsvm_instance_get(instance_of(self), NULL, &value)))
        return NULL;
    tsvm_status *status = tsvm_value_save(value, file);
    tsvm_value_free(value);
    return succeeds(status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *load_state(PyObject *self, PyObject *args) {
    const char *bytes;
    Py_ssize_t size;
    tsvm_value *value;
    if (!PyArg_ParseTuple(args, "y#", &bytes, &size) ||
        !succeeds(tsvm_value_load_memory(bytes, size, &value)))
        return NULL;
    tsvm_status *status = tsvm_instance_set(instance_of(self), NULL, value);
    tsvm_value_free(value);
    return succeeds(status) ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef methods[] = {
    {"clone", clone_instance, METH_NOARGS},
    {"get", get, METH_VARARGS},
    {"set", set, METH_VARARGS},
    {"save", save_state, METH_VARARGS},
    {"load", load_state, METH_VARARGS},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_dealloc, free_instance}, {Py_tp_methods, methods}, {0}};

PyType_Spec instance_spec = {"tsvm._core.Instance", sizeof(instance_object), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
