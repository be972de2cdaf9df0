/* Sparse tensors, and the indices that PyTorch gives them. */
#include "vm/value/sparse.h"

const char *const tsvm_layout_names[] = {
    [TSVM_STRIDED] = "strided",
    [TSVM_COO] = "sparse_coo",
    [TSVM_CSR] = "sparse_csr",
    [TSVM_CSC] = "sparse_csc",
};

static tsvm_status *check_coordinates(const tsvm_tensor *coordinates, const int64_t *size,
                                      tsvm_layout layout) {
    for (int d = 0; d < coordinates->size[0]; d++) {
        const int64_t *along = tsvm_coordinate(coordinates, d);
        bool rises = layout != TSVM_COO && d == tsvm_compressed_dim(layout);
        for (int64_t i = 0; i < coordinates->size[1]; i++) {
            if (along[i] < 0 || along[i] >= size[d])
                return tsvm_error(TSVM_ERR_INDEX,
                                  "the sparse index %" PRId64
                                  " is out of range for dimension %d of size %" PRId64,
                                  along[i], d, size[d]);
            if (rises && i > 0 && along[i] < along[i - 1])
                return tsvm_error(TSVM_ERR_VALUE,
                                  "the entries of a compressed tensor are out of order");
        }
    }
    return NULL;
}

tsvm_status *tsvm_set_coordinates(tsvm_tensor *values, const tsvm_tensor *coordinates, int64_t rank,
                                  const int64_t *size, tsvm_sparse_format format) {
    TSVM_TRY(tsvm_check_sizes(rank, size, &(int64_t){0}));
    int64_t dims = coordinates->rank == 2 ? coordinates->size[0] : -1;
    bool is_compressed = format.layout == TSVM_CSR || format.layout == TSVM_CSC;
    if (format.layout != TSVM_COO && !(is_compressed && dims == 2))
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "sparse tensors must be COO, or CSR or CSC with no batch");
    if (dims < 0 || values->rank < 1 || dims + values->rank - 1 != rank ||
        values->size[0] != coordinates->size[1] ||
        memcmp(values->size + 1, size + dims, (size_t)(rank - dims) * sizeof *size) != 0)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "indices of %s and values of %s don't make a sparse tensor of %s",
                          tsvm_show_sizes(coordinates).text, tsvm_show_sizes(values).text,
                          tsvm_show_ints(size, (size_t)rank).text);
    if (values->kind != TSVM_PLAIN || values->undefined || !tsvm_is_contiguous(values) ||
        coordinates->kind != TSVM_PLAIN || coordinates->dtype != TSVM_INT64 ||
        !tsvm_is_contiguous(coordinates))
        return tsvm_error(TSVM_ERR_TYPE, "a sparse tensor needs plain, contiguous parts");
    TSVM_TRY(check_coordinates(coordinates, size, format.layout));
    values->kind = TSVM_SPARSE;
    values->sparse = format;
    values->extra = tsvm_retain(tsvm_of_tensor(coordinates)).tensor;
    values->rank = (int16_t)rank;
    for (int d = 0; d < rank; d++) {
        values->size[d] = size[d];
        values->stride[d] = 0;
    }
    return NULL;
}

void tsvm_drop_coordinates(tsvm_tensor *sparse) {
    int dims = tsvm_sparse_rank(sparse), dense_dims = sparse->rank - dims;
    memmove(sparse->size + 1, sparse->size + dims, (size_t)dense_dims * sizeof *sparse->size);
    sparse->size[0] = tsvm_entry_count(sparse);
    sparse->rank = (int16_t)(1 + dense_dims);
    tsvm_contiguous_strides(sparse->rank, sparse->size, sparse->stride);
    tsvm_ref_release(&sparse->extra->ref);
    sparse->extra = NULL;
    sparse->kind = TSVM_PLAIN;
    sparse->sparse = (tsvm_sparse_format){0};
}

