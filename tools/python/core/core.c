/* The extension module itself. */
#include "tools/python/core/core.h"

python_side python;
PyTypeObject *value_type, *module_type, *instance_type;

bool succeeds(tsvm_status *status) {
    if (!status)
        return true;
    /* Where Ctrl-C was the cause, this raises KeyboardInterrupt. */
    if (!PyErr_Occurred() && PyErr_CheckSignals() == 0) {
        PyObject *error = PyObject_CallFunction(python.error, "iy", tsvm_status_code(status),
                                                tsvm_status_message(status));
        if (error)
            PyErr_SetObject((PyObject *)Py_TYPE(error), error);
        Py_XDECREF(error);
    }
    tsvm_status_free(status);
    return false;
}

static PyObject *connect_python(PyObject *self, PyObject *args) {
    python_side p = {0};
    if (!PyArg_ParseTuple(args, "OOOOOOOOOO", &p.adapt, &p.to_numpy, &p.to_torch, &p.named_tuple,
                          &p.error, &p.log, &p.ndarray, &p.asarray, &p.getsignal,
                          &p.default_int_handler) ||
        PyModule_AddObjectRef(self, "_connected", args) < 0)
        return NULL;
    python = p;
    Py_RETURN_NONE;
}

static PyObject *connect_torch(PyObject *self, PyObject *args) {
    python_side p = python;
    if (!PyArg_ParseTuple(args, "OO!OO", &p.tensor, &PyTuple_Type, &p.needs_care, &p.to_dlpack,
                          &p.from_dlpack) ||
        PyModule_AddObjectRef(self, "_connected_torch", args) < 0)
        return NULL;
    python = p;
    Py_RETURN_NONE;
}

static PyObject *retyped(PyObject *self, PyObject *args) {
    PyObject *array;
    int dtype;
    tsvm_value *value;
    if (!PyArg_ParseTuple(args, "Oi", &array, &dtype) || !from_buffer(array, dtype, &value))
        return NULL;
    return value ? adopt_value(value) : PyErr_Format(PyExc_TypeError, "expected a plain array");
}

static PyObject *new_sparse(PyObject *self, PyObject *args) {
    PyObject *parts;
    const char *sizes;
    Py_ssize_t bytes;
    tsvm_value *pair, *sparse;
    if (!PyArg_ParseTuple(args, "Oy#", &parts, &sizes, &bytes) ||
        !from_python(&(conversion){0}, parts, &pair))
        return NULL;
    tsvm_status *status =
        tsvm_value_new_sparse(tsvm_value_item(pair, 0), tsvm_value_item(pair, 1),
                              (const int64_t *)sizes, bytes / sizeof(int64_t), &sparse);
    tsvm_value_free(pair);
    return succeeds(status) ? adopt_value(sparse) : NULL;
}

static PyObject *new_quantised(PyObject *self, PyObject *args) {
    PyObject *array;
    int axis;
    const char *pairs;
    Py_ssize_t bytes;
    tsvm_value *levels, *quantised;
    if (!PyArg_ParseTuple(args, "Oiy#", &array, &axis, &pairs, &bytes) ||
        !from_python(&(conversion){0}, array, &levels))
        return NULL;
    size_t count = bytes / (2 * sizeof(double));
    const double *scales = (const double *)pairs;
    tsvm_status *status =
        tsvm_value_new_quantised(levels, axis, scales, scales + count, count, &quantised);
    tsvm_value_free(levels);
    return succeeds(status) ? adopt_value(quantised) : NULL;
}

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **out) {
    *out = (PyTypeObject *)PyType_FromSpec(spec);
    return *out && PyModule_AddType(module, *out) == 0;
}

static bool add_dtypes(PyObject *module) {
    PyObject *dtypes = PyDict_New();
    bool ok = dtypes && PyModule_AddObjectRef(module, "DTYPES", dtypes) == 0;
    for (tsvm_dtype dtype = 0; ok && dtype <= INT8_MAX; dtype++) {
        if (!tsvm_dtype_name(dtype))
            continue;
        PyObject *code = PyLong_FromLong(dtype);
        ok = code && PyDict_SetItemString(dtypes, tsvm_dtype_name(dtype), code) == 0;
        Py_XDECREF(code);
    }
    Py_XDECREF(dtypes);
    return ok;
}

PyMODINIT_FUNC PyInit__core(void);
PyMODINIT_FUNC PyInit__core(void) {
    static PyMethodDef functions[] = {
        {"connect", connect_python, METH_VARARGS},
        {"connect_torch", connect_torch, METH_VARARGS},
        {"set_main_thread", set_main_thread, METH_O},
        {"retyped", retyped, METH_VARARGS},
        {"new_sparse", new_sparse, METH_VARARGS},
        {"new_quantised", new_quantised, METH_VARARGS},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tsvm._core", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && add_type(module, &value_spec, &value_type) &&
        add_type(module, &module_spec, &module_type) &&
        add_type(module, &instance_spec, &instance_type) && add_dtypes(module) &&
        PyModule_AddStringConstant(module, "VERSION", tsvm_version()) == 0)
        return module;
    Py_XDECREF(module);
    return NULL;
}
