/* Modules and launches. */
#include "tests/cudasim/driver/driver.h"

struct CUfunc_st {
    CUmodule module;
    ptx_program *program;
};

struct CUmod_st {
    CUcontext context;
    ptx_module *source;
    ARRAY(CUfunction) functions;
    int holds;
};

/* A fatbin is a header, and then images that each have one. */
typedef struct {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t bytes;
} fatbin_header;

typedef struct {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t bytes;
    uint32_t compressed_bytes;
} image_header;

#define FATBIN_MAGIC 0xBA55ED50U
enum { IMAGE_PTX = 1 };

static int target_of(const char *text, size_t length) {
    static const char directive[] = ".target sm_";
    const char *found = memmem(text, length, directive, strlen(directive));
    return found ? (int)strtol(found + strlen(directive), NULL, 10) : 0;
}

/* Of several, the newest that the device can run. */
static CUresult find_ptx(const char *image, const char **text, size_t *length) {
    fatbin_header fatbin;
    if (memcmp(image, &(uint32_t){FATBIN_MAGIC}, sizeof fatbin.magic) != 0) {
        *text = image;
        *length = strlen(image);
        return CUDA_SUCCESS;
    }
    if ((uintptr_t)image % 8)
        return sim_refuse(CUDA_ERROR_INVALID_IMAGE, "a fatbin must be aligned to 8 bytes");
    memcpy(&fatbin, image, sizeof fatbin);
    const char *at = image + fatbin.header_bytes, *end = at + fatbin.bytes;
    int newest = 0;
    for (image_header header; at < end; at += header.header_bytes + header.bytes) {
        memcpy(&header, at, sizeof header);
        const char *body = at + header.header_bytes;
        bool is_ptx = header.kind == IMAGE_PTX && !header.compressed_bytes;
        int target = is_ptx ? target_of(body, header.bytes) : 0;
        if (target > newest && target <= sim.capability) {
            newest = target;
            *text = body;
            *length = header.bytes;
        }
    }
    return newest ? CUDA_SUCCESS
                  : sim_refuse(CUDA_ERROR_NO_BINARY_FOR_GPU,
                               "the fatbin holds no uncompressed PTX for this device");
}

static CUresult load(CUmodule *out, const void *image) {
    const char *text = NULL;
    size_t length = 0;
    SIM_TRY(find_ptx(image, &text, &length));
    ptx_error error;
    ptx_module *source = ptx_module_new(text, length, &error);
    if (!source)
        return sim_refuse(CUDA_ERROR_INVALID_PTX, "%s", error.text);
    *out = zeroed(sizeof **out);
    **out = (struct CUmod_st){sim_current_context(), source};
    sim.counters.live_objects++;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *out, const void *image) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALLOCATES, load(out, image));
}

static CUresult check_module(CUmodule module) {
    if (module->context != sim_current_context())
        return sim_refuse(CUDA_ERROR_INVALID_HANDLE,
                          "the module is of device %d, but device %d is current",
                          module->context->ordinal, sim_current_context()->ordinal);
    return CUDA_SUCCESS;
}

static CUresult unload(CUmodule module) {
    if (module->holds && !sim.sticky_error)
        return sim_refuse(CUDA_ERROR_INVALID_VALUE, "a stream or a graph still needs the module");
    for (size_t i = 0; i < module->functions.count; i++) {
        ptx_program_free(module->functions.items[i]->program);
        free(module->functions.items[i]);
    }
    free(module->functions.items);
    ptx_module_free(module->source);
    free(module);
    sim.counters.live_objects--;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALWAYS_ACTS, check_module(module) ?: unload(module));
}

static CUresult get_function(CUfunction *out, CUmodule module, const char *name) {
    for (size_t i = 0; i < module->functions.count; i++) {
        *out = module->functions.items[i];
        if (!strcmp(ptx_signature_of((*out)->program)->name, name))
            return CUDA_SUCCESS;
    }
    const char *kernel;
    for (size_t i = 0; (kernel = ptx_kernel_name(module->source, i)) && strcmp(kernel, name) != 0;)
        i++;
    if (!kernel)
        return sim_refuse(CUDA_ERROR_NOT_FOUND, "the module has no kernel named %s", name);
    ptx_error error;
    ptx_program *program = ptx_decode(module->source, name, &error);
    if (!program)
        return sim_refuse(CUDA_ERROR_INVALID_PTX, "%s", error.text);
    *out = zeroed(sizeof **out);
    **out = (struct CUfunc_st){module, program};
    APPEND(module->functions, *out);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name) {
    SIM_CALL(SIM_NEEDS_CONTEXT, check_module(module) ?: get_function(out, module, name));
}

static CUresult decode_all(CUmodule module) {
    const char *name;
    CUfunction function;
    for (size_t i = 0; (name = ptx_kernel_name(module->source, i)); i++)
        SIM_TRY(get_function(&function, module, name));
    return CUDA_SUCCESS;
}

CUresult cudasim_decode_all(CUmodule module) {
    SIM_CALL(SIM_NEEDS_CONTEXT, decode_all(module));
}

