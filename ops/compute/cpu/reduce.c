/* Reductions and scans on the CPU.
 *
 * Results are made in groups of neighbours along the first kept dimension. Where there are too few
 * groups for the threads, the first reduced dimension is cut into pieces as well. The cuts depend
 * on the sizes alone, so the result is the same with any number of threads. */
#include "ops/compute/cpu/reduce.h"

#include "ops/compute/cpu/blocks.h"
#include "ops/compute/portable/reduce.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

enum {
    GROUP = 256,
    TILE = 1024,
    /* The most elements that are added in float32, along a row and across rows. */
    RUN_ALONG = 2048,
    RUN_ACROSS = 64,
    SHORT_RUN = 8,
    LONGEST_RUN = 16 * RUN_ALONG, /* between two looks at the pace */
    ENOUGH_TASKS = 16,
};

typedef struct {
    const tsvm_reduce *job;
    const tsvm_exec *exec;
    tsvm_isa isa;
    bool whole;
    int64_t width;         /* results in a full group */
    int64_t groups_in_row; /* along the first kept dimension */
    int64_t pieces, piece_length;
    tsvm_tally *partial; /* [group][piece][width], where there are several pieces */
} reduce_run;

/* Each row of `x` is a run of elements for one tally. */
typedef struct {
    tsvm_loop_block x;
    int64_t width, length;
    int64_t first_index;
    tsvm_tally *tallies;
    const double *centres;
} runs;

static void add_along(const reduce_run *run, const runs *in) {
    const tsvm_reduce_kernels *kernels = TSVM_SIMD_FOR(run->isa, tsvm_reduce_kernels_for);
    tsvm_reduction kind = run->job->kind;
    for (int64_t r = 0; r < in->width; r++) {
        tsvm_tally *tally = &in->tallies[r];
        float centre = kind == TSVM_REDUCE_SQUARES ? (float)in->centres[r] : 0;
        for (int64_t i = 0; i < in->length; i += RUN_ALONG) {
            const float *x = tsvm_block_at(&in->x, r, i);
            int64_t count = tsvm_min(RUN_ALONG, in->length - i), index = in->first_index + i;
            float result = kernels->along(kind, x, count, centre);
            tsvm_tally_add_f64(kind, tally, result, index);
            if (run->job->indices && tally->index == index)
                tally->index += kernels->find(x, count, result);
        }
    }
}

static void add_across(const reduce_run *run, const runs *in) {
    const tsvm_reduce_kernels *kernels = TSVM_SIMD_FOR(run->isa, tsvm_reduce_kernels_for);
    tsvm_reduction kind = run->job->kind;
    float centres[GROUP], results[GROUP];
    for (int64_t r = 0; kind == TSVM_REDUCE_SQUARES && r < GROUP; r++)
        centres[r] = r < in->width ? (float)in->centres[r] : 0;
    int32_t indices[GROUP];
    for (int64_t i = 0; i < in->length; i += RUN_ACROSS) {
        const float *x = tsvm_block_at(&in->x, 0, i);
        int64_t count = tsvm_min(RUN_ACROSS, in->length - i), stride = in->x.column_stride;
        kernels->across(kind, x, stride, count, in->width, centres, results);
        if (run->job->indices)
            kernels->find_across(x, stride, count, in->width, results, indices);
        for (int64_t r = 0; r < in->width; r++)
            tsvm_tally_add_f64(kind, &in->tallies[r], results[r],
                               run->job->indices ? in->first_index + i + indices[r] : 0);
    }
}

/* Runs that are too short to fill a vector are first turned, so that they lie side by side. */
static void add_turned(const reduce_run *run, runs in) {
    float turned[SHORT_RUN * GROUP];
    tsvm_loop_block to = {turned, TSVM_FLOAT32, 1, in.width};
    tsvm_convert_block(run->isa, &to, &in.x, in.width, in.length);
    in.x = to;
    add_across(run, &in);
}

typedef union {
    double f64[TILE];
    int64_t i64[TILE];
} tile;

/* With a constant kind. */
static inline __attribute__((always_inline)) void add_tile(tsvm_reduction kind, bool whole,
                                                           const runs *in, const tile *x,
                                                           int64_t begin, int64_t count) {
    for (int64_t r = 0; r < in->width; r++) {
        tsvm_tally tally = in->tallies[r];
        int64_t first = in->first_index + begin;
        for (int64_t i = 0; whole && i < count; i++)
            tsvm_tally_add_i64(kind, &tally, x->i64[r * count + i], first + i);
        for (int64_t i = 0; !whole && i < count; i++) {
            double term = x->f64[r * count + i];
            if (kind == TSVM_REDUCE_SQUARES)
                term = (term - in->centres[r]) * (term - in->centres[r]);
            tsvm_tally_add_f64(kind, &tally, term, first + i);
        }
        in->tallies[r] = tally;
    }
}

