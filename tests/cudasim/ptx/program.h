/* A decoded kernel. Nothing recurses, so every function's registers and local memory have a fixed
 * place, and a call is a pair of branches. */
#pragma once

#include "tests/cudasim/ptx/ptx.h"

enum { LANES = 32 };
#define ALL_LANES 0xFFFFFFFFU
#define FOR_LANES(lane, mask)                                                                      \
    for (uint32_t left_ = (mask), lane; left_ && ((lane) = __builtin_ctz(left_), true);            \
         left_ &= left_ - 1)

/* One register of a warp. A 64-bit register uses the second half, and any other the first; a
 * constant fills both. */
typedef struct {
    union {
        uint32_t u32[LANES];
        float f32[LANES];
    };
    union {
        uint64_t u64[LANES];
        double f64[LANES];
    };
} ptx_row;

typedef struct {
    int32_t row; /* a register; or if it is negative, the complement of a constant's position */
    bool wide;
} ptx_operand;

/* The first registers. The four groups of three are x, y and z. */
enum {
    ROW_SINK,
    ROW_CARRY,
    ROW_LANE,
    ROW_THREAD,
    ROW_BLOCK_SIZE = ROW_THREAD + 3,
    ROW_BLOCK = ROW_BLOCK_SIZE + 3,
    ROW_GRID_SIZE = ROW_BLOCK + 3,
    ROW_FIRST_FREE = ROW_GRID_SIZE + 3,
};

/* An address says which space it is in, so a generic address needs no conversion. Each space but
 * the global one is a window below 4 GiB. */
typedef enum {
    SPACE_GENERIC,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_PARAMETER,
    SPACE_CONSTANT, /* a module's tables */
    SPACE_GLOBAL,
} ptx_space;
enum { WINDOW_SHIFT = 28 };

static inline uint64_t ptx_window(ptx_space space) {
    return (uint64_t)space << WINDOW_SHIFT;
}

typedef struct {
    char kind; /* 's', 'u' or 'f'; 0 for none */
    uint8_t bytes;
} ptx_type;

typedef enum { ROUND_NEAREST, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP } ptx_rounding;

typedef enum {
    OP_COMPUTE,
    OP_COMPUTE_ADJUSTED, /* with a rounding mode, flushing or saturation */
    OP_CONVERT,
    OP_CARRY,
    OP_PACK,
    OP_UNPACK,
    OP_LOAD,
    OP_STORE,
    OP_ATOMIC,
    OP_COPY_LOCAL, /* `count` bytes, from offset `target` to offset `offset` */
    OP_ACTIVE_MASK,
    OP_CONVERT_PAIR,
    OP_START_COPY, /* to `address`, from in[0] plus `source_offset` */
    OP_COMMIT_COPIES,
    OP_AWAIT_COPIES, /* all but the last `count` groups */
    /* From here on they affect which lanes run. */
    OP_BRANCH,
    OP_RETURN,
    OP_EXIT,
    OP_TRAP,
    OP_BARRIER,
    OP_SHUFFLE,
    OP_VOTE,
    OP_WARP_BARRIER,
    OP_LOAD_MATRICES,     /* `target` of them, each from eight rows of `count` words */
    OP_MULTIPLY_MATRICES, /* to a depth of `count`; the inputs are A's registers, B's and C's */
} ptx_opcode;

/* What an opcode leaves open. */
typedef enum {
    MODE_NONE,
    MODE_ADD,
    MODE_SUBTRACT,
    MODE_LOW_PRODUCT,
    MODE_HIGH_PRODUCT,
    MODE_MIN,
    MODE_MAX,
    MODE_AND,
    MODE_OR,
    MODE_XOR,
    MODE_EXCHANGE,
    MODE_COMPARE_AND_SWAP,
    MODE_UP,
    MODE_DOWN,
    MODE_BUTTERFLY,
    MODE_INDEX,
    MODE_ALL,
    MODE_ANY,
    MODE_BALLOT,
} ptx_mode;

/* Computes every lane, active or not, so it must be safe on any bits. */
typedef void ptx_lanes_fn(ptx_row *out, const ptx_row *a, const ptx_row *b, const ptx_row *c,
                          const ptx_row *d);

typedef struct {
    ptx_opcode opcode;
    int32_t guard; /* a predicate's register, or 0 */
    bool guard_negated;
    bool flush, saturate, integral, carry_in, carry_out;
    bool is_bfloat16, transposed;
    ptx_type type, source_type;
    ptx_rounding rounding;
    ptx_mode mode;
    ptx_space space;
    uint32_t count; /* of a vector's elements */
    uint32_t target;
    ptx_lanes_fn *compute;
    ptx_operand out[4], in[10], address;
    int64_t offset, source_offset;
    const char *text;
} ptx_instruction;

struct ptx_program {
    ptx_signature signature;
    ARRAY(ptx_instruction) code;
    ARRAY(ptx_row) constants;
    ptx_region tables;
    uint32_t entry, register_count, local_bytes;
    bool has_barrier;
};

/* `name` is as in "mul_wide_s32". NULL where there is none. */
ptx_lanes_fn *ptx_find_arithmetic(const char *name);
