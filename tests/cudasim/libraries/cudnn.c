/* Stands in for libcudnn_graph. The real library checks every descriptor, ranks the engines and
 * builds the plan, in its mode without a device, as for an H100. Only the handle and the execution
 * are made up, so each descriptor is wrapped with a record of what it was given. */
#include "tests/cudasim/libraries/cudnn.h"

#include <stdatomic.h>

#include "tests/cudasim/libraries/stand_in.h"

#define BROKEN_RULE CUDNN_STATUS_BAD_PARAM
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum { MOST_ATTRIBUTES = 8, MOST_VALUES = 128 };

struct cudnnContext {
    CUcontext context;
    CUstream stream;
};

typedef struct wrapper wrapper;

typedef struct {
    cudnnBackendAttributeName_t name;
    int64_t count;
    union {
        int small[8];
        int64_t large[8];
        void *pointers[8];
        wrapper *parts[8];
    };
} attribute;

struct wrapper {
    cudnnBackendDescriptor_t real;
    cudnnBackendDescriptorType_t type;
    attribute attributes[MOST_ATTRIBUTES];
    int count;
    cudnnHandle_t handle;
    atomic_int executions;       /* of a plan, at this moment */
    dnn_convolution convolution; /* of a graph, and of all that is made from one */
};

static cudnnBackendDescriptor_t device;

/* Else the real library would open the links to this one that bear the names of its parts. */
static void load_real_parts(void) {
    static const char *const parts[] = {"heuristic", "engines_precompiled",
                                        "engines_runtime_compiled"};
    Lmid_t space;
    (void)REAL(cudnnGetVersion);
    dlinfo(real_library, RTLD_DI_LMID, &space);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        char path[sizeof REAL_LIBRARY + 64];
        snprintf(path, sizeof path, "%.*s/libcudnn_%s.so.9",
                 (int)(strrchr(REAL_LIBRARY, '/') - REAL_LIBRARY), REAL_LIBRARY, parts[i]);
        if (!dlmopen(space, path, RTLD_NOW))
            cudasim_report("cudnnCreate", dlerror());
    }
}

static void describe_device(void) {
    load_real_parts();
    char json[] =
        "{\"deviceVer\":900,\"multiProcessorCount\":132,\"warpSize\":32,"
        "\"maxSharedMemoryPerBlock\":49152,\"maxSharedMemoryPerBlockOptin\":232448,"
        "\"reservedSharedMemoryPerBlock\":1024,\"maxRegistersPerSM\":65536,\"maxCtasPerSM\":32,"
        "\"maxThreadsPerBlock\":1024,\"maxThreadsPerSM\":2048,\"regsPerBlock\":65536,"
        "\"totalGlobalMem\":85000000000,\"smClockRateKHz\":1980000,\"l2CacheSize\":52428800,"
        "\"maxBlockSize\":[1024,1024,64],\"memClockRateKHz\":2619000,"
        "\"maxGridSize\":[2147483647,65535,65535],\"supportCoopLaunch\":1,\"pciDeviceId\":0,"
        "\"isTccDriver\":0,\"cudaDeviceId\":0,\"driverVer\":13000,\"deviceName\":\"H100\"}";
    if (has_fault("ranks-winograd")) /* as it does for capability 8.6 */
        memcpy(strstr(json, "900"), (char[]){'8', '6', '0'}, 3);
    if (REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &device) ||
        REAL(cudnnBackendSetAttribute)(device, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                                       CUDNN_TYPE_CHAR, sizeof json, json) ||
        REAL(cudnnBackendFinalize)(device))
        cudasim_report("cudnnCreate", "the real library refuses the description of a device");
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *out) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CUcontext context = bound_context();
    RULE(context, "no context is current, so the library would bind device 0's");
    if (has_fault("no-handle"))
        return CUDNN_STATUS_NOT_INITIALIZED;
    pthread_once(&once, describe_device);
    *out = zeroed(sizeof **out);
    (*out)->context = context;
    cudasim_count_handles(1);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    RULE(handle->context == bound_context(), "the handle is of another device");
    cudasim_library_may_wait_for_device();
    free(handle);
    cudasim_count_handles(-1);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return CUDNN_STATUS_SUCCESS;
}

size_t cudnnGetCudartVersion(void) {
    return REAL(cudnnGetCudartVersion)();
}

