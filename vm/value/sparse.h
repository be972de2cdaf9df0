/* Sparse tensors. One has the sizes of the whole, and strides of 0 that mean nothing. Its storage
 * holds the values of its entries, contiguous, so they move between devices and are shared as any
 * elements are. Its `extra` holds their coordinates on the host, as a contiguous int64 [sparse
 * dimensions, entries] that has been checked. The compressed layouts are held in the same way, with
 * their entries in the order of their rows or columns. */
#pragma once

#include "vm/value/tensor.h"

/* Numbered as in PyTorch. */
typedef enum { TSVM_STRIDED = 0, TSVM_COO = 1, TSVM_CSR = 2, TSVM_CSC = 4 } tsvm_layout;
/* PyTorch's names by number. */
extern const char *const tsvm_layout_names[TSVM_CSC + 1];

static inline bool tsvm_is_sparse(const tsvm_tensor *tensor) {
    return tensor->kind == TSVM_SPARSE;
}
static inline int tsvm_sparse_rank(const tsvm_tensor *sparse) {
    return (int)sparse->extra->size[0];
}
static inline int64_t tsvm_entry_count(const tsvm_tensor *sparse) {
    return sparse->extra->size[1];
}
/* One coordinate of every entry. */
static inline int64_t *tsvm_coordinate(const tsvm_tensor *coordinates, int dim) {
    return (int64_t *)tsvm_data(coordinates) + dim * coordinates->size[1];
}
/* The dimension that a compressed layout has the offsets of. */
static inline int tsvm_compressed_dim(tsvm_layout layout) {
    return layout == TSVM_CSC;
}

/* These two change a tensor that the caller has just made. The first makes contiguous values
 * sparse, and checks all that it is given. It retains `coordinates`, which nobody may change. */
tsvm_status *tsvm_set_coordinates(tsvm_tensor *values, const tsvm_tensor *coordinates, int64_t rank,
                                  const int64_t *size, tsvm_sparse_format format);
/* Leaves the plain values. */
void tsvm_drop_coordinates(tsvm_tensor *sparse);

/* New coordinates from PyTorch's indices, which are on the host. With NULL `offsets`, `indices` is
 * a matrix of them. Otherwise it has the other coordinate of each entry. */
tsvm_status *tsvm_read_coordinates(tsvm_layout layout, const tsvm_tensor *offsets,
                                   const tsvm_tensor *indices, int64_t rank, const int64_t *size,
                                   tsvm_tensor **out);
/* The reverse: new tensors on the host, with NULL `offsets` for TSVM_COO. */
tsvm_status *tsvm_write_indices(const tsvm_tensor *sparse, tsvm_tensor **offsets,
                                tsvm_tensor **indices);

/* A new sparse tensor with a copy of `values`. All three are on the host. */
tsvm_status *tsvm_sparse_new(tsvm_sparse_format format, const tsvm_tensor *offsets,
                             const tsvm_tensor *indices, const tsvm_tensor *values, int64_t rank,
                             const int64_t *size, tsvm_tensor **out);
/* Writes the whole tensor in row-major order, as `dtype`, from a host's copy of its values. */
void tsvm_densify(const tsvm_tensor *sparse, const void *values, tsvm_dtype dtype, void *out);
