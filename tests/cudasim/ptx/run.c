/* Runs a grid, a warp at a time. Where the lanes of a warp part, those at the lowest position go
 * first, so that they meet again. */
#include <stdarg.h>

#include "tests/cudasim/ptx/machine.h"

void ptx_fault(ptx_warp *warp, const ptx_instruction *op, uint32_t lane, ptx_error_kind kind,
               const char *format, ...) {
    ptx_block *block = warp->block;
    char reason[200];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    block->error->kind = kind;
    snprintf(block->error->text, sizeof block->error->text,
             "%s, in %s, block (%u, %u, %u), thread %u, at `%.*s`", reason,
             block->program->signature.name, block->position[0], block->position[1],
             block->position[2], warp->first_thread + lane, (int)strcspn(op->text, ";\n"),
             op->text);
    longjmp(block->escape, 1);
}

static inline uint32_t lanes_where(const ptx_row *predicate) {
    uint32_t lanes = 0;
    for (uint32_t lane = 0; lane < LANES; lane++)
        lanes |= (uint32_t)(predicate->u32[lane] != 0) << lane;
    return lanes;
}

static inline void compute(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    ptx_row partial, *out = &warp->registers[op->out[0].row];
    /* What a lane holds after it has exited does not matter. */
    bool whole = lanes == warp->live;
    op->compute(whole ? out : &partial, ptx_row_of(warp, op->in[0]), ptx_row_of(warp, op->in[1]),
                ptx_row_of(warp, op->in[2]), ptx_row_of(warp, op->in[3]));
    if (whole)
        return;
    if (op->out[0].wide)
        for (uint64_t lane = 0; lane < LANES; lane++)
            out->u64[lane] ^= (out->u64[lane] ^ partial.u64[lane]) & -((uint64_t)lanes >> lane & 1);
    else
        for (uint32_t lane = 0; lane < LANES; lane++)
            out->u32[lane] ^= (out->u32[lane] ^ partial.u32[lane]) & -(lanes >> lane & 1);
}

static void put_in_lanes(ptx_warp *warp, ptx_operand target, uint32_t lanes, uint32_t bits) {
    FOR_LANES(lane, lanes)
        ptx_put(warp, target, lane, bits);
}

static void report_active_lanes(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    put_in_lanes(warp, op->out[0], lanes, lanes);
}

static void vote(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    uint32_t ayes = lanes_where(ptx_row_of(warp, op->in[0])) & lanes;
    FOR_LANES(lane, lanes) {
        uint32_t members = (uint32_t)ptx_get(warp, op->in[1], lane) & lanes, votes = ayes & members;
        ptx_put(warp, op->out[0], lane,
                op->mode == MODE_BALLOT ? votes
                : op->mode == MODE_ALL  ? votes == members
                                        : votes != 0);
    }
}

static void (*const steps[])(ptx_warp *, const ptx_instruction *, uint32_t) = {
    [OP_COMPUTE_ADJUSTED] = ptx_compute_adjusted,
    [OP_CONVERT] = ptx_convert,
    [OP_CARRY] = ptx_carry,
    [OP_PACK] = ptx_pack,
    [OP_UNPACK] = ptx_unpack,
    [OP_LOAD] = ptx_load,
    [OP_STORE] = ptx_store,
    [OP_ATOMIC] = ptx_atomic,
    [OP_COPY_LOCAL] = ptx_copy_local,
    [OP_ACTIVE_MASK] = report_active_lanes,
    [OP_CONVERT_PAIR] = ptx_convert_pair,
    [OP_START_COPY] = ptx_start_copy,
    [OP_COMMIT_COPIES] = ptx_commit_copies,
    [OP_AWAIT_COPIES] = ptx_await_copies,
    [OP_SHUFFLE] = ptx_shuffle,
    [OP_VOTE] = vote,
    [OP_LOAD_MATRICES] = ptx_load_matrices,
    [OP_MULTIPLY_MATRICES] = ptx_multiply_matrices,
};

static void add_path(ptx_warp *warp, uint32_t position, uint32_t lanes, bool waiting) {
    if (!lanes)
        return;
    for (int i = 0; i < warp->path_count; i++) {
        if (warp->paths[i].position == position) {
            warp->paths[i] = (ptx_path){position, warp->paths[i].lanes | lanes};
            return;
        }
    }
    warp->paths[warp->path_count++] = (ptx_path){position, lanes, waiting};
}