/* By its place in row-major order. */
static const void *element_at(const tsvm_tensor *x, int64_t at) {
    int64_t offset = 0;
    for (int d = x->rank - 1; d >= 0; at /= x->size[d--])
        offset += at % x->size[d] * x->stride[d];
    return (const char *)tsvm_data(x) + offset * (int64_t)tsvm_element_size(x->dtype);
}

static int64_t index_at(const tsvm_tensor *x, int64_t at) {
    const void *element = element_at(x, at);
    return x->dtype == TSVM_INT32 ? *(const int32_t *)element : *(const int64_t *)element;
}

static tsvm_status *expect_indices(const tsvm_tensor *x, int rank) {
    if (x->kind != TSVM_PLAIN || (x->dtype != TSVM_INT64 && x->dtype != TSVM_INT32))
        return tsvm_error(TSVM_ERR_TYPE, "expected int32 or int64 indices, but got %s",
                          tsvm_show_tensor(x).text);
    if (x->rank != rank)
        return tsvm_error(rank == 1 && x->rank > 1 ? TSVM_ERR_UNSUPPORTED : TSVM_ERR_SHAPE,
                          "expected indices of rank %d, but got %s", rank, tsvm_show_sizes(x).text);
    return NULL;
}

static tsvm_status *check_offsets(const tsvm_tensor *offsets, int64_t lines, int64_t entries) {
    TSVM_TRY(expect_indices(offsets, 1));
    bool sound = lines >= 0 && offsets->size[0] - 1 == lines && index_at(offsets, 0) == 0 &&
                 index_at(offsets, lines) == entries;
    for (int64_t line = 0; sound && line < lines; line++)
        sound = index_at(offsets, line) <= index_at(offsets, line + 1);
    return sound ? NULL
                 : tsvm_error(TSVM_ERR_VALUE,
                              "expected offsets for %" PRId64
                              " rows or columns, that rise from 0 to %" PRId64,
                              lines, entries);
}

tsvm_status *tsvm_read_coordinates(tsvm_layout layout, const tsvm_tensor *offsets,
                                   const tsvm_tensor *indices, int64_t rank, const int64_t *size,
                                   tsvm_tensor **out) {
    int compressed = tsvm_compressed_dim(layout);
    TSVM_TRY(expect_indices(indices, offsets ? 1 : 2));
    int64_t entries = indices->size[indices->rank - 1];
    if (offsets)
        TSVM_TRY(check_offsets(offsets, rank >= 2 ? size[compressed] : -1, entries));
    TSVM_TRY(tsvm_tensor_new(TSVM_INT64, 2, (int64_t[]){offsets ? 2 : indices->size[0], entries},
                             NULL, out));
    int64_t *given = tsvm_coordinate(*out, offsets ? !compressed : 0);
    for (int64_t i = 0, count = tsvm_numel(indices); i < count; i++)
        given[i] = index_at(indices, i);
    for (int64_t line = 0, i = 0; offsets && i < entries; line++)
        for (int64_t end = index_at(offsets, line + 1); i < end; i++)
            tsvm_coordinate(*out, compressed)[i] = line;
    return NULL;
}

static void set_index(const tsvm_tensor *x, int64_t at, int64_t index) {
    if (x->dtype == TSVM_INT32)
        ((int32_t *)tsvm_data(x))[at] = (int32_t)index;
    else
        ((int64_t *)tsvm_data(x))[at] = index;
}

