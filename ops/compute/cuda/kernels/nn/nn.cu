/* Pooling and recurrent cells. */
#include "ops/compute/cuda/kernels/nn/nn.h"

#include "ops/compute/cuda/kernels/ncdhw.cuh"
#include "ops/compute/cuda/kernels/teams.cuh"
#include "ops/compute/cuda/kernels/vec4.cuh"
#include "ops/compute/portable/rnn_cell.h"

/* The sum of a window so far, or its maximum and where in the plane that is. */
template <class N> struct pooled {
    N value;
    int64_t where;

    /* Of equals the first wins, but of NaNs the last. */
    __device__ void take(bool average, N x, int64_t at) {
        if (average)
            value += x;
        else if (x > value || x != x)
            value = x, where = at;
    }

    __device__ void join_team(bool average, int team) {
#pragma unroll 1
        for (int step = team / 2; step > 0; step /= 2) {
            pooled other = {__shfl_xor_sync(WHOLE_WARP, value, step),
                            __shfl_xor_sync(WHOLE_WARP, where, step)};
            pooled later = other.where < where ? *this : other;
            *this = other.where < where ? other : *this;
            take(average, later.value, later.where);
        }
    }
};

template <class N> DEVICE N divide_sum(N sum, int64_t divisor) {
    /* The lowest integer has no quotient by -1. */
    return sum == 0 ? sum : divisor == -1 ? -sum : sum / divisor;
}

template <class T> DEVICE void pool(const tsvm_pool_plan &plan) {
    using N = number<T>;
    const tsvm_pool &job = plan.pool;
    const int64_t *size = job.input.size, *stride = job.input.stride;
    int64_t tasks = tsvm_ncdhw_count(&plan.tasks);
    FOR_TEAMS(thread, tasks, plan.team) {
        team_member me(thread, tasks, plan.team);
        int64_t position[5];
        position_in(plan.tasks, me.task, position);
        position[1] *= 4;
        int count = tsvm_min(size[1] - position[1], 4);
        const tsvm_window depth = tsvm_pool_window(&job, 0, position[2]),
                          height = tsvm_pool_window(&job, 1, position[3]),
                          width = tsvm_pool_window(&job, 2, position[4]);
        const T *plane =
            (const T *)job.input.data + position[0] * stride[0] + position[1] * stride[1];
        pooled<N> results[4];
        FOR_VEC4(c)
            results[c] = {job.average             ? 0
                          : std::is_integral_v<N> ? (N)INT64_MIN
                                                  : (N)-INFINITY,
                          (depth.first * size[3] + height.first) * size[4] + width.first};
        for (int64_t i = 0, z = depth.first; i < depth.count; i++, z += depth.step) {
            for (int64_t j = 0, y = height.first; j < height.count; j++, y += height.step) {
#pragma unroll 1
                for (int64_t k = me.rank; k < width.count; k += plan.team) {
                    int64_t x = width.first + k * width.step;
                    vec4<N> values = load_vec4(
                        plane + z * stride[2] + y * stride[3] + x * stride[4], stride[1], count);
                    FOR_VEC4(c)
                        results[c].take(job.average, values.at[c], (z * size[3] + y) * size[4] + x);
                }
            }
        }
        int64_t at = tsvm_ncdhw_offset(&job.out, position);
        int64_t divisor = job.divisor ? job.divisor : depth.weight * height.weight * width.weight;
        vec4<N> out;
        FOR_VEC4(c) {
            results[c].join_team(job.average, plan.team);
            out.at[c] = job.average ? divide_sum(results[c].value, divisor) : results[c].value;
            if (job.indices && me.leads && c < count)
                job.indices[at + c * job.out.stride[1]] = results[c].where;
        }
        store_vec4((T *)job.out.data + at, job.out.stride[1], me.leads ? count : 0, out);
    }
}
TYPED_KERNELS(pool, tsvm_pool_plan, TSVM_FACTORS)

template <class real> DEVICE void rnn_cell(const tsvm_rnn_cell &job) {
    FOR_THREAD(at, job.batch * job.width)
        FOR_REAL(tsvm_rnn_cell_element)(&job, at / job.width, at % job.width);
}
TYPED_KERNELS(rnn_cell, tsvm_rnn_cell, TSVM_REALS)
