/* The names that a pickle may use, and what calling each one gives. */
#pragma once

#include "vm/value/containers.h"

/* `args` are as many as the global's row asks for, at least. */
/* PyTorch's dtype with two levels in each byte. They are read as quint8. */
enum { TSVM_PICKLE_QUINT4X2 = 16 };

typedef tsvm_status *tsvm_pickle_call(const tsvm_value *args, size_t count, tsvm_value *out);

typedef struct {
    const char *name; /* as in "torch._utils._rebuild_tensor_v2" */
    tsvm_pickle_call *call;
    /* A letter for each argument that must be there: Tensor, int, number, string, tuple, list or
     * `?` for any. */
    const char *arguments;
} tsvm_pickle_function;

/* Gives a function, or else NULL and the int that stands for a dtype, a storage's class or a memory
 * format. Any other name is an error. */
tsvm_status *tsvm_pickle_find_global(const char *name, const tsvm_pickle_function **function,
                                     int64_t *number);
/* A storage is passed as a one-dimensional tensor over it. */
tsvm_status *tsvm_pickle_apply(const tsvm_pickle_function *function, tsvm_value args,
                               tsvm_value *out);
