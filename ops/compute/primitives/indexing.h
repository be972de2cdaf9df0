/* Reading and writing by index, and ordering. Strides and offsets count elements. Handlers never
 * run these with nothing to do, and ops/compute/portable/indexing.h has their arithmetic. */
#pragma once

#include "ops/compute/primitives/descriptor.h"

/* Stands for a bad index. It stays negative when one offset for each dimension is added to it. */
#define TSVM_NO_OFFSET (INT64_MIN / 2 / TSVM_MAX_RANK)

/* What indices are checked against: all that a message about one needs, with no pointers. */
typedef struct {
    int64_t size;  /* of the dimension that is indexed */
    int32_t dim;   /* -1 where the whole tensor is indexed as one run */
    bool from_end; /* whether negative indices are allowed */
    int32_t index_rank;
    int64_t index_size[TSVM_MAX_RANK];
} tsvm_index_range;

/* The one place where indices are checked: offsets[i] = index[i] * stride. It fails with the bad
 * index that has the lowest position. A device may report that later; it then writes
 * TSVM_NO_OFFSET, which gather and scatter pass over. */
typedef struct tsvm_locate {
    const int64_t *index;
    int64_t *offsets;
    int64_t count, stride;
    tsvm_index_range range;
} tsvm_locate;

tsvm_status *tsvm_bad_index(const tsvm_index_range *range, int64_t position, int64_t value);

typedef struct {
    int64_t size;
    int64_t table, plain, offsets; /* the stride of each; the table's may be negative */
} tsvm_pair_dim;

/* Pairs each element of `plain` with one of `table`: the one that the table's strides lead to,
 * moved along by an offset. The two do not overlap. */
typedef struct {
    tsvm_dtype dtype;
    int32_t rank;
    void *table, *plain;
    const int64_t *offsets; /* NULL for none */
    tsvm_pair_dim dim[TSVM_MAX_RANK];
    /* What `table` and `offsets` point into, for ops/autograd. No primitive reads these. */
    const struct tsvm_tensor *table_tensor, *offsets_tensor;
} tsvm_pairs;

/* plain = table, in any dtype. */
typedef struct tsvm_gather {
    tsvm_pairs pairs;
} tsvm_gather;

typedef enum {
    TSVM_COMBINE_ASSIGN, /* any dtype; the others take float32, float64 and int64 */
    TSVM_COMBINE_ADD,
    TSVM_COMBINE_MULTIPLY,
    TSVM_COMBINE_MAX, /* NaN wins, here and in MIN */
    TSVM_COMBINE_MIN,
} tsvm_combine;

/* table = combine(table, plain). Many pairs may share an element of the table. The CPU takes them
 * in row-major order, and a device in any. */
typedef struct tsvm_scatter {
    tsvm_pairs pairs;
    tsvm_combine combine;
} tsvm_scatter;

/* Writes the coordinates of the first `capacity` true elements of a contiguous mask, in order, as
 * the columns of out[rank, capacity]. Columns past the last true element are left alone. */
typedef struct tsvm_compact {
    const uint8_t *mask;
    int64_t *out;
    int64_t count, capacity;
    int32_t rank;
    int64_t size[TSVM_MAX_RANK];
} tsvm_compact;

/* For each row of values[rows, length], the positions of the first `kept` in order, as
 * order[rows, kept]. Equal values keep their order, and NaN is the largest. */
typedef struct tsvm_sort {
    tsvm_dtype dtype; /* float32, float64 or int64 */
    bool descending;
    bool only_last; /* then the other positions need not be written */
    const void *values;
    int64_t *order;
    int64_t rows, length, kept;
} tsvm_sort;

/* For each of values[rows, count], how many of that row of sorted[rows, length] are below it, or
 * with `right` not above it. */
typedef struct tsvm_search {
    tsvm_dtype dtype; /* as for sort */
    bool right;
    const void *sorted, *values;
    int64_t *out;
    int64_t rows, length, count;
} tsvm_search;
