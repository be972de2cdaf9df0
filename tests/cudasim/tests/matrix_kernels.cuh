/* Each runs one instruction of the tensor cores on one warp, and hands over the registers as they
 * are: only the host knows which lane holds what. Some need compute capability 8.0. */

/* job.a has ten registers for each lane: four of A, two of B and four of C. */
#define MULTIPLY(name, form, operands)                                                             \
    KERNEL(name) {                                                                                 \
        const uint32_t *in = (const uint32_t *)job.a + 10 * AT;                                    \
        float4 c = {((float *)in)[6], ((float *)in)[7], ((float *)in)[8], ((float *)in)[9]};       \
        if (AT < job.count)                                                                        \
            asm volatile("mma.sync.aligned." form " {%0,%1,%2,%3}, " operands ", {%0,%1,%2,%3};"   \
                         : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)                              \
                         : "r"(in[0]), "r"(in[1]), "r"(in[2]), "r"(in[3]), "r"(in[4]),             \
                           "r"(in[5]));                                                            \
        OUT(float4)[AT] = c;                                                                       \
    }
MULTIPLY(multiply_k8_f16, "m16n8k8.row.col.f32.f16.f16.f32", "{%4,%5}, {%8}")

/* job.a has 32 rows of eight elements, and job.b the row that each lane names. */
#define LOAD(name, form, registers)                                                                \
    KERNEL(name) {                                                                                 \
        __shared__ uint4 rows[32];                                                                 \
        rows[AT] = ((const uint4 *)job.a)[AT];                                                     \
        if (!job.choice)                                                                           \
            __syncthreads();                                                                       \
        uint32_t address = __cvta_generic_to_shared(&rows[((const int *)job.b)[AT]]) + job.count;  \
        uint4 x = {};                                                                              \
        asm volatile("ldmatrix.sync.aligned.m8n8." form ".shared.b16 " registers ", [%4];"         \
                     : "+r"(x.x), "+r"(x.y), "+r"(x.z), "+r"(x.w)                                  \
                     : "r"(address)                                                                \
                     : "memory");                                                                  \
        OUT(uint4)[AT] = x;                                                                        \
    }
LOAD(load_x1, "x1", "{%0}")
LOAD(load_x2_trans, "x2.trans", "{%0,%1}")
LOAD(load_x4, "x4", "{%0,%1,%2,%3}")
LOAD(load_x4_trans, "x4.trans", "{%0,%1,%2,%3}")

#if __CUDA_ARCH__ >= 800
MULTIPLY(multiply_k16_f16, "m16n8k16.row.col.f32.f16.f16.f32", "{%4,%5,%6,%7}, {%8,%9}")
MULTIPLY(multiply_k16_bf16, "m16n8k16.row.col.f32.bf16.bf16.f32", "{%4,%5,%6,%7}, {%8,%9}")

KERNEL(convert_pairs) {
    float2 x = ((const float2 *)job.a)[AT];
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(OUT(uint2)[AT].x) : "f"(x.x), "f"(x.y));
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(OUT(uint2)[AT].y) : "f"(x.x), "f"(x.y));
}

/* Copies two rows of job.a as a group each, and waits for all but the last. Then each thread reads
 * its neighbour's part of row job.choice, after a barrier unless job.count is set. */
KERNEL(copy_in_groups) {
    __shared__ uint4 rows[2][8];
    for (int row = 0; row < 2; row++) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                     :
                     : "r"((uint32_t)__cvta_generic_to_shared(&rows[row][AT])),
                       "l"((const uint4 *)job.a + 8 * row + AT)
                     : "memory");
        asm volatile("cp.async.commit_group;" ::: "memory");
    }
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    if (!job.count)
        __syncthreads();
    OUT(uint4)[AT] = rows[job.choice][AT ^ 1];
    asm volatile("cp.async.wait_group 0;" ::: "memory");
}
#endif
