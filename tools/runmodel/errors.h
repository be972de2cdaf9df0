/* runmodel's own codes for errors, and their names. */
#pragma once

#include "tools/support/status.h"

/* A code beside the library's: the command line itself is wrong. */
enum { ERR_USAGE = 1000 };

/* Consumes `status`. The library's complaint about an option becomes one about usage. */
tsvm_status *blame_flags(tsvm_status *status);
/* One word for a code, such as "unsupported". */
const char *code_name(tsvm_code code);