static void add_through_tiles(const reduce_run *run, const runs *in) {
    tile x;
    int64_t most = TILE / in->width;
    for (int64_t i = 0; i < in->length; i += most) {
        int64_t count = tsvm_min(most, in->length - i);
        tsvm_loop_block to = {&x, run->whole ? TSVM_INT64 : TSVM_FLOAT64, count, 1}, from = in->x;
        from.data = tsvm_block_at(&in->x, 0, i);
        tsvm_convert_block(run->isa, &to, &from, in->width, count);
        switch (run->job->kind) {
#define KIND_CASE(kind)                                                                            \
    case kind:                                                                                     \
        add_tile(kind, run->whole, in, &x, i, count);                                              \
        break;
            KIND_CASE(TSVM_REDUCE_SUM)
            KIND_CASE(TSVM_REDUCE_SQUARES)
            KIND_CASE(TSVM_REDUCE_PRODUCT)
            KIND_CASE(TSVM_REDUCE_MAX)
            KIND_CASE(TSVM_REDUCE_MIN)
        default:
            break;
        }
    }
}

static void add_runs(const reduce_run *run, const runs *in) {
    bool vectors = in->x.dtype == TSVM_FLOAT32 && run->job->kind != TSVM_REDUCE_PRODUCT;
    if (vectors && in->length < SHORT_RUN && in->width >= SHORT_RUN && in->x.row_stride != 1)
        add_turned(run, *in);
    else if (vectors && in->x.column_stride == 1)
        add_along(run, in);
    else if (vectors && in->x.row_stride == 1)
        add_across(run, in);
    else
        add_through_tiles(run, in);
}

/* The group's first step of the kept loop, and its number of results. */
static int64_t locate_group(const reduce_run *run, int64_t group, int64_t *width) {
    int64_t row_length = run->job->kept.size[0], column = group % run->groups_in_row * run->width;
    *width = tsvm_min(run->width, row_length - column);
    return group / run->groups_in_row * row_length + column;
}

static void store_group(const tsvm_reduce *job, int64_t step, int64_t width,
                        const tsvm_tally *tallies) {
    int64_t at = tsvm_loop_offset(&job->kept, 1, step), stride = job->kept.operand[1].stride[0];
    if (job->kept.operand[1].dtype == TSVM_FLOAT32 && job->kept.operand[0].dtype == TSVM_FLOAT32 &&
        !job->indices) {
        for (int64_t r = 0; r < width; r++)
            ((float *)job->kept.operand[1].data)[at + r * stride] =
                (float)tsvm_reduce_result(job, tallies[r]);
        return;
    }
    for (int64_t r = 0; r < width; r++)
        tsvm_reduce_store(job, at + r * stride, tallies[r]);
}

static void reduce_piece(const reduce_run *run, int64_t task) {
    const tsvm_reduce *job = run->job;
    const tsvm_operand *input = &job->kept.operand[0];
    tsvm_tally own[GROUP];
    double centres[GROUP];
    runs in = {.tallies = run->partial ? run->partial + task * run->width : own,
               .centres = centres};
    int64_t step = locate_group(run, task / run->pieces, &in.width);
    const tsvm_tally start = tsvm_tally_start(job->kind, run->whole);
    for (int64_t r = 0; r < in.width; r++)
        in.tallies[r] = start;
    if (job->kind == TSVM_REDUCE_SQUARES) {
        int64_t at = tsvm_loop_offset(&job->kept, 1, step), stride = job->kept.operand[1].stride[0];
        for (int64_t r = 0; r < in.width; r++)
            centres[r] = job->centre ? job->centre[at + r * stride] : 0;
    }

    int64_t row_length = job->reduced.size[0], total = tsvm_loop_length(&job->reduced);
    int64_t begin = task % run->pieces * run->piece_length;
    int64_t base = tsvm_loop_offset(&job->kept, 0, step);
    int64_t length = tsvm_min(run->piece_length, row_length - begin);
    in.x =
        (tsvm_loop_block){NULL, input->dtype, input->stride[0], job->reduced.operand[0].stride[0]};
    /* A view can make one result's elements far more than the memory holds. */
    tsvm_pace pace = {run->exec};
    for (int64_t first = begin; first < total; first += row_length) {
        for (in.first_index = first; in.first_index < first + length; in.first_index += in.length) {
            int64_t at = base + tsvm_loop_offset(&job->reduced, 0, in.first_index);
            in.x.data = (char *)input->data + at * tsvm_element_size(input->dtype);
            in.length = tsvm_min(LONGEST_RUN, first + length - in.first_index);
            add_runs(run, &in);
            if (tsvm_pace_stops(&pace, in.length * in.width))
                return;
        }
    }
    if (!run->partial)
        store_group(job, step, in.width, own);
}

