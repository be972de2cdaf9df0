/* Module.call(method, instance, args, kwargs[, (of, weights)]) */
#include "tools/python/core/core.h"

enum { FEW = 8 };

typedef struct {
    size_t count;
    tsvm_value **values, *few_values[FEW];
    const char **names, *few_names[FEW];
    bool differentiates;
    const char *of;
    tsvm_value *weights;
} arguments;

static bool gather(arguments *a, conversion *how, PyObject *positional, PyObject *named) {
    Py_ssize_t by_position = PyTuple_Size(positional), by_name = PyDict_Size(named), at = 0;
    if (by_position < 0 || by_name < 0)
        return false;
    Py_ssize_t total = by_position + by_name;
    a->values = total <= FEW ? a->few_values : PyMem_Calloc(total, sizeof(tsvm_value *));
    a->names = total <= FEW ? a->few_names : PyMem_Calloc(total, sizeof(char *));
    if (!a->values || !a->names)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < by_position; i++)
        if (!from_python(how, PyTuple_GetItem(positional, i), &a->values[a->count++]))
            return false;
    PyObject *name, *item;
    while (a->count < (size_t)total && PyDict_Next(named, &at, &name, &item)) {
        a->names[a->count] = PyUnicode_AsUTF8AndSize(name, NULL);
        if (!a->names[a->count] || !from_python(how, item, &a->values[a->count++]))
            return false;
    }
    return true;
}

static bool gather_gradient_request(arguments *a, conversion *how, PyObject *request) {
    PyObject *weights;
    a->differentiates = true;
    return PyArg_ParseTuple(request, "zO", &a->of, &weights) &&
           (weights == Py_None || from_python(how, weights, &a->weights));
}

static void free_arguments(arguments *a) {
    for (size_t i = 0; i < a->count; i++)
        tsvm_value_free(a->values[i]);
    tsvm_value_free(a->weights);
    if (a->values != a->few_values) {
        PyMem_Free((void *)a->values);
        PyMem_Free((void *)a->names);
    }
}

static PyObject *run(const conversion *how, tsvm_instance *instance, const tsvm_method *method,
                     const arguments *a) {
    tsvm_value *result, *gradients = NULL;
    const conversion *outer_call = running_call;
    running_call = how;
    watch outer = start_watching(how->context, NULL);
    PyThreadState *thread = PyEval_SaveThread();
    tsvm_status *status =
        a->differentiates
            ? tsvm_call_with_gradients(how->context, instance, method, a->values, a->count, a->of,
                                       a->weights, &result, &gradients)
            : tsvm_call_with_keywords(how->context, instance, method, a->values, a->names, a->count,
                                      &result);
    PyEval_RestoreThread(thread);
    stop_watching(outer);
    running_call = outer_call;
    if (!succeeds(status))
        return NULL;
    PyObject *object = give_to_python(how, result, tsvm_method_type_of_result(method));
    return gradients ? Py_BuildValue("NN", object, give_to_python(how, gradients, NULL)) : object;
}

PyObject *call_method(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    module_object *self = (module_object *)module;
    if (count < 4 || (args[1] != Py_None && !Py_IS_TYPE(args[1], instance_type)))
        return PyErr_Format(PyExc_TypeError, "expected a method, an instance and arguments");
    const tsvm_method *method = tsvm_module_method_at(self->module, PyLong_AsSize_t(args[0]));
    tsvm_instance *instance = args[1] == Py_None ? NULL : ((instance_object *)args[1])->instance;
    conversion how = {PyErr_Occurred() ? NULL : take_context(self)};
    if (!how.context)
        return NULL;
    arguments a = {0};
    bool ok = gather(&a, &how, args[2], args[3]) &&
              (count == 4 || gather_gradient_request(&a, &how, args[4]));
    PyObject *result = ok ? run(&how, instance, method, &a) : NULL;
    free_arguments(&a);
    put_back_context(self, how.context);
    return result;
}
