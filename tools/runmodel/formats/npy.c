/* NumPy's .npy files: a short header in the form of a Python dict, and then the elements. */
#include "tools/runmodel/formats/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/runmodel/values.h"

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = 6, MOST_DIMENSIONS = 64, LONGEST_HEADER = 4096, ALIGNMENT = 64 };

static const struct {
    const char *code;
    tsvm_dtype dtype;
} dtypes[] = {
    {"b1", TSVM_BOOL8},   {"u1", TSVM_UINT8},     {"i1", TSVM_INT8},        {"i2", TSVM_INT16},
    {"i4", TSVM_INT32},   {"i8", TSVM_INT64},     {"f2", TSVM_FLOAT16},     {"f4", TSVM_FLOAT32},
    {"f8", TSVM_FLOAT64}, {"c8", TSVM_COMPLEX64}, {"c16", TSVM_COMPLEX128}, {"u2", TSVM_UINT16},
    {"u4", TSVM_UINT32},  {"u8", TSVM_UINT64},
};

typedef struct {
    tsvm_dtype dtype;
    bool big_endian, fortran_order;
    size_t rank, bytes;
    int64_t sizes[MOST_DIMENSIONS];
} layout;

bool is_npy(const void *bytes, size_t size) {
    return size >= MAGIC_SIZE && memcmp(bytes, MAGIC, MAGIC_SIZE) == 0;
}

static tsvm_status *bad_header(const char *key) {
    return failure(TSVM_ERR_FORMAT, "the .npy header has no proper '%s'", key);
}

/* Where the key's value starts, or "". */
static const char *find_value(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static tsvm_status *parse_dtype(const char *header, layout *out) {
    const char *at = find_value(header, "descr");
    if (*at == '[')
        return failure(TSVM_ERR_TYPE, "expected an array of numbers, but got one of records");
    if (!*at || !strchr("<>|=", *at))
        return bad_header("descr");
    out->big_endian = *at++ == '>';
    size_t length = strcspn(at, "'\"");
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        out->dtype = dtypes[i].dtype;
        if (strlen(dtypes[i].code) == length && memcmp(dtypes[i].code, at, length) == 0)
            return NULL;
    }
    return failure(TSVM_ERR_TYPE,
                   "expected bool, integer, float or complex elements, but got "
                   "NumPy's '%.*s'; convert the array with astype()",
                   (int)length, at);
}

static tsvm_status *parse_shape(const char *header, layout *out) {
    const char *at = find_value(header, "shape");
    if (*at++ != '(')
        return bad_header("shape");
    out->bytes = tsvm_dtype_size(out->dtype);
    size_t bound = out->bytes; /* the same product without the zeros, which bounds the strides */
    for (at += strspn(at, " "); *at != ')'; at += strspn(at, "L, ")) {
        if (!isdigit((unsigned char)*at) || out->rank == MOST_DIMENSIONS)
            return bad_header("shape");
        char *end;
        int64_t size = out->sizes[out->rank++] = strtoll(at, &end, 10);
        at = end;
        if (__builtin_mul_overflow(bound, size ? size : 1, &bound) || bound >= INT64_MAX)
            return bad_header("shape");
        out->bytes *= (size_t)size;
    }
    return NULL;
}

