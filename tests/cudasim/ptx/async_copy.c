/* cp.async, from global to shared memory. A copy may land at any time from its start to the wait
 * for its group, so any use of its target in between is a fault. Each thread has its own groups. */
#include "tests/cudasim/ptx/machine.h"

void ptx_start_copy(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    ptx_block *block = warp->block;
    ptx_copy copy = {{op, warp->first_thread, lanes}};
    uintptr_t targets[LANES] = {0}, sources[LANES] = {0};
    ptx_instruction load = *op;
    load.opcode = OP_LOAD, load.space = SPACE_GLOBAL;
    load.address = op->in[0], load.offset = op->source_offset;
    ptx_reach(warp, &load, lanes, false, sources);
    ptx_reach(warp, op, lanes, false, targets);
    FOR_LANES(lane, lanes) {
        memcpy(copy.data[lane], (const void *)sources[lane], sizeof *copy.data);
        copy.use.offsets[lane] = (uint32_t)(targets[lane] - (uintptr_t)block->shared);
    }
    memcpy(copy.groups, warp->committed_groups, sizeof copy.groups);
    ptx_mark_in_flight(block, &copy.use, true);
    APPEND(block->copies, copy);
}

void ptx_commit_copies(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    (void)op;
    FOR_LANES(lane, lanes)
        warp->committed_groups[lane]++;
}

void ptx_await_copies(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    ptx_block *block = warp->block;
    for (size_t i = block->copies.count; i--;) {
        ptx_copy *copy = &block->copies.items[i];
        if (copy->use.first_thread != warp->first_thread)
            continue;
        ptx_shared_use landed = copy->use;
        FOR_LANES(lane, copy->use.lanes & lanes) {
            if (warp->committed_groups[lane] - copy->groups[lane] <= op->count)
                continue;
            memcpy(block->shared + landed.offsets[lane], copy->data[lane], sizeof *copy->data);
            copy->use.lanes &= ~(1U << lane);
        }
        landed.lanes &= ~copy->use.lanes;
        ptx_mark_in_flight(block, &landed, false);
        if (!copy->use.lanes)
            *copy = block->copies.items[--block->copies.count];
    }
}

void ptx_abandon_copies(ptx_block *block) {
    while (block->copies.count)
        ptx_mark_in_flight(block, &block->copies.items[--block->copies.count].use, false);
}
