/* Reductions, in an order that depends only on the sizes, and scans. */
#define RESIDENT_BLOCKS 3

#include "ops/compute/cuda/kernels/reduce.h"

#include "ops/compute/cuda/kernels/loop.cuh"
#include "ops/compute/cuda/kernels/vec4.cuh"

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

static __device__ __noinline__ void store_result(const tsvm_reduce &job, int64_t at,
                                                 tsvm_tally tally) {
    tsvm_reduce_store(&job, at, tally);
}

/* The elements of one result that one thread tallies. */
struct share {
    int64_t origin, first, end;
    double centre;
};

/* `gather` adds a share to a tally. */
template <class Gather>
DEVICE void tally_with(const tsvm_reduce_plan &job, bool whole, Gather gather) {
    const tsvm_reduce &reduce = job.reduce;
    int64_t run = tsvm_ceil_div(job.length, job.pieces);
    FOR_THREAD(thread, job.results * job.pieces * job.team) {
        int64_t task = job.team == 1 ? thread : thread / TSVM_WARP_THREADS;
        int64_t result = task % job.results, piece = task / job.results;
        int member = job.team == 1 ? 0 : lane();
        loop_place<2> kept(reduce.kept, result);
        tsvm_tally tally = tsvm_tally_start(reduce.kind, whole);
        gather(tally, {kept.at[0], piece * run + member, tsvm_min((piece + 1) * run, job.length),
                       reduce.centre ? reduce.centre[kept.at[1]] : 0});
        if (job.team > 1)
            tally = merge_over_warp(reduce.kind, whole, tally);
        if (member == 0 && job.tallies)
            job.tallies[result * job.pieces + piece] = tally;
        else if (member == 0)
            store_result(reduce, kept.at[1], tally);
    }
}

/* One element at a time, in 64 bits. */
static __device__ __noinline__ tsvm_tally add_wide(const tsvm_reduce_plan &job, tsvm_tally tally,
                                                   share part) {
    const tsvm_reduce &reduce = job.reduce;
    const tsvm_operand &input = reduce.kept.operand[0];
#pragma unroll 1
    for (int64_t step = part.first; step < part.end; step += job.team) {
        int64_t at = part.origin + loop_place<1>(reduce.reduced, step).at[0];
        if (tsvm_dtype_is_whole(input.dtype)) {
            int64_t x = tsvm_load_i64(input.dtype, input.data, at);
            tsvm_tally_add_i64(reduce.kind, &tally, x, step);
            continue;
        }
        double x = tsvm_load_f64(input.dtype, input.data, at);
        if (reduce.kind == TSVM_REDUCE_SQUARES)
            x = (x - part.centre) * (x - part.centre);
        tsvm_tally_add_f64(reduce.kind, &tally, x, step);
    }
    return tally;
}

KERNEL(tally_pieces, tsvm_reduce_plan) {
    tally_with(job, tsvm_dtype_is_whole(job.reduce.kept.operand[0].dtype),
               [&](tsvm_tally &tally, share part) { tally = add_wide(job, tally, part); });
}

constexpr int BATCH = 8;

/* Of the first `count` of a batch: the first that is extreme or NaN. */
DEVICE int find_extreme(bool is_max, const float (&x)[BATCH], int count, float &best) {
    int where = 0;
    best = x[0];
#pragma unroll
    for (int i = 1; i < BATCH; i++)
        if (i < count && !(is_max ? x[i] <= best : x[i] >= best) && !isnan(best))
            best = x[i], where = i;
    return where;
}

static __device__ __noinline__ int64_t offset_of_step(const tsvm_loop &loop, int64_t step) {
    return loop_place<1>(loop, step).at[0];
}

/* Most cards compute float64 at a sixty-fourth of the rate. So a batch is loaded together, and
 * comes to one float32 before it joins the tally, unless that would leave float32's range. */
