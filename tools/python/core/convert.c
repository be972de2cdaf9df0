/* Python's values to the library's, and back. The common kinds are dealt with here, and the rest
 * by tsvm/_values.py. */
#include "tools/python/core/core.h"

/* What `adapt` says of the object that it replaces. */
enum { FROM_TORCH = 1, REQUIRES_GRAD = 2 };

static bool from_string(PyObject *text, tsvm_value **out) {
    PyObject *bytes = PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape");
    bool ok =
        bytes && succeeds(tsvm_value_new_string(PyBytes_AsString(bytes), PyBytes_Size(bytes), out));
    Py_XDECREF(bytes);
    return ok;
}

/* For a dict, the keys come first and then the items. */
static PyObject *parts_of(PyObject *container) {
    if (!PyDict_Check(container))
        return PySequence_List(container);
    PyObject *keys = PySequence_List(container), *items = PyMapping_Values(container);
    PyObject *parts = keys && items ? PySequence_Concat(keys, items) : NULL;
    Py_XDECREF(keys);
    Py_XDECREF(items);
    return parts;
}

static bool from_container(conversion *how, PyObject *container, tsvm_value **out) {
    PyObject *parts = parts_of(container);
    if (!parts)
        return false;
    Py_ssize_t count = PyList_Size(parts);
    tsvm_value **items = PyMem_Calloc(count + 1, sizeof(tsvm_value *));
    bool ok = items || PyErr_NoMemory();
    for (Py_ssize_t i = 0; items && ok && i < count; i++)
        ok = from_python(how, PyList_GetItem(parts, i), &items[i]);
    if (ok && PyDict_Check(container))
        ok = succeeds(tsvm_value_new_dict(items, items + count / 2, count / 2, out));
    else if (ok)
        ok = succeeds((PyTuple_Check(container) ? tsvm_value_new_tuple
                                                : tsvm_value_new_list)(items, count, out));
    for (Py_ssize_t i = 0; items && i < count; i++)
        tsvm_value_free(items[i]);
    PyMem_Free((void *)items);
    Py_DECREF(parts);
    return ok;
}

static bool from_adapted(conversion *how, PyObject *object, tsvm_value **out) {
    PyObject *pair = PyObject_CallFunctionObjArgs(python.adapt, object, NULL);
    if (!pair)
        return false;
    long flags = PyLong_AsLong(PyTuple_GetItem(pair, 1));
    how->is_torch |= flags & FROM_TORCH;
    bool ok = from_python(how, PyTuple_GetItem(pair, 0), out);
    Py_DECREF(pair);
    if (ok && flags & REQUIRES_GRAD && !succeeds(tsvm_value_set_requires_grad(*out, true))) {
        tsvm_value_free(*out);
        *out = NULL;
        return false;
    }
    return ok;
}

/* NULL, with no error, for a tensor that `adapt` must see to. */
static PyObject *capsule_of_plain(PyObject *tensor) {
    bool is_plain = true;
    for (Py_ssize_t i = 0; is_plain && i < PyTuple_Size(python.needs_care); i++) {
        PyObject *found = PyObject_GetAttr(tensor, PyTuple_GetItem(python.needs_care, i));
        PyObject *answer =
            found && !PyBool_Check(found) ? PyObject_CallNoArgs(found) : Py_XNewRef(found);
        is_plain = answer == Py_False;
        Py_XDECREF(found);
        Py_XDECREF(answer);
    }
    PyObject *capsule =
        is_plain ? PyObject_CallFunctionObjArgs(python.to_dlpack, tensor, NULL) : NULL;
    PyErr_Clear();
    return capsule;
}

bool from_python(conversion *how, PyObject *object, tsvm_value **out) {
    *out = NULL;
    if (Py_IS_TYPE(object, (PyTypeObject *)python.ndarray) && !from_buffer(object, -1, out))
        return false;
    if (*out)
        return true;
    PyObject *capsule =
        Py_IS_TYPE(object, (PyTypeObject *)python.tensor) ? capsule_of_plain(object) : NULL;
    if (capsule) {
        how->is_torch = true;
        bool ok = from_capsule(capsule, how->context, out);
        Py_DECREF(capsule);
        return ok;
    }
    if (PyCapsule_CheckExact(object))
        return from_capsule(object, how->context, out);
    if (Py_IS_TYPE(object, value_type))
        return succeeds(tsvm_value_share(((value_object *)object)->value, out));
    if (object == Py_None)
        return succeeds(tsvm_value_new_none(out));
    if (PyBool_Check(object))
        return succeeds(tsvm_value_new_bool(object == Py_True, out));
    if (PyLong_Check(object)) {
        long long number = PyLong_AsLongLong(object);
        return !PyErr_Occurred() && succeeds(tsvm_value_new_int(number, out));
    }
    if (PyFloat_Check(object))
        return succeeds(tsvm_value_new_float(PyFloat_AsDouble(object), out));
    if (PyComplex_Check(object))
        return succeeds(tsvm_value_new_complex(PyComplex_RealAsDouble(object),
                                               PyComplex_ImagAsDouble(object), out));
    if (PyUnicode_Check(object))
        return from_string(object, out);
    if (Py_EnterRecursiveCall(" while passing a value to a model"))
        return false;
    bool is_container = PyTuple_Check(object) || PyList_Check(object) || PyDict_Check(object);
    bool ok = (is_container ? from_container : from_adapted)(how, object, out);
    Py_LeaveRecursiveCall();
    return ok;
}

