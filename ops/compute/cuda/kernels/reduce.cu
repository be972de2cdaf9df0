/* Reductions, in an order that depends only on the sizes, and scans. */
#include "ops/compute/cuda/kernels/reduce.h"

#include "ops/compute/cuda/kernels/loop.cuh"

/* Lanes hold elements that interleave, so the indices say which of two tallies came first. */
DEVICE tsvm_tally merge_over_warp(tsvm_reduction kind, bool whole, tsvm_tally tally) {
    for (int step = TSVM_WARP_THREADS / 2; step > 0; step /= 2) {
        tsvm_tally other;
        other.i64 = __shfl_xor_sync(WHOLE_WARP, tally.i64, step);
        other.index = __shfl_xor_sync(WHOLE_WARP, tally.index, step);
        tsvm_tally later = other.index < tally.index ? tally : other;
        tally = other.index < tally.index ? other : tally;
        tsvm_tally_merge(kind, whole, &tally, later);
    }
    return tally;
}

KERNEL(tally_pieces, tsvm_reduce_plan) {
    const tsvm_reduce &reduce = job.reduce;
    const tsvm_operand &input = reduce.kept.operand[0];
    bool whole = tsvm_dtype_is_whole(input.dtype);
    int64_t run = tsvm_ceil_div(job.length, job.pieces);
    FOR_THREAD(thread, job.results * job.pieces * job.team) {
        int64_t task = job.team == 1 ? thread : thread / TSVM_WARP_THREADS;
        int64_t result = task % job.results, piece = task / job.results;
        int member = job.team == 1 ? 0 : lane();
        loop_place<2> kept(reduce.kept, result);
        double centre = reduce.centre ? reduce.centre[kept.at[1]] : 0;
        tsvm_tally tally = tsvm_tally_start(reduce.kind, whole);
        int64_t end = tsvm_min((piece + 1) * run, job.length);
#pragma unroll 1
        for (int64_t step = piece * run + member; step < end; step += job.team) {
            int64_t at = kept.at[0] + loop_place<1>(reduce.reduced, step).at[0];
            if (whole) {
                int64_t x = tsvm_load_i64(input.dtype, input.data, at);
                tsvm_tally_add_i64(reduce.kind, &tally, x, step);
                continue;
            }
            double x = tsvm_load_f64(input.dtype, input.data, at);
            if (reduce.kind == TSVM_REDUCE_SQUARES)
                x = (x - centre) * (x - centre);
            tsvm_tally_add_f64(reduce.kind, &tally, x, step);
        }
        if (job.team > 1)
            tally = merge_over_warp(reduce.kind, whole, tally);
        if (member == 0 && job.tallies)
            job.tallies[result * job.pieces + piece] = tally;
        else if (member == 0)
            tsvm_reduce_store(&reduce, kept.at[1], tally);
    }
}

KERNEL(merge_pieces, tsvm_reduce_plan) {
    const tsvm_reduce &reduce = job.reduce;
    bool whole = tsvm_dtype_is_whole(reduce.kept.operand[0].dtype);
    FOR_WARP(result, job.results) {
        tsvm_tally tally = tsvm_tally_start(reduce.kind, whole);
#pragma unroll 1
        for (int64_t piece = lane(); piece < job.pieces; piece += TSVM_WARP_THREADS)
            tsvm_tally_merge(reduce.kind, whole, &tally, job.tallies[result * job.pieces + piece]);
        tally = merge_over_warp(reduce.kind, whole, tally);
        if (lane() == 0)
            tsvm_reduce_store(&reduce, loop_place<2>(reduce.kept, result).at[1], tally);
    }
}

KERNEL(scan, tsvm_scan) {
    FOR_THREAD(line, job.outer * job.inner)
        tsvm_scan_line(&job, line);
}