template <class T> DEVICE void tally_floats(const tsvm_reduce_plan &job) {
    const tsvm_loop &reduced = job.reduce.reduced;
    tsvm_reduction kind = job.reduce.kind;
    tally_with(job, false, [&](tsvm_tally &tally, share part) {
        const T *data = (const T *)job.reduce.kept.operand[0].data + part.origin;
        float centre = (float)part.centre, residue = (float)(part.centre - centre);
#pragma unroll 1
        for (int64_t first = part.first; first < part.end; first += BATCH * job.team) {
            int count = ((int)tsvm_min(part.end - first, BATCH * job.team) - 1) / job.team + 1;
            int64_t at[BATCH];
            float x[BATCH], result = 0;
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                int64_t step = i < count ? first + i * job.team : first;
                at[i] = reduced.size[0] == job.length ? step * reduced.operand[0].stride[0]
                                                      : offset_of_step(reduced, step);
            }
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                x[i] = data[at[i]];
            if (kind == TSVM_REDUCE_MAX || kind == TSVM_REDUCE_MIN) {
                int where = find_extreme(kind == TSVM_REDUCE_MAX, x, count, result);
                tsvm_tally_add_f64(kind, &tally, result, first + where * job.team);
                continue;
            }
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                float deviation = x[i] - centre - residue;
                result += i >= count ? 0 : kind == TSVM_REDUCE_SUM ? x[i] : deviation * deviation;
            }
            if (isfinite(result) && (kind == TSVM_REDUCE_SUM || result > 0x1p-100F))
                tally.f64 += result;
            else
                tally = add_wide(job, tally,
                                 {part.origin, first, first + count * job.team, part.centre});
        }
    });
}
TYPED_KERNELS(tally_floats, tsvm_reduce_plan, TSVM_FLOATS)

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
            store_result(reduce, loop_place<2>(reduce.kept, result).at[1], tally);
    }
}

/* The index of a running extreme is its last place. */
DEVICE tsvm_tally follow(tsvm_reduction kind, bool whole, tsvm_tally earlier, tsvm_tally later) {
    tsvm_tally both = earlier;
    tsvm_tally_merge(kind, whole, &both, later);
    bool repeats = whole ? later.i64 == both.i64 : later.f64 == both.f64 || isnan(later.f64);
    both.index = repeats ? later.index : earlier.index;
    return both;
}

/* Gives each lane the tally of `carry` and of the lanes up to its own. */
DEVICE tsvm_tally scan_team(tsvm_reduction kind, bool whole, int team, tsvm_tally carry,
                            tsvm_tally own) {
#pragma unroll 1
    for (int step = 1; step <= team; step *= 2) {
        tsvm_tally earlier = carry;
        if (step < team) {
            earlier.i64 = __shfl_up_sync(WHOLE_WARP, own.i64, step);
            earlier.index = __shfl_up_sync(WHOLE_WARP, own.index, step);
        }
        if (step == team || lane() >= step)
            own = follow(kind, whole, earlier, own);
    }
    return own;
}

DEVICE void store_running(const tsvm_scan &job, int64_t at, tsvm_tally tally) {
    if (tsvm_dtype_is_whole(job.input_dtype))
        tsvm_store_i64(job.out_dtype, job.out, at, tally.i64);
    else
        tsvm_store_f64(job.out_dtype, job.out, at, tally.f64);
    if (job.indices)
        job.indices[at] = tally.index;
}

/* It stays in float64, since float32 sums made in this order would not even rise steadily. */
KERNEL(scan, tsvm_scan_plan) {
    const tsvm_scan &scan = job.scan;
    bool whole = tsvm_dtype_is_whole(scan.input_dtype), of_tallies = job.phase == TSVM_SCAN_TALLIES;
    int64_t lines = scan.outer * scan.inner;
    FOR_THREAD(thread, lines * (of_tallies ? 1 : job.pieces) * job.team) {
        int64_t task = job.team == 1 ? thread : thread / TSVM_WARP_THREADS;
        int64_t line = task % lines, piece = task / lines;
        int64_t origin = line / scan.inner * scan.length * scan.inner + line % scan.inner;
        int64_t end = of_tallies ? job.pieces : tsvm_min((piece + 1) * job.run, scan.length);
        tsvm_tally *tallies = job.tallies + line * job.pieces;
        tsvm_tally carry = job.phase == TSVM_SCAN_RUNS && piece > 0
                               ? tallies[piece - 1]
                               : tsvm_tally_start(scan.kind, whole);
#pragma unroll 1
        for (int64_t first = piece * job.run; first < end; first += job.team) {
            int64_t i = first + (job.team == 1 ? 0 : lane()), at = origin + i * scan.inner;
            tsvm_tally own = {{0}, i};
            if (i < end && of_tallies)
                own = tallies[i];
            else if (i < end && whole)
                own.i64 = tsvm_load_i64(scan.input_dtype, scan.input, at);
            else if (i < end)
                own.f64 = tsvm_load_f64(scan.input_dtype, scan.input, at);
            carry = own = scan_team(scan.kind, whole, job.team, carry, own);
            if (job.team > 1) {
                carry.i64 = __shfl_sync(WHOLE_WARP, own.i64, TSVM_WARP_THREADS - 1);
                carry.index = __shfl_sync(WHOLE_WARP, own.index, TSVM_WARP_THREADS - 1);
            }
            if (i < end && job.phase == TSVM_SCAN_RUNS)
                store_running(scan, at, own);
            else if (of_tallies ? i < end : i == end - 1)
                tallies[of_tallies ? i : piece] = own;
        }
    }
}
