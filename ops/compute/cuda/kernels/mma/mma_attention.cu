/* Attention of half types on tensor cores. A warp keeps its 16 queries, their scores and their
 * output in registers, since the layout of a product's sums is that of the next one's left operand.
 * A tile of values is copied while the keys are multiplied, and the next keys while the values are.
 */
#define RESIDENT_BLOCKS 1

#include "ops/compute/cuda/kernels/mma/mma.cuh"
#include "ops/compute/cuda/kernels/nn/attention.cuh"

constexpr int KEYS = TSVM_TILE;
static_assert(TSVM_MMA_ATTENTION_THREADS / TSVM_WARP_THREADS * 16 == TSVM_TILE);

/* Fills a tile of TSVM_TILE rows, with zeros beyond `rows` and `columns`, as one group. */
template <int WIDTH, class T>
DEVICE void start_tile(chunk *tile, const T *first, int64_t row_stride, int rows, int columns) {
    constexpr int CHUNKS = WIDTH / TSVM_CHUNK;
    int at = threadIdx.x % CHUNKS;
#pragma unroll 1
    for (int row = threadIdx.x / CHUNKS; row < TSVM_TILE;
         row += TSVM_MMA_ATTENTION_THREADS / CHUNKS)
        start_copy(tile + swizzle<CHUNKS>(row, at), first + row * row_stride + at * TSVM_CHUNK, 1,
                   row < rows ? columns - at * TSVM_CHUNK : 0);
    end_group();
}

/* A warp's 16 rows of the output. A lane has a share of two, and its own part of their sums. */
template <class T, int WIDTH> struct query_rows {
    static constexpr int CHUNKS = WIDTH / TSVM_CHUNK;
    fragment queries[WIDTH / 16];
    vec4<float> scores[KEYS / 8], total[WIDTH / 8] = {};
    running_softmax<float> softmax[2];

    DEVICE int top() {
        return threadIdx.x / TSVM_WARP_THREADS * 16;
    }
    DEVICE int row(int half) {
        return top() + row_of_lane() + 8 * half;
    }

    __device__ __forceinline__ void load_queries(const chunk *tile) {
#pragma unroll
        for (int d = 0; d < WIDTH / 16; d++)
            queries[d] = load_fragment<LEFT, true, CHUNKS>(tile, top(), 16 * d);
    }

    __device__ __forceinline__ void multiply_keys(const chunk *tile) {
#pragma unroll
        for (int j = 0; j < KEYS / 8; j++)
            scores[j] = {};
#pragma unroll
        for (int d = 0; d < WIDTH / 16; d++)
#pragma unroll
            for (int j = 0; j < KEYS / 16; j++)
                multiply_add<T>(&scores[2 * j], queries[d],
                                load_fragment<RIGHT, true, CHUNKS>(tile, 16 * j, 16 * d));
    }

    /* Calls `visit(score, key)` for one row, where keys count from the lane's first. */
    template <class Visit> __device__ __forceinline__ void for_scores(int half, Visit visit) {
#pragma unroll
        for (int n = 0; n < KEYS / 4; n++)
            visit(scores[n / 2].at[2 * half + n % 2], n / 2 * 8 + n % 2);
    }

    /* Turns the products into weights. */
    __device__ __forceinline__ void weigh(const attention_task<T> &task, int64_t mask,
                                          int64_t first) {
        const tsvm_attention &job = task.job;
        first += column_of_lane();
#pragma unroll
        for (int half = 0; half < 2; half++) {
            int seen = task.seen_from(row(half), first, KEYS);
            int64_t at = mask + row(half) * job.mask.row_stride + first;
            float peak = -INFINITY, scale = (float)job.scale;
            if (job.mask.data)
                for_scores(half,
                           [&](float &x, int key) { x = task.score(x, key < seen, at + key); });
            else
                for_scores(half,
                           [&](float &x, int key) { x = key < seen ? x * scale : -INFINITY; });
            for_scores(half, [&](float x, int) { peak = fmaxf(peak, x); });
            float shrink = softmax[half].raise_to(over_warp(peak, larger(), 4));
            float largest = softmax[half].largest == -INFINITY ? 0 : softmax[half].largest;
            for_scores(half, [&](float &x, int) { softmax[half].sum += x = __expf(x - largest); });
#pragma unroll
            for (int n = 0; n < WIDTH / 4; n++)
                total[n / 2].at[2 * half + n % 2] *= shrink;
        }
    }

    __device__ __forceinline__ void multiply_values(const chunk *tile) {
#pragma unroll
        for (int k = 0; k < KEYS / 16; k++) {
            fragment weights;
            FOR_VEC4(i) {
                const float *pair = scores[2 * k + i / 2].at + i % 2 * 2;
                weights.block[i] = pack<T>(pair[0], pair[1]);
            }
#pragma unroll
            for (int j = 0; j < WIDTH / 16; j++)
                multiply_add<T>(&total[2 * j], weights,
                                load_fragment<RIGHT, false, CHUNKS>(tile, 16 * j, 16 * k));
        }
    }

    /* Neighbouring lanes trade pairs, so that each has whole vec4s of one row. */
    template <class Write> __device__ __forceinline__ void list(Write write) {
        bool is_odd = lane() % 2;
        for (running_softmax<float> &each : softmax)
            each.sum = over_warp(each.sum, add(), 4);
#pragma unroll
        for (int j = 0; j < WIDTH / 8; j++) {
            const float *own = total[j].at;
            float a = __shfl_xor_sync(WHOLE_WARP, is_odd ? own[0] : own[2], 1);
            float b = __shfl_xor_sync(WHOLE_WARP, is_odd ? own[1] : own[3], 1);
            write(row(is_odd), 8 * j + column_of_lane() / 4 * 4,
                  is_odd ? weighted_vec4<float>{{a, b, own[2], own[3]}, softmax[1]}
                         : weighted_vec4<float>{{own[0], own[1], a, b}, softmax[0]});
        }
    }
};

