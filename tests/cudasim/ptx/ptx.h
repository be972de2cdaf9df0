/* An interpreter of the PTX that nvcc emits. It knows nothing of the driver. */
#pragma once

#include "tests/cudasim/support.h"

typedef struct ptx_module ptx_module;
typedef struct ptx_program ptx_program;

typedef enum {
    PTX_INVALID,
    PTX_ILLEGAL_ADDRESS,
    PTX_MISALIGNED_ADDRESS,
    PTX_LAUNCH_FAILED,
} ptx_error_kind;

typedef struct {
    ptx_error_kind kind;
    char text[400];
} ptx_error;

/* Copies the text and finds its functions, but does not decode them. NULL on an error. */
ptx_module *ptx_module_new(const char *text, size_t length, ptx_error *error);
void ptx_module_free(ptx_module *module);
/* NULL past the end. */
const char *ptx_kernel_name(const ptx_module *module, size_t index);

enum { PTX_MAX_PARAMETERS = 32, PTX_MAX_PARAMETER_BYTES = 4096, PTX_MAX_SHARED_BYTES = 48 << 10 };

/* What a launch needs to know of a kernel. */
typedef struct {
    const char *name;
    struct {
        uint32_t offset, bytes;
    } parameters[PTX_MAX_PARAMETERS];
    uint32_t parameter_count, parameter_bytes;
    uint32_t shared_bytes, max_threads;
} ptx_signature;

/* Decodes a kernel with all that it calls. The module must outlive it. NULL on an error. */
ptx_program *ptx_decode(const ptx_module *module, const char *kernel, ptx_error *error);
void ptx_program_free(ptx_program *program);
const ptx_signature *ptx_signature_of(const ptx_program *program);

/* A run of addresses, and the host memory behind them. */
typedef struct {
    uint64_t address, bytes;
    uint8_t *data;
} ptx_region;

/* Gives the global memory around `address`, or else the reason why it may not be touched. */
typedef const char *ptx_find_fn(void *user, uint64_t address, bool write, ptx_region *out);

typedef struct {
    uint32_t grid[3], block[3];
    uint32_t dynamic_shared_bytes;
    uint8_t *parameters;
    ptx_find_fn *find;
    void *user;
} ptx_launch;

/* Runs the blocks one after another, the last first, so that nothing can rely on their order. */
bool ptx_run(const ptx_program *program, const ptx_launch *launch, ptx_error *error);
