/* Tensors to and from NumPy arrays, through Python's buffer protocol. */
#include "tools/python/core/core.h"

#include "tools/support/status.h"

enum { NO_DTYPE = -1 };

static const char *const formats[] = {
    [TSVM_FLOAT32] = "f",    [TSVM_INT64] = "l",       [TSVM_FLOAT64] = "d", [TSVM_UINT8] = "B",
    [TSVM_INT8] = "b",       [TSVM_INT16] = "h",       [TSVM_INT32] = "i",   [TSVM_FLOAT16] = "e",
    [TSVM_BOOL8] = "?",      [TSVM_UINT16] = "H",      [TSVM_UINT32] = "I",  [TSVM_UINT64] = "L",
    [TSVM_COMPLEX64] = "Zf", [TSVM_COMPLEX128] = "Zd",
};
_Static_assert(sizeof(long) == sizeof(int64_t) && sizeof(Py_ssize_t) == sizeof(int64_t),
               "formats and sizes are passed on as they are");

const char *format_of(tsvm_dtype dtype) {
    return (size_t)dtype < COUNT_OF(formats) ? formats[dtype] : NULL;
}

/* NumPy puts a mark before the format of an array that is misaligned or in another byte order. */
static tsvm_dtype dtype_of(const char *format) {
    for (size_t dtype = 0; dtype < COUNT_OF(formats); dtype++)
        if (formats[dtype] && *formats[dtype] == *format && strcmp(formats[dtype], format) == 0)
            return (tsvm_dtype)dtype;
    return NO_DTYPE;
}

/* Any thread may let go last, even after Python has ended. */
static void give_back(void *view) {
    if (!Py_IsInitialized())
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    PyBuffer_Release(view);
    PyMem_Free(view);
    PyGILState_Release(state);
}

static bool count_strides(const Py_buffer *view, int64_t *strides) {
    for (int d = 0; d < view->ndim; d++) {
        if (view->strides[d] < 0 || view->strides[d] % view->itemsize != 0)
            return false;
        strides[d] = view->strides[d] / view->itemsize;
    }
    return true;
}

bool from_buffer(PyObject *array, tsvm_dtype dtype, tsvm_value **out) {
    *out = NULL;
    Py_buffer *view = PyMem_Malloc(sizeof *view);
    if (!view)
        return PyErr_NoMemory();
    if (PyObject_GetBuffer(array, view, PyBUF_RECORDS_RO) < 0) {
        PyMem_Free(view);
        PyErr_Clear();
        return true;
    }
    int64_t strides[PyBUF_MAX_NDIM];
    dtype = dtype == NO_DTYPE ? dtype_of(view->format) : dtype;
    if (view->itemsize == 0 || tsvm_dtype_size(dtype) != (size_t)view->itemsize ||
        !count_strides(view, strides)) {
        give_back(view);
        return true;
    }
    tsvm_value *wrapped;
    tsvm_status *status = tsvm_value_wrap_tensor(dtype, view->shape, strides, view->ndim, view->buf,
                                                 give_back, view, &wrapped);
    if (status) {
        give_back(view);
    } else if (view->readonly) {
        status = tsvm_value_clone(wrapped, out);
        tsvm_value_free(wrapped);
    } else {
        *out = wrapped;
    }
    return succeeds(status);
}

/* Only NumPy asks, for a tensor that to_python has found it can view. */
int get_buffer(PyObject *self, Py_buffer *view, int flags) {
    const tsvm_value *tensor = ((value_object *)self)->value;
    tsvm_dtype dtype = tsvm_value_dtype(tensor);
    view->obj = NULL;
    if (!format_of(dtype) || !tsvm_value_data(tensor) || (flags & PyBUF_STRIDES) != PyBUF_STRIDES ||
        strcmp(tsvm_value_device(tensor), "cpu") != 0) {
        PyErr_SetString(PyExc_BufferError, "this value has no elements that an array could view");
        return -1;
    }
    size_t rank = tsvm_value_rank(tensor);
    Py_ssize_t size = (Py_ssize_t)tsvm_dtype_size(dtype), *layout = PyMem_New(Py_ssize_t, 2 * rank);
    if (!layout) {
        PyErr_NoMemory();
        return -1;
    }
    for (size_t d = 0; d < rank; d++) {
        layout[d] = tsvm_value_sizes(tensor)[d];
        layout[rank + d] = tsvm_value_strides(tensor)[d] * size;
    }
    *view = (Py_buffer){
        .buf = tsvm_value_data(tensor),
        .obj = Py_NewRef(self),
        .len = (Py_ssize_t)tsvm_value_count(tensor) * size,
        .itemsize = size,
        .ndim = (int)rank,
        .format = (char *)format_of(dtype),
        .shape = layout,
        .strides = layout + rank,
        .internal = layout,
    };
    return 0;
}

void release_buffer(PyObject *self, Py_buffer *view) {
    PyMem_Free(view->internal);
}