/* The lanes that a barrier or a collective instruction needs before it can go on. */
static uint32_t members_of(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    if (op->opcode == OP_BARRIER || op->opcode >= OP_LOAD_MATRICES)
        return warp->live;
    uint32_t members = 0;
    FOR_LANES(lane, lanes) {
        uint32_t named = (uint32_t)ptx_get(warp, op->in[op->opcode == OP_VOTE ? 1 : 3], lane);
        if (!(named >> lane & 1))
            ptx_fault(warp, op, lane, PTX_LAUNCH_FAILED, "a lane is missing from its own mask");
        members |= named;
    }
    return members & warp->live;
}

/* Sends `lanes` on from an instruction of control. Returns whether the warp is at a barrier. */
static bool steer(ptx_warp *warp, const ptx_instruction *op, uint32_t position, uint32_t lanes) {
    switch (op->opcode) {
    case OP_BRANCH:
        add_path(warp, op->target, lanes, false);
        return false;
    case OP_RETURN:
        FOR_LANES(lane, lanes)
            add_path(warp, (uint32_t)ptx_get(warp, op->in[0], lane), 1U << lane, false);
        return false;
    case OP_EXIT:
        warp->live &= ~lanes;
        for (int i = 0; i < warp->path_count; i++)
            warp->paths[i].waiting = false;
        return false;
    case OP_TRAP:
        ptx_fault(warp, op, __builtin_ctz(lanes), PTX_LAUNCH_FAILED, "a trap");
    default:
        if (members_of(warp, op, lanes) & ~lanes) {
            add_path(warp, position, lanes, true);
            return false;
        }
        if (steps[op->opcode])
            steps[op->opcode](warp, op, lanes);
        add_path(warp, position + 1, lanes, false);
        return op->opcode == OP_BARRIER;
    }
}

/* Runs until the lanes part, or reach `meeting`, where others are. Returns as steer does. */
static bool follow(ptx_warp *warp, ptx_path path, uint32_t meeting) {
    const ptx_instruction *code = warp->block->program->code.items;
    uint32_t position = path.position;
    while (position < meeting) {
        const ptx_instruction *op = &code[position++];
        uint32_t lanes = path.lanes;
        if (op->guard) {
            uint32_t holds = lanes_where(&warp->registers[op->guard]);
            if (!(lanes &= op->guard_negated ? ~holds : holds))
                continue;
        }
        if (op->opcode == OP_COMPUTE) {
            compute(warp, op, lanes);
        } else if (op->opcode < OP_BRANCH) {
            steps[op->opcode](warp, op, lanes);
        } else if (op->opcode == OP_BRANCH && lanes == warp->live) {
            position = op->target;
        } else {
            add_path(warp, position, path.lanes & ~lanes, false);
            return steer(warp, op, position - 1, lanes);
        }
    }
    add_path(warp, position, path.lanes, false);
    return false;
}

/* Runs until every lane has exited, or the warp has reached a barrier. */
static void run_warp(ptx_warp *warp) {
    while (warp->path_count) {
        ptx_path *next = NULL;
        for (ptx_path *path = warp->paths; path < warp->paths + warp->path_count; path++)
            if (!path->waiting && (!next || path->position < next->position))
                next = path;
        if (!next)
            ptx_fault(warp, &warp->block->program->code.items[warp->paths[0].position],
                      __builtin_ctz(warp->paths[0].lanes), PTX_LAUNCH_FAILED,
                      "the lanes of a warp wait for each other at different places");
        ptx_path chosen = *next;
        *next = warp->paths[--warp->path_count];
        uint32_t meeting = UINT32_MAX;
        for (int i = 0; i < warp->path_count; i++)
            if (warp->paths[i].position > chosen.position && warp->paths[i].position < meeting)
                meeting = warp->paths[i].position;
        if (follow(warp, chosen, meeting))
            return;
    }
}

