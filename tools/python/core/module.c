/* _core.Module: a loaded model, with a context for each call that runs at once. */
#include "tools/python/core/core.h"

#include "tsvm_image.h"

/* A tuple of bytes as the library takes options. The caller frees it with PyMem_Free. */
static const char **options_of(PyObject *tuple) {
    Py_ssize_t count = PyTuple_Size(tuple);
    const char **options = count < 0 ? NULL : PyMem_Calloc(count + 1, sizeof(char *));
    if (!options && count >= 0)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; options && i < count; i++) {
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), (char **)&options[i], NULL) < 0) {
            PyMem_Free((void *)options);
            return NULL;
        }
    }
    return options;
}

static tsvm_module *module_of(PyObject *self) {
    return ((module_object *)self)->module;
}

tsvm_context *take_context(module_object *self) {
    if (self->idle_count > 0)
        return self->idle[--self->idle_count];
    void *larger =
        PyMem_Realloc((void *)self->idle, ++self->context_count * sizeof(tsvm_context *));
    if (!larger)
        return (tsvm_context *)PyErr_NoMemory();
    self->idle = larger;
    const char **options = options_of(self->context_options);
    tsvm_context *context = NULL;
    if (options)
        succeeds(tsvm_context_new(self->module, options, &context));
    PyMem_Free((void *)options);
    return context;
}

static bool add_operators(tsvm_loader *loader, PyObject *operators) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(operators); i++) {
        const char *schema;
        PyObject *function;
        if (!PyArg_ParseTuple(PyTuple_GetItem(operators, i), "sO", &schema, &function) ||
            !succeeds(tsvm_loader_add_operator(loader, schema, run_operator, function)))
            return false;
    }
    return succeeds(tsvm_image_add_operators(loader));
}

static bool open_module(module_object *self, const char *path, const Py_buffer *content,
                        const char *const *options) {
    tsvm_loader *loader;
    if (!succeeds(tsvm_loader_new(&loader)))
        return false;
    tsvm_loader_set_log(loader, write_log, NULL);
    bool ok = add_operators(loader, self->operators);
    if (ok) {
        watch outer = start_watching(NULL, loader);
        PyThreadState *thread = PyEval_SaveThread();
        tsvm_status *status = path ? tsvm_loader_open(loader, path, options, &self->module)
                                   : tsvm_loader_open_memory(loader, content->buf, content->len,
                                                             options, &self->module);
        PyEval_RestoreThread(thread);
        stop_watching(outer);
        ok = succeeds(status) && !PyErr_Occurred();
    }
    tsvm_loader_free(loader);
    return ok;
}

/* Module(source, is_path, options, context_options, operators) */
static PyObject *new_module(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    Py_buffer source;
    int is_path;
    PyObject *load_options, *context_options, *operators;
    if (!PyArg_ParseTuple(args, "y*pOOO!", &source, &is_path, &load_options, &context_options,
                          &PyTuple_Type, &operators))
        return NULL;
    const char **options = options_of(load_options);
    module_object *self = options ? (module_object *)PyType_GenericAlloc(type, 0) : NULL;
    tsvm_context *first = NULL;
    if (self) {
        self->context_options = Py_NewRef(context_options);
        self->operators = Py_NewRef(operators);
        /* Wrong options for contexts show now, and not at the first call. */
        if (open_module(self, is_path ? source.buf : NULL, &source, options))
            first = take_context(self);
    }
    if (first)
        put_back_context(self, first);
    else
        Py_CLEAR(self);
    PyMem_Free((void *)options);
    PyBuffer_Release(&source);
    return (PyObject *)self;
}

static void free_module(PyObject *object) {
    module_object *self = (module_object *)object;
    for (size_t i = 0; i < self->idle_count; i++)
        tsvm_context_free(self->idle[i]);
    PyMem_Free((void *)self->idle);
    tsvm_module_free(self->module);
    Py_DECREF(self->context_options);
    Py_DECREF(self->operators);
    free_object(object);
}

