/* What the stand-ins for cuBLAS and cuDNN share. Each passes to the real library whatever needs no
 * GPU, checks the documented rules of the rest, and computes on the host.
 *
 * CUDASIM_FAULT plants a fault:
 *
 *     in both    no-handle, wrong-sums, relu-drops-nan
 *     in cuBLAS  no-epilogue; wrong-after-trial, which spares only the depth of tsvm's sample
 *     in cuDNN   ranks-winograd; short-lists, of 24 engines; tensor-cores-drop-nan, in their ReLU
 */
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include "ops/compute/portable/element.h"
#include "tests/cudasim/library.h"
#include "tests/cudasim/support.h"

static void *real_library;

/* In a namespace of its own, where what the real cuDNN opens by name is not a stand-in: it finds
 * the real cuBLAS, and the toolkit's stub of the driver, which says that there is no GPU. */
static inline void open_real_library(void) {
    Lmid_t space;
    void *stub = dlmopen(LM_ID_NEWLM, DRIVER_STUB, RTLD_NOW);
    if (stub && dlinfo(stub, RTLD_DI_LMID, &space) == 0 && dlmopen(space, REAL_CUBLAS, RTLD_NOW))
        real_library = dlmopen(space, REAL_LIBRARY, RTLD_NOW);
    if (!real_library) {
        fprintf(stderr, "cudasim: %s\n", dlerror());
        abort();
    }
}

static inline void *find_real(const char *function) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_real_library);
    return must(dlsym(real_library, function));
}
#define REAL(function) ((__typeof__(&(function)))find_real(#function))

/* In an entry point. The includer defines BROKEN_RULE, a status. */
#define RULE(holds, text)                                                                          \
    do {                                                                                           \
        if (!(holds)) {                                                                            \
            cudasim_report(__func__, text);                                                        \
            return BROKEN_RULE;                                                                    \
        }                                                                                          \
    } while (0)

static inline bool has_fault(const char *name) {
    const char *planted = getenv("CUDASIM_FAULT");
    return planted && strcmp(planted, name) == 0;
}

static inline CUcontext bound_context(void) {
    CUcontext context = NULL;
    cuCtxGetCurrent(&context);
    return context;
}

/* The last step of an element. */
static inline double finish_sum(double sum, bool has_relu) {
    sum += has_fault("wrong-sums");
    return has_relu && (sum < 0 || (isnan(sum) && has_fault("relu-drops-nan"))) ? 0 : sum;
}

/* All that a dry run computes: what becomes of a NaN in the first element of the bias. */
static inline void finish_first_element(tsvm_dtype dtype, size_t element_bytes, const void *bias,
                                        void *out, bool has_relu) {
    const void *term = bias ? cudasim_reach(bias, element_bytes, false) : NULL;
    double sum = term ? tsvm_load_f64(dtype, term, 0) : 0;
    if (isnan(sum) && (out = cudasim_reach(out, element_bytes, true)))
        tsvm_store_f64(dtype, out, 0, finish_sum(sum, has_relu));
}

/* Gives `count` elements of device memory as doubles, to be freed; NULL after a hazard. */
static inline double *read_elements(tsvm_dtype dtype, size_t element_bytes, const void *address,
                                    int64_t count) {
    const void *data = cudasim_reach(address, count * element_bytes, false);
    double *elements = data ? zeroed(count * sizeof *elements) : NULL;
    for (int64_t i = 0; data && i < count; i++)
        elements[i] = tsvm_load_f64(dtype, data, i);
    return elements;
}

/* TF32 has 10 bits after the point. */
static inline void round_to_tf32(double *elements, int64_t count) {
    for (int64_t i = 0; elements && i < count; i++)
        if (isfinite(elements[i]))
            elements[i] =
                tsvm_bits_float((tsvm_float_bits((float)elements[i]) + 0x1000) & ~0x1FFFU);
}
