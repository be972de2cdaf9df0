/* _core.Value: a handle, and what Python needs to make a tensor of it. */
#include "tools/python/core/core.h"

static tsvm_value *value_of(PyObject *self) {
    return ((value_object *)self)->value;
}

PyObject *adopt_value(tsvm_value *value) {
    value_object *self = PyObject_New(value_object, value_type);
    if (self)
        self->value = value;
    else
        tsvm_value_free(value);
    return (PyObject *)self;
}

PyObject *share_value(const tsvm_value *value) {
    tsvm_value *shared;
    return succeeds(tsvm_value_share(value, &shared)) ? adopt_value(shared) : NULL;
}

static void free_value(PyObject *self) {
    tsvm_value_free(value_of(self));
    free_object(self);
}

/* The attributes of an object are looked up as Python's own are. */
static PyObject *get_attribute(PyObject *self, PyObject *name) {
    const char *key = PyUnicode_AsUTF8AndSize(name, NULL);
    if (!key)
        return NULL;
    const tsvm_value *item = tsvm_value_find(value_of(self), key);
    return item ? to_python(&(conversion){0}, item, NULL) : PyObject_GenericGetAttr(self, name);
}

static PyObject *describe(PyObject *self, PyObject *unused) {
    const tsvm_value *tensor = value_of(self);
    return Py_BuildValue(
        "zy#z", tsvm_dtype_name(tsvm_value_dtype(tensor)), tsvm_value_sizes(tensor),
        (Py_ssize_t)(tsvm_value_rank(tensor) * sizeof(int64_t)), tsvm_value_device(tensor));
}

static PyObject *read_into(PyObject *self, PyObject *args) {
    Py_buffer view;
    int dtype;
    if (!PyArg_ParseTuple(args, "w*i", &view, &dtype))
        return NULL;
    size_t size = tsvm_dtype_size(dtype), count = size ? view.len / size : 0;
    tsvm_status *status = tsvm_value_read(value_of(self), dtype, view.buf, count);
    PyBuffer_Release(&view);
    return succeeds(status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *sparse_parts(PyObject *self, PyObject *unused) {
    tsvm_value *indices, *values;
    tsvm_status *status = tsvm_value_get_sparse(value_of(self), &indices, &values);
    if (tsvm_status_code(status) == TSVM_ERR_TYPE) {
        tsvm_status_free(status);
        Py_RETURN_NONE;
    }
    return succeeds(status) ? Py_BuildValue("NN", adopt_value(indices), adopt_value(values)) : NULL;
}

static PyObject *quantisation(PyObject *self, PyObject *unused) {
    int axis;
    const double *scales, *zero_points;
    size_t count;
    if (!succeeds(
            tsvm_value_get_quantisation(value_of(self), &axis, &scales, &zero_points, &count)))
        return NULL;
    Py_ssize_t bytes = (Py_ssize_t)(count * sizeof(double));
    return Py_BuildValue("iy#y#", axis, scales, bytes, zero_points, bytes);
}

static PyObject *capsule(PyObject *self, PyObject *unused) {
    return to_capsule(value_of(self));
}

static PyMethodDef methods[] = {
    {"_describe", describe, METH_NOARGS},         {"_read_into", read_into, METH_VARARGS},
    {"_sparse_parts", sparse_parts, METH_NOARGS}, {"_quantisation", quantisation, METH_NOARGS},
    {"_to_capsule", capsule, METH_NOARGS},        {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, free_value},   {Py_tp_getattro, get_attribute},       {Py_tp_methods, methods},
    {Py_bf_getbuffer, get_buffer}, {Py_bf_releasebuffer, release_buffer}, {0},
};

PyType_Spec value_spec = {"tsvm.Value", sizeof(value_object), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
