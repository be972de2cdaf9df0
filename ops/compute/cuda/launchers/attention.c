/* Launches attention. */
#include "ops/compute/cuda/kernels/mma/mma.h"
#include "ops/compute/cuda/launchers/dense.h"
#include "ops/compute/cuda/launchers/teams.h"

/* With fewer queries, as when a decoder takes one token, most of a tile would be empty. */
enum { LEAST_QUERIES = 8, LEAST_TEAM = 8, MOST_PARTS = 64 };

static void count_tasks(tsvm_attention_plan *plan, int32_t rows, int32_t columns) {
    const tsvm_attention *job = &plan->attention;
    plan->tile_rows = rows;
    plan->tile_columns = columns;
    plan->down = tsvm_ceil_div(job->queries, rows);
    plan->across = tsvm_ceil_div(job->value_depth, columns);
    plan->tasks = job->batch * job->heads * plan->down * plan->across;
}

/* Aims at two blocks for each multiprocessor, in parts that are whole rounds of `round` keys. */
static tsvm_status *share_keys(tsvm_queue *queue, tsvm_attention_plan *plan, int64_t round) {
    const tsvm_attention *job = &plan->attention;
    int64_t keys = job->causal ? tsvm_min(job->keys, job->queries) : job->keys;
    int64_t parts = plan->tasks > TSVM_TICKETS ? 1 : 2 * queue->gpu->multiprocessors / plan->tasks;
    parts = tsvm_min(tsvm_max(parts, 1), MOST_PARTS);
    plan->part_keys = tsvm_round_up(tsvm_ceil_div(keys, parts), round);
    plan->parts = tsvm_ceil_div(keys, plan->part_keys);
    if (plan->parts == 1)
        return NULL;
    TSVM_TRY(tsvm_find_tickets(queue, &plan->tickets));
    return tsvm_gpu_scratch(
        queue, plan->tasks * plan->parts * plan->tile_rows * (plan->tile_columns + 4),
        job->dtype == TSVM_FLOAT64 ? sizeof(double) : sizeof(float), &plan->partials);
}

static tsvm_status *launch_rows(tsvm_queue *queue, tsvm_attention_plan *plan) {
    const tsvm_attention *job = &plan->attention;
    int64_t vec4s = tsvm_ceil_div(tsvm_max(job->depth, job->value_depth), 4);
    int32_t team = tsvm_team_of(tsvm_max(vec4s, LEAST_TEAM));
    count_tasks(plan, 1, 4 * team);
    TSVM_TRY(share_keys(queue, plan, (int64_t)TSVM_BLOCK_THREADS / team * TSVM_KEYS_OF_TEAM));
    tsvm_grid grid = tsvm_grid_of_blocks(queue, plan->tasks);
    int64_t busy = tsvm_ceil_div(job->keys, TSVM_KEYS_OF_TEAM) * team;
    grid.blocks[1] = (uint32_t)plan->parts;
    grid.threads = (uint32_t)tsvm_min(grid.threads, tsvm_round_up(busy, TSVM_WARP_THREADS));
    return tsvm_launch_row_attention(queue, job->dtype, grid, plan);
}

/* Half a tile of queries, where whole ones would leave multiprocessors with none. */
static tsvm_status *plan_tiles(tsvm_queue *queue, tsvm_attention_plan *plan, int32_t columns,
                               tsvm_grid *grid) {
    count_tasks(plan, TSVM_TILE, columns);
    if (plan->tasks * tsvm_ceil_div(plan->attention.keys, TSVM_TILE) < queue->gpu->multiprocessors)
        count_tasks(plan, TSVM_TILE / 2, columns);
    TSVM_TRY(share_keys(queue, plan, TSVM_TILE));
    *grid = (tsvm_grid){{plan->tasks, plan->parts, 1}, TSVM_BLOCK_THREADS};
    return NULL;
}

tsvm_status *tsvm_cuda_attention(tsvm_queue *queue, const tsvm_attention *job) {
    tsvm_attention_plan plan = {*job};
    tsvm_grid grid;
    count_tasks(&plan, TSVM_TILE, TSVM_TILE);
    if (job->queries < LEAST_QUERIES || job->dtype == TSVM_FLOAT64 ||
        tsvm_max(plan.tasks, job->depth) > TSVM_MOST_EXTENT)
        return launch_rows(queue, &plan);
    if (!tsvm_has_tensor_cores(queue, job->dtype) || job->depth > TSVM_LARGE_TILE) {
        TSVM_TRY(plan_tiles(queue, &plan, TSVM_TILE, &grid));
        return tsvm_launch_tiled_attention(queue, job->dtype, grid, &plan);
    }
    bool is_large = tsvm_max(job->depth, job->value_depth) > TSVM_TILE;
    TSVM_TRY(plan_tiles(queue, &plan, is_large ? TSVM_LARGE_TILE : TSVM_TILE, &grid));
    grid.threads = TSVM_MMA_ATTENTION_THREADS;
    return is_large ? tsvm_launch_large_mma_attention(queue, job->dtype, grid, &plan)
                    : tsvm_launch_mma_attention(queue, job->dtype, grid, &plan);
}
