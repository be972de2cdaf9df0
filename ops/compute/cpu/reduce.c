/* Reductions on the CPU.
 *
 * Results are made in groups of neighbours along the first kept dimension. Where there are too few
 * groups for the threads, the first reduced dimension is cut into pieces as well. The cuts depend
 * on the sizes alone, so the result is the same with any number of threads. */
#include "ops/compute/cpu/reduce.h"

#include "ops/compute/portable/reduce.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

enum {
    GROUP = 256,
    TILE_BYTES = 8192,
    STAGED_ROWS = 16, /* in a tile, across rows */
    NARROW_ROW = 32,
    /* The most elements that a kernel adds at once, along a row and across rows. */
    RUN_ALONG = 2048,
    RUN_ACROSS = 64,
    LONGEST_RUN = 16 * RUN_ALONG, /* between two looks at the pace */
    ENOUGH_TASKS = 16,
};

typedef struct {
    const tsvm_reduce *job;
    const tsvm_exec *exec;
    tsvm_dtype dtype; /* of the kernels */
    const tsvm_reduce_kernels *kernels;
    bool whole, along;
    tsvm_reduction kind;   /* for the kernels */
    bool is_staged;        /* the input goes through a tile */
    int64_t width;         /* results in a full group */
    int64_t groups_in_row; /* along the first kept dimension */
    int64_t pieces, piece_length;
    tsvm_tally *partial; /* [group][piece][width], where there are several pieces */
} reduce_run;

/* A group's worth of numbers, in the kernels' dtype. */
typedef union {
    float f32[GROUP];
    double f64[GROUP];
    int64_t i64[GROUP];
} numbers;

static int64_t tile_elements(const reduce_run *run) {
    return TILE_BYTES / (run->dtype == TSVM_FLOAT32 ? sizeof(float) : sizeof(double));
}

/* The most elements for each of `count` results that one call of a kernel takes. */
static int64_t longest_run(const reduce_run *run, int64_t count) {
    int64_t most = run->along ? RUN_ALONG : RUN_ACROSS;
    return run->is_staged ? tsvm_min(most, tile_elements(run) / count) : most;
}

/* `runs->x` then tells where the kernel read. */
static void run_kernel(const reduce_run *run, tsvm_reduce_runs *runs, char *tile) {
    if (run->is_staged) {
        tsvm_loop_block from = runs->x, to = {tile, run->dtype, runs->length, 1};
        runs->x = to;
        if (run->along) {
            tsvm_convert_block(run->exec->settings->isa, &to, &from, runs->count, runs->length);
        } else {
            to.row_stride = runs->count;
            runs->x = tsvm_turned_block(&to);
            from = tsvm_turned_block(&from);
            tsvm_convert_block(run->exec->settings->isa, &to, &from, runs->length, runs->count);
        }
    }
    (run->along ? run->kernels->along : run->kernels->across)(run->kind, runs);
}

static inline void add_result(const reduce_run *run, tsvm_tally *tally, const numbers *results,
                              int64_t r, int64_t index) {
    if (run->whole)
        tsvm_tally_add_i64(run->job->kind, tally,
                           run->dtype == TSVM_FLOAT32 ? (int64_t)results->f32[r] : results->i64[r],
                           index);
    else
        tsvm_tally_add_f64(run->job->kind, tally,
                           run->dtype == TSVM_FLOAT32 ? results->f32[r] : results->f64[r], index);
}

/* A variance may be in float32's range though the squares are not. */
static double squares_in_float64(const tsvm_reduce_runs *runs, int64_t r) {
    const float *x = tsvm_block_at(&runs->x, r, 0);
    double sum = 0, centre = ((const float *)runs->centres)[r];
    for (int64_t i = 0; i < runs->length; i++)
        sum += (x[i * runs->x.column_stride] - centre) * (x[i * runs->x.column_stride] - centre);
    return sum;
}

