/* Running reductions on the CPU. Each line is added in order, so a running sum of numbers that are
 * not negative never falls. The speed comes from working on several lines at once. */
#include "ops/compute/portable/reduce.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum { WAYS = 4, NEIGHBOURS = 256 };

/* A tally's union would keep a double out of its register. */
typedef struct {
    double real;
    int64_t whole, index;
} running;

ALWAYS_INLINE running start(const tsvm_scan *job) {
    return (running){tsvm_tally_start(job->kind, false).f64, tsvm_tally_start(job->kind, true).i64};
}

/* Integers take only SUM and MAX. */
ALWAYS_INLINE void advance(const tsvm_scan *job, running *so_far, int64_t at, int64_t index) {
    if (tsvm_dtype_is_whole(job->input_dtype)) {
        int64_t x = tsvm_load_i64(job->input_dtype, job->input, at);
        if (job->kind == TSVM_REDUCE_SUM) {
            so_far->whole += x;
        } else {
            so_far->index = x >= so_far->whole ? index : so_far->index;
            so_far->whole = tsvm_max(so_far->whole, x);
            job->indices[at] = so_far->index;
        }
        tsvm_store_i64(job->out_dtype, job->out, at, so_far->whole);
        return;
    }
    double x = tsvm_load_f64(job->input_dtype, job->input, at), old = so_far->real;
    if (job->kind == TSVM_REDUCE_SUM || job->kind == TSVM_REDUCE_PRODUCT) {
        so_far->real = job->kind == TSVM_REDUCE_SUM ? old + x : old * x;
    } else if (isnan(x) || (job->kind == TSVM_REDUCE_MAX ? x >= old : x <= old)) {
        so_far->real = x;
        so_far->index = index;
    }
    tsvm_store_f64(job->out_dtype, job->out, at, so_far->real);
    if (job->kind != TSVM_REDUCE_SUM && job->kind != TSVM_REDUCE_PRODUCT)
        job->indices[at] = so_far->index;
}

/* Contiguous lines, whose chains of additions overlap. */
ALWAYS_INLINE void scan_rows(const tsvm_scan *job, int64_t first, int ways) {
    running so_far[WAYS] = {start(job), start(job), start(job), start(job)};
    for (int64_t i = 0; i < job->length; i++) {
#pragma GCC unroll 4
        for (int w = 0; w < ways; w++)
            advance(job, &so_far[w], (first + w) * job->length + i, i);
    }
}

/* With constant dtypes and kind, which leave no switch in the loops. */
ALWAYS_INLINE void scan_as(tsvm_scan job, tsvm_reduction kind, tsvm_dtype input, tsvm_dtype out,
                           int64_t line, int64_t end) {
    job.kind = kind;
    job.input_dtype = input;
    job.out_dtype = out;
    if (job.inner == 1) {
        bool has_latency = !tsvm_dtype_is_whole(input) && kind <= TSVM_REDUCE_PRODUCT;
        for (; has_latency && line + WAYS <= end; line += WAYS)
            scan_rows(&job, line, WAYS);
        for (; line < end; line++)
            scan_rows(&job, line, 1);
        return;
    }
    running so_far[NEIGHBOURS];
    for (int64_t count; line < end; line += count) {
        int64_t column = line % job.inner, at = (line - column) * job.length + column;
        count = tsvm_min(tsvm_min(end - line, job.inner - column), NEIGHBOURS);
        for (int64_t n = 0; n < count; n++)
            so_far[n] = start(&job);
        for (int64_t i = 0; i < job.length; i++)
            for (int64_t n = 0; n < count; n++)
                advance(&job, &so_far[n], at + i * job.inner + n, i);
    }
}

__attribute__((flatten)) static void scan_task(const void *context, int64_t begin, int64_t end,
                                               int worker) {
    (void)worker;
    const tsvm_scan *job = context;
#define COMMON_SCAN(how, input, out)                                                               \
    if (job->kind == TSVM_REDUCE_##how && job->input_dtype == (input) &&                           \
        job->out_dtype == (out) && !job->indices == (job->kind <= TSVM_REDUCE_PRODUCT)) {          \
        scan_as(*job, TSVM_REDUCE_##how, input, out, begin, end);                                  \
        return;                                                                                    \
    }
    COMMON_SCAN(SUM, TSVM_FLOAT32, TSVM_FLOAT32)
    COMMON_SCAN(SUM, TSVM_FLOAT64, TSVM_FLOAT64)
    COMMON_SCAN(SUM, TSVM_BFLOAT16, TSVM_BFLOAT16)
    COMMON_SCAN(SUM, TSVM_INT64, TSVM_INT64)
    COMMON_SCAN(SUM, TSVM_INT32, TSVM_INT64)
    COMMON_SCAN(SUM, TSVM_BOOL8, TSVM_INT64)
    COMMON_SCAN(PRODUCT, TSVM_FLOAT32, TSVM_FLOAT32)
    COMMON_SCAN(PRODUCT, TSVM_FLOAT64, TSVM_FLOAT64)
    COMMON_SCAN(MAX, TSVM_FLOAT32, TSVM_FLOAT32)
    COMMON_SCAN(MAX, TSVM_INT64, TSVM_INT64)
    COMMON_SCAN(MIN, TSVM_FLOAT32, TSVM_FLOAT32)
    for (int64_t line = begin; line < end; line++)
        tsvm_scan_line(job, line);
}

tsvm_status *tsvm_cpu_scan(tsvm_exec *exec, const tsvm_scan *job) {
    int64_t together = job->inner == 1 ? WAYS : tsvm_min(job->inner, NEIGHBOURS / 4);
    tsvm_stoppable_for(exec, job->outer * job->inner,
                       tsvm_round_up(tsvm_ceil_div(16384, job->length), together), scan_task, job);
    return NULL;
}
