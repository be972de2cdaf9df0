/* Bytes as a file, for libraries that read from a descriptor. */
#pragma once

#include "tools/support/status.h"

/* A file with no name that holds a copy of `content`, open at its start for reading and writing. */
tsvm_status *open_memory_file(buffer content, int *out);
