/* What opening a module asks of the CUDA back end. It compiles in builds without CUDA too. */
#pragma once

#include "ops/compute/cuda/runtime/options.h"
#include "vm/base/options.h"
#include "vm/operator/operator.h"

typedef struct {
    const char *device, *library_path;
    bool remap_devices, tf32;
    tsvm_cuda_options cuda;
} tsvm_device_options;

#define TSVM_DEVICE_DEFAULTS                                                                       \
    {                                                                                              \
        .device = "cpu", .library_path = "", .remap_devices = true,                                \
        .cuda = {                                                                                  \
            .host_fallback = true, .pool = true, .graphs = true, .cublas = true, .cudnn = true},   \
    }

#define TSVM_PLACE_PREFIX "place."

/* Rows for tsvm_options_parse that fill in a tsvm_device_options. */
// clang-format off
#define TSVM_DEVICE_OPTIONS(chosen)                                                                \
    {"device", TSVM_OPTION_TEXT, &(chosen).device},                                                \
    {TSVM_PLACE_PREFIX, TSVM_OPTION_MANY, NULL},                                                   \
    {"remap_devices", TSVM_OPTION_BOOL, &(chosen).remap_devices},                                  \
    {"host_fallback", TSVM_OPTION_BOOL, &(chosen).cuda.host_fallback},                             \
    {"cuda.pool", TSVM_OPTION_BOOL, &(chosen).cuda.pool},                                          \
    {"cuda.graphs", TSVM_OPTION_BOOL, &(chosen).cuda.graphs},                                      \
    {"cuda.capture", TSVM_OPTION_BOOL, &(chosen).cuda.capture},                                    \
    {"cuda.cublas", TSVM_OPTION_BOOL, &(chosen).cuda.cublas},                                      \
    {"cuda.cudnn", TSVM_OPTION_BOOL, &(chosen).cuda.cudnn},                                        \
    {"cuda.library_path", TSVM_OPTION_TEXT, &(chosen).library_path},                               \
    {"cuda.tf32", TSVM_OPTION_BOOL, &(chosen).tf32},                                               \
    {"cuda.tf32_convolutions", TSVM_OPTION_BOOL, &(chosen).cuda.tf32_convolutions},                \
    {"cuda.tf32_products", TSVM_OPTION_BOOL, &(chosen).cuda.tf32_products},                        \
    {"cuda.max_memory", TSVM_OPTION_BYTES, &(chosen).cuda.memory_limit}
// clang-format on

/* Completes `settings` before tsvm_load_begin. The "place.PATH=DEVICE" entries of `options` are
 * read here. It sets settings->backend only where a GPU is named. */
tsvm_status *tsvm_devices_configure(const tsvm_device_options *chosen, const char *const *options,
                                    tsvm_settings *settings);