/* Moves `*bytes` and `*size` on to the elements. */
static tsvm_status *parse_header(const uint8_t **bytes, size_t *size, layout *out) {
    const uint8_t *file = *bytes;
    if (!is_npy(file, *size) || *size < MAGIC_SIZE + 6)
        return failure(TSVM_ERR_FORMAT, "expected a .npy file, but its header is missing");
    int version = file[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return failure(TSVM_ERR_UNSUPPORTED, "expected .npy version 1 to 3, but got %d", version);
    size_t width = version == 1 ? 2 : 4, start = MAGIC_SIZE + 2 + width, length = 0;
    memcpy(&length, file + MAGIC_SIZE + 2, width);
    if (length > *size - start)
        return failure(TSVM_ERR_FORMAT, "the .npy file is truncated within its header");
    char header[LONGEST_HEADER] = {0};
    memcpy(header, file + start, length < sizeof header ? length : sizeof header - 1);
    *bytes += start + length;
    *size -= start + length;

    TRY(parse_dtype(header, out));
    const char *order = find_value(header, "fortran_order");
    out->fortran_order = strncmp(order, "True", 4) == 0;
    if (!out->fortran_order && strncmp(order, "False", 5) != 0)
        return bad_header("fortran_order");
    return parse_shape(header, out);
}

/* Gives each number the machine's byte order, and each bool the value 0 or 1. */
static void normalise(uint8_t *data, const layout *array) {
    bool complex = array->dtype == TSVM_COMPLEX64 || array->dtype == TSVM_COMPLEX128;
    size_t width = tsvm_dtype_size(array->dtype) / (complex ? 2 : 1);
    for (size_t at = 0; array->dtype == TSVM_BOOL8 && at < array->bytes; at++)
        data[at] = data[at] != 0;
    for (size_t at = 0; array->big_endian && at < array->bytes; at += width) {
        for (size_t low = at, high = at + width - 1; low < high; low++, high--) {
            uint8_t byte = data[low];
            data[low] = data[high];
            data[high] = byte;
        }
    }
}

/* Rearranges the tensor's elements, which lie with the first dimension innermost. */
static tsvm_status *to_row_major(const layout *array, tsvm_value **tensor) {
    int64_t strides[MOST_DIMENSIONS];
    for (size_t d = 0; d < array->rank; d++)
        strides[d] = d == 0 ? 1 : strides[d - 1] * array->sizes[d - 1];
    tsvm_value *columns = *tensor, *view = NULL;
    tsvm_status *status =
        tsvm_value_new_tensor(array->dtype, array->sizes, array->rank, NULL, tensor);
    if (!status)
        status = tsvm_value_wrap_tensor(array->dtype, array->sizes, strides, array->rank,
                                        tsvm_value_data(columns), NULL, NULL, &view);
    if (!status)
        status =
            tsvm_value_read(view, array->dtype, tsvm_value_data(*tensor), tsvm_value_count(view));
    tsvm_value_free(view);
    tsvm_value_free(columns);
    return drop_on_failure(status, tensor);
}

tsvm_status *npy_decode(const void *bytes, size_t size, tsvm_value **out) {
    *out = NULL;
    const uint8_t *data = bytes;
    layout array = {0};
    TRY(parse_header(&data, &size, &array));
    if (size < array.bytes)
        return failure(TSVM_ERR_FORMAT,
                       "the .npy file is truncated: expected %zu bytes of elements, but got %zu",
                       array.bytes, size);
    TRY(tsvm_value_new_tensor(array.dtype, array.sizes, array.rank, data, out));
    normalise(tsvm_value_data(*out), &array);
    return array.fortran_order && array.bytes > 0 ? to_row_major(&array, out) : NULL;
}

/* Returns its size, which is a multiple of the alignment. */
static size_t format_header(char *header, const tsvm_value *tensor, tsvm_dtype dtype) {
    enum { START = MAGIC_SIZE + 4 };
    size_t row = 0;
    while (dtypes[row].dtype != dtype)
        row++;
    char *at = header + START;
    at += sprintf(at, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                  tsvm_dtype_size(dtype) == 1 ? '|' : '<', dtypes[row].code);
    for (size_t d = 0; d < tsvm_value_rank(tensor); d++)
        at += sprintf(at, "%s%" PRId64, d > 0 ? ", " : "", tsvm_value_sizes(tensor)[d]);
    at = stpcpy(at, tsvm_value_rank(tensor) == 1 ? ",), }" : "), }");
    while ((at + 1 - header) % ALIGNMENT != 0)
        *at++ = ' ';
    *at++ = '\n';
    uint16_t length = (uint16_t)(at - header - START);
    stpcpy(header, MAGIC "\1"); /* its zero byte is the minor version */
    memcpy(header + MAGIC_SIZE + 2, &length, sizeof length);
    return (size_t)(at - header);
}

tsvm_status *npy_encode(const tsvm_value *tensor, buffer *out) {
    *out = (buffer){0};
    if (tsvm_value_kind(tensor) != TSVM_TENSOR)
        return failure(TSVM_ERR_TYPE,
                       "a .npy file holds one tensor; save other results as .npz or .pt");
    tsvm_dtype dtype = tsvm_value_dtype(tensor);
    /* NumPy lacks these. */
    if (dtype == TSVM_BFLOAT16 || dtype == TSVM_QINT32 ||
        (tsvm_dtype_size(dtype) == 1 && widened(dtype) == TSVM_FLOAT64))
        dtype = TSVM_FLOAT32;
    char header[LONGEST_HEADER];
    size_t start = format_header(header, tensor, dtype), count = tsvm_value_count(tensor);
    if (__builtin_mul_overflow(count, tsvm_dtype_size(dtype), &out->size) ||
        __builtin_add_overflow(out->size, start, &out->size))
        return out_of_memory();
    out->bytes = malloc(out->size);
    if (!out->bytes)
        return out_of_memory();
    memcpy(out->bytes, header, start);
    return tsvm_value_read(tensor, dtype, (char *)out->bytes + start, count);
}

tsvm_status *npy_save(const tsvm_value *tensor, const char *path) {
    buffer content;
    tsvm_status *status = npy_encode(tensor, &content);
    return write_and_free(status, path, content);
}
