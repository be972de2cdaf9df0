/* ldmatrix and mma, with the layouts of the PTX ISA's sections "Warp-level matrix load instruction"
 * and "Matrix Fragments for mma.m16n8k8" and "mma.m16n8k16 with floating point type". A warp is
 * eight groups of four lanes, and a register holds two elements, the first in its low half. */
#include "tests/cudasim/ptx/machine.h"

static void expect_whole_warp(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    if (lanes != ALL_LANES)
        ptx_fault(warp, op, __builtin_ctz(lanes), PTX_LAUNCH_FAILED,
                  "a matrix instruction needs every lane of the warp");
}

/* Lanes that give no row must have valid addresses too, as on compute capability 7.5. */
void ptx_load_matrices(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    expect_whole_warp(warp, op, lanes);
    uintptr_t rows[LANES] = {0};
    ptx_reach(warp, op, lanes, true, rows);
    for (uint32_t matrix = 0; matrix < op->target; matrix++) {
        uint16_t elements[8][8];
        for (int row = 0; row < 8; row++)
            memcpy(elements[row], (const void *)rows[8 * matrix + row], sizeof elements[row]);
        for (uint32_t lane = 0; lane < LANES; lane++) {
            uint32_t group = lane / 4, pair = lane % 4 * 2, bits = 0;
            for (uint32_t i = 0; i < 2; i++)
                bits |= (uint32_t)(op->transposed ? elements[pair + i][group]
                                                  : elements[group][pair + i])
                        << 16 * i;
            ptx_put(warp, op->out[matrix], lane, bits);
        }
    }
}

/* Element `i` of a lane's fragment. */
static double element_of(const ptx_warp *warp, const ptx_instruction *op,
                         const ptx_operand *registers, uint32_t lane, uint32_t i) {
    static float decoded[2][1 << 16]; /* the driver's lock guards it */
    uint16_t bits = (uint16_t)(ptx_get(warp, registers[i / 2], lane) >> i % 2 * 16);
    float *value = &decoded[op->is_bfloat16][bits];
    if (bits && *value == 0)
        *value =
            (float)(op->is_bfloat16 ? ptx_bits_to_real((ptx_type){'f', 4}, (uint32_t)bits << 16)
                                    : ptx_bits_to_real((ptx_type){'f', 2}, bits));
    return *value;
}

/* The order and the rounding of the sums are not specified. Here they round once. */
void ptx_multiply_matrices(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    expect_whole_warp(warp, op, lanes);
    double a[16][16], b[16][8], sums[16][8];
    for (uint32_t lane = 0; lane < LANES; lane++) {
        uint32_t group = lane / 4, pair = lane % 4 * 2;
        for (uint32_t i = 0; i < op->count / 2; i++)
            a[group + (i % 4 < 2 ? 0 : 8)][pair + i % 2 + (i < 4 ? 0 : 8)] =
                element_of(warp, op, op->in, lane, i);
        for (uint32_t i = 0; i < op->count / 4; i++)
            b[pair + i % 2 + (i < 2 ? 0 : 8)][group] = element_of(warp, op, op->in + 4, lane, i);
        for (uint32_t i = 0; i < 4; i++)
            sums[group + (i < 2 ? 0 : 8)][pair + i % 2] =
                ptx_row_of(warp, op->in[6 + i])->f32[lane];
    }
    for (int row = 0; row < 16; row++)
        for (uint32_t k = 0; k < op->count; k++)
            for (int column = 0; column < 8; column++)
                sums[row][column] += a[row][k] * b[k][column];
    for (uint32_t lane = 0; lane < LANES; lane++)
        for (uint32_t i = 0; i < 4; i++)
            warp->registers[op->out[i].row].f32[lane] =
                (float)sums[lane / 4 + (i < 2 ? 0 : 8)][lane % 4 * 2 + i % 2];
}
