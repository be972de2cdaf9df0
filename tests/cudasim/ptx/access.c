/* Loads, stores and atomics. Each is checked for its space, bounds and alignment, and in shared
 * memory for races. */
#include <inttypes.h>

#include "tests/cudasim/ptx/machine.h"

static ptx_space space_of(uint64_t address) {
    uint64_t window = address >> WINDOW_SHIFT;
    return window >= SPACE_SHARED && window < SPACE_GLOBAL ? (ptx_space)window : SPACE_GLOBAL;
}

/* A function's parameters lie in local memory, and a module's globals among its tables. */
static bool may_name(ptx_space named, ptx_space actual) {
    return named == SPACE_GENERIC || named == actual ||
           (named == SPACE_PARAMETER && actual == SPACE_LOCAL) ||
           (named == SPACE_GLOBAL && actual == SPACE_CONSTANT);
}

/* For local memory it is lane 0's. */
static ptx_region find_region(ptx_warp *warp, const ptx_instruction *op, uint32_t lane,
                              uint64_t address) {
    const ptx_block *block = warp->block;
    const ptx_program *program = block->program;
    const ptx_launch *launch = block->launch;
    bool write = op->opcode != OP_LOAD && op->opcode != OP_LOAD_MATRICES;
    ptx_space space = space_of(address);
    ptx_region region = {ptx_window(space)};
    const char *refusal = NULL;
    if (!may_name(op->space, space))
        refusal = "it is in another state space";
    else if (write && (space == SPACE_PARAMETER || space == SPACE_CONSTANT))
        refusal = "it is read-only";
    else if (space == SPACE_GLOBAL)
        refusal = launch->find(launch->user, address, write, &region);
    else if (space == SPACE_LOCAL)
        region = (ptx_region){region.address, program->local_bytes, warp->local};
    else if (space == SPACE_PARAMETER)
        region =
            (ptx_region){region.address, program->signature.parameter_bytes, launch->parameters};
    else if (space == SPACE_CONSTANT)
        region = program->tables;
    else if (address - region.address < PTX_MAX_SHARED_BYTES)
        region = (ptx_region){region.address, program->signature.shared_bytes, block->shared};
    else
        region = (ptx_region){region.address + PTX_MAX_SHARED_BYTES, launch->dynamic_shared_bytes,
                              block->shared + PTX_MAX_SHARED_BYTES};
    if (refusal)
        ptx_fault(warp, op, lane, PTX_ILLEGAL_ADDRESS, "can't touch 0x%" PRIx64 ": %s", address,
                  refusal);
    uint64_t offset = address - region.address;
    if (offset >= region.bytes || offset + op->type.bytes * op->count > region.bytes)
        ptx_fault(warp, op, lane, PTX_ILLEGAL_ADDRESS,
                  "out of bounds: offset %" PRId64 " of %" PRIu64 " bytes", (int64_t)offset,
                  region.bytes);
    return region;
}

enum { THREAD_BITS = 11, MANY_THREADS = (1 << THREAD_BITS) - 1 };
#define IN_FLIGHT UINT32_MAX

static bool is_store(const ptx_instruction *op) {
    return op->opcode == OP_STORE || op->opcode == OP_START_COPY;
}

void ptx_mark_in_flight(ptx_block *block, const ptx_shared_use *use, bool in_flight) {
    FOR_LANES(lane, use->lanes)
        for (uint32_t word = 0; word < use->op->count; word++)
            block->word_shadows[use->offsets[lane] / 4 + word].written =
                in_flight ? IN_FLIGHT : block->epoch << THREAD_BITS | (use->first_thread + lane);
    block->written_in_epoch = true;
}