typedef struct {
    sim_work work;
    CUfunction function;
    ptx_launch launch;
    uint8_t parameters[];
} launch_work;

typedef struct {
    char name[64];
    int64_t runs;
} tally;

static ARRAY(tally) tallies;

static void count_run(const char *name) {
    size_t at = 0;
    while (at < tallies.count && strcmp(tallies.items[at].name, name) != 0)
        at++;
    if (at == tallies.count) {
        APPEND(tallies, (tally){0});
        snprintf(tallies.items[at].name, sizeof tallies.items[at].name, "%s", name);
    }
    tallies.items[at].runs++;
}

int64_t cudasim_count_runs(const char *name) {
    int64_t runs = 0;
    for (size_t at = 0; at < tallies.count; at++)
        runs += strncmp(tallies.items[at].name, name, strlen(name)) ? 0 : tallies.items[at].runs;
    return runs;
}

static void run_launch(sim_work *work) {
    static const CUresult results[] = {
        [PTX_ILLEGAL_ADDRESS] = CUDA_ERROR_ILLEGAL_ADDRESS,
        [PTX_MISALIGNED_ADDRESS] = CUDA_ERROR_MISALIGNED_ADDRESS,
        [PTX_LAUNCH_FAILED] = CUDA_ERROR_LAUNCH_FAILED,
    };
    launch_work *queued = (launch_work *)work;
    count_run(ptx_signature_of(queued->function->program)->name);
    queued->launch.parameters = queued->parameters;
    queued->launch.find = sim_find_memory;
    queued->launch.user = work;
    ptx_error error;
    if (sim.is_dry_run)
        sim_describe_launch(work, queued->function->program, queued->launch);
    else if (!ptx_run(queued->function->program, &queued->launch, &error))
        sim_poison(results[error.kind], "%s", error.text);
}

static CUresult check_limits(const ptx_signature *kernel, const ptx_launch *launch) {
    static const uint32_t most_blocks[] = {INT32_MAX, 65535, 65535};
    static const uint32_t most_threads[] = {1024, 1024, 64};
    const uint32_t *grid = launch->grid, *block = launch->block;
    bool fits = (uint64_t)block[0] * block[1] * block[2] <= kernel->max_threads;
    for (int axis = 0; axis < 3; axis++)
        fits &= grid[axis] && grid[axis] <= most_blocks[axis] && block[axis] &&
                block[axis] <= most_threads[axis];
    if (!fits)
        return sim_refuse(CUDA_ERROR_INVALID_VALUE,
                          "%s can't have a grid of (%u, %u, %u) and blocks of (%u, %u, %u)",
                          kernel->name, grid[0], grid[1], grid[2], block[0], block[1], block[2]);
    if (launch->dynamic_shared_bytes > PTX_MAX_SHARED_BYTES - kernel->shared_bytes)
        return sim_refuse(CUDA_ERROR_INVALID_VALUE, "%s asks for too much shared memory",
                          kernel->name);
    return CUDA_SUCCESS;
}

bool sim_is_kernel_work(const sim_work *work) {
    return work->run == run_launch;
}

CUresult sim_kernel_work(const CUDA_KERNEL_NODE_PARAMS *kernel, sim_work **out) {
    ptx_launch launch = {{kernel->gridDimX, kernel->gridDimY, kernel->gridDimZ},
                         {kernel->blockDimX, kernel->blockDimY, kernel->blockDimZ},
                         kernel->sharedMemBytes};
    CUmodule module = kernel->func->module;
    const ptx_signature *signature = ptx_signature_of(kernel->func->program);
    SIM_TRY(check_module(module));
    SIM_TRY(check_limits(signature, &launch));
    if (kernel->extra || (signature->parameter_count && !kernel->kernelParams))
        return sim_refuse(CUDA_ERROR_INVALID_VALUE, "parameters must come as kernelParams");
    size_t bytes = sizeof(launch_work) + signature->parameter_bytes;
    launch_work *work = zeroed(bytes);
    *work = (launch_work){{run_launch, bytes, &module->holds}, kernel->func, launch};
    for (uint32_t i = 0; i < signature->parameter_count; i++)
        memcpy(work->parameters + signature->parameters[i].offset, kernel->kernelParams[i],
               signature->parameters[i].bytes);
    module->holds++;
    *out = &work->work;
    return CUDA_SUCCESS;
}

static CUresult enqueue_kernel(const CUDA_KERNEL_NODE_PARAMS *kernel, CUstream stream) {
    sim_work *work = NULL;
    SIM_TRY(check_module(kernel->func->module));
    SIM_TRY(sim_check_stream(&stream));
    SIM_TRY(sim_kernel_work(kernel, &work));
    return sim_enqueue_launch(stream, work);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra) {
    CUDA_KERNEL_NODE_PARAMS kernel = {function, grid_x,  grid_y,       grid_z,     block_x,
                                      block_y,  block_z, shared_bytes, parameters, extra};
    SIM_CALL(SIM_NEEDS_CONTEXT, enqueue_kernel(&kernel, stream));
}
