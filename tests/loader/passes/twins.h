/* Runs one model with and without the optimiser, and requires that nothing tells the two apart:
 * values, dtypes, sizes, strides, errors, and what becomes of the input. */
#pragma once

#include "tests/support/script.h"

/* Source may call __torch__.noise(sizes, seed), which gives a float32 tensor within [-1, 1]. */
typedef struct {
    const char *attributes, *setup;
    const char *body; /* of forward(self, x: Tensor) -> Any */
    const char *methods, *definitions;
    const char *option;
} twin_source;

typedef struct {
    tsvm_module *module[2];
    tsvm_context *context[2]; /* the second is the optimised one */
    tsvm_text ran;            /* its operators in the latest call, each between spaces */
    tsvm_text shown;          /* the same by the names that a profile shows */
    tsvm_text source;
    bool compares_errors; /* word for word, and not only by their codes */
} twins;

typedef struct {
    size_t rank;
    int64_t size[5];
    bool channels_last;
    tsvm_dtype dtype; /* float32 where it is left out */
} twin_input;

#define SIZES(...) ((twin_input){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

twins *twins_open(twin_source source);
void twins_close(twins *both);
tsvm_value *twins_make_input(twin_input input);
/* Gives whether the call succeeded, in both. */
bool twins_call(twins *both, twin_input input);
/* How often the optimised model ran an operator, by its name with no overload, in that call. */
int twins_count(const twins *both, const char *name);

/* Makes two calls, which must succeed. `counts` reads like "tsvm::conv=1 aten::relu=0". */
#define expect_operators(source, input, counts)                                                    \
    twins_expect((source), (input), (counts), __FILE__, __LINE__)
void twins_expect(twin_source source, twin_input input, const char *counts, const char *file,
                  int line);
