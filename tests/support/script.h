/* Builds TorchScript archives in memory from printed source, so that a test reads as an example:
 *
 *     expect_result("return torch.add(1, 2)", "3");
 *
 *     script_model counter = {
 *         .attributes = "count : int",
 *         .setup = "self.count = 41",
 *         .methods = "def forward(self, step: int=1) -> int:\n"
 *                    "  self.count = torch.add(self.count, step)\n"
 *                    "  return self.count",
 *     };
 *     cr_assert_str_eq(script_run(counter), "42"); */
#pragma once

#include <criterion/criterion.h>

#include "vm/base/text.h"

typedef struct {
    const char *name; /* below the root folder; NULL ends a list */
    const char *bytes;
    size_t size;
} script_record;

/* From a string literal, which may hold zero bytes. */
#define SCRIPT_RECORD(name, literal)                                                               \
    { (name), (literal), sizeof(literal) - 1 }

/* The root is the module __torch__.M. Each text is written with no indentation, and may be NULL. */
typedef struct {
    const char *attributes; /* declarations */
    const char *setup;      /* statements that set them at load, as the body of __setstate__ */
    const char *methods;
    const char *forward;          /* the body of one more method, forward(self) -> Any */
    const char *definitions;      /* other classes and functions, which are named __torch__.NAME */
    int version;                  /* 0 is the newest */
    const script_record *records; /* added to the archive, or put in place of its own */
    const char *const *options;   /* for opening */
} script_model;

/* The archive's bytes, for the caller to free. */
tsvm_text script_archive(script_model model);
tsvm_status *script_try_open(script_model model, tsvm_module **out);
/* Fails the test unless the model opens. */
tsvm_module *script_open(script_model model);

/* These give a text that lasts until the thread's next call of any of them. A value is shown as
 * str() shows it, but with a tensor's elements: (1, [a], float32[2]{0.5, 3.}). A status is shown as
 * "error: " and its message. */

const char *script_show(const tsvm_value *value);
/* Calls a method on the context's own instance. NULL `method` is what calling the model runs. */
const char *script_call(tsvm_module *module, tsvm_context *context, const char *method,
                        tsvm_value *const *args, size_t count);
/* Opens the model and calls it with no arguments; a failure to open is shown as "load error: ". */
const char *script_run(script_model model);

/* Runs the model with and without the optimiser. Its result must be exactly `shown`, or its error,
 * at load or later, must contain `part`. */
#define expect_model_result(model, shown) script_expect((model), (shown), false, __FILE__, __LINE__)
#define expect_model_error(model, part) script_expect((model), (part), true, __FILE__, __LINE__)
/* The same for the body of a function. */
#define expect_result(body, shown) expect_model_result((script_model){.forward = (body)}, shown)
#define expect_error(body, part) expect_model_error((script_model){.forward = (body)}, part)

void script_expect(script_model model, const char *wanted, bool is_error, const char *file,
                   int line);
