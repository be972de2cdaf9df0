/* How a kernel tells the host of a bad index or divisor. A trap would poison the whole process. */
#pragma once

#include "vm/base/portable.h"

enum { TSVM_CHECK_BITS = 8, TSVM_POSITION_BITS = 40, TSVM_MAX_CHECKS = (1 << TSVM_CHECK_BITS) - 1 };

/* Every bit is set while there is none. Each word holds the number of a check, a position, and a
 * quarter of the index's value, from the top down. So taking the least of each word on its own
 * keeps the first bad index whole, with no lock. */
typedef struct {
    unsigned long long word[4];
} tsvm_bad_index_words;

typedef struct {
    tsvm_bad_index_words *words;
    uint64_t check;
} tsvm_check_slot;

#ifdef __CUDACC__
static __device__ inline void report_fault(tsvm_check_slot slot, uint64_t position,
                                           uint64_t value) {
    uint64_t key = (slot.check << TSVM_POSITION_BITS | position) << 16;
    for (int quarter = 0; quarter < 4; quarter++)
        atomicMin(&slot.words->word[quarter], key | (value >> 16 * quarter & 0xFFFF));
}

static __device__ inline bool has_failed(const tsvm_bad_index_words *words) {
    return words && ~words->word[0];
}
#endif

/* False where there is none. */
static inline bool tsvm_bad_index_decode(const tsvm_bad_index_words *words, size_t *check,
                                         int64_t *position, int64_t *value) {
    uint64_t bits = 0;
    for (int quarter = 0; quarter < 4; quarter++)
        bits |= (words->word[quarter] & 0xFFFF) << 16 * quarter;
    *value = (int64_t)bits;
    *position = (int64_t)(words->word[0] << TSVM_CHECK_BITS >> (64 - TSVM_POSITION_BITS));
    *check = words->word[0] >> (64 - TSVM_CHECK_BITS);
    return *check < TSVM_MAX_CHECKS;
}
