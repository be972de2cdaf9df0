/* PyTorch's generator for the CPU, the Mersenne Twister, and the way that it turns bits into
 * numbers. With the same seed, these give PyTorch's own sequence. */
#pragma once

#include "ops/compute/primitives/generate.h"
#include "vm/operator/call.h"

enum { TSVM_TWISTER_WORDS = 624 };

/* The payload of a torch.Generator. */
typedef struct {
    uint64_t seed;
    uint32_t words[TSVM_TWISTER_WORDS], used;
    /* Normal numbers come in pairs. */
    bool has_spare;
    double spare;
} tsvm_twister;

extern const tsvm_opaque_class tsvm_generator_class;

tsvm_status *tsvm_generator_new(uint64_t seed, tsvm_value *out);
void tsvm_twister_seed(tsvm_twister *twister, uint64_t seed);

/* The generator among the call's arguments, or the context's once it has been seeded. Else NULL,
 * and any sound numbers will do. */
tsvm_status *tsvm_seeded_twister(tsvm_op_call *call, tsvm_twister **out);
/* The same, or else a temporary one that starts from the context's stream. */
tsvm_status *tsvm_any_twister(tsvm_op_call *call, tsvm_twister **out);

uint32_t tsvm_twister_bits(tsvm_twister *twister);
/* In [0, 1), with 53 bits. */
double tsvm_twister_unit(tsvm_twister *twister);
double tsvm_twister_normal(tsvm_twister *twister);

/* The `random` primitive, on the host. Normal numbers are drawn otherwise for a tensor that
 * `is_contiguous`. */
tsvm_status *tsvm_twister_fill(const tsvm_exec *exec, tsvm_twister *twister, const tsvm_random *job,
                               bool is_contiguous);
