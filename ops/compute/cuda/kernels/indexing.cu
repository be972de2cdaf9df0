/* Reading and writing by index, and ordering. */
#include "ops/compute/cuda/kernels/indexing.h"

#include "ops/compute/portable/indexing.h"

KERNEL(locate, tsvm_locate_plan) {
    FOR_THREAD(position, job.locate.count) {
        int64_t index = job.locate.index[position];
        if (!tsvm_locate_element(&job.locate, position))
            report_fault(job.slot, position, index);
    }
}

KERNEL(gather, tsvm_gather) {
    static const uint64_t zero[2] = {};
    const tsvm_pairs &pairs = job.pairs;
    FOR_THREAD(position, tsvm_pair_count(&pairs)) {
        tsvm_pair pair;
        bool valid = tsvm_pair_at(&pairs, position, &pair);
        move_element(pairs.dtype, pairs.plain, pair.plain, valid ? pairs.table : zero,
                     valid ? pair.table : 0);
    }
}

KERNEL(scatter, tsvm_scatter_plan) {
    if (has_failed(job.checks))
        return;
    const tsvm_pairs &pairs = job.scatter.pairs;
    FOR_THREAD(position, tsvm_pair_count(&pairs)) {
        tsvm_pair pair;
        if (tsvm_pair_at(&pairs, position, &pair))
            move_element(pairs.dtype, pairs.table, pair.table, pairs.plain, pair.plain);
    }
}

template <class Word, class T> DEVICE void swap_in(tsvm_combine how, T *target, T given) {
    Word seen = *(Word *)target, expected;
    do {
        T value;
        expected = seen;
        memcpy(&value, &seen, sizeof value);
        value = TSVM_COMBINED(how, value, given);
        memcpy(&seen, &value, sizeof value);
        seen = atomicCAS((Word *)target, expected, seen);
    } while (seen != expected);
}

DEVICE void combine_atomically(tsvm_combine how, float *target, float given) {
    how == TSVM_COMBINE_ADD ? (void)atomicAdd(target, given)
                            : swap_in<unsigned>(how, target, given);
}
DEVICE void combine_atomically(tsvm_combine how, double *target, double given) {
    how == TSVM_COMBINE_ADD ? (void)atomicAdd(target, given)
                            : swap_in<unsigned long long>(how, target, given);
}
DEVICE void combine_atomically(tsvm_combine how, int64_t *target, int64_t given) {
    how == TSVM_COMBINE_ADD ? (void)atomicAdd((unsigned long long *)target, given)
                            : swap_in<unsigned long long>(how, target, given);
}

template <class T> DEVICE void combine(const tsvm_scatter_plan &job) {
    if (has_failed(job.checks))
        return;
    const tsvm_pairs &pairs = job.scatter.pairs;
    FOR_THREAD(position, tsvm_pair_count(&pairs)) {
        tsvm_pair pair;
        if (tsvm_pair_at(&pairs, position, &pair))
            combine_atomically(job.scatter.combine, (T *)pairs.table + pair.table,
                               ((const T *)pairs.plain)[pair.plain]);
    }
}
TYPED_KERNELS(combine, tsvm_scatter_plan, TSVM_NUMBERS)

/* A bit for each lane: whether the element that far past `first` is true. */
DEVICE unsigned true_lanes(const tsvm_compact &job, int64_t first) {
    return __ballot_sync(WHOLE_WARP, first + lane() < job.count && job.mask[first + lane()]);
}

KERNEL(count_true, tsvm_compact_plan) {
    FOR_WARP(piece, job.pieces) {
        int64_t count = 0;
        for (int64_t at = 0; at < job.run; at += TSVM_WARP_THREADS)
            count += __popc(true_lanes(job.compact, piece * job.run + at));
        if (lane() == 0)
            job.counts[piece] = count;
    }
}

KERNEL(list_true, tsvm_compact_plan) {
    FOR_WARP(piece, job.pieces) {
        int64_t found = 0;
        for (int64_t earlier = lane(); earlier < piece; earlier += TSVM_WARP_THREADS)
            found += job.counts[earlier];
        found = over_warp(found, add());
        for (int64_t at = piece * job.run; at < (piece + 1) * job.run; at += TSVM_WARP_THREADS) {
            unsigned lanes = true_lanes(job.compact, at);
            int64_t before = found + __popc(lanes & ((1U << lane()) - 1));
            if (lanes >> lane() & 1 && before < job.compact.capacity)
                tsvm_compact_store(&job.compact, at + lane(), before);
            found += __popc(lanes);
        }
    }
}

/* Each element finds its own place, by counting those of its run that come before it. */
KERNEL(sort_pass, tsvm_sort_pass) {
    const tsvm_sort &sort = job.sort;
    FOR_THREAD(item, sort.rows * sort.length) {
        int64_t row = item / sort.length, at = item - row * sort.length, row_start = item - at;
        auto key_of = [&](int64_t position) {
            uint64_t key = tsvm_sort_key(sort.dtype, sort.values, row_start + position);
            return sort.descending ? ~key : key;
        };
        int64_t own = job.halves ? job.halves[item] : at;
        uint64_t own_key = key_of(own);
        auto is_before = [&](int64_t other) {
            uint64_t key = key_of(other);
            return key < own_key || (key == own_key && other < own);
        };
        int64_t first = at & -job.run, end = tsvm_min(first + job.run, sort.length), place = first;
        if (job.halves) {
            int64_t middle = tsvm_min(first + job.run / 2, end),
                    start = at < middle ? middle : first;
            int64_t low = start, high = at < middle ? end : middle;
            while (low < high) {
                int64_t probe = low + (high - low) / 2;
                if (is_before(job.halves[row_start + probe]))
                    low = probe + 1;
                else
                    high = probe;
            }
            place += (low - start) + (at - (at < middle ? first : middle));
        } else {
#pragma unroll 1
            for (int64_t other = first; other < end; other++)
                place += is_before(other);
        }
        if (place < job.kept)
            job.out[row * job.kept + place] = own;
    }
}

KERNEL(search, tsvm_search) {
    FOR_THREAD(position, job.rows * job.count)
        tsvm_search_element(&job, job.dtype, position);
}