/* Result r goes to tally r % width. */
static void add_runs(const reduce_run *run, const tsvm_reduce_runs *all, int64_t first_index,
                     tsvm_tally *tallies, int64_t width) {
    _Alignas(64) char tile[TILE_BYTES];
    numbers results;
    int32_t indices[GROUP];
    int64_t most = longest_run(run, all->count);
    for (int64_t i = 0; i < all->length; i += most) {
        tsvm_reduce_runs runs = {all->x, all->count, tsvm_min(most, all->length - i), all->centres,
                                 &results};
        runs.x.data = tsvm_block_at(&all->x, 0, i);
        run_kernel(run, &runs, tile);
        if (runs.centres && run->dtype == TSVM_FLOAT32) {
            for (int64_t r = 0; r < width; r++) {
                bool is_in_range = results.f32[r] >= 0x1p-100f && results.f32[r] < INFINITY;
                tallies[r].f64 += is_in_range ? results.f32[r] : squares_in_float64(&runs, r);
            }
            continue;
        }
        if (!run->job->indices) {
            for (int64_t first = 0; first < runs.count; first += width)
                for (int64_t r = 0; r < width; r++)
                    add_result(run, &tallies[r], &results, first + r, 0);
            continue;
        }
        if (!run->along)
            run->kernels->find_across(&runs, indices);
        for (int64_t r = 0, index = first_index + i; r < width; r++) {
            add_result(run, &tallies[r], &results, r, index + (run->along ? 0 : indices[r]));
            if (run->along && tallies[r].index == index)
                tallies[r].index += run->kernels->find_along(&runs, r);
        }
    }
}

/* Narrow rows that lie end to end are taken several at a time, as one wide row. */
static void add_folded_runs(const reduce_run *run, tsvm_reduce_runs runs, int64_t first_index,
                            tsvm_tally *tallies) {
    int64_t width = runs.count, fold = NARROW_ROW / (width & -width);
    if (!run->along && width < NARROW_ROW && runs.length >= 4 * fold && runs.x.row_stride == 1 &&
        runs.x.column_stride == width && !run->job->indices && !runs.centres) {
        fold = tsvm_min(fold, GROUP / width);
        tsvm_reduce_runs folded = {runs.x, width * fold, runs.length / fold};
        folded.x.column_stride *= fold;
        add_runs(run, &folded, 0, tallies, width);
        runs.x.data = tsvm_block_at(&runs.x, 0, folded.length * fold);
        runs.length %= fold;
    }
    add_runs(run, &runs, first_index, tallies, width);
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
    tsvm_tally own[GROUP], *tallies = run->partial ? run->partial + task * run->width : own;
    numbers centres;
    tsvm_reduce_runs runs = {
        .x = {NULL, input->dtype, input->stride[0], job->reduced.operand[0].stride[0]},
        .centres = job->centre ? &centres : NULL,
    };
    int64_t step = locate_group(run, task / run->pieces, &runs.count);
    const tsvm_tally start = tsvm_tally_start(job->kind, run->whole);
    for (int64_t r = 0; r < runs.count; r++)
        tallies[r] = start;
    if (job->centre) {
        int64_t at = tsvm_loop_offset(&job->kept, 1, step), stride = job->kept.operand[1].stride[0];
        tsvm_convert_block(run->exec->settings->isa, &(tsvm_loop_block){&centres, run->dtype, 0, 1},
                           &(tsvm_loop_block){(double *)job->centre + at, TSVM_FLOAT64, 0, stride},
                           1, runs.count);
    }

    int64_t row_length = job->reduced.size[0], total = tsvm_loop_length(&job->reduced);
    int64_t begin = task % run->pieces * run->piece_length;
    int64_t base = tsvm_loop_offset(&job->kept, 0, step);
    int64_t length = tsvm_min(run->piece_length, row_length - begin);
    /* A view can make one result's elements far more than the memory holds. */
    tsvm_pace pace = {run->exec};
    for (int64_t first = begin; first < total; first += row_length) {
        for (int64_t index = first; index < first + length; index += runs.length) {
            int64_t at = base + tsvm_loop_offset(&job->reduced, 0, index);
            runs.x.data = (char *)input->data + at * tsvm_element_size(input->dtype);
            runs.length = tsvm_min(LONGEST_RUN, first + length - index);
            add_folded_runs(run, runs, index, tallies);
            if (tsvm_pace_stops(&pace, runs.length * runs.count))
                return;
        }
    }
    if (!run->partial)
        store_group(job, step, runs.count, own);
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

/* Where one call of a kernel makes each result, tallies would only cost time. */
static void reduce_block_at_once(const void *context, tsvm_loop_block *blocks, int64_t rows,
                                 int64_t columns) {
    const reduce_run *run = context;
    const tsvm_reduce *job = run->job;
    _Alignas(64) char tile[TILE_BYTES];
    numbers results;
    bool is_in_place = blocks[1].dtype == run->dtype && blocks[1].column_stride == 1;
    int64_t width = is_in_place && !run->is_staged ? columns : run->width;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t first = 0; first < columns; first += width) {
            tsvm_loop_block out = {tsvm_block_at(&blocks[1], row, first), blocks[1].dtype, 0,
                                   blocks[1].column_stride};
            tsvm_reduce_runs runs = {
                .x = {tsvm_block_at(&blocks[0], row, first), blocks[0].dtype,
                      blocks[0].column_stride, job->reduced.operand[0].stride[0]},
                .count = tsvm_min(width, columns - first),
                .length = job->reduced.size[0],
                .results = is_in_place ? out.data : &results,
            };
            run_kernel(run, &runs, tile);
            if (!run->whole && (job->divisor != 1 || job->root))
                run->kernels->finish(runs.results, runs.count, job->divisor, job->root);
            if (!is_in_place)
                tsvm_convert_block(run->exec->settings->isa, &out,
                                   &(tsvm_loop_block){&results, run->dtype, 0, 1}, 1, runs.count);
        }
    }
}