/* Two threads race where both touch an element between the same barriers, and one writes. */
static void record_use(ptx_warp *warp, const ptx_shared_use *use) {
    const ptx_block *block = warp->block;
    uint32_t now = block->epoch << THREAD_BITS, bytes = use->op->type.bytes;
    uint32_t count = bytes < 4 ? use->op->count * bytes : use->op->count * bytes / 4;
    bool write = is_store(use->op);
    FOR_LANES(lane, use->lanes) {
        uint32_t self = now | (use->for_many ? MANY_THREADS : use->first_thread + lane);
        uint32_t offset = use->offsets[lane];
        ptx_shadow *shadow =
            bytes < 4 ? &block->byte_shadows[offset] : &block->word_shadows[offset / 4];
        if (block->word_shadows[offset / 4].written == IN_FLIGHT)
            ptx_fault(warp, use->op, lane, PTX_LAUNCH_FAILED,
                      "a copy to shared memory at offset %u has not been waited for", offset);
        for (const ptx_shadow *end = shadow + count; shadow < end; shadow++) {
            bool other_reader = shadow->read >= now && shadow->read != self;
            if ((shadow->written >= now && shadow->written != self) || (write && other_reader))
                ptx_fault(warp, use->op, lane, PTX_LAUNCH_FAILED,
                          "a race on shared memory at offset %u", offset);
            if (write)
                shadow->written = self;
            else
                shadow->read = other_reader ? now | MANY_THREADS : self;
        }
    }
}

static void use_shared(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes, bool for_many,
                       const uint64_t *addresses) {
    ptx_block *block = warp->block;
    ptx_shared_use *use = &block->unrecorded[block->unrecorded_count++];
    use->op = op, use->first_thread = warp->first_thread;
    use->lanes = lanes, use->for_many = for_many;
    for (int lane = 0; lane < LANES; lane++)
        use->offsets[lane] = (uint32_t)(addresses[lane] - ptx_window(SPACE_SHARED));
    block->written_in_epoch |= is_store(op) || block->copies.count;
    if (!block->written_in_epoch && block->unrecorded_count < MOST_UNRECORDED_READS)
        return;
    for (int i = 0; i < block->unrecorded_count; i++)
        record_use(warp, &block->unrecorded[i]);
    block->unrecorded_count = 0;
}

static void compute_addresses(const ptx_warp *warp, const ptx_instruction *op, uint64_t *out) {
    const ptx_row *row = ptx_row_of(warp, op->address);
    if (op->address.wide)
        for (int lane = 0; lane < LANES; lane++)
            out[lane] = row->u64[lane] + op->offset;
    else
        for (int lane = 0; lane < LANES; lane++)
            out[lane] = (uint32_t)(row->u32[lane] + op->offset);
}

/* Gives the host memory that each of `lanes` names, a region at a time. */
static void locate(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes, bool for_many,
                   const uint64_t *addresses, uintptr_t *out) {
    uint64_t bytes = op->type.bytes * op->count;
    while (lanes) {
        uint32_t first = __builtin_ctz(lanes);
        ptx_region region = find_region(warp, op, first, addresses[first]);
        if (addresses[first] & (bytes - 1))
            ptx_fault(warp, op, first, PTX_MISALIGNED_ADDRESS,
                      "misaligned: 0x%" PRIx64 " for %" PRIu64 " bytes", addresses[first], bytes);
        ptx_space space = space_of(addresses[first]);
        uint64_t sound = 0, last = region.bytes - bytes;
        for (uint64_t lane = 0; lane < LANES; lane++) {
            uint64_t offset = addresses[lane] - region.address;
            uint64_t fits =
                (offset <= last) & !(addresses[lane] & (bytes - 1)) & (uint64_t)lanes >> lane;
            sound |= fits << lane;
            out[lane] ^= (out[lane] ^ ((uintptr_t)region.data + offset)) & -fits;
        }
        if (space == SPACE_LOCAL)
            FOR_LANES(lane, (uint32_t)sound)
                out[lane] += lane * region.bytes;
        if (space == SPACE_SHARED && op->opcode != OP_ATOMIC)
            use_shared(warp, op, (uint32_t)sound, for_many, addresses);
        lanes &= ~(uint32_t)sound;
    }
}

void ptx_reach(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes, bool for_many,
               uintptr_t *out) {
    uint64_t addresses[LANES];
    compute_addresses(warp, op, addresses);
    locate(warp, op, lanes, for_many, addresses, out);
}

static inline uint64_t read_bits(uintptr_t address, ptx_type type) {
    const uint8_t *at = (const uint8_t *)address;
    uint64_t wide;
    uint32_t word;
    uint16_t half;
    switch (type.bytes) {
    case 8:
        return memcpy(&wide, at, 8), wide;
    case 4:
        return memcpy(&word, at, 4), ptx_extend(type, word);
    case 2:
        return memcpy(&half, at, 2), ptx_extend(type, half);
    default:
        return ptx_extend(type, *at);
    }
}