static PyObject *method_names(PyObject *self, PyObject *unused) {
    size_t count = tsvm_module_method_count(module_of(self));
    PyObject *names = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; names && i < count; i++) {
        const tsvm_method *method = tsvm_module_method_at(module_of(self), i);
        PyObject *pair =
            Py_BuildValue("ss", tsvm_method_name(method), tsvm_method_signature(method));
        if (!pair || PyList_SetItem(names, (Py_ssize_t)i, pair) < 0)
            Py_CLEAR(names);
    }
    return names;
}

/* (name, type, has a default, the default, is keyword-only, spec), or None past the end. */
static PyObject *parameter(PyObject *self, PyObject *args) {
    Py_ssize_t which, index;
    if (!PyArg_ParseTuple(args, "nn", &which, &index))
        return NULL;
    const tsvm_method *method = tsvm_module_method_at(module_of(self), which);
    if ((size_t)index >= tsvm_method_parameter_count(method))
        Py_RETURN_NONE;
    bool has_default = tsvm_method_parameter_has_default(method, index);
    tsvm_value *fallback, *spec = NULL;
    if (succeeds(has_default ? tsvm_method_parameter_default(method, index, &fallback)
                             : tsvm_value_new_none(&fallback)))
        succeeds(tsvm_method_parameter_spec(method, index, &spec));
    PyObject *default_object = give_to_python(&(conversion){0}, fallback, NULL);
    return Py_BuildValue("ssiNiN", tsvm_method_parameter_name(method, index),
                         tsvm_method_parameter_type(method, index), has_default, default_object,
                         tsvm_method_parameter_is_keyword_only(method, index),
                         give_to_python(&(conversion){0}, spec, NULL));
}

static PyObject *extra_files(PyObject *self, PyObject *unused) {
    PyObject *files = PyDict_New();
    for (size_t i = 0; files && i < tsvm_module_extra_file_count(module_of(self)); i++) {
        const char *name = tsvm_module_extra_file_name(module_of(self), i), *bytes;
        size_t size;
        PyObject *content = succeeds(tsvm_module_extra_file(module_of(self), name, &bytes, &size))
                                ? PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size)
                                : NULL;
        if (!content || PyDict_SetItemString(files, name, content) < 0)
            Py_CLEAR(files);
        Py_XDECREF(content);
    }
    return files;
}

static PyObject *inspect(PyObject *self, PyObject *args) {
    const char *topic;
    tsvm_value *rows;
    if (!PyArg_ParseTuple(args, "s", &topic) ||
        !succeeds(tsvm_module_inspect(module_of(self), topic, &rows)))
        return NULL;
    return give_to_python(&(conversion){0}, rows, NULL);
}

static PyObject *save(PyObject *self, PyObject *args) {
    const char *path;
    PyObject *tuple;
    const char **options = PyArg_ParseTuple(args, "yO", &path, &tuple) ? options_of(tuple) : NULL;
    if (!options)
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tsvm_status *status = tsvm_module_save(module_of(self), path, options);
    PyEval_RestoreThread(thread);
    PyMem_Free((void *)options);
    return succeeds(status) ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef methods[] = {
    {"call", (PyCFunction)(void (*)(void))call_method, METH_FASTCALL},
    {"instance", new_instance, METH_NOARGS},
    {"methods", method_names, METH_NOARGS},
    {"parameter", parameter, METH_VARARGS},
    {"extra_files", extra_files, METH_NOARGS},
    {"inspect", inspect, METH_VARARGS},
    {"save", save, METH_VARARGS},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, new_module}, {Py_tp_dealloc, free_module}, {Py_tp_methods, methods}, {0}};

PyType_Spec module_spec = {"tsvm._core.Module", sizeof(module_object), 0, Py_TPFLAGS_DEFAULT,
                           slots};
