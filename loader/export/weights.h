/* The tensors that are saved with a program. */
#pragma once

#include "serialize/json.h"
#include "serialize/zip.h"
#include "vm/value/containers.h"

/* A program's weights, or its constants. From PyTorch 2.9 on, a config describes each as a view of
 * a raw record; before that they were one dict from torch.save. All zeros is closed. */
typedef struct {
    const tsvm_zip *zip;
    const char *folder;
    tsvm_json config;
    tsvm_value saved;
    tsvm_map storages; /* by record, so that views of one stay so */
    TSVM_ARRAY(tsvm_storage *) held;
} tsvm_weight_file;

typedef enum { TSVM_WEIGHTS, TSVM_CONSTANTS } tsvm_weight_file_kind;

/* Close it, even after a failure. */
tsvm_status *tsvm_weight_file_open(const tsvm_zip *zip, const char *program,
                                   tsvm_weight_file_kind kind, tsvm_weight_file *file);
/* Gives None where the file has no such tensor, and for a subclass that wraps other tensors the
 * dict of its attributes. */
tsvm_status *tsvm_weight_file_read(tsvm_weight_file *file, const char *name, tsvm_value *out);
void tsvm_weight_file_close(tsvm_weight_file *file);

/* A list of sizes or strides in an item of tensor_values; symbolic ones give their examples. */
tsvm_status *tsvm_read_recorded_ints(const json_object *tensor, const char *key, int64_t *numbers,
                                     size_t *count);
tsvm_status *tsvm_read_recorded_int(const json_object *number, int64_t *out);