static inline void write_bits(uintptr_t address, ptx_type type, uint64_t bits) {
    uint8_t *at = (uint8_t *)address;
    if (type.bytes == 8)
        memcpy(at, &bits, 8);
    else if (type.bytes == 4)
        memcpy(at, &bits, 4);
    else
        memcpy(at, &bits, type.bytes);
}

static void broadcast(ptx_warp *warp, ptx_operand target, uint32_t lanes, uint64_t bits) {
    ptx_row *row = &warp->registers[target.row];
    if (lanes != ALL_LANES)
        FOR_LANES(lane, lanes)
            ptx_put(warp, target, lane, bits);
    else if (target.wide)
        for (int lane = 0; lane < LANES; lane++)
            row->u64[lane] = bits;
    else
        for (int lane = 0; lane < LANES; lane++)
            row->u32[lane] = (uint32_t)bits;
}

/* Most loads read a descriptor, at one address for the whole warp. */
static bool is_uniform(const uint64_t *addresses, uint32_t lanes, uint32_t first) {
    uint64_t differences = 0;
    for (uint64_t lane = 0; lane < LANES; lane++)
        differences |= (addresses[lane] ^ addresses[first]) & -((uint64_t)lanes >> lane & 1);
    return !differences && space_of(addresses[first]) != SPACE_LOCAL;
}

void ptx_load(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    uint64_t addresses[LANES];
    uintptr_t at[LANES] = {0};
    compute_addresses(warp, op, addresses);
    uint32_t first = __builtin_ctz(lanes), bytes = op->type.bytes;
    if (is_uniform(addresses, lanes, first)) {
        locate(warp, op, 1U << first, lanes != 1U << first, addresses, at);
        for (uint32_t i = 0; i < op->count; i++)
            broadcast(warp, op->out[i], lanes, read_bits(at[first] + i * bytes, op->type));
        return;
    }
    locate(warp, op, lanes, false, addresses, at);
    for (uint32_t i = 0; i < op->count; i++) {
        uint32_t *words = warp->registers[op->out[i].row].u32;
        if (lanes == ALL_LANES && bytes == 4 && !op->out[i].wide)
            for (int lane = 0; lane < LANES; lane++)
                memcpy(&words[lane], (const uint32_t *)at[lane] + i, 4);
        else
            FOR_LANES(lane, lanes)
                ptx_put(warp, op->out[i], lane, read_bits(at[lane] + i * bytes, op->type));
    }
}

void ptx_store(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    uintptr_t at[LANES] = {0};
    ptx_reach(warp, op, lanes, false, at);
    for (uint32_t i = 0; i < op->count; i++)
        FOR_LANES(lane, lanes)
            write_bits(at[lane] + i * op->type.bytes, op->type, ptx_get(warp, op->in[i], lane));
}

static uint64_t combine(const ptx_instruction *op, uint64_t old, uint64_t b, uint64_t c) {
    ptx_type type = op->type;
    bool below = type.kind == 's' ? (int64_t)b < (int64_t)old : b < old;
    switch (op->mode) {
    case MODE_ADD:
        if (type.kind == 'f')
            return ptx_real_to_bits(type, ptx_bits_to_real(type, old) + ptx_bits_to_real(type, b));
        return old + b;
    case MODE_MIN:
        return below ? b : old;
    case MODE_MAX:
        return below ? old : b;
    case MODE_AND:
        return old & b;
    case MODE_OR:
        return old | b;
    case MODE_XOR:
        return old ^ b;
    case MODE_COMPARE_AND_SWAP:
        return old == b ? c : old;
    default:
        return b;
    }
}

void ptx_atomic(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    uintptr_t at[LANES] = {0};
    ptx_reach(warp, op, lanes, false, at);
    FOR_LANES(lane, lanes) {
        uint64_t old = read_bits(at[lane], op->type);
        uint64_t b = ptx_extend(op->type, ptx_get(warp, op->in[0], lane));
        write_bits(at[lane], op->type, combine(op, old, b, ptx_get(warp, op->in[1], lane)));
        ptx_put(warp, op->out[0], lane, old);
    }
}

void ptx_copy_local(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    FOR_LANES(lane, lanes) {
        uint8_t *local = warp->local + lane * warp->block->program->local_bytes;
        memcpy(local + op->offset, local + op->target, op->count);
    }
}
