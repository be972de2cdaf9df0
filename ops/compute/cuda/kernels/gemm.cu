/* Matrix products, for any strides. */
#define RESIDENT_BLOCKS 2

#include "ops/compute/cuda/kernels/epilogue.cuh"
#include "ops/compute/cuda/kernels/tile.cuh"

template <class T, int TILE = TSVM_TILE> DEVICE void tiled_gemm(const tsvm_gemm_plan &plan) {
    const tsvm_gemm &job = plan.gemm;
    const tsvm_matrix &a = job.a, &b = job.b;
    tile_task<number<T>, TILE> task(plan.tiling);
    tile_place<TILE> place(plan.tiling);
    matrix_fetcher<T, TILE> rows((const T *)a.data + batch_offset(job, a, place.product) +
                                     place.top * a.row_stride,
                                 a.row_stride, a.column_stride, job.m - place.top);
    matrix_fetcher<T, TILE> columns((const T *)b.data + batch_offset(job, b, place.product) +
                                        place.left * b.column_stride,
                                    b.column_stride, b.row_stride, job.n - place.left);
    if (!task.compute(rows, columns, job.k))
        return;
    place = tile_place<TILE>(plan.tiling);
    int64_t corner = batch_offset(job, job.out, place.product) + place.top * job.out.row_stride;
    int height = tsvm_min(job.m - place.top, TILE), width = tsvm_min(job.n - place.left, TILE);
    task.for_each([&](auto &sums, int i, int j) {
        int64_t column = place.left + task.column(j);
        if (task.row(i) < height)
            finish<T>(job.epilogue, job.out.data,
                      corner + task.row(i) * job.out.row_stride + column, 1, column,
                      width - task.column(j), sums);
    });
}
TYPED_KERNELS(tiled_gemm, tsvm_gemm_plan, TSVM_TILED_FACTORS)

KERNEL(large_tiled_gemm, tsvm_gemm_plan) {
    tiled_gemm<float, TSVM_LARGE_TILE>(job);
}

/* One lane's share of the products of `depth` pairs. */
template <class T>
DEVICE number<T> add_products(const T *a, int64_t a_stride, const T *b, int64_t b_stride,
                              int64_t depth, int rank, int team) {
    constexpr int IN_FLIGHT = 4;
    number<T> sum = 0;
    int64_t k = 4 * rank;
    if (is_whole_vec4(a, a_stride, depth) && is_whole_vec4(b, b_stride, depth)) {
#pragma unroll 1
        for (; k + 4 * (IN_FLIGHT - 1) * team + 4 <= depth; k += 4 * IN_FLIGHT * team)
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++)
                sum = dot(load_vec4(a + k + 4 * i * team), load_vec4(b + k + 4 * i * team), sum);
    }
#pragma unroll 1
    for (; k < depth; k += 4 * team)
        sum = dot(load_vec4(a + k * a_stride, a_stride, depth - k),
                  load_vec4(b + k * b_stride, b_stride, depth - k), sum);
    return sum;
}

/* Where a tile would be mostly empty. Neighbouring teams go along the shorter side, so that they
 * share a line of the larger operand. */
template <class T> DEVICE void dot_gemm(const tsvm_dot_plan &plan) {
    const tsvm_gemm &job = plan.gemm;
    const tsvm_matrix &a = job.a, &b = job.b;
    int64_t tasks = job.batch[0] * job.batch[1] * job.m * job.n * plan.parts;
    FOR_TEAMS(thread, tasks, plan.team) {
        team_member me(thread, tasks, plan.team);
        int64_t element = me.task / plan.parts, k = me.task % plan.parts * plan.part_depth;
        int64_t product = element / (job.m * job.n), within = element - product * job.m * job.n;
        int64_t shorter = tsvm_min(job.m, job.n), along = within / shorter;
        int64_t row = job.m < job.n ? within - along * shorter : along;
        int64_t column = job.m < job.n ? along : within - along * shorter;
        number<T> sum =
            add_products((const T *)a.data + batch_offset(job, a, product) + row * a.row_stride +
                             k * a.column_stride,
                         a.column_stride,
                         (const T *)b.data + batch_offset(job, b, product) +
                             column * b.column_stride + k * b.row_stride,
                         b.row_stride, tsvm_min(job.k - k, plan.part_depth), me.rank, plan.team);
        sum = over_warp(sum, add(), plan.team);
        if (plan.parts > 1) {
            number<T> *partials = (number<T> *)plan.partials;
            if (me.leads)
                partials[me.task] = sum;
            bool is_last = me.leads && takes_last_ticket(&plan.tickets[element], plan.parts);
            __syncwarp();
            if (!__any_sync(WHOLE_WARP, is_last))
                continue;
            sum = 0;
            for (int part = lane(); part < plan.parts; part += TSVM_WARP_THREADS)
                sum += __ldcg(partials + element * plan.parts + part);
            sum = over_warp(sum, add());
        }
        int64_t at = batch_offset(job, job.out, product) + row * job.out.row_stride + column;
        if (me.leads)
            finish<T>(job.epilogue, job.out.data, at, 1, column, 1, {sum});
    }
}
TYPED_KERNELS(dot_gemm, tsvm_dot_plan, TSVM_FACTORS)