static reduce_run choose_kernels(const tsvm_exec *exec, const tsvm_reduce *job) {
    const tsvm_reduce_kernel_set *kernels = TSVM_SIMD_PICK(exec, tsvm_reduce_kernels_for);
    const tsvm_operand *input = &job->kept.operand[0];
    reduce_run run = {job, exec, TSVM_FLOAT32, &kernels->f32, tsvm_dtype_is_whole(input->dtype)};
    /* A product of bools is the least of them, and float32 holds any run's sum of bytes exactly. */
    run.kind = job->kind == TSVM_REDUCE_PRODUCT && input->dtype == TSVM_BOOL8 ? TSVM_REDUCE_MIN
                                                                              : job->kind;
    if ((run.whole && tsvm_element_size(input->dtype) > 1) || input->dtype == TSVM_FLOAT64 ||
        run.kind == TSVM_REDUCE_PRODUCT) {
        run.dtype = run.whole ? TSVM_INT64 : TSVM_FLOAT64;
        run.kernels = run.whole ? &kernels->i64 : &kernels->f64;
    }
    int64_t between_results = input->stride[0], in_run = job->reduced.operand[0].stride[0];
    int64_t length = job->reduced.size[0];
    run.along = job->kept.size[0] == 1 || (in_run == 1 && length > 1) ||
                (between_results != 1 && (in_run < between_results || between_results == 0));
    run.is_staged = input->dtype != run.dtype || (run.along ? in_run : between_results) != 1;
    run.width = GROUP;
    if (run.along || run.is_staged)
        run.width =
            tsvm_max(1, tsvm_min(GROUP, tile_elements(&run) /
                                            (run.along ? length : tsvm_min(length, STAGED_ROWS))));
    return run;
}

tsvm_status *tsvm_cpu_reduce(tsvm_exec *exec, const tsvm_reduce *job) {
    const tsvm_loop *kept = &job->kept, *reduced = &job->reduced;
    reduce_run run = choose_kernels(exec, job);
    int64_t total = tsvm_loop_length(reduced), results = tsvm_loop_length(kept);
    if (total == reduced->size[0] && total <= longest_run(&run, run.width) && !job->indices &&
        !job->centre && (run.whole || kept->operand[1].dtype == kept->operand[0].dtype)) {
        int64_t grain = TSVM_STREAM_GRAIN / total;
        tsvm_for_blocks(exec, kept, tsvm_max(grain / 2, 64), grain, reduce_block_at_once, &run);
        return NULL;
    }
    run.pieces = 1;
    run.piece_length = reduced->size[0];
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
