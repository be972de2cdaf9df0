/* What a host adds to the modules that it opens. All zeros adds nothing. */
#pragma once

#include "ops/registry.h"

/* All zeros is none. */
typedef struct {
    TSVM_ARRAY(tsvm_custom_def) defs;
    tsvm_arena schemas;
} tsvm_customs;

/* Copies the schema's text. */
tsvm_status *tsvm_customs_add(tsvm_customs *customs, tsvm_custom_def def);
void tsvm_customs_free(tsvm_customs *customs);

struct tsvm_loader {
    tsvm_customs customs;
    tsvm_log_fn *log;
    void *log_user;
    atomic_uint interrupts;
};
