/* The state of a running kernel, and the instructions that are too irregular for a table. */
#pragma once

#include <setjmp.h>

#include "tests/cudasim/ptx/program.h"

/* Who last wrote and read a place in shared memory: a barrier's number and a thread's. */
typedef struct {
    uint32_t written, read;
} ptx_shadow;

/* One instruction's use of shared memory, by the lanes of one warp. */
typedef struct {
    const ptx_instruction *op;
    uint32_t first_thread, lanes;
    bool for_many; /* its one lane stands for several that read the same place */
    uint32_t offsets[LANES];
} ptx_shared_use;

/* A cp.async of some lanes. It lands only once they wait for it. */
typedef struct {
    ptx_shared_use use;
    uint32_t groups[LANES];
    uint8_t data[LANES][16];
} ptx_copy;

enum { MOST_UNRECORDED_READS = 1024 };

/* Dynamic shared memory starts where the most static memory would end. */
enum { SHARED_WINDOW_BYTES = 2 * PTX_MAX_SHARED_BYTES };

typedef struct {
    const ptx_program *program;
    const ptx_launch *launch;
    uint32_t position[3];
    uint8_t *shared;
    ptx_shadow *word_shadows, *byte_shadows;
    uint32_t epoch; /* rises with each barrier and each block */
    ptx_error *error;
    /* Reads can't race until something writes, so until then they wait here, and a barrier usually
     * drops them. */
    ptx_shared_use *unrecorded;
    int unrecorded_count;
    bool written_in_epoch;
    ARRAY(ptx_copy) copies; /* in flight */
    jmp_buf escape;
} ptx_block;

/* Lanes that are at the same instruction. */
typedef struct {
    uint32_t position, lanes;
    bool waiting; /* for other lanes to reach its barrier, shuffle or vote */
} ptx_path;

typedef struct {
    ptx_block *block;
    ptx_row *registers;
    const ptx_row *constants;
    uint8_t *local; /* the program's local_bytes for each lane */
    uint32_t first_thread, live;
    ptx_path paths[LANES];
    int path_count;
    uint32_t committed_groups[LANES];
} ptx_warp;

PRINTF(5)
_Noreturn void ptx_fault(ptx_warp *warp, const ptx_instruction *op, uint32_t lane,
                         ptx_error_kind kind, const char *format, ...);

static inline const ptx_row *ptx_row_of(const ptx_warp *warp, ptx_operand operand) {
    return operand.row < 0 ? &warp->constants[~operand.row] : &warp->registers[operand.row];
}
static inline uint64_t ptx_get(const ptx_warp *warp, ptx_operand operand, uint32_t lane) {
    const ptx_row *row = ptx_row_of(warp, operand);
    return operand.wide ? row->u64[lane] : row->u32[lane];
}
static inline void ptx_put(ptx_warp *warp, ptx_operand operand, uint32_t lane, uint64_t bits) {
    if (operand.wide)
        warp->registers[operand.row].u64[lane] = bits;
    else
        warp->registers[operand.row].u32[lane] = (uint32_t)bits;
}
/* The low bits that `type` holds, with its sign or with zeros above them. */
static inline uint64_t ptx_extend(ptx_type type, uint64_t bits) {
    int spare = 64 - 8 * type.bytes;
    return type.kind == 's' ? (uint64_t)((int64_t)(bits << spare) >> spare)
                            : bits << spare >> spare;
}

/* scalar.c */
double ptx_bits_to_real(ptx_type type, uint64_t bits);
uint64_t ptx_real_to_bits(ptx_type type, double real);
void ptx_compute_adjusted(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);
void ptx_convert(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);
void ptx_carry(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);
void ptx_convert_pair(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);
void ptx_pack(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);
void ptx_unpack(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);
void ptx_shuffle(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);

/* access.c */
void ptx_load(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);
void ptx_store(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);
void ptx_atomic(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);
void ptx_copy_local(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);
/* Gives the host memory at the address of each of `lanes`. */
void ptx_reach(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes, bool for_many,
               uintptr_t *out);
/* Until it is called with false, any use of those places is a fault. Then they count as written. */
void ptx_mark_in_flight(ptx_block *block, const ptx_shared_use *use, bool in_flight);

/* async_copy.c */
void ptx_start_copy(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);
void ptx_commit_copies(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);
void ptx_await_copies(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);
void ptx_abandon_copies(ptx_block *block);

/* matrix.c */
void ptx_load_matrices(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);
void ptx_multiply_matrices(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes);
