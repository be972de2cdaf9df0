/* What the back end keeps for a module: its options, its placements and its GPUs. */
#pragma once

#include "ops/compute/cuda/runtime/gpu.h"
#include "ops/dispatch/load.h"

typedef struct {
    char *path;
    tsvm_device device;
} tsvm_placement;

typedef enum {
    TSVM_CUDA_READING, /* the weights are on the host */
    TSVM_CUDA_FOLDING, /* they still are, so a tensor's device is not yet what it will be */
    TSVM_CUDA_READY,
} tsvm_cuda_phase;

typedef struct {
    tsvm_cuda_options options;
    tsvm_cuda_phase phase;
    /* The model has an operator that can reach beyond a tensor's elements, such as as_strided. */
    bool sees_storages;
    TSVM_ARRAY(tsvm_placement) placements;
    /* The first that the options name. It is opened with the module. */
    tsvm_gpu *first_gpu;
    struct tsvm_shared_vendors *vendors; /* NULL where no GPU is named */

    pthread_mutex_t lock; /* over `gpus`, since a call may be the first to need one */
    tsvm_gpu *gpus[TSVM_MAX_DEVICES];
} tsvm_cuda_settings;

tsvm_cuda_settings *tsvm_cuda_settings_of(const tsvm_settings *settings);
/* Borrowed from the settings. */
tsvm_status *tsvm_cuda_gpu(tsvm_cuda_settings *settings, tsvm_device device, tsvm_gpu **out);
/* The placement with the longest path that holds the dotted `path`, or NULL. */
const tsvm_placement *tsvm_cuda_placement_of(const tsvm_cuda_settings *settings, const char *path);
/* Its device, or else the module's. */
tsvm_device tsvm_cuda_place_of(const tsvm_settings *settings, const char *path);
