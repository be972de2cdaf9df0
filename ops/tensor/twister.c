/* Matsumoto and Nishimura's MT19937, drawn from in PyTorch's order. */
#include "ops/tensor/twister.h"

#include "ops/compute/portable/generate.h"

enum { WORDS = TSVM_TWISTER_WORDS, MIDDLE = 397, NORMAL_BLOCK = 16, POLL_EVERY = 1 << 16 };

const tsvm_opaque_class tsvm_generator_class = {"Generator"};

void tsvm_twister_seed(tsvm_twister *twister, uint64_t seed) {
    uint32_t *words = twister->words;
    twister->seed = seed;
    twister->used = WORDS;
    twister->has_spare = false;
    words[0] = (uint32_t)seed;
    for (uint32_t i = 1; i < WORDS; i++)
        words[i] = 1812433253U * (words[i - 1] ^ words[i - 1] >> 30) + i;
}

tsvm_status *tsvm_generator_new(uint64_t seed, tsvm_value *out) {
    TSVM_TRY(tsvm_opaque_new(&tsvm_generator_class, sizeof(tsvm_twister), out));
    tsvm_twister_seed(tsvm_opaque_payload(*out, &tsvm_generator_class), seed);
    return NULL;
}

tsvm_status *tsvm_seeded_twister(tsvm_op_call *call, tsvm_twister **out) {
    tsvm_exec *exec = call->exec;
    *out = NULL;
    for (uint32_t i = 0; i < call->arg_count; i++) {
        if (call->args[i].kind != TSVM_OPAQUE)
            continue;
        *out = tsvm_opaque_payload(call->args[i], &tsvm_generator_class);
        return *out ? NULL
                    : tsvm_error(TSVM_ERR_TYPE, "expected a Generator, but got a %s",
                                 call->args[i].opaque->class_of->name);
    }
    if (exec->is_seeded && exec->generator.kind == TSVM_NONE)
        TSVM_TRY(tsvm_generator_new(exec->random_seed, &exec->generator));
    if (exec->is_seeded)
        *out = tsvm_opaque_payload(exec->generator, &tsvm_generator_class);
    return NULL;
}

tsvm_status *tsvm_any_twister(tsvm_op_call *call, tsvm_twister **out) {
    tsvm_exec *exec = call->exec;
    TSVM_TRY(tsvm_seeded_twister(call, out));
    if (*out)
        return NULL;
    TSVM_TRY(tsvm_scratch(exec, 1, sizeof **out, out));
    (*out)->used = 0;
    (*out)->has_spare = false;
    for (int i = 0; i < WORDS; i++)
        (*out)->words[i] = (uint32_t)tsvm_random_bits(exec->random_seed, exec->random_position++);
    return NULL;
}

static void twist(uint32_t *words) {
    for (int i = 0; i < WORDS; i++) {
        uint32_t joined = (words[i] & 0x80000000U) | (words[(i + 1) % WORDS] & 0x7FFFFFFFU);
        words[i] = words[(i + MIDDLE) % WORDS] ^ joined >> 1 ^ (joined & 1 ? 0x9908B0DFU : 0);
    }
}

uint32_t tsvm_twister_bits(tsvm_twister *twister) {
    if (twister->used >= WORDS) {
        twist(twister->words);
        twister->used = 0;
    }
    uint32_t bits = twister->words[twister->used++];
    bits ^= bits >> 11;
    bits ^= bits << 7 & 0x9D2C5680U;
    bits ^= bits << 15 & 0xEFC60000U;
    return bits ^ bits >> 18;
}

static uint64_t wide_bits(tsvm_twister *twister) {
    uint64_t high = tsvm_twister_bits(twister);
    return high << 32 | tsvm_twister_bits(twister);
}

double tsvm_twister_unit(tsvm_twister *twister) {
    return (double)(wide_bits(twister) & ((UINT64_C(1) << 53) - 1)) * 0x1p-53;
}

/* Narrower floats take one word, and 24 bits of it. */
static double unit_for(tsvm_twister *twister, tsvm_dtype dtype) {
    return dtype == TSVM_FLOAT64 ? tsvm_twister_unit(twister)
                                 : (tsvm_twister_bits(twister) & 0xFFFFFF) * 0x1p-24;
}

/* Box and Muller's transform, of two uniform numbers into two normal ones. */
static void make_normal(double *for_radius, double *for_angle) {
    double radius = sqrt(-2 * log1p(-*for_radius)), angle = 2 * M_PI * *for_angle;
    *for_radius = radius * cos(angle);
    *for_angle = radius * sin(angle);
}

double tsvm_twister_normal(tsvm_twister *twister) {
    twister->has_spare = !twister->has_spare;
    if (!twister->has_spare)
        return twister->spare;
    twister->spare = tsvm_twister_unit(twister);
    double first = tsvm_twister_unit(twister);
    make_normal(&first, &twister->spare);
    return first;
}

/* A last block that is not whole is drawn over the end of the one before. */
static tsvm_status *fill_normal_blocks(const tsvm_exec *exec, tsvm_twister *twister,
                                       const tsvm_random *job) {
    for (int64_t start = 0; start < job->count; start += NORMAL_BLOCK) {
        double block[NORMAL_BLOCK];
        int64_t at = tsvm_min(start, job->count - NORMAL_BLOCK);
        TSVM_TRY(start % POLL_EVERY ? NULL : tsvm_exec_poll(exec));
        /* PyTorch has by now drawn a number for each element of such a tensor. */
        for (int64_t i = start; at < start && !tsvm_dtype_is_half(job->dtype) && i < job->count;
             i++)
            unit_for(twister, job->dtype);
        for (int i = 0; i < NORMAL_BLOCK; i++)
            block[i] = unit_for(twister, job->dtype);
        for (int i = 0; i < NORMAL_BLOCK / 2; i++)
            make_normal(&block[i], &block[i + NORMAL_BLOCK / 2]);
        for (int i = 0; i < NORMAL_BLOCK; i++)
            tsvm_store_f64(job->dtype, job->out, at + i, job->a + job->b * block[i]);
    }
    return NULL;
}

static void draw_element(tsvm_twister *twister, const tsvm_random *job, int64_t i) {
    if (job->distribution == TSVM_RANDOM_INTEGER) {
        tsvm_store_random_integer(
            job, i, job->takes_64_bits ? wide_bits(twister) : tsvm_twister_bits(twister));
        return;
    }
    double drawn = job->distribution == TSVM_RANDOM_UNIFORM ? unit_for(twister, job->dtype)
                   : tsvm_is_normal(job->distribution)      ? tsvm_twister_normal(twister)
                                                            : tsvm_twister_unit(twister);
    tsvm_store_random_real(job, i, drawn);
}

tsvm_status *tsvm_twister_fill(const tsvm_exec *exec, tsvm_twister *twister, const tsvm_random *job,
                               bool is_contiguous) {
    if (job->distribution == TSVM_RANDOM_NORMAL && is_contiguous && job->count >= NORMAL_BLOCK)
        return fill_normal_blocks(exec, twister, job);
    for (int64_t i = 0; i < job->count; i++) {
        TSVM_TRY(i % POLL_EVERY ? NULL : tsvm_exec_poll(exec));
        draw_element(twister, job, i);
    }
    return NULL;
}