tsvm_status *tsvm_write_indices(const tsvm_tensor *sparse, tsvm_tensor **offsets,
                                tsvm_tensor **indices) {
    const tsvm_tensor *coordinates = sparse->extra;
    tsvm_dtype dtype = sparse->sparse.has_int32_indices ? TSVM_INT32 : TSVM_INT64;
    bool is_coo = sparse->sparse.layout == TSVM_COO;
    int compressed = tsvm_compressed_dim(sparse->sparse.layout);
    *offsets = NULL;
    TSVM_TRY(tsvm_tensor_new(dtype, 1 + is_coo, coordinates->size + !is_coo, NULL, indices));
    const int64_t *listed = tsvm_coordinate(coordinates, is_coo ? 0 : !compressed);
    for (int64_t i = 0, count = tsvm_numel(*indices); i < count; i++)
        set_index(*indices, i, listed[i]);
    if (is_coo)
        return NULL;
    tsvm_status *status =
        tsvm_tensor_new(dtype, 1, (int64_t[]){sparse->size[compressed] + 1}, NULL, offsets);
    if (status) {
        tsvm_ref_release(&(*indices)->ref);
        *indices = NULL;
        return status;
    }
    const int64_t *lines = tsvm_coordinate(coordinates, compressed);
    for (int64_t line = 0, i = 0; line <= sparse->size[compressed]; line++) {
        while (i < tsvm_entry_count(sparse) && lines[i] < line)
            i++;
        set_index(*offsets, line, i);
    }
    return NULL;
}

tsvm_status *tsvm_sparse_new(tsvm_sparse_format format, const tsvm_tensor *offsets,
                             const tsvm_tensor *indices, const tsvm_tensor *values, int64_t rank,
                             const int64_t *size, tsvm_tensor **out) {
    tsvm_tensor *coordinates, *copy = NULL;
    if (values->kind != TSVM_PLAIN)
        return tsvm_error(TSVM_ERR_TYPE, "a sparse tensor's values can't be %s",
                          tsvm_tensor_kind_names[values->kind]);
    TSVM_TRY(tsvm_read_coordinates(format.layout, offsets, indices, rank, size, &coordinates));
    format.has_int32_indices = offsets && indices->dtype == TSVM_INT32;
    size_t bytes = tsvm_element_size(values->dtype);
    tsvm_status *status = tsvm_tensor_new(values->dtype, values->rank, values->size, NULL, &copy);
    for (int64_t i = 0, count = tsvm_numel(values); !status && i < count; i++)
        memcpy((char *)tsvm_data(copy) + i * bytes, element_at(values, i), bytes);
    if (!status)
        status = tsvm_set_coordinates(copy, coordinates, rank, size, format);
    tsvm_ref_release(&coordinates->ref);
    if (status && copy)
        tsvm_ref_release(&copy->ref);
    *out = status ? NULL : copy;
    return status;
}

/* Entries that share a place add up. */
static void add_element(tsvm_dtype dtype, void *sum, tsvm_dtype from, const void *term) {
    if (tsvm_dtype_category(dtype) <= TSVM_INTEGER_DTYPE && dtype != TSVM_BOOL8) {
        int64_t terms[2];
        tsvm_element_convert(TSVM_INT64, terms, dtype, sum);
        tsvm_element_convert(TSVM_INT64, terms + 1, from, term);
        tsvm_element_store(dtype, sum, tsvm_of_int(terms[0] + terms[1]));
        return;
    }
    double parts[4];
    tsvm_element_convert(TSVM_COMPLEX128, parts, dtype, sum);
    tsvm_element_convert(TSVM_COMPLEX128, parts + 2, from, term);
    tsvm_element_convert(dtype, sum, TSVM_COMPLEX128,
                         (double[]){parts[0] + parts[2], parts[1] + parts[3]});
}

void tsvm_densify(const tsvm_tensor *sparse, const void *values, tsvm_dtype dtype, void *out) {
    size_t size = tsvm_element_size(dtype);
    int64_t each = 1;
    for (int d = tsvm_sparse_rank(sparse); d < sparse->rank; d++)
        each *= sparse->size[d];
    memset(out, 0, (size_t)tsvm_numel(sparse) * size);
    const char *next = values;
    for (int64_t i = 0; i < tsvm_entry_count(sparse); i++) {
        int64_t place = 0;
        for (int d = 0; d < tsvm_sparse_rank(sparse); d++)
            place = place * sparse->size[d] + tsvm_coordinate(sparse->extra, d)[i];
        for (int64_t k = 0; k < each; k++, next += tsvm_element_size(sparse->dtype))
            add_element(dtype, (char *)out + (place * each + k) * size, sparse->dtype, next);
    }
}
