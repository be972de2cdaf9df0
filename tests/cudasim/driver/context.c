/* Devices, contexts, errors, and the controls of cudasim.h. */
#include <pthread.h>
#include <stdarg.h>

#include "tests/cudasim/driver/driver.h"

sim_state sim = {.capacity = (size_t)8 << 30};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local CUcontext current;

static struct {
    char first[600];
    bool expected;
} hazards;

static struct {
    const char *name;
    CUresult injected;
    int64_t until_failure;
} call;

static void report(const char *format, va_list args) {
    char text[512];
    vsnprintf(text, sizeof text, format, args);
    if (!sim.counters.hazards++)
        snprintf(hazards.first, sizeof hazards.first, "%s: %s", call.name, text);
    if (hazards.expected)
        return;
    fprintf(stderr, "cudasim: hazard: %s: %s\n", call.name, text);
    const char *path = getenv("CUDASIM_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (log) {
        fprintf(log, "%s: %s\n", call.name, text);
        fclose(log);
    }
}

CUresult sim_refuse(CUresult result, const char *format, ...) {
    va_list args;
    va_start(args, format);
    report(format, args);
    va_end(args);
    return result;
}

void sim_poison(CUresult result, const char *format, ...) {
    va_list args;
    va_start(args, format);
    report(format, args);
    va_end(args);
    sim.sticky_error = result;
}