/* Consumes `argument`, which may be NULL after an error. */
static PyObject *pass_to(PyObject *function, PyObject *argument, PyObject *second) {
    PyObject *result =
        argument ? PyObject_CallFunctionObjArgs(function, argument, second, NULL) : NULL;
    Py_XDECREF(argument);
    return result;
}

static PyObject *to_tensor(const conversion *how, const tsvm_value *value) {
    bool is_plain = strcmp(tsvm_value_device(value), "cpu") == 0 &&
                    format_of(tsvm_value_dtype(value)) && tsvm_value_data(value);
    if (!how->is_torch)
        return pass_to(is_plain ? python.asarray : python.to_numpy, share_value(value), NULL);
    if (is_plain)
        return pass_to(python.from_dlpack, to_capsule(value), NULL);
    return pass_to(python.to_torch, share_value(value), how->is_on_host ? Py_True : Py_False);
}

/* The member of an optional or a union that `value` belongs to, as far as its kind tells. */
static const tsvm_type *narrowed(const tsvm_type *type, const tsvm_value *value) {
    tsvm_kind kind = tsvm_type_kind_of(type);
    if (kind != TSVM_OPTIONAL && kind != TSVM_UNION)
        return kind == tsvm_value_kind(value) &&
                       (kind != TSVM_TUPLE || tsvm_type_count(type) == tsvm_value_count(value))
                   ? type
                   : NULL;
    const tsvm_type *member = NULL;
    for (size_t i = 0; !member && i < tsvm_type_count(type); i++)
        member = narrowed(tsvm_type_item(type, i), value);
    return member;
}

/* Consumes `tuple`. */
static PyObject *with_field_names(PyObject *tuple, const tsvm_type *type) {
    PyObject *fields = PyTuple_New((Py_ssize_t)tsvm_type_count(type));
    for (size_t i = 0; fields && i < tsvm_type_count(type); i++) {
        PyObject *name = PyUnicode_FromString(tsvm_type_field_name(type, i));
        if (!name || PyTuple_SetItem(fields, (Py_ssize_t)i, name) < 0)
            Py_CLEAR(fields);
    }
    return PyObject_CallFunction(python.named_tuple, "zNN", tsvm_type_class_name(type), fields,
                                 tuple);
}

static PyObject *to_sequence(const conversion *how, const tsvm_value *value,
                             const tsvm_type *type) {
    bool is_tuple = tsvm_value_kind(value) == TSVM_TUPLE;
    Py_ssize_t count = (Py_ssize_t)tsvm_value_count(value);
    PyObject *sequence = (is_tuple ? PyTuple_New : PyList_New)(count);
    for (Py_ssize_t i = 0; sequence && i < count; i++) {
        PyObject *item =
            to_python(how, tsvm_value_item(value, i), tsvm_type_item(type, is_tuple ? i : 0));
        if (!item || (is_tuple ? PyTuple_SetItem : PyList_SetItem)(sequence, i, item) < 0)
            Py_CLEAR(sequence);
    }
    return sequence && tsvm_type_field_name(type, 0) ? with_field_names(sequence, type) : sequence;
}

static PyObject *to_dict(const conversion *how, const tsvm_value *value, const tsvm_type *type) {
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < tsvm_value_count(value); i++) {
        PyObject *key = to_python(how, tsvm_value_key(value, i), NULL);
        PyObject *item =
            key ? to_python(how, tsvm_value_item(value, i), tsvm_type_item(type, 1)) : NULL;
        if (!item || PyDict_SetItem(dict, key, item) < 0)
            Py_CLEAR(dict);
        Py_XDECREF(key);
        Py_XDECREF(item);
    }
    return dict;
}

static PyObject *to_container(const conversion *how, const tsvm_value *value,
                              const tsvm_type *type) {
    if (Py_EnterRecursiveCall(" while taking a value from a model"))
        return NULL;
    PyObject *container = (tsvm_value_kind(value) == TSVM_DICT ? to_dict : to_sequence)(
        how, value, narrowed(type, value));
    Py_LeaveRecursiveCall();
    return container;
}

PyObject *to_python(const conversion *how, const tsvm_value *value, const tsvm_type *type) {
    bool flag;
    int64_t whole;
    double real, imaginary;
    const char *text;
    size_t length;
    switch (tsvm_value_kind(value)) {
    case TSVM_TENSOR:
        return to_tensor(how, value);
    case TSVM_NONE:
        Py_RETURN_NONE;
    case TSVM_BOOL:
        return succeeds(tsvm_value_get_bool(value, &flag)) ? PyBool_FromLong(flag) : NULL;
    case TSVM_INT:
        return succeeds(tsvm_value_get_int(value, &whole)) ? PyLong_FromLongLong(whole) : NULL;
    case TSVM_FLOAT:
        return succeeds(tsvm_value_get_float(value, &real)) ? PyFloat_FromDouble(real) : NULL;
    case TSVM_COMPLEX:
        return succeeds(tsvm_value_get_complex(value, &real, &imaginary))
                   ? PyComplex_FromDoubles(real, imaginary)
                   : NULL;
    case TSVM_STRING:
        return succeeds(tsvm_value_get_string(value, &text, &length))
                   ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "surrogateescape")
                   : NULL;
    case TSVM_DEVICE:
        return PyUnicode_FromString(tsvm_value_device(value));
    case TSVM_TUPLE:
    case TSVM_LIST:
    case TSVM_DICT:
        return to_container(how, value, type);
    default:
        return share_value(value);
    }
}

PyObject *give_to_python(const conversion *how, tsvm_value *value, const tsvm_type *type) {
    PyObject *object = value && !PyErr_Occurred() ? to_python(how, value, type) : NULL;
    tsvm_value_free(value);
    return object;
}
