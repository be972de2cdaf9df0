/* Softmax and its logarithm. */
#include "ops/compute/cuda/kernels/nn/rows.cuh"

template <class T> DEVICE void held_softmax(const tsvm_softmax &job) {
    FOR_BLOCK(number, job.outer) {
        held_row row((const T *)job.input + number * job.length, job.length);
        float largest = row.fold(-INFINITY, larger(), itself);
        if (job.kind == TSVM_SOFTMAX_SAFE && largest == -INFINITY)
            largest = 0;
        row.map([&](float x) { return x - largest; });
        if (job.kind == TSVM_SOFTMAX_LOG) {
            float log_sum = logf(row.fold(0, add(), [](float x) { return expf(x); }));
            row.map([&](float x) { return x - log_sum; });
        } else {
            row.map([](float x) { return expf(x); });
            float sum = row.fold(0, add(), itself), scale = sum == 0 ? 0 : 1 / sum;
            row.map([&](float x) { return x * scale; });
        }
        row.store((T *)job.out + number * job.length);
    }
}
TYPED_KERNELS(held_softmax, tsvm_softmax, TSVM_FLOATS)

/* -infinity weighs nothing, even where it is the largest. */
template <class real> DEVICE real weight_of(real x, real largest) {
    return x == -INFINITY ? 0 : exp(x - largest);
}

/* The map from a row's elements to its results. */
template <class real> struct softmax_map {
    bool is_log;
    real largest, factor;

    __device__ softmax_map(tsvm_softmax_kind kind, real peak, real sum)
        : is_log(kind == TSVM_SOFTMAX_LOG),
          largest(kind == TSVM_SOFTMAX_SAFE && peak == -INFINITY ? 0 : peak),
          factor(is_log     ? log(sum)
                 : sum == 0 ? 0
                            : 1 / sum) {
    }

    __device__ real operator()(real x) const {
        return is_log ? x - largest - factor : exp(x - largest) * factor;
    }
};

DEVICE int64_t start_of_row(const tsvm_softmax &job, int64_t row) {
    return row / job.inner * job.length * job.inner + row % job.inner;
}

template <class T> DEVICE void softmax_rows(const tsvm_softmax_plan &plan) {
    using real = number<T>;
    const tsvm_softmax &job = plan.softmax;
    int64_t rows = job.outer * job.inner;
    FOR_BLOCK(task, rows * plan.pieces.count) {
        row_piece piece(plan.pieces, task, rows, tsvm_ceil_div(job.length, 4));
        int64_t start = start_of_row(job, piece.row);
        auto for_vec4s = [&](auto visit) {
            piece.for_vec4s([&](int64_t i) {
                int64_t at = start + 4 * i * job.inner, count = job.length - 4 * i;
                visit(load_vec4((const T *)job.input + at, job.inner, count), at, count);
            });
        };
        auto fold = [&](real result, auto combine, auto term) {
            for_vec4s([&](const vec4<real> &x, int64_t, int64_t count) {
                FOR_VEC4(i)
                    result = i < count ? combine(result, term(x.at[i])) : result;
            });
            return over_block(result, combine);
        };
        auto summarise = [&]() -> tsvm_row_summary {
            real largest = fold(-INFINITY, larger(), [](real x) { return x; });
            return {0, largest, fold(0, add(), [&](real x) { return weight_of(x, largest); })};
        };
        auto merge = [](tsvm_row_summary own) -> tsvm_row_summary {
            real largest = over_block((real)own.centre, larger());
            return {0, largest,
                    over_block((real)own.sum * weight_of((real)own.centre, largest), add())};
        };
        tsvm_row_summary whole;
        if (!piece.summarise_row({0, -INFINITY, 0}, summarise, merge, whole))
            continue;
        softmax_map<real> map(job.kind, whole.centre, whole.sum);
        for_vec4s([&](vec4<real> x, int64_t at, int64_t count) {
            FOR_VEC4(i)
                x.at[i] = map(x.at[i]);
            store_vec4((T *)job.out + at, job.inner, count, x);
        });
    }
}
TYPED_KERNELS(softmax_rows, tsvm_softmax_plan, TSVM_FLOATING)

/* A thread for each row. */
template <class T> DEVICE void softmax_columns(const tsvm_softmax &job) {
    using real = number<T>;
    FOR_THREAD(row, job.outer * job.inner) {
        int64_t start = start_of_row(job, row);
        const T *x = (const T *)job.input + start;
        real largest = -INFINITY, sum = 0;
        for (int64_t i = 0; i < job.length; i++)
            largest = fmax(largest, (real)x[i * job.inner]);
#pragma unroll 2
        for (int64_t i = 0; i < job.length; i++)
            sum += weight_of<real>(x[i * job.inner], largest);
        softmax_map<real> map(job.kind, largest, sum);
#pragma unroll 1
        for (int64_t i = 0; i < job.length; i++)
            ((T *)job.out)[start + i * job.inner] = map(x[i * job.inner]);
    }
}
TYPED_KERNELS(softmax_columns, tsvm_softmax, TSVM_FLOATING)