const char *cudnnGetErrorString(cudnnStatus_t status) {
    return REAL(cudnnGetErrorString)(status);
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t *out) {
    cudnnBackendDescriptor_t real;
    RULE(!REAL(cudnnBackendCreateDescriptor)(type, &real), "the real library refuses it");
    wrapper *made = zeroed(sizeof *made);
    *made = (wrapper){real, type};
    *out = (void *)made;
    cudasim_count_objects(1);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
    cudnnStatus_t status = REAL(cudnnBackendDestroyDescriptor)(((wrapper *)descriptor)->real);
    free(descriptor);
    cudasim_count_objects(-1);
    return status;
}

static void unwrap(const void *descriptors, int64_t count, cudnnBackendDescriptor_t *out) {
    for (int64_t i = 0; i < count; i++)
        out[i] = ((wrapper *const *)descriptors)[i]->real;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *values) {
    wrapper *self = (wrapper *)descriptor;
    RULE(self->count < MOST_ATTRIBUTES && count <= 8, "so many values are not simulated");
    if (type == CUDNN_TYPE_HANDLE) {
        self->handle = *(const cudnnHandle_t *)values;
        return CUDNN_STATUS_SUCCESS;
    }
    bool is_large = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR ||
                    type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
    attribute *record = &self->attributes[self->count++];
    *record = (attribute){name, count};
    memcpy(record->large, values, count * (is_large ? 8 : type == CUDNN_TYPE_BOOLEAN ? 1 : 4));
    cudnnBackendDescriptor_t parts[8];
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
        unwrap(values, count, parts);
        self->convolution = record->parts[0]->convolution;
        values = parts;
    }
    RULE(!REAL(cudnnBackendSetAttribute)(self->real, name, type, count, values),
         "the real library refuses it");
    return CUDNN_STATUS_SUCCESS;
}

static bool has_note(cudnnBackendDescriptor_t engine, cudnnBackendNumericalNote_t note) {
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count = 0;
    REAL(cudnnBackendGetAttribute)
    (engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
     CUDNN_NUMERICAL_NOTE_TYPE_COUNT, &count, notes);
    while (count > 0 && notes[count - 1] != note)
        count--;
    return count > 0;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t wanted,
                                       int64_t *count, void *values) {
    wrapper *self = (wrapper *)descriptor, **wrappers = values;
    if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR)
        return REAL(cudnnBackendGetAttribute)(self->real, name, type, wanted, count, values);
    RULE(wanted <= MOST_VALUES, "so many values are not simulated");
    cudnnBackendDescriptor_t parts[MOST_VALUES];
    unwrap(values, wanted, parts);
    cudnnStatus_t status = REAL(cudnnBackendGetAttribute)(self->real, name, type, wanted, count,
                                                          wanted ? parts : NULL);
    if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS && *count > 24 && has_fault("short-lists"))
        *count = 24;
    for (int64_t i = 0; i < wanted; i++)
        wrappers[i]->convolution = self->convolution;
    if (!status && name == CUDNN_ATTR_ENGINECFG_ENGINE && wanted == 1) {
        self->convolution.uses_tensor_cores = has_note(parts[0], CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
        self->convolution.mixes_windows = has_note(parts[0], CUDNN_NUMERICAL_NOTE_WINOGRAD) ||
                                          has_note(parts[0], CUDNN_NUMERICAL_NOTE_FFT);
    }
    return status;
}

/* All zeros where it was not given. */
static const attribute *find(const wrapper *descriptor, cudnnBackendAttributeName_t name) {
    static const attribute absent;
    for (int i = 0; i < descriptor->count; i++)
        if (descriptor->attributes[i].name == name)
            return &descriptor->attributes[i];
    return &absent;
}
#define FIND(descriptor, name) find(descriptor, CUDNN_ATTR_##name)
#define PART(descriptor, name) FIND(descriptor, name)->parts[0]

static dnn_tensor read_tensor(const wrapper *tensor) {
    dnn_tensor read = {
        FIND(tensor, TENSOR_UNIQUE_ID)->large[0], FIND(tensor, TENSOR_BYTE_ALIGNMENT)->large[0],
        FIND(tensor, TENSOR_DIMENSIONS)->count, .type = FIND(tensor, TENSOR_DATA_TYPE)->small[0]};
    memcpy(read.size, FIND(tensor, TENSOR_DIMENSIONS)->large, sizeof read.size);
    memcpy(read.stride, FIND(tensor, TENSOR_STRIDES)->large, sizeof read.stride);
    return read;
}

