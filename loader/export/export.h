/* The front end for the archives that torch.export.save writes. docs/export.md describes them. */
#pragma once

#include "loader/frontend/prelude.h"
#include "ops/registry.h"
#include "serialize/zip.h"

/* Fills in an empty program: a method for each exported program, their state, and the extra files.
 * Every tensor is on the CPU. The functions that it takes from `prelude` still need their graphs.
 */
tsvm_status *tsvm_load_exported(const tsvm_zip *zip, tsvm_exec *exec, tsvm_registry *registry,
                                tsvm_prelude *prelude, tsvm_program *program);