template <class T, int WIDTH = TSVM_TILE>
DEVICE void mma_attention(const tsvm_attention_plan &plan) {
    __shared__ chunk key_tile[KEYS * WIDTH / TSVM_CHUNK], value_tile[KEYS * WIDTH / TSVM_CHUNK];
    const tsvm_attention &job = plan.attention;
    attention_task<T> task(plan, blockIdx.x);
    const T *keys = task.keys(), *values = task.values();
    int64_t mask = task.mask_offset();
    auto start_from = [&](int64_t first, chunk *tile, const T *all, int64_t stride, int columns) {
        if (first < task.end_key)
            start_tile<WIDTH>(tile, all + first * stride, stride,
                              tsvm_min(task.end_key - first, KEYS), columns);
    };
    query_rows<T, WIDTH> own;
    bool has_rows = own.top() < task.rows;
    start_tile<WIDTH>(value_tile, task.queries(), job.query.row_stride, task.rows, job.depth);
    start_from(task.first_key, key_tile, keys, job.key.row_stride, job.depth);
    await_groups<0>();
    own.load_queries(value_tile);
#pragma unroll 1
    for (int64_t first = task.first_key; first < task.end_key; first += KEYS) {
        await_groups<0>();
        start_from(first, value_tile, values, job.value.row_stride, task.columns);
        if (has_rows) {
            own.multiply_keys(key_tile);
            own.weigh(task, mask, first);
        }
        await_groups<0>();
        start_from(first + KEYS, key_tile, keys, job.key.row_stride, job.depth);
        if (has_rows)
            own.multiply_values(value_tile);
    }
    task.finish([&](auto write) { own.list(write); });
}
TYPED_KERNELS(mma_attention, tsvm_attention_plan, TSVM_MMA_TYPES)

template <class T> DEVICE void large_mma_attention(const tsvm_attention_plan &plan) {
    mma_attention<T, TSVM_LARGE_TILE>(plan);
}
TYPED_KERNELS(large_mma_attention, tsvm_attention_plan, TSVM_MMA_TYPES)