static void reduce_task(const void *run, int64_t begin, int64_t end, int worker) {
    (void)worker;
    for (int64_t task = begin; task < end; task++)
        reduce_piece(run, task);
}

static void merge_pieces(const reduce_run *run, int64_t groups) {
    for (int64_t group = 0; group < groups; group++) {
        int64_t width, step = locate_group(run, group, &width);
        tsvm_tally *first = run->partial + group * run->pieces * run->width;
        for (int64_t piece = 1; piece < run->pieces; piece++)
            for (int64_t r = 0; r < width; r++)
                tsvm_tally_merge(run->job->kind, run->whole, &first[r],
                                 first[piece * run->width + r]);
        store_group(run->job, step, width, first);
    }
}

tsvm_status *tsvm_cpu_reduce(tsvm_exec *exec, const tsvm_reduce *job) {
    const tsvm_loop *kept = &job->kept, *reduced = &job->reduced;
    reduce_run run = {job,
                      exec,
                      exec->settings->isa,
                      tsvm_dtype_is_whole(kept->operand[0].dtype),
                      .width = GROUP,
                      .pieces = 1,
                      .piece_length = reduced->size[0]};
    int64_t total = tsvm_loop_length(reduced), results = tsvm_loop_length(kept);
    if (kept->operand[0].stride[0] > reduced->operand[0].stride[0])
        run.width = tsvm_max(1, tsvm_min(GROUP, 4 * TILE / total));
    run.width = tsvm_min(run.width, kept->size[0]);
    run.groups_in_row = tsvm_ceil_div(kept->size[0], run.width);
    int64_t groups = results / kept->size[0] * run.groups_in_row, work = run.width * total;

    if (groups < ENOUGH_TASKS && work >= 2 * TSVM_STREAM_GRAIN) {
        int64_t wanted = tsvm_min(ENOUGH_TASKS, work / TSVM_STREAM_GRAIN);
        run.piece_length = tsvm_round_up(tsvm_ceil_div(reduced->size[0], wanted), RUN_ACROSS);
        run.pieces = tsvm_ceil_div(reduced->size[0], run.piece_length);
        TSVM_TRY(
            tsvm_scratch(exec, groups * run.pieces * run.width, sizeof *run.partial, &run.partial));
    }
    tsvm_stoppable_for(exec, groups * run.pieces, tsvm_ceil_div(TSVM_STREAM_GRAIN, work),
                       reduce_task, &run);
    if (run.partial && !tsvm_exec_must_stop(exec))
        merge_pieces(&run, groups);
    return NULL;
}

/* Inlined with constants for the common scans, which leaves no switch in their loops. */
static inline void scan_lines(tsvm_scan scan, tsvm_reduction kind, tsvm_dtype input, tsvm_dtype out,
                              int64_t begin, int64_t end) {
    scan.kind = kind;
    scan.input_dtype = input;
    scan.out_dtype = out;
    for (int64_t line = begin; line < end; line++)
        tsvm_scan_line(&scan, line);
}

__attribute__((flatten)) static void scan_task(const void *job, int64_t begin, int64_t end,
                                               int worker) {
    (void)worker;
    const tsvm_scan *scan = job;
    bool plain_sum = scan->kind == TSVM_REDUCE_SUM && scan->input_dtype == scan->out_dtype;
    if (plain_sum && scan->out_dtype == TSVM_FLOAT32)
        scan_lines(*scan, TSVM_REDUCE_SUM, TSVM_FLOAT32, TSVM_FLOAT32, begin, end);
    else if (plain_sum && scan->out_dtype == TSVM_INT64)
        scan_lines(*scan, TSVM_REDUCE_SUM, TSVM_INT64, TSVM_INT64, begin, end);
    else
        scan_lines(*scan, scan->kind, scan->input_dtype, scan->out_dtype, begin, end);
}

tsvm_status *tsvm_cpu_scan(tsvm_exec *exec, const tsvm_scan *job) {
    tsvm_stoppable_for(exec, job->outer * job->inner, tsvm_ceil_div(8192, job->length), scan_task,
                       job);
    return NULL;
}
