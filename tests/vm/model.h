/* One open model for each test of what passes between a host and its state. */
#pragma once

#include "tests/support/check.h"
#include "tests/support/script.h"

extern tsvm_module *the_module;
extern tsvm_context *the_context;
extern tsvm_instance *the_instance;

/* `loader` and `option`, which is the context's, may be NULL. */
void open_the_model(tsvm_loader *loader, script_model model, const char *option);
void close_the_model(void);

/* Calls a method on the instance with up to two arguments; NULL is none. */
tsvm_status *try_method(const char *name, tsvm_value *first, tsvm_value *second, tsvm_value **out);
tsvm_value *result_of(const char *name, tsvm_value *first, tsvm_value *second);
/* The result as script_show has it. */
const char *shown_result(const char *name, tsvm_value *first, tsvm_value *second);
int64_t bytes_in_use(void);