static void start_warp(ptx_warp *warp, uint32_t threads) {
    const ptx_launch *launch = warp->block->launch;
    ptx_row *rows = warp->registers;
    for (uint32_t lane = 0; lane < LANES; lane++) {
        uint32_t thread = warp->first_thread + lane;
        rows[ROW_LANE].u32[lane] = lane;
        for (int axis = 0; axis < 3; axis++) {
            rows[ROW_THREAD + axis].u32[lane] = thread % launch->block[axis];
            thread /= launch->block[axis];
            rows[ROW_BLOCK_SIZE + axis].u32[lane] = launch->block[axis];
            rows[ROW_BLOCK + axis].u32[lane] = warp->block->position[axis];
            rows[ROW_GRID_SIZE + axis].u32[lane] = launch->grid[axis];
        }
    }
    uint32_t count = threads - warp->first_thread;
    warp->live = count < LANES ? (1U << count) - 1 : ALL_LANES;
    add_path(warp, warp->block->program->entry, warp->live, false);
}

static void next_epoch(ptx_block *block) {
    block->unrecorded_count = 0;
    block->written_in_epoch = false;
    if (++block->epoch < 1U << 20)
        return;
    block->epoch = 1;
    memset(block->word_shadows, 0, SHARED_WINDOW_BYTES / 4 * sizeof(ptx_shadow));
    memset(block->byte_shadows, 0, SHARED_WINDOW_BYTES * sizeof(ptx_shadow));
}

static void run_block(ptx_block *block, ptx_warp *warps, uint32_t threads) {
    memset(block->shared, 0xFF, block->program->signature.shared_bytes);
    memset(block->shared + PTX_MAX_SHARED_BYTES, 0xFF, block->launch->dynamic_shared_bytes);
    const ptx_warp *stopped = NULL;
    for (bool first = true; first || stopped; first = false) {
        stopped = NULL;
        next_epoch(block);
        for (ptx_warp *warp = warps; (uint32_t)(warp - warps) * LANES < threads; warp++) {
            if (first)
                start_warp(warp, threads);
            run_warp(warp);
            if (!warp->path_count)
                continue;
            uint32_t position = warp->paths[0].position;
            if (stopped && stopped->paths[0].position != position)
                ptx_fault(warp, &block->program->code.items[position - 1], 0, PTX_LAUNCH_FAILED,
                          "the warps of a block wait at different barriers");
            stopped = warp;
        }
    }
    ptx_abandon_copies(block);
}

static bool run_grid(ptx_block *block, ptx_warp *warps, uint32_t threads) {
    if (setjmp(block->escape))
        return false;
    const uint32_t *grid = block->launch->grid;
    uint32_t *position = block->position;
    for (position[2] = grid[2]; position[2]--;)
        for (position[1] = grid[1]; position[1]--;)
            for (position[0] = grid[0]; position[0]--;)
                run_block(block, warps, threads);
    return true;
}

/* Kept from one launch to the next, because most launches are tiny. The driver's lock guards it. */
static struct {
    ptx_shadow word_shadows[SHARED_WINDOW_BYTES / 4], byte_shadows[SHARED_WINDOW_BYTES];
    uint8_t shared[SHARED_WINDOW_BYTES];
    ptx_shared_use unrecorded[MOST_UNRECORDED_READS];
    uint32_t epoch;
    ptx_row *registers;
    size_t register_count;
} kept;

bool ptx_run(const ptx_program *program, const ptx_launch *launch, ptx_error *error) {
    uint32_t threads = launch->block[0] * launch->block[1] * launch->block[2];
    uint32_t warp_count = (threads + LANES - 1) / LANES;
    /* With no barrier, a warp ends before the next starts, so one set of registers serves all. */
    size_t sets = program->has_barrier ? warp_count : 1;
    if (kept.register_count < sets * program->register_count) {
        kept.register_count = sets * program->register_count;
        free(kept.registers);
        kept.registers = must(aligned_alloc(64, kept.register_count * sizeof(ptx_row)));
    }
    size_t local_bytes = (size_t)LANES * program->local_bytes;
    uint8_t *local = poisoned(sets * local_bytes);
    ptx_block block = {program,           launch,     {0},   kept.shared,    kept.word_shadows,
                       kept.byte_shadows, kept.epoch, error, kept.unrecorded};
    ptx_warp warps[1024 / LANES];
    for (uint32_t i = 0; i < warp_count; i++)
        warps[i] = (ptx_warp){&block, kept.registers + i % sets * program->register_count,
                              program->constants.items, local + i % sets * local_bytes, i * LANES};
    bool finished = run_grid(&block, warps, threads);
    ptx_abandon_copies(&block);
    free(block.copies.items);
    kept.epoch = block.epoch;
    free(local);
    return finished;
}