static cudnnStatus_t read_graph(wrapper *graph) {
    const attribute *steps = FIND(graph, OPERATIONGRAPH_OPS);
    const wrapper *first = steps->parts[0];
    dnn_convolution *job = &graph->convolution;
    job->is_transposed =
        first->type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR;
#define OPERAND(forward, backward)                                                                 \
    (job->is_transposed ? PART(first, OPERATION_CONVOLUTION_BWD_DATA_##backward)                   \
                        : PART(first, OPERATION_CONVOLUTION_FORWARD_##forward))
    const wrapper *geometry = OPERAND(CONV_DESC, CONV_DESC), *result = OPERAND(Y, DX);
    RULE(geometry && FIND(geometry, CONVOLUTION_CONV_MODE)->small[0] == CUDNN_CROSS_CORRELATION,
         "only a graph that starts with a cross-correlation is simulated");
    memcpy(job->stride, FIND(geometry, CONVOLUTION_FILTER_STRIDES)->large, sizeof job->stride);
    memcpy(job->dilation, FIND(geometry, CONVOLUTION_DILATIONS)->large, sizeof job->dilation);
    memcpy(job->padding, FIND(geometry, CONVOLUTION_PRE_PADDINGS)->large, sizeof job->padding);
    job->tensors[DNN_INPUT] = read_tensor(OPERAND(X, DY));
    job->tensors[DNN_WEIGHT] = read_tensor(OPERAND(W, W));
    for (int i = 1, term = DNN_FIRST_TERM; i < steps->count; i++) {
        const wrapper *step = steps->parts[i];
        RULE(PART(step, OPERATION_POINTWISE_XDESC) == result && !job->has_relu,
             "only a line of steps is simulated");
        int mode = FIND(PART(step, OPERATION_POINTWISE_PW_DESCRIPTOR), POINTWISE_MODE)->small[0];
        job->has_relu = mode == CUDNN_POINTWISE_RELU_FWD;
        RULE(job->has_relu || (mode == CUDNN_POINTWISE_ADD && term < DNN_TENSORS),
             "the step is not simulated");
        if (!job->has_relu)
            job->tensors[term++] = read_tensor(PART(step, OPERATION_POINTWISE_BDESC));
        result = PART(step, OPERATION_POINTWISE_YDESC);
    }
    job->tensors[DNN_OUT] = read_tensor(result);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnBackendDescriptor_t new_real(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t made = NULL;
    REAL(cudnnBackendCreateDescriptor)(type, &made);
    return made;
}
#define SET_PART(owner, name, part)                                                                \
    REAL(cudnnBackendSetAttribute)                                                                 \
    (owner, CUDNN_ATTR_##name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &(part))

/* Whether an engine gives a plan that is compiled ahead, repeatable and as exact as its dtype. */
static bool is_usable(cudnnBackendDescriptor_t configuration, cudnnDataType_t type) {
    cudnnBackendDescriptor_t engine = new_real(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    cudnnBackendDescriptor_t plan = new_real(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    cudnnBackendBehaviorNote_t notes[CUDNN_BEHAVIOR_NOTE_TYPE_COUNT];
    int64_t count = 0;
    bool usable =
        !REAL(cudnnBackendGetAttribute)(configuration, CUDNN_ATTR_ENGINECFG_ENGINE,
                                        CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine) &&
        !REAL(cudnnBackendGetAttribute)(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                                        CUDNN_TYPE_BEHAVIOR_NOTE, COUNT_OF(notes), &count, notes);
    while (usable && count > 0)
        usable = notes[--count] != CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
    for (int note = 0; note < CUDNN_NUMERICAL_NOTE_TYPE_COUNT; note++)
        usable &= !has_note(engine, note) || note == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP ||
                  (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && type != CUDNN_DATA_FLOAT);
    usable = usable && !SET_PART(plan, EXECUTION_PLAN_ENGINE_CONFIG, configuration) &&
             !SET_PART(plan, EXECUTION_PLAN_DEVICEPROP, device) &&
             !REAL(cudnnBackendFinalize)(plan);
    REAL(cudnnBackendDestroyDescriptor)(plan);
    REAL(cudnnBackendDestroyDescriptor)(engine);
    return usable;
}

/* The stand-in reads the whole ranked list for itself. */
static bool has_usable_ranked_engine(const wrapper *graph) {
    cudnnBackendDescriptor_t heuristic = new_real(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR),
                             ranked[MOST_VALUES];
    int64_t count = 0;
    for (int i = 0; i < MOST_VALUES; i++)
        ranked[i] = new_real(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    if (SET_PART(heuristic, ENGINEHEUR_OPERATION_GRAPH, graph->real) ||
        SET_PART(heuristic, ENGINEHEUR_DEVICEPROP, device) ||
        REAL(cudnnBackendSetAttribute)(heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE,
                                       1, &(int){CUDNN_HEUR_MODE_A}) ||
        REAL(cudnnBackendFinalize)(heuristic) ||
        REAL(cudnnBackendGetAttribute)(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                       CUDNN_TYPE_BACKEND_DESCRIPTOR, MOST_VALUES, &count, ranked))
        count = 0;
    bool found = false;
    for (int i = 0; i < MOST_VALUES; i++) {
        found = found ||
                (i < count && is_usable(ranked[i], graph->convolution.tensors[DNN_INPUT].type));
        REAL(cudnnBackendDestroyDescriptor)(ranked[i]);
    }
    REAL(cudnnBackendDestroyDescriptor)(heuristic);
    return found;
}

/* That an engine can't do a graph is an answer. Any other refusal is a hazard. */
cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
    wrapper *self = (wrapper *)descriptor;
    bool is_plan = self->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
    bool is_graph = self->type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR;
    bool is_heuristic = self->type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR;
    RULE(!(is_plan || is_graph) || (self->handle && self->handle->context == bound_context()),
         "the handle is missing, or is of another device");
    RULE(!is_plan || !self->convolution.mixes_windows,
         "the engine would let one window spoil another");
    if (is_heuristic)
        self->convolution.is_fallback =
            FIND(self, ENGINEHEUR_MODE)->small[0] == CUDNN_HEUR_MODE_FALLBACK;
    RULE(!is_heuristic || !self->convolution.is_fallback ||
             !has_usable_ranked_engine(PART(self, ENGINEHEUR_OPERATION_GRAPH)),
         "the fallback list is asked for, though a ranked engine is usable");
    if (is_plan || is_heuristic)
        REAL(cudnnBackendSetAttribute)
    (self->real, is_plan ? CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP : CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
     CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &device);
    cudnnStatus_t status = REAL(cudnnBackendFinalize)(self->real);
    if (status && (is_plan || is_heuristic))
        return status;
    char cause[400] = "";
    if (status)
        REAL(cudnnGetLastErrorString)(cause, sizeof cause);
    RULE(!status, cause);
    if (is_plan)
        return REAL(cudnnBackendGetAttribute)(self->real, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                              CUDNN_TYPE_INT64, 1, &(int64_t){0},
                                              &self->convolution.workspace_bytes);
    return is_graph ? read_graph(self) : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t variant_pack) {
    const wrapper *pack = (wrapper *)variant_pack;
    const attribute *ids = FIND(pack, VARIANT_PACK_UNIQUE_IDS);
    dnn_convolution job = ((wrapper *)plan)->convolution;
    RULE(handle->context == ((wrapper *)plan)->handle->context &&
             handle->context == bound_context(),
         "the handle or the plan is of another device");
    RULE(handle->stream, "the handle is still on the default stream");
    for (dnn_tensor *tensor = job.tensors; tensor < job.tensors + DNN_TENSORS; tensor++) {
        for (int64_t i = 0; i < ids->count; i++)
            if (ids->large[i] == tensor->id)
                tensor->data = FIND(pack, VARIANT_PACK_DATA_POINTERS)->pointers[i];
        RULE(!tensor->alignment ||
                 (tensor->data && (uintptr_t)tensor->data % tensor->alignment == 0),
             "a tensor is missing, or is less aligned than its descriptor says");
    }
    job.workspace = FIND(pack, VARIANT_PACK_WORKSPACE)->pointers[0];
    RULE(!job.workspace_bytes || (job.workspace && (uintptr_t)job.workspace % 128 == 0),
         "the workspace is missing, or is not aligned to 128 bytes");
    bool is_alone = ((wrapper *)plan)->executions++ == 0;
    CUresult result = dnn_launch(handle->stream, &job);
    ((wrapper *)plan)->executions--;
    RULE(is_alone, "another thread is executing the plan");
    return result ? CUDNN_STATUS_EXECUTION_FAILED : CUDNN_STATUS_SUCCESS;
}
