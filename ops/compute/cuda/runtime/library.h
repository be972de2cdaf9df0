/* NVIDIA's libraries, found with dlopen so that one build also runs where they are missing. */
#pragma once

#include "vm/base/status.h"

/* For a list of functions: the fields of a struct, and the names that their header gives them. */
#define TSVM_FUNCTION_FIELD(name) __typeof__(name) *(name);
#define TSVM_FUNCTION_NAME(name) TSVM_TEXT_OF(name),
#define TSVM_TEXT_OF(name) #name
#define TSVM_TEXT_OF_VALUE(macro) TSVM_TEXT_OF(macro)

/* Fills `functions`, a struct with a field for each of `names`, which end with NULL. The library
 * then stays for the life of the process. */
tsvm_status *tsvm_library_open(const char *title, const char *file, const char *const *names,
                               void *functions);
