/* One element of each primitive of ops/compute/primitives/indexing.h. */
#pragma once

#include "ops/compute/primitives/indexing.h"

/* False where the index is bad. */
TSVM_PORTABLE bool tsvm_locate_element(const tsvm_locate *job, int64_t position) {
    int64_t index = job->index[position];
    if (index < 0 && job->range.from_end)
        index += job->range.size;
    bool valid = (uint64_t)index < (uint64_t)job->range.size;
    job->offsets[position] = valid ? index * job->stride : TSVM_NO_OFFSET;
    return valid;
}

/* Where a pair lies. `table` does not yet include the offset that `offsets` points out. */
typedef struct {
    int64_t table, plain, offsets;
} tsvm_pair;

/* Moves `pair` by a number of steps along a dimension. */
TSVM_PORTABLE void tsvm_pair_move(tsvm_pair *pair, const tsvm_pair_dim *dim, int64_t steps) {
    pair->table += steps * dim->table;
    pair->plain += steps * dim->plain;
    pair->offsets += steps * dim->offsets;
}

/* The pair at a row-major position, with its offset added. False where that is a bad index's. */
TSVM_PORTABLE bool tsvm_pair_at(const tsvm_pairs *pairs, int64_t position, tsvm_pair *pair) {
    pair->table = pair->plain = pair->offsets = 0;
    for (int d = pairs->rank - 1; d >= 0; d--) {
        tsvm_pair_move(pair, &pairs->dim[d], position % pairs->dim[d].size);
        position /= pairs->dim[d].size;
    }
    int64_t offset = pairs->offsets ? pairs->offsets[pair->offsets] : 0;
    pair->table += offset;
    return offset >= 0;
}

/* For numbers of any type, and any tsvm_combine but ASSIGN. */
#define TSVM_COMBINED(how, old, given)                                                             \
    ((how) == TSVM_COMBINE_ADD        ? (old) + (given)                                            \
     : (how) == TSVM_COMBINE_MULTIPLY ? (old) * (given)                                            \
     : (given) != (given) || ((how) == TSVM_COMBINE_MAX ? (given) > (old) : (given) < (old))       \
         ? (given)                                                                                 \
         : (old))

/* Records that the true element at `position` has `found` others before it. */
TSVM_PORTABLE void tsvm_compact_store(const tsvm_compact *job, int64_t position, int64_t found) {
    for (int d = job->rank - 1; d > 0; d--) {
        job->out[d * job->capacity + found] = position % job->size[d];
        position /= job->size[d];
    }
    job->out[found] = position;
}

/* An unsigned number that rises as the element does. All NaNs have one key, as do both zeros. */
TSVM_PORTABLE uint64_t tsvm_sort_key(tsvm_dtype dtype, const void *values, int64_t at) {
    const uint64_t sign = (uint64_t)1 << 63;
    if (dtype == TSVM_INT64)
        return (uint64_t)((const int64_t *)values)[at] ^ sign;
    if (dtype == TSVM_FLOAT32) {
        float value = ((const float *)values)[at];
        uint32_t bits = tsvm_float_bits(value == 0 ? 0 : value);
        return isnan(value) ? UINT32_MAX : bits ^ ((uint32_t)((int32_t)bits >> 31) | 1U << 31);
    }
    double value = ((const double *)values)[at];
    uint64_t bits = 0;
    if (value != 0)
        memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? UINT64_MAX : bits ^ ((uint64_t)((int64_t)bits >> 63) | sign);
}

TSVM_PORTABLE void tsvm_search_element(const tsvm_search *job, tsvm_dtype dtype, int64_t position) {
    uint64_t key = tsvm_sort_key(dtype, job->values, position);
    int64_t row = job->rows == 1 ? 0 : position / job->count * job->length;
    int64_t low = 0, high = job->length;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        uint64_t other = tsvm_sort_key(dtype, job->sorted, row + middle);
        if (other < key || (job->right && other == key))
            low = middle + 1;
        else
            high = middle;
    }
    job->out[position] = low;
}
