/* The front end for the files that torch.jit.save writes. */
#pragma once

#include "loader/frontend/prelude.h"
#include "ops/registry.h"
#include "serialize/zip.h"
#include "vm/runtime/module.h"

/* Fills in an empty program from an archive that holds data.pkl and constants.pkl: classes, state,
 * extra files, source map, and the graphs of the root's methods and of all that they reach. Every
 * tensor is on the CPU. The source map takes a reference to `zip`. */
tsvm_status *tsvm_load_torchscript(tsvm_zip *zip, tsvm_load *load, tsvm_registry *registry,
                                   tsvm_program *program);
/* Makes the graphs of the prelude's functions that another front end has called, and empties it. */
tsvm_status *tsvm_compile_prelude(tsvm_prelude *prelude, tsvm_load *load, tsvm_registry *registry,
                                  tsvm_program *program);
