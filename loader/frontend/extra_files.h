/* The files that an author saved beside a model. */
#pragma once

#include "serialize/zip.h"
#include "vm/ir/program.h"

/* Adds each record below `folder`, which ends with a slash. */
tsvm_status *tsvm_read_extra_files(const tsvm_zip *zip, const char *folder, tsvm_program *program);