CUresult sim_begin(const char *name, sim_call_flags flags) {
    pthread_mutex_lock(&lock);
    sim.counters.calls += !(flags & SIM_NOT_COUNTED);
    call.name = name;
    call.injected = CUDA_SUCCESS;
    if (!(flags & SIM_NOT_COUNTED) && call.until_failure && !--call.until_failure)
        call.injected = flags & SIM_ALLOCATES ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN;
    if (sim.is_forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (!sim.device_count && !(flags & SIM_BEFORE_INIT))
        return sim_refuse(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
    if (flags & SIM_NEEDS_CONTEXT && !current)
        return sim_refuse(CUDA_ERROR_INVALID_CONTEXT, "the thread has no current context");
    if (flags & SIM_NEEDS_CONTEXT && !current->retains)
        return sim_refuse(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the current context was released");
    if (flags & SIM_UNSAFE_IN_CAPTURE)
        SIM_TRY(sim_check_unsafe_call());
    if (flags & SIM_ALWAYS_ACTS)
        return CUDA_SUCCESS;
    return flags & SIM_NEEDS_CONTEXT && sim.sticky_error ? sim.sticky_error : call.injected;
}

CUresult sim_end(CUresult result) {
    if (!result)
        result = call.injected;
    pthread_mutex_unlock(&lock);
    return result;
}

bool sim_call_will_fail(void) {
    return call.injected != CUDA_SUCCESS;
}

CUcontext sim_current_context(void) {
    return current;
}

static void note_fork(void) {
    sim.is_forked = true;
    pthread_mutex_init(&lock, NULL);
}

static int setting(const char *name, int otherwise) {
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static CUresult initialise(unsigned flags) {
    int count = setting("CUDASIM_DEVICES", 2);
    if (flags)
        return sim_refuse(CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    if (count <= 0 || count > SIM_MAX_DEVICES)
        return CUDA_ERROR_NO_DEVICE;
    if (sim.device_count)
        return CUDA_SUCCESS;
    pthread_atfork(NULL, NULL, note_fork);
    sim.device_count = count;
    sim.multiprocessors = setting("CUDASIM_MULTIPROCESSORS", 2);
    sim.capability = setting("CUDASIM_CAPABILITY", 90);
    sim.is_dry_run = getenv("CUDASIM_DRY_RUN") != NULL;
    if (sim.is_dry_run)
        sim.capacity = (size_t)80 << 30;
    for (int i = 0; i < count; i++)
        sim.contexts[i].ordinal = i;
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
    SIM_CALL(SIM_BEFORE_INIT, initialise(flags));
}

static CUresult give(int *out, int value) {
    *out = value;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *out) {
    SIM_CALL(SIM_BEFORE_INIT, give(out, CUDA_VERSION));
}

CUresult cuDeviceGetCount(int *out) {
    SIM_CALL(0, give(out, sim.device_count));
}

static CUresult check_device(int ordinal) {
    if (ordinal < 0 || ordinal >= sim.device_count)
        return sim_refuse(CUDA_ERROR_INVALID_DEVICE, "there is no device %d", ordinal);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *out, int ordinal) {
    SIM_CALL(0, check_device(ordinal) ?: give(out, ordinal));
}

static CUresult get_attribute(int *out, CUdevice_attribute attribute) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return give(out, sim.capability / 10);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return give(out, sim.capability % 10);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return give(out, sim.multiprocessors);
    default:
        return sim_refuse(CUDA_ERROR_NOT_SUPPORTED, "attribute %d is not simulated", attribute);
    }
}

CUresult cuDeviceGetAttribute(int *out, CUdevice_attribute attribute, CUdevice device) {
    SIM_CALL(0, check_device(device) ?: get_attribute(out, attribute));
}

static CUresult get_name(char *out, int length) {
    snprintf(out, length, "cudasim");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *out, int length, CUdevice device) {
    SIM_CALL(0, check_device(device) ?: get_name(out, length));
}

static CUresult retain(CUcontext *out, CUdevice device) {
    *out = &sim.contexts[device];
    (*out)->retains++;
    sim.counters.live_objects++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *out, CUdevice device) {
    SIM_CALL(SIM_ALLOCATES, check_device(device) ?: retain(out, device));
}

static CUresult release(CUcontext context) {
    if (!context->retains)
        return sim_refuse(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
    sim.counters.live_objects--;
    if (!--context->retains && context->allocated_bytes)
        return sim_refuse(CUDA_SUCCESS, "the last release destroys memory that is still allocated");
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    SIM_CALL(SIM_ALWAYS_ACTS, check_device(device) ?: release(&sim.contexts[device]));
}

static CUresult copy_context(CUcontext *target, CUcontext context) {
    *target = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    SIM_CALL(SIM_ALWAYS_ACTS, copy_context(&current, context));
}

CUresult cuCtxGetCurrent(CUcontext *out) {
    SIM_CALL(SIM_ALWAYS_ACTS, copy_context(out, current));
}

static CUresult get_id(CUcontext context, unsigned long long *out) {
    *out = 1 + context->ordinal;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *out) {
    SIM_CALL(0, get_id(context, out));
}

CUresult cuCtxGetDevice(CUdevice *out) {
    SIM_CALL(SIM_NEEDS_CONTEXT, give(out, current->ordinal));
}

CUresult cuGetErrorName(CUresult error, const char **out) {
#define NAME(code)                                                                                 \
    case code:                                                                                     \
        *out = #code;                                                                              \
        return CUDA_SUCCESS
    switch (error) {
        NAME(CUDA_SUCCESS);
        NAME(CUDA_ERROR_INVALID_VALUE);
        NAME(CUDA_ERROR_OUT_OF_MEMORY);
        NAME(CUDA_ERROR_NOT_INITIALIZED);
        NAME(CUDA_ERROR_NO_DEVICE);
        NAME(CUDA_ERROR_INVALID_CONTEXT);
        NAME(CUDA_ERROR_INVALID_PTX);
        NAME(CUDA_ERROR_INVALID_HANDLE);
        NAME(CUDA_ERROR_NOT_FOUND);
        NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
        NAME(CUDA_ERROR_MISALIGNED_ADDRESS);
        NAME(CUDA_ERROR_LAUNCH_FAILED);
        NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        NAME(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        NAME(CUDA_ERROR_UNKNOWN);
    default:
        *out = NULL;
        return CUDA_ERROR_INVALID_VALUE;
    }
#undef NAME
}

cudasim_counters cudasim_count(void) {
    pthread_mutex_lock(&lock);
    cudasim_counters counters = sim.counters;
    pthread_mutex_unlock(&lock);
    return counters;
}

const char *cudasim_first_hazard(void) {
    return hazards.first;
}

void cudasim_expect_hazards(void) {
    hazards.expected = true;
}

void cudasim_fail_call(int64_t nth) {
    call.until_failure = nth;
}

bool cudasim_failure_pending(void) {
    return call.until_failure != 0;
}

void cudasim_set_capacity(size_t bytes) {
    sim.capacity = bytes;
}
