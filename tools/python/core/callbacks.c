/* What the library calls while a model runs: custom operators, and the log. Both run on the thread
 * that made the call, so an exception that is left set reaches the caller as it was raised. */
#include "tools/python/core/core.h"

_Thread_local const conversion *running_call;

static PyObject *apply(PyObject *function, const conversion *how, const tsvm_value *const *args,
                       size_t count) {
    PyObject *arguments = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; arguments && i < count; i++) {
        PyObject *argument = to_python(how, args[i], NULL);
        if (!argument || PyTuple_SetItem(arguments, (Py_ssize_t)i, argument) < 0)
            Py_CLEAR(arguments);
    }
    PyObject *result = arguments ? PyObject_CallObject(function, arguments) : NULL;
    Py_XDECREF(arguments);
    return result;
}

/* A copy of `value` with its tensors on the arguments' device. */
static tsvm_status *move_back(tsvm_custom_call *call, const tsvm_value *value, tsvm_value **out) {
    tsvm_kind kind = tsvm_value_kind(value);
    if (kind == TSVM_TENSOR)
        return tsvm_custom_call_move(call, value, out);
    if (kind != TSVM_TUPLE && kind != TSVM_LIST)
        return tsvm_value_share(value, out);
    size_t count = tsvm_value_count(value);
    tsvm_value **items = calloc(count + 1, sizeof(tsvm_value *));
    if (!items)
        return tsvm_status_new(TSVM_ERR_MEMORY, "out of memory");
    tsvm_status *status = NULL;
    for (size_t i = 0; !status && i < count; i++)
        status = move_back(call, tsvm_value_item(value, i), &items[i]);
    if (!status)
        status =
            (kind == TSVM_TUPLE ? tsvm_value_new_tuple : tsvm_value_new_list)(items, count, out);
    for (size_t i = 0; i < count; i++)
        tsvm_value_free(items[i]);
    free((void *)items);
    return status;
}

tsvm_status *run_operator(void *user, tsvm_custom_call *call, const tsvm_value *const *args,
                          size_t count, tsvm_value **out) {
    PyGILState_STATE state = PyGILState_Ensure();
    conversion how = {.is_torch = running_call && running_call->is_torch, .is_on_host = true};
    PyObject *result = PyErr_Occurred() ? NULL : apply(user, &how, args, count);
    tsvm_value *value = NULL;
    bool ok = result && (result == Py_None || from_python(&how, result, &value));
    Py_XDECREF(result);
    PyGILState_Release(state);
    if (!ok)
        return tsvm_status_new(TSVM_ERR_RAISED, "a Python operator raised an exception");
    tsvm_status *status = value ? move_back(call, value, out) : NULL;
    tsvm_value_free(value);
    return status;
}

void write_log(void *user, tsvm_log_kind kind, const char *message) {
    if (!Py_IsInitialized())
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    if (!PyErr_Occurred())
        Py_XDECREF(PyObject_CallFunction(python.log, "iy", kind, message));
    PyGILState_Release(state);
}
