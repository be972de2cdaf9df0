/* Primitives that fill `count` contiguous elements, of any dtype, from their positions alone. */
#pragma once

#include "ops/compute/primitives/descriptor.h"

/* With `whole`, element i is first + i * stride. Otherwise it is start + i * step, and from
 * `backwards_from` on it is counted back from `end`, which the last element then equals. */
typedef struct tsvm_sequence {
    void *out;
    tsvm_dtype dtype;
    int64_t count;
    bool whole;
    int64_t first, stride;
    double start, step, end;
    int64_t backwards_from;
} tsvm_sequence;

typedef enum {
    TSVM_RANDOM_UNIFORM,     /* in [a, b) */
    TSVM_RANDOM_NORMAL,      /* mean a, standard deviation b */
    TSVM_RANDOM_LOG_NORMAL,  /* the exponential of that */
    TSVM_RANDOM_EXPONENTIAL, /* rate a */
    TSVM_RANDOM_CAUCHY,      /* median a, scale b */
    TSVM_RANDOM_GEOMETRIC,   /* chance a */
    TSVM_RANDOM_BERNOULLI,   /* b with chance a, and else 0 */
    TSVM_RANDOM_INTEGER,     /* `range` whole numbers from `low`; a range of 0 is 2^64 */
} tsvm_distribution;

/* Element i depends only on the seed and on position + i. */
typedef struct tsvm_random {
    void *out;
    tsvm_dtype dtype;
    int64_t count;
    tsvm_distribution distribution;
    uint64_t seed, position;
    double a, b;
    int64_t low;
    uint64_t range;
    bool takes_64_bits; /* of PyTorch's generator, for each integer; else 32 */
} tsvm_random;
